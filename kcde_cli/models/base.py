"""What every model has."""

from abc import abstractmethod

import numpy as np

from kcde_cli.arrays import Rows
from kcde_cli.data.sample import Sample
from kcde_cli.parts import Part


class Model(Part):
    """A known law that a study draws its samples from."""

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The names of a sample's columns."""

    @abstractmethod
    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        """Draw n rows."""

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
