"""Regression by a Gaussian process, with each row's prediction from the other rows.

The covariance of two rows is the sum of a Matérn 3/2 term in all the features, with a length for
each, and of a term for each feature alone, which is a line and a few waves, or an effect for each
level. The first finds interactions, and the others are an additive model. A prior ties their
sizes together, so that few rows or many columns do not overfit them.
"""

from dataclasses import dataclass, replace

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats, Ints, generator
from kcde_cli.conditional.auto.learned.features import Examples, Singles

_WAVES = np.arange(1, 17)
_PRIOR = np.array([1.0, 0.8, 0.8])  # sd of a log size: shared by all, by a column's, and its own
_USUAL = np.array(
    [0.5, 0.3, 0.1]
)  # the three kinds of size, times √features, in the prior's middle
_SLAB = 128  # rows, whose covariances with all centres stay in the processor's cache
_FOLDS, _GRAM_ROWS, _JITTER = 10, 2048, 1e-12
_EXACT_ROWS, _CENTRES = 3000, 1500
_LEAST_NOISE = 1e-7  # of the variance of the target; less, and the factorisation could fail


@dataclass(frozen=True)
class Covariance:
    """Its sizes are for a target of variance 1.

    Attributes:
        levels: as in `Features`.
        curved: which features get waves.
        logs: the log sd of the noise and of the Matérn term; then, for each feature in turn, the
            log of its inverse length, of its line's sd, and of its waves' sd.
    """

    levels: Ints
    curved: np.ndarray
    logs: Floats

    @property
    def noise(self) -> float:
        return float(np.exp(2 * self.logs[0]) + _LEAST_NOISE)

    @property
    def sizes(self) -> Floats:
        """3 × features."""
        return np.exp(self.logs[2:]).reshape(3, -1)

    def bases(self, values: Singles) -> tuple[Floats, Ints, Floats, Ints]:
        """The Matérn term's coordinates and the additive basis, each with its entries of `logs`."""
        count, many = len(self.levels), np.flatnonzero(self.levels)
        plain, curved = np.flatnonzero(self.levels == 0), np.flatnonzero(self.curved)
        marks = [values[:, [j]] == np.arange(self.levels[j]) for j in many]
        lines = np.hstack([values[:, plain], *marks], dtype=float)
        of_line = 2 + np.append(plain, many.repeat(self.levels[many]))
        angles = (values[:, curved, None].clip(-2, 2) + 2) * np.float32(np.pi / 4 * _WAVES)
        waves = (np.cos(angles) / _WAVES).reshape(len(values), len(curved) * len(_WAVES))
        of_wave = 2 + 2 * count + curved.repeat(len(_WAVES))
        return lines, of_line, np.hstack([lines, waves]), np.append(of_line + count, of_wave)

    def scaled(self, values: Singles) -> tuple[Floats, Floats]:
        """The same two, times their sizes."""
        points, of_point, basis, of_basis = self.bases(values)
        return points * np.exp(self.logs[of_point]), basis * np.exp(self.logs[of_basis])

    def between(self, values: Singles, centres: Singles) -> Floats:
        """rows × centres."""
        (points, basis), (others, other_basis) = self.scaled(values), self.scaled(centres)
        found = basis @ other_basis.T + 1
        for start in range(0, len(values), _SLAB):
            part = slice(start, start + _SLAB)
            found[part] += np.exp(2 * self.logs[1]) * _matern(points[part], others)[0]
        return found

    def own(self, values: Singles) -> Floats:
        """Each row's variance."""
        return np.asarray(
            np.square(self.scaled(values)[1]).sum(axis=1) + 1 + np.exp(2 * self.logs[1])
        )


def _matern(points: Floats, others: Floats) -> tuple[Floats, Floats]:
    """(1 + r) exp(−r) and exp(−r), for the distances r."""
    r = np.c_[points, np.vecdot(points, points), np.ones(len(points))] @ (
        np.c_[-2 * others, np.ones(len(others)), np.vecdot(others, others)].T
    )
    np.sqrt(r.clip(0, 900, out=r), out=r)
    decay = np.exp(-r)
    r += 1
    r *= decay
    return r, decay


def _inverse(matrix: Floats) -> tuple[Floats, float]:
    """The inverse of a positive definite matrix, which is overwritten, and half its log det."""
    from scipy.linalg import cholesky, lapack

    root = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    half_log_det = float(np.log(root.diagonal()).sum())
    lower = lapack.dpotri(root, lower=True, overwrite_c=True)[0]
    whole = lower + lower.T
    whole.flat[:: len(whole) + 1] /= 2
    return whole, half_log_det


