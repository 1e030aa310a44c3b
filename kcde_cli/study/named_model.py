"""The shipped models of both families, by name."""

from itertools import chain
from typing import Any

from kcde_cli.errors import InputError, unknown_name
from kcde_cli.study.config.options import build_part
from kcde_cli.study.families import FAMILIES, load_family


def model(name: str, /, family: str | None = None, **options: Any) -> Any:
    """A shipped model, to draw samples from and to compare a fit with.

    Its `sample(n, rng)` gives an array of n rows, and `table(rows)` makes them a DataFrame. A
    conditional model has `pdf(y, x)`, with `atoms` and `pmf(y, x)` if y has any. A model of a
    mass function has `pmf(points)`.

    Args:
        name: one of the models that `kcde list` shows.
        family: "conditional" or "discrete", for a name that both families have.
        options: its options, as in a config.

    Example:
        >>> truth = kcde.model("model-3.5", noise_sd=5)
        >>> float(truth.pdf(y=60, x=10).round(4))
        0.0798
        >>> truth = kcde.model("spread-4")
        >>> list(truth.table(truth.sample(200, np.random.default_rng(1))))
        ['x1', 'x2', 'x3', 'x4', 'y']
    """
    if family not in (None, *FAMILIES):
        raise InputError(unknown_name("family", family, FAMILIES))
    registries = [load_family(key).models for key in FAMILIES if family in (None, key)]
    kinds = [models[name] for models in registries if str(name) in models]
    if not kinds:
        raise InputError(unknown_name("model", name, chain(*registries)))
    if len(kinds) > 1:
        raise InputError(f'two models are called {name!r}; give family="conditional" or "discrete"')
    part, problems = build_part(kinds[0], options)
    if part is None:
        faults = (f"{'.'.join(map(str, place))}: {problem}" for place, problem in problems)
        raise InputError(f"model {name!r}: {'; '.join(faults)}")
    return part
