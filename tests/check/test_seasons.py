"""What a baseline's own periods show is no alarm, and damage still is."""

import json
import runpy
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import CheckError, ImbxWarning, load_model
from pandas_imbx._command import main
from pandas_imbx._profile.periods import Periods

pytestmark = pytest.mark.filterwarnings("ignore::pandas_imbx.ImbxWarning")


def rentals(start, n_days, n_rows, seed=0):
    """The heat follows the year, and the label follows the heat."""
    rng = np.random.default_rng(seed)
    when = pd.Timestamp(start) + pd.to_timedelta(rng.integers(n_days * 24, size=n_rows), "h")
    heat = 15 - 10 * np.cos(when.day_of_year.to_numpy() / 58) + rng.normal(0, 3, n_rows)
    frame = pd.DataFrame({"when": when, "month": when.month, "weekday": when.day_name()})
    frame = frame.assign(heat=heat.round(1), age=rng.normal(45, 12, n_rows).round())
    return frame.assign(y=heat + rng.normal(0, 6, n_rows) > 20)


def failures(frame, *target, **options):
    try:
        frame.imbx.check(*target, **options)
    except CheckError as error:
        return error.failures
    return ()


@pytest.fixture(scope="module", params=["profile", "model"])
def baseline(request, tmp_path_factory):
    years = rentals("2021", 730, 8_000)
    if request.param == "profile":
        return json.loads(json.dumps(years.imbx.profile("y").to_dict()))
    path = tmp_path_factory.mktemp("seasons") / "model.imbx"
    years.imbx.study("y").model().save(path)
    return load_model(path)


@pytest.mark.parametrize("n_days", [1, 7, 30, 91])
@pytest.mark.parametrize("start", ["2023-01-09", "2023-04-17", "2023-07-03"])
def test_a_sound_period_of_the_next_year_passes(baseline, start, n_days):
    load = rentals(start, n_days, 500, seed=n_days)
    assert failures(load, "y", baseline=baseline) == ()
    assert failures(dd.from_pandas(load.drop(columns="y"), 2), baseline=baseline) == ()


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("heat", lambda heat: heat * 1.8 + 32),
        ("heat", lambda heat: 20.0),
        ("heat", lambda heat: heat.mask(heat.index % 5 == 0)),
        ("age", lambda age: age + 12),
        ("month", lambda month: month * 10),
        ("weekday", lambda weekday: "Monday"),
    ],
)
def test_damage_still_fails_and_names_its_column(baseline, name, spoil):
    load = rentals("2023-07-01", 31, 500, seed=1).drop(columns="y")
    spoilt = load.assign(**{name: spoil(load[name])})
    assert {f.column for f in failures(spoilt, baseline=baseline)} - {None} == {name}
    assert name not in [f.column for f in failures(spoilt, baseline=baseline, exclude=name)]


def test_a_season_allows_as_much_as_it_showed_and_not_far_more():
    def with_gaps(frame, share_in_january):
        is_gap = np.random.default_rng(0).random(len(frame)) < share_in_january
        return frame.assign(age=frame["age"].mask(is_gap & (frame["month"] == 1)))

    profile = with_gaps(rentals("2021", 730, 8_000), 0.2).imbx.profile("y")
    january = rentals("2023-01-01", 31, 2_000, seed=1)
    assert failures(with_gaps(january, 0.2), "y", baseline=profile) == ()
    assert "age" in [f.column for f in failures(with_gaps(january, 0.5), "y", baseline=profile)]


def test_without_dates_or_several_periods_a_season_still_fails():
    july = rentals("2023-07-01", 31, 500).drop(columns="month")
    undated = rentals("2021", 730, 4_000).drop(columns=["when", "month"])
    for first in (undated, rentals("2023-01-01", 31, 500).drop(columns="month")):
        assert "heat" in [f.column for f in failures(july, baseline=first.imbx.profile("y"))]


def test_dates_in_the_index_or_given_as_time_serve_too():
    years, july = rentals("2021", 730, 4_000), rentals("2023-07-01", 31, 500).drop(columns="y")
    assert (
        failures(july.set_index("when"), baseline=years.set_index("when").imbx.profile("y")) == ()
    )
    model = years.imbx.study("y", time="when", exclude="when").model()
    assert failures(july, baseline=model) == ()


def test_a_month_that_the_baseline_never_had_moves_on_with_the_date():
    spring = rentals("2023-01-01", 120, 3_000).drop(columns=["heat", "y"])
    winter = rentals("2023-12-04", 7, 500).drop(columns=["heat", "y"])
    assert failures(winter, baseline=spring.imbx.profile()) == ()


@pytest.mark.parametrize("spread", [0, 0.15])
def test_shrunk_shares_vary_as_much_as_the_true_ones(rng, spread):
    """Each day has ten rows, whose share alone would vary by 0.16."""
    true = 0.5 + spread * stats.norm.ppf((np.arange(120) + 0.5) / 120)
    day = np.arange(1_200) // 10
    periods = Periods("day", day * 86_400.0, np.ones(1_200))
    codes = (rng.random(1_200) < rng.permutation(true)[day]).astype(int)
    assert periods.shares(codes, 2)[1][:120, 1].std() == approx(spread, abs=0.03)


