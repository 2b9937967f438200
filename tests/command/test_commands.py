import json
import subprocess
import sys

import pytest
from loads import load

from pandas_imbx import from_dict
from pandas_imbx._command import main


@pytest.fixture
def imbx(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    load(0, 400).to_csv("trusted.csv", index=False)

    def run(line):
        status = main(line.split())
        return status, "".join(capsys.readouterr())

    assert run("profile trusted.csv --target y --output base.json")[0] == 0
    return run


def test_every_file_is_checked_and_the_worst_status_wins(imbx):
    load(1, 400).to_parquet("sound.parquet")
    load(2, 400).drop(columns="age").to_csv("spoilt.csv.gz", index=False)
    passed = imbx("check sound.parquet --baseline base.json --target y")
    assert passed == (0, "sound.parquet: passed\n")
    assert "add --target y" in imbx("check sound.parquet --baseline base.json")[1]
    assert "It is a folder" in imbx("check . --baseline base.json")[1]
    status, printed = imbx("check spoilt.csv.gz sound.parquet --baseline base.json")
    assert (status, printed.splitlines()[1]) == (1, "  - features: 'age' is gone.")

    status, printed = imbx(
        "check absent.csv spoilt.csv.gz sound.parquet --baseline base.json --json --target y"
    )
    absent, spoilt, sound = json.loads(printed)
    assert status == 2
    assert "absent.csv" in absent["error"]
    assert spoilt["failures"][0]["name"] == "features"
    assert sound == {
        "file": "sound.parquet",
        "passed": True,
        "failures": [],
        "warnings": [],
        "error": None,
    }


def test_a_report_and_a_model_are_baselines_too(imbx, tmp_path):
    status, printed = imbx("report trusted.csv --target y --exclude noise --json --html page.html")
    assert (status, from_dict(json.loads(printed)).options["exclude"]) == (0, ("noise",))
    assert (tmp_path / "page.html").read_text().startswith("<!doctype html>")
    (tmp_path / "report.json").write_text(printed)
    load(0, 400).imbx.study("y").model().save("model.imbx")
    load(1, 400).eval("age = 12 * age").to_csv("months.csv", index=False)
    for baseline in ("report.json", "model.imbx"):
        assert imbx(f"check trusted.csv --baseline {baseline}")[0] == 0
        status, printed = imbx(f"check months.csv --baseline {baseline}")
        assert (status, "'age'" in printed) == (1, True)
    assert "not JSON" in imbx("check trusted.csv --baseline months.csv")[1]


@pytest.mark.parametrize(
    ("flags", "options", "title"),
    [
        ("--sep ~", {"sep": "~"}, ""),
        ("--encoding utf-16-le", {"encoding": "utf-16-le"}, ""),
        ("--skiprows 1", {}, "Sales,March,2024,,\n"),
    ],
)
@pytest.mark.parametrize("target", ["", "--target y"])
def test_a_misread_file_names_its_flag(imbx, tmp_path, flags, options, title, target):
    path = tmp_path / "saved.csv"
    load(1, 400).to_csv(path, index=False, **options)
    path.write_bytes(title.encode() + path.read_bytes())
    status, printed = imbx(f"check saved.csv --baseline base.json {target}")
    assert status > 0
    assert flags.split()[0] in printed
    assert imbx(f"check saved.csv --baseline base.json {target} {flags}")[0] == 0


def test_no_format_of_dates_is_guessed(imbx):
    load(1, 400).assign(day=["01/02/2024", "02/01/2024"] * 200).to_csv("days.csv", index=False)
    status, printed = imbx("profile days.csv --dates day")
    assert (status, "--date-format" in printed) == (2, True)
    assert imbx("profile days.csv --dates day --date-format %d/%m/%Y")[0] == 0


def test_a_check_does_not_load_scikit_learn(imbx):
    line = (
        "-X importtime -m pandas_imbx check trusted.csv --target y --baseline base.json --max-ir 9"
    )
    done = subprocess.run([sys.executable, *line.split()], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "trusted.csv: passed\n")
    assert "scipy" in done.stderr
    assert "sklearn" not in done.stderr
