# The thesis's open questions, 1: do its results hold on more samples, and for real selectors?
models: [model-3.5, model-3.6]
kernels: [gaussian, epanechnikov]
n: [50, 200]
m: 200
seed: 2018
selectors:
  - bayes
  - {name: bayes, common: true, label: bayes-h}
  - lscv
  - rule-normal
  - {name: grid-aise, label: oracle}
baseline: lscv
oracle: oracle
