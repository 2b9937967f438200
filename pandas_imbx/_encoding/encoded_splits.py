"""Encodes both sides of each split, with an encoder that has seen only the training side."""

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

# With no swaps trees recall the rows, and with all the rows are unlike any real ones. From 0.2 to
# 0.5 did equally well on simulated and public tables; benchmarks/service.py measures the outcome.
_SWAPPED = 0.3
_MIN_ROWS, _SHARE_OF_TEST_ROWS = 500, 0.25


@dataclass(frozen=True)
class EncodedSplit:
    """One split's design matrices, by an encoder that has seen only its training rows."""

    encoder: Encoder
    train: Screened
    rows: Rows  # the training rows
    test: DesignMatrix  # the test rows, and then any reference rows
    seed: int
    n_tested: int

    def without(self, is_dropped: Array) -> "EncodedSplit":
        """With these columns of the design hidden from the learners, and no reference rows."""
        train = self.train._replace(screen=self.train.screen.without(is_dropped))
        return replace(self, train=train, test=self.test.head(self.n_tested))


def encode_split(
    sample: Sample, split: Split, rng: np.random.Generator, reference: Features | None = None
) -> EncodedSplit:
    train = sample.rows.uniformly_sampled(split.train)
    encoder = Encoder()
    rows = sample.rows.take(train)
    unsampled = sample.counts_for(split)
    screened = encoder.fit_transform(sample.features.take(train), rows, unsampled, rng)
    scored = sample.features.take(split.test)
    if reference is not None:
        scored = scored.followed_by(reference)
    seed = int(rng.integers(2**31))
    return EncodedSplit(encoder, screened, rows, encoder.transform(scored), seed, len(split.test))


def encode_splits(
    sample: Sample,
    splits: Sequence[Split],
    rng: np.random.Generator,
    run: Runner,
    references: Sequence[Features] = (),
) -> list[EncodedSplit]:
    """Encodes each split. ``references`` are scored too, and go with the last splits."""
    padded = [None] * (len(splits) - len(references)) + list(references)
    arguments = zip(splits, rng.spawn(len(splits)), padded, strict=True)
    return run([partial(encode_split, sample, *of_split) for of_split in arguments])


def encode_whole_sample(sample: Sample, rng: np.random.Generator) -> EncodedSplit:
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
    """Some made-up rows for each of these splits."""
    references = []
    for split in splits:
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
