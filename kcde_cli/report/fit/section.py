"""A fit along one of its x columns, with the others held: what each panel of a figure shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from kcde_cli.arrays import Floats, Ints, generator
from kcde_cli.conditional.covariates import NewRows
from kcde_cli.conditional.fit import ConditionalFit
from kcde_cli.report.canvas import DARK, LIGHT
from kcde_cli.report.fit import views
from kcde_cli.report.fit.fit_summary import Quantities
from kcde_cli.report.fit.places import Place, rows_at
from kcde_cli.report.fit.ruler import Ruler

_MOST_LEVELS = 15  # of a category along x
_MOST_POINTS = 4000  # more would hide the estimate
_STEP_BUDGET = 30_000_000  # rows × steps along x, as each step may cost a pass over the rows
_STEPS, _STEPS_AMONG_OTHERS = (50, 140), (30, 70)  # the fewest and the most
# This share of the rows stands for the values held, within these limits on their number.
_NEAREST_SHARE, _NEAREST_ROWS = 0.2, (60, 600)
_USUAL_DISTANCE = 1 / 3  # between two ranks on a scale of 1; it serves for two levels too
_MARGIN = 0.25  # of the data's frame: the farthest that an estimate may widen it
_FAR_ATOM = 6  # frames; one that is farther away, as a code may be, would flatten the plot


@dataclass(frozen=True)
class AxisStyle:
    """What the user wants of a column's axis. None leaves it to kcde."""

    label: str | None = None
    scale: str | None = None


