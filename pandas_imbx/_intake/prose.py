"""What counts as a word of free text, in any script."""

import re
from typing import Any

import numpy as np

from pandas_imbx._typing import Array

MOST_CHARACTERS = 5_000  # of a cell, which is about two pages
_COUNTED_CHARACTERS = 200  # so that one vast cell cannot make a column look like prose

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = (
    r"\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
    r"\U00020000-\U0002ffff"
)
_MARKS = (
    r"!-/:-@\[-`{-\x7f\u2000-\u206f\u3000-\u303f\uff01-\uff0f\U0001f300-\U0001faff"  # and emoji
)
_BETWEEN = r"\s\ud800-\udfff"
#: A word, or else one character. scikit-learn's own pattern would drop punctuation, which often
#: tells who wrote a text, and would cut the words of Indian scripts at every vowel sign.
TOKEN = rf"[^{_UNSPACED}{_MARKS}{_BETWEEN}]+|[^{_BETWEEN}]"
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")


def count_words(cell: str) -> float:
    """Where there are no spaces, a word is taken to have two characters.

    >>> count_words("It broke after a week"), count_words("\u4e00\u5468\u5c31\u574f")
    (5.0, 2.0)
    """
    start = cell[:_COUNTED_CHARACTERS]
    unspaced = 0 if start.isascii() else len(_UNSPACED_CHARACTER.findall(start))
    return float(max(len(start.split()), unspaced / 2))


def shortened(levels: list[Any]) -> Array:
    """The start of each level's text, and then None for a missing cell.

    One character beyond the limit is kept, which shows that the cell was longer.
    """
    return np.array([*(str(level)[: MOST_CHARACTERS + 1] for level in levels), None], object)
