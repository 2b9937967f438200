"""split="auto": one choice, which every answer follows. A call that is told gives the reference."""

import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx
from situations import SITUATIONS, dated, keyed, replicates, sensors, sound
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from stored import through_json
from studies import analysed

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import BlendClassifier, CheckError, ImbxError, ImbxWarning, from_dict, load_model
from pandas_imbx._command import main

pytestmark = pytest.mark.filterwarnings("ignore:.*if the model will serve the same")


@pytest.fixture(scope="module")
def visits():
    return keyed(np.random.default_rng(7), 900, 6)


@pytest.fixture(scope="module")
def study(visits):
    return visits.imbx.study("y")


@pytest.fixture(scope="module")
def told(visits):
    return visits.imbx.study("y", groups="ref")


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("text key", ("groups", "ref")),
        ("no key", ("groups", None)),
        ("no key, measured twice", ("groups", None)),
        ("replicates", ("groups", None)),
        ("replicates, sorted by class", ("groups", None)),
        ("slow sensors, dated", ("time", "day")),
        ("years", ("time", "year")),
        ("a link that turns", ("random", None)),
        ("a link that turns, dated", ("time", "day")),
    ],
)
def test_the_split_is_by_what_holds_the_rows_together(rng, name, split):
    frame = SITUATIONS[name][1](rng, 2_000)
    assert analysed(frame).split() == split
    assert analysed(frame, split="random").split() == ("random", None)


def test_a_key_that_was_handed_out_class_by_class_is_found(rng):
    child = np.repeat(np.arange(200), 4)
    frame = pd.DataFrame({"child": child, "visit": np.arange(800) % 4, "y": child >= 150})
    frame = frame.assign(
        **{trait: rng.integers(25, size=200)[child] for trait in ("age", "base", "dose")}
    )
    assert analysed(frame.sample(frac=1, random_state=0)).split() == (
        "groups",
        "child",
    )


def test_a_declared_category_stays_a_feature_unless_its_rows_are_alike(rng):
    shop = rng.integers(200, size=1_500)
    y = rng.random(1_500) < np.where(rng.random(200) < 0.3, 0.9, 0.05)[shop]
    frame = pd.DataFrame({"shop": pd.Categorical(shop), "x": rng.normal(size=1_500), "y": y})
    assert analysed(frame).split() == ("random", None)
    frame["x"] += rng.normal(size=200)[shop]
    assert analysed(frame).split() == ("groups", "shop")


def test_a_code_of_very_uneven_sizes_stays_a_feature_but_blanks_do_not_count(rng):
    def table(key):
        y = rng.random(2_000) < np.where(rng.random(300) < 0.3, 0.9, 0.05)[key]
        return pd.DataFrame({"code": key, "x": rng.normal(rng.normal(size=300)[key]), "y": y})

    popularity = 1 / np.arange(5, 305)
    products = table(rng.choice(300, 2_000, p=popularity / popularity.sum()))
    assert analysed(products).split() == ("random", None)
    patients = table(rng.integers(150, size=2_000))
    patients["code"] = patients["code"].mask(patients["code"] < 40)
    assert analysed(patients).split()[0] == "groups"


def test_a_found_key_gives_what_the_told_key_gives(visits, study, told):
    found, at_random = study.attainable_kappa(), visits.imbx.attainable_kappa("y", split="random")
    assert found.kappa == approx(told.attainable_kappa().kappa, abs=0.05)
    assert study.kappa_bound().kappa == approx(told.kappa_bound().kappa, abs=0.05)
    assert found.kappa_at_random == at_random.kappa == at_random.kappa_at_random > found.kappa + 0.2
    assert_frame_equal(study.report().feature_tests, told.report().feature_tests)
    assert "ref" not in study.class_distances().index.union(study.feature_importance().index)
    assert (told.attainable_kappa().split, told.attainable_kappa().kappa_at_random) == (
        "groups",
        None,
    )


def test_the_result_says_what_was_done_and_stores_it(study):
    found = study.attainable_kappa()
    for result in (found, study.report()):
        text = " ".join(str(result).split())
        assert text.count(f"would have claimed a kappa of {found.kappa_at_random:.2f}") == 1
        assert "groups='ref', or split='random'" in text
    assert "Settle" not in study.report().summary
    for result in (found, study.kappa_bound()):
        again = from_dict(through_json(result))
        assert (again.split, again.split_by, again.options["groups"]) == ("groups", "ref", None)


