"""Finds labels that may not be classes of their own, and says what to do about them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

from pandas_imbx._errors import counted, listing, quote
from pandas_imbx._intake.step3_classes import Classes
from pandas_imbx._intake.text import form_of, is_sentinel_like

_STRAY_SHARE = 0.02
# These can be true classes, so they count only when they are rare.
_MAYBE_STRAY = ("total", "subtotal", "grand total", "sum", "none", "nil")
# Unlike + - < > or #, these change no meaning.
_STRAY_MARKS = "\"'`\u2018\u2019\u201c\u201d.,;:!*()[] "
_MOST_MAPPED = 20
# A row with this share of its class can move the class's recall by as much. Under 100 rows, an
# interval for kappa is typically 0.2 wide.
_HEAVY_SHARE, _FEW_EFFECTIVE_ROWS = 0.1, 100
_FAR_FROM_EVEN = 5  # times what equal weights would give


def label_notes(classes: Classes, n_unlabelled: int, target_name: object) -> list[str]:
    notes = []
    if n_unlabelled:
        notes.append(
            f"Dropped {counted(n_unlabelled, 'row')} with a missing or blank label. "
            "To count them as a class, fill in the label."
        )
    if twins := twin_labels(classes):
        notes.append(
            "Labels that differ only by case, spaces, punctuation, type or the spelling of a "
            "number are kept as separate classes: "
            f"{listing(twins, lambda alike: ' / '.join(map(quote, alike[:5])))}. If they mean the "
            f"same, merge them with .astype(object).replace({_merging(twins, classes)})."
        )
    if strays := _strays(classes, target_name):
        notes.append(
            f"Counted {listing(strays)} as a class, though it looks like a total, a repeated "
            "header or a missing label. If so, drop its rows: it moves every figure."
        )
    return notes


def weight_notes(classes: Classes) -> list[str]:
    heavy, thin = [], []
    for label, weighing, n_rows, n_effective in zip(
        classes.labels, classes.weighings, classes.counts, classes.effective_sizes(), strict=False
    ):
        share = weighing.heaviest / weighing.total
        if share >= max(_HEAVY_SHARE, _FAR_FROM_EVEN / n_rows):
            heavy.append(f"{share:.0%} of the weight of class {quote(label)}")
        elif n_effective < min(_FEW_EFFECTIVE_ROWS, n_rows / _FAR_FROM_EVEN):
            thin.append(f"the {n_rows:,} rows of class {quote(label)} count as {n_effective:.0f}")
    findings = []
    if heavy:
        findings.append(f"One very heavy row holds {listing(heavy, str)}.")
    if thin:
        findings.append(f"Most of the weight sits in a few rows: {listing(thin, str)}.")
    remedy = "The figures then turn on a few rows. Check the weights, or cap them with .clip()."
    return [f"{finding} {remedy}" for finding in findings]


def twin_labels(classes: Classes) -> list[list[Any]]:
    return lookalike_sets(classes.labels, _meaning)


def by_case_and_spaces(value: Any) -> str:
    return " ".join(str(value).split()).casefold()


def lookalike_sets(values: Iterable[Any], key: Callable[[Any], Any]) -> list[list[Any]]:
    alike = defaultdict(list)
    for value in values:
        alike[key(value)].append(value)
    return [twins for twins in alike.values() if len(twins) > 1]


def _meaning(label: Any) -> Any:
    text = unicodedata.normalize("NFKC", re.sub(r"^b'(.*)'$", r"\1", str(label)))
    text = by_case_and_spaces("".join(c for c in text if unicodedata.category(c) != "Cf"))
    text = text.rstrip(_STRAY_MARKS).lstrip(_STRAY_MARKS.replace(".", "")) or text
    text = {"true": "1", "false": "0"}.get(text, text)
    if re.fullmatch(r"[-+]?[0-9]*[.,]?[0-9]+", text):
        return Decimal(text.replace(",", "."))
    return re.sub(r"(?<=[^\W\d])[-_ ]+(?=[^\W\d])", " ", text)


def _merging(twins: list[list[Any]], classes: Classes) -> dict[Any, Any]:
    """From each other spelling to the commonest."""
    sizes = dict(zip(classes.labels, classes.counts, strict=True))
    mapping: dict[Any, Any] = {}
    for alike in twins[:_MOST_MAPPED]:
        commonest = max(alike, key=lambda label: sizes[label])
        mapping |= {label: commonest for label in alike if label != commonest}
    return mapping


def _strays(classes: Classes, target_name: object) -> list[Any]:
    if len(classes) == 2:
        return []
    few = max(1, _STRAY_SHARE * classes.counts.sum())
    meanings = [_meaning(label) for label in classes.labels]
    numbers = [float(meaning) for meaning in meanings if isinstance(meaning, Decimal)]
    strays = []
    for label, meaning, size in zip(classes.labels, meanings, classes.counts, strict=True):
        if isinstance(meaning, Decimal):
            is_stray = _is_sentinel(float(meaning), numbers, size <= few)
        elif meaning in (*_MAYBE_STRAY, _meaning(target_name)) and label != "None":
            is_stray = size <= few
        else:
            is_stray = meaning == "nan" or form_of(meaning) == "placeholder"
        if is_stray:
            strays.append(label)
    return strays


def _is_sentinel(number: float, numbers: list[float], is_rare: bool) -> bool:
    others = [other for other in numbers if other != number]
    if not others:  # among words
        return is_sentinel_like(number)
    if number < 0 <= min(others):
        return is_rare or number != -max(others)  # -1, 0 and 1 make a scale.
    return is_sentinel_like(number) and abs(number) > 2 * max(map(abs, others))
