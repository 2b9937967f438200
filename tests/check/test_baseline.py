"""check against a stored report: sound loads pass, and broken ones fail by name."""

import json
import warnings
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from loads import load
from pytest import approx
from studies import studied

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import CheckError, ImbxError, ImbxWarning
from pandas_imbx._profile.repeats import HashRows


@pytest.fixture(scope="module")
def baseline():
    return json.loads(json.dumps(load(0, 3_000).imbx.report("y").to_dict()))


def failures(frame, baseline, **limits):
    try:
        with warnings.catch_warnings(action="ignore", category=ImbxWarning):
            frame.imbx.check("y", baseline=baseline, **limits)
    except CheckError as error:
        names = [failure.name for failure in error.failures]
        return {n: " ".join(str(f) for f in error.failures if f.name == n) for n in names}
    return {}


def test_sound_loads_of_any_size_pass(baseline):
    sizes = [4, 15, 60, 400, 3_000] * 30 + [100_000]
    assert sum(bool(failures(load(seed, n), baseline)) for seed, n in enumerate(sizes, 1)) <= 1


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("class_shares", lambda f: f.assign(y=f.y.map({"yes": "no", "no": "yes"})), "'yes' had 1"),
        (
            "classes",
            lambda f: f.assign(y=f.y.mask(f.index < 50, "new")),
            "'new' had no rows, and now has 50",
        ),
        ("classes", lambda f: f[f.y == "no"], "now has none"),
        ("classes", lambda f: f[:0], "no rows"),
        ("unlabelled", lambda f: f.assign(y=f.y.mask(f.index < 200)), "now 10.0% do"),
        (
            "features",
            lambda f: f.drop(columns="plan"),
            "'plan' told the classes apart, and is now gone",
        ),
        ("features", lambda f: f.assign(age=np.nan), "now empty"),
        (
            "features",
            lambda f: f.assign(age=np.where(f.age > 45, "old", "young")),
            "now holds categories",
        ),
        ("features", lambda f: f.assign(spend=np.roll(f.spend, 1)), "'spend' has lost"),
        ("features", lambda f: f.assign(age=85 - f.age), "'age' has reversed"),
        (
            "features",
            lambda f: f.assign(plan=f.plan.replace({"basic": "pro", "pro": "basic"})),
            "'plan' has",
        ),
        ("features", lambda f: f.assign(age=12 * f.age), "'age' lay mostly between"),
        ("features", lambda f: f.assign(spend=100 * f.spend), "another unit"),
        ("features", lambda f: f.assign(plan=f.plan.str.title()), "spelt another way"),
        ("features", lambda f: f.assign(age=f.age.mask(f.index % 5 < 2)), "is missing on 40.0%"),
        (
            "features",
            lambda f: f.assign(age=f.age.mask(f.y == "yes")),
            "'age' is now missing on",
        ),
        ("features", lambda f: f.assign(age=f.age.mask(f.index % 3 == 0, 0)), "is 0 on 33.4%"),
        ("features", lambda f: f[f.plan != "basic"], "is that on 0"),
        ("features", lambda f: f.assign(y=np.roll(f.y, 1)), "look at the labels first"),
        ("features", lambda f: f.assign(left=f.y == "yes"), "'left' alone almost gives the label"),
        ("features", lambda f: f.assign(noise=f.y.str.len()), "'noise' alone almost gives"),
        ("repeated_rows", lambda f: pd.concat([f, f], ignore_index=True), "now 50.0% do"),
    ],
)
def test_a_broken_load_fails_on_pandas_and_dask(baseline, name, damage, words):
    frame = damage(load(1, 2_000))
    found = failures(frame, baseline)
    assert words in found[name]
    assert failures(dd.from_pandas(frame, npartitions=3), baseline) == found


def test_a_change_must_also_exceed_the_tolerance(baseline):
    frame = load(1, 20_000)
    frame = frame[(frame.y == "no") | (frame.index % 3 > 0)]
    assert list(failures(frame, baseline)) == ["class_shares"]
    assert not failures(frame, baseline, tolerance=0.5)


