"""Measures what a reviewer asks about a model: its rates, its calibration, and its segments.

None of this needs our learners. The figures are counted on *pooled rows*, each of which stands for
one or more like rows of the frame. A row is *flagged* if the model predicts the positive class. A
*segment* is the rows that share a value of ``by``. A pooled row's *effect* on a figure is its
influence value for each unit of its weight; the effects give a cluster-robust variance.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pandas_imbx._compare.model_outputs import ModelOutputs
from pandas_imbx._errors import listing, quote
from pandas_imbx._intake.classes import segment_index, sorted_keys
from pandas_imbx._numerics import Array
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.splits import cuts_at_shares
from pandas_imbx._scores.scores import against_the_rest, roc_auc
from pandas_imbx._scores.uncertainty import (
    Estimate,
    classifier_kappa,
    normal_half_width,
    variance_of_pooled_rows,
)

#: The shares that two classes' labels give, in the order of ``Comparison.validation``.
RATES = ["recall", "specificity", "precision", "npv", "flagged"]
#: Every row that this table can have. Without probabilities it stops early.
MEASURES = [*RATES, "roc_auc", "brier", "calibration_slope", "observed_over_expected"]

_N_BINS = 10  # of the calibration table, as in Hosmer and Lemeshow's test

# The constants from here on are judgements.
# For speed, the calibration slope is fitted on narrow bins of the log odds. Both limits apply.
_LOGIT_STEP = 0.01  # the greatest width of a bin, in logits
_SLOPE_BINS = 5_000  # A bin holds at most about one in this many of the rows, ties apart.
_POINTS = 100  # even steps along each axis of the stored ROC curve
_NO_VARIANCE = 1e-20  # A variance up to this is only rounding error.

# A finding is put in words if it is beyond chance, and large enough to act on.
_FINDING_CONFIDENCE = 0.99  # the confidence level at which it must be beyond chance
_FAIR_RATIOS = (0.8, 1.25)  # A calibration slope or observed-to-expected ratio in here is let pass.
_MIN_BIN_ERROR = 0.05  # between a bin's mean probability and its observed share
_MIN_SEGMENT_GAP = 0.1  # in recall or kappa, between a segment and all the other rows
_MAX_NAMED = 3  # segments in one sentence


@dataclass(frozen=True)
class ScoredRows:
    """A model's outputs on pooled rows, and the figures that can be counted from them.

    A figure that these rows do not define is an ``Estimate`` of three NaNs.
    """

    rows: Rows  # the pooled rows' true classes, weights and clusters
    n_rows: Array  # (pooled rows,): how many of the frame's rows each stands for
    labels: Array  # (pooled rows,) predicted class codes
    probabilities: Array | None  # (pooled rows, classes)
    positive: int | None  # the positive class's code; None with more than two classes
    confidence_level: float  # of every interval
    is_ranking: bool  # The "probabilities" are scores outside 0 to 1, which only rank the rows.

    @classmethod
    def of(cls, model: ModelOutputs, confidence_level: float) -> Self:
        """Takes the model's outputs on every scored row of the frame, not only on our sample."""
        return cls(
            rows=model.rows_of(model.whole, "kappa"),
            n_rows=model.n_rows,
            labels=model.labels(),
            probabilities=model.whole.probabilities,
            positive=model.positive,
            confidence_level=confidence_level,
            is_ranking=model.is_ranking,
        )

    def take(self, chosen: Array) -> Self:
        """The same for the pooled rows at these positions, such as those of one segment."""
        return replace(
            self,
            rows=self.rows.take(chosen),
            n_rows=self.n_rows[chosen],
            labels=self.labels[chosen],
            probabilities=None if self.probabilities is None else self.probabilities[chosen],
        )

    def mean(self, values: Array) -> float:
        """The weighted mean of (pooled rows,) values."""
        return float(np.average(values, weights=self.rows.weights))

    def rate(self, name: str) -> Estimate:
        """One of ``RATES``, by its name, with Wilson's interval. It needs two classes."""
        is_positive, is_flagged = self.rows.y == self.positive, self.labels == self.positive
        hits, among = {
            "recall": (is_flagged, is_positive),
            "specificity": (~is_flagged, ~is_positive),
            "precision": (is_positive, is_flagged),
            "npv": (~is_positive, ~is_flagged),
            "flagged": (is_flagged, np.ones(len(is_flagged), bool)),
        }[name]
        return self.share(hits, among)

    def share(self, hits: Array, among: Array) -> Estimate:
        """The weighted share of ``hits`` in the rows of ``among``, with Wilson's interval.

        Both are (pooled rows,) masks.
        """
        if not among.any():
            return Estimate()
        rows = self.rows.take(among)
        total = rows.weights.sum()
        value = float(np.average(hits[among], weights=rows.weights))
        variance = variance_of_pooled_rows((hits[among] - value) / total, rows)
        return self._wilson(value, variance, rows)

    def kappa(self) -> Estimate:
        """Cohen's kappa of the predicted labels, with its interval."""
        if np.count_nonzero(self.rows.totals()) < 2:  # Any rule would score 0, which says nothing.
            return Estimate()
        return classifier_kappa(self.rows, self.labels, self.confidence_level)

    def roc_auc(self) -> Estimate:
        """The ROC AUC, with Wilson's interval at DeLong's variance.

        For more than two classes it is the mean over each class against the rest.
        """
        rows = self.rows
        if self.probabilities is None or np.count_nonzero(rows.totals()) < 2:
            return Estimate()
        if self.positive is None:
            area = roc_auc(rows, self.probabilities)
        else:
            scores = self.probabilities[:, self.positive]
            area = against_the_rest(scores, rows.y == self.positive, rows.weights)
        variance = variance_of_pooled_rows(area.influence_values / rows.weights, rows)
        rarest = np.where(rows.totals() > 0, rows.totals(), np.inf).argmin()
        return self._wilson(min(area.value, 1), variance, rows.take(rows.y == rarest))

    def _wilson(self, value: float, variance: float, rows: Rows) -> Estimate:
        """A share with Wilson's interval, at the effective sample size that its variance implies.

        That size is the number of independent rows whose binomial variance would be the same.
        ``rows`` are counted instead if the variance is 0.
        """
        from statsmodels.stats.proportion import proportion_confint

        if variance > _NO_VARIANCE:
            n = value * (1 - value) / variance
        else:  # All rows agree, so their number alone sets the width. A group counts once.
            n = 1 / variance_of_pooled_rows(np.full(len(rows), 1 / rows.weights.sum()), rows)
        low, high = proportion_confint(value * n, n, 1 - self.confidence_level, method="wilson")
        return Estimate(value, min(float(low), value), max(float(high), value))

    def normal(self, value: float, effects: Array) -> Estimate:
        """A figure with Wald's interval, from the (pooled rows,) effects on it."""
        half_width = normal_half_width(
            variance_of_pooled_rows(effects, self.rows), self.confidence_level
        )
        return Estimate(value, value - half_width, value + half_width)


