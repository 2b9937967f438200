"""What a load is held against. A baseline is converted once, and no check looks behind it.

A profile, a report and a model each know other things, and older formats know fewer. Whatever a
baseline does not know is None or empty here, and is then not checked.

Start at ``Expectations.of``. ``_of_profile`` does most of the work, since a report and a model each
hold a profile; ``_of_report`` and ``_of_model`` add to its result.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_imbx._attainable.curve import Constraint
from pandas_imbx._attainable.result import AttainableKappa, one_constraint
from pandas_imbx._errors import ImbxError
from pandas_imbx._intake import dtypes
from pandas_imbx._intake.cells import READ_AS_MISSING
from pandas_imbx._intake.column import Column, LevelColumn, NumberColumn
from pandas_imbx._model.performance import Batch, Promise
from pandas_imbx._numerics import Array
from pandas_imbx._options import TABLE_ROLES
from pandas_imbx._profile.bins import MISSING
from pandas_imbx._profile.description import Description
from pandas_imbx._profile.profile import Profile
from pandas_imbx._profile.seasons import Seasons
from pandas_imbx._profile.signals import Link, Signal
from pandas_imbx._report.result import Report
from pandas_imbx._storage import old_baselines
from pandas_imbx._storage.result import from_dict

# These are judgements.
CLEAR_PVALUE = 1e-6  # Under this, chance is no explanation even among thousands of columns.
_STRONG_SIGNAL_SHARE = 0.5  # of the merit of a perfect signal; a weaker one was no leak


class ExpectedColumn(NamedTuple):
    """Where one column's values should lie."""

    description: Description
    values: Sequence[Any]  # the levels or the numbers whose shares are known
    shares: Array  # (values,): the share of the rows that had each
    knows_common_values: bool  # whether every other value was rare; older formats cannot say
    limits: tuple[float, ...]  # (low, high), beyond which a number is unexpected


class ExpectedSignal(NamedTuple):
    """A feature that told the classes apart, and should go on doing so."""

    name: Any
    signal: Signal | None  # the rule by which it did, if that is known
    votes_on_ranks: bool = False  # whether the rule may read an ordered category by its codes
    filled_share: float = 1.0  # of its cells
    #: Whether shifts in its values are reported through the signal, as no description covers them.
    watches_values: bool = False
    # Only a report knows these.
    kind: str | None = None  # "numeric" or "nominal", if it was tested
    n_filled: int | None = None  # the cells that the test saw
    plain_test: dict[Any, Any] | None = None  # its row of feature_tests, to stand in for a signal


class ExpectedRepeats(NamedTuple):
    """The shares of the rows that repeated an earlier one."""

    with_labels: float  # in the label and every feature
    of_features: float | None  # in every feature; None in older formats
    needed: list[Any]  # the names of the columns by which they were surely counted
    counted: list[Any]  # those names, and the columns by which they may have been counted


class ExpectedKappa(NamedTuple):
    """An attainable kappa, from which a load's own may not drop."""

    kappa: float
    standard_error: float  # from the lower half of its interval
    split: str | None  # how the rows were split, as in AttainableKappa.split
    at_random: float  # what a random split gave, or else the same kappa


class ExpectedModel(NamedTuple):
    """What a model should make of a load. Classes are in the order of the model's codes."""

    labels: list[Any]  # of the classes, sorted
    codes: Array  # (classes,): the code of each label
    positive: int | None  # the code of the positive class, if there is one
    predicted_shares: Array  # (classes,): the share of the scored rows that got each prediction
    n_scored: float  # the effective sample size behind those
    promise: Promise | None  # its confusion matrix on held-out rows; None in older formats
    aim: Constraint  # the name and value of the figure that it was asked for, if any
    #: Scores a frame's rows, given their (rows,) weights and their effective sample size.
    score: Callable[[pd.DataFrame, Array, float], Batch]
    #: From (rows, classes) probabilities to (rows,) codes, as ``predicted_shares`` were counted.
    decide: Callable[[Array], Array]
    codes_of: Callable[[list[Any]], Array]  # the code of each label; -1 if it never learned one
    #: A frame's (rows,) weights, from the column of weights that the model was fitted with.
    weights_in: Callable[[pd.DataFrame], Array]


