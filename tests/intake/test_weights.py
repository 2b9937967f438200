"""A count is evidence, and a weight is not."""

import json
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loads import load
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy import stats
from sklearn import metrics
from statsmodels.stats.weightstats import DescrStatsW
from studies import studied
from tables import gaussian_best_kappa, gaussian_bound, gaussians

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import CheckError, ImbxError, ImbxWarning, from_dict
from pandas_imbx._compare.model_outputs import model_outputs

SEEDS, CLASSES = st.integers(0, 2**32), st.sampled_from([2, 3, 18])
FIGURES = ["n", "r", "statistic", "pvalue", "effect"]


def table(seed, n_classes):
    rng, n_rows = np.random.default_rng(seed), 60 * n_classes
    y = np.append(np.arange(n_rows - 20) % n_classes, [0] * 20)
    return pd.DataFrame(
        {
            "x": rng.normal(y % 2),
            "far": 1e9 + rng.gamma(4, size=n_rows),
            "gappy": np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows)),
            "flag": rng.choice(["f", "m"], n_rows),
            "town": rng.choice(["a", "b", "c", None], n_rows),
            "site": rng.integers(2, size=n_rows),
            "y": y,
        }
    )


def assert_same_measures(first, second):
    """Each is a frame and its options."""
    tests, by_site = [], []
    for frame, options in (first, second):
        tests.append(frame.imbx.feature_tests("y", skew_adjust=frame.y.max() == 1, **options))
        by_site.append(frame.imbx.metrics("y", by="site", **options))
    assert_frame_equal(tests[0][FIGURES], tests[1][FIGURES], rtol=1e-5, atol=1e-7)
    assert_frame_equal(*by_site, rtol=1e-6)


@settings(max_examples=10)
@given(SEEDS, CLASSES)
def test_weights_of_1_change_nothing(seed, n_classes):
    frame = table(seed, n_classes)
    assert_same_measures((frame, {}), (frame.assign(w=1), {"weights": "w"}))


@settings(max_examples=10)
@given(SEEDS, CLASSES, st.sampled_from([1e-30, 0.1, 7, 1e40]))
def test_scaling_the_weights_changes_nothing(seed, n_classes, scale):
    frame = table(seed, n_classes)
    weights = np.random.default_rng(seed).uniform(0.2, 3, len(frame))
    assert_same_measures((frame, {"weights": weights}), (frame, {"weights": scale * weights}))


@settings(max_examples=10)
@given(SEEDS, CLASSES)
def test_counts_give_the_measures_of_the_repeated_rows(seed, n_classes):
    frame = table(seed, n_classes)
    counts = np.random.default_rng(seed).integers(5, size=len(frame))
    assert_same_measures((frame, {"counts": counts}), (frame.iloc[frame.index.repeat(counts)], {}))


def test_weighted_shares_and_correlations_are_those_of_statsmodels(rng):
    frame = table(0, 2).assign(w=rng.lognormal(0, 0.5, 120))
    tests, totals = frame.imbx.feature_tests("y", weights="w"), frame.groupby("y")["w"].sum()
    assert tests["r"]["x"] == approx(
        DescrStatsW(frame[["x", "y"]].to_numpy(), frame.w).corrcoef[0, 1]
    )
    assert frame.imbx.imbalance_ratio("y", weights="w") == approx(totals.max() / totals.min())
    assert "w" not in tests.index
    assert "w" in frame.imbx.select_discriminative("y", weights="w")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_tests_keep_their_level_when_weights_follow_the_features(rng, n_classes):
    y, stratum = rng.integers(n_classes, size=1_500), rng.random(1_500) < 0.3
    weights = np.where(stratum, 8, 1) * rng.lognormal(0, 0.4, 1_500) * (1 + y)
    numbers = rng.normal(size=(1_500, 600)) * np.where(stratum, 3, 1)[:, None]
    levels = np.array(list("abcd"))[rng.integers(3, size=(1_500, 300)) + stratum[:, None]]
    for x in (numbers, levels):
        pvalues = pd.DataFrame(x).imbx.feature_tests(y, weights=weights)["pvalue"]
        assert 0.02 < (pvalues < 0.05).mean() < 0.09


def test_effects_are_scipys(rng):
    frame = table(1, 3)
    frame = pd.concat([frame.assign(town=frame.town.fillna("d").mask(frame.x > 1, "a"))] * 50)
    effect, f = (
        frame.imbx.feature_tests("y")["effect"],
        stats.f_oneway(*(x for _, x in frame.groupby("y").x)),
    )
    assert effect["x"] == approx(np.sqrt(2 * f.statistic / (2 * f.statistic + len(frame) - 3)))
    assert effect["town"] == approx(
        stats.contingency.association(pd.crosstab(frame.town.array, frame.y.array)), abs=0.002
    )
    noise = pd.DataFrame({"town": pd.Categorical(rng.integers(300, size=3_000))})
    assert (
        noise.imbx.feature_tests(rng.random(3_000) < 0.3)["effect"]["town"] < 0.15
    )  # 0.32 if biased


