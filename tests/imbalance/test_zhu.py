"""The paper's equations, and the fast path that must agree with them."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import pearsonr

from pandas_imbx._imbalance import zhu


def test_the_equations_give_scipys_test(rng):
    y = np.where(np.arange(60) < 15, 1, -1)
    x = rng.normal(0.3 * y[:, None], size=(60, 4))
    t = zhu.t_statistics(zhu.correlations(x, y), 60)
    assert zhu.pvalues(t, 60) == approx([pearsonr(column, y).pvalue for column in x.T])


@given(st.integers(0, 2**32), st.floats(0.001, 0.5), st.floats(0, 5))
def test_a_frame_gets_what_the_plain_equations_give(seed, alpha, lam):
    rng = np.random.default_rng(seed)
    y = np.where(np.arange(80) < rng.integers(3, 40), 1, -1)
    x = rng.normal(y[:, None] * rng.uniform(-0.5, 0.5, 12)) * rng.lognormal(0, 3, 12)
    frame = pd.DataFrame(x)

    tests = frame.imbx.feature_tests(y)
    r = zhu.correlations(x, y)
    assert tests["r"].to_numpy() == approx(r)
    assert tests["statistic"].to_numpy() == approx(zhu.t_statistics(r, 80))

    ir = zhu.imbalance_ratio(np.unique(y, return_counts=True)[1])
    expected = zhu.adjusted_ir(ir, zhu.n_discriminative(x, y, alpha), lam)
    assert frame.imbx.adjusted_ir(y, alpha=alpha, lam=lam) == approx(expected)
