"""The result of ``report``: its fields, their stored form, and what it shows.

A report is shown as a list of *blocks*, such as headings, paragraphs and grids, which ``_display``
renders as text or as HTML. Most functions here make the blocks of one section. A report that an
earlier release stored may lack some fields, columns and options, so they allow for that.
"""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, overload

import numpy as np
import pandas as pd

from pandas_imbx._attainable.result import (
    NOT_CLEAR,
    AttainableKappa,
    ceiling_of,
    each_class,
    plot_precision_and_recall,
    segments_of,
)
from pandas_imbx._display.outline import (
    Answers,
    Block,
    Bullets,
    Charts,
    Folded,
    Grid,
    Heading,
    Paragraph,
    Pictures,
    as_page,
)
from pandas_imbx._errors import counted, listing, percent, short_name
from pandas_imbx._intake.columns import FREE_TEXT, HOW_TO_INCLUDE, HOW_TO_USE_A_KEY
from pandas_imbx._limit.bound import KappaBound, plot_limit
from pandas_imbx._numerics import Array
from pandas_imbx._profile.profile import Profile, read_profile
from pandas_imbx._report.contrasts import Contrast, read_contrast
from pandas_imbx._storage import readers as read
from pandas_imbx._storage.archive import write_atomically
from pandas_imbx._storage.readers import Reader
from pandas_imbx._storage.result import RESULT_FIELDS, Doubt, Result, estimates_of, nested

# These are judgements of what a reader can take in.
_CLASSES_SHOWN = 12  # rows in the table of classes
_FEATURES_SHOWN = 5  # rows in the table of the strongest features
_FEATURES_DRAWN = 4  # charts of how features differ between the classes
_SKIPPED_SHOWN = 25  # names of untested columns, for each reason
# False positives are mentioned if chance alone would give this share of the features that passed.
_NOTABLE_CHANCE = 0.1

# What each of ``Report.answers`` answers, in the same order.
_QUESTIONS = (
    "Can I trust these figures?",
    "How imbalanced is it?",
    "How good can a model get?",
    "What next?",
)


def _read_metrics(stored: Any) -> pd.Series:
    """Reads and checks a stored ``Report.metrics``."""
    readers = dict.fromkeys(["n_rows", "n_classes", "n_features", "n_discriminative"], read.size)
    readers |= {"imbalance_ratio": read.at_least_one, "adjusted_ir": read.number}
    readers |= read.numbers("imbalance_degree lrid c1 c2")
    return pd.Series(read.fields(stored, readers), dtype=float)


def _read_feature_tests(stored: Any) -> pd.DataFrame:
    """Reads and checks a stored ``Report.feature_tests``, which is a list of its rows."""
    columns = {
        "kind": read.text,
        "test": read.optional(None, read.text),
        "n": read.count,
        **read.numbers("r", read.score),
        **read.numbers("statistic"),
        **read.numbers("pvalue pvalue_adjusted", read.share),
        "discriminative": read.of_type(bool),
        "skipped": read.optional(None, read.text),
    }
    # An earlier release may not have stored the effects, or the positive level and class.
    if not stored or "effect" in stored[0]:
        columns |= read.numbers("effect", read.share)
    tests: pd.DataFrame = read.table(["feature"], **columns)(stored)
    if not stored or "positive_class" in stored[0]:
        # As objects, so that 1 does not become 1.0.
        for name in ("positive_level", "positive_class"):
            labels = np.fromiter((read.label(row[name]) for row in stored), object)
            tests[name] = pd.Series(labels, tests.index, object)
    return tests.astype({"discriminative": bool})


