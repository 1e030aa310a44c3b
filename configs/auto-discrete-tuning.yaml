# `auto` against binomial LSCV, on the half of the benchmark that was used in tuning it.
models:
  - F1
  - {name: F1, dimension: 1, label: F1-1d}
  - zero-inflated
  - heaped
  - large-counts
  - frailty
  - clusters
  - {name: clusters, dimension: 1, label: clusters-1d}
  - {name: clusters, dimension: 3, label: clusters-3d}
kernels: [binomial]
n: [100, 500]
m: 200
seed: 2018
baseline: lscv
selectors: [lscv, auto]
