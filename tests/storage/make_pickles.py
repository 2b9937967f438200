"""Writes the samples in pickles/, with the release that is installed. Never write one again.

    python tests/storage/make_pickles.py FOLDER

A folder is named after the release's commit, and after the oldest or newest dependencies that
wrote it. Each sample holds an object, and the answers that it gave then.
"""

import datetime
import json
import lzma
import pickle
import sys
import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import pandas_imbx


def customers(rng, n_rows):
    """Each kind of column that a model reads."""
    y = rng.random(n_rows) < 0.3

    def leaning(*levels):
        return np.where(rng.random(n_rows) < 0.5 * y, levels[0], rng.choice(levels, n_rows))

    days = pd.to_timedelta(rng.integers(900, size=n_rows) + 200 * y, "D")
    return pd.DataFrame(
        {
            "spend": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(2 * y).round(2)),
            "serial": 2**60 + rng.poisson(2 + 2 * y),
            "member": rng.random(n_rows) < 0.3 + 0.3 * y,
            "plan": leaning("a", "b", "c"),
            "zip": leaning("007", "012", "100"),
            "store": pd.Categorical(leaning(5, 3, 9)),
            "grade": pd.Categorical(leaning("lo", "mid", "hi"), ["lo", "mid", "hi"], ordered=True),
            "joined": pd.Timestamp("2020") + days,
            "wait": pd.to_timedelta(rng.poisson(3 + 2 * y), "h"),
            "y": np.where(y, "left", "stayed"),
        }
    )


def derived(rng, n_rows):
    """The search derives each kind of feature from this."""
    y = rng.integers(2, size=n_rows)
    sign, size = 2 * y - 1, rng.lognormal(0, 2, n_rows)
    a, b, c = rng.normal(size=(3, n_rows))
    first, second = rng.integers(4, size=(2, n_rows))
    words = np.array([f"{x}{z}" for x in "abcdefgh" for z in "aeiou"])
    notes = words[rng.integers(2, len(words), (n_rows, 6))]
    notes[:, 0] = words[y ^ (rng.random(n_rows) < 0.3)]
    frame = pd.DataFrame(
        {
            "income": size,
            "debt": size * np.exp(0.02 * rng.normal(0.5 * sign)),
            "town": (2 * rng.integers(20, size=n_rows) + (rng.normal(0.35 * sign) > 0)).astype(str),
            "first": first.astype(str),
            "second": np.where(rng.normal(0.5 * sign) > 0.3, first, second).astype(str),
            "a": a,
            "b": b,
            "c": np.abs(c) * np.sign(a * b * rng.normal(2 * sign)),
            "note": [" ".join(row) for row in notes],
            "y": y,
        }
    )
    return frame.astype({"town": "category", "first": "category", "second": "category"})


def shifted(rng, n_rows, n_classes):
    y = rng.choice(n_classes, n_rows, p=np.arange(n_classes, 0, -1) / sum(range(n_classes + 1)))
    return pd.DataFrame({"x": rng.normal(2 * y), "shop": rng.choice(list("pqr"), n_rows), "y": y})


def models(rng):
    """Each with rows that it has not seen."""
    frame = customers(rng, 130)
    yield "customers", frame[:100].imbx.study("y").model(recall=0.8), frame[100:]

    frame = derived(rng, 1_530)
    yield "derived", frame[:1_500].imbx.study("y").model(), frame[1_500:]

    frame = shifted(rng, 130, 3)
    frame["y"] = [datetime.date(2020, 1, 1 + code) for code in frame["y"]]
    yield "three_dates", frame[:100].imbx.study("y").model(), frame[100:]

    frame = shifted(rng, 3_030, 2)
    x, y = frame[["x"]].to_numpy(), frame["y"].to_numpy()
    yield "array", pandas_imbx.BlendClassifier().fit(x[:3_000], y[:3_000]), x[3_000:]

    frame = shifted(rng, 130, 2).assign(w=rng.uniform(1, 2, 130))
    encode = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    learners = {"mine": make_pipeline(encode, LogisticRegression())}
    study = frame[:100].imbx.study("y", weights="w", learners=learners)
    yield "own_learner", study.model(), frame[100:]


def results(rng):
    """Each kind that the release has."""
    frame = shifted(rng, 300, 2)
    frame["leak"] = frame["y"] + rng.normal(0, 0.1, 300)
    yield "report", frame.imbx.report("y")
    frame = frame.drop(columns="leak")
    yield "comparison", frame.imbx.compare("y", predicted=(frame["x"] > 1).to_numpy(int))
    yield "attainable", frame.imbx.attainable_kappa("y")
    yield "bound", shifted(rng, 300, 3).imbx.kappa_bound("y")
    if hasattr(frame.imbx, "learning_curve"):
        yield "learning_curve", frame.imbx.learning_curve("y")
    if hasattr(frame.imbx, "remedies"):
        yield "remedies", frame.imbx.remedies("y")
    if hasattr(frame.imbx, "profile"):
        frame = customers(rng, 600).assign(note=derived(rng, 600)["note"])
        frame["double"] = (2 * frame["spend"]).map("{:.2f} kg".format, "ignore")
        yield "profile", frame.imbx.profile("y")
        yield "profile_without_labels", frame.imbx.profile()
        yield "report_with_text", frame.imbx.report("y")
        risks = (frame["spend"].fillna(0.6) / 4 + 0.2).clip(0.02, 0.98).to_numpy()
        yield "comparison_by_plan", frame.imbx.compare("y", probabilities=risks, by="plan")


def write(path, sample):
    path.write_bytes(lzma.compress(pickle.dumps(sample)))


def main(folder):
    folder.mkdir()
    libraries = {name: version(name) for name in ("numpy", "pandas", "scikit-learn")}
    (folder / "libraries.json").write_text(json.dumps(libraries) + "\n")

    for name, result in results(np.random.default_rng(0)):
        sample = {"result": result, "stored": json.dumps(result.to_dict())}
        if name == "attainable":
            sample["at_one_percent"] = result.at_prevalence(0.01)
        if name == "learning_curve":
            sample["forecast"] = result.forecast(1_000).to_numpy().tolist()
        write(folder / f"result_{name}.pickle.xz", sample)

    try:
        shifted(np.random.default_rng(0), 300, 2).imbx.check("y", max_ir=1)
    except pandas_imbx.CheckError as error:
        write(folder / "error.pickle.xz", {"error": error, "text": str(error)})

    if hasattr(pandas_imbx, "BlendClassifier"):
        for name, model, rows in models(np.random.default_rng(0)):
            sample = {
                "model": model,
                "rows": rows,
                "probabilities": model.predict_proba(rows).tolist(),
                "predicted": model.predict(rows).tolist(),
            }
            write(folder / f"model_{name}.pickle.xz", sample)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]))
