"""From the rows that are no atoms to their blend, and to the record of how it was chosen."""

from functools import partial
from typing import Any

import numpy as np

from kcde_cli.arrays import evenly
from kcde_cli.conditional.auto.blend import Blend, Term
from kcde_cli.conditional.auto.candidates import FLAT, Bandwidths, Candidates, weigh, without_traces
from kcde_cli.conditional.auto.cells import SpreadRows
from kcde_cli.conditional.auto.lattice import ScoreTable
from kcde_cli.conditional.auto.scales import scales_for
from kcde_cli.conditional.auto.trends import positions, spline_for, trends
from kcde_cli.conditional.ranges import log_shrinkage
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.selection import CriterionGrid, Fitted, Selection

_MOST_ROWS = 50_000  # fit the trends and score the candidates; the kernels then take all rows
_LEAST_REACH = 4.0  # of the scores that the mean counts in full, unless a row lies further out
_SHOWN_A, _SHOWN_B = np.geomspace(0.05, 5, 12), np.geomspace(0.08, 1, 12)


def fit_density(
    everything: SpreadRows, bounds: tuple[float, float], whole: bool, kernel: ConditionalKernel
) -> Fitted[Blend]:
    """Blend the candidates of every scale and trend. `whole` says that the rows are counts."""
    rows = everything.subset(evenly(len(everything), _MOST_ROWS))
    spline = spline_for(rows.x)
    at_knots = positions(spline, rows.x, rows.weights)
    sets = [
        Candidates(rows, spline.at_rows(at_knots), scale, trend, bounds, kernel)
        for scale in scales_for(everything.y, bounds, least_offset=whole / 2)
        for trend in trends(spline, rows.x, scale.forward(rows.y)[0], rows.weights)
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
        table = ScoreTable(position, z, everything.weights, carried, kernel)
        reach = (min(z.min(), -_LEAST_REACH), max(z.max(), _LEAST_REACH))
        terms.append(Term(way, table, sum(shares.values()), reach))
        records.append(_record(one, shares, units[one]))
    centre = float(np.median(rows.y))
    width = float(np.abs(rows.y - centre).mean())
    leader = sets[int(np.argmax([sum(shares.values()) for shares in weights]))]
    a, b = _typical([(shares, units[one]) for one, shares in zip(sets, weights, strict=True)])
    surface = partial(_surface, leader, units[leader])
    selection = Selection(a, b, _in_words(records[0]), surface, blend=tuple(records))
    return Fitted(Blend(tuple(terms), spline.knots, at_knots, bounds, centre, width), selection)


def _typical(sets: list[tuple[dict[Bandwidths, float], Bandwidths]]) -> Bandwidths:
    """The weighted mean bandwidths of the candidates, other than the fitted laws if any is."""
    rows = [
        (weight * (1e-300 if b == 1 else 1) + 1e-310, a * x_unit, b * y_unit)
        for shares, (x_unit, y_unit) in sets
        for (a, b), weight in shares.items()
    ]
    weights, a, b = np.transpose(rows)
    weights /= weights.sum()
    return float(1 / (weights @ (1 / a))), float(np.exp(weights @ np.log(b)))


def _record(one: Candidates, shares: dict[Bandwidths, float], units: Bandwidths) -> dict[str, Any]:
    way, share, (a, b) = one.standardiser, sum(shares.values()), _typical([(shares, units)])
    return {
        "share": share,
        "scale": way.scale.name,
        "trend": way.trend.removed,
        "law": "normal" if way.scores.is_normal else "Johnson SU",
        "law_alone": shares.get((FLAT, 1.0), 0) / share,
        "a": a,
        "b": b,
    }


def _in_words(leader: dict[str, Any]) -> str:
    trend = f"less a penalised spline in x for {leader['trend']}"
    if leader["trend"] == "nothing":
        trend = "with no trend"
    return (
        "a blend of kernel estimates, weighted by their leave-one-out likelihood. The heaviest "
        f"takes y on {leader['scale']}, {trend}, and smooths it towards a fitted "
        f"{leader['law']} law"
    )


def _surface(leader: Candidates, units: Bandwidths) -> CriterionGrid:
    totals = np.array([[leader.score(a, b).total for a in _SHOWN_A] for b in _SHOWN_B]).T
    title = "mean negative log-likelihood of the heaviest term"
    return CriterionGrid(title, _SHOWN_A * units[0], _SHOWN_B * units[1], -totals / len(leader.z))