@dataclass(frozen=True, kw_only=True)
class Expectations:
    """All that a baseline says about a later load. Columns go by the names that it stored."""

    # How to read the load.
    names: list[Any]  # of every column that the baseline knows, the target among them
    known: dict[Any, Column]  # by name, the Column that reads the load's cells as the baseline's
    watches_all: bool = True  # whether skipped columns are looked at too
    is_weighted: bool = True  # whether shares are the population's, if the load has weights
    weights: Any = None  # the name of the weights that a load must then have too
    rows_per_group: float = 1.0  # the mean size of a row's group, which serves as a design effect

    # Its columns.
    columns: tuple[ExpectedColumn, ...] = ()
    links: tuple[Link, ...] = ()  # the pairs that moved together
    signals: tuple[ExpectedSignal, ...] = ()
    #: The names of those that may have given the label already, and so are no new leak. With None,
    #: no leak is sought.
    possible_leaks: list[Any] | None = None

    seasons: Seasons | None = None  # how far its own periods strayed

    # Its rows.
    classes: pd.DataFrame | None = None  # the count and share of each, as in a report
    n_rows: int = 0
    n_unlabelled: int | None = None  # rows without a label, which are not among n_rows
    n_empty: int = 0  # rows with every cell empty, which are not among n_rows either
    repeats: ExpectedRepeats | None = None

    # How well its classes can be told apart.
    compares_estimates: bool = False  # whether max_kappa_drop is about the attainable kappa
    kappa: ExpectedKappa | None = None
    split_by: dict[str, Any] = field(default_factory=dict)  # the groups and time of that estimate
    model: ExpectedModel | None = None

    caveats: tuple[str, ...] = ()  # warnings of what cannot be checked

    @classmethod
    def of(cls, baseline: Any) -> "Expectations":
        """Converts a profile, a report, the dict of either, or a fitted model."""
        baseline = from_dict(baseline) if isinstance(baseline, dict) else baseline
        if isinstance(baseline, Profile):
            return _of_profile(baseline, baseline.options)
        if isinstance(baseline, Report):
            return _of_report(baseline)
        if hasattr(baseline, "_fitted"):  # Naming its class would load scikit-learn.
            return _of_model(baseline)
        raise ImbxError(
            "baseline must be a Profile, a Report, the dict of either, or a fitted "
            f"BlendClassifier, not {type(baseline).__name__}."
        )

    def features(self) -> list[Any]:
        """The names of the columns whose values are watched."""
        descriptions = [column.description for column in self.columns]
        valued = [column.name for column in descriptions if column.kind in ("numbers", "levels")]
        return [*(expected.name for expected in self.signals), *valued]


@dataclass(frozen=True, eq=False, kw_only=True)
class _StoredLevels(LevelColumn):
    """Levels or words of which a profile keeps the text, and neither their type nor their order."""

    respelt: dict[str, str]  # the level that each other spelling stood for

    def respellings(self, cells: list[Any]) -> dict[Any, Any]:
        """The level of each cell that the baseline itself had as another spelling.

        A new spelling is left as it is. It is a change, which the user's other code may not read.
        """
        return {cell: self.respelt[cell] for cell in cells if cell in self.respelt}

    def is_stored_like(self, later: Column) -> bool:
        return not isinstance(later, NumberColumn)

    def with_blanks(self, series: pd.Series) -> pd.Series:
        """Makes blanks of the likes of "NA", as pandas did if it read the baseline's file."""
        if dtypes.family(series.dtype) != dtypes.Family.TEXT:
            return series
        return series.mask(series.isin(READ_AS_MISSING - set(self.levels)))


class _NumbersOrTimes(NumberColumn):
    """A column of numbers, dates or durations, where the baseline does not say which."""

    def is_stored_like(self, later: Column) -> bool:
        return isinstance(later, NumberColumn)

    def alternatives(self) -> Sequence[Column]:
        return [replace(self, time_scale=scale) for scale in (None, "dates", "durations")]


class _TestedAsNumeric(_NumbersOrTimes):
    """A column that a report's tests called numeric, which may also be an ordered category."""

    def is_stored_like(self, later: Column) -> bool:
        return later.is_ordered or super().is_stored_like(later)


def _of_profile(profile: Profile, options: dict[str, Any]) -> Expectations:
    """The expectations of a profile. ``options`` are those of the call that made it."""
    names = [description.name for description in profile.columns]
    roles = [options[role] for role in TABLE_ROLES if options.get(role) is not None]
    telling = names if profile.telling is None else profile.telling
    return Expectations(
        names=list(dict.fromkeys([*names, *roles])),
        known=_with_forms(_described_columns(profile), profile),
        weights=options.get("weights"),
        rows_per_group=profile.rows_per_group,
        columns=tuple(map(_expected_column, profile.columns)),
        links=profile.links,
        signals=tuple(map(_expected_signal, profile.signals or [])),
        possible_leaks=[*telling, *(options.get("exclude") or ())],
        classes=profile.classes,
        n_rows=profile.n_rows,
        n_unlabelled=profile.n_unlabelled,
        n_empty=profile.n_empty or 0,
        seasons=profile.seasons,
        repeats=None if options.get("counts") is not None else _expected_repeats(profile),
    )


