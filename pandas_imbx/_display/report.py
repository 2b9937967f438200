"""What a report shows, and in which order."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from pandas_imbx._display import result_plots
from pandas_imbx._display.blocks import (
    Answers,
    Block,
    Bullets,
    Grid,
    Heading,
    Paragraph,
    Pictures,
    name,
    percent,
)
from pandas_imbx._display.outlines import (
    ceiling_of,
    each_class,
    estimates_of,
    notes_of,
    outline,
    segments_of,
)
from pandas_imbx._errors import listing
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.bound import KappaBound
from pandas_imbx._results.report import Report

_CLASSES_SHOWN, _FEATURES_SHOWN, _SKIPPED_SHOWN = 12, 10, 25
_QUESTIONS = (
    "Can I trust these figures?",
    "How rare is the class?",
    "What will a good model do?",
    "What next?",
)


@outline.register
def _report(result: Report) -> list[Block]:
    title = "Report" if result.target is None else f"Report on {name(result.target)}"
    blocks: list[Block] = [Heading(title), _opening(result)]
    if result.attainable and result.bound:
        blocks += [
            _pictures(result.attainable, result.bound),
            Heading("How good a classifier can get"),
            estimates_of({"Attainable": result.attainable, "Crow-Watts limit": result.bound}),
            Paragraph(ceiling_of(result.attainable)),
            Paragraph(
                "The Crow-Watts limit is a published formula for how far apart the classes lie. "
                f"A model may fall short of it, or beat it. {result.advice}".strip()
            ),
            *_quadratic_kappa(vars(result.attainable)["scores"]),
            *each_class(result.attainable),
            *segments_of(result.attainable.segments),
        ]
    blocks += _classes(result.classes, bool(result.options.get("ordered")))
    if result.metrics is not None:
        ratio, adjusted = result.metrics["imbalance_ratio"], result.metrics["adjusted_ir"]
        blocks.append(
            Paragraph(
                f"The imbalance ratio is {ratio:,.2f}. Zhu, Guo and Xue's adjusted ratio is "
                f"{adjusted:,.2f}: it takes off the logarithm of the number of features that tell "
                "the classes apart. Lower is easier, and it can be negative."
            )
        )
    if result.feature_tests is not None:
        blocks += _features(result.feature_tests.iloc[result.ranking], result.options)
        blocks += _skipped(result.feature_tests["skipped"].dropna())
    return blocks + notes_of(result, result.advice, result.summary)


def _opening(result: Report) -> Block:
    if not result.answers:  # Format 1 has only the whole.
        return Paragraph(result.summary)
    trust, *others = result.answers
    if result.attainable and not result.doubts:
        checks = listing(_checks_made(result.options), str)
        trust = f"Our checks for {checks} raised no doubt. {trust}".strip()
    return Answers(list(zip(_QUESTIONS, [trust or "The counts are exact.", *others], strict=True)))


def _checks_made(options: dict[str, Any]) -> list[str]:
    """time= and groups= each take the place of a check, and counted cases repeat by design."""
    checks = ["change over time"] if options.get("time") is None else []
    if options.get("counts") is None:
        if options.get("groups") is None:
            checks.append("repeated subjects")
        checks.append("copied rows")
    return [*checks, "leaks"]


def _pictures(attainable: AttainableKappa, bound: KappaBound) -> Pictures:
    """Users' text stays in the captions, where the browser has a font for it."""

    def trade_off(ax: Any) -> None:
        result_plots.precision_and_recall(attainable, ax)
        ax.set(xlabel="Share of the class that is found", ylabel="Share of alarms that are right")

    def both_kappas(ax: Any) -> None:
        result_plots.kappa(bound, ax, attainable)

    plots = [
        ("Both kappas with their intervals. The curve is Crow and Watts' formula.", both_kappas)
    ]
    if attainable.curve is not None:
        label = name(attainable.curve.positive)
        plots.insert(0, (f"Finding more of class {label} costs more false alarms.", trade_off))
    return Pictures(plots)


def _quadratic_kappa(scores: pd.DataFrame | None) -> list[Block]:
    if scores is None or "quadratic_kappa" not in scores.index:
        return []
    estimate, low, high, _ = scores.loc["quadratic_kappa"]
    return [
        Paragraph(
            "The classes have an order. By quadratic_kappa, which counts a near miss as less of an "
            f"error, a good model reaches {estimate:.2f} ({low:.2f} to {high:.2f})."
        )
    ]


def _classes(classes: pd.DataFrame, is_ordered: bool) -> list[Block]:
    ordered = (
        classes if is_ordered else classes.sort_values("share", ascending=False, kind="stable")
    )
    labels = [name(label) for label in ordered.index]
    counts, shares = ordered["count"].tolist(), ordered["share"].tolist()
    bars = shares.copy()
    if len(labels) > _CLASSES_SHOWN:  # Both ends matter: the ratio is between them.
        middle = slice(_CLASSES_SHOWN // 2, 1 - _CLASSES_SHOWN // 2)
        labels[middle] = [f"({len(labels[middle]):,} more)"]
        counts[middle], shares[middle] = [sum(counts[middle])], [sum(shares[middle])]
        bars[middle] = [math.nan]
    columns = {"class": labels, "rows": [f"{n:,}" for n in counts]}
    if "effective_rows" in classes:
        columns["share of rows"] = [percent(n / sum(counts)) for n in counts]
    title = "share of population" if "effective_rows" in classes else "share"
    columns[title] = [percent(share) for share in shares]
    return [Heading("Classes"), _grid(columns, 1, bars)]


def _features(ranked: pd.DataFrame, options: dict[str, Any]) -> list[Block]:
    passed, n_tested = ranked[ranked["discriminative"]], int(ranked["pvalue"].count())
    shown = passed.head(_FEATURES_SHOWN)
    columns = {"feature": [*map(name, shown.index)], "test": [*map(str, shown["test"])]}
    if "effect" in shown:
        columns["effect"] = [f"{effect:.2f}" for effect in shown["effect"]]
    if shown["r"].count():
        columns["r"] = ["" if math.isnan(r) else f"{r:+.2f}" for r in shown["r"]]
    columns[_pvalue_header(ranked, options)] = [*map(_pvalue, shown["pvalue_adjusted"])]
    sentence = f"Features that differ between the classes: {len(passed):,} of {n_tested:,} tested."
    if len(passed) > len(shown):
        sentence += f" These {len(shown)} are the strongest."
    if len(shown) and "effect" in shown:
        sentence += " An effect runs from 0 for no link with the class to 1 for a perfect one."
    if "r" in columns:
        sentence += (
            " r is above 0 if the positive class has the higher values, or the later of two "
            "categories in the alphabet."
        )
    return [Heading("Features"), Paragraph(sentence), *([_grid(columns, 2)] if len(shown) else [])]


def _grid(columns: dict[str, list[str]], n_words: int, bars: Sequence[float] = ()) -> Grid:
    """The first columns hold words, and the others figures."""
    rows = list(zip(*columns.values(), strict=True))
    return Grid(list(columns), rows, ("<" * n_words).ljust(len(columns), ">"), bars)


def _pvalue_header(tests: pd.DataFrame, options: dict[str, Any]) -> str:
    if options.get("correction"):
        return f"p-value, adjusted by {options['correction']}"
    # Format 1 did not store the option.
    return "p-value" if tests["pvalue"].equals(tests["pvalue_adjusted"]) else "p-value, adjusted"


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