@dataclass(frozen=True)
class Tuned:
    """A covariance, its place in the prior, and the negative log posterior there."""

    covariance: Covariance
    place: Floats
    loss: float


def tune(
    examples: Examples,
    targets: Floats,
    steps: int,
    start: Tuned | None = None,
    noise: Floats | None = None,
) -> Tuned:
    """The most probable covariance for rows × targets of variance about 1."""
    from scipy.linalg import block_diag
    from scipy.optimize import minimize

    count, columns, (n, outputs) = len(examples.owner), examples.owner.max() + 1, targets.shape
    shared = np.hstack([np.ones((count, 1)), np.eye(columns)[examples.owner], np.eye(count)])
    shared *= _PRIOR.repeat([1, columns, count])
    to_logs = block_diag(2.0, 1.0, shared, shared, shared)
    prior_mean = np.log(np.append([0.4, 0.7], _USUAL.repeat(count) / np.sqrt(count)))
    if start:
        form = start.covariance
    else:
        distinct = (np.diff(np.sort(examples.values, axis=0), axis=0) > 0).sum(axis=0)
        form = Covariance(examples.levels, (distinct > 1) & (examples.levels == 0), prior_mean)
    points, of_point, basis, of_basis = form.bases(examples.values)
    noise = np.ones(n) if noise is None else noise

    def loss(place: Floats) -> tuple[float, Floats]:
        progress.step()
        logs = (prior_mean + to_logs @ place).clip(-12, 4)
        u, phi = points * np.exp(logs[of_point]), basis * np.exp(logs[of_basis])
        (near, decay), height = _matern(u, u), np.exp(2 * logs[1])
        matrix = phi @ phi.T
        matrix += height * near + 1
        matrix.flat[:: n + 1] += (np.exp(2 * logs[0]) + _LEAST_NOISE) * noise
        slope, half_log_det = _inverse(matrix)
        alpha = slope @ targets
        slope -= alpha @ (alpha.T / outputs)  # of the loss in the matrix, times 2 / outputs
        decay *= slope
        by_point = np.vecdot(u.T, (decay @ u).T - u.T * decay.sum(axis=1)) * 2 * height
        gradient = np.bincount(of_point, by_point, len(logs))
        gradient += np.bincount(of_basis, np.vecdot(phi.T, phi.T @ slope), len(logs))
        gradient[:2] = (
            np.exp(2 * logs[0]) * (slope.diagonal() @ noise),
            height * np.vdot(slope, near),
        )
        value = outputs * half_log_det + np.vdot(alpha, targets) / 2 + place @ place / 2
        return float(value), outputs * gradient @ to_logs + place

    # The likelihood curves most in the sizes that many features share, so those take short steps.
    curvature = (to_logs**2).sum(axis=0) * np.append([n, 30], np.full(len(to_logs.T) - 2, 3))
    stride = 1 / np.sqrt(1 + curvature)

    def scaled(strides: Floats) -> tuple[float, Floats]:
        value, gradient = loss(strides * stride)
        return value, gradient * stride

    first = start.place if start else np.zeros(to_logs.shape[1])
    options = {"maxfun": steps, "maxiter": steps, "ftol": 1e-5, "maxcor": 30}
    found = minimize(scaled, first / stride, jac=True, method="L-BFGS-B", options=options)
    place = found.x * stride
    logs = (prior_mean + to_logs @ place).clip(-12, 4)
    return Tuned(replace(form, logs=logs), place, float(found.fun))


