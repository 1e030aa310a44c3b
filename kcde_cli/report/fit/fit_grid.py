"""A conditional fit on a grid, as CSV."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from kcde_cli.arrays import Floats
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.report.fit import views
from kcde_cli.report.fit.plain import in_csv

_TAIL = 1e-4  # of each law is left off either end of the grid
_MOST_COUNTS = 2000  # that each get a row


def grid_csv(fit: ConditionalFit, at: Sequence[float], size: tuple[int, int]) -> str:
    """A row for each point of a grid, atoms included. Undefined values are empty."""
    (x, y), coded = fit.data.variables, views.in_codes(fit)
    xs = np.array(at) if at else np.linspace(*views.frame(coded.x), size[0])
    if x.kind == "date" and not at and (coded.x % 1 == 0).all():
        xs = np.unique(xs.round())
    ys = np.union1d(fit.law.atoms, _ys(coded, xs, size[1]) if fit.y_type != "category" else [])

    x_cells = [x.shown(code) for code in xs] if x.kind == "date" else xs
    y_cells: Any = ys.astype(np.int64) if fit.y_type == "count" else ys
    if y.levels:
        y_cells = [in_csv(label) for label in y.decode(ys)]
    methods = {} if y.levels else {"density": coded.pdf, "cdf": coded.cdf}
    if len(coded.atoms):
        methods["probability"] = coded.pmf
    columns = [np.repeat(x_cells, len(ys)), np.tile(y_cells, len(xs))]
    columns += [method(ys, xs[:, None]).ravel() for method in methods.values()]
    names = [in_csv(x.name), in_csv(y.name), *methods]
    table = pd.DataFrame(dict(enumerate(columns)))
    return str(table.to_csv(index=False, header=names, lineterminator="\n"))


def _ys(fit: ConditionalFit, xs: Floats, count: int) -> Floats:
    """Wide enough for the tails of each law, but not for the bump of a far outlier."""
    bottom, top = views.frame(fit.y)
    tails = fit.quantile(np.array([_TAIL, 1 - _TAIL]), xs[:, None]).ravel()
    reach = max(top - bottom, 10 * fit.bandwidth[1])
    ends = np.append(tails[~np.isnan(tails)].clip(bottom - reach, top + reach), [bottom, top])
    ys = np.linspace(ends.min(), ends.max(), count)
    if fit.y_type != "count":
        return ys
    return np.arange(np.ceil(ys[0]), ys[-1] + 0.5) if np.ptp(ys) < _MOST_COUNTS else ys.round()
