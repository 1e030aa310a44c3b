"""The default selector."""

from kcde_cli.discrete.selectors.lscv import DiscreteLSCV


class DiscreteAuto(DiscreteLSCV):
    """The default: for now, least-squares cross-validation."""

    name = "auto"
