"""The plot of a mass function shows its numbers."""

import numpy as np
import pandas as pd
import pytest

from kcde_cli import fit_pmf
from kcde_cli.report.canvas import render, styled
from kcde_cli.report.fit.pmf_figure import pmf_figure


def drawn(columns):
    fit = fit_pmf(pd.DataFrame(columns), selector="lscv")
    with styled():
        figure = pmf_figure(fit, fit.table())
        assert render(figure, "svg")[1] == []
    return fit, figure


def test_bars_are_the_observed_shares_and_dots_the_estimate():
    fit, figure = drawn({r"$\bad{$ & 50%": [0, 1, 1, 3]})
    [axes] = figure.axes
    assert [bar.get_height() for bar in axes.patches][:5] == [0.25, 0.5, 0, 0.25, 0]
    counts, heights = axes.lines[0].get_data()
    assert heights == pytest.approx(fit.pmf(counts))
    assert axes.get_xlabel() == r"$\bad{$ & 50%"


def test_two_columns_are_mapped_the_right_way_round():
    fit, figure = drawn({"x": list("aabbc"), "y": list("uvuuu")})
    observed, estimate = (axes.collections[0].get_array().data for axes in figure.axes[:2])
    assert observed == pytest.approx(np.array([[1, 2, 1], [1, 0, 0]]) / 5)
    assert estimate[1, 0] == pytest.approx(fit.pmf(["a", "v"]))


def test_large_counts_are_binned_and_an_outlier_stays_off_the_axis():
    rng = np.random.default_rng(1)
    counts = {"large": rng.poisson(5000, 200), "typo": [*rng.poisson(2, 199), 10**6]}
    large, typo, _, _ = drawn(counts | {"third": rng.poisson(1, 200)})[1].axes
    assert len(large.patches) <= 60
    assert sum(bar.get_height() for bar in large.patches) == pytest.approx(1)
    assert large.lines[0].get_ydata().sum() == pytest.approx(1, abs=0.01)
    assert typo.get_xlim()[1] < 30
    assert "1 of 200" in typo.get_title("left")
