"""Configs as people write them, rightly and wrongly."""

from pathlib import Path

import pytest

from kcde_cli import InputError, run_study
from kcde_cli.study.config.reader import read_config
from kcde_cli.study.config.shipped import shipped_configs

CLEAN = {
    "models": "[model-3.5]",
    "kernels": "[gaussian]",
    "n": "[50, 100]",
    "m": "10",
    "selectors": "[grid-aise]",
}


def text(**changes):
    return "".join(f"{key}: {value}\n" for key, value in (CLEAN | changes).items() if value)


def read(content):
    Path("c.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_config(Path("c.yaml")).resolved()


def refusal(content):
    Path("c.yaml").write_text(content, encoding="utf-8")
    with pytest.raises(InputError) as raised:
        run_study("c.yaml")
    return str(raised.value)


@pytest.mark.parametrize(
    ("typed", "label"), [("5\u202f%", "5 %"), (r"5\u202f%", "5\u202f%"), (r"5\xa0%", "5\xa0%")]
)
def test_a_label_may_hold_a_no_break_space(typed, label):
    """A typed one becomes a plain space. An escape, as `yaml.dump` writes, is kept."""
    assert read(text(models=f'[{{name: model-3.5, label: "{typed}"}}]')).models[0].label == label


def test_all_errors_come_at_once_with_key_line_and_suggestion():
    lines = refusal(
        "models: [model-35]\n"
        "kernels: [gausian, binomial]\n"
        "n: [50, -1]\n"
        "sed: 3\n"
        "selectors:\n"
        "  - name: grid-aise\n"
        "    comon: true\n"
        "    pooled: maybe\n"
        "baseline: grid-ise\n"
        "printed: table3.1\n"
    ).splitlines()
    expected = [
        "c.yaml has 10 problems",
        "line 1: the key 'm' is missing",
        "line 1: models[1]: unknown model 'model-35'; did you mean 'model-3.5'?",
        "line 2: kernels[1]: unknown kernel 'gausian'; did you mean 'gaussian'?",
        "line 2: kernels[2]: 'binomial' belongs to another family",
        "line 3: n[2]: should be a whole number from 3 to 1,000,000, not '-1'",
        "line 4: sed: unknown key 'sed'; did you mean 'seed'?",
        "line 7: selectors[1].comon: unknown option 'comon'; did you mean 'common'?",
        "line 8: selectors[1].pooled: should be a valid boolean, not 'maybe'",
        "line 9: baseline: unknown selector label 'grid-ise'; did you mean 'grid-aise'?",
        "line 10: printed: unknown printed table 'table3.1'; did you mean 'table31'?",
    ]
    for line, start in zip(lines, expected, strict=True):
        assert line.strip().startswith(start)


def test_scalars_mean_what_they_look_like():
    config = read(
        text(
            m="010",
            n="1e3",
            seed="18446744073709551615",
            models="[{name: model-3.5, noise_sd: 95e-1, label: 2018-13-45}]",
            selectors="[{name: grid-aise, label: no, common: no}, {name: grid-aise, label: 1.10}]",
        )
    )
    assert (config.m, config.n, config.seed) == (10, [1000], 2**64 - 1)
    assert (config.models[0].label, config.models[0].options["noise_sd"]) == ("2018-13-45", 9.5)
    assert [selector.label for selector in config.selectors] == ["no", "1.10"]
    assert config.selectors[0].options["common"] is False


@pytest.mark.parametrize(
    "content",
    [
        text().replace("\n", "\r\n"),
        text().encode("utf-8-sig"),
        text().encode("utf-16"),
        ("# Étude à noyau\n" + text()).encode("cp1252"),
        text().replace(" ", "\u00a0"),
        text().replace(" ", "\t"),
        "---\n" + text(n="[50,100]", models="model-3.5", kernels="\n  - name: 'gaussian'"),
        text(m="10.0", seed="2018", baseline="null"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_design(content):
    assert read(content) == read(text())


def test_aliases_and_merges_share_options():
    models = "\n  - &base {name: model-3.5, slope: 2}\n  - {<<: *base, x_sd: 1, label: tight}"
    options = read(text(models=models)).models[1].options
    assert (options["slope"], options["x_sd"]) == (2, 1)


def model(options):
    return text(models=f"[{{name: model-3.5, {options}}}]")


BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(12)
)
REFUSALS = {
    "line 6: m: given twice; first on line 4": text() + "m: 20\n",
    "slope: given twice": model("slope: 1, slope: 2"),
    "n: a comma between digits": text(n="[50, 2,500]"),
    "n: a comma between digits is ambiguous": text(n="[10,000]"),
    "y_grid: a comma between digits": model("y_grid: [0,5]"),
    "starts a new option": model("noise_sd: 1,5"),
    "not '1,5'; write a number as 0.5": text(models="\n- name: model-3.5\n  slope: 1,5"),
    "m: should be a whole number from 1 to 1,000,000, not 'yes'": text(m="yes"),
    "not '2.5'": text(m="2.5"),
    "not '1:30'": text(m="1:30"),
    "not 'inf'": text(m="1e999"),
    "not '9999": text(seed="9" * 5000),
    "not '2018-13-45'": text(seed="2018-13-45"),
    "slope: should be a valid number, not 'true'": model("slope: true"),
    "slope: should be a finite number": model("slope: nan"),
    "noise_sd: should be greater than 0": model("noise_sd: -1"),
    "y_grid: has too few values": model("y_grid: [1, 2]"),
    "first < last": model("y_grid: [2, 1, 9]"),
    "formula": model("label: '=1+1'"),
    "printable": model('label: "a\\nb"'),
    "give one a new `label`": text(selectors="[grid-aise, {name: grid-aise, common: true}]"),
    "50 is given twice": text(n="[50, 50]"),
    "kernels: is empty": text(kernels="[]"),
    "a name with options": text(selectors="[grid-aise: {common: true}]"),
    "'F1' belongs to another family": text(models="[model-3.5, F1]"),
    "too many": text(n=str(list(range(10, 30))), m="1000000"),
    "m: should be a whole number": text(m="!!python/object/apply:int [3]"),
    "line 4: not valid YAML": text(n="[50, 100"),
    "another document": text() + "---\n" + text(),
    "use spaces": text(kernels="\n\t- gaussian"),
    "nested": text(n="[" * 1000),
    "contains itself": text(n="&n [*n]"),
    "aliases included": BOMB + text(),
    "the limit for a config": "#" * 300_000,
    "control character": text(m="1\0"),
    "is no config": "x,y\n1,2\n",
    "should have the keys": "",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_their_cause(message):
    assert message in refusal(REFUSALS[message])


@pytest.mark.parametrize("name", shipped_configs())
def test_shipped_configs_are_valid_and_say_what_they_are(name):
    path = shipped_configs()[name]
    assert read_config(path).cells
    assert path.read_text(encoding="utf-8").startswith("# ")
