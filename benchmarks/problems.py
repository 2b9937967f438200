"""Two-class problems whose densities, and so whose best kappa and divergences, are known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import average_precision_score, roc_curve


class Independent:
    """Independent columns, each with its own scipy distribution."""

    def __init__(self, *columns):
        self.columns = columns

    def rvs(self, size, random_state):
        return np.column_stack([c.rvs(size=size, random_state=random_state) for c in self.columns])

    def logpdf(self, x):
        densities = [
            getattr(c, "logpmf" if hasattr(c.dist, "pmf") else "logpdf") for c in self.columns
        ]
        return sum(density(column) for density, column in zip(densities, x.T, strict=True))


class Board:
    """Uniform within the squares of a 3 by 3 board, with nine rows in ten on one colour."""

    def __init__(self, colour):
        favoured = np.arange(9) % 2 == colour
        self.shares = np.where(favoured, 0.9 / favoured.sum(), 0.1 / (~favoured).sum())

    def rvs(self, size, random_state):
        squares = random_state.choice(9, size, p=self.shares)
        return np.column_stack(np.divmod(squares, 3)) + random_state.random((size, 2))

    def logpdf(self, x):
        return np.log(self.shares[x.astype(int) @ [3, 1]])


class Table:
    """Discrete columns with the given joint shares."""

    def __init__(self, shares):
        self.shares = shares / shares.sum()

    def rvs(self, size, random_state):
        cells = random_state.choice(self.shares.size, size, p=self.shares.ravel())
        return np.column_stack(np.unravel_index(cells, self.shares.shape))

    def logpdf(self, x):
        return np.log(self.shares[tuple(x.T)])


class Signs:
    """Normal columns, of which the product has the given sign this often."""

    def __init__(self, columns, sign, often):
        self.columns, self.sign, self.often = columns, sign, often

    def rvs(self, size, random_state):
        x = random_state.normal(size=(size, self.columns))
        wanted = np.where(random_state.random(size) < self.often, self.sign, -self.sign)
        x[:, 0] *= wanted * np.sign(x.prod(axis=1))
        return x

    def logpdf(self, x):
        return np.log(np.where(np.sign(x.prod(axis=1)) == self.sign, self.often, 1 - self.often))


class Mixture:
    """Equal blobs of unit spread."""

    def __init__(self, centres):
        self.centres = np.asarray(centres, float)

    def rvs(self, size, random_state):
        return random_state.normal(random_state.choice(self.centres, size))

    def logpdf(self, x):
        return np.logaddexp.reduce(
            [-((x - c) ** 2).sum(axis=1) / 2 for c in self.centres]
        ) - np.log(len(self.centres))


@dataclass
class Problem:
    common: object
    rare: object
    noise: int
    dress: Callable[[pd.DataFrame], pd.DataFrame] = lambda frame: frame

    def table(self, rows: int, prevalence: float, rng: np.random.Generator) -> pd.DataFrame:
        y = np.arange(rows) < round(rows * prevalence)
        x = np.vstack([self.rare.rvs(y.sum(), rng), self.common.rvs((~y).sum(), rng)])
        noise = pd.DataFrame(rng.normal(size=(rows, self.noise))).add_prefix("noise")
        return self.dress(pd.DataFrame(x).add_prefix("x")).join(noise).assign(y=y)

    @cached_property
    def _log_ratios(self) -> list[np.ndarray]:
        rng = np.random.default_rng(0)
        draws = (density.rvs(200_000, rng) for density in (self.common, self.rare))
        return [self.rare.logpdf(x) - self.common.logpdf(x) for x in draws]

    def limit(self) -> float:
        divergences = np.abs([ratios.mean() for ratios in self._log_ratios])
        return 1 - np.exp(-divergences.prod() / divergences.sum()) if divergences.all() else 0.0

    def best_kappa(self, p: float) -> float:
        ratios = np.concatenate(self._log_ratios)
        alarms, recall, _ = roc_curve(np.arange(len(ratios)) >= len(ratios) / 2, ratios)
        errors, flagged = p * (1 - recall) + (1 - p) * alarms, p * recall + (1 - p) * alarms
        return (1 - errors / (p + flagged - 2 * p * flagged)).max()

    def best_average_precision(self, p: float) -> float:
        ratios = np.concatenate(self._log_ratios)
        is_rare = np.arange(len(ratios)) >= len(ratios) / 2
        return average_precision_score(is_rare, ratios, sample_weight=np.where(is_rare, p, 1 - p))


def repeated(common, rare, times: int, noise: int) -> Problem:
    return Problem(Independent(*[common] * times), Independent(*[rare] * times), noise)


def _levels(seed: int) -> Independent:
    shares = np.random.default_rng(seed).dirichlet([1.5] * 80)
    return Independent(stats.rv_discrete(values=(range(80), shares)).freeze())


_NORMAL, _normal = stats.norm(), stats.multivariate_normal
_CHAIN = 0.8 ** np.abs(np.subtract.outer(range(8), range(8)))


def _shares(seed: int, concentration: float, *shape: int) -> Table:
    return Table(np.random.default_rng(seed).gamma(concentration, size=shape) + 0.02)


def _amounts(frame: pd.DataFrame) -> pd.DataFrame:
    """x0 becomes an amount, and x1 the percentage by which another exceeds it."""
    return frame.assign(x0=np.exp(5 + 2 * frame.x0), x1=np.exp(5 + 2 * frame.x0 + frame.x1 / 50))


def _start_and_end(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(x0=np.exp(6 + frame.x0), x1=np.exp(6 + frame.x0) + frame.x1)


def _as_levels(frame: pd.DataFrame) -> pd.DataFrame:
    return "level " + frame.astype(str)


def _as_codes(frame: pd.DataFrame) -> pd.DataFrame:
    return frame * 7919 % 10_007


_FLAT = Independent(_NORMAL, _NORMAL)

# The package's constants and allowances were set on these.
TUNING = {
    "noise only": repeated(_NORMAL, _NORMAL, 1, noise=11),
    "2 columns among 100": repeated(_NORMAL, stats.norm(1.3), 2, noise=98),
    "50 weak columns": repeated(_NORMAL, stats.norm(0.3), 50, noise=0),
    "correlated chain": Problem(_normal(cov=_CHAIN), _normal(np.eye(8)[3], _CHAIN), noise=4),
    "opposite correlation": Problem(
        _normal(cov=[[1, 0.7], [0.7, 1]]), _normal(cov=[[1, -0.7], [-0.7, 1]]), noise=10
    ),
    "wider in 12 columns": repeated(_NORMAL, stats.norm(0, 1.5), 12, noise=4),
    "Cauchy tails": repeated(stats.cauchy(), stats.cauchy(2), 3, noise=5),
    "lognormal": repeated(stats.lognorm(2), stats.lognorm(2, scale=8), 3, noise=5),
    "counts": repeated(stats.poisson(1), stats.poisson(2), 5, noise=5),
    "80 levels": Problem(_levels(1), _levels(2), 5, _as_levels),
    "telling gaps": Problem(
        Independent(_NORMAL, stats.bernoulli(0.1)),
        Independent(stats.norm(1), stats.bernoulli(0.6)),
        noise=5,
        dress=lambda frame: frame.assign(x1=np.sin(frame.index).where(frame["x1"] == 0)),
    ),
    "3 by 3 board": Problem(Board(0), Board(1), noise=4),
    "quotient of amounts": Problem(_FLAT, Independent(_NORMAL, stats.norm(1.8)), 8, _amounts),
    "integer codes": Problem(_shares(1, 1, 50), _shares(2, 1, 50), 6, _as_codes),
    "pair of nominal columns": Problem(_shares(3, 0.7, 6, 7), _shares(4, 0.7, 6, 7), 5, _as_levels),
    "sign of two": Problem(Signs(2, 1, 0.85), Signs(2, -1, 0.85), noise=14),
    "sign of three": Problem(Signs(3, 1, 0.9), Signs(3, -1, 0.9), noise=9),
    "far apart": repeated(_NORMAL, stats.norm(1.7), 3, noise=6),
    "one long tail": repeated(stats.expon(), stats.expon(scale=8), 1, noise=5),
    "8 moderate columns": repeated(_NORMAL, stats.norm(0.6), 8, noise=12),
}

_BLOCKS = np.kron(np.eye(3), np.full((4, 4), 0.6)) + 0.4 * np.eye(12)

# These set nothing. They only measure.
HELD_OUT = {
    "one weak column": repeated(_NORMAL, stats.norm(0.7), 1, noise=7),
    "6 columns among 40": repeated(_NORMAL, stats.norm(0.9), 6, noise=34),
    "correlated blocks": Problem(
        _normal(cov=_BLOCKS), _normal(np.resize([0.8, 0, 0], 12), _BLOCKS), noise=3
    ),
    "narrower in 5 columns": repeated(_NORMAL, stats.norm(0.3, 0.5), 5, noise=6),
    "Student tails": repeated(stats.t(3), stats.t(3, 1.2), 4, noise=8),
    "waiting times": repeated(stats.gamma(2), stats.gamma(2, scale=2), 4, noise=4),
    "20 flags": repeated(stats.bernoulli(0.1), stats.bernoulli(0.25), 20, noise=2),
    "a blob on each side": Problem(
        Mixture([[0, 0, 0]]), Mixture([[2, 1, 0], [-2, 0, 1.5]]), noise=7
    ),
    "difference of two times": Problem(
        Independent(_NORMAL, stats.gamma(3)),
        Independent(_NORMAL, stats.gamma(7)),
        6,
        _start_and_end,
    ),
    "25 codes": Problem(_shares(5, 0.8, 25), _shares(6, 0.8, 25), 10, _as_codes),
    "pair of code columns": Problem(_shares(7, 0.6, 4, 5), _shares(8, 0.6, 4, 5), 6, _as_codes),
}
PROBLEMS = TUNING | HELD_OUT
