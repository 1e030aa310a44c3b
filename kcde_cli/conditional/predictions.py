"""The columns that `kcde predict` adds for a conditional fit."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kcde_cli import progress
from kcde_cli.arrays import Floats
from kcde_cli.conditional.caveats import Caveats
from kcde_cli.conditional.covariates import NewRows
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.conditional.law import Law
from kcde_cli.data.variable import Variable
from kcde_cli.errors import InputError
from kcde_cli.numerics.settings import on_one_thread

USUAL_QUANTILES = (0.05, 0.5, 0.95)
# A column's name -> a method of `Law`, and its first argument: one for all rows, or one for each.
_Questions = dict[str, tuple[Callable[..., Floats], float | Floats | None]]


@on_one_thread
def predictions(
    fit: ConditionalFit,
    x: Any,
    y: Any = None,
    probabilities: Sequence[float] = (),
    thresholds: Sequence[float] = (),
) -> dict[str, NDArray[Any]]:
    """What the fit's methods give at the rows of x, by name, with NaN where there is no answer.

    The work on each row is done once for all columns, where the methods would each repeat it.
    """
    *in_x, in_y = fit.data.variables
    rows = NewRows.of(x, in_x)
    undefined, caveats = Caveats(fit.data, fit.kernel, fit.law).of(rows)
    lacking = in_x[0] if len(in_x) == 1 else "every x"
    remedy = f"; the file must hold the earlier values of {in_y}" if fit.series else ""
    caveats[rows.blank] = f"there is no prediction, as {lacking} is missing{remedy}"
    questions = _questions(fit, probabilities, thresholds)
    if y is not None:
        observed = (in_y if in_y.levels else Variable(in_y.name)).encode(y)
        questions["density"] = Law.pdf, observed
        if not in_y.levels:
            questions["cdf"] = Law.cdf, observed
        unseen = np.isnan(observed) & y.notna().to_numpy() & ~caveats.astype(bool)
        caveats[unseen] = f"no fitted row has this level of {in_y}"

    found = {name: np.full(len(caveats), np.nan) for name in questions}
    answered = np.flatnonzero(~undefined & ~rows.blank)
    for points, law, at in fit.law.batches(rows.values[answered]) if len(answered) else ():
        here = answered[points]
        for name, (method, argument) in questions.items():
            if argument is None:
                found[name][here] = method(law, at)
                continue
            values = np.broadcast_to(argument, len(caveats))[here]
            if (known := ~np.isnan(values)).any():
                found[name][here[known]] = method(law, values[known], at[known])
        progress.step()
    return {**found, "caveat": caveats}


def _questions(
    fit: ConditionalFit, probabilities: Sequence[float], thresholds: Sequence[float]
) -> _Questions:
    y = fit.data.variables[-1]
    questions: _Questions = {}
    if not y.levels:
        questions["mean"] = Law.mean, None
        questions |= {f"q{p}": (Law.quantile, p) for p in probabilities or USUAL_QUANTILES}
        questions |= {f"p_above_{t:.15g}": (Law.sf, t) for t in thresholds}
    elif probabilities or thresholds:
        raise InputError(f"{y} holds labels; drop --quantile and --exceed")
    if fit.y_type != "count":  # every value of which is an atom
        questions |= {f"p_{y.shown(atom)}": (Law.pmf, atom) for atom in fit.law.atoms}
    return questions
