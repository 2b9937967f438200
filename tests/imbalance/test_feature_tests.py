import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from statsmodels.stats.multitest import multipletests, multitest_methods_names
from tables import gaussians, of_counts

from pandas_imbx import ImbxError, ImbxWarning


def test_pearson_and_chi_square_match_scipy(mixed, backend):
    found, y = backend(mixed).imbx.feature_tests("y", skew_adjust=False), mixed["y"] == "yes"
    assert found.index.tolist() == mixed.columns[:-1].tolist()
    as_numbers = mixed.assign(sex=mixed["sex"] == "m", joined=mixed["joined"].astype("int64"))
    for name in found.index.drop("region"):
        x = as_numbers[name].dropna().astype(float)
        r, p = stats.pearsonr(x, y[x.index].astype(float))
        t = stats.ttest_ind(x[y], x[~y]).statistic
        row = found.loc[name, ["n", "r", "statistic", "pvalue"]]
        assert row.tolist() == approx([len(x), r, t, p], rel=1e-8, abs=0)
    chi2 = stats.chi2_contingency(pd.crosstab(mixed["region"], y))
    assert found.loc["region", ["statistic", "pvalue"]].tolist() == approx(
        chi2[:2], abs=0, rel=1e-9
    )


@pytest.mark.parametrize("n_classes", [3, 20])
def test_anova_matches_scipy(rng, n_classes):
    frame = gaussians(rng, [30] * n_classes, 0.05, noise=2).assign(flag=lambda f: f.x1 > 0)
    frame.loc[frame["y"] == 0, "x2"] = np.nan
    as_text = frame.assign(flag=frame["flag"].astype(str))
    found = as_text.imbx.feature_tests("y", skew_adjust=False)
    for name in found.index:
        samples = [part[name].astype(float) for _, part in frame.dropna(subset=name).groupby("y")]
        assert found.loc[name, ["statistic", "pvalue"]].tolist() == approx(stats.f_oneway(*samples))
    assert set(found["test"]) == {"anova"}
    assert found["r"].isna().all()


@pytest.mark.parametrize("method", multitest_methods_names)
def test_corrections_match_statsmodels(rng, method):
    frame = gaussians(rng, (100, 100), 0, noise=29)
    frame.iloc[100:, :30] += np.linspace(0, 0.7, 30)
    raw = [stats.pearsonr(frame[name], frame["y"]).pvalue for name in frame.columns[:-1]]
    reject, adjusted, _, _ = multipletests(raw, 0.1, method)
    with_unusable = frame.assign(constant=0.1, empty=np.nan)
    found = with_unusable.imbx.feature_tests("y", alpha=0.1, correction=method, skew_adjust=False)
    assert found["pvalue_adjusted"][:30].tolist() == approx(adjusted)
    assert found["discriminative"].tolist() == [*reject, False, False]
    assert found["skipped"][30:].tolist() == ["constant", "empty"]


@pytest.mark.parametrize("method", [None, *multitest_methods_names])
def test_the_extremes_of_p(method):
    frame = of_counts(6, 4).assign(
        same=lambda f: 0.1 + 0.2 * f.y, opposite=lambda f: -f.y, unrelated=[0, 1] * 5, constant=0.1
    )
    found = frame.imbx.feature_tests("y", correction=method)
    assert found["r"][:3].tolist() == [1, -1, 0]
    assert found["pvalue"][:3].tolist() == [0, 0, 1]
    assert found["discriminative"][["same", "opposite", "constant"]].tolist() == [True, True, False]


def exact_r(x, y):
    x, y = [Fraction(value) for value in x.tolist()], [Fraction(value) for value in y.tolist()]
    dx, dy = ([value - sum(v) / len(v) for value in v] for v in (x, y))
    xy, xx, yy = (sum(map(Fraction.__mul__, a, b)) for a, b in [(dx, dy), (dx, dx), (dy, dy)])
    return math.sqrt(xy**2 / (xx * yy)) * (1 if xy > 0 else -1)


@pytest.mark.parametrize(
    "store",
    [
        lambda x: x * 1e90,
        lambda x: x * 3e307,
        lambda x: x * 1e-300,
        lambda x: x + 1e9,
        lambda x: x + 1e15,
        lambda x: (x + 1e4).astype("float32"),
        lambda x: x.astype("float16"),
        lambda x: (x * 30).astype("int8"),
        lambda x: (x * 9).astype("int64") + 2**62,
        lambda x: (x * 9 + 99).astype("uint64") + np.uint64(2**63),
        lambda x: np.r_[1e12, x[1:]],
    ],
)
def test_r_is_that_of_the_stored_values(rng, store):
    y = np.arange(40) // 25
    x = store(rng.normal(y))
    found = pd.DataFrame({"x": x, "y": y}).imbx.feature_tests("y", skew_adjust=True)
    assert found.loc["x", "r"] == approx(exact_r(x, y), rel=1e-10)


def test_positive_sets_the_sign(rng):
    rare_is_high, tie = gaussians(rng, (60, 30), 2), gaussians(rng, (30, 30), 2)
    r = rare_is_high.imbx.feature_tests("y")["r"].item()
    assert r > 0
    assert rare_is_high.imbx.feature_tests("y", positive=0)["r"].item() == -r
    assert gaussians(rng, (30, 60), 2).imbx.feature_tests("y")["r"].item() < 0
    assert tie.imbx.feature_tests("y")["r"].item() > 0
    with pytest.raises(ImbxError, match="two classes"):
        gaussians(rng, (9, 9, 9), 2).imbx.feature_tests("y", positive=0)


