import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics import cohen_kappa_score

from pandas_imbx._encoding.levels import calendar_part
from pandas_imbx._intake.times import Clock

RULES = {
    "hour": lambda t: t.hour < 6,
    "weekday": lambda t: t.day_of_week >= 5,
    "day": lambda t: t.day <= 7,
    "month": lambda t: t.month % 4 == 0,
}


def events(rng, rule, zone=None, n=1_500):
    minutes = pd.to_timedelta(rng.choice(9 * 365 * 24 * 60, n), "min")
    when = pd.Series(pd.Timestamp("2012-01-01", tz=zone) + minutes)
    y = rng.random(n) < np.where(rule(when.dt), 0.85, 0.04)
    frame = pd.DataFrame({"when": when, "x": rng.normal(size=n), "y": y})
    return frame, cohen_kappa_score(y, rule(when.dt))


@given(st.integers(-4 * 10**9, 4 * 10**9), st.sampled_from([None, "Asia/Tokyo", "UTC+05:30"]))
def test_the_parts_are_those_of_pandas(second, zone):
    seconds = Clock(1_000, "s", zone).seconds(np.array([second - 1_000.0, np.nan]))
    moment = pd.Timestamp(second, unit="s", tz=zone)
    expected = [moment.hour, moment.weekday(), moment.day - 1, moment.month - 1]
    for part, value in zip(RULES, expected, strict=True):
        np.testing.assert_array_equal(calendar_part(seconds, part), [value, np.nan])


@pytest.mark.parametrize("part", RULES)
def test_a_part_of_a_date_is_found(rng, part):
    frame, best = events(rng, RULES[part])
    found = frame.imbx.attainable_kappa("y")
    assert found.kappa == approx(best, abs=0.05)
    assert found.derived.loc[0].tolist() == [part, ("when",)]


@pytest.mark.parametrize(
    "store",
    [
        lambda when: (when - pd.Timestamp(0)) // pd.Timedelta("1ms"),
        lambda when: when.dt.strftime("%Y%m%d").astype(int),
        lambda when: (when - pd.Timestamp("1899-12-30")).dt.days,
        lambda when: when.dt.date,
        lambda when: when.dt.to_period("D"),
    ],
)
def test_the_weekday_is_found_however_the_date_is_stored(rng, store):
    frame, best = events(rng, RULES["weekday"])
    frame["date"] = store(frame.pop("when"))
    assert frame.imbx.kappa_bound("y").features[0] == "date"
    assert frame.imbx.attainable_kappa("y").kappa == approx(best, abs=0.05)


def test_the_model_keeps_the_local_hour(rng):
    frame, _ = events(rng, RULES["hour"], "America/New_York")
    new, best = events(rng, RULES["hour"], "America/New_York")
    model = pickle.loads(pickle.dumps(frame.imbx.study("y").model()))
    in_utc = new.assign(when=new["when"].dt.tz_convert("UTC"))
    assert cohen_kappa_score(new["y"], model.predict(in_utc)) == approx(best, abs=0.02)


def test_a_date_without_a_cycle_derives_nothing(rng):
    frame, _ = events(rng, lambda t: t.year > 2018)
    assert not set(frame.imbx.attainable_kappa("y").derived["kind"]) & set(RULES)


def test_a_time_whose_hour_matters_is_a_feature_too(rng):
    frame, _ = events(rng, RULES["hour"])
    study = frame.imbx.study("y", time="when")
    found = study.attainable_kappa(by=frame.index % 2)
    by_hand = frame.assign(hour=frame["when"].dt.hour).imbx.attainable_kappa("y", time="when")
    assert found.kappa == pytest.approx(by_hand.kappa, abs=0.05)
    assert not found.doubts
    assert "The hour of 'when' helps" in " ".join(found.notes)
    assert "when" in study.model().feature_names_in_


@pytest.mark.parametrize("option", [{"exclude": "when"}, {"split": "random"}])
def test_the_hour_of_an_unused_time_is_named_until_it_is_a_column(rng, option):
    frame, _ = events(rng, RULES["hour"])
    (doubt,) = frame.imbx.attainable_kappa("y", time="when", **option).doubts
    assert doubt.kind == "unused"
    assert ".dt.hour" in doubt.message
    with_it = frame.assign(hour=frame["when"].dt.hour)
    assert not with_it.imbx.attainable_kappa("y", time="when").doubts


def test_a_spreadsheets_days_count_from_its_own_epoch():
    days = np.array([45_292.0, 45_351.0])  # Excel's numbers for these dates
    seconds = Clock.of(days, 0, "date", days.dtype).seconds(days)
    assert pd.to_datetime(seconds, unit="s").tolist() == [
        pd.Timestamp("2024-01-01"),
        pd.Timestamp("2024-02-29"),
    ]
