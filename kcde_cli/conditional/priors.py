"""Priors on the bandwidths. A prior needs only `log_density` and `log_limit`."""

from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats


@dataclass(frozen=True)
class GammaPrior:
    """Independent Gamma laws, one for each bandwidth, as in the thesis's section 2.2."""

    shapes: Floats
    scales: Floats

    def log_density(self, logs: Floats) -> Floats:
        """The log-density of the log bandwidths, up to a constant. They lie along the last axis."""
        return np.asarray((self.shapes * logs - np.exp(logs) / self.scales).sum(axis=-1))

    @property
    def log_limit(self) -> Floats:
        """The log bandwidths above which the prior has under 1e-14 of its mass."""
        return np.log(self.scales * (3 * self.shapes + 30))
