"""What a table says, and how it is written as plain text or Markdown."""

import re
import textwrap
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, groupby

from tabulate import tabulate


@dataclass(frozen=True)
class Math:
    """Something that LaTeX sets as a formula. A plain `str` is always text, and is escaped."""

    plain: str
    latex: str

    def __str__(self) -> str:
        return self.plain


Text = str | Math
Row = dict[Text | tuple[Text, Text], Text]  # a cell under each heading, or (group, heading)

_NAME_COLUMNS = {
    "model",
    "kernel",
    "selector",
    "quantity",
    "column",
    "verdict",
    "f",
}  # aligned left
_LONGEST_NAME = 60  # of a file, as Windows limits the length of a path
LINE_WIDTH = 96  # characters, of notes and paragraphs


@dataclass(frozen=True)
class ReportTable:
    """What a table says, in no format yet. The first row's keys are the headings."""

    title: str
    rows: list[Row]
    notes: list[str]
    name: str = ""  # for its own file and its label in LaTeX

    @property
    def headings(self) -> list[tuple[Text, Text]]:
        """Each column's group, which may be empty, and its own heading."""
        return [key if isinstance(key, tuple) else ("", key) for key in self.rows[0]]

    @property
    def aligns(self) -> list[str]:
        """Names are aligned left, and numbers right."""
        return ["left" if str(title) in _NAME_COLUMNS else "right" for _, title in self.headings]

    def groups(self) -> list[tuple[Text, int, int]]:
        """Each run of columns in one group: the group, its first column and its last."""
        runs = groupby(range(len(self.headings)), key=lambda index: self.headings[index][0])
        return [(group, min(indices := list(run)), max(indices)) for group, run in runs]

    def cells(self, write: Callable[[Text], str]) -> list[list[str]]:
        """The rows as strings. A cell that a row lacks is empty."""
        return [[write(row.get(key, "")) for key in self.rows[0]] for row in self.rows]


def file_names(names: list[str]) -> list[str]:
    """Names that any file system and LaTeX take, with a number where two would be the same."""
    found: dict[str, None] = {}
    for name in names:
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
        stem = "-".join(re.findall("[a-z0-9]+", plain))[:_LONGEST_NAME].strip("-") or "unnamed"
        numbered = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        found[next(one for one in numbered if one not in found)] = None
    return list(found)


def markdown_text(text: Text) -> str:
    """Escape whatever Markdown would read as mark-up."""
    return re.sub(r"[\\`*_\[\]<>|~$&#]", r"\\\g<0>", str(text))


def as_text(table: ReportTable) -> str:
    """The table for a terminal or a text file."""
    head, rule, *body = plain_lines(table)
    spans = [match.span() for match in re.finditer("-+", rule)]
    above = ""
    for group, first, last in table.groups():
        start, end = spans[first][0], spans[last][1]
        above = above.ljust(start) + (f" {group} ".center(end - start, "-") if group else "")
    notes = [textwrap.fill(note, LINE_WIDTH, break_on_hyphens=False) for note in table.notes]
    lines = [table.title, "", *([above] if above.strip() else []), head, rule, *body]
    return "\n".join(line.rstrip() for line in [*lines, *([""] if notes else []), *notes]) + "\n"


def as_markdown(table: ReportTable) -> str:
    """The table in Markdown, which has one row of headings: a group goes before each title."""
    titles = [markdown_text(f"{g}: {title}" if g else title) for g, title in table.headings]
    cells = table.cells(markdown_text)
    grid = tabulate(cells, titles, "pipe", colalign=table.aligns, disable_numparse=True)
    notes = map(markdown_text, table.notes)
    return "\n\n".join([f"**{markdown_text(table.title)}**", grid, *notes]) + "\n"


def plain_lines(table: ReportTable) -> list[str]:
    """The headings, a rule, and the rows, in columns of plain text."""
    titles = [str(title) for _, title in table.headings]
    grid = tabulate(table.cells(str), titles, colalign=table.aligns, disable_numparse=True)
    return grid.splitlines()
