"""The parts that a study can combine: those of conditional densities, or of mass functions.

A study needs one family, and imports only that one.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

from kcde_cli.kernels.base import Kernel
from kcde_cli.models.base import Model
from kcde_cli.models.conditional import ConditionalModel
from kcde_cli.parts import Registry
from kcde_cli.selection import Selector
from kcde_cli.study.measures.shipped import MEASURES
from kcde_cli.study.measures.trials import ConditionalTrial, DiscreteTrial, Trial
from kcde_cli.study.oracles.base import Oracle

FAMILIES = ("conditional", "discrete")
Method = Selector | Oracle  # an entry under `selectors:` in a config


@dataclass(frozen=True)
class Family:
    """Models, kernels and methods that work together, and what is measured of their fits."""

    title: str
    models: Registry[Any]
    kernels: Registry[Any]
    selectors: Registry[Any]
    measures: Registry[Any]
    trial: type[Trial]


def check_cell(model: Model, kernel: Kernel, method: Method, n: int = 0) -> None:
    """Raise InputError if these three parts cannot run together, on up to n rows."""
    kernel.verify()
    model.check_options()
    if isinstance(method, Oracle):
        method.check(model, n)
    elif isinstance(model, ConditionalModel):
        from kcde_cli.conditional.selectors.base import ConditionalSelector

        if isinstance(method, ConditionalSelector):
            method.check_sample(model.as_data(model.pilot_rows()))


@cache
def load_family(name: str) -> Family:
    """Import one of FAMILIES."""
    if name == "discrete":
        from kcde_cli.discrete import registry
        from kcde_cli.models.awkward_counts import MODELS

        return Family(
            "mass function", MODELS, registry.KERNELS, registry.SELECTORS, MEASURES, DiscreteTrial
        )
    from kcde_cli.conditional.registry import KERNELS, SELECTORS
    from kcde_cli.conditional.selectors.base import ConditionalSelector
    from kcde_cli.models.awkward_densities import MODELS as DENSITIES
    from kcde_cli.study.oracles.amise import AmiseOracle
    from kcde_cli.study.oracles.grid_aise import GridAise

    methods: list[Any] = [*SELECTORS.values(), GridAise, AmiseOracle]
    selectors: Registry[Any] = Registry("selector", (ConditionalSelector, Oracle), methods)
    return Family("conditional density", DENSITIES, KERNELS, selectors, MEASURES, ConditionalTrial)
