"""One rule for the spellings of a class, and of a feature's level."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from pandas_imbx._intake.cells import BYTES, FLAGS

_LONGEST_CODE = 4  # letters; "iPhone" is a name


def spelling_of(label: Any, keeps_case: bool = False) -> str:
    """A key that is equal for two spellings of one value. "01", "1.10" and "A*" are their own.

    >>> {spelling_of(label) for label in (1, "1.0", " 1", True, "TRUE")}
    {'1'}
    >>> {spelling_of(label) for label in ("no show", "No_Show ", "'no-show'", "no show.")}
    {'no show'}
    """
    text = unicodedata.normalize("NFKC", BYTES.sub(r"\1", str(label)))
    text = " ".join("".join(c for c in text if unicodedata.category(c) != "Cf").split())
    text = re.sub(r"^(['\"])(.+)\1$", r"\2", text)
    text = re.sub(r"^(-?\d+)(\.0+|,0)$|(?<=[^.,;])[.,;]$", r"\1", text)
    text = re.sub(r"(?<=[^\W\d])[-_ ]+(?=[^\W\d])", " ", text)
    return str(FLAGS.get(text.lower(), text if keeps_case else text.casefold()))


def commonest_spellings(by_size: Sequence[Any]) -> dict[Any, Any]:
    """From each of these values, the commonest first, to the first that it respells.

    Nothing is merged in a way that would leave one value.
    """
    for keeps_case in (True,) if _case_counts(by_size) else (False, True):
        commonest: dict[str, Any] = {}
        merged = {v: commonest.setdefault(spelling_of(v, keeps_case), v) for v in by_size}
        if len(commonest) > 1:
            return merged
    return {value: value for value in by_size}


def _case_counts(values: Iterable[Any]) -> bool:
    """Whether capitals tell some of these apart, as they do codes such as "hid" and "hId".

    A word is written in lower case, in capitals or in title case. Genotypes repeat one letter.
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
        self._positions = {}
        for keeps_case in (True,) if _case_counts(known) else (True, False):
            keys = [spelling_of(value, keeps_case) for value in known]
            n_alike = Counter(keys)
            self._positions[keeps_case] = {k: j for j, k in enumerate(keys) if n_alike[k] == 1}

    def position(self, cell: Any) -> int:
        """Among the known values, or -1."""
        for keeps_case, positions in self._positions.items():
            if (key := spelling_of(cell, keeps_case)) in positions:
                return positions[key]
        return -1
