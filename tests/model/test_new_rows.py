"""A row gets one answer, by whatever route it comes and whatever rows come with it."""

import datetime
import io
import json
import warnings
from decimal import Decimal
from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn.linear_model import LogisticRegression
from tables import customers

from pandas_imbx import BlendClassifier, ImbxError, ImbxWarning

STORAGES = {
    "other order": lambda f: f.drop(columns="y").iloc[:, ::-1].assign(extra=[[]] * len(f)),
    "nullable": lambda f: f.convert_dtypes(),
    "arrow": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda f: f.astype(object).assign(serial=f.serial),
    "categories": lambda f: f.astype("category"),
    "other categories": lambda f: f.assign(grade=pd.Categorical(f.grade, ["x", "mid", "lo", "hi"])),
    "float32": lambda f: f.astype({"spend": "float32", "member": "float32", "store": "float32"}),
    "text": lambda f: f.astype({"spend": str, "store": str}).assign(plan=" " + f.plan),
    "Decimal": lambda f: f.assign(spend=f.spend.astype(str).map(Decimal)),
    "codes read as numbers": lambda f: f.astype({"zip": int}),
    "date objects": lambda f: f.assign(joined=f.joined.dt.date),
    "all text": lambda f: f.astype(str),
    "Arrow table": lambda f: pa.Table.from_pandas(f.iloc[:, ::-1]),
    "other unit": lambda f: f.assign(joined=f.joined.dt.as_unit("s").dt.tz_localize("UTC")),
}


@pytest.mark.parametrize("storage", STORAGES)
def test_a_value_means_the_same_however_it_is_stored(model, batch, storage):
    assert model.predict_proba(STORAGES[storage](batch)) == approx(
        model.predict_proba(batch), abs=1e-5
    )


def test_dates_learned_as_objects_are_read_as_timestamps(rng, batch):
    frame = customers(rng, 300)[["joined", "y"]]
    model = frame.assign(joined=frame.joined.dt.date).imbx.study("y").model()
    as_objects = batch.assign(joined=batch.joined.dt.date)
    assert model.predict_proba(batch) == approx(model.predict_proba(as_objects))


def test_a_row_is_answered_alone_and_the_frame_is_left_alone(model, batch):
    before, design_effect = batch.copy(), model.predict_proba(batch)
    singly = [model.predict_proba(batch.iloc[[row]])[0] for row in range(8)]
    assert np.array(singly) == approx(design_effect[:8], abs=1e-12)
    assert model.predict(batch[:0]).shape == (0,)
    pd.testing.assert_frame_equal(batch, before)


@pytest.mark.parametrize("cell", [None, np.nan, pd.NA])
def test_missing_cells_and_new_levels_are_no_error(model, batch, cell):
    empty = batch.assign(**dict.fromkeys(batch.columns, cell))
    unknown = batch.assign(plan="new", grade="new", spend=np.inf, serial=1e300)
    for frame in (empty, unknown):
        with pytest.warns(ImbxWarning, match="unlike those"):
            assert model.predict_proba(frame).sum(axis=1) == approx(1)
        assert model.predict_proba(frame[:1]).sum() == approx(1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.drop(columns="spend"), "no column 'spend'"),
        (lambda f: f.assign(spend="high"), "'spend' as numbers, but a cell is the text 'high'"),
        (lambda f: f.assign(spend=pd.Categorical(["high"] * 60)), "'spend' as numbers"),
        (lambda f: f.assign(joined="03/04/2020"), "'joined' as dates.*pd.to_datetime"),
        (lambda f: f.assign(joined=20200101), "'joined' as dates, but it now holds numbers"),
        (lambda f: f.assign(wait=f.joined), "'wait' as durations, but it now holds dates"),
        (lambda f: f.assign(wait="a while"), "'wait' as durations.*pd.to_timedelta"),
        (lambda f: f.astype({"serial": float}), "'serial'.*round numbers so large"),
        (lambda f: f.assign(joined=f.joined.dt.tz_localize("Asia/Tokyo")), "had no time zone"),
        (lambda f: dd.from_pandas(f, npartitions=2), "map_partitions"),
        (lambda f: f.assign(plan=[[]] * 60), "'plan' holds lists"),
        (lambda f: pd.concat([f, f.plan], axis=1), "duplicated: 'plan'"),
        (lambda f: f.to_numpy(), "by name"),
    ],
)
def test_a_frame_that_cannot_be_read_names_its_column(model, batch, spoil, message):
    with pytest.raises(ImbxError, match=message):
        model.predict(spoil(batch))


