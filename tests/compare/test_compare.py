import math
import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit, softmax
from scipy.stats import norm
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    average_precision_score,
    cohen_kappa_score,
    confusion_matrix,
    log_loss,
    roc_auc_score,
)
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from statsmodels.stats.inter_rater import cohens_kappa
from studies import studied
from tables import gaussians

import pandas_imbx
from pandas_imbx import ImbxError, ImbxWarning
from pandas_imbx._compare.model_outputs import model_outputs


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
        (lambda f: f.y.map("c{}".format), "lacks: 'c0' and 'c1'. The classes are 0 and 1"),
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


def exact_probability(frame):
    """Of class 1, at the fixture's separation and shares."""
    return expit(1.5 * (frame["x0"].to_numpy() - 0.75) + np.log(600 / 900))


def test_probabilities_alone_are_scored_at_their_best_cut(frame):
    p = exact_probability(frame)
    found = frame.imbx.compare("y", probabilities=p)
    best = max(cohen_kappa_score(frame["y"], p >= cut) for cut in p[(p > 0.35) & (p < 0.6)])
    assert found.kappa == approx(best) == approx(cohen_kappa_score(frame["y"], p > found.threshold))
    assert found.scores["model"]["roc_auc"] == approx(roc_auc_score(frame["y"], p))
    assert found.verdict == "no clear gap"
    # Paired, the interval is far narrower than that of either score alone.
    assert found.scores["high"]["roc_auc"] - found.scores["low"]["roc_auc"] < 0.015


def test_every_form_of_probabilities(frame):
    frame = frame.assign(y=frame["y"].map({0: "no", 1: "yes"}), p=exact_probability(frame))
    p = frame["p"].to_numpy()
    for form in ("p", p, p[:, None], np.c_[1 - p, p], pd.DataFrame({"yes": p, "no": 1 - p})):
        table = studied(frame, probabilities=form)
        assert model_outputs(table).whole.probabilities[:, 1] == approx(p)
        assert "p" not in table.table.columns.names
    other = model_outputs(studied(frame, probabilities=1 - p, positive="no"))
    assert other.whole.probabilities[:, 1] == approx(p)


def test_a_threshold_is_told_from_a_ranking(frame):
    p = exact_probability(frame)
    timid = frame.imbx.compare("y", predicted=p > 0.9, probabilities=p)
    assert timid.verdict == "room to improve"
    assert "start with its threshold" in timid.summary
    assert "closes all of the gap" in timid.summary
    blurred = frame.imbx.compare("y", probabilities=expit(frame["x0"] + 1.5 * frame["x1"]))
    assert "Your model ranks the rows less well" in blurred.summary


def test_three_classes_of_probabilities(rng):
    frame = gaussians(rng, (300, 300, 300), 2)
    p = softmax(norm.logpdf(frame[["x0"]], [0, 2, 4]), axis=1)
    found = frame.imbx.compare("y", probabilities=p)
    assert found.threshold is None
    assert found.scores["model"]["roc_auc"] == approx(roc_auc_score(frame.y, p, multi_class="ovr"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda p: 1 - p, "against the labels.*positive=0"),
        (lambda p: np.c_[p, 1 - p], "against the labels.*positive="),
        (lambda p: np.c_[p, p], "add up to 1"),
        (lambda p: np.c_[p, p, p] / 3, "3 columns, and the target has 2"),
        (lambda p: pd.DataFrame({"a": 1 - p, "b": p}), "Name each column after its class"),
        (lambda p: np.r_[np.nan, p[1:]], "missing on 1 row"),
        (lambda p: np.where(p > 0.5, "yes", "no"), "must be numbers"),
    ],
)
def test_probabilities_that_cannot_be_used(frame, change, cause):
    with pytest.raises(ImbxError, match=cause):
        frame.imbx.compare("y", probabilities=change(exact_probability(frame)))


