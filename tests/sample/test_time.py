"""With time=, later rows are scored from earlier ones alone."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx
from studies import studied
from tables import gaussian_best_kappa, gaussian_bound, gaussians

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import CheckError, ImbxError
from pandas_imbx._intake.dtypes import usual
from pandas_imbx._intake.times import read_times
from pandas_imbx._scores.kappa import kappa_rule


def steady(rng, counts=(700, 300)):
    frame = gaussians(rng, counts, 2, noise=1).sample(frac=1, random_state=rng, ignore_index=True)
    return frame.assign(t=frame.index // 10)


def reversing(rng):
    """The signal flips in the later half, so the past misleads."""
    frame = steady(rng)
    return frame.assign(x0=frame.x0.where(frame.t < 50, 2 - frame.x0), clock=frame.t + frame.x1)


def test_a_steady_table_gives_its_closed_forms(rng):
    report = steady(rng, (2_400, 1_600)).imbx.report("y", time="t")
    assert report.attainable.kappa == approx(gaussian_best_kappa(2, 0.4), abs=0.04)
    assert report.bound.kappa == approx(gaussian_bound(2), abs=0.07)
    assert "t" not in report.feature_tests.index
    assert report.attainable.segments.index.tolist() == [200, 240, 280, 320, 360]
    assert report.attainable.segments["n_rows"].tolist() == [400] * 5
    assert report.attainable.confusion_matrix.sum().sum() == approx(2_000)


@pytest.mark.parametrize("groups", [None, "who"])
def test_no_later_label_reaches_an_earlier_prediction_or_rule(rng, groups):
    frame = steady(rng).assign(
        level=pd.Categorical(rng.integers(40, size=1_000)),
        who=np.arange(1_000) // 3,
    )
    changed = frame.assign(y=frame.y.mask(frame.t >= 70, 1 - frame.y))
    first, second = (studied(f, time="t", groups=groups).out_of_fold for f in (frame, changed))
    unaffected = first.times < 80  # The step from 70 to 80 must not see its own labels either.
    np.testing.assert_array_equal(first.probabilities[unaffected], second.probabilities[unaffected])
    np.testing.assert_array_equal(kappa_rule(first)[unaffected], kappa_rule(second)[unaffected])
    assert not np.allclose(first.probabilities[~unaffected], second.probabilities[~unaffected])


def test_splits_keep_ties_together_and_scored_groups_out(rng):
    frame = steady(rng).assign(t=rng.integers(23, size=1_000), who=rng.integers(600, size=1_000))
    table = studied(frame, time="t", groups="who")
    for split in table.folds.every_split():
        positions = table.sample.rows.positions
        train, test = frame.iloc[positions[split.train]], frame.iloc[positions[split.test]]
        assert train.t.max() < test.t.min()
        assert not set(train.who) & set(test.who)
    scored = frame.t.iloc[positions[table.folds.scored()]]
    assert len(scored) == (frame.t >= scored.min()).sum()


def test_a_reversal_is_not_hidden_and_not_blamed_on_a_model(rng):
    frame = reversing(rng)
    assert frame.imbx.attainable_kappa("y", exclude="t", split="random").kappa > 0.4
    old_model = (frame.x0 > 1.4).where(frame.t >= 50).rename(None)
    comparison = frame.imbx.compare("y", predicted=old_model, time="t")
    assert comparison.attainable.segments["kappa"].iloc[0] < 0
    assert comparison.confusion_matrix.sum().sum() == 500
    with pytest.raises(ImbxError, match="missing on 10 rows"):
        frame.imbx.compare("y", predicted=old_model.where(frame.t > 50), time="t")


HOURS = pd.Series(pd.date_range("2021-10-31", periods=6, freq="45min", tz="UTC"))


@pytest.mark.parametrize(
    "times",
    [
        HOURS.dt.tz_convert("Europe/Berlin"),  # The clocks go back in between.
        HOURS.dt.tz_convert("Europe/Berlin").convert_dtypes(dtype_backend="pyarrow"),
        pd.Series([t.tz_convert(z) for t, z in zip(HOURS, ["Asia/Tokyo", "UTC"] * 3, strict=True)]),
        HOURS.astype("category"),
        HOURS - HOURS[0],
        pd.Series(pd.period_range("2020", periods=6, freq="M")),
        pd.Series(pd.date_range("2020", periods=6).date),
        pd.Series(pd.Categorical(list("zyxwvu"), list("zyxwvu"), ordered=True)),
        pd.Series(range(6), dtype="UInt8"),
        pd.Series([0, 0.5, 1, 2, 3, 4], dtype=object),
    ],
)
def test_times_of_any_dtype_keep_their_order(times):
    assert (np.diff(read_times(usual(times))) > 0).all()


def test_unsorted_sampled_rows_on_pandas_and_dask(rng):
    frame = steady(rng, (5_400, 600)).sample(frac=1, random_state=0, ignore_index=True)
    frame["t"] = pd.Timestamp("2020", tz="Asia/Tokyo") + pd.to_timedelta(frame["t"], "D")
    found, lazy = (
        f.imbx.attainable_kappa("y", time="t", max_rows=2_000)
        for f in (frame, dd.from_pandas(frame, npartitions=7))
    )
    assert found.kappa == approx(gaussian_best_kappa(2, 0.1), abs=0.08)
    assert found.segments["n_rows"].tolist() == approx([600] * 5, rel=0.1)
    assert_frame_equal(found.segments, lazy.segments)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda f: f.assign(t=f.t.where(f.index > 2)), "time is missing on 3 rows"),
        (lambda f: f.assign(t="1/2/" + (2000 + f.t).astype(str)), "'1/2/200.'.*to_datetime"),
        (lambda f: f.assign(t=7), "only one value"),
        (lambda f: f.assign(y=f.y * (f.t > 60)), "Class 1 is absent or nearly so from the earlier"),
        (lambda f: f.assign(y=f.y * (f.t < 40)), "Class 1 is absent from the later rows"),
    ],
)
def test_times_that_cannot_be_used(rng, change, cause):
    with pytest.raises(ImbxError, match=cause):
        change(steady(rng)).imbx.kappa_bound("y", time="t")


def test_few_times_and_a_step_without_a_class_are_noted(rng):
    frame = steady(rng).assign(t=lambda f: f.t // 25)
    found = frame.assign(y=frame.y * (frame.t < 3)).imbx.attainable_kappa("y", time="t")
    assert found.segments["kappa"].isna().tolist() == [False, True]
    assert "too few distinct values" in " ".join(found.notes)
    assert "Class 1 is absent from 1 step" in " ".join(found.notes)


def test_check_takes_time(rng):
    with pytest.raises(CheckError, match="min_kappa"):
        reversing(rng).imbx.check("y", min_kappa=0.45, time="t")


def test_segments_by_a_column_come_from_one_set_of_predictions(rng):
    """Only the north has signal, so no rule can score in the south."""
    frame = steady(rng, (1_000, 1_000)).drop(columns="t")
    frame["region"] = pd.Series(np.resize(["south", "north", "south", "north", None], 2_000))
    frame["x0"] = frame.x0.where(frame.region == "north", rng.normal(1, size=2_000))
    found = frame.imbx.attainable_kappa("y", by="region")
    assert found.kappa == frame.imbx.attainable_kappa("y").kappa
    assert found.segments["n_rows"].tolist() == [800, 800, 400]
    assert found.segments["share"].iloc[:2].tolist() == approx(
        frame.groupby("region").y.mean().tolist()
    )
    assert found.segments["kappa"].iloc[:2].tolist() == approx(
        [gaussian_best_kappa(2, 0.5), 0], abs=0.08
    )


def test_a_panel_and_a_later_training_frame_are_named(rng):
    frame = steady(rng, (140, 60))
    with pytest.raises(ImbxError, match="scored groups also fill the training rows"):
        frame.imbx.kappa_bound("y", time="t", groups=np.arange(200) % 10)
    early = frame[:100]
    found = early.imbx.compare("y", predicted=early.y.to_numpy(), train=frame[100:], time="t")
    assert "train has rows that are later" in " ".join(found.notes)


def test_kappa_that_only_follows_the_class_shares_is_named(rng):
    """The season sets the share, and is the same within each step, where any rule scores 0."""
    t = np.arange(4_000)
    season = t // 400 % 2
    frame = pd.DataFrame({"t": t, "season": season, "y": rng.random(4_000) < 0.1 + 0.5 * season})
    report = frame.imbx.report("y", time="t")
    assert report.attainable.kappa > 0.3
    assert "Within each step of time, kappa averages only 0.00" in report.summary
    assert " ".join(str(report).split()).count("Within each step") == 1
    assert "Plan with the attainable kappa" not in " ".join(report.notes)
    assert "Within each step" not in steady(rng).imbx.report("y", time="t").summary
