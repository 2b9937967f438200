"""Finds columns that may say which rows belong to one subject."""

from typing import Any

import numpy as np

from pandas_imbx._intake.identifiers import named_like_ids
from pandas_imbx._typing import Array

_FEWEST_SUBJECTS = 20


def repeated_keys(x: Array, names: list[Any]) -> list[Any]:
    """Features named like an identifier, with many values that each occur a few times."""
    whole = (j for j in named_like_ids(names) if (x[:, j] % 1 == 0).all())
    return [names[j] for j in whole if _FEWEST_SUBJECTS <= len(np.unique(x[:, j])) < len(x)]
