"""Both papers' numbers, and then the report, for the breast cancer table in scikit-learn."""

from sklearn.datasets import load_breast_cancer

import pandas_imbx  # noqa: F401  (registers df.imbx)

df = load_breast_cancer(as_frame=True).frame
df["diagnosis"] = df.pop("target").map({0: "malignant", 1: "benign"})

print(f"Adjusted imbalance ratio: {df.imbx.adjusted_ir(target='diagnosis'):.2f}")
print(f"Crow-Watts limit on kappa: {df.imbx.kappa_bound(target='diagnosis').kappa:.2f}")
print()
print(df.imbx.report("diagnosis"))
