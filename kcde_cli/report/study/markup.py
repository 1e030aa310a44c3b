"""One table, written as plain text, Markdown or booktabs LaTeX."""

import re
import textwrap
from dataclasses import dataclass, field
from itertools import groupby

from tabulate import tabulate


@dataclass(frozen=True)
class Math:
    """Something that LaTeX sets as a formula. A plain `str` is always text, and is escaped."""

    plain: str
    latex: str

    def __str__(self) -> str:
        return self.plain


Text = str | Math


@dataclass(frozen=True)
class Column:
    """A column's heading. Neighbours with the same `group` share that heading above theirs."""

    title: Text
    group: Text = ""
    align: str = "right"


@dataclass(frozen=True)
class Table:
    """What a table says, in no format yet."""

    title: str
    columns: list[Column]
    rows: list[list[Text]]
    notes: list[str] = field(default_factory=list)


_LATEX_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after \\ or a rule, these would be its argument
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "±": r"$\pm$",
        "≠": r"$\neq$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "−": "$-$",
        "ο": "o",
    }
    | {
        letter: f"$\\{name}$"
        for letter, name in zip(
            "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
            re.findall(
                r"\w+",
                "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi "
                "rho sigma tau upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi "
                "Psi Omega",
            ),
            strict=True,
        )
    }
    | {digit: f"$_{value}$" for value, digit in enumerate("₀₁₂₃₄₅₆₇₈₉")}
)
_ROWS_ON_A_PAGE = 44


def latex_text(text: Text) -> str:
    """Escape text for LaTeX, or give a formula its dollars."""
    return f"${text.latex}$" if isinstance(text, Math) else text.translate(_LATEX_ESCAPES)


def markdown_text(text: Text) -> str:
    """Escape whatever Markdown would read as mark-up."""
    return re.sub(r"[\\`*_\[\]<>|~$&#]", r"\\\g<0>", str(text))


def as_text(table: Table) -> str:
    """The table for a terminal or a text file."""
    head, rule, *body = _grid(table, "simple").splitlines()
    spans = [match.span() for match in re.finditer("-+", rule)]
    above = ""
    for group, first, last in _groups(table):
        start, end = spans[first][0], spans[last][1]
        above = above.ljust(start) + (f" {group} ".center(end - start, "-") if group else "")
    notes = [textwrap.fill(note, 96, break_on_hyphens=False) for note in table.notes]
    lines = [table.title, "", *([above] if above.strip() else []), head, rule, *body]
    return "\n".join(line.rstrip() for line in [*lines, *([""] if notes else []), *notes]) + "\n"


def as_markdown(table: Table) -> str:
    """The table in Markdown, which has one row of headings: a group goes before each title."""
    columns = [
        Column(markdown_text(f"{c.group}: {c.title}" if c.group else c.title), align=c.align)
        for c in table.columns
    ]
    rows: list[list[Text]] = [[markdown_text(cell) for cell in row] for row in table.rows]
    grid = _grid(Table("", columns, rows), "pipe")
    notes = map(markdown_text, table.notes)
    return "\n\n".join([f"**{markdown_text(table.title)}**", grid, *notes]) + "\n"


def as_latex(table: Table) -> str:
    """The table as floats that need only the booktabs package; a long one takes several."""
    head = []
    if any(column.group for column in table.columns):
        groups = _groups(table)
        cells = [rf"\multicolumn{{{j - i + 1}}}{{c}}{{{latex_text(g)}}}" for g, i, j in groups]
        head.append(" & ".join(cells) + r" \\")
        head.append(" ".join(rf"\cmidrule(lr){{{i + 1}-{j + 1}}}" for g, i, j in groups if g))
    head.append(_latex_row([column.title for column in table.columns]))
    width = len(_grid(table, "simple").splitlines()[1])
    size = r"\small" if width <= 72 else r"\footnotesize" if width <= 88 else r"\scriptsize"
    aligns = "".join(column.align[0] for column in table.columns)

    lines = []
    for start in range(0, len(table.rows), _ROWS_ON_A_PAGE):
        lines += [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{latex_text(table.title)}{' (continued)' if start else ''}}}",
            rf"\smallskip{size}\setlength{{\tabcolsep}}{{4pt}}",
            rf"\makebox[\linewidth]{{\begin{{tabular}}{{{aligns}}}",
            r"\toprule",
            *head,
            r"\midrule",
            *map(_latex_row, table.rows[start : start + _ROWS_ON_A_PAGE]),
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\par\smallskip\raggedright {latex_text(' '.join(table.notes))}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _latex_row(cells: list[Text]) -> str:
    return " & ".join(map(latex_text, cells)) + r" \\"


def _grid(table: Table, style: str) -> str:
    return tabulate(
        [[str(cell) for cell in row] for row in table.rows],
        headers=[str(column.title) for column in table.columns],
        colalign=[column.align for column in table.columns],
        tablefmt=style,
        disable_numparse=True,
    )


def _groups(table: Table) -> list[tuple[Text, int, int]]:
    """Each run of columns under one heading: the heading, its first column and its last."""
    runs = groupby(range(len(table.columns)), key=lambda index: table.columns[index].group)
    return [(group, min(indices := list(run)), max(indices)) for group, run in runs]
