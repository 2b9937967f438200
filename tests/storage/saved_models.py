"""Saves sample models with their answers, or checks that a folder of them still gives those.

    python tests/storage/saved_models.py write|check FOLDER

The folders in models/ are named after the release and the dependencies that wrote them. Never write
one again.
"""

import json
import lzma
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from make_pickles import models

import pandas_imbx


def answers(model, folder, name):
    rows = pd.read_csv(folder / f"{name}.csv")
    predicted = pd.Series(model.predict(rows)).astype(str).tolist()
    return {"probabilities": model.predict_proba(rows).tolist(), "predicted": predicted}


def night_shifts(rng):
    minutes = pd.to_timedelta(rng.integers(10**6, size=430), "min")
    when = pd.Series(pd.Timestamp("2020", tz="Europe/Paris") + minutes)
    frame = pd.DataFrame({"when": when, "y": (when.dt.hour < 7) ^ (rng.random(430) < 0.05)})
    return "calendar", frame[:400].imbx.study("y").model(), frame[400:]


def write(folder):
    folder.mkdir(parents=True)
    with warnings.catch_warnings(action="ignore", category=pandas_imbx.ImbxWarning):
        rng = np.random.default_rng(0)
        for name, model, rows in [*models(rng), night_shifts(rng)]:
            if model.learners:
                continue
            model.save(folder / f"{name}.imbx")
            pd.DataFrame(rows).to_csv(folder / f"{name}.csv", index=False)
            (folder / f"{name}.json").write_text(json.dumps(answers(model, folder, name)))
            if name == "customers":
                (folder / f"{name}.pickle.xz").write_bytes(lzma.compress(pickle.dumps(model)))


def check(folder):
    opened = [(path.stem, pandas_imbx.load_model(path)) for path in folder.glob("*.imbx")]
    pickled = lzma.decompress((folder / "customers.pickle.xz").read_bytes())
    opened.append(("customers", pickle.loads(pickled)))
    assert len(opened) == 6
    for name, model in opened:
        found = answers(model, folder, name)
        expected = json.loads((folder / f"{name}.json").read_text())
        np.testing.assert_allclose(found["probabilities"], expected["probabilities"], atol=1e-6)
        assert found["predicted"] == expected["predicted"]


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]))
