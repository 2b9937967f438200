"""What a reviewer asks about a model: its rates, its calibration, and its segments."""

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
    variance_of_lines,
)

RATES = ["recall", "specificity", "precision", "npv", "flagged"]
MEASURES = [*RATES, "roc_auc", "brier", "calibration_slope", "observed_over_expected"]

_N_BINS = 10  # as in Hosmer and Lemeshow's test
# Rows are one row of the regression if they lie this close, and in one of so many equal bins.
_LOGIT_STEP, _SLOPE_BINS = 0.01, 5_000
_POINTS = 100  # of each class, on the stored curve
# A finding is put in words if it is beyond chance at this level, and large enough to act on: a
# ratio outside these ends, a bin that is off by this much, or a segment that is worse by this much.
_FINDING_CONFIDENCE, _FAIR_RATIOS, _MIN_BIN_ERROR, _MIN_SEGMENT_GAP = 0.99, (0.8, 1.25), 0.05, 0.1
_MAX_NAMED = 3


@dataclass(frozen=True)
class ScoredLines:
    """A model's outputs, on lines that each sum up some rows."""

    rows: Rows
    n_rows: Array
    labels: Array
    probabilities: Array | None
    positive: int | None
    confidence_level: float
    is_ranking: bool

    @classmethod
    def of(cls, model: ModelOutputs, confidence_level: float) -> Self:
        rows = model.rows_of(model.whole, "kappa")
        outputs = model.labels(), model.whole.probabilities
        return cls(rows, model.n_rows, *outputs, model.positive, confidence_level, model.is_ranking)

    def take(self, lines: Array) -> Self:
        return replace(
            self,
            rows=self.rows.take(lines),
            n_rows=self.n_rows[lines],
            labels=self.labels[lines],
            probabilities=None if self.probabilities is None else self.probabilities[lines],
        )

    def mean(self, values: Array) -> float:
        return float(np.average(values, weights=self.rows.weights))

    def rate(self, name: str) -> Estimate:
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
        """With Wilson's interval, for as many independent rows as would give its variance."""
        if not among.any():
            return Estimate()
        rows = self.rows.take(among)
        total = rows.weights.sum()
        value = float(np.average(hits[among], weights=rows.weights))
        variance = variance_of_lines((hits[among] - value) / total, rows)
        return self._wilson(value, variance, rows)

    def kappa(self) -> Estimate:
        if np.count_nonzero(self.rows.totals()) < 2:  # Any rule would score 0, which says nothing.
            return Estimate()
        return classifier_kappa(self.rows, self.labels, self.confidence_level)

    def roc_auc(self) -> Estimate:
        rows = self.rows
        if self.probabilities is None or np.count_nonzero(rows.totals()) < 2:
            return Estimate()
        if self.positive is None:
            area = roc_auc(rows, self.probabilities)
        else:
            scores = self.probabilities[:, self.positive]
            area = against_the_rest(scores, rows.y == self.positive, rows.weights)
        variance = variance_of_lines(area.influence_values / rows.weights, rows)
        rarest = np.where(rows.totals() > 0, rows.totals(), np.inf).argmin()
        return self._wilson(min(area.value, 1), variance, rows.take(rows.y == rarest))

    def _wilson(self, value: float, variance: float, rows: Rows) -> Estimate:
        from statsmodels.stats.proportion import proportion_confint

        if variance > 1e-20:
            n = value * (1 - value) / variance
        else:  # All rows agree, so their number alone sets the width. A group counts once.
            n = 1 / variance_of_lines(np.full(len(rows), 1 / rows.weights.sum()), rows)
        low, high = proportion_confint(value * n, n, 1 - self.confidence_level, method="wilson")
        return Estimate(value, min(float(low), value), max(float(high), value))

    def normal(self, value: float, effects: Array) -> Estimate:
        half_width = normal_half_width(variance_of_lines(effects, self.rows), self.confidence_level)
        return Estimate(value, value - half_width, value + half_width)


def validation(scored: ScoredLines) -> pd.DataFrame | None:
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


def _brier(scored: ScoredLines, y: Array, p: Array) -> Estimate:
    value = scored.mean((y - p) ** 2)
    effects = ((y - p) ** 2 - value) / scored.rows.weights.sum()
    return Estimate(*np.clip(scored.normal(value, effects), 0, 1))


def _observed_over_expected(scored: ScoredLines, y: Array, p: Array) -> Estimate:
    observed, expected = scored.rows.weights @ y, scored.rows.weights @ p
    if expected < np.finfo(float).eps:
        return Estimate()
    return Estimate(
        *np.exp(scored.normal(np.log(observed / expected), y / observed - p / expected))
    )


