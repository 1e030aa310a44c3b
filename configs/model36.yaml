# The table for model 3.6 that Bounab (2018) describes and never prints.
# Bashtannyk and Hyndman (2001) print the optimum at n = 100, on the y grid given here. It omits
# about 4.5% of the mass.
printed: model36
models:
  - {name: model-3.6, y_grid: [-2.5, 2.5, 25]}
kernels: [gaussian]
n: [50, 100, 150, 200, 250, 500, 1000]
m: 50
seed: 2018
selectors:
  - grid-aise
  - {name: grid-aise, common: true, label: h}
