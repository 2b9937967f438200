"""Out-of-fold probabilities from one feature alone, quick enough for thousands of features.

One feature needs no learner: its bins are counted. Rows of one bin, class and split are then alike,
so one weighted row stands for them all.
"""

from collections.abc import Iterator

import numpy as np

from pandas_imbx._model.encoding import NumberEncoder
from pandas_imbx._model.levels import prior_rows
from pandas_imbx._model.out_of_fold import OutOfFold, Predicted
from pandas_imbx._model.sample import Sample
from pandas_imbx._model.splitters import Splitter
from pandas_imbx._typing import Array

# In standard deviations of a normal score. The blur is Silverman's rule of thumb.
_BIN_WIDTH, _BLUR_FACTOR, _BLUR_POWER = 0.125, 1.06, -0.2
_BIN_PRIOR_ROWS = 0.5


def alone(sample: Sample, cv: Splitter, feature: int, levels: Array | None) -> Iterator[OutOfFold]:
    """As a number, as levels, or as both in turn if it could be either."""
    if levels is not None:
        yield _counted(sample, cv, feature, levels, blur=False)
    if not sample.features.is_nominal[feature]:
        column = sample.features.x[:, feature]
        score = NumberEncoder().fit(column).transform(column)[-1].score
        bins = np.round((score - score.min()) / _BIN_WIDTH).astype(np.intp) + 1
        yield _counted(sample, cv, feature, np.where(np.isnan(column), 0, bins), blur=True)


def _counted(sample: Sample, cv: Splitter, feature: int, codes: Array, blur: bool) -> OutOfFold:
    """Among bins to blur, code 0 is that of a missing cell."""
    from scipy.ndimage import gaussian_filter1d

    rows, k = sample.rows, sample.rows.n_classes
    cells, size = codes * k + rows.y, (codes.max() + 1) * k
    calibration, scored, within_classes = [], [], rows.weights_within_classes()
    for split in cv.splits:
        train = rows.typical(split.train)
        counts = np.bincount(cells[train], within_classes[train], size).reshape(-1, k)
        if blur:
            width = _BLUR_FACTOR * counts.sum(axis=0).min() ** _BLUR_POWER / 2
            counts[1:] = gaussian_filter1d(counts[1:], width / _BIN_WIDTH, axis=0)
        elif feature in sample.unsampled:
            unsampled = sample.unsampled[feature].until(split.until)
            counts += unsampled.by_code(sample.features.x[:, feature], codes)
        prior = _BIN_PRIOR_ROWS if blur else prior_rows(counts)
        trained, tested = (
            np.bincount(cells[side], rows.weights[side], size) for side in (split.train, split.test)
        )
        shares = trained.reshape(-1, k).sum(axis=0)
        odds = (counts / counts.sum(axis=0) + prior / counts.sum()) * shares
        probabilities = odds / odds.sum(axis=1, keepdims=True)
        calibration.append(_pooled(trained, probabilities))
        scored.append(_pooled(tested, probabilities))

    each = np.arange(sum(map(len, scored)))
    return OutOfFold(
        y=np.concatenate([part.y for part in scored]),
        weights=np.concatenate([part.weights for part in scored]),
        units=each,
        positions=each,
        n_classes=k,
        probabilities=np.concatenate([part.probabilities for part in scored]),
        split=np.repeat(np.arange(len(scored)), list(map(len, scored))),
        calibration=calibration,
        blends=[],
        cv=cv,
    )


def _pooled(weights: Array, probabilities: Array) -> Predicted:
    cells, k = np.flatnonzero(weights), probabilities.shape[1]
    return Predicted(cells % k, weights[cells], cells, cells, k, probabilities[cells // k])
