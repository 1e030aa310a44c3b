"""What a measure is."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from kcde_cli.parts import Part


class Measure(Part):
    """A number that says how well one fit agrees with the true law.

    A measure of your own sets `name` and defines `score`. It is a loss, so 0 or more and the less
    the better, unless it has a `target`. Tables call it by its `title`, if it has one. Any
    annotated attribute becomes an option.

    Example:
        >>> class TotalVariation(kcde.Measure):
        ...     name = "total-variation"
        ...     def score(self, trial, rng):
        ...         cells = trial.cells
        ...         return cells.shares @ (1 - np.minimum(cells.true, cells.estimated).sum(axis=1))
    """

    title: ClassVar[str | None] = None

    @abstractmethod
    def score(self, trial: Any, rng: np.random.Generator) -> float:
        """The value for one fit. It may be infinite.

        Args:
            trial: has the true `model`, the `rows` that it drew, the `fit`, and both laws as
                probabilities of small `cells`. For a conditional law, `x` has the values at which
                to compare them, `fit_x` the same as the fit takes them, and `shares` their weights.
            rng: the only source of random numbers that keeps a study repeatable. Every selector
                gets the same ones.
        """

    @property
    def target(self) -> float | None:
        """The value that a perfect fit has, for a measure that is no loss."""
        return None

    def check(self, model: Any) -> None:
        """Raise InputError if the measure has no meaning for this model."""
