"""What both kappa estimates owe the user: not to be fooled, and to say what they did."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from tables import gaussians, of_counts

from pandas_imbx import ImbxError


@pytest.fixture(params=["kappa_bound", "attainable_kappa"])
def estimate(request):
    return lambda frame, **options: getattr(frame.imbx, request.param)("y", **options)


def says(result, words):
    return any(words in note for note in result.notes)


def test_one_distribution_in_unequal_classes(rng, estimate):
    found = estimate(gaussians(rng, (2_000, 200), 0, noise=4))
    assert found.ci.low <= found.kappa < 0.05


def test_noise_sorted_by_class_with_a_row_counter(rng, estimate):
    frame = gaussians(rng, (600, 200), 0, noise=3).assign(counter=range(800))
    found = estimate(frame)
    assert found.kappa < 0.06
    assert says(found, "Skipped 'counter' as an identifier")


@pytest.mark.parametrize(("noise", "decimals"), [(0, 15), (5, 15), (5, 1), (3, 1), (2, 1)])
def test_oversampled_noise(rng, estimate, noise, decimals):
    frame = gaussians(rng, (600, 100), 0, noise).round(decimals)
    found = estimate(pd.concat([frame, *[frame[frame["y"] == 1]] * 5]))
    assert found.kappa < 0.1
    assert says(found, "rows equal to another, and kept such rows in one fold")


def test_repeats_of_discrete_rows_are_ordinary(rng, estimate):
    frame = pd.DataFrame(rng.integers(0, 3, (600, 3))).assign(y=lambda f: f.sum(axis=1) % 2)
    found = estimate(frame)
    assert found.kappa > 0.8
    assert not says(found, "copied")


def test_oversampled_discrete_rows_are_at_least_named(rng):
    frame = pd.DataFrame(rng.integers(0, 2, (300, 50))).assign(y=np.arange(300) < 50)
    assert says(pd.concat([frame, frame[:50]]).imbx.kappa_bound("y"), "50 rows equal to another")


def test_repeated_measurements_under_groups(rng, estimate):
    frame = gaussians(rng, (150, 150), 0, noise=4).rename_axis("patient_id").reset_index()
    frame = frame.loc[frame.index.repeat(6)].reset_index(drop=True)
    frame.iloc[:, 1:6] += rng.normal(scale=0.02, size=(1_800, 5))
    assert estimate(frame, groups="patient_id").kappa < 0.1
    assert estimate(frame).kappa < 0.1
    fooled = estimate(frame, split="random")
    assert fooled.kappa > 0.5
    assert says(fooled, "pass it as groups=")


def test_a_nominal_column_of_many_meaningless_levels(rng, estimate):
    frame = of_counts(1_600, 400).assign(x=[f"level {c}" for c in rng.integers(0, 600, 2_000)])
    assert estimate(frame).kappa < 0.05


def test_a_thousand_columns_on_300_rows(rng, estimate):
    assert estimate(gaussians(rng, (150, 150), 0, noise=999)).kappa < 0.08


def test_classes_that_do_not_overlap(rng, estimate):
    found = estimate(gaussians(rng, (200, 200), 20, noise=1))
    assert 0.97 < found.kappa <= found.ci.high <= 1
    assert says(found, "Possible leak: 'x0'")


def test_missingness_is_information(rng, estimate):
    frame = gaussians(rng, (300, 300), 0, noise=1).assign(x1=lambda f: f.x1.where(f.y == 0))
    assert estimate(frame).kappa > 0.9


def test_units_tails_and_names_move_nothing_beyond_noise(rng, estimate):
    frame = gaussians(rng, (1_000, 500), 1.5, noise=2)
    expected = estimate(frame).kappa
    assert estimate(frame.assign(x1=frame.x1 * 1024, x0=frame.x0 * 2.0**300)).kappa == expected
    changed = frame.assign(x0=np.exp(4 * frame.x0), y=frame.y.map({0: "z", 1: "a"}))[::-1]
    assert estimate(changed).kappa == approx(expected, abs=0.05)


@pytest.mark.parametrize("counts", [(5, 5), (200, 5), (5, 6, 7)])
def test_the_smallest_tables_give_finite_answers(rng, estimate, counts):
    frame = gaussians(rng, counts, 1, noise=1).round().astype(int)
    frame.iloc[0, :2] = frame.iloc[-1, :2]
    found = estimate(frame)
    assert 0 <= found.ci.low <= found.kappa <= found.ci.high <= 1
    assert found.ci.high - found.ci.low > 0.1
    assert says(found, "A class is small")


def test_limits_are_stated(rng, estimate):
    frame = gaussians(rng, (40, 40), 1)
    for bad, options, limit in [
        (frame[:44], {}, "at least 5 rows of each class, but class 1 has 4 rows"),
        (frame, {"groups": np.arange(80) // 20}, "at least 5 groups"),
        (gaussians(rng, [6] * 51, 1), {}, "at most 50 classes"),
        (gaussians(rng, [9] * 3, 1), {"max_rows": 10}, "Raise max_rows"),
        (frame.assign(x0=1.0), {}, "no usable feature"),
    ]:
        with pytest.raises(ImbxError, match=limit):
            estimate(bad, **options)


def test_results_repeat_whatever_the_thread_count(mixed, estimate, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    expected = estimate(mixed).to_dict()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert estimate(mixed).to_dict() == expected
    assert estimate(mixed, rng=np.random.default_rng(1)).kappa != expected["kappa"]


def test_a_higher_level_widens_the_interval(mixed, estimate):
    narrow, wide = (estimate(mixed, confidence_level=level).ci for level in (0.5, 0.99))
    assert wide.low < narrow.low < narrow.high < wide.high


def test_progress_shows_only_when_watched_or_asked(mixed, estimate, capsys):
    estimate(mixed)
    assert capsys.readouterr().err == ""
    estimate(mixed, progress=True)
    assert "step" in capsys.readouterr().err
