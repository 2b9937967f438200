"""Each score against scikit-learn and a closed form, and the operating points."""

from dataclasses import replace
from functools import partial
from itertools import product
from types import SimpleNamespace
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import norm
from sklearn import metrics
from tables import as_out_of_fold, as_rows, gaussian_best_kappa, gaussians

from pandas_imbx import ImbxError
from pandas_imbx._options import Score
from pandas_imbx._scores.kappa import confusion
from pandas_imbx._scores.scores import (
    OF_PROBABILITIES,
    best_gains,
    matrix_scores,
    measure_outputs,
    value_of,
)


def of_scikit_learn(score, y, outputs, weights, is_binary):
    if is_binary and score in ("roc_auc", "average_precision"):
        outputs = outputs[:, 1]
    return {
        "kappa": metrics.cohen_kappa_score,
        "quadratic_kappa": partial(metrics.cohen_kappa_score, weights="quadratic"),
        "mcc": metrics.matthews_corrcoef,
        "f1": partial(metrics.f1_score, average="binary" if is_binary else "macro"),
        "balanced_accuracy": metrics.balanced_accuracy_score,
        "roc_auc": partial(metrics.roc_auc_score, multi_class="ovr"),
        "average_precision": metrics.average_precision_score,
        "log_loss": metrics.log_loss,
    }[score](y, outputs, sample_weight=weights)


@pytest.mark.parametrize("score", get_args(Score))
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_score_and_its_effects_match_scikit_learn(rng, score, n_classes):
    """A row's effect is what scikit-learn's score gains if weight moves to it within its class."""
    y = np.arange(300) % n_classes
    probabilities = np.array([rng.dirichlet(1 + np.eye(n_classes)[c]) for c in y[:240]])
    probabilities = np.vstack([probabilities, probabilities[1:61]])  # some ties
    outputs = probabilities if score in OF_PROBABILITIES else probabilities.argmax(axis=1)
    rows = replace(as_rows(y), weights=rng.uniform(0.5, 3, 300))
    found = measure_outputs(score, rows, outputs, 1 if n_classes == 2 else None)
    expected = partial(of_scikit_learn, score, y, outputs, is_binary=n_classes == 2)
    assert found.value == approx(expected(rows.weights))

    shift = rng.normal(size=300) * rows.weights
    shift -= rows.weights * (np.bincount(y, shift) / rows.totals())[y]
    slope = (expected(rows.weights + 1e-6 * shift) - expected(rows.weights - 1e-6 * shift)) / 2e-6
    assert found.influence_values @ (shift / rows.weights) == approx(slope, abs=1e-6)


@given(st.integers(0, 2**32), st.sampled_from(["f1", "balanced_accuracy"]))
def test_no_rule_beats_the_best_rule_of_two_classes(seed, score):
    rows = as_out_of_fold(np.arange(7) % 2, np.random.default_rng(seed).beta(1, 2, 7))

    def value(rule):
        return value_of(matrix_scores(1)[score], confusion(rows.probabilities, np.array(rule)))

    rule = (rows.probabilities @ best_gains(matrix_scores(1)[score], rows)).argmax(axis=1)
    assert value(rule) == approx(max(map(value, product(range(2), repeat=7))), abs=1e-4)


@pytest.mark.parametrize("score", ["mcc", "f1", "balanced_accuracy", "quadratic_kappa"])
def test_no_weighting_of_the_classes_beats_the_best_rule_when_one_is_rare(score):
    """The reference is a grid of class weights, on three Gaussians whose posterior is exact."""
    y = np.repeat([0, 1, 2], [1_200, 400, 60])
    means = np.array([[0, 0], [1.5, 0], [0, 0.7]])
    x = np.random.default_rng(0).normal(means[y])
    p = np.bincount(y) * norm.pdf(x[:, None], means).prod(axis=2)
    p /= p.sum(axis=1, keepdims=True)

    def value(gains):
        labels, predicted = np.tile([0, 1, 2], len(y)), (p @ gains).argmax(axis=1).repeat(3)
        return of_scikit_learn(score, labels, predicted, p.ravel(), is_binary=False)

    grid = [np.diag([1, a, b]) for a in (1, 1.5, 3) for b in (4, 6, 9, 13, 20)]
    rows = SimpleNamespace(probabilities=p, weights=np.ones(len(y)), n_classes=3)
    assert value(best_gains(matrix_scores(None)[score], rows)) > max(map(value, grid)) - 1e-3


