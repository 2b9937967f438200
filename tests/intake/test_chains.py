"""The accessor in the middle of a method chain."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy import stats

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import BlendClassifier, ImbxError, ImbxWarning


@pytest.fixture
def frame(rng):
    score = rng.normal(size=400)
    status = np.where(score > 1, "lost", rng.choice(["new", "old"], 400))
    columns = {"a": rng.normal(score), "b": rng.normal(size=400), "w": rng.uniform(1, 2, 400)}
    return pd.DataFrame(columns | {"score": score, "status": status, "y": score > 1})


@pytest.fixture(params=["pandas", "dask"])
def held(request):
    """On Dask, most partitions have only one class."""
    if request.param == "pandas":
        return lambda frame: frame
    return lambda frame: dd.from_pandas(
        frame.sort_values(frame.columns[-1]).reset_index(drop=True), 4
    )


@pytest.fixture(params=["lambda", "pd.col"])
def expression(request):
    """Turns a function of a column getter into what a chain would pass."""
    if request.param == "lambda":
        return lambda make: lambda frame: make(frame.__getitem__)
    if not hasattr(pd, "col"):
        pytest.skip("pd.col came with pandas 3")
    return lambda make: make(pd.col)


def test_a_function_means_what_its_series_would(frame, held, expression):
    makers = {
        "by": lambda col: col("b") > col("b").mean(),
        "weights": lambda col: 2 * col("w"),
        "groups": lambda col: col("w") // 0.01,
        "adjust_for": lambda col: col("b") ** 2,
    }
    expected = frame.imbx.metrics("y", **{k: make(frame.__getitem__) for k, make in makers.items()})
    options = {name: expression(make) for name, make in makers.items()}
    assert_frame_equal(
        held(frame).imbx.metrics(expression(lambda col: col("y")), **options), expected
    )


def test_a_study_evaluates_a_function_once(frame, expression):
    calls = []
    frame = frame[["a", "b", "y"]]
    study = frame.imbx.study(
        expression(lambda col: col("y")), groups=lambda f: calls.append(1) or f.index // 2
    )
    guess = expression(lambda col: (col("a") > 1).to_numpy())
    found = study.compare(predicted=guess, by=[expression(lambda col: col("b") > 0)])
    assert found.kappa == approx(study.compare(predicted=(frame["a"] > 1).to_numpy()).kappa)
    assert calls == [1]


def test_a_function_cannot_add_a_column_to_the_frame(frame):
    def careless(own):
        own["label"] = own["y"]
        return own["label"]

    frame.imbx.imbalance_ratio(careless)
    assert "label" not in frame


def test_a_column_whose_label_is_callable_is_still_a_name(frame):
    assert frame.rename(columns={"y": len}).imbx.imbalance_ratio(len) == frame.imbx.imbalance_ratio(
        "y"
    )


@pytest.mark.parametrize(
    ("source", "make"),
    [
        ("y", lambda f: f["y"]),
        ("y", lambda f: 5 - 2 * f["y"]),
        ("score", lambda f: f["score"] > 1),
        ("score", lambda f: (f["score"] > -1).astype(int) + (f["score"] > 0.5)),
        ("status", lambda f: f["status"] == "lost"),
        ("status", lambda f: f["status"].str.upper()),
    ],
)
def test_the_source_of_a_target_is_left_out_under_any_name(frame, held, source, make):
    frame = held(frame[["a", "b", source]])
    with pytest.warns(ImbxWarning, match=f"made from '{source}'"):
        found = frame.imbx.feature_tests(make(frame).rename("label"))
    assert found.index.tolist() == ["a", "b"]
    assert source in frame.imbx.feature_tests(make(frame).rename("label"), include=source).index


def test_the_label_is_found_after_agg_and_among_numbered_columns(frame):
    users = frame.groupby(np.arange(400) // 2).agg({"a": ["mean", "max"], "y": ["max"]})
    with pytest.warns(ImbxWarning, match=r"made from \('y', 'max'\)"):
        assert len(users.imbx.feature_tests(users["y"]["max"])) == 2
    numbered = frame[["score", "a"]].set_axis([0, 1], axis=1)[:20]
    with pytest.warns(ImbxWarning, match="made from 0"):
        assert numbered.imbx.feature_tests(numbered[0] > 0).index.tolist() == [1]
    assert len(numbered.imbx.feature_tests(pd.Series(np.arange(20) % 2, name=0))) == 2


def test_a_column_that_merely_tells_the_classes_apart_is_kept(rng, held):
    y = np.arange(200) < 80
    frame = pd.DataFrame({"subject": [f"S{n}" for n in np.arange(200) // 20], "y": y})
    frame = held(
        frame.assign(far=rng.normal(9 * y), lab=np.where(y, "done", None))[
            ["subject", "far", "lab", "y"]
        ]
    )
    found = frame.drop(columns="y").imbx.feature_tests(frame["y"], split="random")
    assert found["discriminative"].tolist() == [True] * 3


def test_a_classifier_learns_from_every_column_that_it_is_given(frame):
    model = BlendClassifier().fit(frame[["score", "b"]], frame["y"].to_numpy())
    assert model.predict(pd.DataFrame({"score": [0.5, 1.5], "b": 0})).tolist() == [False, True]


def test_index_levels_are_matched_by_name(rng):
    index = pd.MultiIndex.from_product([range(12), range(12)], names=["row", "column"])
    y = pd.Series(rng.random(144) < 0.3, index)
    plots = pd.DataFrame({"moisture": rng.normal(y)}, index)
    for labels in (y.swaplevel(), y.swaplevel().sort_index()):
        r = plots.imbx.feature_tests(labels)["r"].item()
        assert r == approx(stats.pearsonr(plots["moisture"], 1.0 * y)[0])
    with pytest.raises(ImbxError, match="levels 'column' and 'field'"):
        plots.imbx.feature_tests(y.rename_axis(["column", "field"]))


@pytest.mark.parametrize("dtype", ["float64", "float32", "Float32"])
@pytest.mark.parametrize("options", [{}, {"time": lambda f: f.index}], ids=["plain", "time"])
def test_a_column_that_varies_by_rounding_alone_is_constant(frame, dtype, options):
    net = np.where(frame["y"], 19.99, 10.0).astype(dtype.lower())
    rate = (net * net.dtype.type(1.2) - net) / net
    assert 0 < np.ptp(rate) < 1e-6
    small = (1 + 1e-4 * frame["a"]).astype(dtype)
    frame = frame[["b", "y"]].assign(rate=pd.array(rate, dtype), small=small)
    found = frame.imbx.feature_tests("y", **options)
    assert (found["skipped"]["rate"], found["discriminative"]["small"]) == ("constant", True)
    assert "rate" not in frame.imbx.kappa_bound("y", **options).features
