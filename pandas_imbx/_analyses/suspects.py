"""Which labels do the features argue against?"""

import numpy as np
import pandas as pd

from pandas_imbx._analyses.doubts import warn_of_doubts
from pandas_imbx._analyses.fitting import predict_out_of_fold
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._analyses.sampling import draw_sample
from pandas_imbx._errors import warn


def suspect_labels(reading: Reading) -> pd.DataFrame:
    (sample, drawn), oof = draw_sample(reading), predict_out_of_fold(reading)
    rows, n_rows = sample.drawn, reading.classes.counts.sum()
    warn_of_doubts(reading)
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
    labels = reading.classes.index("class")
    if len(oof) < len(rows):  # Only objects can be missing whatever the labels' type.
        labels = pd.Index([*labels, None], dtype=object, tupleize_cols=False)
    columns = {
        "label": reading.classes.index("class")[rows.y],
        "likeliest": labels[likeliest],
        "probability": probability,
    }
    return pd.DataFrame(columns, drawn.index).iloc[np.argsort(probability, kind="stable")]
