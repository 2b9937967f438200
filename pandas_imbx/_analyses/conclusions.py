"""The conclusions that a report draws, in plain sentences."""

import pandas as pd

from pandas_imbx._analyses.attainable import AttainableKappa
from pandas_imbx._analyses.bound import RARE_RATIO, KappaBound
from pandas_imbx._display.blocks import percent
from pandas_imbx._errors import counted, listing, quote
from pandas_imbx._intake.labels import Classes
from pandas_imbx._intake.sample import SMALL_CLASS, Sample
from pandas_imbx._intake.table import Table
from pandas_imbx._stats.balance import imbalance_ratio

_NOTABLE_GAP = 0.05


def opening(table: Table, sample: Sample | None, attainable: AttainableKappa | None) -> str:
    sentences = [_imbalance(table.classes), _outlook(attainable), _watch(table, sample)]
    return " ".join(filter(None, sentences))


def _imbalance(classes: Classes) -> str:
    ratio, rarest = imbalance_ratio(classes.counts), int(classes.counts.argmin())
    degrees = {1.5: "about balanced", RARE_RATIO: "mildly imbalanced", 20: "imbalanced"}
    degree = next((word for top, word in degrees.items() if ratio < top), "severely imbalanced")
    n_rows, label = classes.counts.sum(), quote(classes.labels[rarest])
    return (
        f"The {len(classes):,} classes are {degree}: the smallest, class {label}, has "
        f"{percent(classes.counts[rarest] / n_rows)} of the {n_rows:,} rows, and the largest "
        f"has {ratio:,.1f} times as many."
    )


def _outlook(attainable: AttainableKappa | None) -> str:
    if attainable is None:
        return "The attainable kappa could not be estimated; the notes say why."
    return (
        f"The best classifier should reach a Cohen's kappa of about {attainable.kappa:.2f} "
        f"({attainable.ci.low:.2f} to {attainable.ci.high:.2f}), which is {attainable.rating}."
    )


def _watch(table: Table, sample: Sample | None) -> str:
    n_skipped = int(pd.notna(table.columns.skipped).sum())
    concerns = {
        f"a possible leak in {listing(sample.leaks if sample else [])}": sample and sample.leaks,
        "rows that are not independent": sample and sample.may_be_dependent,
        "a small class": table.classes.counts.min() < SMALL_CLASS,
        "rows without a label": table.n_unlabelled,
        "labels that look alike": table.classes.twins,
        counted(n_skipped, "skipped column"): n_skipped,
    }
    found = [concern for concern, applies in concerns.items() if applies]
    return f"Watch out for {listing(found, str, len(found))}; see the notes." if found else ""


def advice(bound: KappaBound, attainable: AttainableKappa, classes: Classes) -> str:
    """Why the two estimates differ and which to plan on; empty if they agree."""
    gap = bound.kappa - attainable.kappa
    if abs(gap) < _NOTABLE_GAP:
        return ""
    if gap < 0 and attainable.kappa > 0.8:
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
