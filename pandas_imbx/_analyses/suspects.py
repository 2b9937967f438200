"""Which labels do the features argue against?"""

from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._analyses.study import Study
from pandas_imbx._errors import warn


def suspect_labels(study: Study, positive: Any) -> pd.DataFrame:
    study.classes.positive(positive)  # No column depends on it, but a wrong one is a mistake.
    oof, rows, n_rows = study.out_of_fold, study.sample.drawn, study.classes.counts.sum()
    study.warn_of_doubts()
    if len(rows) < n_rows:
        warn(
            f"suspect_labels covers {len(rows):,} of the {n_rows:,} labelled rows. Raise max_rows "
            "to cover them all."
        )
    if len(oof) < len(rows):
        warn(
            f"With time=, the earliest {len(rows) - len(oof):,} rows only train. They come last, "
            "without a probability."
        )
    scored = np.searchsorted(rows.positions, oof.positions)
    probability, likeliest = np.full(len(rows), np.nan), np.full(len(rows), -1)
    probability[scored] = oof.probabilities[np.arange(len(oof)), oof.y]
    likeliest[scored] = oof.probabilities.argmax(axis=1)
    labels = study.classes.index("class")
    if len(oof) < len(rows):  # Only objects can be missing whatever the labels' type.
        labels = pd.Index([*labels, None], dtype=object, tupleize_cols=False)
    columns = {
        "label": study.classes.index("class")[rows.y],
        "likeliest": labels[likeliest],
        "probability": probability,
    }
    table = pd.DataFrame(columns, study.drawn_for(rows).index)
    return table.sort_values("probability", kind="stable")
