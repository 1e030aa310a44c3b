"""Least-squares cross-validation, section 1.3.3."""

import numpy as np

from kcde_cli.conditional.selectors.base import Common, ConditionalSelector, described
from kcde_cli.conditional.tuning import Tuning
from kcde_cli.data.sample import Sample
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.selection import Selection


class LSCV(ConditionalSelector):
    """Least-squares cross-validation."""

    name = "lscv"
    common: Common = False

    def select(
        self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator
    ) -> Selection:
        tuning = Tuning("lscv", data.x, data.y, kernel, self.common)
        best = tuning.optimum()
        a, b = np.exp(best[[0, -1]]).tolist()
        method = described("least-squares cross-validation", tuning)
        return Selection(a, b, method, tuning.surface(best))
