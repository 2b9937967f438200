import io
import re

import numpy as np
import pandas as pd
import pytest
from tables import of_counts

from pandas_imbx import ImbxError, ImbxWarning


@pytest.mark.parametrize(
    "labels",
    [
        [0, 0, 1, 0, 0, 1],
        [True, True, False],
        [0.5, 0.5, 1.5],
        list("aab"),
        pd.Categorical(list("aab"), categories=list("abc")),
        pd.Categorical([0.1, 0.1, 0.2, 0.3]),
        pd.to_datetime(["2020", "2020", "2021"]),
    ],
)
def test_labels_of_any_dtype(labels, backend):
    assert backend(pd.DataFrame({"y": labels})).imbx.imbalance_ratio("y") == 2


@pytest.mark.parametrize(
    "labels", [[0, 0, 1, np.nan, np.nan, np.nan], ["a", "a", "b", None, "", " "]]
)
def test_missing_labels_are_dropped_and_counted(labels, backend):
    with pytest.warns(ImbxWarning, match="Dropped 3 rows") as caught:
        found = backend(pd.DataFrame({"y": labels})).imbx.metrics("y")
    assert found[["n_rows", "n_classes"]].tolist() == [3, 2]
    assert [warning.filename for warning in caught] == [__file__]


def test_unlabelled_rows_reach_no_statistic(mixed):
    gappy = mixed.assign(y=mixed["y"].where(mixed.index % 7 > 0))
    clean = gappy.dropna(subset="y").imbx.report("y").to_dict()
    with pytest.warns(ImbxWarning, match="Dropped 58 rows"):
        found = gappy.imbx.report("y").to_dict()
    assert found["attainable"]["kappa"] == pytest.approx(clean["attainable"]["kappa"])
    pd.testing.assert_frame_equal(*(pd.DataFrame(r["feature_tests"]) for r in (found, clean)))


@pytest.mark.parametrize("stray", ["Total", "y", "?"])
def test_a_row_that_is_not_data_is_named(stray):
    with pytest.warns(ImbxWarning, match=re.escape(f"Counted {stray!r} as a class")):
        assert pd.DataFrame({"y": [*"aaabb", stray]}).imbx.imbalance_ratio("y") == 3


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([], "no rows"),
        ([np.nan, np.nan], "Every label is missing"),
        (["a", "a"], "only one class"),
        (np.arange(10) / 10 + 0.05, "continuous"),
        ([f"row {i}" for i in range(30)], "nearly every row"),
        (np.arange(3003) // 3, "limit is 1,000"),
        ([[1], [2], [1]], "lists"),
    ],
)
def test_a_target_that_is_not_classes(labels, cause, backend):
    with pytest.raises(ImbxError, match=cause):
        backend(pd.DataFrame({"y": labels})).imbx.imbalance_ratio("y")


def test_every_form_of_target(mixed):
    expected, features = mixed.imbx.feature_tests("y"), mixed.drop(columns="y")
    for frame, target in [
        (mixed, mixed["y"]),
        (features, mixed["y"][::-1]),
        (features, mixed["y"].to_numpy()),
        (features, mixed["y"].tolist()),
        (features, pd.Categorical(mixed["y"])),
    ]:
        pd.testing.assert_frame_equal(frame.imbx.feature_tests(target), expected)


def test_a_target_made_from_a_column_does_not_test_that_column(mixed):
    with pytest.warns(ImbxWarning, match="made from the column 'size'"):
        assert "size" not in mixed.imbx.feature_tests(mixed["size"] > 1).index
    assert "size" in mixed.imbx.feature_tests(mixed["size"] > 1, include="size").index


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ([0, 1], "each of the 4 rows"),
        (np.zeros((4, 2)), "shape"),
        ({0, 1}, "each of the 4 rows"),
        (of_counts(2, 2), "single brackets"),
        (pd.Series([0, 1, 0, 1], index=[2, 3, 4, 5]), "lacks 2"),
        (pd.Series([0, 1, 0, 1], index=[0, 0, 1, 1]), "duplicated index"),
    ],
)
def test_a_target_that_does_not_line_up(target, cause):
    with pytest.raises(ImbxError, match=cause):
        of_counts(2, 2).imbx.imbalance_ratio(target)


def test_a_wrapped_array_on_a_shuffled_frame_is_warned_of():
    shuffled, labels = pd.DataFrame({"x": [1.0, 2, 3, 4]}, [3, 2, 1, 0]), pd.Series([0, 0, 1, 1])
    with pytest.warns(ImbxWarning, match=r"matched by index.*to_numpy"):
        warned = shuffled.imbx.feature_tests(labels)
    named = shuffled.imbx.feature_tests(labels.rename("y"))
    assert warned["r"]["x"] == named["r"]["x"] == pytest.approx(-2 / 5**0.5)


@pytest.mark.parametrize("option", ["target", "features", "exclude", "include", "groups"])
def test_a_missing_name_gets_the_nearest(mixed, option):
    with pytest.raises(ImbxError, match=rf"'Regoin' \(given as {option}\).*'region'"):
        mixed.imbx.kappa_bound(**{"target": "y", option: "Regoin"})


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("x;y\n1;a\n", "sep=';'"),
        ("x\ty\n1\ta\n", r"sep='\\t'"),
        ("Sales,,\nx,z,y\n1,2,a\n", "skiprows"),
        ("1.5,a\n2.5,b\n", "header=None"),
        ("x, y\n1,a\n", "' y'"),
    ],
)
def test_a_misread_file_gets_a_hint(text, hint):
    with pytest.raises(ImbxError, match=hint):
        pd.read_csv(io.StringIO(text)).imbx.imbalance_ratio("y")


@pytest.mark.parametrize("name", ["y", "size"])
def test_duplicated_names(mixed, name):
    with pytest.raises(ImbxError, match="duplicated"):
        pd.concat([mixed, mixed[name]], axis=1).imbx.feature_tests("y")


def test_any_index_and_column_labels(mixed):
    expected = mixed.imbx.feature_tests("y")["pvalue"].tolist()
    pairs = pd.MultiIndex.from_product([list("abc"), range(3)])
    for columns in (range(9), pairs, [*"abcde", 1.5, ("t", 1), None, 0]):
        frame = mixed.set_axis(columns, axis=1).set_axis(["same"] * len(mixed))
        assert frame.imbx.feature_tests(frame.columns[-1])["pvalue"].tolist() == expected


def test_a_target_in_the_index_or_with_a_default_name(mixed):
    sizes = mixed["y"].value_counts()
    assert mixed.set_index("y").imbx.imbalance_ratio("y") == sizes.max() / sizes.min()
    unnamed = pd.DataFrame(mixed[["size", "noise"]].to_numpy())
    assert unnamed.imbx.feature_tests(mixed["y"].rename(0)).index.tolist() == [0, 1]
    with pytest.raises(ImbxError, match="by holds lists"):
        mixed.assign(tags=[[1]] * len(mixed)).imbx.metrics("y", by="tags")


def test_features_exclude_and_their_clashes(mixed):
    assert mixed.imbx.feature_tests("y", features=["sex", "size"]).index.tolist() == ["size", "sex"]
    assert mixed.imbx.feature_tests("y", exclude=mixed.columns[1:]).index.tolist() == ["size"]
    for clash in ({"features": ["y"]}, {"features": "sex", "exclude": "sex"}):
        with pytest.raises(ImbxError, match="cannot be both"):
            mixed.imbx.feature_tests("y", **clash)
