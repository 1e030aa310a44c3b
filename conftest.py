"""The examples in the docstrings run as tests, in an empty folder, with the usual imports."""

import numpy as np
import pandas as pd
import pytest

import kcde_cli as kcde


@pytest.fixture(autouse=True)
def _example_setting(request, doctest_namespace):
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(np=np, pd=pd, kcde=kcde)
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
