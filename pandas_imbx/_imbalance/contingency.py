"""The chi-square test of independence, kept at its level when expected counts are small."""

import numpy as np

from pandas_imbx._imbalance.tails import shape_of_values
from pandas_imbx._numerics import MAX_EXACT_ROWS, Array, upper_tail

_MAX_DRAWS, _MIN_DRAWS = 9_999, 199
_CELLS_TO_DRAW = 2_000_000
_WORTH_BOUNDING = 10
_CLEARLY_NULL = 200  # Stop once so many simulated tables are as extreme (Besag and Clifford 1991).


def chi_square(table: Array, weighted: float | None = None) -> tuple[float, float, bool]:
    """The statistic, its p-value, and whether the table was too sparse for the usual one.

    The table is (levels, classes), with no empty row or column. A ``weighted`` statistic takes
    the place of Pearson's, and is referred to the same distribution.
    """
    from scipy.special import chdtrc

    expected = np.outer(table.sum(axis=1), table.sum(axis=0) / table.sum())
    statistic = float(_pearson(table)) if weighted is None else weighted
    df = (table.shape[0] - 1) * (table.shape[1] - 1)
    if expected.min() >= 1 and (expected >= 5).mean() >= 0.8:  # Cochran's rule
        return statistic, float(chdtrc(df, statistic)), False

    # Simulation cannot resolve the small p-values that corrections need; a bound can.
    draws = int(np.clip(_CELLS_TO_DRAW // table.size, _MIN_DRAWS, _MAX_DRAWS))
    if statistic > df + _WORTH_BOUNDING:
        bound = 2 * min(_one_cell_bound(table, expected), _many_cell_bound(table))
        if weighted is not None:  # The bounds know nothing of weights.
            bound = max(bound, float(chdtrc(df, statistic)))
        if bound < 1 / (draws + 1):
            return statistic, bound, True
    return statistic, _simulate(table, statistic, draws), True


def _pearson(tables: Array) -> Array:
    """Of the last two axes."""
    by_level, by_class = tables.sum(axis=-1, keepdims=True), tables.sum(axis=-2, keepdims=True)
    expected = by_level * (by_class / by_class.sum(axis=-1, keepdims=True))
    return np.asarray(((tables - expected) ** 2 / np.maximum(expected, 1e-300)).sum(axis=(-1, -2)))


def weighted_statistic(population: Array, design: Array, effective_sizes: Array) -> float:
    """The score statistic for equal shares of the levels in all classes, by sandwich variance.

    ``design`` sums the squared weights, scaled to a mean of 1 in each class. With equal weights
    in each class this is Pearson's statistic; compare Rao and Scott (1981).
    """
    profiles = population / population.sum(axis=0)
    pooled = profiles @ effective_sizes / effective_sizes.sum()
    variances = design.sum(axis=1) / design.sum()
    gaps = profiles - pooled[:, None]
    along = (pooled / variances) @ gaps
    by_class = (1 / variances) @ gaps**2 - along**2 / (pooled**2 / variances).sum()
    return float(max(effective_sizes @ by_class, 0))


def shape_of_table(
    seen: Array, population: Array, effective_sizes: Array
) -> tuple[tuple[Array, Array], Array]:
    """Scores the levels and the classes to correlate most, as correspondence analysis does.

    Returns the skewness and excess kurtosis of the rows' level scores, and the classes' scores.
    """
    table = population / population.sum(axis=0) * effective_sizes
    by_level, by_class = table.sum(axis=1), table.sum(axis=0)
    expected = np.outer(by_level, by_class / by_class.sum())
    left, _, right = np.linalg.svd((table - expected) / np.sqrt(expected), full_matrices=False)
    level_scores = left[:, 0] / np.sqrt(by_level)
    rows = seen.sum(axis=1)
    feature = shape_of_values(level_scores - np.average(level_scores, weights=rows), rows)
    return feature, right[0] / np.sqrt(by_class)


def cramers_v(population: Array, effective_sizes: Array) -> float:
    (n_levels, k) = population.shape
    shares = population.sum(axis=0) / population.sum()
    n = max((k - 1) / (shares * (1 - shares) / effective_sizes).sum(), 2)
    return unbiased_v(float(_pearson(population) / population.sum()), n_levels - 1, k - 1, n - 1)


def unbiased_v(phi_square: float, df_levels: int, df_classes: int, df_rows: float) -> float:
    """Cramer's V with the correction for bias of Bergsma (2013)."""
    phi_square -= df_levels * df_classes / df_rows
    largest = min(df - df**2 / df_rows for df in (df_levels, df_classes))
    return float(np.sqrt(np.clip(phi_square / largest, 0, 1))) if largest > 0 else 0.0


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
        if table.sum() <= MAX_EXACT_ROWS:
            null = random_table.rvs(levels, classes, size=size, random_state=rng).reshape(size, -1)
            statistics = (null - expected) ** 2 @ (1 / expected)
        else:
            null = rng.multinomial(levels, classes / classes.sum(), (size, len(levels)))
            statistics = _pearson(null)
        extreme += int((statistics >= statistic * (1 - 1e-9)).sum())
        drawn += len(null)
    return (extreme + 1) / (drawn + 1)


def _one_cell_bound(table: Array, expected: Array) -> float:
    """Bonferroni's bound on the fullest cell: finds one small level that holds a rare class."""
    from scipy.special import rel_entr

    surprise = np.where(table > expected, rel_entr(table, expected) - table + expected, 0)
    level, label = np.nonzero(surprise == surprise.max())
    cells = np.unique(
        [table[level, label], table.sum(axis=1)[level], table.sum(axis=0)[label]], axis=1
    )
    return float(table.size * upper_tail(cells[0], table.sum(), cells[1], cells[2]).min())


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

    prior = strength * table.sum(axis=0) / table.sum()
    sizes = table.sum(axis=1)
    by_cell = (gammaln(table + prior) - gammaln(prior)).sum()
    return float(by_cell - (gammaln(sizes + strength) - gammaln(strength)).sum())
