"""What a selector of a conditional density is."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from kcde_cli.arrays import evenly
from kcde_cli.conditional.atoms import apart_from_atoms, atom_notes
from kcde_cli.conditional.law import Law
from kcde_cli.conditional.plain import plain_law
from kcde_cli.conditional.ranges import log_shrinkage
from kcde_cli.data.sample import Sample
from kcde_cli.errors import InputError
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.kernels.response import kernel_for
from kcde_cli.selection import Fitted, Selection, Selector

_MOST_ROWS = 2000  # that choose the bandwidths of a bounded or discrete y, which is summed by pairs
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

    # Whether `select` wants all the rows. If not, it is spared those at an atom of y.
    weighs_atoms: ClassVar[bool] = False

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
    ) -> Fitted[Law]:
        kernel, rows = kernels[0], data if self.weighs_atoms else apart_from_atoms(data)[0]
        by_pairs = (
            self.weighs_atoms and kernel_for(data.y, data.variables[-1], kernel) is not kernel
        )
        if by_pairs and len(rows.y) > _MOST_ROWS:
            rows = rows.subset(evenly(len(rows.y), _MOST_ROWS))
        selection = self.select(rows, kernel, rng)
        if not isinstance(selection, Selection) or len(selection.bandwidth) != len(kernels):
            raise InputError(f"a selector must return Selection(a, b), not {selection!r}")
        if by_pairs and len(data.y) > _MOST_ROWS:
            selection = _carried(selection, data)
        selection = replace(selection, notes=(*atom_notes(data), *selection.notes))
        return Fitted(plain_law(data, kernel, selection.bandwidth), selection)


def _carried(selection: Selection, data: Sample) -> Selection:
    """From `_MOST_ROWS` of the rows to all. A discrete kernel's h acts as the square of a width."""
    discrete = data.variables[-1].kind in ("count", "category")
    shrink = np.exp(log_shrinkage(_MOST_ROWS, len(data.y), len(data.variables) - discrete))
    *a, b = selection.bandwidth
    note = (
        f"with this kernel in y, the bandwidths were chosen on {_MOST_ROWS:,} of the rows, and "
        "then scaled to all of them; any criterion or posterior is that of those rows"
    )
    bandwidth = Selection.conditional(np.array([*a, b * shrink**discrete]) * shrink, "")
    return replace(selection, a=bandwidth.a, b=bandwidth.b, notes=(*selection.notes, note))


class Given(ConditionalSelector):
    """The bandwidths that a user gives."""

    name = "given"
    bandwidth: tuple[float, ...]

    def select(
        self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator
    ) -> Selection:
        return Selection.conditional(np.array(self.bandwidth), "the user")
