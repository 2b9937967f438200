"""Measures the allowances in the intervals and the ceiling, on the tuning problems alone.

Sampling error is symmetric, but both estimates also run low: the learners miss some structure, and
so do the scores along which neighbours are sought. The allowances make up for that.

For each estimate, this prints how the package's allowances do, and then the least ones that would
reach the rates below. The tuning problems are harder than most tables, so the package stays
narrower than they ask for `attainable_kappa`.
"""

import argparse
from itertools import product
from unittest.mock import patch

import numpy as np
from accuracy import PREVALENCES, ROWS, make_table
from joblib import Parallel, delayed
from problems import TUNING
from studies import studied

from pandas_imbx._attainable import estimate
from pandas_imbx._attainable.estimate import best_kappa
from pandas_imbx._limit import divergences
from pandas_imbx._limit.bound import LimitInputs, measure_terms
from pandas_imbx._options import Neighbours

LEVEL, CEILING_HOLDS = 0.95, 0.985
# On two of the problems neighbours miss so much that an interval to cover them would be of no use
# on the rest. So here the bound's interval is held to less than its level.
BOUND_HOLDS = 0.92


def learn(name: str, prevalence: float, seed: int, rows: int, with_learners: bool = True) -> dict:
    table, problem = studied(make_table(name, prevalence, seed, rows)), TUNING[name]
    return {
        "best": problem.best_kappa(prevalence),
        "limit": problem.limit(),
        "oof": table.out_of_fold if with_learners else None,
        "terms": measure_terms(LimitInputs.of(table), Neighbours())[0],
    }


def attainable_rates(cases: list[dict], **constants: float) -> tuple[float, float, float]:
    """How often the interval and the ceiling hold, and the interval's mean width."""
    with patch.multiple(estimate, **constants):
        found = [(best_kappa(case["oof"], LEVEL), case["best"]) for case in cases]
    lines = [
        (b.kappa.low - 1e-9 <= best <= b.kappa.high, best <= b.ceiling, b.kappa.high - b.kappa.low)
        for b, best in found
    ]
    return tuple(np.mean(lines, axis=0))


def bound_rates(cases: list[dict], **constants: float) -> tuple[float, float]:
    """How often the interval holds, and its mean width."""
    lines = []
    with patch.multiple(divergences, **constants):
        for case in cases:
            _, low, high = case["terms"].estimate(LEVEL)
            lines.append((low <= case["limit"] <= high, high - low))
    return tuple(np.mean(lines, axis=0))


def least(grid: np.ndarray, is_enough) -> float:
    """By bisection; the grid's end if even that is too little."""
    low, high = 0, len(grid) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if is_enough(grid[middle]) else (middle + 1, high)
    return round(float(grid[low]), 2)


def derive_attainable(cases: list[dict]) -> None:
    line = "  interval holds {:.1%}, ceiling holds {:.1%}, width {:.3f}"
    print("attainable_kappa as it is")
    print(line.format(*attainable_rates(cases, _BIAS_ALLOWANCE=estimate._BIAS_ALLOWANCE)))
    unlearned = least(
        np.arange(0, 3, 0.05), lambda u: attainable_rates(cases, _BIAS_ALLOWANCE=u)[0] >= LEVEL
    )
    margin = least(
        np.arange(0, 1, 0.05),
        lambda m: (
            attainable_rates(cases, _BIAS_ALLOWANCE=unlearned, _MIN_MARGIN=m)[1] >= CEILING_HOLDS
        ),
    )
    rates = attainable_rates(cases, _BIAS_ALLOWANCE=unlearned, _MIN_MARGIN=margin)
    print(f"_BIAS_ALLOWANCE = {unlearned}, _MIN_MARGIN = {margin}")
    print(line.format(*rates))


def derive_bound_interval(by_size: list[list[dict]]) -> None:
    """The least allowance that holds often enough on the tables of each size."""

    def holds(allowance: float) -> bool:
        return all(bound_rates(cases, _ALLOWANCE=allowance)[0] >= BOUND_HOLDS for cases in by_size)

    line = "  interval holds {:.1%}, width {:.3f}"
    enough = least(np.arange(0, 4, 0.25), holds)
    for title, allowance in [("as it is", divergences._ALLOWANCE), ("the least", enough)]:
        print(f"kappa_bound, {title}: _ALLOWANCE = {allowance}")
        for cases in by_size:
            print(line.format(*bound_rates(cases, _ALLOWANCE=allowance)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two small tables, to see it run")
    settings = list(product(TUNING, PREVALENCES, range(6), [ROWS]))
    large = list(product(TUNING, PREVALENCES, [0], [10 * ROWS]))
    if parser.parse_args().quick:
        settings = large = [(name, 0.5, 0, 200) for name in list(TUNING)[:2]]
    cases = Parallel(-1)(delayed(learn)(*setting) for setting in settings)
    derive_attainable(cases)
    large_cases = Parallel(-1)(delayed(learn)(*setting, with_learners=False) for setting in large)
    derive_bound_interval([cases, large_cases])


if __name__ == "__main__":
    main()