@dataclass(frozen=True, repr=False, eq=False)
class Report(Result):
    """A table's imbalance, features and kappa estimates.

    A part that the data cannot support is None, and a note says why.

    Attributes
    ----------
    summary : str
        The opening sentences: any doubts, the imbalance, what a good model would do, what next.
    classes : DataFrame
        ``count`` and ``share`` of each class. With weights, the count is of rows and the share is
        the population's; ``effective_rows`` of equal weight would say as much as those rows.
    metrics : Series or None
        As from ``df.imbx.metrics``.
    feature_tests : DataFrame or None
        As from ``df.imbx.feature_tests``.
    bound : KappaBound or None
    attainable : AttainableKappa or None
    notes : tuple of str
    doubts : tuple of Doubt
        Reasons why the figures may not hold in use. ``notes`` has their messages too.
    options : dict
        The options of the call. A column is given by its name.

    See Also
    --------
    ImbxAccessor.report : The call that makes it.
    from_dict : Opens a stored one.

    Examples
    --------
    >>> import pandas as pd
    >>> pd.DataFrame({"y": list("aaab")}).imbx.report("y").classes["share"].tolist()
    [0.75, 0.25]
    """

    summary: str
    classes: pd.DataFrame
    metrics: pd.Series | None
    feature_tests: pd.DataFrame | None
    bound: KappaBound | None
    attainable: AttainableKappa | None
    notes: tuple[str, ...]
    target: Any  # the target's name, or None
    ranking: Array  # (features,): positions in feature_tests, the largest effect first
    advice: str  # why the two estimates differ, if they do
    doubts: tuple[Doubt, ...] = ()
    answers: tuple[str, ...] = ()  # the summary's four parts: trust, rarity, outlook, next call
    profile: Profile | None = None  # lets the report serve as a baseline for ``check``
    options: dict[str, Any] = field(default_factory=dict)
    contrasts: tuple[Contrast, ...] = ()  # how the strongest features differ between the classes

    _stored_fields: ClassVar[dict[str, Reader]] = RESULT_FIELDS | {
        "summary": read.text,
        "classes": read.classes_table,
        "metrics": read.optional(None, _read_metrics),
        "feature_tests": read.optional(None, _read_feature_tests),
        "bound": read.optional(None, nested(KappaBound)),
        "attainable": read.optional(None, nested(AttainableKappa)),
        "target": read.label,
        "ranking": read.array(1, np.intp),
        "advice": read.text,
        "answers": read.checked(
            read.texts, lambda answers: len(answers) in (0, 4), "it needs four"
        ),
        "profile": read.optional(None, read_profile),
        "contrasts": read.each(read_contrast),
    }

    @overload
    def to_html(self, path: None = None) -> str: ...
    @overload
    def to_html(self, path: str | os.PathLike[str]) -> None: ...
    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Return the report as an HTML fragment, or write it to ``path`` as a whole page."""
        if path is None:
            return self._repr_html_()
        write_atomically(path, as_page(self._repr_html_()).encode())
        return None

    def _outline(self) -> list[Block]:
        """What is shown: the answers, the kappas, the classes, the features and the notes."""
        title = "Report" if self.target is None else f"Report on {short_name(self.target)}"
        blocks: list[Block] = [Heading(title), _opening(self), _explanations(self)]
        if self.attainable and self.bound:
            blocks += [
                _pictures(self.attainable, self.bound),
                *_quadratic_kappa(vars(self.attainable)["scores"]),
                *each_class(self.attainable),
                *segments_of(self.attainable),
            ]
        blocks += _classes(self.classes, is_ordered=bool(self.options.get("ordered")))
        # A note is left out if the page has said it already, in these words or in others.
        shown = [self.advice, self.summary]
        shown += [note for note in self.notes if note.startswith(NOT_CLEAR)]
        if self.feature_tests is not None:
            blocks += _features(self.feature_tests.iloc[self.ranking], self.options)
            blocks += _how_they_differ(self.contrasts, self.options)
            blocks += _skipped(self.feature_tests["skipped"].dropna())
            shown += [
                note for note in self.notes if note.endswith((HOW_TO_INCLUDE, HOW_TO_USE_A_KEY))
            ]
        return blocks + self._note_blocks(*shown)

    def _problems(self) -> Iterator[str]:
        tests = self.feature_tests
        n_classes = len(self.classes)
        names = [] if tests is None else tests.index.tolist()
        if sorted(self.ranking) != list(range(len(names))):
            yield "its ranking and its feature_tests differ in length"
        if len(set(names)) < len(names):
            yield "feature_tests has a feature twice"
        if tests is not None and (tests["pvalue"].notna() & (tests["n"] == 0)).any():
            yield "feature_tests has a test on no rows"
        if tests is not None and (tests["n"] > self.classes["count"].sum()).any():
            yield "feature_tests has more rows than the classes"
        if (self.options.get("weights") is not None) != ("effective_rows" in self.classes):
            yield "its classes and its options differ on whether it has weights"
        for estimate in (self.bound, self.attainable):
            if estimate is not None and len(estimate.confusion_matrix) != n_classes:
                yield "its parts differ in their classes"
        if any(contrast.feature not in names for contrast in self.contrasts):
            yield "its contrasts are not those of its features"
        if self.profile and not all(s.fits(names, n_classes) for s in self.profile.signals or []):
            yield "its profile is not that of its features and classes"


def with_both_papers(
    answers: Sequence[str],
    metrics: pd.Series | None,
    bound: KappaBound | None,
    options: dict[str, Any],
) -> list[str]:
    """The four answers, with the figures of the two papers added where the report has them.

    Zhu, Guo and Xue's adjusted ratio follows the answer on the imbalance, and Crow and Watts' limit
    follows that on what a model can do.
    """
    trust, imbalance, outlook, next_call = answers
    if metrics is not None:
        imbalance += (
            f" Adjusted for {counted(int(metrics['n_discriminative']), 'feature')} that can tell "
            f"the classes apart, it is {metrics['adjusted_ir']:z,.1f}."
        )
        imbalance += _how_to_read(metrics, options)
    if bound is not None:
        outlook += (
            f" The Crow-Watts limit on kappa, which ignores class sizes and can be beaten, is "
            f"{bound.kappa:.2f}."
        )
    return [trust, imbalance, outlook, next_call]


def _how_to_read(metrics: pd.Series, options: dict[str, Any]) -> str:
    """Any cautions on the adjusted ratio, as sentences that each start with a space.

    One is for features that may have passed by chance, and one is for a ratio under 1.
    """
    sentences = ""
    # A stored report may lack its options.
    by_chance = 0 if options.get("correction") else options.get("alpha", 0) * metrics["n_features"]
    if by_chance and by_chance >= _NOTABLE_CHANCE * metrics["n_discriminative"]:
        decimals = 0 if by_chance >= 10 else 1
        sentences += (
            f" Chance alone would pass about {by_chance:,.{decimals}f} of the "
            f"{metrics['n_features']:,.0f} tested; correction= allows for that."
        )
    if metrics["adjusted_ir"] < 1:
        sentences += (
            " An adjusted ratio under 1 is no ratio of sizes: the credit for features outweighs "
            "the imbalance."
        )
    return sentences


def _opening(result: Report) -> Block:
    """The top of the report: each question with its answer."""
    # The first release stored a summary alone.
    answers = result.answers or ("", result.summary, "", "")
    trust, *others = with_both_papers(answers, result.metrics, result.bound, result.options)
    if not result.answers:
        return Paragraph("".join(others))
    if result.attainable and not result.doubts:
        checks = listing(_checks_made(result.options), str)
        trust = f"Our checks for {checks} raised no doubt. {trust}".strip()
    pairs = list(zip(_QUESTIONS, [trust or "The counts are exact.", *others], strict=True))
    # A doubt comes before the figures that it concerns. Without any, the answer on trust follows.
    if not result.doubts:
        pairs.insert(2, pairs.pop(0))
    return Answers(pairs)


def _explanations(result: Report) -> Block:
    """A folded section that explains the report's figures, and sets the kappas side by side."""
    blocks: list[Block] = [
        Paragraph(
            "The imbalance ratio is the largest class over the smallest. Zhu, Guo and Xue adjust "
            "it by taking off the logarithm of the number of features that tell the classes "
            "apart. Lower is easier, and it can be negative."
        )
    ]
    if result.attainable and result.bound:
        blocks += [
            Paragraph(
                "ROC AUC is the chance that a model ranks a row of a class above a row of another. "
                "The Crow-Watts limit is a published formula, applied to our estimate of how far "
                f"apart the classes lie. {result.advice}".strip()
            ),
            estimates_of({"Attainable": result.attainable, "Crow-Watts limit": result.bound}),
            Paragraph(ceiling_of(result.attainable)),
        ]
    if result.feature_tests is not None:
        level = "the later of two categories in the alphabet"  # in a report that stored none
        if "positive_level" in result.feature_tests:
            level = "the level in brackets"
        blocks.append(
            Paragraph(
                "A feature's effect runs from 0 for no link with the class to 1 for a perfect one. "
                f"r is above 0 if the positive class has the higher values, or more often {level}."
            )
        )
    return Folded("What these figures mean", blocks)


