"""Holds attainable_kappa against untuned models on real tables, and times it beside LightGBM."""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
import real_tables
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from pandas_imbx import ImbxWarning

FOLDS = StratifiedKFold(5)
KINDS = {
    "two-class": (real_tables.load, list(real_tables.REAL_TABLES)),
    "learnable": (real_tables.load_every_class, real_tables.LEARNABLE_TABLES),
    "small": (real_tables.load, real_tables.SMALL_TABLES),
    "text": (real_tables.load_text, real_tables.TEXT_TABLES),
}


def peers(kind: str, quick: bool) -> list:
    """The first is the one that we are timed beside."""
    if quick:
        return [HistGradientBoostingClassifier(max_iter=10)]
    from lightgbm import LGBMClassifier

    boosted = LGBMClassifier(n_jobs=1, verbose=-1)
    if kind == "text":
        words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
        letters = TfidfVectorizer(analyzer="char", ngram_range=(1, 3), min_df=2, sublinear_tf=True)
        linear = [make_pipeline(terms, LogisticRegression(C=10)) for terms in (words, letters)]
        return [make_pipeline(words, boosted), *linear]
    linear = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000))
    return [boosted, ExtraTreesClassifier(100, random_state=0), linear]


def honest_kappa(y: np.ndarray, probabilities: np.ndarray) -> float:
    """Of two classes, each fold is cut where the others did best."""
    if probabilities.shape[1] > 2:
        return cohen_kappa_score(y, probabilities.argmax(axis=1))
    scores, predicted = probabilities[:, 1], np.empty(len(y), int)
    cuts = np.quantile(scores[y == 1], np.linspace(0.02, 0.9, 23))
    for train, test in FOLDS.split(scores, y):
        cut = max(cuts, key=lambda cut: cohen_kappa_score(y[train], scores[train] >= cut))
        predicted[test] = scores[test] >= cut
    return cohen_kappa_score(y, predicted)


def auc(y: np.ndarray, probabilities: np.ndarray) -> float:
    return roc_auc_score(np.eye(y.max() + 1)[y], probabilities)


def measure(frame: pd.DataFrame, models: list) -> dict:
    start = time.process_time()
    ours = frame.imbx.attainable_kappa("y", progress=False)
    seconds = [time.process_time() - start]
    others = {}
    for call in (frame.imbx.kappa_bound, frame.imbx.report):
        start = time.process_time()
        call("y", progress=False)
        others[call.__name__] = time.process_time() - start
    chosen_split = ours.split
    if chosen_split != "random":  # The peers' folds are random, so ours must be to compare them.
        ours = frame.imbx.attainable_kappa("y", split="random", progress=False)
    y, by_peer = frame.pop("y").factorize(sort=True)[0], []
    x = frame["text"] if "text" in frame else pd.get_dummies(frame).astype(float).fillna(0).values
    for model in models:
        start = time.process_time()
        with threadpool_limits(1):
            by_peer.append(cross_val_predict(model, x, y, cv=FOLDS, method="predict_proba"))
        seconds.append(time.process_time() - start)
    best = max([*by_peer, np.mean(by_peer, axis=0)], key=lambda p: auc(y, p))
    return {
        "rows": len(y),
        "classes": y.max() + 1,
        "chosen split": chosen_split,
        "kappa": ours.kappa,
        "peer's kappa": honest_kappa(y, best),
        "ceiling": ours.ceiling,
        "ROC AUC": ours.scores["estimate"]["roc_auc"],
        "peer's ROC AUC": auc(y, best),
        "processor seconds": seconds[0],
        "over LightGBM": seconds[0] / seconds[1],
        **{name: own / seconds[1] for name, own in others.items()},
    }


def summarise(table: pd.DataFrame) -> None:
    shortfall = (table["peer's ROC AUC"] - table["ROC AUC"]).clip(lower=0)
    gap, ratio = table["kappa"] - table["peer's kappa"], table["over LightGBM"]
    print(table.round(3).to_string())
    print(f"Shortfall in ROC AUC: mean {shortfall.mean():.4f}, worst {shortfall.max():.4f}")
    print(f"Kappa less the peer's: mean {gap.mean():+.3f}, lowest {gap.min():+.3f}")
    print("Ceilings beaten:", (table["peer's kappa"] > table["ceiling"]).sum())
    print(f"Time over LightGBM: median {ratio.median():.1f}, worst {ratio.max():.1f}")
    for name in ("kappa_bound", "report"):
        print(f"The same for {name}: median {table[name].median():.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help=f"any of {', '.join(KINDS)}")
    parser.add_argument("--quick", action="store_true", help="one table, to see that it runs")
    args = parser.parse_args()
    warnings.simplefilter("ignore", ImbxWarning)
    real_tables.load("glass0").imbx.attainable_kappa("y")  # No timing pays for the imports.
    for kind in ["small"] if args.quick else args.kinds or KINDS:
        load, names = KINDS[kind]
        names = names[:1] if args.quick else names
        print(f"\n{kind.capitalize()} tables")
        lines = [measure(load(name), peers(kind, args.quick)) for name in tqdm(names)]
        summarise(pd.DataFrame(lines, names))


if __name__ == "__main__":
    main()