def test_a_pickle_without_the_new_fields_opens_whole(study):
    old = pickle.loads(pickle.dumps(study.kappa_bound()))
    del vars(old)["split"], vars(old)["split_by"]
    assert pickle.loads(pickle.dumps(old)).to_dict()["split"] is None


def test_dates_as_text_split_by_time_and_dask_agrees(rng, tmp_path):
    frame = dated(rng, sensors(rng, 1_500)).astype({"day": str})
    dd.from_pandas(frame, npartitions=6).to_parquet(tmp_path)
    found, lazy = (f.imbx.report("y") for f in (frame, dd.read_parquet(tmp_path)))
    expected = frame.assign(day=pd.to_datetime(frame["day"])).imbx.report("y")
    for report in (found, lazy):
        assert (report.attainable.split, report.bound.split_by) == ("time", "day")
        assert report.attainable.kappa == approx(expected.attainable.kappa)
        pvalues = report.feature_tests["pvalue"]
        assert pvalues.tolist() == approx(expected.feature_tests["pvalue"].tolist())


def test_blocks_reach_the_rows_outside_a_sample(rng):
    frame = replicates(rng, 3_000, 30).sort_values("y", kind="stable")
    found, lazy = (
        f.imbx.kappa_bound("y", max_rows=1_000)
        for f in (frame, dd.from_pandas(frame.reset_index(drop=True), npartitions=3))
    )
    assert found.split == lazy.split == "groups"
    assert found.kappa == approx(lazy.kappa)
    assert found.kappa < frame.imbx.kappa_bound("y", max_rows=1_000, split="random").kappa - 0.3


def test_a_random_splits_predictions_are_not_called_a_leak(visits, study):
    x = visits[["x3", "x4", "x5"]]
    folds = KFold(shuffle=True, random_state=0)
    predicted = cross_val_predict(KNeighborsClassifier(1), x, visits["y"], cv=folds)
    fair = study.compare(predicted=predicted, by=visits["x0"] > 0)
    assert fair.ci.low > fair.attainable.ceiling
    assert (fair.verdict, fair.attainable.split) == ("no clear gap", "groups")
    assert "flattered in the same way" in fair.summary
    assert study.compare(predicted=visits["y"].to_numpy()).verdict == "above the ceiling"


def test_the_model_finds_as_many_new_subjects_as_a_told_one(visits, study, told, tmp_path):
    new = keyed(np.random.default_rng(1), 6_000, 6)
    new["ref"] = np.resize(np.setdiff1d(np.arange(1, 1_400), visits["ref"]), len(new))
    x, y = visits.drop(columns="y"), visits["y"]
    with pytest.warns(ImbxWarning, match="by groups, from 'ref'"):
        fitted = BlendClassifier(recall=0.8).fit(x, y)
    flattered = BlendClassifier(recall=0.8, split="random").fit(x, y)
    models = [told.model(recall=0.8), study.model(recall=0.8), fitted, flattered]
    expected, *recalls, at_random = (m.predict(new)[new["y"]].mean() for m in models)
    assert recalls == approx([expected] * 2, abs=0.02)
    assert at_random < expected - 0.3
    for model in (fitted, flattered):
        model.save(tmp_path / "model.imbx")
        assert load_model(tmp_path / "model.imbx").split == model.split


def test_the_gate_and_the_command_follow_the_choice(visits, study, tmp_path, capsys):
    kappa = study.attainable_kappa().kappa
    with pytest.raises(CheckError) as caught:
        visits.imbx.check("y", min_kappa=0.4, forbid=["subjects"])
    assert [(f.name, f.value) for f in caught.value.failures] == [
        ("min_kappa", kappa),
        ("forbid", 1),
    ]
    for baseline in (study.report(), visits.imbx.report("y", split="random")):
        visits.imbx.check("y", baseline=baseline, max_kappa_drop=0.05)
    visits.to_csv(tmp_path / "visits.csv", index=False)
    for flags, split in [([], "groups"), (["--split", "random"], "random")]:
        assert (
            main(["report", str(tmp_path / "visits.csv"), "--target", "y", "--json", *flags]) == 0
        )
        assert json.loads(capsys.readouterr().out)["attainable"]["split"] == split
    with pytest.raises(ImbxError, match="split cannot be 'groups'"):
        visits.imbx.study("y", split="groups")


