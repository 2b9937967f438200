"""The conclusions that a report draws, in plain sentences."""

from pandas_imbx._analyses.bound import RARE_RATIO
from pandas_imbx._analyses.sample_notes import SMALL_CLASS
from pandas_imbx._display.blocks import percent
from pandas_imbx._errors import listing, quote
from pandas_imbx._intake.step3_classes import Classes
from pandas_imbx._intake.table import Table
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.base import Doubt
from pandas_imbx._results.bound import KappaBound
from pandas_imbx._results.rating import ALTMAN
from pandas_imbx._typing import Array
from pandas_imbx._univariate.balance import imbalance_ratio

_NOTABLE_GAP = 0.05  # about the error of either estimate
# Our words for an imbalance ratio, each with the ratio at which it ends.
_DEGREES = [("about balanced", 1.5), ("mildly imbalanced", RARE_RATIO), ("imbalanced", 20)]


def opening(
    table: Table, doubts: tuple[Doubt, ...], class_sizes: Array, attainable: AttainableKappa | None
) -> str:
    """``class_sizes`` counts independent units, which are groups where there are any."""
    sentences = [doubt.message for doubt in doubts]
    sentences += [_imbalance(table.classes), _outlook(attainable), _watch(table, class_sizes)]
    return " ".join(filter(None, sentences))


def _imbalance(classes: Classes) -> str:
    ratio, rarest = imbalance_ratio(classes.counts), int(classes.counts.argmin())
    degree = next((word for word, top in _DEGREES if ratio < top), "severely imbalanced")
    n_rows, label = classes.counts.sum(), quote(classes.labels[rarest])
    return (
        f"The {len(classes):,} classes are {degree}: the smallest, class {label}, has "
        f"{percent(classes.counts[rarest] / n_rows)} of the {n_rows:,} rows, and the largest "
        f"has {ratio:,.1f} times as many."
    )


def _outlook(attainable: AttainableKappa | None) -> str:
    if attainable is None:
        return "The attainable kappa could not be estimated; the notes say why."
    subject = "Taking the table as it is, a good" if attainable.doubts else "A good"
    return (
        f"{subject} classifier should reach a Cohen's kappa of about {attainable.kappa:.2f} "
        f"({attainable.ci.low:.2f} to {attainable.ci.high:.2f}), which is {attainable.rating}."
    )


def _watch(table: Table, class_sizes: Array) -> str:
    concerns = []
    if class_sizes.min() < SMALL_CLASS:
        has_groups = table.vectors.groups is not None
        concerns.append("a class with few groups" if has_groups else "a small class")
    if table.survey.n_unlabelled:
        concerns.append("rows without a label")
    if table.classes.twins:
        concerns.append("labels that look alike")
    if not concerns:
        return ""
    return f"Watch out for {listing(concerns, str, len(concerns))}; see the notes."


def advice(bound: KappaBound, attainable: AttainableKappa, classes: Classes) -> str:
    """Why the two estimates differ and which to plan on; empty if they agree."""
    gap = bound.kappa - attainable.kappa
    if abs(gap) < _NOTABLE_GAP:
        return ""
    if gap < 0 and attainable.kappa > ALTMAN["good"]:
        why = "lower because neighbours understate the distance between classes that hardly overlap"
    elif gap < 0:
        why = "lower because its formula runs low when classes overlap, so a model can beat it"
    elif imbalance_ratio(classes.counts) >= RARE_RATIO:
        why = "higher because its formula ignores class shares, and a rare class costs kappa"
    elif len(classes) > 2:
        why = "higher because it takes the classes in pairs, and a model faces them all at once"
    else:
        why = (
            "higher because it rewards rows that are very easy, which a model gets right only once"
        )
    return f"The Crow-Watts limit is {why}. Plan on the attainable kappa."
