"""Measures which columns the attainable score rests on, in two ways.

A feature's score *alone* comes from counting the classes in its levels or bins. Its *loss* is the
drop-column importance: how much worse the score gets when learners are refitted without it. The
refits use the *light learners*, two quick ones that stand in for the full blend.

A feature is a column of the frame. A *design column* is one of the encoded columns that learners
see, and may be made from several features. To drop a feature is to hide every design column that
is made from it. A *deal* is one assignment of rows to folds, and a small table has several.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._encoding.design_matrix import DesignMatrix, NumberEncoder
from pandas_imbx._encoding.encoded_splits import EncodedSplit
from pandas_imbx._encoding.levels import find_levels, prior_rows
from pandas_imbx._errors import ImbxError, listing, quote
from pandas_imbx._intake.dtypes import label_index
from pandas_imbx._intake.roles import mask
from pandas_imbx._learners.blend import OutOfFold, Predicted, blend_sample
from pandas_imbx._learners.cross_validation import held_out_losses, learning
from pandas_imbx._learners.fitting import Learner, cross_validate
from pandas_imbx._learners.regressions import ScreenedLogistic
from pandas_imbx._learners.trees import ExtraTrees
from pandas_imbx._numerics import Array
from pandas_imbx._options import Score
from pandas_imbx._parallel import Runner, in_sequence
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.sample import Sample
from pandas_imbx._sample.splits import Splitter
from pandas_imbx._scores.scores import OF_PROBABILITIES, measure, no_skill, scores_of, sign
from pandas_imbx._scores.uncertainty import Estimate, Measured, kappa_step, paired_difference

# These two trade time against steadiness and coverage, and are judgements.
_SEEDS = 3  # fits on all the features, whose mean each refit is held against
_MAX_REFITTED = 30  # features that get a refit: the strongest

# The columns of the result. The last only orders the rows, and is then dropped.
_COLUMNS = ["alone", "loss", "low", "high", "log_loss"]

# A number is scored alone by a binned kernel density estimate of its normal scores in each class.
_BIN_WIDTH = 0.125  # in standard deviations of a normal score; a judgement
_BLUR_FACTOR = 1.06  # of the kernel's bandwidth, in Silverman's rule of thumb
_BLUR_POWER = -0.2  # of the number of rows, in the same rule
_BIN_PRIOR_ROWS = 0.5  # rows at the overall class shares that are added to each bin; a judgement


@dataclass(frozen=True)
class Refit(Measured):
    """The score of the light learners without some design columns, and their log loss."""

    log_loss: float  # It moves far less with the seed than a score at one threshold does.


@dataclass(frozen=True)
class Refitter:
    """Cross-validates the light learners on the analysis's design matrices, less some columns.

    Nothing is encoded again, which keeps a refit cheap. ``refitting`` makes one.
    """

    analysis: Analysis
    score: Score  # the one that each refit measures
    sample: Sample
    cv: Splitter
    splits: list[EncodedSplit]  # those of ``cv.every_split()``, and then of ``repeated_splits()``
    scored_rows: Rows  # the drawn rows that ``cv`` scores; influence values are in their order

    def without(
        self, is_dropped: Callable[[DesignMatrix], Array], run: Runner = in_sequence
    ) -> Refit:
        """Refits without some design columns, blends the learners, and measures the score.

        ``is_dropped`` takes a split's design matrix, and returns a (design columns,) mask. If any
        split is left with no column, the result is that of no skill.
        """
        splits = [split.without(is_dropped(split.train.design)) for split in self.splits]
        positive = self.analysis.positive
        if not all(len(split.train.screen.ranking) for split in splits):
            rows = self.scored_rows
            return Refit(
                value=self.no_skill(),
                influence_values=np.zeros(len(rows)),
                log_loss=no_skill("log_loss", rows, positive),
            )
        scores = self.cv.averaged(cross_validate(light_learners(), splits, run))
        rng = self.analysis.estimation.stream("refit")
        oof = blend_sample(scores, self.sample, self.cv, rng, run)
        measured = measure(self.score, oof, positive)
        return Refit(**vars(measured), log_loss=measure("log_loss", oof, positive).value)

    def whole(self, run: Runner) -> Measured:
        """The score with every feature, which the refits are held against.

        It is the mean over a few seeds, since one fit's luck would pass for a loss in every
        comparison.
        """
        reseeded = (
            replace(self, splits=[replace(split, seed=split.seed + n) for split in self.splits])
            for n in range(_SEEDS)
        )
        return Measured.mean([refitter.without_features([], run) for refitter in reseeded])

    def without_features(self, features: Array | list[int], run: Runner = in_sequence) -> Refit:
        """Refits without every design column that is made from any of these features."""

        def is_made_from_one(design: DesignMatrix) -> Array:
            return np.asarray(np.isin(design.sources, features).any(axis=1))

        return self.without(is_made_from_one, run)

    def quick_loss(self, is_dropped: Callable[[DesignMatrix], Array]) -> float:
        """A cheap sign of whether the dropped columns matter, to decide if a refit is worth it.

        It is the rise in the logistic regression's log loss on one split, as a share of the log
        loss of guessing. It is infinite if that split's test rows lack a class, and so cannot tell.
        """
        split = self.splits[self.cv.trial()]
        test = self.sample.rows.take(self.cv.every_split()[self.cv.trial()].test)
        if not test.totals().all():
            return np.inf
        sides = [split.without(is_dropped(split.train.design)), split]
        by_side = [cross_validate(light_learners()[-1:], [side], in_sequence) for side in sides]
        without, whole = (held_out_losses(scores, test, split.seed).sum() for scores in by_side)
        return float(without - whole)

    def on_first_deal(self) -> "Refitter":
        """A quicker refitter, which leaves out the further deals of a small table."""
        cv, _ = self.cv.deals()[0]
        return replace(self, cv=cv, splits=self.splits[: len(cv.every_split())])

    def no_skill(self) -> float:
        """The best value of the score that can be had without any feature."""
        return no_skill(self.score, self.scored_rows, self.analysis.positive)

    def loss(self, whole: Measured, reduced: Measured, n_compared: int = 1) -> Estimate:
        """How much worse ``reduced`` scores than ``whole``, with a paired interval.

        By Bonferroni's correction, the intervals of ``n_compared`` such losses hold all at once.
        """
        rows = self.scored_rows
        confidence_level = 1 - (1 - self.analysis.estimation.confidence_level) / n_compared
        better, worse = (whole, reduced) if sign(self.score) > 0 else (reduced, whole)
        step = 0 if self.score in OF_PROBABILITIES else kappa_step(rows)
        return paired_difference(better, worse, rows, confidence_level, step=step)


@contextmanager
def refitting(
    analysis: Analysis, score: Score, description: str
) -> Iterator[tuple[Refitter, Runner]]:
    """Yields a refitter for this score, and the runner to pass to its methods.

    ``description`` labels the progress bar.
    """
    sample = analysis.sample
    cv = analysis.folds
    splits = analysis.design_matrices + analysis.repeated_matrices
    refitter = Refitter(
        analysis=analysis,
        score=score,
        sample=sample,
        cv=cv,
        splits=splits,
        scored_rows=sample.drawn_for(cv.scored()),
    )
    with learning(description, analysis.estimation.progress) as run:
        yield refitter, run


def light_learners() -> list[Learner]:
    """A small forest of extra trees and a logistic regression, quick enough for dozens of refits.

    Their sizes are judgements. ``Refitter.quick_loss`` relies on the regression coming last.
    """
    forest = ExtraTrees(
        name="extra trees",
        max_rows=2_500,
        n_trees=(10, 10),
        max_columns=16,
        max_features=0.5,
        min_samples_leaf=3,
    )
    return [forest, ScreenedLogistic(name="logistic", max_rows=4_000, n_others=30)]


def feature_importance(
    analysis: Analysis, score: Score, sets: Mapping[Hashable, Any] | None
) -> pd.DataFrame:
    """The table of ``df.imbx.feature_importance``: a row for each feature, or for each set.

    ``sets`` maps names to lists of columns that are dropped together. The columns are ``alone``,
    ``loss``, and the loss's ``low`` and ``high``. The row whose refit has the worst log loss comes
    first.
    """
    if score not in scores_of(analysis.classes):
        raise ImbxError(
            f"score={score!r} needs three classes or more, in an order. Convert the target with "
            "pd.Categorical(target, categories, ordered=True)."
        )
    positions = None if sets is None else _find_sets(analysis.table.columns.names, sets)
    analysis.warn_of_doubts()
    with refitting(analysis, score, "feature_importance") as (refitter, run):
        whole = refitter.whole(run)
        table = (
            _by_set(refitter, whole, positions, run)
            if positions
            else _by_feature(refitter, whole, run)
        )
    table = table.sort_values(["log_loss", "alone"], ascending=[False, score == "log_loss"])
    return table.drop(columns="log_loss")


def _find_sets(names: pd.Index, sets: Mapping[Hashable, Any]) -> dict[Hashable, Array]:
    """Maps each set's name to the positions of its columns in ``names``. None may be empty."""
    if not isinstance(sets, Mapping) or not sets:
        raise ImbxError(f"sets must map names to lists of columns, not {quote(sets)}.")
    positions = {
        name: np.flatnonzero(mask(names, sets[name], "a feature in sets")) for name in sets
    }
    if empty := [name for name in positions if len(positions[name]) == 0]:
        raise ImbxError(f"The set {listing(empty)} names no column.")
    return positions


