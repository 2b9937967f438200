"""The model does on new rows what the estimate promised, and reads them however they are stored."""

import pickle
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import sklearn
from pytest import approx
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.metrics import cohen_kappa_score, precision_score, recall_score
from sklearn.utils import estimator_checks
from sklearn.utils.fixes import parse_version
from tables import gaussian_best_kappa, gaussians

import pandas_imbx
from pandas_imbx import BlendClassifier, ImbxError, ImbxWarning


@pytest.fixture(scope="module")
def study():
    """A class of 10%, learned from a sample in which it has half the rows."""
    return gaussians(np.random.default_rng(0), (27_000, 3_000), 2).imbx.study("y", max_rows=6_000)


@pytest.fixture(scope="module")
def new():
    return gaussians(np.random.default_rng(1), (18_000, 2_000), 2)


def test_probabilities_are_those_of_bayes_rule_at_the_tables_shares(study, new):
    exact = expit(2 * new["x0"] - 2 + logit(0.1))
    assert np.abs(study.model().predict_proba(new)[:, 1] - exact).mean() < 0.01


def test_the_default_rule_reaches_the_best_kappa(study, new):
    model = study.model()
    predicted = model.predict(new)
    assert cohen_kappa_score(new.y, predicted) == approx(gaussian_best_kappa(2, 0.1), abs=0.025)
    assert (model.positive_, model.classes_.tolist()) == (1, [0, 1])
    assert ((model.predict_proba(new)[:, 1] >= model.threshold_) == predicted).all()


def test_each_constraint_is_met_on_new_rows(study, new):
    assert recall_score(new.y, study.model(recall=0.8).predict(new)) == approx(0.8, abs=0.03)
    assert precision_score(new.y, study.model(precision=0.8).predict(new)) == approx(0.8, abs=0.04)
    assert study.model(flagged=0.3).predict(new).mean() == approx(0.3, abs=0.02)
    assert study.model(flagged=1).predict(new).all()
    assert study.model(miss_cost=4).threshold_ == approx(1 / 5)


@pytest.mark.parametrize(
    ("asked", "score", "nearest"),
    [
        ({"recall": 0.6}, recall_score, 0.5),
        ({"recall": 0.8}, recall_score, 0.9),
        ({"flagged": 0.25}, lambda _, flags: flags.mean(), 0.12),
        ({"flagged": 0.4}, lambda _, flags: flags.mean(), 0.5),
        ({"precision": 0.7}, precision_score, 5 / 6),
    ],
)
def test_equal_rows_get_the_nearest_point_and_a_warning(asked, score, nearest):
    cells = pd.DataFrame({"x": [*"aabbcc"], "y": [1, 0] * 3, "n": [500, 100, 400, 1500, 100, 2400]})
    rows = cells.loc[cells.index.repeat(cells["n"]), ["x", "y"]].sample(frac=1, random_state=0)
    for study in (rows.imbx.study("y"), cells.imbx.study("y", counts="n")):
        with pytest.warns(ImbxWarning, match=f"out of reach.*is about {nearest:.2f}"):
            model = study.model(**asked)
        assert score(rows["y"], model.predict(rows)) == approx(nearest)


def test_a_constraint_that_cannot_be_met_is_refused(study, rng):
    with pytest.raises(ImbxError, match="recall and flagged were given"):
        study.model(recall=0.5, flagged=0.1)
    with pytest.raises(ImbxError, match="out of reach"):
        gaussians(rng, (900, 100), 0.5).imbx.study("y").model(precision=0.95)
    with pytest.raises(ImbxError, match="two classes"):
        gaussians(rng, [30] * 3, 2).imbx.study("y").model(recall=0.5)


def test_three_classes_keep_their_labels(rng):
    names = np.array(["low", "mid", "high"])
    frame = gaussians(rng, [200] * 3, 3).assign(y=lambda f: names[f.y])
    model = frame.imbx.study("y").model()
    assert model.classes_.tolist() == ["high", "low", "mid"]
    assert model.predict(pd.DataFrame({"x0": [0, 3, 6]})).tolist() == names.tolist()
    assert (model.threshold_, model.positive_) == (None, None)


def test_with_time_it_learns_from_the_latest_rows(rng):
    """A flag that marks the class appears only in the last tenth of the rows."""
    frame = gaussians(rng, (700, 700), 1).sample(frac=1, random_state=0).assign(t=range(1_400))
    frame["flag"] = (frame.t >= 1_260) & (frame.y == 1)
    model = frame.imbx.study("y", time="t").model()
    off, on = model.predict_proba(pd.DataFrame({"x0": 0.0, "flag": [False, True]}))[:, 1]
    assert on > off + 0.05


