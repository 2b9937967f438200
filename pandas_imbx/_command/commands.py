"""Defines ``imbx report``, ``imbx profile`` and ``imbx check``: their flags, calls and output.

*Flags* are the parsed command line, and *options* are the keyword arguments of the accessor that
they become. Each file is handled inside ``attempt``, which turns whatever happens into an
``Outcome``, and so into an exit status.
"""

import argparse
import io
import json
import os
import re
import sys
import warnings
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, get_args

import pandas as pd

import pandas_imbx
from pandas_imbx._accessor import ImbxAccessor
from pandas_imbx._check.changes import CheckError, Failure, lines_of
from pandas_imbx._check.expectations import Expectations
from pandas_imbx._command.files import KINDS, STANDARD_INPUT, read_file
from pandas_imbx._command.flags import (
    add_reading_flags,
    named_as_in,
    same_name,
    with_blanks_of,
    with_flags_applied,
)
from pandas_imbx._errors import ImbxError, listing
from pandas_imbx._model import load_model
from pandas_imbx._options import DoubtKind, SplitOption
from pandas_imbx._storage.archive import write_atomically
from pandas_imbx._storage.result import from_dict

# Exit statuses. A worse one is larger.
PASSED = 0
FAILED = 1  # The file was read, and failed a check.
UNUSABLE = 2  # The file, the baseline or a flag could not be used, or the output not written.
_INTERRUPTED = 130  # what shells give for Ctrl-C

#: The numeric options of ``check``, each with its flag's type and help.
LIMITS = {
    "min_rows": (int, "the fewest rows"),
    "max_ir": (float, "the largest imbalance ratio"),
    "max_adjusted_ir": (float, "the largest adjusted imbalance ratio"),
    "min_class_size": (int, "the fewest rows in a class"),
    "min_discriminative": (int, "the fewest features that pass their test"),
    "min_kappa": (float, "the least attainable kappa"),
    "max_kappa_drop": (float, "how far kappa may fall from a report's or a model's"),
    "tolerance": (float, "how large a change from the baseline must be; 0.2 by default"),
}
# The options of every command that take several columns, each with its help.
_COLUMN_LISTS = {
    "features": "use exactly these columns",
    "exclude": "leave these columns out",
    "include": "use these although they would be skipped",
}
# Those that take one column.
_ROLES = {
    "groups": "the column of subjects, such as patients",
    "weights": "the column of survey weights",
    "counts": "the column that counts each row's cases",
}
_TESTING = ["correction", "skew_adjust", "adjust_for", "lam"]  # options of the feature tests
# Every flag, besides --target, that is passed on to the accessor under the same name.
_OPTIONS = [*_COLUMN_LISTS, *_ROLES, "time", "split", *_TESTING, *LIMITS, "forbid"]
_NAMING = ["target", *_COLUMN_LISTS, *_ROLES, "time", "adjust_for"]  # the options that name columns
# The package's messages are written for Python. This maps words that occur in them, as patterns, to
# the flags that do the same on the command line.
_FLAGS_FOR = {
    **{
        f"{name}=": [name]
        for name in ["sep", "skiprows", "time", "baseline", "correction", "split"]
    },
    **{f"{name}=": [name] for name in [*_COLUMN_LISTS, *_ROLES]},
    "adjust_for": ["adjust_for"],
    "pd.to_datetime": ["dates", "date_format"],
    "to part thousands": ["decimal"],
    "Pass the target": ["target"],
}


@dataclass
class Outcome:
    """What became of one file."""

    failures: tuple[Failure, ...] = ()  # the checks that it failed
    warnings: list[str] = field(default_factory=list)  # each different message, once
    error: str | None = None  # why it was unusable, if it was

    @property
    def status(self) -> int:
        """The exit status that this file calls for."""
        if self.error is not None:
            return UNUSABLE
        return FAILED if self.failures else PASSED

    def to_dict(self) -> dict[str, Any]:
        """The record that ``imbx check --json`` prints for the file, but for its name."""
        return {"passed": self.status == PASSED, **asdict(self)}


def attempt(action: Callable[[], object]) -> Outcome:
    """Runs an action, and returns its warnings, failed checks and error in place of raising."""
    outcome = Outcome()
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            action()
        except CheckError as error:
            outcome.failures = error.failures
        except (OSError, ValueError, ImportError) as error:
            outcome.error = str(error).strip()
        except Exception as error:  # A script must get its status, whatever a library raises.
            outcome.error = f"{type(error).__name__}: {error}"
    outcome.warnings = list(dict.fromkeys(str(warning.message) for warning in caught))
    return outcome


