"""How fast the mean ISE of each selector falls with n."""

import numpy as np
import pandas as pd

from kcde_cli.results.records import Results

THEORY = -2 / 3  # a conditional density with two derivatives, at its best bandwidths
_SERIES = ["model", "kernel", "selector"]


def fitted_rates(results: Results) -> pd.DataFrame:
    """The least-squares slope of log mean ISE on log n, for each series with two sizes or more.

    The slope is Σ wₖ log Iₖ with wₖ = (tₖ − t̄) / Σ(t − t̄)² and t = log n. Samples of different
    sizes are independent, so its Monte Carlo standard error is √Σ (wₖ seₖ / Iₖ)². Mass functions
    have no such theory, and get no rows.
    """
    summary = results.summary if results.manifest.family == "conditional" else results.summary[:0]
    errors = summary[(summary["quantity"] == "ise") & (summary["value"] > 0)]
    rows = []
    for series, cells in errors.groupby(_SERIES, sort=False):
        if len(cells) > 1:
            n, ise, mcse = cells[["n", "value", "mcse"]].to_numpy(float).T
            centred = np.log(n) - np.log(n).mean()
            weights = centred / (centred @ centred)
            rows.append((*series, weights @ np.log(ise), np.linalg.norm(weights * mcse / ise)))
    return pd.DataFrame(rows, columns=[*_SERIES, "rate", "mcse"])
