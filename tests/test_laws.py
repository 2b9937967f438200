"""The laws that every call obeys, on generated frames. docs/contributing.md states them."""

import re
from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from pytest import approx
from situations import SITUATIONS, shuffled
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from studies import analysed
from tables import customers

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import CheckError, ImbxError
from pandas_imbx._intake.find_forms import as_read

pytestmark = pytest.mark.filterwarnings("ignore::pandas_imbx.ImbxWarning")

SEEDS = st.integers(1, 10_000)
# Shrinking a failure would fit hundreds of models.
FITS_MODELS = settings(max_examples=8, phases=[Phase.explicit, Phase.generate])


def table(seed, n_rows):
    """Each column tells the classes apart, so misreading any one moves the figures."""
    frame = customers(np.random.default_rng(seed), n_rows)
    return frame.assign(visits=frame.pop("serial") - 2**60)


# Storage means nothing.

STORE = {
    "as it is": lambda cells: cells,
    "nullable": lambda cells: cells.convert_dtypes(),
    "Arrow": lambda cells: cells.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda cells: cells.astype(object),
    "text": lambda cells: cells.astype(str),
    "a category": lambda cells: cells.astype(object).astype("category"),
    "a category of text": lambda cells: cells.astype(str).astype("category"),
    "an ordered category": lambda cells: cells.astype("category").cat.as_ordered(),
    "integers": lambda cells: cells.astype(int),
    "floats": lambda cells: cells.astype(float),
}
FOR_ANY = list(STORE)[:8]
WAYS = dict.fromkeys(["spend", "plan", "grade", "joined", "wait"], FOR_ANY)
WAYS |= dict.fromkeys(["member", "zip", "store", "visits"], tuple(STORE))
STORAGES = st.fixed_dictionaries({name: st.sampled_from(ways) for name, ways in WAYS.items()})
# In a first frame a category says that its values are levels, so it is more than storage there.
FIRST_STORAGES = st.fixed_dictionaries(
    dict.fromkeys(["member", "wait"], st.sampled_from(FOR_ANY[:4]))
    | dict.fromkeys(["spend", "visits", "joined"], st.sampled_from(FOR_ANY[:5]))
    | dict.fromkeys(["plan", "zip"], st.sampled_from(FOR_ANY[:7]))
)


def stored(frame, storage, n_partitions=0):
    frame = frame.assign(**{name: STORE[way](frame[name]) for name, way in storage.items()})
    return dd.from_pandas(frame, npartitions=n_partitions) if n_partitions else frame


@cache
def baselines():
    first = table(0, 900)
    study = first.imbx.study("y")
    return {"profile": first.imbx.profile("y"), "report": study.report(), "model": study.model()}


def failures(frame, baseline):
    try:
        frame.imbx.check("y", baseline=baseline)
    except CheckError as error:
        return [(failure.name, approx(failure.value, abs=1e-9)) for failure in error.failures]
    return []


@given(SEEDS, FIRST_STORAGES, st.sampled_from([0, 0, 3]))
def test_storage_means_nothing_to_the_feature_tests(seed, storage, n_partitions):
    frame = table(seed, 200)
    if n_partitions:  # Dask itself turns objects into text.
        storage = {name: way for name, way in storage.items() if way != "objects"}
    found = stored(frame, storage, n_partitions).imbx.feature_tests("y")
    pd.testing.assert_frame_equal(found, frame.imbx.feature_tests("y"))


@given(SEEDS, STORAGES)
def test_storage_means_nothing_to_a_model(seed, storage):
    model, frame = baselines()["model"], table(seed, 40)
    assert model.predict_proba(stored(frame, storage)) == approx(model.predict_proba(frame))


@pytest.mark.parametrize("kind", ["profile", "report", "model"])
@settings(max_examples=15)
@given(SEEDS, STORAGES, st.booleans(), st.sampled_from([0, 0, 0, 2]))
def test_storage_means_nothing_to_a_check(kind, seed, storage, is_spoilt, n_partitions):
    frame, baseline = table(seed, 500), baselines()[kind]
    if is_spoilt:
        frame = frame.assign(visits=frame["visits"] + 6, member=~frame["member"])
    expected = failures(frame, baseline)
    assert bool(expected) == is_spoilt
    assert failures(stored(frame, storage, n_partitions), baseline) == expected


