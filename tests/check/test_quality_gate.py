import json
import os
import sys

import pytest
import quality_gate
from loads import load


@pytest.fixture
def gate(monkeypatch, capsys, tmp_path):
    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["quality_gate.py", *arguments])
        return quality_gate.main(), json.loads(capsys.readouterr().out)

    return run


def test_a_broken_limit_in_parquet(gate, mixed, tmp_path):
    mixed.to_parquet(tmp_path / "t.parquet")
    status, outcome = gate("t.parquet", "y", "--max-ir", "1.5", "--min-class-size", "5")
    counts = mixed["y"].value_counts()
    failure = {
        "name": "max_ir",
        "limit": 1.5,
        "value": counts["no"] / counts["yes"],
        "reason": None,
    }
    assert (status, outcome["passed"], outcome["failures"]) == (1, False, [failure])


def test_a_european_csv(gate, mixed, tmp_path):
    frame = mixed[["size", "y"]].rename(columns={"size": "gr\u00f6\u00dfe"})
    frame.to_csv(tmp_path / "t.csv", sep=";", decimal=",", encoding="cp1252", index=False)
    options = ["--encoding", "cp1252", "--sep", ";", "--decimal", ","]
    outcomes = [gate("t.csv", "y", *options[:given]) for given in (0, 2, 4, 6)]
    assert [status for status, _ in outcomes] == [2, 0, 0, 0]
    assert "--encoding" in outcomes[0][1]["error"]


def test_a_missing_file(gate):
    status, outcome = gate("absent.csv", "y")
    assert status == 2
    assert "absent.csv" in outcome["error"]


def test_a_baseline_is_saved_and_outlives_a_crash(gate, tmp_path, monkeypatch):
    load(0, 400).to_csv(tmp_path / "good.csv", index=False)
    load(1, 400).drop(columns="age").to_csv(tmp_path / "bad.csv", index=False)
    assert gate("good.csv", "y", "--save-baseline", "base.json")[0] == 0
    saved = (tmp_path / "base.json").read_text()
    status, outcome = gate(
        "bad.csv", "y", "--baseline", "base.json", "--save-baseline", "base.json"
    )
    assert (status, outcome["failures"][0]["name"]) == (1, "features")

    def fill_the_disk(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    assert gate("good.csv", "y", "--save-baseline", "base.json")[0] == 2
    assert (tmp_path / "base.json").read_text() == saved
    assert len(list(tmp_path.iterdir())) == 3
