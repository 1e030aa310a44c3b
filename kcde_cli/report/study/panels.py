"""Splits a study into the panels of a figure, and lays them out."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kcde_cli.report.canvas import WIDTH, short
from kcde_cli.results.records import ResolvedConfig

_CHARACTER = 0.068  # inches, on average


class Panels:
    """A panel for each model and kernel, and in it a series for each selector.

    A study of one selector compares its kernels, so they are the series.
    """

    def __init__(self, config: ResolvedConfig) -> None:
        by_kernel = len(config.selectors) == 1 and len(config.kernels) > 1
        series, others = config.selectors, config.kernels
        if by_kernel:
            series, others = others, series
        self._series_column = "kernel" if by_kernel else "selector"
        self._ranks = {part.label: rank for rank, part in enumerate(series)}
        self.names = [part.label + " (a = b)" * bool(part.options.get("common")) for part in series]
        self._columns = ["model", "selector" if by_kernel else "kernel"]
        self._keys = [(model.label, other.label) for model in config.models for other in others]

    def split(self, table: pd.DataFrame) -> list[pd.DataFrame]:
        """The rows of each panel, with the `rank` of their series."""
        ranks = table[self._series_column].map(self._ranks)
        table = table.assign(rank=ranks).dropna(subset="rank").astype({"rank": int})
        groups = dict(iter(table.groupby(self._columns)))
        return [groups.get(key, table[:0]) for key in self._keys]

    def against_n(self, y_label: str, keys: Sequence[Any]) -> tuple[Figure, list[Axes]]:
        """Panels with n along the bottom and a legend below them."""
        columns = 1 if len(self._keys) == 1 else 2 if len(self._keys) <= 8 else 3
        height = {1: 3.0, 2: 2.1, 3: 1.4}[columns]
        figure, panels = self._grid(columns, height, 0.78, 0.62, "sample size n", keys)
        for axes in panels[::columns]:
            axes.set_ylabel(y_label)
        return figure, panels

    def in_rows(
        self, x_label: str, keys: Sequence[Any], row_height: float = 0.2
    ) -> tuple[Figure, list[Axes]]:
        """Panels with a named row for each series, the first on top."""
        columns = 1 if len(self._keys) == 1 else 2 if len(self._keys) <= 8 else 3
        names = [short(label, 26, 1) for label in self.names]
        left = 0.25 + _CHARACTER * max(map(len, names))
        height = 0.2 + row_height * len(names)
        figure, panels = self._grid(columns, height, left, 0.3, x_label, keys)
        for place, axes in enumerate(panels):
            if place % columns:
                axes.set_yticks([])
            else:
                axes.set_yticks(range(len(names)), names)
            axes.set_ylim(len(names) - 0.4, -0.6)
            for rank in range(0, len(names), 2):
                axes.axhspan(rank - 0.5, rank + 0.5, color="0.955", linewidth=0, zorder=0)
        return figure, panels

    def _grid(
        self,
        columns: int,
        height: float,
        left: float,
        gap: float,
        x_label: str,
        keys: Sequence[Any],
    ) -> tuple[Figure, list[Axes]]:
        # Margins are set in inches, as matplotlib's own layout would double the time to draw.
        rows = math.ceil(len(self._keys) / columns)
        widths = sorted(0.6 + 0.9 * _CHARACTER * len(key.get_label()) for key in keys)[::-1]
        abreast = sum(total <= WIDTH for total in accumulate(widths)) or 1
        bottom, top, between = 0.55 + 0.18 * math.ceil(len(keys) / abreast), 0.3, 0.6
        width = (WIDTH - left - 0.25 - (columns - 1) * gap) / columns
        letters, joint = int((width + 0.1) / _CHARACTER), ", "
        if any(len(joint.join(key)) > letters for key in self._keys):  # titles of two lines
            joint, top, between = ",\n", top + 0.15, between + 0.15
        total = bottom + top + rows * (height + between) - between
        figure = Figure(figsize=(WIDTH, total))
        panels = []
        for place, key in enumerate(self._keys):
            row, column = divmod(place, columns)
            x, y = left + column * (width + gap), total - top - height - row * (height + between)
            axes = figure.add_axes((x / WIDTH, y / total, width / WIDTH, height / total))
            axes.set_title(joint.join(short(label, letters, 1) for label in key), y=1.0)
            if place + columns >= len(self._keys):
                axes.set_xlabel(x_label)
            panels.append(axes)
        if keys:
            labels = [key.get_label() for key in keys]
            figure.legend(keys, labels, loc="lower center", ncols=abreast, handlelength=3)
        return figure, panels
