"""The maximum of the leave-one-out likelihood (2.2)."""

from functools import partial

import numpy as np

from kcde_cli.conditional.kernels import ConditionalKernel
from kcde_cli.conditional.outliers import outlier_notes
from kcde_cli.conditional.sample import Sample
from kcde_cli.conditional.selection import Selection
from kcde_cli.conditional.selectors.base import Common, ConditionalSelector, described
from kcde_cli.conditional.tuning import Tuning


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
        return Selection(a, b, method, partial(tuning.surface, best), notes=notes)
