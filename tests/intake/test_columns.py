import io
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from pandas_imbx import ImbxWarning
from pandas_imbx._intake.survey import DistinctIntegers, RisingIntegers

RNG = np.random.default_rng(1)
N = 120
Y = np.arange(N) % 3 == 0
DAYS = pd.Series(RNG.integers(0, 20, N) + 4 * Y).where(np.arange(N) % 17 > 0)


def durations(unit):
    """Given NaN, pandas 2.2 rounds memory that it has not set, and now and then warns."""
    return pd.to_timedelta(DAYS.fillna(0), unit).where(DAYS.notna())


DATES = pd.Timestamp("2021-03-01") + durations("D")


def row_of(column, name="x", **options):
    return pd.DataFrame({name: column}).imbx.feature_tests(Y, **options).iloc[0]


def arrow(series, kind=None):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(series, kind)))


def objects(convert):
    return pd.Series([None if np.isnan(day) else convert(int(day)) for day in DAYS], dtype=object)


NUMERIC = {
    "Int64": DAYS.astype("Int64"),
    "large Int64": DAYS.astype("Int64") + 2**61,
    "Float32": DAYS.astype("Float32"),
    "infinite": DAYS.fillna(np.inf),
    "sparse": DAYS.astype(pd.SparseDtype(float)),
    "date": DATES,
    "date with zone": DATES.dt.tz_localize("Asia/Tokyo"),
    "nanoseconds": pd.Timestamp("2021-03-01").as_unit("ns") + durations("ns"),
    "period": DATES.dt.to_period("D"),
    "duration": durations("h"),
    "ordered": DAYS.astype(pd.CategoricalDtype(range(30), ordered=True)),
    "python dates": DATES.dt.date,
    "python ints": objects(int),
    "decimals": objects(Decimal),
    "text": objects(lambda day: f" {day}.5e0").fillna(" "),
    "arrow dates": arrow(DATES.dt.date, pa.date32()),
    "arrow timestamps": arrow(DATES),
    "arrow decimals": arrow(objects(Decimal)),
    "arrow ordered": arrow(DAYS.astype(pd.CategoricalDtype(range(30), ordered=True))),
}


@pytest.mark.parametrize("kind", NUMERIC)
def test_numeric_however_it_is_stored(kind):
    present = DAYS.notna()
    found = row_of(NUMERIC[kind])
    assert (found["kind"], found["n"]) == ("numeric", present.sum())
    assert found["r"] == approx(stats.pearsonr(DAYS[present], Y[present] * 1.0).statistic)


@pytest.mark.parametrize(
    "store",
    [
        lambda s: s,
        lambda s: s.fillna(" "),
        lambda s: s.where(s.index % 2 == 0, " " + s),
        lambda s: s.astype("string"),
        lambda s: s.astype(pd.CategoricalDtype([*"abc", "unused"])),
        arrow,
        lambda s: arrow(s.astype("category")),
    ],
)
def test_missing_is_a_level_among_three_or_more(store):
    text = pd.Series(np.resize([*"abcab", None, "c"], N), dtype=object)
    expected = stats.chi2_contingency(pd.crosstab(text.fillna("gap"), Y))
    found = row_of(store(text))
    assert (found["kind"], found["n"]) == ("nominal", N)
    assert found["statistic"] == approx(expected.statistic)


@pytest.mark.parametrize("levels", [("no", "yes"), (False, True)])
def test_two_levels_leave_missing_out(levels, backend):
    flag = (DAYS > 10)[DAYS.notna()]
    column = pd.Series(levels, dtype=object)[flag * 1].set_axis(flag.index).reindex(DAYS.index)
    expected = stats.pearsonr(flag * 1.0, Y[flag.index] * 1.0).statistic
    assert row_of(backend(column))["r"] == approx(expected)


@pytest.mark.parametrize(
    "levels", [["10-19", "20-29", "30-39"], ["12 months", "36 months", "no"], ["<30", ">30", "NO"]]
)
def test_bands_are_ordinary_levels(levels):
    assert row_of(np.repeat(levels, N // 3))["test"] == "chi2"


SPARSE_INTEGERS = RNG.choice(10**6, N, replace=False)


@pytest.mark.parametrize(
    ("name", "column", "reason"),
    [
        ("x", np.sort(SPARSE_INTEGERS), "identifier"),
        ("x", -np.sort(SPARSE_INTEGERS), "identifier"),
        ("x", [f"{i:05}" for i in range(N)], "identifier"),
        ("x", [f"user-{i % 115}" for i in range(N)], "identifier"),
        ("x", [f"it was number {i % 80} of the lot" for i in range(N)], "free text"),
    ],
)
def test_identifiers_are_skipped_unless_named(name, column, reason, backend):
    column = backend(pd.Series(column))
    with pytest.warns(ImbxWarning, match="include="):
        assert row_of(column, name)["skipped"] == reason
    assert 0 <= row_of(column, name, include=name)["pvalue"] <= 1
    assert 0 <= row_of(column, name, features=[name])["pvalue"] <= 1


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("x", RNG.permutation(N) + 2**60),
        ("customerID", SPARSE_INTEGERS),
        ("Unnamed: 0", SPARSE_INTEGERS),
        ("rownames", SPARSE_INTEGERS),
    ],
)
def test_a_plain_identifier_is_skipped_without_a_warning(name, column, backend):
    column = backend(pd.Series(column))
    assert row_of(column, name)["skipped"] == "identifier"
    assert 0 <= row_of(column, name, include=name)["pvalue"] <= 1


