"""Sets titles, legends and labels once the panels' sizes are known, so that none collide."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

_NARROWER = 0.9  # the share of its characters that a line keeps at each try
_LEAST_CHARACTERS = 8
_SLANTED_ROOM = 1.3  # lines of text that a slanted label takes along its axis
_PAD = 4  # points between a title and what is under it


@dataclass(frozen=True)
class Caption:
    """What a panel says of itself."""

    title: str
    remarks: Sequence[str] = ()
    keys: Sequence[Artist] = ()  # of its legend
    shares_keys: bool = False  # whether the legend of an earlier panel serves for it


def set_captions(figure: Figure, captions: dict[Axes, Caption], may_grow: bool) -> None:
    """Put each legend above its panel and the title above that, and turn crowded ticks.

    A figure that `may_grow` gets taller by what these take from its panels.
    """
    for axes in captions:
        _take_literally(axes)
    _lay_out(figure)
    for axes in captions:
        wrap(axes.yaxis.label, axes.bbox.height)
    _lay_out(figure)
    rows: dict[int, list[Axes]] = {}
    for axes in sorted(captions, key=lambda axes: axes.bbox.x0):
        rows.setdefault(round(axes.bbox.y1), []).append(axes)
    before = sum(map(_height, rows.values()))
    for row in rows.values():
        heights = [0.0]
        for k, axes in enumerate(row):
            # A legend may reach over the panels to its right that it also serves.
            served = takewhile(lambda other: captions[other].shares_keys, row[k + 1 :])
            if keys := captions[axes].keys:
                heights.append(_set_legend(axes, keys, [axes, *served][-1].bbox.x1))
        for axes in row:
            _set_title(axes, captions[axes], max(heights))
            wrap(axes.xaxis.label, axes.bbox.width)
            _turn_crowded_ticks(axes)
    if may_grow:  # at once, as the captions may need more room than the panels have
        gain = sum(map(_height, rows.values())) - before
        figure.set_figheight(figure.get_figheight() + gain / figure.dpi)
        return
    _lay_out(figure)
    for axes in captions:
        wrap(axes.yaxis.label, axes.bbox.height)


def wrap(text: Text, pixels: float) -> None:
    """Break the lines of a text until it is no longer than this."""
    _take_literally(text)
    lines = text.get_text().splitlines()
    width = max(map(len, lines), default=0)
    while width > _LEAST_CHARACTERS:
        box = text.get_window_extent()
        if (box.height if text.get_rotation() else box.width) <= pixels:
            break
        width = int(_NARROWER * width)
        text.set_text("\n".join(textwrap.fill(line, width) for line in lines))


def _height(row: list[Axes]) -> float:
    """That of panels side by side, with all their text, in pixels."""
    return Bbox.union([box for axes in row if (box := axes.get_tightbbox())]).height


def _lay_out(figure: Figure) -> None:
    if engine := figure.get_layout_engine():
        engine.execute(figure)


def _take_literally(artist: Artist) -> None:
    """A dollar in a user's name is a dollar, whatever the settings of their own figure."""
    for text in artist.findobj(Text):
        if "$" in text.get_text():
            text.set_parse_math(False)


def _set_title(axes: Axes, caption: Caption, room: float) -> None:
    """Leave `room` points under it. Even a blank title keeps that room free for the legend."""
    remarks = f"({'; '.join(caption.remarks)})" * bool(caption.remarks)
    text = "\n".join(filter(None, [caption.title, remarks])) or " " * bool(room)
    wrap(axes.set_title(text, loc="left", pad=_PAD + room), axes.bbox.width)


def _turn_crowded_ticks(axes: Axes) -> None:
    ticks = [tick for tick in axes.get_xticklabels() if tick.get_text()]
    boxes = [tick.get_window_extent() for tick in ticks]
    if any(left.padded(_PAD).overlaps(right) for left, right in pairwise(boxes)):
        is_slanted = len(ticks) * _SLANTED_ROOM * boxes[0].height < axes.bbox.width
        turn = {"rotation": 40, "va": "top"} if is_slanted else {"rotation": 90, "va": "center"}
        for tick in ticks:
            tick.set(ha="right", rotation_mode="anchor", **turn)


def _set_legend(axes: Axes, keys: Sequence[Artist], end: float) -> float:
    """A legend in as many columns as fit before the pixel `end`; and its height in points."""
    for columns in range(len(keys), 0, -1):
        legend = axes.legend(
            keys,
            [str(key.get_label()) for key in keys],
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=columns,
            borderaxespad=0.2,
            borderpad=0,
            columnspacing=1,
            handletextpad=0.5,
            labelspacing=0.2,
            frameon=False,
        )
        _take_literally(legend)
        box = legend.get_window_extent()
        if box.x1 <= end:
            break
    legend.set_in_layout(False)
    return box.height * 72 / axes.figure.dpi + _PAD / 2
