"""`make bench`: kcde beside R's np, statsmodels and plain NumPy, in one run.

Name parts to run only those: python -m tests.benchmarks.peers tables np statsmodels mh discrete
"""

import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import comb
from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import kcde_cli as kcde
from kcde_cli.models.conditional import Model35
from tests.benchmarks.timing import machine, process_seconds, seconds
from tests.conditional import literal

KCDE = str(Path(sys.executable).with_name("kcde"))
RSCRIPT = os.environ.get("RSCRIPT", "Rscript")
NO_NP = """R's np was not found, so its rows are left out. To install it:
  micromamba create -y -p DIR -c conda-forge r-base=4.5 r-np
  RSCRIPT=DIR/bin/Rscript make bench"""
NP_TARGETS = {
    (200, "mlcv", "gaussian"): 20,
    (200, "mlcv", "epanechnikov"): 10,
    (200, "lscv", "gaussian"): 20,
    (200, "lscv", "epanechnikov"): 10,
    (1000, "mlcv", "gaussian"): 60,
    (1000, "mlcv", "epanechnikov"): 50,
    (1000, "lscv", "gaussian"): 400,
    (1000, "lscv", "epanechnikov"): 100,
}


def samples(n, selector):
    """Five, as a search's time depends on the sample; but a peer's LSCV takes minutes on one."""
    count = 1 if (n, selector) == (1000, "lscv") else 5
    return [Model35().sample(n, np.random.default_rng(n + i)).T for i in range(count)]


def beside_selection(peer, select, n, selector, kernel, target=None):
    """Mean times. The last column is kcde's least relative gain on the peer's criterion."""
    criterion, runs = kcde.lscv_criterion if selector == "lscv" else kcde.log_likelihood, []
    for x, y in samples(n, selector):
        theirs, bandwidth = select(x, y, f"cv.{selector[:2]}", kernel)
        ours, fit = seconds(partial(kcde.fit_conditional, x, y, kernel, selector))
        here, there = (criterion(x, y, h, kernel) for h in (fit.bandwidth, bandwidth))
        gain = (there - here if selector == "lscv" else here - there) / abs(here)
        runs.append((theirs, ours, gain))
    theirs, ours, gains = np.transpose(runs)
    work = f"{selector}, {kernel}, n = {n}"
    return work, peer, theirs.mean(), ours.mean(), target, f"{gains.min():+.0e}"


def select_with_np(x, y, method, kernel):
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "data.csv"), Path(__file__).with_name("np.R")
        np.savetxt(data, np.c_[x, y], delimiter=",", header="x,y", comments="")
        output = subprocess.check_output([RSCRIPT, script, data, method, kernel])
    taken, *bandwidth = map(float, output.split())
    return taken, bandwidth


def select_with_statsmodels(x, y, method, kernel):
    select = partial(KDEMultivariateConditional, [y], [x], "c", "c", method.replace(".", "_"))
    taken, peer = seconds(select)
    return taken, peer.bw[::-1]


def against_np():
    check = [RSCRIPT, "-e", "library(np)"]
    if not shutil.which(RSCRIPT) or subprocess.run(check, capture_output=True).returncode:
        print(NO_NP, file=sys.stderr)
        return
    for case, target in NP_TARGETS.items():
        yield beside_selection("R np", select_with_np, *case, target)


def against_statsmodels():
    warnings.simplefilter("ignore")
    for n, selector in [(200, "mlcv"), (200, "lscv"), (1000, "mlcv")]:
        yield beside_selection("statsmodels", select_with_statsmodels, n, selector, "gaussian")


def dense_table(kernel, sizes):
    """Tables 3.1 and 3.2 as one would first write them: n × n arrays under Nelder–Mead."""
    model, rng = Model35(), np.random.default_rng(0)

    def mean_aise(logs, samples):
        a, b = np.exp(logs[[0, -1]])
        return np.mean([literal.dense_aise(kernel, model, rows, a, b) for rows in samples])

    for n in sizes:
        samples = [model.sample(n, rng) for _ in range(50)]
        for start in (np.log([0.8, 6.0]), np.log([2.0])):
            simplex = start + 0.2 * np.eye(len(start) + 1, len(start))
            options = {"xatol": 1e-3, "initial_simplex": simplex}
            minimize(mean_aise, start, (samples,), "Nelder-Mead", options=options)


def tables():
    for name, kernel, sizes, target in [
        ("table31", "gaussian", [50, 100, 150, 200, 250, 500, 1000], 15),
        ("table32", "epanechnikov", [50, 100, 150, 200, 250], 2),
    ]:
        with tempfile.TemporaryDirectory() as out:
            ours = process_seconds(KCDE, "run", name, "--fresh", "--jobs", "2", "--out", out)
        dense = seconds(partial(dense_table, kernel, sizes))[0]
        yield f"kcde run {name}, 2 cores", "dense NumPy", dense, ours, target, ""
    click = process_seconds(sys.executable, "-c", "import click")
    yield "kcde --help", "import click", click, process_seconds(KCDE, "--help"), 0.5, ""


def metropolis():
    for kernel, target in [("gaussian", 400), ("epanechnikov", 100)]:
        runs = []
        for x, y in samples(1000, "mh"):
            ours, fit = seconds(partial(kcde.fit_conditional, x, y, kernel, "mh"))
            step = partial(literal.dense_log_likelihood, kernel, x, y, *fit.bandwidth)
            runs.append((10_000 * seconds(step, most=50)[0], ours))
        dense, ours = np.mean(runs, axis=0)
        yield f"mh, {kernel}, n = 1000", "10,000 × a dense step", dense, ours, target, ""


def discrete():
    counts = np.random.default_rng(0).poisson(4, 100)

    def binomial(x, h):
        p = (x + h) / (x + 1)
        return comb(x + 1, counts) * p**counts * (1 - p) ** np.maximum(x + 1 - counts, 0)

    def lscv(h):
        squares = sum(binomial(x, h).mean() ** 2 for x in range(counts.max() + 10))
        others = sum(np.delete(binomial(x, h), i).mean() for i, x in enumerate(counts))
        return squares - 2 * others / len(counts)

    theirs = seconds(lambda: minimize_scalar(lscv, bounds=(0, 1)))[0]
    ours = seconds(lambda: kcde.fit_pmf(counts, "binomial", "lscv"))[0]
    yield "discrete lscv, n = 100", "NumPy, row by row", theirs, ours, None, ""


PARTS = {
    "tables": tables,
    "np": against_np,
    "statsmodels": against_statsmodels,
    "mh": metropolis,
    "discrete": discrete,
}

if __name__ == "__main__":
    threadpool_limits(1)
    rows = []
    for part in sys.argv[1:] or PARTS:
        for work, peer, theirs, ours, target, gain in PARTS[part]():
            goal = f"{target}×{'' if theirs / ours >= target else ', missed'}" if target else ""
            rows.append(
                [work, peer, f"{theirs:.3g}", f"{ours:.3g}", f"{theirs / ours:,.1f}×", goal, gain]
            )
            print(*rows[-1], sep="  ", file=sys.stderr)
    headers = ["work", "peer", "peer (s)", "kcde (s)", "ratio", "target", "criterion"]
    print(machine(), tabulate(rows, headers, "github", disable_numparse=True), sep="\n\n")
