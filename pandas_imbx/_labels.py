"""Puts users' labels in an Index, whatever they are."""

from collections.abc import Hashable
from typing import Any

import pandas as pd


def label_index(labels: list[Any], name: Hashable) -> pd.Index:
    """A tuple stays one label."""
    index: pd.Index
    try:
        index = pd.Index(labels, name=name, tupleize_cols=False)
    except UnicodeEncodeError:  # Arrow's strings cannot hold a lone surrogate.
        index = pd.Index(labels, dtype=object, name=name, tupleize_cols=False)
    return index
