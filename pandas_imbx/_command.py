"""The ``imbx`` command: reads files, calls the accessor, and prints what it gives."""

import argparse
import io
import json
import re
import sys
import warnings
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, cast, get_args

import pandas as pd

import pandas_imbx
from pandas_imbx._accessor import ImbxAccessor
from pandas_imbx._check.changes import CheckError, Failure, lines_of
from pandas_imbx._errors import ImbxError, counted, listing, quote
from pandas_imbx._intake.roles import misread_hint
from pandas_imbx._model import load_model
from pandas_imbx._options import DoubtKind, SplitOption
from pandas_imbx._storage.archive import write_atomically
from pandas_imbx._storage.result import Result, from_dict

PASSED, FAILED, UNUSABLE = 0, 1, 2

LIMITS = {
    "min_rows": (int, "the fewest rows"),
    "max_ir": (float, "the largest imbalance ratio"),
    "max_adjusted_ir": (float, "the largest adjusted imbalance ratio"),
    "min_class_size": (int, "the fewest rows in a class"),
    "min_discriminative": (int, "the fewest features that pass their test"),
    "min_kappa": (float, "the least attainable kappa"),
    "max_kappa_drop": (float, "how far that may fall from a report's"),
    "tolerance": (float, "how large a change from the baseline must be; 0.2 by default"),
}
_COLUMN_LISTS = {
    "features": "use exactly these columns",
    "exclude": "leave these columns out",
    "include": "use these although they would be skipped",
}
_ROLES = {
    "groups": "the column of subjects, such as patients",
    "weights": "the column of survey weights",
    "counts": "the column that counts each row's cases",
}
_TESTING = ["correction", "skew_adjust", "adjust_for", "lam"]
_OPTIONS = [*_COLUMN_LISTS, *_ROLES, "time", "split", *_TESTING, *LIMITS, "forbid"]
# The package's messages name Python's arguments. These are the flags that do the same.
_FLAG_FOR = {
    **{f"{name}=": f"--{name}" for name in ["sep", "decimal", "skiprows", "time", "baseline"]},
    **{f"{name}=": f"--{name}" for name in [*_COLUMN_LISTS, *_ROLES]},
    "correction=": "--correction",
    "split=": "--split",
    "adjust_for": "--adjust-for",
    "pd.to_datetime": "--dates",
    "Pass the target": "--target",
}


@dataclass
class Outcome:
    """What became of one file."""

    failures: tuple[Failure, ...] = ()
    warnings: list[str] = field(default_factory=list)
    error: str | None = None

    @property
    def status(self) -> int:
        if self.error is not None:
            return UNUSABLE
        return FAILED if self.failures else PASSED

    def to_dict(self) -> dict[str, Any]:
        return {"passed": self.status == PASSED, **asdict(self)}


def attempt(action: Callable[[], object]) -> Outcome:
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


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading a CSV file; nothing is guessed")
    group.add_argument("--sep", default=",", help="what parts the cells; \\t for a tab")
    group.add_argument("--decimal", default=".", help="the decimal mark")
    group.add_argument("--encoding", help="such as cp1252 or utf-16; UTF-8 by default")
    group.add_argument("--skiprows", type=int, metavar="N", help="the lines above the header")
    group.add_argument("--dates", nargs="+", default=[], metavar="COLUMN", help="columns of dates")
    group.add_argument(
        "--date-format", default="ISO8601", help="such as %%d/%%m/%%Y; ISO by default"
    )


def read_file(path: Path, flags: argparse.Namespace) -> pd.DataFrame:
    if path.is_dir() and path.suffix.lower() not in (".parquet", ".pq"):
        raise ImbxError(f"It is a folder. Name its files, as in {path / '*.csv'}.")
    if path.suffix.lower() in (".parquet", ".pq"):
        frame = pd.read_parquet(path)
        return frame.reset_index() if any(frame.index.names) else frame

    options = {name: getattr(flags, name) for name in ("decimal", "encoding", "skiprows")}
    options["sep"] = flags.sep.replace("\\t", "\t")
    try:
        # pandas only warns when it cuts off the cells for which the header has no name.
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                path,
                parse_dates=flags.dates,
                date_format=flags.date_format,
                index_col=False,
                low_memory=False,
                **options,
            )
    except UnicodeError as error:
        raise ImbxError(f"{error}. Give the file's encoding with --encoding.") from error
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        header = pd.read_csv(path, header=None, nrows=1, **options).iloc[0]
        cause = "" if isinstance(error, Warning) else f" ({str(error).strip()})"
        raise ImbxError(
            f"Some lines do not fit the header's {counted(len(header), 'cell')}{cause}."
            f"{misread_hint(header) or ' Check sep=, skiprows= and the quotes.'}"
        ) from error

    for name in flags.dates:
        if frame[name].dtype.kind != "M" and frame[name].notna().any():
            raise ImbxError(
                f"Not every cell of {quote(name)} is a date of the format {flags.date_format}, all "
                "with one offset from UTC or none. Give the format with --date-format."
            )
    return cast(pd.DataFrame, frame)


