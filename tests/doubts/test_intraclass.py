"""The intraclass correlation and its test, against closed forms and their level."""

import numpy as np
import pytest
from pytest import approx

from pandas_imbx._doubts.intraclass import likeness, without_spikes


def test_pairs_give_pearsons_correlation_of_the_pairs_in_both_orders(rng):
    pairs = rng.normal(size=(50, 1)) + rng.normal(size=(50, 2))
    expected = np.corrcoef(np.vstack([pairs, pairs[:, ::-1]]).T)[0, 1]
    assert likeness(np.arange(100) // 2, pairs.ravel()).correlation == approx(expected)


@pytest.mark.parametrize("share", [0.5, 0.02])
def test_independent_labels_pass_no_more_often_than_the_level(rng, share):
    found = [
        likeness(rng.integers(200, size=600), (rng.random(600) < share) * 1.0) for _ in range(2_000)
    ]
    assert 0.002 < np.mean([one.pvalue < 0.01 for one in found]) < 0.02


def test_the_means_jump_between_the_values_of_a_key_and_not_of_a_measurement(rng):
    codes = rng.integers(100, size=3_000)
    values = codes / 30 + rng.normal(size=3_000)
    smooth, renamed = likeness(codes, values), likeness(rng.permutation(100)[codes], values)
    assert smooth.correlation == approx(renamed.correlation)
    assert (smooth.jumps_clearly(), renamed.jumps_clearly()) == (False, True)


def test_blanks_and_a_value_far_commoner_than_the_others_are_no_subject():
    codes = np.repeat([-1, 0, 1, 2, 3], [5, 100, 3, 3, 3])
    assert len(np.unique(without_spikes(codes))) == 5 + 100 + 3
    assert len(np.unique(without_spikes(codes, least_share=0.9))) == 5 + 4