def _slope(scored: ScoredLines, y: Array, p: Array) -> Estimate:
    """Of the labels on the log odds (Cox 1958), with a sandwich variance."""
    from scipy.special import logit
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    inside = p[(p > 0) & (p < 1)]
    if len(inside) == 0:
        return Estimate()
    # A forest's 0 and 1 have no log odds, so they stand halfway to the nearest other value.
    least = max(inside.min() / 2, np.nextafter(0, 1))
    logits = logit(p.clip(least, min((1 + inside.max()) / 2, np.nextafter(1, 0))))
    edges = np.sort(logits)[:: len(logits) // _SLOPE_BINS + 1]
    steps = np.round(logits / _LOGIT_STEP) + np.searchsorted(edges, logits)
    if steps[y == 1].min() >= steps[y == 0].max() or steps[y == 0].min() >= steps[y == 1].max():
        return Estimate()  # The classes do not overlap, so there is no best slope.

    weights = scored.rows.weights
    cells = pd.factorize(2 * steps + y)[0]
    totals = np.bincount(cells, weights)
    of_cells, labels = (np.bincount(cells, weights * values) / totals for values in (logits, y))
    centre, spread = logits.mean(), logits.std()
    design = np.column_stack([np.ones(len(totals)), (of_cells - centre) / spread])
    with np.errstate(over="ignore", under="ignore"):
        line = GLM(labels.round(), design, Binomial(), var_weights=totals).fit()
        effects = (design @ line.cov_params()[1]) * line.resid_response
    return scored.normal(float(line.params[1]) / spread, effects[cells] / spread)


def calibration(scored: ScoredLines) -> pd.DataFrame | None:
    """In bins of about equal weight. Rows with one probability stay in one bin."""
    probabilities, rows = scored.probabilities, scored.rows
    if probabilities is None or scored.is_ranking:
        return None
    judged = probabilities.argmax(axis=1) if scored.positive is None else scored.positive
    p = probabilities[np.arange(len(rows)), judged]
    edges = cuts_at_shares(p, rows.weights, np.arange(1, _N_BINS) / _N_BINS)
    bins = np.searchsorted(edges, p, side="right")
    lines = []
    for among in (bins == number for number in range(len(edges) + 1)):
        predicted = np.average(p[among], weights=rows.weights[among])
        lines.append(
            [scored.n_rows[among].sum(), predicted, *scored.share(rows.y == judged, among)]
        )
    index = pd.Index(np.arange(len(lines)) + 1, name="bin")
    table = pd.DataFrame(lines, index, ["n_rows", "predicted", "observed", "low", "high"])
    return table.astype({"n_rows": "int64"})


def roc_points(scored: ScoredLines) -> Array | None:
    """(points, 2): recall and false alarms at some thresholds, from the highest."""
    if scored.probabilities is None or scored.positive is None:
        return None
    rows = scored.rows
    rank = np.unique(-scored.probabilities[:, scored.positive], return_inverse=True)[1]
    sides = rows.y == scored.positive, rows.y != scored.positive
    flagged = np.column_stack([np.bincount(rank, rows.weights * side).cumsum() for side in sides])
    rates = flagged / flagged[-1]
    wanted = np.linspace(0, 1, _POINTS + 1)
    kept = np.unique([np.searchsorted(rate, wanted) for rate in rates.T])
    return np.vstack([[0, 0], rates[kept]])


def segments(
    scored: ScoredLines, members: dict[tuple[Any, ...], Array], by: list[pd.Series]
) -> pd.DataFrame | None:
    if not by:
        return None
    keys = sorted_keys(list(members), by)
    lines = []
    for part in (scored.take(members[key]) for key in keys):
        line = {"n_rows": part.n_rows.sum()}
        if scored.positive is not None:
            line["share"] = part.rows.shares()[scored.positive]
        kappa = part.kappa()
        line["kappa"] = kappa.estimate
        if scored.positive is not None:
            line |= {name: part.rate(name).estimate for name in ("recall", "precision", "flagged")}
        if scored.probabilities is not None:
            line["roc_auc"] = part.roc_auc().estimate
        lines.append(line | {"low": kappa.low, "high": kappa.high})
    return pd.DataFrame(lines, segment_index(keys, by))


def on_calibration(scored: ScoredLines) -> str:
    """A sentence, if the probabilities are clearly off."""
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
    too_low = ratio.high < 1 and ratio.estimate < _FAIR_RATIOS[0]
    return too_low or (ratio.low > 1 and ratio.estimate > _FAIR_RATIOS[1])


def on_segments(scored: ScoredLines, members: dict[tuple[Any, ...], Array]) -> str:
    """A sentence, if a segment is clearly worse than the other rows: by recall, or else kappa."""
    if len(members) < 2:
        return ""
    strict = replace(scored, confidence_level=1 - (1 - _FINDING_CONFIDENCE) / len(members))

    def measured(part: ScoredLines, name: str) -> Estimate:
        return part.rate(name) if name == "recall" else part.kappa()

    for name in ["kappa"] if scored.positive is None else ["recall", "kappa"]:
        figures = {key: measured(strict.take(lines), name) for key, lines in members.items()}
        defined = [key for key in figures if not np.isnan(figures[key].estimate)]
        worse = []
        for key in sorted(defined, key=lambda key: figures[key].high)[:_MAX_NAMED]:
            own = figures[key]
            others = measured(
                strict.take(np.delete(np.arange(len(scored.rows)), members[key])), name
            )
            gap = others.estimate - own.estimate
            if gap > max(
                np.hypot(own.high - own.estimate, others.estimate - others.low), _MIN_SEGMENT_GAP
            ):
                label = quote(key[0] if len(key) == 1 else key)
                worse.append(
                    f"{label} ({own.estimate:z.2f}, against {others.estimate:.2f} elsewhere)"
                )
        if worse:
            return f"Its {name} is clearly lower in segment {listing(worse, str)}."
    return ""
