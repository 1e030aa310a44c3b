"""The plot of a conditional fit shows its regions and its evidence, whatever the sample."""

import numpy as np
import pandas as pd
import pytest

from kcde_cli import LSCV, MH, fit_conditional
from kcde_cli.report.canvas import render, styled
from kcde_cli.report.fit import views
from kcde_cli.report.fit.figure_kinds import FigureOptions
from kcde_cli.report.fit.fit_figure import fit_figure
from kcde_cli.report.fit.fit_summary import Quantities
from kcde_cli.report.fit.places import Place
from kcde_cli.report.fit.ruler import Ruler

NAMES = (r"$\bad{$ & 50%", "$y_1$")


def sample(n=150):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 10, n)
    return x, x + rng.choice([-6, 6], n) + rng.normal(size=n)


def panels(fit, at=(), exceed=()):
    with styled():
        places, asked = [Place({0: x}) for x in at], Quantities(exceed=exceed)
        figure = fit_figure(fit, [], FigureOptions(at=places, asked=asked))
        assert render(figure, "svg")[1] == []
    return {axes.get_label(): axes for axes in figure.axes}


def is_shaded(axes, x, y):
    paths = [path for band in axes.collections for path in band.get_paths()]
    return any(path.contains_point((x, y)) for path in paths)


def test_both_branches_are_shaded_and_not_the_space_between():
    x, y = (pd.Series(values, name=name) for values, name in zip(sample(), NAMES, strict=True))
    drawn = panels(fit_conditional(x, y, bandwidth=(0.5, 0.6)), at=[7, 2.5])
    assert [is_shaded(drawn["regions"], 5, y) for y in (-1, 5, 11)] == [True, False, True]
    assert (drawn["regions"].get_xlabel(), drawn["regions"].get_ylabel()) == NAMES
    assert [label.get_text() for label in drawn["stack"].get_yticklabels()] == ["2.5", "7"]


@pytest.mark.filterwarnings("ignore::kcde_cli.errors.EstimateWarning")
@pytest.mark.parametrize("kernel", ["gaussian", "biweight"])
def test_a_gap_is_blank_and_an_outlier_stays_off_the_axes(kernel):
    x, y = sample()
    x[x > 5] += 10
    y[0] = 1e4
    drawn = panels(fit_conditional(x, y, kernel, bandwidth=(0.8, 1)))
    assert not any(is_shaded(drawn["regions"], 10, y) for y in range(-10, 20))
    assert max(drawn["regions"].get_ylim()[1], drawn["stack"].get_xlim()[1]) < 40
    assert "1 off the axes" in drawn["regions"].get_title("left")


def test_a_large_sample_is_thinned():
    regions = panels(fit_conditional(*sample(6000), bandwidth=(0.3, 0.4)))["regions"]
    assert len(regions.lines[0].get_xdata()) == 4000
    assert "4,000 of 6,000" in regions.get_title("left")


@pytest.mark.parametrize("common", [False, True])
@pytest.mark.parametrize(("selector", "panel"), [(LSCV, "criterion"), (MH, "posterior")])
def test_the_evidence_is_drawn_with_the_chosen_bandwidths(selector, panel, common):
    options = {"iterations": 1000} if selector is MH else {}
    fit = fit_conditional(*sample(), selector=selector(common=common, **options))
    mark = panels(fit)[panel].lines[-1]
    assert mark.get_xdata()[0] == fit.bandwidth[0]
    assert common or mark.get_ydata()[0] == fit.bandwidth[1]


def test_default_x_values_reach_a_long_tail_and_avoid_gaps():
    skewed = np.random.default_rng(2).gamma(2, size=4000)
    fit = fit_conditional(skewed, skewed[::-1], bandwidth=(0.2, 1))
    x = fit.data.variables[0]
    assert (skewed > Ruler.of(x, skewed).spread(skewed, 12)[-1]).mean() < 0.01
    assert (skewed > views.quartiles_and_tails(fit, 0)[-1]).mean() < 0.015
    clusters = np.concatenate([skewed, skewed + 100])
    chosen = Ruler.of(x, clusters).spread(clusters, 12)
    assert np.abs(chosen[:, None] - clusters).min(axis=1).max() <= 0.1


def ticks(labels):
    return [label.get_text() for label in labels]


def test_an_atom_has_a_band_a_bar_and_a_curve_of_its_probability():
    x, y = sample(400)
    y = np.where(np.random.default_rng(2).uniform(0, 10, 400) < x, 0, y + 20)
    fit = fit_conditional(x, y)
    drawn = panels(fit, at=[8], exceed=[25])
    assert [is_shaded(drawn["regions"], 8, y) for y in (0, 5)] == [True, False]
    [bar] = drawn["stack"].collections[-1].get_segments()
    assert bar.ravel() == pytest.approx([0, 0, 0, 0.9 * fit.pmf(0, 8)])
    assert ticks(drawn["probabilities"].get_legend().get_texts()) == ["y = 0", "y > 25"]
    xs, chances = drawn["probabilities"].lines[0].get_data()
    assert chances == pytest.approx(xs / 10, abs=0.15)


def test_an_atom_that_holds_most_rows_is_on_the_axis_however_far():
    x, y = sample()
    assert panels(fit_conditional(x, np.where(x < 7, 0, 1000 + y)))["regions"].get_ylim()[0] < 0


def test_only_a_skewed_column_gets_a_log_scale():
    x, y = sample()
    drawn = panels(fit_conditional(x, np.exp(y / 3)))
    assert (drawn["regions"].get_xlabel(), drawn["regions"].get_ylabel()) == ("x", "y (log scale)")
    assert {"1", "10", "100"} <= set(ticks(drawn["regions"].get_yticklabels()))


def test_counts_at_a_few_x_are_shaded_as_whole_cells_at_those_x():
    x = np.repeat([1, 2, 3], 100)
    fit = fit_conditional(x, np.random.default_rng(3).poisson(x))
    regions, top = panels(fit)["regions"], fit.hdr(0.95, 2).max()
    points = [(2, top + 0.4), (2, top + 0.6), (2.5, 2)]
    assert [is_shaded(regions, *point) for point in points] == [True, False, False]


def test_labels_and_dates_are_drawn_as_written():
    days = np.datetime64("2019-01-01") + 7 * np.arange(150)
    drawn = panels(fit_conditional(days, np.where(sample()[1] > 5, *NAMES)))
    assert set(drawn) == {"probabilities", "stack"}
    assert ticks(drawn["stack"].get_xticklabels()) == list(NAMES)
    assert set(ticks(drawn["stack"].get_yticklabels())) < set(days.astype(str))
    assert "2020" in ticks(drawn["probabilities"].get_xticklabels())


@pytest.mark.filterwarnings("ignore::kcde_cli.errors.EstimateWarning")
def test_a_law_beyond_the_data_is_marked_and_stays_on_the_axis():
    x, y = sample()
    ridges = panels(fit_conditional(x, 10 * x + y / 10), at=[5, 12])["stack"]
    assert ticks(ridges.get_yticklabels()) == ["5", "12*"]
    assert ridges.get_xlim()[1] > 120
