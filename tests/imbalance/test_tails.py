"""The default p-value keeps its level, and finds a column by its blanks."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

N_TABLES = N_FEATURES = 100
DRAWS = {
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "rare flags": lambda rng, shape: rng.random(shape) < 0.01,
    "heavy tails": lambda rng, shape: rng.standard_t(3, shape),
}


def false_discoveries(frame, **options):
    """The share of tables in which Bonferroni's correction at 0.05 passes a feature."""
    passed = frame.imbx.feature_tests("y", **options)["pvalue"] < 0.05 / N_FEATURES
    return passed.to_numpy().reshape(N_TABLES, N_FEATURES).any(axis=1).mean()


@pytest.mark.parametrize("sizes", [(990, 10), (700, 290, 10)])
@pytest.mark.parametrize("draw", DRAWS)
def test_the_family_wise_error_is_held(rng, draw, sizes):
    frame = pd.DataFrame(DRAWS[draw](rng, (1_000, N_TABLES * N_FEATURES)))
    frame["y"] = np.repeat(np.arange(len(sizes)), sizes)
    assert false_discoveries(frame, skew_adjust=False) > 0.2
    assert false_discoveries(frame) < 0.08


def test_it_is_held_with_weights(rng):
    frame = pd.DataFrame(rng.lognormal(size=(1_000, N_TABLES * N_FEATURES)))
    frame["y"], weights = np.arange(1_000) < 40, rng.lognormal(size=1_000)
    assert false_discoveries(frame, weights=weights, skew_adjust=False) > 0.3
    assert false_discoveries(frame, weights=weights) < 0.08


def test_a_skewed_feature_gets_the_tail_of_pearsons_third_type(rng):
    """With so little kurtosis in the feature, the skewness alone counts."""
    y = np.arange(500) < 25
    x = rng.random(500) < np.where(y, 0.6, 0.25)
    r, usual = stats.pearsonr(x * 1.0, y * 1.0)
    null = stats.pearson3(stats.skew(x * 1.0) * stats.skew(y * 1.0) * math.sqrt(499) / 498)
    expected = 2 * null.sf(stats.norm.isf(usual / 2))
    assert r > 0
    assert expected > 2 * usual
    found = pd.DataFrame({"x": x, "mirrored": ~x, "y": y}).imbx.feature_tests("y")
    assert found["pvalue"].tolist() == approx([expected] * 2, rel=1e-3)


@pytest.mark.parametrize(("n_rare", "hits", "others"), [(20, 1, 1), (20, 2, 8), (100, 6, 10)])
def test_a_rare_flag_is_near_fishers_exact_test(n_rare, hits, others):
    rows = np.arange(2_000)
    frame = pd.DataFrame({"x": (rows < hits) | (rows >= 2_000 - others), "y": rows < n_rare})
    exact = stats.fisher_exact(pd.crosstab(frame["x"], frame["y"]))[1]
    assert frame.imbx.feature_tests("y", skew_adjust=False)["pvalue"].item() < exact / 1_000
    assert exact / 4 < frame.imbx.feature_tests("y")["pvalue"].item() < 4 * exact


def test_a_thin_level_is_near_the_exact_test_though_cochrans_rule_holds():
    """The reference is the chance of so full a cell, which alone gives as large a statistic."""
    table = np.array([[9, 15], *[[11, 234]] * 4, *[[12, 238]] * 4])
    x, y = (np.repeat(codes.ravel(), table.ravel()) for codes in np.indices(table.shape))
    frame = pd.DataFrame({"x": pd.Categorical(x), "y": y})
    least = stats.hypergeom.sf(8, table.sum(), table[:, 0].sum(), table[0].sum())
    usual = frame.imbx.feature_tests("y", skew_adjust=False).loc["x"]
    assert (usual["test"], usual["pvalue"] < least / 100) == ("chi2", True)
    assert frame.imbx.feature_tests("y")["pvalue"].item() > least


