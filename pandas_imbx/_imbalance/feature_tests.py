"""Which features differ between the classes? Those that do are the paper's p*.

``run_feature_tests`` is the way in. It has ``independent.py`` or ``dependent.py`` test each column,
and then decides which are *discriminative*. A *candidate* is a column that may be a feature, and a
*segment* is the rows that share their values of ``by``. A column with blanks is tested by its
*values* and by its *presence*, which is whether each cell is filled.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pandas_imbx._analysis.structure import Structure
from pandas_imbx._display.plots import BLUE, GREY, MAX_BARS, VERMILION, bar_axes
from pandas_imbx._errors import DataError, listing, quote, warn
from pandas_imbx._imbalance.corrections import correct
from pandas_imbx._imbalance.dependent import dependent_tests
from pandas_imbx._imbalance.figures import Figures, Tested
from pandas_imbx._imbalance.independent import independent_tests
from pandas_imbx._imbalance.study_design import has_design, read_design
from pandas_imbx._imbalance.summary import Summarise, TakeProbe, find_sentinels, summarise
from pandas_imbx._intake.codes import Extremes
from pandas_imbx._intake.columns import Columns
from pandas_imbx._intake.roles import Selection
from pandas_imbx._intake.settle import FindExtremes, without_codes
from pandas_imbx._intake.source import FrameSource
from pandas_imbx._intake.table import Job, Table
from pandas_imbx._numerics import Array
from pandas_imbx._options import Testing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The constants of this file are judgements.

# A column with blanks has two tests, which share its alpha by Bonferroni's rule. Blanks that follow
# the class mostly do so plainly, and so small a share leaves the values' test nearly as it is.
_SHARE_OF_PRESENCE = 0.04
_SMALLEST_PVALUE = 1e-300  # Under this, a p-value is about to underflow.
_MAX_VARIANCE_RATIO = 1e6  # of between to within classes: keeps a perfect feature's evidence finite
_CUT_OFF_MARGIN = 0.02  # in standard deviations: keeps the line clear of a bar's end
# A feature with a p-value under this after Bonferroni's correction would be chosen in any sample.
_SURE_PVALUE = 1e-3


@dataclass(frozen=True)
class Tests:
    """The test and the decision for each feature: every candidate but the covariates.

    They are kept as (features,) arrays and not as a frame, since most calls only count them.
    """

    columns: Columns  # all the candidates
    positions: Array  # of the features, among the candidates
    figures: Figures
    pvalue_adjusted: Array  # after the correction for testing many
    discriminative: Array  # whether the test rejects
    positive: Any  # the label of the class that r counts as 1; None with more than two classes
    notes: list[str]  # what the user is to be warned of

    @property
    def names(self) -> pd.Index:
        """The features' column names."""
        return self.columns.names[self.positions]

    @property
    def n_tested(self) -> int:
        """How many features have a p-value. The others were skipped."""
        return int((~np.isnan(self.figures.pvalue)).sum())

    @property
    def n_discriminative(self) -> int:
        """The paper's p*: how many features differ between the classes."""
        return int(self.discriminative.sum())

    def to_frame(self) -> pd.DataFrame:
        """The table that the user sees, with a row for each feature."""
        figures = self.figures
        index = self.names.to_flat_index().rename("feature")
        has_r = ~np.isnan(figures.r)
        levels, positives = np.full((2, len(index)), None)
        is_flag = self.columns.flags()[self.positions]
        levels[has_r] = np.where(is_flag & (figures.test == "pearson"), True, figures.level)[has_r]
        positives[has_r] = np.fromiter([self.positive], object)  # A tuple stays one label.
        table = {
            "kind": self.columns.kinds[self.positions],
            "test": figures.test,
            "n": figures.n,
            "r": figures.r,
            "statistic": figures.statistic,
            "pvalue": figures.pvalue,
            "pvalue_adjusted": self.pvalue_adjusted,
            "discriminative": self.discriminative,
            "skipped": figures.skipped,
            "effect": figures.effect,
            "positive_level": pd.Series(levels, index, object),
            "positive_class": pd.Series(positives, index, object),
        }
        return pd.DataFrame(table, index)

    def evidence(self, n_classes: int) -> Array:
        """(features,): each p-value as a normal deviate, on which different tests can be ranked.

        Where a p-value underflows, the root of the likelihood-ratio statistic carries on. A feature
        without a test has NaN.
        """
        from scipy.special import ndtri

        figures = self.figures
        f = figures.statistic**2 if n_classes == 2 else figures.statistic
        variance_ratio = f * (n_classes - 1) / np.maximum(figures.n - n_classes, 1)
        by_moments = figures.n * np.log1p(np.minimum(variance_ratio, _MAX_VARIANCE_RATIO))
        is_table = (figures.test == "chi2") | (figures.test == "chi2_simulated")
        beyond = np.sqrt(np.where(is_table, figures.statistic, by_moments))
        deviate = -ndtri(np.maximum(figures.pvalue, _SMALLEST_PVALUE) / 2)
        return np.asarray(
            np.where(figures.pvalue < _SMALLEST_PVALUE, np.maximum(deviate, beyond), deviate)
        )


