import numpy as np
import pandas as pd
import pytest
from pytest import approx
from tables import gaussian_bound


def shifted(rng, shifts, n=5_000):
    y = rng.random(n) < 0.4
    x = rng.normal(size=(n, len(shifts))) + np.outer(y, shifts)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def test_each_column_alone_and_in_turn(rng):
    """Independent Gaussian columns add their squared distances."""
    shifts = np.array([0.8, 0, 1.8, 1.2, 0])
    table = shifted(rng, shifts).assign(constant=1.0).imbx.class_distances("y")
    assert table.columns.tolist() == ["cdr", "kappa", "low", "high", "step", "cumulative_kappa"]
    assert table.index[:3].tolist() == ["x2", "x3", "x0"]
    assert table["step"].dropna().tolist() == [1, 2, 3]
    alone = table["kappa"].drop("constant").sort_index()
    assert alone.tolist() == approx(gaussian_bound(shifts), abs=0.04)
    in_turn = gaussian_bound(np.sqrt(np.cumsum(np.square([1.8, 1.2, 0.8]))))
    assert table["cumulative_kappa"].dropna().tolist() == approx(in_turn, abs=0.04)
    assert table["kappa"].tolist() == approx(1 - 2 ** -table["cdr"])
    assert table["kappa"].between(table["low"], table["high"]).all()
    assert table["kappa"][3:].is_monotonic_decreasing
    assert table["high"]["constant"] == 0


def test_a_twin_adds_nothing_and_max_features_passes_it_over(rng):
    frame = shifted(rng, [1.8, 1.0, 0]).assign(twin=lambda f: 3 * f["x0"] - 1)
    table = frame.imbx.class_distances("y")
    assert table["kappa"]["twin"] == approx(table["kappa"]["x0"], abs=0.01)
    assert table["step"].count() == 2
    found = frame.imbx.kappa_bound("y", max_features=2)
    assert found.features == tuple(table.index[:2])
    assert found.kappa == approx(gaussian_bound(np.hypot(1.8, 1.0)), abs=0.04)


def test_a_column_that_only_cancels_noise_gets_a_step(rng):
    frame = shifted(rng, [0, 0, 0])
    frame["x1"] = 3 * frame["x0"] + frame["x1"] + 2 * frame["y"]
    table = frame.imbx.class_distances("y")
    assert set(table["step"].dropna().index) == {"x0", "x1"}
    assert table["cumulative_kappa"].max() == approx(gaussian_bound(2), abs=0.04)


def test_two_that_matter_only_together_share_a_step(rng):
    frame = shifted(rng, [0] * 5, n=2_000).assign(y=lambda f: f["x1"] * f["x3"] > 0)
    table = frame.imbx.class_distances("y")
    assert table["step"].dropna().to_dict() == {"x1": 1, "x3": 1}
    assert table["kappa"].max() < 0.03
    assert table["cumulative_kappa"]["x1"] > 0.8


@pytest.mark.parametrize("rows_each", [1, 8])
def test_noise_takes_no_step(rng, rows_each):
    frame = shifted(rng, [0] * 40, n=300)
    frame = frame.loc[frame.index.repeat(rows_each)].reset_index(names="subject")
    frame["visit"] = rng.normal(size=len(frame))
    table = frame.imbx.class_distances("y", groups="subject")
    assert table["step"].isna().all()
    assert table["cumulative_kappa"].isna().all()


def test_the_plot_shows_the_table(rng):
    frame = shifted(rng, [0.8, 1.8, 0], n=1_000)
    table = frame.imbx.study("y").class_distances()
    ax = frame.imbx.plot.distances("y")
    assert [label.get_text() for label in ax.get_yticklabels()] == table.index.tolist()
    np.testing.assert_allclose(ax.lines[0].get_xdata().astype(float), table["kappa"])
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), table["cumulative_kappa"])


def test_the_columns_of_a_checkerboard_reach_its_limit(rng):
    """The classes do not overlap, so the limit is 1."""
    x = rng.random((2_000, 2))
    board = pd.DataFrame(x).assign(y=(4 * x).astype(int).sum(axis=1) % 2)
    assert board.imbx.class_distances("y")["cumulative_kappa"].max() > 0.85