def validation(scored: ScoredRows) -> pd.DataFrame | None:
    """The table of ``Comparison.validation``, or None with more than two classes.

    It has ``estimate``, ``low`` and ``high`` for each of ``MEASURES`` that the outputs allow.
    """
    if scored.positive is None:
        return None
    figures = [scored.rate(name) for name in RATES]
    if scored.probabilities is not None:
        figures.append(scored.roc_auc())
    if scored.probabilities is not None and not scored.is_ranking:
        p = scored.probabilities[:, scored.positive]
        y = (scored.rows.y == scored.positive).astype(float)
        figures += [_brier(scored, y, p), _slope(scored, y, p)]
        figures.append(_observed_over_expected(scored, y, p))
    return pd.DataFrame(figures, pd.Index(MEASURES[: len(figures)], name="score"), dtype=float)


def _brier(scored: ScoredRows, y: Array, p: Array) -> Estimate:
    """The Brier score, with its interval.

    Here and in the next two functions, ``y`` is 1 for a positive row and otherwise 0, and ``p`` is
    the positive class's probability. Both are (pooled rows,).
    """
    value = scored.mean((y - p) ** 2)
    effects = ((y - p) ** 2 - value) / scored.rows.weights.sum()
    return Estimate(*np.clip(scored.normal(value, effects), 0, 1))


def _observed_over_expected(scored: ScoredRows, y: Array, p: Array) -> Estimate:
    """The positive rows over the number that the probabilities expect, which should be 1.

    The interval is by the delta method, on the logarithm of the ratio.
    """
    observed, expected = scored.rows.weights @ y, scored.rows.weights @ p
    if expected < np.finfo(float).eps:
        return Estimate()
    log_ratio = scored.normal(np.log(observed / expected), effects=y / observed - p / expected)
    return Estimate(*np.exp(log_ratio))


