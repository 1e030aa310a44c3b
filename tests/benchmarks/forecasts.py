"""How often the default's 90% intervals hold the next values of a series.

Usage: python -m tests.benchmarks.forecasts [--paths M] [--rows N] [CASE]...
Each path is fitted up to its last 20 values. "next" is the share of paths whose next value is
held, by the law of that value given the path, and "next 20" the share of those 20 values held.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import norm
from tabulate import tabulate

import kcde_cli as kcde

AHEAD, BURN_IN = 20, 200


def autoregressive(rho):
    def path(shocks):
        y = lfilter([1], [1, -rho], shocks)
        return y, y - shocks, np.ones(len(y))

    return path


def arch(shocks):
    y, sd = np.zeros(len(shocks)), np.ones(len(shocks))
    for t in range(1, len(y)):
        sd[t] = np.sqrt(0.5 + 0.5 * y[t - 1] ** 2)
        y[t] = sd[t] * shocks[t]
    return y, 0 * y, sd


def season(shocks):
    mean = 2 * np.sin(np.arange(len(shocks)) / 15) + np.arange(len(shocks)) / 100
    return mean + shocks, mean, np.ones(len(mean))


# Each gives y, and the mean and sd of each value given those before; then what the fit is given.
CASES = {
    "ar-date": (autoregressive(0.9), "date"),
    "season-date": (season, "date"),
    "ar-lag": (autoregressive(0.9), "lag"),
    "arch-lag": (arch, "lag"),
    "ar-date-and-x": (autoregressive(0.9), "both"),
    "season-date-and-x": (season, "both"),
    "walk-date-and-x": (autoregressive(1.0), "both"),
}


def coverage(case, n, seed):
    law, given = CASES[case]
    rng = np.random.default_rng(seed)
    y, mean, sd = (part[BURN_IN:] for part in law(rng.normal(size=BURN_IN + n + AHEAD)))
    x = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=len(y))})
    if given == "both":
        x["x"] = rng.normal(size=len(y))
        y, mean = y + x["x"].to_numpy(), mean + x["x"].to_numpy()
    if given == "lag":
        fit, new = kcde.fit_conditional(None, y[:n], lags=[1]), y[n - 1 : -1]
    else:
        fit, new = kcde.fit_conditional(x[:n], y[:n]), x[n:] if given == "both" else x["day"][n:]
    low, high = fit.quantile([[0.05], [0.95]], new)
    below, above = norm.cdf([low[0], high[0]], mean[n], sd[n])
    return above - below, np.mean((low <= y[n:]) & (y[n:] <= high)), high[0] - low[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--paths", type=int, default=200)
    parser.add_argument("--rows", type=int, default=300)
    options, lines = parser.parse_args(), []
    warnings.simplefilter("ignore", kcde.EstimateWarning)
    for case in options.cases:
        found = np.array([coverage(case, options.rows, seed) for seed in range(options.paths)])
        means, errors = found.mean(axis=0), found.std(axis=0) / np.sqrt(len(found))
        lines.append([case, *(f"{m:.3f} ± {e:.3f}" for m, e in zip(means, errors, strict=True))])
    print(tabulate(lines, ["case", "next", "next 20", "width of the next"]))


if __name__ == "__main__":
    main()
