"""How the named selectors treat atoms of y, which would drive b to zero.

The other rows alone choose b. All rows choose a, by how well they predict which rows are atoms.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.conditional.criteria import Criterion, Name
from kcde_cli.conditional.shape import shape_of
from kcde_cli.conditional.sums.choice import Effort
from kcde_cli.data.leave_out import LeaveOut
from kcde_cli.data.sample import Sample
from kcde_cli.kernels.continuous import ConditionalKernel

_FEWEST_ROWS = 10  # that are no atom, for them to choose b alone
_APART = 100  # bandwidths between two classes, so that no kernel joins them


def apart_from_atoms(data: Sample) -> tuple[Sample, Ints]:
    """The rows that are no atom, or `data` itself; and each row's atom, −1 standing for none."""
    variable = data.variables[-1]
    if variable.kind in ("count", "category"):
        return data, np.full(len(data.y), -1)
    atom_of = shape_of(data.y, replace(variable, kind="continuous")).atom_of
    rest = data.subset(atom_of < 0)
    enough = _FEWEST_ROWS <= len(rest.y) < len(data.y) and np.ptp(rest.values, axis=0).all()
    return rest if enough else data, atom_of


def atom_notes(data: Sample) -> tuple[str, ...]:
    """A note for each atom."""
    atom_of, variable = apart_from_atoms(data)[1], data.variables[-1]
    return tuple(
        f"{rows.mean():.0%} of {variable} equals {variable.shown(data.y[rows][0])}: this estimator "
        "shows that as a bump of width b, and auto as a probability of its own"
        for rows in (atom_of == k for k in range(atom_of.max() + 1))
    )


class AtomCriterion:
    """The log-loss or the squared error of each row's class, per row that is no atom.

    It is the usual criterion of a made-up y that has one far-off value for each class. A squared
    error is put in the units of a density by the height of a normal law of the other rows.
    """

    def __init__(self, name: Name, data: Sample, atom_of: Ints, kernel: ConditionalKernel) -> None:
        rest = atom_of < 0
        self._b = np.array([2 * np.sqrt(np.pi) * data.y[rest].std() * kernel.roughness])
        values = np.column_stack([data.given, atom_of * _APART * self._b])
        points = LeaveOut.one_by_one(values, data.weights)
        # With this resolution, a row's own class counts as much as it does in the square.
        steps = (*points.steps[:-1], self._b[0] / kernel.roughness)
        self._criterion = Criterion(name, replace(points, steps=steps), [kernel] * len(steps))
        self._share = float(data.weights[rest].sum() / data.weights.sum())

    def grid(self, axes: Sequence[Floats], effort: Effort) -> Floats:
        """At the bandwidths of x in `axes`, with a last axis of length 1."""
        return self._criterion.grid([*axes, self._b], effort) / self._share
