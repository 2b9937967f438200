"""Intervals and ceilings, from probabilities and terms whose right answer is known."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit
from scipy.stats import norm
from statsmodels.stats.inter_rater import cohens_kappa
from tables import as_out_of_fold, as_rows

from pandas_imbx._attainable.estimate import best_kappa
from pandas_imbx._limit.divergences import Terms


def repeated(rows, times):
    """Each row several times over, as one unit."""
    return rows.take(np.repeat(np.arange(len(rows)), times))


def gaussian_posterior(rng, counts, separation):
    y = np.repeat([0, 1], counts)
    x = rng.normal(separation * y)
    log_odds = separation * (x - separation / 2) + np.log(counts[1] / counts[0])
    return as_out_of_fold(y, expit(log_odds))


def test_only_the_upper_end_goes_beyond_sampling_error():
    """It allows for what was not learned. At a kappa of 0.5 the usual interval is symmetric."""
    y, side = np.repeat([0, 1], 200), np.repeat([0, 1, 0, 1], [150, 50, 50, 150])
    best = best_kappa(as_out_of_fold(y, np.where(side, 0.75, 0.25)), 0.95)
    usual = cohens_kappa([[150, 50], [50, 150]])
    assert best.kappa.low == approx(usual.kappa_low, abs=0.002)
    assert 0.005 < best.kappa.high - usual.kappa_upp < 0.05


def test_the_ceiling_leaves_room_under_pure_label_noise(rng):
    """With a fifth of the labels flipped, kappa and the root of the Brier skill are both 0.6."""
    side = np.arange(200_000) % 2
    y = side ^ (rng.random(len(side)) < 0.2)
    best = best_kappa(as_out_of_fold(y, np.where(side, 0.8, 0.2)), 0.95)
    assert best.kappa.estimate == approx(0.6, abs=0.005)
    assert 0.63 < best.ceiling < 0.7


def test_rows_of_one_unit_count_once_in_the_attainable_interval(rng):
    once = gaussian_posterior(rng, (600, 400), 1.5)
    single, nine = best_kappa(once, 0.95).kappa, best_kappa(repeated(once, 9), 0.95).kappa
    assert (nine.low, nine.high) == approx((single.low, single.high), abs=0.002)
    apart = best_kappa(replace(repeated(once, 9), clusters=np.arange(9_000)), 0.95).kappa
    assert apart.estimate - apart.low == approx((single.estimate - single.low) / 3, rel=0.15)


def exact_terms(rng, n, separation):
    """Each row's log density ratio in bits, for two unit Gaussians."""
    y = np.arange(2 * n) % 2
    x = rng.normal(separation * y)
    ratio = (norm.logpdf(x) - norm.logpdf(x, separation)) / np.log(2)
    return np.column_stack([-ratio * y, ratio * (1 - y)]), as_rows(y)


def test_rows_of_one_unit_count_once_in_the_bounds_interval(rng):
    bits, rows = exact_terms(rng, 150, 1.5)
    single = Terms(rows, bits).estimate(0.95)[1:]
    nine = Terms(repeated(rows, 9), bits.repeat(9, axis=0)).estimate(0.95)[1:]
    assert nine == approx(single, abs=0.02)


@pytest.mark.parametrize(("n", "seen"), [(20_000, 0.94), (100, 0.75)])
def test_the_bounds_interval_allows_for_divergences_that_run_low(rng, n, seen):
    """Neighbours find only a share of the divergence, and less of it in a small class."""
    y = np.arange(2 * n) % 2
    _, high = Terms(as_rows(y), seen * 2 * (1 - np.eye(2))[y]).estimate(0.95)[1:]
    assert 0.5 < high < 0.65  # Two divergences of 2 bits give a CDR of 1, and a limit of 0.5.


def test_no_divergence_in_a_small_class_does_not_rule_one_out(rng):
    """Among 90 rare rows, a column of many levels can hide a limit of 0.1 whole."""
    y = np.repeat([0, 1], [2_910, 90])
    low, high = Terms(as_rows(y), -0.1 * (1 - np.eye(2))[y]).estimate(0.95)[1:]
    assert low == 0
    assert 0.1 < high < 0.2
