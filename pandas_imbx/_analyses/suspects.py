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
    rows, n_rows = sample.drawn, reading.table.survey.n_rows
    warn_of_doubts(reading)
    if (n_covered := len(np.unique(rows.positions))) < n_rows:
        warn(
            f"suspect_labels covers {n_covered:,} of the {n_rows:,} labelled rows. Raise max_rows "
            "to cover them all."
        )
    if len(oof) < len(rows):
        warn(
            f"With time=, the earliest {len(rows) - len(oof):,} rows only train. They come last, "
            "without a probability."
        )
    # With counts, the cases of one row are scored in several folds.
    positions, firsts = np.unique(rows.positions, return_index=True)
    by_row = pd.DataFrame(oof.probabilities).groupby(oof.positions).mean().reindex(positions)
    y, probabilities = rows.y[firsts], by_row.to_numpy()
    probability = probabilities[np.arange(len(y)), y]
    likeliest = np.where(np.isnan(probability), -1, probabilities.argmax(axis=1))
    labels = reading.classes.index("class")
    if len(oof) < len(rows):  # Only objects can be missing whatever the labels' type.
        labels = pd.Index([*labels, None], dtype=object, tupleize_cols=False)
    columns = {
        "label": reading.classes.index("class")[y],
        "likeliest": labels[likeliest],
        "probability": probability,
    }
    return pd.DataFrame(columns, drawn.index[firsts]).iloc[np.argsort(probability, kind="stable")]