def _checks_made(options: dict[str, Any]) -> list[str]:
    """The names of the checks for doubts that a call with these options has made.

    ``time=`` and ``groups=`` each take the place of a check. With ``counts=``, rows repeat by
    design, so neither subjects nor copies are sought.
    """
    checks = ["change over time"] if options.get("time") is None else []
    if options.get("counts") is None:
        if options.get("groups") is None:
            checks.append("repeated subjects")
        checks.append("copied rows")
    return [*checks, "leaks"]


def _pictures(attainable: AttainableKappa, bound: KappaBound) -> Pictures:
    """The plots: precision against recall if there are two classes, and then both kappas.

    The user's labels stay in the captions, where the browser has a font for them.
    """

    def trade_off(ax: Any) -> None:
        plot_precision_and_recall(attainable, ax)
        ax.set(xlabel="Share of the class that is found", ylabel="Share of alarms that are right")

    def both_kappas(ax: Any) -> None:
        plot_limit(bound, ax, attainable)

    plots = [
        ("Both kappas with their intervals. The curve is Crow and Watts' formula.", both_kappas)
    ]
    if attainable.curve is not None:
        label = short_name(attainable.curve.positive)
        plots.insert(0, (f"Finding more of class {label} costs more false alarms.", trade_off))
    return Pictures(plots)


