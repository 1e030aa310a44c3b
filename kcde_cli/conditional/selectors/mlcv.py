"""The maximum of the leave-one-out likelihood (2.2)."""

import numpy as np

from kcde_cli.conditional.outliers import outlier_notes
from kcde_cli.conditional.selectors.base import Common, ConditionalSelector, described
from kcde_cli.conditional.tuning import Tuning
from kcde_cli.data.sample import Sample
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.selection import Selection


class MLCV(ConditionalSelector):
    """Likelihood cross-validation."""

    name = "mlcv"
    common: Common = False

    def select(
        self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator
    ) -> Selection:
        tuning = Tuning("likelihood", data.x, data.y, kernel, self.common)
        best = tuning.optimum()
        a, b = np.exp(best[[0, -1]]).tolist()
        method = described("likelihood cross-validation", tuning)
        notes = outlier_notes(data, kernel, a, b)
        return Selection(a, b, method, tuning.surface(best), notes=notes)
