"""The figures of docs/checking.md: how often bands cover the truth, and what `check` decides.

python -m tests.benchmarks.checking [PART]... [--share S]

With no part it runs them all, in about 20 minutes. --share scales the numbers of samples.
"""

import argparse
import time
import warnings
from collections import Counter
from dataclasses import replace

import numpy as np
from scipy import signal, stats

import kcde_cli as kcde
from kcde_cli.conditional.checking.api import run_checkup
from kcde_cli.conditional.checking.checkup import BASELINE
from kcde_cli.conditional.checking.verdict import verdict
from kcde_cli.models import awkward_counts, several_x
from kcde_cli.models.awkward_densities import MODELS
from kcde_cli.models.conditional import on_grid
from tests.benchmarks.timing import machine

# The method of the bands was chosen on the first five, with other seeds.
FIVE = ["model-3.5", "model-3.6", "widening", "skewed-noise", "heavy-noise"]
ASIDE = ["jump", "chirp", "branches", "skewed-x", "claims", "count-regression"]
SEVERAL = ["additive-5", "interacting-3", "atom-4"]
FACTORS = {"as chosen": (1, 1), "a/10": (0.1, 1), "10a": (10, 1), "b/10": (1, 0.1)}
FACTORS |= {"10b": (1, 10), "both/10": (0.1, 0.1), "10 both": (10, 10)}
POINTS, SEED = 100, 16


def draw(model, n, seed):
    table = model.table(model.sample(n, np.random.default_rng([SEED, seed])))
    return table.drop(columns="y"), table["y"]


def true_values(model):
    """Rows of x drawn from the model, and there the mean, the 0.9 quantile, P(y > t) and t."""
    rows = model.sample(100_000, np.random.default_rng(0))
    x, y = model.x_and_y(rows)
    cells = np.linspace(y.min() - y.std(), y.max() + y.std(), 20_001)
    middles, atoms = (cells[1:] + cells[:-1]) / 2, np.array(model.atoms, float)
    masses = on_grid(model.pdf, middles, x[:POINTS]) * np.diff(cells)
    masses = np.c_[masses, on_grid(model.probability, atoms, x[:POINTS])]
    order = np.argsort(values := np.append(middles, atoms))
    values, masses = values[order], masses[:, order] / masses.sum(axis=1, keepdims=True)
    quantile, median = (values[(masses.cumsum(axis=1) >= p).argmax(axis=1)] for p in (0.9, 0.5))
    at = model.table(rows[:POINTS]).drop(columns="y")
    density = model.pdf(quantile, x[:POINTS]) + model.probability(quantile, x[:POINTS])
    above = (masses * (values > median[:, None])).sum(axis=1)
    return at, [
        (["mean"], masses @ values),
        (["quantile", 0.9], quantile),
        (["sf", median], above),
        (["pdf", quantile], density),
    ]


def show_coverage(name, fit_sample, at, truths, count):
    covered, seconds = [], []
    for seed in range(count):
        start = time.process_time()
        fit = fit_sample(seed)
        fitted = time.process_time()
        ends = [fit.bands(*call, at) for call, _ in truths[:2]]
        seconds.append([fitted - start, time.process_time() - fitted])
        ends += [fit.bands(*call, at) for call, _ in truths[2:]]
        pairs = zip(ends, truths, strict=True)
        covered.append([np.mean((low <= t) & (t <= high)) for (low, high), (_, t) in pairs])
    shares = zip(100 * np.mean(covered, axis=0), 100 * stats.sem(covered), strict=True)
    one, both = np.median(seconds, axis=0)
    cells = [f"{share:.1f} ± {error:.1f}" for share, error in shares]
    print(name, count, *cells, f"{both / one:.0f} fits of {one:.2f} s", sep=" | ", flush=True)


def model_bands(names, selector, count):
    print(f"{selector} | samples | mean | 0.9 quantile | P(y > median) | pdf at that quantile")
    for name in names:
        model = MODELS.resolve(name)

        def fit_sample(seed, model=model):
            return kcde.fit_conditional(*draw(model, 500, seed), selector=selector)

        show_coverage(name, fit_sample, *true_values(model), count)


def repeated_bands(count):
    """widening, with x on five values; and with each row copied one to four times."""
    model, at = MODELS.resolve("widening"), np.linspace(0, 1, 5)

    def five_values(seed):
        rng = np.random.default_rng([SEED, seed])
        x = rng.choice(at, 500)
        return kcde.fit_conditional(x, model.law(x).rvs(500, rng))

    def copied(seed):
        rows = model.sample(500, rng := np.random.default_rng([SEED, seed]))
        return kcde.fit_conditional(*rows.repeat(rng.integers(1, 5, 500), axis=0).T)

    truths = [(["mean"], model.law(at).mean()), (["quantile", 0.9], model.law(at).ppf(0.9))]
    show_coverage("five values of x", five_values, at, truths, count)
    show_coverage("copied rows", copied, *true_values(model), count)


