"""`fit.plot` draws the fit's own numbers, where and how it is asked to."""

from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from kcde_cli import MH, InputError, fit_conditional

RNG, N = np.random.default_rng(1), 150
X = pd.DataFrame({"x": RNG.uniform(1, 10, N), "g": RNG.choice(["a", "b"], N)})
Y = pd.Series(10 + X["x"] + 6 * (X["g"] == "b") + RNG.normal(size=N), name="y")
FIT = fit_conditional(X, Y, bandwidth=(0.7, 0.01, 0.5))


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def literal(function, y, x, g):
    weights = norm.pdf(np.c_[x], X["x"].values, 0.7) * np.where(X["g"] == g, 0.99, 0.01)
    return (weights * function(np.c_[y], Y.values, 0.5)).sum(axis=1) / weights.sum(axis=1)


def test_centiles_follow_the_quantiles_in_a_panel_for_each_category():
    panels = FIT.plot("centiles", quantiles=[0.1, 0.8])
    assert [axes.get_title("left") for axes in panels] == ["g = a", "g = b"]
    assert panels[0].get_ylim() == panels[1].get_ylim()
    for axes, g in zip(panels, "ab", strict=True):
        *curves, dots = axes.lines
        for curve, share in zip(curves, [0.8, 0.1], strict=True):
            x, y = curve.get_data()
            assert literal(norm.cdf, y, x, g) == pytest.approx(share, abs=1e-4)
        assert sorted(dots.get_ydata()) == sorted(Y[X["g"] == g])


def test_slices_and_the_surface_are_the_density():
    [line] = FIT.plot("slices", at={"x": 4, "g": "b"}).lines
    y, heights = line.get_data()
    assert heights == pytest.approx(literal(norm.pdf, y, np.full(len(y), 4), "b"), abs=2e-3)
    mesh = FIT.plot("surface", at={"g": "a"}).collections[0]
    corners = np.asarray(mesh.get_coordinates())
    x, y = ((corners[1:, 1:] + corners[:-1, :-1]) / 2).reshape(-1, 2).T
    colours = np.asarray(mesh.get_array()).ravel()[::17]
    assert colours == pytest.approx(literal(norm.pdf, y[::17], x[::17], "a"), abs=1e-4)


def test_a_slice_on_a_log_axis_keeps_its_area():
    axes = FIT.plot("slices", at={"x": 4, "g": "a"}, yscale="log")
    y, heights = axes.lines[0].get_data()
    assert (axes.get_xscale(), np.trapezoid(heights, np.log(y))) == ("log", pytest.approx(1, 0.02))


def test_a_band_is_drawn_around_its_curve():
    axes = FIT.plot("mean", at={"g": "a"}, bands=0.8)
    x = axes.lines[0].get_xdata()[20]
    corners = axes.collections[0].get_paths()[0].vertices
    expected = FIT.bands("mean", {"x": x, "g": "a"}, level=0.8)
    assert np.unique(corners[corners[:, 0] == x, 1]) == pytest.approx(expected)


def test_given_axes_are_used_and_labelled_or_split():
    figure, (left, right) = plt.subplots(1, 2)
    labels = {"xlabel": "cost in $ or $\\bad{", "ylabel": "Y"}
    assert FIT.plot("regions", left, xscale="log", title="Mine", **labels) is left
    assert (left.get_xlabel().replace("\n", " "), left.get_ylabel()) == tuple(labels.values())
    assert (left.get_xscale(), left.get_title("left")) == ("log", "Mine")
    assert FIT.plot("mean", right, by="g") == figure.axes[1:]
    figure.draw_without_rendering()  # mathematical text would fail here


@pytest.mark.filterwarnings("error")
def test_long_names_and_many_levels_do_not_collide():
    levels = [f"a label of unusual length, number {k}" for k in range(40)]
    x = {"W" * 70: pd.Categorical(RNG.choice(levels, N)), "M" * 70: RNG.choice(levels[:3], N)}
    fit = fit_conditional(x, Y.rename("y " * 60), bandwidth=(0.1, 0.1, 1))
    panels = fit.plot("centiles", along="W" * 70, by="M" * 70)
    panels[0].figure.draw_without_rendering()
    texts = [text for axes in panels for text in (axes._left_title, axes.xaxis.label)]
    boxes = [one.get_window_extent() for one in [*texts, panels[0].get_legend(), *panels]]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert "levels of" in panels[0].figure.get_supxlabel()


def test_a_stretch_without_such_rows_is_faded():
    x = pd.DataFrame({"u": X["x"], "v": X["x"] + RNG.normal(0, 0.1, N)})
    axes = fit_conditional(x, Y, bandwidth=(1, 1, 1)).plot("mean", along="u")
    spans = [(patch.get_x(), patch.get_x() + patch.get_width()) for patch in axes.patches]
    faded = [any(low < u < high for low, high in spans) for u in (1.5, x["v"].median(), 9.5)]
    assert faded == [True, False, True]


def test_the_criterion_of_several_x_is_least_at_the_chosen_bandwidths():
    for curve in fit_conditional(X, Y, selector="mlcv").plot("criterion").lines[:-1]:
        ratios, values = curve.get_data()
        assert values.min() == pytest.approx(values[np.abs(np.log(ratios)).argmin()], abs=1e-3)


def test_traces_are_the_draws_of_each_bandwidth():
    fit = fit_conditional(X["x"], Y, selector=MH(iterations=1000))
    for k, axes in enumerate(fit.plot("traces")):
        assert axes.lines[0].get_ydata() == pytest.approx(fit.selection.chain.draws[0, :, k])


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("region", {}, "did you mean 'regions'"),
        ("criterion", {}, "not chosen by one criterion"),
        ("probabilities", {}, "no atoms"),
        ("regions", {"along": "g", "xscale": "log"}, "no log scale"),
        ("regions", {"along": "g", "by": "x"}, "too many values"),
        ("regions", {"yscale": "logit"}, "unknown scale"),
        ("centiles", {"quantiles": [5, 95]}, "between 0 and 1"),
        ("slices", {"at": [1, 2]}, "names its columns"),
        ("slices", {"at": {"g": "c"}}, "unknown level"),
    ],
)
def test_what_has_no_meaning_is_refused_and_leaves_no_figure(kind, options, message):
    with pytest.raises(InputError, match=message):
        FIT.plot(kind, **options)
    assert plt.get_fignums() == []


def test_labels_have_probabilities_and_no_centiles():
    fit = fit_conditional(X["x"], X["g"], bandwidth=(1, 0.1))
    bars = fit.plot("slices", at=5).patches
    assert [bar.get_height() for bar in bars] == pytest.approx(fit.pmf(["a", "b"], 5))
    with pytest.raises(InputError, match="holds categories"):
        fit.plot("centiles")


def test_a_count_has_the_probabilities_of_its_commonest_values():
    rng = np.random.default_rng(3)
    fit = fit_conditional(x := rng.random(400), rng.poisson(1 + x))
    axes = fit.plot("probabilities")
    assert [text.get_text() for text in axes.get_legend().get_texts()][:2] == ["y = 0", "y = 1"]
    xs, chances = axes.lines[0].get_data()
    assert chances == pytest.approx(fit.pmf(0, xs))
    with pytest.raises(InputError, match="ax must be matplotlib axes"):
        fit.plot("mean", ax=axes.figure)
