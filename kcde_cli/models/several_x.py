"""Models with several x: two each of six kinds. A name ends in the model's number of x columns.

The first of each kind is in TUNING, and may guide changes to `auto`. The second is in HELD_OUT,
and only judges them.
"""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import scipy

from kcde_cli.arrays import Floats, Rows
from kcde_cli.models.conditional import ConditionalModel
from kcde_cli.models.laws import Law, TwoNormals

# A numeric column, as a function of a standard normal value.
_NUMBERS = {
    "uniform": lambda z: scipy.special.ndtr(z),
    "normal": lambda z: z,
    "skewed": lambda z: np.exp(0.6 * z),
}
# A column of labels: its kind and levels, and the probability of each level.
_LABELS = {
    "binary": (("category", "no", "yes"), [0.6, 0.4]),
    "group": (("category", "A", "B", "C", "D"), [0.4, 0.1, 0.3, 0.2]),
    "grade": (("ordered", "g1", "g2", "g3", "g4", "g5"), [0.15, 0.2, 0.3, 0.2, 0.15]),
}


class _Copula(ConditionalModel):
    """The columns x1, x2, … have the laws named in `margins`, joined by a Gaussian copula.

    The normal scores of columns i and j have the correlation `correlation` ** |i − j|. `law` and
    `zero_chance` get the columns as arguments, and a label as its place among the levels, from 0.
    """

    margins: ClassVar[str]
    correlation: ClassVar[float] = 0.0

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.x_columns = {
            f"x{place}": _LABELS[margin][0] if margin in _LABELS else "number"
            for place, margin in enumerate(cls.margins.split(), 1)
        }

    @abstractmethod
    def law(self, *x: Floats) -> Law:
        """The law of y, where it is not the atom."""

    def zero_chance(self, *x: Floats) -> Floats:
        """The probability that y is exactly 0."""
        return 0 * x[0]

    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        x, score = [], rng.normal(size=n)
        for margin in self.margins.split():
            score = rng.normal(self.correlation * score, np.sqrt(1 - self.correlation**2))
            if margin in _NUMBERS:
                x.append(_NUMBERS[margin](score))
            else:
                cuts = np.cumsum(_LABELS[margin][1])[:-1]
                x.append(np.searchsorted(cuts, scipy.special.ndtr(score)).astype(float))
        y = self.law(*x).rvs(n, rng)
        return np.column_stack([*x, np.where(rng.random(n) < self.zero_chance(*x), 0.0, y)])

    def pdf(self, y: Floats, x: Floats) -> Floats:
        columns = self._apart(x)
        return np.asarray((1 - self.zero_chance(*columns)) * self.law(*columns).pdf(y))

    def pmf(self, y: Floats, x: Floats) -> Floats:
        return np.asarray(self.zero_chance(*self._apart(x)) * np.equal(y, 0))

    def _apart(self, x: Any) -> Floats:
        """The columns along the first axis, from rows of numbers or from a DataFrame of labels."""
        if hasattr(x, "columns"):
            return np.array([one.encode_shaped(x[one.name]) for one in self.x_variables])
        return np.moveaxis(np.asarray(x, dtype=float), -1, 0)


def _by_level(codes: Floats, *effects: float) -> Floats:
    return np.asarray(np.take(effects, codes.astype(int)))


def _logistic(value: Floats) -> Floats:
    return np.asarray(scipy.special.expit(value))


class Additive5(_Copula):
    """Smooth effects of 3 numbers, a category and a grade add up; normal noise."""

    name = "additive-5"
    margins = "uniform uniform normal group grade"

    def law(self, *x: Floats) -> Law:
        curves = np.sin(2 * np.pi * x[0]) + 2 * x[1] ** 2 + 0.5 * x[2]
        return scipy.stats.norm(curves + _by_level(x[3], 0, 1, -0.7, 0.4) + 0.25 * x[4], 0.5)


class Additive8(_Copula):
    """Effects of 6 correlated numbers and 2 labels add up; Student noise."""

    name = "additive-8"
    margins = "normal uniform skewed binary normal uniform grade normal"
    correlation = 0.5

    def law(self, *x: Floats) -> Law:
        curves = np.tanh(2 * x[0]) + np.cos(2 * np.pi * x[1]) + np.log1p(x[2]) + np.abs(x[4])
        lines = 0.8 * x[3] - 1.5 * x[5] + 0.6 * np.sqrt(x[6]) + 0.3 * x[7]
        return scipy.stats.t(5, curves + lines, 0.5)


class Interacting6(_Copula):
    """Products of 4 correlated numbers, and slopes that vary by level; logistic noise."""

    name = "interacting-6"
    margins = "uniform uniform normal binary normal group"
    correlation = 0.3

    def law(self, *x: Floats) -> Law:
        slopes = x[2] * (x[3] - 0.5) + x[4] * _by_level(x[5], 0.8, 0, -0.6, 0.3)
        return scipy.stats.logistic(3 * np.sin(np.pi * x[0] * x[1]) + slopes, 0.3)


