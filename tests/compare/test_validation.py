import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.special import expit, logit, softmax
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint
from stored import through_json
from tables import gaussians

import pandas_imbx.dask
from pandas_imbx import ImbxError, ImbxWarning

OUTPUTS = {"predicted": "flag", "probabilities": "p"}


def scored(rng, n=2_000, slope=1.0, shift=0.0):
    """The model's log odds are the true ones, times the slope and plus the shift."""
    frame = pd.DataFrame({"a": rng.normal(size=n), "site": rng.choice(["east", "west"], n)})
    odds = -1 + 1.5 * frame["a"]
    frame["y"] = rng.random(n) < expit(odds)
    frame["p"] = expit(slope * odds + shift)
    return frame.assign(flag=frame["p"] > 0.4)


@pytest.fixture(scope="module")
def frame():
    return scored(np.random.default_rng(0))


@pytest.fixture(scope="module")
def found(frame):
    return frame.imbx.compare("y", by="site", **OUTPUTS)


def test_the_rates_have_wilsons_intervals(frame, found):
    y, flag = frame["y"], frame["flag"]
    hits = [flag[y], ~flag[~y], y[flag], ~y[~flag], flag]
    for name, own in zip(
        ["recall", "specificity", "precision", "npv", "flagged"], hits, strict=True
    ):
        ends = proportion_confint(own.sum(), len(own), method="wilson")
        assert found.validation.loc[name].tolist() == approx([own.mean(), *ends])


def test_the_calibration_slope_is_a_logistic_regressions(frame, found):
    line = sm.Logit(frame["y"], sm.add_constant(logit(frame["p"]))).fit(disp=False, cov_type="HC0")
    expected = [line.params["p"], *line.conf_int().loc["p"]]
    assert found.validation.loc["calibration_slope"].tolist() == approx(expected, abs=1e-4)


def test_sound_probabilities_and_even_segments_get_no_remark(found):
    assert "Calibrate" not in found.summary
    assert "segment" not in found.summary


def test_weights_are_those_of_scikit_learn(rng):
    frame = scored(rng).assign(w=rng.lognormal(size=2_000))
    found = frame.imbx.compare("y", weights="w", by="site", **OUTPUTS)
    y, p, flag, w = (frame[name] for name in ("y", "p", "flag", "w"))
    expected = {
        "recall": metrics.recall_score(y, flag, sample_weight=w),
        "npv": metrics.precision_score(y, flag, pos_label=False, sample_weight=w),
        "roc_auc": metrics.roc_auc_score(y, p, sample_weight=w),
        "brier": metrics.brier_score_loss(y, p, sample_weight=w),
        "observed_over_expected": w @ y / (w @ p),
    }
    assert found.validation["estimate"][list(expected)].to_dict() == approx(expected)
    east = frame[frame["site"] == "east"]
    kappa = metrics.cohen_kappa_score(east["y"], east["flag"], sample_weight=east["w"])
    assert found.segments.loc["east", ["n_rows", "kappa"]].tolist() == approx([len(east), kappa])
    assert found.calibration["n_rows"].sum() == 2_000


def test_the_rows_of_a_group_count_once(rng):
    once = scored(rng, 500)
    repeated = once.loc[once.index.repeat(6)].reset_index(names="subject")
    single = once.imbx.compare("y", **OUTPUTS).validation
    grouped = repeated.imbx.compare("y", groups="subject", **OUTPUTS).validation
    widths = [table["high"] - table["low"] for table in (single, grouped)]
    assert (widths[1] / widths[0]).tolist() == approx([1] * 9, abs=0.15)


def test_the_bins_are_tenths_of_the_rows(frame, found):
    expected = frame.groupby(pd.qcut(frame["p"], 10), observed=True)[["p", "y"]].mean()
    np.testing.assert_allclose(found.calibration[["predicted", "observed"]], expected)
    assert found.calibration["n_rows"].tolist() == [200] * 10


@pytest.mark.parametrize(
    ("slope", "shift", "fault"),
    [(2, 1, "too extreme"), (0.5, -0.4, "too cautious"), (1, 1, "too high"), (1, -1, "too low")],
)
def test_probabilities_that_are_off_are_said_to_be(rng, slope, shift, fault):
    assert fault in scored(rng, 1_500, slope, shift).imbx.compare("y", **OUTPUTS).summary


