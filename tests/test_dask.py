import warnings
from collections import Counter

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal, assert_series_equal
from pytest import approx
from tables import gaussians

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import CheckError, ImbxError, ImbxWarning


def partitioned(parts, read=lambda part: part):
    return dd.from_delayed(
        [dask.delayed(read)(p) for p in parts], meta=parts[-1], verify_meta=False
    )


@pytest.fixture
def frames(mixed):
    """Empty and one-class partitions, each with its own categories."""
    frame = mixed.sort_values(["y", "region"], ignore_index=True)
    frame["large"] = frame["visits"] + 2**60
    frame["digits"] = frame["visits"].astype(str)
    parts = [frame[a:b] for a, b in [(0, 0), (0, 1), (1, 90), (90, 90), (90, 350), (350, 400)]]
    parts = [part.astype({"region": "category", "y": "category"}) for part in parts]
    return frame, partitioned(parts)


def assert_same_report(found, expected):
    assert_frame_equal(found.feature_tests, expected.feature_tests)
    assert_frame_equal(found.classes, expected.classes)
    assert found.bound.kappa == approx(expected.bound.kappa)
    assert found.attainable.kappa == approx(expected.attainable.kappa)
    assert found.notes == expected.notes


def test_exact_calls_equal_pandas(frames):
    frame, lazy = frames
    options = {"correction": "fdr_bh", "skew_adjust": True}
    assert_frame_equal(*(f.imbx.feature_tests("y", **options) for f in frames))
    assert_series_equal(*(f.imbx.metrics(f["y"]) for f in frames))
    assert_frame_equal(*(f.imbx.metrics("y", by=["region", "sex"]) for f in frames))
    assert_frame_equal(*(f.imbx.metrics("y", by=f["visits"] // 4) for f in frames))
    for call in ("imbalance_ratio", "adjusted_ir", "imbalance_degree", "lrid"):
        assert getattr(lazy.imbx, call)("y") == approx(getattr(frame.imbx, call)("y"))
    assert list(lazy.imbx.select_discriminative("y")) == list(frame.imbx.select_discriminative("y"))
    assert lazy.imbx.check("y", min_discriminative=2) is lazy
    with pytest.raises(CheckError, match="max_ir"):
        lazy.imbx.check("y", max_ir=1)


def test_the_sample_is_the_one_that_pandas_draws(frames):
    reports = [f.imbx.report("y", max_rows=250, groups="joined") for f in frames]
    assert_same_report(*reports)
    assert reports[1].bound.n_rows_used == 250


def test_compare_counts_every_row(rng):
    frame = gaussians(rng, (900, 100), 2).assign(
        guess=lambda f: f.x0 > 1, unit=np.arange(1000) // 2
    )
    found, expected = (
        f.imbx.compare("y", predicted="guess", groups="unit", max_rows=300).to_dict()
        for f in (dd.from_pandas(frame, npartitions=11), frame)
    )
    assert found == expected


def test_rules_about_whole_columns_see_every_partition(rng):
    rows = np.arange(400)
    frame = gaussians(rng, (300, 100), 1).assign(
        counter=rows,
        restarts=rows % 100,
        name=[f"n{row}" for row in rows],
        recurs=[f"n{row % 100}" for row in rows],
        late=[*map(str, rows[1:] % 7), "?"],
    )
    outcomes = []
    for f in (frame, dd.from_pandas(frame, npartitions=4)):
        with pytest.warns(ImbxWarning) as caught:
            skipped = f.imbx.feature_tests("y")["skipped"].dropna().index.tolist()
        outcomes.append((skipped, [str(warning.message) for warning in caught]))
    assert outcomes[0] == outcomes[1]
    assert outcomes[0][0] == ["counter", "name"]
    assert "'late' ('?' taken for missing, in 1 cell)" in outcomes[0][1][1]


@pytest.mark.parametrize(
    ("call", "reads"), [("imbalance_ratio", 1), ("metrics", 3), ("report", 3), ("profile", 2)]
)
def test_how_often_the_source_is_read(mixed, call, reads):
    seen = []
    lazy = partitioned([mixed[:200], mixed[200:]], lambda p: seen.append(p.index[0]) or p)
    seen.clear()
    getattr(lazy.imbx, call)("y")
    assert Counter(seen) == {0: reads, 200: reads}


def test_what_cannot_be_done_is_named(mixed):
    with pytest.raises(ImbxError, match="column name or a Dask Series"):
        dd.from_pandas(mixed, npartitions=2).imbx.metrics(mixed["y"].to_numpy())
    restarting = [partitioned([mixed[:n], mixed[n:].reset_index(drop=True)]) for n in (100, 200)]
    for other in (restarting[1], partitioned([mixed])):
        with pytest.raises(ImbxError, match="same partitions"):
            restarting[0].drop(columns="y").imbx.metrics(other["y"])
    sizes = iter(range(200, 400))
    with pytest.raises(ImbxError, match="persist"):
        partitioned([mixed], lambda part: part[: next(sizes)]).imbx.metrics("y")
    parts = [mixed.assign(x=pd.Categorical([level] * 400, ordered=True)) for level in "ab"]
    with pytest.raises(ImbxError, match="no one order"):
        partitioned(parts).imbx.metrics("y")


def test_a_derived_series_on_parquet(mixed, tmp_path):
    dd.from_pandas(mixed, npartitions=12).to_parquet(tmp_path)
    found, expected = (
        f.imbx.metrics((f["y"] == "yes").rename("churn"), by=f["visits"] > 2, features="size")
        for f in (dd.read_parquet(tmp_path), mixed)
    )
    assert_frame_equal(found, expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda f: f.imbx.kappa_bound("y", groups=f.g // 4, exclude="g"),
        lambda f: f.imbx.kappa_bound("y", groups=f.g // 4, features=["x0"]),
        lambda f: f.imbx.kappa_bound("y", time=f.index, exclude="g"),
        lambda f: f.imbx.kappa_bound("y", time=f.g * 2, groups=f.index),
        lambda f: f.imbx.compare("y", predicted=f.x0 > 1, probabilities=f.g / 400, exclude="g"),
    ],
)
def test_every_role_takes_a_derived_series_or_the_index_of_parquet(call, rng, tmp_path):
    """Dask joins small files when few of their columns are read, and not when all are."""
    frame = gaussians(rng, (150, 50), 2, noise=5).sample(frac=1, random_state=0)
    frame = frame.assign(g=range(200)).set_axis(pd.date_range("2020", periods=200, name="day"))
    dd.from_pandas(frame, npartitions=8).to_parquet(tmp_path)
    found, expected = call(dd.read_parquet(tmp_path)), call(frame)
    assert found.kappa == approx(expected.kappa)
    assert found.notes == expected.notes


@pytest.mark.scripts
def test_parquet_on_a_cluster(mixed, tmp_path):
    dd.from_pandas(mixed, npartitions=12).to_parquet(tmp_path)
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "host": "127.0.0.1"}
    # Even without a dashboard the scheduler serves HTTP, by default on a port that may be taken.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    expected = mixed.imbx.report("y", max_rows=300), mixed.imbx.feature_tests("y")
    with (
        warnings.catch_warnings(action="ignore", category=ResourceWarning),
        LocalCluster(dashboard_address=None, scheduler_kwargs=scheduler, **options) as cluster,
        Client(cluster),
    ):
        lazy = dd.read_parquet(tmp_path)
        assert_same_report(lazy.imbx.report("y", max_rows=300), expected[0])
        assert_frame_equal(lazy.imbx.feature_tests("y"), expected[1])


def test_a_models_output_is_left_out_under_any_name(rng):
    frame = gaussians(rng, (300, 100), 2).assign(guess=lambda f: f.y, p=lambda f: 0.2 + f.y / 2)
    found, expected = (
        f.imbx.compare(
            "y",
            predicted=f["guess"].rename("other"),
            probabilities=f[["p"]].assign(q=1 - f["p"]).rename(columns={"p": "1", "q": "0"}),
            train=f,
        )
        for f in (dd.from_pandas(frame, npartitions=3), frame)
    )
    assert found.bound.features == ("x0",)
    assert found.to_dict() == expected.to_dict()


def test_a_pass_sends_its_plan_once_and_never_the_sample():
    """A worker unpickles each task apart, so what they all carry fills its memory."""
    max_rows, heavy_by_pass = 5_000, []
    size_of_positions = 8 * max_rows

    def read(seed):
        return gaussians(np.random.default_rng(seed), (1_995, 5), 2)

    def weigh(graph, keys, **options):
        tasks = dict(graph.__dask_graph__() if hasattr(graph, "__dask_graph__") else graph)
        sizes = [len(cloudpickle.dumps(task)) for task in tasks.values()]
        heavy_by_pass.append([size for size in sizes if size > size_of_positions / 2])
        return dask.get(graph, keys, **options)

    lazy = dd.from_map(read, range(20))
    with dask.config.set(scheduler=weigh):
        lazy.imbx.kappa_bound("y", max_rows=max_rows)
    assert [len(sizes) for sizes in heavy_by_pass] == [0, 0, 1, 1]
    assert max(sum(sizes) for sizes in heavy_by_pass) < 2 * size_of_positions


def test_the_advice_for_row_order_and_for_applying_a_model_works(rng):
    x = rng.normal(size=400)
    frame = pd.DataFrame({"x": x.round(2).astype(str), "y": x + rng.normal(size=400) > 0})
    ddf = dd.from_pandas(frame, npartitions=3)
    with pytest.raises(ImbxError, match=r"time=ddf.assign\(row=1\)\['row'\].cumsum\(\)"):
        ddf.imbx.study("y", time=np.arange(400))
    model = ddf.imbx.study("y", time=ddf.assign(row=1)["row"].cumsum()).model()
    flags = ddf.map_partitions(model.predict, meta=model.classes_[:0]).compute()
    assert (flags == frame.imbx.study("y", time=np.arange(400)).model().predict(frame)).all()
