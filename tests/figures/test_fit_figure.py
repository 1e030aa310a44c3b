"""The plot of a conditional fit shows its regions and its evidence, whatever the sample."""

import numpy as np
import pytest

from kcde_cli import LSCV, MH, fit_conditional
from kcde_cli.report.canvas import render, styled
from kcde_cli.report.fit import views
from kcde_cli.report.fit.fit_figure import fit_figure

NAMES = (r"$\bad{$ & 50%", "$y_1$")


def sample(n=150):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 10, n)
    return x, x + rng.choice([-6, 6], n) + rng.normal(size=n)


def panels(fit, at=()):
    with styled():
        figure = fit_figure(fit, NAMES, 0.95, at)
        assert render(figure, "svg")[1] == []
    return {axes.get_label(): axes for axes in figure.axes}


def is_shaded(axes, x, y):
    paths = [path for band in axes.collections for path in band.get_paths()]
    return any(path.contains_point((x, y)) for path in paths)


def test_both_branches_are_shaded_and_not_the_space_between():
    drawn = panels(fit_conditional(*sample(), bandwidth=(0.5, 0.6)), at=[7, 2.5])
    assert [is_shaded(drawn["regions"], 5, y) for y in (-1, 5, 11)] == [True, False, True]
    assert (drawn["regions"].get_xlabel(), drawn["regions"].get_ylabel()) == NAMES
    assert [label.get_text() for label in drawn["ridges"].get_yticklabels()] == ["2.5", "7"]


@pytest.mark.filterwarnings("ignore::kcde_cli.errors.EstimateWarning")
@pytest.mark.parametrize("kernel", ["gaussian", "biweight"])
def test_a_gap_is_blank_and_an_outlier_stays_off_the_axes(kernel):
    x, y = sample()
    x[x > 5] += 10
    y[0] = 1e4
    drawn = panels(fit_conditional(x, y, kernel, bandwidth=(0.8, 1)))
    assert not any(is_shaded(drawn["regions"], 10, y) for y in range(-10, 20))
    assert max(drawn["regions"].get_ylim()[1], drawn["ridges"].get_xlim()[1]) < 40
    assert "1 off the axes" in drawn["regions"].get_title("left")


def test_a_large_sample_is_thinned():
    regions = panels(fit_conditional(*sample(6000), bandwidth=(0.3, 0.4)))["regions"]
    assert len(regions.lines[0].get_xdata()) == 4000
    assert "4,000 of 6,000" in regions.get_title("left")


@pytest.mark.parametrize("common", [False, True])
@pytest.mark.parametrize(("selector", "panel"), [(LSCV, "surface"), (MH, "posterior")])
def test_the_evidence_is_drawn_with_the_chosen_bandwidths(selector, panel, common):
    options = {"iterations": 1000} if selector is MH else {}
    fit = fit_conditional(*sample(), selector=selector(common=common, **options))
    mark = panels(fit)[panel].lines[-1]
    assert mark.get_xdata()[0] == fit.bandwidth[0]
    assert common or mark.get_ydata()[0] == fit.bandwidth[1]


def test_default_x_values_reach_a_long_tail_and_avoid_gaps():
    skewed = np.random.default_rng(2).gamma(2, size=4000)
    assert (skewed > views.evenly_spread(skewed, 0.2, 12)[-1]).mean() < 0.01
    assert (skewed > views.quartiles_and_tails(skewed, 0.2)[-1]).mean() < 0.015
    clusters = np.concatenate([skewed, skewed + 100])
    chosen = views.evenly_spread(clusters, 0.2, 12)
    assert np.abs(chosen[:, None] - clusters).min(axis=1).max() <= 0.1
