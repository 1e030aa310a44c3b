# The conditional default against LSCV, on models that had no part in its tuning.
models: [model-3.6, heavy-noise, branches, skewed-x, changing-shape, chirp, bounded]
kernels: [gaussian]
n: [200, 1000]
m: 50
seed: 2018
selectors: [lscv, auto]
baseline: lscv
