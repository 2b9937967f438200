"""A saved or pickled model answers as it did, and a file that is not sound is refused."""

import enum
import hashlib
import io
import json
import os
import pickle
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.tree import ExtraTreeRegressor
from tables import gaussians

from pandas_imbx import BlendClassifier, ImbxError, ImbxWarning, load_model
from pandas_imbx._learners import forest as export
from pandas_imbx._learners.forest import forest_of_trees, forests_of_booster

seeded = settings(derandomize=True, deadline=None, max_examples=80)


@pytest.fixture(scope="module")
def board():
    """A model that needs its trees."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.random((300, 2)) * 3, columns=["a", "b"])
    model = BlendClassifier().fit(x, (x // 1).sum(axis=1) % 2)
    return model, x[:20]


@pytest.fixture(scope="module")
def saved(board, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.imbx"
    board[0].save(path)
    return path


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def load_members(members, beside, signed=True):
    """With digests that fit, as a faulty writer would give them."""
    if signed:
        manifest = json.loads(members["manifest.json"])
        manifest["sha256"] = {n: hashlib.sha256(members[n]).hexdigest() for n in manifest["sha256"]}
        members = members | {"manifest.json": json.dumps(manifest)}
    with zipfile.ZipFile(beside.with_name("other"), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return load_model(beside.with_name("other"))


def as_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def parts(stored):
    if isinstance(stored, dict) and "part" in stored:
        yield stored
    if isinstance(stored, dict | list):
        for inner in stored.values() if isinstance(stored, dict) else stored:
            yield from parts(inner)


def test_a_file_and_a_pickle_give_the_same_answers(model, batch, tmp_path):
    model.save(tmp_path / "model.imbx")
    pickled = pickle.dumps(model)
    for opened in (load_model(tmp_path / "model.imbx"), pickle.loads(pickled)):
        assert (opened.predict_proba(batch) == model.predict_proba(batch)).all()
        assert (opened.predict(batch) == model.predict(batch)).all()
        assert (opened.get_params(), opened.positive_) == (model.get_params(), model.positive_)
        with pytest.warns(ImbxWarning, match="'plan'"):
            opened.predict(batch.assign(plan="?"))
    for name in (b"pandas_imbx._", b"sklearn", b"numpy", b"DataFrame"):
        assert name not in pickled


@pytest.mark.parametrize(
    "labels",
    [
        [False, True],
        [0.5, 1.5],
        [(1, "a"), (2, "b")],
        pd.to_datetime(["2020", "2021"]),
        pd.to_datetime(["2020", "2021"]).tz_localize("Europe/Paris"),
        pd.cut([1, 2], 2),
    ],
)
def test_labels_and_names_keep_their_types(rng, tmp_path, labels):
    frame = gaussians(rng, (20, 20), 4)
    x = frame[["x0"]].set_axis(pd.Index([("x", 0)]), axis=1)
    y = pd.Series(labels).take(frame.y)
    model = BlendClassifier(positive=y.iloc[0]).fit(x, y)
    model.save(tmp_path / "m")
    opened = load_model(tmp_path / "m")
    assert opened.positive_ == opened.positive == labels[0]
    assert pd.Series(opened.predict(x[::39])).tolist() == list(labels)


class Colour(enum.Enum):
    RED, BLUE = 1, 2


def test_what_only_a_pickle_can_hold_is_refused_and_pickled(rng, tmp_path, monkeypatch):
    frame = gaussians(rng, (30, 30), 4)
    x, colours = frame[["x0"]], frame.y.map({0: Colour.RED, 1: Colour.BLUE})
    by_colour = BlendClassifier().fit(x, colours)
    with_own = BlendClassifier(learners={"mine": LogisticRegression()}).fit(x, frame.y)
    for model in (by_colour, with_own):
        with pytest.raises(ImbxError, match="with pickle"):
            model.save(tmp_path / "m")
        assert (pickle.loads(pickle.dumps(model)).predict(x) == model.predict(x)).all()
    with pytest.raises(NotFittedError):
        BlendClassifier().save(tmp_path / "m")
    assert not list(tmp_path.iterdir())

    pickles = pickle.dumps(by_colour), pickle.dumps(with_own)
    monkeypatch.setattr(sklearn, "__version__", "99")
    pickle.loads(pickles[0])
    with pytest.warns(ImbxWarning, match=r"own learners.*this is 99"):
        pickle.loads(pickles[1])


@seeded
@given(st.data())
def test_a_cut_or_altered_file_is_refused_or_unharmed(board, saved, data):
    content = bytearray(saved.read_bytes())
    # The list of parts is at the end, and only there can a byte be of no account.
    at = data.draw(st.integers(0, len(content) - 1) | st.integers(-3_000, -1))
    if data.draw(st.booleans()):
        del content[at:]
    else:
        content[at] ^= data.draw(st.integers(1, 255))
    saved.with_name("other").write_bytes(content)
    try:
        opened = load_model(saved.with_name("other"))
    except ImbxError:
        return
    model, x = board
    assert (opened.predict_proba(x) == model.predict_proba(x)).all()


def test_a_part_that_was_replaced_in_a_sound_zip_is_refused(saved):
    members = members_of(saved)
    for name in ("0.npy", "model.json"):
        with pytest.raises(ImbxError, match=f"{name} has been altered"):
            load_members(members | {name: members[name] + b" "}, saved, signed=False)


@pytest.mark.parametrize(
    ("attribute", "cell", "value", "words"),
    [
        ("children", (0, 0), 0, "loops"),
        ("children", (0, 1), 10**6, "outside"),
        ("children", (0, 1), -1, "impossible"),
        ("columns", 0, 99, "not there"),
        ("roots", 1, 0, "sizes"),
        ("thresholds", 0, np.nan, "impossible"),
    ],
)
def test_an_impossible_tree_is_refused(saved, attribute, cell, value, words):
    members = members_of(saved)
    forest = next(p for p in parts(json.loads(members["model.json"])) if p["part"] == "forest")
    name = f"{forest[attribute]['array']}.npy"
    array = np.load(io.BytesIO(members[name]))
    array[cell] = value
    with pytest.raises(ImbxError, match=f"damaged.*{words}"):
        load_members(members | {name: as_npy(array)}, saved)


@seeded
@given(st.data())
def test_an_inconsistent_file_is_refused_or_gives_probabilities(board, saved, data):
    members = members_of(saved)
    state = json.loads(members["model.json"])
    part = data.draw(st.sampled_from(list(parts(state))))
    key = data.draw(st.sampled_from(sorted(part)))
    others = [None, -1, 10**9, "os.system", [], {"array": 1}, {"object": 0}, {"part": "blend"}]
    part[key] = data.draw(st.sampled_from(others))
    try:
        opened = load_members(members | {"model.json": json.dumps(state).encode()}, saved)
        with warnings.catch_warnings(action="ignore"):
            probabilities = opened.predict_proba(board[1])
    except ImbxError:
        return
    assert probabilities.sum(axis=1) == approx(1)


def test_a_newer_oversized_or_pickled_file_is_named_as_that(board, saved, monkeypatch):
    members = members_of(saved)
    newer = json.dumps(json.loads(members["manifest.json"]) | {"format": 99})
    with pytest.raises(ImbxError, match=r"format 99.*Upgrade"):
        load_members(members | {"manifest.json": newer}, saved)
    with pytest.raises(ImbxError, match="unknown kind"):
        load_members(members | {"0.npy": as_npy(np.array([print], object))}, saved)
    saved.with_name("other").write_bytes(pickle.dumps([1]))
    with pytest.raises(ImbxError, match="If it is a pickle"):
        load_model(saved.with_name("other"))
    monkeypatch.setattr("pandas_imbx._storage.archive.MAX_BYTES", 1_000)
    for call in (load_model, board[0].save):
        with pytest.raises(ImbxError, match=r"too large.*the limit is 1,000"):
            call(saved)


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_crash_leaves_the_old_file(model, tmp_path, monkeypatch, step):
    def crash(*_):
        raise KeyboardInterrupt

    path = tmp_path / "model.imbx"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, step, crash)
    with pytest.raises(KeyboardInterrupt):
        model.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_both_walks_give_what_scikit_learns_trees_give(rng, n_classes, monkeypatch):
    x, y = np.float32(rng.normal(size=(400, 3)).round(1)), rng.integers(n_classes, size=400)
    booster = HistGradientBoostingClassifier(max_iter=5).fit(x, y)
    trees = [ExtraTreeRegressor(random_state=seed).fit(x[:200], y[:200]) for seed in range(3)]
    forests, _ = forests_of_booster(booster, x)
    expected = booster.decision_function(x).reshape(400, -1) - booster._baseline_prediction
    pairs = [*zip(forests, expected.T, strict=True)]
    pairs.append((forest_of_trees([t.tree_ for t in trees]), sum(t.predict(x) for t in trees)))
    for forest, scores in pairs:
        forest.compiled = None
        assert forest.total(x[:9])[:, 0] == approx(scores[:9])
        assert forest.total(x)[:, 0] == approx(scores)
        assert forest.compiled
        with monkeypatch.context() as later_version:
            later_version.delattr("sklearn.tree._tree.NODE_DTYPE")
            forest.compiled = None
            assert forest.total(x)[:, 0] == approx(scores)


@pytest.mark.parametrize("change", ["renamed", "rescaled"])
def test_other_private_state_stops_the_export_and_no_estimate(rng, monkeypatch, change):
    def nodes_of(table):
        nodes = real(table)
        return table["gone"] if change == "renamed" else nodes._replace(values=2 * nodes.values)

    real = export._nodes_of
    monkeypatch.setattr(export, "_nodes_of", nodes_of)
    frame = pd.DataFrame(rng.random((1_500, 2)), columns=["a", "b"])
    study = frame.assign(y=(frame["a"] > 0.5) & (frame["b"] > 0.3)).imbx.study("y")
    assert "boosted trees" in study.attainable_kappa().learners.index
    with pytest.raises(ImbxError, match="cannot be turned into a model"):
        study.model()
