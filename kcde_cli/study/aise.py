"""The loss for one numeric x, where the estimator (1.6) is scored at many bandwidths at once."""

from functools import partial

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.conditional.estimator import Estimator
from kcde_cli.conditional.law import Law
from kcde_cli.conditional.sums.choice import lattice_pays
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.models.conditional import ConditionalModel, on_grid
from kcde_cli.models.quadrature import Rule, integrate
from kcde_cli.numerics.bands import squared_distances, within_reach
from kcde_cli.numerics.settings import unbuffered
from kcde_cli.study.squared_error import SquaredError

_MAX_NUMBERS = 2**23  # in the kernel sums at targets × bandwidths × nodes
_COPIES = 16  # of its result, that a model's pdf may hold at once
_BLOCK = 256  # rows that are added to the kernel sums at once
_MOST_TARGETS, _SKETCH_TARGETS = 5000, 250  # values of x at which the error is taken
_SPAN = 4  # the largest ratio of bandwidths that share a rule
# A rule is fitted to the loss at both ends of that span, which may be many times the least.
_RULE_TOLERANCE, _SKETCH_TOLERANCE = 2e-4, 2e-3
_JUMP_CUTS = 16  # of each first panel, in a rule for a kernel that jumps


class Aise(SquaredError):
    """The loss of one sample. A `sketch` of an integral is only good for finding its minimum."""

    def __init__(self, model: ConditionalModel, rows: Floats, sketch: bool = False) -> None:
        rows = rows[np.argsort(rows[:, 0])]
        self._x, self._sketch = rows[:, 0].copy(), sketch
        most = _SKETCH_TARGETS if sketch and not model.asked_grid() else _MOST_TARGETS
        super().__init__(model, rows, rows[:, :1], *spread_targets(self._x, most))
        self._rules: dict[tuple[ConditionalKernel, float], Rule] = {}

    def of(self, estimate: Law) -> float:
        """The loss of any estimate from this sample."""
        if isinstance(estimate.density, Estimator):
            plain = estimate.density
            return self.at(plain.kernel, *plain.bandwidth)["ise"]
        return super().of(estimate)

    def at(self, kernel: ConditionalKernel, a: float, b: float) -> dict[str, float]:
        """The bandwidths, with the loss of the estimator (1.6) that uses them."""
        errors = partial(self._kernel_errors, kernel, np.array([a]), np.array([b]))
        ise = self._integral(lambda y: errors(y)[0, 0], b * kernel.sd) + self._missed
        return {"a": float(a), "b": float(b), "ise": float(ise)}

    def surface(self, kernel: ConditionalKernel, a: Floats, b: Floats | None) -> Floats:
        """The loss at every (a[i], b[j]) or, without `b`, at every (a[i], a[i]). Both sorted."""
        widths = a if b is None else b
        if not (self._grid or self._sketch) and widths[-1] > _SPAN * widths[0]:
            parts = np.split(widths, [np.searchsorted(widths, _SPAN * widths[0])])
            pairs = [(part, None) if b is None else (a, part) for part in parts]
            return np.hstack([self.surface(kernel, *pair) for pair in pairs])
        central = np.sqrt(widths[0] * widths[-1] / _SPAN)
        nodes, weights = self._grid or self._rule(kernel, a[len(a) // 2], max(widths[0], central))
        losses = self._kernel_errors(kernel, a, b, nodes) @ weights + self._missed
        return np.asarray(losses[:, 0] if b is None else losses)

    def _rule(self, kernel: ConditionalKernel, a: float, b: float) -> Rule:
        """Nodes for b and the bandwidths above it. A search keeps them, so its loss is smooth."""
        b = 2.0 ** round(float(np.log2(b * kernel.sd))) / kernel.sd
        if (kernel, b) not in self._rules:
            errors = partial(self._kernel_errors, kernel, np.array([a]), np.array([b, _SPAN * b]))
            edges = self._edges(b * kernel.sd)
            if kernel.jumps:  # the jumps move with b, so no halving can find them all
                places = np.arange(len(edges))
                edges = np.interp(np.arange(0, places[-1] + 1e-9, 1 / _JUMP_CUTS), places, edges)
            tolerance = _SKETCH_TOLERANCE if self._sketch else _RULE_TOLERANCE
            _, self._rules[kernel, b] = integrate(lambda y: errors(y)[0].sum(0), edges, tolerance)
        return self._rules[kernel, b]

    @unbuffered
    def _kernel_errors(
        self, kernel: ConditionalKernel, a: Floats, b: Floats | None, y: Floats
    ) -> Floats:
        """The same for the estimator (1.6), as a × b × y.

        The Gaussian weights have low rank, which makes the error a small quadratic form:
        exp(−(s − t)²/2) ∝ Σ exp(−(s − g)²) exp(−(t − g)²), to 2e-7, over g in steps of 0.55.
        """
        factored = lattice_pays(kernel, len(self._lattice(a[0])[1]), len(self._at))
        sides = [(*self._lattice(h), 0.5**0.5) if factored else (self._x, self._at, h) for h in a]
        size = sum(len(centres) + _BLOCK for _, centres, _ in sides) * (1 if b is None else len(b))
        size += _COPIES * len(self._at)
        errors = []
        for part in np.array_split(y, min(len(y), 1 + len(y) * size // _MAX_NUMBERS)):
            truth = on_grid(self._model.pdf, part, self._at)
            found, squares = [], self._shares @ np.square(truth)
            totals = self._sums(kernel, sides, a if b is None else b, b is None, part)
            for (rows, centres, _), (mass, sums) in zip(sides, totals, strict=True):
                if factored:
                    reads = np.exp(-squared_distances(rows[self._targets], centres).clip(0, 100))
                    reads /= (reads @ mass)[:, None]
                    weighted = reads.T * self._shares
                    form = (weighted @ reads @ sums.reshape(len(sums), -1)).reshape(sums.shape)
                    form -= 2 * (weighted @ truth)[:, None]
                    found.append(np.einsum("lbg,lbg->bg", sums, form) + squares)
                else:
                    sums /= mass[:, None, None]
                    sums -= truth[:, None]
                    found.append(np.tensordot(self._shares, np.square(sums, out=sums), 1))
            errors.append(found)
        return np.concatenate(errors, axis=2)

    def _sums(
        self,
        kernel: ConditionalKernel,
        sides: list[tuple[Floats, Floats, float]],
        b: Floats,
        paired: bool,
        y: Floats,
    ) -> list[tuple[Floats, Floats]]:
        """For each side (the rows' places, centres, a): Σⱼ K at each centre, and Σⱼ K K_b(y − yⱼ).

        If `paired`, each side takes only its own b.
        """
        shape = (1 if paired else len(b), len(y))
        totals = [(np.zeros(len(at)), np.zeros((len(at), *shape))) for _, at, _ in sides]
        for start in range(0, len(self._x), _BLOCK):
            block = slice(start, start + _BLOCK)
            bumps = kernel.at_square(squared_distances(self._y[block], y)[:, None], b[:, None])
            bumps /= b[:, None]
            for i, ((rows, centres, a), (mass, sums)) in enumerate(zip(sides, totals, strict=True)):
                first, last = within_reach(rows[block][[0, -1]], centres, kernel.radius * a)
                near = slice(first[0], last[1])
                weights = kernel.at_square(squared_distances(centres[near], rows[block]), a)
                mass[near] += weights.sum(axis=1)
                sources = bumps[:, i] if paired else bumps.reshape(len(bumps), -1)
                sums[near] += (weights @ sources).reshape(-1, *shape)
        return totals

    def _lattice(self, a: float) -> tuple[Floats, Floats]:
        """The rows in bandwidths, with wide gaps narrowed, and the lattice that spans them."""
        rows = np.append(0, np.cumsum(np.minimum(np.diff(self._x) / a, 9)))
        return rows, np.arange(-3, rows[-1] + 3.5, 0.55)


def spread_targets(x: Floats, most: int) -> tuple[Ints, Floats]:
    """The sorted rows at which the error is taken, and the share that each stands for.

    Many rows are cut into runs. A run is short in x too, as errors are greatest where x is sparse.
    """
    cuts = np.arange(len(x) + 1)
    if len(x) > most:
        by_value = np.searchsorted(x, np.linspace(x[0], x[-1], most // 2))
        cuts = np.union1d(np.linspace(0, len(x), most // 2).astype(int), by_value)
    return (cuts[:-1] + cuts[1:]) // 2, np.diff(cuts) / len(x)