def _quadratic_kappa(scores: pd.DataFrame | None) -> list[Block]:
    """A paragraph on the attainable quadratic kappa, which only ordered classes have."""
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
    """The section with each class's rows and share: in their order, or else the largest first.

    If there are too many classes, those in the middle are summed into one row.
    """
    ordered = (
        classes if is_ordered else classes.sort_values("share", ascending=False, kind="stable")
    )
    labels = [short_name(label) for label in ordered.index]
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
    return [Heading("Classes"), _grid(columns, n_words=1, bars=bars)]


def strongest_features(ranked: pd.DataFrame) -> pd.DataFrame:
    """The few discriminative features that a report shows, as rows of ``ranked``.

    ``ranked`` is the table of feature tests, with the strongest first.
    """
    return ranked[ranked["discriminative"]].head(_FEATURES_SHOWN)


def _how_they_differ(contrasts: Sequence[Contrast], options: dict[str, Any]) -> list[Block]:
    """The section with a sentence for each contrast, and a chart for the first few."""
    if not contrasts:
        return []
    title = "How they differ" + (", before any adjustment" if options.get("adjust_for") else "")
    return [
        Heading(title),
        Bullets([contrast.words() for contrast in contrasts]),
        Charts([contrast.chart() for contrast in contrasts[:_FEATURES_DRAWN]]),
    ]


def _features(ranked: pd.DataFrame, options: dict[str, Any]) -> list[Block]:
    """The section with the strongest features' effects, correlations and p-values.

    ``ranked`` is the table of feature tests, with the strongest first.
    """
    n_tested = int(ranked["pvalue"].count())
    shown = strongest_features(ranked)
    if shown.empty:
        return [Heading("Features"), Paragraph(f"None of {n_tested:,} passes its test.")]
    levels = shown.get("positive_level", [None] * len(shown))
    names = [
        short_name(name) if level is None else f"{short_name(name)} ({short_name(level)})"
        for name, level in zip(shown.index, levels, strict=True)
    ]
    columns = {"feature": names}
    if "effect" in shown:
        columns["effect"] = [f"{effect:.2f}" for effect in shown["effect"]]
    if shown["r"].count():
        positives: Any = shown["positive_class"].dropna() if "positive_class" in shown else []
        header = next((f"r with class {short_name(label)}" for label in positives), "r")
        columns[header] = ["" if math.isnan(r) else f"{r:+.2f}" for r in shown["r"]]
    columns[_pvalue_header(ranked, options)] = [*map(_pvalue, shown["pvalue_adjusted"])]
    return [Heading(f"The strongest features, of {n_tested:,} tested"), _grid(columns, n_words=1)]


def _grid(columns: dict[str, list[str]], n_words: int, bars: Sequence[float] = ()) -> Grid:
    """A grid from each header's column of text, with any ``bars`` beside its rows.

    The first ``n_words`` columns hold words, and are aligned left. The others hold figures.
    """
    rows = list(zip(*columns.values(), strict=True))
    align = ("<" * n_words).ljust(len(columns), ">")
    return Grid(list(columns), rows, align, bars)


def _pvalue_header(tests: pd.DataFrame, options: dict[str, Any]) -> str:
    """The header of the p-values, which says whether they are adjusted for multiple testing."""
    if options.get("correction"):
        return f"p-value, adjusted by {options['correction']}"
    # A stored report may lack its options.
    return "p-value" if tests["pvalue"].equals(tests["pvalue_adjusted"]) else "p-value, adjusted"


def _pvalue(p: float) -> str:
    return "<1e-300" if p < 1e-300 else f"{p:.2g}"


def _skipped(reasons: pd.Series) -> list[Block]:
    """The section that lists the untested columns by reason. ``reasons`` is indexed by column.

    Only the tests skip free text, so its item says that models read it.
    """
    items = []
    for reason, group in reasons.groupby(reasons.to_numpy(), sort=False):
        names = listing(group.index, short_name, _SKIPPED_SHOWN)
        items.append(
            f"{reason}: {names}" + (", which models read" if str(reason) == FREE_TEXT else "")
        )
    if not items:
        return []
    blocks: list[Block] = [Heading("Columns that were not tested"), Bullets(items)]
    if reasons.value_counts().max() > _SKIPPED_SHOWN:
        blocks.append(Paragraph("The report's feature_tests table lists them all."))
    return blocks
