"""Tests whether class weights or resampling do more for a model than a tuned threshold.

A *remedy* changes each split's training rows before the model is fitted, and leaves the test rows
alone. Each is a function of a ``Training`` and a seed, and ``_REMEDIES`` lists them. The *plain*
model, whose row is named "none", is fitted without any. Remedies are judged by the *tuned* kappa,
which is the model's kappa once its threshold has been moved to the best place.

The resampling is imbalanced-learn's. The code here turns a raw frame into what that takes, and
back. A *made* row is one that SMOTE has made up.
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

#: The remedy to use, or what to do if none helps.
RemedyVerdict: TypeAlias = Literal[
    "class_weights", "undersample", "oversample", "smote", "move the threshold", "nothing to do"
]

# Reads and checks a stored ``Remedies.table``.
_REMEDY_TABLE = read.table(
    ["remedy"],
    **dict.fromkeys(["kappa", "tuned_kappa", "roc_auc", "average_precision"], read.score),
    **read.numbers("log_loss", read.size),
    **dict.fromkeys(["gain", "low", "high"], read.between(-1e3, 1e3, read.number)),
)

_MIN_GAIN = 0.02  # in kappa, for a change to be worth advising; a judgement
_NOTABLY_WORSE = 1.05  # times the plain model's log loss; a judgement
_MAX_CATEGORIES = 255  # levels of one column: the most that scikit-learn's boosted trees take
# How the summary opens when a remedy is the verdict.
_ADVICE = {
    "class_weights": "Weight the classes equally",
    "undersample": "Undersample the training rows",
    "oversample": "Oversample the training rows",
    "smote": "Use SMOTE on the training rows",
}

_NEIGHBOURS = 5  # among which SMOTE picks a row's partner: imbalanced-learn's default
# SMOTE's variants hold a flag for each level of each neighbour, or a distance for each pair of
# rows. The next three keep that to a few hundred megabytes.
_MAX_LEVELS = 30  # of a column that SMOTE is given as nominal
_MAX_FLAGS = 200  # levels, summed over all such columns
_MAX_NOMINAL_ROWS = 4_000  # in a class that is to grow, if every column is nominal
_MAX_MADE_ROWS = 1_000_000  # training rows after oversampling, the real ones included; a judgement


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
        """What is printed: the verdict, the summary, any doubts, the table and the notes."""
        rows = [
            [
                short_name(remedy),
                *(f"{s:z.3f}" for s in scores),
                f"{gain:z.3f} ({low:z.3f} to {high:z.3f})",
            ]
            for remedy, *scores, gain, low, high in self.table.itertuples(name=None)
        ]
        rows[0][-1] = ""  # The plain model has no gain over itself.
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
    """Cross-validates a model without a remedy and with each, on the same splits.

    ``model`` is the user's estimator, or None for our boosted trees. A remedy that cannot be run
    is left out, and a note says why.
    """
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
                analysis, name, estimator, x, resample=partial(resample, seed=seed)
            )
        except ImbxError as error:
            notes.append(f"Left out {remedy}. {error}")

    rows = analysis.sample.drawn_for(analysis.folds.scored())
    confidence_level = analysis.estimation.confidence_level
    plain = scored["none"]
    table_rows = [
        [*fit.figures, *paired_gain(fit.tuned_kappa, plain.tuned_kappa, rows, confidence_level)]
        for fit in scored.values()
    ]
    table = pd.DataFrame(
        table_rows, pd.Index(scored, name="remedy"), [*MODEL_COLUMNS, "gain", "low", "high"]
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
    """Returns the default estimator, the features in the form that it takes, and any note.

    The features are (drawn rows, features), as numbers and categories.
    """
    from pandas_imbx._compare.booster import Booster

    sample = analysis.sample
    columns: dict[int, Any] = {}
    for j, values in enumerate(sample.features.x[sample.inverse_index].T):
        columns[j] = values
        if sample.features.is_nominal[j]:  # The rarest levels are taken as missing.
            codes, _ = pd.factorize(values)
            commonest_first = np.argsort(-np.bincount(codes), kind="stable")
            ranks = np.argsort(commonest_first)[codes]  # of each row's level, by its size
            levels = pd.RangeIndex(min(codes.max() + 1, _MAX_CATEGORIES))
            columns[j] = pd.Categorical.from_codes(np.where(ranks < len(levels), ranks, -1), levels)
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
    """The remedy that clearly gains most, or else whether moving the threshold clearly gains.

    ``scored`` has the plain model and each remedy that ran, all measured on ``rows``. Bonferroni's
    correction keeps the luckiest of the remedies from being named.
    """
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
    """A sentence on what the remedies do to the probabilities, going by their log loss.

    It covers the remedy that is advised, or all of them if none is.
    """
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
    """Draws a dumbbell for each remedy, from its kappa to its tuned kappa."""
    ax = new_axes(ax, height=3.2)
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
    """Reweights the rows so that each class has the same total weight. The seed is not used."""
    y = training.y
    weights = np.ones(len(y)) if training.sample_weight is None else training.sample_weight
    return training._replace(sample_weight=weights / np.bincount(y, weights)[y])


def undersample(training: Training, seed: int) -> Training:
    """Drops rows at random until every class is as small as the smallest."""
    from imblearn.under_sampling import RandomUnderSampler

    return _picked(training, RandomUnderSampler(random_state=seed))


def oversample(training: Training, seed: int) -> Training:
    """Repeats rows at random until every class is as large as the largest."""
    from imblearn.over_sampling import RandomOverSampler

    _require_room(training)
    return _picked(training, RandomOverSampler(random_state=seed))


def _require_room(training: Training) -> None:
    """Raises DataError if growing each class to the size of the largest makes too many rows."""
    sizes = np.bincount(training.y)
    if (n_rows := sizes.max() * len(sizes)) > _MAX_MADE_ROWS:
        raise DataError(f"It would make {n_rows:,} rows, and the limit is {_MAX_MADE_ROWS:,}.")


def _picked(training: Training, sampler: Any) -> Training:
    """The training rows that one of imbalanced-learn's random samplers picks.

    The sampler sees only the rows' positions, so the frame may hold any dtype.
    """
    rows, _ = sampler.fit_resample(np.arange(len(training.y))[:, None], training.y)
    return _take(training, rows[:, 0])


def _take(training: Training, rows: Array) -> Training:
    """The training rows at these positions, which may repeat.

    The user's weights are first scaled to a mean of 1 in each class. Otherwise they would undo the
    balance that resampling has made.
    """
    x, y, weights, groups = training
    if weights is not None:
        to_unit_mean = np.bincount(y) / np.bincount(y, weights)
        weights = (weights * to_unit_mean[y])[rows]
    return Training(x.take(rows).reset_index(drop=True), y[rows], weights, groups[rows])


def smote(training: Training, seed: int) -> Training:
    """Adds made rows, by SMOTE, until every class is as large as the largest.

    The columns keep their dtypes. A made row starts as a copy of its nearest real one, and keeps
    from that what SMOTE cannot make: text, columns of many levels, and missing numbers.
    """
    _require_room(training)
    x, y = training.x, training.y

    # Encode the frame: standardised numbers, and then the codes of levels. Numbers with only two
    # values count as levels, since nothing lies between them.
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
        sampler = _sampler(y, n_numeric=len(numeric), n_nominal=len(levels), seed=seed)
        grown, grown_y = sampler.fit_resample(encoded, y)  # the real rows, and then the made ones

    # Decode it: copy the nearest real rows, and write SMOTE's numbers and levels over the copies.
    resampled = _take(training, _nearest_real(grown, grown_y, n_real=len(y)))
    is_made = np.arange(len(grown)) >= len(y)
    for name, values in zip(numeric, grown.T, strict=False):
        column = resampled.x[name]
        values = values * spreads[name] + centres[name]
        values = pd.Series(values.round() if column.dtype.kind in "iu" else values)
        resampled.x[name] = column.mask(is_made & column.notna(), values.astype(column.dtype))
    for name, codes in zip(levels, grown[:, len(numeric) :].T, strict=True):
        known, examples = np.unique(levels[name], return_index=True)
        resampled.x[name] = x[name].take(examples[np.searchsorted(known, codes)]).array
    return resampled


def _few_levels(x: pd.DataFrame) -> dict[Any, Array]:
    """The (rows,) codes of each column that has few enough levels for SMOTE, by its name.

    A missing cell is a level too, with the code 0. Columns are taken in order, as far as they fit
    within ``_MAX_FLAGS``.
    """
    levels = {}
    n_flags = 0
    for name, column in x.items():
        codes = factorize(column)[0] + 1
        if codes.max() <= _MAX_LEVELS and n_flags + codes.max() < _MAX_FLAGS:
            levels[name] = codes
            n_flags = n_flags + codes.max() + 1
    return levels


def _nearest_real(x: Array, y: Array, n_real: int) -> Array:
    """For each row, the position of the nearest real row of its class, as (rows,).

    ``x`` is (rows, encoded columns). Its first ``n_real`` rows are real, and are their own nearest.
    """
    from sklearn.neighbors import NearestNeighbors

    nearest = np.arange(len(y))
    for c in np.unique(y[n_real:]):
        real = np.flatnonzero(y[:n_real] == c)
        made = n_real + np.flatnonzero(y[n_real:] == c)
        _, neighbours = NearestNeighbors(n_neighbors=1).fit(x[real]).kneighbors(x[made])
        nearest[made] = real[neighbours[:, 0]]
    return nearest


def _sampler(y: Array, n_numeric: int, n_nominal: int, seed: int) -> Any:
    """The variant of SMOTE for so many numeric columns, followed by so many nominal ones.

    It raises DataError if none can be used.
    """
    from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC

    sizes = np.sort(np.bincount(y))
    options = {"k_neighbors": int(min(_NEIGHBOURS, sizes[0] - 1)), "random_state": seed}
    if n_numeric and n_nominal:
        return SMOTENC(list(range(n_numeric, n_numeric + n_nominal)), **options)
    if n_numeric:
        return SMOTE(**options)
    if not n_nominal:
        raise DataError("It needs a column of numbers, or of a few levels.")
    if sizes[-2] > _MAX_NOMINAL_ROWS:  # The largest class does not grow, so its size is no matter.
        raise DataError(f"On levels alone it takes classes of at most {_MAX_NOMINAL_ROWS:,} rows.")
    return SMOTEN(**options)


# Each remedy by its name, in the order of the table.
_REMEDIES: dict[RemedyVerdict, Callable[..., Training]] = {
    "class_weights": class_weights,
    "undersample": undersample,
    "oversample": oversample,
    "smote": smote,
}