@FITS_MODELS
@given(SEEDS, STORAGES, st.sampled_from([0, 0, 2]))
def test_storage_means_nothing_to_a_test_set(seed, storage, n_partitions):
    frame, train = table(seed, 120).eval("guess = spend > 0.5"), table(0, 200)
    encode = make_column_transformer(
        (OneHotEncoder(), ["plan", "zip", "store", "grade"]),
        (StandardScaler(), ["spend", "visits", "member"]),
    )
    options = {"train": train, "learners": {"own": make_pipeline(encode, LogisticRegression())}}
    found, expected = (
        rows.imbx.compare("y", predicted="guess", **options).attainable
        for rows in (stored(frame, storage, n_partitions), frame)
    )
    pd.testing.assert_frame_equal(found.scores, expected.scores, atol=1e-4)
    pd.testing.assert_frame_equal(found.learners, expected.learners, atol=1e-4)


# A row stands alone.

AMOUNTS = [
    "1.250",
    "1,250",
    "1.300,50",
    "1,300.50",
    "950",
    "$2.50",
    "2,5 €",
    "12%",
    "n/a",
    0.5,
    None,
]
DAYS = ["01/02/2021", "13/02/2021", "02/13/2021", "2021-02-01", pd.Timestamp("2020-06-01"), None]
LEVELS = ["a", " b", "A", "new", "None", 7, "007", None]
CELLS = st.tuples(*map(st.sampled_from, [AMOUNTS, DAYS, LEVELS, ["lo", "hi", "top", None]]))
NAMES = ["spend", "joined", "plan", "grade"]


@cache
def model_of(writing):
    frame = table(0, 400)
    if writing == "German text":
        frame["spend"] = frame["spend"].map("{:.2f}".format).str.replace(".", ",")
        frame["joined"] = frame["joined"].dt.strftime("%d/%m/%Y")
    return frame.imbx.study("y").model()


def answers(model, rows):
    """None if the rows are refused."""
    try:
        return model.predict_proba(rows)
    except ImbxError:
        return None


@pytest.mark.parametrize("writing", ["true values", "German text"])
@settings(max_examples=60)
@given(st.lists(CELLS, min_size=2, max_size=4), st.sampled_from(NAMES))
@example([("1.250", None, "a", "lo"), ("1.300,50", None, "a", "lo")], "spend")
@example([(1, "01/02/2021", "a", "lo"), (1, "13/02/2021", "a", "lo")], "joined")
def test_a_row_stands_alone(writing, cells, name):
    """A batch gets the answers of its rows, and is refused only if one of them would be."""
    model, rows = model_of(writing), table(1, len(cells))
    rows[name] = pd.DataFrame(cells, columns=NAMES, dtype=object)[name]
    alone = [answers(model, rows[row : row + 1]) for row in range(len(rows))]
    together = answers(model, rows)
    if any(answer is None for answer in alone):
        assert together is None
    else:
        assert together == approx(np.vstack(alone), abs=1e-9)


@settings(FITS_MODELS, max_examples=10)
@given(SEEDS, st.sampled_from(["spend", "plan", "grade", "joined", "member"]))
def test_a_level_of_the_index_means_what_the_column_does(seed, name):
    frame = table(seed, 500)
    indexed, features = frame.set_index([name, "y"]), frame.columns.drop("y")
    found = indexed.imbx.feature_tests("y", features=features).loc[features]
    pd.testing.assert_frame_equal(found, frame.imbx.feature_tests("y").loc[features])
    model = baselines()["model"]
    assert model.predict_proba(indexed) == approx(model.predict_proba(frame))
    for baseline in baselines().values():
        assert failures(indexed, baseline) == failures(frame, baseline)


# One table, one answer.

KEPT = {
    "as a feature": lambda frame, name: (frame, {}),
    "in the index": lambda frame, name: (frame.set_index(name), {}),
    "excluded": lambda frame, name: (frame, {"exclude": name}),
}
TIED = {
    "text key": "ref",
    "integer key": "ref",
    "slow sensors, dated": "day",
    "harmless key": "ref",
}


@settings(FITS_MODELS, max_examples=12)
@given(SEEDS, st.sampled_from(list(TIED)), st.sampled_from(list(KEPT)))
def test_one_table_has_one_adjusted_ratio(seed, situation, place):
    made = SITUATIONS[situation][1](np.random.default_rng(seed), 600)
    frame, options = KEPT[place](made, TIED[situation])
    report = frame.imbx.report("y", rng=seed, max_rows=500, **options)
    pd.testing.assert_frame_equal(frame.imbx.feature_tests("y", **options), report.feature_tests)
    pd.testing.assert_series_equal(frame.imbx.metrics("y", **options), report.metrics)
    ratio = report.metrics["adjusted_ir"]
    assert frame.imbx.adjusted_ir("y", **options) == ratio
    assert dd.from_pandas(frame, 3, sort=False).imbx.adjusted_ir("y", **options) == approx(ratio)
    with pytest.raises(CheckError) as caught:
        frame.imbx.check("y", max_adjusted_ir=ratio - 0.01, **options)
    assert caught.value.failures[0].value == ratio


