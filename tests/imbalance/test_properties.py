"""Units, row order, label names and chunking do not move a deterministic result."""

from functools import reduce

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from pandas_imbx._imbalance.moments import Moments, moments_of_block

seeds = st.integers(0, 2**32)


@st.composite
def frames(draw):
    rng = np.random.default_rng(draw(seeds))
    counts = draw(st.lists(st.integers(6, 40), min_size=2, max_size=4))
    y = np.repeat(np.arange(len(counts)), counts)
    return pd.DataFrame(
        {
            "x": rng.normal(y),
            "gappy": np.where(np.arange(len(y)) % 5 == 0, np.nan, rng.lognormal(size=len(y))),
            "pair": np.resize(["u", "v"], len(y)),
            "level": rng.choice(list("abcde"), len(y)),
            "y": y,
        }
    )


def outcome(frame):
    return approx([*frame.imbx.feature_tests("y")["pvalue"], *frame.imbx.metrics("y")], rel=1e-6)


@given(frames(), st.integers(-250, 250), st.floats(-1e6, 1e6), st.sampled_from([-1, 1]))
def test_units(frame, exponent, offset, sign):
    rescaled = frame.assign(
        **{c: (frame[c] + offset) * sign * 10.0**exponent for c in ("x", "gappy")}
    )
    assert outcome(rescaled).expected == outcome(frame)


@given(frames(), seeds)
def test_row_order(frame, seed):
    shuffled = frame.sample(frac=1, random_state=np.random.default_rng(seed))
    assert outcome(shuffled).expected == outcome(frame)


@given(frames(), st.permutations(["k", "l", "m", "n", "o"]))
def test_label_and_level_names(frame, names):
    renamed = frame.assign(
        y=frame["y"].map(dict(enumerate(names))),
        level=frame["level"].map(dict(zip("abcde", names, strict=True))),
    )
    assert outcome(renamed).expected == outcome(frame)


@given(frames(), st.lists(st.integers(1, 11), unique=True), st.sampled_from([1e-200, 1, 1e200]))
def test_chunked_moments_match_scipy(frame, cuts, scale):
    x, y = frame["gappy"].to_numpy(), frame["y"].to_numpy()
    stored = np.column_stack([(x + 1e4) * scale, np.full(len(y), 0.1 * scale)])
    chunks = zip(np.split(stored, sorted(cuts)), np.split(y, sorted(cuts)), strict=True)
    found = reduce(Moments.merge, [moments_of_block(*c, y.max() + 1, True)[0] for c in chunks])

    x, y = x[~np.isnan(x)], y[~np.isnan(x)]
    f = stats.f_oneway(*(x[y == c] for c in range(y.max() + 1))).statistic
    total = found.between + found.within
    assert found.between[0] / found.within[0] == approx(f * y.max() / (len(y) - y.max() - 1))
    assert found.third[0] * np.sqrt(len(y)) / total[0] ** 1.5 == approx(stats.skew(x))
    assert found.fourth[0] * len(y) / total[0] ** 2 - 3 == approx(stats.kurtosis(x))
    assert total[1] == 0


def test_a_frame_of_many_panels_matches_scipy(rng):
    y = rng.random(40_000) < 0.1
    x = rng.normal(size=(40_000, 40)) + 0.05 * y[:, None]
    x[30_000:, ::3] = np.nan
    expected = stats.ttest_ind(x[y], x[~y], nan_policy="omit").statistic
    for frame in (pd.DataFrame(x, copy=False), pd.concat(map(pd.Series, x.T), axis=1)):
        assert frame.imbx.feature_tests(y)["statistic"].tolist() == approx(np.array(expected))
