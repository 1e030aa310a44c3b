# Question 3, in part: which kernel suits a y that is positive?
models: [positive]
kernels: [gaussian]
n: [100]
m: 120
seed: 2018
selectors:
  - {name: bayes, y_kernel: [unbounded, reflected, gamma]}
  - {name: lscv, y_kernel: [unbounded, reflected, gamma]}
baseline: bayes (y_kernel=unbounded)