def test_the_table_says_which_level_and_class_r_counts_as_one(rng):
    y = np.where(np.arange(200) < 60, "lost", "kept")
    often = rng.random(200) < np.where(y == "lost", 0.8, 0.3)
    grade = pd.Categorical(np.where(often, "high", "low"), ["low", "high"], ordered=True)
    frame = pd.DataFrame(
        {"plan": np.where(often, "basic", "plus"), "flag": often, "grade": grade, "y": y}
    )
    for positive in ("lost", "kept"):
        found = frame.imbx.feature_tests("y", positive=positive)
        assert found["positive_level"].tolist() == ["plus", True, "high"]
        for name, row in found.iterrows():
            ones = frame[name] == row["positive_level"], frame["y"] == row["positive_class"]
            assert row["r"] == approx(np.corrcoef(*ones)[0, 1])


def test_sparse_chi_square_keeps_its_level(rng):
    shares = 1 / np.arange(1, 41) ** 1.5
    codes = rng.choice(40, (600, 400), p=shares / shares.sum())
    frame = pd.DataFrame(codes).astype("category")
    found = frame.imbx.feature_tests(np.arange(600) < 12)
    assert set(found["test"]) == {"chi2_simulated"}
    assert 0.015 < found["discriminative"].mean() < 0.08


def test_sparse_chi_square_matches_a_permutation_test():
    x, y = np.repeat([0, 1, 2], [8, 4, 2]), np.isin(np.arange(14), [0, 8, 12, 13])

    def statistic(a, b):
        table = [np.bincount(part.astype(int), minlength=3) for part in (a, b)]
        return stats.chi2_contingency(table).statistic

    exact = stats.permutation_test((x[y], x[~y]), statistic, alternative="greater")
    found = pd.DataFrame({"x": pd.Categorical(x)}).imbx.feature_tests(y).loc["x"]
    assert found["statistic"] == approx(exact.statistic)
    assert found["pvalue"] == approx(exact.pvalue, abs=0.015)


def test_a_small_level_that_holds_the_rare_class_survives_a_correction(rng):
    y, codes = np.arange(5_000) < 50, rng.integers(1, 300, 5_000)
    codes[:8] = 0
    found = pd.DataFrame({"x": pd.Categorical(codes)}).imbx.feature_tests(y)
    assert found["pvalue"].item() < 1e-9


def test_hommel_refuses_a_family_it_would_take_long_on(rng):
    with pytest.raises(ImbxError, match="at most 20,000"):
        gaussians(rng, (3, 3), 0, noise=20_000).imbx.adjusted_ir("y", correction="hommel")


def test_select_discriminative(mixed):
    options = {"alpha": 1e-9, "keep": "sex"}
    found = mixed.imbx.select_discriminative("y", exclude="gappy", **options)
    pd.testing.assert_frame_equal(found, mixed[["size", "sex", "y"]])
    found.loc[0, "size"] = 99.0
    assert mixed.loc[0, "size"] != 99


@pytest.mark.parametrize(
    "store",
    [
        lambda x: pd.DataFrame(np.asfortranarray(x), copy=False),
        lambda x: pd.DataFrame(np.ascontiguousarray(x), copy=False),
        lambda x: pd.concat([pd.Series(c.copy()) for c in x.T], axis=1),
    ],
    ids=["by column", "by row", "a block for each column"],
)
def test_a_tall_frame_is_read_in_pieces_however_it_is_stored(rng, store):
    y, x = rng.random(120_000) < 0.3, rng.normal(size=(120_000, 6))
    x[y] += 0.1
    frame, has_label = store(x.copy()), np.arange(len(y)) % 9 > 0
    assert frame.imbx.metrics(y)["imbalance_ratio"] == (~y).sum() / y.sum()
    with pytest.warns(ImbxWarning, match="Dropped"):
        tests = frame.imbx.feature_tests(np.where(has_label, y, np.nan))
    assert tests["r"].tolist() == approx(
        [stats.pearsonr(c, y[has_label])[0] for c in x[has_label].T]
    )
    np.testing.assert_array_equal(frame, x)


@pytest.mark.parametrize("blanks_tell", [False, True])
def test_a_column_with_blanks_gives_4_percent_of_its_alpha_to_their_test(rng, blanks_tell):
    """Each part is tested as a column of its own would be, and Bonferroni's rule joins them."""
    y = np.arange(400) % 2
    is_filled = rng.random(400) < 0.7 + 0.2 * blanks_tell * y
    x = pd.Series(rng.normal(0.3 * y * (not blanks_tell))).where(is_filled)
    frame = pd.DataFrame({"x": x, "is_filled": is_filled, "y": y})
    tests = frame.imbx.feature_tests("y")["pvalue"]
    of_values = frame.dropna().imbx.feature_tests("y")["pvalue"]["x"]
    expected = tests["is_filled"] / 0.04 if blanks_tell else of_values / 0.96
    assert tests["x"] == approx(expected, rel=1e-6, abs=0)
