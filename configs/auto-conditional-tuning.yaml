# The conditional default against LSCV, on the models that it was tuned on.
models: [model-3.5, widening, unrelated, skewed-noise, jump, clustered-x, switching]
kernels: [gaussian]
n: [200, 1000]
m: 50
seed: 2018
selectors: [lscv, auto]
baseline: lscv
