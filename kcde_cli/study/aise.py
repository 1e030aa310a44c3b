"""The squared error of a conditional estimate, integrated over y and averaged over the sample's x.

The thesis's (3.1) is AISE = Δ/n Σᵢ Σⱼ [f̂(y′ⱼ | xᵢ) − f(y′ⱼ | xᵢ)]², with y′ a grid and Δ its step.
Unless a config gives that grid, the sum over j is an integral over all of y. Values that have a
probability of their own, in the model or in the estimate, add the squared errors of those.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.conditional.estimator import Estimator
from kcde_cli.conditional.law import Law
from kcde_cli.conditional.sums.choice import lattice_pays
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.models.conditional import ConditionalModel, on_grid
from kcde_cli.models.quadrature import Rule, edges_around, integrate
from kcde_cli.numerics.bands import squared_distances, within_reach
from kcde_cli.numerics.settings import unbuffered

_MAX_NUMBERS = 2**23  # in the kernel sums at targets × bandwidths × nodes
_COPIES = 16  # of its result, that a model's pdf may hold at once
_MAX_POINTS = 2**16  # at which a law is evaluated at once
_BLOCK = 256  # rows that are added to the kernel sums at once
_MOST_TARGETS, _SKETCH_TARGETS = 5000, 250  # values of x at which the error is taken
_PANEL, _REACH = 8, 3  # a first panel's width, and how far from a row they go, in sds of the kernel
_SPAN = 4  # the largest ratio of bandwidths that share a rule
# A rule is fitted to the loss at both ends of that span, which may be many times the least.
_RULE_TOLERANCE, _SKETCH_TOLERANCE = 2e-4, 2e-3
_JUMP_CUTS = 16  # of each first panel, in a rule for a kernel that jumps
_MOST_COUNTS = 10_000  # that are summed, beyond those that the model lists


class Aise:
    """The loss of one sample. A `sketch` of an integral is only good for finding its minimum."""

    def __init__(self, model: ConditionalModel, rows: Floats, sketch: bool = False) -> None:
        self._model, self._grid = model, model.asked_grid()
        self._x, self._y = rows[np.argsort(rows[:, 0])].T.copy()
        self._sketch = sketch
        most = _SKETCH_TARGETS if sketch and not self._grid else _MOST_TARGETS
        self._targets, self._shares = _targets(self._x, most)
        self._at = self._x[self._targets]
        self._rules: dict[tuple[ConditionalKernel, float], Rule] = {}
        # What an estimate with no atoms loses on the model's.
        self._missed = self._errors(model.probability, None, np.unique(model.atoms)).sum()

    def of(self, estimate: Law) -> float:
        """The loss of any estimate from this sample."""
        if isinstance(estimate.density, Estimator):
            plain = estimate.density
            return self.at(plain.kernel, *plain.bandwidth)["ise"]
        atoms = np.union1d(self._model.atoms, estimate.atoms)
        if estimate.kind == "count":
            atoms = np.union1d(atoms, np.arange(min(2 * self._y.max() + 10, _MOST_COUNTS)))
        density = estimate.pdf if estimate.kind == "continuous" else None
        rest = self._integral(partial(self._errors, self._model.pdf, density), self._y.std())
        return rest + float(self._errors(self._model.probability, estimate.pmf, atoms).sum())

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

    def _integral(self, errors: Callable[[Floats], Floats], sd: float) -> float:
        """For an estimate that is no rougher than a kernel of this sd."""
        if self._grid:
            return float(errors(self._grid.nodes) @ self._grid.weights)
        return integrate(errors, self._edges(sd))[0]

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

    def _edges(self, sd: float) -> Floats:
        """Panels that show each row's kernel, and the true density."""
        sd = sd or 1.0  # a small sample of counts may have one value
        near = [edges_around(self._y + side * sd, _PANEL * sd) for side in (-_REACH, _REACH)]
        peaks = self._model.edges(self._y[self._targets], self._at)
        return np.unique(np.concatenate([*near, peaks]))

    def _errors(
        self, truth: Callable[..., Floats], estimate: Callable[..., Floats] | None, y: Floats
    ) -> Floats:
        """The mean squared error at each y. No estimate stands for one of zero."""
        means, most = np.empty(len(y)), _MAX_POINTS // len(self._at)
        for start in range(0, len(y), most):
            part = y[start : start + most]
            errors = on_grid(truth, part, self._at)
            if estimate:
                values = estimate(np.tile(part, len(self._at)), self._at.repeat(len(part))[:, None])
                errors = errors - np.where(np.isinf(values), 0, values).reshape(errors.shape)
            means[start : start + most] = self._shares @ np.square(errors)
        return means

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


def _targets(x: Floats, most: int) -> tuple[Ints, Floats]:
    """The sorted rows at which the error is taken, and the share that each stands for.

    Many rows are cut into runs. A run is short in x too, as errors are greatest where x is sparse.
    """
    cuts = np.arange(len(x) + 1)
    if len(x) > most:
        by_value = np.searchsorted(x, np.linspace(x[0], x[-1], most // 2))
        cuts = np.union1d(np.linspace(0, len(x), most // 2).astype(int), by_value)
    return (cuts[:-1] + cuts[1:]) // 2, np.diff(cuts) / len(x)
