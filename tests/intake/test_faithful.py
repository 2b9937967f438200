"""Reading keeps what a cell means. The reference is the clean frame, or a category."""

import io
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal
from pytest import approx

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import CheckError, ImbxWarning, load_model
from pandas_imbx._intake.find_forms import as_read
from pandas_imbx._intake.forms import Form

pytestmark = pytest.mark.filterwarnings("ignore::pandas_imbx.ImbxWarning")

RNG = np.random.default_rng(5)
N = 600
ROWS = np.arange(N)
Y = RNG.random(N) < 0.3
AGE = pd.Series(RNG.normal(45 + 10 * Y, 10).round())
TOWN = pd.Series(np.where(Y & (ROWS % 2 == 0), "Oslo", RNG.choice(["Oslo", "Mo i Rana", "Å"], N)))
CLEAN = pd.DataFrame({"age": AGE, "x": RNG.normal(Y).round(2), "town": TOWN, "y": Y * 1})


def row_of(column):
    return pd.DataFrame({"x": column, "y": Y}).imbx.feature_tests("y").iloc[0]


@pytest.mark.parametrize(
    "levels",
    [
        ["1", "2", "2b", "3", "3b"],
        ["3.8", "3.9", "3.10", "3.11"],
        [f"{major}.{minor}" for major in range(1, 6) for minor in range(13)],
        ["1", "2", "3", "1,2", "1,3", "2,3"],
        ["<5", "5", "6", "7", ">7"],
        ["500", "900", "1K", "2K"],
    ],
)
def test_what_a_number_would_merge_or_garble_is_categories(levels):
    cells = RNG.choice(levels, N)
    assert_series_equal(row_of(cells), row_of(pd.Categorical(cells)))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1", "1,5", "2", "4,5", "5"], [1, 1.5, 2, 4.5, 5]),
        (["1", "1.0", "2.25"], [1, 1, 2.25]),
        (["$5", "6", "7", "$8"], [5, 6, 7, 8]),
        (["0", "5 kg", "6 kg"], [0, 5, 6]),
        (["5", "1.250", "8.125"], [5, 1.25, 8.125]),
        (["950", "1.251", "8.125"], [950, 1251, 8125]),
    ],
)
def test_what_loses_nothing_is_still_numbers(cells, numbers):
    assert as_read(pd.Series(cells * 9)).tolist() == numbers * 9


@pytest.mark.parametrize("every", [3, 20, 200])
@pytest.mark.parametrize("suffix", ["K", " CR"])
def test_a_suffix_on_some_cells_skips_the_column_and_shows_one(suffix, every):
    cells = [f"{row / 10}{suffix * (row % every == 1)}" for row in range(N)]
    with pytest.warns(ImbxWarning, match=f"Skipped 1 column.*{suffix}'"):
        assert row_of(cells)["skipped"] == "numbers stored as text"


def test_a_limit_of_detection_is_its_number():
    level = CLEAN["x"].clip(-0.5, 2)
    cells = level.astype(str).replace({"-0.5": "<-0.5", "2.0": "> 2"})
    with pytest.warns(ImbxWarning, match="after < or >"):
        assert_series_equal(row_of(cells), row_of(level))


@pytest.mark.parametrize("pattern", ["%d-%m-%Y %H:%M", "%d-%b-%Y %H:%M:%S", "%Y-%m-%d %H:%M+00"])
def test_a_dash_before_a_year_is_no_offset(pattern):
    dates = pd.Series(pd.date_range("2024-01-13", periods=N, freq="2h"))
    assert as_read(dates.dt.strftime(pattern)).dt.tz_localize(None).tolist() == dates.tolist()


@pytest.mark.parametrize("pattern", ["%d %b %Y", "%d %B %Y"])
def test_a_model_of_may_reads_june(pattern):
    may, june = (pd.Timestamp(2024, m, 1) + pd.to_timedelta(ROWS % 30, "D") for m in (5, 6))
    model = CLEAN.assign(day=may.strftime(pattern)).imbx.study("y").model()
    found = model.predict_proba(CLEAN.assign(day=june.strftime(pattern)))
    assert found == approx(model.predict_proba(CLEAN.assign(day=june)))


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (AGE, [999, 999]),
        (AGE, [9_997, 9_999]),
        (AGE, [-999, -998]),
        (AGE - 50, [-999, 999]),
        (AGE, [999.9, 999.9]),
        ((AGE > 50) + 1, [9, 9]),
        (AGE**3, [-999, -9]),
    ],
)
def test_codes_of_nines_are_missing_on_either_side(values, codes):
    coded = values.mask(ROWS % 20 == 0, codes[0]).mask(ROWS % 20 == 1, codes[1])
    frame = pd.DataFrame({"x": coded, "y": Y})
    expected = frame.assign(x=values.mask(ROWS % 20 < 2)).imbx.feature_tests("y")
    with pytest.warns(ImbxWarning, match="Took for missing"):
        assert_frame_equal(frame.imbx.feature_tests("y"), expected)
    assert_frame_equal(frame.imbx.report("y").feature_tests, expected)


