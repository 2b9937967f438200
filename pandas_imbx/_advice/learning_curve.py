"""Measures how the attainable scores grow with the rows, and forecasts them for more.

The learners are refitted on a quarter and on half of the training rows. An inverse power law,
``a - b / sqrt(n)``, is fitted through the three sizes. A score's *room* is what unlimited rows
would add to it if that law held. ``grows`` is always a (classes,) mask of the classes whose rows
are varied and counted: all of them, or with ``grow="rare"`` only the rarest.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

import numpy as np
import pandas as pd

from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._attainable.estimate import best_kappa, score_figures
from pandas_imbx._cache import cached
from pandas_imbx._display.outline import Block, Grid, Heading, Paragraph
from pandas_imbx._display.plots import BLUE, GREY, POINTS_ON_A_CURVE, new_axes
from pandas_imbx._encoding.encoded_splits import encode_splits
from pandas_imbx._errors import ImbxError, quote
from pandas_imbx._learners.blend import OutOfFold
from pandas_imbx._learners.cross_validation import cross_validate_blend, learning
from pandas_imbx._numerics import Array
from pandas_imbx._options import Grow, Score, require_count
from pandas_imbx._sample.splits import Splitter
from pandas_imbx._scores.scores import measure, no_skill
from pandas_imbx._scores.uncertainty import kappa_step, variance_of_sum
from pandas_imbx._storage import readers as read
from pandas_imbx._storage.readers import LARGEST, Reader
from pandas_imbx._storage.result import RESULT_FIELDS, SLACK, Doubt, Result
from pandas_imbx._storage.upgrades import StoredRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Whether ``_ROW_MULTIPLE`` times the rows would add ``_MIN_USEFUL_GAIN`` to kappa.
RowsVerdict: TypeAlias = Literal[
    "more rows should help", "more rows will add little", "too few rows to tell"
]

FURTHEST = 10  # times the table's rows: the largest size that is forecast; a judgement
# Allowances for the trend being wrong, as shares of the forecast gain. A steep curve often goes on
# further than the trend says. benchmarks/advice.py checks them.
_OVERSHOOT = 0.6  # widens the interval downwards, in case the trend promises too much
_UNDERSHOOT = 1.5  # widens it upwards

_SHARES = (1 / 4, 1 / 2)  # of the training rows, for the curve's points before the last
_SCORES: tuple[Score, ...] = ("kappa", "roc_auc", "average_precision")  # Kappa must come first.

# These three were set on tuning problems and public tables; benchmarks/advice.py checks them.
_DECAY = 0.5  # A score approaches its limit as the rows to the power of minus this.
# The weight of the log loss's slope in kappa's. Its skill rises about as fast, and is less noisy.
_LOG_LOSS_WEIGHT = 0.5
_SHRINKAGE = 0.5  # A slope of one standard error is divided by 1 plus this.

# What the verdict asks for. These are judgements.
_MIN_SPAN = 2  # the largest size over the smallest, for there to be any trend
_ROW_MULTIPLE = 4  # The verdict is on a table of this many times the rows.
_MIN_USEFUL_GAIN = 0.02  # in kappa
_Z_AT_90_PERCENT = 1.28  # standard errors that a gain must reach: the one-sided 90% point
_MIN_CLUSTERS = 30  # of the smallest class, so that the first point trains on about six


@dataclass(frozen=True, eq=False)
class Trend(StoredRecord):
    """The power law that was fitted to each score, anchored at the curve's last point.

    Each array is (scores,), in the order of the curve's columns.
    """

    n_rows: float  # of a table that would train on as many rows as the last point did
    score: Array  # at the last point
    error: Array  # its standard error
    room: Array  # what unlimited rows would add, if the trend held
    room_error: Array  # its standard error
    decay: float  # The room left falls as the rows to the power of minus this.

    def progress(self, n_rows: float) -> float:
        """The share of the room that a table of this size gains. It is negative for fewer rows."""
        return float(1 - (n_rows / self.n_rows) ** -self.decay)

    def at(self, n_rows: float, confidence_level: float) -> Array:
        """The forecast for a table of this size, as (scores, 3): the estimate, low and high.

        The interval combines the sampling error with an allowance for the trend being wrong.
        """
        z = NormalDist().inv_cdf((1 + confidence_level) / 2)
        progress = self.progress(n_rows)
        gain = self.room * progress
        noise = z * np.hypot(self.error, self.room_error * progress)
        # tanh bends a large gain so that the score cannot pass 1, and hardly changes a small one.
        left = np.maximum(1 - self.score, 1e-9)
        estimate = self.score + np.where(gain > 0, left * np.tanh(gain / left), gain)
        low = estimate - np.hypot(noise, _OVERSHOOT * gain)
        high = estimate + np.hypot(noise, _UNDERSHOOT * gain)
        return np.column_stack([estimate, low, high]).clip(0, 1)


def _read_trend(stored: Any) -> Trend:
    """Reads and checks a stored trend."""
    readers = {"n_rows": read.at_least_one, "score": read.array_between(0, 1)}
    readers |= dict.fromkeys(["error", "room", "room_error"], read.array_between(0, LARGEST))
    readers["decay"] = read.open_share
    return Trend(**read.fields(stored, readers))


@dataclass(frozen=True, repr=False, eq=False)
class LearningCurve(Result):
    """How the attainable scores grow with the rows.

    Attributes
    ----------
    table : DataFrame
        ``kappa``, ``roc_auc`` and ``average_precision``, by the number of rows trained on.
    verdict : {"more rows should help", "more rows will add little", "too few rows to tell"}
        Whether four times the rows would add 0.02 to kappa.
    n_rows : int
        The labelled rows of the frame. With ``grow="rare"``, every size counts only the rows of
        the rarest class.
    confidence_level : float
    notes : tuple of str
    doubts : tuple of Doubt
    options : dict
        The options of the call. A column is given by its name.

    See Also
    --------
    ImbxAccessor.learning_curve : The call that makes it.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> y = np.arange(100) % 4 == 0
    >>> df = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    >>> df = df.assign(a=df["a"] + 2 * y, y=y)
    >>> df.imbx.learning_curve("y").verdict
    'too few rows to tell'
    """

    table: pd.DataFrame
    verdict: RowsVerdict
    n_rows: int
    confidence_level: float
    notes: tuple[str, ...]
    doubts: tuple[Doubt, ...]
    trend: Trend  # what ``forecast`` reads
    options: dict[str, Any] = field(default_factory=dict)

    _stored_fields: ClassVar[dict[str, Reader]] = RESULT_FIELDS | {
        "table": read.table(["rows trained on"], **read.numbers(" ".join(_SCORES), read.share)),
        "verdict": read.one_of(RowsVerdict),
        "n_rows": read.between(1, LARGEST, read.count),
        "confidence_level": read.open_share,
        "trend": _read_trend,
    }

    def forecast(self, n_rows: int) -> pd.DataFrame:
        """What ``attainable_kappa`` should give on a table of this many rows like the frame's.

        Parameters
        ----------
        n_rows : int
            At most ten times the frame's rows.

        Returns
        -------
        DataFrame
            ``estimate``, ``low`` and ``high`` for each score of ``table``.
        """
        require_count("n_rows", n_rows)
        fewest = int(self.trend.n_rows * self.table.index[0] / self.table.index[-1])
        if not fewest <= n_rows <= FURTHEST * self.n_rows:
            raise ImbxError(
                f"n_rows must lie between {fewest:,}, where the curve starts, and "
                f"{FURTHEST * self.n_rows:,}, which is ten times the table's rows; not {n_rows:,}."
            )
        figures = self.trend.at(n_rows, self.confidence_level)
        return pd.DataFrame(
            figures, self.table.columns.rename("score"), ["estimate", "low", "high"]
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Kappa against the rows of the table, with the forecast and its interval."""
        return _plot(self, ax)

    def _outline(self) -> list[Block]:
        """What is printed: the verdict, any doubts, kappa's forecast, the table and the notes."""
        rows = [
            [f"{size:,}", *(f"{s:z.2f}" for s in scores)]
            for size, *scores in self.table.itertuples()
        ]
        more = _ROW_MULTIPLE * self.n_rows
        unit = rows_of(self)
        estimate, low, high = self.forecast(more).loc["kappa"]
        return [
            Heading(f"Learning curve: {self.verdict}"),
            *self._doubt_blocks(),
            Paragraph(
                f"With {more:,} {unit}, {_ROW_MULTIPLE} times as many, kappa should be about "
                f"{estimate:.2f} ({low:.2f} to {high:.2f}) if the trend holds."
            ),
            Grid([f"{unit} trained on", *self.table.columns], rows, ">>>>"),
            *self._note_blocks(),
        ]

    def _problems(self) -> Iterator[str]:
        sizes = self.table.index
        trend = self.trend
        if len(sizes) == 0 or sizes.dtype.kind != "i" or sizes.min() < 1:
            yield "its table needs numbers of rows"
        elif not sizes.is_monotonic_increasing:
            yield "its table is out of order"
        if trend.n_rows > self.n_rows * (1 + SLACK):
            yield "its trend is of more rows than its table"
        lengths = {len(v) for v in vars(trend).values() if isinstance(v, np.ndarray)}
        if lengths != {self.table.shape[1]}:
            yield "its arrays differ in length"


