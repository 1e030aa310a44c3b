"""Fits one replication of a finished study again, to draw it."""

from typing import Any

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.errors import InputError
from kcde_cli.models.conditional import on_grid
from kcde_cli.numerics.settings import on_one_thread
from kcde_cli.report.study.portraits import Portrait
from kcde_cli.results.records import BANDWIDTH, CELL_KEYS, Results
from kcde_cli.study.design import Cell
from kcde_cli.study.families import load_family
from kcde_cli.study.measures.trials import ConditionalTrial, Trial
from kcde_cli.study.oracles.base import Oracle
from kcde_cli.study.seeds import draw_sample

_X_POINTS, _Y_POINTS = 31, 241
_INNER = (0.02, 0.98)  # quantiles of the sample's x, between which the laws are drawn
_OUTER, _MARGIN = (0.002, 0.998), 0.08  # quantiles of y, and a share of their span beyond them
_PILOT_ROWS = 4000
_MOST_COUNTS = 120  # on an axis
_SAME = 1e-3  # relative difference of a bandwidth that another machine may cause


@on_one_thread
def portrait_of(
    results: Results, cells: list[Cell], number: int
) -> tuple[Portrait | None, list[str]]:
    """One sample's fits by the selectors of these cells, and the labels of any that are left out.

    That is one whose bandwidths now differ from the study's, as after an upgrade.
    """
    first, table = cells[0], results.replications
    model, kernel = first.model.part, first.kernel.part
    rows = draw_sample(model, first.n, first.seed, number)
    recorded = table[table["replication"] == number].set_index(CELL_KEYS)
    trials: dict[str, Trial] = {}
    changed = []
    for cell in cells:
        row, method = recorded.loc[cell.key], cell.selector.part
        if row["status"] != "ok":
            continue
        chosen = {k: v for k, v in row.dropna().items() if BANDWIDTH.fullmatch(k)}
        try:
            trial: Trial
            if isinstance(method, Oracle):
                trial = ConditionalTrial.at(model, kernel, rows, chosen)
            else:
                rng = cell.rng(number, cell.selector)
                trial = load_family(cell.family).trial.of(model, kernel, method, rows, rng)
        except (InputError, KeyError):
            changed.append(cell.selector.label)
            continue
        again = trial.fitted.selection.bandwidth
        if len(again) == len(chosen) and np.allclose(again, list(chosen.values()), _SAME, 0):
            trials[cell.selector.label] = trial
        else:
            changed.append(cell.selector.label)
    if not trials:
        return None, changed
    title = f"{first.model.label}, {first.kernel.label} kernel, n = {first.n}, replication {number}"
    draw = _conditional if first.family == "conditional" else _masses
    return draw(title, trials), changed


def _conditional(title: str, trials: dict[str, Trial]) -> Portrait:
    """Along the first numeric x. The others are held at a value from the middle of the sample."""
    first = next(iter(trials.values()))
    model, rows = first.model, np.asarray(first.rows, dtype=float)
    variables = model.x_variables
    along = next((k for k, one in enumerate(variables) if not one.levels), 0)
    x = np.unique(rows[:, along])
    if not variables[along].levels:
        start, stop = np.quantile(rows[:, along], _INNER)
        x = np.linspace(start, stop, _X_POINTS)
    points = np.tile(np.quantile(rows, 0.5, axis=0, method="lower"), (len(x), 1))
    points[:, along] = x
    title += "; the other x at their medians" * (len(variables) > 1)

    laws = {label: trial.fitted.estimate for label, trial in trials.items()}
    pilot = model.x_and_y(model.sample(_PILOT_ROWS, np.random.default_rng(0)))[1]
    low, high = np.quantile(pilot, _OUTER)
    low, high = low - _MARGIN * (high - low), high + _MARGIN * (high - low)
    atoms = np.unique(np.concatenate([model.atoms, *(law.atoms for law in laws.values())]))
    atoms, y = atoms[(low <= atoms) & (atoms <= high)], np.linspace(low, high, _Y_POINTS)
    at = model.x_and_y(points)[0]
    true = np.c_[on_grid(model.pdf, y, at), on_grid(model.probability, atoms, at)]
    has_density = bool(true[:, : len(y)].any())
    if not has_density:  # a count, whose estimates are drawn at its values, whatever they are
        true, y = true[:, len(y) :], y[:0]

    estimates = {}
    for label, law in laws.items():
        given = _as_fitted(points[:, :-1], variables, trials[label].data.variables)
        on_atoms = law.pmf if has_density or law.kind != "continuous" else law.pdf
        parts = [
            method(np.tile(values, len(x)), given.repeat(len(values), axis=0)).reshape(len(x), -1)
            for method, values in [(law.pdf, y), (on_atoms, atoms)]
            if len(values)
        ]
        estimates[label] = np.nan_to_num(np.hstack(parts), nan=np.nan, posinf=np.nan)
    height = "density; marks: probability" if len(atoms) else "density of y given x"
    names = variables[along].name, "y", height if has_density else "probability"
    chains = {k: chain for k, trial in trials.items() if (chain := trial.fitted.selection.chain)}
    return Portrait(title, names, x, y, atoms, true, estimates, chains)


def _as_fitted(x: Floats, declared: Any, fitted: Any) -> Floats:
    """A fit numbers only the levels that its sample has."""
    pairs = zip(declared, fitted, x.T, strict=False)
    return np.column_stack(
        [own.encode(one.decode(values)) if one.levels else values for one, own, values in pairs]
    )


def _masses(title: str, trials: dict[str, Any]) -> Portrait:
    """On the first two columns. Any others are held at their medians."""
    first = next(iter(trials.values()))
    pilot = np.reshape(first.model.sample(_PILOT_ROWS, np.random.default_rng(0)), (_PILOT_ROWS, -1))
    ends = np.quantile(pilot, _OUTER, axis=0).T[:2]
    counts = [np.unique(np.linspace(low, high, _MOST_COUNTS).round()) for low, high in ends]
    grid = np.meshgrid(*counts, indexing="ij")
    points = np.tile(np.median(pilot, axis=0).astype(np.int64), (grid[0].size, 1))
    points[:, : len(grid)] = np.reshape(grid, (len(grid), -1)).T
    shape = (-1, len(counts[-1]))
    estimates = {
        label: trial.scale * trial.fitted.estimate.at(points.T).reshape(shape)
        for label, trial in trials.items()
    }
    true = np.reshape(first.model.pmf(points), shape)
    title += "; the other columns at their medians" * (pilot.shape[1] > 2)
    names, x = ("x1", f"x{len(counts)}", "probability"), counts[0][: len(true)]
    return Portrait(title, names, x, np.empty(0), counts[-1], true, estimates, {})
