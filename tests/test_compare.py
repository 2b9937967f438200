import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import cohen_kappa_score, confusion_matrix
from statsmodels.stats.inter_rater import cohens_kappa
from tables import gaussians

from pandas_imbx import ImbxError


@pytest.fixture
def frame(rng):
    return gaussians(rng, (900, 600), 1.5, noise=1)


@pytest.mark.parametrize(
    ("model", "verdict"),
    [
        (lambda f: f.x0 > 0.9, "no clear gap"),
        (lambda f: f.x0 + 2 * f.x1 > 0.9, "room to improve"),
        (lambda f: f.y * 0, "room to improve"),
        (lambda f: f.y, "above the ceiling"),
    ],
)
def test_verdicts(frame, model, verdict):
    found = frame.assign(guess=model).imbx.compare("y", predicted="guess")
    assert found.verdict == verdict
    assert verdict in repr(found)
    assert found.headroom == found.attainable.kappa - found.kappa
    assert "guess" not in found.bound.features


def test_the_models_figures_use_every_row(frame):
    guess = (frame["x0"] > 1).astype(int).rename(None)
    found = frame.imbx.compare("y", predicted=guess[::-1], max_rows=500)
    matrix = confusion_matrix(frame["y"], guess)
    np.testing.assert_array_equal(found.confusion_matrix, matrix)
    assert float(found) == approx(cohen_kappa_score(frame["y"], guess))
    reference = cohens_kappa(matrix)
    assert (found.ci.low, found.ci.high) == approx(
        (reference.kappa_low, reference.kappa_upp), abs=0.003
    )
    assert found.k_bits == approx(-math.log2(1 - found.kappa))
    # The poster: class 1 loses N1 * N2 / N * 2**-K12 rows.
    lost = 900 * 600 / 1500 * 2.0 ** -found.pairs.iloc[0]
    assert lost[["k_12", "k_21"]].tolist() == approx([matrix[0, 1], matrix[1, 0]])


@pytest.mark.parametrize("form", [lambda s: s.to_numpy(), lambda s: s.astype(bool), list])
def test_the_prediction_column_is_no_feature_however_it_is_passed(frame, form):
    frame = frame.assign(guess=frame["y"] ^ (frame.index % 20 == 0))
    assert frame.imbx.compare("y", predicted=form(frame["guess"])).verdict == "above the ceiling"


def test_a_column_that_the_predictions_come_from_stays_with_a_note(frame):
    found = frame.imbx.compare("y", predicted=frame["x0"] > 0.9)
    assert found.verdict == "no clear gap"
    assert any("'x0', which is still used" in note for note in found.notes)


def test_groups_widen_the_models_interval(frame):
    once = frame[::10].assign(guess=lambda f: f.x0 > 1, subject=lambda f: f.index * 1.0)
    repeated = pd.concat([once] * 9).imbx.compare("y", predicted="guess", groups="subject").ci
    single = once.imbx.compare("y", predicted="guess", exclude="subject").ci
    assert repeated.high - repeated.low == approx(single.high - single.low, rel=0.15)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda f: f.y.astype(str), "lacks: '0' and '1'. The classes are 0 and 1"),
        (lambda f: f.y + 1, "lacks: 2"),
        (lambda f: f.y.where(f.index > 2), "missing on 3 rows"),
        (lambda f: 1 / (1 + np.exp(-f.x0.to_numpy())), "probabilities"),
        (lambda f: np.ones((len(f), 2)) / 2, "probabilities"),
        (lambda f: None, "predicted is None"),
    ],
)
def test_predictions_that_are_not_labels(frame, model, cause):
    with pytest.raises(ImbxError, match=cause):
        frame.imbx.compare("y", predicted=model(frame))