def learning_curve(analysis: Analysis, grow: Grow) -> LearningCurve:
    """Scores the blend at three sizes of the training rows, fits the trend, and gives a verdict.

    Every size is scored on the same test rows, so their differences are paired.
    """
    positive = analysis.positive
    confidence_level = analysis.estimation.confidence_level
    classes = analysis.classes
    grows = np.ones(len(classes), bool)
    if grow == "rare":
        grows = np.arange(len(classes)) == classes.totals.argmin()
    fits = [_refitted(analysis, tuple(np.where(grows, share, 1))) for share in _SHARES]
    fits.append((analysis.folds, analysis.out_of_fold))
    by_size = {_rows_trained_on(analysis, cv, grows): oof for cv, oof in fits}

    points = []
    for oof in by_size.values():
        best = best_kappa(oof, confidence_level)
        points.append(
            [score_figures(score, oof, best, positive, confidence_level)[0] for score in _SCORES]
        )
    table = pd.DataFrame(points, pd.Index(by_size, name="rows trained on"), list(_SCORES))
    n_rows = int(classes.counts[grows].sum())
    trend = _trend(table, by_size, positive, n_rows=n_rows * _share_learned_from(analysis, grows))
    verdict = _verdict(trend, n_rows, analysis)
    notes = analysis.notes_on_sample()
    if table.index[-1] < _MIN_SPAN * table.index[0]:
        verdict = "too few rows to tell"
        notes.append(
            "The training rows could not be cut to clearly smaller sizes, as happens when one "
            "group holds most of them. So there is no trend, and the forecast expects no change."
        )
    elif verdict == "too few rows to tell":
        notes.append(
            "The curve is too noisy to tell. Read the forecast's interval, not its middle."
        )
    if grow == "rare":
        notes.append(
            f"Only class {quote(classes.labels[grows.argmax()])} gains rows, and the sizes count "
            "its rows. The scores stay at the table's own class shares."
        )
    if trend.n_rows < n_rows:
        notes.append(
            f"The curve is measured up to {trend.n_rows:,.0f} rows, and forecast from there, also "
            f"for the {n_rows:,} that this table has."
        )
    return LearningCurve(
        table=table,
        verdict=verdict,
        n_rows=n_rows,
        confidence_level=confidence_level,
        notes=(*notes, *analysis.notes_on_table()),
        doubts=analysis.doubts(),
        options=analysis.options(positive=analysis.estimation.positive, grow=grow),
        trend=trend,
    )


