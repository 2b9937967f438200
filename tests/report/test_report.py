import dataclasses
import json
import pickle
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from tables import gaussians, of_counts

SCRIPT, FORMULA = "<script>alert(1)</script>", "$x^$"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def results():
    frame = gaussians(np.random.default_rng(0), (400, 200), 9, noise=1)
    frame = frame.assign(y=frame["y"].map({0: SCRIPT, 1: FORMULA})).rename(columns={"x0": SCRIPT})
    comparison = frame.imbx.compare("y", predicted=frame["y"].to_numpy())
    report = frame.assign(**{"<b>": 1}).rename(columns={"y": "<i>"}).imbx.report("<i>")
    return [report, comparison, comparison.bound, comparison.attainable]


def test_users_text_stays_text_in_html(results):
    for result in results:
        page = Page(result._repr_html_())
        tags = "div p ul li table thead tbody tr th td svg g defs path use clippath rect"
        tags += " details summary"
        assert page.tags <= set(tags.split())
        assert SCRIPT in page.text
        assert FORMULA in page.text


def test_results_are_strict_json_frozen_and_small(results):
    for result in results:
        stored = result.to_dict()
        assert json.loads(json.dumps(stored, allow_nan=False)) == stored
        assert pickle.loads(pickle.dumps(result)).to_dict() == stored
        assert len(pickle.dumps(result)) < 600 * 4 * 8  # the size of the report's frame
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.notes = ()
    assert results[1].to_dict()["k_bits"] is None  # infinite: the predictions are perfect


@pytest.mark.parametrize(
    "labels",
    [
        pd.to_datetime(["2020", "2021"]),
        pd.interval_range(0, 2),
        pd.Index([(1, "a"), (2, "b")], tupleize_cols=False),
        pd.Index([False, True]),
        pd.Index([2, "two"]),
    ],
)
def test_any_label_reaches_json_and_text(rng, labels):
    frame = gaussians(rng, (12, 8), 1)
    report = frame.assign(y=labels[frame["y"]]).imbx.report("y")
    classes = json.loads(json.dumps(report.to_dict(), allow_nan=False))["classes"]
    assert [row["count"] for row in classes] == [12, 8]
    assert str(labels[1]) in repr(report)


def test_the_parts_are_those_of_the_separate_calls(mixed):
    report = mixed.imbx.report("y", correction="holm", rng=3)
    assert report.bound.to_dict() == mixed.imbx.kappa_bound("y", rng=3).to_dict()
    assert report.attainable.to_dict() == mixed.imbx.attainable_kappa("y", rng=3).to_dict()
    pd.testing.assert_series_equal(report.metrics, mixed.imbx.metrics("y", correction="holm"))
    tests = mixed.imbx.feature_tests("y", correction="holm")
    pd.testing.assert_frame_equal(report.feature_tests, tests)
    assert report.classes["count"].to_dict() == mixed["y"].value_counts().to_dict()


def test_the_summary_and_the_advice(rng):
    frame = gaussians(rng, (2_940, 60), 2).assign(id=range(3_000))
    report = frame.imbx.report("y")
    for words in ["severely", "2.0% of the 3,000 rows", f"{report.attainable.kappa:.2f}", "small"]:
        assert words in report.summary
    text = " ".join(repr(report).split())
    assert "and a rare class is harder. Plan with the attainable" in Page(report.to_html()).text
    assert "identifier: id" in text
    assert text.count("identifier") == 1


def test_copies_are_said_to_inflate_the_tests(rng):
    report = pd.concat([gaussians(rng, (40, 40), 1, noise=2)] * 2).imbx.report("y")
    assert any("p-values too small" in note for note in report.notes)


@pytest.mark.parametrize(
    ("frame", "why"),
    [
        (of_counts(1, 1).assign(x=[1.5, 2.5]), "at least 5 rows"),
        (of_counts(30, 2).assign(x=np.sin(range(32))), "at least 5 rows"),
        (of_counts(30, 20), "no usable feature"),
        (of_counts(30, 20).assign(x=1, empty=None), "no usable feature"),
        (of_counts(*[5] * 200).assign(x=np.sin(range(1_000))), "at most 50 classes"),
    ],
)
def test_parts_that_the_data_cannot_support(frame, why):
    report = frame.imbx.report("y")
    assert report.bound is report.attainable is None
    assert report.metrics["n_rows"] == len(frame)
    assert why in Page(report.to_html()).text
    assert len(repr(report).splitlines()) < 45
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["bound"] is None


def test_html_stays_short_at_20000_columns(rng):
    """The class is too small for the estimates, so there are no pictures."""
    frame = gaussians(rng, (30, 4), 0, noise=19_999)
    frame.iloc[:, :5_000] = 0.0
    assert len(frame.imbx.report("y").to_html()) < 20_000


def test_to_html_writes_a_page(tmp_path):
    report = pd.DataFrame({"y": ["\u00e9", "\u00e9", "\u732b"]}).imbx.report("y")
    report.to_html(tmp_path / "report.html")
    written = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert written.startswith("<!doctype html>")
    assert "\u732b" in Page(written).text


def test_the_opening_answers_four_questions_in_plain_words(rng):
    """A flag marks 80 of the 100 rare rows and 20 others."""
    frame = of_counts(900, 100).assign(flag=lambda f: (f.index >= 880) & (f.index < 980))
    report = frame.imbx.report("y", correction="holm")
    text = " ".join(repr(report).split())
    outlook = "find about 8 in 10 rows of class 1, and 8 in 10 of its alarms would be right"
    places = [text.index(words) for words in ("10.0% of the", outlook, "trust", "df.imbx.compare")]
    assert places == sorted(places)
    assert "p-value, adjusted by holm" in text


def test_pictures_are_inline_steady_and_optional(results, monkeypatch):
    html = results[0].to_html()
    assert html.count("<svg") == 2
    assert "http" not in html
    assert html == results[0].to_html()
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "<svg" not in results[0].to_html()


@pytest.mark.parametrize("cells", [np.sin(range(1_000)), np.resize(["p", "q"], 1_000)])
def test_blanks_that_tell_the_class_are_named(rng, cells):
    frame = gaussians(rng, (800, 200), 1)
    telling = pd.Series(cells).mask(frame.index % 20 < np.where(frame["y"], 8, 1))
    by_chance = pd.Series(cells).mask(rng.random(1_000) < 0.12)
    notes = " ".join(frame.assign(bmi=telling, other=by_chance).imbx.report("y").notes)
    assert "'bmi' is blank in 40% of class 1 and 5% of class 0" in notes
    assert "'other'" not in notes


def test_the_text_is_short_and_the_html_folds_the_rest(mixed):
    report = mixed.imbx.report("y")
    text = " ".join(str(report).split())
    assert len(text.split()) < 250 + 12 * len(report.contrasts)
    assert f"ROC AUC of {report.attainable.scores['estimate']['roc_auc']:.2f}" in text
    assert f"it is {report.metrics['adjusted_ir']:.1f}" in text
    assert f"can be beaten, is {report.bound.kappa:.2f}" in text
    assert "unlikely to pass" not in text
    assert "unlikely to pass" in report.to_html().partition("<details")[2].partition("</details")[0]
