"""The chi-square test of independence, kept at its level when expected counts are small."""

import numpy as np

from pandas_imbx._typing import Array

_MOST_DRAWS, _FEWEST_DRAWS = 9_999, 199
_CELLS_TO_DRAW = 2_000_000
_WORTH_BOUNDING = 10
_CLEARLY_NULL = 200  # Stop once so many simulated tables are as extreme (Besag and Clifford 1991).


def chi_square(table: Array) -> tuple[float, float, bool]:
    """The statistic, its p-value, and whether the table was too sparse for the usual one.

    The table is (levels, classes), with no empty row or column.
    """
    from scipy.special import chdtrc

    expected = np.outer(table.sum(axis=1), table.sum(axis=0) / table.sum())
    statistic = float(((table - expected) ** 2 / expected).sum())
    df = (table.shape[0] - 1) * (table.shape[1] - 1)
    if expected.min() >= 1 and (expected >= 5).mean() >= 0.8:  # Cochran's rule
        return statistic, float(chdtrc(df, statistic)), False

    # Simulation cannot resolve the small p-values that corrections need; a bound can.
    draws = int(np.clip(_CELLS_TO_DRAW // table.size, _FEWEST_DRAWS, _MOST_DRAWS))
    if statistic > df + _WORTH_BOUNDING:
        bound = 2 * min(_one_cell_bound(table, expected), _many_cell_bound(table))
        if bound < 1 / (draws + 1):
            return statistic, bound, True
    return statistic, _simulate(table, statistic, draws), True


def _simulate(table: Array, statistic: float, draws: int) -> float:
    from scipy.stats import random_table

    # Sorted margins and a fixed seed make the result independent of row order and of names.
    levels, classes = np.sort(table.sum(axis=1)), np.sort(table.sum(axis=0))
    expected = np.outer(levels, classes / classes.sum()).ravel()
    rng = np.random.default_rng(0)
    most_at_once = max(_CELLS_TO_DRAW // table.size, 1)
    drawn = extreme = 0
    while drawn < draws and extreme < _CLEARLY_NULL:
        size = min(2 * _CLEARLY_NULL + drawn, most_at_once, draws - drawn)
        null = random_table.rvs(levels, classes, size=size, random_state=rng).reshape(size, -1)
        statistics = (null - expected) ** 2 @ (1 / expected)
        extreme += int((statistics >= statistic * (1 - 1e-9)).sum())
        drawn += len(null)
    return (extreme + 1) / (drawn + 1)


def _one_cell_bound(table: Array, expected: Array) -> float:
    """Bonferroni's bound on the fullest cell: finds one small level that holds a rare class."""
    from scipy.special import rel_entr
    from scipy.stats import hypergeom

    surprise = np.where(table > expected, rel_entr(table, expected) - table + expected, 0)
    level, label = np.nonzero(surprise == surprise.max())
    cells = np.unique(
        [table[level, label], table.sum(axis=1)[level], table.sum(axis=0)[label]], axis=1
    )
    return float(table.size * hypergeom.sf(cells[0] - 1, table.sum(), cells[1], cells[2]).min())


def _many_cell_bound(table: Array) -> float:
    """Markov's bound on a likelihood ratio: finds a difference spread over many levels.

    The alternative draws each level's class shares from a Dirichlet distribution about the overall
    shares. Under shuffled labels the ratio has mean at most 1, so its inverse is a p-value.
    """
    from scipy.special import gammaln, logsumexp

    shuffled = gammaln(table.sum(axis=0) + 1).sum() - gammaln(table.sum() + 1)
    alternatives = [dirichlet_evidence(table, strength) for strength in 10.0 ** np.arange(-1, 5)]
    return float(np.exp(min(shuffled - logsumexp(alternatives, b=1 / len(alternatives)), 0)))


def dirichlet_evidence(table: Array, strength: float) -> float:
    """The log-probability of the labels if each level's shares scatter about the overall ones.

    ``strength`` is the Dirichlet distribution's concentration, in rows.
    """
    from scipy.special import gammaln

    prior, sizes = strength * table.sum(axis=0) / table.sum(), table.sum(axis=1)
    by_cell = (gammaln(table + prior) - gammaln(prior)).sum()
    return float(by_cell - (gammaln(sizes + strength) - gammaln(strength)).sum())