DAYS = pd.to_datetime(["2020-01-01", "2020-03-01 12:30", "2021-07-09"], format="ISO8601")
# Three values of each kind of column.
VALUES = {
    "floats": [0.5, -1.25, 3.0],
    "float32": np.float32([0.1, 0.2, 0.7]),
    "integers with a gap": pd.array([1, 2, None], "Int64"),
    "vast integers": pd.array([2**60, 2**60 + 1, None], "Int64"),
    "flags with a gap": [True, False, None],
    "decimals": [Decimal("0.10"), Decimal("2"), Decimal("1.5")],
    "words": ["north", " south", "\u00e9ast"],
    "true and false": ["true", "false", "unknown"],
    "None as a word": ["None", "some", "many"],
    "codes": ["007", "012", "100"],
    "codes that collide": ["07", "007", "x"],
    "versions": ["1.1", "1.10", "beta"],
    "category of numbers": pd.Categorical([5, 3.5, 9]),
    "ordered": pd.Categorical(["lo", "mid", "hi"], ["lo", "mid", "hi"], ordered=True),
    "dates": DAYS,
    "zoned dates": DAYS.tz_localize("Europe/Berlin"),
    "date objects": DAYS.date,
    "dates as text": DAYS.astype(str),
    "category of dates": pd.Categorical(DAYS),
    "category of zoned dates": pd.Categorical(DAYS.tz_localize("Asia/Tokyo")),
    "dates among words": [datetime.date(2020, 1, 1), "never", "soon"],
    "durations": pd.to_timedelta(["1D", "90min", "-2h"]),
    "category of durations": pd.Categorical(pd.to_timedelta(["1D", "2D", "36h"])),
    "times of day": [datetime.time(1), datetime.time(12, 30), datetime.time(23, 0, 5)],
    "months": DAYS.to_period("M"),
}


def through_csv(frame, **options):
    return pd.read_csv(io.StringIO(frame.to_csv(index=False)), **options)


def through_json(frame, date_format):
    frame = frame.apply(lambda c: c.astype(str) if isinstance(c.dtype, pd.PeriodDtype) else c)
    with warnings.catch_warnings(action="ignore"):  # pandas is retiring its default for dates.
        text = frame.to_json(orient="records", date_format=date_format, double_precision=15)
    return pd.DataFrame(json.loads(text))


ROUTES = {
    "CSV": through_csv,
    "CSV as text": lambda frame: through_csv(frame, dtype=str),
    "CSV by Arrow": lambda frame: through_csv(frame, engine="pyarrow"),
    "JSON": lambda frame: through_json(frame, "iso"),
    "Parquet": lambda frame: pd.read_parquet(io.BytesIO(frame.to_parquet())),
}
# These lose what told two values apart.
MAY_BE_REFUSED = ("vast integers", "codes that collide", "versions", "category of durations")
MAY_BE_REFUSED += ("category of zoned dates",)  # pyarrow 15 writes it without its zone.


def frame_of(kind, which):
    column = pd.Series(VALUES[kind]).take(which).reset_index(drop=True)
    return pd.DataFrame({"c": column, "x": np.cos(np.arange(len(which))).round(3)})


