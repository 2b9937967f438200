import math

import keel
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from tables import gaussians, of_counts

from pandas_imbx import ImbxError

DISTANCES = ["euclidean", "chebyshev", "kl", "hellinger", "total_variation", "chi_square"]


# From public implementations of the imbalance degree, and from the R package ECoL.
@pytest.mark.parametrize(
    ("counts", "degrees", "c1", "c2"),
    [
        ((90, 10), [0.8, 0.8, 0.531004, 0.600373, 0.8, 0.64], 0.531004, 0.780488),
        ((40, 40, 20), [0.346410, 0.4, 0.094552, 0.242729, 0.4, 0.12], 0.039770, 0.052632),
        (
            (2, 81, 61, 4),
            [1.766507, 1.594595, 1.649708, 1.729691, 1.918919, 1.587533],
            0.386161,
            0.316793,
        ),
        ((7, 7, 7), [0] * 6, 0, 0),
    ],
)
def test_measures(counts, degrees, c1, c2):
    imbx = of_counts(*counts).imbx
    assert [imbx.imbalance_degree("y", distance=d) for d in DISTANCES] == approx(degrees, abs=1e-6)
    assert imbx.metrics("y")[["c1", "c2"]].tolist() == approx([c1, c2], abs=1e-6)
    assert imbx.imbalance_ratio("y") == max(counts) / min(counts)
    g = stats.power_divergence(counts, lambda_="log-likelihood").statistic
    assert imbx.lrid("y") == approx(g)
    assert imbx.lrid("y", normalize=True) == approx(g / sum(counts))


def test_equal_classes_give_exactly_zero():
    for k in (3, 7, 49):
        measures = of_counts(*[11] * k).imbx.metrics("y")
        assert measures[["imbalance_degree", "lrid", "c1", "c2"]].tolist() == [0, 0, 0, 0]


# The paper's counts are those of the files without this many leading rows.
LOST_ROWS = dict.fromkeys(
    ["wisconsin", "page-blocks0", "vowel0", "abalone9-18", "yeast4", "yeast5"], 1
)
LOST_ROWS |= {"yeast3": 2, "poker-9_vs_7": 2, "segment0": 6, "glass6": 6, "dermatology-6": 8}
MISPRINTS = {"yeast3": {"minority": 163}, "yeast4": {"adjusted_ir": 26.7}}


@pytest.mark.parametrize("name", keel.ZHU_TABLE_3.index)
def test_zhu_table_3(name):
    printed = keel.ZHU_TABLE_3.loc[name].to_dict() | MISPRINTS.get(name, {})
    frame = keel.load(name).iloc[LOST_ROWS.get(name, 0) :]
    assert frame["class"].value_counts().tolist() == [printed["majority"], printed["minority"]]
    assert frame.imbx.metrics("class")["n_discriminative"] == printed["p_star"]
    assert frame.imbx.imbalance_ratio("class") == approx(printed["ir"], abs=0.051)
    assert frame.imbx.adjusted_ir("class") == approx(printed["adjusted_ir"], abs=0.051)


def test_lam_and_count(rng):
    frame = gaussians(rng, (300, 100), 2, noise=5).assign(twice=lambda f: 2 * f.x0, constant=1)
    assert frame.imbx.adjusted_ir("y", lam=2.5, alpha=1e-6) == approx(3 - 2.5 * math.log(2))
    assert frame.imbx.adjusted_ir("y", count="all") == approx(3 - math.log(7))


def test_no_discriminative_feature_leaves_the_ratio(rng):
    frame = gaussians(rng, (100, 50), 0, noise=199)
    assert frame.imbx.metrics("y", correction="bonferroni")["n_discriminative"] == 0
    assert frame.imbx.adjusted_ir("y", correction="bonferroni") == 2


@pytest.mark.filterwarnings("ignore:.*would not pass with skew_adjust")
def test_metrics_by_equals_metrics_of_each_segment(mixed, backend):
    frame = backend(mixed)
    found = frame.imbx.metrics("y", by=["sex", "member"], correction="holm")
    assert found.index.names == ["sex", "member"]
    assert found.index.tolist() == [("f", False), ("f", True), ("m", False), ("m", True)]
    for key, segment in frame.groupby(["sex", "member"]):
        alone = segment.imbx.metrics("y", exclude=["sex", "member"], correction="holm")
        assert found.loc[key].tolist() == approx(alone.tolist())


def test_metrics_by_keeps_missing_keys_and_one_class_segments():
    frame = pd.DataFrame({"y": list("aabaaabc"), "shop": [1, 1, 1, 2, 2, None, None, None]})
    found = frame.imbx.metrics("y", by="shop")
    np.testing.assert_array_equal(found.index.to_numpy(float), [1, 2, np.nan])
    np.testing.assert_array_equal(found[["n_rows", "n_classes"]], [[3, 2], [2, 1], [3, 3]])
    np.testing.assert_array_equal(found["imbalance_ratio"], [2, np.nan, 1])


def test_metrics_by_a_derived_series_keeps_its_column_as_a_feature(mixed):
    found = mixed.imbx.metrics("y", by=mixed["joined"].dt.to_period("Y"))
    assert found.index.astype(str).tolist() == ["2020", "2021", "2022"]
    assert found["n_features"].tolist() == [8, 8, 8]


def test_metrics_by_follows_the_order_of_categories(mixed):
    band = pd.cut(mixed["noise"], [-9, -0.5, 0.5, 9], labels=["low", "middle", "high"])
    assert mixed.imbx.metrics("y", by=band).index.tolist() == ["low", "middle", "high"]


@pytest.mark.parametrize(
    ("call", "option"),
    [
        ("adjusted_ir", {"lam": math.nan}),
        ("adjusted_ir", {"count": "some"}),
        ("adjusted_ir", {"alpha": 5}),
        ("adjusted_ir", {"alpha": "0.05"}),
        ("adjusted_ir", {"correction": "bh"}),
        ("imbalance_degree", {"distance": "cosine"}),
        ("feature_tests", {"positive": "maybe"}),
        ("metrics", {"by": []}),
        ("kappa_bound", {"k": 0}),
        ("kappa_bound", {"k": 1000}),
        ("kappa_bound", {"max_features": 2, "select": False}),
        ("kappa_bound", {"max_rows": 1.5}),
        ("kappa_bound", {"rng": "seed"}),
        ("attainable_kappa", {"confidence_level": 95}),
    ],
)
def test_a_bad_option_is_named(mixed, call, option):
    with pytest.raises(ImbxError, match=rf"\b{next(iter(option))}\b"):
        getattr(mixed.imbx, call)("y", **option)
