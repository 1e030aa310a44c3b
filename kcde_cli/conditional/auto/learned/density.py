"""The blend of kernel estimates about a learned trend."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats, Mask
from kcde_cli.conditional.auto.blend import Blend, Standardiser, Term
from kcde_cli.conditional.auto.candidates import (
    FLAT,
    Bandwidths,
    Candidates,
    reach_of,
    stack,
    typical,
    without_traces,
)
from kcde_cli.conditional.auto.cells import SpreadRows
from kcde_cli.conditional.auto.lattice import Line, ScoreTable
from kcde_cli.conditional.auto.learned.features import Examples, Singles
from kcde_cli.conditional.auto.learned.neighbours import LEAST_B, LeafMates, LeafScores
from kcde_cli.conditional.auto.learned.tails import stress_for, stressed
from kcde_cli.conditional.auto.learned.trend import Answers, LearnedTrend, learn_trend
from kcde_cli.conditional.auto.learned.unknown import Filler
from kcde_cli.conditional.auto.normal_scores import NormalScores
from kcde_cli.conditional.auto.scales import scales_for
from kcde_cli.conditional.auto.trends import Trend, kept_inside, positions, spline_for
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.selection import Fitted, Selection

# The rows that grow the forests and make the kernel estimates: a tenth, but within these limits.
_SCORED_SHARE, _SCORED_ROWS = 0.1, (20_000, 50_000)
_FEWEST_NEAR = 8.0  # the least a along a guide, times the rows: the kernel then holds about six
_Shares = dict[Bandwidths, float]
_LAW_ALONE = (FLAT, 1.0)
_BOTH = "the location and the spread"
_GUIDES = ("the location", "the spread", "the level")  # along which a kernel may run
_FORESTS = ("a forest of y", "a forest of the residuals")


@dataclass(frozen=True)
class Along:
    """A table of the scores along one of `_GUIDES`, with the broken line to its positions."""

    guide: int
    knots: Floats
    positions: Floats
    table: ScoreTable


@dataclass(frozen=True)
class Among:
    """The scores in the leaves of one of `_FORESTS`."""

    forest: int
    scores: LeafScores
    stress: float


@dataclass(frozen=True)
class Recipe:
    """What makes a `Term` at new rows. A `fixed` location and spread replace the trend's."""

    fixed: tuple[float, float] | None
    scores: NormalScores
    smoother: Along | Among
    weight: float
    reach: tuple[float, float]


@dataclass(frozen=True)
class LearnedBlend:
    """A `law.RowwiseDensity`. `tail` is the blend without its terms."""

    filler: Filler
    trend: LearnedTrend
    recipes: tuple[Recipe, ...]
    tail: Blend
    batch_rows: int = 4096

    @property
    def bounds(self) -> tuple[float, float]:
        return self.tail.bounds

    def reaches(self, x: Floats) -> Mask:
        return np.ones(len(x), dtype=bool)

    def given(self, x: Floats) -> Blend:
        values, mean = self.filler(x)
        answers, scale = self.trend(values), self.trend.scale
        guides, places = mean @ _guides(answers, values).T, np.arange(len(x), dtype=float)
        location = mean @ answers.location
        # Where other rows lend a value, the spread of their locations adds to that of each.
        spread = np.sqrt(
            mean
            @ (answers.spread**2 + (answers.location - location.repeat(np.diff(mean.indptr))) ** 2)
        )
        learned = kept_inside(location, spread, scale, self.bounds), spread
        terms = []
        for recipe in self.recipes:
            lines = [np.full(len(x), one) for one in recipe.fixed] if recipe.fixed else learned
            way = Standardiser(scale, Trend("", places, *lines, *lines), recipe.scores)
            if isinstance(smoother := recipe.smoother, Along):
                table = smoother.table
                position = np.interp(guides[:, smoother.guide], smoother.knots, smoother.positions)
            else:
                table = smoother.scores.table(answers.leaves[smoother.forest], mean)
                table = stressed(table, smoother.stress)
                position = places
            terms.append(Term(way, table, places, position, recipe.weight, recipe.reach))
        return replace(self.tail, terms=tuple(terms))


def _guides(answers: Answers, values: Singles) -> Floats:
    """`_GUIDES` × rows. The last tells the levels of a lone column apart."""
    level = values @ np.arange(1.0, values.shape[1] + 1)
    return np.vstack([answers.guides.T, level])


