"""Holds attainable_kappa against scikit-learn's strongest models on real tables, and times it."""

import argparse
import time

import numpy as np
import pandas as pd
from real_tables import REAL_TABLES, load
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

import pandas_imbx  # noqa: F401

FOLDS = StratifiedKFold(5)
PEERS = [
    HistGradientBoostingClassifier(random_state=0),
    ExtraTreesClassifier(200, n_jobs=-1, random_state=0),
    make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000)),
]


def honest_kappa(y: np.ndarray, scores: np.ndarray) -> float:
    """Each fold is cut where the others did best."""
    predicted, cuts = np.empty(len(y), bool), np.quantile(scores[y], np.linspace(0.02, 0.9, 23))
    for train, test in FOLDS.split(scores, y):
        cut = max(cuts, key=lambda cut: cohen_kappa_score(y[train], scores[train] >= cut))
        predicted[test] = scores[test] >= cut
    return cohen_kappa_score(y, predicted)


def measure(name: str) -> dict:
    frame = load(name)
    start = time.perf_counter()
    ours = frame.imbx.attainable_kappa("y", progress=False)
    seconds = [time.perf_counter() - start]
    y = frame.pop("y").to_numpy()
    x, by_peer = pd.get_dummies(frame).astype(float).fillna(0).to_numpy(), []
    for peer in PEERS:
        start = time.perf_counter()
        by_peer.append(cross_val_predict(peer, x, y, cv=FOLDS, method="predict_proba")[:, 1])
        seconds.append(time.perf_counter() - start)
    best = max([*by_peer, np.mean(by_peer, axis=0)], key=lambda scores: roc_auc_score(y, scores))
    return {
        "rows": len(y),
        "rare": y.sum(),
        "kappa": ours.kappa,
        "peer's kappa": honest_kappa(y, best),
        "ceiling": ours.ceiling,
        "ROC AUC": ours.scores["estimate"]["roc_auc"],
        "peer's ROC AUC": roc_auc_score(y, best),
        "seconds": seconds[0],
        "over boosted trees": seconds[0] / seconds[1],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one table, to see that it runs")
    names = ["australian"] if parser.parse_args().quick else list(REAL_TABLES)
    table = pd.DataFrame([measure(name) for name in tqdm(names)], names)
    print(table.round(3).to_string())
    shortfall = (table["peer's ROC AUC"] - table["ROC AUC"]).clip(lower=0)
    gap, ratio = table["kappa"] - table["peer's kappa"], table["over boosted trees"]
    print(f"Shortfall in ROC AUC: mean {shortfall.mean():.4f}, worst {shortfall.max():.4f}")
    print(f"Kappa less the peer's: mean {gap.mean():+.3f}, lowest {gap.min():+.3f}")
    print("Ceilings beaten:", (table["peer's kappa"] > table["ceiling"]).sum())
    print(f"Time over boosted trees: median {ratio.median():.1f}, worst {ratio.max():.1f}")


if __name__ == "__main__":
    main()
