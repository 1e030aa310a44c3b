"""The default. docs/auto.md explains the method, and the folder auto/ holds its steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kcde_cli.arrays import Ints, Mask, evenly
from kcde_cli.conditional.auto.cells import spread_out
from kcde_cli.conditional.auto.chances import LogisticChances
from kcde_cli.conditional.auto.density import fit_density
from kcde_cli.conditional.auto.dependence import Dependence
from kcde_cli.conditional.auto.learned.steps import LearnedSteps
from kcde_cli.conditional.law import Law
from kcde_cli.conditional.shape import shape_of
from kcde_cli.data.sample import Sample
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.selection import Fitted, Selection, Selector

_MOST_WORK = 500_000  # rows × classes that fit the atoms' probabilities
_FEWEST_ROWS = 20_000  # that do so, however many the classes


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
    takes_missing_x = True

    def fit(
        self, data: Sample, kernels: Sequence[ConditionalKernel], rng: np.random.Generator
    ) -> Fitted[Law]:
        shape = shape_of(data.y, data.variables[-1], data.weights)
        ends = np.append(shape.atoms, shape.bounds)
        law = Law(None, shape.kind, (ends.min(), ends.max()), shape.atoms, local=False)
        way = _OneNumber(data) if data.one_number else LearnedSteps(data)
        if len(shape.atoms):
            # The rows that are no atom make the last class.
            count = len(shape.atoms) + (shape.kind != "category")
            chances = way.chances(shape.atom_of % count, count)
            law = replace(law, chances=chances.estimate)
        if shape.kind == "category":
            method = f"auto, which fits the probability of each value by {chances.selection.method}"
            return Fitted(law, replace(chances.selection, method=method))

        whole, (low, high) = shape.kind == "count", shape.bounds
        bounds = (low - whole / 2, high + whole / 2)  # a count stands for all that rounds to it
        rest = way.density(shape.atom_of < 0, whole, bounds, kernels[-1])
        atoms = " and ".join(map(data.variables[-1].shown, shape.atoms))
        steps = [f"fits the probability of {atoms} by {chances.selection.method}"] if atoms else []
        steps += ["takes a count as a rounded value"] * whole
        steps.append(f"estimates the {'rest' if atoms else 'density'} by {rest.selection.method}")
        selection = replace(rest.selection, method=f"auto, which {', and '.join(steps)}")
        return Fitted(replace(law, density=rest.estimate), selection)


@dataclass(frozen=True)
class _OneNumber:
    """The two steps that depend on x, where it is one number. `LearnedSteps` has them otherwise."""

    data: Sample

    def chances(self, classes: Ints, count: int) -> Fitted[Any]:
        rows = evenly(len(classes), max(_MOST_WORK // count, _FEWEST_ROWS))
        x, weights = self.data.x[rows], self.data.weights[rows]
        clump = max(Dependence.of(self.data).clump * len(rows) / len(classes), 1)
        chances = LogisticChances.of(x, classes[rows], weights, count, clump)
        return Fitted(chances, Selection(*chances.bandwidth, "a penalised logistic spline in x"))

    def density(
        self, rest: Mask, whole: bool, bounds: tuple[float, float], kernel: ConditionalKernel
    ) -> Fitted[Any]:
        data = self.data.subset(rest)
        rows = spread_out(data, whole, bounds)
        return fit_density(rows, bounds, whole, kernel, Dependence.of(data))