def _described_columns(profile: Profile) -> dict[Any, Column]:
    """By name, a ``Column`` to read each described column of numbers, dates, levels or text."""
    known: dict[Any, Column] = {}
    for description in profile.columns:
        name = description.name
        if description.kind in ("numbers", "dates"):
            known[name] = NumberColumn(name, time_scale=description.scale, has_zone=None)
        elif description.kind in ("levels", "text"):
            respelt = profile._spellings_of(name)
            known[name] = _StoredLevels(name, levels=description.known, respelt=respelt)
    return known


def _with_forms(known: dict[Any, Column], profile: Profile) -> dict[Any, Column]:
    """The known columns, each with the form in which the profile says that its text was written.

    An identifier or ``time`` can have a form, and nothing else that is known of it. It is added.
    """
    with_forms = {}
    for name, form in profile.forms:
        column = known.get(name)
        if not isinstance(column, NumberColumn):
            column = _NumbersOrTimes(name, has_zone=None)
        with_forms[name] = replace(column, form=form)
    return known | with_forms


def _expected_column(description: Description) -> ExpectedColumn:
    """What to expect of a column. For an older format, its histogram gives what shares it can."""
    values: Sequence[Any] = description.known or description.common
    shares, bins = description.shares, description.distribution
    if shares is None and bins and description.kind != "text":
        values, shares = old_baselines.single_values_in_bins(
            bins.edges, bins.levels, bins.shares, description.limits
        )
    return ExpectedColumn(
        description=description,
        values=values,
        shares=np.empty(0) if shares is None else shares,
        knows_common_values=description.shares is not None,
        limits=old_baselines.limits_with_floor(description.limits),
    )


def _expected_signal(signal: Signal) -> ExpectedSignal:
    bins = signal.distribution
    return ExpectedSignal(
        name=signal.feature,
        signal=signal,
        votes_on_ranks=old_baselines.votes_on_ranks(signal.levels, bins is not None),
        filled_share=1 - bins.shares[MISSING] if bins else 1.0,
    )


def _expected_repeats(profile: Profile) -> ExpectedRepeats:
    # An identifier or a text counted only if it had few values, and the profile does not say so.
    counted = [column for column in profile.columns if column.kind != "other"]
    return ExpectedRepeats(
        with_labels=profile.repeated_share,
        of_features=profile.repeated_features,
        needed=[column.name for column in counted if column.kind not in ("text", "identifier")],
        counted=[column.name for column in counted],
    )


def _of_model(model: Any) -> Expectations:
    """The expectations of a fitted model: those of the profile that it keeps, and its promise."""
    fitted = model._fitted
    watch = fitted.watch
    if watch is None:
        raise ImbxError(old_baselines.NO_PROFILE_IN_MODEL)
    expected = _of_profile(watch.profile, watch.profile.options)
    has_repeats = watch.profile.repeated_features is not None
    return replace(
        expected,
        is_weighted=False,
        repeats=expected.repeats if has_repeats else None,
        model=ExpectedModel(
            labels=fitted.classes.tolist(),
            codes=fitted.codes,
            positive=fitted.positive,
            predicted_shares=watch.predicted,
            n_scored=watch.n_scored,
            promise=watch.promise,
            aim=one_constraint(model.recall, model.precision, model.flagged, model.miss_cost),
            score=lambda rows, weights, n_rows: model._batch(rows, weights, n_rows, warns=False),
            decide=lambda probabilities: model._decide(probabilities, watch.threshold),
            codes_of=model._codes_of_classes,
            weights_in=lambda rows: model._weights_in(rows)[0],
        ),
    )


