"""Classes in an order, and each class's scores."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import norm
from sklearn import metrics

from pandas_imbx import ImbxError, from_dict

GRADES, CUTS = ["mild", "fair", "severe", "critical"], [-0.8, 0.6, 1.8]


@pytest.fixture(scope="module")
def frame():
    x, noise = np.random.default_rng(0).normal(size=(2, 3_000))
    codes = np.digitize(x + 0.8 * noise, CUTS)
    return pd.DataFrame({"x": x, "y": pd.Categorical.from_codes(codes, GRADES, ordered=True)})


@pytest.fixture(scope="module")
def study(frame):
    return frame.imbx.study("y")


def exact(frame):
    """Each grade's true probability."""
    return np.diff(norm.cdf([-np.inf, *CUTS, np.inf], frame[["x"]], 0.8))


def test_quadratic_kappa_is_that_of_the_best_cuts(frame, study):
    grid = [(a, b, c) for a in (-0.7, -0.5) for b in (0.3, 0.5) for c in (1.2, 1.4, 1.6)]
    best = max(
        metrics.cohen_kappa_score(
            frame.y.cat.codes, np.digitize(frame.x, cuts), weights="quadratic"
        )
        for cuts in grid
    )
    assert study.attainable_kappa().scores["estimate"]["quadratic_kappa"] == approx(best, abs=0.015)


def test_a_comparison_has_scikit_learns_quadratic_kappa(frame, study):
    guess = np.digitize(frame.x, CUTS)
    in_sorted_order = exact(frame)[:, np.argsort(GRADES)]
    scores = study.compare(predicted=np.array(GRADES)[guess], probabilities=in_sorted_order).scores
    codes = frame.y.cat.codes
    assert scores["model"]["quadratic_kappa"] == approx(
        metrics.cohen_kappa_score(codes, guess, weights="quadratic")
    )
    assert scores["model"]["log_loss"] == approx(metrics.log_loss(codes, exact(frame)))


def test_each_class_has_its_scores(frame, study):
    found = study.attainable_kappa()
    cells, weights = np.indices((4, 4)).reshape(2, -1), found.confusion_matrix.to_numpy().ravel()
    expected = metrics.precision_recall_fscore_support(*cells, sample_weight=weights)[:3]
    assert approx(np.array(expected)) == found.per_class[["precision", "recall", "f1"]].to_numpy().T
    one_hot = pd.get_dummies(frame.y)
    assert found.per_class["share"].tolist() == approx(one_hot.mean().tolist())
    aucs = metrics.roc_auc_score(one_hot, exact(frame), average=None)
    assert found.per_class["roc_auc"].tolist() == approx(aucs, abs=0.01)
    precisions = metrics.average_precision_score(one_hot, exact(frame), average=None)
    assert found.per_class["average_precision"].tolist() == approx(precisions, abs=0.04)


def test_tables_and_plots_keep_the_order_and_the_model_sorts(frame, study):
    report, model = study.report(), study.model()
    for table in (report.classes, report.attainable.per_class, report.bound.confusion_matrix):
        assert table.index.tolist() == GRADES
    assert [t.get_text() for t in frame.imbx.plot.classes("y").get_yticklabels()] == GRADES
    text = str(from_dict(report.to_dict()))
    assert "quadratic_kappa" in text
    assert [line.split()[0] for line in text.split("Classes\n")[1].splitlines()[1:5]] == GRADES
    assert model.classes_.tolist() == sorted(GRADES)
    assert np.abs(model.predict_proba(frame) - exact(frame)[:, np.argsort(GRADES)]).mean() < 0.02
    assert model.predict(pd.DataFrame({"x": [-2, 0, 1.2, 3]})).tolist() == GRADES


def test_classes_without_an_order_have_no_quadratic_kappa(frame):
    study = frame[:300].astype({"y": str}).imbx.study("y")
    assert "quadratic_kappa" not in study.attainable_kappa().scores.index
    with pytest.raises(ImbxError, match="ordered=True"):
        study.feature_importance(score="quadratic_kappa")
