"""Kernels, estimates and criteria against R's Ake and np."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from kcde_cli import Binomial, DiscreteLSCV, fit_pmf
from tests.discrete import literal

DATA = Path(__file__).parents[1] / "data"
PEERS = json.loads((DATA / "discrete_peers.json").read_text(encoding="utf-8"))
ROWS = pd.read_csv(DATA / "f1_n100.csv")


@pytest.mark.parametrize("case", PEERS["kernel"])
def test_binomial_kernel_equals_ake(case):
    values = Binomial().pmf(case["x"], np.array(case["t"]), case["h"])
    assert_allclose(values, case["K"], rtol=1e-10, atol=1e-15)


@pytest.mark.parametrize("column", ["x1", "x2"])
def test_one_column_equals_ake(column):
    ake, rows = PEERS["margins"][column], ROWS[[column]].to_numpy()
    raw = fit_pmf(rows, bandwidth=ake["h"], normalise=False).pmf(np.arange(len(ake["pmf"])))
    assert_allclose(raw, np.array(ake["pmf"]) * ake["mass"], rtol=1e-10)

    data, beyond_ake = literal.counted(rows, "binomial"), np.arange(len(ake["pmf"]), 60)
    for h, value in zip(ake["criterion"]["h"], ake["criterion"]["cv"], strict=True):
        tail = fit_pmf(rows, bandwidth=h, normalise=False).pmf(beyond_ake)
        assert DiscreteLSCV.criterion(data, [h]) - tail @ tail == pytest.approx(value, rel=1e-10)
    ours = fit_pmf(rows, selector="lscv").bandwidth
    assert DiscreteLSCV.criterion(data, ours) <= DiscreteLSCV.criterion(data, [ake["selected"]])

    local = fit_pmf(rows, selector="local-bayes").local_bandwidth(ake["local"]["target"])
    assert_allclose(local[:, 0], ake["local"]["h"], rtol=1e-10)


def test_two_columns_equal_the_product_of_akes_kernels():
    joint = PEERS["joint"]
    fit = fit_pmf(ROWS, bandwidth=joint["h"], normalise=False)
    points = np.stack(np.meshgrid(joint["x1"], joint["x2"], indexing="ij"), axis=-1)
    assert_allclose(fit.pmf(points), joint["pmf_raw"], rtol=1e-10)
    assert fit.cdf([15, 15]) == pytest.approx(joint["sum_of_raw_pmf_on_0_15_grid"], rel=1e-10)
    criterion = DiscreteLSCV.criterion(literal.counted(ROWS.to_numpy(), "binomial"), joint["h"])
    assert criterion == pytest.approx(joint["lscv_support_0_15"], rel=1e-8)


def test_local_bandwidths_equal_stored_quadrature():
    fit = fit_pmf(ROWS, selector="local-bayes")
    for case in PEERS["local_bayes"]:
        assert_allclose(fit.local_bandwidth(case["x"]), case["h"], rtol=1e-10)


def test_dirdu_equals_np():
    peer, data = PEERS["dirdu"], literal.counted(ROWS.to_numpy(), "dirdu")
    table = fit_pmf(ROWS, "dirdu", bandwidth=peer["h"]).table()
    assert_allclose(table["estimate"].unstack(), peer["pmf"], rtol=1e-10)
    assert DiscreteLSCV.criterion(data, peer["h"]) == pytest.approx(peer["criterion"], rel=1e-10)
    ours = fit_pmf(ROWS, "dirdu", "lscv").bandwidth
    assert_allclose(ours, peer["selected"]["h"], atol=1e-4)
    assert DiscreteLSCV.criterion(data, ours) <= peer["selected"]["objective"] + 1e-12
