"""Laws that take few values, on which `auto` is compared with `lscv`.

A law is an array of probabilities and a letter for each column: n for counts, c for categories.
`python -m tests.discrete.small_laws` prints the comparison. The constants of `auto` were chosen on
the tuning laws alone.
"""

from functools import reduce

import numpy as np
from scipy.stats import binom, nbinom, poisson

from kcde_cli import fit_pmf

X = np.arange(25)
TAIL = 20  # counts beyond a law's last, over which the error is also summed


def product(*laws):
    """Independent blocks of columns, each scaled to mass 1."""
    return reduce(np.multiply.outer, [np.divide(law, np.sum(law)) for law in laws])


def flat(*levels):
    return np.ones(levels)


def two_classes(law, d):
    """d columns that share a hidden class, in which they all have this law or its reverse."""
    return product(*[law] * d) + product(*[law[::-1]] * d)


def counts(laws):
    """Each law in one column, and in two independent ones."""
    return {f"{name} ×{d}": (product(*[laws[name]] * d), "n" * d) for name in laws for d in (1, 2)}


def categories(laws):
    return {name: (product(law), "c" * np.ndim(law)) for name, law in laws.items()}


STRONG = [[4, 1], [1, 4]]
THREE = [[5, 1, 1], [1, 4, 1], [1, 1, 2]]
WIDE = [[6, 2, 1], [1, 2, 3]]
FOUR = [[8, 2, 2, 1], [12, 8, 5, 3], [3, 2, 1, 1], [1, 9, 1, 2]]
GROUPS = [0.6 * poisson.pmf(X, 2), 0.4 * poisson.pmf(X, 6)]
CLUSTERS = sum(product(poisson.pmf(X, mean), poisson.pmf(X, mean)) for mean in (1, 4))

