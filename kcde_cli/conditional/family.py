"""The registries of the conditional family."""

from kcde_cli.conditional import kernels, models
from kcde_cli.conditional.benchmark_models import BENCHMARK_MODELS
from kcde_cli.conditional.selectors.amise import AmiseOracle
from kcde_cli.conditional.selectors.auto import Auto
from kcde_cli.conditional.selectors.base import ConditionalMethod
from kcde_cli.conditional.selectors.bayes import Bayes
from kcde_cli.conditional.selectors.grid_aise import GridAise
from kcde_cli.conditional.selectors.lscv import LSCV
from kcde_cli.conditional.selectors.mh import MH
from kcde_cli.conditional.selectors.mlcv import MLCV
from kcde_cli.conditional.selectors.rules import RuleNormal, RuleUniform
from kcde_cli.parts import Family, Registry

FAMILY = Family(
    "conditional density",
    Registry("model", models.ConditionalModel, [models.Model35, models.Model36, *BENCHMARK_MODELS]),
    Registry(
        "kernel",
        kernels.ConditionalKernel,
        [
            kernels.Gaussian,
            kernels.Epanechnikov,
            kernels.Uniform,
            kernels.Box,
            kernels.Triangular,
            kernels.Cosine,
            kernels.Biweight,
            kernels.Triweight,
        ],
    ),
    Registry(
        "selector",
        ConditionalMethod,
        [Auto, LSCV, MLCV, MH, Bayes, RuleNormal, RuleUniform, GridAise, AmiseOracle],
    ),
)
