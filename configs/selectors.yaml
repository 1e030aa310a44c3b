# The comparison that the thesis promises: every selector, on shared samples. No printed table
# ties it to a grid, so the loss is the integral over all of y.
models: [model-3.5, model-3.6]
kernels: [gaussian, epanechnikov]
n: [50, 100, 250, 500, 1000]
m: 50
seed: 2018
selectors:
  - {name: grid-aise, pooled: false, label: oracle}
  - amise
  - lscv
  - mlcv
  - mh
  - bayes
  - rule-normal
  - rule-uniform
  - {name: rule-uniform, linear_sd: true, label: rule-uniform-q}
  - auto
baseline: lscv
oracle: oracle
