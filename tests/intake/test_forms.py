"""Numbers, dates and labels as people write them give what the clean frame gives."""

import json
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy import stats
from sklearn.linear_model import LogisticRegression

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import CheckError, ImbxError, ImbxWarning, load_model
from pandas_imbx._intake.find_forms import as_read

RNG = np.random.default_rng(11)
N = 600
Y = RNG.random(N) < 0.3
X = pd.Series((900 * RNG.normal(1.5 * Y) + 700).round(2))
WHEN = pd.Series(pd.Timestamp("2022-11-01") + pd.to_timedelta(RNG.integers(6e5, size=N), "min"))
DAYS = WHEN.dt.normalize()
AMBIGUOUS = pd.Series([f"{1 + row % 12:02}/{1 + row // 12 % 12:02}/2023" for row in range(N)])
ROWS = np.arange(N)


def german(text):
    return text.translate({ord(","): ".", ord("."): ","})


def row_of(column, **options):
    return pd.DataFrame({"x": column, "y": Y}).imbx.feature_tests("y", **options).iloc[0]


def r_of(values):
    present = ~np.isnan(values)
    return stats.pearsonr(values[present], Y[present] * 1.0).statistic


AMOUNTS = {
    "thousands": "{:,.2f}".format,
    "dollars": "${:,.2f}".format,
    "sign first": lambda x: f"{'-' * (x < 0)}${abs(x):,.2f}",
    "accounts": lambda x: f"(£{-x:,.2f})" if x < 0 else f"£{x:,.2f}",
    "sign last": lambda x: f"{abs(x):.2f}{'-' * (x < 0)}",
    "true minus": lambda x: f"{x:.2f}".replace("-", "\u2212"),
    "decimal comma": lambda x: german(f"{x:.2f}"),
    "euros": lambda x: german(f"{x:,.2f}\u00a0€"),
    "French": lambda x: german(f"{x:_.2f}").replace("_", "\u202f"),
    "Swiss": lambda x: f"CHF {x:_.2f}".replace("_", "'"),
    "unit": " {:.2f} mg/dL ".format,
    "unit with a digit": "{:.2f}m2".format,
    "exponent": "{:.6E}".format,
}


@pytest.mark.parametrize("way", AMOUNTS)
def test_an_amount_is_the_number_that_was_written(way, backend):
    column = backend(X.map(AMOUNTS[way]))
    assert as_read(column).tolist() == approx(X.tolist())
    assert row_of(column)["r"] == approx(r_of(X))


@given(
    numbers=st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=30),
    way=st.sampled_from(sorted(AMOUNTS.keys() - {"exponent"})),
)
def test_any_amounts_come_back(numbers, way):
    amounts = pd.Series(numbers) / 100
    assert as_read(amounts.map(AMOUNTS[way])).tolist() == approx(amounts.tolist())


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["12%", "0", "-0.5 %"], [0.12, 0, -0.005]),
        (["950", "1,250"], [950, 1250]),
        (["950", "1.250"], [950, 1250]),
        (["2", "1.125"], [2, 1.125]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["12,34,567", "7"], [1_234_567, 7]),
        (["1,5", 2.125], [1.5, 2.125]),
        (["1700000000000000001", "1700000000000000003"], [17 * 10**17 + 1, 17 * 10**17 + 3]),
    ],
)
def test_marks_are_told_by_the_other_cells(cells, numbers):
    assert as_read(pd.Series(cells, dtype=object)).tolist() == numbers


def test_a_comma_that_could_be_either_is_warned_of():
    with pytest.warns(ImbxWarning, match="comma in cells such as .* taken to part thousands"):
        assert row_of((X + 5_000).map("{:,.0f}".format))["r"] == approx(r_of(X.round()))


@pytest.mark.parametrize(
    ("cell", "every"), [("#DIV/0!", N), ("twelve", N), ("-", 3), ("n/a", 50), ("<LOD", 5)]
)
def test_cells_that_are_no_number_are_missing_and_counted(cell, every):
    is_odd = ROWS % every == 1
    with pytest.warns(ImbxWarning, match=f"'{cell}' taken for missing, in {is_odd.sum()} cell"):
        assert row_of(X.astype(str).mask(is_odd, cell))["r"] == approx(r_of(X.mask(is_odd)))


