"""Type aliases shared by the package."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

#: A column label, a Series aligned on the index, or one value for each row.
Vector: TypeAlias = "Hashable | pd.Series | Array | Sequence[Any]"
Probabilities: TypeAlias = "Vector | pd.DataFrame"
#: One column label or several.
Names: TypeAlias = Hashable | Iterable[Hashable] | None
Seed: TypeAlias = "int | np.random.Generator | None"

Distance: TypeAlias = Literal[
    "euclidean", "chebyshev", "kl", "hellinger", "total_variation", "chi_square"
]
Count: TypeAlias = Literal["discriminative", "all"]
OnFail: TypeAlias = Literal["raise", "warn"]
Verdict: TypeAlias = Literal["above the ceiling", "room to improve", "no clear gap"]
DoubtKind: TypeAlias = Literal["order", "subjects", "copies", "leak", "unused"]
Score: TypeAlias = Literal[
    "kappa",
    "mcc",
    "f1",
    "balanced_accuracy",
    "roc_auc",
    "average_precision",
    "log_loss",
    "quadratic_kappa",
]
RowsVerdict: TypeAlias = Literal[
    "more rows should help", "more rows will add little", "too few rows to tell"
]
RemedyVerdict: TypeAlias = Literal[
    "class_weights", "undersample", "oversample", "smote", "move the threshold", "nothing to do"
]
Grow: TypeAlias = Literal["all", "rare"]
Estimators: TypeAlias = Mapping[Hashable, Any]
