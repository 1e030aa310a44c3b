"""Regression by a Gaussian process, with each row's prediction had its group been left out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats, Ints, generator
from kcde_cli.conditional.auto.learned.covariance import Bases, Covariance, inverted
from kcde_cli.conditional.auto.learned.features import Examples, Singles

_EXACT_ROWS, _CENTRES, _WORK = 3000, (1000, 2000), 1.5e11  # the work is rows × centres²
_FOLDS = 8  # where the rows outnumber the centres
_BATCH = 2048  # rows, whose covariances with the centres are held at once
_JITTER = 1e-12  # of the diagonal of the normal equations
_BLUR = 1.5  # standard errors


def centres_for(rows: int) -> int:
    """As many centres as a few seconds allow."""
    return rows if rows <= _EXACT_ROWS else int(np.clip(np.sqrt(_WORK / rows), *_CENTRES))


def _batches(rows: Ints) -> list[Ints]:
    return [rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH)]


@dataclass(frozen=True)
class Process:
    """A sum of covariances with some rows, the centres."""

    covariance: Covariance
    centres: Singles
    coefficients: Floats  # centres × targets

    @cached_property
    def _centres(self) -> Bases:
        return self.covariance.at(self.centres)

    def __call__(self, values: Singles) -> Floats:
        """rows × targets."""
        additive = self._centres.additive.T @ self.coefficients
        found = np.tile(self.coefficients.sum(axis=0), (len(values), 1))
        for part in _batches(np.arange(len(values))):
            rows = self.covariance.at(values[part])
            found[part] += self.covariance.local(rows, self._centres, self.coefficients)
            found[part] += rows.additive @ additive
        return found

    def blur(self, rows: Examples, target: Floats, held_out: Floats) -> Floats:
        """The sd of the noise that hides y in the held-out values, in units of the errors' sd.

        Among rows with nearly the same x, the held-out value is lowest where y is highest. A
        learner that took it as a feature could read y from it. That trace is the leverage times
        the error, so noise of about the value's own standard error drowns it.
        """
        errors = target - held_out
        pull, sizes = (self(rows.values)[:, 0] - held_out) * np.sign(errors), np.abs(errors)
        if not len(rows) == len(self.centres) == len(np.unique(rows.groups)):
            pull, sizes = pull.mean(), sizes.mean()  # rows left out together show only its mean
        return np.asarray(_BLUR * np.sqrt((pull / (sizes + 1e-12)).clip(0, 1)))


def regress(
    covariance: Covariance, rows: Examples, targets: Floats, centres: int, scored: int
) -> tuple[Process, Floats]:
    """The posterior mean, and its held-out value at the first `scored` rows.

    It is exact unless the rows outnumber the `centres`.
    """
    progress.step()
    precisions = rows.worth / covariance.noise
    if len(rows) > centres:
        return _through_centres(covariance, rows, targets, precisions, centres, scored)
    bases = covariance.at(rows.values)
    inverse = inverted(covariance.between(bases, bases), 1 / precisions)[0]
    coefficients = inverse @ targets
    errors = coefficients / inverse.diagonal()[:, None]
    for group in np.flatnonzero(np.bincount(rows.groups) > 1):
        own = np.flatnonzero(rows.groups == group)
        errors[own] = np.linalg.solve(inverse[np.ix_(own, own)], coefficients[own])
    return Process(covariance, rows.values, coefficients), (targets - errors)[:scored]


def _through_centres(
    covariance: Covariance,
    rows: Examples,
    targets: Floats,
    precisions: Floats,
    count: int,
    scored: int,
) -> tuple[Process, Floats]:
    """The same in linear time, as a ridge regression on the covariances with the first rows."""
    from scipy.linalg import cho_factor, cho_solve

    values, folds = rows.values[:count], rows.folds(_FOLDS, generator(None))
    centres = covariance.at(values)
    grams = np.zeros((_FOLDS, count, count))
    sums = np.zeros((_FOLDS, count, targets.shape[1]))
    for fold in range(_FOLDS):
        for part in _batches(np.flatnonzero(folds == fold)):
            progress.step()
            roots = np.sqrt(precisions[part, None])
            basis = covariance.between(covariance.at(rows.values[part]), centres)
            basis *= roots
            grams[fold] += basis.T @ basis
            sums[fold] += basis.T @ (roots * targets[part])
    gram, total = grams.sum(axis=0) + covariance.between(centres, centres), sums.sum(axis=0)
    np.fill_diagonal(gram, gram.diagonal() * (1 + _JITTER))

    def solved(matrix: Floats, right: Floats) -> Process:
        factor = cho_factor(matrix.T, lower=True, check_finite=False)
        return Process(covariance, values, cho_solve(factor, right, check_finite=False))

    held_out = np.empty(targets[:scored].shape)
    for fold in range(_FOLDS):
        own = np.flatnonzero(folds[:scored] == fold)
        held_out[own] = solved(gram - grams[fold], total - sums[fold])(rows.values[own])
    return solved(gram, total), held_out


@dataclass(frozen=True)
class Doubt:
    """The log of the sd that the process gives a new y, knowing the rows at a few centres.

    It is large where those rows are sparse, and grows beyond them.
    """

    covariance: Covariance
    centres: Singles

    @cached_property
    def _inverse(self) -> tuple[Bases, Floats]:
        centres = self.covariance.at(self.centres)
        return centres, inverted(self.covariance.between(centres, centres), self.covariance.noise)[
            0
        ]

    def __call__(self, values: Singles, groups: Ints | None = None) -> Floats:
        """With `groups`, the first rows are the centres, and each row's group is left out."""
        (centres, inverse), found = self._inverse, np.empty(len(values))
        for part in _batches(np.arange(len(values))):
            rows = self.covariance.at(values[part])
            between = self.covariance.between(rows, centres)
            weights = between @ inverse
            found[part] = self.covariance.own(rows) - np.vecdot(weights, between)
            if groups is None:
                continue
            for group in np.intersect1d(groups[part], groups[: len(inverse)]):
                own, out = groups[part] == group, np.flatnonzero(groups[: len(inverse)] == group)
                lost = weights[np.ix_(own, out)]
                found[part[own]] += np.vecdot(lost @ np.linalg.inv(inverse[np.ix_(out, out)]), lost)
        return np.asarray(np.log(np.maximum(found, 0) + self.covariance.noise) / 2)
