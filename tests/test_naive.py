"""The learners that take columns one at a time."""

import numpy as np
import pytest
from problems import TUNING
from pytest import approx
from scipy import stats

from pandas_imbx._model import naive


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


def test_the_sign_and_unit_of_a_column_do_not_matter(rng):
    y = np.arange(600) % 3
    x, units = rng.normal(0.2 * y[:, None], size=(600, 30)), rng.choice([-5, -1, 1, 20], 30)
    first, second = (
        naive.fit_mean_differences(v, y, is_symmetric=True).logits(v) for v in (x, x * units + 7)
    )
    assert first == approx(second, abs=1e-4)


def test_densities_give_the_log_ratio_of_two_normal_distributions(rng):
    y = np.arange(200_000) % 2
    x, grid = rng.normal(0, np.where(y, 0.5, 1), (2, len(y))).T, rng.uniform(-1, 1, (20, 2))
    expected = (stats.norm.logpdf(grid, 0, 0.5) - stats.norm.logpdf(grid)).sum(axis=1)
    assert np.diff(naive.log_densities(x, y, grid))[:, 0] == approx(expected, abs=0.2)


@pytest.mark.parametrize("name", ["50 weak columns", "wider in 12 columns", "Cauchy tails"])
def test_a_hundred_rare_rows_are_ranked_nearly_as_by_the_true_densities(name):
    problem, rng = TUNING[name], np.random.default_rng(2)
    frame = problem.table(2_000, 0.05, rng)
    x = frame.filter(regex="^x").to_numpy()
    exact = problem.rare.logpdf(x) - problem.common.logpdf(x)
    best = stats.mannwhitneyu(exact[:100], exact[100:]).statistic / 100 / 1_900
    assert frame.imbx.attainable_kappa("y").scores["estimate"]["roc_auc"] > best - 0.01
