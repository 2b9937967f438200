"""What the model promised, what it reaches, and the gate's use of both."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gate import visits
from pandas.testing import assert_frame_equal
from pytest import approx
from sklearn.metrics import cohen_kappa_score, precision_score, recall_score
from statsmodels.stats.proportion import proportion_confint
from written_table import written

from pandas_imbx import CheckError, ImbxError, ImbxWarning, load_model
from pandas_imbx._command import main


def people(seed, n_rows, share=0.3):
    rng = np.random.default_rng(seed)
    y = rng.random(n_rows) < share
    frame = pd.DataFrame(rng.normal(0.9 * y[:, None], size=(n_rows, 3)), columns=[*"abc"])
    return frame.assign(y=np.where(y, "sick", "well"))


@pytest.fixture(scope="module")
def study():
    return people(0, 4_000).imbx.study("y")


@pytest.fixture(scope="module")
def model(study):
    return study.model()


def real_kappa(model, frame):
    return cohen_kappa_score(frame["y"], model.predict(frame))


def test_with_labels_it_counts_as_scikit_learn_does(model):
    frame = people(1, 900)
    table, predicted = model.performance(frame, frame["y"]), model.predict(frame)
    assert table.columns.tolist() == ["promised", "estimate", "low", "high"]
    assert table["estimate"].to_dict() == approx(
        {
            "kappa": real_kappa(model, frame),
            "recall": recall_score(frame["y"], predicted, pos_label="sick"),
            "precision": precision_score(frame["y"], predicted, pos_label="sick"),
            "share": (frame["y"] == "sick").mean(),
        }
    )
    found = predicted[frame["y"] == "sick"] == "sick"
    wilson = proportion_confint(found.sum(), len(found), method="wilson")
    assert table.loc["recall", ["low", "high"]].tolist() == approx(wilson)


def test_the_promise_is_kept_on_new_rows_and_in_a_file(study, tmp_path):
    model, frame = study.model(recall=0.9), people(1, 20_000)
    table = model.performance(frame, frame["y"])
    assert table["promised"]["recall"] == approx(0.9, abs=0.01)
    assert table["promised"].tolist() == approx(table["estimate"].tolist(), abs=0.03)
    model.save(tmp_path / "model.imbx")
    loaded = load_model(tmp_path / "model.imbx")
    assert_frame_equal(loaded.performance(frame), model.performance(frame))


@pytest.mark.parametrize("moved", ["shares", "people"])
def test_without_labels_it_follows_the_class_shares_and_the_mix_of_people(model, moved):
    frame = people(2, 8_000, share=0.05)
    if moved == "people":
        frame = people(2, 30_000).pipe(lambda f: f[f["a"] < 0.2])
    table, real = model.performance(frame), real_kappa(model, frame)
    assert table["promised"]["kappa"] - real > 0.1
    assert table["estimate"]["kappa"] == approx(real, abs=0.05)
    assert table["low"]["kappa"] < real < table["high"]["kappa"]
    assert table["estimate"]["share"] == approx((frame["y"] == "sick").mean(), abs=0.02)


@pytest.mark.parametrize("n_rows", [1, 2, 8])
@pytest.mark.parametrize("has_labels", [False, True])
def test_a_few_rows_give_wide_intervals(model, n_rows, has_labels):
    for seed in range(5):
        frame = people(seed, n_rows)
        table = model.performance(frame, frame["y"] if has_labels else None)
        assert (table["high"] - table["low"]).min() > 0.3


def test_other_people_are_not_taken_for_other_class_shares(model):
    """Reweighting would make the sick far commoner than they are."""
    frame = people(2, 30_000).pipe(lambda f: f[f["a"] > 0.5])
    share = model.performance(frame)["estimate"]["share"]
    assert share == approx((frame["y"] == "sick").mean(), abs=0.02)


def test_more_classes_have_only_a_kappa(rng):
    frame = pd.DataFrame({"y": rng.choice(3, 3_000, p=[0.5, 0.3, 0.2])})
    frame["x"] = rng.normal(2 * frame["y"])
    model, new = frame[:1_500].imbx.study("y").model(), frame[1_500:]
    assert model.performance(new)["estimate"].to_dict() == approx(
        {"kappa": real_kappa(model, new)}, abs=0.05
    )


def test_bad_input_is_named(model):
    frame = people(1, 50)
    for x, y, cause in [
        (frame, frame["y"].replace("well", "fine"), "never learned: 'fine'"),
        (frame, frame["y"][:9], "9 labels for 50 rows"),
        (frame.drop(columns="a"), None, "no column 'a'"),
        (frame[:0], None, "no rows"),
        (frame[::-1], frame["y"], "in another order"),
    ]:
        with pytest.raises(ImbxError, match=cause):
            model.performance(x, y)
    with pytest.warns(ImbxWarning, match="Dropped 10 rows"):
        found = model.performance(frame, frame["y"].str.upper().mask(frame.index < 10))
    assert_frame_equal(found, model.performance(frame[10:], frame["y"][10:]))


def names_of_failures(frame, *target, **limits):
    try:
        frame.imbx.check(*target, **limits)
    except CheckError as error:
        return [failure.name for failure in error.failures]
    return []


def test_the_gate_scores_the_model_on_the_labels(model, rng, tmp_path):
    load = people(3, 3_000)
    noisy = load.assign(y=load["y"].mask(rng.random(3_000) < 0.5, np.roll(load["y"], 1)))
    assert names_of_failures(load, "y", baseline=model, max_kappa_drop=0) == []
    assert names_of_failures(noisy, "y", baseline=model) == ["kappa"]
    assert names_of_failures(noisy, "y", baseline=model, max_kappa_drop=0.4) == []
    assert names_of_failures(noisy.drop(columns="y"), baseline=model) == []
    renamed = load.assign(y=load["y"].replace("well", "fine"))
    assert "classes" in names_of_failures(renamed, "y", baseline=model)

    model.save(tmp_path / "model.imbx")
    noisy.to_csv(tmp_path / "t.csv", index=False)
    line = ["check", str(tmp_path / "t.csv"), "--baseline", str(tmp_path / "model.imbx")]
    assert (main(line), main([*line, "--target", "y"])) == (0, 1)


def test_the_gate_sees_a_fall_without_labels_and_a_load_sent_twice(model):
    rarer = people(4, 9_000, share=0.04).drop(columns="y")
    assert "kappa" in names_of_failures(rarer, baseline=model)
    assert "kappa" not in names_of_failures(rarer, baseline=model, max_kappa_drop=0.5)
    assert names_of_failures(pd.concat([people(5, 900)] * 2), baseline=model) == ["repeated_rows"]


def test_a_model_of_format_1_promised_nothing():
    model, load = (
        load_model(Path(__file__).parents[1] / "storage/written_0.3.0/model.imbx"),
        written(2),
    )
    table = model.performance(load, load["y"])
    assert table["promised"].isna().all()
    assert table["estimate"]["kappa"] == approx(real_kappa(model, load))
    with pytest.raises(ImbxError, match="Pass y, or fit the model again"):
        model.performance(load)
    with pytest.warns(ImbxWarning) as said:
        load.imbx.check("y", baseline=model)
    assert any("could not be scored" in str(warning.message) for warning in said)


@pytest.mark.parametrize("seed", [4, 5])
def test_a_threshold_holds_for_new_subjects(seed):
    frame = visits(12_000, np.random.default_rng(seed))
    known, new = (frame[(frame["patient"] % 3 == 0) == side] for side in (True, False))
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        model = known.imbx.study("y", groups="patient").model(recall=0.8)
    assert recall_score(new["y"], model.predict(new)) == approx(0.8, abs=0.1)


def test_an_empty_row_is_no_row(model):
    frame = people(1, 300)
    with pytest.warns(ImbxWarning, match="Left out 200 rows with every cell empty"):
        assert_frame_equal(model.performance(frame.reindex(range(500))), model.performance(frame))


@pytest.mark.parametrize("y", ["y", np.zeros((50, 2))])
def test_labels_must_be_one_for_each_row(model, y):
    with pytest.raises(ImbxError, match="one label for each row"):
        model.performance(people(1, 50), y)


def test_a_load_that_the_model_would_refuse_fails(model):
    load = people(1, 600).astype({"a": str})
    load.loc[5, "a"] = "ERROR"
    with pytest.raises(CheckError, match="a cell is the text 'ERROR'"), pytest.warns(ImbxWarning):
        load.imbx.check("y", baseline=model)


def test_a_column_of_mostly_single_levels_raises_no_false_alarm():
    def with_tickets(seed):
        tickets = np.random.default_rng(seed).integers(1_200, size=600)
        return people(seed, 600).assign(ticket=np.char.add("t", tickets.astype(str)))

    model = with_tickets(0).imbx.study("y").model()
    assert "ticket" in model.feature_names_in_
    load = with_tickets(1)
    assert load.imbx.check("y", baseline=model) is load


@pytest.mark.filterwarnings("ignore:The counted rows have exact values")
@pytest.mark.parametrize("option", ["weights", "counts"])
def test_rows_are_weighed_by_the_column_that_the_model_was_fitted_with(option):
    def survey(seed):
        frame = people(seed, 1_500, share=0.5)
        return frame.assign(stands_for=np.where(frame["y"] == "sick", 1, 9))

    model, frame = survey(0).imbx.study("y", **{option: "stands_for"}).model(), survey(1)
    kappa = cohen_kappa_score(frame["y"], model.predict(frame), sample_weight=frame["stands_for"])
    assert model.performance(frame, frame["y"])["estimate"]["kappa"] == approx(kappa)
    given = model.performance(frame[[*"abc"]], frame["y"], sample_weight=frame["stands_for"])
    assert given["estimate"]["kappa"] == approx(kappa)

    flipped = frame.assign(y=frame["y"].where(frame.index % 2 == 0, frame["y"][::-1].to_numpy()))
    with pytest.raises(CheckError) as caught, warnings.catch_warnings(action="ignore"):
        flipped.imbx.check("y", baseline=model)
    (failure,) = [failure for failure in caught.value.failures if failure.name == "kappa"]
    assert failure.value == approx(model.performance(flipped, flipped["y"])["estimate"]["kappa"])


@pytest.mark.filterwarnings("ignore:The counted rows have exact values")
def test_counted_cases_narrow_the_interval_as_their_rows_would():
    model = people(0, 600).assign(n=1).imbx.study("y", counts="n").model()
    frame = people(1, 200).assign(n=4)
    repeated = frame.loc[frame.index.repeat(4)].drop(columns="n")
    assert_frame_equal(
        model.performance(frame, frame["y"]), model.performance(repeated, repeated["y"])
    )
