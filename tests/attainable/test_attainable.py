from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import norm
from tables import gaussian_best_kappa, gaussians, of_counts

from pandas_imbx import ImbxError
from pandas_imbx._scores.kappa import kappa_offsets


@given(st.integers(0, 2**32), st.integers(2, 3))
def test_no_rule_beats_the_best_rule(seed, n_classes):
    rng = np.random.default_rng(seed)
    posterior, weights = rng.dirichlet(rng.uniform(0.3, 3, n_classes), 6), rng.dirichlet([1] * 6)

    def kappa(rule):
        chance = weights @ (weights @ posterior)[list(rule)]
        return (weights @ posterior[range(6), rule] - chance) / (1 - chance)

    best = max(map(kappa, product(range(n_classes), repeat=6)))
    assert kappa((posterior - kappa_offsets(posterior, weights)).argmax(axis=1)) == approx(best)


def test_two_gaussians_at_their_own_and_other_shares(rng):
    found = gaussians(rng, (4_800, 1_200), 2, noise=3).imbx.attainable_kappa("y")
    truth = gaussian_best_kappa(2, 0.2)
    assert float(found) == approx(truth, abs=0.03)
    assert found.ci.low < truth < found.ci.high < found.ceiling < truth + 0.14
    assert found.confusion_matrix.sum(axis=1).tolist() == approx([4_800, 1_200])
    for share in (0.01, 0.05, 0.2, 0.5, 0.9):
        assert found.at_prevalence(share) == approx(gaussian_best_kappa(2, share), abs=0.05)
    for share in (0, 1, 20, np.nan):
        with pytest.raises(ImbxError, match="p must be between"):
            found.at_prevalence(share)


def test_positive_says_whose_prevalence(rng):
    """The flag marks half of class 1 and none of class 0, so kappa is (1 - p) / (1.5 - p)."""
    frame = of_counts(2_000, 1_000).assign(flag=lambda f: (f.y == 1) & (f.index % 2 == 0))
    for positive, share_of_1 in [(None, 0.1), (0, 0.9)]:
        found = frame.imbx.attainable_kappa("y", positive=positive).at_prevalence(0.1)
        assert found == approx((1 - share_of_1) / (1.5 - share_of_1), abs=0.02)


def test_three_equal_gaussians(rng):
    """With equal shares the best rule cuts halfway, and kappa is (accuracy - 1/3) / (2/3)."""
    found = gaussians(rng, [1_200] * 3, 2, noise=2).imbx.attainable_kappa("y")
    assert found.kappa == approx(1 - 2 * norm.sf(1), abs=0.03)
    with pytest.raises(ImbxError, match="two classes"):
        found.at_prevalence(0.1)


def test_sampling_is_corrected_to_the_true_shares(rng):
    found = gaussians(rng, (98_000, 2_000), 2).imbx.attainable_kappa("y", max_rows=8_000)
    assert found.n_rows_used == 8_000
    assert found.kappa == approx(gaussian_best_kappa(2, 0.02), abs=0.05)
    assert found.confusion_matrix.sum(axis=1).tolist() == approx([98_000, 2_000])
    assert any("8,000 of 100,000" in note for note in found.notes)


def test_a_rare_class_with_many_weak_columns(rng):
    frame = gaussians(rng, (2_850, 150), 0, noise=24)
    frame.iloc[2_850:, :25] += 0.5
    found = frame.imbx.attainable_kappa("y")
    assert found.kappa == approx(gaussian_best_kappa(2.5, 0.05), abs=0.08)


def test_a_rare_class_with_many_useless_columns(rng):
    found = gaussians(rng, (1_900, 100), 2.5, noise=500).imbx.attainable_kappa("y")
    assert found.kappa == approx(gaussian_best_kappa(2.5, 0.05), abs=0.08)


def test_structure_that_takes_many_rows_to_learn(rng):
    """The sign of a product of three columns is the label, so the best kappa is 1."""
    frame = gaussians(rng, [6_000], 0, noise=5).assign(y=lambda f: f.x0 * f.x1 * f.x2 > 0)
    assert frame.imbx.attainable_kappa("y").kappa > 0.93


def test_hundreds_of_informative_levels(rng):
    """The level gives the label nine times in ten, so kappa is 0.8."""
    level = rng.integers(0, 200, 4_000)
    frame = of_counts(4_000).assign(y=(level % 2 == 0) ^ (rng.random(4_000) < 0.1))
    found = frame.assign(x=[f"level {code}" for code in level]).imbx.attainable_kappa("y")
    assert found.kappa == approx(0.8, abs=0.03)
