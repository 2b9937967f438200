"""The search for a key or dates. The call that is told them gives the reference."""

from collections import Counter

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from situations import SITUATIONS, born, dated, keyed, sensors, shuffled, sound
from studies import analysed

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import ImbxError, ImbxWarning

pytestmark = pytest.mark.filterwarnings("ignore::pandas_imbx.ImbxWarning")


@pytest.fixture
def visits(rng):
    return keyed(rng, 900, 6, wobble=0.5)


@pytest.mark.parametrize(
    "kept",
    [
        lambda f: (f, {}),
        lambda f: (f.astype({"ref": float}), {}),
        lambda f: (f.astype({"ref": str}), {"exclude": "ref"}),
        lambda f: (f, {"features": [f"x{j}" for j in range(6)]}),
        lambda f: (f.set_index([np.arange(len(f)), "ref"]), {}),
        lambda f: (dd.from_pandas(f.set_index("ref"), npartitions=3), {}),
        lambda f: (dd.from_pandas(f, npartitions=3), {"exclude": "ref"}),
    ],
)
def test_a_key_gives_the_told_tests_and_one_warning_wherever_it_is_kept(visits, kept):
    frame, options = kept(visits)
    with pytest.warns(ImbxWarning, match="tested as with groups='ref'") as caught:
        found = frame.imbx.feature_tests("y", **options)
    assert len(caught) == 1
    assert_frame_equal(found, visits.imbx.feature_tests("y", groups="ref"))


def test_a_key_that_is_skipped_as_an_identifier_is_found(rng):
    twice = np.append(np.arange(2_000), np.arange(200))
    frame = sound(rng, 2_000).iloc[twice].assign(id=[f"P{n}" for n in twice])
    frame[["x0", "x1"]] += rng.normal(size=(len(frame), 2))
    assert analysed(frame).split() == ("groups", "id")


def test_a_key_gets_no_credit_and_stays_in_a_selection(visits):
    assert "ref" not in visits.imbx.feature_tests("y").index
    assert "ref" in visits.imbx.select_discriminative("y")
    assert "ref" in visits.imbx.feature_tests("y", split="random").index


def test_a_covariate_is_not_taken_for_the_groups(visits):
    visits = visits.astype({"ref": "category"}).rename(columns={"ref": "id"})
    found, plain = (
        visits.imbx.feature_tests("y", adjust_for="id", split=split) for split in ("auto", "random")
    )
    assert_frame_equal(found, plain)
    assert_frame_equal(visits.imbx.study("y").report(adjust_for="id").feature_tests, plain)


def test_dates_in_an_index_without_a_name_are_found(rng):
    frame = dated(rng, sensors(rng, 1_500))
    with pytest.warns(ImbxWarning, match="time=df.index"):
        found = frame.set_index("day").rename_axis(None).imbx.feature_tests("y")
    assert_frame_equal(found, frame.imbx.feature_tests("y", time="day"))


def test_a_date_of_birth_is_no_time_even_if_it_is_excluded(rng):
    frame = born(rng, 5_000, lambda years: pd.to_datetime(years * 3e7 - 6e10, unit="s"))
    assert analysed(frame, exclude="born").split() == ("random", None)


def test_a_link_that_turns_splits_the_estimates_and_leaves_the_tests_plain(rng):
    frame = SITUATIONS["a link that turns, dated"][1](rng, 1_500)
    report = frame.imbx.report("y", exclude="day")
    assert report.attainable.split_by == "day"
    assert_frame_equal(report.feature_tests, frame.drop(columns="day").imbx.feature_tests("y"))


def test_the_order_of_a_file_is_only_a_doubt(rng):
    found = SITUATIONS["a link that turns"][1](rng, 1_500).imbx.kappa_bound("y")
    (doubt,) = found.doubts
    assert (found.split, doubt.kind) == ("random", "order")
    assert "If the file is in time order, pass time=" in doubt.message


def test_a_split_that_is_due_and_cannot_be_made_gives_no_kappa(rng):
    machine = np.arange(1_200) // 30
    x = rng.normal(size=(40, 4))[machine] + 0.5 * rng.normal(size=(1_200, 4))
    frame = pd.DataFrame(x).assign(machine=[f"M{m}" for m in machine], y=machine < 4)
    frame = shuffled(rng, frame)
    for call in (frame.imbx.attainable_kappa, frame.imbx.kappa_bound):
        with pytest.raises(ImbxError, match=r"'machine'.*True has 4 groups.*split='random'"):
            call("y")
    report = frame.imbx.report("y")
    assert report.attainable is report.bound is None
    assert "has 4 groups" in " ".join(report.notes)
    assert frame.imbx.attainable_kappa("y", split="random").kappa > 0.9


