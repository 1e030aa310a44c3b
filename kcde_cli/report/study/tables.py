"""A study's tables, as text, Markdown or LaTeX, and a paragraph on how they were made."""

import re
from dataclasses import replace
from itertools import pairwise, product

from kcde_cli.report.study import markup, source_layouts
from kcde_cli.report.study.estimates import SummaryLookup, SummaryValue
from kcde_cli.report.study.latex import latex_file
from kcde_cli.report.study.markup import Math, ReportTable, Row
from kcde_cli.report.study.source_layouts import USED, N
from kcde_cli.results.printed_tables import read_printed
from kcde_cli.results.records import BANDWIDTH, PartRecord, Results, bandwidth_names, by_number
from kcde_cli.results.summary import geometric_means

_MOST_BANDWIDTHS = 3  # side by side; more would run off the page
_MOST_NOTES = 8  # on chains that did not converge; more would crowd the rows off the page
_ERRORS = "After ± stands the Monte Carlo standard error."
_PAIRED = "All selectors see the same samples, and these errors are paired."


def text_tables(results: Results) -> str:
    """The content of table.txt. Tables in a row that share a note have it once, under the last."""
    tables = study_tables(results)
    for index, (table, following) in enumerate(pairwise(tables)):
        tables[index] = replace(table, notes=[n for n in table.notes if n not in following.notes])
    return "\n\n".join(map(markup.as_text, tables))


def markdown_tables(results: Results) -> str:
    """The tables in Markdown, followed by the paragraph on the design."""
    tables = map(markup.as_markdown, study_tables(results))
    return "\n".join([*tables, markup.markdown_text(design_paragraph(results))]) + "\n"


def latex_tables(results: Results) -> tuple[str, list[str]]:
    """The tables and the paragraph on the design in LaTeX, and notes for the user."""
    return latex_file(study_tables(results), design_paragraph(results))


def design_paragraph(results: Results) -> str:
    """The design, the seed and the versions in plain text, fit for a methods section."""
    manifest, config = results.manifest, results.manifest.config
    versions = ", ".join(f"{name} {version}" for name, version in manifest.versions.items())
    failed = len(results.failures)
    outcome = (
        f"Of {len(results.replications)} replications, {failed} failed; they were not redrawn, "
        "and are left out of the means."
        if failed
        else "No replication failed."
    )
    return (
        f"From {_listed('model', config.models)} we drew m = {config.m} samples of "
        f"{'each ' if len(config.n) > 1 else ''}size n = {', '.join(map(str, config.n))}, with "
        f"seed {config.seed} (PCG64). The same samples served {_listed('kernel', config.kernels)} "
        f"and {_listed('selector', config.selectors)}. {outcome} Errors are Monte Carlo standard "
        f"errors. The study ran with {versions} on {manifest.machine.get('platform')}."
    )


def study_tables(results: Results) -> list[ReportTable]:
    """Lay out the results: as their source does if they have one, else in the general way."""
    lookup, config = SummaryLookup(results), results.manifest.config
    quantities = list(results.summary["quantity"].unique())
    pairs = [(model.label, kernel.label) for model in config.models for kernel in config.kernels]
    if config.printed == "table1":
        tables = [source_layouts.paper_errors(lookup)]
    elif config.printed == "table2":  # which has only times, to go beside ours
        tables = [source_layouts.paper_times(lookup, read_printed("table2"))]
    elif config.printed and "a" in quantities:
        tables = source_layouts.thesis_tables(lookup)
    else:
        bandwidths = sorted(filter(BANDWIDTH.fullmatch, quantities), key=by_number)
        tables = []
        for model, kernel in pairs:
            columns = results.manifest.x_columns.get(model, {})
            tables.append(_general(lookup, model, kernel, [] if columns else bandwidths))
            for first in range(0, len(config.selectors), _MOST_BANDWIDTHS) if columns else ():
                labels = [one.label for one in config.selectors[first : first + _MOST_BANDWIDTHS]]
                tables.append(_bandwidths(lookup, model, kernel, columns, labels))
    if config.baseline or config.oracle:
        tables += [_contrasts(lookup, *pair) for pair in pairs]
    if config.baseline and len(config.models) > 1:
        tables.append(_across_models(results, config.baseline))
    return [table for table in tables if table.rows]


