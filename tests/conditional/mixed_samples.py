"""Simulated tables of 2 to 10 mixed columns. A name that starts with g is a category, and one that
starts with o is ordered."""

from pathlib import Path

import numpy as np
import pandas as pd

# Each sample's rows, columns, and y from those columns and standard normal noise.
SAMPLES = {
    "plane": (300, "u1 u2", lambda x, e: x.u1 + 2 * x.u2 + 0.3 * e),
    "one-idle": (250, "n1 n2", lambda x, e: np.sin(2 * x.n1) + 0.4 * e),
    "groups": (300, "n1 g1 g2", lambda x, e: x.n1 * (x.g1 - 1) + 0.5 * e),
    "spread": (300, "u1 u2 o1", lambda x, e: x.o1 / 2 + (0.2 + x.u1) * e),
    "branches": (300, "u1 n1 g1 o1", lambda x, e: np.sign(x.n1 + e[::-1]) * 2 * x.u1 + 0.3 * e),
    "skewed": (250, "l1 l2 n1 g1", lambda x, e: np.log(x.l1) + x.g1 / 3 + np.exp(e / 2)),
    "levels": (300, "g1 g2 o1 o2 u1", lambda x, e: (x.g1 == x.g2) + x.o1 / 3 + 0.5 * e),
    "product": (200, "n1 n2 n3 u1 g1 o1", lambda x, e: x.n1 * x.n2 + x.u1 + 0.5 * e),
    "weak": (200, "u1 u2 u3 u4 n1 n2 g1 o1", lambda x, e: x.u1 + x.u2 + x.n1 / 4 + 0.5 * e),
    "friedman": (
        200,
        "u1 u2 u3 u4 u5 u6 u7 n1 g1 o1",
        lambda x, e: 10 * np.sin(np.pi * x.u1 * x.u2) + 20 * (x.u3 - 0.5) ** 2 + 10 * x.u4 + e,
    ),
}


def draw(name, n=None, seed=0):
    """The x columns, with their kinds, and y."""
    rows, columns, response = SAMPLES[name]
    n, rng = n or rows, np.random.default_rng([seed, list(SAMPLES).index(name)])
    laws = {
        "u": rng.random,
        "n": rng.standard_normal,
        "l": lambda n: rng.lognormal(size=n),
        "g": lambda n: rng.integers(3, size=n),
        "o": lambda n: rng.integers(5, size=n),
    }
    x = pd.DataFrame({column: laws[column[0]](n) for column in columns.split()})
    return typed(x), pd.Series(response(x, rng.standard_normal(n)), name="y")


def typed(x):
    levelled = [column for column in x if column[0] in "go"]
    return x.assign(**{c: pd.Categorical(x[c], ordered=c[0] == "o") for c in levelled})


def five_columns():
    """1,000 rows of three numbers, a category and an ordered column. The third is irrelevant."""
    table = typed(pd.read_csv(Path(__file__).parents[1] / "data" / "mixed_n1000.csv"))
    return table.drop(columns="y"), table.y
