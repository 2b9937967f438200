"""The figure that was fixed holds on new rows, or a warning says why it cannot."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from service import branches, reviews
from sklearn.metrics import precision_score, recall_score
from tables import gaussians

from pandas_imbx import ImbxWarning
from pandas_imbx._model.threshold import at_same_rank


@pytest.mark.parametrize(
    ("asked", "score", "nearest"),
    [
        ({"recall": 0.6}, recall_score, 0.5),
        ({"recall": 0.8}, recall_score, 0.9),
        ({"flagged": 0.25}, lambda _, flags: flags.mean(), 0.12),
        ({"flagged": 0.4}, lambda _, flags: flags.mean(), 0.5),
        ({"precision": 0.7}, precision_score, 5 / 6),
    ],
)
def test_equal_rows_get_the_nearest_point_and_a_warning(asked, score, nearest):
    cells = pd.DataFrame({"x": [*"aabbcc"], "y": [1, 0] * 3, "n": [500, 100, 400, 1500, 100, 2400]})
    rows = cells.loc[cells.index.repeat(cells["n"]), ["x", "y"]].sample(frac=1, random_state=0)
    for study in (rows.imbx.study("y"), cells.imbx.study("y", counts="n")):
        with pytest.warns(ImbxWarning, match=f"out of reach.*is about {nearest:.2f}"):
            model = study.model(**asked)
        assert score(rows["y"], model.predict(rows)) == approx(nearest)


def test_the_share_flagged_holds_on_weak_text():
    """Each refit scores on another scale. On 800 rows, a share of 0.1 has an error of 0.011."""
    new = reviews(3_000, np.random.default_rng(9))
    for seed in range(4):
        model = reviews(800, np.random.default_rng(seed)).imbx.study("y").model(flagged=0.1)
        assert model.predict(new).mean() == approx(0.1, abs=0.04)


def test_recall_is_that_of_the_positive_class_also_if_it_is_the_larger(rng):
    frame = gaussians(rng, (600, 200), 2)
    model = frame.imbx.study("y", positive=0).model(recall=0.7)
    either_side = pd.DataFrame({"x0": frame["x0"][:600].quantile([0.67, 0.73])})
    assert model.predict(either_side).tolist() == [0, 1]


def test_a_score_keeps_its_rank_and_a_tie_is_shared_out(rng):
    before = np.array([0.0, 1, 1, 1, 2])
    after = np.array([10.0, 20, 20, 30, 50])
    assert at_same_rank(np.array([-1, 0.5, 1.5, 3]), before, after, rng).tolist() == [9, 15, 40, 51]
    assert (at_same_rank(np.ones(3_000), before, after, rng) == 30).mean() == approx(
        1 / 3, abs=0.03
    )


def test_folds_that_missed_a_weak_signal_do_not_move_the_share_flagged():
    frame = branches(1_000, np.random.default_rng([4, 1_000]))
    every_branch = pd.DataFrame({"branch": [f"branch {code}" for code in range(300)]})
    with pytest.warns(ImbxWarning, match="seem to belong to one subject"):
        model = frame.imbx.study("y").model(flagged=0.1)
    assert model.predict(every_branch).mean() == approx(0.1, abs=0.04)


def recall_on_new_branches(seed):
    """What a model that was asked for 0.8 finds on new rows, and what its study stated."""
    study = branches(1_000, np.random.default_rng([seed, 1_000])).imbx.study("y")
    new = branches(20_000, np.random.default_rng(0))
    stated = study.attainable_kappa().operating_point(recall=0.8).loc["recall"]
    return recall_score(new["y"], study.model(recall=0.8).predict(new)), stated


@pytest.mark.filterwarnings("ignore::pandas_imbx.ImbxWarning")
def test_folds_that_missed_a_weak_signal_do_not_move_the_recall():
    found, _ = recall_on_new_branches(seed=1)
    assert found == approx(0.8, abs=0.06)


@pytest.mark.filterwarnings("ignore::pandas_imbx.ImbxWarning")
def test_the_interval_on_a_small_table_allows_for_how_much_single_fits_differ():
    found, stated = recall_on_new_branches(seed=4)
    assert stated["low"] <= found <= stated["high"]
