"""A y of text: numbers that were read as strings, labels, and what is neither."""

import numpy as np
import pandas as pd
import pytest

import kcde_cli as kcde

RNG = np.random.default_rng(1)
X = RNG.uniform(0, 3, 120)
TEXT = [f"{value:.3f}" for value in X + RNG.normal(size=120)]


@pytest.mark.parametrize("y_type", [None, "continuous"])
@pytest.mark.parametrize("dtype", [None, object, "string", "category"])
def test_numbers_as_text_are_numbers(dtype, y_type):
    y = [None, *TEXT[1:]]
    y = pd.Series(y, dtype=dtype) if dtype else y
    fit = kcde.fit_conditional(X, y, selector="lscv", y_type=y_type)
    numbers = kcde.fit_conditional(X[1:], list(map(float, TEXT[1:])), selector="lscv")
    assert (fit.y_type, fit.bandwidth) == ("continuous", numbers.bandwidth)
    assert fit.pdf(1, 1) == numbers.pdf(1, 1)


def test_numbers_as_text_are_labels_if_the_user_says_so():
    fit = kcde.fit_conditional(X, ["01", "1", "2"] * 40, y_type="category")
    assert list(fit.atoms) == ["01", "1", "2"]


def test_a_few_labels_may_be_mostly_numbers():
    assert list(kcde.fit_conditional(X, ["1", "2", "3+"] * 40).atoms) == ["1", "2", "3+"]


@pytest.mark.parametrize(
    ("y", "culprit"),
    [
        ([*TEXT[1:], "n/a"], "n/a"),
        ([*TEXT[:29], "n/a"] * 4, "n/a"),
        ([f"{k},5" for k in range(120)], "0,5"),
    ],
)
def test_text_that_is_unlikely_to_be_labels_is_refused(y, culprit):
    with pytest.raises(kcde.InputError, match=f"'{culprit}' is no number.*y_type"):
        kcde.fit_conditional(X, y)
    with pytest.raises(kcde.InputError, match=f"'{culprit}' is no number"):
        kcde.fit_conditional(X, y, y_type="continuous")
    assert kcde.fit_conditional(X, y, bandwidth=(1, 0.5), y_type="category").y_type == "category"
