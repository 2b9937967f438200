"""Which features differ between the classes: with many tests, repeated visits and covariates."""

import sys

import numpy as np
import pandas as pd
from statsmodels.datasets import fair, randhie

import pandas_imbx  # noqa: F401


def wide_table() -> None:
    print("Of 2,000 simulated genes, the first 20 differ. Those that pass:")
    rng = np.random.default_rng(0)
    sick = np.arange(120) < 40
    levels = rng.normal(size=(120, 2_000)) + 0.9 * np.outer(sick, np.arange(2_000) < 20)
    genes = pd.DataFrame(levels).add_prefix("gene").assign(sick=sick)
    for correction in [None, "fdr_bh", "holm"]:
        passed = genes.imbx.feature_tests("sick", correction=correction)["discriminative"]
        print(f"  correction={correction}: {passed[:20].sum()} true, {passed[20:].sum()} false")


def repeated_visits() -> None:
    print("\np-values against poor health, in the RAND Health Insurance Experiment:")
    visits = randhie.load_pandas().data.drop(columns=["hlthg", "hlthf"])
    household = visits[["lncoins", "lpi", "fmde"]].diff().ne(0).any(axis=1).cumsum()
    pvalues = {
        "by row": visits.imbx.feature_tests("hlthp")["pvalue"],
        "by household": visits.imbx.feature_tests("hlthp", groups=household)["pvalue"],
    }
    print(pd.DataFrame(pvalues).to_string(float_format="{:.2g}".format))
    if "--picture" in sys.argv:  # This is the README's.
        ax = visits.imbx.plot.features("hlthp", groups=household, correction="holm")
        ax.figure.savefig("features.png", dpi=80, bbox_inches="tight")


def covariates() -> None:
    print("\nCorrelations with an affair, in Fair's survey:")
    survey = fair.load_pandas().data
    survey["affair"] = survey.pop("affairs") > 0
    adjusted = survey.imbx.feature_tests("affair", adjust_for=["age", "yrs_married"])
    plain = survey.imbx.feature_tests("affair").loc[adjusted.index]
    print(
        pd.DataFrame({"plain": plain["r"], "beyond age and years married": adjusted["r"]}).round(2)
    )


def chain() -> None:
    kept = (
        fair.load_pandas()
        .data.query("age < 30")
        .assign(affair=lambda d: d["affairs"] > 0)
        .imbx.select_discriminative(
            "affair",
            exclude="affairs",
            adjust_for=lambda d: np.log(d["yrs_married"]),
            correction="holm",
        )
    )
    print("\nThe columns that one chain keeps:", ", ".join(kept.columns))


if __name__ == "__main__":
    wide_table()
    repeated_visits()
    covariates()
    chain()
