"""The product kernel on several x: python -m tests.benchmarks.several_x [PART]…

`np` needs R's np, as for tests/benchmarks/peers.py. Times are CPU seconds on one thread.
"""

import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import kcde_cli as kcde
from kcde_cli.conditional.several import search
from tests.benchmarks.timing import machine
from tests.conditional import mixed_samples

RSCRIPT = os.environ.get("RSCRIPT", "Rscript")
FIVE_COLUMNS = Path(__file__).parents[1] / "data" / "mixed_n1000.csv"


def timed(x, y, kernel, selector, runs=1):
    times = []
    for _ in range(runs):
        start = time.process_time()
        fit = kcde.fit_conditional(x, y, kernel, selector)
        times.append(time.process_time() - start)
    return np.median(times), fit


def criterion(selector, x, y, h, kernel="gaussian"):
    if selector == "lscv":
        return kcde.lscv_criterion(x, y, h, kernel)
    return -kcde.log_likelihood(x, y, h, kernel) / len(y)


def table(rows, columns, seed=0):
    """Columns of the five kinds of mixed_n1000.csv in turn. Four of the first five matter."""
    rng = np.random.default_rng(seed)
    kinds = {
        "u": rng.random,
        "g": lambda n: rng.integers(3, size=n),
        "o": lambda n: rng.integers(5, size=n),
    }
    x = pd.DataFrame({f"{'uuugo'[k % 5]}{k}": kinds["uuugo"[k % 5]](rows) for k in range(columns)})
    y = np.sin(6 * x.u0) + x.u1**2 + x.g3 / 2 + x.o4 / 5 + rng.normal(0, 0.3, rows)
    return mixed_samples.typed(x), y


def beside_np():
    yield "selector", "kernel", "np (s)", "kcde (s)", "ratio", "np's criterion less kcde's"
    x, y = mixed_samples.five_columns()
    for kernel in ("gaussian", "epanechnikov"):
        for selector in ("mlcv", "lscv"):
            script, method = Path(__file__).with_name("np_several.R"), f"cv.{selector[:2]}"
            output = subprocess.check_output([RSCRIPT, script, FIVE_COLUMNS, method, kernel])
            theirs, _, *chosen = map(float, output.split())
            ours, fit = timed(x, y, kernel, selector, runs=5)
            there, here = (criterion(selector, x, y, h, kernel) for h in (chosen, fit.bandwidth))
            yield selector, kernel, theirs, ours, theirs / ours, there - here


def others():
    yield "selector", "kernel", "seconds", "notes"
    cases = [("gaussian", one) for one in ("rule-normal", "bayes", "mh")]
    cases += [(kernel, one) for kernel in ("biweight", "uniform") for one in ("mlcv", "lscv")]
    for kernel, selector in [*cases, ("epanechnikov", "bayes"), ("epanechnikov", "mh")]:
        taken, fit = timed(*mixed_samples.five_columns(), kernel, selector)
        yield selector, kernel, taken, "; ".join(fit.notes)


def cost(rows, columns, selector):
    """The seconds of one fit, and the peak memory of the process in MB, as Linux gives it."""
    threadpool_limits(1)
    timed(*table(50, 5), "gaussian", "bayes")
    taken = timed(*table(rows, columns), "gaussian", selector)[0]
    return taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def growth():
    yield "rows", "columns", "selector", "seconds", "MB"
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for size in [(1000, 5), (10_000, 5), (100_000, 5), (1000, 50)]:
            for selector in ("mlcv", "lscv", "bayes"):
                yield *size, selector, *fresh.submit(cost, *size, selector).result()


def accuracy():
    """What is lost when only some rows are predicted, by the criterion over all of them."""
    yield (
        "rows",
        "selector",
        "seed",
        "the criterion's rise",
        "the largest change in b or a narrow a",
    )
    for selector, seed in [("mlcv", 0), ("mlcv", 1), ("lscv", 0), ("lscv", 1)]:
        x, y = table(20_000, 5, seed)
        some, usual = timed(x, y, "gaussian", selector)[1].bandwidth, search.MOST_TARGETS
        search.MOST_TARGETS = len(y)
        every, search.MOST_TARGETS = timed(x, y, "gaussian", selector)[1].bandwidth, usual
        rise = criterion(selector, x, y, some) - criterion(selector, x, y, every)
        yield len(y), selector, seed, rise, np.abs(np.divide(some, every) - 1)[[0, 1, 5]].max()


def idle():
    yield "selector", "samples of 500 rows", "irrelevant one smoothed away", "a relevant one"
    for selector, count in [
        ("mlcv", 50),
        ("lscv", 50),
        ("rule-normal", 50),
        ("bayes", 20),
        ("mh", 10),
    ]:
        away = [
            timed(*table(500, 5, seed), "gaussian", selector)[1].smoothed_away
            for seed in range(count)
        ]
        yield (
            selector,
            count,
            sum("u2" in one for one in away),
            sum(bool(set(one) - {"u2"}) for one in away),
        )


PARTS = {"np": beside_np, "others": others, "growth": growth, "accuracy": accuracy, "idle": idle}

if __name__ == "__main__":
    threadpool_limits(1)
    print(machine())
    timed(*table(50, 5), "gaussian", "bayes")  # so that no time holds an import
    for part in sys.argv[1:] or PARTS:
        print(
            "",
            tabulate(list(PARTS[part]()), "firstrow", "github", floatfmt=".3g"),
            sep="\n",
            flush=True,
        )
