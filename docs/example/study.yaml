# A study with a model, a kernel and a selector of its own.
plugins: [parts.py]
models:
  - {name: funnel, growth: 0.3}
kernels: [gaussian, tricube]
n: [50, 100]
m: 20
seed: 1
selectors:
  - scott
  - {name: scott, factor: 0.6, label: narrow}
  - {name: grid-aise, pooled: false, label: best}
baseline: scott
oracle: best
