"""Results go through strict JSON and come back whole, from this release and from earlier ones."""

import copy
import datetime
import enum
import json
import random
import warnings
from contextlib import suppress
from decimal import Decimal
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loads import load
from pandas.testing import assert_frame_equal
from stored import assert_holds, through_json
from tables import gaussians

from pandas_imbx import ImbxError, ImbxWarning, from_dict

# From the first load of loads.py: format 1 by commit a253f53, format 2 by commit 8c7e8f5,
# format 3 by version 0.2.0, and format 4 by 0.3.0. Those of format 5 are what 0.4.0 stored of the
# results in make_pickles.py. Never write them again.
TESTS = Path(__file__).parent
SAMPLES = sorted(TESTS.glob("format_*/*.json"))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_stored_format_opens_whole(path):
    stored = json.loads(path.read_text())
    result = from_dict(stored)
    assert path.stem.split("_")[0] in type(result).__name__.lower()
    if pd.Index([pd.Timestamp(0).as_unit("us")]).unit == "ns":
        # pandas 2 puts the same instants in an index of nanoseconds.
        stored = json.loads(path.read_text().replace(', "us"]', ', "ns"]'))
    assert_holds(through_json(result), stored)
    assert str(from_dict(through_json(result))) == str(result)
    assert result._repr_html_()


def test_format_1_says_what_it_never_stored():
    old = from_dict(json.loads((TESTS / "format_1/comparison.json").read_text()))
    best = old.attainable
    for ask in (
        lambda: old.scores,
        lambda: best.at_prevalence(0.1),
        best.operating_point,
        best.plot,
    ):
        with pytest.raises(ImbxError, match="format 1"):
            ask()


def test_format_2_says_what_it_never_stored():
    stored = json.loads((TESTS / "format_2/attainable_by_plan.json").read_text())
    for old in (from_dict(stored), from_dict(through_json(from_dict(stored)))):
        for name in ("learners", "derived"):
            with pytest.raises(ImbxError, match=f"format 2, which did not keep its {name}"):
                getattr(old, name)


@pytest.fixture(scope="module")
def results():
    """Of every type, with the labels "first" and "second" and the feature "third"."""
    frame = gaussians(np.random.default_rng(0), (80, 40), 3).rename(columns={"x0": "third"})
    frame["y"] = frame["y"].map({0: "first", 1: "second"})
    comparison = frame.imbx.compare("y", predicted=frame["y"].to_numpy())  # Its K is infinite.
    by = frame.imbx.attainable_kappa("y", by=[frame["y"].rename("kappa"), frame.index % 2])
    return [
        frame.imbx.report("y"),
        comparison,
        comparison.bound,
        by,
        frame.imbx.learning_curve("y"),
    ]


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


LABELS = [
    st.text(min_size=1).filter(lambda text: text == text.strip()),
    st.integers(-(2**70), 2**70),
    st.booleans(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.decimals(
        allow_nan=False, allow_infinity=False, places=2, min_value=Decimal(0), max_value=99
    ),
    st.binary(min_size=1),
    st.dates(),
    st.times(),
    st.timedeltas(datetime.timedelta(0), datetime.timedelta(9_999)).map(pd.Timedelta),
    st.integers(0, 10**18).map(pd.Timestamp),
    st.integers(0, 10**9).map(lambda s: pd.Timestamp(s, unit="s", tz="Europe/Berlin")),
    st.integers(0, 999).map(lambda n: pd.Period(ordinal=n, freq="M")),
    st.integers(0, 99).map(lambda n: pd.Interval(n, np.inf)),
    st.tuples(st.integers(0, 9), st.dates()),
    st.sampled_from(Colour),
]


def renamed(value, names):
    """A result as it would be with other labels, without the cost of estimating again."""
    if isinstance(value, str):
        return names.get(value, value)
    if isinstance(value, tuple | list):
        return type(value)(renamed(item, names) for item in value)
    if isinstance(value, pd.DataFrame):
        table = value.copy()
        for axis in ("index", "columns"):
            old = getattr(table, axis)
            labels = renamed(old.tolist(), names)
            new = (
                pd.MultiIndex.from_tuples(labels)
                if old.nlevels > 1
                else pd.Index(labels, tupleize_cols=False)
            )
            setattr(table, axis, new.set_names(old.names))
        return table
    if hasattr(value, "__dataclass_fields__"):
        return type(value)(**{key: renamed(item, names) for key, item in vars(value).items()})
    return value


@pytest.mark.parametrize("labels", LABELS)
def test_every_result_comes_back_whole_with_any_labels(results, labels):
    @settings(max_examples=2)
    @given(st.lists(labels, min_size=2, max_size=2, unique=True))
    def round_trip(pair):
        names = {"first": pair[0], "second": pair[1], "third": pair[0]}
        for result in (renamed(result, names) for result in results):
            loaded = from_dict(through_json(result))
            assert (type(loaded), str(loaded)) == (type(result), str(result))
            assert through_json(loaded) == through_json(result)
        report = renamed(results[0], names)
        if not isinstance(pair[0], Colour):  # A foreign type comes back only as it printed.
            assert_frame_equal(from_dict(through_json(report)).classes, report.classes)

    round_trip()


def test_a_loaded_result_answers_and_draws_as_the_first(results):
    report, comparison, _, by, curve = results
    loaded = [from_dict(through_json(result)) for result in results]
    assert loaded[0].to_html() == report.to_html()
    assert loaded[1].k_bits == comparison.k_bits == np.inf
    assert_frame_equal(loaded[0].feature_tests, report.feature_tests)
    assert_frame_equal(loaded[3].segments, by.segments)
    assert_frame_equal(loaded[3].operating_point(recall=0.6), by.operating_point(recall=0.6))
    assert_frame_equal(loaded[4].forecast(500), curve.forecast(500))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda d: d.update(format=7), "format 7.*Upgrade"),
        (lambda d: d.update(type="Frame"), "type 'Frame'"),
        (lambda d: d.pop("format"), "lacks 'format'"),
        (lambda d: d["attainable"].pop("ci"), "at attainable: it lacks 'ci'"),
        (lambda d: d["bound"].update(kappa="high"), "at bound.kappa: 'high' is no float"),
        (lambda d: d["attainable"]["curve"]["cuts"].pop(), "differ in length"),
        (lambda d: d["classes"].clear(), "needs two classes"),
        (lambda d: d.clear(), "keys of no result"),
        (lambda d: d["attainable"].update(kappa=7), "7 does not lie between -1 and 1"),
        (lambda d: d["attainable"].update(kappa=0.01), "outside its interval"),
        (lambda d: d["feature_tests"].pop(), "differ in length"),
        (lambda d: d.update(notes=reduce(lambda v, _: [v], range(99_999), [])), "nested"),
        (lambda d: d["notes"].append(d["notes"]), "nested"),
    ],
)
def test_a_damaged_dict_is_named(results, damage, cause):
    stored = copy.deepcopy(results[0].to_dict())
    damage(stored)
    with pytest.raises(ImbxError, match=cause):
        from_dict(stored)


