import math

import keel
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import digamma
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import cohen_kappa_score
from tables import gaussian_bound, gaussians, of_counts

from pandas_imbx._errors import ImbxWarning
from pandas_imbx._limit import crow_watts
from pandas_imbx._limit.divergences import kth_distance, log_ratios

LN2 = math.log(2)


def kappa_of(matrix):
    true, predicted = np.indices(matrix.shape).reshape(2, -1)
    return cohen_kappa_score(true, predicted, sample_weight=matrix.to_numpy().ravel())


@pytest.mark.parametrize("select", [True, False])
def test_exponential_divergences_match_their_closed_form(rng, select):
    """D(mean a || mean b) = ln(b / a) + a / b - 1 nats, which differs by direction."""
    frame = of_counts(12_000, 6_000).assign(x=lambda f: rng.exponential(1 + f.y))
    pair = frame.imbx.kappa_bound("y", select=select, k=3).pairs.loc[(0, 1)]
    forward, backward = (LN2 - 0.5) / LN2, (1 - LN2) / LN2
    assert pair[["kl_12", "kl_21"]].tolist() == approx([forward, backward], abs=0.06)
    assert pair["cdr"] == approx(1 / (1 / pair["kl_12"] + 1 / pair["kl_21"]))


def test_the_interval_is_as_wide_as_the_estimates_vary():
    """Forty tables fix that spread to about a ninth."""
    tables = (gaussians(np.random.default_rng(seed), (400, 400), 1.5) for seed in range(40))
    found = [table.imbx.kappa_bound("y", split="random") for table in tables]
    stated = np.mean([bound.kappa - bound.ci.low for bound in found]) / 1.96
    assert stated == approx(np.std([bound.kappa for bound in found], ddof=1), rel=0.3)


def test_discrete_divergences_match_their_sum(rng):
    p, q = np.array([0.6, 0.3, 0.1]), np.array([0.1, 0.3, 0.6])
    levels = np.r_[rng.choice(list("abc"), 4_000, p=p), rng.choice(list("abc"), 4_000, p=q)]
    pair = of_counts(4_000, 4_000).assign(x=levels).imbx.kappa_bound("y").pairs.iloc[0]
    assert pair[["kl_12", "kl_21"]].tolist() == approx([p @ np.log2(p / q)] * 2, abs=0.12)


@pytest.mark.parametrize("dimensions", [2, 15])
@pytest.mark.parametrize("k", [1, 3])
def test_both_neighbour_searches_match_sorted_distances(rng, dimensions, k):
    queries, references = rng.normal(size=(20, dimensions)), rng.normal(size=(50, dimensions))
    distances = np.sort(np.linalg.norm(queries[:, None] - references, axis=2))[:, k - 1]
    assert kth_distance(queries, references, k) == approx(distances)


@pytest.mark.parametrize(("counts", "separation"), [((1500, 1500), 1), ((2700, 300), 2)])
def test_gaussians_among_noise(rng, counts, separation):
    frame = gaussians(rng, counts, separation, noise=15)
    found = frame.imbx.kappa_bound("y", confidence_level=0.999)
    as_drawn = frame.groupby("y")["x0"].mean().diff()[1] / frame["x0"][: counts[0]].std()
    assert found.kappa == approx(gaussian_bound(as_drawn), abs=0.07)
    assert found.ci.low <= gaussian_bound(as_drawn) <= found.ci.high
    assert float(found) == approx(1 - 2**-found.cdr)
    assert found.features[0] == "x0"
    assert kappa_of(found.confusion_matrix) == approx(found.kappa)
    assert found.confusion_matrix.sum(axis=1).tolist() == approx(counts)
    assert ("class this rare" in " ".join(found.notes)) == (counts[1] == 300)
    assert "approximation for classes of about equal size" in " ".join(repr(found).split())


def test_three_classes_are_taken_in_pairs(rng):
    found = gaussians(rng, (1500, 1000, 1500), 1, noise=2).imbx.kappa_bound("y")
    assert found.pairs.index.tolist() == [(0, 1), (0, 2), (1, 2)]
    assert found.pairs["kappa"].tolist() == approx(gaussian_bound(np.array([1, 2, 1])), abs=0.07)
    assert kappa_of(found.confusion_matrix) == approx(found.kappa)
    assert found.kappa == approx(1 - 2**-found.cdr)
    assert "apart are {} and {}".format(*found.pairs["kappa"].idxmin()) in " ".join(
        repr(found).split()
    )