def open_file(
    path: Path, flags: argparse.Namespace, baseline: Any = None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Reads a file, and returns its frame with the options for the accessor's call.

    Columns take the names that the ``baseline`` has for them, if there is one. In the options,
    columns are named as the frame names them, whatever case and spaces the user typed.
    """
    frame = read_file(path, flags)
    if baseline is not None:
        expected = Expectations.of(baseline)
        frame = with_blanks_of(expected, named_as_in(expected, frame))
    frame = with_flags_applied(flags, frame)
    given = {name: value for name, value in vars(flags).items() if value is not None}
    options = {name: given[name] for name in ["target", *_OPTIONS] if name in given}
    for option in options.keys() & _NAMING:
        if isinstance(options[option], list):
            options[option] = [same_name(name, frame.columns) for name in options[option]]
        else:
            options[option] = same_name(options[option], frame.columns)
    return frame, options


def _require_no_data_at(output: Path | None, source: Path) -> None:
    """Refuses an output path that would overwrite the input, or any other file of data."""
    if output is None or not output.is_file():
        return
    source_stat = os.fstat(0) if source == STANDARD_INPUT else source.stat()
    is_input = (
        os.path.samestat(output.stat(), source_stat)
        or source.resolve() in output.resolve().parents  # The source is a folder that holds it.
    )
    if is_input or output.suffix.lower() in KINDS.keys() - {".json"}:
        what = "the file that is read" if is_input else "a table, by its suffix"
        raise ImbxError(f"{output} is {what}, and would be overwritten. Name another output.")


def read_baseline(path: Path) -> Any:
    """Opens a saved model, which is a zip, or a profile or report that was stored as JSON."""
    if zipfile.is_zipfile(path):
        return load_model(path)
    try:
        return from_dict(json.loads(path.read_bytes()))
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise ImbxError(f"The baseline {path} is not JSON, nor a whole model: {error}.") from error


def _with_flags(message: str, flags: argparse.Namespace) -> str:
    """Adds to a message the flags that do what it advises, of those that this command has."""
    names = []
    for words, flag_names in _FLAGS_FOR.items():
        if re.search(rf"\b{words}", message):
            names += flag_names
    named = ["--" + name.replace("_", "-") for name in names if name in flags]
    return f"{message} On the command line, see {listing(named, str)}." if named else message


def _for_the_shell(outcome: Outcome, flags: argparse.Namespace) -> Outcome:
    """Rewords every message of an outcome for the command line."""
    reword = partial(_with_flags, flags=flags)
    failures = [replace(f, reason=f.reason and reword(f.reason)) for f in outcome.failures]
    error = outcome.error and reword(outcome.error)
    return Outcome(failures=tuple(failures), warnings=[*map(reword, outcome.warnings)], error=error)


def _finish(outcome: Outcome, flags: argparse.Namespace) -> int:
    """Prints an outcome's warnings and error to standard error, and returns its exit status."""
    outcome = _for_the_shell(outcome, flags)
    for warning in outcome.warnings:
        print(f"imbx: warning: {warning}", file=sys.stderr)
    if outcome.error is not None:
        print(f"imbx: error: {outcome.error}", file=sys.stderr)
    return outcome.status


def _report(flags: argparse.Namespace) -> int:
    """Runs ``imbx report``, and returns its exit status."""

    def run() -> None:
        _require_no_data_at(flags.html, flags.file)
        frame, options = open_file(flags.file, flags)
        report = ImbxAccessor(frame).report(**options)
        if flags.html:
            report.to_html(flags.html)
        print(json.dumps(report.to_dict(), allow_nan=False) if flags.json else report)

    return _finish(attempt(run), flags)


def _profile(flags: argparse.Namespace) -> int:
    """Runs ``imbx profile``, and returns its exit status."""

    def run() -> None:
        _require_no_data_at(flags.output, flags.file)
        frame, options = open_file(flags.file, flags)
        profile = ImbxAccessor(frame).profile(**options)
        if flags.output:
            write_atomically(flags.output, json.dumps(profile.to_dict(), allow_nan=False).encode())
        print(profile)

    return _finish(attempt(run), flags)


def _check(flags: argparse.Namespace) -> int:
    """Runs ``imbx check`` on each file, prints the verdicts, and returns the worst exit status.

    A file that fails or is unusable does not stop the others from being checked.
    """
    read_once = cache(read_baseline)  # It is read inside attempt, so that its errors are caught.

    def check(path: Path) -> None:
        baseline = read_once(flags.baseline) if flags.baseline else None
        frame, options = open_file(path, flags, baseline)
        target = getattr(baseline, "options", {}).get("target")
        if flags.target is None and target in frame.columns:
            print(f"imbx: to check the labels of {path}, add --target {target}", file=sys.stderr)
        ImbxAccessor(frame).check(baseline=baseline, **options)

    outcomes = []
    for path in flags.files:
        outcome = _for_the_shell(attempt(partial(check, path)), flags)
        outcomes.append((path, outcome))
        if not flags.json:
            verdict = ["passed", "failed", f"unusable. {outcome.error}"][outcome.status]
            details = [*lines_of(outcome.failures), *(f"warning: {w}" for w in outcome.warnings)]
            print(f"{path}: {verdict}", *details, sep="\n  - ", flush=True)
    if flags.json:
        records = [{"file": str(path), **outcome.to_dict()} for path, outcome in outcomes]
        print(json.dumps(records, indent=2, allow_nan=False, default=str))
    return max(outcome.status for _, outcome in outcomes)


def _parser() -> argparse.ArgumentParser:
    """Builds the parser. It leaves the chosen command's function in the flags, as ``run``."""
    parser = argparse.ArgumentParser(
        prog="imbx",
        description="A file is read as Parquet, Excel or JSON Lines by its suffix, and otherwise "
        "as delimited text, as is standard input, named -.",
    )
    parser.add_argument("--version", action="version", version=pandas_imbx.__version__)
    commands = parser.add_subparsers(required=True, metavar="{report,profile,check}")
    report = commands.add_parser(
        "report", help="how imbalanced is it, and how good can a model get?"
    )
    profile = commands.add_parser("profile", help="describe a sound file, as a baseline")
    check = commands.add_parser(
        "check",
        help="hold files against a baseline and limits",
        epilog="The exit status is the worst of the files': 0 passed, 1 failed, 2 unusable.",
    )
    report.add_argument("file", type=Path)
    report.add_argument("--html", type=Path, help="also write the report here, as a page")
    profile.add_argument("file", type=Path)
    profile.add_argument("--output", type=Path, help="store the profile here, as JSON")
    check.add_argument("files", type=Path, nargs="+")
    check.add_argument("--baseline", type=Path, help="a stored profile, report or model")
    for name, (kind, text) in LIMITS.items():
        check.add_argument("--" + name.replace("_", "-"), type=kind, metavar="N", help=text)
    check.add_argument("--forbid", nargs="+", choices=get_args(DoubtKind), help="doubts that fail")

    for command, run in [(report, _report), (profile, _profile), (check, _check)]:
        command.set_defaults(run=run)
        command.add_argument("--target", required=command is report, help="the column of classes")
        for name, text in _COLUMN_LISTS.items():
            command.add_argument(f"--{name}", nargs="+", metavar="COLUMN", help=text)
        for name, text in _ROLES.items():
            command.add_argument(f"--{name}", metavar="COLUMN", help=text)
        if command is not profile:
            command.add_argument("--time", metavar="COLUMN", help="the column of dates or numbers")
            command.add_argument(
                "--split",
                choices=get_args(SplitOption),
                help="auto by default; random takes the rows as independent",
            )
            command.add_argument("--correction", help="a method of statsmodels' multipletests")
            command.add_argument(
                "--adjust-for", nargs="+", metavar="COLUMN", help="covariates of the feature tests"
            )
            command.add_argument(
                "--no-skew-adjust",
                action="store_false",
                dest="skew_adjust",
                help="give the paper's p-values, which pass too many if a class is rare",
            )
            command.add_argument(
                "--lam",
                type=float,
                metavar="N",
                help="the weight of features in the adjusted ratio",
            )
            command.add_argument("--json", action="store_true", help="print JSON")
        add_reading_flags(command)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command with these arguments, or those of ``sys.argv``, and returns its status."""
    flags = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # The terminal may lack a label's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = flags.run(flags)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:  # a full disk, or a closed pipe
        # Python would otherwise fail again as it exits, and give its own status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            print(f"imbx: error: {error}", file=sys.stderr)
        return UNUSABLE
    return status
