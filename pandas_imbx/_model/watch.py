"""What a model remembers of its training rows, and the warning when a batch is unlike them.

A *batch* is the rows of one call to ``predict``. A cell is *strange* if it holds an unknown level
or a number far outside what was seen, and *odd* if it is strange or blank. ``predict`` warns only
if most cells of a column are odd. ``check`` is stricter, and reads the same ``Watch``.
"""

from dataclasses import dataclass, replace

import numpy as np

from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._attainable.attainable import score_predictions
from pandas_imbx._attainable.curve import KAPPA, figures
from pandas_imbx._cache import cached
from pandas_imbx._errors import format_numbers, listing, percent, quote, warn
from pandas_imbx._intake.column import LevelColumn, TextColumn
from pandas_imbx._model.new_rows import FeatureReader
from pandas_imbx._model.performance import Promise
from pandas_imbx._model.threshold import fit_on_every_row, on_final_scale
from pandas_imbx._numerics import Array, effective_size
from pandas_imbx._profile.bins import mean_group_size
from pandas_imbx._profile.describe import build_profile, possible_leaks
from pandas_imbx._profile.description import (
    Description,
    is_far,
    pvalue_of_rise,
)
from pandas_imbx._profile.periods import dates_of_rows
from pandas_imbx._profile.profile import Profile
from pandas_imbx._profile.signals import skill_alone
from pandas_imbx._sample.rows import Features

# Both are judgements. A service scores many batches, so chance must be ruled out firmly.
_ALPHA = 1e-6  # the level of each column's test
_MIN_ODD_ROWS = 5  # A column with fewer odd cells in a batch gets no warning.


@dataclass(frozen=True)
class Watch:
    """What a model's rows and predictions looked like, to hold later rows against."""

    profile: Profile  # with a column for each feature
    mattering: Array  # the positions of the features that ``predict`` watches
    threshold: float | None  # at which ``predicted`` was counted; None among more than two classes
    predicted: Array  # (classes,) by code: the share of new rows that each is expected to get
    n_scored: float  # the independent rows behind ``predicted``
    promise: Promise | None  # A model that was stored in format 1 has none.

    def count(self, reader: FeatureReader, features: Features, n_new: Array) -> Array:
        """(2, watched features): the blank cells of some rows, and then the strange ones.

        ``features`` and ``n_new`` are what ``reader.read`` gave. The counts of a batch's chunks are
        added up, and passed to ``warn``.
        """
        counts = np.zeros((2, len(self.mattering)), int)
        for j, feature in enumerate(self.mattering.tolist()):
            values, limits = features.x[:, feature], self.profile.columns[feature].limits
            column = reader.columns[feature]
            if isinstance(column, TextColumn):  # Its value is the text's length.
                counts[0, j] = np.count_nonzero(values == 0)
            elif isinstance(column, LevelColumn):
                n_known = np.count_nonzero((values >= 0) & (values < column.new))
                counts[:, j] = len(values) - n_known - n_new[feature], n_new[feature]
            else:
                counts[0, j] = np.count_nonzero(np.isnan(values))
                if limits:
                    counts[1, j] = np.count_nonzero(is_far(values + column.origin, limits))
        return counts

    def can_judge(self, n_rows: int) -> bool:
        """Whether a batch is large enough to get a warning, and so is worth counting."""
        return n_rows >= _MIN_ODD_ROWS

    def warn(self, counts: Array, n_rows: int) -> None:
        """Gives one warning that names the columns in which most of a batch's cells are odd.

        ``counts`` are those of ``count``, over all ``n_rows``. The rise in a column's odd share
        must also pass Fisher's exact test.
        """
        findings = []
        for feature, (n_blank, n_strange) in zip(self.mattering, counts.T, strict=True):
            column = self.profile.columns[feature]
            if column.kind not in ("numbers", "levels"):  # Dates and keys are meant to move on.
                n_strange = 0
            n_odd = n_blank + n_strange
            was = column.blank if column.kind == "text" else min(column.blank + column.strange, 1)
            # The odd share must have risen from what it was by more than half the way to 1.
            if n_odd < _MIN_ODD_ROWS or n_odd / n_rows - was <= (1 - was) / 2:
                continue
            n_independent = n_rows / self.profile.rows_per_group
            if pvalue_of_rise(was, column.n_rows, n_odd / n_rows, n_independent) < _ALPHA:
                findings.append(_finding(column, n_blank / n_rows, n_strange / n_rows))
        if findings:
            warn(
                "These rows are unlike those that the model learned from, so its answers may be "
                f"wrong: {listing(findings, str)}. Check how the rows were prepared, or fit a new "
                "model if the change is real."
            )


def _finding(column: Description, blank: float, strange: float) -> str:
    """A clause on whichever of a column's blank and strange shares has risen more."""
    if not strange or blank - column.blank > strange - column.strange:
        what = f"is blank on {percent(blank)} of them, where it was on {percent(column.blank)}"
    elif column.limits:
        low, high = column.limits
        shown_low, shown_high = format_numbers(low, high)
        what = f"lies outside {shown_low} to {shown_high} on {percent(strange)} of them"
    else:
        what = f"has an unknown level on {percent(strange)} of them"
    return f"{quote(column.name)} {what}"


