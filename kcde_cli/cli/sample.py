"""`kcde sample`."""

import sys

import click

from kcde_cli.arrays import DEFAULT_SEED
from kcde_cli.errors import InputError, unknown_name
from kcde_cli.models.base import Model
from kcde_cli.study import named_model
from kcde_cli.study.design import MAX_M, MAX_N
from kcde_cli.study.families import load_family
from kcde_cli.study.seeds import MAX_SEED, draw_sample


@click.command()
@click.argument("model")
@click.option("-n", type=click.IntRange(1, MAX_N), metavar="N", required=True, help="Rows.")
@click.option(
    "--seed",
    type=click.IntRange(0, MAX_SEED),
    metavar="S",
    help=f"[default: the config's, or {DEFAULT_SEED}]",
)
@click.option(
    "--replication",
    type=click.IntRange(1, MAX_M),
    metavar="R",
    default=1,
    show_default=True,
    help="Which of a study's samples to write.",
)
@click.option(
    "--config",
    help='Take MODEL from this config, with its options: by its label, or as "#2" for the second.',
)
def sample(model: str, n: int, seed: int | None, replication: int, config: str | None) -> None:
    """Write a sample from a model as CSV.

    It is the very sample that a study with this seed gives its selectors.

    \b
    Examples:
      kcde sample model-3.6 -n 500 > data.csv
      kcde sample model-3.5 -n 50 --config table31 --replication 17
    """
    if config is None:
        # A name that both families have means the mass function.
        is_discrete = model in load_family("discrete").models
        chosen = named_model.model(model, "discrete" if is_discrete else None)
        seed = DEFAULT_SEED if seed is None else seed
    else:
        from kcde_cli.study.config.reader import read_config
        from kcde_cli.study.config.shipped import find_config

        design = read_config(find_config(config), seed=seed)
        models, seed = {entry.label: entry.part for entry in design.models}, design.seed
        by_place = {f"#{place}": part for place, part in enumerate(models.values(), 1)}
        if (chosen := (by_place | models).get(model)) is None:
            raise InputError(unknown_name("model", model, models))
    rows = draw_sample(chosen, n, seed, replication)
    # A plug-in's model may have a `table` of its own.
    Model.table(chosen, rows).to_csv(sys.stdout, index=False, lineterminator="\n")
    sys.stdout.flush()  # here, where a closed pipe is still handled
