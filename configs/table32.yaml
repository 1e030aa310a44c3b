# Table 3.2 of Bounab (2018): the best bandwidths for model 3.5, Epanechnikov kernel.
printed: table32
models:
  - {name: model-3.5, y_grid: [-10, 130, 25]}  # the thesis sums its loss over this grid
kernels: [epanechnikov]
n: [50, 100, 150, 200, 250]
m: 50
seed: 2018
selectors:
  - grid-aise
  - {name: grid-aise, common: true, label: h}
