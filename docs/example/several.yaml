# A model of its own with several x, beside a shipped one with one x.
plugins: [several.py]
models: [trial, model-3.5]
kernels: [gaussian]
n: [50, 100]
m: 5
selectors: [simple, lscv, grid-aise]
baseline: lscv