def test_a_pair_of_columns_that_only_matter_together(rng):
    frame = gaussians(rng, (1000, 1000), 0, noise=19)
    frame["y"] = frame["x4"] * frame["x11"] > 0
    found = frame.imbx.kappa_bound("y")
    assert found.kappa > 0.8
    assert set(found.features[:2]) == {"x4", "x11"}


def test_max_features_limits_what_is_relied_on(rng):
    frame = gaussians(rng, (1000, 1000), 0, noise=5)
    frame.iloc[1000:, :6] += [1.5, 1, 1, 1, 1, 1]
    found = frame.imbx.kappa_bound("y", max_features=1)
    assert found.features == ("x0",)
    assert found.kappa == approx(gaussian_bound(1.5), abs=0.07)


def test_without_selection_every_column_counts(rng):
    frame = gaussians(rng, (500, 500), 2, noise=29)
    found = frame.imbx.kappa_bound("y", select=False)
    assert found.features == tuple(frame.columns[:-1])
    assert 0.1 < found.kappa < gaussian_bound(2) - 0.15


def test_the_posters_ratings():
    assert load_breast_cancer(as_frame=True).frame.imbx.kappa_bound("target").rating == "very good"
    assert keel.load("saheart").imbx.kappa_bound("class").rating == "fair"


def test_altmans_bands_include_their_upper_end():
    words = pd.Series([-0.1, 0.2, 0.21, 0.4, 0.6, 0.8, 0.81, 1]).map(crow_watts.rating).tolist()
    assert words == ["poor", "poor", "fair", "fair", "moderate", "good", "very good", "very good"]


@pytest.mark.parametrize("k", [1, 4])
def test_neighbours_on_a_line_match_a_count_by_brute_force(rng, k):
    p, q = rng.normal(size=60), rng.normal(0.3, size=90)
    queries = rng.uniform(-0.5, 0.5, 20)
    to_p, to_q = (np.abs(queries[:, None] - points) for points in (p, q))
    radius = np.maximum(np.sort(to_p)[:, k - 1], np.sort(to_q)[:, k - 1])[:, None]
    nats = digamma((to_p < radius).sum(axis=1) + 1) - digamma((to_q < radius).sum(axis=1) + 1)
    assert log_ratios(queries, p, q, k) * LN2 == approx(nats + digamma(90) - digamma(60))


@pytest.mark.parametrize("long", [0, 1])
def test_a_long_tail_is_followed(rng, long):
    """The means are 1 and 12, so the divergences are 1.57 and 8.52 nats."""
    frame = of_counts(3_000, 3_000).assign(x=lambda f: rng.exponential(1 + 11 * (f.y == long)))
    found = frame.imbx.kappa_bound("y")
    assert found.ci.low <= 0.734 <= found.ci.high
    assert found.kappa == approx(0.734, abs=0.03)


def test_rows_in_clumps_do_not_hang_on_the_seed(rng):
    people = gaussians(rng, (1_200, 120), 1.2, noise=3)
    frame = people.loc[people.index.repeat(5)].reset_index(names="person")
    frame["visit"] = rng.normal(size=len(frame))
    found = [frame.imbx.kappa_bound("y", groups="person", rng=seed).kappa for seed in range(3)]
    as_drawn = people.groupby("y")["x0"].mean().diff()[1]
    assert found == approx([gaussian_bound(as_drawn)] * 3, abs=0.05)


def test_classes_that_never_overlap_may_have_a_limit_of_1(rng):
    frame = gaussians(rng, (200, 200), 0).assign(exact=lambda f: f["y"])
    found = frame.imbx.kappa_bound("y")
    assert found.kappa > 0.95
    with pytest.warns(ImbxWarning, match="leak"):
        assert found.ci.high == frame.imbx.class_distances("y")["high"]["exact"] == 1


def test_noise_with_few_rare_rows_has_a_low_limit(rng):
    frames = [
        pd.DataFrame(rng.normal(size=(250, 8))).assign(y=np.arange(250) < 8) for _ in range(30)
    ]
    assert max(frame.imbx.kappa_bound("y").kappa for frame in frames) < 0.15


def test_weights_leave_enough_rows_for_many_neighbours(rng):
    frame, weights = gaussians(rng, (850, 150), 1.7), rng.lognormal(size=1_000)
    found, plain = (
        frame.imbx.kappa_bound("y", select=False, k=30, weights=w) for w in (weights, None)
    )
    assert found.kappa == approx(plain.kappa, abs=0.15)  # The weights say nothing of the classes.
