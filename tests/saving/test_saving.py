"""A loaded fit is the one that was saved, and any other file is refused."""

import datetime as dt
import gzip
import io
import json
import pickle
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import kcde_cli as kcde
from kcde_cli.conditional import registry as conditional
from kcde_cli.discrete import registry as discrete
from kcde_cli.parts import Part
from kcde_cli.saving import archive
from kcde_cli.saving.classes import MODULES, class_named, is_listed
from kcde_cli.saving.records import Flattened
from tests.own_kernels import Power
from tests.saving import fixtures
from tests.saving.fixtures import CASES, OWN_KERNELS, T, answers, fitted
from tests.test_pickles import Touch

STORED = sorted(fixtures.DATA.glob("saved_format_*/*.kcde"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.kcde"


def again(fit, path, **own):
    fit.save(path)
    return kcde.load(path, **own)


@pytest.mark.parametrize("name", CASES)
def test_a_loaded_fit_gives_the_same_numbers_and_the_same_file(name, path):
    fit = fitted(name)
    loaded = again(fit, path, kernel=OWN_KERNELS)
    np.testing.assert_equal(answers(loaded), answers(fit))
    assert repr(loaded) == repr(fit)
    assert archive.as_bytes(loaded) == path.read_bytes()


@pytest.mark.parametrize("file", STORED, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_the_files_of_every_format_still_give_their_answers(file):
    expected = json.loads((file.parent / "answers.json").read_text(encoding="utf-8"))[file.stem]
    found = answers(kcde.load(file, OWN_KERNELS))
    for key, values in expected.items():
        if np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(found[key], values, 1e-6, 1e-12, err_msg=key)
        else:
            assert np.asarray(found[key]).tolist() == values, key


def test_no_saved_class_has_changed_its_fields():
    stored = json.loads((fixtures.CURRENT / "fields.json").read_text(encoding="utf-8"))
    assert fixtures.current_fields() == stored, 'see "Changing the format" in docs/predicting.md'


def test_every_shipped_part_is_listed_and_every_other_listed_class_is_in_a_fixture():
    shipped = [conditional.KERNELS, conditional.SELECTORS, discrete.KERNELS, discrete.SELECTORS]
    assert all(is_listed(kind) for parts in shipped for kind in parts.values())
    held = {record["class"] for name in CASES for record in Flattened(fitted(name)).records}
    assert {name for name in MODULES if not issubclass(class_named(name), Part)} <= held


def test_draws_go_on_from_where_the_saved_fit_was(path):
    fit = CASES["own-kernel"]()
    first = fit.sample(0.5, 3)
    following = again(fit, path, kernel=Power()).sample(0.5, 3)
    assert following.tolist() == fit.sample(0.5, 3).tolist() != first.tolist()


def test_a_loaded_fit_can_be_fitted_again(path):
    fit = fitted("lscv-bounded")
    refits = [one.refit(one.data.subset(np.arange(40))) for one in (fit, again(fit, path))]
    assert refits[0].bandwidth == refits[1].bandwidth != fit.bandwidth


@pytest.mark.parametrize(
    "levels",
    [
        [3, 10**20],
        [False, True],
        [0.1, np.inf],
        ["é\udc80", "=1"],
        [b"a", b"\xff"],
        [(1, "a"), (2, "b")],
        [Decimal("0.10"), Decimal("2")],
        [dt.date(2020, 1, 31), dt.date(2021, 2, 1)],
        [dt.time(9), dt.time(17, 30)],
        pd.date_range("2020-03-28", periods=2, freq="5D", tz="Europe/Paris"),
        pd.to_datetime(["2020-01-01 00:00:00.000000001", "2021-01-01 00:00:00.000000000"]),
        pd.to_timedelta([1, 90], "min"),
        pd.period_range("2020Q1", periods=2, freq="Q-MAR"),
        pd.interval_range(0.5, 2.5),
    ],
    ids=lambda levels: type(levels[0]).__name__,
)
def test_levels_keep_their_types(levels, path):
    column = pd.Categorical.from_codes([0, 1, 1, 0, 1], pd.Index(levels, tupleize_cols=False))
    fit = kcde.fit_conditional(column, [1, 5, 6, 2, 7], bandwidth=(0.1, 1))
    ours, theirs = (one.data.variables[0].levels for one in (again(fit, path), fit))
    assert ours == theirs
    assert [(type(one), str(one)) for one in ours] == [(type(one), str(one)) for one in theirs]


@pytest.mark.parametrize("index", [T["day"], T["site"], T["count"], [T["site"], T["sky"]]])
def test_rows_keep_their_names(index, path):
    table = T.set_index(index)
    fit = kcde.fit_conditional(table["x"], table["y"], bandwidth=(1, 1))
    assert again(fit, path).data.row_name(3) == fit.data.row_name(3)


def test_a_mass_function_of_sparse_matrices_is_kept(path):
    counts = np.arange(0, 3000, 3)
    fit = kcde.fit_pmf(counts, bandwidth=pd.Series([0.3]))
    assert again(fit, path).pmf(counts + 1).tolist() == fit.pmf(counts + 1).tolist()
    assert b'"sparse"' in zipfile.ZipFile(path).read("fit.json")


class Scaled(kcde.ConditionalSelector):
    name = "scaled"
    by: tuple[float, float] = (1, 1)

    def select(self, data, kernel, rng):
        return kcde.Selection(*data.values.std(axis=0) * self.by)


def test_a_selector_of_the_users_own_is_needed_only_to_fit_again(path):
    fit = kcde.fit_conditional(T["x"], T["y"], selector=Scaled(by=(0.3, 0.5)))
    without = again(again(fit, path), path)
    assert without.mean(0.5) == fit.mean(0.5)
    with pytest.raises(kcde.InputError, match=r"selector=Scaled\(\)"):
        without.refit(fit.data)
    assert kcde.load(path, selector=Scaled()).refit(fit.data).bandwidth == fit.bandwidth


def test_a_kernel_of_the_users_own_is_asked_for_and_must_be_the_same(path):
    assert again(fitted("own-kernel"), path, kernel=Power()).kernel == Power(power=2)
    with pytest.raises(kcde.InputError, match=r"kernel=Power\(\).*--plugin"):
        kcde.load(path)
    flat = type("Power", (Power,), {"__module__": __name__, "pdf": lambda _, u: 0.5 + 0 * u})
    with pytest.raises(kcde.InputError, match="Power has changed"):
        kcde.load(path, flat())


def test_what_is_not_plain_data_is_refused_and_the_old_file_stays(path):
    path.write_text("old")
    column = pd.Categorical.from_codes([0, 1, 1], [frozenset("a"), frozenset("b")])
    with pytest.raises(kcde.InputError, match="holds a frozenset"):
        kcde.fit_conditional(column, [1, 2, 3], bandwidth=(0.1, 1)).save(path)
    assert path.read_text() == "old"


def rewritten(path, change=lambda index: None, **members):
    """Save a fit, with a change to its fit.json or other content for its arrays."""
    with zipfile.ZipFile(io.BytesIO(archive.as_bytes(fitted("series")))) as old:
        contents = {name: old.read(name) for name in old.namelist()}
    change(index := json.loads(contents["fit.json"]))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, content in (contents | {"fit.json": json.dumps(index)} | members).items():
            new.writestr(name, content)
    return path


def test_a_cut_or_flipped_file_is_refused_or_gives_the_same_fit(path):
    content = archive.as_bytes(fitted("series"))
    for place in range(4, len(content), 97):
        path.write_bytes(content[:place])
        with pytest.raises(kcde.InputError, match="damaged or cut short"):
            kcde.load(path)
        path.write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
        try:  # a zip has bytes, such as dates, that bear on nothing
            assert archive.as_bytes(kcde.load(path)) == content
        except kcde.InputError as error:
            assert "fit.kcde" in str(error)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda index: index.update(version=2), "has format 2.*Upgrade kcde"),
        (lambda index: index.update(version=0), "damaged"),
        (lambda index: index.update(format="other"), "not a fit that kcde saved"),
        (lambda index: index["records"].pop(), "damaged"),
        (lambda index: index["records"][0].update({"class": "Popen"}), "damaged"),
        (lambda index: index["records"][0]["fields"].pop("kind"), "damaged"),
    ],
)
def test_a_newer_or_edited_file_is_refused(change, complaint, path):
    kcde.load(rewritten(path))
    with pytest.raises(kcde.InputError, match=complaint):
        kcde.load(rewritten(path, change))


