# The conditional default against LSCV, on the models with several x that may guide its tuning.
models: [additive-5, interacting-6, spread-4, branches-5, irrelevant-8, atom-4]
kernels: [gaussian]
n: [200, 1000]
m: 20
seed: 2018
selectors: [lscv, auto]
baseline: lscv
