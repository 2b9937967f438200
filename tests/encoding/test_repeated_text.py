import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import cohen_kappa_score

from pandas_imbx._intake.cells import are_tags

WORDS = np.array([a + b + c for a in "bdfgklm" for b in "aeiou" for c in "nprstvxz"])


def messages(rng, n_words):
    texts = [" ".join(rng.choice(WORDS, n_words)) for _ in range(240)]
    once = pd.DataFrame({"message": texts, "y": rng.random(240) < 0.3})
    return pd.concat([once] * 4).sample(frac=1, random_state=0, ignore_index=True)


@pytest.mark.parametrize("n_words", [6, 80])
@pytest.mark.parametrize(
    "vary",
    [
        lambda f, rng: f.assign(delay=rng.exponential(size=len(f))),
        lambda f, rng: f.assign(message="Ticket #" + f.index.astype(str) + ": " + f["message"]),
    ],
)
def test_a_text_is_not_recognised_across_folds(rng, n_words, vary):
    """The labels are random, so the best kappa on new texts is 0."""
    found = vary(messages(rng, n_words), rng).imbx.attainable_kappa("y")
    assert found.kappa < 0.15
    assert "nearly the same text in 'message'" in " ".join(found.notes)


def test_texts_that_only_share_a_template_stay_apart(rng):
    y = rng.random(600) < 0.3
    texts = [f"Dear team my order {' '.join(rng.choice(WORDS, 5))} is late" for _ in y]
    found = pd.DataFrame({"message": texts, "y": y}).imbx.attainable_kappa("y")
    assert "same text" not in " ".join(found.notes)


@pytest.mark.parametrize("join", [";".join, ",".join, "|".join, lambda tags: str(list(tags))])
def test_tags_are_read_one_by_one(rng, join):
    lists = [sorted(rng.choice(WORDS[:30], rng.integers(1, 4)).tolist()) for _ in range(900)]
    has_one = np.array([bool(set(tags) & set(WORDS[:30:6])) for tags in lists])
    y = has_one ^ (rng.random(900) < 0.05)
    found = pd.DataFrame({"tags": [*map(join, lists)], "y": y}).imbx.attainable_kappa("y")
    assert found.kappa == approx(cohen_kappa_score(y, has_one), abs=0.04)


def test_names_and_keys_in_parts_are_no_tags(rng):
    for between in (", ", "/"):
        parts = zip(rng.choice(WORDS[:40], 500), rng.choice(WORDS[40:80], 500), strict=True)
        assert not are_tags(list({*map(between.join, parts)}))
