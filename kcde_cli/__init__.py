"""Kernel estimators of conditional densities and mass functions, and studies of them."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Public name -> its module. Loaded on first use, so that `kcde --help` does not import NumPy.
_EXPORTS = {
    "InputError": "errors",
    "EstimateWarning": "errors",
    "run_study": "study.run",
    "model": "study.named_model",
    "load": "loading",
    "fit_conditional": "conditional.api",
    "check": "conditional.checking.api",
    "lscv_criterion": "conditional.api",
    "log_likelihood": "conditional.api",
    "BoundedKernel": "kernels.for_y",
    "ConditionalKernel": "kernels.continuous",
    "ConditionalModel": "models.conditional",
    "ConditionalSelector": "conditional.selectors.base",
    "Measure": "study.measures.base",
    "Selection": "selection",
    "Auto": "conditional.selectors.auto",
    "Bayes": "conditional.selectors.bayes",
    "Bootstrap": "conditional.selectors.bashtannyk_hyndman",
    "Combination": "conditional.selectors.bashtannyk_hyndman",
    "Regression": "conditional.selectors.bashtannyk_hyndman",
    "Given": "conditional.selectors.base",
    "LSCV": "conditional.selectors.cross_validation",
    "MH": "conditional.selectors.mh",
    "MLCV": "conditional.selectors.cross_validation",
    "Prior": "conditional.priors",
    "Proposal": "numerics.proposals",
    "RuleNormal": "conditional.selectors.rules",
    "RuleUniform": "conditional.selectors.rules",
    "fit_pmf": "discrete.api",
    "Binomial": "kernels.discrete",
    "DirDU": "kernels.discrete",
    "DiscreteKernel": "kernels.discrete",
    "DiscreteModel": "models.discrete",
    "DiscreteSelector": "discrete.selectors.base",
    "DiscreteAuto": "discrete.selectors.auto",
    "DiscreteLSCV": "discrete.selectors.lscv",
    "LocalBayes": "discrete.selectors.local_bayes",
}
__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
