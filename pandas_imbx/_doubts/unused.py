"""Finds columns that were left out although they may hold signal."""

from typing import Any

import pandas as pd

from pandas_imbx._intake.step4_columns import IDENTIFIER
from pandas_imbx._intake.table import Table


def unused_columns(table: Table) -> dict[Any, str]:
    """Each with the reason."""
    columns = table.columns
    matters = pd.notna(columns.skipped) & (columns.skipped != IDENTIFIER)
    matters[columns.text] = False
    unused = dict(zip(columns.names[matters], columns.skipped[matters], strict=True))
    return unused | dict.fromkeys(table.source.candidates.like_predicted, "equal to predicted")