@pytest.mark.parametrize("n_classes", [2, 4])
def test_normal_features_keep_the_usual_pvalue(rng, n_classes):
    y = np.arange(2_000) % n_classes
    x = rng.normal(size=(2_000, 20)) + np.outer(y == 0, np.linspace(0, 0.15, 20))
    usual = stats.f_oneway(*(x[y == c] for c in range(n_classes))).pvalue
    found = pd.DataFrame(x).assign(y=y).imbx.feature_tests("y")["pvalue"]
    assert (found >= usual * (1 - 1e-9)).all()
    assert found.tolist() == approx(usual, rel=0.05)


@pytest.mark.parametrize("described", [{}, {"groups": "pair"}, {"adjust_for": "other"}])
def test_a_column_is_found_by_its_blanks(rng, described):
    y = np.arange(400) < 100
    is_filled = rng.random(400) < np.where(y, 0.9, 0.2)
    frame = pd.DataFrame(
        {
            "lab": np.where(is_filled, rng.normal(size=400), np.nan),
            "only": np.where(y, rng.normal(size=400), np.nan),
            "ticked": np.where(is_filled, "yes", None),
            "gappy": np.where(rng.random(400) < 0.2, np.nan, rng.normal(y)),
            "noise": np.where(rng.random(400) < 0.2, np.nan, np.arange(400) % 4),
            "y": y,
        }
    )
    extra = {"pair": np.arange(400) // 2, "other": rng.normal(size=400)}
    frame = frame.assign(**{name: extra[name] for name in described.values()})
    found = frame.imbx.feature_tests("y", correction="holm", **described)
    assert found["test"][:4].tolist() == ["presence"] * 3 + ["pearson"]
    assert found["discriminative"].tolist() == [True] * 4 + [False]
    assert found["n"].tolist() == frame.count()[:5].tolist()
    assert found.loc["lab", "r"] == approx(np.corrcoef(is_filled, y)[0, 1], abs=0.01)
    kept = frame.imbx.select_discriminative("y", correction="holm", **described)
    assert kept.columns.tolist() == frame.columns.drop("noise").tolist()
    plain = frame.imbx.feature_tests("y", skew_adjust=False, **described)
    assert not plain["discriminative"][:3].any()


def test_two_tests_of_a_column_share_its_level(rng):
    x = np.where(rng.random((300, 6_000)) < 0.3, np.nan, rng.normal(size=(300, 6_000)))
    found = pd.DataFrame(x).assign(y=np.arange(300) % 2).imbx.feature_tests("y")
    assert 0.04 < found["discriminative"].mean() < 0.06
    usual = stats.ttest_ind(x[::2, :200], x[1::2, :200], nan_policy="omit").pvalue
    assert np.median(found["pvalue"][:200] / np.array(usual)) == approx(1, abs=0.05)


@given(st.integers(0, 2**32), st.integers(2, 3), st.sampled_from([0.2, 0.05, 0.001]))
def test_the_quick_count_is_that_of_the_table(seed, n_classes, alpha):
    """A call that only counts skips the work that cannot change a decision."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.minimum(np.arange(240) // 12, n_classes - 1))
    x = rng.lognormal(size=(240, 40)) + np.outer(y == 0, np.linspace(0, 3, 40))
    x[:, ::7][rng.random((240, 6)) < 0.1] = np.nan
    frame = pd.DataFrame(x).assign(y=y, level=rng.choice(list("abc"), 240))
    rows = np.arange(240)
    for options in [{}, {"groups": rows // 3}, {"time": rows}, {"adjust_for": [1, "level"]}]:
        tests = frame.imbx.feature_tests("y", alpha=alpha, **options)
        counts = frame.imbx.metrics("y", alpha=alpha, **options)
        assert counts["n_discriminative"] == tests["discriminative"].sum()
        assert counts["n_features"] == tests["pvalue"].count()