def _general(lookup: SummaryLookup, model: str, kernel: str, bandwidths: list[str]) -> ReportTable:
    config = lookup.config
    cells = [(model, kernel, s.label, n) for n in config.n for s in config.selectors]
    found = [name for name in bandwidths if any(lookup.get(c, name).used for c in cells)]
    shown = found if len(found) <= _MOST_BANDWIDTHS else []
    rows: list[Row] = [
        {
            N: str(cell[3]),
            "selector": cell[2],
            **{_symbol(name): lookup.get(cell, name).inline() for name in shown},
            "ISE": lookup.get(cell, "ise").inline(),
            "time (ms)": lookup.time(cell, 1000),
            "used": lookup.used(cell),
        }
        for cell in cells
    ]
    notes = [f"{_ERRORS} Times are CPU for one replication. {USED}"]
    if found != shown:
        notes.append(f"The {len(found)} bandwidths are in summary.csv.")
    stuck = []
    for cell in cells:
        if (converged := lookup.get(cell, "converged")).value < 1:
            count = round((1 - converged.value) * converged.used)
            stuck.append(f"{cell[2]} did not converge in {count} of them at n = {cell[3]}.")
    notes += stuck[:_MOST_NOTES]
    if len(stuck) > _MOST_NOTES:
        notes.append(f"See `converged` in summary.csv for {len(stuck) - _MOST_NOTES} more cells.")
    return ReportTable(f"Means of {config.m} samples: {model}, {kernel} kernel", rows, notes)


def _bandwidths(
    lookup: SummaryLookup, model: str, kernel: str, columns: dict[str, str], selectors: list[str]
) -> ReportTable:
    """A row for each column's bandwidth, as there may be too many to stand side by side."""
    config = lookup.config
    described = [f"{name} ({kind})" for name, kind in columns.items()]
    names = dict(zip(bandwidth_names(len(columns)), [*described, "y"], strict=True))
    rows: list[Row] = []
    for n, (name, column) in product(config.n, names.items()):
        row: Row = {N: str(n), "quantity": _symbol(name), "column": column}
        for label in selectors:
            row["selector", label] = lookup.get((model, kernel, label, n), name).inline()
        rows.append(row)
    return ReportTable(f"Mean bandwidths: {model}, {kernel} kernel", rows, [_ERRORS])


def _symbol(bandwidth: str) -> Math:
    return Math(bandwidth, re.sub(r"\d+", r"_{\g<0>}", bandwidth))


def _contrasts(lookup: SummaryLookup, model: str, kernel: str) -> ReportTable:
    config = lookup.config
    shown = {}
    if config.oracle:
        shown["ise_vs_oracle"] = f"ratio to {config.oracle}"
    if config.baseline:
        shown["ise_vs_baseline"] = f"ratio to {config.baseline}"
        shown["ise_diff"] = f"difference from {config.baseline}"
    rows: list[Row] = []
    for n, selector in product(config.n, config.selectors):
        figures = {name: lookup.get((model, kernel, selector.label, n), name) for name in shown}
        inline: Row = {shown[name]: figure.inline() for name, figure in figures.items()}
        pairs = min(figure.used for figure in figures.values())
        rows.append({N: str(n), "selector": selector.label, **inline, "used": str(pairs)})
    title = f"Mean ISE compared: {model}, {kernel} kernel"
    return ReportTable(title, rows, [f"{_ERRORS} {_PAIRED}"])


def _across_models(results: Results, baseline: str) -> ReportTable:
    rows: list[Row] = []
    for kernel, n, selector, value, mcse, count in geometric_means(results.replications, baseline):
        keys: Row = {"kernel": kernel, N: str(n), "selector": selector}
        rows.append(keys | {"ratio": SummaryValue(value, mcse).inline(), "models": str(count)})
    title = f"Ratio of mean ISE to {baseline}'s: geometric mean over the models"
    return ReportTable(title, rows, [f"{_ERRORS} {_PAIRED}"])


def _listed(kind: str, choices: list[PartRecord]) -> str:
    """As in "the selectors lscv (common = false) and h (grid-aise, common = true)"."""
    described = []
    for choice in choices:
        details = [choice.name] if choice.name != choice.label else []
        details += [
            f"{name} = {str(value).lower() if isinstance(value, bool) else value}"
            for name, value in choice.options.items()
            if value is not None
        ]
        described.append(choice.label + (f" ({', '.join(details)})" if details else ""))
    *others, last = described
    return f"the {kind}s {', '.join(others)} and {last}" if others else f"the {kind} {last}"
