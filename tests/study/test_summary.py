"""Standard errors against their formulas, and against the spread of repeated studies."""

import numpy as np
import pandas as pd
import pytest

from kcde_cli.results.summary import geometric_means, ratio, summarise


def frame(ise):
    """Replications from {(model, selector): values}."""
    cells = [
        pd.DataFrame({"model": model, "kernel": "k", "selector": selector, "n": 5, "ise": values})
        for (model, selector), values in ise.items()
    ]
    return pd.concat(cells, ignore_index=True)


def test_contrasts_use_only_the_pairs_that_both_selectors_have():
    rows = frame(
        {("f", "s"): [2, 4, 9, np.nan], ("f", "base"): [1, 2, 3, 50], ("f", "best"): [1] * 4}
    )
    summary = summarise(rows, {}, baseline="base", oracle="best").query("selector == 's'")
    figures = {row.quantity: (row.value, row.mcse, row.used) for row in summary.itertuples()}
    assert figures["ise"] == pytest.approx((5, np.sqrt(13 / 3), 3))
    assert figures["ise_diff"] == pytest.approx((3, np.sqrt(7 / 3), 3))
    # The residuals t − 2.5 b are −0.5, −1 and 1.5, and the baseline's mean is 2.
    assert figures["ise_vs_baseline"] == pytest.approx((2.5, np.sqrt(1.75 / 3) / 2, 3))
    assert figures["ise_vs_oracle"] == pytest.approx(figures["ise"])


def test_one_replication_has_no_error():
    row = summarise(frame({("f", "s"): [2.0]}), {}).iloc[0]
    assert (row["value"], row["used"]) == (2, 1)
    assert np.isnan(row["mcse"])


def correlated_pair(rng, m=60):
    base = rng.gamma(4, size=m)
    return 0.5 * base + rng.gamma(2, 0.2, size=m), base


def test_a_ratios_error_is_the_spread_of_repeated_studies():
    rng = np.random.default_rng(0)
    values, errors, _ = np.array([ratio(*correlated_pair(rng)) for _ in range(1000)]).T
    assert errors.mean() == pytest.approx(values.std(), rel=0.08)


def test_a_geometric_mean_gains_precision_only_from_independent_models():
    rng = np.random.default_rng(0)
    first, second = correlated_pair(rng, 4000), correlated_pair(rng, 4000)
    value, error, _ = ratio(*first)

    def across(other, factor):
        ise = {("f", "s"): first[0], ("f", "base"): first[1]}
        ise |= {("g", "s"): factor * other[0], ("g", "base"): other[1]}
        (row,) = geometric_means(frame(ise), "base")
        return row[3:]

    assert across(first, 4) == pytest.approx((2 * value, 2 * error, 2))
    assert across(second, 1)[1] == pytest.approx(error / np.sqrt(2), rel=0.08)
