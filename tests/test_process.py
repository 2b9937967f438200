"""A call leaves warnings, thread limits and the start method as it found them."""

import _thread
import json
import multiprocessing
import re
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from tables import gaussians, of_counts
from threadpoolctl import threadpool_info, threadpool_limits

from pandas_imbx import ImbxWarning
from pandas_imbx._parallel import estimating


def process_state():
    return {
        "filters": list(warnings.filters),
        "showwarning": warnings.showwarning,
        "limits": {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()},
        "start method": multiprocessing.get_start_method(allow_none=True),
        "threads": set(threading.enumerate()),
        "floating point": np.geterr(),
    }


@pytest.fixture(autouse=True)
def _with_helper_threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.fixture
def frame(rng):
    """Also loads every library, and gives BLAS more than the one thread that a call would leave."""
    frame = gaussians(rng, (400, 200), 1, noise=3)
    frame[::10].imbx.attainable_kappa("y")
    with threadpool_limits(2):
        yield frame


@pytest.fixture
def ctrl_c():
    # A process started in the background inherits a handler that ignores Ctrl-C.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield _thread.interrupt_main
    signal.signal(signal.SIGINT, inherited)


def test_ctrl_c_in_the_middle_of_a_fit(frame, ctrl_c, monkeypatch):
    def interrupted_fit(*_):
        with warnings.catch_warnings(action="ignore"):  # as scikit-learn's own steps do
            ctrl_c()
            threading.Event().wait(0.2)

    before = process_state()
    monkeypatch.setattr(HistGradientBoostingClassifier, "fit", interrupted_fit)
    with pytest.raises(KeyboardInterrupt):
        frame.imbx.attainable_kappa("y", progress=True)
    assert process_state() == before
    with pytest.raises(ImbxWarning, match="max_ir"):  # The tests make warnings errors.
        of_counts(9, 1).imbx.check("y", max_ir=2, on_fail="warn")


def test_ctrl_c_abandons_the_waiting_tasks(ctrl_c):
    started = []

    def task():
        started.append(None)
        if len(started) == 5:
            ctrl_c()
        threading.Event().wait(0.01)

    with pytest.raises(KeyboardInterrupt), estimating("test", False) as run:
        run([task] * 2_000)
    assert len(started) < 2_000


def test_overlapping_calls(frame):
    before, frames = process_state(), [frame[::6], frame, frame[::2]]
    with ThreadPoolExecutor(3) as pool:
        kappas = list(pool.map(lambda f: f.imbx.attainable_kappa("y").kappa, frames))
    assert process_state() == before
    assert kappas[0] == frames[0].imbx.attainable_kappa("y").kappa


def test_libraries_have_one_thread_in_every_task(frame):
    def most_threads():
        threading.Event().wait(0.01)  # so that the helpers get some of the tasks
        return max(pool["num_threads"] for pool in threadpool_info())

    with estimating("test", False) as run:
        assert run([most_threads] * 8) == [1] * 8


def test_a_fresh_process_keeps_its_start_method_open():
    code = """
import json, multiprocessing, threading, numpy as np, pandas as pd, pandas_imbx
pd.DataFrame({"x": np.sin(range(60)), "y": [0, 1] * 30}).imbx.report("y", progress=True)
print(json.dumps([multiprocessing.get_start_method(allow_none=True), threading.active_count()]))
"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", code])) == [None, 1]


def test_nullable_columns_are_converted_on_one_thread_at_a_time(rng, monkeypatch):
    """pandas swaps the warning filters while it converts one."""
    convert, running, overlaps = pd.DataFrame.to_numpy, [], []

    def watched(*args, **kwargs):
        running.append(None)
        time.sleep(0.005)
        overlaps.append(len(running))
        running.pop()
        return convert(*args, **kwargs)

    frame = pd.DataFrame(rng.integers(9, size=(60_000, 20))).astype("Int64")
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(pd.DataFrame, "to_numpy", watched)
    frame.imbx.adjusted_ir(rng.random(60_000) < 0.1)
    assert len(overlaps) > 4
    assert max(overlaps) == 1


def test_the_users_settings_do_not_reach_a_report(rng, monkeypatch):
    class Log:
        def write(self, text): ...

    monkeypatch.setattr(sys, "stderr", Log())
    study = gaussians(rng, (60, 40), 2).rename_axis("probability").imbx.study("y")
    assert study.suspect_labels()["probability"].is_monotonic_increasing
    page = study.report().to_html()
    with matplotlib.rc_context({"text.color": "white", "text.usetex": True}):
        assert study.report().to_html() == page
        assert matplotlib.rcParams["text.usetex"]
    ids = re.findall(r' id="([^"]*)"', page)
    assert len(set(ids)) == len(ids) > 20
    assert set(re.findall(r'href="#([^"]*)"', page)) <= set(ids)


def test_no_lock_is_held_while_the_users_code_or_a_dask_graph_runs(frame):
    """Each waits for another thread, which asks the same study for a fit of its own."""
    import dask.dataframe as dd

    import pandas_imbx.dask  # noqa: F401

    studies, in_time = [], []

    def wait_for_another_thread():
        if studies:
            other = threading.Thread(target=studies.pop().kappa_bound, daemon=True)
            other.start()
            other.join(60)
            in_time.append(not other.is_alive())

    class Waiting(LogisticRegression):
        def fit(self, X, y):
            wait_for_another_thread()
            return super().fit(X, y)

    frame = frame[::5]
    studies.append(frame.imbx.study("y"))
    studies[0].compare_models({"waiting": Waiting()})
    studies.append(frame.imbx.study("y", learners={"waiting": Waiting()}))
    studies[0].attainable_kappa()
    lazy = dd.from_pandas(frame, npartitions=1)
    lazy = lazy.map_partitions(lambda part: wait_for_another_thread() or part, meta=frame[:0])
    studies.append(lazy.imbx.study("y"))
    studies[0].attainable_kappa()
    assert in_time == [True] * 3


def test_predict_takes_no_turn(frame):
    model = frame[::5].imbx.study("y").model()
    with ThreadPoolExecutor(1) as pool, estimating("test", False):
        assert len(pool.submit(model.predict, frame).result(60)) == len(frame)
