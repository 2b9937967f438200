"""The user's own estimators: in the blend, beside it, and with each remedy."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from lightgbm import LGBMClassifier
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy.special import expit
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight
from studies import studied
from tables import as_rows, gaussian_best_kappa, gaussians
from xgboost import XGBClassifier

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import BlendClassifier, ImbxError, ImbxWarning, from_dict
from pandas_imbx._compare import remedies
from pandas_imbx._compare.models import ModelScores, Training
from pandas_imbx._compare.remedies import smote
from pandas_imbx._scores.uncertainty import Measured

# scikit-learn 1.4 passes options that later versions of scipy warn of.
pytestmark = pytest.mark.filterwarnings("ignore:.*L-BFGS-B:DeprecationWarning")


def remainder(amounts):
    return amounts % 97


def test_a_learner_adds_what_only_the_user_knows(rng):
    frame = pd.DataFrame({"amount": rng.integers(10**6, size=500), "x": rng.normal(size=500)})
    frame["y"] = np.where(remainder(frame.amount) < 25, "odd", "even")
    mine = make_pipeline(
        make_column_transformer((FunctionTransformer(remainder), ["amount"])), LogisticRegression()
    )
    study = frame.imbx.study("y", learners={"logistic": mine})
    assert study.attainable_kappa().kappa > 0.95
    assert study.attainable_kappa().learners["weight"].idxmax() == "logistic"
    assert study.kappa_bound().kappa < 0.1
    model = pickle.loads(pickle.dumps(study.model()))
    assert (model.predict(frame[::-1])[::-1] == frame.y).mean() > 0.98
    assert not hasattr(mine[-1], "coef_")


def test_scores_are_those_of_scikit_learn_on_the_same_splits(rng):
    frame = gaussians(rng, (300, 200, 100), 1.5, noise=1).assign(who=rng.integers(200, size=600))
    frame["y"] = pd.Categorical.from_codes(frame.y, ["low", "mid", "high"], ordered=True)
    model = KNeighborsClassifier(9)
    found = frame.imbx.compare_models("y", models={"near": model}, groups="who").loc["near"]
    x, y = frame[["x0", "x1"]], frame.y.to_numpy(str)

    def scores_on(deal):
        cv = [(s.train, s.test) for s in deal.splits]
        p = cross_val_predict(model, x, y, cv=cv, method="predict_proba")
        return [
            metrics.cohen_kappa_score(y, cross_val_predict(model, x, y, cv=cv)),
            metrics.roc_auc_score(y, p, multi_class="ovr"),
            metrics.log_loss(y, p),
        ]

    # 600 rows are dealt two and a half times.
    deals = [deal for deal, _ in studied(frame, groups="who").folds.deals()]
    expected = np.average([*map(scores_on, deals)], axis=0, weights=[1, 1, 0.5])
    assert found[["kappa", "roc_auc", "log_loss"]].to_numpy() == approx(expected)


def test_real_libraries(rng):
    frame = gaussians(rng, (850, 150), 2).assign(
        town=pd.Categorical(rng.choice(list("abc"), 1_000))
    )
    encode = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    models = {
        "LightGBM": LGBMClassifier(n_estimators=30, num_leaves=4, verbose=-1),
        "XGBoost": XGBClassifier(n_estimators=20, max_depth=2, enable_categorical=True),
        "SMOTE": make_resampling_pipeline(encode, SMOTE(random_state=0), LogisticRegression()),
        "search": GridSearchCV(
            make_pipeline(encode, RidgeClassifier()), {"ridgeclassifier__alpha": [1, 9]}, cv=2
        ),
    }
    table = frame.assign(y=frame.y.map({0: "no", 1: "yes"})).imbx.compare_models("y", models=models)
    by_the_best_rule = metrics.cohen_kappa_score(frame.y, frame.x0 > 1.65)
    assert table["tuned_kappa"].to_numpy() == approx(by_the_best_rule, abs=0.04)
    assert table["log_loss"].isna().tolist() == [False, False, False, True, False]
    assert (table["low"] <= table["headroom"]).all()


class Recorder(ClassifierMixin, BaseEstimator):
    fits = []  # noqa: RUF012

    def __init__(self, answer=None):
        self.answer = answer

    def fit(self, x, y, sample_weight=None):
        self.fits.append((x, y, sample_weight))
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, x):
        p = expit(x["x0"].to_numpy() - 1)
        return np.c_[1 - p, p] if self.answer is None else self.answer(p)

    def predict(self, x):
        return self.classes_[(x["x0"] > 1).to_numpy(int)]


@pytest.fixture
def fits():
    Recorder.fits.clear()
    return Recorder.fits


def test_a_clone_gets_earlier_rows_with_their_dtypes_and_weights(rng, fits):
    frame = gaussians(rng, (200, 200), 2).sample(frac=1, random_state=0, ignore_index=True)
    frame = frame.assign(n=pd.array(np.arange(400) // 8, "Int16"), t=range(400), w=1 + frame.y)
    frame["town"] = pd.Categorical(np.where(frame.t < 300, "a", "b"))
    first = frame.imbx.compare_models("y", models={"r": Recorder()}, time="t", weights="w")
    for x, y, weights in fits:
        assert_frame_equal(x, frame[["x0", "n", "town"]][: len(x)])
        assert weights / weights.min() == approx(1 + y)
    lazy = dd.from_pandas(frame, npartitions=3)
    assert_frame_equal(
        lazy.imbx.compare_models("y", models={"r": Recorder()}, time="t", weights="w"), first
    )
    with pytest.warns(ImbxWarning, match="Fitted 'k' without the weights"):
        frame.imbx.compare_models(
            "y", models={"k": KNeighborsClassifier()}, features="x0", weights="w"
        )


def test_above_max_rows_a_model_still_meets_the_tables_shares(rng, fits):
    frame = gaussians(rng, (9_000, 1_000), 2)
    with pytest.warns(ImbxWarning, match="above max_rows"):
        frame.imbx.compare_models("y", models={"r": Recorder()}, max_rows=1_500)
    assert [y.mean() for _, y, _ in fits] == approx([0.1] * 5, abs=0.005)


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        ("forest", "is no scikit-learn classifier"),
        (LogisticRegression, "is no scikit-learn classifier"),
        (OneHotEncoder(), "needs fit, and predict_proba"),
        (Recorder(lambda p: 1 / 0), "failed with ZeroDivisionError"),
        (Recorder(lambda p: p), r"returned the shape \(\d+,\)"),
        (Recorder(lambda p: np.c_[p, p * np.nan]), "returned NaN"),
    ],
)
def test_a_faulty_estimator_is_named_and_the_study_lives(rng, estimator, cause):
    frame = gaussians(rng, (40, 40), 3)
    study = frame.imbx.study("y")
    with pytest.raises(ImbxError, match=f"'mine'.*{cause}"):
        study.compare_models({"mine": estimator})
    with pytest.raises(ImbxError, match=f"'mine'.*{cause}"):
        frame.imbx.attainable_kappa("y", learners={"mine": estimator})
    assert study.remedies(Recorder()).table["kappa"]["none"] > 0.6


def test_our_own_classifier_can_be_one_of_them(rng):
    table = gaussians(rng, (60, 60), 2).imbx.compare_models("y", models={"ours": BlendClassifier()})
    assert table["headroom"]["ours"] == approx(0, abs=0.08)


def test_a_sound_model_needs_only_a_threshold(rng):
    found = gaussians(rng, (5_700, 300), 1.5).imbx.remedies("y", model=LogisticRegression())
    assert found.verdict == "move the threshold"
    assert found.table["tuned_kappa"].to_numpy() == approx(gaussian_best_kappa(1.5, 0.05), abs=0.04)
    assert found.summary.count(". ") == 2
    assert "make the probabilities worse" in found.summary
    assert str(from_dict(found.to_dict())) == str(found)
    before, after, _ = found.plot().lines
    assert (before.get_xdata() == found.table["kappa"]).all()
    assert (after.get_xdata() == found.table["tuned_kappa"]).all()


def test_a_remedy_that_helps_is_named(rng):
    """Unweighted, this tree finds no split worth making."""
    stump = DecisionTreeClassifier(max_depth=2, min_impurity_decrease=0.03, random_state=0)
    found = gaussians(rng, (2_850, 150), 2).imbx.remedies("y", model=stump)
    assert found.table["tuned_kappa"]["none"] == approx(0, abs=0.02)
    assert found.verdict == found.table["gain"].idxmax()


def test_only_training_rows_are_resampled_and_each_remedy_is_fitted_once_a_split(rng, fits):
    frame = gaussians(rng, (250, 50), 2)
    table = frame.imbx.remedies("y", model=Recorder()).table
    assert [len(y) for _, y, _ in fits] == [240] * 40 + [80] * 20 + [400] * 40  # in four deals
    assert table["roc_auc"].to_numpy() == approx(metrics.roc_auc_score(frame.y, frame.x0))


def test_class_weights_give_each_class_the_same_total(rng, fits):
    gaussians(rng, (250, 50), 2).imbx.remedies("y", model=Recorder())
    for _, y, weights in fits[20:40]:
        assert weights == approx(compute_sample_weight("balanced", y))


@pytest.mark.parametrize(
    ("others", "verdict"),
    [([], "smote"), (["class_weights", "undersample", "oversample"], "nothing to do")],
)
def test_the_luckiest_of_four_remedies_needs_more_evidence(rng, others, verdict):
    """A gain of 2.2 standard errors passes the 1.96 of one test, and not the 2.5 of four."""
    n_rows, error = 10_000, 0.02
    noise = rng.permutation(np.arange(n_rows) % 2 - 0.5) * 2 * error / np.sqrt(n_rows)
    plain, better = Measured(0.5, np.zeros(n_rows)), Measured(0.5 + 2.2 * error, noise)
    entries = dict.fromkeys(["none", *others], ModelScores(plain, plain, []))
    entries["smote"] = ModelScores(better, better, [])
    assert remedies._verdict(entries, as_rows(np.arange(n_rows) % 2), 0.95) == verdict


def test_the_default_model_takes_a_raw_frame_of_three_classes(mixed):
    frame = mixed[:200].assign(y=lambda f: f.y.mask(f.visits > 4, "often"))
    assert frame.imbx.remedies("y").table["roc_auc"].between(0.75, 1).tolist() == [True] * 5


@pytest.mark.parametrize("columns", [slice(None), ["sex", "region"], ["size", "gappy"]])
def test_smote_keeps_dtypes_levels_and_gaps(mixed, backend, columns):
    x, y = backend(mixed.drop(columns="y"))[columns], (mixed.y == "yes").to_numpy(int)
    made = smote(Training(x, y, None, np.arange(len(y))), seed=0)
    assert np.ptp(np.bincount(made.y)) == 0
    assert_frame_equal(made.x[:400], x)
    for name, column in made.x[400:].items():
        real = x[name][y == 1]
        assert column.dropna().between(real.min(), real.max()).all()
        assert column.isna().any() == (name == "gappy")
    assert "size" not in x or not made.x["size"][400:].isin(x["size"]).any()


def test_a_remedy_that_cannot_run_is_left_out_with_the_reason(rng, monkeypatch):
    monkeypatch.setattr(remedies, "find_spec", lambda name: None)
    found = gaussians(rng, (80, 40), 2).imbx.remedies("y", model=KNeighborsClassifier())
    assert found.table.index.tolist() == ["none"]
    assert "Left out class_weights. The model cannot take sample_weight." in found.notes
    assert sum("pandas-imbx[resample]" in note for note in found.notes) == 3
