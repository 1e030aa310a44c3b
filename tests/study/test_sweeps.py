from pathlib import Path

import pytest

from kcde_cli import InputError
from kcde_cli.report.study.sweep_figures import sweep_figures
from kcde_cli.results.reading import read_results
from kcde_cli.study.config.reader import read_config
from tests.study.helpers import table, write_config


def labels(axis, item, **keys):
    design = read_config(Path(write_config(**{axis: [item]}, **keys)))
    return [entry.label for entry in getattr(design, axis)]


def test_a_sweep_gives_the_cells_of_its_values_in_one_table_and_a_figure(kcde):
    keys = {"selectors": [{"name": "probe", "factor": [1, 2]}, "pooled-probe"], "n": [10]}
    output = kcde("run", write_config(models=[{"name": "model-3.5", "x_sd": [1, 3]}], **keys))
    assert output.stdout.count("Means of") == 1
    selectors = [{"name": "probe", "factor": 2}]
    kcde("run", write_config("one.yaml", selectors=selectors, n=[10]))
    swept = table("replications").set_index(["model", "selector"]).sort_index()["ise"]
    alone = table("replications", "results/one")["ise"]
    assert swept["model-3.5 (x_sd=3)", "probe (factor=2)"].tolist() == alone.tolist()
    assert swept["model-3.5 (x_sd=1)", "probe (factor=1)"].tolist() == pytest.approx(alone / 18)
    kcde("report", "results/study", "--format", "svg")
    drawn = {path.stem for path in Path("results/study").glob("*-by-*")}
    assert drawn == {"figure-ise-by-x-sd", "figure-ise-by-factor"}


def test_a_selector_keeps_its_own_line_beside_a_sweep_of_the_same_name(kcde):
    kcde("run", write_config(selectors=[{"name": "probe", "factor": [2, 3]}, "probe"], n=[10]))
    ((_, figure),) = sweep_figures(read_results(Path("results/study")))
    means = table("replications").groupby("selector")["ise"].mean()
    swept, level = (line.get_ydata() for line in figure.axes[0].lines)
    assert list(swept) == pytest.approx([means["probe (factor=2)"], means["probe (factor=3)"]])
    assert list(level) == pytest.approx([means["probe"]] * 2)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"prior_shape": [1, 2]}, ["mh"]),
        ({"prior_shape": {"sweep": [1, 2]}}, ["mh (prior_shape=1)", "mh (prior_shape=2)"]),
        ({"prior_shape": [[1, 2], 3]}, ["mh (prior_shape=[1, 2])", "mh (prior_shape=3)"]),
        ({"prior": ["gamma", "log-normal"]}, ["mh (prior=gamma)", "mh (prior=log-normal)"]),
        (
            {"chains": [1, 2], "common": [True], "prior_shape": 2, "label": "q"},
            ["q (chains=1, common=true)", "q (chains=2, common=true)"],
        ),
        ({"chains": [1, 2], "prior_scale": [1, 2]}, ["mh (chains=1)", "mh (chains=2)"]),
    ],
)
def test_a_list_is_a_sweep_unless_the_option_takes_it(options, expected):
    assert labels("selectors", {"name": "mh"} | options) == expected


def test_a_grid_keeps_its_meaning_and_a_list_of_grids_is_a_sweep():
    assert labels("models", {"name": "model-3.5", "y_grid": [-10, 130, 25]}) == ["model-3.5"]
    grids = [[-10, 130, 25], [-10, 130, 50]]
    assert len(labels("models", {"name": "model-3.5", "y_grid": grids})) == 2


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"noise_sd": [5, -1]}, "noise_sd: should be greater than 0, not '-1'"),
        ({"noise_sd": [5, 5]}, "noise_sd has a value twice"),
        ({"noise_sd": []}, "noise_sd: should be a valid number"),
        ({"noise_sd": {"sweep": 5}}, "give the values as a list"),
        ({"y_grid": [1, 2]}, "has too few values"),
        ({key: list(range(1, 31)) for key in ("slope", "x_sd", "x_mean")}, "27,000 values"),
    ],
)
def test_a_wrong_sweep_is_refused(options, complaint):
    with pytest.raises(InputError, match=complaint):
        labels("models", {"name": "model-3.5"} | options)
