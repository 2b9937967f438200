"""Pins what is released: names, signatures, and the keys of to_dict(). Only ever add to these."""

import inspect
import re
import subprocess
import sys

import pandas as pd
import pytest

import pandas_imbx

FEATURES = {"features": None, "exclude": None, "include": None}
TESTS = FEATURES | {"alpha": 0.05, "correction": None, "skew_adjust": False}
KAPPA = FEATURES | {"groups": None, "max_rows": 50_000, "confidence_level": 0.95, "rng": 0}
KAPPA |= {"progress": None, "time": None}
POSITIVE, AX = {"positive": None}, {"ax": None}
LIMITS = ["max_ir", "max_adjusted_ir", "min_class_size", "min_discriminative", "min_kappa"]

CALLS = {
    "imbalance_ratio": {},
    "adjusted_ir": TESTS | {"lam": 1.0, "count": "discriminative"},
    "imbalance_degree": {"distance": "hellinger"},
    "lrid": {"normalize": False},
    "feature_tests": TESTS | POSITIVE,
    "metrics": TESTS | {"by": None},
    "select_discriminative": TESTS | {"keep": None},
    "kappa_bound": KAPPA | {"k": 1, "max_features": None, "select": True},
    "attainable_kappa": KAPPA | POSITIVE | {"by": None},
    "compare": KAPPA | POSITIVE | {"predicted": None, "probabilities": None, "train": None},
    "learning_curve": KAPPA | POSITIVE,
    "feature_importance": KAPPA | POSITIVE | {"score": "kappa", "sets": None},
    "suspect_labels": KAPPA | POSITIVE,
    "report": TESTS | KAPPA | POSITIVE,
    "check": TESTS | KAPPA | dict.fromkeys(LIMITS) | {"on_fail": "raise"},
}
PLOTS = {
    "classes": AX,
    "features": TESTS | AX,
    "kappa": KAPPA | AX | {"predicted": None},
    "prevalence": KAPPA | AX | POSITIVE,
}


def test_public_names():
    assert " ".join(pandas_imbx.__all__) == (
        "AttainableKappa CheckError Comparison Doubt Failure ImbxAccessor ImbxError ImbxWarning "
        "Interval KappaBound LearningCurve Report"
    )
    assert [
        getattr(pandas_imbx, name).__name__ for name in pandas_imbx.__all__
    ] == pandas_imbx.__all__
    assert pandas_imbx.CheckError.__mro__[1:3] == (pandas_imbx.ImbxError, ValueError)
    assert type(pd.DataFrame().imbx) is pandas_imbx.ImbxAccessor


@pytest.mark.parametrize(
    ("namespace", "calls"), [(pd.DataFrame().imbx, CALLS), (pd.DataFrame().imbx.plot, PLOTS)]
)
def test_signatures(namespace, calls):
    assert {name for name in dir(namespace) if name[0] != "_"} - {"plot"} == set(calls)
    for name, defaults in calls.items():
        call = getattr(namespace, name)
        target, *options = inspect.signature(call).parameters.values()
        assert (target.name, target.kind) == ("target", target.POSITIONAL_OR_KEYWORD)
        assert {option.name: option.default for option in options} == defaults
        assert all(option.kind is option.KEYWORD_ONLY for option in options)
        entries = re.findall(r"^(\w+(?:, \w+)*) : ", call.__doc__, re.MULTILINE)
        assert {"target", *defaults} <= set(", ".join(entries).split(", "))


def shape(value):
    """A stored value with only its keys left, and one item for each list."""
    if isinstance(value, dict):
        return {key: shape(item) for key, item in value.items()}
    return (
        [shape(value[0])]
        if isinstance(value, list) and value and isinstance(value[0], dict)
        else None
    )


def keys(names, **nested):
    return dict.fromkeys(names.split()) | nested


def test_stored_format(mixed):
    shared = {"ci": keys("low high confidence_level"), "confusion_matrix": keys("labels counts")}
    pairs = [keys("class_1 class_2 kl_12 kl_21 cdr kappa")]
    estimates = {
        "bound": keys("kappa cdr rating features n_rows_used notes doubts", pairs=pairs, **shared),
        "attainable": keys(
            "kappa ceiling rating n_rows_used notes doubts segments",
            scores=[keys("score estimate low high no_skill")],
            **shared,
        ),
    }
    assert shape(mixed.imbx.compare("y", predicted=mixed["y"].to_numpy()).to_dict()) == keys(
        "kappa k_bits headroom verdict notes doubts summary threshold",
        scores=[keys("score model attainable headroom low high")],
        pairs=[keys("class_1 class_2 k_12 k_21")],
        **shared,
        **estimates,
    )
    assert shape(mixed.imbx.report("y").to_dict()) == keys(
        "summary notes doubts",
        classes=[keys("class count share")],
        metrics=keys(
            "n_rows n_classes n_features n_discriminative imbalance_ratio adjusted_ir "
            "imbalance_degree lrid c1 c2"
        ),
        feature_tests=[
            keys("feature kind test n r statistic pvalue pvalue_adjusted discriminative skipped")
        ],
        **estimates,
    )


def test_libraries_load_only_when_needed():
    code = """
import sys, numpy as np, pandas as pd, pandas_imbx
def loaded():
    heavy = "scipy statsmodels sklearn matplotlib dask tqdm".split()
    print(*[name for name in heavy if name in sys.modules])
df = pd.DataFrame({"x": np.sin(range(40)), "y": [0, 1] * 20})
dir(df), df.imbx.imbalance_ratio("y"), loaded()
df.imbx.adjusted_ir("y", correction="holm"), df.imbx.kappa_bound("y"), loaded()
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.splitlines() == ["", "scipy statsmodels tqdm"]
