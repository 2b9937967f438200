"""What each result shows, and in which order. Every list is cut to a length that can be read."""

import math
from functools import singledispatch
from typing import Any

import pandas as pd

from pandas_imbx._display.blocks import Block, Bullets, Grid, Heading, Paragraph, name, percent
from pandas_imbx._errors import counted, listing
from pandas_imbx._results.attainable import AttainableKappa, describe
from pandas_imbx._results.base import Result
from pandas_imbx._results.bound import KappaBound
from pandas_imbx._results.comparison import Comparison
from pandas_imbx._results.learning_curve import LearningCurve
from pandas_imbx._results.remedies import Remedies
from pandas_imbx._results.report import Report

_LARGEST_MATRIX = 6
_NO_SUMMARY = "The result was stored in format 1, which kept no explanation."
_SEGMENTS_SHOWN = _CLASSES_SHOWN = 12
_TIMES_FORECAST = 4


@singledispatch
def outline(result: Result) -> list[Block]:
    raise NotImplementedError


@outline.register
def _bound(result: KappaBound) -> list[Block]:
    facts = (
        f"This is a published formula, from {counted(result.n_rows_used, 'row')}. It rests on how "
        f"far apart the classes lie, which its authors call the CDR (class distance resistance): "
        f"here {result.cdr:z.2f} bits, where 0 means that they cannot be told apart. It is an "
        "approximation for classes of about equal size."
    )
    details = []
    if len(result.pairs) > 1:
        pair: Any = result.pairs["kappa"].idxmin()
        weakest = result.pairs["kappa"].min()
        details.append(
            f"The hardest to tell apart are {listing(pair)}, at a kappa of {weakest:z.2f}."
        )
    if result.features:
        details.append(f"The estimate relies on {listing(result.features, most=8)}.")
    return [
        Heading(f"Crow-Watts limit on kappa: {_estimate(result)}, {result.rating}"),
        *_doubts(result),
        Paragraph(" ".join([facts, *details])),
        *_matrix("The confusion matrix that the formula predicts", result.confusion_matrix),
        *notes_of(result),
    ]


@outline.register
def _attainable(result: AttainableKappa) -> list[Block]:
    return [
        Heading(f"Attainable kappa: {_estimate(result)}, {result.rating}"),
        *_doubts(result),
        Paragraph(
            f"This is the Cohen's kappa that a good model should reach, where 0 is guessing and 1 "
            f"is perfect. It was estimated from {counted(result.n_rows_used, 'row')}. "
            f"{ceiling_of(result)}"
        ),
        *_scores(vars(result)["scores"]),
        *each_class(result),
        *_derived(vars(result)["derived"]),
        *segments_of(result.segments),
        *_matrix("Confusion matrix at the best kappa", result.confusion_matrix),
        *notes_of(result),
    ]


@outline.register
def _comparison(result: Comparison) -> list[Block]:
    return [
        Heading(f"Verdict: {result.verdict}"),
        Paragraph(result.summary or _NO_SUMMARY),
        *_doubts(result),
        estimates_of({"Your model": result, "Attainable": result.attainable}),
        Paragraph(ceiling_of(result.attainable)),
        *_paired(vars(result)["scores"]),
        *_matrix("The model's confusion matrix", result.confusion_matrix),
        *notes_of(result),
    ]


@outline.register
def _learning_curve(result: LearningCurve) -> list[Block]:
    rows = [
        [f"{size:,}", *(f"{s:z.2f}" for s in line)] for size, *line in result.table.itertuples()
    ]
    more, unit = _TIMES_FORECAST * result.n_rows, rows_of(result)
    estimate, low, high = result.forecast(more).loc["kappa"]
    return [
        Heading(f"Learning curve: {result.verdict}"),
        *_doubts(result),
        Paragraph(
            f"With {more:,} {unit}, {_TIMES_FORECAST} times as many, kappa should be about "
            f"{estimate:.2f} ({low:.2f} to {high:.2f}) if the trend holds."
        ),
        Grid([f"{unit} trained on", *result.table.columns], rows, ">>>>"),
        *notes_of(result),
    ]


def rows_of(curve: LearningCurve) -> str:
    return "rare rows" if curve.options.get("grow") == "rare" else "rows"


@outline.register
def _remedies(result: Remedies) -> list[Block]:
    rows = [
        [name(remedy), *(f"{s:z.3f}" for s in scores), f"{gain:z.3f} ({low:z.3f} to {high:z.3f})"]
        for remedy, *scores, gain, low, high in result.table.itertuples(name=None)
    ]
    rows[0][-1] = ""
    header = ["remedy", "kappa", "tuned", "ROC AUC", "av. precision", "log loss", "gain once tuned"]
    return [
        Heading(f"Remedies for {name(result.options.get('model'))}: {result.verdict}"),
        Paragraph(result.summary),
        *_doubts(result),
        Grid(header, rows, "<>>>>>>"),
        *notes_of(result),
    ]