@pytest.mark.parametrize(
    "pattern",
    [
        *["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%d%b%Y"],
        *["%m/%d/%y", "%d-%b-%y", "%d.%m.%y", "%y/%m/%d", "%A, %B %d, %Y", "%Y年%m月%d日"],
        *["%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %I:%M %p", "%d/%m/%y %H:%M", "%Y%m%dT%H%M"],
        "%a %b %d %H:%M:%S %Y",
    ],
)
def test_a_date_is_the_one_that_was_written(pattern):
    expected = WHEN if "%M" in pattern else DAYS
    assert as_read(WHEN.dt.strftime(pattern)).tolist() == expected.tolist()


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%d/%m/%Y"])
def test_today_is_no_date(pattern):
    assert as_read(DAYS.dt.strftime(pattern).mask(ROWS == 3, "today")).isna().sum() == 1


def test_offsets_from_utc_may_differ():
    local = WHEN.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris")
    assert as_read(local.astype(str)).tolist() == local.tolist()


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (AMBIGUOUS, "day and month cannot be told apart"),
        (DAYS.dt.strftime("%d/%m/%Y").mask(ROWS % 2 == 0, DAYS.astype(str)), "different ways"),
        (X.map("{:.0f} kg".format).mask(ROWS % 2 == 0, X.map("{:.0f} g".format)), "different ways"),
        (X.map("{:.1f}%".format).mask(ROWS % 4 == 0, X.astype(str)), "different ways"),
        (DAYS.dt.strftime("%G-W%V"), "no form that can be read"),
        (pd.Series([f"{day.day}. März {day.year}" for day in DAYS]), "no form that can be read"),
    ],
)
def test_what_is_ambiguous_is_skipped_with_its_cause_unless_included(column, cause):
    with pytest.warns(ImbxWarning, match=f"Skipped 1 column.*{cause}.*include="):
        assert "stored as text" in row_of(column)["skipped"]
    assert row_of(column, include="x")["kind"] == "nominal"


def test_an_ambiguous_time_is_an_error():
    with pytest.raises(ImbxError, match="day and month cannot be told apart"):
        pd.DataFrame({"x": X, "y": Y}).imbx.feature_tests("y", time=AMBIGUOUS)


def test_time_and_weights_as_text():
    clean = pd.DataFrame({"x": X, "day": DAYS, "w": 1 + ROWS % 4 / 4, "y": Y})
    text = clean.assign(day=DAYS.dt.strftime("%d/%m/%Y"), w=clean["w"].astype(str).map(german))
    assert_frame_equal(*(f.imbx.feature_tests("y", time="day", weights="w") for f in (text, clean)))


@pytest.mark.parametrize("column", [X.map("${:,.2f}".format), WHEN.dt.strftime("%d/%m/%Y %H:%M")])
def test_text_from_which_the_target_was_made_is_no_feature(column):
    values = X if "$" in column[0] else WHEN
    frame = pd.DataFrame({"source": column, "other": ROWS % 7})
    with pytest.warns(ImbxWarning, match="seems to be made from 'source'"):
        assert frame.imbx.feature_tests(values > values.median()).index.tolist() == ["other"]


def test_versions_are_no_dates():
    assert row_of(np.resize(["4.15.10", "4.16.11", "5.2.12"], N))["kind"] == "nominal"


def test_one_partition_settles_the_form_for_all():
    """Alone, the first would have thousands and an ambiguous date, and the last no code."""
    clean = pd.DataFrame({"x": 1 + X.abs() / 1_000, "age": 20 + ROWS % 50, "y": Y}).round(3)
    clean["day"] = pd.to_datetime(AMBIGUOUS, dayfirst=True).mask(ROWS == N - 1, DAYS.max())
    clean.loc[N - 1, "x"] = 0.5
    text = clean.assign(x=clean["x"].map("{:.3f}".format).map(german))
    text = text.assign(day=clean["day"].dt.strftime("%d/%m/%Y"))
    text.loc[[0, 200], "age"], clean["age"] = -99, clean["age"].mask(clean.index.isin([0, 200]))
    for frame in (text, dd.from_pandas(text, npartitions=4)):
        with pytest.warns(ImbxWarning, match=r"missing -99 in 'age' \(2 cells\)"):
            assert_frame_equal(frame.imbx.feature_tests("y"), clean.imbx.feature_tests("y"))


@pytest.mark.parametrize("code", [-9_999, -99_999, -9_999.9])
@pytest.mark.parametrize("store", [float, np.float32, str])
def test_a_code_of_nines_is_missing_in_every_call(code, store):
    clean = X.abs().round().mask(ROWS % 100 == 70)
    frame = pd.DataFrame({"x": clean.fillna(code).astype(store), "y": Y})
    with pytest.warns(ImbxWarning, match=r"Took for missing -9999.* in 'x' \(6 cells\)"):
        assert frame.imbx.feature_tests("y")["r"].item() == approx(r_of(clean))
    with pytest.warns(ImbxWarning, match="Took for missing"):
        assert frame.imbx.profile().columns[0].blank == approx(0.01)