@cache
def model_of(kind):
    """Each value has a probability of its own."""
    which = np.arange(90) % 3
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        return BlendClassifier().fit(frame_of(kind, which), np.arange(90) // 3 < 3 + 12 * which)


@pytest.mark.parametrize("kind", VALUES)
@settings(derandomize=True, deadline=None, max_examples=25)
@given(which=st.lists(st.integers(0, 2), min_size=1, max_size=4), route=st.sampled_from([*ROUTES]))
def test_a_round_trip_changes_no_answer(kind, which, route):
    if (kind, route) == ("dates among words", "Parquet"):  # Parquet cannot hold it.
        route = "CSV"
    model, frame = model_of(kind), frame_of(kind, which)
    expected = model.predict_proba(frame)
    for rows in [slice(None), *(slice(row, row + 1) for row in range(len(which)))]:
        try:
            found = model.predict_proba(ROUTES[route](frame[rows]))
        except ImbxError as error:
            assert kind in MAY_BE_REFUSED
            assert "'c'" in str(error)  # noqa: PT017
        else:
            assert found == approx(expected[rows], abs=1e-4)


def test_the_three_values_do_get_three_answers():
    for kind in VALUES:
        low, middle, high = model_of(kind).predict_proba(frame_of(kind, [0, 1, 2]).assign(x=0))[
            :, 1
        ]
        assert low + 0.02 < middle < high - 0.02, kind


@pytest.mark.parametrize("kind", ["zoned dates", "category of zoned dates"])
def test_a_dropped_time_zone_is_refused(kind):
    for naive in (DAYS, DAYS.astype(str)):
        with pytest.raises(
            ImbxError, match=r"'c' as dates, but those had a time zone.*tz_localize"
        ):
            model_of(kind).predict(pd.DataFrame({"c": naive, "x": 0}))


def test_dates_as_milliseconds_are_refused():
    for kind in ("dates", "category of dates"):
        with pytest.raises(ImbxError, match="'c' as dates"):
            model_of(kind).predict(through_json(frame_of(kind, [0, 1]), "epoch"))


def test_a_cell_that_could_be_two_levels_is_refused():
    with pytest.raises(ImbxError, match=r"7 in 'c' could be '07' or '007'.*dtype=str"):
        model_of("codes that collide").predict(pd.DataFrame({"c": [7], "x": 0}))


class Recording(LogisticRegression):
    """Learns from spend alone, and keeps the last frame that it was asked about."""

    def fit(self, X, y):
        return super().fit(X[["spend"]], y)

    def predict_proba(self, X):
        Recording.last = X
        return super().predict_proba(X[["spend"]].astype(float).fillna(0))


@pytest.mark.parametrize("route", ROUTES)
def test_an_own_learner_gets_the_columns_as_it_fitted_them(rng, route):
    frame = customers(rng, 120).assign(constant=1, plan=lambda f: " " + f.plan)
    frame["spend"] += frame["y"]
    model = _with_own_learner(frame)
    new = frame.drop(columns="y")[:20]
    model.predict(ROUTES[route](new)[model.feature_names_in_])
    pd.testing.assert_frame_equal(Recording.last, new)


def _with_own_learner(frame):
    study = frame.imbx.study("y", learners={"mine": Recording()})
    model = study.model(recall=0.8)
    assert study.attainable_kappa().learners["weight"]["mine"] > 0
    return model


def test_a_table_with_names_is_fitted_and_read_by_name(rng):
    frame = customers(rng, 100)[["spend", "member", "y"]]
    table = pa.Table.from_pandas(frame[["spend", "member"]])
    model = BlendClassifier().fit(table, frame.y)
    expected = model.predict_proba(table)
    assert (model.predict_proba(table.select(["member", "spend"])) == expected).all()
    assert (model.predict_proba(frame[["spend", "member"]].to_numpy(float)) == expected).all()


def test_most_cells_must_be_strange_for_a_warning(model, rng):
    batch = customers(rng, 200)
    for spoilt, words in [
        (batch.assign(plan=batch.plan + "+"), "'plan' has an unknown level on 100"),
        (batch.assign(grade="top"), "'grade' has an unknown level on 100"),
        (batch.assign(spend=100 * batch.spend), "'spend' lies outside"),
        (batch.assign(joined=pd.NaT), "'joined' is blank on 100"),
    ]:
        with pytest.warns(ImbxWarning, match=words) as said:
            model.predict(spoilt)
        assert [warning.filename for warning in said] == [__file__]
        model.predict(spoilt[:4])
        model.predict(pd.concat([batch, spoilt[:150].astype({"joined": batch.joined.dtype})]))
    model.predict(batch.assign(joined=batch.joined + pd.Timedelta(days=5_000)))


def test_no_warning_for_a_column_without_signal_or_for_levels_that_are_often_new(rng):
    def rows(n):
        y = rng.random(n) < 0.4
        shop = (2 * rng.integers(400, size=n) + y).astype(str)
        return pd.DataFrame(
            {
                "x": rng.normal(y),
                "noise": rng.normal(size=n),
                "shop": np.char.add("s", shop),
                "y": y,
            }
        )

    known = rows(500)
    model = BlendClassifier(split="random").fit(known.drop(columns="y"), known.y)
    new = rows(2_000)
    assert (~new.shop.isin(known.shop)).mean() > 0.5
    model.predict(new.assign(noise=np.nan))


def test_predict_leaves_the_warning_filters_alone(model, batch, monkeypatch):
    """Threads that swap them at once can leave them changed for good."""
    frames = [
        batch,
        batch.convert_dtypes(),
        batch.astype(str),
        batch[:1],
        batch.convert_dtypes()[:1],
    ]
    swaps = []
    enter = warnings.catch_warnings.__enter__
    monkeypatch.setattr(
        warnings.catch_warnings, "__enter__", lambda self: swaps.append(1) or enter(self)
    )
    for frame in frames:
        model.predict(frame)
    assert not swaps


def test_a_new_level_of_an_ordered_column_is_missing_and_not_the_highest(rng):
    """Only the highest grade is of the positive class, and a blank is of the other."""
    grade = pd.Categorical(rng.choice(["lo", "mid", "hi", None], 400), ["lo", "mid", "hi"], True)
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        model = pd.DataFrame({"grade": grade, "y": grade == "hi"}).imbx.study("y").model()
    new, blank, highest = model.predict_proba(pd.DataFrame({"grade": ["top", None, "hi"]}))[:, 1]
    assert new == blank < 0.1 < 0.9 < highest
