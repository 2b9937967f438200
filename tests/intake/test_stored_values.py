"""A value means the same however it is stored."""

import json
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from pytest import approx
from situations import turning
from studies import studied

from pandas_imbx import CheckError, ImbxError

GRADES = ["none", "low", "mid", "high"]
STORAGES = {
    "rate": [
        lambda c: c.astype("float32"),
        lambda c: c.astype("Float64"),
        lambda c: c.astype(str),
        lambda c: c.map(lambda v: Decimal(str(v))),
    ],
    "visits": [
        lambda c: c.astype(float),
        lambda c: c.astype("int64[pyarrow]"),
        lambda c: c.map(Decimal),
    ],
    "day": [
        lambda c: c.dt.date,
        lambda c: c.dt.tz_localize("UTC"),
        lambda c: c.astype("date32[pyarrow]"),
    ],
    "plan": [lambda c: c.astype("category"), lambda c: c.astype(object), lambda c: c + " "],
    "grade": [lambda c: c.cat.remove_unused_categories()],
    "who": [
        lambda c: c.astype(float),
        lambda c: c.astype(object).mask(c.index % 2 == 0, c.astype(str).astype(object)),
        lambda c: c.map("k{:04}".format).mask(c.index % 2 == 0, c.map("K{:04} ".format)),
    ],
    "y": [lambda c: c.astype(float), lambda c: c.map(Decimal), lambda c: c.astype(bool)],
}


def load(seed, n_rows=500):
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < 0.35).astype(int)
    grades = np.where(rng.random(n_rows) < 0.7, 1 + 2 * y, rng.integers(1, 4, n_rows))
    return pd.DataFrame(
        {
            "rate": np.array([0.1, 0.2, 0.3])[rng.binomial(2, 0.25 + 0.5 * y)],
            "visits": rng.poisson(2 + 3 * y),
            "day": pd.Timestamp(2020 + seed, 1, 1)
            + pd.to_timedelta(rng.integers(200, size=n_rows) + 90 * y, "D"),
            "plan": np.where(rng.random(n_rows) < 0.2 + 0.5 * y, "plus", "basic"),
            "grade": pd.Categorical.from_codes(grades, GRADES, ordered=True),
            "who": rng.integers(400, size=n_rows),
            "y": y,
        }
    )


def every_answer(frame, new_rows):
    study = frame.imbx.study("y", groups="who")
    report, model = study.report(), study.model()
    guess = (load(0)["visits"] > 3).to_numpy(int)
    exact = [*report.metrics, *report.feature_tests["r"], study.compare(predicted=guess).kappa]
    estimates = [
        report.bound.kappa,
        *report.attainable.scores["estimate"],
        *study.feature_importance()["alone"].sort_index(),
        study.suspect_labels()["probability"].mean(),
        model.predict_proba(new_rows)[:, 1].mean(),
    ]
    return exact, estimates, report


@pytest.fixture(scope="module")
def expected():
    return every_answer(load(0), load(1).assign(day=load(0)["day"]))


def stored_as(frame, choices):
    return frame.assign(**{name: convert(frame[name]) for name, convert in choices.items()})


CHOICES = st.fixed_dictionaries({name: st.sampled_from(ways) for name, ways in STORAGES.items()})


@settings(max_examples=5)
@given(choices=CHOICES, later=CHOICES)
def test_every_call_gives_the_same(expected, choices, later):
    new_rows = stored_as(load(1).assign(day=load(0)["day"]), later)
    exact, estimates, report = every_answer(stored_as(load(0), choices), new_rows)
    assert exact == approx(expected[0], rel=1e-5)
    assert estimates == approx(expected[1], abs=0.02)
    assert not report.doubts
    baseline = json.loads(json.dumps(report.to_dict()))
    stored_as(load(1), later).imbx.check("y", baseline=baseline, groups="who")


@given(choices=CHOICES, seed=st.integers(1, 9))
def test_the_gate_passes_a_sound_load_and_fails_a_broken_one(expected, choices, seed):
    frame, options = load(seed), {"baseline": expected[2], "groups": "who"}
    stored_as(frame, choices).imbx.check("y", **options)
    broken = frame.assign(grade=frame["grade"].array[::-1], rate=(0.4 - frame["rate"]).round(1))
    with pytest.raises(CheckError, match=r"(?s)'grade' has lost.*'rate' has reversed"):
        stored_as(broken, choices).imbx.check("y", **options)