def test_a_segment_where_the_model_is_blind_is_named(frame):
    blind = frame.assign(flag=frame["flag"] & (frame["site"] == "east"))
    found = blind.imbx.compare("y", predicted="flag", by="site", exclude="p")
    assert "recall is clearly lower in segment 'west' (0.00" in found.summary
    assert np.isnan(found.segments["precision"]["west"])
    assert found.calibration is None
    with pytest.raises(ImbxError, match="probabilities="):
        found.plot(kind="roc")


def test_classes_that_the_model_separates_have_no_slope(frame):
    found = frame.assign(p=np.where(frame["y"], 0.9, 0.1)).imbx.compare("y", **OUTPUTS)
    assert found.validation.loc["calibration_slope"].isna().all()
    assert found.validation["low"]["roc_auc"] < found.validation["estimate"]["roc_auc"] == 1


def test_more_classes_are_calibrated_on_the_likeliest(rng):
    frame = gaussians(rng, (500, 500, 500), 1.5)
    p = softmax(-3 * (frame[["x0"]].to_numpy() - [0, 1.5, 3]) ** 2, axis=1)
    found = frame.imbx.compare("y", probabilities=p, by=frame.index % 2)
    assert found.validation is None
    assert found.segments.columns.tolist() == ["n_rows", "kappa", "roc_auc", "low", "high"]
    assert found.calibration["observed"].mean() == approx((p.argmax(axis=1) == frame["y"]).mean())
    assert "clearly off" in found.summary


def test_dask_gives_the_same(frame, found):
    lazy = dd.from_pandas(frame.sort_values("site", ascending=False, ignore_index=True), 3)
    other = lazy.imbx.compare("y", by="site", **OUTPUTS)
    for name in ("validation", "calibration", "segments"):
        np.testing.assert_allclose(getattr(other, name), getattr(found, name))


def test_a_stored_result_draws_the_models_curve(frame, found):
    stored = pandas_imbx.from_dict(through_json(found))
    assert str(stored) == str(found)
    area = metrics.auc(*stored.plot(kind="roc").lines[0].get_data())
    assert area == approx(metrics.roc_auc_score(frame["y"], frame["p"]), abs=1e-3)
    point = stored.plot(kind="precision_recall").lines[-1].get_xydata()[0]
    assert point.tolist() == approx(found.validation["estimate"][["recall", "precision"]].tolist())
    assert stored.plot(kind="calibration").get_title() == "Calibration"


def test_out_of_fold_probabilities_are_those_behind_the_estimate(frame):
    table = frame[["a", "y"]].set_axis(frame.index.astype(str) + "th")
    study = table.imbx.study("y")
    p = study.probabilities()
    assert p.index.equals(table.index)
    stated = study.attainable_kappa().scores["estimate"]["log_loss"]
    assert metrics.log_loss(table["y"], p) == approx(stated, abs=1e-3)
    with pytest.warns(ImbxWarning, match="other class shares"):
        assert len(table.imbx.study("y", max_rows=500).probabilities()) == 500
    later = table.imbx.study("y", time=np.arange(2_000)).probabilities()
    assert later.index.equals(table.index[1_000:])


def test_specificity_and_npv_of_an_operating_point(rng):
    """For unit Gaussians 2 apart, a recall of 0.841 leaves that specificity too."""
    point = (
        gaussians(rng, (3_000, 1_000), 2).imbx.attainable_kappa("y").operating_point(recall=0.841)
    )
    npv = 0.75 * 0.841 / (0.75 * 0.841 + 0.25 * 0.159)
    assert point["estimate"][["specificity", "npv"]].tolist() == approx([0.841, npv], abs=0.025)
    assert point["no_skill"]["npv"] == 0.75


def test_segments_that_share_a_threshold_show_their_roc_auc(rng):
    """Unit Gaussians 1.5 apart have a ROC AUC of 0.856."""
    parts = {"rare": gaussians(rng, (2_900, 100), 1.5), "even": gaussians(rng, (500, 500), 1.5)}
    frame = pd.concat(parts, names=["site", None]).reset_index("site").reset_index(drop=True)
    found = frame.sample(frac=1, random_state=0).imbx.attainable_kappa("y", by="site")
    assert found.segments["roc_auc"].tolist() == approx([0.856] * 2, abs=0.04)
    assert "share one threshold" in " ".join(str(found).split())
