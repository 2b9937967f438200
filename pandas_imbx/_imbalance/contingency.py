"""The chi-square test of independence, kept at its level when expected counts are small.

A *table* here is a (levels, classes) contingency table, and an *entry* is one count in it. With
survey weights there are three: ``seen`` counts the rows, ``population`` sums their weights, and
``design`` sums their squared weights, scaled to a mean of 1 in each class. ``effective_sizes`` then
has each class's effective sample size (Kish 1965).
"""

import numpy as np

from pandas_imbx._imbalance.tails import shape_of_values
from pandas_imbx._numerics import MAX_EXACT_ROWS, Array, upper_tail

# Cochran's rule: the chi-square distribution serves if the expected counts are this large.
_MIN_EXPECTED = 1  # rows, in every entry
_AMPLE_EXPECTED = 5  # rows, in most entries
_AMPLE_SHARE = 0.8  # of the entries, which is what "most" means

# The effort that goes into a sparser table. These sizes are judgements.
_MAX_DRAWS = 9_999  # simulated tables, for a least p-value of 0.0001
_MIN_DRAWS = 199  # simulated tables, for a least p-value of 0.005
_ENTRIES_TO_DRAW = 2_000_000  # over all the simulated tables, which sets their number
_WORTH_BOUNDING = 10  # A bound is tried if the statistic passes its degrees of freedom by more.
_CLEARLY_NULL = 200  # Stop once so many simulated tables are as extreme (Besag and Clifford 1991).

_TIE_TOLERANCE = 1e-9  # Statistics within this share of each other differ only by rounding.


