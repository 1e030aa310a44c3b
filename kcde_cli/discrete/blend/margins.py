"""One column's smoothed margin g, and the kernels that leave g unchanged.

A law is a vector of masses on the runs of the support. Each estimate is held as an array of laws,
(observed runs + 1) × runs: row v is fitted without one observation of run v, and the last row is
fitted to all the data. So leave-one-out cross-validation costs the same for any n.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.discrete.blend import weights
from kcde_cli.discrete.blend.scale import CountScale, moments
from kcde_cli.discrete.table import distinct
from kcde_cli.kernels.discrete import Binomial
from kcde_cli.kernels.support import CountBounds, Support

# Cross-validation tends to follow the noise, so the gap between a candidate's in-sample and
# leave-one-out fit is charged this many times.
CAUTION = 1.2
WIDTHS = (0.7, 0.35, 0.175)  # of the noise, in standard deviations; always tried
NARROWEST = 0.005  # about the spacing of the runs, when a wide range is cut into them
_LATTICE = 0.8  # spacing, in widths, of the points whose sum replaces the integral over the noise
_NEAR = np.arange(-5, 6)  # lattice points around a score: the noise is cut at four widths
_OUTSIDE_BOX = (
    0.02  # height of the flat reference outside the observed range; 0 would trap its mass
)
_BINOMIAL_H = 0.1  # the kernel's spread hardly changes with h, and lscv mostly picks a small one
_ROWS_PER_SD = 3  # that kernel is about one count wide; with fewer rows, each would be a peak

RAW = "the observed frequencies"
POISSON = "a Poisson law"
HURDLE = "the observed zeros with a law for the rest"
GEOMETRIC = "a geometric law"
MOMENTS = "a law with the data's mean and variance"
BINOMIAL = "the binomial kernel"
WITHIN = "a kernel within the observed range"
# The prior odds of the candidates for a margin of counts. Small samples favour the stiff ones.
PRIOR = {BINOMIAL: 2.0, POISSON: 1.0, GEOMETRIC: 1.0, HURDLE: 1.0, MOMENTS: 1.0, WITHIN: 0.5}
FLEXIBLE = 0.1  # the odds of the frequencies, and of each other kernel
# These serve small samples. Where their weight by likelihood is low, they would only add noise.
_OPTIONAL = (POISSON, GEOMETRIC, HURDLE, BINOMIAL)
_PLAUSIBLE = 0.1


@dataclass(frozen=True)
class Transitions:
    """A kernel: where the mass of an observed run (a column) goes."""

    full: Floats  # runs × observed runs
    held_out: Floats  # observed × observed; row v was fitted without an observation of v


def try_widths(loss: Callable[[float], float], step: float, widths: tuple[float, ...]) -> None:
    """Call `loss` at each width, then at halved ones for as long as it falls.

    Noise of a sixth of the `step` between counts moves next to no mass, so halving stops there.
    """
    losses, width = [loss(width) for width in widths], widths[-1]
    while losses[-1] < min(losses[:-1]) and width / 2 > max(step / 6, NARROWEST):
        width /= 2
        losses.append(loss(width))


class Margin(ABC):
    """The blend of the frequencies, a reference law, and whatever lies between them."""

    step = np.inf  # between neighbouring runs, on the scale of the noise
    caution = CAUTION

    def __init__(self, support: Support, values: Ints, shares: Floats, n: int) -> None:
        self.support, self.n = support, n
        self.seen, places = np.unique(support.locate(values), return_inverse=True)
        self.shares: Floats = np.bincount(places, shares).astype(float)
        self._own = (np.arange(len(self.seen)), self.seen)
        self._frequencies = np.zeros((len(self.seen) + 1, len(support)))
        self._frequencies[:, self.seen] = self.shares
        self._frequencies[:-1] *= n / (n - 1)
        self._frequencies[self._own] = np.maximum(self._frequencies[self._own] - 1 / (n - 1), 0)

        candidates = {RAW: self._frequencies, **self._candidates()}
        fitted = np.array([laws[-1] for laws in candidates.values()])
        cross = np.array([self._cross(laws) for laws in candidates.values()])
        found = self._weigh(candidates, fitted / support.widths @ fitted.T, cross)
        self.weights = dict(zip(candidates, found.tolist(), strict=True))
        # The trace of mass on every run keeps later ratios finite.
        blended = sum(w * candidates[name] for name, w in self.weights.items() if w)
        self.laws: Floats = np.asarray(blended) + 1e-30
        del self._frequencies

    @abstractmethod
    def _candidates(self) -> dict[str, Floats]:
        """Arrays of laws other than the frequencies, by name."""

    @abstractmethod
    def moves(self, width: float) -> Transitions:
        """A kernel that leaves g unchanged, and scales correlations by about 1/(1 + width²)."""

    def _weigh(self, candidates: dict[str, Floats], gram: Floats, cross: Floats) -> Floats:
        """The candidates' weights, given their inner products and their estimates of Σ f̂f."""
        return weights.least_squares(gram, cross)

    def kept(self) -> Transitions:
        """The kernel that moves nothing."""
        full = np.zeros((len(self.support), len(self.seen)))
        full[self._own[::-1]] = 1
        return Transitions(full, np.eye(len(self.seen)))

    def redrawn(self) -> Transitions:
        """The kernel that replaces each value by a draw from g."""
        ones = np.ones(len(self.seen))
        return Transitions(np.outer(self.laws[-1], ones), np.outer(self.held_out, ones))

    @property
    def held_out(self) -> Floats:
        """g at each observed run, fitted without one of its observations."""
        return np.asarray(self.laws[self._own])

    def _cross(self, laws: Floats) -> float:
        """Σₓ f̂(x) f(x), estimated by the mean of the leave-one-out f̂ at the observations."""
        values = self.caution * laws[self._own] - (self.caution - 1) * laws[-1, self.seen]
        return float(values @ (self.shares / self.support.widths[self.seen]))


