"""The effort follows the table."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.datasets import load_digits
from sklearn.metrics import cohen_kappa_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import SVC
from tables import gaussian_best_kappa, gaussians

from pandas_imbx._learners import cross_validation
from pandas_imbx._learners.regressions import KernelRidge, Logistic


def test_images_reach_what_a_support_vector_machine_does():
    x, y = load_digits(return_X_y=True, as_frame=True)
    peer = cross_val_predict(SVC(), x, y, cv=KFold(5, shuffle=True, random_state=0))
    assert x.imbx.attainable_kappa(y).kappa > cohen_kappa_score(y, peer) - 0.012


def test_trees_drop_out_where_a_line_is_the_truth(rng):
    found = gaussians(rng, (4_000, 4_000), 1, noise=3).imbx.attainable_kappa("y")
    assert found.kappa == approx(gaussian_best_kappa(1, 0.5), abs=0.02)
    assert not {"boosted trees", "extra trees"} & set(found.learners.index)
    assert not any("still improving" in note for note in found.notes)


def board(rng, n_rows, squares):
    """The colour of a chessboard's square is the label, so the best kappa is 1."""
    x = rng.uniform(0, squares, (n_rows, 2))
    return pd.DataFrame(x).assign(y=x.astype(int).sum(axis=1) % 2)


def test_a_learner_that_its_cap_stopped_is_allowed_for(rng, monkeypatch):
    def kernels(*sizes):
        ladder = [KernelRidge(name="k", n_landmarks=n, ridge=0.01, max_columns=2) for n in sizes]
        monkeypatch.setattr(
            cross_validation, "ladders", lambda _: [ladder, [Logistic(name="line")]]
        )
        return frame.imbx.attainable_kappa("y")

    frame = board(rng, 3_000, 6)
    capped, alone, larger = kernels(20, 70), kernels(70), kernels(20, 70, 200)
    assert any("still improving" in note for note in capped.notes)
    assert capped.kappa == alone.kappa < larger.kappa - 0.05
    assert capped.ci.high > alone.ci.high + 0.02
    assert capped.ceiling > alone.ceiling + 0.03


def test_the_race_ends_alike_on_any_number_of_threads(rng, monkeypatch):
    frame, results = board(rng, 1_500, 4), []
    for threads in ("1", "2"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(frame.imbx.attainable_kappa("y").to_dict())
    assert results[0] == results[1]
    assert results[0]["kappa"] > 0.85


def test_weak_signal_in_a_small_table_is_shrunk_and_not_erased(rng):
    """The best kappa is 0.27, which 200 rows often cannot tell clearly from 0."""
    found = [gaussians(rng, (100, 100), 0.7, noise=2).imbx.attainable_kappa("y") for _ in range(8)]
    unclear = [result for result in found if result.ci.low == 0]
    assert 0.27 / 2 < np.mean([result.kappa for result in found]) < 0.27
    assert max(result.kappa for result in unclear) > 0.1
    for result in unclear:
        assert any("not clearly above 0" in note for note in result.notes)
        cells = np.indices((2, 2)).reshape(2, -1)
        weights = result.confusion_matrix.to_numpy().ravel()
        assert cohen_kappa_score(*cells, sample_weight=weights) == approx(result.kappa, abs=1e-9)


@pytest.mark.parametrize("separation", [3.6, 4.4])
def test_a_very_rare_class_has_the_interval_of_its_counts(rng, separation):
    """Among 150 rare rows, a recall has a standard error of 0.04 at most."""
    found = gaussians(rng, (599_850, 150), separation).imbx.attainable_kappa("y", max_rows=6_000)
    assert found.ci.low < gaussian_best_kappa(separation, 150 / 600_000) < found.ci.high
    assert found.ci.high - found.ci.low < 0.25


def test_a_learner_that_gained_much_passes_over_a_size_that_does_not_suit_it(rng, monkeypatch):
    sizes = [KernelRidge(name="k", n_landmarks=n, ridge=0.01, max_columns=2) for n in (20, 70, 5)]
    largest = KernelRidge(name="largest", n_landmarks=200, ridge=0.01, max_columns=2)
    monkeypatch.setattr(
        cross_validation, "ladders", lambda _: [[*sizes, largest], [Logistic(name="line")]]
    )
    assert "largest" in board(rng, 3_000, 6).imbx.attainable_kappa("y").learners.index