@cached
def _refitted(analysis: Analysis, shares: tuple[float, ...]) -> tuple[Splitter, OutOfFold]:
    """Cross-validates the learners again, on these shares of each class's training rows.

    It returns the smaller splits and their out-of-fold probabilities. The blend's weights are still
    fitted on all the training rows. They have little to learn, and fewer rows would only add noise.
    """
    sample = analysis.sample
    cv = analysis.folds
    estimation = analysis.estimation
    smaller = cv.subsampled(sample.rows, np.array(shares), estimation.stream("nest"))
    user_scores = analysis.own_learners.cross_validate(smaller.every_split(), estimation.progress)
    rng = estimation.stream("encode")
    unsampled = {j: rows.subsampled(np.array(shares), rng) for j, rows in sample.unsampled.items()}
    sample = replace(sample, unsampled=unsampled)
    with learning("learning_curve", estimation.progress) as run:
        splits = encode_splits(sample, smaller.every_split(), rng, run)
        repeated = encode_splits(sample, smaller.repeated_splits(), rng, run)
        blended = cross_validate_blend(sample, cv, splits, repeated, user_scores, rng=rng, run=run)
        return smaller, blended.oof


def _share_learned_from(analysis: Analysis, grows: Array) -> float:
    """The share of the table that the learners in effect learn from, given that it was sampled.

    It is the largest sampling fraction of a growing class: the smallest class limits what is
    learned, and the sample favours it. It is 1 if the rows outside the sample are counted too.
    """
    sample = analysis.sample
    if sample.unsampled:
        return 1.0
    return float((np.bincount(sample.drawn.y) / analysis.classes.counts)[grows].max())


