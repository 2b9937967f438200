"""learning_curve, feature_importance and suspect_labels."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy.special import expit
from situations import keyed
from tables import gaussian_best_kappa, gaussians

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import ImbxError, ImbxWarning
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.splits import make_splitter


def test_a_plain_table_above_max_rows_gains_little(rng):
    curve = gaussians(rng, (20_000, 10_000), 2).imbx.learning_curve("y", max_rows=4_000)
    assert curve.verdict == "more rows will add little"
    assert curve.n_rows == 30_000
    forecast = curve.forecast(300_000)
    assert forecast["estimate"]["kappa"] == approx(gaussian_best_kappa(2, 1 / 3), abs=0.03)
    assert forecast.index.tolist() == curve.table.columns.tolist()
    assert "forecast" in curve.plot().get_legend_handles_labels()[1]
    with pytest.raises(ImbxError, match="ten times"):
        curve.forecast(300_001)


def test_a_board_needs_more_rows(rng):
    frame = pd.DataFrame(rng.random((600, 2)))
    curve = frame.imbx.learning_curve((5 * frame).astype(int).sum(axis=1) % 2)
    assert curve.verdict in repr(curve)
    assert curve.verdict == "more rows should help"
    assert curve.table.index.tolist() == approx([480 / 4, 480 / 2, 480], abs=1)
    assert curve.forecast(600)["estimate"].tolist() == approx(curve.table.iloc[-1].tolist())
    assert curve.table["kappa"].iloc[-1] + 0.05 < curve.forecast(2_400)["estimate"]["kappa"] < 1


def test_more_rare_rows_map_more_islands(rng):
    centres = rng.normal(size=(16, 5))
    rare = centres[rng.integers(16, size=64)] + 0.2 * rng.normal(size=(64, 5))
    frame = pd.DataFrame(np.r_[rng.normal(size=(1_500, 5)), rare])
    curve = frame.imbx.learning_curve(np.arange(1_564) >= 1_500, grow="rare")
    assert curve.table.index.tolist() == approx([51 / 4, 51 / 2, 51], abs=1)
    assert (curve.n_rows, curve.verdict) == (64, "more rows should help")
    assert "With 256 rare rows" in repr(curve)


def test_sizes_that_hardly_differ_give_no_trend(rng):
    frame = gaussians(rng, (800, 200), 1.5).sample(frac=1, random_state=0)
    curve = frame.imbx.learning_curve("y", groups=np.maximum(np.arange(1_000), 900))
    assert curve.verdict == "too few rows to tell"
    assert curve.forecast(4_000)["estimate"].tolist() == curve.table.iloc[-1].tolist()


def test_a_tiny_table_cannot_tell(rng):
    assert gaussians(rng, (9, 6, 5), 1).imbx.learning_curve("y").verdict == "too few rows to tell"


@pytest.fixture(scope="module")
def twins():
    """`own` and `twin` each separate the classes by 1.5, and `copy` repeats `twin`."""
    rng = np.random.default_rng(2)
    frame = gaussians(rng, (1_500, 1_500), 1.5, noise=1).set_axis(["own", "noise", "y"], axis=1)
    frame["twin"] = rng.normal(1.5 * frame["y"])
    return frame.assign(copy=frame["twin"] + rng.normal(0, 0.01, 3_000), constant=1)


ONE, BOTH = gaussian_best_kappa(1.5, 0.5), gaussian_best_kappa(1.5 * np.sqrt(2), 0.5)


def test_importance_matches_its_closed_forms(twins):
    table = twins.imbx.feature_importance("y")
    assert table.index[0] == "own"
    table = table.loc[["own", "twin", "copy", "noise", "constant"]]
    assert table["alone"].tolist() == approx([ONE, ONE, ONE, 0, 0], abs=0.04)
    assert table["loss"].tolist() == approx([BOTH - ONE, 0, 0, 0, 0], abs=0.03)
    assert (table["low"] > 0).tolist() == [True, False, False, False, False]


def test_sets_and_a_score_where_less_is_better(twins):
    sets = {"twins": ["twin", "copy"], "all": twins.columns.drop("y")}
    table = twins.imbx.feature_importance("y", score="log_loss", sets=sets)
    assert table.index.tolist() == ["all", "twins"]
    assert table["loss"]["all"] == approx(np.log(2) - table["alone"]["all"], abs=0.002)
    assert table["low"]["twins"] > 0.1


def test_a_wide_frame_refits_only_its_strongest(rng):
    table = gaussians(rng, (100, 100, 100), 2, noise=59).imbx.feature_importance("y", score="f1")
    assert (table.index[0], table["alone"].count(), table["loss"].count()) == ("x0", 60, 30)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"score": "accuracy"}, "score cannot be 'accuracy'"),
        ({"sets": {"a": ["twinn"]}}, "no column 'twinn'.*'twin'"),
        ({"sets": {"a": []}}, "names no column"),
        ({"sets": ["own"]}, "must map names"),
    ],
)
def test_wrong_arguments(twins, options, cause):
    with pytest.raises(ImbxError, match=cause):
        twins.imbx.feature_importance("y", **options)


def test_suspects_are_on_the_frames_index_with_the_true_probability(rng):
    frame = gaussians(rng, (500, 500), 2.5).rename(index="row {}".format)
    frame.loc["row 7", "x0"] = 5
    table = frame.assign(y=frame["y"].map({0: "no", 1: "yes"})).imbx.suspect_labels("y")
    assert table.loc["row 7"].tolist()[:2] == ["no", "yes"]
    assert "row 7" in table.index[:3]
    exact = expit(2.5 * (frame["x0"] - 1.25) * (2 * frame["y"] - 1))
    assert (table["probability"] - exact).abs().mean(skipna=False) < 0.03


def test_suspects_say_which_rows_they_leave_out(rng):
    frame = gaussians(rng, (300, 300), 2).assign(t=rng.permutation(600))
    with pytest.warns(ImbxWarning, match="only train"):
        table = frame.imbx.suspect_labels("y", time="t")
    assert set(table.dropna().index) == set(frame.index[frame["t"] >= 300])
    with pytest.warns(ImbxWarning, match="200 of the 600"):
        found, lazy = (
            f.imbx.suspect_labels("y", exclude="t", max_rows=200)
            for f in (frame, dd.from_pandas(frame, npartitions=3))
        )
    assert_frame_equal(found, lazy)


def test_doubts_are_carried_or_warned_of_and_groups_settle_them(rng):
    frame = keyed(rng, 400, 8)
    for call in (frame.imbx.suspect_labels, frame.imbx.feature_importance):
        with pytest.warns(ImbxWarning, match="groups='ref'"):
            call("y")
    assert not frame.imbx.learning_curve("y", groups="ref", time=np.arange(400)).doubts


@pytest.mark.parametrize("seed", range(4))
def test_a_smaller_fit_keeps_rows_that_it_may_learn_from(seed):
    """Above max_rows, some groups have only rows that were drawn for being hard."""
    rng, each = np.random.default_rng(seed), np.arange(200)
    rows = Rows(
        each % 2,
        np.ones(200),
        each,
        each,
        2,
        times=each * 1.0,
        is_importance_sampled=(each % 2 == 0) & (each % 10 > 0),
    )
    for split in make_splitter(rows, rng).subsampled(rows, np.full(2, 1 / 9), rng).splits:
        assert rows.take(rows.uniformly_sampled(split.train)).clusters_per_class().min() >= 4


def test_the_order_of_importance_is_that_of_the_true_effects(rng):
    """Each of the weaker three moves kappa by less than its noise."""
    frame = gaussians(rng, (1_600, 400), 0, noise=7)
    frame.iloc[1_600:, :4] += [1.6, 0.9, 0.6, 0.35]
    for seed in range(2):
        table = frame.imbx.feature_importance("y", rng=seed)
        assert table.index[:4].tolist() == ["x0", "x1", "x2", "x3"]
        assert (table["low"][4:] <= 0).all()
