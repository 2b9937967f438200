"""The model does on new rows what the estimate promised, and reads them however they are stored."""

import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import sklearn
from pytest import approx
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.base import clone
from sklearn.metrics import cohen_kappa_score, precision_score, recall_score
from sklearn.utils import estimator_checks
from sklearn.utils.fixes import parse_version
from tables import gaussian_best_kappa, gaussians

from pandas_imbx import BlendClassifier, ImbxError, ImbxWarning


@pytest.fixture(scope="module")
def study():
    """A class of 10%, learned from a sample in which it has half the rows."""
    return gaussians(np.random.default_rng(0), (27_000, 3_000), 2).imbx.study("y", max_rows=6_000)


@pytest.fixture(scope="module")
def new():
    return gaussians(np.random.default_rng(1), (18_000, 2_000), 2)


def test_probabilities_are_those_of_bayes_rule_at_the_tables_shares(study, new):
    exact = expit(2 * new["x0"] - 2 + logit(0.1))
    assert np.abs(study.model().predict_proba(new)[:, 1] - exact).mean() < 0.01


def test_the_default_rule_reaches_the_best_kappa(study, new):
    model = study.model()
    predicted = model.predict(new)
    assert cohen_kappa_score(new.y, predicted) == approx(gaussian_best_kappa(2, 0.1), abs=0.025)
    assert (model.positive_, model.classes_.tolist()) == (1, [0, 1])
    assert ((model.predict_proba(new)[:, 1] >= model.threshold_) == predicted).all()


def test_each_constraint_is_met_on_new_rows(study, new):
    assert recall_score(new.y, study.model(recall=0.8).predict(new)) == approx(0.8, abs=0.03)
    assert precision_score(new.y, study.model(precision=0.8).predict(new)) == approx(0.8, abs=0.04)
    assert study.model(flagged=0.3).predict(new).mean() == approx(0.3, abs=0.02)
    assert study.model(flagged=1).predict(new).all()
    assert study.model(miss_cost=4).threshold_ == approx(1 / 5)


def test_a_constraint_that_cannot_be_met_is_refused(study, rng):
    with pytest.raises(ImbxError, match="recall and flagged were given"):
        study.model(recall=0.5, flagged=0.1)
    with pytest.raises(ImbxError, match="out of reach"):
        gaussians(rng, (900, 100), 0.5).imbx.study("y").model(precision=0.95)
    with pytest.raises(ImbxError, match="two classes"):
        gaussians(rng, [30] * 3, 2).imbx.study("y").model(recall=0.5)


def test_three_classes_keep_their_labels(rng):
    names = np.array(["low", "mid", "high"])
    frame = gaussians(rng, [200] * 3, 3).assign(y=lambda f: names[f.y])
    model = frame.imbx.study("y").model()
    assert model.classes_.tolist() == ["high", "low", "mid"]
    assert model.predict(pd.DataFrame({"x0": [0, 3, 6]})).tolist() == names.tolist()
    assert (model.threshold_, model.positive_) == (None, None)


def test_three_imbalanced_classes_get_the_rule_of_the_best_kappa(rng):
    """The likeliest class is nearly always the first. The best rule is two cuts along x0."""
    sizes = np.array([5_400, 400, 200])
    model = gaussians(rng, sizes, 0.7).imbx.study("y").model()

    def kappa_at(cuts):
        below = norm.cdf(np.array([-np.inf, *cuts, np.inf]) - 0.7 * np.arange(3)[:, None])
        matrix = np.diff(below) * (sizes / sizes.sum())[:, None]
        by_chance = matrix.sum(axis=0) @ matrix.sum(axis=1)
        return (matrix.trace() - by_chance) / (1 - by_chance)

    best = max(map(kappa_at, combinations(np.arange(0, 4, 0.1), 2)))
    new = gaussians(rng, 5 * sizes, 0.7)
    assert cohen_kappa_score(new.y, model.predict(new)) == approx(best, abs=0.03)


@pytest.mark.parametrize("n_levels", [4, 40])
def test_a_new_level_is_none_of_the_known_ones(rng, n_levels):
    """A quarter of the levels, the first among them, hold nearly all of the class."""
    codes = np.arange(1_200) % n_levels
    y = rng.random(1_200) < np.where(codes % 4 == 0, 0.95, 0.02)
    frame = pd.DataFrame({"shop": [f"shop {code:02}" for code in codes]})
    model = BlendClassifier().fit(frame, y)
    first, second, new = model.predict_proba(pd.DataFrame({"shop": ["shop 00", "shop 01", "new"]}))[
        :, 1
    ]
    assert second < new < 0.5 < first