def test_weights_undo_undersampling(rng):
    frame = gaussians(rng, (4_000, 800), 2).assign(w=lambda f: np.where(f.y, 1, 9.8))
    study = frame.imbx.study("y", weights="w")
    report, found = study.report(), study.attainable_kappa()
    assert found.kappa == approx(gaussian_best_kappa(2, 0.02), abs=0.05)
    assert report.classes["share"].tolist() == approx([0.98, 0.02])
    assert "2.0% of the weighted population (16.7% of the 4,800 rows)" in report.summary
    assert "share of population" in report.to_html()
    assert np.average(study.model().predict_proba(frame)[:, 1], weights=frame.w) == approx(
        0.02, abs=0.002
    )
    assert str(from_dict(json.loads(json.dumps(report.to_dict())))) == str(report)
    assert frame.imbx.plot.classes("y", weights="w").patches[1].get_width() == approx(0.02)


def test_both_kappas_are_the_populations_when_rows_were_chosen_by_a_feature(rng):
    """Only one in ten of the easy rows of each class was kept."""
    frame = gaussians(rng, (6_000, 6_000), 1.8)
    chance = np.where((frame.x0 - 0.9) * (2 * frame.y - 1) > 0.7, 0.1, 1)
    frame = frame.assign(w=1 / chance)[rng.random(12_000) < chance]
    study = frame.imbx.study("y", weights="w")
    assert study.attainable_kappa().kappa == approx(gaussian_best_kappa(1.8, 0.5), abs=0.04)
    assert study.kappa_bound().kappa == approx(gaussian_bound(1.8), abs=0.07)


def test_a_models_weighted_scores_are_scikit_learns(rng):
    frame = gaussians(rng, (400, 200), 1.5)
    p, weights, y = stats.norm.cdf(frame.x0 - 1).round(2), rng.uniform(0.1, 3, 600), frame.y
    model = model_outputs(
        studied(frame, predicted=p > 0.5, probabilities=p, weights=weights, max_rows=100)
    )
    for name, score, outputs in [
        ("kappa", metrics.cohen_kappa_score, p > 0.5),
        ("mcc", metrics.matthews_corrcoef, p > 0.5),
        ("f1", metrics.f1_score, p > 0.5),
        ("balanced_accuracy", metrics.balanced_accuracy_score, p > 0.5),
        ("roc_auc", metrics.roc_auc_score, p),
        ("average_precision", metrics.average_precision_score, p),
        ("log_loss", metrics.log_loss, p),
    ]:
        assert model.measure(name)[0] == approx(score(y, outputs, sample_weight=weights)), name


@pytest.mark.parametrize("option", ["weights", "counts"])
def test_dask_gives_what_pandas_gives_with_groups_and_time(rng, option):
    frame = load(0, 900).assign(w=rng.integers(4, size=900), t=range(900), who=np.arange(900) // 3)
    options = {option: "w", "groups": "who", "time": "t", "max_rows": 500}
    first, second = (
        f.imbx.study("y", **options) for f in (frame, dd.from_pandas(frame, npartitions=3))
    )
    assert_frame_equal(first.report().feature_tests, second.report().feature_tests)
    assert second.attainable_kappa().kappa == approx(first.attainable_kappa().kappa, abs=1e-6)
    n_cases = frame.w.sum() if option == "counts" else (frame.w > 0).sum()
    assert first.attainable_kappa().segments["n_rows"].sum() == approx(n_cases / 2, rel=0.1)


@pytest.fixture
def cells():
    return pd.DataFrame({"sign": list("aabbcc"), "y": [0, 1] * 3, "n": [70, 10, 10, 10, 0, 0]})


def test_four_rows_that_count_billions_are_a_small_table(cells):
    study = cells.assign(n=cells.n * 10**8).imbx.study("y", counts="n", max_rows=4_000)
    assert study.report().attainable.kappa == approx(0.375, abs=0.015)
    assert study.report().metrics["n_rows"] == 10**10
    assert not study.report().doubts
    assert study.compare(predicted=(cells.sign == "b").to_numpy()).kappa == approx(0.375)
    assert study.suspect_labels()["probability"].sort_index().tolist() == approx(
        [7 / 8, 1 / 8, 0.5, 0.5], abs=0.02
    )


def test_a_sparse_table_of_billions_is_tested_without_its_cases():
    frame = pd.DataFrame({"town": list("aabbcc"), "y": [0, 1] * 3})
    counts = [9 * 10**9, 10**9, 9 * 10**9, 10**9, 1, 3]
    pvalue = frame.imbx.feature_tests("y", counts=counts)["pvalue"]["town"]
    assert pvalue == approx(stats.binom.sf(2, 4, 0.1), abs=0.003)


def test_counts_that_were_left_out_are_noticed(cells):
    for frame in (cells, dd.from_pandas(cells, npartitions=2)):
        with pytest.warns(ImbxWarning, match="pass counts='n'"):
            frame.imbx.adjusted_ir("y")
    with pytest.warns(ImbxWarning, match="pass counts='n'"):
        assert cells.imbx.imbalance_ratio("y") == 1
    assert cells.imbx.imbalance_ratio("y", counts="n") == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weights": [-1, 1, 1, 1]}, "weights has a negative"),
        ({"weights": [np.inf, 1, 1, 1]}, "weights has an infinite"),
        ({"counts": [None, 1, 1, 1]}, "counts is missing"),
        ({"counts": [0.5, 1, 1, 1]}, "counts must be whole.*weights="),
        ({"weights": list("wxyz")}, "weights must hold numbers"),
        ({"weights": [0, 1, 0, 1]}, "weights is 0 on every row of class 'a'"),
        ({"weights": [1] * 4, "counts": [1] * 4}, "cannot both"),
    ],
)
def test_wrong_weights_are_named(options, cause):
    with pytest.raises(ImbxError, match=cause):
        pd.DataFrame({"y": list("abab")}).imbx.imbalance_ratio("y", **options)


