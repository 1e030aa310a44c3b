"""Whether a column of counts stops at its least and greatest values, as a rating scale does.

An end is a bound if the counts next to it are too common for a tail to lie beyond it, unseen. The
tail that they are tested against is Poisson's, f(x) ∝ θˣ / x!, as heavier tails are still less
likely to leave a common value last.
"""

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.kernels.support import CountBounds

# The log-likelihood ratios that make bounds. A tail passes a level t about once in eᵗ samples.
ONE_END = 4.6
BOTH_ENDS = 6.0  # for the sum of the two; little more, as a scale with one end usually has two
_WINDOW = 3  # the values next to an end, itself included, that show how the law falls towards it
_TAIL = 40  # the values beyond it over which a falling tail is summed
_SLOPES = np.linspace(-12, 0, 241)[:, None]  # log f(end) / f(its neighbour): the values tried


def find_bounds(values: Ints, counts: Floats) -> CountBounds:
    """The bounds that the sorted distinct values, seen so many times each, give evidence of."""
    least, greatest = int(values[0]), int(values[-1])
    below, above = _evidence(values[::-1], counts[::-1], -1), _evidence(values, counts, 1)
    both = below + above > BOTH_ENDS and min(below, above) > BOTH_ENDS - ONE_END
    return least if both or below > ONE_END else 0, greatest if both or above > ONE_END else None


def _evidence(values: Ints, counts: Floats, outwards: int) -> float:
    """The log-likelihood ratio of a law that stops at the last value, to one that goes on.

    Both are fitted to the observations in the window. Neither may rise towards the end, so that a
    small heap in a tail counts for little.
    """
    end, inside = int(values[-1]), min(abs(int(values[-1] - values[0])) + 1, _WINDOW)
    if inside == 1 or end == 0:
        return 0.0
    steps = np.arange(1 - inside, (_TAIL if outwards > 0 else min(_TAIL, end)) + 1)
    x = end + outwards * steps
    changes = -outwards * np.log(np.maximum(x[1:], x[:-1]))  # of log 1/x!, at each step outwards
    logs = np.append(0, (changes - changes[inside - 2]).cumsum()) + _SLOPES * (steps - steps[0])
    seen = counts[-inside:] @ (values[-inside:, None] == x)
    stops, goes_on = (
        (logs @ seen - seen.sum() * np.log(np.exp(logs[:, :last]).sum(axis=1))).max()
        for last in (inside, len(x))
    )
    return float(stops - goes_on)