def test_the_model_of_a_study_keeps_its_positive_class(rng):
    frame = gaussians(rng, (600, 200), 2)
    model = frame.imbx.study("y", positive=0).model(miss_cost=4)
    for fitted in (model, clone(model).fit(frame, frame.y)):
        assert fitted.positive_ == 0
        assert ((fitted.predict(frame) == 0) == (fitted.predict_proba(frame)[:, 0] >= 0.2)).all()


def test_with_time_it_learns_from_the_latest_rows(rng):
    """A flag that marks the class appears only in the last tenth of the rows."""
    frame = gaussians(rng, (700, 700), 1).sample(frac=1, random_state=0).assign(t=range(1_400))
    frame["flag"] = (frame.t >= 1_260) & (frame.y == 1)
    model = frame.imbx.study("y", time="t").model()
    off, on = model.predict_proba(pd.DataFrame({"x0": 0.0, "flag": [False, True]}))[:, 1]
    assert on > off + 0.05


def test_it_knows_levels_that_were_never_sampled(rng):
    shop = rng.integers(4_000, size=80_000)
    frame = pd.DataFrame(
        {"shop": pd.Categorical(shop), "y": (shop % 2) ^ (rng.random(80_000) < 0.1)}
    )
    with pytest.warns(ImbxWarning, match="subject"):
        model = frame.imbx.study("y", max_rows=1_000).model()
    assert (
        model.predict(pd.DataFrame({"shop": range(4_000)})) == np.arange(4_000) % 2
    ).mean() > 0.98


def test_memory_beyond_the_answer_does_not_grow(study, rng):
    def extra_bytes(n_rows):
        frame = pd.DataFrame({"x0": rng.normal(size=n_rows)})
        tracemalloc.start()
        answer = model.predict_proba(frame)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - answer.nbytes

    model = study.model()
    assert extra_bytes(120_000) < 1.3 * extra_bytes(40_000)


def test_a_clone_learns_what_the_study_did(rng):
    frame = gaussians(rng, (200, 100), 2).assign(leak=lambda f: f.y)
    model = frame.imbx.study("y", exclude="leak", rng=4).model(recall=0.9)
    refitted = clone(model).fit(frame, frame.y)
    assert refitted.threshold_ == model.threshold_
    np.testing.assert_array_equal(refitted.predict_proba(frame), model.predict_proba(frame))


def test_weights_set_the_class_shares(rng):
    frame = gaussians(rng, (1_500, 1_500), 2)
    model = BlendClassifier().fit(frame[["x0"]], frame.y, sample_weight=np.where(frame.y, 1, 9))
    grid = pd.DataFrame({"x0": [0, 1, 2]})
    assert model.predict_proba(grid)[:, 1] == approx(expit(2 * grid.x0 - 2 + logit(0.1)), abs=0.07)


def test_weights_decide_which_rows_are_learned(rng):
    """The two halves disagree, and would cancel out."""
    frame, is_heavy = gaussians(rng, (500, 500), 4), np.arange(1_000) % 2 == 0
    x = frame[["x0"]].where(pd.Series(is_heavy), 4 - frame[["x0"]], axis=0)
    model = BlendClassifier().fit(x, frame.y, sample_weight=np.where(is_heavy, 50, 1))
    assert model.score(x[is_heavy], frame.y[is_heavy]) > 0.95


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_a_wrong_weight_is_refused(rng, weight):
    frame = gaussians(rng, (20, 20), 2)
    with pytest.raises(ImbxError, match="sample_weight"):
        BlendClassifier().fit(frame[["x0"]], frame.y, sample_weight=np.r_[weight, np.ones(39)])


CANNOT_APPLY = {
    "check_sample_weight_equivalence_on_dense_data": (
        "A weight is no count: repeated rows would be dealt into other folds. Its table also has "
        "a class of three rows, and five are needed."
    ),
    "check_fit2d_1feature": "Its table has a class of three rows, and five are needed.",
}


@pytest.mark.scripts
@pytest.mark.filterwarnings("ignore::pandas_imbx.ImbxWarning")
@pytest.mark.skipif(
    parse_version(sklearn.__version__) < parse_version("1.6"), reason="no list of expected failures"
)
def test_scikit_learns_estimator_checks():
    outcomes = estimator_checks.check_estimator(BlendClassifier(), on_fail=None, on_skip=None)
    failed = {o["check_name"]: o["exception"] for o in outcomes if o["status"] == "failed"}
    assert set(failed) == set(CANNOT_APPLY), failed