def run_feature_tests(
    structure: Structure, testing: Testing, positive: Any = None, *, only_decisions: bool = False
) -> Tests:
    """Tests every feature on the whole table, and warns of what may mislead.

    Raises DataError if the rows allow no test. ``run_by_segment`` explains the arguments.
    """
    try:
        by_segment, notes = run_by_segment(
            structure.table, testing, positive, only_decisions=only_decisions
        )
        tests = by_segment[()]
        if isinstance(tests, DataError):
            raise tests
    except DataError as error:
        if structure.chosen:
            raise structure.chosen.refusal(error) from None
        raise
    for note in notes:
        warn(note)
    return tests


def run_by_segment(
    table: Table, testing: Testing, positive: Any = None, *, only_decisions: bool = False
) -> tuple[dict[tuple[Any, ...], Tests | DataError], list[str]]:
    """Tests every feature in each segment of ``by``.

    Parameters
    ----------
    table : Table
    testing : Testing
        The level alpha, the correction and ``skew_adjust``.
    positive : label, optional
        Of two classes, the one that r counts as 1. By default it is the rarer.
    only_decisions : bool
        Whether to take short cuts. No figure may then be read but whether each feature was tested
        and whether it passed.

    Returns
    -------
    by_segment : dict
        Each segment's tests, or the error that says why it can have none. Without ``by`` there is
        one segment, under the key ``()``.
    notes : list of str
        Warnings for the caller to give, about all the segments.
    """
    direction = table.classes.positive(positive)
    table = _without_codes(table, testing, only_decisions)
    table.gather(*feature_test_jobs(table, testing, only_decisions))
    candidates = table.source.candidates
    positions = np.flatnonzero(~candidates.is_covariate[candidates.positions])
    alpha = testing.alpha if _can_screen(testing, only_decisions) else None
    notes: list[str] = []
    by_segment: dict[Any, Tested | DataError]
    if has_design(table):
        segments, notes = read_design(table)
        features = replace(table, selection=np.intersect1d(table.columns.usable(), positions))
        by_segment = dependent_tests(features, segments, testing.skew_adjust, alpha)
    else:
        shapes = _needs_every_shape(table, testing, only_decisions)
        by_segment = {
            key: independent_tests(table.columns, summary, testing.skew_adjust)
            for key, summary in table.result(Summarise(shapes)).by_key.items()
        }
        if testing.skew_adjust and not shapes:
            _retest_borderline(table, by_segment[()], testing.alpha)  # type: ignore[arg-type]

    notes += _sentinel_notes(table)
    return {
        key: tested
        if isinstance(tested, DataError)
        else _decided(table, tested, positions, testing, positive=direction, notes=notes)
        for key, tested in by_segment.items()
    }, notes


def _without_codes(table: Table, testing: Testing, only_decisions: bool) -> Table:
    """The table with codes for a missing cell, such as -999, read as missing.

    The pass that the tests need anyway shows where codes may be, so a table that has none is read
    no more often.
    """
    table.gather(*feature_test_jobs(table, testing, only_decisions))
    if has_design(table):
        return without_codes(table)
    summaries = table.result(Summarise(_needs_every_shape(table, testing, only_decisions))).by_key
    extremes = reduce(Extremes.merge, [summary.extremes for summary in summaries.values()])
    return without_codes(table, extremes)


def plain_tests(table: Table) -> Tests:
    """The paper's tests of every candidate, whatever the call's groups, time or covariates."""
    summary = table.result(Summarise(shapes=False)).by_key[()]
    tested = independent_tests(table.columns, summary, skew_adjust=False)
    every = np.arange(len(table.columns.names))
    return _decided(table, tested, every, Testing(skew_adjust=False), positive=None, notes=[])


