# A short version of selectors.yaml: the oracle, cross-validation and Metropolis-Hastings.
models: [model-3.5, model-3.6]
kernels: [gaussian]
n: [50, 100, 200]
m: 20
seed: 2018
selectors:
  - {name: grid-aise, pooled: false}
  - lscv
  - mh
baseline: lscv
oracle: grid-aise
