"""Reruns Zhu, Guo and Xue (2020), Pattern Recognition Letters 133, 217-223.

Prints our figure beside each published one, takes up the paper's open questions, and writes its
figures as PNG files. Needs the extra "test", for matplotlib and the KEEL tables.
"""

import argparse
from itertools import product
from pathlib import Path

import keel
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib import pyplot as plt
from scipy import stats
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from tqdm import tqdm

from pandas_imbx import ImbxAccessor  # by name, so that joblib's workers import it too

MINORITY = 10
RATIOS, DIMENSIONS = [5, 10, 50, 100, 500], [2, 10, 50, 100, 500, 1000]
SHIFTS = {"S1": 0, "S2": 0.5, "S3": 1, "S4": 2}  # simulation 1: the shift of every added feature
MIXES = {"k=10": 0.1, "k=50": 0.5, "k=90": 0.9}  # simulation 2: the share shifted by 1
SIMULATIONS = {1: ["S2", "S3", "S4"], 2: list(MIXES)}  # The paper leaves S1 out of its tables.
CORRELATIONS = {"SRCC": stats.spearmanr, "PCC": stats.pearsonr}
LAMBDAS = [0, 0.5, 1, 2, 5, 10, 20, 50, 100]

# As printed, by simulation, measure and criterion. Table 1 is the adjusted IR (p*) part of Table 5.
TABLE_5 = {
    (1, "adjusted IR (p)", "SRCC"): [-0.68, -0.69, -0.68, -0.68, -0.69],
    (1, "adjusted IR (p)", "PCC"): [-0.71, -0.72, -0.72, -0.71, -0.71],
    (1, "adjusted IR (p*)", "SRCC"): [-0.80, -0.78, -0.77, -0.76, -0.77],
    (1, "adjusted IR (p*)", "PCC"): [-0.75, -0.75, -0.75, -0.75, -0.76],
    (2, "adjusted IR (p)", "SRCC"): [-0.74, -0.74, -0.74, -0.75, -0.81],
    (2, "adjusted IR (p)", "PCC"): [-0.77, -0.81, -0.82, -0.81, -0.81],
    (2, "adjusted IR (p*)", "SRCC"): [-0.89, -0.89, -0.89, -0.89, -0.94],
    (2, "adjusted IR (p*)", "PCC"): [-0.83, -0.87, -0.85, -0.85, -0.89],
}
TABLE_2 = {
    (1, "SRCC"): [-0.08, -0.24],
    (1, "PCC"): [-0.13, -0.14],
    (2, "SRCC"): [-0.18, -0.36],
    (2, "PCC"): [-0.17, -0.18],
}
TABLE_4 = {"IR": [-0.41, -0.51], "adjusted IR": [-0.50, -0.54]}
AS_PUBLISHED = {"skew_adjust": False}  # the paper's own test


def svm_f1(x: pd.DataFrame, y: pd.Series, splits: int, seed: int = 0) -> float:
    """Mean F1 of a linear SVM with e1071's defaults, trained on 70% of each class.

    F1 is that of the rarer of two classes, or the mean over more.
    """
    features, codes = pd.get_dummies(x).to_numpy(float), pd.factorize(y)[0]
    scored = [np.bincount(codes).argmin()] if codes.max() == 1 else None
    splitter = StratifiedShuffleSplit(splits, train_size=0.7, random_state=seed)
    scores = []
    for train, test in splitter.split(features, codes):
        model = make_pipeline(StandardScaler(), SVC(kernel="linear"))
        predicted = model.fit(features[train], codes[train]).predict(features[test])
        scores.append(f1_score(codes[test], predicted, labels=scored, average="macro"))
    return float(np.mean(scores))


def simulate(setting: str, ratio: int, p: int, seed: int) -> dict:
    rng = np.random.default_rng([ratio, p, seed])
    is_majority = pd.Series(np.arange(MINORITY * (1 + ratio)) >= MINORITY)
    shift, spread = np.ones(p), np.full(p, np.sqrt(0.5))
    if setting in SHIFTS:
        shift[2:] = SHIFTS[setting]
        spread[2:] *= setting != "S1"
    else:
        shift[2 + round(MIXES[setting] * (p - 2)) :] = 0
    x = pd.DataFrame(rng.normal(1 + np.outer(is_majority, shift), spread))
    imbx = ImbxAccessor(x.assign(y=is_majority))
    return {
        "setting": setting,
        "IR": ratio,
        "p": p,
        "F1": svm_f1(x, is_majority, 1, seed),
        "adjusted IR (p*)": imbx.adjusted_ir("y", **AS_PUBLISHED),
        "adjusted IR (p)": imbx.adjusted_ir("y", count="all", **AS_PUBLISHED),
    }


