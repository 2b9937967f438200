"""compare on outcomes and predictions alone, and on scores that are no ordinary probabilities."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.special import expit, logit
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from statsmodels.stats.inter_rater import cohens_kappa
from stored import through_json

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import ImbxError, from_dict


@pytest.fixture
def frame(rng):
    risk = expit(rng.normal(-1, 1.5, 2_000))
    return pd.DataFrame({"p": risk, "y": rng.random(2_000) < risk})


@pytest.mark.parametrize("extra", [{}, {"site": "one"}])
def test_no_feature_gives_the_models_own_figures_and_no_verdict(frame, extra):
    frame = frame.assign(**extra)
    found = frame.imbx.compare("y", predicted=frame["p"] > 0.4, probabilities="p")
    assert (found.verdict, found.attainable, found.bound) == (None, None, None)
    assert found.kappa == approx(cohen_kappa_score(frame["y"], frame["p"] > 0.4))
    assert found.validation["estimate"]["roc_auc"] == approx(roc_auc_score(frame["y"], frame["p"]))
    assert found.calibration["n_rows"].sum() == len(frame)
    loaded = from_dict(through_json(found))
    assert str(loaded) == str(found)
    assert "no feature" in loaded._repr_html_()
    for kind in ("kappa", "roc", "precision_recall", "calibration"):
        assert loaded.plot(kind=kind).get_xlabel()


def test_segments_have_intervals_and_their_column_is_no_rival(frame, rng):
    frame = frame.assign(site=rng.choice(["a", "b"], len(frame)), flag=frame.pop("p") > 0.4)
    for f in (frame, dd.from_pandas(frame, npartitions=3)):
        found = f.imbx.compare("y", predicted="flag", by="site")
        assert found.verdict is None
        assert "leak" not in str(found)
        own = frame[frame["site"] == "a"]
        expected = cohens_kappa(pd.crosstab(own["y"], own["flag"]))
        interval = from_dict(through_json(found)).segments.loc["a", ["low", "high"]].tolist()
        assert interval == approx([expected.kappa_low, expected.kappa_upp], abs=0.005)


def test_one_weak_column_is_no_sign_of_a_leak(frame, rng):
    found = frame.assign(age=rng.normal(0.2 * frame["y"])).imbx.compare("y", probabilities="p")
    assert found.verdict is None
    assert "leak" not in str(found)
    assert found.attainable.kappa < 0.2


@pytest.mark.parametrize("score", [lambda p: (20 * p).round(), logit, lambda p: logit(p) - 9])
@pytest.mark.parametrize("has_features", [False, True])
def test_points_are_a_ranking(frame, score, has_features):
    points = score(frame["p"].to_numpy())
    table = frame if has_features else frame[["y"]]
    found = from_dict(through_json(table.imbx.compare("y", probabilities=points)))
    assert found.validation.index[-1] == "roc_auc"
    assert found.validation["estimate"]["roc_auc"] == approx(roc_auc_score(frame["y"], points))
    assert found.kappa == approx(cohen_kappa_score(frame["y"], points >= found.threshold))
    assert found.calibration is None
    assert "log_loss" not in found.scores.index
    assert found.plot(kind="roc").get_xlabel()
    with pytest.raises(ImbxError, match="needs the model's probabilities"):
        found.plot(kind="calibration")


def test_a_score_for_each_of_three_classes(rng):
    y = rng.integers(3, size=600)
    scores = 5 * rng.normal(2 * np.eye(3)[y])
    found = pd.DataFrame({"y": y}).imbx.compare("y", probabilities=scores)
    assert found.kappa == approx(cohen_kappa_score(y, scores.argmax(axis=1)), abs=0.02)
    assert found.calibration is None


@pytest.mark.parametrize("n_rows", [2_000, 30_000])
@pytest.mark.parametrize("stretch", [0.002, 1, 150])
def test_the_slope_agrees_with_statsmodels_however_narrow_or_wide(rng, n_rows, stretch):
    odds = rng.normal(-3, 1, n_rows).clip(-4.5, 0)
    y, p = rng.random(n_rows) < expit(odds), expit(stretch * odds)
    line = sm.GLM(y, sm.add_constant(logit(p)), sm.families.Binomial()).fit(cov_type="HC0")
    found = pd.DataFrame({"y": y}).imbx.compare("y", probabilities=p)
    expected = [line.params[1], *line.conf_int()[1]]
    assert found.validation.loc["calibration_slope"].tolist() == approx(expected, rel=1e-3)


def test_probabilities_of_nought_and_the_least_float(frame):
    p = np.select(
        [frame["p"] < 0.1, frame["p"] < 0.2, frame["p"] > 0.7], [0, 5e-324, 1], frame["p"]
    )
    found = frame[["y"]].imbx.compare("y", probabilities=p)
    assert np.isfinite(found.validation).all(axis=None)


@pytest.mark.parametrize(("scale", "code"), [(1, -999), (1, -1), (1, 99), (40, -99)])
def test_a_code_for_a_missing_probability_is_no_score(frame, scale, code):
    scores = (scale * frame["p"]).mask(frame.index % 20 == 0, code)
    with pytest.raises(ImbxError, match=f"holds {code}, which seems to stand for a missing"):
        frame[["y"]].imbx.compare("y", probabilities=scores)


@pytest.mark.parametrize(("scale", "shift"), [(3, -1), (10, 0)])
def test_points_may_start_at_minus_one_or_end_at_nine(frame, scale, shift):
    points = np.floor(scale * frame["p"]) + shift
    found = frame[["y"]].imbx.compare("y", probabilities=points)
    assert found.validation["estimate"]["roc_auc"] == approx(roc_auc_score(frame["y"], points))


def test_spaces_make_no_further_segment(frame):
    frame = frame.assign(site=np.resize(["east", "east ", " west", "west"], len(frame)))
    found = frame.imbx.compare("y", probabilities="p", by="site")
    assert found.segments["n_rows"].to_dict() == {"east": 1_000, "west": 1_000}
