"""The refits from which a mass function's intervals are made."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats, generator
from kcde_cli.data.sample import Sample
from kcde_cli.discrete.estimate import Estimate
from kcde_cli.discrete.table import CellTable
from kcde_cli.errors import InputError
from kcde_cli.kernels.discrete import DiscreteKernel
from kcde_cli.numerics import confidence
from kcde_cli.numerics.confidence import HALVES, SIMULATIONS, Refits
from kcde_cli.numerics.settings import on_one_thread
from kcde_cli.selection import Selector

_MOST_DRAWS = 2_000_000  # a frequency table can stand for more rows than could be simulated


@on_one_thread
def refits(
    data: Sample, estimate: Estimate, selector: Selector | None, kernels: Sequence[DiscreteKernel]
) -> Refits[Estimate]:
    """`data` has one row for each cell, weighted by its frequency."""
    if selector is None:
        raise InputError("this fit does not say how it was selected; fit it again")
    confidence.check_size(data.n, "rows")
    rng, simulations = generator(None), SIMULATIONS * (data.n <= _MOST_DRAWS)

    def refit(sample: Sample) -> Estimate:
        progress.step()
        refitted: Estimate = selector.fit(sample, kernels, rng).estimate
        return refitted

    def weighted(weights: Floats) -> Sample:
        return replace(data, weights=weights).subset(weights > 0)

    def simulated() -> Iterator[Sample]:
        for _ in range(simulations):
            table = CellTable.count(estimate.sample(data.n, rng))
            yield Sample.of(data.variables, table.columns, table.weights)

    frequencies = np.rint(data.weights).astype(np.int64)
    parts = (weighted(rng.binomial(frequencies, 0.5).astype(float)) for _ in range(HALVES))
    return Refits(
        confidence.fit_each(refit, parts, HALVES // 2),
        confidence.fit_each(refit, simulated()),
        data.n,
    )
