"""check against a profile or a model: sound loads pass, and each spoilt column is named."""

import io
import json
import re
import subprocess
import sys
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from gate import orders, survey, visits
from pytest import approx
from service import reviews
from stored import through_json

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import CheckError, ImbxError, ImbxWarning, from_dict


def month(seed, n_rows=2_000):
    """A column of each kind. Later months have later dates and keys."""
    rng = np.random.default_rng(seed)
    frame = orders(n_rows, rng)
    frame["at"] += pd.Timedelta(days=40 * seed)
    frame[["order_id", "customer_id"]] += 10**5 * seed
    return frame.assign(
        day=frame["at"].dt.strftime("%Y-%m-%d"),
        ref="R" + frame["order_id"].astype(str),
        price=rng.uniform(10, 90, n_rows).round(2),
        plan=rng.choice(list("abcde"), n_rows),
        member=rng.random(n_rows) < 0.1,
        wait=pd.to_timedelta(rng.poisson(30, n_rows), "min"),
        note=reviews(n_rows, rng)["review"] + [f" case {seed}-{row}" for row in range(n_rows)],
    )


@pytest.fixture(scope="module")
def baseline():
    return through_json(month(0).imbx.profile("y"))


def failures(frame, target=None, **limits):
    try:
        with warnings.catch_warnings(action="ignore", category=ImbxWarning):
            frame.imbx.check(target, **limits)
    except CheckError as error:
        return [str(failure) for failure in error.failures]
    return []


def test_a_profile_knows_each_kind_and_shows_a_line_for_each(baseline):
    profile = from_dict(baseline)
    assert {column.name: column.kind for column in profile.columns} == {
        **dict.fromkeys(["order_id", "customer_id", "ref"], "identifier"),
        **dict.fromkeys(["at", "day"], "dates"),
        **dict.fromkeys(["amount", "price", "member", "wait"], "numbers"),
        "plan": "levels",
        "note": "text",
    }
    assert all(f"\n  {column.name} " in str(profile) for column in profile.columns)
    assert through_json(profile) == baseline


def test_a_baseline_holds_no_cell_of_an_identifier_or_of_free_text(baseline):
    stored, frame = json.dumps(baseline), month(0)
    for name in ("order_id", "ref", "note"):
        assert not any(str(cell) in stored for cell in frame[name])
    assert "0-1" not in stored


@pytest.mark.parametrize("n_rows", [1, 20, 500, 6_000])
def test_later_months_pass_by_any_route(baseline, n_rows):
    load = month(3, n_rows)
    for frame in (load, load.convert_dtypes(), pd.read_csv(io.StringIO(load.to_csv(index=False)))):
        assert not failures(frame, "y", baseline=baseline)
        assert not failures(frame.drop(columns="y").assign(new=1.5), baseline=baseline)


def tenth(frame):
    return frame.index % 10 == 0


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda f: f.drop(columns="ref"), "'ref' is gone"),
        (
            lambda f: f.assign(at=f["at"].mask(tenth(f))),
            "'at' was blank on 0% of the rows, and now is on 10",
        ),
        (lambda f: f.assign(at=1.5), "'at' held dates, and now has cells such as 1.5"),
        (lambda f: f.assign(at=f["at"][0]), "In 'at', .* repeated another, and now 100"),
        (lambda f: f.assign(ref=f.ref.mask(tenth(f), "R0")), "In 'ref', 0% .* and now (9.9|10.0)%"),
        (
            lambda f: f.assign(price=f.price.mask(tenth(f), 100 * f.price)),
            "'price' has values outside .* on 10.0%",
        ),
        (
            lambda f: f.assign(price=1.5 * f.price),
            "'price' lay mostly between 1.* now lies between 2",
        ),
        (
            lambda f: f.assign(price=f.price.astype(str) + " kg"),
            "'price' had no unit, and is now in 'kg'",
        ),
        (lambda f: f.assign(member=False), "'member' is stuck on 0"),
        (
            lambda f: f.assign(plan=f.plan.mask(tenth(f), "B")),
            "'plan' has new levels on 10.0% of the rows, such as 'B'",
        ),
        (
            lambda f: f.assign(plan=f.plan.where(f.index % 3 == 0, "a")),
            "'plan' was 'a' on .* now is that on 7",
        ),
        (lambda f: f.assign(note=f.note.str[:40]), "The length of 'note'"),
        (lambda f: f.assign(note=f.note.str.replace("word", "wort")), "In 'note', common words"),
        (lambda f: f.assign(note=None), "'note' was blank"),
        (
            lambda f: f.assign(price=np.nan, plan=None, ref=None),
            "'ref', 'price' and 'plan' are blank more",
        ),
        (lambda f: f[["ref"]].set_axis(["ref;price"], axis=1), "are gone. .* pass sep=';'"),
        (lambda f: f[:0], "no rows"),
    ],
)
def test_a_spoilt_load_is_one_failure_on_pandas_and_dask(baseline, spoil, words):
    frame = spoil(month(1).drop(columns="y"))
    (found,) = failures(frame, baseline=baseline)
    assert re.search(words, found)
    assert failures(dd.from_pandas(frame, npartitions=3), baseline=baseline) == [found]


