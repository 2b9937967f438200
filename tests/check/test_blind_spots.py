"""Each kind of harm to a column fails, by that column's name, and the calendar may move on."""

import copy
import json
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from stored import through_json

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import CheckError, ImbxError, ImbxWarning, from_dict


def parcels(seed, n_rows=3_000):
    rng = np.random.default_rng(seed)
    weight, zone = rng.lognormal(1, 0.5, n_rows).round(3), rng.integers(6, size=n_rows)
    return pd.DataFrame(
        {
            "parcel_id": seed * 10**5 + np.arange(n_rows),
            "sent": pd.Timestamp(2020 + seed, 1, 1) + pd.to_timedelta(rng.random(n_rows) * 90, "D"),
            "weight": weight,
            "price": (3 * weight + rng.normal(9, 1, n_rows)).round(2),
            "zone": np.array([*"ABCDEF"])[zone],
            "days": rng.poisson(1 + 2 * zone),
            "depot": np.char.add("d", rng.integers(200, size=n_rows).astype(str)),
            "height": rng.normal(30, 4, n_rows).round(2),
            "tip": np.where(rng.random(n_rows) < 0.6, 0, rng.uniform(1, 9, n_rows).round(2)),
            "fragile": rng.random(n_rows) < 0.06,
            "claim": np.where(rng.random(n_rows) < 0.03, rng.uniform(1, 50, n_rows), np.nan),
        }
    )


@pytest.fixture(scope="module")
def baseline():
    return through_json(parcels(0).imbx.profile())


def failures(frame, target=None, **limits):
    try:
        with warnings.catch_warnings(action="ignore", category=ImbxWarning):
            frame.imbx.check(target, **limits)
    except CheckError as error:
        return [str(failure) for failure in error.failures]
    return []


def on(every, name, value):
    return lambda f: f.assign(**{name: f[name].mask(f.index % every == 0, value)})


HARMS = {
    "'depot' has another mix of levels": lambda f: f.assign(
        depot="d" + (f["depot"].str[1:].astype(int) // 2).astype(str)
    ),
    "'height' was spread in one way": lambda f: f.assign(height=30 + (f["height"] - 30) / 1.9),
    "'height' is 30.001 on 14.3%": on(7, "height", 30.001),
    "'tip' is 5.005 on 14.3%": on(7, "tip", 5.005),
    "'depot' is 'd7' on 1": on(7, "depot", "d7"),
    "'claim' was blank on 9": on(1, "claim", np.nan),
    "'fragile' was 1 on": lambda f: f.assign(fragile=f["fragile"] & (f.index < 50)),
    "'zone' was 'F' on": lambda f: f.assign(zone=f["zone"].replace("F", "E")),
    "'price' has values outside": on(50, "price", 99_999),
    "'tip' has values outside 0 to": on(50, "tip", -1),
    "'zone' has new levels on 2.0%": on(50, "zone", "G"),
    "In 'parcel_id', 0% of the cells": on(50, "parcel_id", 7),
    "'sent' has dates before 2019": on(50, "sent", pd.Timestamp(0)),
    "'weight' no longer moves with 'price'": lambda f: f.assign(price=np.roll(f["price"], 1)),
    "'zone' no longer moves with 'days'": lambda f: f.assign(days=np.roll(f["days"], 1)),
}


@pytest.mark.parametrize("words", HARMS)
def test_each_harm_is_one_failure(baseline, words):
    assert not failures(parcels(1), baseline=baseline)
    frame = HARMS[words](parcels(1))
    (found,) = failures(frame, baseline=baseline)
    assert words in found
    if "moves" in words:
        assert failures(dd.from_pandas(frame, npartitions=3), baseline=baseline) == [found]


def as_format_4(stored):
    old = {
        key: v for key, v in stored.items() if key not in ("forms", "repeated_features", "links")
    }
    old = copy.deepcopy(old) | {"format": 4}
    for column in old["columns"]:
        del column["common"], column["shares"], column["distinct"]
        if column["kind"] == "dates":
            column["limits"] = []
        elif column["limits"][:1] == [0]:
            column["limits"][0] = -column["limits"][1] / 3
    return old


@pytest.mark.parametrize("harm", [1, 2, 4, 5, 6, 7, 8, 9, 10, 11])
def test_a_profile_of_format_4_watches_what_it_holds_enough_for(baseline, harm):
    words, old = list(HARMS)[harm], as_format_4(baseline)
    assert not failures(parcels(1), baseline=old)
    (found,) = failures(HARMS[words](parcels(1)), baseline=old)
    assert words.split("'")[1] in found


def test_a_join_between_two_blocks_of_linked_columns_is_seen(rng):
    """Each column's closest partner is on its own side."""
    common, left, right = rng.normal(size=(3, 4_000, 1))
    cells = np.hstack([common + left] * 3 + [common + right] * 3) + rng.normal(0, 0.2, (4_000, 6))
    trusted, load = (pd.DataFrame(half, columns=[*"abcxyz"]) for half in np.split(cells, 2))
    slipped = load.assign(**{name: np.roll(load[name], 1) for name in "xyz"})
    assert not failures(load, baseline=trusted.imbx.profile())
    assert "no longer moves" in failures(slipped, baseline=trusted.imbx.profile())[0]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([2023], [2024]),
        ([202403], [202404]),
        ([20240331], [20240401]),
        (range(2015, 2024), [2023]),
        (range(2015, 2024), range(2016, 2025)),
    ],
)
def test_years_and_periods_move_on_but_not_to_nonsense(rng, before, after):
    trusted, load = (pd.DataFrame({"when": rng.choice(own, 900)}) for own in (before, after))
    baseline = trusted.imbx.profile()
    assert not failures(load, baseline=baseline)
    assert failures(on(20, "when", 0)(load), baseline=baseline)


