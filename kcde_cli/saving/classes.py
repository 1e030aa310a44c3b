"""The classes that a saved fit may hold. Loading builds these and no others.

A file names a class without its module, so a class may move freely. Renaming one, or changing its
fields, needs a new format and a step in `archive.UPGRADES`.
"""

from importlib import import_module

_BY_MODULE = {
    "conditional.auto.blend": "Blend Standardiser Term",
    "conditional.auto.chances": "LogisticChances",
    "conditional.auto.lattice": "Nodes ScoreTable",
    "conditional.auto.learned.chances": "LearnedChances",
    "conditional.auto.learned.covariance": "Covariance",
    "conditional.auto.learned.density": "Along Among LearnedBlend Recipe",
    "conditional.auto.learned.features": "Features LevelFeatures NumberFeatures",
    "conditional.auto.learned.forest": "Forest",
    "conditional.auto.learned.neighbours": "LeafScores",
    "conditional.auto.learned.process": "Doubt Process",
    "conditional.auto.learned.spread": "LogSpread",
    "conditional.auto.learned.trend": "FirstLook LearnedTrend",
    "conditional.auto.learned.unknown": "Filler",
    "conditional.auto.normal_scores": "NormalScores",
    "conditional.auto.scales": "LogitScale PowerScale",
    "conditional.auto.trends": "Trend",
    "conditional.bounded": "BoundedRows",
    "conditional.estimator": "Estimator",
    "conditional.fit": "ConditionalFit",
    "conditional.law": "Law",
    "conditional.plain": "KernelChances ReflectedEstimator ReflectedRows",
    "conditional.priors": "GammaPrior HalfCauchyPrior InverseGammaPrior LogNormalPrior",
    "conditional.selectors.auto": "Auto",
    "conditional.selectors.base": "Given",
    "conditional.selectors.bashtannyk_hyndman": "Bootstrap Combination Regression",
    "conditional.selectors.bayes": "Bayes",
    "conditional.selectors.cross_validation": "LSCV MLCV",
    "conditional.selectors.mh": "MH ThesisMH",
    "conditional.selectors.rules": "RuleNormal RuleUniform",
    "conditional.several.estimate": "ProductEstimator",
    "data.sample": "Sample",
    "data.series": "Timeline",
    "data.variable": "Variable",
    "discrete.data": "Counts",
    "discrete.estimate": "Estimate ProductSum",
    "discrete.fit": "MassFit",
    "discrete.selectors.auto": "DiscreteAuto",
    "discrete.selectors.base": "GivenBandwidths",
    "discrete.selectors.local_bayes": "LocalBayes LocalEstimate",
    "discrete.selectors.lscv": "DiscreteLSCV",
    "discrete.table": "CellTable",
    "kernels.continuous": "Biweight Box Cosine Epanechnikov Gaussian Triangular Triweight Uniform",
    "kernels.discrete": "Binomial DirDU",
    "kernels.for_y": "BetaKernel GammaKernel Reflection Unbounded",
    "kernels.levels": "Ordered Unordered",
    "kernels.placed": "Placed",
    "kernels.response": "Reflected",
    "kernels.support": "Support",
    "kernels.truncated": "TruncatedCounts",
    "numerics.proposals": "Independence LogNormalWalk TruncatedNormal",
    "saving.stand_ins": "DrawnSurface",
    "selection": "Chain CriterionGrid Posterior Selection",
}
MODULES = {name: f"kcde_cli.{at}" for at, names in _BY_MODULE.items() for name in names.split()}


def is_listed(kind: type) -> bool:
    """Whether this very class is saved, and not a user's subclass or namesake of it."""
    return MODULES.get(kind.__name__) == kind.__module__


def class_named(name: str) -> type:
    """A listed class. Only its own module is imported."""
    kind: type = getattr(import_module(MODULES[name]), name)
    return kind
