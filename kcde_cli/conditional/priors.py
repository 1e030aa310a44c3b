"""Priors on the bandwidths."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from kcde_cli.arrays import Floats

# A Gamma law has under 1e-14 of its mass above (3 × shape + 30) scales, whatever its shape.
_SCALES_A_SHAPE, _MORE_SCALES = 3, 30


class Prior(Protocol):
    """What `bayes` and `mh` need of a prior."""

    def log_density(self, logs: Floats) -> Floats:
        """The log-density of the log bandwidths, up to a constant. They lie along the last axis."""

    @property
    def log_limit(self) -> Floats:
        """The log bandwidths above which the prior's mass is negligible."""


@dataclass(frozen=True)
class GammaPrior:
    """Independent Gamma laws, one for each bandwidth, as in the thesis's section 2.2."""

    shapes: Floats
    scales: Floats

    def log_density(self, logs: Floats) -> Floats:
        return np.asarray((self.shapes * logs - np.exp(logs) / self.scales).sum(axis=-1))

    @property
    def log_limit(self) -> Floats:
        return np.log(self.scales * (_SCALES_A_SHAPE * self.shapes + _MORE_SCALES))