def fit_learned(
    filler: Filler,
    examples: Examples,
    everything: SpreadRows,
    bounds: tuple[float, float],
    whole: bool,
    kernel: ConditionalKernel,
) -> Fitted[LearnedBlend]:
    """Learn the trend, and blend the candidates about it. The selection has no a."""
    scored = min(len(examples), int(np.clip(_SCORED_SHARE * len(examples), *_SCORED_ROWS)))
    rows, lone = everything.subset(np.arange(scored)), not examples.owner.any()
    scales = scales_for(everything.y, bounds, least_offset=whole / 2)
    trend, held_out, grown = learn_trend(examples, everything.y, scales, len(rows), not lone)
    places, fixed = np.arange(len(rows), dtype=float), (trend.centre, trend.unit)
    lines = kept_inside(held_out.location, held_out.spread, trend.scale, bounds), held_out.spread
    learned = Trend(_BOTH, places, *lines, *lines)
    flat = Trend("nothing", places, *[np.full(len(rows), one) for one in fixed] * 2)

    guides = _guides(held_out, examples.values[:scored])
    # A lone column's levels lie far apart, and a kernel along a learned guide needs some rows.
    least = (0.0 if lone else _FEWEST_NEAR / scored, LEAST_B)
    plans: list[_Plan] = []
    for guide, way in (
        [(2, learned), (2, flat)] if lone else [(0, learned), (1, learned), (0, flat)]
    ):
        plans.append(_LinePlan.of(way, guide, guides[guide], rows, kernel, least))
    for k, (forest, way) in enumerate(zip(grown, (flat, learned), strict=False)):
        residuals = (trend.scale.forward(rows.y)[0] - way.row_location) / way.row_spread
        plans.append(_ForestPlan(way, k, LeafMates.of(forest, residuals, rows.weights)))
    if examples.dated:  # later rows may lie where no earlier one did, and only a trend follows them
        plans = [plan for plan in plans if plan.trend is learned]
    sets = [Candidates(rows, plan.near, trend.scale, plan.trend, bounds, kernel) for plan in plans]
    weights = stack(sets, rows.weights)
    # The sets of one trend have the same fitted law. The first takes it, which spares terms.
    for plan, shares in zip(plans, weights, strict=True):
        first = next(k for k, other in enumerate(plans) if other.trend is plan.trend)
        share = shares.pop(_LAW_ALONE)
        weights[first][_LAW_ALONE] = weights[first].get(_LAW_ALONE, 0) + share

    kept = [three for three in zip(plans, sets, without_traces(weights), strict=True) if three[2]]
    kept.sort(key=lambda three: -sum(three[2].values()))
    totals = [sum(shares.values()) for *_, shares in kept]
    stress = stress_for(
        np.array([one.below(shares) for _, one, shares in kept]), totals, rows.weights
    )
    recipes, records = [], []
    for (plan, one, shares), total in zip(kept, totals, strict=True):
        smoother = plan.smoother(one.z, rows.weights, shares, kernel, stress)
        own = fixed if plan.trend is flat else None
        recipes.append(Recipe(own, one.standardiser.scores, smoother, total, reach_of(one.z)))
        record = one.record(shares, (1, one.unit / kernel.sd)) | {"near_by": plan.name}
        records.append({key: value for key, value in record.items() if key != "a"})
    pairs = zip(sets, weights, strict=True)
    b = typical([(shares, (1, one.unit / kernel.sd)) for one, shares in pairs])[1]
    if all(plan.name != _FORESTS[0] for plan, *_ in kept):
        trend = trend.without_idle_forest()
    blend = LearnedBlend(filler, trend, tuple(recipes), Blend.around((), bounds, rows.y))
    return Fitted(blend, Selection((), b, _in_words(records[0], lone), blend=tuple(records)))


@dataclass(frozen=True)
class _LinePlan:
    """A trend, and a kernel along one of `_GUIDES`."""

    trend: Trend
    guide: int
    near: Line
    knots: Floats
    at_knots: Floats
    at_rows: Floats

    @staticmethod
    def of(
        trend: Trend,
        guide: int,
        at: Floats,
        rows: SpreadRows,
        kernel: ConditionalKernel,
        least: Bandwidths,
    ) -> "_LinePlan":
        if np.ptp(at) <= 1e-9 * np.abs(at).max():  # two halves alike stand in for a constant guide
            at = np.resize(np.array([0.0, 1.0]), len(at))
        spline = spline_for(at)
        at_rows = spline.at_rows(at_knots := positions(spline, at, rows.weights))
        near = Line(at_rows, rows.weights, kernel, least=least)
        return _LinePlan(trend, guide, near, spline.knots, at_knots, at_rows)

    @property
    def name(self) -> str:
        return _GUIDES[self.guide]

    def smoother(
        self, z: Floats, weights: Floats, shares: _Shares, kernel: ConditionalKernel, stress: float
    ) -> Along:
        table = ScoreTable.smoothed(self.at_rows, z, weights, shares, kernel)
        return Along(self.guide, self.knots, self.at_knots, stressed(table, stress))


@dataclass(frozen=True)
class _ForestPlan:
    """A trend, and one of `_FORESTS`."""

    trend: Trend
    forest: int
    near: LeafMates

    @property
    def name(self) -> str:
        return _FORESTS[self.forest]

    def smoother(
        self, z: Floats, weights: Floats, shares: _Shares, kernel: ConditionalKernel, stress: float
    ) -> Among:
        return Among(self.forest, LeafScores.of(self.near, z, shares, kernel), stress)


_Plan = _LinePlan | _ForestPlan


def _in_words(leader: dict[str, Any], lone: bool) -> str:
    learners = "Gaussian processes" + " and forests" * (not lone)
    trend = f"less {leader['trend']} as {learners} learn them"
    if leader["trend"] == "nothing":
        trend = "with no trend"
    return (
        "a blend of kernel estimates, weighted by their likelihood on rows left out. The heaviest "
        f"takes y on {leader['scale']}, {trend}, and smooths it towards a fitted "
        f"{leader['law']} law, among rows that are near by {leader['near_by']}"
    )