TUNING = {
    "counts": counts(
        {
            **{f"Poisson {mean}": poisson.pmf(X, mean) for mean in (0.3, 1, 2)},
            "binomial 3": binom.pmf(X[:4], 3, 0.5),
            "binomial 6": binom.pmf(X[:7], 6, 0.3),
            "uniform 1-5": [0, 1, 1, 1, 1, 1],
            "five-point": [0, 1, 2, 4, 6, 3],
            "geometric": 0.5**X,
            "binary": [6, 4],
            "U": [3, 1, 1, 3],
        }
    ),
    "categories": categories(
        {
            "even": flat(2),
            "7:3": [7, 3],
            "four levels": [4, 3, 2, 1],
            "2×2 flat": flat(2, 2),
            "2×2 independent": product([7, 3], [6, 4]),
            "2×2": STRONG,
            "3×3 flat": flat(3, 3),
            "3×3 independent": product([6, 3, 1], [3, 2, 2]),
            "3×3": THREE,
            "4×4": FOUR,
            "2×2×2 independent": product([3, 1], [1, 1], [3, 2]),
            "2×2×2": two_classes([4, 1], 3),
        }
    )
    | {"count by group": (product(GROUPS), "cn")},
    "irrelevant": categories(
        {
            "2×2 + 1": product(STRONG, flat(3)),
            "2×2 + 3": product(STRONG, flat(3, 2, 4)),
            "2×2 + 5": product(STRONG, flat(3, 3, 3, 3, 3)),
            "2×2 + 2 uneven": product(STRONG, [3, 1], [5, 3, 2]),
            "3×3 + 2": product(THREE, flat(4, 4)),
            "3 + 2": product([6, 3, 1], flat(3, 3)),
            "0 + 4": flat(3, 3, 2, 2),
            "2×2×2 + 2": product(two_classes([4, 1], 3), flat(3, 2)),
            "3×3×3 + 2": product(two_classes([5, 2, 1], 3), flat(4, 2)),
            "3×3×3×3 + 1": product(two_classes([3, 2, 1], 4), flat(3)),
            "two pairs + 1": product(STRONG, THREE, flat(3)),
        }
    )
    | {
        "count by group + 2": (product(GROUPS, flat(3, 3)), "cncc"),
        "Poisson 1 + 2": (product(poisson.pmf(X, 1), flat(4, 3)), "ncc"),
    },
}
HELD_OUT = {
    "counts": counts(
        {
            **{f"Poisson {mean}": poisson.pmf(X, mean) for mean in (0.6, 1.5)},
            "binomial 4": binom.pmf(X[:5], 4, 0.3),
            "binomial 5": binom.pmf(X[:6], 5, 0.7),
            "uniform 0-3": flat(4),
            "die": [0, 1, 1, 1, 1, 1, 1],
            "seven-point": [0, 1, 2, 3, 5, 4, 2, 1],
            "extra zeros": 0.4 * (X == 0) + 0.6 * poisson.pmf(X, 2),
            "J": [0, 3, 1, 1, 2, 6],
            "negative binomial": nbinom.pmf(X, 2, 0.6),
        }
    ),
    "categories": categories(
        {
            "9:1": [9, 1],
            "three levels": [5, 3, 2],
            "six even": flat(6),
            "2×3 flat": flat(2, 3),
            "2×3 independent": product([2, 1], [5, 3, 2]),
            "2×3": WIDE,
            "2×2 weak": [[3, 2], [2, 3]],
            "2×2 uneven": [[12, 2], [3, 3]],
            "3×4": [[4, 2, 1, 1], [2, 3, 2, 1], [1, 1, 3, 4]],
            "5×5": 4 * np.eye(5) + 1,
            "2×2×3": [[[4, 2, 1], [1, 1, 1]], [[1, 1, 2], [1, 3, 5]]],
        }
    )
    | {"count by three groups": (product([poisson.pmf(X, mean) for mean in (1, 2, 4)]), "cn")},
    "irrelevant": categories(
        {
            "2×3 + 1": product(WIDE, flat(5)),
            "2×3 + 3": product(WIDE, flat(2, 2, 3)),
            "4×4 + 2": product(FOUR, flat(3, 2)),
            "3×3 + 3 uneven": product(THREE, [2, 1], flat(4), [4, 3, 3]),
            "2 + 2": product([8, 2], flat(4, 5)),
            "2×2 + 6": product(STRONG, flat(*[2] * 6)),
            "4×4×4 + 1": product(two_classes([6, 3, 2, 1], 3), flat(3)),
            "2×2×2×2 + 3": product(two_classes([3, 1], 4), flat(2, 3, 2)),
            "two pairs + 2": product(WIDE, STRONG, flat(2, 2)),
        }
    )
    | {
        "clusters + 2": (product(CLUSTERS, flat(3, 2)), "nncc"),
        "Poisson 3 + 1": (product(poisson.pmf(X, 3), flat(5)), "nc"),
    },
}


def ratio(law, kinds, n, m):
    """The mean ISE of `auto` over that of `lscv` on m samples of n rows, and its standard error.

    As in a study, `lscv` is not normalised. A sample with a constant count is drawn again.
    """
    law = np.pad(law, [(0, TAIL * (kind == "n")) for kind in kinds])
    cells, masses = np.indices(law.shape).reshape(law.ndim, -1).T, law.ravel()
    counted = np.array(list(kinds)) == "n"
    levels = {f"x{j + 1}": range(law.shape[j]) for j in np.flatnonzero(~counted)}
    rng, errors = np.random.default_rng(n), []
    while len(errors) < m:
        rows = rng.choice(cells, n, p=masses)
        if np.ptp(rows, axis=0)[counted].all():
            fits = [
                fit_pmf(rows, None, s, levels=levels, normalise=False) for s in ("auto", "lscv")
            ]
            errors.append([((fit.pmf(cells) - masses) ** 2).sum() for fit in fits])
    auto, lscv = np.transpose(errors)
    found = auto.mean() / lscv.mean()
    return found, (auto - found * lscv).std() / lscv.mean() / np.sqrt(m)


if __name__ == "__main__":
    for half, groups in {"tuning": TUNING, "held out": HELD_OUT}.items():
        for group, laws in groups.items():
            for n in (15, 100, 500) if group == "irrelevant" else (15,):
                results = {name: ratio(*law, n, 400) for name, law in laws.items()}
                mean = np.exp(np.mean([np.log(found) for found, _ in results.values()]))
                print(f"{half}, {group}, n = {n}: geometric mean {mean:.2f}", flush=True)
                for name, (found, error) in results.items():
                    print(f"    {name:24} {found:.2f} ± {error:.2f}")
