"""Should I resample, weight the classes, or only move the threshold?

The resampling is imbalanced-learn's. What is here takes a raw frame to it, and back.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

import numpy as np
import pandas as pd

from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._compare.models import (
    MODEL_COLUMNS,
    ModelScores,
    Training,
    cross_validate_model,
    paired_gain,
    thinning_notes,
)
from pandas_imbx._display.outline import Block, Grid, Heading, Paragraph
from pandas_imbx._display.plots import BLUE, GREY, VERMILION, new_axes
from pandas_imbx._errors import DataError, ImbxError, listing, short_name
from pandas_imbx._intake.dtypes import factorize
from pandas_imbx._learners.estimators import find_route, unweighted
from pandas_imbx._numerics import Array
from pandas_imbx._options import cloned
from pandas_imbx._parallel import default_settings
from pandas_imbx._sample.rows import Rows
from pandas_imbx._storage import readers as read
from pandas_imbx._storage.readers import Reader
from pandas_imbx._storage.result import RESULT_FIELDS, Doubt, Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RemedyVerdict: TypeAlias = Literal[
    "class_weights", "undersample", "oversample", "smote", "move the threshold", "nothing to do"
]

_REMEDY_TABLE = read.table(
    ["remedy"],
    **dict.fromkeys(["kappa", "tuned_kappa", "roc_auc", "average_precision"], read.score),
    **read.numbers("log_loss", read.size),
    **dict.fromkeys(["gain", "low", "high"], read.between(-1e3, 1e3, read.number)),
)

_MIN_GAIN = 0.02  # of kappa
_NOTABLY_WORSE = 1.05  # times the log loss
_MAX_CATEGORIES = 255  # that scikit-learn's boosted trees take
_ADVICE = {
    "class_weights": "Weight the classes equally",
    "undersample": "Undersample the training rows",
    "oversample": "Oversample the training rows",
    "smote": "Use SMOTE on the training rows",
}

_NEIGHBOURS = 5  # imbalanced-learn's default
# SMOTE's variants hold a flag for each level of each neighbour, or a distance for each pair of
# rows. These keep that to a few hundred megabytes.
_MAX_LEVELS, _MAX_FLAGS, _MAX_NOMINAL_ROWS = 30, 200, 4_000
_MAX_MADE_ROWS = 1_000_000


@dataclass(frozen=True, repr=False, eq=False)
class Remedies(Result):
    """What class weights and resampling do for one model, beside a tuned threshold.

    Attributes
    ----------
    table : DataFrame
        The rows are ``none``, ``class_weights``, ``undersample``, ``oversample`` and ``smote``.
        ``kappa`` is that of the model's own ``predict``, and ``tuned_kappa`` that of its best
        threshold; then come ``roc_auc``, ``average_precision`` and ``log_loss``. ``gain``, ``low``
        and ``high`` give the change in ``tuned_kappa`` from ``none``, on the same rows.
    verdict : str
        The best remedy that clearly gains 0.02. Otherwise "move the threshold" if that does, and
        otherwise "nothing to do".
    summary : str
        What to do, how much it gains, and what it does to the probabilities.
    notes : tuple of str
        They say why a remedy was left out, if one was.
    doubts : tuple of Doubt
    options : dict
        The options of the call. A column is given by its name.

    See Also
    --------
    ImbxAccessor.remedies : The call that makes it.
    """

    table: pd.DataFrame
    verdict: RemedyVerdict
    summary: str
    notes: tuple[str, ...]
    doubts: tuple[Doubt, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)

    _stored_fields: ClassVar[dict[str, Reader]] = RESULT_FIELDS | {
        "table": read.checked(_REMEDY_TABLE, lambda table: "none" in table.index, "it lacks none"),
        "verdict": read.one_of(RemedyVerdict),
        "summary": read.text,
    }

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each remedy's kappa, before and after tuning the threshold."""
        return _plot(self, ax)

    def _outline(self) -> list[Block]:
        rows = [
            [
                short_name(remedy),
                *(f"{s:z.3f}" for s in scores),
                f"{gain:z.3f} ({low:z.3f} to {high:z.3f})",
            ]
            for remedy, *scores, gain, low, high in self.table.itertuples(name=None)
        ]
        rows[0][-1] = ""
        header = [
            "remedy",
            "kappa",
            "tuned",
            "ROC AUC",
            "av. precision",
            "log loss",
            "gain once tuned",
        ]
        return [
            Heading(f"Remedies for {short_name(self.options.get('model'))}: {self.verdict}"),
            Paragraph(self.summary),
            *self._doubt_blocks(),
            Grid(header, rows, "<>>>>>>"),
            *self._note_blocks(),
        ]


