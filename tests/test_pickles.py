"""Fits that version 0.1.0 pickled, with protocols 2 to 5, beside the values that it gave."""

import json
import pickle
from pathlib import Path

import pytest

import kcde_cli as kcde

FOLDER = Path(__file__).parent / "data" / "pickled_0.1.0"
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))


def opened(name):
    return kcde.load(FOLDER / f"{name}.pkl"), EXPECTED[name]


@pytest.mark.parametrize("name", ["lscv", "mh", "given"])
def test_a_conditional_fit_keeps_its_rows_kernel_and_bandwidths(name):
    fit, old = opened(name)
    assert (fit.n, fit.y.sum(), fit.kernel.name) == (old["n"], old["y"], old["kernel"])
    assert (list(fit.bandwidth), list(fit.notes)) == (old["bandwidth"], old["notes"])
    assert fit.selection.method == old["method"]
    assert fit.pdf([1, 2, 3], 2) == pytest.approx(old["pdf"], rel=1e-12)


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


@pytest.mark.parametrize("kept", [0, 10, 1000])
def test_a_cut_file_is_refused(tmp_path, kept):
    (tmp_path / "fit.pkl").write_bytes((FOLDER / "lscv.pkl").read_bytes()[:kept])
    with pytest.raises(kcde.InputError, match=r"fit\.pkl is damaged"):
        kcde.load(tmp_path / "fit.pkl")