def _read_sound_file(path: Path, flags: argparse.Namespace) -> pd.DataFrame:
    frame = read_file(path, flags)
    names = [str(name) for name in frame.columns]
    is_one_cell = len(names) == 1 and re.search(r"[;\t|,]", names[0])
    is_titled = len(names) > 1 and all(name.startswith("Unnamed:") for name in names[1:])
    if is_one_cell or is_titled:
        raise ImbxError(f"Its header looks misread: {listing(names, most=2)}.{misread_hint(names)}")
    return frame


def read_baseline(path: Path) -> Any:
    if zipfile.is_zipfile(path):
        return load_model(path)
    try:
        return from_dict(json.loads(path.read_bytes()))
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise ImbxError(f"The baseline {path} is not JSON, nor a whole model: {error}.") from error


def store(result: Result, path: Path) -> None:
    write_atomically(path, json.dumps(result.to_dict(), allow_nan=False).encode())


def _given(flags: argparse.Namespace) -> dict[str, Any]:
    options = {name: getattr(flags, name, None) for name in _OPTIONS}
    return {name: value for name, value in options.items() if value is not None}


def _with_flags(message: str) -> str:
    flags = [flag for words, flag in _FLAG_FOR.items() if re.search(rf"\b{words}", message)]
    return f"{message} On the command line, see {listing(flags, str)}." if flags else message


def _for_the_shell(outcome: Outcome) -> Outcome:
    failures = [replace(f, reason=f.reason and _with_flags(f.reason)) for f in outcome.failures]
    error = outcome.error and _with_flags(outcome.error)
    return Outcome(tuple(failures), [*map(_with_flags, outcome.warnings)], error)


def _finish(outcome: Outcome) -> int:
    outcome = _for_the_shell(outcome)
    for warning in outcome.warnings:
        print(f"imbx: warning: {warning}", file=sys.stderr)
    if outcome.error is not None:
        print(f"imbx: error: {outcome.error}", file=sys.stderr)
    return outcome.status


def _report(flags: argparse.Namespace) -> int:
    def run() -> None:
        frame = _read_sound_file(flags.file, flags)
        report = ImbxAccessor(frame).report(flags.target, **_given(flags))
        if flags.html:
            report.to_html(flags.html)
        print(json.dumps(report.to_dict(), allow_nan=False) if flags.json else report)

    return _finish(attempt(run))


def _profile(flags: argparse.Namespace) -> int:
    def run() -> None:
        frame = _read_sound_file(flags.file, flags)
        profile = ImbxAccessor(frame).profile(flags.target, **_given(flags))
        if flags.output:
            store(profile, flags.output)
        print(profile)

    return _finish(attempt(run))


def _check(flags: argparse.Namespace) -> int:
    options = _given(flags)

    def check(path: Path) -> None:
        if flags.baseline and "baseline" not in options:
            options["baseline"] = read_baseline(flags.baseline)
        frame = _read_sound_file(path, flags)
        target = getattr(options.get("baseline"), "options", {}).get("target")
        if flags.target is None and target in frame.columns:
            print(f"imbx: to check the labels of {path}, add --target {target}", file=sys.stderr)
        ImbxAccessor(frame).check(flags.target, **options)

    outcomes = []
    for path in flags.files:
        outcome = _for_the_shell(attempt(partial(check, path)))
        outcomes.append((path, outcome))
        if not flags.json:
            verdict = ["passed", "failed", f"unusable. {outcome.error}"][outcome.status]
            details = [*lines_of(outcome.failures), *(f"warning: {w}" for w in outcome.warnings)]
            print(f"{path}: {verdict}", *details, sep="\n  - ", flush=True)
    if flags.json:
        lines = [{"file": str(path), **outcome.to_dict()} for path, outcome in outcomes]
        print(json.dumps(lines, indent=2, allow_nan=False))
    return max(outcome.status for _, outcome in outcomes)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="imbx", description="A file is read as Parquet by its suffix, and otherwise as CSV."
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
            command.add_argument("--time", metavar="COLUMN", help="numbers, or one of --dates")
            command.add_argument(
                "--split",
                choices=get_args(SplitOption),
                help="auto by default; random never chooses",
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
    flags = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # The terminal may lack a label's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = flags.run(flags)
    except KeyboardInterrupt:
        return 130  # as shells give it
    except BrokenPipeError:
        return UNUSABLE
    return status