def _by_feature(refitter: Refitter, whole: Measured, run: Runner) -> pd.DataFrame:
    """A table of ``_COLUMNS``, with a row for each column that is learned from.

    ``whole`` is the score with every feature. Only the strongest features are refitted, and the
    others have NaN for all but ``alone``.
    """
    sample = refitter.sample
    columns = refitter.analysis.table.columns
    positive = refitter.analysis.positive
    levels = find_levels(sample.features, set(sample.unsampled))
    positions = sample.column_positions

    def on_its_own(feature: int) -> float:
        if feature in sample.features.terms:  # Free text has no bins to count, so it is refitted.
            others = np.delete(np.arange(len(positions)), feature)
            return _best(refitter, [refitter.without_features(others).value])
        counted = alone(sample, refitter.cv, feature, levels.get(feature))
        return _best(refitter, [measure(refitter.score, oof, positive).value for oof in counted])

    def loss(feature: int) -> list[float]:
        others = refitter.without_features([feature])
        return [*refitter.loss(whole, others, n_compared=len(strongest)), others.log_loss]

    strongest = _strongest(refitter.splits, len(positions))[:_MAX_REFITTED].tolist()
    figures = np.full((len(columns.names), len(_COLUMNS)), np.nan)
    alone_column, loss_columns = figures[:, 0], figures[:, 1:]  # views, which write through
    # A constant column is no feature of the sample, so it keeps these: no skill, and no loss.
    alone_column[:] = refitter.no_skill()
    loss_columns[:] = 0
    alone_column[positions] = [on_its_own(feature) for feature in range(len(positions))]
    loss_columns[positions] = np.nan
    loss_columns[positions[strongest]] = run([partial(loss, feature) for feature in strongest])
    table = pd.DataFrame(figures, columns.names.to_flat_index().rename("feature"), _COLUMNS)
    return table.iloc[columns.learned()]


