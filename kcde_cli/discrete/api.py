"""`fit_pmf`: from a user's rows to a fitted mass function."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kcde_cli.arrays import Seed, generator
from kcde_cli.discrete.columns import as_frame, as_frequencies, declared_levels, read_column
from kcde_cli.discrete.data import Counts
from kcde_cli.discrete.fit import MassFit
from kcde_cli.discrete.registry import KERNELS, SELECTORS
from kcde_cli.discrete.selectors.base import DiscreteMethod, at_bandwidths
from kcde_cli.errors import InputError
from kcde_cli.kernels.discrete import DiscreteKernel
from kcde_cli.numerics.settings import on_one_thread

MIN_ROWS = 3
MAX_COLUMNS = 50

KernelChoice = str | DiscreteKernel | None


@on_one_thread
def fit_pmf(
    rows: Any,
    kernel: KernelChoice | Sequence[KernelChoice] = None,
    selector: str | DiscreteMethod | None = None,
    bandwidth: float | Sequence[float] | None = None,
    *,
    frequencies: Any = None,
    levels: Mapping[str, Sequence[Any]] | Sequence[Any] | None = None,
    normalise: bool = True,
    rng: Seed = None,
) -> MassFit:
    """Estimate the joint mass function of columns of counts or categories.

    rows: n values or n × d, as a list, an array, a Series or a DataFrame. Rows with a missing
        value are dropped, and counted in the fit's `dropped`.
    kernel: "binomial", "dirdu" or a kernel object, or one for each column. By default numbers are
        counts (binomial), and text, booleans and pandas categoricals are categories (dirdu).
    selector: "auto" (the default), "lscv", "local-bayes", or an object like `LocalBayes(beta=30)`.
    bandwidth: one h, or one for each column, in place of a selector.
    frequencies: how often each row was seen, if the rows are a frequency table.
    levels: a column's name → all its categories, including those never seen.
    normalise: scale the estimate to mass 1. If false, it is Belaid et al.'s (1) as it stands.
    """
    if bandwidth is not None and selector is not None:
        raise InputError("give a selector or a bandwidth, not both")
    method = SELECTORS.resolve("auto" if selector is None else selector)
    frame = as_frame(rows)
    names = list(frame.columns)
    weights = np.ones(len(frame))
    if frequencies is not None:
        weights = as_frequencies(frequencies, len(frame))
    complete = frame.notna().all(axis=1).to_numpy() & ~np.isnan(weights)
    dropped = int(np.nan_to_num(weights[~complete], nan=1).sum())
    if not complete.all():
        frame, weights = frame[complete], weights[complete]
    if weights.sum() < MIN_ROWS:
        raise InputError(f"a fit needs at least {MIN_ROWS} complete rows, not {weights.sum():.0f}")
    if not 1 <= len(names) <= MAX_COLUMNS:
        raise InputError(f"a fit takes 1 to {MAX_COLUMNS} columns, not {len(names):,}")

    declared = declared_levels(levels, names)
    read = [
        read_column(frame[name], chosen, declared.get(name))
        for name, chosen in zip(names, _kernels(kernel, len(names)), strict=True)
    ]
    columns, seen = [column for column, _ in read], weights > 0
    kernels = [column.kernel for column in columns]
    data = Counts.of([codes[seen] for _, codes in read], kernels, names, weights[seen])
    if bandwidth is not None:
        choice = at_bandwidths(data, bandwidth, "the user")
    else:
        for column, values in zip(columns, data.table.values, strict=True):
            if column.kernel.ordered and len(values) == 1:
                raise InputError(f"column {column.name!r} is constant: every count is {values[0]}")
        choice = method.smooth(data, generator(rng))
    return MassFit(columns, data, choice, normalise, dropped)


def _kernels(kernel: KernelChoice | Sequence[KernelChoice], d: int) -> list[DiscreteKernel | None]:
    choices: Sequence[Any] = kernel if isinstance(kernel, list | tuple) else [kernel] * d
    if len(choices) != d:
        raise InputError(f"give one kernel, or one for each of the {d} columns, not {len(choices)}")
    return [None if choice is None else KERNELS.resolve(choice) for choice in choices]
