"""Priors on the bandwidths. The bandwidths are independent, and each has a scale of its own."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from kcde_cli.arrays import Floats
from kcde_cli.conditional.atoms import apart_from_atoms
from kcde_cli.data.sample import Sample
from kcde_cli.errors import InputError
from kcde_cli.inner_parts import InnerPart

Positive = Annotated[float, Field(gt=0)]
PerColumn = Positive | tuple[Positive, ...]  # one number, a's and b's, or one for each column

# A prior ends at so many times its column's range, where the Gaussian kernel weighs all rows alike
# to 6%, or at so many times its own scale if that is more.
_CUT_RANGES, _CUT_SCALES = 3, 10
# A Gamma law has under 1e-14 of its mass above (3 × shape + 30) scales, whatever its shape.
_SCALES_A_SHAPE, _MORE_SCALES = 3, 30


class Prior(InnerPart):
    """The prior of each bandwidth, for `bayes` and `mh`.

    A prior of your own sets `name` and defines `log_pdf`. Any annotated attribute becomes an
    option. Where x does not matter, the likelihood is flat in a, and a heavy tail would leave the
    posterior with no mean. So the prior ends at three times the column's range, or at ten times
    its scale if that is more.

    Args:
        scale: in the columns' units: one number, a's and b's, or one for each column. By default
            it is each column's standard deviation.

    Example:
        >>> class HalfNormal(kcde.Prior):
        ...     name = "half-normal"
        ...     def log_pdf(self, t):
        ...         return -t**2 / 2
        >>> kcde.Bayes(prior="half-normal", prior_scale=2).prior
        HalfNormal(scale=2.0)
    """

    kind = "prior"
    default_sds: ClassVar[float] = 1.0  # the default scale, in standard deviations of the column
    scale: PerColumn | None = Field(
        default=None, description="one number, a's and b's, or one for each column; by default sds"
    )

    @abstractmethod
    def log_pdf(self, t: Floats) -> Floats:
        """The log-density of each t = bandwidth / scale, up to a constant.

        It must be finite for all t > 0. The last axis of t runs over the columns.
        """

    def light_tail_end(self, columns: int) -> Floats | None:
        """For a prior that needs no cut, the t beyond which it has next to no mass."""
        return None

    def check(self, columns: int) -> None:
        """Raise InputError unless it is a prior for so many bandwidths."""
        scales = _for_each(self.scale or 1.0, columns)
        JointPrior(self, scales, scales, is_cut=False).log_density(np.log(scales))

    def on(self, data: Sample, common: bool) -> "JointPrior":
        """In the units of a sample: for each column, or for one bandwidth `common` to them."""
        discrete = np.array([variable.discrete for variable in data.variables])
        sds, ranges = apart_from_atoms(data)[0].sds(), np.ptp(data.values, axis=0)
        # A discrete kernel's bandwidth is at most 1. A column may be constant beside the atoms.
        sds[discrete | (sds == 0)] = 1
        if common:
            sds, ranges = np.exp(np.log(sds).mean(keepdims=True)), ranges.max(keepdims=True)
        scales = _for_each(self.scale or self.default_sds * sds, len(sds))
        if (end := self.light_tail_end(len(sds))) is not None:
            return JointPrior(self, scales, scales * end, is_cut=False)
        ends = np.maximum(_CUT_RANGES * ranges, _CUT_SCALES * scales)
        return JointPrior(self, scales, ends, is_cut=True)


@dataclass(frozen=True)
class JointPrior:
    """A prior on one sample's bandwidths. Beyond `ends` it is cut off, or else negligible."""

    prior: Prior
    scales: Floats
    ends: Floats
    is_cut: bool

    def log_density(self, logs: Floats) -> Floats:
        """Of the log bandwidths, which lie along the last axis, up to a constant."""
        t = np.exp(logs) / self.scales
        values = np.asarray(self.prior.log_pdf(t), dtype=float)
        if values.shape not in (t.shape, ()) or not np.isfinite(values).all():
            raise InputError(
                f"log_pdf of the prior {type(self.prior).__name__} must give a finite number for "
                "each positive t"
            )
        return np.asarray((values + logs).sum(axis=-1))


def _for_each(given: PerColumn | Floats, columns: int) -> Floats:
    """A prior's option for each column. The first of a pair serves every x."""
    values = np.atleast_1d(np.array(given, dtype=float))
    if len(values) not in (1, 2, columns) or len(values) > columns:
        allowed = {1: "one number when a = b", 2: "1 or 2 numbers"}
        wanted = allowed.get(columns, f"1, 2 or {columns} numbers")
        raise InputError(
            f"a prior's option takes {wanted}, not {len(values)}. To try each value in a study, "
            "write {sweep: [...]}"
        )
    return np.pad(values, (columns - len(values), 0), mode="edge")


class GammaPrior(Prior):
    """The thesis's: t^(α − 1) exp(−t), where t = bandwidth / scale."""

    name = "gamma"
    shape: PerColumn = Field(default=1.0, description="α, given like the scale")

    def log_pdf(self, t: Floats) -> Floats:
        return np.asarray((_for_each(self.shape, t.shape[-1]) - 1) * np.log(t) - t)

    def light_tail_end(self, columns: int) -> Floats:
        return _SCALES_A_SHAPE * _for_each(self.shape, columns) + _MORE_SCALES


class InverseGammaPrior(Prior):
    """t^(−α − 1) exp(−1/t). Its default scale is a tenth of the sd."""

    name = "inverse-gamma"
    default_sds = 0.1  # it has next to no mass far under its scale, where bandwidths would lie
    shape: PerColumn = Field(default=1.0, description="α, given like the scale")

    def log_pdf(self, t: Floats) -> Floats:
        return np.asarray(-(_for_each(self.shape, t.shape[-1]) + 1) * np.log(t) - 1 / t)


class LogNormalPrior(Prior):
    """log t is normal with mean 0, so the scale is the median."""

    name = "log-normal"
    sigma: PerColumn = Field(default=1.0, description="the sd of log t, given like the scale")

    def log_pdf(self, t: Floats) -> Floats:
        return np.asarray(-np.log(t) - (np.log(t) / _for_each(self.sigma, t.shape[-1])) ** 2 / 2)


class HalfCauchyPrior(Prior):
    """1 / (1 + t²)."""

    name = "half-cauchy"

    def log_pdf(self, t: Floats) -> Floats:
        return np.asarray(-np.log1p(t * t))