@dataclass(frozen=True)
class Section:
    """The x of its methods are positions on the axis: a number, or a place among the levels shown.

    Attributes:
        column: the position of the x column that varies.
        held: the values of the others.
        group: a column of categories whose held level this panel is about.
        places: where the user wants laws of y to be drawn, if anywhere.
    """

    fit: ConditionalFit
    column: int
    held: Place = field(default_factory=Place)
    group: int | None = None
    places: Sequence[Place] = ()
    asked: Quantities = field(default_factory=Quantities)
    x_style: AxisStyle = field(default_factory=AxisStyle)
    y_style: AxisStyle = field(default_factory=AxisStyle)

    @cached_property
    def along(self) -> Ruler:
        """The axis of x."""
        values = views.seen(self.fit, self.column) if self._levels is None else self._levels
        ruler = Ruler.of(self.fit.data.variables[self.column], values, self.x_style.scale)
        return replace(ruler, title=self.x_style.label)

    @cached_property
    def across(self) -> Ruler:
        """The axis of y."""
        return replace(Ruler.of_y(self.fit, self.y_style.scale), title=self.y_style.label)

    @property
    def shades(self) -> dict[float, str]:
        """The colour of each highest-density region, the outer one first."""
        return dict(zip(sorted({self.asked.level, 0.5})[::-1], [LIGHT, DARK], strict=False))

    @cached_property
    def is_few(self) -> bool:
        """Whether x has a few values, and nothing is drawn between them."""
        return self._levels is not None or views.has_few_values(self._seen)

    @cached_property
    def xs(self) -> Floats:
        """Where the estimate is drawn."""
        along = self.along
        if self.is_few:
            return np.unique(self._seen.clip(along.low, along.high))
        limits = _STEPS if len(self.fit.columns) == 1 else _STEPS_AMONG_OTHERS
        places = np.linspace(0, 1, int(np.clip(_STEP_BUDGET // self.fit.n, *limits)))
        return along.value(places).clip(along.low, along.high)

    @cached_property
    def near(self) -> Floats:
        """The same, with NaN where no row is near enough to draw there."""
        if self.is_few:
            return self.xs
        nearest, step = views.nearest(self._seen, self.xs), 1 / (len(self.xs) - 1)
        gaps = np.abs(self.along.place(nearest) - self.along.place(self.xs))
        reached = np.abs(nearest - self.xs) <= 3 * self.fit.bandwidth[self.column]
        reached |= not self.fit.law.local
        return np.where((gaps <= step) | (reached & (gaps <= 1 / 10)), self.xs, np.nan)

    @cached_property
    def sides(self) -> Floats:
        """k × 2: the strip of the axis that each of `xs` takes."""
        return self.along.value(self.along.place(self.xs)[:, None] + [-self._half, self._half])

    @cached_property
    def is_remote(self) -> Any:
        """At which of `xs` no row has such a value together with those held."""
        if len(self.fit.columns) == 1:
            return np.zeros(len(self.xs), dtype=bool)
        return self.fit.caveats(self.at(self.near)).astype(bool)

    @cached_property
    def rows(self) -> Ints:
        """The fitted rows to draw, in the order of x: those most like the held values."""
        fit, given = self.fit, self.fit.data.given
        rows = np.flatnonzero(~np.isnan(self.positions))
        if self.group is not None:
            rows = rows[given[rows, self.group] == self._held[self.group]]
        distance = np.zeros(len(rows))
        for k, name in enumerate(fit.columns):
            if k not in (self.column, self.group) and name not in self._smoothed_away:
                distance += fit.effects[name] * self._distance(k, given[rows, k])
        count = int(np.clip(_NEAREST_SHARE * len(rows), *_NEAREST_ROWS))
        rows = rows[distance <= np.sort(distance)[:count].max(initial=0)]
        return np.asarray(rows[np.argsort(self.positions[rows], kind="stable")])

    @cached_property
    def positions(self) -> Floats:
        """Where each fitted row lies on the axis of x; NaN if it has no place there."""
        values = self.fit.data.given[:, self.column]
        if self._levels is None:
            return values
        return np.where(np.isin(values, self._levels), self._levels.searchsorted(values), np.nan)

    def at(self, xs: Floats) -> NewRows:
        """Whole rows for a fit's methods. A row is blank where x is NaN."""
        rows = np.tile(self._held, (*xs.shape, 1))
        rows[..., self.column] = xs if self._levels is None else self._levels[xs.astype(int)]
        rows[np.isnan(xs)] = np.nan
        return views.new_rows(rows)

    def spread(self, default: Sequence[Place]) -> tuple[Floats, list[str]]:
        """The rows at which to draw laws of y, and their names: the user's, or else these."""
        places = list(self.places or default)
        own = {} if self.group is None else {self.group: self._held[self.group]}
        base = {} if self.places else self.held.given
        whole = [
            Place(base | one.given | own, one.is_next or (self.held.is_next and not self.places))
            for one in places
        ]
        rows, names = rows_at(self.fit, whole), [place.label(self.fit) for place in places]
        if self.varies_alone(places):
            x = self.along.variable
            names = [views.exact(x, place.given[self.column]) for place in places]
        marks = self.fit.caveats(views.new_rows(rows)).astype(bool)
        return rows, [name + "*" * int(mark) for name, mark in zip(names, marks, strict=True)]

    def varies_alone(self, places: Sequence[Place]) -> bool:
        """Whether these places give this section's column, and nothing else."""
        return all(list(one.given) == [self.column] and not one.is_next for one in places)

    def widened(self, intervals: Floats) -> Ruler:
        """The axis of y for the rows drawn, the intervals that reach the data, and near atoms."""
        fit, across = self.fit, self.across
        ends = np.array([across.low, across.high])
        touching = intervals[(intervals[:, 0] <= ends[1]) & (intervals[:, 1] >= ends[0])]
        # A sparse sample under a wide kernel has regions that are wider than its rows.
        reach = 3 * fit.bandwidth[-1] * (fit.law.local and not across.is_log)
        limits = np.append(across.value([-_MARGIN, 1 + _MARGIN]), ends + np.array([-reach, reach]))
        atoms = np.intersect1d(fit.law.atoms, fit.data.y)[: None if fit.law.density else 0]
        is_near = np.abs(across.place(atoms) - 0.5) < _FAR_ATOM
        near = atoms[is_near | (atoms == np.median(fit.data.y))]
        ys = fit.data.y[self.rows].clip(*ends)  # they may be few, and fill only part of the frame
        shown = np.concatenate([ys, touching.clip(limits.min(), limits.max()).ravel(), near])
        return across.spanning(shown[:, None] + (fit.y_type == "count") * np.array([-0.5, 0.5]))

    def draw_rows(self, axes: Axes, across: Ruler, colour: str = "black") -> list[str]:
        """Draw the rows as dots, and say which were left out."""
        ys = self.fit.data.y[self.rows]
        places = np.array([self.along.place(self.positions[self.rows]), across.place(ys)])
        inside = np.flatnonzero((np.abs(places - 0.5) <= 0.5 + 1e-9).all(axis=0))
        rng = generator(None)
        drawn = rng.permutation(inside)[:_MOST_POINTS]
        # Rows that share a value are shaken apart.
        shake = rng.uniform(-1, 1, (2, len(drawn)))
        x = self.along.value(places[0, drawn] + self.is_few * 0.7 * self._half * shake[0])
        y = ys[drawn] + (self.fit.y_type == "count") * 0.3 * shake[1]
        size, alpha = np.clip(np.array([45, 18]) / np.sqrt(len(drawn) or 1), [1.1, 0.3], [3, 0.55])
        size *= min(1, 0.5 + axes.bbox.width / axes.figure.dpi / 6)  # less in a small panel
        axes.plot(x, y, "o", color=colour, ms=size, mew=0, alpha=alpha)
        remarks = [f"{len(drawn):,} of {len(ys):,} rows drawn"] * (len(drawn) < len(inside))
        return remarks + [f"{len(ys) - len(inside):,} off the axes"] * (len(inside) < len(ys))

    def draw_curve(
        self,
        axes: Axes,
        method: str,
        *first: Any,
        stepped: bool = False,
        dashes: bool = False,
        **style: Any,
    ) -> Line2D:
        """Draw what a method of the fit gives along x, on its band if bands are asked for.

        With `dashes`, and always for categories, each x gets a dash in place of a joined line.
        """
        xs, rows = self.xs, self.at(self.near)
        curves = [getattr(self.fit, method)(*first, rows)]
        if self.asked.confidence:
            curves += self.fit.bands(method, *first, rows, level=self.asked.confidence)
        if dashes or self._levels is not None:
            xs = np.c_[self.sides, np.full(len(xs), np.nan)].ravel()
            curves, stepped = [curve.repeat(3) for curve in curves], False
        (line,) = axes.plot(xs, curves[0], drawstyle="steps-mid" if stepped else None, **style)
        if self.asked.confidence:
            shading: dict[str, Any] = {"step": "mid" if stepped else None, "alpha": 0.25, "lw": 0}
            axes.fill_between(xs, curves[1], curves[2], color=line.get_color(), **shading)
        return line

    def frame(self, axes: Axes, across: Ruler | None) -> None:
        """Set the axes up, and fade the stretches of x at which the estimate extrapolates."""
        margin = 0.0 if self._levels is not None else 0.03 + self._half
        self.along.draw(axes, "x", margin, margin)
        if across:
            across.draw(axes, "y", 0.03, 0.03)
        edges = np.flatnonzero(np.diff(self.is_remote, prepend=False, append=False))
        for first, end in edges.reshape(-1, 2):
            low, high = self.sides[first, 0], self.sides[end - 1, 1]
            axes.axvspan(low, high, color="white", alpha=0.65, lw=0, zorder=2.2)

    @cached_property
    def _held(self) -> Floats:
        return np.asarray(rows_at(self.fit, [self.held])[0])

    @cached_property
    def _levels(self) -> Floats | None:
        """The codes of the levels along the axis, if x has levels."""
        has_levels = self.fit.data.variables[self.column].levels
        return views.levels_to_show(self.fit, self.column, _MOST_LEVELS) if has_levels else None

    @cached_property
    def _seen(self) -> Floats:
        return np.sort(self.positions[~np.isnan(self.positions)])

    @cached_property
    def _smoothed_away(self) -> tuple[str, ...]:
        return self.fit.smoothed_away

    @cached_property
    def _half(self) -> float:
        """Half the width of a strip, as a share of the axis."""
        if not self.is_few:
            return 0.5 / (len(self.xs) - 1)
        closest = np.diff(self.along.place(self.xs)).min(initial=1)
        return float(np.clip(0.4 * closest, 0.008, 0.12 if self._levels is None else 0.2))

    def _distance(self, k: int, values: Floats) -> Floats:
        """How far values of a column are from the one held, in ranks on a scale of 1."""
        if self.fit.data.variables[k].kind == "category":
            return np.asarray(_USUAL_DISTANCE * (values != self._held[k]))
        seen, points = views.seen(self.fit, k), np.append(values, self._held[k])
        ranks = (seen.searchsorted(points) + seen.searchsorted(points, "right")) / (2 * len(seen))
        return np.where(np.isnan(values), _USUAL_DISTANCE, np.abs(ranks[:-1] - ranks[-1]))
