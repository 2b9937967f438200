"""Times the calls beside what a user would run instead. Every figure is a ratio within one run."""

import argparse
import timeit
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from accuracy import plain_knn
from scipy.stats import chi2_contingency
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import f_classif, r_regression
from sklearn.model_selection import cross_val_predict

from pandas_imbx import ImbxWarning

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "parts", nargs="*", help="any of peers, options, described, study, frames, growth"
)
parser.add_argument("--quick", action="store_true", help="tiny tables, to see that it runs")
ARGS = parser.parse_args()


def make(
    rows: int, columns: int, classes: int = 2, levels: int = 0, groups: int = 0
) -> pd.DataFrame:
    """Normal columns, of which five carry signal. Of two classes, the rarer has a tenth."""
    if ARGS.quick:
        rows, columns = max(rows // 500, 20 * classes, 100), max(columns // 200, 5)
    rng = np.random.default_rng(0)
    y = np.arange(rows) % (10 if classes == 2 else classes)
    y = rng.permutation(np.minimum(y, classes - 1))
    x = rng.normal(size=(columns, rows))
    x[:5] += rng.normal(scale=0.7, size=(5, classes))[:, y]
    frame = pd.DataFrame(x.T, copy=False).add_prefix("x").assign(y=y)
    if levels:
        frame["level"] = "level " + pd.Series(rng.integers(0, min(levels, rows // 4), rows)).astype(
            str
        )
    return frame.assign(segment=rng.integers(0, groups, rows)) if groups else frame


def seconds(call: Callable[[], object], repeats: int = 5) -> float:
    return min(timeit.repeat(call, number=1, repeat=1 if ARGS.quick else repeats))


def peak_bytes(call: Callable[[], object]) -> int:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def ours(call: str, frame: pd.DataFrame) -> Callable[[], object]:
    by = {"by": "segment"} if "segment" in frame else {}
    return partial(getattr(frame.imbx, call), "y", **by)


def theirs(function: Callable, frame: pd.DataFrame) -> Callable[[], object]:
    return lambda: function(frame.drop(columns="y"), frame["y"])


def peers() -> None:
    def beside(title: str, own: float, peer: str, other: float) -> None:
        print(f"{title}: {own:.3f} s, {other / own:.1f} times as fast as {peer}")

    for shape in [(1_000_000, 100), (1_000, 20_000)]:
        frame = make(*shape)
        own, title = seconds(ours("adjusted_ir", frame)), f"adjusted_ir on {shape}"
        for peer in (f_classif, r_regression):
            beside(title, own, peer.__name__, seconds(theirs(peer, frame)))
        share = peak_bytes(ours("adjusted_ir", frame)) / frame.memory_usage().sum()
        print(f"{title}: extra memory {share:.1%} of the frame")

    small, medium, large = (make(rows, 30) for rows in (5_000, 100_000, 1_000_000))
    bound = [seconds(ours("kappa_bound", frame), 2) for frame in (medium, large)]
    plain = seconds(partial(plain_knn, medium.astype({"y": bool})), 1)
    beside("kappa_bound on 100k x 30", bound[0], "plain kNN", plain)
    print(f"kappa_bound on ten times the rows: {bound[1] / bound[0]:.2f} times the time")
    for call, frame, model in [
        ("attainable_kappa", large, HistGradientBoostingClassifier(random_state=0)),
        ("report", small, RandomForestClassifier(random_state=0)),
    ]:
        other = seconds(theirs(partial(cross_val_predict, model), frame), 1)
        peer = f"cross-validating {type(model).__name__}"
        beside(f"{call} on {frame.shape}", seconds(ours(call, frame), 2), peer, other)


def options() -> None:
    tall = make(1_000_000, 100)
    weights = np.random.default_rng(0).lognormal(size=len(tall))
    for frame in (tall, make(1_000, 20_000)):
        call = ours("adjusted_ir", frame)
        ratio = seconds(partial(call, weights=weights[: len(frame)])) / seconds(call)
        print(f"adjusted_ir on {frame.shape}, with weights over without: {ratio:.1f}")
    cells = pd.DataFrame({"sign": list("aabb"), "y": [0, 1, 0, 1]})
    for size in [100] if ARGS.quick else [10**4, 10**9]:
        call = partial(cells.imbx.report, "y", counts=size * np.array([7, 1, 1, 1]))
        megabytes = peak_bytes(call) / 1e6
        spent = f"{seconds(call, 1):.1f} s, {megabytes:.0f} MB"
        print(f"report on four rows that count {10 * size:,}: {spent}")

    by_segment = ours("metrics", make(100_000, 20, groups=100))
    holm = seconds(partial(by_segment, correction="holm"))
    holm_sidak = seconds(partial(by_segment, correction="holm-sidak"))
    print(f"metrics by 100 groups, holm over holm-sidak: {holm / holm_sidak:.1f}")


def described() -> None:
    """The feature tests, told about groups, time or covariates."""

    def calls(frame: pd.DataFrame, group_size: int = 10) -> dict[str, Callable[[], object]]:
        call, rows = ours("adjusted_ir", frame), np.arange(len(frame))
        shuffled = np.random.default_rng(0).permutation(rows)
        return {
            "groups": partial(call, groups=rows // group_size),
            "groups, shuffled": partial(call, groups=shuffled // group_size),
            "three covariates": partial(call, adjust_for=["x0", "x3", "x4"]),
            "time": partial(call, time=rows),
        }

    for shape in [(1_000, 20_000), (1_000_000, 100)]:
        frame = make(*shape)
        plain = seconds(ours("adjusted_ir", frame), 15)
        paper = seconds(partial(ours("adjusted_ir", frame), skew_adjust=False), 15)
        print(f"adjusted_ir on {shape}: {plain:.3f} s, {plain / paper:.2f} times skew_adjust=False")
        times = {name: seconds(call) for name, call in calls(frame).items()}
        print("  times that, with", {name: round(own / plain, 1) for name, own in times.items()})
    fewer_rows = {name: seconds(call) for name, call in calls(make(100_000, 100)).items()}
    print("  over a tenth of the rows", {k: round(times[k] / v, 1) for k, v in fewer_rows.items()})
    fewer_groups = seconds(calls(frame, 10 if ARGS.quick else 100)["groups"])
    print(f"  over a tenth of the groups {times['groups'] / fewer_groups:.1f}")


def study() -> None:
    """Each question is asked once, in this order, of one study."""
    for rows in (5_000, 1_000_000):
        frame = make(rows, 30)
        asked, guess = frame.imbx.study("y"), (frame["x0"] > 1).to_numpy().astype(int)
        first = seconds(asked.attainable_kappa, 1)
        later = {
            "suspect_labels": asked.suspect_labels,
            "compare": partial(asked.compare, predicted=guess),
            "model": asked.model,
        }
        shares = ", ".join(f"{name} {seconds(call, 1) / first:.2f}" for name, call in later.items())
        print(f"A study of {frame.shape}: attainable_kappa {first:.1f} s; times that, {shares}")

    small, models = make(5_000, 30), {"trees": HistGradientBoostingClassifier(random_state=0)}
    known = small.imbx.study("y")
    known.attainable_kappa()
    plain = seconds(theirs(partial(cross_val_predict, models["trees"]), small), 3)
    ratio = seconds(partial(known.compare_models, models), 3) / plain
    print(f"compare_models over cross-validating the same model: {ratio:.2f}")

    model = asked.model()
    for part in (frame[: len(frame) // 10], frame):
        extra = peak_bytes(partial(model.predict_proba, part)) - 16 * len(part)
        print(f"predict_proba on {len(part):,} rows: {extra / 1e6:.0f} MB beyond its answer")


def by_hand(x: pd.DataFrame, y: pd.Series) -> list:
    return [chi2_contingency(pd.crosstab(x[column], y)) for column in x]


def frames() -> None:
    forms = {
        "one block": lambda x: x,
        "a block for each column": lambda x: pd.concat([x[c].copy() for c in x], axis=1),
        "float32": lambda x: x.astype("float32"),
        "10% missing": lambda x: x.mask(np.random.default_rng(0).random(x.shape) < 0.1),
        "Arrow floats": lambda x: x.astype("double[pyarrow]"),
        "small integers": lambda x: x.round().astype("int64"),
        "Arrow strings": lambda x: (
            x.round().astype("int64[pyarrow]").astype("string[pyarrow]") + " level"
        ),
    }
    cases = [
        ("adjusted_ir", (200_000, 100)),
        ("adjusted_ir", (1_000, 2_000)),
        ("report", (5_000, 30)),
    ]
    table = {}
    for call, shape in cases:
        x = make(*shape)
        y = x.pop("y")
        times = {
            name: seconds(ours(call, pd.concat([form(x), y], axis=1)), 1 if call == "report" else 3)
            for name, form in forms.items()
        }
        if call == "adjusted_ir":
            text = forms["Arrow strings"](x)
            times["the same by crosstab and scipy"] = seconds(partial(by_hand, text, y), 1)
        table[f"{call} {shape}"] = pd.Series(times)
    print("Seconds", pd.concat(table, axis=1).round(3).to_string(), sep="\n")


def growth() -> None:
    sizes = {
        "columns, 200 to 2,000": lambda times: make(2_000, 200 * times),
        "classes, 5 to 50": lambda times: make(10_000, 20, classes=5 * times),
        "levels, 500 to 5,000": lambda times: make(20_000, 5, levels=500 * times),
    }
    cases = [
        (size, call) for size in sizes for call in ("metrics", "kappa_bound", "attainable_kappa")
    ]
    sizes["by groups, 100 to 1,000"] = lambda times: make(100_000, 20, groups=100 * times)
    cases.append(("by groups, 100 to 1,000", "metrics"))
    for size, call in cases[::4] if ARGS.quick else cases:
        calls = [ours(call, sizes[size](times)) for times in (1, 2 if ARGS.quick else 10)]
        times = [seconds(run, 3 if call == "metrics" else 1) for run in calls]
        memory = [peak_bytes(run) for run in calls]
        print(
            f"{size}, {call}: {times[1]:.2f} s, {times[1] / times[0]:.1f} times the time, "
            f"{memory[1] / memory[0]:.1f} times the memory"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ImbxWarning)
    parts = {part.__name__: part for part in (peers, options, described, study, frames, growth)}
    make(200, 5).imbx.report("y")  # Loads the libraries, so that no timing pays for it.
    for part in ARGS.parts or parts:
        parts[part]()
