"""Pins what is released: names, signatures, and the keys of to_dict(). Only ever add to these."""

import inspect
import re
import subprocess
import sys

import pandas as pd
import pytest

import pandas_imbx

WEIGHTS = {"weights": None, "counts": None}
FEATURES = WEIGHTS | {"features": None, "exclude": None, "include": None}
SIGNIFICANCE = {"alpha": 0.05, "correction": None, "skew_adjust": True, "adjust_for": None}
TESTS = FEATURES | SIGNIFICANCE | {"groups": None, "time": None, "split": "auto"}
LAM = {"lam": 1.0}
KAPPA = FEATURES | {"groups": None, "max_rows": 50_000, "confidence_level": 0.95, "rng": 0}
KAPPA |= {"progress": None, "time": None, "learners": None, "split": "auto"}
POSITIVE, AX = {"positive": None}, {"ax": None}
LIMITS = ["max_ir", "max_adjusted_ir", "min_class_size", "min_discriminative", "min_kappa"]
LIMITS += ["min_rows"]
BASELINE = {"baseline": None, "tolerance": 0.2, "max_kappa_drop": None, "forbid": None}

CALLS = {
    "imbalance_ratio": WEIGHTS,
    "adjusted_ir": TESTS | {"lam": 1.0, "count": "discriminative"},
    "imbalance_degree": WEIGHTS | {"distance": "hellinger"},
    "lrid": WEIGHTS | {"normalize": False},
    "feature_tests": TESTS | POSITIVE,
    "metrics": TESTS | LAM | {"by": None},
    "select_discriminative": TESTS | {"keep": None},
    "kappa_bound": KAPPA | {"k": None, "max_features": None, "select": True},
    "class_distances": KAPPA,
    "attainable_kappa": KAPPA | POSITIVE | {"by": None},
    "compare": KAPPA
    | POSITIVE
    | {"predicted": None, "probabilities": None, "train": None, "by": None},
    "learning_curve": KAPPA | POSITIVE | {"grow": "all"},
    "compare_models": KAPPA | POSITIVE | {"models": inspect.Parameter.empty},
    "remedies": KAPPA | POSITIVE | {"model": None},
    "feature_importance": KAPPA | POSITIVE | {"score": "kappa", "sets": None},
    "suspect_labels": KAPPA | POSITIVE,
    "study": KAPPA | POSITIVE,
    "profile": FEATURES | {"groups": None},
    "report": TESTS | LAM | KAPPA | POSITIVE,
    "check": TESTS | LAM | KAPPA | dict.fromkeys(LIMITS) | {"on_fail": "raise"} | BASELINE,
}
PLOTS = {
    "classes": WEIGHTS | AX,
    "features": TESTS | AX,
    "kappa": KAPPA | AX | {"predicted": None},
    "distances": KAPPA | AX,
    "prevalence": KAPPA | AX | POSITIVE,
}


def test_public_names():
    assert " ".join(pandas_imbx.__all__) == (
        "AttainableKappa BlendClassifier CheckError Comparison Doubt Failure ImbxAccessor "
        "ImbxError ImbxWarning Interval KappaBound LearningCurve Profile Remedies Report Study "
        "from_dict load_model"
    )
    assert [
        getattr(pandas_imbx, name).__name__ for name in pandas_imbx.__all__
    ] == pandas_imbx.__all__
    assert pandas_imbx.CheckError.__mro__[1:3] == (pandas_imbx.ImbxError, ValueError)
    assert type(pd.DataFrame().imbx) is pandas_imbx.ImbxAccessor


def documented(call):
    section = inspect.getdoc(call).partition("\nParameters\n")[2].partition("\n\n")[0]
    entries = re.findall(r"^(\w+(?:, \w+)*) : ", section, re.MULTILINE)
    return [name for entry in entries for name in entry.split(", ")]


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
        assert sorted(documented(call)) == sorted(["target", *defaults])
        assert documented(call)[0] == "target"
        for part in ("Returns", "See Also", "Examples"):
            assert f"\n{part}\n---" in inspect.getdoc(call)


