"""Fits that version 0.1.0 pickled, with protocols 2 to 5, beside the values that it gave."""

import bz2
import gzip
import json
import lzma
import pickle
import zlib
from pathlib import Path

import joblib
import pandas as pd
import pytest

import kcde_cli as kcde
from tests.own_kernels import Poisson, Power

FOLDER = Path(__file__).parent / "data" / "pickled_0.1.0"
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))


def opened(name):
    return kcde.load(FOLDER / f"{name}.pkl"), EXPECTED[name]


@pytest.mark.parametrize("name", ["lscv", "mh", "given", "paris", "common", "joblib"])
def test_a_conditional_fit_keeps_its_rows_kernel_and_bandwidths(name):
    fit, old = opened(name)
    assert (fit.n, fit.y.sum(), fit.kernel.name) == (old["n"], old["y"], old["kernel"])
    assert (list(fit.bandwidth), list(fit.notes)) == (old["bandwidth"], old["notes"])
    assert fit.selection.method == old["method"]
    assert fit.pdf([1, 2, 3], 2) == pytest.approx(old["pdf"], rel=1e-12)


@pytest.mark.parametrize("name", ["paris", "common", "atom", "joblib"])
def test_the_criterion_is_the_one_that_chose_the_bandwidths(name):
    fit, old = opened(name)
    surface, old = pickle.loads(pickle.dumps(fit)).selection.surface, old["surface"]
    assert (surface.criterion, list(surface.values.shape)) == (old["criterion"], old["shape"])
    assert [*surface.a[[0, -1]], *surface.b[[0, -1]]] == pytest.approx(old["a"] + old["b"])
    values = surface.values.ravel()
    assert values[[0, len(values) // 2, -1]] == pytest.approx(old["values"], rel=1e-4)


def test_a_point_mass_keeps_its_note():
    fit, old = opened("atom")
    assert [note.split(":")[0] for note in fit.notes] == [old["notes"][0].split(":")[0]]


def test_a_column_keeps_its_name():
    assert opened("paris")[0].data.variables[0].name == 'a\\b "l\'âge"'


@pytest.mark.parametrize("packer", [gzip, bz2, lzma, zlib])
@pytest.mark.parametrize("name", ["lscv", "joblib"])
def test_a_packed_file_opens(tmp_path, name, packer):
    (tmp_path / "fit").write_bytes(packer.compress((FOLDER / f"{name}.pkl").read_bytes()))
    assert kcde.load(tmp_path / "fit").pdf([1, 2, 3], 2) == pytest.approx(EXPECTED[name]["pdf"])


def test_a_kernel_of_the_users_own_is_asked_for_and_gets_the_stored_options():
    with pytest.raises(kcde.InputError, match=r"kernel=Power\(\)"):
        kcde.load(FOLDER / "own.pkl", kernel=Poisson())
    with pytest.raises(kcde.InputError, match="must be an object"):
        kcde.load(FOLDER / "own.pkl", kernel="power")
    fit = kcde.load(FOLDER / "own.pkl", kernel=Power())
    assert fit.kernel == Power(power=3)
    assert fit.pdf([1, 2, 3], 2) == pytest.approx(EXPECTED["own"]["pdf"])


@pytest.mark.parametrize("name", ["pmf-ranges", "pmf-own", "pmf-joblib"])
def test_other_mass_functions_keep_their_values(name):
    table = kcde.load(FOLDER / f"{name}.pkl", kernel=[Poisson()]).table()
    assert (table["estimate"] ** 2).sum() == pytest.approx(EXPECTED[name]["squares"])


def test_intervals_and_periods_stay_levels():
    levels = opened("pmf-ranges")[0].levels
    assert list(levels["band"]) == list(pd.interval_range(0, 3))
    assert list(levels["quarter"]) == list(pd.period_range("2020Q1", periods=3, freq="Q-MAR"))


def test_a_chain_is_kept():
    selection = opened("mh")[0].selection
    kept = selection.chain.draws[:, selection.chain.burn_in :]
    assert kept.mean(axis=(0, 1)) == pytest.approx(selection.posterior.mean)


@pytest.mark.parametrize("name", ["pmf-lscv", "pmf-local"])
def test_a_mass_function_keeps_its_values(name):
    fit, old = opened(name)
    assert (fit.n, fit.method, list(fit.notes)) == (old["n"], old["method"], old["notes"])
    assert list(fit.levels["site"]) == old["levels"]["site"]
    assert fit.pmf([["wood", 2], ["marsh", 5]]) == pytest.approx(old["pmf"], rel=1e-12)


def test_auto_is_fitted_again_from_its_rows_with_a_note():
    fit, old = opened("auto")
    assert (fit.n, fit.y.sum()) == (old["n"], old["y"])
    assert fit.pdf(2, 2) == kcde.fit_conditional(fit.x, fit.y).pdf(2, 2)
    counts, old = opened("pmf-auto")
    assert counts.table()["count"].sum() == old["n"]
    assert all("fitted again" in one.notes[-1] for one in (fit, counts))


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_that_a_file_names_is_run(tmp_path):
    content, marker = pickle.dumps(Touch(tmp_path / "ran")), tmp_path / "ran"
    (tmp_path / "fit.pkl").write_bytes(content)
    with pytest.raises(kcde.InputError, match="not a fit"):
        kcde.load(tmp_path / "fit.pkl")
    assert not marker.exists()
    pickle.loads(content)
    assert marker.exists()


def test_nothing_is_run_from_within_an_array_of_joblibs(tmp_path):
    joblib.dump(pd.Series([Touch(tmp_path / "ran")]).to_numpy(), tmp_path / "fit.pkl")
    with pytest.raises(kcde.InputError, match=r"not a fit.*pickle\.dump"):
        kcde.load(tmp_path / "fit.pkl")
    assert not (tmp_path / "ran").exists()
    joblib.load(tmp_path / "fit.pkl")
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize("kept", [0, 10, 1000])
def test_a_cut_file_is_refused(tmp_path, kept):
    (tmp_path / "fit.pkl").write_bytes((FOLDER / "lscv.pkl").read_bytes()[:kept])
    with pytest.raises(kcde.InputError, match=r"fit\.pkl is damaged"):
        kcde.load(tmp_path / "fit.pkl")
