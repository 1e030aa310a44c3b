"""Every selector, kernel and method of a fit, on awkward samples, to find the slow paths.

Usage: python -m tests.benchmarks.sweep N [selectors|kernels|methods]... Prints seconds.
"""

import sys
import warnings
from functools import partial

import numpy as np
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import kcde_cli as kcde
from tests.benchmarks.timing import machine, seconds
from tests.conditional import samples
from tests.families import CONDITIONAL as FAMILY

SELECTORS = {name: name for name in ("auto", "lscv", "mlcv", "mh")}
SELECTORS |= {"lscv, a = b": kcde.LSCV(common=True), "mh, a = b": kcde.MH(common=True)}
SELECTORS["rule, q ≠ 0"] = kcde.RuleUniform(linear_sd=True)


def timed(function, *arguments):
    return seconds(partial(function, *arguments), budget=0.2, most=3)[0]


def selectors(n):
    for kernel in ("gaussian", "epanechnikov"):
        for label, selector in SELECTORS.items():
            drawn = {kind: samples.draw(kind, n) for kind in samples.KINDS}
            times = {
                k: timed(kcde.fit_conditional, *xy, kernel, selector) for k, xy in drawn.items()
            }
            yield {"work": f"{label}, {kernel}"} | times


def kernels(n):
    x, y = samples.draw("normal", n)
    for label, selector in SELECTORS.items():
        times = {k: timed(kcde.fit_conditional, x, y, k, selector) for k in FAMILY.kernels}
        yield {"work": label} | times


def methods(n):
    """At the n rows themselves; regions and modes at 20 values of x."""
    calls = {
        "pdf": lambda fit: fit.pdf(fit.y, fit.x),
        "cdf": lambda fit: fit.cdf(fit.y, fit.x),
        "quantile": lambda fit: fit.quantile(0.9, fit.x),
        "mean": lambda fit: fit.mean(fit.x),
        "sample": lambda fit: fit.sample(fit.x),
        "hdr": lambda fit: fit.hdr(0.95, np.quantile(fit.x, np.linspace(0, 1, 20))),
        "modes": lambda fit: fit.modes(np.quantile(fit.x, np.linspace(0, 1, 20))),
    }
    for kernel in ("gaussian", "epanechnikov"):
        for selector in ("auto", "lscv"):
            drawn = {kind: samples.draw(kind, n) for kind in samples.KINDS}
            fits = {kind: kcde.fit_conditional(*xy, kernel, selector) for kind, xy in drawn.items()}
            for name, call in calls.items():
                times = {kind: timed(call, fit) for kind, fit in fits.items()}
                yield {"work": f"{name}, {selector}, {kernel}"} | times


if __name__ == "__main__":
    threadpool_limits(1)
    warnings.simplefilter("ignore", kcde.EstimateWarning)
    parts = {part.__name__: part for part in (selectors, kernels, methods)}
    print(machine())
    for name in sys.argv[2:] or parts:
        rows = list(parts[name](int(sys.argv[1])))
        print("", tabulate(rows, "keys", "github", floatfmt=".2g"), sep="\n", flush=True)
