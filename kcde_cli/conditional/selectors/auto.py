"""The default. docs/auto.md explains the method, and the folder auto/ holds its steps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kcde_cli.arrays import evenly
from kcde_cli.conditional.auto.cells import spread_out
from kcde_cli.conditional.auto.chances import LogisticChances
from kcde_cli.conditional.auto.density import fit_density
from kcde_cli.conditional.law import Law
from kcde_cli.conditional.shape import Shape, shape_of
from kcde_cli.data.sample import Sample
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.selection import Fitted, Selection, Selector

_MOST_WORK = 500_000  # rows × classes that fit the atoms' probabilities
_FEWEST_ROWS = 20_000  # that do so, however many the classes
_SPLINE = "a penalised logistic spline in x"


class Auto(Selector):
    """The default: it finds y's atoms, bounds and scale, and blends estimates of the rest.

    It has no options.

    Example:
        >>> x, y = np.random.default_rng(1).lognormal(size=(2, 200))
        >>> fit = kcde.fit_conditional(x, np.maximum(y - 1, 0), selector=kcde.Auto())
        >>> fit.atoms, fit.bounds
        (array([0.]), (0.0, inf))
    """

    name = "auto"

    def fit(
        self, data: Sample, kernels: Sequence[ConditionalKernel], rng: np.random.Generator
    ) -> Fitted[Law]:
        shape = shape_of(data.y, data.variables[-1])
        ends = np.append(shape.atoms, shape.bounds)
        law = Law(None, shape.kind, (ends.min(), ends.max()), shape.atoms, local=False)
        if len(shape.atoms):
            law = replace(law, chances=(chances := _chances(data, shape)))
        if shape.kind == "category":
            method = f"auto, which fits the probability of each value by {_SPLINE}"
            return Fitted(law, Selection(*chances.bandwidth, method))

        whole, (low, high) = shape.kind == "count", shape.bounds
        bounds = (low - whole / 2, high + whole / 2)  # a count stands for all that rounds to it
        rows = spread_out(data.subset(shape.atom_of < 0).leave_out, whole, bounds)
        rest = fit_density(rows, bounds, whole, kernels[0])
        atoms = " and ".join(map(data.variables[-1].shown, shape.atoms))
        steps = [f"fits the probability of {atoms} by {_SPLINE}"] * bool(atoms)
        steps += ["takes a count as a rounded value"] * whole
        steps.append(f"estimates the {'rest' if atoms else 'density'} by {rest.selection.method}")
        selection = replace(rest.selection, method=f"auto, which {', and '.join(steps)}")
        return Fitted(replace(law, density=rest.estimate), selection)


def _chances(data: Sample, shape: Shape) -> LogisticChances:
    """The rows that are no atom make the last class."""
    count = len(shape.atoms) + (shape.kind != "category")
    rows = evenly(len(data.y), max(_MOST_WORK // count, _FEWEST_ROWS))
    return LogisticChances.of(data.x[rows], shape.atom_of[rows] % count, data.weights[rows], count)
