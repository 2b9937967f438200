"""Labels and columns as people really have them: used rightly, or warned of with a remedy."""

import re

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy import stats

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import ImbxError, ImbxWarning

RNG = np.random.default_rng(3)
N = 900
Y = RNG.random(N) < 0.3
X = RNG.normal(1.5 * Y)


def ratio_of(labels):
    return pd.DataFrame({"y": pd.Series(labels, dtype=object)}).imbx.imbalance_ratio("y")


def row_of(column, name="x", **options):
    return pd.DataFrame({name: column}).imbx.feature_tests(Y, **options).iloc[0]


@pytest.mark.parametrize(
    "stray", ["Unknown", "nan", "None", "<NA>", "not recorded", -999, "99", -2]
)
def test_a_label_that_means_none_is_named_at_any_share(stray):
    with pytest.warns(ImbxWarning, match=re.escape(f"Counted {stray!r} as a class")):
        ratio_of([0] * 50 + [1] * 20 + [stray] * 30)


@pytest.mark.parametrize(
    "labels",
    [
        [-1, 0, 1],
        ["none", "mild", "severe"],
        [7, 8, 9],
        ["A", "A+", "A-"],
        ["<=5", ">5", "5"],
        ["1.1", "1.2", "2.1"],
    ],
)
def test_true_classes_stay_quiet(labels):
    assert ratio_of(labels * 30) == 1


@pytest.mark.parametrize("write", ["{:.1f}".format, lambda x: f"{x:.1f} kg".replace(".", ",")])
def test_a_measurement_as_text_is_no_target(write):
    with pytest.raises(ImbxError, match="looks continuous"):
        ratio_of([*map(write, X)])


@pytest.mark.parametrize(
    "levels",
    [
        ["0", "1", "2", "3+"],
        ["<1", *map(str, range(1, 21)), ">20"],
        ["08:00", "12:30", "18:00"],
        [*(f"{400 + n}.{n % 4}" for n in range(40)), "V10", "E812"],
        ["042", "0042", "42"],
        [f"{row}{seat}" for row in range(1, 9) for seat in "ABCDEF"],
    ],
)
def test_levels_that_look_like_numbers_are_nominal(levels):
    column = np.array(levels)[np.argsort(np.argsort(X)) * len(levels) // N]
    assert row_of(column)["statistic"] == approx(
        stats.chi2_contingency(pd.crosstab(column, Y)).statistic
    )


def test_a_stray_leading_zero_among_decimals_is_a_number():
    cells = ["07", *(f"{50 + 9 * x:.1f}" for x in X[1:])]
    assert row_of(cells)["r"] == approx(stats.pearsonr([*map(float, cells)], Y).statistic)


@pytest.mark.parametrize("decimals", [1, 0])
def test_two_error_codes_in_a_measurement_are_missing(decimals):
    cells = [f"{50 + 9 * x:.{decimals}f}" for x in X[2:]]
    with pytest.warns(ImbxWarning, match="'E1' and 'E2' taken for missing"):
        found = row_of(["E1", "E2", *cells])
    assert found["r"] == approx(stats.pearsonr([*map(float, cells)], Y[2:]).statistic)


@pytest.mark.parametrize(
    ("column", "value", "share"),
    [(X, -777, 0.05), (X, 8888, 0.01), (X + 2_000, 0, 0.1)],
)
def test_a_far_value_that_repeats_is_named(column, value, share):
    with pytest.warns(ImbxWarning, match=rf"'x' \({value}\)"):
        row_of(np.where(np.arange(N) < share * N, value, column))


@pytest.mark.parametrize(
    "column",
    [
        RNG.poisson(0.05, N),
        RNG.standard_cauchy(N).round(),
        np.where(X > 2, RNG.normal(5_000, 100, N), 0),
        RNG.choice([408, 415, 510], N),
        np.minimum(RNG.lognormal(3, 2, N), 999),
    ],
)
def test_counts_tails_zeros_and_caps_stay_quiet(column):
    assert row_of(column)["r"] == approx(stats.pearsonr(column * 1.0, Y * 1.0).statistic)


@pytest.mark.parametrize("measure", [np.exp(18 + X), 1e9 + 1e8 * X])
def test_a_table_sorted_by_a_measurement_keeps_it(measure):
    frame = pd.DataFrame({"x": measure.astype(int), "y": Y}).sort_values("x")
    for f in (frame, dd.from_pandas(frame.reset_index(drop=True), npartitions=3)):
        assert f.imbx.feature_tests("y")["discriminative"].item()


def counting(*lengths):
    return np.concatenate([np.arange(length) for length in lengths])


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("n", counting(700, 200)),
        ("row", counting(*[45] * 20)),
        ("Unnamed: 0", RNG.permutation(counting(600, 300))),
    ],
)
def test_a_row_number_that_restarts_is_skipped(name, column):
    frame = pd.DataFrame({name: column, "y": Y})
    for f in (frame, dd.from_pandas(frame, npartitions=4)):
        assert f.imbx.feature_tests("y")["skipped"].item() == "identifier"


@pytest.mark.parametrize(
    "column", [np.arange(N) % 365, np.arange(N) % 24, np.resize(counting(3, 9, 5), N)]
)
def test_clocks_and_visit_numbers_are_features(column):
    assert row_of(column)["test"] == "pearson"


def test_dask_with_pure_keys_and_a_target_of_flags_and_none():
    frame = pd.DataFrame({"x": X, "y": pd.Series(Y, dtype=object).where(np.arange(N) > 0, None)})
    with dask.config.set(delayed_pure=True), pytest.warns(ImbxWarning, match="Dropped 1 row"):
        found, expected = (
            f.imbx.feature_tests("y", positive=False)
            for f in (dd.from_pandas(frame, npartitions=3), frame)
        )
    assert_frame_equal(found, expected)