def watch_of(analysis: Analysis, threshold: float | None) -> Watch:
    """The watch of the final model of an analysis, if it flags rows from this threshold."""
    profile = _profile_of(analysis, threshold)
    final = fit_on_every_row(analysis)
    sample = analysis.sample
    # What the user's own learners rely on is not known.
    mattering = (
        np.arange(len(profile.columns)) if analysis.estimation.own_learners else final.mattering
    )

    # The class that the final model's rule gives to each held-out row.
    rows = sample.rows.take(analysis.folds.scored())
    positive = analysis.positive
    if positive is None:
        scores = analysis.cross_validation.scores[:, -len(rows) :]
        codes = (final.pipeline.blend.predict_proba(scores) - final.offsets).argmax(axis=1)
    else:
        on_scale, _ = on_final_scale(analysis, positive)
        codes = np.where(on_scale >= threshold, positive, 1 - positive)
    # New rows bring no weights, so the predicted shares are counted without the user's.
    cases = rows.cases() / rows.cases().sum()
    predicted = np.bincount(codes, cases, rows.n_classes)
    by_cluster = np.bincount(rows.clusters, cases)
    n_scored = effective_size(1, by_cluster @ by_cluster)

    # Only these get indicators: dates move on in any class, and a text's length says little.
    is_steady = [profile.columns[j].kind in ("numbers", "levels") for j in final.mattering]
    steady = final.mattering[np.array(is_steady, bool)]
    promise = Promise.of(
        scored=rows, predicted=codes, rows=sample.rows, features=sample.features, mattering=steady
    )
    promise = promise.at_most(_kappa_of_study(analysis, promise))
    return Watch(
        profile=profile,
        mattering=mattering,
        threshold=threshold,
        predicted=predicted,
        n_scored=n_scored,
        promise=promise,
    )


def _kappa_of_study(analysis: Analysis, promise: Promise) -> float:
    """The most kappa that the model may promise, which is what the study measured.

    For two classes it is that of the study's rule that flags as many rows as the promise does, and
    never above the study's best.
    """
    scored = score_predictions(analysis)
    if scored.curve is None:
        return scored.best.kappa.estimate
    flagged = float(promise.matrix[:, analysis.positive].sum())
    share = scored.curve.own_share
    at_threshold = figures(scored.curve.point(("flagged", flagged), share), share)[KAPPA]
    return float(np.fmin(scored.best.kappa.estimate, at_threshold))


def _predicted(analysis: Analysis, drawn_rows: Array, threshold: float | None) -> Array:
    """The code of the class that the final model gives to the drawn rows at these positions."""
    final, sample, positive = fit_on_every_row(analysis), analysis.sample, analysis.positive
    features = sample.features.take(sample.inverse_index[drawn_rows])
    raw = analysis.raw_features.take(drawn_rows) if final.pipeline.own else None
    with np.errstate(under="ignore"):
        probabilities = final.pipeline.predict_proba(features, raw)
    if positive is None:
        return np.asarray((probabilities - final.offsets).argmax(axis=1))
    return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)


@cached
def _profile_of(analysis: Analysis, threshold: float | None) -> Profile:
    """The profile of the model's features, against which ``predict`` and ``check`` hold later rows.

    It ignores the user's weights, since new rows bring none.
    """
    sample, drawn, _ = analysis.draw
    positions = sample.column_positions
    matters = np.isin(np.arange(len(positions)), fit_on_every_row(analysis).mattering)
    rows = sample.drawn.uniformly_sampled(np.arange(len(sample.drawn)))
    has_dates = any(dates_of_rows(drawn, analysis.table))  # Only seasons need the predictions.
    profile = build_profile(
        analysis.table,
        drawn.take(rows),
        predicted=_predicted(analysis, rows, threshold) if has_dates else None,
        positive=analysis.positive,
        rows_per_group=mean_group_size(drawn, int(analysis.classes.counts.sum())),
        described=positions.tolist(),
        linked=[*positions[matters].tolist(), *positions[~matters].tolist()],
        hashed=positions,
        is_weighted=False,
        keeps_every_level=True,
    )
    # A load may come without its groups, so what a column tells of a subject's label counts here.
    ungrouped = replace(drawn, groups=np.full(len(drawn.y), None)).take(rows)
    if (skills := skill_alone(ungrouped, analysis.table)) is not None:
        profile = replace(profile, telling=possible_leaks(analysis.table, skills))
    called = analysis.options()
    # A check must not take a key, the weights or the time for a new column that gives the label.
    roles = [called["weights"], called["groups"], called["time"], analysis.split()[1]]
    unused = [*(called["exclude"] or ()), *(name for name in roles if name is not None)]
    options = {"exclude": tuple(unused) or None}
    options |= {"weights": called["weights"], "counts": called["counts"]}
    # A model does not watch the labels of its rows.
    return replace(profile, n_unlabelled=0, repeated_share=0.0, options=options)
