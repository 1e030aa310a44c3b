"""Ten-fold held-out loss, ∫ f̂² − 2 f̂(y | x), of `auto` beside `lscv` and `mlcv`. Lower is better.

Usage: python -m tests.benchmarks.held_out FILE... Each is a CSV whose two columns are x and y.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from tabulate import tabulate

import kcde_cli as kcde


def split_losses(x, y, selector, seed):
    """One for each row, from the fit that left its fold out."""
    folds, values = np.random.default_rng(seed).permutation(len(x)) % 10, np.empty(len(x))
    grid = np.linspace(y.min() - np.ptp(y) / 2, y.max() + np.ptp(y) / 2, 2001)
    for held in folds == np.arange(10)[:, None]:
        fit = kcde.fit_conditional(x[~held], y[~held], selector=selector)
        squares = np.trapezoid(fit.pdf(grid, x[held, None]) ** 2, grid)
        values[held] = squares - 2 * fit.pdf(y[held], x[held])
    return values


def losses(x, y, selector):
    """Averaged over five splits, so that no one split decides."""
    return np.mean([split_losses(x, y, selector, seed) for seed in range(5)], axis=0)


def row(path):
    x, y = np.loadtxt(path, delimiter=",", skiprows=1).T
    auto = losses(x, y, "auto")
    gaps = [auto - losses(x, y, selector) for selector in ("lscv", "mlcv")]
    paired = [f"{gap.mean():+.4f} ± {gap.std(ddof=1) / np.sqrt(len(x)):.4f}" for gap in gaps]
    return path.stem, len(x), f"{auto.mean():.4f}", *paired


if __name__ == "__main__":
    warnings.simplefilter("ignore", kcde.EstimateWarning)
    headers = ["file", "rows", "`auto`", "less `lscv`", "less `mlcv`"]
    print(tabulate(map(row, map(Path, sys.argv[1:])), headers, "github", disable_numparse=True))
