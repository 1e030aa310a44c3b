"""What a study records of each fit. Each function's result is a column of replications.csv."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kcde_cli.arrays import Rows
from kcde_cli.data.sample import Sample
from kcde_cli.selection import Fitted
from kcde_cli.study.aise import Aise
from kcde_cli.study.oracles.base import Measures, named_bandwidths
from kcde_cli.study.product_aise import ProductAise


@dataclass(frozen=True)
class Trial:
    """One selector's fit to one sample, beside the truth."""

    model: Any
    rows: Rows  # as the model drew them
    data: Sample
    selector: Any
    fitted: Fitted[Any]


def conditional_measures(trial: Trial) -> Measures:
    """The bandwidths, the integrated squared error, and a Markov chain's diagnostics."""
    model, data, selection = trial.model, trial.data, trial.fitted.selection
    rows = np.asarray(trial.rows, dtype=float)
    loss = Aise(model, data.values) if model.one_number else ProductAise(model, rows, data)
    measures = named_bandwidths(selection.bandwidth) | {"ise": loss.of(trial.fitted.estimate)}
    if chain := selection.chain:
        measures |= {"acceptance": chain.acceptance, "rhat": chain.rhat, "ess": chain.ess}
        measures["converged"] = float(chain.converged)
    return measures


def discrete_measures(trial: Trial) -> Measures:
    """The bandwidths, the sum of squared errors over all cells, and the estimate's total mass."""
    estimate, bandwidths = trial.fitted.estimate, trial.fitted.selection.bandwidth
    scale = 1 / estimate.mass if trial.selector.normalise else 1
    overlap, squares = trial.model.inner_products(estimate)
    ise = scale**2 * estimate.sum_of_squares() - 2 * scale * overlap + squares
    return {f"h{j}": h for j, h in enumerate(bandwidths, 1)} | {"ise": ise, "mass": estimate.mass}
