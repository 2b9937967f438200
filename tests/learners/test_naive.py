"""The learners that take columns one at a time."""

import numpy as np
import pandas as pd
import pytest
from problems import TUNING
from pytest import approx
from scipy import stats
from tables import as_design, as_screened

from pandas_imbx._learners import naive


def test_shrinkage_nears_the_posterior_mean_under_the_true_prior(rng):
    """Effects of +3 or -3, seen with unit noise, have the posterior mean 3 tanh(3 z)."""
    seen = rng.normal(rng.choice([-3, 3], 4_000))
    errors = naive.shrink(seen, is_symmetric=True) - 3 * np.tanh(3 * seen)
    assert np.abs(errors).mean() < 0.15  # Unshrunk, it is 0.8.


def test_shrinkage_keeps_a_few_strong_effects_and_drops_the_noise(rng):
    seen = rng.normal(np.r_[[8] * 5, [0] * 500])
    shrunk = naive.shrink(seen, is_symmetric=False)
    assert shrunk[:5] == approx(8, abs=1.5)
    assert np.abs(shrunk[5:]).mean() < 0.15


def test_one_very_strong_effect_does_not_spoil_the_weak_ones(rng):
    """Effects of +1.5 or -1.5 have the posterior mean 1.5 tanh(1.5 z)."""
    weak = rng.normal(rng.choice([-1.5, 1.5], 2_000))
    shrunk = naive.shrink(np.r_[weak, 80], is_symmetric=True)
    assert np.abs(shrunk[:-1] - 1.5 * np.tanh(1.5 * weak)).mean() < 0.2
    assert shrunk[-1] == approx(80, abs=1)


@pytest.mark.parametrize("call", ["attainable_kappa", "kappa_bound"])
def test_gaps_that_tell_nothing_cost_little_where_a_class_is_wider(call, rng):
    y = rng.permutation(1_000) < 80
    wide = pd.DataFrame(rng.normal(0, 1 + 0.3 * y[:, None], (1_000, 50)))
    one_gap, even_flag = wide.copy(), wide.assign(flag=np.r_[np.nan, np.arange(999) % 2])
    one_gap.iloc[0, 0] = np.nan
    scattered = wide.mask(rng.random(wide.shape) < 0.005)
    whole, *with_gaps = (
        getattr(frame.imbx, call)(y).kappa for frame in (wide, one_gap, even_flag, scattered)
    )
    assert with_gaps == approx([whole] * 3, abs=0.04)


def test_the_sign_and_unit_of_a_column_do_not_matter(rng):
    y = np.arange(600) % 3
    x, clusters = rng.normal(0.2 * y[:, None], size=(600, 30)), rng.choice([-5, -1, 1, 20], 30)
    first, second = (naive.fit_shifts(v, y, np.ones(600)).logits(v) for v in (x, x * clusters + 7))
    assert first == approx(second, abs=1e-4)


def test_densities_give_the_log_ratio_of_two_normal_distributions(rng):
    y = np.arange(200_000) % 2
    x, grid = rng.normal(0, np.where(y, 0.5, 1), (2, len(y))).T, rng.uniform(-1, 1, (20, 2))
    expected = (stats.norm.logpdf(grid, 0, 0.5) - stats.norm.logpdf(grid)).sum(axis=1)
    learner = naive.NaiveBayes(name="", max_rows=len(y)).fit(as_screened(x, y), y, np.ones(len(y)))
    assert np.diff(learner.decision_function(as_design(grid)))[:, 0] == approx(expected, abs=0.2)


@pytest.mark.parametrize("name", ["50 weak columns", "wider in 12 columns", "Cauchy tails"])
def test_a_hundred_rare_rows_are_ranked_nearly_as_by_the_true_densities(name):
    problem, rng = TUNING[name], np.random.default_rng(2)
    frame = problem.table(2_000, 0.05, rng)
    x = frame.filter(regex="^x").to_numpy()
    exact = problem.rare.logpdf(x) - problem.common.logpdf(x)
    best = stats.mannwhitneyu(exact[:100], exact[100:]).statistic / 100 / 1_900
    assert frame.imbx.attainable_kappa("y").scores["estimate"]["roc_auc"] > best - 0.01
