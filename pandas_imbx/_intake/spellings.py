"""Decides which labels, or which levels of a feature, are spellings of one value.

"No show", "no_show" and "NO SHOW " are three *spellings*, and each *respells* the others. They are
found by reducing every value to a standard spelling. Case is ignored, unless the column holds
codes that differ by nothing else.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from pandas_imbx._intake.cells import BYTES, FLAGS

# Oddly cased text of up to so many characters is a code, such as "hId". Longer text is a name, such
# as "iPhone". This is a judgement.
_LONGEST_CODE = 4


def spelling_of(label: Any, keeps_case: bool = False) -> str:
    """Reduces a value to its standard spelling, which all the spellings of that value share.

    "01", "1.10" and "A*" stay apart from "1", "1.1" and "A", since they may be different codes.

    >>> {spelling_of(label) for label in (1, "1.0", " 1", True, "TRUE")}
    {'1'}
    >>> {spelling_of(label) for label in ("no show", "No_Show ", "'no-show'", "no show.")}
    {'no show'}
    """
    # Unwrap b'...', and unify characters that Unicode holds equivalent, such as full-width ones.
    text = unicodedata.normalize("NFKC", BYTES.sub(r"\1", str(label)))
    # Drop invisible formatting characters and surplus spaces, and then any enclosing quotes.
    text = " ".join("".join(c for c in text if unicodedata.category(c) != "Cf").split())
    text = re.sub(r"^(['\"])(.+)\1$", r"\2", text)
    # Drop the ".0" of a whole number, or a single closing point, comma or semicolon.
    text = re.sub(r"^(-?\d+)(\.0+|,0)$|(?<=[^.,;])[.,;]$", r"\1", text)
    # Hyphens and underscores between words become one space.
    text = re.sub(r"(?<=[^\W\d])[-_ ]+(?=[^\W\d])", " ", text)
    return str(FLAGS.get(text.lower(), text if keeps_case else text.casefold()))


def commonest_spellings(by_size: Sequence[Any]) -> dict[Any, Any]:
    """Maps each value to the commonest of its spellings. ``by_size`` has the commonest value first.

    If ignoring case would leave only one value, case is kept. If that too would, nothing is merged.
    """
    for keeps_case in (True,) if _case_counts(by_size) else (False, True):
        commonest: dict[str, Any] = {}
        merged = {v: commonest.setdefault(spelling_of(v, keeps_case), v) for v in by_size}
        if len(commonest) > 1:
            return merged
    return {value: value for value in by_size}


def _case_counts(values: Iterable[Any]) -> bool:
    """Whether capitals tell some of these values apart, as they do the codes "hid" and "hId".

    Values that differ only by case are one word if each is in lower case, capitals or title case.
    The exception is a letter that is written twice, as in the genotypes "AA", "Aa" and "aa".
    """
    twins = defaultdict(set)
    for value in values:
        twins[spelling_of(value)].add(spelling_of(value, keeps_case=True))
    for folded, spellings in twins.items():
        is_genotype = len(folded) == 2 and folded[0] == folded[1]
        n_irregular = sum(not _is_cased_as_words(spelling) for spelling in spellings)
        # A name such as "McDonald" is irregular too, and is respelt in capitals all the same.
        is_code = n_irregular > 1 or (n_irregular == 1 and len(folded) <= _LONGEST_CODE)
        if len(spellings) > 1 and (is_genotype or is_code):
            return True
    return False


def _is_cased_as_words(text: str) -> bool:
    return all(word in (word.lower(), word.upper(), word.title()) for word in text.split())


class Spellings:
    """Finds the one known value that a later cell respells."""

    def __init__(self, known: Sequence[Any]) -> None:
        # For each way to treat case, strictest first: from a standard spelling to the position of
        # the known value that has it. A spelling that several of them share is left out.
        self._positions = {}
        for keeps_case in (True,) if _case_counts(known) else (True, False):
            spellings = [spelling_of(value, keeps_case) for value in known]
            n_alike = Counter(spellings)
            self._positions[keeps_case] = {
                spelling: j for j, spelling in enumerate(spellings) if n_alike[spelling] == 1
            }

    def position(self, cell: Any) -> int:
        """The position of the known value that the cell respells, or -1 if not exactly one fits."""
        for keeps_case, positions in self._positions.items():
            if (spelling := spelling_of(cell, keeps_case)) in positions:
                return positions[spelling]
        return -1
