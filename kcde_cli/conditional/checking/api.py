"""`kcde.check`: from a user's columns to a table of held-out scores."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from kcde_cli.arrays import Seed
from kcde_cli.conditional.api import as_bandwidth, checked_kernel
from kcde_cli.conditional.checking.checkup import BASELINE, Checkup
from kcde_cli.conditional.checking.verdict import advice, coverage_events, verdict
from kcde_cli.conditional.columns import sample_of
from kcde_cli.conditional.registry import SELECTORS
from kcde_cli.conditional.selectors.base import Given
from kcde_cli.errors import InputError
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.selection import Selector

_MOST_SELECTORS = 20


def check(
    x: Any,
    y: ArrayLike,
    selectors: str | Selector | Sequence[str | Selector] = "auto",
    bandwidth: Sequence[float] | None = None,
    *,
    kernel: str | ConditionalKernel = "gaussian",
    folds: int = 5,
    rng: Seed = None,
    bounds: tuple[float | None, float | None] | None = None,
    y_type: str | None = None,
    weights: ArrayLike | None = None,
    time: ArrayLike | None = None,
    lags: int | Sequence[int] = (),
    plot: bool = False,
) -> pd.DataFrame:
    """Fit some of the rows, and score the predictions of the others.

    Args:
        x, y, kernel, bounds, y_type, weights, time, lags: as for `fit_conditional`.
        selectors: names or objects, one or several. They are tested on the same rows.
        bandwidth: a bandwidth to test beside them, in the first row, which is named "given".
        folds: into how many parts the rows are split. If they lie in time, each part tests a fit
            to the rows before it.
        rng: a seed or a generator for the split. The default is a fixed seed.
        plot: whether to draw the PIT and the coverage along x too, as matplotlib's current figure.

    Returns:
        A row for each selector, and a last one for a baseline that ignores x. The columns are
        `crps` (`brier` for a category) and `log_score`, lower being better; their paired
        `_difference` from the first row; and the coverages `interval_50`, `interval_90`,
        `region_50` and `region_90`. Each has its standard error in a column that ends in `_se`.
        `verdict` is "pass", "fail" or "cannot tell", `reason` says why, and `attrs["advice"]`
        says what to do.

    Example:
        >>> rng = np.random.default_rng(1)
        >>> x = rng.uniform(0, 10, 200)
        >>> table = kcde.check(x, x + rng.normal(size=200), bandwidth=(5, 5), folds=2)
        >>> table.verdict.dropna().to_dict()
        {'given': 'fail', 'auto': 'pass'}
        >>> table.attrs["advice"]
        'Use auto.'
    """
    columns = {"bounds": bounds, "y_type": y_type, "weights": weights, "time": time, "lags": lags}
    if not isinstance(plot, bool):
        raise InputError(f"plot is True or False, not {plot!r}; plt.savefig then writes the figure")
    checkup = run_checkup(x, y, selectors, bandwidth, kernel, folds, rng, **columns)
    table = score_table(checkup)
    if plot:
        from kcde_cli.plotting import plot_check

        plot_check(checkup, table)
    return table


def run_checkup(
    x: Any,
    y: ArrayLike,
    selectors: Any,
    bandwidth: Sequence[float] | None,
    kernel: str | ConditionalKernel,
    folds: int,
    rng: Seed,
    **columns: Any,
) -> Checkup:
    """The scores of each row, from the arguments of `check`."""
    are_several = pd.api.types.is_list_like(selectors) and not isinstance(selectors, Selector)
    listed = list(selectors) if are_several else [selectors]
    methods = [] if bandwidth is None else [Given(bandwidth=as_bandwidth(bandwidth))]
    methods += map(SELECTORS.resolve, listed)
    if not 0 < len(methods) <= _MOST_SELECTORS:
        raise InputError(f"a check takes from 1 to {_MOST_SELECTORS} selectors, not {len(methods)}")
    named: dict[str, Selector] = {}
    for place, method in enumerate(methods, 1):  # one selector may come with different options
        named[f"{method.name} ({place})" if method.name in named else method.name] = method
    # All are scored on the same rows, so one that needs complete rows decides for all.
    keep = all(method.takes_missing_x for method in methods)
    data = sample_of(x, y, **columns, keep_missing_x=keep)
    return Checkup.of(data, checked_kernel(kernel), named, folds, rng)


def score_table(checkup: Checkup) -> pd.DataFrame:
    """The table that `check` describes."""
    verdicts = {name: verdict(checkup, name) for name in checkup.selectors}
    first, loss = checkup.scores[checkup.selectors[0]], "brier" if len(checkup.labels) else "crps"
    rows: dict[str, dict[str, Any]] = {}
    for name, scores in checkup.scores.items():
        measures = {
            loss: scores.loss,
            "log_score": scores.log_score,
            **{column: event.happened for column, event in coverage_events(checkup, name).items()},
            f"{loss}_difference": scores.loss - first.loss,
            "log_score_difference": scores.log_score - first.log_score,
        }
        row = rows[name] = {"verdict": None if name == BASELINE else verdicts[name].outcome}
        for column, values in measures.items():
            row |= {
                column: checkup.averager.mean(values),
                f"{column}_se": checkup.averager.error(values),
            }
        row |= {"rows": len(checkup.rows), "undefined": checkup.undefined[name]}
        row["surprises"] = checkup.surprises[name]
        row["reason"] = None if name == BASELINE else " ".join(verdicts[name].reasons)
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("selector")
    table.attrs["advice"] = advice(checkup, verdicts)
    table.attrs["notes"] = checkup.notes
    return table
