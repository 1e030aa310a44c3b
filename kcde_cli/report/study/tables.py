"""A study's tables, as text, Markdown or LaTeX, and a paragraph on how they were made."""

import re
from dataclasses import replace
from itertools import pairwise, product

from kcde_cli.report.study import markup, measure_tables, source_layouts
from kcde_cli.report.study.blocks import Block
from kcde_cli.report.study.estimates import ERRORS, PAIRED, SummaryLookup
from kcde_cli.report.study.latex import latex_file
from kcde_cli.report.study.markup import Math, ReportTable, Row
from kcde_cli.report.study.source_layouts import USED, N
from kcde_cli.results.printed_tables import read_printed
from kcde_cli.results.records import (
    BANDWIDTH,
    MeasureRecord,
    PartRecord,
    Results,
    bandwidth_names,
    by_number,
)

_IN_THESIS_LAYOUT = ("table31", "table32", "model36")
_MOST_BANDWIDTHS = 3  # side by side; more would run off the page
_MOST_NOTES = 8  # on chains that did not converge; more would crowd the rows off the page


def text_tables(results: Results) -> str:
    """The content of table.txt. Tables in a row that share a note have it once, under the last."""
    tables = study_tables(results)
    for index, (table, following) in enumerate(pairwise(tables)):
        tables[index] = replace(table, notes=[n for n in table.notes if n not in following.notes])
    return "\n\n".join(map(markup.as_text, tables))


def report_tables(results: Results) -> tuple[dict[str, str], list[str]]:
    """The tables in Markdown and LaTeX by their files' names, and notes for the user."""
    blocks, paragraph = Block.all_of(results.manifest.config), design_paragraph(results)
    tables = study_tables(results)
    tables += measure_tables.compact_tables(results, SummaryLookup(results), blocks)
    names = markup.file_names([table.name for table in tables])
    tables = [replace(table, name=name) for table, name in zip(tables, names, strict=True)]
    label = f"tab:{markup.file_names([results.manifest.name])[0]}:"
    latex, notes = latex_file(tables, paragraph, label)
    markdown = [*map(markup.as_markdown, tables), markup.markdown_text(paragraph)]
    files = {"tables.tex": latex, "tables.md": "\n".join(markdown) + "\n"}
    return files | {f"table-{t.name}.tex": latex_file([t], "", label)[0] for t in tables}, notes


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
    blocks = Block.all_of(config)
    if config.printed == "table1":
        tables = [source_layouts.paper_errors(lookup)]
    elif config.printed == "table2":  # which has only times, to go beside ours
        tables = [source_layouts.paper_times(lookup, read_printed("table2"))]
    elif config.printed in _IN_THESIS_LAYOUT and "a" in quantities:
        tables = source_layouts.thesis_tables(lookup)
    else:
        bandwidths = sorted(filter(BANDWIDTH.fullmatch, quantities), key=by_number)
        tables = []
        for block in blocks:
            columns = results.manifest.x_columns.get(block.models[0].label, {})
            tables.append(_general(lookup, block, [] if columns else bandwidths))
            for first in range(0, len(config.selectors), _MOST_BANDWIDTHS) if columns else ():
                labels = [one.label for one in config.selectors[first : first + _MOST_BANDWIDTHS]]
                tables.append(_bandwidths(lookup, block, columns, labels))
    if [measure.label for measure in config.measures] != ["ise"]:
        tables += [measure_tables.measures_table(lookup, block) for block in blocks]
    losses = [measure for measure in config.measures if measure.target is None]
    others = {"oracle": config.oracle, "baseline": config.baseline}
    if len(config.measures) == len(losses) == 1 and any(others.values()):
        tables += [_contrasts(lookup, block, losses[0]) for block in blocks]
    else:
        for block, (role, other) in product(blocks, others.items()):
            tables += [measure_tables.ratios_table(lookup, block, role, other)] if other else []
    if config.baseline and len(config.models) > 1:
        tables += [measure_tables.across_models(results, config.baseline, one) for one in losses]
    return [table for table in tables if table.rows]


def _general(lookup: SummaryLookup, block: Block, bandwidths: list[str]) -> ReportTable:
    cells = [cell for _, cell in block.rows]
    found = [name for name in bandwidths if any(lookup.get(c, name).used for c in cells)]
    shown = found if len(found) <= _MOST_BANDWIDTHS else []
    rows: list[Row] = [
        {
            **start,
            **{_symbol(name): lookup.get(cell, name).inline() for name in shown},
            "ISE": lookup.get(cell, "ise").inline(),
            "time (ms)": lookup.time(cell, 1000),
            "used": lookup.used(cell),
        }
        for start, cell in block.rows
    ]
    notes = [f"{ERRORS} Times are CPU for one replication. {USED}"]
    if found != shown:
        notes.append(f"The {len(found)} bandwidths are in summary.csv.")
    stuck = []
    for cell in cells:
        if (converged := lookup.get(cell, "converged")).value < 1:
            count = round((1 - converged.value) * converged.used)
            place = f"n = {cell[3]}" + f" of {cell[0]}" * (len(block.models) > 1)
            stuck.append(f"{cell[2]} did not converge in {count} of them at {place}.")
    notes += stuck[:_MOST_NOTES]
    if len(stuck) > _MOST_NOTES:
        notes.append(f"See `converged` in summary.csv for {len(stuck) - _MOST_NOTES} more cells.")
    title = f"Means of {lookup.config.m} samples: {block}"
    return ReportTable(title, rows, notes, f"means {block.name}")


def _bandwidths(
    lookup: SummaryLookup, block: Block, columns: dict[str, str], selectors: list[str]
) -> ReportTable:
    """A row for each column's bandwidth, as there may be too many to stand side by side."""
    config = lookup.config
    described = [f"{name} ({kind})" for name, kind in columns.items()]
    names = dict(zip(bandwidth_names(len(columns)), [*described, "y"], strict=True))
    rows: list[Row] = []
    for model, n, (name, column) in product(block.models, config.n, names.items()):
        row: Row = {**block.start(model), N: str(n), "quantity": _symbol(name), "column": column}
        for label in selectors:
            row["selector", label] = lookup.get(
                (model.label, block.kernel, label, n), name
            ).inline()
        rows.append(row)
    return ReportTable(f"Mean bandwidths: {block}", rows, [ERRORS], f"bandwidths {block.name}")


def _symbol(bandwidth: str) -> Math:
    return Math(bandwidth, re.sub(r"\d+", r"_{\g<0>}", bandwidth))


def _contrasts(lookup: SummaryLookup, block: Block, loss: MeasureRecord) -> ReportTable:
    """For a study of one loss, whose ratios and difference have room side by side."""
    config = lookup.config
    shown = {}
    if config.oracle:
        shown[f"{loss.label}_vs_oracle"] = f"ratio to {config.oracle}"
    if config.baseline:
        shown[f"{loss.label}_vs_baseline"] = f"ratio to {config.baseline}"
        shown[f"{loss.label}_diff"] = f"difference from {config.baseline}"
    rows: list[Row] = []
    for start, cell in block.rows:
        figures = {name: lookup.get(cell, name) for name in shown}
        inline: Row = {shown[name]: figure.inline() for name, figure in figures.items()}
        pairs = min(figure.used for figure in figures.values())
        rows.append({**start, **inline, "used": str(pairs)})
    title = f"Mean {loss.title} compared: {block}"
    return ReportTable(title, rows, [f"{ERRORS} {PAIRED}"], f"compared {block.name}")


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
