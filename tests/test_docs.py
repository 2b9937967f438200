"""Runs every snippet of the README and the docs, and with them every script and the notebook."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


COMMANDS = {
    line.split("#")[0].strip()
    for page in PAGES
    for b in blocks(page, "sh")
    for line in b.splitlines()
}


def assert_alike(printed, shown, tolerance):
    """The same words, and scores that differ no more than between versions of the libraries."""
    scores = (list(map(float, re.findall(r"\b\d\.\d+", text))) for text in (printed, shown))
    assert next(scores) == pytest.approx(next(scores), abs=tolerance)
    assert re.findall("[A-Za-z]+", printed) == re.findall("[A-Za-z]+", shown)


def run(script, *arguments, cwd):
    done = subprocess.run(
        [sys.executable, script, *arguments], cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.scripts
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_snippets(page, tmp_path, monkeypatch, capsys):
    """A page's snippets run in order, and print what it shows. Its test functions are called."""
    monkeypatch.chdir(tmp_path)
    names, snippet = {}, r"^```python\n(.*?)^```(?:\n\n```text\n(.*?)^```)?"
    for code, shown in re.findall(snippet, page.read_text("utf-8"), re.M | re.S):
        exec(compile(code, page.name, "exec"), names)
        printed = capsys.readouterr().out
        if shown:
            assert_alike(printed, shown, tolerance=0.1)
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
def test_the_readme_shows_what_the_quickstart_prints(tmp_path):
    printed = run(ROOT / "examples/quickstart.py", cwd=tmp_path)
    assert_alike(printed, blocks(PAGES[0], "text")[-1], tolerance=0.06)


@pytest.mark.scripts
def test_the_tour_runs():
    code = (
        "import nbclient, nbformat; tour = nbformat.read('tour.ipynb', 4); "
        "print(nbformat.writes(nbclient.execute(tour, timeout=300)))"
    )
    executed = run("-c", code, cwd=ROOT / "examples")
    assert executed.count('"image/png"') == 6
    assert "is now gone" in executed
    assert "Verdict: room to improve" in executed


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
