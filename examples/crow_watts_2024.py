"""Redraws Figure 1 of Crow and Watts' poster on arXiv:2403.01571: kappa against CDR.

The poster's particle table is not available to us. It prints no kappas, so ours stand beside what
it says in words. Needs the extra "test", for matplotlib and the two tables.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import keel
import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from tqdm import tqdm

import pandas_imbx  # noqa: F401

DIMENSIONS = 3
POSTER = {
    "breast cancer": "on the curve",
    "bankruptcy": "on the curve",
    "heart disease": "on the curve; fair",
}


def classify(frame: pd.DataFrame) -> np.ndarray:
    """Ten-fold predictions: as on the poster, by a tree for discrete tables, else logistic."""
    x, y = frame.drop(columns="class"), frame["class"]
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000))
    if x.select_dtypes("number").empty:
        model = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0)
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    return cross_val_predict(model, pd.get_dummies(x).to_numpy(float), y.to_numpy(), cv=folds)


def simulations(rows: int, steps: int) -> Iterator[tuple[str, pd.DataFrame, float]]:
    """Tables of two equal classes, each with its exact CDR in bits."""
    rng, y = np.random.default_rng(0), np.arange(rows) % 2
    for distance in np.linspace(1, 4, steps):
        x = rng.normal(y[:, None] * distance / np.sqrt(DIMENSIONS), size=(rows, DIMENSIONS))
        yield f"Gaussian {distance:.1f}", table(x, y), cdr(distance**2 / 2, distance**2 / 2)
    for ratio in np.geomspace(2, 12, steps):
        x = rng.exponential(ratio ** y[:, None], size=(rows, DIMENSIONS))
        forward, backward = (DIMENSIONS * (r - 1 - np.log(r)) for r in (ratio, 1 / ratio))
        yield f"exponential {ratio:.1f}", table(x, y), cdr(forward, backward)


def table(x: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(x).assign(**{"class": y})


def cdr(forward: float, backward: float) -> float:
    return forward * backward / (forward + backward) / np.log(2)


def measure(name: str, frame: pd.DataFrame, exact: float) -> pd.Series:
    found = frame.imbx.compare("class", predicted=classify(frame), progress=False)
    figures = {
        "exact CDR": exact,
        "CDR": found.bound.cdr,
        "limit": found.bound.kappa,
        "rating": found.bound.rating,
        "classifier": found.kappa,
        "low": found.ci.low,
        "high": found.ci.high,
        "attainable": found.attainable.kappa,
        "poster": POSTER.get(name, ""),
    }
    return pd.Series(figures, name=name)


def draw(results: pd.DataFrame, path: Path) -> None:
    plt.style.use("tableau-colorblind10")
    figure, ax = plt.subplots(figsize=(7.5, 5), layout="constrained")
    bits = np.linspace(0, 1.1 * results["CDR"].max(), 200)
    ax.plot(bits, 1 - 2**-bits, color="black", linewidth=1, label=r"$1 - 2^{-CDR}$")
    families = results.index.str.replace(r" [\d.]+$", " simulations", regex=True)
    for family, rows in results.groupby(families, sort=False):
        errors = (rows[["low", "high"]].T - rows["classifier"]).abs()
        marker = "." if family.endswith("simulations") else "s"
        ax.errorbar(rows["CDR"], rows["classifier"], errors, fmt=marker, capsize=3, label=family)
    ax.set(xlabel="CDR (bits)", ylabel="Cross-validated Cohen's kappa", ylim=(0, 1.02))
    words = ["poor", "fair", "moderate", "good", "very good"]
    ax.secondary_yaxis("right").set_ticks(np.arange(0.1, 1, 0.2), words)
    ax.grid(axis="y", alpha=0.3)
    for text in ax.legend(loc="lower right").get_texts()[1:]:
        text.set_parse_math(False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="*", type=Path, help="complete tables, the label last")
    parser.add_argument("--out", type=Path, default=Path("build"), help="folder for the figure")
    parser.add_argument("--quick", action="store_true", help="fewer and smaller simulations")
    args = parser.parse_args()

    frames = {"breast cancer": keel.load("wdbc"), "heart disease": keel.load("saheart")}
    for path in args.csv:
        frame = pd.read_csv(path)
        if frame.isna().to_numpy().any():
            parser.error(f"{path} has missing cells, which the poster's classifiers cannot take")
        frames[path.stem] = frame.rename(columns={frame.columns[-1]: "class"})
    cases = [(name, frame, np.nan) for name, frame in frames.items()]
    cases += simulations(*((500, 2) if args.quick else (5_000, 4)))
    results = pd.DataFrame([measure(*case) for case in tqdm(cases, "tables")])

    print(results.to_string(float_format="{:.2f}".format, na_rep=""))
    print("The poster's particle table is not available to us.")
    for name, frame in frames.items():
        print(f"\nThe leading columns of {name}. This table is ours; the poster has none like it.")
        distances = frame.imbx.class_distances("class", progress=False)
        print(distances.head(8).to_string(float_format="{:.2f}".format, na_rep=""))
    args.out.mkdir(parents=True, exist_ok=True)
    draw(results, args.out / "crow_watts_figure_1.png")


if __name__ == "__main__":
    main()
