"""Local Bayes bandwidths: Belaid et al., section 3."""

import numpy as np
from pydantic import Field

from kcde_cli.discrete.data import Counts
from kcde_cli.discrete.estimate import Estimate
from kcde_cli.discrete.local import LocalEstimate
from kcde_cli.discrete.selectors.base import DiscreteMethod
from kcde_cli.selection import Fitted, Selection


class LocalBayes(DiscreteMethod):
    """For each cell, the posterior mean of its own bandwidths under a Beta prior.

    Args:
        alpha, beta: the prior of each bandwidth is Beta(alpha, beta).
        normalise: in a study, score the estimate scaled to mass 1.

    Example:
        >>> fit = kcde.fit_pmf([0, 1, 1, 3], selector=kcde.LocalBayes(beta=30))
        >>> fit.local_bandwidth(1).round(3)
        array([0.016])
    """

    name = "local-bayes"
    alpha: float = Field(default=0.5, gt=0, description="the prior of each h is Beta(alpha, beta)")
    beta: float = Field(default=15.0, gt=0, description="the prior's second parameter")

    def smooth(self, data: Counts, rng: np.random.Generator) -> Fitted[Estimate]:
        estimate = LocalEstimate(data, self.alpha, self.beta, rng)
        method = f"local Bayes, for each cell, with a Beta({self.alpha:g}, {self.beta:g}) prior"
        note = (
            "the cells are too many to sum, so the total mass "
            f"({estimate.mass:.6f} ± {estimate.mass_error:.1g}), the margins and the CDF are "
            "corrected from a random sample of cells"
        )
        return Fitted(estimate, Selection(method=method, notes=(note,) if estimate.sampled else ()))
