"""What a selector of a conditional density is."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from kcde_cli.conditional.estimator import Estimator
from kcde_cli.conditional.mixture import Mixture, Term
from kcde_cli.conditional.point_mass import off_the_point_mass
from kcde_cli.conditional.tuning import Tuning
from kcde_cli.data.sample import Sample
from kcde_cli.errors import InputError
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.selection import Fitted, Selection, Selector

Common = Annotated[bool, Field(description="one bandwidth for both directions, a = b")]


class ConditionalSelector(Selector):
    """Chooses bandwidths from the data alone."""

    @abstractmethod
    def select(
        self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator
    ) -> Selection:
        """Choose (a, b) for the sample `data.x`, `data.y`."""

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
    estimator = Estimator(data.x, data.y, kernels[0], *selection.bandwidth)
    return Fitted(Mixture((Term(estimator),)), selection)


def described(method: str, tuning: Tuning) -> str:
    """Name the method, and its departures from the textbook's."""
    tied = ", corrected for ties" if any(tuning.criterion.points.steps) else ""
    return method + (" with a = b" if tuning.common else "") + tied