SHARE, CUTS = 0.1, np.linspace(-6, 8, 14_001)
RECALL, ALARMS = norm.sf(CUTS - 2), norm.sf(CUTS)
FLAGGED = SHARE * RECALL + (1 - SHARE) * ALARMS
PRECISION = SHARE * RECALL / FLAGGED


@pytest.fixture(scope="module")
def result():
    """Sampled, so that the weights matter."""
    frame = gaussians(np.random.default_rng(1), (27_000, 3_000), 2, noise=1)
    return frame.imbx.attainable_kappa("y", max_rows=9_000)


def test_scores_match_their_closed_forms(result):
    density = SHARE * norm.pdf(CUTS - 2), (1 - SHARE) * norm.pdf(CUTS)
    spread = np.sqrt(SHARE * (1 - SHARE) / (FLAGGED * (1 - FLAGGED)))
    truths = [
        gaussian_best_kappa(2, SHARE),
        ((RECALL - ALARMS) * spread).max(),
        (2 * SHARE * RECALL / (SHARE + FLAGGED)).max(),
        norm.cdf(1),
        norm.cdf(np.sqrt(2)),
        PRECISION @ norm.pdf(CUTS - 2) / 1_000,
        -sum(part @ np.log(part / sum(density)) for part in density) / 1_000,
    ]
    assert result.scores["estimate"].tolist() == approx(truths, abs=0.02)
    assert ((result.scores["low"] < truths) & (truths < result.scores["high"])).all()
    entropy = -0.1 * np.log(0.1) - 0.9 * np.log(0.9)
    assert result.scores["no_skill"].tolist() == approx([0, 0, 2 / 11, 0.5, 0.5, 0.1, entropy])


def test_scores_of_three_classes(rng):
    scores = gaussians(rng, [800] * 3, 2).imbx.attainable_kappa("y").scores
    recall = (3 - 4 * norm.sf(1)) / 3
    assert scores["estimate"][["f1", "balanced_accuracy"]].tolist() == approx(
        [recall] * 2, abs=0.03
    )
    assert scores["estimate"]["mcc"] == approx(1 - 2 * norm.sf(1), abs=0.04)


@pytest.mark.parametrize(
    ("constraint", "cut"),
    [
        ({"recall": 0.8}, np.abs(RECALL - 0.8).argmin()),
        ({"precision": 0.7}, np.abs(PRECISION - 0.7).argmin()),
        ({"flagged": 0.05}, np.abs(FLAGGED - 0.05).argmin()),
        *(
            ({"miss_cost": c}, (c * SHARE * (1 - RECALL) + (1 - SHARE) * ALARMS).argmin())
            for c in (0.5, 4, 30)
        ),
    ],
)
def test_operating_points_match_brute_force(result, constraint, cut):
    point = result.operating_point(**constraint).loc[["precision", "recall", "flagged"]]
    assert point["estimate"].tolist() == approx(
        [PRECISION[cut], RECALL[cut], FLAGGED[cut]], abs=0.04
    )
    assert ((point["low"] < point["estimate"]) & (point["estimate"] < point["high"])).all()


def test_an_upper_end_stays_within_what_the_constraint_allows(result):
    share = result.curve.own_share
    everything = result.operating_point(flagged=1)["high"][["precision", "f1", "kappa"]]
    assert everything.tolist() == approx([share, 2 * share / (1 + share), 0], abs=1e-3)
    assert result.operating_point(flagged=0.9)["high"]["precision"] <= share / 0.9 + 1e-3
    assert result.operating_point(flagged=share / 10)["high"]["recall"] <= 0.1 + 1e-3


