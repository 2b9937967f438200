"""Each doubt is raised on the trouble that it names, and on no other table."""

import warnings

import numpy as np
import pandas as pd
import pytest
import real_tables
from situations import SITUATIONS, keyed, sensors
from sklearn.datasets import load_breast_cancer
from studies import studied
from tables import gaussians

from pandas_imbx import ImbxWarning


def doubts_of(frame, **roles):
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        return {doubt.kind: doubt.columns for doubt in studied(frame, **roles).doubts()}


@pytest.mark.parametrize("name", SITUATIONS)
def test_each_situation_raises_its_own_doubt_alone(rng, name):
    kind, make = SITUATIONS[name]
    assert list(doubts_of(make(rng, 2_000))) == ([kind] if kind else [])


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("slow sensors", ()),
        ("slow sensors, dated", ("day",)),
        ("text key", ("ref",)),
        ("no key", ("x3", "x4", "x5")),
        ("made from two columns", ("revenue", "cost")),
        ("one of the dummies", tuple(f"plan_{n}" for n in range(8) if n != 3)),
        ("a note that tells the outcome", ("note",)),
        ("numbers as text", ("extra",)),
    ],
)
def test_a_doubt_names_its_columns(rng, name, columns):
    kind, make = SITUATIONS[name]
    assert doubts_of(make(rng, 2_000))[kind] == columns


def test_the_advised_call_settles_the_doubt(rng):
    assert not doubts_of(sensors(rng, 2_000), time=np.arange(2_000))
    assert not doubts_of(keyed(rng, 2_000, 6).sort_values("ref"), groups="ref")


def test_a_report_leads_with_the_doubt_and_says_it_once(rng):
    report = keyed(rng, 800, 5).imbx.report("y")
    (doubt,) = report.doubts
    assert report.summary.startswith(doubt.message)
    assert "groups='ref'" in doubt.message
    assert report.doubts == report.bound.doubts == report.attainable.doubts
    for result in (report, report.bound, report.attainable):
        assert doubt.message in result.notes
        assert " ".join(repr(result).split()).count(doubt.message) == 1


def test_few_groups_are_counted_as_groups(rng):
    frame = gaussians(rng, (300, 300), 2).assign(site=np.arange(600) // 30, id=range(600))
    report = frame.imbx.report("y", groups="site")
    assert "Watch out for a class with few groups; see" in report.summary
    assert any("0 has 10 groups" in note for note in report.notes)


def test_rows_that_repeat_within_their_group_are_no_doubt(rng):
    frame = gaussians(rng, (100, 100), 1, noise=2).rename_axis("who").reset_index()
    assert not doubts_of(pd.concat([frame] * 3), groups="who")
    assert "copies" in doubts_of(pd.concat([frame, *[frame[100:]] * 2]), groups="who")


def test_a_report_names_only_the_checks_that_ran(rng):
    report = gaussians(rng, (40, 40), 1).imbx.report("y", groups=np.arange(80) // 2)
    assert "for change over time, copied rows and leaks raised" in " ".join(repr(report).split())


def test_small_numbers_with_more_decimals_are_not_taken_for_smote():
    """The table keeps four digits, and only benign tumours have a radius under 10."""
    frame = load_breast_cancer(as_frame=True).frame
    assert not frame.imbx.kappa_bound("target").doubts


@pytest.mark.parametrize(
    ("name", "columns"), [("flare-F", ["y"]), ("pc1", ["y"]), ("page-blocks0", [])]
)
def test_a_real_table_that_is_sorted_by_its_strongest_column_has_no_subjects(name, columns):
    frame = real_tables.load(name)
    numbers = frame.drop(columns="y").select_dtypes("number")
    strongest = numbers.corrwith(pd.Series(pd.factorize(frame["y"])[0], frame.index)).abs().idxmax()
    assert studied(frame.sort_values([*columns, strongest])).doubts() == ()


def test_one_class_that_stands_apart_among_many_is_no_leak():
    assert studied(real_tables.load_every_class("segment")).doubts() == ()
