"""One selector's fit to one sample, beside the truth. This is what a measure is given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from kcde_cli.arrays import Floats, Ints, Rows
from kcde_cli.conditional.plain import plain_law
from kcde_cli.data.sample import Sample
from kcde_cli.results.records import bandwidth_names
from kcde_cli.selection import Fitted, Selection
from kcde_cli.study.aise import Aise, spread_targets
from kcde_cli.study.measures.cells import CellMasses, LineCells
from kcde_cli.study.oracles.base import Measures, named_bandwidths
from kcde_cli.study.product_aise import ProductAise, with_all_levels

_MOST_X = 200  # values at which a measure other than the ISE is taken


@dataclass(frozen=True)
class Trial(ABC):
    """`rows` are as the model drew them, and `data` as they were fitted."""

    model: Any
    rows: Rows
    data: Sample
    kernel: Any
    selector: Any
    fitted: Fitted[Any]

    @classmethod
    def of(
        cls, model: Any, kernel: Any, selector: Any, rows: Rows, rng: np.random.Generator
    ) -> Self:
        """Run the selector."""
        data = model.as_data(rows)
        fitted = selector.fit(data, [kernel] * len(data.variables), rng)
        return cls(model, rows, data, kernel, selector, fitted)

    @abstractmethod
    def recorded(self) -> Measures:
        """What every study records: the bandwidths, the ISE, and any diagnostics."""


class ConditionalTrial(Trial):
    """Of a conditional law."""

    @classmethod
    def at(cls, model: Any, kernel: Any, rows: Rows, chosen: Measures) -> Self:
        """With the bandwidths that an oracle chose. Its kernel in y knows of no bounds."""
        data = with_all_levels(model, np.asarray(rows, dtype=float))
        h = np.array([chosen[name] for name in bandwidth_names(len(model.x_variables))])
        fitted = Fitted(plain_law(data, kernel, tuple(h)), Selection.conditional(h, "an oracle"))
        return cls(model, rows, data, kernel, None, fitted)

    def recorded(self) -> Measures:
        selection = self.fitted.selection
        measures = named_bandwidths(selection.bandwidth) | {"ise": self.ise}
        if chain := selection.chain:
            measures |= {"acceptance": chain.acceptance, "rhat": chain.rhat, "ess": chain.ess}
            measures["converged"] = float(chain.converged)
        return measures

    @cached_property
    def ise(self) -> float:
        """The integrated squared error."""
        model, data, rows = self.model, self.data, np.asarray(self.rows, dtype=float)
        loss = Aise(model, data.values) if model.one_number else ProductAise(model, rows, data)
        return loss.of(self.fitted.estimate)

    @cached_property
    def fit(self) -> Any:
        """The estimate, as `fit_conditional` gives it."""
        from kcde_cli.conditional.fit import ConditionalFit

        selection, law = self.fitted.selection, self.fitted.estimate
        return ConditionalFit(self.data, self.kernel, selection, law, self.selector)

    @property
    def x(self) -> Floats:
        """The sample's own x, or some that stand for them all, as the model takes them."""
        return self._drawn[0]

    @property
    def fit_x(self) -> Any:
        """The same values as the fit takes them."""
        x = self.fit.x
        return getattr(x, "iloc", x)[self._targets[0]]

    @property
    def shares(self) -> Floats:
        """The share of the sample that each x stands for."""
        return self._targets[1]

    @cached_property
    def cells(self) -> LineCells:
        """Both laws at each x."""
        law, y = self.fitted.estimate, self.data.y
        places = self.x, self.data.given[self._targets[0]], self.shares
        width = y.std() or 1.0
        if law.local and law.density:
            width = min(width, self.fitted.selection.bandwidth[-1] * self.kernel.sd)
        return LineCells(self.model, law, places, (self._drawn[1], y), width)

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """The estimate's equal-tailed interval at each x."""
        given = self.data.given[self._targets[0]]
        tail, quantile = np.full(len(given), (1 - level) / 2), self.fitted.estimate.quantile
        return quantile(tail, given), quantile(1 - tail, given)

    @cached_property
    def _targets(self) -> tuple[Ints, Floats]:
        if self.model.one_number:
            return spread_targets(self.data.x, _MOST_X)
        return spread_targets(np.arange(float(self.data.n)), _MOST_X)

    @cached_property
    def _drawn(self) -> tuple[Floats, Floats]:
        rows = np.asarray(self.rows, dtype=float)[self.data.order[self._targets[0]]]
        return self.model.x_and_y(rows)  # type: ignore[no-any-return]


class DiscreteTrial(Trial):
    """Of a mass function."""

    def recorded(self) -> Measures:
        bandwidths = {f"h{j}": h for j, h in enumerate(self.fitted.selection.bandwidth, 1)}
        return bandwidths | {"ise": self.ise, "mass": self.fitted.estimate.mass}

    @property
    def scale(self) -> float:
        """What the selector's estimate is multiplied by."""
        return float(1 / self.fitted.estimate.mass if self.selector.normalise else 1)

    @cached_property
    def ise(self) -> float:
        """The sum of squared errors over all cells."""
        estimate, scale = self.fitted.estimate, self.scale
        overlap, squares = self.model.inner_products(estimate)
        return float(scale**2 * estimate.sum_of_squares() - 2 * scale * overlap + squares)

    @cached_property
    def fit(self) -> Any:
        """The estimate, as `fit_pmf` gives it."""
        from kcde_cli.discrete.fit import MassFit

        kernels, selector = [self.kernel] * len(self.data.variables), self.selector
        return MassFit(self.data, kernels, self.fitted, selector.normalise, selector, kernels)

    @cached_property
    def cells(self) -> CellMasses:
        """Both laws on the cells where the true one has mass."""
        (points, true), estimate = self.model.mass_points, self.fitted.estimate
        estimated = self.scale * estimate.at(points)
        return CellMasses(np.ones(1), true[None], estimated[None], None, self.scale * estimate.mass)