def _of_report(report: Report) -> Expectations:
    """The expectations of a report.

    Its profile describes only its text. Its tests and signals say what it knows of the rest.
    """
    options = report.options
    profile = report.profile or Profile(
        n_unlabelled=0, repeated_share=0.0, rows_per_group=1.0, signals=None
    )
    expected = _of_profile(profile, options)
    tests: dict[Any, dict[Any, Any]] = {}
    if report.feature_tests is not None:
        tests = report.feature_tests.to_dict("index")
    tested = {name: test for name, test in tests.items() if pd.notna(test["pvalue"])}
    repeats = expected.repeats
    if repeats and report.feature_tests is not None:
        repeats = repeats._replace(needed=list(tested), counted=[*tested, *repeats.counted])
    expected = replace(
        expected,
        names=list(dict.fromkeys([*expected.names, *tests])),
        known=_with_forms(_tested_columns(tested, profile) | _described_columns(profile), profile),
        watches_all=False,
        signals=_signals_of_report(report, expected.signals, tests),
        possible_leaks=_possible_leaks_of_report(report, profile.signals),
        classes=report.classes,
        n_rows=int(report.classes["count"].sum()),
        repeats=repeats,
        compares_estimates=True,
        kappa=_expected_kappa(report.attainable) if report.attainable else None,
        split_by={role: options[role] for role in ("groups", "time") if role in options},
    )
    if report.profile is None:
        caveats = (old_baselines.NO_PROFILE_IN_REPORT,)
        return replace(expected, n_unlabelled=None, repeats=None, caveats=caveats)
    return expected


def _tested_columns(tested: dict[Any, dict[Any, Any]], profile: Profile) -> dict[Any, Column]:
    """By name, a ``Column`` to read each feature that a report tested.

    ``tested`` has each one's row of ``feature_tests``. A signal, if there is one, knows more.
    """
    known = {
        name: _TestedAsNumeric(name, has_zone=None) if test["kind"] == "numeric" else Column(name)
        for name, test in tested.items()
    }
    for signal in profile.signals or []:
        name = signal.feature
        if signal.levels:
            known[name] = _StoredLevels(
                name, levels=signal.levels, respelt=profile._spellings_of(name)
            )
        elif signal.distribution:
            known[name] = _NumbersOrTimes(name, has_zone=None)
    return known


def _signals_of_report(
    report: Report, of_profile: Sequence[ExpectedSignal], tests: dict[Any, dict[Any, Any]]
) -> tuple[ExpectedSignal, ...]:
    """The signals of a report's profile, and one without a rule for each other clear feature.

    ``tests`` has each feature's row of ``feature_tests``, by name.
    """
    by_name = {expected.name: expected for expected in of_profile}
    for name, test in tests.items():
        if test["pvalue"] < CLEAR_PVALUE:
            by_name.setdefault(name, ExpectedSignal(name, signal=None))
    has_only_tests = report.profile is None or report.profile.signals is None
    compares_tests = has_only_tests and old_baselines.tested_independent_rows(report.options)
    signals = []
    for name, expected in by_name.items():
        test = tests[name]
        if not (expected.signal and expected.signal.distribution):
            expected = expected._replace(filled_share=test["n"] / report.classes["count"].sum())
        signals.append(
            expected._replace(
                watches_values=True,
                kind=test["kind"],
                n_filled=test["n"],
                plain_test=test if compares_tests and test["test"] != "presence" else None,
            )
        )
    return tuple(signals)


def _possible_leaks_of_report(report: Report, signals: list[Signal] | None) -> list[Any] | None:
    """The names of the columns that a report cannot clear of having given the label.

    A report with doubts, or without signals or a kappa, clears none of its columns. Without feature
    tests the result is None.
    """
    tests = report.feature_tests
    if tests is None:
        return None
    untested = list(report.options.get("adjust_for") or ())
    if report.attainable and report.attainable.split_by is not None:
        untested.append(report.attainable.split_by)
    if signals is None or report.attainable is None or report.doubts:
        return [*tests.index, *untested]
    perfect = len(report.classes) - 1  # the summed merit of a signal that makes no error
    strong = [s.feature for s in signals if s.merit.sum() >= _STRONG_SIGNAL_SHARE * perfect]
    # Dates get no signal, and nor does a feature of a small baseline.
    measured = {signal.feature for signal in signals}
    unmeasured = [name for name in tests.index[tests["discriminative"]] if name not in measured]
    return [*strong, *untested, *unmeasured]


def _expected_kappa(attainable: AttainableKappa) -> ExpectedKappa:
    kappa, at_random = attainable.kappa, attainable.kappa_at_random
    z = NormalDist().inv_cdf((1 + attainable.ci.confidence_level) / 2)
    return ExpectedKappa(
        kappa=kappa,
        standard_error=(kappa - attainable.ci.low) / z,
        split=attainable.split,
        at_random=kappa if at_random is None else at_random,
    )