def _strongest(splits: list[EncodedSplit], n_features: int) -> Array:
    """The numbers of all the features, as (features,), from the strongest to the weakest.

    Each split's screen ranks its design columns. A feature takes the best rank of any column that
    it goes into, and those ranks are summed over the splits.
    """
    totals = np.zeros(n_features)
    for design, screen in (split.train for split in splits):
        ranks = np.full(n_features, len(screen.ranking))  # A feature in no column comes last.
        sources = design.sources[screen.ranking]  # the features of each column, the best first
        np.minimum.at(ranks, sources, np.arange(len(sources))[:, None])
        totals += ranks
    return np.argsort(totals, kind="stable")


def _by_set(
    refitter: Refitter, whole: Measured, sets: dict[Hashable, Array], run: Runner
) -> pd.DataFrame:
    """A table of ``_COLUMNS``, with a row for each set of positions among the table's columns.

    A set is scored alone by a refit without all the other features.
    """

    def figures_of(positions: Array) -> list[float]:
        is_member = np.isin(refitter.sample.column_positions, positions)
        on_its_own = refitter.without_features(np.flatnonzero(~is_member))
        others = refitter.without_features(np.flatnonzero(is_member))
        return [
            _best(refitter, [on_its_own.value]),
            *refitter.loss(whole, others, n_compared=len(sets)),
            others.log_loss,
        ]

    figures = run([partial(figures_of, positions) for positions in sets.values()])
    return pd.DataFrame(figures, label_index(list(sets), "set"), _COLUMNS)


def _best(refitter: Refitter, values: list[float]) -> float:
    """The best of these values of the score, or that of no skill if it is better."""
    return max([refitter.no_skill(), *values], key=lambda value: sign(refitter.score) * value)


