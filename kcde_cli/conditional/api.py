"""The Python entry points for conditional densities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kcde_cli.arrays import Seed
from kcde_cli.conditional.columns import sample_of
from kcde_cli.conditional.criteria import Criterion, Name
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.conditional.plain import check_bandwidth, kernels_of
from kcde_cli.conditional.registry import KERNELS, SELECTORS
from kcde_cli.conditional.selectors.base import Given
from kcde_cli.conditional.several.criteria import ProductCriterion
from kcde_cli.conditional.sums.choice import Effort
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.data.sample import Sample
from kcde_cli.errors import InputError
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.numerics.settings import on_one_thread
from kcde_cli.selection import Selector


@on_one_thread
def fit_conditional(
    x: Any,
    y: ArrayLike,
    kernel: str | ConditionalKernel = "gaussian",
    selector: str | Selector | None = None,
    bandwidth: Sequence[float] | None = None,
    rng: Seed = None,
    *,
    bounds: tuple[float | None, float | None] | None = None,
    y_type: str | None = None,
    weights: ArrayLike | None = None,
    time: ArrayLike | None = None,
    lags: int | Sequence[int] = (),
) -> ConditionalFit:
    """Estimate the law of y given x.

    Args:
        x: one column, a DataFrame, a dict of columns, or an n × d array; None if there are lags.
            A column holds numbers, dates or categories. Text and pandas categoricals are
            categories, and an ordered categorical keeps its order.
        y: n numbers or labels. In x and y, text that is all numbers is read as numbers, unless
            `y_type` is "category". Rows with a missing value are dropped, and `notes` counts them;
            `auto` keeps those that lack only some of several x.
        kernel: the name of one of the eight kernels, or a kernel of your own.
        selector: a name, or an object with options such as `MH(iterations=20_000)`. The default is
            "auto". Any other gives the thesis's estimator (1.6).
        bandwidth: one for each x column, and then b for y, in place of a selector.
        rng: a seed or a generator, for selectors with random steps. The default is a fixed seed.
        bounds: the least and the greatest that y can be, with None for an open end. By default
            `auto` finds them, and the other selectors assume none.
        y_type: "continuous", "count" or "category". By default `auto` decides, and the other
            selectors take numbers as continuous.
        weights: how much each row counts. Only their ratios matter, and 0 drops a row.
        time: numbers or dates that put the rows in order. Cross-validation then leaves out blocks.
        lags: how many steps back to take y as further x columns, named as in `y_lag1`. Without
            `time` the rows' own order counts. With it, no pair is made across a gap.

    Example:
        >>> rng = np.random.default_rng(1)
        >>> x = rng.uniform(0, 10, 500)
        >>> fit = kcde.fit_conditional(x, 2 * x + rng.normal(size=500))
        >>> fit.quantile([0.025, 0.5, 0.975], x=5).round()
        array([ 8., 10., 12.])
    """
    if bandwidth is not None and selector is not None:
        raise InputError("give a selector or a bandwidth, not both")
    chosen = checked_kernel(kernel)
    if bandwidth is None:
        method = SELECTORS.resolve("auto" if selector is None else selector)
    else:
        method = Given(bandwidth=as_bandwidth(bandwidth))
    keep = method.takes_missing_x
    data = sample_of(
        x, y, bounds, y_type, weights=weights, time=time, lags=lags, keep_missing_x=keep
    )
    return ConditionalFit.of(data, chosen, method, rng)


def lscv_criterion(
    x: Any,
    y: ArrayLike,
    bandwidth: Sequence[float],
    kernel: str | ConditionalKernel = "gaussian",
) -> float:
    """The criterion that `lscv` minimises, with no correction for ties.

    It is (1/n) Σᵢ [∫ f̂₋ᵢ(y | xᵢ)² dy − 2 f̂₋ᵢ(yᵢ | xᵢ)], where f̂₋ᵢ leaves row i out. For
    labels, the integral is a sum over them.

    Args:
        x, y, bandwidth, kernel: as for `fit_conditional`.

    Example:
        >>> round(kcde.lscv_criterion([1, 2, 3], [1, 1, 2], (9, 2), "uniform"), 3)
        -0.271
    """
    return _textbook("lscv", sample_of(x, y), bandwidth, kernel)


def log_likelihood(
    x: Any,
    y: ArrayLike,
    bandwidth: Sequence[float],
    kernel: str | ConditionalKernel = "gaussian",
) -> float:
    """Σᵢ log f̂₋ᵢ(yᵢ | xᵢ), which `mlcv` maximises, with no correction for ties.

    Args:
        x, y, bandwidth, kernel: as for `fit_conditional`.

    Example:
        >>> round(kcde.log_likelihood([1, 2, 3], [1, 1, 2], (9, 2), "uniform"), 3)  # 3 log(1/4)
        -4.159
    """
    data = sample_of(x, y)
    return -data.n * _textbook("likelihood", data, bandwidth, kernel)


@on_one_thread
def _textbook(name: Name, data: Sample, bandwidth: Any, kernel: str | ConditionalKernel) -> float:
    h, in_x = as_bandwidth(bandwidth), checked_kernel(kernel)
    check_bandwidth(h, data, in_x)
    # Centred, so that a far origin costs no precision. The codes of labels must stay as they are.
    centres = np.median(data.values, axis=0) * [not column.discrete for column in data.variables]
    points = LeaveOut.one_by_one(data.values - centres, data.weights)
    kernels, widths = kernels_of(data, in_x), np.array(h)
    if data.one_number:
        return Criterion(name, points, kernels).grid(list(widths[:, None]), Effort.EXACT).item()
    criterion = ProductCriterion(name, points, kernels, exact=kernels[-1].has_edge)
    return criterion(widths, with_slopes=False)[0]


def checked_kernel(choice: str | ConditionalKernel) -> ConditionalKernel:
    """The kernel of that name, or the user's own, once it is verified."""
    kernel: ConditionalKernel = KERNELS.resolve(choice)
    kernel.verify()
    return kernel


def as_bandwidth(bandwidth: Any) -> tuple[float, ...]:
    """The argument `bandwidth` as finite numbers."""
    try:
        numbers = tuple(map(float, bandwidth))
    except (TypeError, ValueError):
        raise InputError(
            f"bandwidth must be two numbers (a, b), or one for each x and then b, not {bandwidth!r}"
        ) from None
    if not np.isfinite(numbers).all():
        raise InputError(f"bandwidths must be finite, not {numbers}")
    return numbers
