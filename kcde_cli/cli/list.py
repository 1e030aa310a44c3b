"""`kcde list`."""

import inspect
import json
from collections.abc import Sequence
from typing import Any

import click
from pydantic_core import to_jsonable_python

from kcde_cli.conditional.registry import INNER_PARTS
from kcde_cli.parts import Part
from kcde_cli.study.config.shipped import shipped_configs
from kcde_cli.study.families import FAMILIES, load_family
from kcde_cli.study.measures.shipped import MEASURES
from kcde_cli.study.measures.trials import ConditionalTrial


def _rows(part: type[Part]) -> Sequence[tuple[str, str]]:
    rows = [(part.name, (inspect.getdoc(part) or "").partition("\n")[0])]
    for name, field in part.model_fields.items():
        default = "(required)"
        if not field.is_required():
            default = json.dumps(to_jsonable_python(field.get_default(call_default_factory=True)))
        rows.append((f"  {name}: {default}", field.description or ""))
    return rows


@click.command()
def list() -> None:
    """Show the configs, models, kernels, selectors and measures.

    Under each stand its options with their defaults. A config sets them like this:

    \b
      selectors:
        - {name: grid-aise, common: true, label: h}
    """
    page = click.HelpFormatter(max_width=110)
    with page.section("Configs"):
        configs = shipped_configs().items()
        # A config's first line is a comment that says what it is.
        firsts = {name: path.read_text("utf-8").partition("\n")[0] for name, path in configs}
        page.write_dl([(name, line.lstrip("# ")) for name, line in firsts.items()])
    sections: dict[str, Any] = {}
    for family in map(load_family, FAMILIES):
        kinds = {axis: getattr(family, axis) for axis in ("models", "kernels", "selectors")}
        for kind, parts in (
            kinds | (INNER_PARTS if family.trial is ConditionalTrial else {})
        ).items():
            sections[f"{family.title[0].upper()}{family.title[1:]}, {kind}"] = parts
    for title, parts in (sections | {"Measures": MEASURES}).items():
        with page.section(title):
            page.write_dl([row for part in parts.values() for row in _rows(part)])
    click.echo(page.getvalue(), nl=False)