def test_what_told_nothing_or_is_excluded_may_go(baseline):
    assert not failures(load(1, 2_000).drop(columns="noise"), baseline, exclude="age")


def test_repeats_match_pandas_and_grow_with_the_rows(rng):
    frame = pd.DataFrame(rng.integers(6, size=(8_000, 4)) * 1.0).assign(
        y=rng.integers(2, size=8_000)
    )
    table = studied(frame).table
    hashes = table.result(HashRows.of(table)).with_labels
    assert hashes.repeated_share(8_000) == approx(frame.duplicated().mean())
    assert hashes.repeated_share(8_000, 2_000) == approx(
        frame[:2_000].duplicated().mean(), abs=0.02
    )


def test_a_drop_in_kappa_and_a_forbidden_doubt(baseline):
    frame = load(1, 2_000)
    assert not failures(frame, baseline, max_kappa_drop=0.05, forbid=["leak", "copies"])
    noisy = frame.assign(y=frame.y.mask(frame.index % 2 == 0, np.roll(frame.y, 1)))
    assert (
        "The attainable kappa was"
        in failures(noisy, baseline, max_kappa_drop=0.05)["max_kappa_drop"]
    )
    assert "'band'" in failures(frame.assign(band=frame.y.str.len()), None, forbid="leak")["forbid"]


def test_a_format_1_baseline_compares_what_it_has():
    old = json.loads((Path(__file__).parents[1] / "storage/format_1/report.json").read_text())
    frame = load(1, 3_000)
    with pytest.warns(ImbxWarning, match="format 1.*not compared"):
        pd.concat([frame, frame]).imbx.check("y", baseline=old)
    assert "'age' has lost" in failures(frame.assign(age=np.roll(frame.age, 1)), old)["features"]


def test_a_baseline_stored_in_format_2_still_judges_loads():
    stored = json.loads((Path(__file__).parents[1] / "storage/format_2/report.json").read_text())
    frame = load(1, 3_000)
    assert frame.imbx.check("y", baseline=stored) is frame
    assert list(failures(pd.concat([frame, frame]), stored)) == ["repeated_rows"]
    assert "'age'" in failures(frame.assign(age=90 - frame.age), stored)["features"]


def test_mistaken_calls(baseline):
    for options, cause in [
        ({"max_kappa_drop": 0.1}, "needs a baseline"),
        ({"forbid": ["leaks"]}, "cannot be 'leaks'"),
        ({"baseline": baseline["bound"]}, "not KappaBound"),
        ({"baseline": baseline, "tolerance": -1}, "negative"),
        ({"baseline": baseline, "max_kappa_drop": 0.1, "groups": "plan"}, "groups=None"),
    ]:
        with pytest.raises(ImbxError, match=cause):
            load(1, 100).imbx.check("y", **options)


def test_a_new_label_of_few_rows_is_at_least_warned_of(baseline):
    frame = load(1, 2_000)
    with pytest.warns(ImbxWarning, match="'yse' had no rows, and now has 2"):
        frame.assign(y=frame.y.mask(frame.index < 2, "yse")).imbx.check("y", baseline=baseline)


def test_other_class_shares_are_not_taken_for_another_unit(baseline):
    frame = load(1, 8_000)
    assert list(failures(frame[(frame.y == "yes") | (frame.index % 30 == 0)], baseline)) == [
        "class_shares"
    ]


def test_a_link_that_is_lost_because_the_values_moved_says_so(rng):
    """Only the top band tells, and a cut of 12% takes its rows out of it."""
    price = rng.uniform(0, 100, 12_000)
    frame = pd.DataFrame({"price": price, "y": rng.random(12_000) < 0.02 + 0.6 * (price > 90)})
    stored, tonight = frame[:6_000].imbx.report("y"), frame[6_000:]
    found = failures(tonight.assign(price=0.88 * tonight.price), stored)
    assert "Its values have moved too: 'price' lay mostly between" in found["features"]
