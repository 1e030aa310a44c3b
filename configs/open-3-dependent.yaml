# Question 3, in part: how does it do on a series? Each has a control whose rows are independent.
models:
  - {name: ar-linear, rho: 0.9, dependent: [true, false]}
  - {name: ar-nonlinear, dependent: [true, false]}
  - {name: arch, dependent: [true, false]}
kernels: [gaussian]
n: [100]
m: 120
seed: 2018
measures: [ise, kl, coverage]
selectors: [bayes, lscv]
baseline: lscv
