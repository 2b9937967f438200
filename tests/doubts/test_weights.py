import numpy as np
import pytest
from tables import gaussians


def oversampled(rng, spread):
    frame = gaussians(rng, (630, 270), 0, noise=2).sample(frac=1, random_state=0)
    return frame.assign(wt=np.where(frame["y"], 100, 300) * rng.lognormal(0, spread, 900))


@pytest.mark.parametrize("spread", [0, 0.35])
@pytest.mark.parametrize(
    "twin",
    [
        lambda wt, rng: wt * rng.choice([0.5, 1.5], len(wt)),
        lambda wt, rng: wt * rng.choice([0, 2], len(wt)),
        lambda wt, rng: (1 / wt).round(5),
    ],
)
def test_a_twin_of_the_weights_is_named(rng, spread, twin):
    frame = oversampled(rng, spread)
    (doubt,) = frame.assign(twin=twin(frame["wt"], rng)).imbx.kappa_bound("y", weights="wt").doubts
    assert (doubt.kind, doubt.columns) == ("leak", ("twin",))
    assert "weights show through" in doubt.message


@pytest.mark.parametrize("spread", [0, 0.35])
def test_a_feature_that_differs_as_much_as_the_weights_is_not(rng, spread):
    frame = oversampled(rng, spread)
    frame["income"] = np.where(frame["y"], 1e4, 3e4) * rng.lognormal(0, 0.8, len(frame))
    assert not frame.imbx.kappa_bound("y", weights="wt").doubts


def test_weights_that_look_like_a_key_are_pointed_to_their_option(rng):
    frame = oversampled(rng, 0)
    frame["wt"] = rng.uniform(50, 500, (2, 40)).round()[frame["y"], rng.integers(40, size=900)]
    doubts = frame.imbx.kappa_bound("y").doubts
    assert "pass it as weights=" in " ".join(doubt.message for doubt in doubts)
