"""The user's estimators get the weights and groups, learn afresh, and survive set_config."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
from packaging.version import Version
from pytest import approx
from sklearn import model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from tables import gaussians

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import ImbxError, ImbxWarning
from pandas_imbx._learners.estimators import find_route

needs_1_6 = pytest.mark.skipif(
    Version(sklearn.__version__) < Version("1.6"),
    reason="scikit-learn lacks the class, or its routing",
)


def scaled():
    return make_pipeline(StandardScaler(), LogisticRegression())


@needs_1_6
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        scaled,
        lambda: HistGradientBoostingClassifier(max_iter=2),
        lambda: GridSearchCV(scaled(), {}, cv=GroupKFold(2), scoring=["f1", "roc_auc"], refit="f1"),
        lambda: VotingClassifier([("a", scaled()), ("b", DummyClassifier())], voting="soft"),
        lambda: StackingClassifier([("a", scaled())], LogisticRegression()),
        lambda: model_selection.TunedThresholdClassifierCV(scaled()),
        lambda: GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=GroupKFold(2), scoring="f1"),
        lambda: GridSearchCV(scaled(), {"logisticregression__C": [1]}, cv=GroupKFold(2)),
        lambda: CalibratedClassifierCV(LogisticRegression(), cv=GroupKFold(2)),
    ],
)
def test_weights_reach_the_classifier_inside(rng, make, routing):
    """Without signal, the probability of a class is its share of the weight."""
    x, y = pd.DataFrame(rng.normal(size=(600, 1))), np.arange(600) % 2
    with sklearn.config_context(enable_metadata_routing=routing):
        fitted = find_route(make()).fit(x, y, np.where(y, 9.0, 1.0), np.arange(600) // 6)
    assert fitted.predict_proba(x)[:, 1].mean() == approx(0.9, abs=0.02)


def test_a_search_by_groups_never_parts_one(rng):
    frame = gaussians(rng, (150, 150), 1).assign(subject=np.arange(300) // 3)
    seen = []

    class Watched(GroupKFold):
        def split(self, X, y=None, groups=None):
            seen.append(pd.Series(groups).value_counts().unique().tolist())
            return super().split(X, y, groups)

    search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=Watched(2))
    frame.imbx.compare_models("y", models={"m": search}, groups="subject")
    assert seen == [[3]] * 20  # five folds in each of four deals


@needs_1_6
@pytest.mark.parametrize("wrap", [lambda m: m, make_pipeline, CalibratedClassifierCV])
def test_a_frozen_model_is_not_scored_on_its_own_rows(rng, wrap):
    from sklearn.frozen import FrozenEstimator

    frame = gaussians(rng, (150, 150), 0, noise=2)
    forest = RandomForestClassifier(8, random_state=0).fit(frame.drop(columns="y"), frame["y"])
    with pytest.warns(ImbxWarning, match="FrozenEstimator"):
        table = frame.imbx.compare_models("y", models={"m": wrap(FrozenEstimator(forest))})
    assert table["roc_auc"]["m"] == approx(0.5, abs=0.12)


def test_scores_of_pairs_are_not_taken_for_classes(rng):
    models = {shape: make_pipeline(SVC(decision_function_shape=shape)) for shape in ("ovo", "ovr")}
    table = gaussians(rng, (60, 60, 60), 3).imbx.compare_models("y", models=models)
    assert table.loc["ovo"].tolist() == approx(table.loc["ovr"].tolist(), nan_ok=True)


def test_imputing_is_advised_only_where_cells_are_the_cause(rng):
    frame = gaussians(rng, (60, 60), 1, noise=1)
    frame.loc[0, "x1"] = np.nan
    with pytest.raises(ImbxError, match=r"missing value in 'x1'.*imputes"):
        frame.imbx.compare_models("y", models={"m": LogisticRegression()})
    with pytest.raises(ImbxError, match="max_depth") as error:
        frame.imbx.compare_models("y", models={"m": RandomForestClassifier(max_depth=-1)})
    assert "imputes" not in str(error.value)


def test_the_users_settings_change_no_result(rng):
    frame = gaussians(rng, (90, 40), 1.5).assign(town=rng.choice(list("pqr"), 130))
    frame["note"] = [f"call number {n} was about the bill" for n in rng.permutation(130)]
    settings = {"transform_output": "pandas", "enable_metadata_routing": True}
    if "sparse_interface" in sklearn.get_config():
        settings["sparse_interface"] = "sparray"
    plain = frame.imbx.remedies("y").table
    with sklearn.config_context(**settings):
        pd.testing.assert_frame_equal(frame.imbx.remedies("y").table, plain)
    assert "smote" in plain.index


def test_remedies_take_a_column_that_starts_late(rng):
    frame = gaussians(rng, (200, 100), 3).sample(frac=1, random_state=0, ignore_index=True)
    frame["new"] = frame["x0"].where(frame.index > 220)
    table = frame.imbx.remedies("y", time=np.arange(300)).table
    assert len(table) == 5
    assert table["roc_auc"].min() > 0.9


def test_an_imputing_pipeline_works_on_dask(rng):
    frame = gaussians(rng, (90, 60), 1).assign(town=rng.choice(["p", "q", None], 150))
    frame["town"] = frame["town"].astype(object).where(frame["town"].notna(), np.nan)
    fill = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    encode = make_column_transformer((fill, ["town"]), remainder="passthrough")
    models = {"m": make_pipeline(encode, LogisticRegression())}
    tables = [f.imbx.compare_models("y", models=models) for f in (frame, dd.from_pandas(frame, 3))]
    pd.testing.assert_frame_equal(*tables)


@needs_1_6
def test_weights_that_a_part_refuses_are_left_out_with_a_warning(rng):
    class Refusing(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            if sample_weight is not None:
                raise TypeError("no weights here")
            return super().fit(X, y)

    frame = gaussians(rng, (60, 60), 2).assign(w=rng.uniform(1, 2, 120))
    models = {"m": VotingClassifier([("a", Refusing())], voting="soft")}
    with pytest.warns(ImbxWarning, match="without the weights.*no weights here"):
        assert frame.imbx.compare_models("y", models=models, weights="w")["roc_auc"]["m"] > 0.8
