"""Which columns does the limit rest on? Each is scored alone, and light learners do without it."""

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

_SEEDS = 3

_MAX_REFITTED = 30  # features
_COLUMNS = ["alone", "loss", "low", "high", "log_loss"]  # The last only orders the rows.

# In standard deviations of a normal score. The blur is Silverman's rule of thumb.
_BIN_WIDTH, _BLUR_FACTOR, _BLUR_POWER = 0.125, 1.06, -0.2
_BIN_PRIOR_ROWS = 0.5


@dataclass(frozen=True)
class Refit(Measured):
    log_loss: float  # It moves far less with the seed than a score at one threshold does.


@dataclass(frozen=True)
class Refitter:
    analysis: Analysis
    score: Score
    sample: Sample
    cv: Splitter
    splits: list[EncodedSplit]
    scored_rows: Rows

    def without(
        self, is_dropped: Callable[[DesignMatrix], Array], run: Runner = in_sequence
    ) -> Refit:
        splits = [split.without(is_dropped(split.train.design)) for split in self.splits]
        positive = self.analysis.positive
        if not all(len(split.train.screen.ranking) for split in splits):
            rows = self.scored_rows
            return Refit(self.no_skill(), np.zeros(len(rows)), no_skill("log_loss", rows, positive))
        scores = self.cv.averaged(cross_validate(light_learners(), splits, run))
        rng = self.analysis.estimation.stream("refit")
        oof = blend_sample(scores, self.sample, self.cv, rng, run)
        measured = measure(self.score, oof, positive)
        return Refit(**vars(measured), log_loss=measure("log_loss", oof, positive).value)

    def whole(self, run: Runner) -> Measured:
        """Averaged over a few seeds, since its luck would pass for a loss in every comparison."""
        reseeded = (
            replace(self, splits=[replace(split, seed=split.seed + n) for split in self.splits])
            for n in range(_SEEDS)
        )
        return Measured.mean([refitter.without_features([], run) for refitter in reseeded])

    def without_features(self, features: Array | list[int], run: Runner = in_sequence) -> Refit:
        def is_made_from_one(design: DesignMatrix) -> Array:
            return np.asarray(np.isin(design.sources, features).any(axis=1))

        return self.without(is_made_from_one, run)

    def quick_loss(self, is_dropped: Callable[[DesignMatrix], Array]) -> float:
        """The share of guessing's log loss that a regression gives up, on one split."""
        split = self.splits[self.cv.trial()]
        test = self.sample.rows.take(self.cv.every_split()[self.cv.trial()].test)
        if not test.totals().all():
            return np.inf
        sides = [split.without(is_dropped(split.train.design)), split]
        scores = [cross_validate(light_learners()[-1:], [side], in_sequence) for side in sides]
        without, whole = (held_out_losses(own, test, split.seed).sum() for own in scores)
        return float(without - whole)

    def on_first_deal(self) -> "Refitter":
        """A quicker one, without a small table's repeats."""
        cv, _ = self.cv.deals()[0]
        return replace(self, cv=cv, splits=self.splits[: len(cv.every_split())])

    def no_skill(self) -> float:
        return no_skill(self.score, self.scored_rows, self.analysis.positive)

    def loss(self, whole: Measured, reduced: Measured, n_compared: int = 1) -> Estimate:
        """How much worse the second is, with a paired interval.

        By Bonferroni's correction, that holds for so many comparisons at once.
        """
        rows = self.scored_rows
        confidence_level = 1 - (1 - self.analysis.estimation.confidence_level) / n_compared
        better, worse = (whole, reduced) if sign(self.score) > 0 else (reduced, whole)
        step = 0 if self.score in OF_PROBABILITIES else kappa_step(rows)
        return paired_difference(better, worse, rows, confidence_level, step)


@contextmanager
def refitting(
    analysis: Analysis, score: Score, description: str
) -> Iterator[tuple[Refitter, Runner]]:
    sample = analysis.sample
    cv = analysis.folds
    splits = analysis.design_matrices + analysis.repeated_matrices
    refitter = Refitter(analysis, score, sample, cv, splits, sample.drawn_for(cv.scored()))
    with learning(description, analysis.estimation.progress) as run:
        yield refitter, run


def light_learners() -> list[Learner]:
    """For refitting dozens of times."""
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
    """Each set's positions among the candidates."""
    if not isinstance(sets, Mapping) or not sets:
        raise ImbxError(f"sets must map names to lists of columns, not {quote(sets)}.")
    positions = {
        name: np.flatnonzero(mask(names, sets[name], "a feature in sets")) for name in sets
    }
    if empty := [name for name in positions if len(positions[name]) == 0]:
        raise ImbxError(f"The set {listing(empty)} names no column.")
    return positions