def test_foreign_files_are_refused(path):
    T.to_csv(path)
    with pytest.raises(kcde.InputError, match="is not a fit"):
        kcde.load(path)
    np.savez(path.with_suffix(".npz"), x=[1])
    with pytest.raises(kcde.InputError, match="not a fit that kcde saved"):
        kcde.load(path.with_suffix(".npz"))


def test_a_pickle_inside_an_array_is_not_run(path):
    marker, content = path.with_name("ran"), io.BytesIO()
    np.save(content, np.array([Touch(marker)]))
    with pytest.raises(kcde.InputError, match="damaged"):
        kcde.load(rewritten(path, **{"arrays/0.npy": content.getvalue()}))
    assert not marker.exists()


def test_a_file_that_unpacks_to_too_much_is_refused(path, monkeypatch):
    rewritten(path, **{"arrays/0.npy": bytes(3_000_000)})
    monkeypatch.setattr(archive, "MAX_BYTES", 2_000_000)
    with pytest.raises(kcde.InputError, match="3 MB in all, and the limit is 2 MB"):
        kcde.load(path)
    monkeypatch.setattr(archive, "MAX_BYTES", 100)
    with pytest.raises(kcde.InputError, match="cannot be saved"):
        fitted("series").save(path)
    monkeypatch.setattr("kcde_cli.pickles.MAX_BYTES", 10_000)
    path.write_bytes(gzip.compress(pickle.dumps(bytes(20_000))))
    with pytest.raises(kcde.InputError, match="10,000 bytes at most"):
        kcde.load(path)


def test_an_older_format_goes_through_its_upgrades(path, monkeypatch):
    def renamed(records, old, new):
        for record in (record for record in records if record["class"] == "Law"):
            record["fields"][new] = record["fields"].pop(old)

    rewritten(path, lambda index: renamed(index["records"], "atoms", "masses"))
    monkeypatch.setattr(archive, "FORMAT_VERSION", archive.FORMAT_VERSION + 1)
    upgrade = {archive.FORMAT_VERSION - 1: lambda records, _: renamed(records, "masses", "atoms")}
    monkeypatch.setattr(archive, "UPGRADES", upgrade)
    np.testing.assert_equal(answers(kcde.load(path)), answers(fitted("series")))
