"""Damages one real table in three ways, and shows which call notices which.

The table is KEEL's king-and-rook-against-king endgames (Bain and van Hoff): is the position a draw?
"""

import keel
import numpy as np

import pandas_imbx  # noqa: F401

CONFIDENT = 0.1  # The features give the label less than this probability.

table = keel.load("kr-vs-k").sample(5_000, random_state=0, ignore_index=True)
table["class"] = table["class"] == "draw"
is_flipped = np.random.default_rng(0).random(len(table)) < 0.08
tables = {
    "sound": table,
    "too few rows": table.head(700),
    "flipped labels": table.assign(**{"class": table["class"] ^ is_flipped}),
    "lost columns": table.drop(columns=table.columns[[2, 3]]),
}

print(f"{'':15} kappa  with 4x rows  suspect labels  largest loss of a column")
for name, frame in tables.items():
    curve = frame.imbx.learning_curve("class")
    now, then = (curve.forecast(n * len(frame))["estimate"]["kappa"] for n in (1, 4))
    suspects = (frame.imbx.suspect_labels("class")["probability"] < CONFIDENT).mean()
    loss = frame.imbx.feature_importance("class")["loss"].max()
    print(f"{name:15} {now:5.2f}  {then:12.2f}  {suspects:14.1%}  {loss:24.2f}")
