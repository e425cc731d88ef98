"""``uslab verify`` on a copy of the reference, with one thing made wrong at a time."""

import json
import shutil

import pandas as pd
import pytest

from uslab.workbook import ledger, report, verify
from uslab.workbook.cli import main
from uslab.workbook.paths import REFERENCE

FIGURE = "02_speckle_statistics/alessandrini-figure-3.5.csv"


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(REFERENCE / "quick", tmp_path / "run")


def edit_table(path, column, change):
    table = pd.read_csv(path)
    row = table[column].first_valid_index()
    table.loc[row, column] = change(table.loc[row, column])
    table.to_csv(path, index=False)


def edit_json(path, change):
    content = json.loads(path.read_bytes())
    change(content)
    path.write_text(json.dumps(content))


def test_rounding_and_timings_do_not_count(run, capsys):
    edit_table(run / FIGURE, "histogram", lambda value: value * (1 + 1e-7))
    edit_json(run / "run.json", lambda content: content.update(seconds=1e6))
    assert main(["verify", str(run)]) == 0
    assert "match the reference" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("file", "column", "change"),
    [
        (FIGURE, "histogram", lambda value: value + 0.01),
        (FIGURE.replace("3.5", "5.1"), "energy in the strongest 1 %", lambda value: value * 1.001),
        (FIGURE, "histogram", lambda value: float("nan")),
        (FIGURE, "tissue", lambda value: "bone"),
        ("claims.csv", "measured", lambda value: value + 1),
        ("claims.csv", "high", lambda value: value + 1),
        ("claims.csv", "verdict", lambda value: "skipped"),
        ("claims.csv", "verdict", lambda value: "reproduced"),
    ],
)
def test_a_wrong_value_fails_and_is_named(run, file, column, change, capsys):
    edit_table(run / file, column, change)
    assert main(["verify", str(run)]) == 1
    assert column in capsys.readouterr().out


@pytest.mark.parametrize(("column", "change", "code"), [("broken", 2, 0), ("broken", 5, 1), ("dice", 0.1, 1)])
def test_a_column_may_have_its_own_tolerance(run, column, change, code):
    edit_table(run / "14_real_hearts/collisions.csv", column, lambda value: value + change)
    assert main(["verify", str(run)]) == code


@pytest.mark.parametrize(("step", "moved"), [(2e-7, False), (0.1, True)])
def test_rounding_may_tip_a_verdict_that_lies_on_its_limit(run, tmp_path, step, moved):
    stored = shutil.copytree(run, tmp_path / "reference/quick")
    limit = ledger.claims("03_deconvolution")["A-figure-4.3"].above
    for folder, value in {stored: limit * (1 + 1e-7), run: limit * (1 + 1e-7 - step)}.items():
        path = folder / "03_deconvolution/record.json"
        edit_json(path, lambda content, value=value: content["claims"]["A-figure-4.3"].update(measured=value))
        report.write(folder, None)
    verdicts = [
        pd.read_csv(each / "claims.csv", index_col="id").verdict["A-figure-4.3"] for each in (stored, run)
    ]
    assert verdicts == ["reproduced", "not reproduced"]
    assert bool(verify.compare(run, stored.parent).moved) == moved


def test_a_run_cannot_loosen_its_own_tolerance(run):
    edit_table(run / FIGURE, "histogram", lambda value: value * 2)
    loosen = lambda content: content["results"]["alessandrini-figure-3.5"].update(rtol=10)  # noqa: E731
    edit_json(run / "02_speckle_statistics/record.json", loosen)
    assert main(["verify", str(run)]) == 1


@pytest.mark.parametrize("file", [FIGURE, "claims.csv"])
def test_a_missing_row_fails(run, file):
    pd.read_csv(run / file).iloc[:-1].to_csv(run / file, index=False)
    assert main(["verify", str(run)]) == 1


def test_a_missing_table_fails(run):
    (run / FIGURE).unlink()
    assert main(["verify", str(run)]) == 1


@pytest.mark.parametrize(("status", "code"), [("skipped", 0), ("failed", 1), ("interrupted", 1)])
def test_only_missing_data_excuses_a_notebook(run, status, code, capsys):
    shutil.rmtree(run / "14_real_hearts")
    edit_json(run / "run.json", lambda content: content["notebooks"]["14_real_hearts"].update(status=status))
    report.write(run, run / "index.html")
    assert main(["verify", str(run)]) == code
    assert ("Skipped" if code == 0 else status) in capsys.readouterr().out


def test_a_folder_that_is_not_a_run_is_refused(tmp_path, capsys):
    assert main(["verify", str(tmp_path)]) == 2
    assert "run.json" in capsys.readouterr().err
