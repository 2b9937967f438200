"""Each row's out-of-fold probabilities, and the labels that they argue against.

Both calls cover only the drawn rows, and warn if those are not the whole table.
"""

import numpy as np
import pandas as pd

from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._errors import warn
from pandas_imbx._learners.blend import OutOfFold

# If one class's chance of being drawn is over this many times another's, the sample's class shares
# are not the table's. It is a judgement.
_OTHER_SHARES = 1.1


def out_of_fold(analysis: Analysis) -> pd.DataFrame:
    """The blend's probabilities, as a (scored rows, classes) frame with the rows' own index."""
    drawn = analysis.draw.drawn
    oof = analysis.out_of_fold
    analysis.warn_of_doubts()
    chances = np.bincount(drawn.y) / analysis.classes.counts
    if chances.max() > _OTHER_SHARES * chances.min() or oof.is_importance_sampled is not None:
        warn(
            "The table is above max_rows, so these rows are a sample with other class shares than "
            "its own. Precision, calibration and the like would come out wrong on them. Raise "
            "max_rows to cover every row."
        )
    elif chances.min() < 1 and analysis.table.vectors.counts is None:
        warn(f"The probabilities cover a sample of {len(drawn.y):,} rows. Raise max_rows for all.")
    by_row = _by_position(oof)
    index = drawn.at(by_row.index.to_numpy()).index
    return pd.DataFrame(by_row.to_numpy(), index, analysis.classes.index("class"))


def _by_position(oof: OutOfFold) -> pd.DataFrame:
    """The (rows, classes) probabilities, indexed by each row's position in the frame.

    With counts, the cases of one row are scored in several folds, and the row gets their mean.
    """
    return pd.DataFrame(oof.probabilities).groupby(oof.positions).mean()


def suspect_labels(analysis: Analysis) -> pd.DataFrame:
    """The drawn rows, from the least to the most probable label.

    The frame has the rows' own index. ``label`` is the given class, ``probability`` is its
    out-of-fold probability, and ``likeliest`` is the class with the highest. Rows that only train
    come last, with no probability and no likeliest class.
    """
    sample, drawn, _ = analysis.draw
    oof = analysis.out_of_fold
    rows = sample.drawn
    n_rows = analysis.table.survey.n_rows
    analysis.warn_of_doubts()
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
    # With counts, a row of the frame is drawn once for each case, and is listed only once.
    positions, firsts = np.unique(rows.positions, return_index=True)
    by_row = _by_position(oof).reindex(positions)
    y = rows.y[firsts]
    probabilities = by_row.to_numpy()
    probability = probabilities[np.arange(len(y)), y]
    # A row that was not scored gets -1, which picks the None that is put after the labels.
    likeliest = np.where(np.isnan(probability), -1, probabilities.argmax(axis=1))
    labels = analysis.classes.index("class")
    if len(oof) < len(rows):  # Only objects can be missing whatever the labels' type.
        labels = pd.Index([*labels, None], dtype=object, tupleize_cols=False)
    columns = {
        "label": analysis.classes.index("class")[y],
        "likeliest": labels[likeliest],
        "probability": probability,
    }
    return pd.DataFrame(columns, drawn.index[firsts]).iloc[np.argsort(probability, kind="stable")]