@dataclass(frozen=True)
class Process:
    """A sum of covariances with some rows, the centres."""

    covariance: Covariance
    centres: Singles
    coefficients: Floats  # centres × targets

    def __call__(self, values: Singles) -> Floats:
        """rows × targets."""
        others, basis = self.covariance.scaled(self.centres)
        additive, constant = basis.T @ self.coefficients, self.coefficients.sum(axis=0)
        points, basis = self.covariance.scaled(values)
        parts = np.array_split(points, 1 + len(points) // _SLAB)
        near = np.vstack([_matern(part, others)[0] @ self.coefficients for part in parts])
        return np.asarray(constant + basis @ additive + np.exp(2 * self.covariance.logs[1]) * near)


def regress(
    covariance: Covariance, examples: Examples, targets: Floats, scored: int, share: float = 1.0
) -> tuple[Process, Floats]:
    """The posterior mean, and its value at each of the first rows had its group been out."""
    progress.step()
    weights = examples.weights
    precisions = weights * weights.sum() / (weights @ weights) / covariance.noise
    if len(examples) > share * _EXACT_ROWS:
        centres = int(share * _CENTRES)
        return _through_centres(covariance, examples, targets, precisions, centres, scored)
    matrix = covariance.between(examples.values, examples.values)
    matrix.flat[:: len(matrix) + 1] += 1 / precisions
    inverse = _inverse(matrix)[0]
    coefficients = inverse @ targets
    errors = coefficients / inverse.diagonal()[:, None]
    for rows in _shared(examples.groups):
        errors[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], coefficients[rows])
    return Process(covariance, examples.values, coefficients), (targets - errors)[:scored]


def _through_centres(
    covariance: Covariance,
    examples: Examples,
    targets: Floats,
    precisions: Floats,
    count: int,
    scored: int,
) -> tuple[Process, Floats]:
    """The same in linear time, as a ridge regression on the covariances with the first rows."""
    from scipy.linalg import cho_factor, cho_solve

    centres, folds = examples.values[:count], examples.folds(_FOLDS, generator(None))
    grams, sums = np.zeros((_FOLDS, count, count)), np.zeros((_FOLDS, count, targets.shape[1]))
    for fold in range(_FOLDS):
        rows = np.flatnonzero(folds == fold)
        for part in np.array_split(rows, 1 + len(rows) // _GRAM_ROWS):
            progress.step()
            roots = np.sqrt(precisions[part, None])
            basis = covariance.between(examples.values[part], centres)
            basis *= roots
            grams[fold] += basis.T @ basis
            sums[fold] += basis.T @ (roots * targets[part])
    gram, total = grams.sum(axis=0) + covariance.between(centres, centres), sums.sum(axis=0)
    gram.flat[:: count + 1] *= 1 + _JITTER

    def solved(matrix: Floats, right: Floats) -> Process:
        factor = cho_factor(matrix.T, lower=True, check_finite=False)
        return Process(covariance, centres, cho_solve(factor, right, check_finite=False))

    held_out = np.empty(targets[:scored].shape)
    for fold in range(_FOLDS):
        rows = np.flatnonzero(folds[:scored] == fold)
        held_out[rows] = solved(gram - grams[fold], total - sums[fold])(examples.values[rows])
    return solved(gram, total), held_out


@dataclass(frozen=True)
class Doubt:
    """The log of the sd that the process gives a new y, knowing the rows at a few centres.

    It is large where those rows are sparse, and grows beyond them.
    """

    covariance: Covariance
    centres: Singles
    inverse_root: Floats

    @staticmethod
    def of(covariance: Covariance, examples: Examples, count: int) -> tuple["Doubt", Floats]:
        """With the first rows as centres; and its value at each row, had its group been out."""
        from scipy.linalg import cholesky, lapack

        centres, groups = examples.values[:count], examples.groups[:count]
        matrix = covariance.between(centres, centres) + covariance.noise * np.eye(len(centres))
        inverse_root = lapack.dtrtri(cholesky(matrix, lower=True), lower=True)[0]
        doubt, inverse = Doubt(covariance, centres, inverse_root), inverse_root.T @ inverse_root
        variances = 1 / inverse.diagonal()
        for rows in _shared(groups):
            variances[rows] = np.linalg.inv(inverse[np.ix_(rows, rows)]).diagonal()
        return doubt, np.append(np.log(variances) / 2, doubt(examples.values[count:]))

    def __call__(self, values: Singles) -> Floats:
        from scipy.linalg import blas

        found = self.covariance.own(values)
        for start in range(0, len(values), _GRAM_ROWS):
            part = slice(start, start + _GRAM_ROWS)
            between = self.covariance.between(values[part], self.centres)
            known = blas.dtrmm(1.0, self.inverse_root, between.T, lower=True, overwrite_b=True)
            found[part] -= np.vecdot(known.T, known.T)
        return np.asarray(np.log(np.maximum(found, 0) + self.covariance.noise) / 2)


def _shared(groups: Ints) -> list[Ints]:
    """The rows of each group that has several."""
    return [np.flatnonzero(groups == group) for group in np.flatnonzero(np.bincount(groups) > 1)]
