# Table 1 under other priors, raw and normalised. The paper states neither choice.
models: [F1, F2]
kernels: [dirdu, binomial]
n: [20, 500]
m: 50
seed: 2018
selectors:
  - lscv
  - {name: lscv, normalise: true, label: lscv normalised}
  - {name: local-bayes, alpha: 0.5, beta: 0.5, label: "Beta(0.5, 0.5)"}
  - {name: local-bayes, alpha: 0.5, beta: 0.5, normalise: true, label: "Beta(0.5, 0.5) normalised"}
  - {name: local-bayes, alpha: 1, beta: 1, label: "Beta(1, 1)"}
  - {name: local-bayes, alpha: 1, beta: 1, normalise: true, label: "Beta(1, 1) normalised"}
  - {name: local-bayes, alpha: 0.5, beta: 15, label: "Beta(0.5, 15)"}
  - {name: local-bayes, alpha: 0.5, beta: 15, normalise: true, label: "Beta(0.5, 15) normalised"}
  - {name: local-bayes, alpha: 0.5, beta: 100, label: "Beta(0.5, 100)"}
  - {name: local-bayes, alpha: 0.5, beta: 100, normalise: true, label: "Beta(0.5, 100) normalised"}
  - {name: local-bayes, alpha: 2, beta: 5, label: "Beta(2, 5)"}
  - {name: local-bayes, alpha: 2, beta: 5, normalise: true, label: "Beta(2, 5) normalised"}
  - {name: local-bayes, alpha: 10, beta: 0.5, label: "Beta(10, 0.5)"}
  - {name: local-bayes, alpha: 10, beta: 0.5, normalise: true, label: "Beta(10, 0.5) normalised"}
  - {name: local-bayes, alpha: 10, beta: 100, label: "Beta(10, 100)"}
  - {name: local-bayes, alpha: 10, beta: 100, normalise: true, label: "Beta(10, 100) normalised"}