def feature_test_jobs(
    table: Table, testing: Testing, only_decisions: bool = False
) -> list[Job[Any]]:
    """The jobs of the tests' first pass over the table, which a caller may share with its own.

    Independent rows need no other pass.
    """
    if not has_design(table):
        return [TakeProbe(), Summarise(_needs_every_shape(table, testing, only_decisions))]
    return [TakeProbe()] if table.knows_codes else [TakeProbe(), FindExtremes()]


def _can_screen(testing: Testing, only_decisions: bool) -> bool:
    """Whether a bound on a p-value will do, where it settles the feature's decision.

    Under a correction it will not, as each decision can turn on any other feature's p-value.
    """
    return only_decisions and testing.correction is None


def _needs_every_shape(table: Table, testing: Testing, only_decisions: bool) -> bool:
    """Whether the first pass must take the third and fourth moments of every column.

    That doubles its time on a frame in memory. Otherwise ``_retest_borderline`` takes them for the
    few columns whose decision turns on them.
    """
    can_read_again = isinstance(table.source, FrameSource) and not table.vectors.by
    return testing.skew_adjust and not (_can_screen(testing, only_decisions) and can_read_again)


def _retest_borderline(table: Table, tested: Tested, alpha: float) -> None:
    """Puts the true p-value in ``tested`` for the columns whose decision is still open.

    Without the higher moments, a p-value lies between the usual one and Markov's bound. The columns
    that pass by the first and not by the second are read again for those moments.
    """
    values = tested.values
    is_close = (values.usual_pvalue <= alpha) & (values.pvalue > (1 - _SHARE_OF_PRESENCE) * alpha)
    numeric = table.columns.numeric[is_close[table.columns.numeric]]
    if len(numeric):
        columns = replace(table.columns, numeric=numeric, nominal=numeric[:0])
        job = partial(summarise, classes=table.classes, columns=columns, shapes=True)
        summary = table.run(job).by_key[()]
        retested = independent_tests(columns, summary, skew_adjust=True)
        values.pvalue[numeric] = retested.values.pvalue[numeric]


def _decided(
    table: Table,
    tested: Tested,
    positions: Array,
    testing: Testing,
    positive: int | None,
    notes: list[str],
) -> Tests:
    """Turns raw tests into decisions on the columns at ``positions``. It alters ``tested``.

    ``positive`` is the code of the class that r is to count as 1, or None for the later of two.
    """
    columns = table.columns
    # An ordered category is tested as numbers, so of two levels the higher counts as 1.
    for position, column in columns.built.items():
        if column.is_ordered and len(column.levels) == 2:
            tested.values.level[position] = column.levels[1]
    figures = _by_values_or_presence(tested)
    is_skipped = np.ones(len(columns.names), bool)
    is_skipped[columns.numeric] = is_skipped[columns.nominal] = False
    figures.skipped[is_skipped] = columns.skipped[is_skipped]
    if len(positions) < len(columns.names):
        figures = figures.take(positions)

    # With two classes, turn r and t so that they count the positive class as 1.
    label = None
    if len(tested.classes) == 2:
        code = tested.classes[1] if positive is None else positive
        label = table.classes.labels[code]
        if table.classes.labels == ["False", "True"]:  # Dask turns flags with blanks into text.
            label = bool(code)
        if code == tested.classes[0]:
            is_directed = ~np.isnan(figures.r)
            figures.r[is_directed] *= -1
            figures.statistic[is_directed] *= -1
    reject, adjusted = correct(figures.pvalue, testing.alpha, testing.correction)
    return Tests(
        columns=columns,
        positions=positions,
        figures=figures,
        pvalue_adjusted=adjusted,
        discriminative=reject,
        positive=label,
        notes=notes,
    )


def _by_values_or_presence(tested: Tested) -> Figures:
    """One test for each column: of a column with blanks, whichever of its two is the stronger.

    Each p-value is first divided by its share of alpha, which is the weighted Bonferroni
    correction. The result is ``tested.values``, altered in place.
    """
    values, presence = tested.values, tested.presence
    columns = np.flatnonzero(~np.isnan(presence.pvalue))
    share = np.where(np.isnan(values.pvalue[columns]), 1, _SHARE_OF_PRESENCE)
    with np.errstate(invalid="ignore"):
        of_values = np.minimum(values.pvalue[columns] / (1 - share), 1)
    of_presence = np.minimum(presence.pvalue[columns] / share, 1)
    chosen = columns[~(of_values <= of_presence)]  # also where the values have no test
    n_filled = values.n[chosen]
    values.put(chosen, presence.take(chosen))
    values.test[chosen], values.level[chosen], values.n[chosen] = "presence", "filled", n_filled
    values.pvalue[columns] = np.fmin(of_values, of_presence)
    return values


