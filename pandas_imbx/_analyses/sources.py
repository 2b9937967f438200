"""Which learners, and which derived features, does the attainable kappa come from?"""

from collections import Counter

import numpy as np
import pandas as pd

from pandas_imbx._analyses.fitting import encode, every_score, predict_out_of_fold, score_learners
from pandas_imbx._analyses.reading import Reading, once
from pandas_imbx._analyses.refitting import refitting
from pandas_imbx._analyses.sampling import draw_sample, split_sample
from pandas_imbx._labels import label_index
from pandas_imbx._model.blend import Blend
from pandas_imbx._model.design import Design
from pandas_imbx._parallel import estimating
from pandas_imbx._results.attainable import describe
from pandas_imbx._scores.estimate import measure_kappa
from pandas_imbx._scores.ranking import roc_auc
from pandas_imbx._scores.rules import kappa_offsets
from pandas_imbx._typing import Array

_CALIBRATED_CELLS = 8_000  # rows times classes: plenty for one learner's slope
_CLEAR_PART = 0.03  # of kappa: about the estimate's own error


@once
def learners_table(reading: Reading) -> pd.DataFrame:
    """Each learner alone is calibrated, and gets its rule, where the first split's blend did."""
    rows, cv = draw_sample(reading).sample.rows, split_sample(reading)
    tested, rng = rows.take(cv.tested()), reading.estimation.stream("alone")
    known = np.flatnonzero(np.isin(cv.tested(), cv.splits[0].train))
    is_scored = np.isin(cv.tested(), cv.scored())
    known_rows, scored_rows = tested.take(known), tested.take(is_scored)

    scores, blends, lines = every_score(reading), predict_out_of_fold(reading).blends, []
    with estimating("learners", progress=False):
        for own in scores[:, None]:
            calibration = Blend(_CALIBRATED_CELLS).fit(own[:, known], known_rows, rng)
            probabilities = calibration.predict_proba(own)
            offsets = kappa_offsets(probabilities[known], known_rows.weights)
            probabilities = probabilities[is_scored]
            kappa = measure_kappa(scored_rows, (probabilities - offsets).argmax(axis=1))
            lines.append([kappa.value, roc_auc(scored_rows, probabilities).value])
    ours = [learner.name for learner in score_learners(reading).learners]
    ours = [f"{name} (ours)" if name in reading.learners else name for name in ours]
    names = label_index([*ours, *reading.learners], "learner")
    weights = np.mean([blend.importances_ for blend in blends], axis=0)
    if not weights.any():  # The blend has ignored them all alike.
        weights = np.ones(len(names))
    return pd.DataFrame(lines, names, ["kappa", "roc_auc"]).assign(weight=weights / weights.sum())


def derived_table(reading: Reading) -> pd.DataFrame:
    """The features that most splits derived, in the order of their evidence."""
    names, splits = draw_sample(reading).sample.schema.names, encode(reading)
    n_splits = Counter[tuple[str, tuple[int, ...]]]()
    for design, screen in (split.train for split in splits):
        columns = screen.ranking[_is_derived(design)[screen.ranking]]
        found = [(design.kinds[c], tuple(dict.fromkeys(design.sources[c]))) for c in columns]
        n_splits.update(list(dict.fromkeys(found)))
    lines = [
        (kind, tuple(names[j] for j in features))
        for (kind, features), count in n_splits.items()
        if 2 * count > len(splits)
    ]
    return pd.DataFrame(lines, columns=["kind", "columns"], dtype=object)


def _is_derived(design: Design) -> Array:
    return ~np.isin(design.kinds, ["plain", "count"])


@once
def reliance_on_derived(reading: Reading) -> str:
    """A sentence, if quick learners do clearly worse without the derived features."""
    derived = derived_table(reading)
    if derived.empty:
        return ""
    with refitting(reading, "kappa", "report") as (refitter, run):
        whole = refitter.without_features([], run)
        loss, low, _ = refitter.loss(whole, refitter.without(_is_derived, run))
    if loss < _CLEAR_PART or low <= 0:
        return ""
    return (
        f"That rests on features that we derived from the columns: {describe(derived)}. "
        f"Without them, simple models lose {loss:.2f} of kappa, so a model on the plain columns "
        "may fall short. df.imbx.study(...).model() has them built in."
    )