@pytest.mark.parametrize("zone", ["Europe/Paris", "dateutil/Asia/Kolkata", "America/New_York"])
@pytest.mark.parametrize("text", ["1880-05-01", "1880-05-01 00:00:00.000000001"])
def test_old_time_zones_have_offsets_with_seconds(results, zone, text):
    instant = pd.Timestamp(text, tz="UTC").tz_convert(zone)
    assert from_dict(through_json(renamed(results[2], {"third": instant}))).features == (instant,)


MUTATIONS = 100
JUNK = [
    None,
    True,
    -1,
    0,
    7,
    0.5,
    -1e308,
    10**400,
    float("nan"),
    float("inf"),
    "",
    "x",
    [],
    {},
    [[]],
]


def mutate(stored, rng):
    """Changes, drops or repeats one value, at any depth."""
    holder = stored
    while True:
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (isinstance(holder[key], list | dict) and holder[key] and rng.random() < 0.85):
            break
        holder = holder[key]
    if rng.random() < 0.7:
        holder[key] = copy.deepcopy(rng.choice(JUNK))
    elif isinstance(holder, list) and rng.random() < 0.5:
        holder.append(holder[key])
    else:
        del holder[key]


def use(result, frame):
    """Everything that a result offers, but pictures. It may refuse, but not crash."""
    uses = [lambda: str(result), lambda: from_dict(through_json(result))]
    best = getattr(result, "attainable", result)
    if hasattr(best, "operating_point"):
        uses += [lambda: best.operating_point(precision=0.5), lambda: best.at_prevalence(0.01)]
    if hasattr(result, "profile"):
        uses.append(lambda: frame.imbx.check("y", baseline=result))
    for call in uses:
        with suppress(ImbxError), warnings.catch_warnings():
            warnings.simplefilter("ignore", ImbxWarning)
            call()


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_mutated_dict_is_refused_on_opening_or_works(path):
    rng, text, frame, n_refused = random.Random(0), path.read_text(), load(1, 200), 0
    for _ in range(MUTATIONS):
        stored = json.loads(text)
        mutate(stored, rng)
        try:
            result = from_dict(stored)
        except ImbxError:
            n_refused += 1
        else:
            use(result, frame)
    assert n_refused > MUTATIONS / 3


def test_a_learning_curve_of_format_2_forecasts_with_the_decay_of_its_release():
    """The room left fell as the rows to the power of -0.3, and a gain was bent to stay under 1."""
    stored = json.loads((TESTS / "format_2/learningcurve.json").read_text())
    trend = stored["trend"] | {"room": [0.1] * 3}
    n_rows = 8 * stored["n_rows"]
    gain, left = 0.1 * (1 - (n_rows / trend["n_rows"]) ** -0.3), 1 - np.array(trend["score"])
    found = from_dict(stored | {"trend": trend}).forecast(n_rows)["estimate"].to_numpy()
    np.testing.assert_allclose(found, trend["score"] + left * np.tanh(gain / left))
