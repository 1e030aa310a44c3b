# Three models with several x: the default, cross-validation and a rule, beside the oracle.
models: [interacting-6, spread-4, irrelevant-8]
kernels: [gaussian]
n: [100, 300]
m: 10
seed: 2018
selectors:
  - auto
  - lscv
  - mlcv
  - rule-normal
  - {name: grid-aise, pooled: false}
baseline: lscv
oracle: grid-aise
