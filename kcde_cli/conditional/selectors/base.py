"""What a selector of a conditional density is."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, model_validator

from kcde_cli.arrays import Floats, evenly
from kcde_cli.conditional.atoms import apart_from_large_atoms, atom_notes
from kcde_cli.conditional.bounded import with_y_kernel
from kcde_cli.conditional.law import Law
from kcde_cli.conditional.plain import plain_law
from kcde_cli.conditional.ranges import log_shrinkage
from kcde_cli.conditional.several.search import takes_slopes
from kcde_cli.data.sample import Sample
from kcde_cli.errors import InputError
from kcde_cli.inner_parts import ByName, spread_options
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.kernels.for_y import YKernel
from kcde_cli.kernels.response import kernel_for
from kcde_cli.selection import Fitted, Posterior, Selection, Selector

_MOST_ROWS = 2000  # that choose the bandwidths of a bounded or discrete y, which is summed by pairs
Common = Annotated[bool, Field(description="one bandwidth for both directions, a = b")]


class ConditionalSelector(Selector):
    """Chooses the bandwidths of the estimator (1.6) from the data alone.

    A selector of your own sets `name` and defines `select`. Any annotated attribute becomes an
    option.

    Args:
        y_kernel: for a y with a bound: "reflected", which is the default if bounds are stated,
            "gamma", "beta", "unbounded", or a `BoundedKernel` of your own.

    Example:
        >>> class Tenth(kcde.ConditionalSelector):
        ...     name = "tenth"
        ...     def select(self, data, kernel, rng):
        ...         return kcde.Selection(np.ptp(data.x) / 10, np.ptp(data.y) / 10)
        >>> kcde.fit_conditional([0, 1, 5], [3, 23, 4], selector=Tenth()).bandwidth
        (0.5, 2.0)
    """

    # Whether `select` deals with the atoms of y itself. If not, it is spared the large ones.
    handles_atoms: ClassVar[bool] = False
    # Whether `select` sums a criterion over pairs of rows. For a bounded or discrete y that takes
    # time in proportion to n², so it is then given some of the rows, and its choice is rescaled.
    sums_pairs: ClassVar[bool] = False
    # Whether `select` can serve only a single x of numbers or dates.
    needs_one_number: ClassVar[bool] = False

    y_kernel: Annotated[YKernel, ByName()] | None = Field(
        default=None, description="one of the y kernels, for a y with a bound"
    )

    @model_validator(mode="before")
    @classmethod
    def _options_of_the_y_kernel(cls, options: Any) -> Any:
        return spread_options(options, "y_kernel", YKernel, None)

    @abstractmethod
    def select(
        self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator
    ) -> Selection:
        """Choose the bandwidths.

        Args:
            data: the sample, sorted by x, with its `x`, `y`, `weights` and `n`. With several x
                columns, `x` is n × p, and `variables` tells their kinds. If a quarter of the rows
                or more are at one atom of y, those are left out.
            kernel: the kernel K, with its `sd` and `roughness`.
            rng: the only source of random numbers that keeps a study repeatable.
        """

    def check_sample(self, data: Sample) -> None:
        """Raise InputError if it cannot serve such columns. A study asks before any work."""
        with_y_kernel(data, self.y_kernel)
        takes_slopes(data, getattr(self, "common", False))  # which refuses a = b for several x
        if self.needs_one_number and not data.one_number:
            raise InputError(
                f"{self.name} needs one x that holds numbers; use rule-normal, lscv, mlcv, bayes "
                "or auto"
            )

    def fit(
        self, data: Sample, kernels: Sequence[ConditionalKernel], rng: np.random.Generator
    ) -> Fitted[Law]:
        self.check_sample(data)
        kernel, data = kernels[0], with_y_kernel(data, self.y_kernel)
        in_y = kernel_for(data.y, data.variables[-1], kernel)
        rows = data if self.handles_atoms else apart_from_large_atoms(data)
        thinned = self.sums_pairs and in_y is not kernel and len(rows.y) > _MOST_ROWS
        thinned = thinned and not takes_slopes(data, getattr(self, "common", False))
        if thinned:
            rows = rows.subset(evenly(len(rows.y), _MOST_ROWS)).evened()
        selection = self.select(rows, kernel, rng)
        if not isinstance(selection, Selection):
            raise InputError(f"a selector must return Selection(a, b), not {selection!r}")
        if thinned:
            smoothed = len(kernels) - data.variables[-1].discrete  # the columns that set the rate
            shrink = np.exp(log_shrinkage(_MOST_ROWS, len(data.y), smoothed))
            powers = np.array([k.width_power for k in (*kernels[:-1], in_y)])
            selection = _rescaled(selection, shrink**powers)
        if self.y_kernel:
            name = getattr(self.y_kernel, "name", type(self.y_kernel).__name__)
            selection = replace(
                selection, method=f"{selection.method}, with the {name} kernel in y"
            )
        selection = replace(selection, notes=(*atom_notes(data), *selection.notes))
        return Fitted(plain_law(data, kernel, selection.bandwidth), selection)


def _rescaled(selection: Selection, factors: Floats) -> Selection:
    """Each bandwidth times its factor, and its posterior and its draws likewise."""
    scaled = Selection.conditional(factors * selection.bandwidth, selection.method)
    posterior, chain = selection.posterior, selection.chain
    if posterior:
        posterior = Posterior(
            factors * posterior.mean, factors * posterior.sd, factors[:, None] * posterior.interval
        )
    if chain:
        chain = replace(chain, draws=factors * chain.draws, mcse=factors * chain.mcse)
    note = (
        f"with this kernel in y, the bandwidths were chosen on {_MOST_ROWS:,} of the rows, and "
        "then scaled to all of them, as was any posterior; the criterion is that of those rows"
    )
    notes = (*selection.notes, note)
    return replace(selection, a=scaled.a, b=scaled.b, posterior=posterior, chain=chain, notes=notes)


class Given(ConditionalSelector):
    """Fixed bandwidths. `bandwidth=` is short for this selector with no `y_kernel`.

    Args:
        bandwidth: one for each x column, and then b.
        y_kernel: as for `ConditionalSelector`.

    Example:
        >>> given = kcde.Given(bandwidth=(1, 0.2), y_kernel="beta")
        >>> kcde.fit_conditional([1, 2, 3], [0.1, 0.5, 0.6], selector=given).bounds
        (0.0, 1.0)
    """

    name = "given"
    bandwidth: tuple[float, ...] = Field(description="one for each x column, and then b")

    def select(
        self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator
    ) -> Selection:
        return Selection.conditional(np.array(self.bandwidth), "the user")
