"""Tables with a column for each measure, and compact ones that mark the best selector."""

import math
from collections.abc import Callable
from itertools import product

from kcde_cli.arrays import Floats
from kcde_cli.report.study.blocks import Block
from kcde_cli.report.study.estimates import ERRORS, PAIRED, SummaryLookup, SummaryValue
from kcde_cli.report.study.markup import Math, ReportTable, Row, Text
from kcde_cli.report.study.source_layouts import N
from kcde_cli.results.records import Key, MeasureRecord, Results
from kcde_cli.results.summary import by_cell, difference, geometric_means

_CLOSE = 2  # standard errors of the paired difference from the best
_MOST_COLUMNS = 6  # of numbers in a compact table; more would run off the page


def measures_table(lookup: SummaryLookup, block: Block) -> ReportTable:
    """The mean of each measure."""
    config = lookup.config
    rows = [
        start | {_heading(one): _mean(lookup, cell, one) for one in config.measures}
        for start, cell in block.rows
    ]
    notes = [ERRORS, *_explained(lookup, block, config.measures)]
    return ReportTable(f"Mean of each measure: {block}", rows, notes, f"measures {block.name}")


def ratios_table(lookup: SummaryLookup, block: Block, role: str, other: str) -> ReportTable:
    """Each loss against that of the selector `other`, whose `role` is baseline or oracle."""
    shown = {}
    for one in lookup.config.measures:
        if one.target is None:
            shown["ratio", one.title] = f"{one.label}_vs_{role}"
        elif role == "baseline":
            shown["difference", one.title] = f"{one.label}_diff"
    rows: list[Row] = []
    for start, cell in block.rows:
        if shown and cell[2] != other:
            rows.append(
                start | {key: lookup.get(cell, name).inline() for key, name in shown.items()}
            )
    title = f"Means against those of {other}: {block}"
    return ReportTable(title, rows, [f"{ERRORS} {PAIRED}"], f"{role} {block.name}")


def across_models(results: Results, baseline: str, measure: MeasureRecord) -> ReportTable:
    """The geometric mean of a loss's ratios to the baseline."""
    rows: list[Row] = []
    for found in geometric_means(results.replications, baseline, measure.label):
        kernel, n, selector, value, mcse, count = found
        keys: Row = {"kernel": kernel, N: str(n), "selector": selector}
        rows.append(keys | {"ratio": SummaryValue(value, mcse).inline(), "models": str(count)})
    title = f"Ratio of mean {measure.title} to {baseline}'s: geometric mean over the models"
    return ReportTable(title, rows, [f"{ERRORS} {PAIRED}"], f"overall {measure.label}")


def compact_tables(
    results: Results, lookup: SummaryLookup, blocks: list[Block]
) -> list[ReportTable]:
    """For each measure, a row for each selector and a column for each n."""
    config, tables = lookup.config, []
    for measure in config.measures if len(config.selectors) > 1 else ():
        scores = by_cell(results.replications, measure.label)
        best = "least mean" if measure.target is None else f"mean nearest to {measure.target:g}"
        marks = (
            f"The mark * shows the selector with the {best}, and † those within {_CLOSE} paired "
            "standard errors of it."
        ) * (len(config.rivals) > 1)
        marks += " Oracles get no mark." * (1 < len(config.rivals) < len(config.selectors))
        for block, first in product(blocks, range(0, len(config.n), _MOST_COLUMNS)):
            rows: list[Row] = []
            for model in block.models:
                group: list[Row] = [
                    block.start(model) | {"selector": s.label} for s in config.selectors
                ]
                for n in config.n[first : first + _MOST_COLUMNS]:
                    cells = [(model.label, block.kernel, s.label, n) for s in config.selectors]
                    marked = _marker(lookup, cells, measure, scores)
                    for row, cell in zip(group, cells, strict=True):
                        row[Math(f"n = {n}", f"n = {n}")] = marked(cell)
                rows += group
            notes = [f"{ERRORS} {marks}".strip(), *_explained(lookup, block, [measure])]
            title = f"Mean {measure.title} of {config.m} samples: {block}"
            tables.append(ReportTable(title, rows, notes, f"{measure.label} {block.name}"))
    return tables


def _marker(
    lookup: SummaryLookup, cells: list[Key], measure: MeasureRecord, scores: dict[Key, Floats]
) -> Callable[[Key], Text]:
    """Writes any of these cells, with a mark if it is the best or cannot be told from it."""
    rivals = [cell for cell in cells if cell[2] in lookup.config.rivals]
    gaps = {c: lookup.get(c, measure.label).value - (measure.target or 0) for c in rivals}
    gaps = {cell: gap for cell, gap in gaps.items() if math.isfinite(gap) and len(rivals) > 1}

    def marked(cell: Key) -> Text:
        text = _mean(lookup, cell, measure)
        if cell not in gaps or not isinstance(text, Math):
            return text
        best = min(gaps, key=lambda other: abs(gaps[other]))
        if abs(gaps[cell]) == abs(gaps[best]):
            return Math(f"{text}*", rf"\mbox{{\boldmath${text.latex}$}}^{{*}}")
        own, least = (math.copysign(1, gaps[one]) * scores[one] for one in (cell, best))
        if abs(gaps[cell]) - abs(gaps[best]) <= _CLOSE * difference(own, least)[1]:
            return Math(f"{text}†", rf"{{{text.latex}}}^{{\dagger}}")
        return text

    return marked


def _heading(measure: MeasureRecord) -> str:
    is_plain = measure.target is None or measure.sweep  # a swept label states its options
    return measure.title if is_plain else f"{measure.title} of {measure.target:g}"


def _mean(lookup: SummaryLookup, cell: Key, measure: MeasureRecord) -> Text:
    """With the number of infinite values, or of usable ones if that is less than m."""
    figure, infinite = (
        lookup.get(cell, measure.label),
        lookup.get(cell, f"{measure.label}_infinite"),
    )
    text, count = figure.inline(), ""
    if infinite.used:
        count = f"({round(infinite.value * infinite.used)}/{infinite.used})"
    elif figure.used < lookup.config.m:
        count = f"[{figure.used}]"
    return (
        Math(f"{text} {count}", rf"{text.latex}\ {count}")
        if count and isinstance(text, Math)
        else text
    )


def _explained(lookup: SummaryLookup, block: Block, measures: list[MeasureRecord]) -> list[str]:
    figures = [lookup.get(cell, one.label) for _, cell in block.rows for one in measures]
    notes = {
        "After ∞ stands the share of samples in which the value is infinite.": any(
            math.isinf(figure.value) for figure in figures
        ),
        "In square brackets is the number of usable replications, where some failed.": any(
            0 < figure.used < lookup.config.m for figure in figures
        ),
    }
    return [note for note, applies in notes.items() if applies]