@pytest.mark.parametrize(
    ("name", "column"),
    [("income", SPARSE_INTEGERS), ("counter", np.arange(N) * 1.0), ("shop_id", np.arange(N) // 2)],
)
def test_what_is_not_an_identifier(name, column):
    assert row_of(column, name)["test"] == "pearson"


def test_an_identifier_stored_as_floats_is_skipped():
    assert row_of(np.arange(N) * 1.0, "id")["skipped"] == "identifier"
    assert row_of(np.arange(N) + 0.5, "id")["test"] == "pearson"


def test_a_short_frame_has_no_identifiers():
    frame = pd.DataFrame({"id": range(49)})
    assert frame.imbx.feature_tests(Y[:49])["skipped"].isna().all()


def test_one_warning_covers_every_unusable_column():
    lists = [[i] for i in range(N)]
    frame = pd.DataFrame(
        {"id": range(N), "a": lists, "b": arrow(lists), "c": Y * 1j, "d": [(1, 2)] * N}
    )
    with pytest.warns(ImbxWarning, match="Skipped 4 columns") as caught:
        assert frame.imbx.feature_tests(Y)["skipped"].notna().all()
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        ([0.1] * N, "constant"),
        (["same"] * N, "constant"),
        ([np.nan] * N, "empty"),
        ([None] * N, "empty"),
        ([" "] * N, "empty"),
    ],
)
def test_constant_and_empty_columns(column, reason, backend):
    assert row_of(backend(pd.Series(column)))["skipped"] == reason


def test_a_constant_with_blanks_has_only_a_test_of_its_presence(backend):
    frame = pd.DataFrame({"x": backend(pd.Series(DAYS * 0)), "y": Y})
    assert frame.imbx.feature_tests("y")["test"].item() == "presence"
    plain = frame.imbx.feature_tests("y", skew_adjust=False)
    assert plain["skipped"].item() == "constant apart from missing cells"


def test_a_table_too_large_to_test_is_skipped():
    rows = np.arange(12_000)
    frame = pd.DataFrame({"x": [f"v{row % 3_000}" for row in rows], "y": rows % 1_000})
    with pytest.warns(ImbxWarning, match="at most 2,000,000"):
        assert frame.imbx.feature_tests("y")["skipped"].item() == "too many levels"


def test_a_file_reads_the_same_through_every_reader(mixed, tmp_path):
    frame = mixed.drop(columns="joined")
    frame.to_parquet(tmp_path / "table.parquet")
    text, expected = frame.to_csv(index=False), frame.imbx.feature_tests("y")
    for found in (
        pd.read_parquet(tmp_path / "table.parquet", dtype_backend="pyarrow"),
        pd.read_csv(io.StringIO(text)),
        pd.read_csv(io.StringIO(text), dtype=str),
        pd.read_csv(io.StringIO(text), keep_default_na=False),
    ):
        assert found.imbx.feature_tests("y")["pvalue"].tolist() == approx(
            expected["pvalue"].tolist()
        )


def test_dtypes_give_the_same_estimates_and_the_frame_is_not_changed(mixed, backend):
    frame = backend(mixed)
    before = frame.copy(deep=True)
    found, expected = frame.imbx.report("y"), mixed.imbx.report("y")
    pd.testing.assert_frame_equal(frame, before)
    assert found.bound.kappa == approx(expected.bound.kappa)
    assert found.attainable.kappa == approx(expected.attainable.kappa)


@given(st.lists(st.integers(0, 12), min_size=2, max_size=15), st.data())
def test_rising_integers_merge_as_if_they_had_been_read_in_one_piece(values, data):
    cut = data.draw(st.integers(1, len(values) - 1))
    first, later = (RisingIntegers.of(np.array(own)) for own in (values[:cut], values[cut:]))
    merged = first.merge(later)
    assert merged.drops == [(a, b) for a, b in pairwise(values) if b <= a]
    assert merged == RisingIntegers.of(np.array(values))


@pytest.mark.parametrize(("start", "is_rising"), [(40, True), (39, False), (20, False)])
def test_partitions_that_each_rise_do_not_rise_together_if_they_overlap(start, is_rising):
    first, later = np.arange(40), np.arange(start, start + 40)
    up = DistinctIntegers.of(first, True).merge(DistinctIntegers.of(later, True))
    down = DistinctIntegers.of(-first, True).merge(DistinctIntegers.of(-later, True))
    assert (up.rising, down.falling) == (is_rising, is_rising)
