"""Splits, and the out-of-fold probabilities made over them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from studies import studied
from tables import as_rows, as_screened, gaussians

from pandas_imbx import ImbxWarning
from pandas_imbx._encoding.design_matrix import NumberEncoder
from pandas_imbx._encoding.encoded_splits import encode_split, encode_splits
from pandas_imbx._learners.blend import blend_scores
from pandas_imbx._learners.cross_validation import ladders
from pandas_imbx._learners.fitting import cross_validate
from pandas_imbx._limit.discriminants import FitAndTest, discriminants
from pandas_imbx._numerics import fit_logistic
from pandas_imbx._parallel import in_sequence
from pandas_imbx._sample.splits import Split, Splitter, from_folds, inner_folds, random_splits
from pandas_imbx._scores.kappa import kappa_rule


@given(st.integers(0, 2**32), st.integers(2, 4))
def test_folds_test_each_row_once_and_keep_units_whole(seed, n_classes):
    rng = np.random.default_rng(seed)
    rows = replace(as_rows(np.arange(200) % n_classes), clusters=rng.integers(60, size=200))
    outer = random_splits(rows, rng)
    inner = from_folds(outer[0].train, inner_folds(rows.take(outer[0].train), rng))
    for splits, members in [(outer, np.arange(200)), (inner, outer[0].train)]:
        assert sorted(np.concatenate([split.test for split in splits])) == members.tolist()
        for train, test in ((split.train, split.test) for split in splits):
            assert sorted([*train, *test]) == members.tolist()
            assert not set(rows.clusters[train]) & set(rows.clusters[test])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_logistic_regression_matches_scikit_learn(rng, n_classes):
    y = np.arange(300) % n_classes
    x = rng.normal(y[:, None], 2, (300, 4))
    expected = LogisticRegression(C=1 / 20, tol=1e-8).fit(x, y).predict_proba(x)
    assert softmax(fit_logistic(x, y, 20).logits(x), axis=1) == approx(expected, abs=2e-3)


def test_weighted_logistic_regression_matches_scikit_learn(rng):
    y, weights = np.arange(300) % 2, rng.lognormal(size=300)
    x = rng.normal(y[:, None], 2, (300, 4))
    expected = LogisticRegression(C=1 / 20, tol=1e-8).fit(x, y, weights).predict_proba(x)
    assert softmax(fit_logistic(x, y, 20, weights).logits(x), axis=1) == approx(expected, abs=2e-3)


@pytest.mark.parametrize("learner", [ladder[0] for ladder in ladders(0)], ids=lambda x: x.name)
def test_every_learner_follows_the_heavier_rows(rng, learner):
    """Three rows in five say the opposite of the others, and weigh next to nothing."""
    y, is_heavy = np.arange(1_000) % 2, np.arange(1_000) % 10 < 4
    looks_like = np.where(is_heavy, y, 1 - y)
    train = as_screened(rng.normal(2 * looks_like, 0.3).round()[:, None], y)
    fitted = replace(learner).fit(train, y, np.where(is_heavy, 2.47, 0.02))
    scores = fitted.decision_function(train.design)
    assert roc_auc_score(looks_like, scores[:, 1] - scores[:, 0]) > 0.9


def test_new_numbers_get_the_normal_scores_of_the_training_rows(rng):
    """The normal score of a lognormal value is its logarithm."""
    new = np.array([0.2, 1, 7, np.nan])
    (views,) = NumberEncoder.of(rng.lognormal(size=100_000)).transform(new)
    assert views.score == approx([*np.log(new[:3]), 0], abs=0.02)


def every_kind(rng, n_rows, signal=1):
    """A frame from which the search derives each kind of feature."""
    y = rng.integers(2, size=n_rows)
    sign, size = signal * (2 * y - 1), rng.lognormal(0, 2, n_rows)
    a, b, c = rng.normal(size=(3, n_rows))
    first, second = rng.integers(4, size=(2, n_rows))
    return pd.DataFrame(
        {
            "income": size,
            "debt": size * np.exp(0.02 * rng.normal(0.5 * sign)),
            "town": (2 * rng.integers(20, size=n_rows) + (rng.normal(0.35 * sign) > 0)).astype(str),
            "first": first.astype(str),
            "second": np.where(rng.normal(0.5 * sign) > 0.3, first, second).astype(str),
            "a": a,
            "b": np.where(rng.random(n_rows) < 0.05, np.nan, b),
            "c": np.abs(c) * np.sign(a * b * rng.normal(2 * sign)),
            "y": y,
        }
    ).astype({"town": "category", "first": "category", "second": "category"})


def sample_of(frame):
    return studied(frame).sample


def encoded(sample, splits):
    return encode_splits(sample, splits, np.random.default_rng(0), in_sequence)


def scores_of(sample, splits):
    learners = [learner for ladder in ladders(0) for learner in ladder[:2]]
    return cross_validate(learners, encoded(sample, splits), in_sequence)


def flipped(frame, start):
    return frame.assign(y=np.where(np.arange(len(frame)) < start, frame.y, 1 - frame.y))


@pytest.fixture(scope="module")
def frame():
    return every_kind(np.random.default_rng(0), 1_500)


def test_the_frame_of_these_tests_reaches_every_encoder(frame):
    (split,) = encoded(sample_of(frame), [Split(np.arange(1_000), np.arange(1_000, 1_500))])
    assert set(split.test.kinds) >= {"plain", "count", "codes", "pair", "quotient", "product"}


@settings(max_examples=4)
@given(seed=st.integers(0, 2**32))
def test_a_score_changes_neither_with_its_label_nor_with_the_other_test_rows(frame, seed):
    """Test rows come first, so that they also decide how the sample numbers its levels."""
    rng, train = np.random.default_rng(seed), np.arange(500, 1_500)
    kept, others = rng.integers(500), every_kind(rng, 500, signal=-1)
    others = others.assign(income=100 * others.income, a=others.a.mask(others.a > 1))
    changed = pd.concat([others, frame[500:]], ignore_index=True)
    changed.loc[kept] = flipped(frame, 0).loc[kept]
    among_all = scores_of(sample_of(frame), [Split(train, np.arange(500))])
    among_others = scores_of(sample_of(changed), [Split(train, np.arange(kept + 1))])
    assert among_others[:, kept] == approx(among_all[:, kept], abs=1e-6)


def test_only_training_labels_reach_a_prediction_or_its_rule(frame):
    """Rows 600 to 999 are in neither side of the split, and the rest from there on are tested."""
    split, outcomes = Split(np.arange(600), np.arange(1_000, 1_500)), []
    for sample in map(sample_of, (frame, flipped(frame, 600))):
        rng = np.random.default_rng(0)
        cv = Splitter(
            [split], from_folds(split.train, inner_folds(sample.rows.take(split.train), rng))
        )
        scores = scores_of(sample, cv.every_split())
        outcomes.append(blend_scores(scores, sample.rows, cv, rng, in_sequence))
    first, second = outcomes
    assert first.positions.tolist() == split.test.tolist()
    np.testing.assert_array_equal(first.probabilities, second.probabilities)
    np.testing.assert_array_equal(kappa_rule(first), kappa_rule(second))
    assert (kappa_rule(first) == first.y).mean() > 0.65


def test_no_learner_ranks_pure_noise_better_than_chance(rng):
    """On the scores themselves, before a blend or a test for signal can hide a leak."""
    frame = every_kind(rng, 2_000, signal=0).assign(code=rng.integers(700, size=2_000))
    analysis = studied(frame.astype({"code": "category"}))
    y = analysis.sample.rows.y[analysis.folds.tested()]
    for scores in np.diff(analysis.cross_validation.scores)[..., 0]:
        better = stats.mannwhitneyu(scores[y == 1], scores[y == 0], alternative="greater")
        assert better.pvalue > 1e-3


def test_discriminants_use_only_the_labels_of_a_split(frame):
    split, outcomes = Split(np.arange(300), np.arange(300, 400)), []
    for analysis in map(studied, (frame, flipped(frame, 300))):
        encoded = encode_split(analysis.sample, split, np.random.default_rng(0))
        outcomes.append(discriminants(FitAndTest.of(encoded)))
    assert outcomes[0].shape[1:] == (100, 2)
    np.testing.assert_array_equal(*outcomes)


def test_a_sampled_row_knows_its_position_in_the_frame(rng):
    frame = gaussians(rng, (300, 100), 1)
    frame["y"] = frame["y"].where(frame.index % 7 > 0)
    with pytest.warns(ImbxWarning, match="Dropped"):
        sample = studied(frame, max_rows=150).sample
    assert frame["x0"].iloc[sample.rows.positions].tolist() == sample.features.x[:, 0].tolist()
