"""Results laid out as the thesis and the paper print theirs."""

from collections.abc import Iterable
from itertools import product

from kcde_cli.report.study.estimates import ABSENT, Estimates, formula
from kcde_cli.report.study.markup import Column, Math, Table, Text
from kcde_cli.results.records import Choice, Key, Printed

N = Column(Math("n", "n"))
_ERRORS_BELOW = "Under each figure is its Monte Carlo standard error."
USED = "Used is the number of usable replications."


def thesis_tables(estimates: Estimates) -> list[Table]:
    """As Tables 3.1 and 3.2: a row for each n, with a ≠ b and a = b side by side."""
    config = estimates.config
    columns = [N]
    for selector in config.selectors:
        group = _thesis_heading(selector, config.selectors)
        bandwidth = Math("h*", "h^*") if _is_common(selector) else Math("(a*, b*)", "(a^*, b^*)")
        columns += [Column(title, group) for title in (bandwidth, "ISE", "time (s)", "used")]
    note = f"{_ERRORS_BELOW} Times are CPU seconds for all {config.m} samples. {USED}"

    tables = []
    for model, kernel in product(config.models, config.kernels):
        rows = []
        for n in config.n:
            values: list[Text] = [str(n)]
            errors: list[Text] = [""]
            for selector in config.selectors:
                cell = (model.label, kernel.label, selector.label, n)
                for quantities in (["a"] if _is_common(selector) else ["a", "b"], ["ise"]):
                    value, error = _stacked(_aligned(estimates, cell, q) for q in quantities)
                    values.append(value)
                    errors.append(error)
                values += [estimates.cell_time(cell), estimates.used(cell)]
                errors += ["", ""]
            rows += [values, errors]
        title = f"Bandwidths and mean ISE: {model.label}, {kernel.label} kernel"
        tables.append(Table(title, columns, rows, [note]))
    return tables


def paper_errors(estimates: Estimates) -> Table:
    """As Table 1: a row for each target and n, and for each kernel the selectors' mean ISE."""
    config = estimates.config
    columns = _paper_columns(estimates, ["ISE", "used"])
    rows = []
    for model, n in product(config.models, config.n):
        values: list[Text] = [model.label if n == config.n[0] else "", str(n)]
        errors: list[Text] = ["", ""]
        for kernel in config.kernels:
            cells = [(model.label, kernel.label, s.label, n) for s in config.selectors]
            value, error = _stacked(estimates.get(cell, "ise").scientific() for cell in cells)
            counts = [estimates.used(cell) for cell in cells]
            values += [value, counts[0] if len(set(counts)) == 1 else _together(counts)]
            errors += [error, ""]
        rows += [values, errors]
    title = f"Mean ISE of {_together(s.label for s in config.selectors)}"
    return Table(title, columns, rows, [f"{_ERRORS_BELOW} {USED}"])


def paper_times(estimates: Estimates, printed: Printed | None) -> Table:
    """As Table 2: the time of one replication, beside the printed time if that is given."""
    config = estimates.config
    theirs = {}
    if printed:
        theirs = {tuple(row[:4]): row[4] / printed.m for row in printed.times.itertuples(False)}
    rows = []
    for model, n in product(config.models, config.n):
        row: list[Text] = [model.label if n == config.n[0] else "", str(n)]
        for kernel in config.kernels:
            cells = [(model.label, kernel.label, s.label, n) for s in config.selectors]
            row.append(_together(estimates.replication_time(cell) for cell in cells))
            if printed:
                row.append(_together(f"{theirs[c]:.3f}" if c in theirs else ABSENT for c in cells))
        rows.append(row)
    title = f"Seconds for one replication of {_together(s.label for s in config.selectors)}"
    notes = [f"Ours is the mean CPU time of {config.m} replications, scoring included."]
    if printed:
        notes.append(f"The printed times, from {printed.title}, are from other hardware.")
    columns = _paper_columns(estimates, ["ours", "printed"] if printed else ["ours"])
    return Table(title, columns, rows, notes)


def _aligned(estimates: Estimates, cell: Key, quantity: str) -> tuple[str, str]:
    """A figure and its error, with the same decimals for every n."""
    places = max(estimates.get((*cell[:3], n), quantity).places for n in estimates.config.n)
    return estimates.get(cell, quantity).rounded(places)


def _paper_columns(estimates: Estimates, titles: list[str]) -> list[Column]:
    by_kernel = [Column(t, kernel.label) for kernel in estimates.config.kernels for t in titles]
    return [Column(Math("f", "f"), align="left"), N, *by_kernel]


def _is_common(selector: Choice) -> bool:
    return bool(selector.options.get("common"))


def _thesis_heading(selector: Choice, selectors: list[Choice]) -> Text:
    """The thesis's own heading if that tells the selectors apart, else the label."""
    if len({_is_common(other) for other in selectors}) < len(selectors):
        return selector.label
    return Math("a = b", "a = b") if _is_common(selector) else Math("a ≠ b", r"a \neq b")


def _together(items: Iterable[str]) -> str:
    first, *others = items
    return f"({', '.join([first, *others])})" if others else first


def _stacked(figures: Iterable[tuple[str, str]]) -> tuple[Text, Text]:
    """The cell of some values, and the cell of their errors that goes under it."""
    values, errors = zip(*figures, strict=True)
    return formula(_together(values)), formula(f"±{_together(errors)}")
