"""Finds columns whose blank cells tell the classes apart, which is often an accident."""

import numpy as np

from pandas_imbx._errors import listing, quote
from pandas_imbx._intake.classes import Classes
from pandas_imbx._numerics import Array, membership
from pandas_imbx._sample.sample import Sample

_ALPHA = 0.001  # for the whole table
_MIN_CRAMERS_V = 0.1  # Cramer's V; Cohen (1988) calls that a small effect
_MIN_BLANKS = 10  # with fewer, Pearson's test is not to be trusted


def note_on_informative_blanks(sample: Sample, classes: Classes) -> list[str]:
    """A note, which gives figures for the clearest such column."""
    from scipy.special import chdtrc

    features, rows = sample.features, sample.rows
    members = membership(rows.y, rows.n_classes, rows.weights[None])
    sizes = rows.effective_sizes()
    found = {}
    for j, column in enumerate(features.x.T):
        is_blank = column < 0 if features.is_nominal[j] else np.isnan(column)
        if j in features.terms:
            is_blank = column == 0
        if not _MIN_BLANKS <= is_blank.sum() <= len(rows) - _MIN_BLANKS:
            continue
        shares = members @ is_blank / rows.totals()
        effect = np.sqrt(_explained(shares, rows.shares()))
        chi_square = sizes.sum() * _explained(shares, sizes / sizes.sum())
        pvalue = chdtrc(rows.n_classes - 1, chi_square)
        if effect >= _MIN_CRAMERS_V and pvalue < _ALPHA / features.x.shape[1]:
            found[sample.schema.names[j]] = effect, shares
    if not found:
        return []
    first, *others = sorted(found, key=lambda name: -found[name][0])
    shares = found[first][1]
    most, least = (
        f"{shares[c]:.0%} of class {quote(classes.labels[c])}"
        for c in (shares.argmax(), shares.argmin())
    )
    too = f" Blanks in {listing(others)} tell the classes apart too." if others else ""
    return [
        f"{quote(first)} is blank in {most} and {least}.{too} If that is an accident of "
        "collection, the estimate may be too high."
    ]


def _explained(shares: Array, weights: Array) -> float:
    """The share of a flag's variance that lies between the classes."""
    overall = weights @ shares
    return float(weights @ (shares - overall) ** 2 / (overall * (1 - overall)))
