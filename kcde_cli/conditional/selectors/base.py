"""What a selector of a conditional density is."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from kcde_cli.conditional.estimator import Estimator
from kcde_cli.conditional.mixture import Mixture, Term
from kcde_cli.conditional.point_mass import off_the_point_mass
from kcde_cli.data.sample import Sample
from kcde_cli.errors import InputError
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.selection import Fitted, Selection, Selector

Common = Annotated[bool, Field(description="one bandwidth for both directions, a = b")]


class ConditionalSelector(Selector):
    """Chooses the bandwidths of the estimator (1.6) from the data alone.

    A selector of your own sets `name` and defines `select`. Any annotated attribute becomes an
    option.

    Example:
        >>> class Tenth(kcde.ConditionalSelector):
        ...     name = "tenth"
        ...     def select(self, data, kernel, rng):
        ...         return kcde.Selection(np.ptp(data.x) / 10, np.ptp(data.y) / 10)
        >>> kcde.fit_conditional([0, 1, 5], [3, 23, 4], selector=Tenth()).bandwidth
        (0.5, 2.0)
    """

    @abstractmethod
    def select(
        self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator
    ) -> Selection:
        """Choose the bandwidths.

        Args:
            data: the sample, sorted by x, with its `x`, `y` and `n`.
            kernel: the kernel K, with its `sd` and `roughness`.
            rng: the only source of random numbers that keeps a study repeatable.
        """

    def fit(
        self, data: Sample, kernels: Sequence[ConditionalKernel], rng: np.random.Generator
    ) -> Fitted[Mixture]:
        return at_bandwidths(data, kernels, self.select(off_the_point_mass(data), kernels[0], rng))


def at_bandwidths(
    data: Sample, kernels: Sequence[ConditionalKernel], selection: Selection
) -> Fitted[Mixture]:
    """The sources' estimator (1.6) at the selection's bandwidths."""
    if not isinstance(selection, Selection) or len(selection.bandwidth) != len(data.variables):
        raise InputError(f"a selector must return Selection(a, b), not {selection!r}")
    for h, variable, values in zip(selection.bandwidth, data.variables, data.values.T, strict=True):
        if not 0 < h < np.inf:
            raise InputError(f"bandwidths must be positive and finite, not {selection.bandwidth}")
        if h < 8 * np.spacing(np.median(np.abs(values))):
            raise InputError(f"a bandwidth of {h:g} is below the precision of {variable}")
    estimator = Estimator(data.values, data.weights, kernels, np.array(selection.bandwidth))
    return Fitted(Mixture((Term(estimator),)), selection)
