"""How the named selectors treat atoms of y, which would drive b to zero.

The other rows alone choose b. All rows choose a, by how well they predict which rows are atoms.
"""

from dataclasses import dataclass, replace

import numpy as np

from kcde_cli.arrays import Ints, Mask
from kcde_cli.conditional.shape import shape_of
from kcde_cli.data.leave_out import LeaveOut, distinct_values
from kcde_cli.data.sample import Sample
from kcde_cli.kernels.continuous import ConditionalKernel

_FEWEST_ROWS = 10  # that are no atom, for them to choose b alone
_LARGE = 0.25  # of the rows: such an atom is kept even from a selector that knows nothing of atoms
_APART = 100  # bandwidths between two classes, so that no kernel joins them


def apart_from_atoms(data: Sample) -> tuple[Sample, Ints]:
    """The rows that are no atom, or `data` itself; and each row's atom, −1 standing for none."""
    variable = data.variables[-1]
    if variable.discrete or len(distinct_values(data.y)[0]) == len(data.y):
        return data, np.full(len(data.y), -1)
    atom_of = shape_of(data.y, replace(variable, kind="continuous")).atom_of
    return _without(data, atom_of >= 0), atom_of


def apart_from_large_atoms(data: Sample) -> Sample:
    """The rows but for those at an atom that holds a quarter of the sample or more."""
    atom_of = apart_from_atoms(data)[1]
    share = np.bincount(atom_of + 1, data.weights)[atom_of + 1] / data.weights.sum()
    return _without(data, (atom_of >= 0) & (share >= _LARGE))


def _without(data: Sample, rows: Mask) -> Sample:
    """The other rows, if they are enough to choose bandwidths; else `data` itself."""
    rest = data.subset(~rows)
    if not _FEWEST_ROWS <= len(rest.y) < len(data.y):
        return data
    varies = np.ptp(rest.values, axis=0) > 0
    return rest if varies[-1] and varies[:-1].any() else data


def atom_notes(data: Sample) -> tuple[str, ...]:
    """A note for each atom, or one for a y that is nothing else."""
    atom_of, variable = apart_from_atoms(data)[1], data.variables[-1]
    if variable.kind == "number" and len(data.y) > _FEWEST_ROWS and len(np.unique(data.y)) == 2:
        return (
            f"{variable} has only two values, which no density suits: give the y type category",
        )
    return tuple(
        f"{rows.mean():.0%} of {variable} equals {variable.shown(data.y[rows][0])}: this estimator "
        "shows that as a bump of width b, and auto as a probability of its own"
        for rows in (atom_of == k for k in range(atom_of.max() + 1))
    )


@dataclass(frozen=True)
class AtomClasses:
    """Rows on which a criterion tells how well x predicts each row's class: its atom, or none.

    In place of y they have the class's number, scaled so that no kernel reaches from one class to
    the next. The estimate is then each class's probability p times a kernel of a fixed bandwidth,
    and the criterion is the log-loss or the squared error of the class.

    Attributes:
        b: that bandwidth.
        share: that of the rows that are no atom. Divided by it, the criterion adds to theirs.
    """

    points: LeaveOut
    b: float
    share: float

    @staticmethod
    def of(data: Sample, atom_of: Ints, kernel: ConditionalKernel) -> "AtomClasses":
        rest = atom_of < 0
        # LSCV's first term is Σ p² × R(K) / b. This b makes R(K) / b equal ∫ f² for a normal law of
        # the other rows, which puts the error of the class in the units of their criterion.
        b = float(2 * np.sqrt(np.pi) * data.y[rest].std() * kernel.roughness)
        values = np.column_stack([data.given, atom_of * _APART * b])
        points = LeaveOut.one_by_one(values, data.weights)
        # Its second term is 2p × K(0) / b, and a squared error needs the same factor in both. The
        # correction for a y rounded to steps of b / R(K) turns that K(0) into about R(K).
        steps = (*points.steps[:-1], b / kernel.roughness)
        share = float(data.weights[rest].sum() / data.weights.sum())
        return AtomClasses(replace(points, steps=steps), b, share)
