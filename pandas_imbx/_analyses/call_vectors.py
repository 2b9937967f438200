"""Reads a call's own vectors: by, predicted and probabilities."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pandas_imbx._analyses.reading import Reading
from pandas_imbx._analyses.sampling import draw_sample
from pandas_imbx._intake import step5_draw, step5_predictions
from pandas_imbx._intake.step5_draw import Drawn
from pandas_imbx._intake.step5_predictions import Outputs
from pandas_imbx._intake.table import Jobs, settle


class CallVectors(NamedTuple):
    drawn: Drawn  # on the sample's rows
    outputs: Outputs | None  # a model's, on every row


def read_vectors(reading: Reading) -> CallVectors:
    """They were drawn with the features, unless an earlier call of the study drew those."""
    drawn = draw_sample(reading).drawn
    if reading.source is reading.table.source:
        return CallVectors(drawn, reading.kept.get("outputs"))

    no_features = reading.source.candidates.take(np.empty(0, np.intp))
    table = settle(reading.source.with_candidates(no_features), will_sample=True)
    jobs = Jobs()
    jobs["drawn"] = partial(
        step5_draw.read_again,
        classes=table.classes,
        columns=table.columns,
        positions=drawn.positions,
        first_rows=table.first_rows,
    )
    if table.vectors.has_outputs():
        jobs["outputs"] = partial(step5_predictions.read_outputs, classes=table.classes)
    gathered = table.gather(jobs)
    return CallVectors(gathered["drawn"], gathered.get("outputs"))