def alone(sample: Sample, cv: Splitter, feature: int, levels: Array | None) -> Iterator[OutOfFold]:
    """Yields out-of-fold probabilities from one feature: as levels, as a number, or both ways.

    ``levels`` holds the (sample's rows,) codes of the feature's levels, or is None if it has none.
    The classes are counted in each level or bin. That needs no learner, and so suits thousands of
    features.
    """
    if levels is not None:
        yield _counted(sample, cv, feature, codes=levels, blur=False)
    if not sample.features.is_nominal[feature]:
        column = sample.features.x[:, feature]
        normal_scores = NumberEncoder.of(column).transform(column)[-1].score
        bins = np.round((normal_scores - normal_scores.min()) / _BIN_WIDTH).astype(np.intp) + 1
        yield _counted(sample, cv, feature, codes=np.where(np.isnan(column), 0, bins), blur=True)


def _counted(sample: Sample, cv: Splitter, feature: int, codes: Array, blur: bool) -> OutOfFold:
    """Out-of-fold probabilities from the classes' counts in each level or bin of one feature.

    ``codes`` is (sample's rows,), and numbers the levels or bins. With ``blur`` they are ordered
    bins, whose counts are smoothed by a Gaussian kernel; code 0 is then for missing cells, and is
    left out of the smoothing. Either way, a prior shrinks the counts towards the overall shares.

    Rows with the same code, class and split are alike, so one weighted row stands for them all.
    The result therefore gives scores, and cannot be paired with another row by row.
    """
    from scipy.ndimage import gaussian_filter1d

    rows = sample.rows
    n_classes = rows.n_classes
    # Each row's entry in the (codes, classes) contingency table, once that is flattened.
    entries = codes * n_classes + rows.y
    n_entries = (codes.max() + 1) * n_classes
    calibration = []
    scored = []
    within_classes = rows.weights_within_classes()
    for split in cv.splits:
        train = rows.uniformly_sampled(split.train)
        counts = np.bincount(entries[train], within_classes[train], n_entries)
        counts = counts.reshape(-1, n_classes)
        if blur:
            # Half of Silverman's bandwidth, at the size of the smallest class.
            width = _BLUR_FACTOR * counts.sum(axis=0).min() ** _BLUR_POWER / 2
            counts[1:] = gaussian_filter1d(counts[1:], width / _BIN_WIDTH, axis=0)
        elif feature in sample.unsampled:  # Rows outside the sample help to count many levels.
            unsampled = sample.unsampled[feature].until(split.until)
            counts += unsampled.by_code(sample.features.x[:, feature], codes)
        prior = _BIN_PRIOR_ROWS if blur else prior_rows(counts)
        trained, tested = (
            np.bincount(entries[side], rows.weights[side], n_entries)
            for side in (split.train, split.test)
        )
        # Bayes' rule. The class totals are the table's, since the sample favours the rare classes.
        class_totals = trained.reshape(-1, n_classes).sum(axis=0)
        likelihoods = counts / counts.sum(axis=0) + prior / counts.sum()
        joint = likelihoods * class_totals
        probabilities = joint / joint.sum(axis=1, keepdims=True)
        calibration.append(_pooled(trained, probabilities))
        scored.append(_pooled(tested, probabilities))

    row_numbers = np.arange(sum(map(len, scored)))
    return OutOfFold(
        y=np.concatenate([pooled.y for pooled in scored]),
        weights=np.concatenate([pooled.weights for pooled in scored]),
        clusters=row_numbers,
        positions=row_numbers,
        n_classes=n_classes,
        probabilities=np.concatenate([pooled.probabilities for pooled in scored]),
        split=np.repeat(np.arange(len(scored)), list(map(len, scored))),
        calibration=calibration,
        blends=[],
        cv=cv,
    )


def _pooled(weights: Array, probabilities: Array) -> Predicted:
    """One weighted row for each entry of a contingency table that has any weight.

    ``weights`` is the (codes, classes) table, flattened. ``probabilities`` is (codes, classes).
    """
    n_classes = probabilities.shape[1]
    entries = np.flatnonzero(weights)
    bins, y = np.divmod(entries, n_classes)
    return Predicted(
        y=y,
        weights=weights[entries],
        clusters=entries,
        positions=entries,
        n_classes=n_classes,
        probabilities=probabilities[bins],
    )