def test_a_year_of_birth_is_still_watched(rng):
    trusted, load = (pd.DataFrame({"born": rng.integers(1940, 2005, 2_000)}) for _ in range(2))
    assert "is 1972 on" in failures(on(6, "born", 1972)(load), baseline=trusted.imbx.profile())[0]


@example(period=1, n_rows=900, target=None)
@given(period=st.integers(1, 7), n_rows=st.integers(2, 900), target=st.sampled_from(["y", None]))
def test_a_table_passes_its_own_profile_however_its_rows_take_turns(period, n_rows, target):
    turn = np.arange(n_rows) % (period + 1)
    frame = pd.DataFrame({"side": np.array([*"LRabcdef"])[turn], "dose": 10.0**turn})
    frame["y"] = np.arange(n_rows) < n_rows / 3
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        baseline = frame.imbx.profile(target)
    assert not failures(frame, target, baseline=baseline)


@pytest.mark.parametrize("had", ["fragile", None])
@pytest.mark.parametrize("has", ["fragile", None])
@pytest.mark.parametrize(
    "change",
    [
        lambda f: f,
        lambda f: f.assign(loaded_at=np.random.default_rng(0).random(len(f))),
        lambda f: f.assign(height=f["height"].astype(object).mask(f.index == 5, "#REF!")),
    ],
)
def test_repeats_are_judged_on_the_columns_that_both_have(had, has, change):
    trusted, load = (parcels(seed, 800).drop(columns="parcel_id") for seed in (0, 1))
    baseline = trusted.imbx.profile(had)
    for exclude in (None, "sent"):
        assert not failures(change(load), has, baseline=baseline, exclude=exclude)
        found = failures(change(pd.concat([load] * 2)), has, baseline=baseline, exclude=exclude)
        assert found[-1].startswith("repeated_rows")


def test_a_target_that_the_baseline_lacks_is_not_ignored():
    baseline, load = parcels(0).imbx.profile(), parcels(1)
    with pytest.warns(ImbxWarning, match="made without a target"):
        load.imbx.check("fragile", baseline=baseline)
    flipped = load.assign(fragile=~load["fragile"])
    assert "'fragile'" in failures(flipped, "fragile", baseline=baseline)[0]


def places_in(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 1)):
            yield from places_in(value[key], (*path, key))


@pytest.mark.parametrize("name", ["weight", "zone", "sent"])
def test_a_damaged_field_is_a_clear_error_or_harmless(name):
    frame = parcels(0, 300)[list(dict.fromkeys([name, "weight", "price", "fragile"]))]
    frame = frame.assign(fragile=frame["price"] > 18, price=frame["price"].map("${}".format))
    text = json.dumps(frame.imbx.profile("fragile").to_dict())
    n_refused = 0
    for *steps, last in list(places_in(json.loads(text)))[1:]:
        for damage in (None, "x", [], {"x": 1}, -1):
            holder = stored = json.loads(text)
            for step in steps:
                holder = holder[step]
            holder[last] = damage
            try:
                str(from_dict(stored))
                failures(frame[:60], "fragile", baseline=stored)
            except ImbxError:
                n_refused += 1
    assert n_refused > 100


@pytest.mark.parametrize(("name", "cell"), [("height", "ERROR"), ("sent", "0001-01-01")])
def test_cells_that_cannot_be_read_fail_from_one_in_a_hundred(baseline, name, cell):
    load = parcels(1).assign(sent=lambda load: load["sent"].dt.floor("s")).astype({name: str})
    load.loc[0, name] = cell
    assert failures(load, baseline=baseline) == []
    load.loc[::33, name] = cell
    (failure,) = failures(load, baseline=baseline)
    assert f"'{name}' has cells such as '{cell}'" in failure