def test_it_knows_levels_that_were_never_sampled(rng):
    shop = rng.integers(4_000, size=80_000)
    frame = pd.DataFrame(
        {"shop": pd.Categorical(shop), "y": (shop % 2) ^ (rng.random(80_000) < 0.1)}
    )
    with pytest.warns(ImbxWarning, match="subject"):
        model = frame.imbx.study("y", max_rows=1_000).model()
    assert (
        model.predict(pd.DataFrame({"shop": range(4_000)})) == np.arange(4_000) % 2
    ).mean() > 0.98


def customers(rng, n_rows):
    """Every column tells the classes apart, so misreading any one moves the probabilities."""
    y = rng.random(n_rows) < 0.3

    def leaning(*levels):
        return np.where(rng.random(n_rows) < 0.5 * y, levels[0], rng.choice(levels, n_rows))

    days = pd.to_timedelta(rng.integers(900, size=n_rows) + 200 * y, "D")
    return pd.DataFrame(
        {
            "spend": rng.normal(y).round(2),
            "serial": 2**60 + rng.poisson(2 + 2 * y),
            "member": rng.random(n_rows) < 0.3 + 0.3 * y,
            "plan": leaning("a", "b", "c"),
            "zip": leaning("007", "012", "100"),
            "store": pd.Categorical(leaning(5, 3, 9)),
            "grade": pd.Categorical(leaning("lo", "mid", "hi"), ["lo", "mid", "hi"], ordered=True),
            "joined": pd.Timestamp("2020") + days,
            "wait": pd.to_timedelta(rng.poisson(3 + 2 * y), "h"),
            "y": y,
        }
    )


@pytest.fixture(scope="module")
def model():
    return customers(np.random.default_rng(0), 900).imbx.study("y").model()


@pytest.fixture
def batch(rng):
    return customers(rng, 60)


STORAGES = {
    "other order": lambda f: f.drop(columns="y").iloc[:, ::-1].assign(extra=[[]] * len(f)),
    "nullable": lambda f: f.convert_dtypes(),
    "arrow": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda f: f.astype(object).assign(serial=f.serial),
    "categories": lambda f: f.astype("category"),
    "other categories": lambda f: f.assign(grade=pd.Categorical(f.grade, ["x", "mid", "lo", "hi"])),
    "float32": lambda f: f.astype({"spend": "float32", "member": "float32", "store": "float32"}),
    "text": lambda f: f.astype({"spend": str, "store": str}).assign(plan=" " + f.plan),
    "Decimal": lambda f: f.assign(spend=f.spend.astype(str).map(Decimal)),
    "codes read as numbers": lambda f: f.astype({"zip": int}),
    "date objects": lambda f: f.assign(joined=f.joined.dt.date),
    "other unit": lambda f: f.assign(joined=f.joined.dt.as_unit("s").dt.tz_localize("UTC")),
}


@pytest.mark.parametrize("storage", STORAGES)
def test_a_value_means_the_same_however_it_is_stored(model, batch, storage):
    assert model.predict_proba(STORAGES[storage](batch)) == approx(
        model.predict_proba(batch), abs=1e-5
    )


def test_dates_learned_as_objects_are_read_as_timestamps(rng, batch):
    frame = customers(rng, 300)[["joined", "y"]]
    model = frame.assign(joined=frame.joined.dt.date).imbx.study("y").model()
    as_objects = batch.assign(joined=batch.joined.dt.date)
    assert model.predict_proba(batch) == approx(model.predict_proba(as_objects))


def test_a_row_is_answered_alone_and_the_frame_is_left_alone(model, batch):
    before, together = batch.copy(), model.predict_proba(batch)
    singly = [model.predict_proba(batch.iloc[[row]])[0] for row in range(8)]
    assert np.array(singly) == approx(together[:8], abs=1e-12)
    assert model.predict(batch[:0]).shape == (0,)
    pd.testing.assert_frame_equal(batch, before)


