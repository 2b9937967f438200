"""The calls that compare_commits.py times. Each line of input names one, and gets its cost."""

import contextlib
import gc
import io
import json
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import pandas as pd
from public_calls import customers, lazily, numbers, visits

from pandas_imbx._command import main

_SHORTEST_RUN = 0.5  # seconds; a quicker call is repeated, and its best time counts


def floats(n_rows: int, n_columns: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    y = rng.random(n_rows) < 0.1
    x = rng.normal(size=(n_columns, n_rows))
    x[:5] += 0.7 * y
    return pd.DataFrame(x.T, copy=False).add_prefix("x").assign(y=y)


def positive(n_rows: int, n_columns: int) -> pd.DataFrame:
    frame = floats(n_rows, n_columns)
    return frame.drop(columns="y").abs().assign(y=frame["y"])


def reading_a_file() -> Callable[[], object]:
    folder = tempfile.TemporaryDirectory()
    frame = floats(10**6, 4).round(4).assign(age=np.arange(10**6) % 60, town="Tromsø")
    frame.to_csv(f"{folder.name}/table.csv", index=False)

    def run() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            assert main(["profile", f"{folder.name}/table.csv", "--target", "y"]) == 0

    return run


def with_integers() -> pd.DataFrame:
    """Twenty columns of integers that are no keys, half of which follow the label."""
    frame, rng = floats(10**6, 100), np.random.default_rng(1)
    tops = np.geomspace(5, 10**5, 20).astype(int)
    counts = [
        rng.integers(top, size=10**6) + j % 2 * top // 4 * frame["y"] for j, top in enumerate(tops)
    ]
    return frame.assign(**{f"n{j}": column for j, column in enumerate(counts)})


def checking(make_baseline: Callable[[pd.DataFrame], object]) -> Callable[[], object]:
    baseline = make_baseline(customers(0, 5_000))
    return partial(customers(1, 50_000).imbx.check, "y", baseline=baseline, on_fail="warn")


def predicting(n_rows: int) -> Callable[[], object]:
    return partial(customers(0).imbx.study("y").model().predict_proba, customers(1, n_rows))


def comparing() -> Callable[[], object]:
    test = customers(1, 3_000)
    guess = np.where(test["visits"] > 3, "left", "stayed")
    return partial(test.imbx.compare, "y", predicted=guess, train=customers(0, 3_000))


def checking_wide() -> Callable[[], object]:
    frame = floats(1_000, 2_000)
    return partial(frame.imbx.check, "y", baseline=frame.imbx.profile("y"))


#: Each entry makes its table, and returns the call.
CALLS: dict[str, Callable[[], Callable[[], object]]] = {
    "adjusted_ir, 600 x 5": lambda: partial(numbers(0).imbx.adjusted_ir, "y"),
    "adjusted_ir, 1M x 100": lambda: partial(floats(10**6, 100).imbx.adjusted_ir, "y"),
    "adjusted_ir, 1k x 20k": lambda: partial(floats(1_000, 20_000).imbx.adjusted_ir, "y"),
    "adjusted_ir, 1M, positive": lambda: partial(positive(10**6, 100).imbx.adjusted_ir, "y"),
    "adjusted_ir, 20k, positive": lambda: partial(positive(1_000, 20_000).imbx.adjusted_ir, "y"),
    "imbx profile, 1M rows": reading_a_file,
    "adjusted_ir, 1M, integers": lambda: partial(with_integers().imbx.adjusted_ir, "y"),
    "adjusted_ir, 100k mixed": lambda: partial(customers(0, 10**5).imbx.adjusted_ir, "y"),
    "adjusted_ir on Dask": lambda: partial(lazily(floats(10**5, 50)).imbx.adjusted_ir, "y"),
    "feature_tests, covariates": lambda: partial(
        floats(10**5, 50).imbx.feature_tests, "y", adjust_for=["x0", "x9"]
    ),
    "kappa_bound, 100k x 30": lambda: partial(floats(10**5, 30).imbx.kappa_bound, "y"),
    "kappa_bound, 300 x 3k": lambda: partial(floats(300, 3_000).imbx.kappa_bound, "y"),
    "report, 300 mixed": lambda: partial(customers(0, 300).imbx.report, "y"),
    "report, 300 x 60": lambda: partial(floats(300, 60).imbx.report, "y"),
    "report, 300 x 3k": lambda: partial(floats(300, 3_000).imbx.report, "y"),
    "report, 3k mixed": lambda: partial(customers(0, 3_000).imbx.report, "y"),
    "report, a key to find": lambda: partial(visits().imbx.report, "y"),
    "compare with train": comparing,
    "profile, 100k mixed": lambda: partial(customers(0, 10**5).imbx.profile, "y"),
    "profile, 1k x 2k": lambda: partial(floats(1_000, 2_000).imbx.profile, "y"),
    "check against a profile": partial(checking, lambda frame: frame.imbx.profile("y")),
    "check against a report": partial(checking, lambda frame: frame.imbx.report("y")),
    "check against a model": partial(checking, lambda frame: frame.imbx.study("y").model()),
    "check, 1k x 2k": checking_wide,
    "predict, one row": partial(predicting, 1),
    "predict, 50k rows": partial(predicting, 50_000),
}


@lru_cache(maxsize=1)
def prepared(name: str) -> Callable[[], object]:
    call = CALLS[name]()
    call()  # Imports and first allocations are not part of its cost.
    return call


def seconds(call: Callable[[], object]) -> float:
    gc.collect()
    times: list[float] = []
    while sum(times) < _SHORTEST_RUN:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_bytes(call: Callable[[], object]) -> int:
    gc.collect()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(list(CALLS)), flush=True)
    for line in sys.stdin:
        measure, name = json.loads(line)
        print({"seconds": seconds, "bytes": peak_bytes}[measure](prepared(name)), flush=True)
