"""From which probability does the study's model flag a row?"""

import numpy as np
import pandas as pd

from pandas_imbx._analyses.attainable import score_predictions
from pandas_imbx._analyses.fitting import fit_on_every_row, learning, predict_out_of_fold
from pandas_imbx._analyses.own_fits import raw_features
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._analyses.sampling import draw_sample, split_sample
from pandas_imbx._errors import warn
from pandas_imbx._model.copies import codes_of_equal_rows
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.splits import places_in
from pandas_imbx._results.curve import FIGURES, Constraint, figures
from pandas_imbx._typing import Array

_NOTABLE_MISS = 0.05  # of the figure that was asked for; about its noise on 100 rare rows
# Equal rows are a block if they make up this much of some class. In a smaller set, the model's
# answer would lean on each row's own label.
_BLOCK_SHARE, _BLOCK_ROWS = 0.02, 20
_CLEARANCE = 1e-3  # in log odds, between a block and a threshold beside it


def choose_threshold(reading: Reading, constraint: Constraint, positive: int) -> float:
    from scipy.special import expit, logit

    if constraint is None:
        _, offsets = fit_on_every_row(reading)
        return float(1 + offsets[positive] - offsets[1 - positive]) / 2
    name, value = constraint
    if name == "miss_cost":
        return 1 / (1 + value)
    curve = score_predictions(reading).curve
    assert curve is not None
    if name == "precision":
        curve.require_precision(value, curve.own_share)
    share = draw_sample(reading).sample.rows.shares()[positive]
    threshold = float(expit(curve.cut(constraint) + logit(share)))
    return _allow_for_ties(reading, threshold, name, value, positive)


def _allow_for_ties(
    reading: Reading, threshold: float, name: str, value: float, positive: int
) -> float:
    """A block of equal rows has another score in each split, so the curve can cut through it.

    The model gives the block one score, and must flag all of it or none.
    """
    from scipy.special import expit, logit

    oof = predict_out_of_fold(reading)
    scores, of_blocks = _with_blocks_tied(reading, oof.probabilities[:, positive], positive)

    def reached(cut: float) -> float:
        flagged = np.bincount(oof.y, oof.weights * (scores >= cut)) / oof.totals()
        point = figures(flagged[[positive, 1 - positive]], oof.shares()[positive])
        return float(np.nan_to_num(point[FIGURES.index(name)]))

    cuts = [threshold]
    for sides in expit(logit(of_blocks)[:, None] + [-_CLEARANCE, _CLEARANCE]):
        low, high = sorted(map(reached, sides))
        if high - low > _NOTABLE_MISS and low - _NOTABLE_MISS < value < high + _NOTABLE_MISS:
            cuts += sides.tolist()
    nearest = min(cuts, key=lambda cut: abs(reached(cut) - value))
    if len(cuts) > 1 and abs(reached(nearest) - value) > _NOTABLE_MISS:
        warn(
            f"Many rows have equal features and so get one answer, which puts {name}={value:g} out "
            f"of reach. The model takes the nearest threshold, where {name} is about "
            f"{reached(nearest):.2f}. For the next one, ask for a higher or lower value."
        )
    return nearest


def _with_blocks_tied(reading: Reading, scores: Array, positive: int) -> tuple[Array, Array]:
    """The scored rows' scores with the model's own in each block, and those of the blocks."""
    sample = draw_sample(reading).sample
    scored = sample.places_drawn_for(split_sample(reading).scored())
    codes = codes_of_equal_rows(sample.features)[sample.stand_in[scored]]
    blocks = _blocks(codes, sample.drawn.take(scored))
    if len(blocks) == 0:
        return scores, np.empty(0)

    examples = scored[[np.argmax(codes == block) for block in blocks]]
    features = sample.features.take(sample.stand_in[examples])
    pipeline, _ = fit_on_every_row(reading)
    raw = raw_features(reading).iloc[examples] if pipeline.own else pd.DataFrame()
    with learning("model", progress=False) as run:
        of_blocks = pipeline.predict_proba(features, raw, run)[:, positive]
    places = places_in(blocks, codes.max() + 1)[codes]
    return np.where(places >= 0, of_blocks[places], scores), of_blocks


def _blocks(codes: Array, rows: Rows) -> Array:
    n_rows, weights = np.zeros((2, codes.max() + 1, rows.n_classes))
    np.add.at(n_rows, (codes, rows.y), 1)
    np.add.at(weights, (codes, rows.y), rows.weights)
    is_large = (n_rows >= _BLOCK_ROWS) & (weights >= _BLOCK_SHARE * rows.totals())
    return np.flatnonzero(is_large.any(axis=1))
