"""The default's time and memory on eight columns.

Usage: python -m tests.benchmarks.many_rows [ROWS]. The default is 100,000.
"""

import sys
import threading
import time
import warnings

import numpy as np
import psutil

import kcde_cli as kcde
from tests.benchmarks.timing import machine

NEW_ROWS = 100_000


def draw(n, rng):
    """Friedman's first function, with a step for its last term and a spread that changes."""
    x = rng.random((n, 8))
    mean = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2
    mean += 10 * x[:, 3] + 5 * (x[:, 4] > 0.5)
    return x, mean + (0.5 + x[:, 5]) * rng.normal(size=n)


def watch(sizes):
    while True:
        sizes.append(psutil.Process().memory_info().rss)
        time.sleep(0.05)


def main():
    warnings.simplefilter("ignore", kcde.EstimateWarning)
    n, rng, sizes = int(sys.argv[1]) if sys.argv[1:] else 100_000, np.random.default_rng(0), []
    (x, y), (new_x, new_y) = draw(n, rng), draw(NEW_ROWS, rng)
    threading.Thread(target=watch, args=[sizes], daemon=True).start()
    start = time.process_time()
    fit = kcde.fit_conditional(x, y)
    fitted = time.process_time()
    low, _, high = fit.quantile([[0.05], [0.5], [0.95]], new_x)
    print(machine())
    print(f"fit of {n:,} rows: {fitted - start:.1f} CPU s; peak memory {max(sizes) / 1e6:.0f} MB")
    print(f"3 quantiles at {NEW_ROWS:,} new rows: {time.process_time() - fitted:.1f} CPU s")
    print(f"the 90% interval covers {np.mean((low <= new_y) & (new_y <= high)):.3f}")


if __name__ == "__main__":
    main()
