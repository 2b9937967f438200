"""Finds numeric columns that matter in combination: differences, quotients and triple products."""

from dataclasses import dataclass, field

import numpy as np

from pandas_imbx._model.encoding import Column, Design, block, encode_numbers
from pandas_imbx._model.screening import as_normal
from pandas_imbx._typing import Array

# These were set on the tuning part of benchmarks/accuracy.py. Evidence is in standard errors.
_MOST_COMPARED_COLUMNS, _FEWEST_VALUES, _COMPARED_ROWS = 512, 10, 2_000
_RELATED, _MOST_RELATED_PAIRS = 0.6, 150  # by the correlation of normal scores
_BIN_SHARES = (0.02, 0.07, 0.15, 0.26, 0.38, 0.5, 0.62, 0.74, 0.85, 0.93, 0.98)
_RELATION_EVIDENCE, _SHORTLIST, _MOST_RELATIONS = 3.5, 48, 16
_TRIPLED_COLUMNS, _TRIPLE_EVIDENCE, _MOST_TRIPLES = 32, 4.5, 4


@dataclass(frozen=True)
class Relations:
    """The difference and the quotient of each pair of related columns. No label is used."""

    x: Array
    terms: Array  # (relations, 3): the two features, and whether it is their quotient
    bins: Array  # (relations, rows)
    _encoded: dict[int, list[Column]] = field(default_factory=dict)

    @classmethod
    def of(cls, x: Array, is_nominal: Array) -> "Relations":
        some = x[:: len(x) // _COMPARED_ROWS + 1]
        pairs = _related_pairs(some, np.flatnonzero(~is_nominal)[:_MOST_COMPARED_COLUMNS])
        terms = np.array([(a, b, kind) for a, b in pairs for kind in (0, 1)], int).reshape(-1, 3)
        bins = np.zeros((len(terms), len(x)), np.uint8)
        for place, term in enumerate(terms):
            values, known = _combine(x, *term), _combine(some, *term)
            known = np.sort(known[~np.isnan(known)])
            if len(known):
                for edge in known[(np.array(_BIN_SHARES) * len(known)).astype(int)]:
                    bins[place] += values > edge
            bins[place, np.isnan(values)] = len(_BIN_SHARES) + 1
        return cls(x, terms, bins)

    def columns(self, relation: int) -> list[Column]:
        if relation not in self._encoded:
            first, second, is_quotient = self.terms[relation].tolist()
            views = list(encode_numbers(_combine(self.x, first, second, is_quotient)))
            self._encoded[relation] = [Column(*view, (first, second)) for view in views[-1:]]
        return self._encoded[relation]


def _related_pairs(x: Array, numeric: Array) -> list[tuple[int, int]]:
    from scipy.stats import rankdata

    ordered = np.sort(x[:, numeric], axis=0)
    numeric = numeric[(ordered[1:] > ordered[:-1]).sum(axis=0) >= _FEWEST_VALUES]
    if len(numeric) < 2:
        return []
    present = ~np.isnan(x[:, numeric])
    ranks = rankdata(np.where(present, x[:, numeric], np.inf), axis=0)
    ranks = (ranks - (present.sum(axis=0) + 1) / 2) * present
    ranks /= np.linalg.norm(ranks, axis=0)
    first, second = np.triu_indices(len(numeric), 1)
    strength = np.abs(ranks.T @ ranks)[first, second]
    best = np.argsort(-strength, kind="stable")[:_MOST_RELATED_PAIRS]
    best = best[strength[best] >= _RELATED]
    return list(zip(numeric[first[best]].tolist(), numeric[second[best]].tolist(), strict=True))


@np.errstate(all="ignore")
def _combine(x: Array, first: int, second: int, is_quotient: int) -> Array:
    values = x[:, first] / x[:, second] if is_quotient else x[:, first] - x[:, second]
    return np.where(np.isfinite(values), values, np.nan)


def telling_relations(relations: Relations, fit: Array, residuals: Array) -> list[Column]:
    """Each is chosen on what the earlier ones leave unexplained, so that they do not repeat."""
    bins, residuals = relations.bins.take(fit, axis=1), residuals.copy()
    candidates = np.arange(len(bins))
    columns: list[Column] = []
    while len(candidates) and len(columns) < _MOST_RELATIONS:
        evidence = _binned_evidence(bins[candidates], residuals)
        order = np.argsort(-evidence, kind="stable")[:_SHORTLIST]
        passed = candidates[order[evidence[order] >= _RELATION_EVIDENCE]]
        if len(passed) == 0:
            break
        best, candidates = int(passed[0]), passed[1:]
        columns += relations.columns(best)
        sizes = np.maximum(np.bincount(bins[best]), 1)
        for axis in residuals.T:
            axis -= (np.bincount(bins[best], axis) / sizes)[bins[best]]
    return columns


def _binned_evidence(bins: Array, residuals: Array) -> Array:
    n_bins = len(_BIN_SHARES) + 2
    chi_square, df = np.zeros((2, len(bins)))
    for axis in residuals.T:
        axis, squares = np.ascontiguousarray(axis), axis * axis
        for place, codes in enumerate(bins):
            codes = codes.astype(np.intp)
            variances = np.bincount(codes, squares, n_bins)
            chi_square[place] += (np.bincount(codes, axis, n_bins) ** 2 / (variances + 1e-12)).sum()
            df[place] += np.count_nonzero(variances)
    return as_normal(chi_square, np.maximum(df, 1))


def telling_triples(design: Design, ranking: Array, fit: Array, residuals: Array) -> list[Column]:
    """Products of three columns, which no single column or pair need hint at."""
    _, firsts = np.unique(design.owner[ranking], return_index=True)
    chosen = ranking[np.sort(firsts)][:_TRIPLED_COLUMNS]
    if len(chosen) < 3:
        return []
    z = np.tanh(block(design.scores, fit, chosen))  # bounded, so that no few rows decide
    squares = z * z
    chi_square = np.zeros((len(chosen),) * 3)
    for axis in residuals.astype(np.float32).T:
        for a in range(len(chosen) - 2):
            weights, later, later_squares = axis * z[:, a], z[:, a + 1 :], squares[:, a + 1 :]
            sums = (later * weights[:, None]).T @ later
            variances = (later_squares * (weights**2)[:, None]).T @ later_squares
            chi_square[a, a + 1 :, a + 1 :] += np.triu(sums**2 / (variances + 1e-12), 1)
    evidence = as_normal(chi_square, residuals.shape[1]).ravel()
    passed = np.flatnonzero(evidence >= _TRIPLE_EVIDENCE)
    columns = []
    for triple in passed[np.argsort(-evidence[passed], kind="stable")][:_MOST_TRIPLES]:
        members = chosen[list(np.unravel_index(triple, chi_square.shape))]
        product = np.tanh(design.scores[:, members]).prod(axis=1)
        features = tuple(design.owner[members].tolist())
        columns += [Column(*views, features) for views in encode_numbers(product)]
    return columns