def test_repeats_that_come_from_one_year_alone_are_no_alarm(rng):
    def forms(years, n_rows):
        answers = pd.DataFrame(rng.integers(5, size=(n_rows, 5)), columns=[*"abcde"])
        return answers.assign(year=rng.choice(years, n_rows))

    baseline, load = forms(range(2018, 2023), 3_000).imbx.profile(), forms([2023], 3_000)
    assert failures(load, baseline=baseline) == ()
    assert [f.name for f in failures(pd.concat([load[:300]] * 2), baseline=baseline)] == [
        "repeated_rows"
    ]


def payments(seed, n_rows=3_000):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["risk", "speed"])
    return frame.assign(y=2 * frame["risk"] + frame["speed"] + rng.logistic(size=n_rows) > 2.5)


@pytest.fixture(scope="module")
def study():
    return payments(0).imbx.study("y")


@pytest.mark.parametrize("target", [(), ("y",)])
def test_many_empty_rows_fail_unless_the_baseline_had_them(study, target):
    def emptied(seed):
        return payments(seed).astype(float).reindex(range(5_000))

    for baseline in (study.model(), payments(0).astype(float).imbx.profile("y")):
        (failure,) = failures(emptied(1), *target, baseline=baseline, exclude=[] if target else "y")
        assert (failure.value, failure.column) == (0.4, None)
    assert failures(emptied(1), "y", baseline=emptied(0).imbx.profile("y")) == ()


def test_a_load_whose_flagged_rows_got_their_labels_first_passes(study):
    model, load = study.model(), payments(1, 6_000)
    is_flagged = model.predict(load)
    reviewed = load.assign(y=load["y"].where(is_flagged | (load.index % 10 == 0)))
    assert failures(reviewed, "y", baseline=model) == ()
    moved = reviewed.assign(speed=load["speed"].mask(reviewed["y"].isna(), np.nan))
    assert "speed" in [f.column for f in failures(moved, "y", baseline=model)]
    with pytest.warns(ImbxWarning, match="kappa is not checked"):
        load.assign(y=load["y"].where(is_flagged)).imbx.check("y", baseline=model)


@pytest.mark.parametrize(("name", "flipped"), [("recall", False), ("precision", True)])
def test_the_figure_that_was_fixed_fails_under_its_own_name(study, name, flipped):
    model, load = study.model(**{name: 0.8}), payments(1)
    assert failures(load, "y", baseline=model) == ()
    is_changed = (load["y"] == flipped) & (load.index % (2 if flipped else 7) == 0)
    load["y"] ^= is_changed
    (failure,) = (f for f in failures(load, "y", baseline=model) if f.name == name)
    hits = (model.predict(load) & load["y"]).sum()
    reached = hits / (model.predict(load).sum() if flipped else load["y"].sum())
    assert (failure.limit, failure.value) == (0.8, approx(reached))


def test_a_column_that_gives_bare_labels_is_a_leak():
    frame = payments(0)
    y = frame.pop("y").to_numpy()
    baseline, leaky = frame.imbx.profile(y), frame.assign(refund=y * 5.0)
    for limits in ({"forbid": ["leak"]}, {"baseline": baseline}):
        assert [f.column for f in failures(leaky, y, **limits)] == ["refund"]
        assert failures(leaky, y, exclude="refund", **limits) == ()


def test_another_unit_is_named_only_if_every_quantile_moved_by_one_factor(rng):
    frame = pd.DataFrame({"kg": rng.normal(70, 9, 2_000), "year": rng.uniform(2017, 2017.3, 2_000)})
    baseline = frame.imbx.profile()
    for kg, is_unit in [(frame["kg"] * 2.2, True), (frame["kg"] + 15, False)]:
        (failure,) = failures(frame.assign(kg=kg), baseline=baseline)
        assert ("2.2 times as large, as in another unit" in failure.reason) == is_unit
    (failure,) = failures(frame.assign(year=frame["year"] + 0.1), baseline=baseline)
    assert "between 2017 and 2017.3, and now lies between 2017.1 and 2017.4" in failure.reason


def test_the_command_and_the_example_tell_the_columns_apart(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    trusted = payments(0).assign(price=np.arange(3_000) % 50)
    trusted.to_csv("trusted.csv", index=False)
    gate = runpy.run_path(Path(__file__).parents[2] / "examples/quality_gate.py")["main"]
    assert main(["profile", "trusted.csv", "--target", "y", "--output", "b.json"]) == 0
    for name, status in [("price", 0), ("speed", 1)]:
        trusted.assign(**{name: trusted[name] + 30}).to_csv("load.csv", index=False)
        assert gate("load.csv", "y", "trusted.csv") == status
        capsys.readouterr()
        main(["check", "load.csv", "--baseline", "b.json", "--json"])
        assert json.loads(capsys.readouterr().out)[0]["failures"][0]["column"] == name


def test_a_column_of_the_model_that_now_gives_the_label_fails(rng):
    first, load = (
        rentals("2021", 730, 2_000, seed).assign(flag=rng.random(2_000) < 0.35) for seed in (0, 1)
    )
    model = first.imbx.study("y").model()
    assert failures(load, "y", baseline=model) == ()
    (failure,) = failures(load.assign(flag=load["y"]), "y", baseline=model)
    assert failure.column == "flag"


def test_exclude_silences_a_column_that_is_gone_unless_a_model_needs_it(baseline):
    load = rentals("2023-07-01", 31, 500, seed=1).drop(columns="age")
    for frame in (load, dd.from_pandas(load, 2)):
        found = failures(frame, "y", baseline=baseline, exclude="age")
        assert [f.column for f in found] == ([] if isinstance(baseline, dict) else ["age"])
    assert "age" not in load