# Sorting means nothing.

INDEPENDENT = ["sound, dated", "date of birth", "year of birth", "a strong category", "titles"]
INDEPENDENT += ["sorted by categories", "sorted by one of correlated columns", "whole numbers"]


@pytest.mark.parametrize("situation", INDEPENDENT)
@FITS_MODELS
@given(SEEDS, st.data())
def test_sorting_independent_rows_changes_no_split_and_no_test(situation, seed, data):
    rng = np.random.default_rng(seed)
    frame = shuffled(rng, SITUATIONS[situation][1](rng, 800))
    by = data.draw(st.lists(st.sampled_from(list(frame)), min_size=1, max_size=3, unique=True))
    in_order = frame.sort_values(by, ascending=data.draw(st.booleans()), ignore_index=True)
    assert analysed(in_order).split() == ("random", None)
    pd.testing.assert_frame_equal(in_order.imbx.feature_tests("y"), frame.imbx.feature_tests("y"))


WRITERS = [
    "{:.2f}".format,
    "{:.3f}".format,
    "{:,.0f}".format,
    lambda x: f"{x:,.0f}".replace(",", "."),
    lambda x: f"{x / 1_000:.1f}K" if x >= 1_000 else f"{x:.0f}",
    lambda x: f"{x % 5:.0f}" + "b" * (x % 3 < 1),
    lambda x: f"{x % 3:.0f}.{x % 12:.0f}",
    lambda x: f"{x % 900:.2f}" + " CR" * (x % 7 < 1),
    lambda x: f"{x:.0f} kg" if x < 2_000 else f"{x / 1_000:.0f} t",
]


def written(seed, write):
    rng = np.random.default_rng(seed)
    return pd.Series(rng.lognormal(rng.uniform(5, 9), rng.uniform(0.3, 1.5), 900)).map(write)


@given(SEEDS, st.sampled_from(WRITERS), st.booleans())
def test_sorting_changes_no_reading(seed, write, ascending):
    cells = written(seed, write)
    in_order = cells.sort_values(key=lambda texts: texts.str.len(), ascending=ascending)
    pd.testing.assert_series_equal(as_read(in_order).sort_index(), as_read(cells))


# Reading loses nothing.


@settings(max_examples=60)
@given(SEEDS, st.sampled_from(WRITERS))
def test_cells_that_mean_different_things_never_become_one_value(seed, write):
    """Each writer spells a value in only one way. One odd cell may be missing, and is counted."""
    cells = written(seed, write)
    read = as_read(cells)
    assert cells.groupby(read, dropna=False).nunique().max() == 1
    if read.dtype.kind != "O":  # No letter was thrown away, unless every cell had it.
        assert cells[read.notna()].str.replace(r"[^a-zA-Z]", "", regex=True).nunique() == 1


@given(SEEDS, st.lists(st.sampled_from(["empty", "no label", "header"]), max_size=6))
def test_no_row_vanishes_uncounted(seed, kinds):
    frame = table(seed, 100)[["spend", "plan", "y"]].astype(str).astype(object)
    odd = {"empty": [None] * 3, "no label": ["1.5", "a", None], "header": list(frame)}
    frame = pd.concat([frame, pd.DataFrame([odd[kind] for kind in kinds], columns=frame.columns)])
    profile = frame.sample(frac=1, random_state=seed).imbx.profile("y")
    counts = re.findall(r"(?:Left out|Dropped) (\d+) row", " ".join(profile.notes))
    assert (profile.n_rows, sum(map(int, counts))) == (100, len(kinds))


# A promise is the study's.


@FITS_MODELS
@given(
    SEEDS,
    st.sampled_from(["sound", "text key", "a link that turns, dated", "slow sensors, dated"]),
    st.sampled_from([{}, {"recall": 0.7}, {"flagged": 0.1}]),
)
@example(0, "a link that turns, dated", {})
def test_a_model_promises_no_more_than_its_study_measured(seed, situation, aim):
    frame = SITUATIONS[situation][1](np.random.default_rng(seed), 800)
    study = frame.imbx.study("y")
    promised = study.model(**aim).performance(frame)["promised"]
    assert promised["kappa"] <= study.attainable_kappa().kappa + 1e-9
