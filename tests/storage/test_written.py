"""What earlier releases stored of a table with text and codes, which each read in its own way."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from written_table import written

from pandas_imbx import CheckError, ImbxWarning, from_dict, load_model


@pytest.fixture(params=sorted(Path(__file__).parent.glob("written_*.0")), ids=lambda p: p.name)
def folder(request):
    return request.param


def stored(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


def test_the_model_answers_as_it_did_and_again_once_it_is_saved(folder, tmp_path):
    model = load_model(folder / "model.imbx")
    model.save(tmp_path / "again.imbx")
    for opened in (model, load_model(tmp_path / "again.imbx")):
        np.testing.assert_allclose(
            opened.predict_proba(written(1, 40)), stored(folder, "answers"), atol=1e-6
        )


@pytest.mark.parametrize("name", ["profile", "report", "model"])
def test_a_baseline_passes_a_sound_load_and_fails_a_spoilt_one(folder, name):
    baseline = (
        load_model(folder / "model.imbx") if name == "model" else from_dict(stored(folder, name))
    )
    load = written(2)
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        assert load.imbx.check("y", baseline=baseline) is load
        with pytest.raises(CheckError, match="'plan'"):
            load.assign(plan=range(len(load))).imbx.check("y", baseline=baseline)
