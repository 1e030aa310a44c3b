"""The kernels and selectors of mass functions, by name."""

from typing import Any

from kcde_cli.discrete.selectors.auto import DiscreteAuto
from kcde_cli.discrete.selectors.base import DiscreteMethod
from kcde_cli.discrete.selectors.local_bayes import LocalBayes
from kcde_cli.discrete.selectors.lscv import DiscreteLSCV
from kcde_cli.kernels.discrete import Binomial, DirDU, DiscreteKernel
from kcde_cli.parts import Registry

KERNELS: Registry[Any] = Registry("kernel", DiscreteKernel, [Binomial, DirDU])
SELECTORS: Registry[Any] = Registry(
    "selector", DiscreteMethod, [DiscreteAuto, DiscreteLSCV, LocalBayes]
)