def _slope(scored: ScoredRows, y: Array, p: Array) -> Estimate:
    """The calibration slope (Cox 1958), with an interval from a sandwich variance.

    It is the slope of a logistic regression of the labels on the model's log odds, and should be
    1. Under 1, the probabilities are too extreme.
    """
    from scipy.special import logit
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    inside = p[(p > 0) & (p < 1)]
    if len(inside) == 0:
        return Estimate()
    # A forest's 0 and 1 have no log odds, so they stand halfway to the nearest other value.
    least = max(inside.min() / 2, np.nextafter(0, 1))
    most = min((1 + inside.max()) / 2, np.nextafter(1, 0))
    logits = logit(p.clip(least, most))
    # Both terms rise with the logit, so their sum numbers the bins in order.
    edges = np.sort(logits)[:: len(logits) // _SLOPE_BINS + 1]
    bins = np.round(logits / _LOGIT_STEP) + np.searchsorted(edges, logits)
    if bins[y == 1].min() >= bins[y == 0].max() or bins[y == 0].min() >= bins[y == 1].max():
        return Estimate()  # The classes are separated, so the likelihood has no maximum.

    weights = scored.rows.weights
    # The regression has one weighted point for each pair of a bin and a label.
    points = pd.factorize(2 * bins + y)[0]
    totals = np.bincount(points, weights)
    mean_logits, labels = (np.bincount(points, weights * values) / totals for values in (logits, y))
    centre, spread = logits.mean(), logits.std()
    design = np.column_stack([np.ones(len(totals)), (mean_logits - centre) / spread])
    with np.errstate(over="ignore", under="ignore"):
        fitted = GLM(labels.round(), design, Binomial(), var_weights=totals).fit()
        # A point's influence on the slope: the inverse information matrix times its score.
        effects = (design @ fitted.cov_params()[1]) * fitted.resid_response
    return scored.normal(float(fitted.params[1]) / spread, effects[points] / spread)


def calibration(scored: ScoredRows) -> pd.DataFrame | None:
    """The table of ``Comparison.calibration``, or None if the model gave no probabilities.

    It sets the mean probability against the observed share, in bins of about equal weight. Rows
    with the same probability stay in one bin. The class that is judged is the positive one, or
    among more than two, each row's likeliest.
    """
    probabilities, rows = scored.probabilities, scored.rows
    if probabilities is None or scored.is_ranking:
        return None
    judged = probabilities.argmax(axis=1) if scored.positive is None else scored.positive
    p = probabilities[np.arange(len(rows)), judged]
    edges = cuts_at_shares(p, rows.weights, np.arange(1, _N_BINS) / _N_BINS)
    bins = np.searchsorted(edges, p, side="right")
    by_bin = []
    for among in (bins == number for number in range(len(edges) + 1)):
        predicted = np.average(p[among], weights=rows.weights[among])
        observed = scored.share(rows.y == judged, among)
        by_bin.append([scored.n_rows[among].sum(), predicted, *observed])
    index = pd.Index(np.arange(len(by_bin)) + 1, name="bin")
    table = pd.DataFrame(by_bin, index, ["n_rows", "predicted", "observed", "low", "high"])
    return table.astype({"n_rows": "int64"})


def roc_points(scored: ScoredRows) -> Array | None:
    """The model's ROC curve, thinned for storing. It is None without scores for two classes.

    The array is (points, 2): the recall and the false alarm rate, from the highest threshold down.
    """
    if scored.probabilities is None or scored.positive is None:
        return None
    rows = scored.rows
    rank = np.unique(-scored.probabilities[:, scored.positive], return_inverse=True)[1]
    sides = rows.y == scored.positive, rows.y != scored.positive
    # (thresholds, 2): the weight of the positive and of the negative rows that each one flags.
    flagged = np.column_stack([np.bincount(rank, rows.weights * side).cumsum() for side in sides])
    rates = flagged / flagged[-1]
    wanted = np.linspace(0, 1, _POINTS + 1)
    kept = np.unique([np.searchsorted(rate, wanted) for rate in rates.T])
    return np.vstack([[0, 0], rates[kept]])


def segments(
    scored: ScoredRows, members: dict[tuple[Any, ...], Array], by: list[pd.Series]
) -> pd.DataFrame | None:
    """The table of ``Comparison.segments``, with a row for each segment; None without ``by``.

    ``members`` maps each segment's values of ``by`` to its positions among the pooled rows.
    """
    if not by:
        return None
    keys = sorted_keys(list(members), by)
    by_segment = []
    for segment in (scored.take(members[key]) for key in keys):
        figures = {"n_rows": segment.n_rows.sum()}
        if scored.positive is not None:
            figures["share"] = segment.rows.shares()[scored.positive]
        kappa = segment.kappa()
        figures["kappa"] = kappa.estimate
        if scored.positive is not None:
            figures |= {
                name: segment.rate(name).estimate for name in ("recall", "precision", "flagged")
            }
        if scored.probabilities is not None:
            figures["roc_auc"] = segment.roc_auc().estimate
        by_segment.append(figures | {"low": kappa.low, "high": kappa.high})
    return pd.DataFrame(by_segment, segment_index(keys, by))


def on_calibration(scored: ScoredRows) -> str:
    """Sentences for the summary if the probabilities are clearly miscalibrated, and otherwise "".

    Two classes are judged by the calibration slope and the observed-to-expected ratio, and more
    by the bins of ``calibration``. Scores that only rank get a sentence that says so.
    """
    if scored.is_ranking:
        return "Its scores lie outside 0 to 1, so they were taken as a ranking, and not as risks."
    if scored.probabilities is None:
        return ""
    strict = replace(scored, confidence_level=_FINDING_CONFIDENCE)
    faults = []
    if scored.positive is None:
        bins = calibration(strict)
        assert bins is not None
        is_outside = ~bins["predicted"].between(bins["low"], bins["high"])
        n_off = (is_outside & ((bins["predicted"] - bins["observed"]).abs() > _MIN_BIN_ERROR)).sum()
        if n_off > 1:
            faults.append(f"clearly off in {n_off} of {len(bins)} bins")
    else:
        p = scored.probabilities[:, scored.positive]
        y = (scored.rows.y == scored.positive).astype(float)
        if _is_unfair(slope := _slope(strict, y, p)):
            fault = "too extreme" if slope.estimate < 1 else "too cautious"
            faults.append(f"{fault}, with a calibration slope of {slope.estimate:z.2f}")
        if _is_unfair(ratio := _observed_over_expected(strict, y, p)):
            fault = "too high" if ratio.estimate < 1 else "too low"
            faults.append(f"{fault}, with {ratio.estimate:.2f} positive rows for each one expected")
    if not faults:
        return ""
    return (
        f"Its probabilities are {'; and '.join(faults)}. Calibrate them before you take them for "
        "risks, as scikit-learn's CalibratedClassifierCV does."
    )


def _is_unfair(ratio: Estimate) -> bool:
    """Whether a ratio differs from 1 beyond chance, and lies outside ``_FAIR_RATIOS`` too."""
    too_low = ratio.high < 1 and ratio.estimate < _FAIR_RATIOS[0]
    return too_low or (ratio.low > 1 and ratio.estimate > _FAIR_RATIOS[1])


def on_segments(scored: ScoredRows, members: dict[tuple[Any, ...], Array]) -> str:
    """A sentence that names the segments where the model does clearly worse, or "" if none does.

    The weakest few are each held against all the other rows, under Bonferroni's correction for
    the number of segments. Recall is tried first, and kappa if that finds none. ``members`` is as
    in ``segments``.
    """
    if len(members) < 2:
        return ""
    strict = replace(scored, confidence_level=1 - (1 - _FINDING_CONFIDENCE) / len(members))

    def measured(subset: ScoredRows, name: str) -> Estimate:
        return subset.rate(name) if name == "recall" else subset.kappa()

    for name in ["kappa"] if scored.positive is None else ["recall", "kappa"]:
        figures = {key: measured(strict.take(chosen), name) for key, chosen in members.items()}
        defined = [key for key in figures if not np.isnan(figures[key].estimate)]
        worse = []
        for key in sorted(defined, key=lambda key: figures[key].high)[:_MAX_NAMED]:
            inside = figures[key]
            other_rows = np.delete(np.arange(len(scored.rows)), members[key])
            outside = measured(strict.take(other_rows), name)
            gap = outside.estimate - inside.estimate
            # The two intervals' margins are squared and added, as in Newcombe's interval.
            margin = np.hypot(inside.high - inside.estimate, outside.estimate - outside.low)
            if gap > max(margin, _MIN_SEGMENT_GAP):
                label = quote(key[0] if len(key) == 1 else key)
                worse.append(
                    f"{label} ({inside.estimate:z.2f}, against {outside.estimate:.2f} elsewhere)"
                )
        if worse:
            return f"Its {name} is clearly lower in segment {listing(worse, str)}."
    return ""
