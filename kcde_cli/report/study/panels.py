"""Splits a study into the panels of a figure, and lays them out."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kcde_cli.report.canvas import WIDTH, short
from kcde_cli.results.records import ResolvedConfig

# Sizes in inches. Margins are fixed, as matplotlib's own layout makes a report a third slower.
_CHARACTER = 0.068  # the average width of one
_TITLE, _X_LABELS, _Y_LABELS, _EDGE = 0.3, 0.5, 0.72, 0.25  # margins around a panel
_LINE, _HANDLE = 0.17, 0.55  # the height of a line of text; the width of a legend's mark
_HEIGHTS = {1: 3.0, 2: 2.1, 3: 1.4}  # of a panel against n, by the number of columns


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
        self.names = [part.label + " (a = b)" * part.is_common for part in series]
        self._panel_columns = ["model", "selector" if by_kernel else "kernel"]
        self._keys = [(model.label, other.label) for model in config.models for other in others]
        self._abreast = 1 if len(self._keys) == 1 else 2 if len(self._keys) <= 8 else 3

    def split(self, figure: Figure, table: pd.DataFrame) -> Iterator[tuple[Axes, pd.DataFrame]]:
        """Each panel with its rows, and their series' `rank`. One with no rows says so instead."""
        ranks = table[self._series_column].map(self._ranks)
        table = table.assign(rank=ranks).dropna(subset="rank").astype({"rank": int})
        groups = dict(iter(table.groupby(self._panel_columns)))
        for axes, key in zip(figure.axes, self._keys, strict=True):
            if key in groups:
                yield axes, groups[key]
            else:
                axes.text(0.5, 0.5, "no results", ha="center", transform=axes.transAxes)
                axes.set_xticks([])

    def against_n(self, y_label: str, legend: Sequence[Any]) -> Figure:
        """Panels with n along the bottom."""
        figure = self._figure(
            _HEIGHTS[self._abreast], _Y_LABELS, _Y_LABELS, "sample size n", legend
        )
        for axes in figure.axes[:: self._abreast]:
            axes.set_ylabel(y_label)
        return figure

    def in_rows(self, x_label: str, legend: Sequence[Any], row_height: float = 0.2) -> Figure:
        """Panels with a named row for each series, the first on top."""
        rows, names = len(self.names), [short(name, 26, 1) for name in self.names]
        left = _EDGE + _CHARACTER * max(map(len, names))
        figure = self._figure(row_height * (rows + 1), left, _EDGE, x_label, legend)
        for axes in figure.axes:
            axes.set(yticks=[], ylim=(rows - 0.4, -0.6))
            for rank in range(0, rows, 2):
                axes.axhspan(rank - 0.5, rank + 0.5, color="0.955", linewidth=0, zorder=0)
        for axes in figure.axes[:: self._abreast]:
            axes.set_yticks(range(rows), names)
        return figure

    def _figure(
        self, height: float, left: float, gap: float, x_label: str, legend: Sequence[Any]
    ) -> Figure:
        """Empty panels with titles, and the legend below them. The sizes are in inches."""
        rows, labels = math.ceil(len(self._keys) / self._abreast), [k.get_label() for k in legend]
        widths = sorted((_HANDLE + _CHARACTER * len(label) for label in labels), reverse=True)
        keys_abreast = sum(total <= WIDTH for total in accumulate(widths)) or 1
        width = (WIDTH - left - _EDGE + gap) / self._abreast - gap
        letters = int(width / _CHARACTER)
        is_long = any(len(", ".join(key)) > letters for key in self._keys)
        top = _TITLE + _LINE * is_long
        bottom = _X_LABELS + _LINE * math.ceil(len(labels) / keys_abreast)
        total = bottom + rows * (top + height + _TITLE) - _TITLE
        figure = Figure(figsize=(WIDTH, total))
        figure.subplots_adjust(left / WIDTH, bottom / total, 1 - _EDGE / WIDTH, 1 - top / total)
        figure.subplots_adjust(wspace=gap / width, hspace=(top + _TITLE) / height)
        for place, key in enumerate(self._keys):
            axes = figure.add_subplot(rows, self._abreast, place + 1)
            title = (",\n" if is_long else ", ").join(short(label, letters, 1) for label in key)
            axes.set_title(title, y=1.0)
            if place + self._abreast >= len(self._keys):
                axes.set_xlabel(x_label)
        if legend:
            figure.legend(legend, labels, loc="lower center", ncols=keys_abreast, handlelength=3)
        return figure
