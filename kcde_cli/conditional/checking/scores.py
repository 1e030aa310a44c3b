"""How well a law predicted each of some rows."""

from dataclasses import dataclass, fields

import numpy as np

from kcde_cli.arrays import Floats, Ints, Mask
from kcde_cli.conditional.law import Law
from kcde_cli.data.leave_out import distinct_values
from kcde_cli.data.sample import Sample

SLICES = 40  # of equal probability. A quantile from each stands for a row's law
_BATCH = 256  # rows, which keeps rows × slices × atoms small
_FAINT = 1e-9  # a difference of two CDFs has few digits below this
_WATCHED_LABELS = 6  # the commonest, whose probabilities are checked one by one
_ABOVE_ANY_DENSITY = 1e300


@dataclass(frozen=True)
class Scores:
    """Each array has an entry for each row, which is NaN where the law is undefined.

    Attributes:
        loss: the CRPS; for labels, the Brier score.
        log_score: minus the log of the density at y or, if y has ties, of the probability of its
            step, divided by the step.
        pit: the CDF at y, at a random place within its step. It is uniform if the law is right.
        region: the level of the smallest highest-density region that holds y; likewise uniform.
        centre: the median; for labels, the probability of the commonest.
        chances: rows × watched labels: their probabilities.
    """

    loss: Floats
    log_score: Floats
    pit: Floats
    region: Floats
    centre: Floats
    chances: Floats

    @property
    def arrays(self) -> list[Floats]:
        """The attributes, in order."""
        return [getattr(self, one.name) for one in fields(self)]

    @staticmethod
    def joined(parts: list["Scores"]) -> "Scores":
        """The rows of all parts, in order."""
        return Scores(*map(np.concatenate, zip(*(part.arrays for part in parts), strict=True)))

    def replaced(self, rows: Mask, other: "Scores") -> "Scores":
        """With the other's scores at some rows."""
        pairs = zip(self.arrays, other.arrays, strict=True)
        return Scores(*(np.where(rows, theirs.T, ours.T).T for ours, theirs in pairs))


@dataclass(frozen=True)
class Scorer:
    """Scores every law alike, whatever that law takes y to be.

    Attributes:
        step: the resolution of y, or 0 if it has no ties. A y stands for all within half a step.
        labels: the codes of the watched labels. There are none unless y is a category.
    """

    step: float
    labels: Ints | Floats

    @staticmethod
    def of(data: Sample, unit: Ints) -> "Scorer":
        """`unit` marks the copies of a row, which are no sign of rounding."""
        y = data.y[np.unique(unit, return_index=True)[1]]
        values, level, step = distinct_values(y)
        if data.variables[-1].kind == "category":
            commonest = np.argsort(-np.bincount(level), kind="stable")
            watched = commonest[: min(len(values) - 1, _WATCHED_LABELS)]
            return Scorer(float(np.diff(values).min()), values[watched])
        return Scorer(1.0 if data.variables[-1].kind == "count" else step, np.empty(0))

    def scores(self, law: Law, y: Floats, x: Floats, noise: Floats) -> Scores:
        """`noise` is 4 × rows of uniform numbers. Laws that are to be compared get the same."""
        shapes = [(len(y),)] * 5 + [(len(y), len(self.labels))]
        result = Scores(*(np.full(shape, np.nan) for shape in shapes))
        defined = np.flatnonzero(law.reaches(x))
        for start in range(0, len(defined), _BATCH):
            batch = defined[start : start + _BATCH]
            for points, local, at in law.batches(x[batch]):
                rows = batch[points]
                found = self._scores(local, y[rows], at, noise[:, rows])
                for whole, part in zip(result.arrays, found.arrays, strict=True):
                    whole[rows] = part
        return result

    def _scores(self, law: Law, y: Floats, x: Floats, noise: Floats) -> Scores:
        in_step, in_slice, among_ties, in_rank = noise
        below, mass, log_score = self._step_of(law, y, x)
        pit = below + in_step * mass
        # Shifting the levels at random makes each mean over them an unbiased integral over p.
        levels, repeated = (
            (np.arange(SLICES) + in_slice[:, None]) / SLICES,
            x.repeat(SLICES, axis=0),
        )
        quantiles = law.quantile(levels.ravel(), repeated).reshape(levels.shape)

        # A rounded y is placed within its step, as the law itself would place it.
        placed, tied = y.copy(), mass > _FAINT
        if tied.any():
            placed[tied] = law.quantile(pit[tied], x[tied])
        heights = _heights(law, quantiles.ravel(), repeated).reshape(levels.shape)
        own = _heights(law, placed, x)[:, None]
        equal = np.isclose(heights, own, rtol=1e-9, atol=0)
        higher = ((heights > own) & ~equal).sum(axis=1)
        region = (higher + among_ties * equal.sum(axis=1) + in_rank - 0.5) / SLICES

        if len(self.labels):
            shares = law.shares(x)[:, :-1]
            brier = np.square(shares).sum(axis=1) - 2 * mass + 1
            chances = shares @ (law.atoms[:, None] == self.labels)
            return Scores(brier, log_score, pit, region.clip(0, 1), chances[:, 0], chances)
        errors = y[:, None] - quantiles
        crps = 2 * (errors * (levels - (errors < 0))).mean(axis=1)
        median, none = np.median(quantiles, axis=1), np.empty((len(y), 0))
        return Scores(crps, log_score, pit, region.clip(0, 1), median, none)

    def _step_of(self, law: Law, y: Floats, x: Floats) -> tuple[Floats, Floats, Floats]:
        """The probability below y's step, that of the step, and the log score."""
        below = law.cdf(y - self.step / 2, x)
        if not self.step:
            return below, np.zeros(len(y)), -law.log_pdf(y, x)
        mass = np.maximum(law.cdf(y + self.step / 2, x) - below, 0)
        logs = np.log(np.maximum(mass, _FAINT) / (1 if len(self.labels) else self.step))
        if (faint := mass < _FAINT).any():
            logs[faint] = law.log_pdf(y[faint], x[faint])
        return below, mass, -logs


def _heights(law: Law, y: Floats, x: Floats) -> Floats:
    """What a highest-density region ranks values by. An atom has no length, so it comes first."""
    heights = law.pdf(y, x)
    if law.kind == "continuous" and (atoms := np.isin(y, law.atoms)).any():
        heights[atoms] = _ABOVE_ANY_DENSITY * law.pmf(y[atoms], x[atoms])
    return heights
