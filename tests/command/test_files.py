"""One table, saved in every ordinary way, and what the command must refuse."""

import io
import json
import os
import stat
import subprocess
import sys
import threading
from argparse import Namespace
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from pandas_imbx._command import main
from pandas_imbx._command.files import read_file
from pandas_imbx._storage import archive

RNG = np.random.default_rng(4)
N = 300
TABLE = pd.DataFrame(
    {
        "key": pd.array(17 * 10**17 + np.arange(N), "Int64"),
        "amount": RNG.normal(4_000, 900, N).round(2),
        "age": pd.array(RNG.integers(18, 80, N), "Int64"),
        "code": RNG.choice(["0383", "383", "042"], N),
        "town": RNG.choice(["Nîmes", "a, b; c|d"], N),
        "member": RNG.random(N) < 0.4,
        "day": pd.Timestamp("2023") + pd.to_timedelta(RNG.integers(365, size=N), "D"),
        "y": np.resize(["None", "None", "NA", "Severe"], N),
    }
)
TABLE.loc[7, ["key", "age"]] = pd.NA
CSV = TABLE.to_csv(index=False)
LINES = CSV.splitlines(keepends=True)


@pytest.fixture
def imbx(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(line):
        status = main(line.split())
        return status, "".join(capsys.readouterr())

    return run


def text(content):
    return lambda path: path.write_bytes(content.encode())


def split_in_two(path):
    path.mkdir()
    TABLE[:7].assign(age=None).drop(columns="age").to_parquet(path / "0.parquet")
    TABLE[7:].to_parquet(path / "1.parquet")


def category_beside_text(path):
    path.mkdir()
    TABLE[:100].astype({"town": "category"}).to_parquet(path / "0.parquet")
    TABLE[100:].to_parquet(path / "1.parquet")


def titled_sheet(path):
    with pd.ExcelWriter(path) as book:
        TABLE.astype({"key": "string"}).to_excel(book, index=False, startrow=3, startcol=1)
        book.sheets["Sheet1"]["B1"] = "Members in March"
        pd.DataFrame(np.ones((N, 20))).to_excel(book, sheet_name="workings")
        book.sheets["workings"].sheet_state = "hidden"


def summary(profile):
    columns = {
        c["name"]: (c["kind"], c["blank"], c["limits"], c["known"]) for c in profile["columns"]
    }
    return columns, profile["classes"], profile["n_rows"], profile["n_unlabelled"]


SAVED = {
    "plain.csv": text(CSV),
    "windows.csv": text("\ufeff" + CSV.replace("\n", "\r\n")),
    "german.csv": text(TABLE.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")),
    "tabs.tsv": text(TABLE.to_csv(index=False, sep="\t", date_format="%m/%d/%y")),
    "bars.txt": text(TABLE.to_csv(index=False, sep="|")),
    "gaps.csv": text(CSV.replace("Severe\n", "Severe\n,,,,,,,\n\n")),
    "trailing.csv": text(CSV.replace("\n", ",\n")),
    "open.csv": text(LINES[0] + "".join(LINES[1:]).replace("\n", ",\n")),
    "unicode.txt": lambda path: path.write_bytes(
        TABLE.to_csv(index=False, sep="\t").encode("utf-16")
    ),
    "western.csv": lambda path: path.write_bytes(CSV.encode("cp1252")),
    "titled.csv": text("Members, March\n\n" + CSV),
    "padded.csv": text("March,,,,,,,\n,,,,,,,\n" + CSV),
    "hinted.csv": text("sep=;\n" + TABLE.to_csv(index=False, sep=";")),
    "from_r.csv": text(TABLE.to_csv(index_label=False)),
    "joined.csv": text("".join([*LINES[:100], "\ufeff" + LINES[0], *LINES[100:]])),
    "records.json": text(TABLE.astype(object).to_json(orient="records", date_format="iso")),
    "titled.xlsx": titled_sheet,
    "dask.parquet": lambda path: dd.from_pandas(TABLE, npartitions=3).to_parquet(path),
    "filtered.parquet": lambda path: TABLE.set_axis(np.arange(N) ** 2).to_parquet(path),
    "mixed.parquet": category_beside_text,
    "packed.csv.gz": lambda path: TABLE.to_csv(path, index=False),
    "sheet.xlsx": lambda path: TABLE.astype({"key": "string"}).to_excel(path, index=False),
    "lines.jsonl": text(
        TABLE.astype(object).to_json(orient="records", lines=True, date_format="iso")
    ),
    "indexed.parquet": lambda path: TABLE.set_index("code", drop=False).to_parquet(path),
    "keyed.parquet": lambda path: TABLE.set_index("key").to_parquet(path),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_file_gives_the_profile_of_the_frame(imbx, name):
    SAVED[name](Path(name))
    assert imbx(f"profile {name} --target y --output p.json")[0] == 0
    with pytest.warns(UserWarning, match="as a class"):
        expected = TABLE.imbx.profile("y").to_dict()
    found = json.loads(Path("p.json").read_text())
    assert summary(found) == summary(expected)
    assert found["columns"][0]["repeated"] == 0


def test_standard_input_and_a_long_separator(imbx, monkeypatch):
    content = TABLE.assign(town="a~~b").to_csv(index=False, sep="~").replace("~", "~~")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    assert imbx("profile - --sep ~~ --output p.json")[0] == 0
    assert json.loads(Path("p.json").read_text())["columns"][4]["known"] == ["a~~~~b"]


def test_a_column_of_the_later_files_of_a_folder(imbx):
    split_in_two(Path("t.parquet"))
    assert imbx("profile t.parquet --output p.json")[0] == 0
    blanks = {c["name"]: c["blank"] for c in json.loads(Path("p.json").read_text())["columns"]}
    assert blanks["age"] == pytest.approx(8 / N)


def test_a_key_in_the_names_of_folders_keeps_its_zeros(imbx):
    TABLE.to_parquet("t.parquet", partition_cols=["code"])
    assert imbx("profile t.parquet --output p.json")[0] == 0
    known = {c["name"]: c["known"] for c in json.loads(Path("p.json").read_text())["columns"]}
    assert set(known["code"]) == {"0383", "383", "042"}


@pytest.mark.parametrize(
    ("name", "save", "cause"),
    [
        ("t.csv", text(CSV[:-40]), "cut short"),
        ("t.csv", text(CSV + '1,2,3,4,"Nî'), "do not fit the header"),
        ("t.csv", text(CSV + "1,2,3,4,5,6,7,8,9\n"), "do not fit the header"),
        (
            "t.csv",
            text("a,b,c\n" + '1,"x, y",3\n' * 200 + '1,"x,3\n1,y,3\n1,z",3\n'),
            "2 lines later",
        ),
        ("t.csv", text(CSV.replace("age", "amount", 1)), "'amount' more than once"),
        ("t.csv", text(CSV.replace("key,amount,", "", 1)), "has fewer"),
        ("t.csv", text("".join(LINES[1:])), "no header"),
        ("t.csv", text(TABLE[["age", "y"]].to_csv(index=False, sep=" ")), "--sep"),
        ("t.csv", text(""), "empty"),
        ("t.csv", lambda path: path.write_bytes(CSV.encode("utf-16-le")), "--encoding"),
        ("t.csv", SAVED["keyed.parquet"], "holds Parquet"),
        ("t.csv", SAVED["lines.jsonl"], "holds JSON"),
        ("t.csv", lambda path: path.write_bytes(b"PK\x03\x04"), "holds Excel"),
        ("t.xlsx", text(CSV), "By its name it is Excel"),
        ("t.parquet", text(CSV), "By its name it is Parquet"),
        ("t.jsonl", text('{"a": 1}\n{"a": '), "cut short"),
        ("t.json", text(TABLE[["age"]].to_json()), "orient='records'"),
    ],
)
def test_a_refusal_names_its_cause(imbx, name, save, cause):
    save(Path(name))
    status, printed = imbx(f"profile {name}")
    assert (status, cause in printed) == (2, True), printed


def test_names_match_a_baseline_and_the_flags_but_for_case_spaces_and_type(imbx):
    frame = pd.DataFrame(
        {0: TABLE["amount"], 1: TABLE["age"].fillna(30), "Has Paid": TABLE["member"] * 1}
    )
    frame["region"] = np.resize(["north", "south", None], N)
    Path("b.json").write_text(json.dumps(frame.imbx.profile("Has Paid").to_dict()))
    frame.rename(columns={"Has Paid": " HASPAID"}).to_csv("t.csv", index=False, na_rep="NA")
    assert imbx("check t.csv --baseline b.json --target haspaid --include 1") == (
        0,
        "t.csv: passed\n",
    )


def test_na_among_numbered_classes_is_no_class(imbx):
    Path("t.csv").write_text("x,y\n" + "1,0\n2,1\n3,0\n" * 5 + "4,NA\n")
    status, printed = imbx("check t.csv --target y --max-ir 2")
    assert (status, "Dropped 1 row" in printed) == (0, True)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "jsonl"])
def test_dates_and_their_format_for_every_kind_of_file(imbx, suffix):
    frame = pd.DataFrame({"day": [f"{1 + j % 12}/{1 + j // 25}/2023" for j in range(N)], "x": 1})
    write = {"csv": "to_csv", "parquet": "to_parquet", "xlsx": "to_excel"}.get(suffix, "to_json")
    options = {"orient": "records", "lines": True} if suffix == "jsonl" else {"index": False}
    getattr(frame, write)(f"t.{suffix}", **options)
    assert "--date-format" in imbx(f"profile t.{suffix}")[1]
    assert imbx(f"profile t.{suffix} --dates day")[0] == 2
    assert imbx(f"profile t.{suffix} --dates day --date-format %Y/%m/%d")[0] == 2
    status, printed = imbx(f"profile t.{suffix} --dates day --date-format %d/%m/%Y")
    assert (status, "warning" in printed) == (0, False)


def test_the_decimal_flag_settles_a_comma(imbx):
    Path("t.csv").write_text("x;y\n" + "1,250;a\n3,500;b\n" * 9)
    assert "--decimal" in imbx("profile t.csv")[1]
    assert "mostly 1.25" in imbx("profile t.csv --decimal ,")[1]


def test_a_message_names_only_flags_that_the_command_has(imbx):
    TABLE.assign(w=np.arange(N) % 3 + 1).to_csv("t.csv", index=False)
    assert imbx("profile t.csv --weights w --output b.json")[0] == 0
    assert "see --weights." in imbx("check t.csv --baseline b.json")[1]
    assert "see --dates and --date-format" in imbx("report t.csv --target y --time town")[1]


@pytest.mark.parametrize("command", ["profile t.csv --output", "report t.csv --target y --html"])
@pytest.mark.parametrize("output", ["./t.csv", "link", "other.csv"])
def test_no_output_replaces_a_table(imbx, command, output):
    for name in ("t.csv", "other.csv"):
        Path(name).write_bytes(CSV.encode())
    os.link("t.csv", "link")
    status, printed = imbx(f"{command} {output}")
    assert (status, "would be overwritten" in printed) == (2, True)
    assert Path(output).read_bytes() == CSV.encode()


def test_a_failed_write_keeps_the_earlier_page(imbx, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    Path("t.csv").write_text("y\n" + "a\nb\n" * 9)
    Path("page.html").write_text("earlier")
    monkeypatch.setattr(archive.os, "fsync", full_disk)
    status, printed = imbx("report t.csv --target y --html page.html")
    assert (status, "No space" in printed) == (2, True)
    assert sorted(os.listdir()) == ["page.html", "t.csv"]
    assert Path("page.html").read_text() == "earlier"


@pytest.mark.skipif(sys.platform != "linux", reason="needs named pipes and /dev/full")
def test_a_pipe_is_written_to_and_a_full_device_is_status_2(imbx):
    Path("t.csv").write_text("x,y\n1,a\n2,b\n")
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_text()), daemon=True)
    reader.start()
    assert imbx("profile t.csv --output pipe")[0] == 0
    reader.join(10)
    assert stat.S_ISFIFO(os.stat("pipe").st_mode)
    assert json.loads(received[0])["n_rows"] == 2
    with open("/dev/full", "w") as full:
        line = [sys.executable, "-m", "pandas_imbx", "check", "t.csv", "--min-rows", "1"]
        done = subprocess.run(line, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (
        2,
        "imbx: error: [Errno 28] No space left on device\n",
    )


def test_other_sheets_and_short_lines_are_not_passed_over_in_silence(imbx):
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame({"made": ["today"]}).to_excel(book, sheet_name="notes", index=False)
        TABLE[["amount", "y"]].to_excel(book, sheet_name="data", index=False)
    status, printed = imbx("profile t.xlsx --target y")
    assert (status, "'data', and not 'notes'" in printed) == (0, True)

    Path("t.csv").write_text("y,x,z\n" + "0,1.5,a\n1,2.5\n1,3.5,b\n" * 20)
    status, printed = imbx("profile t.csv --target y")
    assert (status, "on 20 rows" in printed) == (0, True)


@pytest.mark.parametrize("day", [45_292, 1_704_067_200_000], ids=["spreadsheet", "milliseconds"])
def test_dates_that_are_counted_become_the_dates_that_they_mean(imbx, day):
    step = 1 if day < 10**6 else 86_400_000
    counted = pd.DataFrame({"day": day + step * np.arange(N), "x": 1})
    counted.to_csv("counted.csv", index=False)
    counted.assign(day=pd.date_range("2024-01-01", periods=N)).to_csv("plain.csv", index=False)
    for name in ("counted", "plain"):
        assert imbx(f"profile {name}.csv --dates day --output {name}.json")[0] == 0
    found, expected = (json.loads(Path(f"{n}.json").read_text()) for n in ("counted", "plain"))
    assert summary(found) == summary(expected)


def test_a_file_of_another_encoding_names_the_flag(imbx):
    Path("t.csv").write_bytes(CSV.encode("cp1252"))
    status, printed = imbx("profile t.csv")
    assert (status, "Windows-1252" in printed, "--encoding" in printed) == (0, True, True)
    Path("t.csv").write_bytes(CSV.replace("Nîmes", "東京、大阪").encode("shift_jis"))
    status, printed = imbx("profile t.csv")
    assert (status, "--encoding" in printed) == (2, True)
    assert "東京" in imbx("profile t.csv --encoding shift_jis")[1]


def read(content, name="t.csv"):
    Path(name).write_bytes(content.encode())
    flags = Namespace(sep=None, decimal=None, encoding=None, skiprows=None)
    return read_file(Path(name), flags)


@pytest.mark.parametrize("rows", [(5, 20), (150, 250)])
def test_stray_quotes_between_tabs_lose_no_row(imbx, rows):
    frame = pd.DataFrame({"x": np.arange(N), "note": "fine", "y": "a"})
    frame.loc[list(rows), "note"] = ['"Never again', 'a 5" screen']
    found = read(frame.to_csv(index=False, sep="\t", quoting=3), "t.tsv")
    assert found["note"].tolist() == frame["note"].tolist()


def test_odd_cells_that_are_sound_are_read(imbx):
    notes = ["two\nlines", 'a "Big" one', "x" * 200_000, None, "b, c"] * 4
    frame = pd.DataFrame({"PAR1": np.arange(20), "weight, kg": 1, "note": notes})
    found = read(frame.to_csv(index=False))
    assert found.columns.tolist() == frame.columns.tolist()
    assert found["note"].fillna("").tolist() == frame["note"].fillna("").tolist()
    assert read("weight, kg;age\n1,5;20\n2,5;30\n").columns.tolist() == ["weight, kg", "age"]


def test_releases_stay_text_and_a_point_between_commas_is_a_decimal_point(imbx):
    found = read("release,size\n" + "3.1,1.250\n3.10,950\n3.9,2.500\n" * 9)
    assert found["release"][:3].tolist() == ["3.1", "3.10", "3.9"]
    assert found["size"][:3].tolist() == [1.25, 950, 2.5]


def test_json_keeps_long_integers_and_tiny_numbers(imbx):
    found = read(json.dumps([{"key": 2**70, "x": 1e-310}, {"key": 1, "x": 2.0}]), "t.json")
    assert found.iloc[0].tolist() == [2**70, 1e-310]


def test_a_key_in_both_the_folders_and_the_files_is_one_column(imbx):
    for year in (2023, 2024):
        Path(f"t.parquet/year={year}").mkdir(parents=True)
        pd.DataFrame({"year": [year] * 3, "x": 0.5}).to_parquet(f"t.parquet/year={year}/0.parquet")
    found = read_file(Path("t.parquet"), Namespace())
    assert found.to_dict("list") == {"year": [2023] * 3 + [2024] * 3, "x": [0.5] * 6}


def test_error_cells_of_a_sheet_are_counted(imbx):
    pd.DataFrame({"x": [1, "#DIV/0!", 3], "y": 1}).to_excel("t.xlsx", index=False)
    assert "1 cell with an error" in imbx("profile t.xlsx")[1]
