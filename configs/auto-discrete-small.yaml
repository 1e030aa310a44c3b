# `auto` against binomial LSCV on 15 rows, for every shipped model in one and in two columns.
models:
  - F1
  - {name: F1, dimension: 1, label: F1-1d}
  - zero-inflated
  - {name: zero-inflated, dimension: 1, label: zero-inflated-1d}
  - heaped
  - {name: heaped, dimension: 1, label: heaped-1d}
  - large-counts
  - {name: large-counts, dimension: 1, label: large-counts-1d}
  - frailty
  - {name: frailty, dimension: 1, label: frailty-1d}
  - clusters
  - {name: clusters, dimension: 1, label: clusters-1d}
  - F2
  - {name: F2, dimension: 1, label: F2-1d}
  - overdispersed
  - {name: overdispersed, dimension: 1, label: overdispersed-1d}
  - bounded
  - {name: bounded, dimension: 1, label: bounded-1d}
  - dependent
  - {name: dependent, dimension: 1, label: dependent-1d}
  - competing
kernels: [binomial]
n: [15]
m: 500
seed: 2018
baseline: lscv
selectors: [lscv, auto]
