"""The spread of the errors about a learned location, from several signs of it."""

from dataclasses import dataclass

import numpy as np

from kcde_cli.arrays import Floats
from kcde_cli.conditional.auto.learned.features import Examples

_FREEDOM = 8.0  # of the Student law that the errors are taken to have, so that no outlier decides
# The prior mean and precision of each sign's slope. The signs are the process's doubt, the
# location, a second process of the errors' sizes, and their mean size in a forest's leaves.
_MEANS, _PRECISIONS = np.array([0.5, 0, 0.0, 0]), np.array([8.0, 25, 25, 8])
_FIXED = 1e4  # a precision


def typical_size(errors: Floats) -> float:
    """For a target of variance 1. It is not 0, even if the relation is exact."""
    return max(float(np.median(np.abs(errors))), 1e-7)


@dataclass(frozen=True)
class LogSpread:
    """A spread whose logarithm is linear in the signs, each held to the range that it had.

    A doubt beyond that range counts in full, as no row has shown it to be too large.
    """

    ends: Floats
    slopes: Floats
    intercept: float

    @staticmethod
    def of(signs: list[Floats], errors: Floats, rows: Examples) -> "LogSpread":
        """The most probable slopes."""
        from scipy.optimize import minimize

        table, worth, unit = np.column_stack(signs), rows.worth, typical_size(errors)
        centres, squares = table.mean(axis=0), (errors / unit) ** 2
        centred = np.c_[np.ones(len(table)), table - centres]
        means, precisions = (np.append(0, one[: len(signs)]) for one in (_MEANS, _PRECISIONS))
        if rows.dated:  # the rows cannot show how the errors grow after the last date
            means[1], precisions[1] = 1, _FIXED

        def loss(slopes: Floats) -> tuple[float, Floats]:
            logs, off = centred @ slopes, slopes - means
            ratios = squares * np.exp(-2 * logs.clip(-30, 30)) / _FREEDOM
            value = worth @ (logs + (_FREEDOM + 1) / 2 * np.log1p(ratios))
            slope = (worth * (1 - (_FREEDOM + 1) * ratios / (1 + ratios))) @ centred
            return (value + precisions @ off**2 / 2) / len(logs), (slope + precisions * off) / len(
                logs
            )

        limits = [(None, None), (0, None), (None, None), (0, None), (0, None)][: len(means)]
        found = minimize(loss, means, jac=True, method="L-BFGS-B", bounds=limits).x
        ends = np.array([table.min(axis=0), table.max(axis=0)])
        return LogSpread(ends, found[1:], float(found[0] + np.log(unit) - centres @ found[1:]))

    def __call__(self, signs: list[Floats]) -> Floats:
        logs = self.intercept + np.column_stack(signs).clip(*self.ends) @ self.slopes
        return np.asarray(np.exp(logs + np.maximum(signs[0] - self.ends[1, 0], 0)))