# The arguments of each class, in order. Later releases may add optional ones at the end.
FIELDS = {
    "AttainableKappa": "kappa ci ceiling rating confusion_matrix n_rows_used notes curve doubts "
    "segments scores options learners derived per_class row_noise split split_by kappa_at_random",
    "KappaBound": "kappa ci cdr rating confusion_matrix pairs features n_rows_used notes doubts "
    "options split split_by",
    "Comparison": "kappa ci confusion_matrix k_bits pairs bound attainable headroom verdict notes "
    "doubts summary scores threshold options validation calibration segments roc",
    "LearningCurve": "table verdict n_rows confidence_level notes doubts trend options",
    "Report": "summary classes metrics feature_tests bound attainable notes target ranking advice "
    "doubts answers profile options",
    "Remedies": "table verdict summary notes doubts options",
    "Profile": "n_unlabelled repeated_share rows_per_group signals columns n_rows classes telling "
    "notes doubts options",
    "Interval": "low high confidence_level",
    "Doubt": "kind columns message",
    "Failure": "name limit value reason",
    "CheckError": "failures",
    "ImbxAccessor": "frame",
    "from_dict": "stored",
    "load_model": "path",
    "BlendClassifier": "recall precision flagged miss_cost positive features max_rows rng "
    "learners split",
}
METHODS = {
    "AttainableKappa": {
        "__float__": "",
        "to_dict": "",
        "plot": "ax",
        "at_prevalence": "p",
        "rows_to_test": "margin score",
        "operating_point": "recall precision flagged miss_cost prevalence",
    },
    "KappaBound": {"__float__": "", "to_dict": "", "plot": "ax"},
    "Comparison": {"__float__": "", "to_dict": "", "plot": "ax kind"},
    "LearningCurve": {"to_dict": "", "plot": "ax", "forecast": "n_rows"},
    "Remedies": {"to_dict": "", "plot": "ax"},
    "Profile": {"to_dict": ""},
    "Report": {"to_dict": "", "to_html": "path"},
    "BlendClassifier": {
        "fit": "X y sample_weight",
        "predict": "X",
        "predict_proba": "X",
        "save": "path",
    },
}
STUDY = {
    "attainable_kappa": {"by": None},
    "kappa_bound": {"k": None, "max_features": None, "select": True},
    "report": SIGNIFICANCE | LAM,
    "compare": {"predicted": None, "probabilities": None, "train": None, "by": None},
    "learning_curve": {"grow": "all"},
    "compare_models": {"models": inspect.Parameter.empty},
    "remedies": {"model": None},
    "feature_importance": {"score": "kappa", "sets": None},
    "suspect_labels": {},
    "class_distances": {},
    "probabilities": {},
    "model": dict.fromkeys(["recall", "precision", "flagged", "miss_cost"]),
}


def test_signatures_of_a_study(mixed):
    study = mixed.imbx.study("y")
    assert {name for name in dir(study) if name[0] != "_"} == set(STUDY)
    for name, defaults in STUDY.items():
        options = inspect.signature(getattr(study, name)).parameters.values()
        assert {option.name: option.default for option in options} == defaults
        is_positional = name in ("compare_models", "remedies")
        assert all((option.kind is option.KEYWORD_ONLY) != is_positional for option in options)
        assert sorted(documented(getattr(study, name))) == sorted(defaults)


def assert_still_takes(call, released):
    parameters = list(inspect.signature(call).parameters.values())
    assert [parameter.name for parameter in parameters[: len(released)]] == released
    assert all(added.default is not added.empty for added in parameters[len(released) :])


@pytest.mark.parametrize("name", FIELDS)
def test_classes_and_their_methods(name):
    public = getattr(pandas_imbx, name)
    assert_still_takes(public, FIELDS[name].split())
    for method, arguments in METHODS.get(name, {}).items():
        assert_still_takes(getattr(public, method), ["self", *arguments.split()])


def test_an_unknown_or_positional_option_is_a_type_error(mixed):
    for name in CALLS:
        with pytest.raises(TypeError, match="max_row"):
            getattr(mixed.imbx, name)("y", max_row=100)
        with pytest.raises(TypeError, match="positional"):
            getattr(mixed.imbx, name)("y", 100)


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


