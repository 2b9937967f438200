"""Runs the same calls under two commits, and prints each answer or warning that differs.

With --speed it times them instead, in alternating runs, and gives their peak memory. The calls are
in public_calls.py and timed_calls.py. The exit status is 1 if an answer differs.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

HERE = Path(__file__).resolve().parent
_ROUNDING = 1e-9  # relative; a smaller difference between two figures is not shown
_MAX_SHOWN = 4  # differences within one answer


def package_at(commit: str | None, folder: Path) -> Path:
    """A folder from which that commit's package can be imported. None is the working tree."""
    if commit is None:
        return HERE.parent
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", commit, "pandas_imbx"], cwd=HERE.parent)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def start(package: Path, script: str, *arguments: object) -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, HERE / script, *arguments],
        env=os.environ | {"PYTHONPATH": str(package)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def differences(old: object, new: object, path: str = "") -> Iterator[str]:
    """A line for each place at which two JSON values differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(
                old.get(key, "nothing"), new.get(key, "nothing"), f"{path}.{key}"
            )
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for position, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}[{position}]")
    elif not are_equal(old, new):
        yield f"{path[1:]}\n      was {old!r:.400}\n      now {new!r:.400}"


def are_equal(old: object, new: object) -> bool:
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=_ROUNDING) or (math.isnan(old) and math.isnan(new))
    return old == new


def print_differences(old: dict[str, object], new: dict[str, object]) -> int:
    """Returns the number of calls that differ."""
    n_different = 0
    for name in old:
        if lines := list(differences(old[name], new[name])):
            n_different += 1
            print(f"{name}: differs in {len(lines)}", *lines[:_MAX_SHOWN], sep="\n    ")
    print(f"{n_different} of {len(old)} calls differ")
    return n_different


def compare_answers(packages: list[Path], folder: Path, only: str) -> int:
    paths = [folder / "old.json", folder / "new.json"]
    with ExitStack() as stack:
        runs = [
            stack.enter_context(start(package, "public_calls.py", path, "--only", only))
            for package, path in zip(packages, paths, strict=True)
        ]
    if any(run.returncode for run in runs):
        sys.exit("public_calls.py failed.")
    return print_differences(*(json.loads(path.read_text()) for path in paths))


def compare_speed(packages: list[Path], only: str, n_rounds: int) -> None:
    def ask(run: subprocess.Popen, measure: str, name: str) -> float:
        print(json.dumps([measure, name]), file=run.stdin, flush=True)
        return float(run.stdout.readline())

    with start(packages[0], "timed_calls.py") as old, start(packages[1], "timed_calls.py") as new:
        names, _ = (json.loads(run.stdout.readline()) for run in (old, new))
        print(f"{'':28}{'seconds':>9}{'new / old':>11}{'peak MB':>9}{'new / old':>11}")
        for name in (name for name in names if only in name):
            rounds = [[ask(run, "seconds", name) for run in (old, new)] for _ in range(n_rounds)]
            time_was, time_is = (min(times) for times in zip(*rounds, strict=True))
            peak_was, peak_is = (ask(run, "bytes", name) for run in (old, new))
            print(
                f"{name:28}{time_is:9.4f}{time_is / time_was:11.2f}"
                f"{peak_is / 1e6:9.1f}{peak_is / peak_was:11.2f}",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", help="a commit")
    parser.add_argument("new", nargs="?", help="another; by default the working tree")
    parser.add_argument("--speed", action="store_true", help="compare time and memory")
    parser.add_argument("--rounds", type=int, default=5, help="of --speed; the best one counts")
    parser.add_argument("--only", default="", help="run the calls whose names hold this text")
    parser.add_argument("--quick", action="store_true", help="one call, to see that it runs")
    flags = parser.parse_args()
    only = "adjusted_ir, 600" if flags.speed else "segments"
    only = only if flags.quick else flags.only
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        packages = [package_at(flags.old, folder / "old"), package_at(flags.new, folder / "new")]
        if flags.speed:
            compare_speed(packages, only, flags.rounds)
        else:
            sys.exit(compare_answers(packages, folder, only) > 0)