class CategoryMargin(Margin):
    def _candidates(self) -> dict[str, Floats]:
        uniform = self.support.widths / self.support.widths.sum()
        return {"equal probabilities": np.broadcast_to(uniform, self._frequencies.shape)}

    def moves(self, width: float) -> Transitions:
        """Keep the level, or redraw it from g."""
        keep, kept, redrawn = 1 / (1 + width**2), self.kept(), self.redrawn()
        return Transitions(
            keep * kept.full + (1 - keep) * redrawn.full,
            keep * kept.held_out + (1 - keep) * redrawn.held_out,
        )


class CountMargin(Margin):
    """A margin of counts. Its kernel adds noise to a count's score, giving z, then draws a count x
    with probability proportional to r(x) N(z | x), where N is the noise's normal density.

    That leaves the law r unchanged, and goes from the frequencies to r as the noise widens. For
    the margin r is the reference law; for the joint law it is the margin.
    """

    caution = 1.5  # more than CAUTION, as there are more candidates

    def __init__(self, values: Ints, shares: Floats, n: int, bounds: CountBounds) -> None:
        self.scale = CountScale(values, shares, n, bounds)
        self.step = self.scale.step
        self._noises: dict[float, Floats] = {}
        super().__init__(self.scale.support, values, shares, n)

    def _candidates(self) -> dict[str, Floats]:
        reference = self._reference(lambda mean, variance: variance)
        candidates = {
            MOMENTS: reference,
            POISSON: self._reference(lambda mean, variance: mean),
            GEOMETRIC: self._reference(lambda mean, variance: mean * (1 + mean)),
            WITHIN: self._smoothed(self._box(), WIDTHS[0]),
        }
        if self.support.starts[self.seen[0]] == 0 and self.support.widths[0] == 1:
            candidates[HURDLE] = self._reference(np.maximum, origin=1)
        if self.n >= _ROWS_PER_SD * moments(self.seen, self.shares)[1]:
            candidates[BINOMIAL] = self._binomial()

        def loss(width: float) -> float:
            # The first estimate is a better reference for the second, which has less bias.
            laws = self._smoothed(self._smoothed(reference, width) + 1e-30, width)
            candidates[f"a kernel of width {width:.2g}"] = laws
            return float(laws[-1] / self.support.widths @ laws[-1]) - 2 * self._cross(laws)

        try_widths(loss, self.step, WIDTHS)
        return candidates

    def _weigh(self, candidates: dict[str, Floats], gram: Floats, cross: Floats) -> Floats:
        """Least squares is noisy in a small sample, so it is shrunk to weights by likelihood."""
        prior = np.array([PRIOR.get(name, FLEXIBLE) for name in candidates])
        held_out = np.array([laws[self._own] for laws in candidates.values()])
        centre = weights.guess(prior, held_out, self.n * self.shares)
        used = (centre > _PLAUSIBLE) | ~np.isin(list(candidates), _OPTIONAL)
        found, centre = np.zeros(len(used)), centre[used] / centre[used].sum()
        found[used] = weights.shrunk(gram[used][:, used], cross[used], centre, self.n)
        return found

    def moves(self, width: float) -> Transitions:
        noise = self._noise(width)
        totals, sources = self.laws @ noise, noise[self.seen]
        return Transitions(
            self.laws[-1, :, None] * (noise / totals[-1] @ sources.T),
            self.held_out[:, None] * (sources / totals[:-1] @ sources.T),
        )

    def _smoothed(self, reference: Floats, width: float) -> Floats:
        """The frequencies after one move of the kernel that keeps the reference."""
        noise = self._noise(width)
        return np.asarray(reference * ((self._frequencies @ noise / (reference @ noise)) @ noise.T))

    def _noise(self, width: float) -> Floats:
        """N(z | x) as runs × nodes, the nodes being the lattice points z near some observation."""
        if width not in self._noises:
            scores = self.scale.scores[:, None] / (_LATTICE * width)
            nodes = np.rint(scores).astype(np.int64) + _NEAR
            near = np.exp(-0.5 * (_LATTICE * (scores - nodes)) ** 2)
            reached = Support.of(distinct(nodes[self.seen].ravel())[0])
            noise = np.zeros((len(scores), len(reached) + 1))  # the last takes all other nodes
            noise[np.arange(len(scores))[:, None], reached.locate(nodes)] = near
            self._noises[width] = noise[:, :-1] / near.sum(axis=1, keepdims=True)
        return self._noises[width]

    def _binomial(self) -> Floats:
        """The paper's estimate, scaled to mass 1. A run of many counts is taken as one count."""
        counts = self.support.starts[0] + np.arange(len(self.support))
        kernel = Binomial().pmf(counts, counts[self.seen, None], np.array(_BINOMIAL_H))
        laws = self._frequencies[:, self.seen] @ kernel
        return np.asarray(laws / laws.sum(axis=1, keepdims=True))

    def _box(self) -> Floats:
        """A reference that is flat from the least count to the greatest, for bounded counts."""
        seen = (self._frequencies > 0.5 / self.n) & self.scale.inside
        after, before = (np.logical_or.accumulate(s, axis=1) for s in (seen, seen[:, ::-1]))
        return np.asarray(((after & before[:, ::-1]) + _OUTSIDE_BOX) * self.support.widths)

    def _reference(
        self, variance_of: Callable[[Floats, Floats], Floats], origin: int = 0
    ) -> Floats:
        """The binomial, Poisson or negative binomial law with the data's mean μ and a variance σ².

        `variance_of` gives σ² from μ and the variance of the data. With `origin` 1, the zeros
        keep their mass, and the law is that of the other counts less 1.

        All three have r(x + 1) / r(x) = (x − (x − μ) μ/σ²) / (x + 1). Outliers keep their mass,
        and one observation's worth is spread evenly, in case the data are nothing like this law.
        """
        x, inside = self.scale.offsets[origin:], self.scale.inside[origin:]
        median, frequencies = self.scale.median - origin, self._frequencies[:, origin:]
        total, first, second = (frequencies @ (inside * x ** np.arange(3)[:, None]).T).T
        mean = (first / np.maximum(total, 1e-9))[:, None]
        variance = variance_of(mean + median, (second / np.maximum(total, 1e-9))[:, None] - mean**2)
        ratio = np.maximum(mean + median, 1e-9) / np.maximum(variance, 1e-9)
        between = (x[1:] + x[:-1] - 1) / 2
        change = -(1 + (between - mean) * ratio) / (between + median + 1)
        logs = np.zeros_like(frequencies)
        logs[:, 1:] = np.cumsum(np.log1p(np.maximum(change, -0.999)) * np.diff(x), axis=1)
        shape = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -60))
        shape *= self.support.widths[origin:]
        laws = self._frequencies.copy()
        laws[:, origin:] = shape * (total / shape.sum(axis=1))[:, None] + frequencies * ~inside
        return np.asarray((self.n * laws + 1 / len(self.support)) / (self.n + 1))
