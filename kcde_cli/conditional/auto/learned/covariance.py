"""The covariance of a Gaussian process in the features, and the choice of its sizes.

It is a sum of terms. Each feature alone has a line and a few waves, or an effect for each level:
that is an additive model. A Matérn 3/2 term, with a length for each feature, finds interactions.
A rich covariance can also turn that term's axes, and has a rough term with lengths of its own.
A prior ties the sizes together, so that few rows or many columns do not overfit them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kcde_cli import progress
from kcde_cli.arrays import Floats, Ints, Mask
from kcde_cli.conditional.auto.learned.features import Examples, Singles

_WAVES = np.arange(1, 17)
_WAVE_REACH = 2.0  # the waves are cosines over so many sd on either side, and flat beyond
# The prior of the log sizes is normal. These are its medians and sds for the noise and the two
# heights; then the medians, times √features, of the four sizes that each feature has.
_HEIGHTS, _HEIGHT_SDS = (0.4, 0.7, 0.2), (2.0, 1.0, 1.5)
_USUAL = (0.5, 1.0, 0.3, 0.1)
_SHARED_SDS = np.array(
    [1.0, 0.6, 0.8]
)  # of the part that all share, that a column's do, and its own
# Of a further part that a column's sizes share. The rough term's stay free to find what is left.
_RELEVANCE_SDS = np.array([0.8, 0, 0.8, 0.8])
_ROWS_A_COLUMN = 4.0  # with so few, those variances are halved
_TURN_SD = 0.55  # of the change in an axis of length 1
_LEAST_LOG, _MOST_LOG = -12.0, 5.5
_JITTER = 1e-8  # of a row's variance is added to it, or the factorisation could fail
# Of the sum of the rows' variances. With more noise, single precision is enough for the search.
_AMPLE_NOISE = 1e-6
_TIP = 1e-6  # is added to the rough term's squared distances, which rounds its peak
_BLOCK_ROWS = 1000  # the likelihood of more rows is that of blocks of near ones
_SLAB = 64  # rows, whose covariances with all centres stay in the processor's cache
_FIRST = len(_HEIGHTS)


@dataclass(frozen=True)
class Bases:
    """Rows as each term sees them, before or after its sizes are applied."""

    smooth: Floats
    rough: Floats
    additive: Floats

    def __getitem__(self, rows: Ints | slice) -> "Bases":
        return Bases(self.smooth[rows], self.rough[rows], self.additive[rows])


@dataclass(frozen=True)
class Covariance:
    """Its sizes are for a target of variance 1.

    Attributes:
        levels: as in `Features`.
        curved: which features get waves.
        logs: the log sds of the noise, the smooth term and the rough term. Then come four runs
            over the features: the log inverse lengths of those two terms, and the log sds of the
            lines and of the waves.
        turn: mixes the smooth term's axes. It is None unless the covariance is rich.
    """

    levels: Ints
    curved: Mask
    logs: Floats
    turn: Floats | None = None

    @property
    def noise(self) -> float:
        return float(np.exp(2 * self.logs[0]))

    @property
    def heights(self) -> Floats:
        """The variances of the smooth term and, if there is one, of the rough term."""
        return np.exp(2 * self.logs[1 : 2 if self.turn is None else 3])

    @property
    def inverse_lengths(self) -> Floats:
        """Of the smooth term, for each feature."""
        return np.exp(self.logs[_FIRST:][: len(self.levels)])

    @cached_property
    def places(self) -> tuple[Ints, Ints, Ints]:
        """The entry of `logs` that sizes each column of the three `Bases`."""
        count, many = len(self.levels), np.flatnonzero(self.levels)
        lines = _FIRST + np.append(np.flatnonzero(self.levels == 0), many.repeat(self.levels[many]))
        waves = _FIRST + 3 * count + np.flatnonzero(self.curved).repeat(len(_WAVES))
        return lines, lines + count, np.append(lines + 2 * count, waves)

    def bases(self, values: Singles) -> Bases:
        """Before the sizes are applied."""
        marks = [values[:, [j]] == np.arange(self.levels[j]) for j in np.flatnonzero(self.levels)]
        lines = np.hstack([values[:, self.levels == 0], *marks], dtype=float)
        shares = (values[:, self.curved] / _WAVE_REACH).clip(-1, 1) / 2 + 0.5
        waves = np.cos(shares[:, :, None] * (np.pi * _WAVES).astype(np.float32)) / _WAVES
        return Bases(lines, lines, np.hstack([lines, waves.reshape(len(values), -1)]))

    def sized(self, bases: Bases) -> Bases:
        smooth, rough, additive = (np.exp(self.logs[places]) for places in self.places)
        turned = bases.smooth * smooth
        if self.turn is not None:  # the marks of many levels come last, and are not turned
            turned[:, : len(self.turn)] = turned[:, : len(self.turn)] @ self.turn
        return Bases(turned, bases.rough * rough, bases.additive * additive)

    def at(self, values: Singles) -> Bases:
        return self.sized(self.bases(values))

    def local(self, rows: Bases, centres: Bases, then: Floats | None = None) -> Floats:
        """The smooth and rough terms, as rows × centres; times `then`, if it is given."""
        found = np.empty((len(rows.smooth), len(centres.smooth) if then is None else then.shape[1]))
        pairs = [_paired(rows.smooth, centres.smooth), _paired(rows.rough, centres.rough)]
        for start in range(0, len(found), _SLAB):
            part = slice(start, start + _SLAB)
            total, *others = (
                term(left[part] @ right, height)[0]
                for term, height, (left, right) in zip(_TERMS, self.heights, pairs, strict=False)
            )
            for other in others:
                total += other
            found[part] = total if then is None else total @ then
        return found

    def between(self, rows: Bases, centres: Bases) -> Floats:
        """rows × centres."""
        found = self.local(rows, centres)
        found += rows.additive @ centres.additive.T
        found += 1
        return found

    def own(self, rows: Bases) -> Floats:
        """Each row's variance."""
        return np.asarray(np.vecdot(rows.additive, rows.additive) + 1 + self.heights.sum())


