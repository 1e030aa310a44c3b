"""The blend for one number as x, and the record of how it was chosen."""

from functools import partial
from typing import Any

import numpy as np

from kcde_cli.arrays import evenly
from kcde_cli.conditional.auto.blend import Blend, Term
from kcde_cli.conditional.auto.candidates import (
    Bandwidths,
    Candidates,
    reach_of,
    typical,
    weigh,
    without_traces,
)
from kcde_cli.conditional.auto.cells import SpreadRows
from kcde_cli.conditional.auto.dependence import Dependence
from kcde_cli.conditional.auto.lattice import Line, ScoreTable
from kcde_cli.conditional.auto.scales import scales_for
from kcde_cli.conditional.auto.trends import positions, spline_for, trends
from kcde_cli.conditional.ranges import log_shrinkage
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.selection import CriterionGrid, Fitted, Selection

_MOST_ROWS = 50_000  # fit the trends and score the candidates; the kernels then take all rows
_SHOWN_A, _SHOWN_B = np.geomspace(0.05, 5, 12), np.geomspace(0.08, 1, 12)


def fit_density(
    everything: SpreadRows,
    bounds: tuple[float, float],
    whole: bool,
    kernel: ConditionalKernel,
    dependence: Dependence,
) -> Fitted[Blend]:
    """Blend the candidates of every scale and trend. `whole` says that the rows are counts."""
    rows = everything.subset(evenly(len(everything), _MOST_ROWS))
    spline = spline_for(rows.x)
    at_knots = positions(spline, rows.x, rows.weights)
    folds = None if dependence.folds is None else dependence.folds[rows.source]
    clump = max(dependence.clump * len(rows) / len(everything), 1)
    line = Line(spline.at_rows(at_knots), rows.weights, kernel, folds)
    sets = [
        Candidates(rows, line, scale, trend.within(scale, bounds), bounds, kernel, clump)
        for scale in scales_for(everything.y, bounds, least_offset=whole / 2)
        for trend in trends(spline, rows.x, scale.forward(rows.y)[0], rows.weights, clump)
    ]
    weights = weigh(sets, rows.weights)
    shrink = float(np.exp(log_shrinkage(len(rows), len(everything))))
    position = np.interp(everything.x, spline.knots, at_knots)
    # From the lattice's bandwidths to those of the kernel on all rows, in the units of x and y.
    x_unit = shrink * float(np.median(np.diff(spline.knots) / np.diff(at_knots))) / kernel.sd
    units = {one: (x_unit, shrink * one.unit / kernel.sd) for one in sets}

    terms, records = [], []
    kept = zip(sets, without_traces(weights), strict=True)
    for one, shares in sorted(kept, key=lambda pair: -sum(pair[1].values())):
        if not shares:
            break
        way, z = one.standardiser, one.z
        if len(everything) > len(rows):
            z = way.forward(everything.y, *way.trend.at(everything.x))[0]
        carried = {(a * shrink, b * shrink if b < 1 else b): w for (a, b), w in shares.items()}
        table = ScoreTable.smoothed(position, z, everything.weights, carried, kernel)
        terms.append(Term(way, table, spline.knots, at_knots, sum(shares.values()), reach_of(z)))
        records.append(one.record(shares, units[one]))
    leader = sets[int(np.argmax([sum(shares.values()) for shares in weights]))]
    a, b = typical([(shares, units[one]) for one, shares in zip(sets, weights, strict=True)])
    surface = partial(_surface, leader, units[leader])
    selection = Selection(
        a, b, _in_words(records[0], folds is not None), surface, blend=tuple(records)
    )
    return Fitted(Blend.around(terms, bounds, rows.y), selection)


def _in_words(leader: dict[str, Any], in_blocks: bool) -> str:
    trend = f"less a penalised spline in x for {leader['trend']}"
    if leader["trend"] == "nothing":
        trend = "with no trend"
    score = "likelihood with blocks of time left out" if in_blocks else "leave-one-out likelihood"
    return (
        f"a blend of kernel estimates, weighted by their {score}. The heaviest "
        f"takes y on {leader['scale']}, {trend}, and smooths it towards a fitted "
        f"{leader['law']} law"
    )


def _surface(leader: Candidates, units: Bandwidths) -> CriterionGrid:
    totals = np.array([[leader.score(a, b).total for a in _SHOWN_A] for b in _SHOWN_B]).T
    title = "mean negative log-likelihood of the heaviest term"
    return CriterionGrid(title, _SHOWN_A * units[0], _SHOWN_B * units[1], -totals / len(leader.z))
