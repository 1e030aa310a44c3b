# Belaid et al., Table 1: mean ISE of cross-validated and of local Bayes bandwidths.
printed: table1
models: [F1, F2]
kernels: [dirdu, binomial]
n: [20, 100, 200, 500]
m: 100
seed: 2018
selectors: [lscv, local-bayes]
