"""The look that all figures share: a page's width, legible in greyscale, text taken literally."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from kcde_cli.arrays import Floats

WIDTH = 6.8  # inches
_DIGIT, _LINE = 0.075, 0.22  # inches that a tick's label needs: for each character, and upwards
INK, DARK, LIGHT = "#12304f", "#6f9bc4", "#d3e2f0"
_COLOURS = ["#12304f", "#d55e00", "#00866a", "#b0508c", "#3a94cf", "#9a7500", "#666666"]
_MARKERS = "os^Dv<>PXph"
_DASHES = ["-", "--", "-.", (0, (5, 1, 1, 1, 1, 1))]
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

# For letters that matplotlib's own font lacks: those of these that are installed, in this order.
_FURTHER_FONTS = [
    *("Microsoft YaHei", "Malgun Gothic"),  # Windows
    "Arial Unicode MS",  # macOS
    *("Noto Sans CJK JP", "WenQuanYi Micro Hei"),  # Linux
]
_INSTALLED = set(font_manager.get_font_names())

STYLE: dict[str, Any] = {
    "font.family": ["sans-serif", *(font for font in _FURTHER_FONTS if font in _INSTALLED)],
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 8),
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "text.parse_math": False,  # a dollar in a column's name is a dollar
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "kcde",
    "savefig.dpi": 200,
}
_UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


@contextmanager
def styled() -> Iterator[None]:
    """Draw and render inside this block. The user's matplotlibrc is ignored."""
    with matplotlib.style.context(["default", STYLE]):
        yield


def render(figure: Figure, kind: str) -> tuple[bytes, list[str]]:
    """The figure as a png, pdf or svg file, and notes for the user."""
    content = io.BytesIO()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure.savefig(content, format=kind, metadata=_UNDATED.get(kind))
    notes = {
        "the plot's font lacks some characters of the names, and draws boxes for them"
        if "missing from" in str(warning.message)
        else f"the plot: {warning.message}"
        for warning in caught
    }
    return content.getvalue(), sorted(notes)


def series_style(place: int, **changes: Any) -> dict[str, Any]:
    """A series' colour, with a marker and a dash that tell it apart in greyscale."""
    return {
        "color": _COLOURS[place % len(_COLOURS)],
        "marker": _MARKERS[place % len(_MARKERS)],
        "linestyle": _DASHES[place % len(_DASHES)],
        **changes,
    }


def short(name: object, width: int = 40, lines: int = 2) -> str:
    """A user's name or label, wrapped and cut so that it leaves room for the plot."""
    visible = "".join(c if c.isprintable() else " " for c in str(name))
    wrapped = textwrap.wrap(visible, width) if lines > 1 else [visible]
    kept = [*wrapped[: lines - 1], " ".join(wrapped[lines - 1 :])]
    return "\n".join(
        line if len(line) <= width else line[: width - 1] + "…" for line in kept if line
    )


def short_apart(names: Sequence[str], width: int) -> list[str]:
    """Names cut to one line each. Where their starts are alike, they keep their ends too."""
    starts = [short(name, width, 1) for name in names]
    if len(set(starts)) == len(set(names)):
        return starts
    kept = width // 2
    return [
        short(name if len(name) <= width else f"{name[: kept - 1]}…{name[-kept:]}", width, 1)
        for name in names
    ]


def label_log_axis(axes: Axes, which: Literal["x", "y"]) -> None:
    """Give a logarithmic axis round numbers, as many as it has room for."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = sorted(axis.get_view_interval())
    inches = (axes.bbox.width if which == "x" else axes.bbox.height) / axes.figure.dpi
    decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high))
    choices = [np.outer(decades, steps).ravel() for steps in [(1, 2, 3, 5, 7), (1, 2, 5), (1, 3)]]
    if high < 3 * low:  # nearly linear, and perhaps with none of those numbers on it
        choices = [np.array(MaxNLocator(n, steps=[1, 2, 5]).tick_values(low, high)) for n in (6, 3)]
    else:
        choices += [decades[1::stride] for stride in range(1, len(decades) + 1)]
    for choice in choices:
        ticks = choice[(choice >= low) & (choice <= high)]
        labels = _round_numbers(ticks)
        needed = _DIGIT * (1 + max(map(len, labels), default=0)) if which == "x" else _LINE
        if (np.diff(np.log(ticks)) * inches >= needed * np.log(high / low)).all():
            break
    axis.set_ticks(ticks, labels)
    axis.set_minor_locator(NullLocator())


def _round_numbers(ticks: Floats) -> list[str]:
    """All as decimals, or all as in 2×10⁻⁵. Mathematical text is off, so powers are characters."""
    if ((ticks > 0.99e-4) & (ticks < 1.01e6)).all():
        return [f"{tick:.8g}" for tick in ticks]
    parts = (f"{tick:.5e}".split("e") for tick in ticks)
    return [
        f"{float(digits):g}×10{str(int(power)).translate(_RAISED)}".removeprefix("1×")
        for digits, power in parts
    ]
