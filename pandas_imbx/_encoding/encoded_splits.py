"""Encodes both sides of each split, with an encoder that has seen only the training side.

It also makes *reference rows*: made-up rows that are scored along with a split's test rows, so that
a threshold can be carried over to the final model. ``Reference`` says how.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pandas_imbx._encoding.design_matrix import DesignMatrix
from pandas_imbx._encoding.screening import Screened
from pandas_imbx._encoding.search import Encoder
from pandas_imbx._numerics import Array
from pandas_imbx._parallel import Runner
from pandas_imbx._sample.rows import Features, Rows, with_text
from pandas_imbx._sample.sample import Sample
from pandas_imbx._sample.splits import Split

# The share of a reference row's cells that are swapped. With none, trees recall the rows; with all,
# the rows are unlike any real ones. It was set on simulated and public tables, where the exact
# share matters little, and benchmarks/service.py measures the outcome.
_SWAPPED = 0.3
# A split gets the larger of two numbers of reference rows, if it trains on so many: a judgement.
_MIN_ROWS = 500
_SHARE_OF_TEST_ROWS = 0.25  # reference rows for each of its test rows


@dataclass(frozen=True)
class EncodedSplit:
    """One split's design matrices, by an encoder that has seen only its training rows."""

    encoder: Encoder
    train: Screened  # the training rows' design, and the ranking of its columns
    rows: Rows  # the training rows
    test: DesignMatrix  # the test rows, and then any reference rows
    seed: int  # for the learners that are fitted to this split
    n_tested: int  # how many rows of ``test`` are test rows

    def without(self, is_dropped: Array) -> "EncodedSplit":
        """Hide the columns of a (columns,) mask from the learners, and drop the reference rows."""
        train = self.train._replace(screen=self.train.screen.without(is_dropped))
        return replace(self, train=train, test=self.test.head(self.n_tested))


def encode_split(
    sample: Sample, split: Split, rng: np.random.Generator, reference: Features | None = None
) -> EncodedSplit:
    """Fit an encoder to a split's training rows, and encode its test and any reference rows.

    Rows that were drawn for being hard are left out of the training side.
    """
    train = sample.rows.uniformly_sampled(split.train)
    encoder = Encoder()
    rows = sample.rows.take(train)
    unsampled = sample.counts_for(split)
    screened = encoder.fit_transform(sample.features.take(train), rows, unsampled, rng)
    scored = sample.features.take(split.test)
    if reference is not None:
        scored = scored.followed_by(reference)
    seed = int(rng.integers(2**31))
    return EncodedSplit(
        encoder=encoder,
        train=screened,
        rows=rows,
        test=encoder.transform(scored),
        seed=seed,
        n_tested=len(split.test),
    )


def encode_splits(
    sample: Sample,
    splits: Sequence[Split],
    rng: np.random.Generator,
    run: Runner,
    references: Sequence[Features] = (),
) -> list[EncodedSplit]:
    """Encode each split, as one task of ``run`` with a separate stream of random numbers.

    ``references`` has reference rows for the last so many splits, since warm-up splits come first.
    """
    padded = [None] * (len(splits) - len(references)) + list(references)
    arguments = zip(splits, rng.spawn(len(splits)), padded, strict=True)
    return run([partial(encode_split, sample, *of_split) for of_split in arguments])


def encode_whole_sample(sample: Sample, rng: np.random.Generator) -> EncodedSplit:
    """Encode the sample as a split that trains on all its rows and tests none, for a model."""
    everything = Split(train=np.arange(len(sample.rows)), test=np.empty(0, np.intp))
    return encode_split(sample, everything, rng)


class Reference(NamedTuple):
    """Made-up rows, on which the scores of a split's learners are matched with the final model's.

    Two fits differ in the offset and spread of their scores, so a threshold from one does not suit
    the other. It carries over as the share of these rows that it flags. They are a split's training
    rows, which both fits have seen, with some cells swapped so that neither knows them by heart.
    """

    features: Features
    sources: Array  # (rows, features): the row of the sample that each cell is from


def reference_rows(
    sample: Sample, splits: Sequence[Split], rng: np.random.Generator
) -> list[Reference]:
    """Make the reference rows of each split, from a subsample of its training rows."""
    references = []
    for split in splits:
        n_rows = max(_MIN_ROWS, int(_SHARE_OF_TEST_ROWS * len(split.test)))
        rows = sample.rows.subsample(sample.rows.uniformly_sampled(split.train), n_rows, rng)
        references.append(_with_swaps(sample.features, rows, rng))
    return references


def _with_swaps(features: Features, rows: Array, rng: np.random.Generator) -> Reference:
    """Copy the rows at these indices with swap noise: some cells come from a random one of them."""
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
