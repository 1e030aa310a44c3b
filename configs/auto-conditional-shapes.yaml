# The conditional default against LSCV, where y has an atom or a bound, or is a count. Neither is
# told so. These models had no part in any tuning.
models: [claims, waiting, count-regression]
kernels: [gaussian]
n: [200, 1000]
m: 50
seed: 2018
selectors: [lscv, auto]
baseline: lscv