def measure(name: str, splits: int, with_kappa: bool = False) -> pd.Series:
    frame = keel.load(name)
    imbx = ImbxAccessor(frame)
    found = imbx.metrics("class", **AS_PUBLISHED)
    found["F1"] = svm_f1(frame.drop(columns="class"), frame["class"], splits)
    if with_kappa:
        found["kappa_bound"] = imbx.kappa_bound("class", progress=False).kappa
        found["attainable_kappa"] = imbx.attainable_kappa("class", progress=False).kappa
    return found.rename(name)


def run(description: str, function, cases: list[tuple]) -> pd.DataFrame:
    results = Parallel(-1, return_as="generator")(delayed(function)(*case) for case in cases)
    return pd.DataFrame(list(tqdm(results, description, len(cases))))


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format)}")


def correlate(criterion: str, a: pd.Series, b: pd.Series) -> float:
    return CORRELATIONS[criterion](a, b).statistic


def simulation_tables(runs: pd.DataFrame) -> None:
    def beside(simulation, rows, column, criterion, printed):
        rows = rows[rows["setting"].isin(SIMULATIONS[simulation])]
        return f"{correlate(criterion, rows[column], rows['F1']):.2f} ({printed:.2f})"

    by_ratio = pd.DataFrame(
        {
            f"IR={ratio}": {
                key: beside(key[0], rows, *key[1:], printed[RATIOS.index(ratio)])
                for key, printed in TABLE_5.items()
            }
            for ratio, rows in runs.groupby("IR")
        }
    ).rename_axis(["simulation", "measure", "criterion"])
    pooled = pd.DataFrame(
        {
            column: {key: beside(key[0], runs, column, key[1], v[i]) for key, v in TABLE_2.items()}
            for i, column in enumerate(["IR", "adjusted IR (p*)"])
        }
    ).rename_axis(["simulation", "criterion"])
    show("Table 1: ours (published)", by_ratio.xs("adjusted IR (p*)", level="measure"))
    show("Table 2: ours (published)", pooled)
    show("Table 5: ours (published)", by_ratio)


def simulation_figures(runs: pd.DataFrame, out: Path) -> None:
    for number, settings in [(1, SHIFTS), (2, MIXES)]:
        figure, axes = plt.subplots(1, len(settings), figsize=(12, 3.4), sharey=True)
        for ax, setting in zip(axes, settings, strict=True):
            scores = runs[runs["setting"] == setting].pivot(index="p", columns="IR", values="F1")
            scores.plot(
                ax=ax, logx=True, marker="o", title=setting, ylabel="F1", legend=ax is axes[0]
            )
        figure.savefig(out / f"zhu_figure_{number}.png")

    ratio = min(runs["IR"].unique(), key=lambda ratio: abs(ratio - 100))
    at_ratio = runs[runs["IR"] == ratio]
    curves = at_ratio.pivot(index="p", columns="setting", values="adjusted IR (p*)")
    by_all = at_ratio[at_ratio["setting"] == "k=10"].set_index("p")["adjusted IR (p)"]
    for number, lines in [
        (3, curves.assign(IR=ratio)),
        (4, curves[list(MIXES)].add_prefix("p*, ").assign(p=by_all)),
    ]:
        ax = lines.plot(logx=True, marker="o", ylabel="Adjusted IR", title=f"IR = {ratio}")
        ax.figure.savefig(out / f"zhu_figure_{number}.png")


def real_tables(ours: pd.DataFrame) -> None:
    printed = keel.ZHU_TABLE_3
    pairs = {"p*": ("n_discriminative", "p_star"), "IR": ("imbalance_ratio", "ir")}
    pairs |= {"adjusted IR": ("adjusted_ir", "adjusted_ir"), "F1": ("F1", "f1")}
    columns = {
        (title, source): table[name]
        for title, names in pairs.items()
        for source, table, name in zip(["ours", "published"], [ours, printed], names, strict=True)
    }
    show("Table 3", pd.DataFrame(columns).astype({("p*", "ours"): int}))

    measures = ours.rename(columns={"imbalance_ratio": "IR", "adjusted_ir": "adjusted IR"})
    rows = measures.columns.intersection([*TABLE_4, "kappa_bound", "attainable_kappa"])
    table = {
        ("published", c): {m: v[i] for m, v in TABLE_4.items()} for i, c in enumerate(CORRELATIONS)
    }
    for source, f1 in [("printed F1", printed["f1"]), ("our F1", ours["F1"])]:
        for criterion in CORRELATIONS:
            table[source, criterion] = {m: correlate(criterion, measures[m], f1) for m in rows}
    show("Table 4, with two rows that the paper does not have", pd.DataFrame(table))


