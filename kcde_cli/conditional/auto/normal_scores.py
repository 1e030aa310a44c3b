"""A Johnson SU law fitted to residuals, as the map that turns them into standard normal scores."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from kcde_cli.arrays import Floats

_CENTRES = (-2.5, -1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5, 2.5)  # in robust standard deviations
_WIDTHS = (0.25, 0.5, 1.0, 1.5, 2.5, 4.0)
_NORMAL_WIDTH = 1e3  # so wide, the law is normal
_SHAPE_COST = 3.0  # the log-likelihood that skew and heavy tails must gain to be preferred
_STRAY = 3  # times the 0.98 quantile of their sizes: residuals beyond have no say in the law
_MOST_ROWS = 2000  # evenly spaced among the sorted residuals, which stand for all
_SQUEEZED = 5.0  # scores beyond this grow as a logarithm, so that a far row stays on a short grid


@dataclass(frozen=True)
class NormalScores:
    """z = (asinh((r − centre) / width) − mean) / sd.

    A small width gives heavy tails, and a centre off the median gives skew.
    """

    centre: float
    width: float
    mean: float
    sd: float

    @staticmethod
    def of(residuals: Floats, weights: Floats, clump: float = 1.0) -> "NormalScores":
        """The law of greatest likelihood, among a grid of centres and widths.

        `clump` rows are worth one independent row.
        """
        sizes = np.abs(residuals)
        kept = np.flatnonzero(sizes <= _STRAY * np.quantile(sizes, 0.98, method="higher"))
        middles = (np.arange(size := min(len(kept), _MOST_ROWS)) + 0.5) * len(kept) / size
        kept = kept[np.argsort(residuals[kept])][middles.astype(int)]
        shares = weights[kept] / weights[kept].sum()
        centres, widths = np.transpose([(0, _NORMAL_WIDTH), *product(_CENTRES, _WIDTHS)])
        offsets = residuals[kept] - centres[:, None]
        bent = np.arcsinh(offsets / widths[:, None])
        means = bent @ shares
        sds = np.sqrt(np.maximum((bent - means[:, None]) ** 2 @ shares, 1e-24))
        fit = -len(residuals) * (
            np.log(sds) + np.log(offsets**2 + widths[:, None] ** 2) @ shares / 2
        )
        best = np.argmax(fit - _SHAPE_COST * clump * (widths < _NORMAL_WIDTH))
        return NormalScores(centres[best], widths[best], means[best], sds[best])

    @property
    def is_normal(self) -> bool:
        return self.width == _NORMAL_WIDTH

    def forward(self, residuals: Floats) -> tuple[Floats, Floats]:
        """The scores, and their slopes."""
        offsets = residuals - self.centre
        z = (np.arcsinh(offsets / self.width) - self.mean) / self.sd
        beyond = np.maximum(np.abs(z) - _SQUEEZED, 0)
        slope = 1 / (np.hypot(offsets, self.width) * self.sd * (1 + beyond))
        return z.clip(-_SQUEEZED, _SQUEEZED) + np.copysign(np.log1p(beyond), z), slope

    def inverse(self, z: Floats) -> Floats:
        """The residuals that have these scores."""
        beyond = np.expm1(np.maximum(np.abs(z) - _SQUEEZED, 0))
        bent = self.mean + self.sd * (z.clip(-_SQUEEZED, _SQUEEZED) + np.copysign(beyond, z))
        return np.asarray(self.centre + self.width * np.sinh(bent.clip(-300, 300)))
