"""The measures that come with kcde. Each is a mean over x, for a conditional law."""

from typing import Any

import numpy as np
from pydantic import Field

from kcde_cli.errors import InputError
from kcde_cli.models.conditional import ConditionalModel
from kcde_cli.parts import Registry
from kcde_cli.study.measures.base import Measure


class ISE(Measure):
    """The integrated squared error."""

    name = "ise"
    title = "ISE"

    def score(self, trial: Any, rng: np.random.Generator) -> float:
        return float(trial.ise)


class _OnCells(Measure):
    def check(self, model: Any) -> None:
        if not isinstance(model, ConditionalModel):
            _ = model.mass_points  # which refuses a law that has too many cells


class KullbackLeibler(_OnCells):
    """The Kullback–Leibler divergence; infinite if the estimate is 0 where the truth is not."""

    name = "kl"
    title = "KL"

    def score(self, trial: Any, rng: np.random.Generator) -> float:
        cells = trial.cells
        # An estimate that is not normalised must not gain by having more mass.
        return float(cells.shares @ np.vecdot(cells.true, cells.log_ratios) + cells.mass - 1)


class Hellinger(_OnCells):
    """The squared Hellinger distance, from 0 to 1."""

    name = "hellinger"
    title = "Hellinger²"

    def score(self, trial: Any, rng: np.random.Generator) -> float:
        cells = trial.cells
        overlap = cells.shares @ np.sqrt(cells.true * cells.estimated).sum(axis=1)
        return float((1 + cells.mass) / 2 - overlap)


class _OnLine(Measure):
    def check(self, model: Any) -> None:
        if not isinstance(model, ConditionalModel):
            raise InputError(
                f"{self.name} needs the law of one y given x. For a mass function the measures "
                "are ise, kl and hellinger"
            )


class CRPS(_OnLine):
    """The expected continuous ranked probability score, less that of the true law."""

    name = "crps"
    title = "excess CRPS"

    def score(self, trial: Any, rng: np.random.Generator) -> float:
        return float(trial.shares @ trial.cells.squared_gaps())


class Coverage(_OnLine):
    """The true probability of the estimate's equal-tailed interval."""

    name = "coverage"
    level: float = Field(default=0.9, gt=0, lt=1, description="what the interval should hold")

    @property
    def target(self) -> float:
        return self.level

    def score(self, trial: Any, rng: np.random.Generator) -> float:
        return float(trial.shares @ trial.cells.true_within(*trial.interval(self.level)))


MEASURES: Registry[Any] = Registry(
    "measure", Measure, [ISE, KullbackLeibler, Hellinger, CRPS, Coverage]
)
