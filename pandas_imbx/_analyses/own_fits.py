"""Fits the user's estimators on a reading's splits."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._analyses.reading import Reading, once
from pandas_imbx._analyses.sampling import draw_sample, training_rows
from pandas_imbx._errors import listing
from pandas_imbx._intake.step5_draw import Drawn
from pandas_imbx._intake.step5_raw import RawRows, read_raw
from pandas_imbx._intake.table import Table
from pandas_imbx._model.estimators import OwnEstimator, weight_parameter
from pandas_imbx._model.sample import Sample
from pandas_imbx._model.splits import Split
from pandas_imbx._parallel import in_turn
from pandas_imbx._typing import Array


@once
def raw_features(reading: Reading) -> pd.DataFrame:
    """The drawn rows of the feature columns, under their own names and dtypes."""

    def read(table: Table, drawn: Drawn) -> RawRows:
        job = partial(
            read_raw,
            columns=reading.table.columns.learned(),
            positions=drawn.positions,
            first_rows=table.first_rows,
        )
        rows: RawRows = table.gather({0: job})[0]
        return rows

    raw = read(reading.table, draw_sample(reading).drawn)
    if reading.train and (trained := training_rows(reading)):
        raw = read(reading.train, trained).merge(raw)
    return raw.frame


def drawn_sides(sample: Sample, split: Split) -> tuple[Array, Array]:
    """A split among the drawn rows: all that train, copies too, and one for each test row."""
    train = sample.drawn.typical(sample.places_drawn_for(split.train))
    return train, np.unique(sample.stand_in, return_index=True)[1][split.test]


def fit_own(reading: Reading, name: Hashable, train: Array) -> OwnEstimator:
    """One of ``learners=``, on these drawn rows."""
    rows = draw_sample(reading).sample.drawn.take(train)
    unfitted = OwnEstimator(name, reading.learners[name], reading.classes)
    return unfitted.fit(raw_features(reading).take(train), rows.y, rows.sample_weight)


def score_own(reading: Reading, splits: Sequence[Split]) -> list[Array]:
    """For each of ``learners=``, its scores for one split after another."""
    sample = draw_sample(reading).sample

    def fit_and_score(name: Hashable, split: Split) -> Array:
        train, test = drawn_sides(sample, split)
        return fit_own(reading, name, train).logits(raw_features(reading).take(test))

    by_learner = []
    for name in reading.learners:
        with in_turn(str(name), reading.estimation.progress) as run:
            by_learner.append(np.vstack(run([partial(fit_and_score, name, s) for s in splits])))
    return by_learner


def unweighted(reading: Reading, estimators: Mapping[Hashable, Any]) -> list[str]:
    """A note on those that cannot be told of the weights."""
    names = [name for name in estimators if weight_parameter(estimators[name]) is None]
    if not (names and reading.classes.weighings):
        return []
    return [
        f"Fitted {listing(names)} without the weights, for want of a sample_weight argument. The "
        "scores are still weighted."
    ]
