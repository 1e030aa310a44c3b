"""The bandwidths at which each row is best predicted from the others."""

from functools import partial
from typing import ClassVar

import numpy as np

from kcde_cli.conditional.criteria import Name
from kcde_cli.conditional.outliers import outlier_notes
from kcde_cli.conditional.selectors.base import Common, ConditionalSelector
from kcde_cli.conditional.several.search import ProductTuning, takes_slopes
from kcde_cli.conditional.tuning import Tuning
from kcde_cli.data.sample import Sample
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.selection import Selection


class _CrossValidation(ConditionalSelector):
    criterion: ClassVar[Name]
    method: ClassVar[str]
    handles_atoms = True
    sums_pairs = True
    common: Common = False

    def select(
        self, data: Sample, kernel: ConditionalKernel, rng: np.random.Generator
    ) -> Selection:
        tuning: Tuning | ProductTuning
        if takes_slopes(data, self.common):
            tuning = ProductTuning(self.criterion, data, kernel)
            best = bandwidth = tuning.optimum()
        else:
            tuning = Tuning.of(self.criterion, data, kernel, self.common)
            bandwidth = tuning.bandwidths(best := tuning.optimum())
        method = tuning.described(self.method)
        notes = outlier_notes(data, kernel, bandwidth) if self.criterion == "likelihood" else ()
        surface = partial(tuning.surface, best)
        return Selection.conditional(bandwidth, method, draw_surface=surface, notes=notes)


class LSCV(_CrossValidation):
    """Least-squares cross-validation.

    It minimises an unbiased estimate of the integrated squared error: see `lscv_criterion`.

    Args:
        common: use one bandwidth for both directions, a = b.
        y_kernel: as for `ConditionalSelector`.

    Example:
        >>> x, y = np.random.default_rng(1).normal(size=(2, 50))
        >>> a, b = kcde.fit_conditional(x, y, selector=kcde.LSCV(common=True)).bandwidth
        >>> a == b
        True
    """

    name = "lscv"
    criterion = "lscv"
    method = "least-squares cross-validation"


class MLCV(_CrossValidation):
    """Likelihood cross-validation.

    It maximises the product of each row's density under the other rows: see `log_likelihood`.

    Args:
        common: use one bandwidth for both directions, a = b.
        y_kernel: as for `ConditionalSelector`.

    Example:
        >>> x, y = np.random.default_rng(1).normal(size=(2, 50))
        >>> kcde.fit_conditional(x, y, selector=kcde.MLCV()).selection.method
        'likelihood cross-validation'
    """

    name = "mlcv"
    criterion = "likelihood"
    method = "likelihood cross-validation"