@pytest.mark.parametrize("months_ahead", [1, 12])
@pytest.mark.parametrize("sign", ["a trait", "a whole trait", "noisy traits"])
def test_under_time_only_labels_that_look_ahead_raise_a_doubt(rng, months_ahead, sign):
    claims = rng.random((150, 36)) < 0.35 / months_ahead
    month, who = np.divmod(np.arange(24 * 150), 150)
    y = [claims[w, m : m + months_ahead].any() for m, w in zip(month, who, strict=True)]
    traits = {
        "a trait": rng.normal(size=150)[who],
        "a whole trait": rng.integers(10**4, size=150)[who],
        "noisy traits": rng.normal(rng.normal(size=(150, 5))[who], 0.3),
    }
    frame = pd.DataFrame(traits[sign], pd.Index(who, name="customer")).assign(month=month, y=y)
    frame["spend"] = rng.normal(size=len(frame))
    doubts = [d for d in analysed(frame, time="month").doubts() if "look ahead" in d.message]
    assert [doubt.kind for doubt in doubts] == ["subjects"] * (months_ahead > 1)


def test_a_key_is_found_beyond_the_sample_of_the_search(rng):
    who = rng.permutation(np.arange(300_000) // 2)
    frame = pd.DataFrame({"id": who, "x": rng.normal(size=len(who))})
    frame["y"] = (rng.random(150_000) < 0.02)[who]
    assert frame.imbx.feature_tests("y").index.tolist() == ["x"]


def test_on_dask_the_search_reads_a_few_partitions(rng):
    seen = []

    def read(number):
        seen.append(number)
        return sound(np.random.default_rng(number), 40_000, columns=4)

    lazy = dd.from_map(read, range(12), meta=sound(rng, 0, columns=4))
    lazy.imbx.adjusted_ir("y")
    assert sorted(Counter(seen).values()) == [2] * 9 + [3] * 3


def test_a_level_of_the_index_is_no_feature_unless_it_is_named_as_one(visits):
    indexed = visits.assign(arm=np.arange(900) % 2).set_index(["ref", "arm"])
    study = indexed.imbx.study("y", groups="ref")
    assert study.attainable_kappa(by="arm").segments.index.tolist() == [0, 1]
    assert "arm" not in study.report(adjust_for="arm").bound.features
    assert "arm" in indexed.imbx.feature_tests("y", groups="ref", include="arm").index
    kept = indexed.imbx.select_discriminative("y", groups="ref", keep=["arm", "x5"])
    assert kept.index.equals(indexed.index)
    assert set(kept) & {"ref", "arm", "x5"} == {"x5"}


def test_a_feature_whose_few_repeats_could_do_no_harm_stays_a_feature(rng):
    """A quarter of the values have two rows, whose labels have a correlation of 0.5."""
    amount = rng.choice(10**6, 4_000, replace=False)
    y = rng.random(4_000) < 0.5
    again = np.where(rng.random(1_000) < 0.75, y[:1_000], ~y[:1_000])
    frame = pd.DataFrame({"amount": np.append(amount, amount[:1_000]), "y": np.append(y, again)})
    frame["x"] = rng.normal(size=5_000)
    assert analysed(frame).ties.chosen is None
    assert analysed(frame.rename(columns={"amount": "id"})).split() == ("groups", "id")


def test_the_key_of_a_song_is_a_feature(rng):
    key = rng.integers(12, size=3_000)
    y = rng.random(3_000) < np.where(key % 2, 0.3, 0.5)
    frame = pd.DataFrame({"key": key, "tempo": rng.normal(size=3_000), "y": y})
    assert "key" in frame.imbx.feature_tests("y").index


def test_whole_numbers_that_thin_out_at_both_ends_are_a_measurement_and_no_key(rng):
    """The label jumps from value to value in both tables. Only the values' order differs."""
    size = rng.normal(80, 25, 900).round().clip(0, 199).astype(int)
    y = rng.random(900) < rng.beta(1, 2, 200)[size]
    frame = pd.DataFrame({"v": size, "x": rng.normal(size=900), "y": y})
    assert analysed(frame).ties.chosen is None
    renumbered = frame.assign(v=rng.permutation(200)[size])
    assert analysed(renumbered).split() == ("groups", "v")
