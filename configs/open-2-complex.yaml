# Question 2: how does the Bayesian selector do on laws with several modes, or with several x?
models: [branches, switching, branches-3, interacting-3, irrelevant-8]
kernels: [gaussian]
n: [150]
m: 50
seed: 2018
measures: [ise, kl]
selectors: [bayes, lscv, mlcv, rule-normal]
baseline: lscv