def remedies(analysis: Analysis, model: Any) -> Remedies:
    if model is None:
        name = "boosted trees"
        estimator, x, notes = _default_model(analysis)
    else:
        name = type(model).__name__
        estimator = cloned({name: model}, "model")[name]
        x = analysis.raw_features
        notes = unweighted(analysis.classes, {name: estimator})
    scored = {"none": cross_validate_model(analysis, name, estimator, x)}
    seed = int(analysis.estimation.stream("resample").integers(2**31))
    for remedy, resample in _REMEDIES.items():
        try:
            _require_what_it_needs(remedy, estimator)
            scored[remedy] = cross_validate_model(
                analysis, name, estimator, x, partial(resample, seed=seed)
            )
        except ImbxError as error:
            notes.append(f"Left out {remedy}. {error}")

    rows = analysis.sample.drawn_for(analysis.folds.scored())
    confidence_level = analysis.estimation.confidence_level
    plain = scored["none"]
    lines = [
        [*e.figures, *paired_gain(e.tuned_kappa, plain.tuned_kappa, rows, confidence_level)]
        for e in scored.values()
    ]
    table = pd.DataFrame(
        lines, pd.Index(scored, name="remedy"), [*MODEL_COLUMNS, "gain", "low", "high"]
    )
    table.loc["none", ["low", "high"]] = 0.0
    verdict = _verdict(scored, rows, confidence_level)
    return Remedies(
        table=table,
        verdict=verdict,
        summary=f"{_what_to_do(verdict, table)} {_on_probabilities(verdict, table)}",
        notes=(
            *analysis.notes_on_sample(),
            *notes,
            *thinning_notes(analysis),
            *analysis.notes_on_table(),
        ),
        doubts=analysis.doubts(),
        options=analysis.options(positive=analysis.estimation.positive, model=name),
    )


def _default_model(analysis: Analysis) -> tuple[Any, pd.DataFrame, list[str]]:
    """scikit-learn's boosted trees, the drawn rows as they can take them, and any note."""
    from pandas_imbx._compare.booster import Booster

    sample = analysis.sample
    columns: dict[int, Any] = {}
    for j, values in enumerate(sample.features.x[sample.inverse_index].T):
        columns[j] = values
        if sample.features.is_nominal[j]:  # The rarest levels are taken as missing.
            codes, _ = pd.factorize(values)
            by_size = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes]
            levels = pd.RangeIndex(min(codes.max() + 1, _MAX_CATEGORIES))
            columns[j] = pd.Categorical.from_codes(
                np.where(by_size < len(levels), by_size, -1), levels
            )
    notes = []
    if texts := [sample.names[j] for j in sample.features.terms]:
        notes.append(
            f"The default model sees only the length of {listing(texts)}. To use the words, pass "
            "a Pipeline with a TfidfVectorizer as model=."
        )
    return Booster(), pd.DataFrame(columns).add_prefix("x"), notes


def _require_what_it_needs(remedy: str, estimator: Any) -> None:
    if remedy == "class_weights" and find_route(estimator).weights is None:
        raise ImbxError("The model cannot take sample_weight.")
    if remedy != "class_weights" and find_spec("imblearn") is None:
        raise ImbxError("It needs imbalanced-learn. Install that, or pandas-imbx[resample].")


def _verdict(scored: dict[str, ModelScores], rows: Rows, confidence_level: float) -> RemedyVerdict:
    """Bonferroni's correction keeps the luckiest of the remedies from being named."""
    plain = scored["none"]
    helpful = {}
    corrected = 1 - (1 - confidence_level) / max(len(scored) - 1, 1)
    for remedy in [remedy for remedy in _REMEDIES if remedy in scored]:
        change, low, _ = paired_gain(scored[remedy].tuned_kappa, plain.tuned_kappa, rows, corrected)
        if change >= _MIN_GAIN and low > 0:
            helpful[remedy] = change
    if helpful:
        return max(helpful, key=lambda remedy: helpful[remedy])
    change, low, _ = paired_gain(plain.tuned_kappa, plain.kappa, rows, confidence_level)
    return "move the threshold" if change >= _MIN_GAIN and low > 0 else "nothing to do"


