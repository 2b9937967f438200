"""Runs every snippet of the README and the docs, and with them every script and the notebook."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FIGURE = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


COMMANDS = {
    line.split("#")[0].strip()
    for page in PAGES
    for b in blocks(page, "sh")
    for line in b.splitlines()
}


def assert_alike(printed, shown):
    """The same words, and figures that differ no more than between versions of the libraries.

    That is one step in the second decimal, or a hundredth of a whole number, so none below 100.
    """
    assert re.findall("[A-Za-z]+", printed) == re.findall("[A-Za-z]+", shown)
    for found, expected in zip(*map(FIGURE.findall, (printed, shown)), strict=True):
        value = float(expected.replace(",", ""))
        tolerance = 0.011 if "." in expected else abs(value) / 100
        assert float(found.replace(",", "")) == pytest.approx(value, abs=tolerance), printed


@pytest.mark.parametrize(
    "wrong", ["kappa 0.37 on 43 rows", "kappa -0.35 on 43 rows", "kappa 0.35 on 44 rows", "kappa"]
)
def test_a_wrong_figure_is_noticed(wrong):
    assert_alike("kappa 0.36 on 43 rows", "kappa 0.35 on 43 rows")
    with pytest.raises(AssertionError):
        assert_alike(wrong, "kappa 0.35 on 43 rows")


def run(script, *arguments, cwd):
    done = subprocess.run(
        [sys.executable, script, *arguments], cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.scripts
@pytest.mark.filterwarnings("ignore:::shap.*")  # Importing it uses what matplotlib will deprecate.
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_snippets(page, tmp_path, monkeypatch, capsys):
    """A page's snippets run in order, and print what it shows. Its test functions are called."""
    monkeypatch.chdir(tmp_path)
    names, snippet = {}, r"^```python\n(.*?)^```(?:\n\n```text\n(.*?)^```)?"
    for code, shown in re.findall(snippet, page.read_text("utf-8"), re.M | re.S):
        exec(compile(code, page.name, "exec"), names)
        printed = capsys.readouterr().out
        if shown:
            assert_alike(printed, shown)
    for name in [name for name in names if name.startswith("test_")]:
        names[name]()
    assert "pandas_imbx" in names or "CheckError" in names, "a page must bring its own import"


@pytest.mark.scripts
@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_shell_snippets(command, tmp_path, mixed):
    if not command.startswith("python "):
        assert command in (ROOT / ".ci/run").read_text()
        return
    _, script, *arguments = shlex.split(command)
    mixed.drop(columns="joined").rename(columns={"y": "churn"}).to_csv(
        tmp_path / "customers.csv", index=False
    )
    quick = ["--quick"] * ("--quick" in (ROOT / script).read_text())
    assert run(ROOT / script, *arguments, *quick, cwd=tmp_path)
    if "--out" in arguments:
        assert list(tmp_path.glob("figures/*.png"))


@pytest.mark.scripts
def test_the_quickstart_prints_a_report(tmp_path):
    printed = " ".join(run(ROOT / "examples/quickstart.py", cwd=tmp_path).split())
    assert "class 1, has 1.5% of the 20,190 rows" in printed
    assert "raised no doubt" in printed


@pytest.mark.scripts
def test_the_tour_runs_and_shows_what_it_has_kept():
    code = (
        "import nbclient, nbformat; tour = nbformat.read('tour.ipynb', 4); "
        "print(nbformat.writes(nbclient.execute(tour, timeout=300)))"
    )
    executed, kept = (
        run("-c", code, cwd=ROOT / "examples"),
        (ROOT / "examples/tour.ipynb").read_text(),
    )
    assert executed.count('"image/png"') == kept.count('"image/png"') > 0
    assert_alike(printed_by(executed), printed_by(kept))


def printed_by(notebook):
    outputs = [
        output for cell in json.loads(notebook)["cells"] for output in cell.get("outputs", [])
    ]
    return "".join("".join(output["text"]) for output in outputs if output.get("name") == "stdout")


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
