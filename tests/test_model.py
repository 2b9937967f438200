"""Splits, and the out-of-fold probabilities made over them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from studies import studied
from tables import as_rows, gaussians

from pandas_imbx import ImbxWarning
from pandas_imbx._divergence.terms import divergence_terms
from pandas_imbx._model.logistic import fit_logistic
from pandas_imbx._model.out_of_fold import out_of_fold
from pandas_imbx._model.splits import Scheme, Split, inner_splits, random_splits
from pandas_imbx._model.structure import Encoded
from pandas_imbx._options import Neighbours
from pandas_imbx._parallel import in_sequence
from pandas_imbx._scores.rules import kappa_rule


@given(st.integers(0, 2**32), st.integers(2, 4))
def test_folds_test_each_row_once_and_keep_units_whole(seed, n_classes):
    rng = np.random.default_rng(seed)
    rows = replace(as_rows(np.arange(200) % n_classes), units=rng.integers(60, size=200))
    outer = random_splits(rows, rng)
    inner = inner_splits(rows, outer[0].train, rng)
    for splits, members in [(outer, np.arange(200)), (inner, outer[0].train)]:
        assert sorted(np.concatenate([split.test for split in splits])) == members.tolist()
        for train, test in splits:
            assert sorted([*train, *test]) == members.tolist()
            assert not set(rows.units[train]) & set(rows.units[test])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_logistic_regression_matches_scikit_learn(rng, n_classes):
    y = np.arange(300) % n_classes
    x = rng.normal(y[:, None], 2, (300, 4))
    expected = LogisticRegression(C=1 / 20, tol=1e-8).fit(x, y).predict_proba(x)
    assert softmax(fit_logistic(x, y, 20).logits(x), axis=1) == approx(expected, abs=2e-3)


@pytest.fixture(scope="module")
def table():
    """One number and one column of many levels, both with signal."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    x = np.column_stack([rng.normal(y), rng.integers(30, size=600) + 6 * y])
    return Encoded.of(x, np.array([False, True]), {}), as_rows(y)


def flipped(rows, start):
    return replace(rows, y=np.where(np.arange(len(rows)) < start, rows.y, 1 - rows.y))


def test_only_training_labels_reach_a_prediction_or_its_rule(table):
    """Rows 300 to 399 are in neither side of the split, and the rest from there on are tested."""
    design, rows = table
    split = Split(np.arange(300), np.arange(400, 600))
    warm_up = inner_splits(rows, split.train, np.random.default_rng(0))
    first, second = (
        out_of_fold(design, r, Scheme([split], warm_up), np.random.default_rng(0), in_sequence)
        for r in (rows, flipped(rows, 300))
    )
    assert first.positions.tolist() == split.test.tolist()
    np.testing.assert_array_equal(first.probabilities, second.probabilities)
    np.testing.assert_array_equal(kappa_rule(first), kappa_rule(second))
    assert (kappa_rule(first) == first.y).mean() > 0.65


def test_divergences_use_only_the_rows_of_a_split(table):
    design, rows = table
    splits = [Split(np.arange(300), np.arange(300, 400))]
    first, second = (
        divergence_terms(design, r, splits, Neighbours(), np.random.default_rng(0), in_sequence)
        for r in (rows, flipped(rows, 400))
    )
    assert first.rows.positions.tolist() == list(range(300, 400))
    np.testing.assert_array_equal(first.bits, second.bits)


def test_a_sampled_row_knows_its_position_in_the_frame(rng):
    frame = gaussians(rng, (300, 100), 1)
    frame["y"] = frame["y"].where(frame.index % 7 > 0)
    with pytest.warns(ImbxWarning, match="Dropped"):
        sample = studied(frame, max_rows=150).sample
    assert frame["x0"].iloc[sample.rows.positions].tolist() == sample.features.x[:, 0].tolist()