def test_with_labels_it_watches_what_a_report_does(baseline):
    load = month(1)
    for spoilt, words in [
        (load.assign(y=np.roll(load.y, 1)), "'amount' has lost its signal"),
        (load.assign(y=load.y.mask(tenth(load))), "lacked a label"),
        (load.assign(y=load.y | tenth(load)), "class_shares"),
        (load.assign(left=load.y), "'left' alone almost gives the label"),
    ]:
        assert words in " ".join(failures(spoilt, "y", baseline=baseline))
        assert not failures(spoilt.drop(columns="y"), baseline=baseline)


def test_a_column_that_always_gave_the_label_is_no_news():
    trusted, load = (month(seed)[["price", "y"]].assign(left=lambda f: f.y) for seed in (0, 1))
    for target in ("y", None):
        assert not failures(load, "y", baseline=trusted.imbx.profile(target))


def test_a_report_watches_free_text_and_needs_no_labels(rng):
    report = reviews(400, rng).assign(x=rng.normal(size=400)).imbx.report("y")
    load = reviews(400, rng).drop(columns="y")
    assert not failures(load, baseline=report)
    assert "'review'" in failures(load.assign(review="see above"), baseline=report)[0]


def test_weights_give_the_populations_shares(rng):
    """The second survey asks fewer of the poor, and weights them up."""
    trusted, load = survey(3_000, rng), survey(9_000, rng)
    is_poor = load.income < 25_000
    load = load.assign(w=load.w * np.where(is_poor, 6, 1))[~is_poor | (load.index % 6 == 0)]
    load = load.drop(columns="y")
    assert not failures(load, weights="w", baseline=trusted.imbx.profile("y", weights="w"))
    assert failures(load, exclude="w", baseline=trusted.imbx.profile("y", exclude="w"))


def test_counts_are_cases():
    cells = pd.DataFrame({"plan": ["a", "b", None], "n": [900, 90, 10]})
    profile = cells.imbx.profile(counts="n")
    assert (profile.n_rows, profile.columns[0].blank) == (1_000, approx(0.01))
    assert not failures(cells, counts="n", baseline=profile, min_rows=1_000)
    assert "blank" in failures(cells.assign(n=[800, 80, 120]), counts="n", baseline=profile)[0]


def test_a_few_subjects_with_many_rows_are_few(rng):
    trusted = visits(3_000, rng)
    load = trusted[trusted.weight.isna()].sort_values("patient")[:12]
    assert failures(load, baseline=trusted.imbx.profile("y"))
    assert not failures(load, baseline=trusted.imbx.profile("y", groups="patient"))


def test_a_model_watches_its_columns_and_its_predictions(rng):
    frame = pd.DataFrame(rng.normal(size=(2_400, 2)), columns=["a", "b"])
    y = (frame.a * frame.b + rng.normal(0, 0.3, 2_400) > 1).to_numpy()
    model, load = frame[:1_200].imbx.study(y[:1_200]).model(), frame[1_200:]
    for frame_of in (lambda f: f, lambda f: dd.from_pandas(f, npartitions=2)):
        assert not failures(frame_of(load), baseline=model)
        assert failures(frame_of(load[["b"]]), baseline=model) == ["features: 'a' is gone."]
        alike = load.assign(b=load.a)
        (found,) = failures(frame_of(alike), baseline=model)
        assert re.fullmatch(f"predictions: .* now to {model.predict(alike).mean():.1%}.", found)


def test_limits_without_labels(baseline):
    load = month(1, 50).drop(columns="y")
    assert failures(load, min_rows=51) == ["min_rows=51, but the table has 50."]
    assert len(failures(load[:0], min_rows=51, baseline=baseline)) == 1
    with pytest.raises(ImbxError, match="max_ir and forbid cannot be checked without labels"):
        load.imbx.check(max_ir=3, forbid="leak")
    with pytest.raises(ImbxError, match="Pass a report"):
        month(1).imbx.check("y", baseline=baseline, max_kappa_drop=0.1)


def test_dask_gives_the_same_profile():
    frame = month(0, 12_000)
    lazy = dd.from_pandas(frame, npartitions=4)
    assert through_json(lazy.imbx.profile("y")) == through_json(frame.imbx.profile("y"))


def test_pytest_shows_a_failed_check_in_a_few_lines(tmp_path):
    code = "import pandas as pd, pandas_imbx\ndef test(): pd.DataFrame([1]).imbx.check(min_rows=2)"
    (tmp_path / "test_load.py").write_text(code)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "min_rows=2, but the table has 1" in printed
    assert len(printed.splitlines()) < 20