def _scores(scores: pd.DataFrame | None) -> list[Block]:
    if scores is None:
        return []
    rows = [
        [score, f"{estimate:z.2f}", f"{low:z.2f} to {high:z.2f}", f"{floor:z.2f}"]
        for score, estimate, low, high, floor in scores.itertuples()
    ]
    header = ["score", "estimate", "interval", "by guessing"]
    return [Heading("Scores, each at the threshold that suits it"), Grid(header, rows, "<>>>")]


def each_class(result: AttainableKappa) -> list[Block]:
    """Of two classes, the scores say it all."""
    table = vars(result)["per_class"]
    if table is None or len(table) == 2:
        return []
    title = "Each class"
    if len(table) > _CLASSES_SHOWN:
        title = f"The hardest {_CLASSES_SHOWN} of {len(table)} classes"
        table = table.iloc[sorted(table["f1"].argsort(kind="stable")[:_CLASSES_SHOWN])]
    rows = [
        [name(label), percent(share), *(f"{score:.2f}" for score in scores)]
        for label, share, *scores in table.itertuples(name=None)
    ]
    return [Heading(title), Grid(["class", *table.columns], rows, "<>>>>>>")]


def _derived(derived: pd.DataFrame | None) -> list[Block]:
    if derived is None or derived.empty:
        return []
    return [Heading("Derived features"), Paragraph(f"Our models also used {describe(derived)}.")]


def _estimate(result: KappaBound | AttainableKappa) -> str:
    ci = result.ci
    return f"{result.kappa:z.2f} ({_level(result)} {ci.low:z.2f} to {ci.high:z.2f})"


def _level(result: KappaBound | AttainableKappa | Comparison) -> str:
    return f"{100 * result.ci.confidence_level:g}% interval"


def ceiling_of(result: AttainableKappa) -> str:
    return (
        f"Going by the patterns that our models found, a model trained on these rows and columns "
        f"is unlikely to pass a kappa of {result.ceiling:z.2f}."
    )


def estimates_of(results: dict[str, KappaBound | AttainableKappa | Comparison]) -> Grid:
    rows = [
        [label, f"{r.kappa:z.2f}", f"{r.ci.low:z.2f} to {r.ci.high:z.2f}", getattr(r, "rating", "")]
        for label, r in results.items()
    ]
    header = ["", "kappa", _level(results["Attainable"]), "rating"]
    return Grid(header, rows, "<>><", [max(r.kappa, 0) for r in results.values()])


def _matrix(title: str, matrix: pd.DataFrame) -> list[Block]:
    if len(matrix) > _LARGEST_MATRIX:
        return []
    labels = [name(label) for label in matrix.index]
    rows = [
        [label, *(f"{cell:,.0f}" for cell in row)]
        for label, row in zip(labels, matrix.to_numpy(), strict=True)
    ]
    return [Heading(title), Grid(["true \\ predicted", *labels], rows, "<" + ">" * len(labels))]


def _doubts(
    result: KappaBound | AttainableKappa | Comparison | LearningCurve | Remedies,
) -> list[Block]:
    return (
        [Bullets([f"Doubt: {doubt.message}" for doubt in result.doubts])] if result.doubts else []
    )


def segments_of(segments: pd.DataFrame | None) -> list[Block]:
    if segments is None:
        return []
    shown = segments
    if len(segments) > _SEGMENTS_SHOWN:
        shown = segments.nlargest(_SEGMENTS_SHOWN, "n_rows")
    has_share = "share" in segments
    rows = []
    for label, line in shown.iterrows():
        cells = [name(label), f"{line['n_rows']:,.0f}", "", ""]
        if not math.isnan(line["kappa"]):
            cells[2:] = f"{line['kappa']:z.2f}", f"{line['low']:z.2f} to {line['high']:z.2f}"
        rows.append([*cells, percent(line["share"])] if has_share else cells)
    keys = ", ".join(name(key) for key in segments.index.names if key is not None)
    header = [keys, "rows", "kappa", "interval"]
    if has_share:
        header.append("positive class")
    title = "Segments"
    if len(shown) < len(segments):
        title = f"The largest {len(shown)} of {len(segments):,} segments"
    return [Heading(title), Grid(header, rows, "<".ljust(len(header), ">"))]


def _paired(scores: pd.DataFrame | None) -> list[Block]:
    if scores is None:
        return []
    rows = [
        [score, f"{model:z.3f}", f"{ours:z.3f}", f"{room:z.3f}", f"{low:z.3f} to {high:z.3f}"]
        for score, model, ours, room, low, high in scores.itertuples()
    ]
    header = ["score", "your model", "attainable", "room to improve", "its interval"]
    return [Heading("On the same rows"), Grid(header, rows, "<>>>>")]


def notes_of(
    result: KappaBound | AttainableKappa | Comparison | Report | LearningCurve | Remedies,
    *shown: str,
) -> list[Block]:
    """Those that have not been shown higher up, as the doubts have."""
    said = " ".join([*shown, *(doubt.message for doubt in result.doubts)])
    notes = [note for note in result.notes if note not in said]
    return [Heading("Notes"), Bullets(notes)] if notes else []
