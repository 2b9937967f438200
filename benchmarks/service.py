"""Measures the model in service: whether its threshold holds on new rows, and its speed."""

import argparse
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import timeit
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import real_tables
from joblib import Parallel, delayed
from problems import HELD_OUT
from scipy import special

import pandas_imbx

ASKED = {"flagged": 0.1, "recall": 0.8}
NEW_ROWS = 200_000  # so many that their own noise is small beside the narrowest interval


def reviews(n_rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Fifteen words of 800, each of which says a little."""
    frequencies = 1 / np.arange(2, 802)
    frequencies /= frequencies.sum()
    effects = np.random.default_rng(1).normal(0, 0.25, 800)
    words = rng.choice(800, (n_rows, 15), p=frequencies)
    log_odds = effects[words].sum(axis=1) - 15 * frequencies @ effects - 1.7
    texts = [" ".join(f"word{number}" for number in row) for row in words]
    return pd.DataFrame({"review": texts, "y": rng.random(n_rows) < special.expit(log_odds)})


def branches(n_rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """One column of 300 levels."""
    effects = np.random.default_rng(2).normal(0, 1.3, 300)
    codes = rng.integers(300, size=n_rows)
    names = [f"branch {code}" for code in codes]
    return pd.DataFrame(
        {"branch": names, "y": rng.random(n_rows) < special.expit(effects[codes] - 2)}
    )


def make(name: str, n_rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng([seed, n_rows])
    if name in HELD_OUT:
        return HELD_OUT[name].table(n_rows, 0.15, rng).sample(frac=1, random_state=seed)
    return {"weak text": reviews, "300 levels": branches}[name](n_rows, rng)


def promise(name: str, n_rows: int, seed: int) -> list[dict]:
    study = pandas_imbx.ImbxAccessor(make(name, n_rows, seed)).study("y", progress=False)
    new = make(name, NEW_ROWS, seed)
    lines = []
    for figure, value in ASKED.items():
        with warnings.catch_warnings(record=True, action="always") as said:
            model = study.model(**{figure: value})
        flags = model.predict(new)
        reached = flags.mean() if figure == "flagged" else flags[new["y"]].mean()
        stated = study.attainable_kappa().operating_point(**{figure: value}).loc[figure]
        warned = any("out of reach" in str(warning.message) for warning in said)
        lines.append(
            {
                "kind": "numbers and codes" if name in HELD_OUT else name,
                "rows": n_rows,
                "figure": figure,
                "error": abs(reached - value),
                "width": stated["high"] - stated["low"],
                "holds or warns": warned or stated["low"] <= reached <= stated["high"],
                "warns": warned,
            }
        )
    return lines


def threshold(quick: bool) -> None:
    cases = [*product(HELD_OUT, [1_000], range(6)), *product(HELD_OUT, [10_000], range(2))]
    cases += product(["weak text", "300 levels"], [1_000], range(40))
    if quick:
        cases = [("300 levels", 600, 0)]
    outcomes = Parallel(-1)(delayed(promise)(*case) for case in cases)
    table = pd.DataFrame([line for lines in outcomes for line in lines])
    print(table.groupby(["kind", "rows", "figure"]).mean().round(3).to_string())
    print(f"Of {len(table)} models, {table['holds or warns'].mean():.0%} hold or warn")


def seconds(call, repeats: int) -> float:
    return min(timeit.repeat(call, number=1, repeat=repeats))


def tables(quick: bool) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)
    n_rows = 300 if quick else 1_000_000
    y = rng.random(n_rows) < 0.1
    x = rng.normal(size=(n_rows, 30))
    x[:, :5] += 0.7 * y[:, None]
    normal = pd.DataFrame(x).add_prefix("x").assign(y=y)
    if quick:
        return {"30 normal columns": normal}
    return {"30 normal columns": normal} | {
        name: real_tables.load(name) for name in ("crx", "contraceptive", "page-blocks0")
    }


def time_predictions(quick: bool) -> dict[str, dict[str, float]]:
    """Only what release 0.2.0 has too."""
    from lightgbm import LGBMClassifier

    lines = {}
    for name, frame in tables(quick).items():
        model = frame.imbx.study("y", progress=False).model()
        x = frame.drop(columns="y")
        batch = x if quick or len(x) > 100_000 else x.sample(100_000, replace=True, random_state=0)
        coded = x[:50_000].apply(lambda c: c if c.dtype.kind in "if" else c.astype("category"))
        peer = LGBMClassifier(verbose=-1).fit(coded, frame["y"][:50_000])
        lines[name] = {
            "rows a second": len(batch) / seconds(partial(model.predict_proba, batch), 3),
            "one row over LightGBM's": seconds(partial(model.predict_proba, x[:1]), 200)
            / seconds(partial(peer.predict_proba, coded[:1]), 200),
        }
    return lines


def time_release(commit: str) -> dict[str, dict[str, float]]:
    archive = subprocess.check_output(["git", "archive", commit], cwd=Path(__file__).parents[1])
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
        command = [sys.executable, __file__, "predictions"]
        return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": folder}))


def speed(quick: bool, beside: str | None) -> None:
    table = pd.DataFrame(time_predictions(quick)).T
    if beside and not quick:
        table = table.join(pd.DataFrame(time_release(beside)).T.add_suffix(f" at {beside}"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.imbx")
        for name, frame in tables(quick).items():
            fitting = seconds(lambda f=frame, p=path: f.imbx.study("y").model().save(p), 1)
            loading = seconds(partial(pandas_imbx.load_model, path), 3)
            table.loc[name, ["loading over fitting", "MB"]] = (
                loading / fitting,
                path.stat().st_size / 1e6,
            )
    print(table.T.round(3).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["threshold", "speed", "predictions"])
    parser.add_argument("--beside", metavar="COMMIT", help="also time that commit's predictions")
    parser.add_argument("--quick", action="store_true", help="tiny tables, to see that it runs")
    args = parser.parse_args()
    warnings.simplefilter("ignore", pandas_imbx.ImbxWarning)
    if args.part == "threshold":
        threshold(args.quick)
    elif args.part == "speed":
        speed(args.quick, args.beside)
    else:
        print(json.dumps(time_predictions(args.quick)))


if __name__ == "__main__":
    main()
