"""From replications to figures with Monte Carlo standard errors. It touches no file."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from kcde_cli.arrays import Floats
from kcde_cli.results.records import (
    CELL_KEYS,
    ISE_RECORD,
    NOT_MEASURES,
    SUMMARY_COLUMNS,
    Key,
    MeasureRecord,
    Results,
    by_number,
)

_Figure = tuple[float, float, int]  # value, standard error, usable replications


def summarise(
    replications: pd.DataFrame,
    pooled: Mapping[Key, Mapping[str, tuple[float, float]]],
    baseline: str | None = None,
    oracle: str | None = None,
    measures: Sequence[MeasureRecord] = (ISE_RECORD,),
) -> pd.DataFrame:
    """Each cell's mean of each column, and its measures against the baseline's and the oracle's.

    The estimates in `pooled` replace the means: a pooled bandwidth is the same in every row,
    so its error cannot come from their spread.
    """
    columns = [column for column in replications if column not in NOT_MEASURES]
    scores = {one.label: by_cell(replications, one.label) for one in measures}
    rows = []
    for key, cell in replications.groupby(CELL_KEYS, sort=False):
        means = zip(columns, map(mean, cell[columns].to_numpy(float).T), strict=True)
        figures = {name: figure for name, figure in means if figure[2] or name in scores}
        used = figures["ise"][2]
        model, kernel, _, n = key
        for measure in measures:
            name, own = measure.label, scores[measure.label][key]
            if np.isinf(own).any():
                figures[name] = _unbounded(own)
                figures[f"{name}_infinite"] = mean(np.isinf(own[~np.isnan(own)]).astype(float))
            if baseline:
                figures[f"{name}_diff"] = difference(own, scores[name][model, kernel, baseline, n])
            for role, other in [("baseline", baseline), ("oracle", oracle)]:
                if other and measure.target is None:
                    figures[f"{name}_vs_{role}"] = ratio(own, scores[name][model, kernel, other, n])
        figures |= {name: (*estimate, used) for name, estimate in pooled.get(key, {}).items()}
        # Sorted, so that a cell's rows do not depend on which other selectors the study has.
        rows += [(*key, name, *figures[name]) for name in sorted(figures, key=by_number)]
    return pd.DataFrame(rows, columns=SUMMARY_COLUMNS)


def mean(values: Floats) -> _Figure:
    """The mean of the finite values, with the error sd / √used."""
    usable = values[np.isfinite(values)]
    if usable.size < 2:
        return float(usable[0]) if usable.size else math.nan, math.nan, usable.size
    if np.ptp(usable) == 0:  # a sum would round, and invent an error
        return float(usable[0]), 0.0, usable.size
    return float(usable.mean()), float(usable.std(ddof=1)) / math.sqrt(usable.size), usable.size


def difference(own: Floats, other: Floats) -> _Figure:
    """mean(own) − mean(other) over the replications that have both."""
    both = ~(np.isnan(own) | np.isnan(other))
    if np.isinf([own[both], other[both]]).any():
        return float(own[both].mean()) - float(other[both].mean()), math.nan, int(both.sum())
    return mean(own - other)


def _unbounded(values: Floats) -> _Figure:
    """A mean that is infinite, as one of its values is. It has no standard error."""
    usable = values[~np.isnan(values)]
    return float(usable.mean()), math.nan, usable.size


def ratio(top: Floats, bottom: Floats) -> _Figure:
    """mean(top) / mean(bottom) over the replications that have both, by the delta method."""
    both = ~(np.isnan(top) | np.isnan(bottom))
    if np.isinf([top[both], bottom[both]]).any():
        with np.errstate(all="ignore"):
            return float(top[both].mean() / bottom[both].mean()), math.nan, int(both.sum())
    value, influence = _log_ratio_influence(top, bottom)
    _, relative_error, used = mean(influence)
    return value, value * relative_error, used


def geometric_means(
    replications: pd.DataFrame, baseline: str, measure: str = "ise"
) -> list[tuple[str, int, str, float, float, int]]:
    """Rows of kernel, n, selector, geometric mean of its ratios, error, number of models.

    A replication's influences are added over the models before squaring, because variants of one
    model share their random numbers. A model on which either loss is infinite is left out.
    """
    losses = by_cell(replications, measure)
    found = defaultdict(list)
    for (model, kernel, selector, n), values in losses.items():
        if np.isinf([values, other := losses[model, kernel, baseline, n]]).any():
            continue
        value, influence = _log_ratio_influence(values, other)
        if selector != baseline and value > 0:
            used = np.isfinite(influence).sum()
            weight = 1 / math.sqrt(used * (used - 1)) if used > 1 else math.nan
            found[kernel, n, selector].append((math.log(value), weight * np.nan_to_num(influence)))
    rows = []
    for key, ratios in found.items():
        logs, influences = zip(*ratios, strict=True)
        value = math.exp(np.mean(logs))
        error = value * float(np.linalg.norm(np.mean(influences, axis=0)))
        rows.append((*key, value, error, len(logs)))
    return rows


def fitted_rates(results: Results) -> pd.DataFrame:
    """The least-squares slope of log mean ISE on log n, for each series with two sizes or more.

    The slope is Σ wₖ log Iₖ with wₖ = (tₖ − t̄) / Σ(t − t̄)² and t = log n. Samples of different
    sizes are independent, so its Monte Carlo standard error is √Σ (wₖ seₖ / Iₖ)². Mass functions
    have no such theory, and get no rows.
    """
    summary = results.summary if results.manifest.family == "conditional" else results.summary[:0]
    errors = summary[(summary["quantity"] == "ise") & (summary["value"] > 0)]
    series = ["model", "kernel", "selector"]
    rows = []
    for labels, cells in errors.groupby(series, sort=False):
        if len(cells) > 1:
            n, ise, mcse = cells[["n", "value", "mcse"]].to_numpy(float).T
            centred = np.log(n) - np.log(n).mean()
            weights = centred / (centred @ centred)
            rows.append((*labels, weights @ np.log(ise), np.linalg.norm(weights * mcse / ise)))
    return pd.DataFrame(rows, columns=[*series, "rate", "mcse"])


def _log_ratio_influence(top: Floats, bottom: Floats) -> tuple[float, Floats]:
    """The ratio of means t̄ / b̄, and each pair's influence on its log, tᵢ / t̄ − bᵢ / b̄."""
    both = np.isfinite(top + bottom)
    if not (top[both].any() and bottom[both].any()):
        return math.nan, np.full(top.shape, math.nan)
    top_mean, bottom_mean = top[both].mean(), bottom[both].mean()
    return float(top_mean / bottom_mean), top / top_mean - bottom / bottom_mean


def by_cell(replications: pd.DataFrame, measure: str) -> dict[Key, Floats]:
    """Every cell has a row for each replication, in order, so these arrays pair up."""
    cells = replications.groupby(CELL_KEYS, sort=False)[measure]
    return {key: values.to_numpy(float) for key, values in cells}