def series_bands(count):
    """y is an AR(0.8) with unit innovations, added to whatever x explains."""
    n, rho, days = 500, 0.8, np.arange(500.0)
    sd = 1 / np.sqrt(1 - rho**2)

    def noise(seed):
        shocks = np.random.default_rng([SEED, seed]).normal(size=n + 100)
        return signal.lfilter([1], [1, -rho], shocks)[100:]

    def other_x(seed, **options):
        x = noise(10**6 + seed) / sd
        return kcde.fit_conditional(x, x + noise(seed), **options)

    def lagged(seed):
        return kcde.fit_conditional(None, noise(seed), lags=1)

    def trend(seed):
        return kcde.fit_conditional(days, days / 100 + noise(seed), time=days)

    z = stats.norm.ppf((np.arange(POINTS) + 0.5) / POINTS)
    cases = {
        "its lag as x": (lagged, sd * z, rho * sd * z, 1),
        "another series as x": (lambda seed: other_x(seed, time=days), z, z, sd),
        "the same without time=": (other_x, z, z, sd),
        "time as x": (trend, days[2::5], days[2::5] / 100, sd),
    }
    for name, (fit_sample, at, mean, spread) in cases.items():
        truths = [(["mean"], mean), (["quantile", 0.9], stats.norm.ppf(0.9, mean, spread))]
        show_coverage(name, fit_sample, at, truths, count)


def mass_bands(count):
    """At cells drawn from the law. The width is a share of that of Jeffreys' interval."""
    for name, kind in awkward_counts.MODELS.items():
        model, results = kind(), []
        cells = model.sample(POINTS, np.random.default_rng(0))
        truth = model.pmf(cells)
        for seed in range(count):
            rows = model.sample(200, np.random.default_rng([SEED, seed]))
            low, high = kcde.fit_pmf(rows).bands("pmf", cells)
            seen = (rows[:, None] == cells).all(axis=2).sum(axis=0)
            plain = np.ptp(stats.beta.interval(0.95, seen + 0.5, 200.5 - seen), axis=0)
            results.append(
                [np.mean((low <= truth) & (truth <= high)), np.mean((high - low) / plain)]
            )
        (share, width), error = np.mean(results, axis=0), stats.sem(results)[0]
        print(f"{name} | {count} | {100 * share:.1f} ± {100 * error:.1f} | {width:.2f}", flush=True)


def default_verdicts(names, sizes, count):
    for name in names:
        for n in sizes:
            tables = [kcde.check(*draw(MODELS.resolve(name), n, seed)) for seed in range(count)]
            outcomes = Counter(table.verdict["auto"] for table in tables)
            flaws = [t.reason["auto"] for t in tables if t.verdict["auto"] == "fail"]
            print(name, n, dict(outcomes), *flaws, sep=" | ", flush=True)


class Fixed(kcde.ConditionalSelector):
    name = "fixed"
    a: float
    b: float

    def select(self, data, kernel, rng):
        return kcde.Selection(self.a, self.b)


def wrong_bandwidths(count):
    """Multiples of lscv's choice. Each is judged beside auto alone, as by `--bandwidth`."""
    print("failed of the samples (median CRPS and log score, against the choice)", *FACTORS)
    for name, n in [("model-3.5", 500), ("model-3.6", 500), ("model-3.5", 100), ("unrelated", 500)]:
        results = []
        for seed in range(count):
            x, y = draw(MODELS.resolve(name), n, seed)
            a, b = kcde.fit_conditional(x, y, selector="lscv").bandwidth
            selectors = [Fixed(a=a * i, b=b * j) for i, j in FACTORS.values()]
            checkup = run_checkup(x, y, [*selectors, "auto"], None, "gaussian", 5, None)
            chosen = checkup.scores["fixed"]
            for one in checkup.selectors[:-1]:
                scores = {key: checkup.scores[key] for key in (one, "auto", BASELINE)}
                failed = verdict(replace(checkup, scores=scores), one).outcome == "fail"
                gap = np.mean(scores[one].log_score - chosen.log_score)
                results.append([failed, scores[one].loss.mean() / chosen.loss.mean(), gap])
        failed, ratios, gaps = np.reshape(results, (count, len(FACTORS), 3)).T
        cells = [
            f"{one.sum():.0f} (×{np.median(ratio):.2f}, {np.median(gap):+.2f})"
            for one, ratio, gap in zip(failed, ratios, gaps, strict=True)
        ]
        print(name, n, count, *cells, sep=" | ", flush=True)


def speed():
    for name, n in [
        ("model-3.6", 1000),
        ("model-3.6", 10**6),
        ("additive-8", 1000),
        ("additive-8", 10**5),
    ]:
        x, y = draw(MODELS.resolve(name), n, 0)
        start = time.process_time()
        outcome = kcde.check(x, y).verdict["auto"]
        print(f"{name} | {n:,} | {outcome} | {time.process_time() - start:.1f} s", flush=True)


def parts(share):
    def some(count):
        return max(2, round(share * count))

    shipped = [kind.name for kind in (*several_x.TUNING, *several_x.HELD_OUT)]
    return {
        "bands": lambda: model_bands(FIVE, "auto", some(50)),
        "lscv": lambda: model_bands(FIVE, "lscv", some(30)),
        "aside": lambda: model_bands(ASIDE, "auto", some(20)),
        "several": lambda: model_bands(SEVERAL, "auto", some(10)),
        "repeated": lambda: repeated_bands(some(30)),
        "series": lambda: series_bands(some(30)),
        "mass": lambda: mass_bands(some(10)),
        "default": lambda: default_verdicts(FIVE[:2], [50, 100, 250, 500, 1000], some(20)),
        "default-several": lambda: default_verdicts(shipped, [500], some(3)),
        "wrong": lambda: wrong_bandwidths(some(20)),
        "speed": speed,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PART", help=", ".join(parts(1)))
    parser.add_argument("--share", type=float, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore", kcde.EstimateWarning)
    print(machine())
    for part in options.names or parts(1):
        print(f"\n{part}")
        parts(options.share)[part]()