@pytest.mark.parametrize("cell", [None, np.nan, pd.NA])
def test_missing_cells_and_new_levels_are_no_error(model, batch, cell):
    empty = batch.assign(**dict.fromkeys(batch.columns, cell))
    unknown = batch.assign(plan="new", grade="new", spend=np.inf, serial=1e300)
    for frame in (empty, unknown):
        assert model.predict_proba(frame).sum(axis=1) == approx(1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.drop(columns="spend"), "no column 'spend'"),
        (lambda f: f.assign(spend="high"), "'spend' as numbers, but a cell is the text 'high'"),
        (lambda f: f.assign(spend=pd.Categorical(["high"] * 60)), "'spend' as numbers"),
        (lambda f: f.astype({"joined": str}), "'joined' as dates.*pd.to_datetime"),
        (lambda f: f.assign(joined=20200101), "'joined' as dates, but it now holds numbers"),
        (lambda f: f.assign(wait=f.joined), "'wait' as durations, but it now holds dates"),
        (lambda f: f.assign(plan=[[]] * 60), "'plan' holds lists"),
        (lambda f: pd.concat([f, f.plan], axis=1), "duplicated: 'plan'"),
        (lambda f: f.to_numpy(), "by name"),
    ],
)
def test_a_frame_that_cannot_be_read_names_its_column(model, batch, spoil, message):
    with pytest.raises(ImbxError, match=message):
        model.predict(spoil(batch))


def test_it_pickles_and_says_if_the_version_differs(model, batch, monkeypatch):
    pickled = pickle.dumps(model)
    np.testing.assert_array_equal(
        pickle.loads(pickled).predict_proba(batch), model.predict_proba(batch)
    )
    monkeypatch.setattr(pandas_imbx, "__version__", "99")
    with pytest.warns(ImbxWarning, match="and this is 99"):
        pickle.loads(pickled)


def test_it_holds_neither_the_frame_nor_the_sample(model):
    pickled = pickle.dumps(model)
    for holder in (b"DataFrame", b"Design", b"Sample", b"Reading", b"Rows", b"Features"):
        assert holder not in pickled


def test_memory_beyond_the_answer_does_not_grow(study, rng):
    def extra_bytes(n_rows):
        frame = pd.DataFrame({"x0": rng.normal(size=n_rows)})
        tracemalloc.start()
        answer = model.predict_proba(frame)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - answer.nbytes

    model = study.model()
    assert extra_bytes(120_000) < 1.3 * extra_bytes(40_000)


def test_a_clone_learns_what_the_study_did(rng):
    frame = gaussians(rng, (200, 100), 2).assign(leak=lambda f: f.y)
    model = frame.imbx.study("y", exclude="leak", rng=4).model(recall=0.9)
    refitted = clone(model).fit(frame, frame.y)
    assert refitted.threshold_ == model.threshold_
    np.testing.assert_array_equal(refitted.predict_proba(frame), model.predict_proba(frame))


def test_weights_set_the_class_shares(rng):
    frame = gaussians(rng, (1_500, 1_500), 2)
    model = BlendClassifier().fit(frame[["x0"]], frame.y, sample_weight=np.where(frame.y, 1, 9))
    grid = pd.DataFrame({"x0": [0, 1, 2]})
    assert model.predict_proba(grid)[:, 1] == approx(expit(2 * grid.x0 - 2 + logit(0.1)), abs=0.07)


def test_weights_decide_which_rows_are_learned(rng):
    """The two halves disagree, and would cancel out."""
    frame, is_heavy = gaussians(rng, (500, 500), 4), np.arange(1_000) % 2 == 0
    x = frame[["x0"]].where(pd.Series(is_heavy), 4 - frame[["x0"]], axis=0)
    model = BlendClassifier().fit(x, frame.y, sample_weight=np.where(is_heavy, 50, 1))
    assert model.score(x[is_heavy], frame.y[is_heavy]) > 0.95


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_a_wrong_weight_is_refused(rng, weight):
    frame = gaussians(rng, (20, 20), 2)
    with pytest.raises(ImbxError, match="sample_weight"):
        BlendClassifier().fit(frame[["x0"]], frame.y, sample_weight=np.r_[weight, np.ones(39)])


CANNOT_APPLY = {
    "check_sample_weight_equivalence_on_dense_data": (
        "A weight is no count: repeated rows would be dealt into other folds. Its table also has "
        "a class of three rows, and five are needed."
    ),
    "check_fit2d_1feature": "Its table has a class of three rows, and five are needed.",
}


@pytest.mark.scripts
@pytest.mark.filterwarnings("ignore::pandas_imbx.ImbxWarning")
@pytest.mark.skipif(
    parse_version(sklearn.__version__) < parse_version("1.6"), reason="no list of expected failures"
)
def test_scikit_learns_estimator_checks():
    outcomes = estimator_checks.check_estimator(BlendClassifier(), on_fail=None, on_skip=None)
    failed = {o["check_name"]: o["exception"] for o in outcomes if o["status"] == "failed"}
    assert set(failed) == set(CANNOT_APPLY), failed
