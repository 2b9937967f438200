"""What each result shows, and in which order. Every list is cut to a length that can be read."""

import math
from functools import singledispatch
from typing import Any

import pandas as pd

from pandas_imbx._display.blocks import Block, Bullets, Grid, Heading, Paragraph, name, percent
from pandas_imbx._errors import counted, listing
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.base import Result
from pandas_imbx._results.bound import KappaBound
from pandas_imbx._results.comparison import Comparison
from pandas_imbx._results.learning_curve import LearningCurve
from pandas_imbx._results.report import Report

_CLASSES_SHOWN, _FEATURES_SHOWN, _SKIPPED_SHOWN, _LARGEST_MATRIX = 12, 10, 25, 6
_SEGMENTS_SHOWN = 12
_TIMES_FORECAST = 4


@singledispatch
def outline(result: Result) -> list[Block]:
    raise NotImplementedError


@outline.register
def _bound(result: KappaBound) -> list[Block]:
    facts = f"CDR {result.cdr:z.2f} bits, from {counted(result.n_rows_used, 'row')}."
    if len(result.pairs) > 1:
        pair: Any = result.pairs["kappa"].idxmin()
        weakest = result.pairs["kappa"].min()
        facts += f" The weakest pair is {listing(pair)}, at {weakest:z.2f}."
    if result.features:
        facts += f" It relies on {listing(result.features, most=8)}."
    return [
        Heading(f"Crow-Watts limit on kappa: {_estimate(result)}, {result.rating}"),
        *_doubts(result),
        Paragraph(facts),
        Paragraph("The formula is an approximation for roughly equal classes."),
        *_matrix("Predicted confusion matrix", result.confusion_matrix),
        *_notes(result),
    ]


@outline.register
def _attainable(result: AttainableKappa) -> list[Block]:
    return [
        Heading(f"Attainable kappa: {_estimate(result)}, {result.rating}"),
        *_doubts(result),
        Paragraph(f"{_ceiling(result)} From {counted(result.n_rows_used, 'row')}."),
        *_scores(result.scores),
        *_segments(result.segments),
        *_matrix("Confusion matrix of the best rule", result.confusion_matrix),
        *_notes(result),
    ]


@outline.register
def _comparison(result: Comparison) -> list[Block]:
    return [
        Heading(f"Verdict: {result.verdict}"),
        Paragraph(result.summary),
        *_doubts(result),
        _estimates(
            {"Model": result, "Attainable": result.attainable, "Crow-Watts limit": result.bound}
        ),
        Paragraph(
            f"The headroom is {result.headroom:z.2f}. {_ceiling(result.attainable)} The model's K "
            f"is {result.k_bits:z.2f} bits, against a CDR of {result.bound.cdr:z.2f}."
        ),
        *_paired(result.scores),
        *_matrix("The model's confusion matrix", result.confusion_matrix),
        *_notes(result),
    ]


@outline.register
def _report(result: Report) -> list[Block]:
    title = "Report" if result.target is None else f"Report on {name(result.target)}"
    blocks = [Heading(title), Paragraph(result.summary), *_classes(result.classes)]
    if result.metrics is not None:
        ratio, adjusted = result.metrics["imbalance_ratio"], result.metrics["adjusted_ir"]
        blocks.append(
            Paragraph(
                f"The imbalance ratio is {ratio:,.2f}, or {adjusted:,.2f} when adjusted for the "
                "number of discriminative features."
            )
        )
    if result.attainable and result.bound:
        blocks += [
            Heading("How good a classifier can get"),
            _estimates({"Attainable": result.attainable, "Crow-Watts limit": result.bound}),
            Paragraph(f"{_ceiling(result.attainable)} {result.advice}".strip()),
            *_segments(result.attainable.segments),
        ]
    if result.feature_tests is not None:
        blocks += _features(result.feature_tests.iloc[result.ranking])
        blocks += _skipped(result.feature_tests["skipped"].dropna())
    return blocks + _notes(result, result.advice)


@outline.register
def _learning_curve(result: LearningCurve) -> list[Block]:
    rows = [
        [f"{size:,}", *(f"{s:z.2f}" for s in line)] for size, *line in result.table.itertuples()
    ]
    more = _TIMES_FORECAST * result.n_rows
    estimate, low, high = result.forecast(more).loc["kappa"]
    return [
        Heading(f"Learning curve: {result.verdict}"),
        *_doubts(result),
        Paragraph(
            f"With {more:,} rows, {_TIMES_FORECAST} times as many, kappa should be about "
            f"{estimate:.2f} ({low:.2f} to {high:.2f}) if the trend holds."
        ),
        Grid(["rows trained on", *result.table.columns], rows, ">>>>"),
        *_notes(result),
    ]


