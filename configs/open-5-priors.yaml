# Question 5: do other priors, or other proposals, change the result?
models: [model-3.5, model-3.6]
kernels: [gaussian]
n: [25, 100]
m: 100
seed: 2018
selectors:
  - {name: bayes, prior: [gamma, inverse-gamma, log-normal, half-cauchy]}
  - {name: mh, extra_steps: false, proposal: [truncated-normal, log-normal, independence]}
  - lscv
baseline: bayes (prior=gamma)