def test_the_default_point_is_that_of_the_best_kappa(result):
    cut = ((RECALL - FLAGGED) / (SHARE + FLAGGED - 2 * SHARE * FLAGGED)).argmax()
    point = result.operating_point()["estimate"][["precision", "recall", "flagged"]]
    assert point.tolist() == approx([PRECISION[cut], RECALL[cut], FLAGGED[cut]], abs=0.04)
    elsewhere = result.operating_point(prevalence=0.01).loc["kappa"]
    assert elsewhere["low"] < gaussian_best_kappa(2, 0.01) < elsewhere["high"]
    assert result.operating_point(recall=1)["estimate"]["recall"] == approx(1, abs=0.002)


def test_the_prevalence_curve_is_symmetric_and_survives_a_weak_signal(rng):
    even = gaussians(rng, (1_500, 1_500), 2.5).imbx.attainable_kappa("y")
    ends = [even.at_prevalence(p) for p in (0.001, 0.999)]
    assert ends == approx([gaussian_best_kappa(2.5, 0.001)] * 2, abs=0.15)
    weak = gaussians(rng, (3_960, 40), 0.7).imbx.attainable_kappa("y")
    assert weak.at_prevalence(0.5) == approx(gaussian_best_kappa(0.7, 0.5), abs=0.15)


def test_groups_widen_every_interval(rng):
    once = gaussians(rng, (120, 80), 1.5)
    frame = once.loc[once.index.repeat(8)].assign(x0=lambda f: f.x0 + rng.normal(0, 0.01, 1_600))
    grouped = frame.imbx.attainable_kappa("y", groups=frame.index.to_numpy())
    single = once.imbx.attainable_kappa("y")
    for table in (lambda r: r.scores, lambda r: r.operating_point(recall=0.7)):
        widths = [(table(r)["high"] - table(r)["low"]).to_numpy() for r in (grouped, single)]
        assert widths[0] == approx(widths[1], rel=0.35)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"recall": 0.5, "flagged": 0.1}, "recall and flagged were given"),
        ({"recall": 80}, "recall must be between 0 and 1"),
        ({"miss_cost": -1}, "miss_cost must be"),
        ({"prevalence": 0}, "prevalence must be"),
        ({"precision": 0.999, "prevalence": 0.001}, "out of reach. The nearest point has"),
    ],
)
def test_points_that_cannot_be_given(result, arguments, cause):
    with pytest.raises(ImbxError, match=cause):
        result.operating_point(**arguments)


@pytest.mark.parametrize("hard", ["ties", "one large group"])
def test_every_operating_point_is_reached(rng, hard):
    frame = gaussians(rng, (800, 200), 1.5).sample(frac=1, random_state=0)
    if hard == "ties":
        found = frame.assign(x0=frame["x0"] > 1).imbx.attainable_kappa("y")
    else:
        found = frame.imbx.attainable_kappa("y", groups=np.maximum(np.arange(1_000), 850))
    for name, value in [
        ("flagged", 1),
        ("flagged", 0.5),
        ("recall", 1),
        ("recall", 0.3),
        ("precision", 0.4),
    ]:
        assert found.operating_point(**{name: value})["estimate"][name] == approx(value, abs=1e-3)


@pytest.mark.parametrize(("score", "margin"), [("kappa", 0.05), ("roc_auc", 0.02)])
def test_a_test_set_of_the_advised_size_has_the_margin(rng, score, margin):
    """The table is above max_rows, so its rows have unequal weights."""
    n_rows = (
        gaussians(rng, (18_000, 2_000), 2)
        .imbx.attainable_kappa("y", max_rows=4_000)
        .rows_to_test(margin, score)
    )
    y = np.arange(n_rows) < n_rows / 10
    draws = rng.normal(2 * y, size=(200, n_rows))
    if score == "kappa":
        scores = [metrics.cohen_kappa_score(y, x > 1.8) for x in draws]
    else:
        scores = [metrics.roc_auc_score(y, x) for x in draws]
    assert 1.96 * np.std(scores) == approx(margin, rel=0.2)
