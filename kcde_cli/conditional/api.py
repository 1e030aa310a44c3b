"""The Python entry points for conditional densities."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kcde_cli.arrays import Seed, generator
from kcde_cli.conditional.columns import sample_of
from kcde_cli.conditional.criteria import Criterion, Name
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.conditional.plain import check_bandwidth
from kcde_cli.conditional.registry import KERNELS, SELECTORS
from kcde_cli.conditional.selectors.base import Given
from kcde_cli.conditional.sums.choice import Effort
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.data.sample import Sample
from kcde_cli.errors import InputError
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.kernels.response import kernel_for
from kcde_cli.numerics.settings import on_one_thread
from kcde_cli.selection import Selector


@on_one_thread
def fit_conditional(
    x: ArrayLike,
    y: ArrayLike,
    kernel: str | ConditionalKernel = "gaussian",
    selector: str | Selector | None = None,
    bandwidth: tuple[float, float] | None = None,
    rng: Seed = None,
    *,
    bounds: tuple[float | None, float | None] | None = None,
    y_type: str | None = None,
) -> ConditionalFit:
    """Estimate the law of y given x.

    Args:
        x, y: n values each, as lists, arrays or pandas columns. x holds numbers or dates, and y
            numbers or labels. Text that is all numbers is read as numbers, unless `y_type` is
            "category". Rows with a missing value are dropped, and `notes` counts them.
        kernel: the name of one of the eight kernels, or a kernel of your own.
        selector: a name, or an object with options such as `MH(iterations=20_000)`. The default is
            "auto". Any other gives the thesis's estimator (1.6).
        bandwidth: (a, b), for x and for y, in place of a selector.
        rng: a seed or a generator, for selectors with random steps. The default is a fixed seed.
        bounds: the least and the greatest that y can be, with None for an open end. By default
            `auto` finds them, and the other selectors assume none.
        y_type: "continuous", "count" or "category". By default `auto` decides, and the other
            selectors take numbers as continuous.

    Example:
        >>> rng = np.random.default_rng(1)
        >>> x = rng.uniform(0, 10, 500)
        >>> fit = kcde.fit_conditional(x, 2 * x + rng.normal(size=500))
        >>> fit.quantile([0.025, 0.5, 0.975], x=5).round()
        array([ 8., 10., 12.])
    """
    if bandwidth is not None and selector is not None:
        raise InputError("give a selector or a bandwidth, not both")
    chosen = _kernel(kernel)
    if bandwidth is None:
        method = SELECTORS.resolve("auto" if selector is None else selector)
    else:
        method = Given(bandwidth=_pair(bandwidth))
    data = sample_of(x, y, bounds, y_type)
    fitted = method.fit(data, [chosen] * len(data.variables), generator(rng))
    return ConditionalFit(data, chosen, fitted.selection, fitted.estimate)


def lscv_criterion(
    x: ArrayLike,
    y: ArrayLike,
    bandwidth: tuple[float, float],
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
    x: ArrayLike,
    y: ArrayLike,
    bandwidth: tuple[float, float],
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
    pair, in_x, y = _pair(bandwidth), _kernel(kernel), data.variables[-1]
    check_bandwidth(pair, y)
    # Centred, so that a far origin costs no precision. The codes of labels must stay as they are.
    centres = np.median(data.values, axis=0) * [not column.discrete for column in data.variables]
    points = LeaveOut.one_by_one(data.values - centres, data.weights)
    criterion = Criterion(name, points, [in_x, kernel_for(data.y, y, in_x)])
    return criterion.grid(list(np.array(pair)[:, None]), Effort.EXACT).item()


def _kernel(choice: str | ConditionalKernel) -> ConditionalKernel:
    kernel: ConditionalKernel = KERNELS.resolve(choice)
    kernel.verify()
    return kernel


def _pair(bandwidth: Any) -> tuple[float, float]:
    try:
        a, b = map(float, bandwidth)
    except (TypeError, ValueError):
        raise InputError(f"bandwidth must be two numbers (a, b), not {bandwidth!r}") from None
    return a, b