@pytest.mark.parametrize(
    ("heavy", "words"),
    [([500], "One very heavy row holds 50% of the weight of class 0"), ([99] * 20, "count as 31")],
)
def test_weight_that_sits_in_few_rows_is_noted(heavy, words):
    weights = np.append(heavy, np.ones(1_000 - len(heavy)))
    with pytest.warns(ImbxWarning, match=words):
        pd.DataFrame({"y": np.arange(1_000) // 500}).imbx.lrid("y", weights=weights)


def test_the_gate_holds_population_against_population():
    def weighted(seed, n_rows, lift=1):
        frame = load(seed, n_rows)
        weights = np.random.default_rng(seed).lognormal(0, 1, n_rows)
        return frame.assign(w=weights * np.where(frame.y == "yes", 0.1 * lift, 1))

    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        baseline = weighted(0, 3_000).imbx.report("y", weights="w")
        for seed in range(1, 30):
            weighted(seed, 100 * seed).imbx.check("y", weights="w", baseline=baseline)
        with pytest.raises(CheckError, match=r"'yes' had \d\.\d% of the population"):
            weighted(1, 3_000, lift=3).imbx.check("y", weights="w", baseline=baseline)
    with pytest.raises(ImbxError, match="made with weights='w'"):
        load(1, 99).imbx.check("y", baseline=baseline)
    with pytest.raises(ImbxError, match="baseline was made without"):
        weighted(1, 99).imbx.check("y", weights="w", baseline=load(0, 99).imbx.report("y"))


def test_counted_records_are_not_learned_by_heart(rng):
    frame = gaussians(rng, (300, 300), 0, noise=1)
    found = frame.imbx.attainable_kappa("y", counts=rng.integers(1, 9, 600))
    assert found.kappa < 0.1
    assert "pass weights=" in found.doubts[0].message


def test_cases_counted_by_a_measurement_are_separate(rng):
    doses = rng.normal(size=(40, 2))
    n_ill = rng.binomial(50, stats.norm.cdf(doses[:, 0]))
    frame = pd.DataFrame(np.r_[doses, doses]).assign(
        y=np.arange(80) < 40, n=np.r_[n_ill, 50 - n_ill]
    )
    found = frame.imbx.attainable_kappa("y", counts="n")
    assert not found.doubts
    assert found.ci.high - found.ci.low < 0.14


@pytest.mark.parametrize("option", ["weights", "counts"])
def test_rows_of_weight_0_are_counted_in_a_note(rng, option):
    frame = pd.DataFrame({"x": rng.integers(3, size=200), "y": np.arange(200) % 2})
    report = frame.imbx.report("y", **{option: np.where(frame.index < 7, 0, 2)})
    assert "Left out 7 rows with a weight or count of 0." in report.notes


def test_a_class_of_unequal_weights_has_kishs_effective_size(rng):
    """With half its weights 1 and half 9, a class of 120 rows counts as 120 * 25 / 41."""
    frame = gaussians(rng, (400, 120), 2).assign(w=np.tile([1, 9], 260))
    assert "class 1 has 73 rows" in " ".join(frame.imbx.kappa_bound("y", weights="w").notes)


def test_each_segment_has_the_ratio_of_its_own_weights(rng):
    frame = pd.DataFrame({"x": rng.normal(size=400), "y": np.arange(400) % 2})
    frame["site"] = np.where(frame.index < 200, "east", "west")
    frame["w"] = np.where(frame["y"] == 0, np.where(frame["site"] == "east", 3, 7), 1)
    found = frame.imbx.metrics("y", by="site", weights="w")["imbalance_ratio"]
    assert found.to_dict() == approx({"east": 3, "west": 7})