def _rows_trained_on(analysis: Analysis, cv: Splitter, grows: Array) -> int:
    """The size of a point on the curve: how many rows a split of ``cv`` trains on, on average.

    It counts the growing classes only, and as rows of a table with the frame's class shares.
    """
    rows = analysis.sample.rows
    uniformly_sampled = rows.uniformly_sampled(np.arange(len(rows)))
    cases = rows.cases() * grows[rows.y]
    # Only the uniformly sampled rows train, so they are scaled up to stand for their whole class.
    to_table = analysis.classes.counts / np.bincount(
        rows.y[uniformly_sampled], rows.cases()[uniformly_sampled]
    )
    cases *= to_table[rows.y]
    n_rows = np.mean([cases[rows.uniformly_sampled(split.train)].sum() for split in cv.splits])
    return max(round(float(n_rows) * _share_learned_from(analysis, grows)), 1)


def _trend(
    table: pd.DataFrame, by_size: dict[int, OutOfFold], positive: int | None, n_rows: float
) -> Trend:
    """Fits the power law to each score, by weighted least squares on ``size ** -_DECAY``.

    ``table`` is (sizes, scores), and ``by_size`` has each size's out-of-fold probabilities, whose
    influence values give the standard errors. ``n_rows`` becomes ``Trend.n_rows``.
    """
    sizes = table.index.to_numpy()
    oof = by_size[table.index[-1]]
    room_left = (sizes / sizes[-1]) ** -_DECAY  # at each size, as a multiple of the last one's
    # Fewer rows give a noisier fit, and one further from the sizes that are forecast.
    weights = (sizes / sizes[-1]) ** 2
    centred = room_left - np.average(room_left, weights=weights)
    # (sizes,): the room is minus the slope, which is this linear combination of the scores.
    to_room = -weights * centred / max(weights @ centred**2, 1e-12)

    def fit_line(score: Score) -> tuple[float, float, float]:
        """The last point's standard error, the room, and its standard error."""
        measured = [measure(score, each, positive) for each in by_size.values()]
        influence_values = np.array([m.influence_values for m in measured])
        if score == "log_loss":  # It is made a skill, from 0 for guessing to 1 for no error.
            entropy = no_skill(score, oof, positive)
            values = [max(1 - m.value / entropy, 0) for m in measured]
            influence_values /= entropy
            step = 0.0
        else:
            values = table[score].tolist()
            step = kappa_step(oof)
        error = np.sqrt(variance_of_sum(influence_values[-1], oof) + step**2)
        room_error = np.sqrt(variance_of_sum(to_room @ influence_values, oof) + step**2)
        return error, to_room @ values, room_error

    error, room, room_error = np.transpose([fit_line(score) for score in _SCORES])

    # Kappa comes first. Its slope is averaged with that of the log loss, which is less noisy.
    _, room_by_loss, error_by_loss = fit_line("log_loss")
    room[0] += _LOG_LOSS_WEIGHT * (room_by_loss - room[0])
    room_error[0] += _LOG_LOSS_WEIGHT * (error_by_loss - room_error[0])

    # The noisier a slope, the more it is shrunk towards 0. More rows are never forecast to hurt.
    kept_share = room**2 / (room**2 + _SHRINKAGE * room_error**2)
    room = kept_share * np.maximum(room, 0)
    last = table.to_numpy()[-1]
    if sizes[-1] < _MIN_SPAN * sizes[0]:  # No trend can be told, so the interval is made wide.
        room = np.zeros_like(room)
        room_error = (1 - last) / 2
    return Trend(
        n_rows=n_rows, score=last, error=error, room=room, room_error=room_error, decay=_DECAY
    )