@pytest.mark.parametrize(
    "column",
    [
        (X - X.mean()).mask(ROWS % 50 == 0, -9),
        X.abs().mask(ROWS == 9, -999),
    ],
)
def test_nines_stay_near_the_rest_or_alone(column):
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):  # of a far value
        assert row_of(column)["r"] == approx(r_of(column))


@pytest.mark.parametrize(
    "twins",
    [
        *[("yes", "yes "), ("yes", "YES"), ("1", "1.0"), (1, "1.0"), (">50K", ">50K.")],
        *[("ok", "'ok'"), ("no_show", "No show"), ("a", "a\u200b")],
    ],
)
def test_two_spellings_are_one_class_named_by_the_commoner(twins):
    labels = pd.Series([twins[1]] * 10 + [twins[0]] * 30 + ["other"] * 20, dtype=object)
    frame = pd.DataFrame({"y": labels, "w": 1 + (labels == "other")})
    with pytest.warns(ImbxWarning, match="Read the label .* as .*category"):
        classes = frame.imbx.profile("y", weights="w").classes
    assert classes["count"].to_dict() == {twins[0]: 40, "other": 20}
    assert classes["share"].tolist() == approx([0.5, 0.5])


@pytest.mark.parametrize(
    "labels",
    [["AA", "Aa", "aa"], ["A", "A*", "B"], ["01", "1", "2"], ["1.1", "1.10", "2"]],
)
def test_other_labels_stay_apart(labels):
    assert pd.DataFrame({"y": labels * 9}).imbx.metrics("y")["n_classes"] == 3


def test_a_category_keeps_its_labels_and_genotypes_lose_their_spaces():
    assert pd.DataFrame({"y": pd.Categorical([*"aAb"] * 9)}).imbx.metrics("y")["n_classes"] == 3
    with pytest.warns(ImbxWarning, match="'AA ' as 'AA'"):
        assert (
            pd.DataFrame({"y": ["AA", "Aa", "aa"] * 9 + ["AA "] * 9}).imbx.imbalance_ratio("y") == 2
        )


