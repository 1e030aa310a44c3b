"""Fits that between them hold every saved class, and what their methods give.

`python -m tests.saving.fixtures` writes them in the current format, with their answers. Never do
that for a format that has been released: its folder is the proof that users' files still open.
"""

import json
import shutil
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import kcde_cli as kcde
from kcde_cli.saving.archive import FORMAT_VERSION
from kcde_cli.saving.classes import MODULES, class_named
from kcde_cli.saving.records import Flattened, saved_fields
from tests.own_kernels import Poisson, Power

DATA = Path(__file__).parents[1] / "data"
CURRENT = DATA / f"saved_format_{FORMAT_VERSION}"
OWN_KERNELS = [Power(), Poisson()]


def _table(n=60):
    rng = np.random.default_rng(1)
    x, z = rng.random((2, n)).round(3)
    y = (1 + 2 * x + z + rng.normal(0, 0.3, n)).round(3)
    columns = {"x": x, "z": z, "y": y, "site": rng.choice(["wood", "marsh", "heath"], n)}
    return pd.DataFrame(columns).assign(
        grade=pd.Categorical(rng.integers(1, 4, n), ordered=True),
        day=pd.date_range("2024-01-01", periods=n),
        rain=np.maximum(y - 2, 0),
        share=1 / (1 + np.exp(5 - 2 * y)),
        count=rng.poisson(y),
        sky=np.where(y > 2.5, "wet", "dry"),
    )


T = _table()
SEVERAL = ["x", "z", "site", "grade"]
WIDTHS = (0.2, 0.3, 0.3, 0.4, 0.25)


def _given(x, y, *arguments, rows=None, **options):
    return lambda: kcde.fit_conditional(x and T[x][:rows], T[y][:rows], *arguments, **options)


def _mass(columns, **options):
    return lambda: kcde.fit_pmf(T[columns], **options)


CASES = {
    "auto-atom": _given("day", "rain", rows=20),  # few rows, as auto's tables are large
    "auto-share": _given("day", "share", rows=12, bounds=(0, 1)),
    "auto-several": _given(SEVERAL, "count", rows=30),
    "auto-classes": _given(SEVERAL, "sky", rows=20),
    "lscv-bounded": _given("x", "share", "epanechnikov", "lscv", bounds=(0, 1)),
    "gamma": _given("x", "y", selector=kcde.RuleNormal(y_kernel="gamma"), rows=20),
    "mh": _given("x", "y", selector=kcde.MH(iterations=200, burn_in=50), weights=T["z"]),
    "own-kernel": _given("x", "y", Power(power=2), "rule-normal"),
    "labels": _given(SEVERAL, "sky", bandwidth=WIDTHS),
    "several-bounded": _given(SEVERAL, "share", selector="mlcv", bounds=(0, 1)),
    "series": _given(None, "y", "biweight", bandwidth=(2, 2, 0.5), lags=[1, 2], time=T["day"]),
    "pmf-auto": _mass(["count", "site"]),
    "pmf-local": _mass(["count", "site"], selector="local-bayes", bounds={"count": (0, 12)}),
    "pmf-own": _mass("count", kernel=Poisson(), selector="lscv"),
}


@cache
def fitted(name):
    return CASES[name]()


def answers(fit):
    """What a fit's methods give, by name. None of them draws from the fit's own generator."""
    with warnings.catch_warnings(action="ignore", category=kcde.EstimateWarning):
        found = _of_mass(fit) if hasattr(fit, "marginal") else _of_conditional(fit)
    return found | {"n": fit.n, "notes": fit.notes, "bandwidth": fit.bandwidth}


def _of_conditional(fit):
    x, y, selection = fit.x[3:12:4], fit.y[3:12:4], fit.selection
    found = {"pdf": fit.pdf(y, x), "logpdf": fit.logpdf(y, x), "pmf": fit.pmf(y, x)}
    found |= {"y": y, "atoms": fit.atoms, "bounds": fit.bounds, "method": selection.method}
    if not fit.data.variables[-1].levels:
        found |= {"cdf": fit.cdf(y, x), "sf": fit.sf(y, x), "mean": fit.mean(x)}
        found |= {"quantile": fit.quantile(0.8, x), "hdr": fit.hdr(0.9, x)[1]}
    if selection.surface:
        found["surface"] = selection.surface.values.ravel()[::50]
    if selection.profiles:
        found["profile"] = selection.profiles[0].values
    if selection.posterior:
        found["posterior"] = selection.posterior.interval
    if selection.chain:
        found["chain"] = selection.chain.draws[0, -1]
    if fit.series:
        found["upcoming"] = list(fit.upcoming.values())
    return found


def _of_mass(fit):
    table, last = fit.table(), fit.columns[-1]
    found = {"pmf": fit.pmf(table.index.to_frame()[:4]), "count": table["count"].to_numpy()[:4]}
    return found | {"margin": fit.marginal(last)["estimate"].to_numpy()[:4], "method": fit.method}


def current_fields():
    """Each listed class's saved fields. A class that declares none shows them in the fits."""
    seen = {}
    for name in CASES:
        for record in Flattened(fitted(name)).records:
            seen.setdefault(record["class"], set()).update(record["fields"])
    declared = {name: saved_fields(class_named(name)) for name in sorted(MODULES)}
    return {name: sorted(seen[name] if own is None else own) for name, own in declared.items()}


def _write(name, mapping):
    lines = (f'"{key}": {json.dumps(one, default=lambda v: v.tolist())}' for key, one in mapping)
    (CURRENT / name).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    shutil.rmtree(CURRENT, ignore_errors=True)
    CURRENT.mkdir()
    for case in CASES:
        fitted(case).save(CURRENT / f"{case}.kcde")
    _write("answers.json", [(case, answers(fitted(case))) for case in CASES])
    _write("fields.json", current_fields().items())