def _what_to_do(verdict: str, table: pd.DataFrame) -> str:
    """Two sentences: what to do, and how much it gains."""
    plain, tuned = table.loc["none", ["kappa", "tuned_kappa"]]
    if verdict in _ADVICE:
        best = table.loc[verdict]
        return (
            f"{_ADVICE[verdict]}, and then tune the threshold. That lifts kappa from {tuned:z.2f} "
            f"with a tuned threshold alone to {best['tuned_kappa']:z.2f}, a gain of "
            f"{best['gain']:.2f} ({best['low']:.2f} to {best['high']:.2f})."
        )
    others = (
        "no other remedy could be tried" if len(table) == 1 else "no remedy clearly adds to that"
    )
    if verdict == "move the threshold":
        return (
            "Leave the training rows as they are, and tune the model's threshold. That lifts "
            f"kappa from {plain:z.2f} to {tuned:z.2f}, and {others}."
        )
    return (
        f"Leave the model as it is. Its kappa is {plain:z.2f}, and {tuned:z.2f} with a tuned "
        f"threshold, which is no clear gain; {others}."
    )


def _on_probabilities(verdict: str, table: pd.DataFrame) -> str:
    plain = table["log_loss"]["none"]
    losses = table["log_loss"].drop("none")
    if verdict in _ADVICE:
        losses = losses[[verdict]]
    if losses.empty or np.isnan(plain):
        return "What resampling does to the probabilities could not be measured."
    subject = "It makes" if verdict in _ADVICE else "Resampling or class weights make"
    low, high = f"{losses.min():.3f}", f"{losses.max():.3f}"
    change = f"their log loss goes from {plain:.3f} to " + (
        low if low == high else f"between {low} and {high}"
    )
    if losses.min() > _NOTABLY_WORSE * plain:
        return (
            f"{subject} the probabilities worse, so that they would need recalibrating: {change}."
        )
    if losses.max() > _NOTABLY_WORSE * plain:
        return f"Some remedies make the probabilities worse: {change}, where lower is better."
    return f"{subject} the probabilities no worse: {change}, where lower is better."


def _plot(result: Remedies, ax: Axes | None) -> Axes:
    ax = new_axes(ax, 3.2)
    table = result.table
    positions = np.arange(len(table))
    ax.hlines(positions, table["kappa"], table["tuned_kappa"], color=GREY, zorder=0)
    ax.plot(table["kappa"], positions, "o", color=VERMILION, label="as the model predicts")
    ax.plot(table["tuned_kappa"], positions, "s", color=BLUE, label="with a tuned threshold")
    ax.axvline(table["tuned_kappa"]["none"], color=BLUE, linestyle=":", linewidth=1)
    ax.set_yticks(positions, [*map(short_name, table.index)], parse_math=False, usetex=False)
    ax.set(xlabel="Cohen's kappa", ylim=(len(table) - 0.5, -0.5))
    ax.set_title(f"Verdict: {result.verdict.replace('_', ' ')}")
    ax.legend(loc="best")
    return ax


def class_weights(training: Training, seed: int) -> Training:
    y = training.y
    weights = np.ones(len(y)) if training.sample_weight is None else training.sample_weight
    return training._replace(sample_weight=weights / np.bincount(y, weights)[y])


def undersample(training: Training, seed: int) -> Training:
    from imblearn.under_sampling import RandomUnderSampler

    return _picked(training, RandomUnderSampler(random_state=seed))


def oversample(training: Training, seed: int) -> Training:
    from imblearn.over_sampling import RandomOverSampler

    _require_room(training)
    return _picked(training, RandomOverSampler(random_state=seed))


def _require_room(training: Training) -> None:
    sizes = np.bincount(training.y)
    if (n_rows := sizes.max() * len(sizes)) > _MAX_MADE_ROWS:
        raise DataError(f"It would make {n_rows:,} rows, and the limit is {_MAX_MADE_ROWS:,}.")