def test_an_honest_model_is_under_the_ceiling_when_train_is_given(rng):
    """A board of 8 by 8 squares takes far more than the 300 test rows to learn."""
    table = pd.DataFrame(rng.random((4_300, 2)), columns=["a", "b"])
    table["y"] = (8 * table).astype(int).sum(axis=1) % 2
    train, test = table[:4_000], table[4_000:]
    predicted = KNeighborsClassifier().fit(train[["a", "b"]], train["y"]).predict(test[["a", "b"]])
    alone = test.imbx.compare("y", predicted=predicted)
    assert alone.verdict == "above the ceiling"
    assert re.search(r"\(1\).*train=.*\(2\).*lacks.*\(3\).*pattern.*\(4\).*leak", alone.summary)
    fair = test.imbx.compare("y", predicted=predicted, train=train[["y", "b", "a"]])
    assert fair.verdict != "above the ceiling"
    assert fair.attainable.kappa > fair.kappa - 0.05
    assert fair.attainable.confusion_matrix.sum(axis=1).tolist() == approx(np.bincount(test["y"]))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda f: f.drop(columns="y"), "column of both frames"),
        (lambda f: f.assign(y=f.y + 1), "Both need the same"),
        (lambda f: f.assign(x0=np.where(f.x0 > 1, "high", "low")), "different kinds.*'x0'"),
        (lambda f: f.to_numpy(), "train must be a DataFrame"),
    ],
)
def test_a_training_frame_that_does_not_fit(frame, change, cause):
    with pytest.raises(ImbxError, match=cause):
        frame.imbx.compare("y", predicted=frame["y"].to_numpy(), train=change(frame))


DAYS = pd.Series(pd.date_range("2020-01-01", periods=4))
CODES = pd.Series(range(4))


@pytest.mark.parametrize(
    ("here", "there"),
    [
        (CODES + 10, CODES.astype("category")),
        (DAYS.dt.to_period("D"), DAYS),
        (DAYS.dt.to_period("D"), DAYS.dt.to_period("h")),
        (DAYS - DAYS[0], DAYS),
    ],
)
def test_another_kind_of_value_than_in_train_is_refused(frame, here, there):
    test, train = (frame.assign(g=g.array.take(np.arange(len(frame)) % 4)) for g in (here, there))
    with pytest.raises(ImbxError, match=r"different kinds of values in 'g'"):
        test.imbx.compare("y", predicted=frame["y"].to_numpy(), train=train)


def test_test_rows_that_are_also_in_train_are_doubted(frame):
    found = frame[::5].imbx.compare("y", predicted=frame["y"][::5].to_numpy(), train=frame)
    assert "300 rows of this frame in train too" in found.doubts[0].message
    assert len(found.doubts) == 1


def test_a_model_clearly_above_our_estimate_is_told_so(frame):
    peeking = (frame["x0"] > 1).where(frame.index % 9 > 0, frame["y"] == 1).astype(int).rename(None)
    found = frame.imbx.compare("y", predicted=peeking)
    assert found.verdict == "no clear gap"
    assert "clearly better than our estimate" in found.summary
    assert "due to chance" not in repr(found)


def posterior(rng, labels):
    y = rng.integers(len(labels), size=500)
    x = rng.normal(size=(500, len(labels))) + 2.2 * np.eye(len(labels))[y]
    return pd.DataFrame(x).add_prefix("x").assign(y=np.array(labels)[y]), softmax(2.2 * x, axis=1)


def test_columns_in_another_order_are_refused_and_the_remedy_works(rng):
    labels = ["ash", "beech", "cedar", "oak", "elm"]
    frame, p = posterior(rng, labels)
    with pytest.raises(ImbxError, match="'elm' fits 'oak' and 'oak' fits 'elm'"):
        frame.imbx.compare("y", probabilities=p)
    named = model_outputs(studied(frame, probabilities=pd.DataFrame(p, frame.index, labels)))
    truth = roc_auc_score(frame["y"], p[:, np.argsort(labels)], multi_class="ovr")
    assert named.measure("roc_auc")[0] == approx(truth)