def _scores(scores: pd.DataFrame | None) -> list[Block]:
    if scores is None:
        return []
    rows = [
        [score, f"{estimate:z.2f}", f"{low:z.2f} to {high:z.2f}", f"{floor:z.2f}"]
        for score, estimate, low, high, floor in scores.itertuples()
    ]
    header = ["score", "estimate", "interval", "no skill"]
    return [Heading("Each score at its own best rule"), Grid(header, rows, "<>>>")]


def _estimate(result: KappaBound | AttainableKappa) -> str:
    ci = result.ci
    return f"{result.kappa:z.2f} ({_level(result)} {ci.low:z.2f} to {ci.high:z.2f})"


def _level(result: KappaBound | AttainableKappa | Comparison) -> str:
    return f"{100 * result.ci.confidence_level:g}% interval"


def _ceiling(result: AttainableKappa) -> str:
    return (
        f"Going by what our learners found, a model trained on these rows and columns is unlikely "
        f"to pass {result.ceiling:z.2f}."
    )


def _estimates(results: dict[str, KappaBound | AttainableKappa | Comparison]) -> Grid:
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


def _classes(classes: pd.DataFrame) -> list[Block]:
    ordered = classes.sort_values("count", ascending=False, kind="stable")
    labels = [name(label) for label in ordered.index]
    counts, shares = ordered["count"].tolist(), ordered["share"].tolist()
    bars = shares.copy()
    if len(labels) > _CLASSES_SHOWN:  # Both ends matter: the ratio is between them.
        middle = slice(_CLASSES_SHOWN // 2, 1 - _CLASSES_SHOWN // 2)
        labels[middle] = [f"({len(labels[middle]):,} more)"]
        counts[middle], shares[middle] = [sum(counts[middle])], [sum(shares[middle])]
        bars[middle] = [math.nan]
    rows = [[a, f"{n:,}", percent(s)] for a, n, s in zip(labels, counts, shares, strict=True)]
    return [Heading("Classes"), Grid(["class", "rows", "share"], rows, "<>>", bars)]


def _features(ranked: pd.DataFrame) -> list[Block]:
    passed, n_tested = ranked[ranked["discriminative"]], int(ranked["pvalue"].count())
    shown = passed.head(_FEATURES_SHOWN)
    rows = [
        [name(feature), test, "" if math.isnan(r) else f"{r:+.2f}", _pvalue(p)]
        for feature, test, r, p in shown[["test", "r", "pvalue_adjusted"]].itertuples(name=None)
    ]
    sentence = f"Features that differ between the classes: {len(passed):,} of {n_tested:,} tested."
    if len(passed) > len(shown):
        sentence += f" These {len(shown)} have the strongest evidence."
    header, align = ["feature", "test", "r", "p-value"], "<<>>"
    if not shown["r"].count():
        for line in [header, *rows]:
            del line[2]
        align = "<<>"
    grid = [Grid(header, rows, align)] if rows else []
    return [Heading("Features"), Paragraph(sentence), *grid]


def _pvalue(p: float) -> str:
    return "<1e-300" if p < 1e-300 else f"{p:.2g}"


def _skipped(reasons: pd.Series) -> list[Block]:
    if reasons.empty:
        return []
    items = [
        f"{reason}: {listing(group.index, name, _SKIPPED_SHOWN)}"
        for reason, group in reasons.groupby(reasons.to_numpy(), sort=False)
    ]
    blocks: list[Block] = [Heading("Skipped columns"), Bullets(items)]
    if reasons.value_counts().max() > _SKIPPED_SHOWN:
        blocks.append(Paragraph("The report's feature_tests table lists them all."))
    return blocks


def _doubts(result: KappaBound | AttainableKappa | Comparison | LearningCurve) -> list[Block]:
    return (
        [Bullets([f"Doubt: {doubt.message}" for doubt in result.doubts])] if result.doubts else []
    )


def _segments(segments: pd.DataFrame | None) -> list[Block]:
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
        header.append("positive")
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
    header = ["score", "model", "attainable", "headroom", "its interval"]
    return [Heading("On the same rows"), Grid(header, rows, "<>>>>")]


def _notes(
    result: KappaBound | AttainableKappa | Comparison | Report | LearningCurve, *shown: str
) -> list[Block]:
    """Those that have not been shown higher up, as the doubts have."""
    said = {*shown, *(doubt.message for doubt in result.doubts)}
    notes = [note for note in result.notes if note not in said]
    return [Heading("Notes"), Bullets(notes)] if notes else []