def _paired(points: Floats, others: Floats) -> tuple[Floats, Floats]:
    """Two matrices whose product is the squared distances."""
    left = np.c_[points, np.vecdot(points, points), np.ones(len(points))]
    return left, np.c_[-2 * others, np.ones(len(others)), np.vecdot(others, others) + _TIP].T


def _decay(squares: Floats, height: float) -> tuple[Floats, Floats]:
    """The distances r, in place of their squares, and height × exp(−r)."""
    r = np.sqrt(squares.clip(_TIP / 2, 900, out=squares), out=squares)  # tiny numbers are slow
    decay = float(np.log(height)) - r
    return r, np.exp(decay, out=decay)


def _smooth(squares: Floats, height: float) -> tuple[Floats, Floats]:
    """height × (1 + r) exp(−r), and its fall with r²/2."""
    r, decay = _decay(squares, height)
    r += 1
    r *= decay
    return r, decay


def _rough(squares: Floats, height: float) -> tuple[Floats, Floats]:
    """height × exp(−r), and its fall with r²/2."""
    r, decay = _decay(squares, height)
    return decay, np.divide(decay, r, out=r)


_TERMS = (_smooth, _rough)


def inverted(matrix: Floats, noise: Floats | float) -> tuple[Floats, float]:
    """The inverse of a covariance matrix with noise, and half its log det. It is overwritten."""
    from scipy.linalg import cholesky, get_lapack_funcs

    np.fill_diagonal(matrix, matrix.diagonal() * (1 + _JITTER) + noise)
    root = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    half_log_det = float(np.log(root.diagonal(), dtype=float).sum())
    lower = get_lapack_funcs("potri", [root])(root, lower=True, overwrite_c=True)[0]
    whole = np.add(lower.T, lower, order="C")
    np.fill_diagonal(whole, lower.diagonal())
    return whole, half_log_det


@dataclass(frozen=True)
class Tuned:
    """A covariance, its place under a standard normal prior, and the negative log posterior."""

    covariance: Covariance
    place: Floats
    loss: float

    @property
    def freedom(self) -> float:
        """About how many parameters the rows have set, by MacKay's (1992) identity."""
        return float(np.minimum(self.place**2, 1).sum())