class Interacting3(_Copula):
    """A saddle in 2 numbers, which a category turns over; normal noise."""

    name = "interacting-3"
    margins = "uniform normal binary"

    def law(self, *x: Floats) -> Law:
        saddle = 2 * np.cos(np.pi * x[0]) * np.tanh(x[1])
        return scipy.stats.norm(saddle * _by_level(x[2], 1, -0.6) + x[0], 0.4)


class Spread4(_Copula):
    """The sd of normal noise varies sixfold, with a number and a category."""

    name = "spread-4"
    margins = "uniform normal uniform binary"

    def law(self, *x: Floats) -> Law:
        return scipy.stats.norm(2 * x[0] + np.sin(x[1]), (0.25 + 0.75 * x[2]) * (1 + 0.5 * x[3]))


class Spread7(_Copula):
    """The scale of skewed noise varies with 3 of 7 correlated columns."""

    name = "spread-7"
    margins = "normal uniform grade skewed uniform group normal"
    correlation = 0.4

    def law(self, *x: Floats) -> Law:
        start = 0.8 * x[0] + np.sqrt(x[3]) + np.sin(3 * x[4]) + _by_level(x[5], 0, -0.5, 0.6, 0.2)
        return scipy.stats.gamma(4, start, 0.15 * np.exp(x[1] + 0.15 * x[2] + np.tanh(x[6]) / 3))


class Branches5(_Copula):
    """Two branches about a trend; one number parts them, and a grade shifts their odds."""

    name = "branches-5"
    margins = "uniform normal uniform grade binary"
    correlation = 0.3

    def law(self, *x: Floats) -> Law:
        trend, gap = 0.7 * x[1] + np.sin(np.pi * x[2]) + 0.5 * x[4], 0.3 + 1.5 * x[0]
        return TwoNormals(0.3 + 0.1 * x[3], trend + gap, trend - gap, 0.4)


class Branches3(_Copula):
    """Two branches with trends of their own; a third number sets their odds."""

    name = "branches-3"
    margins = "uniform uniform normal"

    def law(self, *x: Floats) -> Law:
        return TwoNormals(_logistic(x[2]), 1.5 + 2 * x[0] + x[1], np.cos(np.pi * x[1]) - x[0], 0.35)


class Irrelevant8(_Copula):
    """Only the first 2 of 8 independent columns matter; normal noise."""

    name = "irrelevant-8"
    margins = "uniform normal uniform normal skewed binary group grade"

    def law(self, *x: Floats) -> Law:
        return scipy.stats.norm(1.5 * np.sin(2 * np.pi * x[0]) + x[1], 0.5)


class Irrelevant10(_Copula):
    """Only x2, x5 and x9 of 10 correlated columns matter; Gumbel noise."""

    name = "irrelevant-10"
    margins = "normal normal uniform group uniform skewed grade normal binary uniform"
    correlation = 0.6

    def law(self, *x: Floats) -> Law:
        return scipy.stats.gumbel_r(2 * np.tanh(x[1]) + 8 * (x[4] - 0.5) ** 2 - x[8], 0.4)


class Atom4(_Copula):
    """y is 0 with a chance that follows 2 columns, and otherwise Gamma."""

    name = "atom-4"
    margins = "uniform normal group uniform"
    atoms = (0,)

    def zero_chance(self, *x: Floats) -> Floats:
        return _logistic(0.5 - 2.5 * x[0] + 0.8 * x[1])

    def law(self, *x: Floats) -> Law:
        log_scale = x[0] + 1.2 * x[3] + _by_level(x[2], 0, 0.6, -0.4, 0.3)
        return scipy.stats.gamma(4, 0, 0.2 * np.exp(log_scale))


class Atom6(_Copula):
    """y is 0 with a chance that follows 3 of 6 correlated columns, and otherwise log-normal."""

    name = "atom-6"
    margins = "normal grade uniform binary skewed uniform"
    correlation = 0.4
    atoms = (0,)

    def zero_chance(self, *x: Floats) -> Floats:
        return _logistic(-0.2 + x[0] - 0.4 * x[1] + x[3])

    def law(self, *x: Floats) -> Law:
        log_median = 0.3 * x[0] + np.sin(np.pi * x[2]) + 0.5 * np.log(x[4]) - 0.8 * x[5]
        return scipy.stats.lognorm(0.4, 0, np.exp(log_median))


TUNING = (Additive5, Interacting6, Spread4, Branches5, Irrelevant8, Atom4)
HELD_OUT = (Additive8, Interacting3, Spread7, Branches3, Irrelevant10, Atom6)
