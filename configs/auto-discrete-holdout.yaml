# `auto` against binomial LSCV, on the models that were held out while its constants were chosen.
models:
  - F2
  - {name: F2, dimension: 1, label: F2-1d}
  - overdispersed
  - {name: overdispersed, dimension: 1, label: overdispersed-1d}
  - bounded
  - {name: bounded, dimension: 1, label: bounded-1d}
  - dependent
  - {name: dependent, shared: 5, own: 0.5, label: dependent-strongly}
  - competing
kernels: [binomial]
n: [100, 500]
m: 200
seed: 2018
baseline: lscv
selectors: [lscv, auto]