def penalised(tables: pd.DataFrame, measure: str, lam: float) -> pd.Series:
    return tables[measure] - lam * np.log(tables["n_discriminative"].clip(lower=1))


def gain(tables: pd.DataFrame, measure: str, lam: float) -> dict:
    """What the penalty does to the rank correlation with F1, with a bootstrap over the tables."""

    def change(plain, adjusted, f1):
        return stats.spearmanr(adjusted, f1).statistic - stats.spearmanr(plain, f1).statistic

    data = tables[measure], penalised(tables, measure, lam), tables["F1"]
    options = {"paired": True, "vectorized": False, "method": "percentile", "n_resamples": 999}
    low, high = stats.bootstrap(data, change, random_state=0, **options).confidence_interval
    plain = correlate("SRCC", data[0], data[2])
    return {"SRCC": plain, "penalised": plain + change(*data), "change, low": low, "high": high}


def lambda_question(twenty: pd.DataFrame, others: pd.DataFrame, out: Path) -> None:
    curves = pd.DataFrame(
        {
            (name, criterion): {
                lam: correlate(criterion, penalised(tables, "imbalance_ratio", lam), tables["F1"])
                for lam in LAMBDAS
            }
            for name, tables in [("the twenty", twenty), (f"{len(others)} others", others)]
            for criterion in CORRELATIONS
        }
    ).rename_axis("lambda")
    show("Correlation of the adjusted IR with our F1, by lambda", curves)
    chosen = curves["the twenty", "SRCC"].idxmin()
    judged = {f"lambda={lam:g}": gain(others, "imbalance_ratio", lam) for lam in (1, chosen)}
    show("The paper's lambda and the twenty's best, on the others", pd.DataFrame(judged).T)
    ax = curves.set_axis(curves.columns.map(", ".join), axis=1).plot(marker="o", logx="sym")
    ax.set(xlim=(0, None), ylabel="Correlation with F1")
    ax.figure.savefig(out / "zhu_lambda.png")


def multi_class_question(tables: pd.DataFrame) -> None:
    tables = tables.assign(lrid_per_row=tables["lrid"] / tables["n_rows"])
    measures = ["imbalance_ratio", "imbalance_degree", "lrid", "lrid_per_row"]
    found = pd.DataFrame({measure: gain(tables, measure, 1) for measure in measures}).T
    show(f"The same penalty, against macro F1 on {len(tables)} tables of more classes", found)


def other_tables() -> tuple[list[str], list[str]]:
    """The remaining two-class and multi-class tables that an SVM can split and fit in good time."""
    binary, multi = [], []
    for name in sorted(set(keel.FILES) - set(keel.ZHU_TABLE_3.index)):
        counts = keel.load(name)["class"].value_counts()
        if counts.min() >= 5 and counts.sum() <= 6_000:
            (binary if len(counts) == 2 else multi).append(name)
    return binary, multi


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build"), help="folder for the figures")
    parser.add_argument("--quick", action="store_true", help="fewer settings, seeds and tables")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    plt.style.use(["tableau-colorblind10", {"figure.constrained_layout.use": True}])
    repeats, some = (1, slice(3)) if args.quick else (10, slice(None))

    cases = product(SHIFTS | MIXES, RATIOS[some], DIMENSIONS[some], range(repeats))
    runs = run("simulations", simulate, list(cases))
    runs = runs.groupby(["setting", "IR", "p"], as_index=False).mean()
    simulation_tables(runs)
    simulation_figures(runs, args.out)

    cases = [(name, repeats, not args.quick) for name in keel.ZHU_TABLE_3.index]
    twenty = run("Table 3", measure, cases)
    real_tables(twenty)

    binary, multi = (
        run(
            "other tables",
            measure,
            [(name, repeats) for name in names[: 10 if args.quick else None]],
        )
        for names in other_tables()
    )
    lambda_question(twenty, binary, args.out)
    multi_class_question(multi)


if __name__ == "__main__":
    main()
