# Question 4: does the posterior mean need a Markov chain? `bayes` has none, and `mlcv` is a mode.
models: [model-3.5, model-3.6]
kernels: [gaussian]
n: [100]
m: 15
seed: 2018
selectors: [bayes, mh, mh-thesis, mlcv]
baseline: bayes
