"""The features of some rows as one array, whatever dtypes the frame had."""

from dataclasses import dataclass, field
from typing import Any

from pandas_imbx._typing import Array


@dataclass(frozen=True)
class Features:
    x: Array  # (rows, features), stored by column; levels are codes, with -1 for missing
    is_nominal: Array
    # For each feature of free text, a sparse matrix that counts each row's terms.
    terms: dict[int, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Array) -> "Features":
        terms = {feature: counts[rows] for feature, counts in self.terms.items()}
        return Features(self.x.T.take(rows, axis=1).T, self.is_nominal, terms)
