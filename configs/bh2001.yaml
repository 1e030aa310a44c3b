# Bashtannyk and Hyndman (2001), Tables 1 and 2: the mean bandwidths of seven selectors.
printed: bh2001
models:
  - {name: model-3.5, y_grid: [-10, 130, 25]}
  - {name: model-3.6, y_grid: [-2.5, 2.5, 25]}
kernels: [gaussian]
n: [100]
m: 50
seed: 2018
selectors:
  - {name: rule-uniform, linear_sd: true, label: rule-uniform-q}
  - rule-uniform
  - {name: rule-normal, k: 2, label: rule-normal-2}
  - rule-normal
  - regression
  - bootstrap
  - combination
