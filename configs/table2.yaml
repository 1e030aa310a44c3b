# Belaid et al., Table 2: the time of one replication, here averaged over 20.
printed: table2
models: [F1]
kernels: [dirdu, binomial]
n: [20, 100, 500]
m: 20
seed: 2018
selectors: [lscv, local-bayes]