def _by_feature(refitter: Refitter, whole: Measured, run: Runner) -> pd.DataFrame:
    sample = refitter.sample
    columns = refitter.analysis.table.columns
    positive = refitter.analysis.positive
    levels = find_levels(sample.features, set(sample.unsampled))
    positions = sample.column_positions

    def on_its_own(feature: int) -> float:
        if feature in sample.features.terms:
            others = np.delete(np.arange(len(positions)), feature)
            return _best(refitter, [refitter.without_features(others).value])
        counted = alone(sample, refitter.cv, feature, levels.get(feature))
        return _best(refitter, [measure(refitter.score, oof, positive).value for oof in counted])

    def loss(feature: int) -> list[float]:
        others = refitter.without_features([feature])
        return [*refitter.loss(whole, others, len(strongest)), others.log_loss]

    strongest = _strongest(refitter.splits, len(positions))[:_MAX_REFITTED].tolist()
    lines = np.full((len(columns.names), len(_COLUMNS)), np.nan)
    lines[:, 0], lines[:, 1:] = refitter.no_skill(), 0  # for a constant column
    lines[positions, 0] = [on_its_own(feature) for feature in range(len(positions))]
    lines[positions, 1:] = np.nan
    lines[positions[strongest], 1:] = run([partial(loss, feature) for feature in strongest])
    table = pd.DataFrame(lines, columns.names.to_flat_index().rename("feature"), _COLUMNS)
    return table.iloc[columns.learned()]


def _strongest(splits: list[EncodedSplit], n_features: int) -> Array:
    """By the best rank of any column that a feature goes into, summed over the splits."""
    totals = np.zeros(n_features)
    for design, screen in (split.train for split in splits):
        ranks = np.full(n_features, len(screen.ranking))
        sources = design.sources[screen.ranking]
        np.minimum.at(ranks, sources, np.arange(len(sources))[:, None])
        totals += ranks
    return np.argsort(totals, kind="stable")


def _by_set(
    refitter: Refitter, whole: Measured, sets: dict[Hashable, Array], run: Runner
) -> pd.DataFrame:
    def line(positions: Array) -> list[float]:
        is_member = np.isin(refitter.sample.column_positions, positions)
        on_its_own = refitter.without_features(np.flatnonzero(~is_member))
        others = refitter.without_features(np.flatnonzero(is_member))
        return [
            _best(refitter, [on_its_own.value]),
            *refitter.loss(whole, others, len(sets)),
            others.log_loss,
        ]

    lines = run([partial(line, positions) for positions in sets.values()])
    return pd.DataFrame(lines, label_index(list(sets), "set"), _COLUMNS)


def _best(refitter: Refitter, values: list[float]) -> float:
    """And never worse than no skill."""
    return max([refitter.no_skill(), *values], key=lambda value: sign(refitter.score) * value)


def alone(sample: Sample, cv: Splitter, feature: int, levels: Array | None) -> Iterator[OutOfFold]:
    """Probabilities from one feature: as a number, as levels, or as both if it could be either.

    It needs no learner, since its bins can be counted, and so suits thousands of features. Rows of
    one bin, class and split are alike, and one weighted row stands for them all.
    """
    if levels is not None:
        yield _counted(sample, cv, feature, levels, blur=False)
    if not sample.features.is_nominal[feature]:
        column = sample.features.x[:, feature]
        score = NumberEncoder.of(column).transform(column)[-1].score
        bins = np.round((score - score.min()) / _BIN_WIDTH).astype(np.intp) + 1
        yield _counted(sample, cv, feature, np.where(np.isnan(column), 0, bins), blur=True)


def _counted(sample: Sample, cv: Splitter, feature: int, codes: Array, blur: bool) -> OutOfFold:
    """Among bins to blur, code 0 is that of a missing cell."""
    from scipy.ndimage import gaussian_filter1d

    rows = sample.rows
    k = sample.rows.n_classes
    cells, size = codes * k + rows.y, (codes.max() + 1) * k
    calibration = []
    scored = []
    within_classes = rows.weights_within_classes()
    for split in cv.splits:
        train = rows.uniformly_sampled(split.train)
        counts = np.bincount(cells[train], within_classes[train], size).reshape(-1, k)
        if blur:
            width = _BLUR_FACTOR * counts.sum(axis=0).min() ** _BLUR_POWER / 2
            counts[1:] = gaussian_filter1d(counts[1:], width / _BIN_WIDTH, axis=0)
        elif feature in sample.unsampled:
            unsampled = sample.unsampled[feature].until(split.until)
            counts += unsampled.by_code(sample.features.x[:, feature], codes)
        prior = _BIN_PRIOR_ROWS if blur else prior_rows(counts)
        trained, tested = (
            np.bincount(cells[side], rows.weights[side], size) for side in (split.train, split.test)
        )
        shares = trained.reshape(-1, k).sum(axis=0)
        odds = (counts / counts.sum(axis=0) + prior / counts.sum()) * shares
        probabilities = odds / odds.sum(axis=1, keepdims=True)
        calibration.append(_pooled(trained, probabilities))
        scored.append(_pooled(tested, probabilities))

    each = np.arange(sum(map(len, scored)))
    return OutOfFold(
        y=np.concatenate([part.y for part in scored]),
        weights=np.concatenate([part.weights for part in scored]),
        clusters=each,
        positions=each,
        n_classes=k,
        probabilities=np.concatenate([part.probabilities for part in scored]),
        split=np.repeat(np.arange(len(scored)), list(map(len, scored))),
        calibration=calibration,
        blends=[],
        cv=cv,
    )


def _pooled(weights: Array, probabilities: Array) -> Predicted:
    """One row for each cell of a bin and a class that has any weight."""
    n_classes = probabilities.shape[1]
    cells = np.flatnonzero(weights)
    bins, y = np.divmod(cells, n_classes)
    return Predicted(
        y=y,
        weights=weights[cells],
        clusters=cells,
        positions=cells,
        n_classes=n_classes,
        probabilities=probabilities[bins],
    )
