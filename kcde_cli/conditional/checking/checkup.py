"""Fits each fold by each selector, and scores the rows that were held out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats, Ints, Seed, evenly, generator
from kcde_cli.conditional.checking.folds import Folds
from kcde_cli.conditional.checking.groups import RowGroup, groups_along
from kcde_cli.conditional.checking.means import Averager
from kcde_cli.conditional.checking.scores import Scorer, Scores
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.conditional.law import Law
from kcde_cli.conditional.selectors.auto import Auto
from kcde_cli.data.resampling import copies
from kcde_cli.data.sample import Sample
from kcde_cli.data.variable import Variable
from kcde_cli.errors import InputError
from kcde_cli.kernels.continuous import ConditionalKernel, Gaussian
from kcde_cli.numerics.settings import on_one_thread
from kcde_cli.selection import Selector

BASELINE = "ignoring x"
_MOST_TESTED = 10_000  # rows, which measure a coverage of 90% to within 0.6 points
# With a compact kernel, the named selectors' laws are summed over pairs of tested and fitted rows.
_MOST_PAIRS, _FEWEST_TESTED = 50_000_000, 500
_MOST_BASELINE_ROWS = 20_000
_FEWEST_ROWS, _MOST_FOLDS = 10, 100
# No row's log score counts as more than this above the baseline's median, so that means are finite.
_WORST_LOG_SCORE = np.log(1e10)
_GOLDEN = (np.sqrt(5) - 1) / 2  # its multiples, modulo 1, fill (0, 1) evenly in any run


@dataclass(frozen=True)
class Checkup:
    """The scores of the tested rows, for each selector by name, and last for the baseline.

    Attributes:
        data: the whole sample.
        rows: those of it that were tested.
        folds: how many fits each selector made.
        averager: takes means over the tested rows, with their weights and their dependence.
        labels: the codes of the labels whose probabilities are watched, if y is a category.
        undefined: at how many rows a selector gave no law. The baseline's stood in for it there.
        surprises: at how many rows its log score was cut.
    """

    data: Sample
    rows: Ints
    folds: int
    averager: Averager
    labels: Ints | Floats
    scores: dict[str, Scores]
    undefined: dict[str, int]
    surprises: dict[str, int]

    @property
    def selectors(self) -> list[str]:
        """Their names."""
        return list(self.scores)[:-1]

    @cached_property
    def y(self) -> Floats:
        """That of the tested rows."""
        return self.data.y[self.rows]

    @property
    def notes(self) -> list[str]:
        """What the user should know about the rows and the scores."""
        dropped = self.data.dropped
        notes = [f"rows dropped for a missing value: {dropped:,}"] * bool(dropped)
        if self.data.time is None and (count := self.data.n - 1 - copies(self.data).max()):
            notes.append(f"rows taken as copies of another, and held out with it: {count:,}")
        for name in self.selectors:
            if count := self.undefined[name]:
                notes.append(
                    f"rows at which {name} is undefined, and the baseline stood in: {count:,}"
                )
            if count := self.surprises[name]:
                notes.append(f"rows that {name} took to be next to impossible: {count:,}")
        return [*notes, *self.data.notes]

    def groups(self, column: int, most: int) -> list[RowGroup]:
        """The tested rows in groups along one x column."""
        return groups_along(self.data.variables[column], self.data.values[self.rows, column], most)

    @staticmethod
    @on_one_thread
    def of(
        data: Sample,
        kernel: ConditionalKernel,
        selectors: Mapping[str, Selector],
        folds: int,
        rng: Seed,
    ) -> "Checkup":
        """From a checked, sorted sample."""
        if not isinstance(folds, int | np.integer) or not 2 <= folds <= _MOST_FOLDS:
            raise InputError(f"folds must be a whole number from 2 to {_MOST_FOLDS}, not {folds!r}")
        source, unit = generator(rng), copies(data)
        distinct = int(1 + (unit if data.time is None else data.time).max())
        if distinct < _FEWEST_ROWS:
            what = "rows" if data.time is None else "different times"
            raise InputError(f"a check needs at least {_FEWEST_ROWS} {what}, not {distinct}")
        most = _MOST_TESTED
        if kernel.has_edge and not all(isinstance(one, Auto) for one in selectors.values()):
            most = min(most, max(_MOST_PAIRS // data.n, _FEWEST_TESTED))
        plan, scorer = Folds.of(data, folds, most, source), Scorer.of(data, unit)
        parts: dict[str, list[Scores]] = {name: [] for name in (*selectors, BASELINE)}
        with progress.bar("Checking", total=len(plan.splits) * len(parts), delay=2) as bar:
            for fitted, tested in plan.splits:
                train, noise = data.subset(fitted).evened(), source.random((4, len(tested)))
                seed = int(source.integers(2**32))
                for name in parts:
                    if name == BASELINE:
                        law, x = _ignoring_x(train), np.full((len(tested), 1), 0.5)
                    else:
                        law = _law(train, kernel, selectors[name], seed, name)
                        x = _as_new_rows(data.given[tested], train)
                    parts[name].append(scorer.scores(law, data.y[tested], x, noise))
                    bar.update()

        scores = {name: Scores.joined(some) for name, some in parts.items()}
        baseline, undefined, surprises = scores[BASELINE], {}, {}
        worst = np.median(baseline.log_score[np.isfinite(baseline.log_score)]) + _WORST_LOG_SCORE
        for name, one in scores.items():
            undefined[name] = int(np.isnan(one.loss).sum())
            one = one.replaced(np.isnan(one.loss), baseline)
            surprises[name] = int((one.log_score > worst).sum())
            scores[name] = replace(one, log_score=np.minimum(one.log_score, worst))
        averager, count = Averager(plan.weights, plan.batches), len(plan.splits)
        return Checkup(
            data, plan.tested, count, averager, scorer.labels, scores, undefined, surprises
        )


def _law(data: Sample, kernel: ConditionalKernel, selector: Selector, seed: int, name: str) -> Law:
    try:
        return ConditionalFit.of(data, kernel, selector, seed).law
    except InputError as error:
        raise InputError(f"{name} cannot fit the {data.n:,} rows of one fold: {error}") from None


def _as_new_rows(x: Floats, train: Sample) -> Floats:
    """A category that the fitted rows lack is unknown, as it would be to a user's fit."""
    x = x.copy()
    for k, variable in enumerate(train.variables[:-1]):
        if variable.kind == "category":
            x[~np.isin(x[:, k], train.values[:, k]), k] = np.nan
    return x


def _ignoring_x(data: Sample) -> Law:
    """`auto` on a made-up x in (0, 1), every stretch of which has an even share of all y.

    The baseline thus has y's atoms, bounds and shape, and differs from a fit only by ignoring x.
    """
    unit = copies(data)
    y, weights = data.y[np.unique(unit, return_index=True)[1]], np.bincount(unit, data.weights)
    rows = np.argsort(y, kind="stable")[evenly(len(y), _MOST_BASELINE_ROWS)]
    x = np.arange(len(rows)) * _GOLDEN % 1
    alone = Sample.of(
        [Variable("x"), data.variables[-1]], [x, y[rows]], weights[rows].astype(float)
    )
    return _law(alone.evened().sorted(), Gaussian(), Auto(), 0, "the baseline")
