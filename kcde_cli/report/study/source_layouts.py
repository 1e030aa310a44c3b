"""Results laid out as the thesis and the paper print theirs."""

from collections.abc import Iterable, Iterator
from itertools import product

from kcde_cli.report.study.estimates import ABSENT, SummaryLookup, formula
from kcde_cli.report.study.markup import Math, ReportTable, Row, Text
from kcde_cli.results.records import Key, PartRecord, Printed, ResolvedConfig

N = Math("n", "n")
_ERRORS_BELOW = "Under each figure is its Monte Carlo standard error."
USED = "Used is the number of usable replications."


def thesis_tables(lookup: SummaryLookup) -> list[ReportTable]:
    """As Tables 3.1 and 3.2: a row for each n, with a ≠ b and a = b side by side."""
    config = lookup.config
    note = f"{_ERRORS_BELOW} Times are CPU seconds for all {config.m} samples. {USED}"

    tables = []
    for model, kernel in product(config.models, config.kernels):
        rows = []
        for n in config.n:
            values: Row = {N: str(n)}
            errors: Row = {}
            for selector in config.selectors:
                cell = (model.label, kernel.label, selector.label, n)
                group = _thesis_heading(selector, config.selectors)
                shown: dict[Text, list[str]] = {Math("(a*, b*)", "(a^*, b^*)"): ["a", "b"]}
                if selector.is_common:
                    shown = {Math("h*", "h^*"): ["a"]}
                for title, names in (shown | {"ISE": ["ise"]}).items():
                    figures = (_aligned(lookup, cell, name) for name in names)
                    values[group, title], errors[group, title] = _stacked(figures)
                values[group, "time (s)"] = lookup.time(cell, config.m)
                values[group, "used"] = lookup.used(cell)
            rows += [values, errors]
        title = f"Bandwidths and mean ISE: {model.label}, {kernel.label} kernel"
        tables.append(ReportTable(title, rows, [note], f"means {model.label} {kernel.label}"))
    return tables


def paper_errors(lookup: SummaryLookup) -> ReportTable:
    """As Table 1: a row for each target and n, and for each kernel the selectors' mean ISE."""
    rows = []
    for values, kernels in _paper_rows(lookup.config):
        errors: Row = {}
        for kernel, cells in kernels.items():
            figures = (lookup.get(cell, "ise").scientific() for cell in cells)
            values[kernel, "ISE"], errors[kernel, "ISE"] = _stacked(figures)
            counts = [lookup.used(cell) for cell in cells]
            values[kernel, "used"] = counts[0] if len(set(counts)) == 1 else _together(counts)
        rows += [values, errors]
    title = f"Mean ISE of {_together(s.label for s in lookup.config.selectors)}"
    return ReportTable(title, rows, [f"{_ERRORS_BELOW} {USED}"], "means")


def paper_times(lookup: SummaryLookup, printed: Printed) -> ReportTable:
    """As Table 2: the time of one replication, beside the printed time."""
    times = printed.times.itertuples(index=False)
    theirs = {tuple(cell): f"{total / printed.m:.3f}" for *cell, total in times}
    rows = []
    for row, kernels in _paper_rows(lookup.config):
        for kernel, cells in kernels.items():
            row[kernel, "ours"] = _together(map(lookup.time, cells))
            row[kernel, "printed"] = _together(theirs.get(cell, ABSENT) for cell in cells)
        rows.append(row)
    title = f"Seconds for one replication of {_together(s.label for s in lookup.config.selectors)}"
    notes = [
        f"Ours is the mean CPU time of {lookup.config.m} replications, scoring included.",
        f"The printed times, from {printed.title}, are from other hardware.",
    ]
    return ReportTable(title, rows, notes, "times")


def _paper_rows(config: ResolvedConfig) -> Iterator[tuple[Row, dict[str, list[Key]]]]:
    """The start of the row of each model and n, and that row's cells by kernel."""
    for model, n in product(config.models, config.n):
        cells = {
            kernel.label: [(model.label, kernel.label, s.label, n) for s in config.selectors]
            for kernel in config.kernels
        }
        yield {Math("f", "f"): model.label if n == config.n[0] else "", N: str(n)}, cells


def _aligned(lookup: SummaryLookup, cell: Key, quantity: str) -> tuple[str, str]:
    """A figure and its error, with the same decimals for every n."""
    places = max(lookup.get((*cell[:3], n), quantity).places for n in lookup.config.n)
    return lookup.get(cell, quantity).rounded(places)


def _thesis_heading(selector: PartRecord, selectors: list[PartRecord]) -> Text:
    """The thesis's own heading if that tells the selectors apart, else the label."""
    if len({other.is_common for other in selectors}) < len(selectors):
        return selector.label
    return Math("a = b", "a = b") if selector.is_common else Math("a ≠ b", r"a \neq b")


def _together(items: Iterable[str]) -> str:
    first, *others = items
    return f"({', '.join([first, *others])})" if others else first


def _stacked(figures: Iterable[tuple[str, str]]) -> tuple[Text, Text]:
    """The cell of some values, and the cell of their errors that goes under it."""
    values, errors = zip(*figures, strict=True)
    return formula(_together(values)), formula(f"±{_together(errors)}")