def test_a_model_that_knows_nothing_is_not_said_to_be_in_another_order(rng):
    frame, _ = posterior(rng, range(12))
    for _ in range(20):
        guesses = rng.dirichlet(np.ones(12), len(frame))
        assert model_outputs(studied(frame, probabilities=guesses)).measure("roc_auc")[0] < 0.6


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_models_scores_are_scikit_learns_on_every_row(rng, n_classes, dtype):
    frame, _ = posterior(rng, range(n_classes))
    x, y = frame.drop(columns="y") + rng.normal(size=(500, n_classes)), frame["y"]
    p = cross_val_predict(KNeighborsClassifier(), x, y, method="predict_proba").astype(dtype)
    model = model_outputs(
        studied(frame, probabilities=p, max_rows=100, positive=1 if n_classes == 2 else None)
    )
    of_class = p[:, 1] if n_classes == 2 else p
    assert model.measure("roc_auc")[0] == approx(roc_auc_score(y, of_class, multi_class="ovr"))
    assert model.measure("average_precision")[0] == approx(average_precision_score(y, of_class))
    assert model.measure("log_loss")[0] == approx(log_loss(y, p), rel=1e-5)


def test_with_time_the_model_is_scored_on_every_later_row(frame):
    frame = frame.sample(frac=1, random_state=0)
    guess = (frame["x0"] > 1).to_numpy(int)
    found = frame.imbx.compare("y", predicted=guess, time=np.arange(1_500), max_rows=400)
    later = slice(-found.confusion_matrix.to_numpy().sum(), None)
    assert found.kappa == approx(cohen_kappa_score(frame["y"][later], guess[later]))


@pytest.mark.parametrize("positive", [0, 1])
def test_the_threshold_in_the_summary_gives_the_kappa_in_it(frame, positive):
    p = expit(4 * frame["x0"].to_numpy() + 9)  # The best cut is near 0.99999.
    found = frame.imbx.compare(
        "y", predicted=p > 0.5, probabilities=np.c_[1 - p, p], positive=positive
    )
    cut, label, kappa = re.search(
        r"rows, (\S+) on .* class (\d).* be (0.\d+)", found.summary
    ).groups()
    flagged = np.c_[1 - p, p][:, int(label)] >= float(cut)
    assert cohen_kappa_score(frame["y"] == int(label), flagged) == approx(float(kappa), abs=0.005)


@pytest.mark.parametrize("role", ["predicted", "probabilities"])
def test_outputs_numbered_from_0_on_a_shuffled_frame(frame, role):
    def outputs(frame):
        p = pd.Series(exact_probability(frame), name="score")
        return p if role == "probabilities" else (p > 0.5).astype(int)

    shuffled = frame.sample(frac=1, random_state=0)
    with pytest.raises(ImbxError, match=r"by position, and not by index.*set_axis"):
        shuffled.imbx.compare("y", **{role: outputs(shuffled)})
    for sound in (outputs(shuffled).set_axis(shuffled.index), outputs(frame)):
        assert model_outputs(studied(shuffled, **{role: sound})).measure("kappa")[0] > 0.5


def test_labels_in_one_column(frame):
    guess = (frame[["x0"]] > 1).to_numpy(int)
    for form in (guess, guess.tolist()):
        kappa = model_outputs(studied(frame, predicted=form)).measure("kappa")[0]
        assert kappa == approx(cohen_kappa_score(frame["y"], guess[:, 0]))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda f: f.assign(x0=10 * f.x0 + 50), "'x0' lay mostly between.*here it lies between"),
        (lambda f: f.assign(plan=f.plan + "+"), "'plan' had values.*such as"),
    ],
)
def test_a_training_frame_on_another_scale_is_named(frame, spoil, words):
    frame = frame.assign(plan=np.where(frame["x1"] > 0, "plus", "basic"))
    test, train = frame[::3], frame.drop(frame.index[::3])
    with pytest.warns(ImbxWarning, match=words):
        found = test.imbx.compare("y", predicted=test["x0"].to_numpy() > 1, train=spoil(train))
    assert re.search(words, found.notes[0])