@pytest.mark.parametrize("target", ["y", None])
def test_an_empty_row_is_no_row(target):
    clean = pd.DataFrame({"id": ROWS, "x": X, "town": np.resize([*"abc"], N), "y": Y * 1})
    gaps = clean.set_axis(2 * ROWS).reindex(range(N + N // 2 * 2)).fillna({"town": " "})
    expected = clean.imbx.profile(target)
    for frame in (gaps, dd.from_pandas(gaps, npartitions=3)):
        found = frame.imbx.profile(target)
        assert (found.n_rows, found.n_unlabelled) == (N, 0)
        assert [(c.kind, c.blank) for c in found.columns] == [
            (c.kind, c.blank) for c in expected.columns
        ]
        assert f"Left out {N} rows with every cell empty." in found.notes


def model_of(frame):
    """Rows of one day share their label, which raises a doubt."""
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        return frame.imbx.study("y", split="random").model()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A clean frame, the same as text, and a model of the text that went through a file."""
    clean = pd.DataFrame({"pay": X.abs().round() + 500, "day": DAYS, "rate": ROWS % 9 / 100})
    clean["age"] = np.where(ROWS % 10 == 3, np.nan, 20 + ROWS % 47)
    clean["y"] = (DAYS.dt.day_of_week >= 5) | (clean["pay"] > 3_000) | clean["age"].isna()
    text = clean.assign(
        pay=clean["pay"].map("{:,.0f} €".format).map(german).mask(ROWS == 5, "secret"),
        day=DAYS.dt.strftime("%d/%m/%Y"),
        rate=clean["rate"].map("{:.0%}".format),
        age=clean["age"].fillna(-999),
    )
    clean.loc[5, "pay"] = np.nan
    path = tmp_path_factory.mktemp("served") / "model.imbx"
    model_of(text).save(path)
    return clean, text, load_model(path)


def test_a_model_of_text_is_the_model_of_the_clean_frame(served):
    clean, text, model = served
    expected = model_of(clean).predict_proba(clean)
    assert model.predict_proba(text) == approx(expected, abs=1e-6)
    assert model.predict_proba(clean.assign(rate=text["rate"])) == approx(expected, abs=1e-6)
    alone = np.vstack([model.predict_proba(text[row : row + 1]) for row in range(30)])
    assert alone == approx(expected[:30], abs=1e-6)


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("day", "04/13/2023", "'04/13/2023'"),
        ("pay", "1.25", "'1.25'"),
        ("pay", "12 $", "'12 \\$'"),
        ("rate", 12, "percent sign"),
        ("age", "40 kg", "'40 kg'"),
    ],
)
def test_a_model_refuses_another_form(served, column, cell, cause):
    _, text, model = served
    for n_rows in (1, 3):
        with pytest.raises(ImbxError, match=cause):
            model.predict(text[:n_rows].assign(**{column: cell}))


def test_a_model_of_a_clean_frame_reads_text_that_is_beyond_doubt_cell_by_cell(served):
    clean, text, _ = served
    model = model_of(clean)
    rows = clean.assign(
        day=clean["day"].astype(str), pay=clean["pay"].map("${:,.2f}".format, "ignore")
    )
    assert model.predict_proba(rows) == approx(model.predict_proba(clean))
    for name, cells in [("day", AMBIGUOUS), ("day", text["day"]), ("pay", "1,250")]:
        with pytest.raises(ImbxError, match=f"learned '{name}' as"):
            model.predict(clean.assign(**{name: cells}))


def test_a_baseline_lends_its_forms_to_a_load(served):
    clean, text, model = served
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        profile = json.loads(json.dumps(text.imbx.profile().to_dict()))
    early = text[(DAYS.dt.day <= 12) & (ROWS != 5)]
    for baseline in (profile, model):
        assert early.imbx.check(baseline=baseline) is early
        with pytest.raises(CheckError, match="'pay' was in '€', and is now in 'kr'"):
            early.assign(pay=early["pay"].str.replace("€", "kr")).imbx.check(baseline=baseline)
    assert clean.imbx.check(baseline=profile) is clean


def test_your_own_learner_gets_numbers_and_train_lends_its_forms():
    clean = pd.DataFrame({"x": X, "day": DAYS, "y": Y})
    text = clean.assign(x=X.map("${:,.2f}".format), day=DAYS.dt.strftime("%d/%m/%Y"))
    model = text.imbx.study("y", learners={"own": LogisticRegression(solver="liblinear")}).model()
    assert model.predict_proba(text) == approx(model.predict_proba(clean))
    is_early = DAYS.dt.day <= 12
    found, expected = (
        f[is_early].imbx.compare("y", predicted=X[is_early] > 1_500, train=f[~is_early])
        for f in (text, clean)
    )
    assert found.attainable.kappa == approx(expected.attainable.kappa)


def born(first, last):
    days = (pd.Timestamp(last, 12, 31) - pd.Timestamp(first, 1, 1)).days
    return pd.Timestamp(first, 1, 1) + pd.to_timedelta((X.rank() / N * days).round(), "D")


@pytest.mark.parametrize("years", [(1930, 2005), (1935, 1966), (1960, 1975), (2025, 2055)])
def test_years_of_two_digits_run_on_without_a_jump(years):
    dates = born(*years)
    assert as_read(dates.dt.strftime("%m/%d/%y")).tolist() == dates.tolist()


def test_years_of_two_digits_that_fill_a_century_are_ambiguous():
    with pytest.warns(ImbxWarning, match="Skipped 1 column.*years have two digits"):
        row_of(born(1925, 2023).dt.strftime("%m/%d/%y"))


def test_a_model_keeps_the_century_for_one_row_alone(tmp_path):
    dates = born(1940, 2000)
    written = pd.DataFrame({"x": dates.dt.strftime("%m/%d/%y"), "y": Y})
    written.imbx.study("y", split="random").model().save(tmp_path / "model")
    model, oldest = load_model(tmp_path / "model"), [dates.idxmin()]
    expected = model.predict_proba(pd.DataFrame({"x": dates[oldest]}))
    assert model.predict_proba(written.loc[oldest]) == approx(expected)


@pytest.mark.parametrize(("pattern", "cell"), [("%F", "9999-12-31"), ("%d/%m/%Y", "01/01/0001")])
def test_a_date_that_means_never_is_missing_on_any_number_of_rows(pattern, cell):
    is_open = ROWS % 3 > 0
    column = DAYS.dt.strftime(pattern).mask(is_open, cell)
    with pytest.warns(ImbxWarning, match=f"'{cell}' taken for missing, in 400 cells"):
        assert row_of(column)["r"] == approx(r_of(DAYS.astype("int64").mask(is_open)))
