"""A small table is dealt into folds several times, and its figures are steady and not lowered."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import norm
from sklearn.metrics import roc_auc_score
from studies import studied
from tables import gaussians

from pandas_imbx._learners.blend import Blend, Prior
from pandas_imbx._sample.rows import Rows


@pytest.mark.parametrize(
    ("n_rows", "weights"),
    [(100, [1, 1, 1, 1]), (600, [1, 1, 0.5]), (1_480, [1, 1 / 74]), (1_500, [1])],
)
def test_the_effort_fades_as_the_table_grows(rng, n_rows, weights):
    folds = studied(gaussians(rng, (n_rows // 2,) * 2, 1)).folds
    assert [weight for _, weight in folds.deals()] == approx(weights)


def test_neither_a_very_wide_table_nor_a_split_by_time_is_repeated(rng):
    assert not studied(gaussians(rng, (100, 100), 1, noise=500)).folds.repeats
    frame = gaussians(rng, (100, 100), 1).assign(day=rng.permutation(200))
    assert not studied(frame, time="day").folds.repeats


def test_every_deal_tests_each_row_once_and_keeps_groups_whole(rng):
    who = rng.integers(60, size=240)
    folds = studied(gaussians(rng, (120, 120), 1).assign(who=who), groups="who").folds
    assert len({tuple(deal.tested()) for deal, _ in folds.deals()}) == 4
    for deal, _ in folds.deals():
        assert sorted(deal.tested()) == list(range(240))
        assert all(not set(who[split.train]) & set(who[split.test]) for split in deal.splits)


def test_each_row_gets_the_mean_of_its_own_scores(rng):
    folds = studied(gaussians(rng, (300, 300), 1)).folds
    by_deal = [deal.tested() + 10.0 * number for number, (deal, _) in enumerate(folds.deals())]
    averaged = folds.averaged(np.concatenate(by_deal)[None, :, None])
    assert averaged.ravel() == approx(folds.tested() + (0 + 10 + 0.5 * 20) / 2.5)


def test_a_faint_ranking_is_reported_as_it_was_measured(rng):
    frame = gaussians(rng, (30, 30), 0.6)
    study = frame.imbx.study("y")
    found = study.attainable_kappa()
    measured = roc_auc_score(frame["y"], study.probabilities()[1])
    assert found.ci.low == 0
    assert measured > 0.55
    assert found.scores["estimate"]["roc_auc"] == approx(measured)


def test_a_moderate_signal_is_found_whatever_the_order_of_the_rows(rng):
    """The best ROC AUC for unit Gaussians at a distance d is Phi(d / sqrt 2)."""
    aucs, ranges = [], []
    for _ in range(4):
        frame = gaussians(rng, (50, 40), 1.2, noise=3)
        found = [frame.sample(frac=1, random_state=s).imbx.attainable_kappa("y") for s in range(3)]
        aucs += [result.scores["estimate"]["roc_auc"] for result in found]
        ranges.append(np.ptp([result.kappa for result in found]))
    assert np.mean(aucs) == approx(norm.cdf(1.2 / np.sqrt(2)), abs=0.05)
    assert np.mean(ranges) < 0.06


def test_the_prior_holds_on_few_rows_and_yields_to_many(rng):
    def weights_on(n_rows):
        logits = rng.normal(size=(2, n_rows))
        y = (rng.logistic(size=n_rows) < logits[1]).astype(int)  # The true weights are 0 and 1.
        each = np.arange(n_rows)
        scores = np.stack([np.zeros_like(logits), logits], axis=2)
        prior = Prior(np.array([1.0, 0.0]), strength=1)
        return Blend().fit(scores, Rows(y, np.ones(n_rows), each, each, 2), rng, prior).weights_

    assert weights_on(12) == approx([1, 0], abs=0.35)
    assert weights_on(20_000) == approx([0, 1], abs=0.06)


def test_rows_of_whole_years_that_agree_by_nature_raise_no_doubt(rng):
    school = rng.integers(8, 19, 6_000)
    age = rng.integers(25, 65, 6_000)
    frame = pd.DataFrame({"age": age, "school": school, "experience": age - school - 6})
    frame["born"] = 1990 - age
    frame["y"] = rng.random(6_000) < 0.2
    assert "copies" not in [doubt.kind for doubt in frame.imbx.kappa_bound("y").doubts]
