"""The models, kernels and selectors of mass functions, by name."""

from kcde_cli.discrete import benchmark
from kcde_cli.discrete.kernels import Binomial, DirDU, DiscreteKernel
from kcde_cli.discrete.models import F1, F2, DiscreteModel
from kcde_cli.discrete.selectors.auto import DiscreteAuto
from kcde_cli.discrete.selectors.base import DiscreteMethod
from kcde_cli.discrete.selectors.local_bayes import LocalBayes
from kcde_cli.discrete.selectors.lscv import DiscreteLSCV
from kcde_cli.parts import Family, Registry

FAMILY = Family(
    title="mass function",
    models=Registry("model", DiscreteModel, [F1, F2, *benchmark.MODELS]),
    kernels=Registry("kernel", DiscreteKernel, [Binomial, DirDU]),
    selectors=Registry("selector", DiscreteMethod, [DiscreteAuto, DiscreteLSCV, LocalBayes]),
)