def _picked(training: Training, sampler: Any) -> Training:
    rows, _ = sampler.fit_resample(np.arange(len(training.y))[:, None], training.y)
    return _take(training, rows[:, 0])


def _take(training: Training, rows: Array) -> Training:
    """The user's weights then count within each class, so that the classes stay balanced."""
    x, y, weights, groups = training
    if weights is not None:
        weights = (weights * (np.bincount(y) / np.bincount(y, weights))[y])[rows]
    return Training(x.take(rows).reset_index(drop=True), y[rows], weights, groups[rows])


def smote(training: Training, seed: int) -> Training:
    """A made row starts as its nearest real one, and keeps what SMOTE cannot make, such as text."""
    _require_room(training)
    x, y = training.x, training.y
    numeric: list[Any] = [
        name for name in x if x[name].dtype.kind in "iuf" and x[name].nunique() > 2
    ]
    numbers = x[numeric].astype(float).replace([np.inf, -np.inf], np.nan)
    centres = numbers.median()
    spreads = numbers.std()
    levels = _few_levels(x.drop(columns=numeric))
    scaled = ((numbers - centres) / spreads).fillna(0).to_numpy()
    encoded = np.column_stack([scaled, *levels.values()]).astype(float)

    with default_settings():
        whole, whole_y = _sampler(y, len(numeric), len(levels), seed).fit_resample(encoded, y)
    resampled = _take(training, _nearest_real(whole, whole_y, len(y)))
    is_made = np.arange(len(whole)) >= len(y)
    for name, values in zip(numeric, whole.T, strict=False):
        column = resampled.x[name]
        values = values * spreads[name] + centres[name]
        values = pd.Series(values.round() if column.dtype.kind in "iu" else values)
        resampled.x[name] = column.mask(is_made & column.notna(), values.astype(column.dtype))
    for name, codes in zip(levels, whole[:, len(numeric) :].T, strict=True):
        known, examples = np.unique(levels[name], return_index=True)
        resampled.x[name] = x[name].take(examples[np.searchsorted(known, codes)]).array
    return resampled


def _few_levels(x: pd.DataFrame) -> dict[Any, Array]:
    """The codes of the columns that have few levels. A missing cell is a level too."""
    levels = {}
    n_flags = 0
    for name, column in x.items():
        codes = factorize(column)[0] + 1
        if codes.max() <= _MAX_LEVELS and n_flags + codes.max() < _MAX_FLAGS:
            levels[name] = codes
            n_flags = n_flags + codes.max() + 1
    return levels


def _nearest_real(x: Array, y: Array, n_real: int) -> Array:
    """For each row, the nearest real one of its class. The real rows come first."""
    from sklearn.neighbors import NearestNeighbors

    nearest = np.arange(len(y))
    for c in np.unique(y[n_real:]):
        real = np.flatnonzero(y[:n_real] == c)
        made = n_real + np.flatnonzero(y[n_real:] == c)
        nearest[made] = real[
            NearestNeighbors(n_neighbors=1).fit(x[real]).kneighbors(x[made])[1][:, 0]
        ]
    return nearest


def _sampler(y: Array, n_numeric: int, n_nominal: int, seed: int) -> Any:
    """The nominal columns come last."""
    from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC

    sizes = np.sort(np.bincount(y))
    options = {"k_neighbors": int(min(_NEIGHBOURS, sizes[0] - 1)), "random_state": seed}
    if n_numeric and n_nominal:
        return SMOTENC(list(range(n_numeric, n_numeric + n_nominal)), **options)
    if n_numeric:
        return SMOTE(**options)
    if not n_nominal:
        raise DataError("It needs a column of numbers, or of a few levels.")
    if sizes[-2] > _MAX_NOMINAL_ROWS:
        raise DataError(f"On levels alone it takes classes of at most {_MAX_NOMINAL_ROWS:,} rows.")
    return SMOTEN(**options)


_REMEDIES: dict[RemedyVerdict, Callable[..., Training]] = {
    "class_weights": class_weights,
    "undersample": undersample,
    "oversample": oversample,
    "smote": smote,
}
