"""Every family of dtypes, in every role, gives what NumPy's dtypes give."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from studies import studied

from pandas_imbx import ImbxError, from_dict
from pandas_imbx._compare.model_outputs import model_kappa, model_outputs

LETTERS = np.array(list("abcdefghijkl"), object)


def arrow(values, kind=None):
    array = pa.array(values)
    return pd.Series(pd.arrays.ArrowExtensionArray(array.cast(kind) if kind else array))


def days(codes):
    return pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(codes, "D"))


# Each stores the codes 0 to 11 so that they keep their order and their spacing.
ORDERED = {
    "nullable": lambda c: pd.Series(c, dtype="UInt8"),
    "arrow integers": lambda c: arrow(c),
    "half": lambda c: pd.Series(c.astype("float16")),
    "long double": lambda c: pd.Series(c.astype(np.longdouble)),
    "big-endian integers": lambda c: pd.Series(c.astype(">i4")),
    "big-endian floats": lambda c: pd.Series(c.astype(">f8")),
    "sparse": lambda c: pd.Series(c, dtype=pd.SparseDtype(int, 0)),
    "dates": days,
    "zoned dates": lambda c: days(c).dt.tz_localize("Asia/Tokyo"),
    "sparse dates": lambda c: pd.Series(pd.arrays.SparseArray(days(c).to_numpy())),
    "durations": lambda c: pd.Series(pd.to_timedelta(c, "h")),
    "periods": lambda c: days(c).dt.to_period("D"),
    "arrow periods": lambda c: arrow(days(c).dt.to_period("D")),
    "ordered": lambda c: pd.Series(pd.Categorical(LETTERS[c], LETTERS, ordered=True)),
    "objects": lambda c: pd.Series(c, dtype=object),
}
NOMINAL = {
    "text": lambda c: pd.Series(LETTERS[c]),
    "category": lambda c: pd.Series(pd.Categorical(LETTERS[c], ["unused", *LETTERS])),
    "dictionary": lambda c: arrow(pd.Categorical(LETTERS[c], ["unused", *LETTERS])),
    "unsigned dictionary": lambda c: arrow(LETTERS[c], pa.dictionary(pa.uint32(), pa.string())),
    "intervals": lambda c: pd.Series(pd.interval_range(0, 12)[c]),
    "bytes": lambda c: pd.Series([letter.encode() for letter in LETTERS[c]]),
    "lone surrogates": lambda c: pd.Series(LETTERS[c] + "\udc80", dtype=object),
    "only surrogates": lambda c: pd.Series([chr(0xDC80 + code) for code in c], dtype=object),
}


def outcome(frame, role):
    """Figures that do not depend on the names of the labels, and need no learner."""
    if role == "target":
        return frame.imbx.metrics("v", exclude="y").tolist()
    if role == "feature":
        return frame.imbx.feature_tests("y", exclude="x")["pvalue"].tolist()
    if role == "by":
        return frame.imbx.metrics("y", by="v").to_numpy().ravel().tolist()
    if role == "predicted":
        table = studied(frame.assign(y=frame["v"]), predicted="v")
        return model_kappa(model_outputs(table), 0.95).matrix.ravel().tolist()
    return studied(frame, **{role: "v"}).folds.scored().tolist()


def through_parquet(frame, **options):
    try:
        return pd.read_parquet(io.BytesIO(frame.to_parquet()), **options)
    except (pa.ArrowException, TypeError, ValueError):
        return frame  # Parquet has no such type, or this pandas cannot read it back.


@pytest.mark.parametrize("family", ORDERED | NOMINAL)
@settings(max_examples=2)
@given(seed=st.integers(0, 2**32))
def test_every_dtype_in_every_role(family, seed):
    rng = np.random.default_rng(seed)
    codes = rng.permutation(240) % 12
    plain = pd.DataFrame({"x": rng.normal(codes), "y": rng.random(240) < 0.5})
    frame = plain.assign(v=(ORDERED | NOMINAL)[family](codes))
    plain["v"] = codes if family in ORDERED else LETTERS[codes]
    # A slice is the one filter that pandas can apply to a big-endian column.
    kept = slice(30, None) if "big-endian" in family else codes != 3
    pairs = [(frame, plain), (frame[kept], plain[kept])]
    if family not in ("half", "arrow periods"):  # Their round trip depends on pyarrow's version.
        pairs += [(through_parquet(frame, dtype_backend="pyarrow")[kept], plain[kept])]

    for role in ("target", "feature", "by", "groups", "time", "predicted"):
        for found, expected in pairs:
            if role == "time" and family in NOMINAL:
                with pytest.raises(ImbxError, match="time must hold dates or numbers"):
                    outcome(found, role)
            else:
                assert outcome(found, role) == approx(outcome(expected, role), nan_ok=True), role


@pytest.mark.parametrize("family", ["lone surrogates", "big-endian floats", "arrow periods"])
def test_a_whole_report_on_odd_labels_and_names(rng, family, tmp_path):
    y = np.arange(90) % 2
    names = pd.Index(["\udc80", "y"], dtype=object)
    frame = pd.DataFrame({"x": rng.normal(y), "y": (ORDERED | NOMINAL)[family](y)})
    report = frame.set_axis(names, axis=1).imbx.report("y")
    assert report.classes["count"].tolist() == [45, 45]
    assert str(from_dict(report.to_dict())).encode() == str(report).encode()
    report.to_html(tmp_path / "report.html")


def test_intervals_as_column_labels(rng):
    y = np.arange(60) % 2
    columns = pd.IntervalIndex.from_tuples([(0, 2), (1, 3), (3, 4)])
    frame = pd.DataFrame(np.c_[rng.normal(3 * y), rng.normal(size=60), y], columns=columns)
    for target in (columns[2], frame[columns[2]]):
        assert frame.imbx.select_discriminative(target).columns.tolist() == [columns[0], columns[2]]
    with pytest.raises(ImbxError, match=r"no column 3\.5"):
        frame.imbx.metrics(3.5)


@pytest.mark.skipif(np.finfo(np.longdouble).maxexp <= 1024, reason="long double is float64 here")
def test_a_long_double_beyond_float64_is_named():
    frame = pd.DataFrame({"vast": np.longdouble(10) ** np.arange(400, 404)})
    with pytest.raises(ImbxError, match="'vast' has values beyond"):
        frame.imbx.feature_tests([0, 0, 1, 1])
