"""A conditional fit on a grid, as CSV."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from kcde_cli.arrays import Floats
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.data.variable import Variable
from kcde_cli.report.fit import views
from kcde_cli.report.fit.places import Place, rows_at
from kcde_cli.report.fit.plain import in_csv

_TAIL = 1e-4  # of each law is left off either end of the grid
_MOST_COUNTS = 2000  # that each get a row


def grid_places(
    fit: ConditionalFit, given: Sequence[Place], along: int | None, count: int
) -> list[Place]:
    """The user's places, or steps along a column from each of them, or from the typical row.

    The steps are even, or else a category's commonest levels.
    """
    if given and along is None:
        return list(given)
    k = views.main_column(fit) if along is None else along
    x, seen = fit.data.variables[k], views.seen(fit, k)
    xs = views.levels_to_show(fit, k, count) if x.levels else np.linspace(*views.frame(seen), count)
    if x.kind == "date" and (seen % 1 == 0).all():
        xs = np.unique(xs.round())
    starts = given or [Place()]
    return [Place(start.given | {k: value}, start.is_next) for start in starts for value in xs]


def grid_csv(
    fit: ConditionalFit, places: Sequence[Place], count: int, confidence: float | None
) -> str:
    """A row for each place and each of `count` values of y, and each atom.

    With a `confidence`, each estimate is followed by the ends of its band. Undefined values are
    empty.
    """
    (*xs, y), codes = fit.data.variables, rows_at(fit, places)
    ys = np.union1d(fit.law.atoms, _ys(fit, codes, count) if fit.y_type != "category" else [])
    y_cells = ys.astype(np.int64) if fit.y_type == "count" else _cells(y, ys)
    columns = [np.repeat(_cells(x, own), len(ys)) for x, own in zip(xs, codes.T, strict=True)]
    columns.append(np.tile(y_cells, len(codes)))
    names = [in_csv(variable.name) for variable in fit.data.variables]

    methods = {} if y.levels else {"density": "pdf", "cdf": "cdf"}
    if len(fit.atoms):
        methods["probability"] = "pmf"
    arguments = views.y_values(fit, ys), views.new_rows(codes[:, None])
    for name, method in methods.items():
        columns.append(getattr(fit, method)(*arguments).ravel())
        names.append(name)
        if confidence:
            columns += map(np.ravel, fit.bands(method, *arguments, level=confidence))
            names += [f"{name}_low", f"{name}_high"]
    table = pd.DataFrame(dict(enumerate(columns)))
    return str(table.to_csv(index=False, header=names, lineterminator="\n"))


def _cells(variable: Variable, codes: Floats) -> Any:
    if not variable.levels and variable.kind != "date":
        return codes
    values = variable.decode_missing(codes).tolist()
    if variable.kind == "date":
        values = [value and variable.shown(code) for value, code in zip(values, codes, strict=True)]
    return np.array([in_csv(v) if isinstance(v, str) else v for v in values], dtype=object)


def _ys(fit: ConditionalFit, rows: Floats, count: int) -> Floats:
    """Wide enough for the tails of each law, but not for the bump of a far outlier."""
    bottom, top = views.frame(fit.data.y)
    tails = fit.quantile(np.array([_TAIL, 1 - _TAIL]), views.new_rows(rows[:, None])).ravel()
    reach = max(top - bottom, 10 * fit.bandwidth[-1])
    ends = np.append(tails[~np.isnan(tails)].clip(bottom - reach, top + reach), [bottom, top])
    ys = np.linspace(ends.min(), ends.max(), count)
    if fit.y_type != "count":
        return ys
    return np.arange(np.ceil(ys[0]), ys[-1] + 0.5) if np.ptp(ys) < _MOST_COUNTS else ys.round()