def _verdict(trend: Trend, n_rows: int, analysis: Analysis) -> RowsVerdict:
    """Whether a table of ``_ROW_MULTIPLE`` times ``n_rows`` rows would usefully raise kappa.

    More rows help if the forecast gain is both useful and beyond its noise. They add little if it
    is not useful, and would stay under twice a useful gain with the noise added.
    """
    if analysis.sample.rows.effective_sizes().min() < _MIN_CLUSTERS:
        return "too few rows to tell"
    now, then = (
        trend.at(size, confidence_level=0)[0, 0] for size in (n_rows, _ROW_MULTIPLE * n_rows)
    )
    gain = then - now
    progress = trend.progress(_ROW_MULTIPLE * n_rows) - trend.progress(n_rows)
    noise = _Z_AT_90_PERCENT * trend.room_error[0] * progress
    if gain >= max(_MIN_USEFUL_GAIN, noise):
        return "more rows should help"
    if gain < _MIN_USEFUL_GAIN and gain + noise < 2 * _MIN_USEFUL_GAIN:
        return "more rows will add little"
    return "too few rows to tell"


def rows_of(curve: LearningCurve) -> str:
    """The words for what a curve's sizes count."""
    return "rare rows" if curve.options.get("grow") == "rare" else "rows"


def _plot(result: LearningCurve, ax: Axes | None) -> Axes:
    """Draws the measured kappas, and then the forecast and its band, on a log scale of rows."""
    from matplotlib.ticker import EngFormatter, LogLocator

    ax = new_axes(ax)
    trend = result.trend
    measured = trend.n_rows * result.table.index / result.table.index[-1]
    sizes = np.geomspace(trend.n_rows, FURTHEST * result.n_rows, POINTS_ON_A_CURVE)
    kappas, lows, highs = np.transpose([trend.at(n, result.confidence_level)[0] for n in sizes])
    ax.plot(measured, result.table["kappa"], "o-", color=BLUE, label="measured")
    ax.plot(sizes, kappas, "--", color=BLUE, label="forecast")
    ax.fill_between(sizes, lows, highs, color=BLUE, alpha=0.18, linewidth=0)
    ax.axvline(result.n_rows, color=GREY, label="this table")
    ax.set(
        xscale="log",
        xlabel=f"{rows_of(result).capitalize()} in the table",
        ylabel="Attainable Cohen's kappa",
    )
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.xaxis.set_minor_formatter("")
    ax.set_title(result.verdict.capitalize())
    ax.legend(loc="best")
    return ax
