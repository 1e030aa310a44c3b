# Question 3, in part: which kernel suits a y that lies in [0, 1]?
models: [proportion]
kernels: [gaussian]
n: [100]
m: 120
seed: 2018
selectors:
  - {name: bayes, y_kernel: [unbounded, reflected, beta]}
  - {name: lscv, y_kernel: [unbounded, reflected, beta]}
baseline: bayes (y_kernel=unbounded)