@pytest.mark.parametrize(
    "convert",
    [
        lambda c: c.astype(str),
        lambda c: c.cat.as_unordered(),
        lambda c: c.cat.reorder_categories(GRADES[::-1]),
    ],
)
def test_the_gate_knows_levels_by_name(expected, convert):
    frame = stored_as(load(1), {"grade": convert, "visits": lambda c: c.astype("category")})
    assert frame.imbx.check("y", baseline=expected[2], groups="who") is frame


DATES = {
    "objects": lambda c: c.dt.date,
    "year first": lambda c: c.dt.strftime("%Y%m%d").astype(int),
    "year first, as text": lambda c: c.dt.strftime("%Y%m%d"),
    "with gaps": lambda c: c.dt.strftime("%Y%m%d").astype(int).mask(c.index % 50 == 0),
    "months": lambda c: c.dt.strftime("%Y%m").astype(int),
    "year last": lambda c: c.dt.strftime("%d%m%Y").astype(int),
    "Unix seconds": lambda c: c.dt.as_unit("s").astype("int64"),
    "Unix nanoseconds": lambda c: c.dt.as_unit("ns").astype("int64"),
    "spreadsheet days": lambda c: (c - pd.Timestamp("1899-12-30")).dt.days,
}


@pytest.mark.parametrize("storage", DATES)
def test_dates_raise_the_doubt_about_order(rng, storage):
    days = pd.Series(pd.date_range("2019", periods=750).repeat(2))
    frame = turning(rng, 1_500).assign(date=DATES[storage](days)).sample(frac=1, random_state=0)
    assert [(d.kind, d.columns) for d in studied(frame).doubts()] == [("order", ("date",))]


@pytest.mark.parametrize("storage", ["objects", "year first", "Unix seconds"])
def test_later_dates_pass_the_gate(storage):
    old, new = (stored_as(load(seed), {"day": DATES[storage]}) for seed in (0, 1))
    assert new.imbx.check("y", baseline=old.imbx.report("y")) is new


@pytest.mark.parametrize("pattern", ["%m%d%Y", "%d%m%Y", "%m%Y"])
def test_time_with_the_year_last_is_refused_with_a_remedy_that_works(pattern):
    frame = load(0)
    time = frame["day"].dt.strftime(pattern).astype(int)
    with pytest.raises(ImbxError, match="year last") as caught:
        frame.imbx.attainable_kappa("y", time=time.to_numpy())
    remedy = str(caught.value).split("Parse it with ")[1].rstrip(".")
    parsed = eval(remedy, {"pd": pd, "time": time})
    assert (parsed.dt.strftime(pattern) == frame["day"].dt.strftime(pattern)).all()
    assert (parsed.dt.month == frame["day"].dt.month).all()


def test_a_lone_surrogate_in_any_name_crashes_no_call():
    odd = ["a\udc80", "y\udc80", "g\udc80"]
    frame = load(0, 150)[["visits", "y", "plan"]].set_axis(pd.Index(odd, dtype=object), axis=1)
    study = frame.imbx.study(odd[1])
    with warnings.catch_warnings(action="ignore"):  # of glyphs that matplotlib lacks
        results = [study.report(), study.attainable_kappa(by=odd[2]), study.learning_curve()]
        assert all(str(r).encode() and r._repr_html_().encode() for r in results)
        assert len(frame.imbx.metrics(odd[1], by=odd[2])) == 2
        assert study.feature_importance().index[0] == odd[0]
        assert study.feature_importance(sets={odd[0]: odd[0]}).index[0] == odd[0]
        assert len(study.model().predict(frame)) == 150
        assert_frame_equal(frame.imbx.select_discriminative(odd[1]), frame)
        assert frame.imbx.check(odd[1], baseline=results[0].to_dict()) is frame
        assert (
            frame.imbx.compare(odd[1], predicted=frame[odd[1]].to_numpy(), train=frame).kappa == 1
        )
        assert frame.imbx.plot.features(odd[1])