def cut_off(tests: Tests, evidence: Array, testing: Testing) -> float:
    """The evidence that a feature needs to pass, at which the plot draws its line.

    Stepwise corrections set it by the features at hand. So Bonferroni's threshold is moved until it
    lies between the strongest feature that failed and the weakest that passed.
    """
    from scipy.special import ndtri

    family = max(tests.n_tested, 1) if testing.correction else 1
    failed = np.nanmax(evidence[~tests.discriminative], initial=0)
    passed = evidence[tests.discriminative].min(initial=np.inf)
    margin = min(_CUT_OFF_MARGIN, (passed - failed) / 2)
    by_bonferroni = -ndtri(testing.alpha / family / 2)
    return float(np.clip(by_bonferroni, failed + margin, passed - margin))


def _sentinel_notes(table: Table) -> list[str]:
    """A warning of the columns in which a far value may stand for a missing cell, if any."""
    names = table.columns.names
    values = find_sentinels(table)
    if not values:
        return []
    named = listing(sorted(values), lambda j: f"{quote(names[j])} ({values[j]:.15g})")
    return [
        f"One value repeats far from all the others in {named}, which can hide a correlation. If "
        "it stands for a missing cell, replace it with NaN, for example with na_values=."
    ]


def plot_features(
    names: pd.Index, evidence: Array, passed: Array, cut: float, ax: Axes | None
) -> Axes:
    """Draws the strongest features' evidence as bars, with a line at the cut-off.

    ``names``, ``evidence`` and the mask ``passed`` are (features,).
    """
    n_tested = int((~np.isnan(evidence)).sum())
    shown = np.argsort(-evidence, kind="stable")[: min(n_tested, MAX_BARS)]
    ax = bar_axes(ax, names[shown])
    for chosen, colour, label in [
        (passed[shown], BLUE, "discriminative"),
        (~passed[shown], GREY, "not discriminative"),
    ]:
        if chosen.any():
            ax.barh(np.flatnonzero(chosen), evidence[shown][chosen], color=colour, label=label)
    ax.axvline(cut, color=VERMILION, linestyle="--", label="cut-off")
    title = f"{passed.sum():,} of {n_tested:,} features are discriminative"
    if n_tested > len(shown):
        title += f"\n(the strongest {len(shown)} are shown)"
    ax.set(xlabel="Evidence (the p-value as a z-score)", ylabel="Feature", title=title)
    ax.set_xlim(left=0)
    ax.legend(loc="best")
    return ax


def selection_of(tests: Tests, n_classes: int, n_rows: int, earlier: Selection | None) -> Selection:
    """Estimates how far keeping only the discriminative features could inflate a later kappa.

    This is selection bias. A feature that may owe its place to luck is taken to bring as much luck
    as a useless one of its rank would. That luck is a share of the label's variance. Kappa is at
    most the root of what is explained, so luck counts for most where no feature is strong.

    ``n_rows`` is the effective number of rows. ``earlier`` is the record of a selection that the
    frame has already been through, whose lift is added.
    """
    from scipy.special import chdtri

    passed = tests.discriminative
    is_sure = tests.figures.pvalue[passed] * tests.n_tested < _SURE_PVALUE
    # As a chi-square on one degree of freedom, which is about n_rows times the share explained.
    evidence = tests.evidence(n_classes)[passed] ** 2
    doubtful = np.sort(evidence[~is_sure])[::-1]
    # The p-values that useless features of the same ranks are expected to have.
    null_pvalues = np.arange(1, len(doubtful) + 1) / (tests.n_tested - is_sure.sum() + 1)
    # A useless feature that was not chosen would bring 1, which cross-validation takes away.
    luck = np.maximum(np.minimum(doubtful, chdtri(1, null_pvalues)) - 1, 0)
    if passed.sum() == tests.n_tested:  # Nothing was left out, so nothing was selected.
        luck[:] = 0
    strongest = min(np.append(evidence[is_sure], doubtful - luck).max(initial=0) / n_rows, 1)
    lift = float(np.sqrt(strongest + luck.sum() / n_rows) - np.sqrt(strongest))
    if earlier is None:
        return Selection(n_tried=tests.n_tested, kappa_lift=round(lift, 4))
    n_tried = max(earlier["n_tried"], tests.n_tested)
    return Selection(n_tried=n_tried, kappa_lift=round(earlier["kappa_lift"] + lift, 4))