@pytest.mark.parametrize(
    "column",
    [
        (AGE / 10).mask(ROWS % 20 == 0, -9.99),
        AGE.mask(ROWS % 20 == 0, 99),
        pd.Series(RNG.choice([99, 199, 299, 499, 999], N)),
        pd.Series(RNG.choice([0, 999], N)),
        pd.Series(np.resize([0, 49, 199, 999], N)),
    ],
)
def test_a_refund_an_age_and_a_price_are_no_codes(column):
    assert row_of(column)["n"] == N


def test_distinct_years_are_no_identifier():
    frame = pd.DataFrame({"yr": np.arange(1950, 2020), "n": np.arange(70), "y": Y[:70]})
    assert frame.imbx.feature_tests("y")["skipped"].dropna().to_dict() == {"n": "identifier"}


def shouted(frame):
    return frame.assign(town=frame["town"].mask(ROWS % 5 < 2, frame["town"].str.upper()))


def test_two_spellings_of_a_level_are_one_in_every_call(tmp_path):
    expected = CLEAN.imbx.feature_tests("y")
    for frame in (shouted(CLEAN), dd.from_pandas(shouted(CLEAN).sort_values("town"), 3)):
        with pytest.warns(ImbxWarning, match="two spellings as one level in 'town'"):
            assert_frame_equal(frame.imbx.feature_tests("y"), expected)
    CLEAN.imbx.study("y").model().save(tmp_path / "model")
    model, loud = load_model(tmp_path / "model"), CLEAN.assign(town=TOWN.str.upper())
    assert model.predict_proba(loud) == approx(model.predict_proba(CLEAN))


def test_a_baseline_knows_its_own_spellings_and_fails_a_new_one():
    first, study = shouted(CLEAN), shouted(CLEAN).imbx.study("y")
    for baseline in (study.model(), first.imbx.profile("y").to_dict(), study.report()):
        first.imbx.check("y", baseline=baseline)
        with pytest.raises(CheckError, match="oslo"):
            CLEAN.assign(town=TOWN.str.lower()).imbx.check("y", baseline=baseline)


def test_a_model_of_format_2_takes_another_spelling_for_a_new_level_as_it_did():
    folder = Path(__file__).parents[1] / "storage/models/0.4.0_newest"
    model, rows = load_model(folder / "customers.imbx"), pd.read_csv(folder / "customers.csv")
    found = model.predict_proba(rows.assign(plan=rows["plan"].str.swapcase()))
    assert found == approx(model.predict_proba(rows.assign(plan="unheard of")))
    assert found != approx(model.predict_proba(rows))


def test_an_earlier_form_still_takes_its_limits_for_missing():
    earlier = Form(pattern=".", missing=("<0.4",))
    assert as_read(pd.Series(["<0.4", *map(str, ROWS / 7)]), earlier).isna().sum() == 1


@pytest.mark.parametrize("levels", [["hid", "hId", "had"], ["AA", "Aa", "aa", "none"], ["A", "a"]])
def test_codes_that_differ_by_case_stay_apart_as_levels_and_as_classes(levels):
    cells = RNG.choice(levels, N)
    assert_series_equal(row_of(cells), row_of(pd.Categorical(cells)))
    assert pd.DataFrame({"y": cells}).imbx.metrics("y")["n_classes"] == len(levels)


def with_header():
    return pd.read_csv(
        io.StringIO(CLEAN[:250].to_csv(index=False) + CLEAN[250:].to_csv(index=False))
    )


def with_totals():
    totals = CLEAN.drop(columns="town").sum().to_frame().T.assign(town="Total")
    return pd.concat([CLEAN, totals], ignore_index=True)


@pytest.mark.parametrize(("spoilt", "note"), [(with_header, "header's"), (with_totals, "totals")])
def test_a_header_or_a_total_is_no_row_in_any_call(spoilt, note):
    for frame in (spoilt(), dd.from_pandas(spoilt(), npartitions=3)):
        with pytest.warns(ImbxWarning, match=f"Left out .*{note}"):
            assert frame.imbx.imbalance_ratio("y") == CLEAN.imbx.imbalance_ratio("y")
        assert_series_equal(frame.imbx.metrics("y"), CLEAN.imbx.metrics("y"))
        assert frame.imbx.profile().n_rows == N
    study = spoilt().imbx.study("y")
    assert study.attainable_kappa(by="town").kappa == approx(CLEAN.imbx.attainable_kappa("y").kappa)
    assert [line for line in study.report().notes if "Left out" in line and note in line]


def test_cells_that_only_happen_to_be_names_or_totals_are_data():
    basket = pd.DataFrame({item: np.where(RNG.random(N) < 0.5, item, None) for item in "abc"})
    basket["spam"] = RNG.choice(["spam", "ham", "eggs"], N)
    assert basket.imbx.metrics("spam")["n_rows"] == N
    named = CLEAN.assign(town=TOWN.mask(ROWS == N - 1, "Total"))
    assert named.imbx.metrics("y")["n_rows"] == N
