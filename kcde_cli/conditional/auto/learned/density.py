"""The blend of kernel estimates about a learned trend."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kcde_cli.arrays import Floats, Mask
from kcde_cli.conditional.auto.blend import Blend, Standardiser, Term
from kcde_cli.conditional.auto.candidates import (
    Candidates,
    reach_of,
    stack,
    typical,
    without_traces,
)
from kcde_cli.conditional.auto.cells import SpreadRows
from kcde_cli.conditional.auto.lattice import Line, ScoreTable
from kcde_cli.conditional.auto.learned.features import Examples, Singles
from kcde_cli.conditional.auto.learned.neighbours import LeafMates, LeafScores
from kcde_cli.conditional.auto.learned.tails import stress_for, stressed
from kcde_cli.conditional.auto.learned.trend import Answers, LearnedTrend, learn_trend
from kcde_cli.conditional.auto.learned.unknown import Filler
from kcde_cli.conditional.auto.normal_scores import NormalScores
from kcde_cli.conditional.auto.scales import scales_for
from kcde_cli.conditional.auto.trends import Trend, kept_inside, positions, spline_for
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.selection import Fitted, Selection

_SCORED_ROWS = 20_000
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
    """A `law.RowwiseDensity`. `tail` is the blend without its terms, and `stress` mends those."""

    filler: Filler
    trend: LearnedTrend
    recipes: tuple[Recipe, ...]
    tail: Blend
    stress: float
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
        location = guides[:, 0]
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
                leaves = answers.leaves[smoother.forest]
                table = smoother.scores.table(mean @ leaves if len(values) > len(x) else leaves)
                table = stressed(table, self.stress)
                position = places
            terms.append(Term(way, table, places, position, recipe.weight, recipe.reach))
        return replace(self.tail, terms=tuple(terms))


def _guides(answers: Answers, values: Singles) -> Floats:
    """`_GUIDES` × rows. The last tells the levels of a lone column apart."""
    level = values @ np.arange(1.0, values.shape[1] + 1)
    return np.array([answers.location, np.log(answers.spread), level])


def fit_learned(
    filler: Filler,
    examples: Examples,
    everything: SpreadRows,
    bounds: tuple[float, float],
    whole: bool,
    kernel: ConditionalKernel,
) -> Fitted[LearnedBlend]:
    """Learn the trend, and blend the candidates about it. The selection has no a."""
    rows, lone = (
        everything.subset(np.arange(min(len(examples), _SCORED_ROWS))),
        not examples.owner.any(),
    )
    scales = scales_for(everything.y, bounds, least_offset=whole / 2)
    trend, held_out, grown = learn_trend(examples, everything.y, scales, len(rows), not lone)
    places, fixed = np.arange(len(rows), dtype=float), (trend.centre, trend.unit)
    lines = kept_inside(held_out.location, held_out.spread, trend.scale, bounds), held_out.spread
    learned = Trend(_BOTH, places, *lines, *lines)
    flat = Trend("nothing", places, *[np.full(len(rows), one) for one in fixed] * 2)

    plans: list[tuple[Trend, int, Any]] = []
    guides = _guides(held_out, examples.values[: len(rows)])
    for guide, way in (
        [(2, learned), (2, flat)] if lone else [(0, learned), (1, learned), (0, flat)]
    ):
        at = (
            guides[guide]
            if np.ptp(guides[guide]) > 1e-9 * np.abs(guides[guide]).max()
            else places % 2
        )
        spline = spline_for(at)
        at_knots = positions(spline, at, rows.weights)
        plans.append((way, guide, (spline.knots, at_knots, spline.at_rows(at_knots))))
    plans += [(way, k, grown[k]) for k, way in enumerate((flat, learned)) if grown]
    if examples.dated:  # later rows may lie where no earlier one did, and only a trend follows them
        plans = [plan for plan in plans if plan[0] is learned]
    sets = [
        Candidates(
            rows,
            Line(how[2], rows.weights, kernel) if isinstance(how, tuple) else LeafMates(how),
            trend.scale,
            way,
            bounds,
            kernel,
        )
        for way, _, how in plans
    ]
    weights = stack(sets, rows.weights)

    recipes, records, heavy = [], [], without_traces(weights)
    used = [(one, shares) for one, shares in zip(sets, heavy, strict=True) if shares]
    below = np.array([one.below(shares) for one, shares in used])
    stress = stress_for(below, np.array([sum(s.values()) for _, s in used]), rows.weights)
    kept = zip(plans, sets, heavy, strict=True)
    for (way, k, how), one, shares in sorted(kept, key=lambda three: -sum(three[2].values())):
        if not shares:
            break
        smoother: Along | Among
        if isinstance(how, tuple):
            table = ScoreTable.smoothed(how[2], one.z, rows.weights, shares, kernel)
            smoother, near = Along(k, how[0], how[1], stressed(table, stress)), _GUIDES[k]
        else:
            smoother, near = Among(k, LeafScores.of(how, one.z, shares, kernel)), _FORESTS[k]
        scores, share = one.standardiser.scores, sum(shares.values())
        recipes.append(
            Recipe(fixed if way is flat else None, scores, smoother, share, reach_of(one.z))
        )
        record = one.record(shares, (1, one.unit / kernel.sd))
        records.append({key: record[key] for key in record if key != "a"} | {"near_by": near})
    pairs = zip(sets, weights, strict=True)
    b = typical([(shares, (1, one.unit / kernel.sd)) for one, shares in pairs])[1]
    selection = Selection((), b, _in_words(records[0], lone), blend=tuple(records))
    blend = LearnedBlend(filler, trend, tuple(recipes), Blend.around((), bounds, rows.y), stress)
    return Fitted(blend, selection)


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