def chi_square(table: Array, weighted: float | None = None) -> tuple[float, float, bool]:
    """Tests a table for independence, by simulation or a bound if it is too sparse for chi-square.

    Returns the statistic, its p-value, and whether the table was that sparse. No level or class may
    be empty. A ``weighted`` statistic takes the place of Pearson's, and is referred to the same
    distribution.
    """
    from scipy.special import chdtrc

    expected = np.outer(table.sum(axis=1), table.sum(axis=0) / table.sum())
    statistic = float(_pearson(table)) if weighted is None else weighted
    df = (table.shape[0] - 1) * (table.shape[1] - 1)
    if expected.min() >= _MIN_EXPECTED and (expected >= _AMPLE_EXPECTED).mean() >= _AMPLE_SHARE:
        return statistic, float(chdtrc(df, statistic)), False

    # Simulation cannot resolve the small p-values that corrections need; a bound can.
    draws = int(np.clip(_ENTRIES_TO_DRAW // table.size, _MIN_DRAWS, _MAX_DRAWS))
    if statistic > df + _WORTH_BOUNDING:
        # The smaller of two bounds is doubled, by Bonferroni's rule.
        bound = 2 * min(_one_entry_bound(table, expected), _many_entry_bound(table))
        if weighted is not None:  # The bounds know nothing of weights.
            bound = max(bound, float(chdtrc(df, statistic)))
        if bound < 1 / (draws + 1):
            return statistic, bound, True
    return statistic, _simulate(table, statistic, draws), True


def _pearson(tables: Array) -> Array:
    """Pearson's chi-square statistic of each of some (..., levels, classes) tables."""
    by_level, by_class = tables.sum(axis=-1, keepdims=True), tables.sum(axis=-2, keepdims=True)
    expected = by_level * (by_class / by_class.sum(axis=-1, keepdims=True))
    return np.asarray(((tables - expected) ** 2 / np.maximum(expected, 1e-300)).sum(axis=(-1, -2)))


def weighted_statistic(population: Array, design: Array, effective_sizes: Array) -> float:
    """The score statistic for equal shares of the levels in all classes, by sandwich variance.

    With equal weights in each class this is Pearson's statistic; compare Rao and Scott (1981).
    """
    profiles = population / population.sum(axis=0)  # each class's shares of the levels
    pooled = profiles @ effective_sizes / effective_sizes.sum()
    variances = design.sum(axis=1) / design.sum()
    gaps = profiles - pooled[:, None]
    # A class's shares sum to 1, so the component of its gaps along the pooled shares is taken out.
    along_pooled = (pooled / variances) @ gaps
    by_class = (1 / variances) @ gaps**2 - along_pooled**2 / (pooled**2 / variances).sum()
    return float(max(effective_sizes @ by_class, 0))


def shape_of_table(
    seen: Array, population: Array, effective_sizes: Array
) -> tuple[tuple[Array, Array], Array]:
    """Scores the levels and the classes to correlate most, as correspondence analysis does.

    Returns the skewness and excess kurtosis of the rows' level scores, and the (classes,) scores.
    """
    table = population / population.sum(axis=0) * effective_sizes
    by_level, by_class = table.sum(axis=1), table.sum(axis=0)
    expected = np.outer(by_level, by_class / by_class.sum())
    left, _, right = np.linalg.svd((table - expected) / np.sqrt(expected), full_matrices=False)
    level_scores = left[:, 0] / np.sqrt(by_level)
    level_sizes = seen.sum(axis=1)
    centred = level_scores - np.average(level_scores, weights=level_sizes)
    return shape_of_values(centred, level_sizes), right[0] / np.sqrt(by_class)


def cramers_v(population: Array, effective_sizes: Array) -> float:
    """Cramer's V of a table, less the bias that its effective sample size gives it."""
    n_levels, n_classes = population.shape
    shares = population.sum(axis=0) / population.sum()
    # The number of unweighted rows on which chance would give phi squared the same bias.
    n = max((n_classes - 1) / (shares * (1 - shares) / effective_sizes).sum(), 2)
    phi_square = float(_pearson(population) / population.sum())
    return unbiased_v(phi_square, df_levels=n_levels - 1, df_classes=n_classes - 1, df_rows=n - 1)


def unbiased_v(phi_square: float, df_levels: int, df_classes: int, df_rows: float) -> float:
    """Cramer's V with the correction for bias of Bergsma (2013).

    ``phi_square`` is chi-square over the number of rows. In a plain table, each ``df_`` is one less
    than the number of levels, classes or rows.
    """
    phi_square -= df_levels * df_classes / df_rows
    largest = min(df - df**2 / df_rows for df in (df_levels, df_classes))
    return float(np.sqrt(np.clip(phi_square / largest, 0, 1))) if largest > 0 else 0.0


def _simulate(table: Array, statistic: float, draws: int) -> float:
    """The Monte Carlo p-value of a statistic, among up to ``draws`` tables of these margins."""
    from scipy.stats import random_table

    # Sorted margins and a fixed seed make the result independent of row order and of names.
    levels, classes = np.sort(table.sum(axis=1)), np.sort(table.sum(axis=0))
    expected = np.outer(levels, classes / classes.sum()).ravel()
    rng = np.random.default_rng(0)
    most_at_once = max(_ENTRIES_TO_DRAW // table.size, 1)
    drawn = extreme = 0
    while drawn < draws and extreme < _CLEARLY_NULL:
        size = min(2 * _CLEARLY_NULL + drawn, most_at_once, draws - drawn)
        if table.sum() <= MAX_EXACT_ROWS:
            null = random_table.rvs(levels, classes, size=size, random_state=rng).reshape(size, -1)
            statistics = (null - expected) ** 2 @ (1 / expected)
        else:  # Fixing both margins would take too long, so only the levels' sizes are fixed.
            null = rng.multinomial(levels, classes / classes.sum(), (size, len(levels)))
            statistics = _pearson(null)
        extreme += int((statistics >= statistic * (1 - _TIE_TOLERANCE)).sum())
        drawn += len(null)
    return (extreme + 1) / (drawn + 1)


def _one_entry_bound(table: Array, expected: Array) -> float:
    """A bound on the p-value that finds one small level which holds a rare class.

    It is Fisher's one-sided exact test of the most overfull entry, with Bonferroni's correction for
    the number of entries.
    """
    from scipy.special import rel_entr

    # Half the Poisson deviance of each entry that exceeds its expected count.
    surprise = np.where(table > expected, rel_entr(table, expected) - table + expected, 0)
    level, label = np.nonzero(surprise == surprise.max())
    hits, level_sizes, class_sizes = np.unique(
        [table[level, label], table.sum(axis=1)[level], table.sum(axis=0)[label]], axis=1
    )
    tails = upper_tail(hits, n_rows=table.sum(), n_marked=level_sizes, n_drawn=class_sizes)
    return float(table.size * tails.min())


def _many_entry_bound(table: Array) -> float:
    """A bound on the p-value that finds a difference spread over many levels.

    It is Markov's bound on a likelihood ratio. The alternative draws each level's class shares from
    a Dirichlet distribution about the overall shares. Under shuffled labels the ratio has mean at
    most 1, so its inverse is a p-value.
    """
    from scipy.special import gammaln, logsumexp

    # The log-probability of any one order of the labels, when they are shuffled.
    shuffled = gammaln(table.sum(axis=0) + 1).sum() - gammaln(table.sum() + 1)
    strengths = 10.0 ** np.arange(-1, 5)  # The alternative is an even mixture over these.
    alternatives = [dirichlet_evidence(table, strength) for strength in strengths]
    mixture = logsumexp(alternatives, b=1 / len(alternatives))
    return float(np.exp(min(shuffled - mixture, 0)))


def dirichlet_evidence(table: Array, strength: float) -> float:
    """The log-probability of the labels if each level's shares scatter about the overall ones.

    This is the Dirichlet-multinomial marginal likelihood. ``strength`` is the Dirichlet
    distribution's concentration, in rows.
    """
    from scipy.special import gammaln

    prior = strength * table.sum(axis=0) / table.sum()
    sizes = table.sum(axis=1)
    by_entry = (gammaln(table + prior) - gammaln(prior)).sum()
    return float(by_entry - (gammaln(sizes + strength) - gammaln(strength)).sum())
