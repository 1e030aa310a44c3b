"""What every model has."""

from abc import abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from kcde_cli.arrays import Rows
from kcde_cli.data.sample import Sample
from kcde_cli.data.variable import Variable
from kcde_cli.parts import Part

if TYPE_CHECKING:
    from pandas import DataFrame


class Model(Part):
    """A known law that a study draws its samples from."""

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The names of a sample's columns."""

    @property
    def x_variables(self) -> tuple[Variable, ...]:
        """What each x column holds. A mass function has none."""
        return ()

    @abstractmethod
    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        """Draw n rows."""

    def table(self, rows: Rows) -> "DataFrame":
        """Drawn rows as a DataFrame, with the columns' names, and labels in place of codes."""
        import pandas as pd

        table = pd.DataFrame(np.asarray(rows), columns=list(self.columns))
        for one in self.x_variables:
            if one.levels:
                codes, ordered = table[one.name].astype(int), one.kind == "ordered"
                table[one.name] = pd.Categorical.from_codes(codes, one.levels, ordered)
        return table

    @abstractmethod
    def as_data(self, rows: Rows) -> Sample:
        """Drawn rows in the form that selectors take, as if a user had given them."""

    @abstractmethod
    def check(self, rng: np.random.Generator) -> None:
        """Raise InputError unless the density has mass 1 and agrees with the sampler."""

    def check_options(self) -> None:
        """Raise InputError if the options would make the loss meaningless."""

    def ise_bound(self, n: int) -> float | None:
        """The Cramér–Rao bound on the mean ISE from n rows, for models that know theirs."""
        return None
