"""The kernels and selectors of conditional densities, by name."""

from typing import Any

from kcde_cli.conditional.priors import Prior
from kcde_cli.conditional.selectors.auto import Auto
from kcde_cli.conditional.selectors.base import ConditionalSelector
from kcde_cli.conditional.selectors.bashtannyk_hyndman import Bootstrap, Combination, Regression
from kcde_cli.conditional.selectors.bayes import Bayes
from kcde_cli.conditional.selectors.cross_validation import LSCV, MLCV
from kcde_cli.conditional.selectors.mh import MH, ThesisMH
from kcde_cli.conditional.selectors.rules import RuleNormal, RuleUniform
from kcde_cli.kernels.continuous import TABLE_1_1, ConditionalKernel
from kcde_cli.kernels.for_y import YKernel
from kcde_cli.numerics.proposals import Proposal
from kcde_cli.parts import Registry

KERNELS: Registry[Any] = Registry("kernel", ConditionalKernel, TABLE_1_1)
SELECTORS: Registry[Any] = Registry(
    "selector",
    (ConditionalSelector, Auto),
    [
        Auto,
        LSCV,
        MLCV,
        MH,
        ThesisMH,
        Bayes,
        Bootstrap,
        Regression,
        Combination,
        RuleNormal,
        RuleUniform,
    ],
)
# What those take as options.
INNER_PARTS = {"priors": Prior.named, "proposals": Proposal.named, "y kernels": YKernel.named}
