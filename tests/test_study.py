"""A study gives what the accessor gives, and does each piece of work once."""

import gc
import pickle
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter, methodcaller

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy.stats import norm
from tables import gaussian_best_kappa, gaussians

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import ImbxError, from_dict
from pandas_imbx._encoding import encoded_splits
from pandas_imbx._learners import fitting
from pandas_imbx._limit import bound


@pytest.fixture
def frame(rng):
    frame = gaussians(rng, (240, 80), 2, noise=1).sample(frac=1, random_state=0)
    return frame.assign(plan=rng.choice(["a", "b"], 320), who=rng.integers(150, size=320))


@pytest.fixture
def work(monkeypatch):
    """Counts the calls of the steps that cost time."""
    calls = Counter()

    def counting(module, name):
        step = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a: calls.update([name]) or step(*a))

    counting(encoded_splits, "encode_split")
    counting(fitting, "fit_learner")
    counting(bound, "_with_signal")
    return calls


def assert_same(found, expected):
    if isinstance(expected, pd.DataFrame):
        assert_frame_equal(found, expected)
    else:
        assert found.to_dict() == expected.to_dict()


def test_each_method_gives_what_the_accessor_gives(frame):
    shared = {"groups": "who", "rng": 3, "max_rows": 280, "positive": 0}
    study, p = frame.imbx.study("y", **shared), norm.cdf(1 - frame["x0"])
    for name, own in [
        ("feature_importance", {"score": "roc_auc"}),
        ("compare", {"predicted": (frame["x0"] > 1).to_numpy(), "probabilities": p}),
        ("attainable_kappa", {"by": "plan"}),
        ("report", {"correction": "holm"}),
        ("learning_curve", {}),
    ]:
        assert_same(getattr(study, name)(**own), getattr(frame.imbx, name)("y", **shared, **own))


def test_a_column_of_predictions_is_no_feature_of_the_comparison(frame):
    frame["guess"] = frame["y"]
    study = frame.imbx.study("y")
    assert study.attainable_kappa().kappa > 0.95
    for predicted in ("guess", frame["y"].to_numpy()):
        found = study.compare(predicted=predicted)
        assert found.attainable.kappa < 0.8
        assert_same(found, frame.imbx.compare("y", predicted=predicted))


def test_nothing_is_fitted_twice(frame, work):
    study = frame.imbx.study("y")
    assert not work
    study.report()
    first = work.copy()
    study.attainable_kappa(by="plan"), study.kappa_bound(), study.suspect_labels()
    study.compare(predicted=(frame["x0"] > 1).to_numpy())
    assert work == first
    study.model(), study.model(recall=0.9)
    assert work["encode_split"] == 4 * 5 + 1  # four deals of five folds, and the model
    assert work["fit_learner"] - first["fit_learner"] <= first["fit_learner"] / 5
    study.feature_importance()
    assert work["encode_split"] == 4 * 5 + 1


@pytest.mark.parametrize("use", [attrgetter("bound"), methodcaller("to_dict"), pickle.dumps])
def test_a_comparison_leaves_its_bound_until_it_is_needed(frame, work, use):
    expected, changing = frame.imbx.kappa_bound("y"), frame.copy()
    n_estimates = work["_with_signal"]
    comparison = changing.imbx.compare("y", predicted=(frame["x0"] > 1).to_numpy())
    assert "Verdict" in str(comparison)
    assert work["_with_signal"] == n_estimates

    changing.loc[:, "x0"] = 0.0
    still_there = weakref.ref(changing)
    del changing
    gc.collect()
    assert still_there() is None
    use(comparison), use(comparison)
    assert work["_with_signal"] == n_estimates + 1
    assert_same(pickle.loads(pickle.dumps(comparison)).bound, expected)


def test_it_answers_for_the_frame_as_it_was(frame):
    y, who, names = frame.pop("y").to_numpy(copy=True), frame.pop("who").tolist(), ["x0", "plan"]
    expected = frame.imbx.attainable_kappa(y, groups=who, features=names)
    study = frame.imbx.study(y, groups=who, features=iter(names))
    frame.loc[:, "x0"], y[:], who[:] = 0.0, 0, [0] * len(who)
    first = study.attainable_kappa(by="plan")
    first.scores.iloc[:], first.learners.iloc[:] = 0, 0
    assert_same(study.attainable_kappa(), expected)