def tune(
    rows: Examples,
    targets: Floats,
    steps: int,
    start: Tuned | None = None,
    rich: bool = False,
    noise: Floats | None = None,
) -> Tuned:
    """The most probable covariance for rows × targets of variance about 1.

    `noise` is each row's multiple of the noise's variance. The rows' weights play no part.
    """
    from scipy.linalg import block_diag
    from scipy.optimize import minimize

    count, columns, n = len(rows.owner), rows.owner.max() + 1, len(rows)
    shared = np.hstack([np.ones((count, 1)), np.eye(columns)[rows.owner], np.eye(count)])
    # The most probable sizes overfit if columns are many for the rows, so they may differ less.
    room = 1 / np.sqrt(1 + _ROWS_A_COLUMN * columns / n)
    shared *= (_SHARED_SDS * [1, room, room]).repeat([1, columns, count])
    to_logs = block_diag(*_HEIGHT_SDS, *[shared] * len(_USUAL))
    relevance = np.kron(room * _RELEVANCE_SDS[:, None], np.eye(columns)[rows.owner])
    to_logs = np.hstack([to_logs, np.pad(relevance, [(_FIRST, 0), (0, 0)])])
    medians = np.log(np.append(_HEIGHTS, np.repeat(_USUAL, count) / np.sqrt(count)))
    sizes, axes = to_logs.shape[1], rich * int((rows.levels == 0).sum())
    turn_sd = room * _TURN_SD / np.sqrt(max(axes, 1))
    distinct = 1 + (np.diff(np.sort(rows.values, axis=0), axis=0) > 0).sum(axis=0)
    form = Covariance(rows.levels, (distinct > 2) & (rows.levels == 0), medians)

    def covariance_at(place: Floats) -> Covariance:
        logs = (medians + to_logs @ place[:sizes]).clip(_LEAST_LOG, _MOST_LOG)
        turn = np.eye(axes) + turn_sd * place[sizes:].reshape(axes, axes)
        return replace(form, logs=logs, turn=turn if rich else None)

    first = np.pad(start.place if start else np.zeros(sizes), (0, axes**2))
    bases, noise = form.bases(rows.values), np.ones(n) if noise is None else noise
    parts = _blocks(covariance_at(first).sized(bases).smooth, np.arange(n))
    blocks = [(bases[block], targets[block], noise[block]) for block in parts]
    # The likelihood curves most in the sizes that many features share, so those take short steps.
    curvature = (to_logs**2).sum(axis=0) * np.append([n, 30], np.full(sizes - 2, 3))
    stride = 1 / np.sqrt(1 + np.append(curvature, np.full(axes**2, 30 * turn_sd**2)))

    def loss(strides: Floats) -> tuple[float, Floats]:
        progress.step()
        place = strides * stride
        covariance = covariance_at(place)
        try:
            found = [_likelihood(covariance, *block) for block in blocks]
        except np.linalg.LinAlgError:  # a step too far, which the search takes back
            return 1e3 * targets.size, strides
        value, by_logs, by_turn = (sum(part) for part in zip(*found, strict=True))
        slope = np.append(by_logs @ to_logs, turn_sd * by_turn) + place
        return value + place @ place / 2, slope * stride

    options = {"maxfun": steps, "maxiter": steps, "ftol": 1e-5, "maxcor": 30}
    best = minimize(loss, first / stride, jac=True, method="L-BFGS-B", options=options)
    return Tuned(covariance_at(best.x * stride), best.x * stride, float(best.fun))


def _blocks(points: Floats, rows: Ints) -> list[Ints]:
    """The rows, halved along their longest axis until the parts are small."""
    if len(rows) <= _BLOCK_ROWS:
        return [rows]
    centred = points[rows] - points[rows].mean(axis=0)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    halves = np.array_split(rows[np.argsort(centred @ axis, kind="stable")], 2)
    return [block for half in halves for block in _blocks(points, half)]


def _likelihood(
    covariance: Covariance, bases: Bases, targets: Floats, noise: Floats
) -> tuple[float, Floats, Floats]:
    """The negative log-likelihood, and its slopes in `logs` and in `turn`."""
    sized, outputs, turn = covariance.sized(bases), targets.shape[1], covariance.turn
    noise = covariance.noise * noise
    ample = noise.min() > _AMPLE_NOISE * covariance.own(sized).sum()
    kind: Any = np.float32 if ample else np.float64
    phi, terms = sized.additive.astype(kind, copy=False), []
    matrix = phi @ phi.T
    matrix += 1
    parts = zip(_TERMS, covariance.heights, (sized.smooth, sized.rough), strict=False)
    for term, height, points in parts:
        values, fall = term(np.matmul(*_paired(points, points)).astype(kind, copy=False), height)
        terms.append((values, fall, points.astype(kind)))
        matrix += values
    slope, half_log_det = inverted(matrix, noise)
    alpha = slope @ targets.astype(kind)
    slope -= np.dot(alpha, alpha.T / outputs)  # of the loss in the matrix, times 2 / outputs

    count, by_turn = len(covariance.logs), np.empty(0)
    by_additive = np.vecdot(phi.T, phi.T @ slope)
    by_logs = np.bincount(covariance.places[2], by_additive, count).astype(float)
    by_logs[0] = slope.diagonal() @ noise
    for k, (values, fall, points) in enumerate(terms):
        by_logs[1 + k] = np.vdot(slope, values)
        fall *= slope
        by_points = fall @ points - points * fall.sum(axis=1)[:, None]
        if k == 0 and turn is not None:
            points, axes = bases.smooth * np.exp(covariance.logs[covariance.places[0]]), len(turn)
            by_turn = (points[:, :axes].T @ by_points[:, :axes]).ravel()
            by_points[:, :axes] = by_points[:, :axes] @ turn.T
        by_logs += np.bincount(covariance.places[k], np.vecdot(points.T, by_points.T), count)
    value = outputs * half_log_det + np.vdot(alpha, targets) / 2
    return float(value), outputs * by_logs, outputs * by_turn
