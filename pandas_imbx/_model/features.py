"""The features of some rows as one array, whatever dtypes the frame had."""

from dataclasses import dataclass, replace

from pandas_imbx._typing import Array


@dataclass(frozen=True)
class Features:
    x: Array  # (rows, features), stored by column; levels are codes, with -1 for missing
    is_nominal: Array

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Array) -> "Features":
        return replace(self, x=self.x.T.take(rows, axis=1).T)
