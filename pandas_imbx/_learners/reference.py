"""Made-up rows, on which the scores of a split's learners are matched with the final model's.

Two fits differ in the offset and spread of their scores, so a threshold from one does not suit the
other. It carries over as the share of these rows that it flags. They are a split's training rows,
which both fits have seen, with some cells swapped so that neither knows them by heart.
"""

from typing import NamedTuple

import numpy as np

from pandas_imbx._cache import cached
from pandas_imbx._numerics import Array
from pandas_imbx._sample.reading import Reading, draw_sample, split_sample
from pandas_imbx._sample.rows import Features, with_text

# With no swaps trees recall the rows, and with all the rows are unlike any real ones. From 0.2 to
# 0.5 did equally well on simulated and public tables; benchmarks/service.py measures the outcome.
_SWAPPED = 0.3
_MIN_ROWS, _SHARE_OF_TEST_ROWS = 500, 0.25


class Reference(NamedTuple):
    features: Features
    sources: Array  # (rows, features): the row of the sample that each cell is from


@cached
def reference_rows(reading: Reading) -> list[Reference]:
    """For each split that is scored. There are none where no threshold can be asked for.

    Nor are there with groups: each fit knows its own subjects by a single cell, swapped or not.
    """
    has_groups = reading.table.vectors.groups is not None
    if len(reading.classes) > 2 or reading.train is not None or has_groups:
        return []
    sample = draw_sample(reading).sample
    rng = reading.estimation.stream("reference")
    references = []
    for split in split_sample(reading).splits:
        n_rows = max(_MIN_ROWS, int(_SHARE_OF_TEST_ROWS * len(split.test)))
        rows = sample.rows.subsample(sample.rows.uniformly_sampled(split.train), n_rows, rng)
        references.append(_with_swaps(sample.features, rows, rng))
    return references


def _with_swaps(features: Features, rows: Array, rng: np.random.Generator) -> Reference:
    shape = (features.x.shape[1], len(rows))
    sources = np.where(rng.random(shape) < _SWAPPED, rng.choice(rows, shape), rows)
    x = np.take_along_axis(features.x.T, sources, axis=1).T

    terms = {}
    for feature, counts in features.terms.items():  # A text keeps its length, and swaps words.
        swapped = counts[rows]
        moves = np.flatnonzero(rng.random(swapped.nnz) < _SWAPPED)
        swapped.indices[moves] = rng.permutation(swapped.indices[moves])
        terms[feature] = swapped.tocoo().tocsr()  # adds up the terms that now repeat
        sources[feature] = rows
    return Reference(with_text(x, features.is_nominal, terms), sources.T)
