"""Structure that real tables have is found, and noise of the same shape is not taken for it."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from problems import TUNING
from pytest import approx
from scipy.stats import mannwhitneyu
from studies import studied
from tables import gaussians

import pandas_imbx.dask  # noqa: F401
from pandas_imbx._encoding.levels import intraclass_evidence


@pytest.mark.parametrize(
    "name", ["quotient of amounts", "integer codes", "pair of nominal columns", "sign of three"]
)
def test_structure_is_found(rng, name):
    report = TUNING[name].table(2_500, 0.4, rng).imbx.report("y")
    assert report.attainable.kappa == approx(TUNING[name].best_kappa(0.4), abs=0.1)
    assert report.bound.kappa == approx(TUNING[name].limit(), abs=0.1)
    assert report.bound.features[0].startswith("x")


def test_likeness_is_a_z_score_of_the_intraclass_correlation(rng):
    """A correlation of 1/5 in 2,000 levels of 10 rows makes the usual F ratio 3.5."""
    level = rng.integers(2_000, size=20_000)
    values = rng.normal(size=2_000)[level] + 2 * rng.normal(size=20_000)
    assert intraclass_evidence(level, values[:, None]) > 30
    scores = [intraclass_evidence(level, rng.normal(size=(20_000, 1))) for _ in range(200)]
    assert (np.mean(scores), np.std(scores)) == approx((0, 1), abs=0.2)


def test_a_placeholder_row_that_repeats_is_not_a_copy(rng):
    frame = gaussians(rng, (600, 400), 2, noise=2)
    frame.iloc[::10, :3] = -9.0
    table = studied(frame)
    assert len(table.sample.rows) == 1_000
    assert not table.doubts()


def merchants(rng, n_rows, n_levels):
    """The merchant gives the label nine times in ten, so the best kappa is 0.8."""
    merchant = rng.integers(n_levels, size=n_rows)
    y = (rng.random(n_levels) < 0.5)[merchant] ^ (rng.random(n_rows) < 0.1)
    return pd.DataFrame({"merchant": merchant, "x": rng.normal(size=n_rows), "y": y})


@pytest.mark.parametrize("dtype", ["int64", "category"])
def test_levels_are_counted_on_every_row(rng, dtype):
    frame = merchants(rng, 100_000, 5_000).astype({"merchant": dtype})
    found, lazy = (
        f.imbx.attainable_kappa("y", max_rows=1_500, split="random")
        for f in (frame, dd.from_pandas(frame, npartitions=3))
    )
    assert found.kappa == lazy.kappa == approx(0.8, abs=0.04)
    assert [doubt.kind for doubt in found.doubts] == ["subjects"]


def beats_chance(frame, **options):
    """Whether any learner's own out-of-fold scores rank the labels, before any shrinkage."""
    analysis = studied(frame, max_rows=1_500, **options)
    y = analysis.sample.rows.y[analysis.folds.tested()]
    scores = np.diff(analysis.cross_validation.scores)[..., 0].T
    return (mannwhitneyu(scores[y == 1], scores[y == 0], alternative="greater").pvalue < 1e-3).any()


def test_unsampled_rows_of_a_scored_group_or_a_later_time_are_not_counted(rng):
    frame = merchants(rng, 100_000, 5_000).astype({"merchant": "category"})
    same = frame["merchant"].cat.codes.rename(None) + 0.5
    assert beats_chance(frame)
    assert not beats_chance(frame, groups=same)
    assert not beats_chance(frame, time=same)


def test_counts_beyond_the_sample_find_nothing_in_noise(rng):
    frame = merchants(rng, 100_000, 20_000).assign(y=rng.random(100_000) < 0.004)
    assert not beats_chance(frame.astype({"merchant": "category"}))


def test_false_alarms_are_counted_on_every_row(rng):
    """A flag marks all 60 rare rows and 120 others, so precision is 1/3 and kappa 0.5."""
    frame = pd.DataFrame({"x": rng.normal(size=300_000), "flag": "off", "y": False})
    marked = rng.choice(300_000, 180, replace=False)
    frame.loc[marked, "flag"], frame.loc[marked[:60], "y"] = "on", True
    found, lazy = (
        f.imbx.attainable_kappa("y", max_rows=2_000)
        for f in (frame, dd.from_pandas(frame, npartitions=4))
    )
    assert found.kappa == approx(lazy.kappa)
    assert found.kappa == approx(0.5, abs=0.04)
    assert found.n_rows_used == 2_000
    assert found.confusion_matrix.sum(axis=1).tolist() == approx([299_940, 60])


def test_an_amount_that_is_mostly_zero_is_no_key_beyond_the_sample(rng):
    frame = merchants(rng, 20_000, 300)
    frame["merchant"] = frame["merchant"].where(rng.random(20_000) < 0.3, 0)
    assert not studied(frame, max_rows=2_000).doubts()


def test_two_columns_that_matter_only_by_the_sign_of_their_product(rng):
    """A tenth of the labels are flipped, so the best kappa is 0.8."""
    frame = pd.DataFrame(rng.normal(size=(1_000, 16))).add_prefix("x")
    y = (frame["x3"] * frame["x9"] > 0).to_numpy() ^ (np.arange(1_000) % 10 == 0)
    result = frame.imbx.attainable_kappa(y)
    assert result.derived.to_numpy().tolist() == [["product", ("x3", "x9")]]
    assert result.ci.low <= 0.8 <= result.ci.high
