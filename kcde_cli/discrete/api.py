"""`fit_pmf`: from a user's rows to a fitted mass function."""

from collections.abc import Mapping, Sequence
from typing import Any

from kcde_cli.arrays import Seed, generator
from kcde_cli.discrete.bounds import with_bounds
from kcde_cli.discrete.columns import read_sample
from kcde_cli.discrete.fit import MassFit
from kcde_cli.discrete.registry import SELECTORS
from kcde_cli.discrete.selectors.base import DiscreteMethod, GivenBandwidths
from kcde_cli.errors import InputError
from kcde_cli.kernels.discrete import DiscreteKernel
from kcde_cli.numerics.settings import on_one_thread

KernelChoice = str | DiscreteKernel | None
Ends = tuple[float | None, float | None]


@on_one_thread
def fit_pmf(
    rows: Any,
    kernel: KernelChoice | Sequence[KernelChoice] = None,
    selector: str | DiscreteMethod | None = None,
    bandwidth: float | Sequence[float] | None = None,
    *,
    frequencies: Any = None,
    levels: Mapping[str, Sequence[Any]] | Sequence[Any] | None = None,
    bounds: Mapping[str, Ends] | Ends | None = None,
    normalise: bool = True,
    rng: Seed = None,
) -> MassFit:
    """Estimate the joint mass function of columns of counts or categories.

    Args:
        rows: n values or n × d, as a list, an array, a Series or a DataFrame. Rows with a missing
            value are dropped, and counted in the fit's `dropped`.
        kernel: "binomial", "dirdu" or a kernel object, or one for each column. By default numbers
            are counts (binomial), and text, booleans and categoricals are categories (dirdu).
        selector: "auto" (the default), "lscv", "local-bayes", or a selector object.
        bandwidth: one h, or one for each column, in place of a selector.
        frequencies: how often each row was seen, if the rows are a frequency table.
        levels: a column's name → all its categories, including those never seen.
        bounds: a column's name → its least and greatest possible counts; with one column, just
            that pair. None is an open end. For other columns, `auto` looks for bounds in the data.
        normalise: scale the estimate to mass 1. If false, it is Belaid et al.'s (1) as it stands.
        rng: a seed or generator, used only where the cells or rows are too many to visit.

    Example:
        >>> fit = kcde.fit_pmf([0, 1, 2, 3, 4], frequencies=[109, 65, 22, 3, 1])
        >>> fit.n, int(fit.quantile(0.9))
        (200, 2)
    """
    if bandwidth is not None and selector is not None:
        raise InputError("give a selector or a bandwidth, not both")
    method = SELECTORS.resolve("auto" if selector is None else selector)
    data, kernels = read_sample(rows, kernel, frequencies, levels)
    if bandwidth is not None:
        method = GivenBandwidths(h=bandwidth)
    else:
        for variable, used, values in zip(data.variables, kernels, data.values.T, strict=True):
            if used.ordered and values.min() == values.max():
                raise InputError(
                    f"column {variable.name!r} is constant: every count is {values[0]:.0f}"
                )
    bounded = with_bounds(data, kernels, bounds)
    fitted = method.fit(data, bounded, generator(rng))
    return MassFit(data, kernels, fitted, normalise, method, bounded)
