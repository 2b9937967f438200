"""What 0.3.0 stored of a table whose text and codes are now read otherwise."""

import json
import warnings

import numpy as np
import pytest
from written_table import FOLDER, written

from pandas_imbx import CheckError, ImbxWarning, from_dict, load_model


def stored(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def test_the_model_answers_as_it_did_and_again_once_it_is_saved(tmp_path):
    model = load_model(FOLDER / "model.imbx")
    model.save(tmp_path / "again.imbx")
    for opened in (model, load_model(tmp_path / "again.imbx")):
        np.testing.assert_allclose(
            opened.predict_proba(written(1, 40)), stored("answers"), atol=1e-6
        )


@pytest.mark.parametrize("name", ["profile", "report", "model"])
def test_a_baseline_passes_a_sound_load_and_fails_a_spoilt_one(name):
    baseline = load_model(FOLDER / "model.imbx") if name == "model" else from_dict(stored(name))
    load = written(2)
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        assert load.imbx.check("y", baseline=baseline) is load
        with pytest.raises(CheckError, match="'plan'"):
            load.assign(plan=range(len(load))).imbx.check("y", baseline=baseline)