def test_a_failed_or_interrupted_call_leaves_it_usable(frame, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    study = frame.imbx.study("y")
    with pytest.raises(ImbxError, match="no column 'nope'"):
        study.compare(predicted="nope")
    with pytest.raises(ImbxError, match="too large"):
        study.kappa_bound(k=500)
    with monkeypatch.context() as patch:
        patch.setattr(fitting, "fit_learner", interrupt)
        with pytest.raises(KeyboardInterrupt):
            study.attainable_kappa()
    assert_same(study.attainable_kappa(), frame.imbx.attainable_kappa("y"))


def test_mistakes_show_when_it_is_made(frame):
    with pytest.raises(ImbxError, match="is not a class"):
        frame.imbx.study("y", positive=2)
    assert repr(frame.imbx.study("y", groups="who")) == "<Study of 'y': 320 rows, 3 features>"


def test_threads_share_one_fit(frame, work):
    study = frame.imbx.study("y")
    with ThreadPoolExecutor(3) as pool:
        kappas = list(pool.map(lambda _: study.attainable_kappa().kappa, range(3)))
    assert kappas == [frame.imbx.attainable_kappa("y").kappa] * 3
    assert work["encode_split"] == 2 * 4 * 5


def test_a_study_of_parquet_files(frame, tmp_path):
    """A call's own vectors are read after the sample, when Dask may cut the files elsewhere."""
    frame = frame.reset_index(drop=True)
    dd.from_pandas(frame, npartitions=8).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    found, expected = (f.imbx.study("y", max_rows=280) for f in (lazy, frame))
    assert_same(found.attainable_kappa(by="plan"), expected.attainable_kappa(by="plan"))
    assert_same(
        found.compare(predicted=lazy["x0"] > 1), expected.compare(predicted=frame["x0"] > 1)
    )
    applied = lazy.map_partitions(found.model().predict_proba).compute()
    assert applied == approx(expected.model().predict_proba(frame))


def test_each_learner_is_scored_alone(rng):
    """Only the spread differs, which a linear learner cannot see. The best ROC AUC is 0.844."""
    y = np.arange(2_000) % 2
    table = pd.DataFrame({"x": rng.normal(0, 1 + 3 * y)}).imbx.attainable_kappa(y).learners
    assert table["weight"].sum() == approx(1)
    assert table["roc_auc"].max() == approx(2 / np.pi * np.arctan(4), abs=0.02)
    assert table.loc["class means", ["kappa", "roc_auc", "weight"]].tolist() == approx(
        [0, 0.5, 0], abs=0.08
    )


def test_a_quotient_that_carries_the_figure_is_named(rng):
    y, income = rng.random(1_500) < 0.3, rng.lognormal(10, 2, 1_500)
    frame = pd.DataFrame({"income": income, "debt": income * np.exp(0.03 * rng.normal(2 * y))})
    report = frame.imbx.report(y)
    assert report.attainable.kappa == approx(gaussian_best_kappa(2, 0.3), abs=0.06)
    assert report.attainable.derived.iloc[0].tolist() == ["quotient", ("income", "debt")]
    assert "the quotient of 'income' and 'debt'" in report.summary
    assert "'income' and 'debt'" in " ".join(str(report.attainable).split())
    assert_frame_equal(from_dict(report.to_dict()).attainable.derived, report.attainable.derived)


def test_a_derived_feature_that_adds_little_is_listed_but_not_blamed(rng):
    frame = gaussians(rng, (1_500, 1_500), 4)
    is_even = rng.random(3_000) < np.where(frame["y"], 0.75, 0.25)
    frame["code"] = 2 * rng.integers(10, size=3_000) + is_even
    study = frame.assign(x0=frame["x0"].mask(rng.random(3_000) < 0.03)).imbx.study("y")
    assert ["codes", ("code",)] in study.attainable_kappa().derived.to_numpy().tolist()
    assert "derived" not in study.report().summary
