"""What was pickled with an earlier release opens whole. make_pickles.py wrote the samples."""

import json
import lzma
import pickle
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
import saved_models
from packaging.version import Version
from pytest import approx
from stored import assert_holds, through_json

from pandas_imbx import from_dict, load_model

PICKLES = Path(__file__).with_name("pickles")


def samples(pattern):
    paths = sorted(PICKLES.glob(f"*/{pattern}.pickle.xz"))
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.stem}")


def opened(path):
    """No library promises to open what a later version pickled, nor scikit-learn any other's."""
    pickled = lzma.decompress(path.read_bytes())
    for library, wrote in json.loads(path.with_name("libraries.json").read_text()).items():
        if library == "scikit-learn":
            can_open = b"sklearn." not in pickled or version(library) == wrote
        else:
            can_open = Version(version(library)) >= Version(wrote)
        if not can_open:
            pytest.skip(f"written by {library} {wrote}")
    return pickle.loads(pickled)


@samples("model_*")
def test_a_model_gives_its_old_answers(path, tmp_path):
    sample = opened(path)
    models = [sample["model"], pickle.loads(pickle.dumps(sample["model"]))]
    if not sample["model"].learners:
        sample["model"].save(tmp_path / "model.imbx")
        models.append(load_model(tmp_path / "model.imbx"))
    for model in models:
        assert model.predict_proba(sample["rows"]).tolist() == [
            approx(row, abs=1e-6) for row in sample["probabilities"]
        ]
        assert model.predict(sample["rows"]).tolist() == sample["predicted"]


@pytest.mark.parametrize(
    "folder", sorted(PICKLES.with_name("models").iterdir()), ids=lambda p: p.name
)
def test_saved_models_give_their_old_answers(folder):
    saved_models.check(folder)


@samples("result_*")
def test_a_result_holds_all_that_it_held(path):
    sample = opened(path)
    for result in (sample["result"], pickle.loads(pickle.dumps(sample["result"]))):
        assert_holds(through_json(result), json.loads(sample["stored"]))
        assert str(from_dict(through_json(result))) == str(result)
        assert result._repr_html_()


@samples("result_[al]*")  # the attainable kappa, and the learning curve
def test_a_result_answers_as_it_did(path):
    """0.2.0 corrected both formulas, so a pickle of format 2 answers as its stored dict does."""
    sample = opened(path)
    stored = json.loads(sample["stored"])
    questions = {
        "at_one_percent": lambda result: result.at_prevalence(0.01),
        "forecast": lambda result: result.forecast(1_000).to_numpy(),
    }
    (name,) = questions.keys() & sample.keys()
    ask = questions[name]
    expected = ask(from_dict(stored)) if stored.get("format") == 2 else sample[name]
    assert ask(sample["result"]) == approx(np.asarray(expected))


@samples("error")
def test_a_failed_check_says_what_it_said(path):
    sample = opened(path)
    assert str(sample["error"]) == sample["text"]


def test_a_pickle_opens_before_the_package_is_imported():
    code = "import lzma, pickle, sys; print(type(pickle.load(lzma.open(sys.argv[1]))['result']))"
    path = PICKLES / "8fd2396_oldest/result_report.pickle.xz"
    assert "Report" in subprocess.check_output([sys.executable, "-c", code, path], text=True)
