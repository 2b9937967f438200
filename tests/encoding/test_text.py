"""Free text is a feature of both kappa estimates and of the model."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import mannwhitneyu
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import cohen_kappa_score
from studies import studied
from tables import as_rows

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import ImbxWarning
from pandas_imbx._encoding.words import TextEncoder

SCRIPTS = {
    "Latin": (" ", ord("a"), 26),
    "Chinese": ("", 0x4E00, 300),
    "Thai": ("", 0x0E01, 46),
    "Devanagari, with vowel signs": (" ", 0x0930, 28),
}


def reviews(rng, n_rows=800, script="Latin"):
    """One word in twelve gives the label nine times in ten, so the best kappa is 0.8."""
    gap, first, size = SCRIPTS[script]
    letters = np.random.default_rng(0).integers(first, first + size, (204, 3))
    vocabulary = np.array(["".join(map(chr, word)) for word in letters])
    y = np.arange(n_rows) % 2
    words = rng.integers(4, 204, (n_rows, 12))
    telling = 2 * (y ^ (rng.random(n_rows) < 0.1)) + rng.integers(2, size=n_rows)
    words[np.arange(n_rows), rng.integers(12, size=n_rows)] = telling
    return pd.DataFrame({"review": [gap.join(row) for row in vocabulary[words]], "y": y})


@pytest.mark.parametrize("script", SCRIPTS)
def test_text_in_any_script(rng, script):
    found = reviews(rng, 1_500, script).imbx.attainable_kappa("y")
    assert found.kappa == approx(0.8, abs=0.08)
    assert found.derived.to_numpy().tolist() == [["text", ("review",)]]
    assert not found.doubts


def test_a_table_of_only_text_gets_a_report_and_a_model(rng):
    frame, new = reviews(rng, 1_200), reviews(rng)
    study = frame.imbx.study("y")
    report, model = study.report(), study.model()
    assert report.bound.features == ("review",)
    assert report.bound.kappa == approx(1 - np.exp(-0.8 * np.log(9) / 2), abs=0.12)
    assert "'review'" in report.summary
    assert report.to_html()
    assert cohen_kappa_score(new["y"], model.predict(new)) == approx(0.8, abs=0.08)
    alone = study.feature_importance().loc["review"]
    assert [alone["alone"], alone["loss"]] == approx([0.8, 0.8], abs=0.1)

    p = model.predict_proba(new)
    assert model.predict_proba(new[5:6].astype({"review": "category"})) == approx(p[5:6])
    with pytest.warns(ImbxWarning, match="'review' is blank"):
        assert np.isfinite(model.predict_proba(new.assign(review=np.nan))).all()
    assert clone(model).fit(frame, frame["y"]).predict_proba(new) == approx(p)


def test_the_feature_tests_still_skip_it(rng):
    frame = reviews(rng).assign(x=rng.normal(size=800))
    with pytest.warns(ImbxWarning, match=r"'review' \(free text\)"):
        assert frame.imbx.metrics("y")["n_features"] == 1


def test_empty_cells_and_dask(rng):
    """Half of the rows are guessed, which halves kappa."""
    frame = reviews(rng, 2_000)
    frame.loc[:999, "review"] = rng.choice(np.array([None, "", " "], object), 1_000)
    found = frame.imbx.attainable_kappa("y")
    assert found.kappa == approx(0.4, abs=0.07)
    assert dd.from_pandas(frame, npartitions=3).imbx.attainable_kappa("y").kappa == found.kappa


def test_a_vast_cell_is_read_up_to_the_limit(rng):
    frame = reviews(rng).astype({"review": object})
    start = (frame["review"][0] + " \ud800 ") * 200
    short, vast = (frame.replace(frame["review"][0], start * times) for times in (1, 1_000))
    assert len(vast["review"][0]) >= 10_000_000
    found = vast.imbx.attainable_kappa("y")
    assert found.kappa == short.imbx.attainable_kappa("y").kappa
    assert "Read only the first 5,000 characters of 1 longer cell in 'review'." in found.notes


def test_repeated_messages_are_not_learned_by_heart(rng):
    frame = reviews(rng, 300).assign(y=rng.integers(2, size=300))
    found = frame.sample(1_500, replace=True, random_state=0).imbx.attainable_kappa("y")
    assert found.kappa < 0.1
    assert [doubt.kind for doubt in found.doubts] == ["copies"]


def test_names_addresses_and_keys_earn_nothing_on_shuffled_labels(rng):
    def cells(pattern, *tops):
        return [pattern.format(*row) for row in rng.integers(tops, size=(1_500, len(tops)))]

    frame = pd.DataFrame(
        {
            "name": cells("Given{} Middle{} Family{}", 80, 80, 400),
            "address": cells("Flat {} at {} Street{} Road, Town{}", 9, 200, 90, 30),
            "key": cells("k{:x} k{:x} k{:x} k{:x}", *[2**12] * 4),
            "y": rng.random(1_500) < 0.3,
        }
    )
    analysis = studied(frame)
    assert len(analysis.table.columns.text) == 3
    y = analysis.sample.rows.y[analysis.folds.tested()]
    scores = np.diff(analysis.cross_validation.scores)[..., 0].T
    assert mannwhitneyu(scores[y == 1], scores[y == 0], alternative="greater").pvalue.min() > 1e-3


def test_the_weights_are_scikit_learns_tf_idf_of_the_training_rows(rng):
    features = studied(reviews(rng, 300)).sample.features
    train, folds = features.take(np.arange(200)), np.arange(200) // 50
    encoder = TextEncoder(0).fit(train, as_rows(np.arange(200) % 2), folds, rng)
    known = train.terms[0][:, encoder.terms_]
    assert (known > 0).sum(axis=0).min() >= 2
    expected = TfidfTransformer(sublinear_tf=True).fit(known)
    found, new = encoder._tf_idf(features.terms[0]), features.terms[0][:, encoder.terms_]
    assert found.toarray() == approx(expected.transform(new).toarray(), abs=1e-6)


def test_punctuation_alone_can_tell_classes_apart(rng):
    y = np.arange(200) % 2
    words = rng.choice([f"word{n}" for n in range(50)], (200, 5))
    cells = [(" #" if label else " @").join(own) for label, own in zip(y, words, strict=True)]
    assert pd.DataFrame({"text": cells}).imbx.attainable_kappa(y).kappa > 0.95


def test_a_training_row_is_scored_without_the_labels_of_its_fold(rng):
    features, folds = studied(reviews(rng)).sample.features, np.arange(800) // 200
    y, scores = np.arange(800) % 2, []
    for labels in (y, np.where(folds == 0, 1 - y, y)):
        encoder = TextEncoder(0).fit(features, as_rows(labels), folds, rng)
        (column,) = encoder.transform(features, None, folds)
        scores.append(column.views.score[folds == 0])
    assert np.corrcoef(scores)[0, 1] == approx(1)
