"""Runs remedies on Zhu, Guo and Xue's twenty tables, with a weak model and a strong one."""

import argparse
import warnings

import keel
import pandas as pd
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from pandas_imbx import ImbxAccessor, ImbxWarning

MODELS = {
    "a shallow tree": DecisionTreeClassifier(max_depth=3, random_state=0),
    "logistic regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000)),
    "boosted trees": None,  # the default
}


def try_remedies(name: str) -> list[dict]:
    frame = keel.load(name)
    y, lines = frame.pop("class"), []
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        study = ImbxAccessor(pd.get_dummies(frame, dtype=float)).study(y, progress=False)
        for title, model in MODELS.items():
            found = study.remedies(model)
            plain, remedied = found.table.loc["none"], found.table.drop("none").mean()
            change = (remedied - plain)[["kappa", "tuned_kappa", "roc_auc"]]
            ratio = remedied["log_loss"] / plain["log_loss"]
            lines.append({"model": title, "verdict": found.verdict, **change, "log_loss": ratio})
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one table, to see that it runs")
    names = keel.ZHU_TABLE_3.index[: 1 if parser.parse_args().quick else None]
    by_table = Parallel(-1)(delayed(try_remedies)(name) for name in names)
    table = pd.DataFrame([line for lines in by_table for line in lines])
    print(pd.crosstab(table["model"], table["verdict"]).to_string())
    print("\nA remedy's change in each score, and ratio of log loss: medians over the tables")
    print(table.drop(columns="verdict").groupby("model").median().round(3).to_string())


if __name__ == "__main__":
    main()