def test_a_found_key_is_no_new_leak_in_a_later_load(rng):
    def load():
        who = np.repeat(np.arange(100), 6)
        y = (rng.random(100) < 0.5)[who]
        return pd.DataFrame({"patient": who, "x": rng.normal(y), "y": y})

    study = load().imbx.study("y")
    assert study.attainable_kappa().split_by == "patient"
    later = load()
    for baseline in (study.report(), study.model()):
        assert later.imbx.check("y", baseline=baseline, tolerance=0.9) is later


def test_groups_stay_apart_though_equal_rows_chain_them(rng):
    frame = sound(rng, 600)
    chained = pd.concat([frame, frame[::20]])
    groups = np.append(np.arange(600) // 20, (np.arange(30) + 1) % 30)
    found = chained.imbx.attainable_kappa("y", groups=groups)
    assert found.kappa == approx(frame.imbx.attainable_kappa("y").kappa, abs=0.1)


@pytest.mark.parametrize(
    "held", [pd.DataFrame, lambda f: dd.from_pandas(f, npartitions=2)], ids=["pandas", "dask"]
)
def test_columns_that_were_chosen_among_many_get_no_estimate(rng, held):
    noise = pd.DataFrame(rng.normal(size=(100, 400))).add_prefix("g").assign(y=np.arange(100) % 2)
    chosen = held(noise).imbx.select_discriminative("y").dropna().rename(columns={"y": "label"})
    for call in (chosen.imbx.attainable_kappa, chosen.imbx.kappa_bound, chosen.imbx.learning_curve):
        with pytest.raises(ImbxError, match="select_discriminative chose these columns among 400"):
            call("label")
    report = chosen.imbx.report("label")
    assert report.attainable is report.bound is None
    assert "before that choice" in " ".join(report.notes)
    assert not noise.attrs


def test_a_harmless_choice_chains_and_any_choice_can_be_fitted(rng):
    frame = sound(rng, 2_000).assign(y=lambda f: f["x0"] + rng.normal(size=2_000) > 1)
    chosen = frame.imbx.select_discriminative("y")
    assert len(chosen.columns) < 5
    assert json.loads(json.dumps(chosen.attrs)) == chosen.attrs
    assert chosen.imbx.attainable_kappa("y").kappa == approx(
        frame.imbx.attainable_kappa("y").kappa, abs=0.03
    )
    wide = pd.DataFrame(rng.normal(size=(100, 400))).assign(y=np.arange(100) % 2)
    x = wide.imbx.select_discriminative("y").drop(columns="y")
    assert BlendClassifier().fit(x, wide["y"]).n_features_in_ == x.shape[1]


def test_a_key_of_uneven_sizes_that_follows_the_class_is_found_by_its_traits(rng):
    who = rng.integers(300, size=2_000)
    frame = pd.DataFrame(rng.integers(25, size=(300, 3))[who], columns=[*"abc"])
    frame = frame.assign(noise=rng.normal(size=2_000), ref=who, y=who < 100)
    assert analysed(frame).split() == ("groups", "ref")


def test_a_key_of_many_values_is_chosen_though_only_the_labels_are_alike(rng):
    frame = keyed(rng, 2_000, 6)[["x0", "x1", "x2", "ref", "y"]]
    assert analysed(frame).split() == ("groups", "ref")


def test_a_column_of_elapsed_seconds_does_not_hide_the_order(rng):
    frame = SITUATIONS["slow sensors"][1](rng, 2_000)
    frame["elapsed"] = rng.exponential(size=len(frame)).cumsum()
    assert analysed(frame).split()[0] != "random"


def test_dates_with_the_year_last_are_put_in_order(rng):
    frame = dated(rng, sensors(rng, 2_000))
    as_numbers = frame.assign(day=frame["day"].dt.strftime("%d%m%Y").astype(int))
    times = analysed(as_numbers).table.vectors.time
    assert times.rank().tolist() == frame["day"].rank().tolist()


def test_found_subjects_reach_the_rows_outside_a_sample(rng):
    frame = SITUATIONS["text key"][1](rng, 4_000)
    groups = analysed(frame, max_rows=1_500).table.vectors.groups
    assert pd.factorize(groups)[0].tolist() == pd.factorize(frame["ref"])[0].tolist()
