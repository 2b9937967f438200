import io
import unicodedata

import numpy as np
import pandas as pd
import pytest
from tables import gaussians

from pandas_imbx import ImbxWarning


def cells(rng):
    frame = pd.DataFrame({name: rng.choice(list("pqrs"), 20_000) for name in ["area", "plan"]})
    frame["y"] = rng.random(len(frame)) < 0.05 + 0.1 * (frame["area"] == "p")
    return frame.value_counts(sort=False).rename("people").reset_index()


def percent_within(keys):
    return lambda f: f.assign(
        p=(100 * f["people"] / f.groupby(keys)["people"].transform("sum")).round(1)
    )


@pytest.mark.parametrize(
    "dress",
    [
        lambda f: pd.read_csv(io.StringIO(f.sort_values("people").to_csv())),
        lambda f: f.reset_index(),
        lambda f: f.assign(p=(f["people"] / f["people"].sum()).map("{:.1%}".format)),
        percent_within("y"),
        percent_within("area"),
        percent_within(["area", "plan"]),
    ],
)
def test_a_table_of_counts_is_seen_through_an_index_or_percentages(rng, dress):
    with pytest.warns(ImbxWarning, match="pass counts='people'"):
        assert dress(cells(rng)).imbx.imbalance_ratio("y") == 1


def test_a_balanced_design_with_other_measurements_is_no_table_of_counts(rng):
    frame = cells(rng).assign(height=lambda f: rng.normal(size=len(f)))
    assert frame.imbx.imbalance_ratio("y") == 1


@pytest.mark.parametrize("above", ["Monthly report,,\n", "Report,,\nof March,,\n,,\n"])
def test_a_header_under_a_title_is_named(rng, above):
    text = above + gaussians(rng, (90, 30), 1, noise=1).to_csv(index=False)
    frame = pd.read_csv(io.StringIO(text))
    with pytest.warns(ImbxWarning) as said:
        frame.imbx.imbalance_ratio(frame.columns[-1])
    assert "Counted 'y' as a class" in str(said[-1].message)
    assert "skiprows=" in str(said[-1].message)


def test_a_class_of_one_row_further_down_is_no_header():
    assert pd.DataFrame({"y": list("ababababcab")}).imbx.imbalance_ratio("y") == 5


def test_two_unicode_forms_are_one_level(rng):
    frame = gaussians(rng, (100, 100), 0).assign(town=rng.choice(["Malm\u00f6", "Oslo"], 200))
    split = frame["town"].map(lambda town: unicodedata.normalize("NFD", town))
    mixed = frame.assign(town=np.where(rng.random(200) < 0.5, split, frame["town"]))
    pd.testing.assert_frame_equal(mixed.imbx.feature_tests("y"), frame.imbx.feature_tests("y"))


def test_a_warning_from_a_study_points_at_the_caller(rng):
    frame = gaussians(rng, (60, 60), 1).assign(name=[f"u{n}" for n in range(120)])
    with pytest.warns(ImbxWarning) as said:
        frame.imbx.report("y")
    assert {warning.filename for warning in said} == {__file__}


@pytest.mark.parametrize("twin", ["Oslo.", "\uff2f\uff53\uff4c\uff4f"])
def test_a_level_that_is_spelt_nearly_alike_gets_a_warning(rng, twin):
    frame = gaussians(rng, (60, 60), 0).assign(town=[twin, *rng.choice(["Oslo", "Rome"], 119)])
    with pytest.warns(ImbxWarning, match="as one level in 'town'"):
        frame.imbx.feature_tests("y")