def result_keys(names, own_options="", **nested):
    """With those that format 2 gives to every result."""
    shared = "target groups time features exclude include max_rows confidence_level rng "
    shared += "weights counts learners split "
    return keys(
        f"{names} format version type doubts exact", options=keys(shared + own_options), **nested
    )


def test_stored_format(mixed):
    shared = {"ci": keys("low high confidence_level"), "confusion_matrix": keys("labels counts")}
    pairs = [keys("class_1 class_2 kl_12 kl_21 cdr kappa")]
    curve = keys("positive own_share own_point cuts flagged chooses n_effective unlearned")
    estimates = {
        "bound": result_keys(
            "kappa cdr rating features n_rows_used notes split split_by",
            "k max_features select",
            pairs=pairs,
            **shared,
        ),
        "attainable": result_keys(
            "kappa ceiling rating n_rows_used notes segments split split_by kappa_at_random",
            "positive by",
            scores=[keys("score estimate low high no_skill")],
            curve=curve,
            learners=[keys("learner kappa roc_auc weight")],
            derived=None,
            row_noise=[keys("score variance step")],
            per_class=[keys("class share precision recall f1 roc_auc average_precision")],
            **shared,
        ),
    }
    assert shape(mixed.imbx.compare("y", predicted=mixed["y"].to_numpy()).to_dict()) == result_keys(
        "kappa k_bits headroom verdict notes summary threshold calibration segments roc",
        "positive train by",
        validation=[keys("score estimate low high")],
        pairs=[keys("class_1 class_2 k_12 k_21")],
        scores=[keys("score model attainable headroom low high")],
        **shared,
        **estimates,
    )
    assert shape(mixed.imbx.learning_curve("y").to_dict()) == result_keys(
        "verdict n_rows confidence_level notes",
        "positive grow",
        table=[keys("kappa roc_auc average_precision") | {"rows trained on": None}],
        trend=keys("n_rows score error room room_error decay"),
    )
    distribution = keys("edges levels shares n_rows")
    signals = [keys("feature edges levels votes merit variance sizes", distribution=distribution)]
    column = keys("name kind n_rows blank scale commonest strange limits known repeated")
    column |= keys("common shares distinct")
    assert shape(mixed.imbx.profile("y").to_dict()) == keys(
        "format version type n_unlabelled repeated_share rows_per_group n_rows telling notes "
        "doubts forms repeated_features links spellings n_empty exact",
        seasons=keys("dates n_days columns links classes calendar scores"),
        signals=signals,
        columns=[column | {"distribution": distribution}],
        classes=[keys("class count share")],
        options=keys("target groups weights counts features exclude include"),
    )
    assert shape(mixed.imbx.report("y").to_dict()) == result_keys(
        "summary notes target ranking advice answers",
        "positive alpha correction skew_adjust ordered lam adjust_for",
        profile=keys("n_unlabelled repeated_share rows_per_group", signals=signals)
        | keys("columns n_rows classes telling notes doubts", options={})
        | keys("forms repeated_features links spellings n_empty seasons"),
        classes=[keys("class count share")],
        metrics=keys(
            "n_rows n_classes n_features n_discriminative imbalance_ratio adjusted_ir "
            "imbalance_degree lrid c1 c2"
        ),
        feature_tests=[
            keys("feature kind test n r statistic pvalue pvalue_adjusted discriminative skipped")
            | keys("effect positive_level positive_class")
        ],
        contrasts=[keys("feature labels quartiles scale")],
        **estimates,
    )


def test_libraries_load_only_when_needed():
    code = """
import sys, numpy as np, pandas as pd, pandas_imbx
def loaded():
    heavy = "scipy statsmodels sklearn matplotlib dask tqdm clevercsv".split()
    print(*[name for name in heavy if name in sys.modules])
df = pd.DataFrame({"x": np.sin(range(40)), "y": [0, 1] * 20})
assert "charset_normalizer" not in sys.modules  # NumPy's f2py loads it later, through scipy.
dir(df), df.imbx.imbalance_ratio("y"), loaded()
df.imbx.adjusted_ir("y", correction="holm"), df.imbx.kappa_bound("y"), loaded()
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.splitlines() == ["", "scipy statsmodels tqdm"]
