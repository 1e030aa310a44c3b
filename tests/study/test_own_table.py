import shutil
from pathlib import Path

import pytest

from kcde_cli import InputError
from kcde_cli.study.config.reader import read_config
from tests.study.helpers import table, write_config

HEAD = "model,kernel,selector,n,quantity,published\n"


def config(text, encoding="utf-8", **keys):
    Path("paper").mkdir(exist_ok=True)
    Path("paper/table.csv").write_bytes(text.encode(encoding))
    keys = {"printed": "table.csv", "printed_m": 50, "selectors": ["probe"], "m": 200} | keys
    return write_config("paper/study.yaml", **keys)


def rows(text, encoding="utf-8", **keys):
    found = read_config(Path(config(text, encoding, **keys))).own_table.rows
    return [(row.model, row.selector, row.n, row.quantity, row.published) for row in found]


def test_anyones_table_is_judged_by_its_digits_wherever_the_files_go(kcde):
    # The probe's a is a draw from N(10, 9), so its mean has an error of 0.2, and b is uniform.
    lines = ["10,a,10.3", "20,a,14.0", "10,b,1", "20,b,1.0", "30,a,10", "10,kl,0.1"]
    study = config(HEAD + "".join(f"model-3.5,gaussian,probe,{line}\n" for line in lines))
    assert "table.csv, line 6: the study has no n = 30" in kcde("run", study).stderr
    with Path("paper/table.csv").open("a") as file:
        file.write("model-3.5,gaussian,probe,10,ise,8\n")
    assert "table.csv has changed" in kcde("compare", status=1).stdout
    shutil.rmtree("paper")
    shutil.move("results/study", "elsewhere")
    assert "line 7: unknown quantity 'kl'" in kcde("compare", "elsewhere", status=1).stdout
    verdicts = table("comparison", "elsewhere")["verdict"].tolist()
    assert verdicts == ["match", "differs", "match", "differs", "missing", "missing"]


def test_a_table_is_read_as_a_spreadsheet_saves_it():
    text = "Tableau 2 : résultats\r\n\r\nSelector;N;Quantity;Published;note\r\n"
    text += "PROBE;10;ISE;0,00290;été\r\n probe ;20;ise;2,90E-03;\r\nprobe;10;a;-;\r\n"
    text += "probe;1.000;a;1 200,5;\r\nprobe;20;b;0,00;\r\n"
    assert [row[1:] for row in rows(text, "cp1252")] == [
        ("probe", 10, "ise", "0.00290"),
        ("probe", 20, "ise", "2.90e-3"),
        ("probe", 1000, "a", "1200.5"),
        ("probe", 20, "b", "0.00"),
    ]


@pytest.mark.parametrize(
    ("text", "keys", "complaint"),
    [
        ("n,quantity,published\n10,a,1\n", {"printed_m": None}, "needs printed_m"),
        ("n,quantity,published\n10,a,1\n", {"printed": "tabel.csv"}, "did you mean 'table.csv'"),
        ("n,quantity,published\n10,a,1\n", {"printed": "table31"}, "a table of your own"),
        ("quantity,published\na,1\n", {}, "unknown column 'n'"),
        ("n,quantity,published\n10,a,1\n10,a,2\n", {}, "lines 2 and 3"),
        ("n,quantity,published\n10,a,1\n,b,2\n", {}, "line 3, column 'n'"),
        ("n,quantity,published\n10,a,1\n10,=b,2\n", {}, "line 3, column 'quantity'"),
        ("n,quantity,published\n10,a,1\n10,b,0.3 (0.1)\n", {}, "line 3, column 'published'"),
    ],
)
def test_a_wrong_table_is_refused_before_any_work(text, keys, complaint):
    with pytest.raises(InputError, match=complaint):
        rows(text, **keys)
