"""Holds learning_curve's forecast against what happens, and suspect_labels against cleanlab."""

import argparse
import time
import warnings
from importlib.util import find_spec
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from problems import HELD_OUT
from real_tables import load
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

from pandas_imbx import ImbxAccessor, ImbxWarning

TABLES = ["contraceptive", "kr-vs-k", "nursery", "page-blocks0", "splice", "vehicle3", "yeast3"]
# For the forecast: tables that set none of its constants.
FLAT = ["one weak column", "Student tails", "waiting times", "20 flags", "25 codes"]
STEEP = ["kr-vs-k-zero-one_vs_draw", "car-vgood", "vowel0", "vehicle2", "vehicle0"]
MAX_ROWS, FLIPPED = 4_000, 0.03


def forecast(name: str, seed: int, rows: int) -> dict:
    """From a quarter of the rows, to all of them."""
    frame = (
        HELD_OUT[name].table(rows, 0.2, np.random.default_rng(seed))
        if name in HELD_OUT
        else load(name)
    )
    frame = frame.sample(frac=1, random_state=seed).head(rows)
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        curve = ImbxAccessor(frame.head(len(frame) // 4)).learning_curve("y")
        then = ImbxAccessor(frame).attainable_kappa("y").kappa
    estimate, low, high = curve.forecast(len(frame)).loc["kappa"]
    return {
        "error of the forecast": abs(estimate - then),
        "error of no change": abs(curve.table["kappa"].iloc[-1] - then),
        "interval holds": low <= then <= high,
        "width": high - low,
    }


def flipped_labels(name: str, rows: int) -> dict:
    """Average precision at finding the flips. cleanlab gets boosted trees' probabilities."""
    frame = load(name).head(rows)
    is_flipped = np.random.default_rng(0).random(len(frame)) < FLIPPED
    y = (frame.pop("y") ^ is_flipped).to_numpy(int)
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        qualities = {
            "suspect_labels": ImbxAccessor(frame).suspect_labels(y)["probability"].sort_index()
        }
    if find_spec("cleanlab"):  # from the extra "benchmark"
        from cleanlab.rank import get_label_quality_scores

        x, model = pd.get_dummies(frame).astype(float), HistGradientBoostingClassifier()
        probabilities = cross_val_predict(model, x.to_numpy(), y, method="predict_proba")
        qualities["cleanlab"] = get_label_quality_scores(y, probabilities)
    return {
        who: average_precision_score(is_flipped, -quality) for who, quality in qualities.items()
    }


def costs(rows: int, columns: int) -> dict:
    """As multiples of attainable_kappa's time."""
    rng = np.random.default_rng(0)
    y, x = rng.random(rows) < 0.2, rng.normal(size=(rows, columns))
    x[y, :8] += 0.6
    seconds = {}
    for call in ["attainable_kappa", "learning_curve", "feature_importance", "suspect_labels"]:
        start = time.perf_counter()
        getattr(pd.DataFrame(x).imbx, call)(y, progress=False)
        seconds[call] = time.perf_counter() - start
    return {call: spent / seconds["attainable_kappa"] for call, spent in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one small table, to see that it runs")
    quick = parser.parse_args().quick
    names, seeds, rows = (TABLES[:1], [0], 400) if quick else (TABLES, range(30), MAX_ROWS)
    for kind, tables in (
        {"flat": FLAT[:1]}.items() if quick else {"flat": FLAT, "steep": STEEP}.items()
    ):
        lines = Parallel(-1)(delayed(forecast)(*case, rows) for case in product(tables, seeds))
        means = pd.DataFrame(lines).mean().round(3).to_string()
        print(f"{len(lines)} forecasts of {kind} curves", means, sep="\n")
    found = pd.DataFrame(Parallel(-1)(delayed(flipped_labels)(name, rows) for name in names), names)
    found.loc["mean"] = found.mean()
    print(found.round(3).to_string())
    costs(100, 8)  # loads the libraries
    shapes = [] if quick else [(5_000, 30), (5_000, 1_000)]
    print(pd.DataFrame([costs(*shape) for shape in shapes], map(str, shapes)).round(1).to_string())


if __name__ == "__main__":
    main()