def test_a_gap_that_only_roc_auc_shows_is_not_claimed_for_kappa(frame):
    """The rule is the best one, and the ranking on each side of it is random."""
    is_flagged = frame["x0"] > 1.02
    p = 0.5 * is_flagged + np.random.default_rng(0).uniform(0.01, 0.49, len(frame))
    predicted = is_flagged ^ (np.arange(len(frame)) % 150 == 0)
    found = frame.imbx.compare("y", predicted=predicted, probabilities=p)
    assert found.scores["low"]["kappa"] < 0 < found.scores["low"]["roc_auc"]
    assert found.summary.startswith("The gap in kappa could be due to chance, but that in ROC AUC")


@pytest.mark.parametrize("options", [{}, {"time": np.arange(8_000)}])
def test_the_models_interval_is_that_of_fleiss_cohen_and_everitt(rng, options):
    """A model that is tuned for recall, whose kappa moves much with the size of the rare class."""
    y = rng.random(8_000) < 0.05
    predicted = rng.random(8_000) < np.where(y, 0.9, 0.26)
    frame = pd.DataFrame({"x": rng.normal(y), "y": y})
    found = frame.imbx.compare("y", predicted=predicted, **options)
    usual = cohens_kappa(found.confusion_matrix.to_numpy())
    ratio = (found.ci.high - found.ci.low) / (usual.kappa_upp - usual.kappa_low)
    assert 0.97 < ratio < (1.5 if options else 1.03)


@pytest.mark.parametrize("labels", [["a", "b", "c"], [3, 1, 2, 0]])
def test_a_predicted_class_that_the_rows_lack_counts_as_an_error(rng, labels):
    frame = gaussians(rng, [150] * len(labels), 1.5)
    frame["y"] = np.array(labels)[frame["y"]]
    model = LogisticRegression().fit(frame[["x0"]], frame["y"])
    test = frame[frame["y"] != labels[-1]]
    predicted, probabilities = model.predict(test[["x0"]]), model.predict_proba(test[["x0"]])
    with pytest.warns(ImbxWarning, match="which no row here has"):
        found = test.imbx.compare("y", predicted=predicted, probabilities=probabilities)
    scores = found.scores["model"]
    assert found.kappa == approx(cohen_kappa_score(test["y"], predicted))
    assert scores["mcc"] == approx(metrics.matthews_corrcoef(test["y"], predicted))
    recall = metrics.recall_score(test["y"], predicted, labels=labels[:-1], average="macro")
    assert scores["balanced_accuracy"] == approx(recall)
    loss = metrics.log_loss(test["y"], probabilities, labels=model.classes_)
    assert scores["log_loss"] == approx(loss)
    assert str(pandas_imbx.from_dict(found.to_dict())) == str(found)


def test_outcomes_and_predictions_alone_get_a_word_and_the_accuracy_of_guessing():
    """Accuracy is 0.8, and by chance 0.7 * 0.7 + 0.3 * 0.3, so kappa is 0.22 / 0.42."""
    y = np.repeat([0, 0, 1, 1], [60, 10, 10, 20])
    frame = pd.DataFrame({"y": y, "guess": np.repeat([0, 1, 0, 1], [60, 10, 10, 20])})
    summary = frame.imbx.compare("y", predicted="guess").summary
    assert "scale that is moderate" in summary
    assert "accuracy is 80.0%, against 58.0% for guessing at its own rates, and 70.0%" in summary


def test_a_segments_interval_is_printed_beside_its_kappa(rng):
    frame = pd.DataFrame({"y": rng.random(200) < 0.5, "p": rng.random(200), "site": [1, 2] * 100})
    text = " ".join(str(frame.imbx.compare("y", probabilities="p", by="site")).split())
    assert "kappa low high recall" in text


def test_the_threshold_on_two_columns_of_scores_is_on_their_difference(rng):
    y = np.arange(1_000) % 4 == 0
    scores = 5 * rng.normal(np.c_[~y, y]) + 10
    found = pd.DataFrame({"y": y}).imbx.compare("y", probabilities=scores)
    flagged = scores[:, 1] - scores[:, 0] >= found.threshold
    assert found.kappa == approx(cohen_kappa_score(y, flagged))
