"""Derives the allowances in the intervals and the ceiling, from the tuning problems alone.

Sampling error is symmetric, but both estimates also run low: the learners miss some structure, and
neighbours cannot follow a density into its tail. The allowances make up for that.
"""

import argparse
from itertools import product
from unittest.mock import patch

import numpy as np
from accuracy import PREVALENCES, ROWS, make_table
from joblib import Parallel, delayed
from problems import TUNING
from studies import studied

from pandas_imbx._analyses.bound import measure_terms
from pandas_imbx._divergence import crow_watts
from pandas_imbx._options import Neighbours
from pandas_imbx._scores import ceiling
from pandas_imbx._scores.attainable import best_kappa

LEVEL, CEILING_HOLDS = 0.95, 0.985
# On some problems neighbours miss so much that an interval to cover them would be of no use on the
# rest. So the bound gets the allowances that hold most often within this mean width.
WIDEST_BOUND = 0.183


def learn(name: str, prevalence: float, seed: int, rows: int) -> dict:
    table, problem = studied(make_table(name, prevalence, seed, rows)), TUNING[name]
    return {
        "best": problem.best_kappa(prevalence),
        "limit": problem.limit(),
        "oof": table.out_of_fold,
        "terms": measure_terms(table, Neighbours()),
    }


def attainable_rates(cases: list[dict], **constants: float) -> tuple[float, float, float]:
    """How often the interval and the ceiling hold, and the interval's mean width."""
    with patch.multiple(ceiling, **constants):
        found = [(best_kappa(case["oof"], LEVEL), case["best"]) for case in cases]
    lines = [
        (b.low - 1e-9 <= best <= b.high, best <= b.ceiling, b.high - b.low) for b, best in found
    ]
    return tuple(np.mean(lines, axis=0))


def bound_error(cases: list[dict], usual: float) -> float:
    errors = []
    with patch.object(crow_watts, "_USUAL_SHORTFALL", usual):
        for case in cases:
            rows = case["terms"].rows
            cdr = crow_watts.resistor_average(crow_watts.mean_terms(corrected(case), rows))
            errors.append(abs(crow_watts.limit(cdr, rows.totals()) - case["limit"]))
    return np.mean(errors)


def corrected(case: dict) -> np.ndarray:
    terms = case["terms"]
    return crow_watts.corrected(terms.bits, terms.rows, terms.rows.units_per_class())


def bound_rates(cases: list[dict], fixed: float, small: float) -> tuple[float, float]:
    """How often the interval holds, and its mean width."""
    rng, lines = np.random.default_rng(0), []
    with patch.multiple(crow_watts, _SHORTFALL=fixed, _SMALL_CLASS_SHORTFALL=small):
        for case in cases:
            low, high = crow_watts.limit_interval(
                case["terms"].bits, case["terms"].rows, LEVEL, rng
            )
            lines.append((low <= case["limit"] <= high, high - low))
    return tuple(np.mean(lines, axis=0))


def least(grid: np.ndarray, is_enough) -> float:
    """By bisection; the grid's end if even that is too little."""
    low, high = 0, len(grid) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if is_enough(grid[middle]) else (middle + 1, high)
    return round(float(grid[low]), 2)


def derive(cases: list[dict]) -> None:
    unlearned = least(
        np.arange(0, 3, 0.05), lambda u: attainable_rates(cases, _UNLEARNED=u)[0] >= LEVEL
    )
    margin = least(
        np.arange(0, 1, 0.05),
        lambda m: (
            attainable_rates(cases, _UNLEARNED=unlearned, _LEAST_MARGIN=m)[1] >= CEILING_HOLDS
        ),
    )
    rates = attainable_rates(cases, _UNLEARNED=unlearned, _LEAST_MARGIN=margin)
    print(f"_UNLEARNED = {unlearned}, _LEAST_MARGIN = {margin}")
    print("  interval holds {:.1%}, ceiling holds {:.1%}, width {:.3f}".format(*rates))

    # The hardest problems ask for more than suits the rest, so take the least that nearly does.
    errors = {usual: bound_error(cases, usual) for usual in np.arange(0, 4.5, 0.5)}
    usual = min(usual for usual in errors if errors[usual] <= 1.1 * min(errors.values()))
    print(f"_USUAL_SHORTFALL = {usual}: mean error {bound_error(cases, usual):.3f}")
    options = []
    for fixed in (0.05, 0.1, 0.15):
        small = least(
            np.arange(0, 10, 0.5),
            lambda s, f=fixed: bound_rates(cases, f, s + 0.5)[1] > WIDEST_BOUND,
        )
        options.append((*bound_rates(cases, fixed, small), fixed, small))
    holds, width, fixed, small = min(options, key=lambda option: (-option[0], option[1]))
    print(f"_SHORTFALL = {fixed}, _SMALL_CLASS_SHORTFALL = {small}")
    print(f"  interval holds {holds:.1%}, width {width:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two small tables, to see it run")
    settings = list(product(TUNING, PREVALENCES, range(4), [ROWS]))
    if parser.parse_args().quick:
        settings = [(name, 0.5, 0, 200) for name in list(TUNING)[:2]]
    derive(Parallel(-1)(delayed(learn)(*setting) for setting in settings))


if __name__ == "__main__":
    main()
