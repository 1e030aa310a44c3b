"""The default selector. docs/mass-functions.md explains the method, and blend/ holds it."""

from dataclasses import replace

import numpy as np

from kcde_cli.discrete.blend.ends import find_bounds
from kcde_cli.discrete.blend.joint import JointBlend, product_of
from kcde_cli.discrete.blend.margins import CategoryMargin, CountMargin, Margin
from kcde_cli.discrete.data import Counts
from kcde_cli.discrete.estimate import Estimate, ProductSum
from kcde_cli.discrete.selectors.base import DiscreteMethod
from kcde_cli.discrete.table import CellTable
from kcde_cli.kernels.truncated import TruncatedCounts
from kcde_cli.selection import Fitted, Selection


class DiscreteAuto(DiscreteMethod):
    """The default: a cross-validated blend of estimates, from the frequencies to a smooth law.

    A column's kernel only tells it whether the column holds counts or categories.

    Args:
        normalise: has no effect, as the mass is always 1.

    Example:
        >>> fit = kcde.fit_pmf([0, 1, 1, 2, 2, 2, 3, 5], selector=kcde.DiscreteAuto())
        >>> print(fit.method)
        cross-validation, as a blend of ...
    """

    name = "auto"

    def smooth(self, data: Counts, rng: np.random.Generator) -> Fitted[Estimate]:
        data.need_two_rows()
        margins = [_margin(data, j) for j in range(len(data.kernels))]
        if len(margins) == 1:
            shares, terms = margins[0].weights, [(1.0, product_of(margins))]
        else:
            runs = [m.support.locate(x) for m, x in zip(margins, data.table.columns, strict=True)]
            joint = JointBlend(CellTable.count(runs, data.table.weights), margins, data.n, rng)
            shares = joint.blend()
            terms = [(w, joint.candidates[name].term) for name, w in shares.items() if w]
        supports = [margin.support for margin in margins]
        estimate = Estimate(supports, [_per_count(term, w, margins) for w, term in terms])
        return Fitted(estimate, Selection(method=_describe(shares)))


def _margin(data: Counts, j: int) -> Margin:
    column = data.table.values[j], data.table.margin(j), data.n
    kernel = data.kernels[j]
    if isinstance(kernel, TruncatedCounts):
        return CountMargin(*column, kernel.limits)
    if kernel.ordered:
        return CountMargin(*column, find_bounds(column[0], data.n * column[1]))
    return CategoryMargin(data.axis(j).support, *column)


def _per_count(term: ProductSum, weight: float, margins: list[Margin]) -> ProductSum:
    """Weight the term, and spread each run's mass over its counts."""
    table = replace(term.table, weights=weight * term.table.weights)
    pairs = zip(term.matrices, margins, strict=True)
    return ProductSum(table, [masses / margin.support.widths[:, None] for masses, margin in pairs])


def _describe(shares: dict[str, float]) -> str:
    largest = sorted(shares, key=lambda name: -shares[name])
    parts = [f"{name} ({shares[name]:.0%})" for name in largest if round(shares[name], 2)]
    return f"cross-validation, as a blend of {', '.join(parts)}"
