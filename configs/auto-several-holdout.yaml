# The conditional default against LSCV, on the models with several x that have no part in its tuning.
models: [additive-8, interacting-3, spread-7, branches-3, irrelevant-10, atom-6]
kernels: [gaussian]
n: [200, 1000]
m: 20
seed: 2018
selectors: [lscv, auto]
baseline: lscv
