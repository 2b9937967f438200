"""Measures the allowances in the intervals and the ceiling, on the tuning problems alone.

Sampling error is symmetric, but both estimates also run low: the learners miss some structure, and
neighbours cannot follow a density into its tail. The allowances make up for that.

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

from pandas_imbx._analyses.bound import postponed_limit
from pandas_imbx._analyses.fitting import predict_out_of_fold
from pandas_imbx._divergence import crow_watts
from pandas_imbx._options import Neighbours
from pandas_imbx._scores import ceiling
from pandas_imbx._scores.attainable import best_kappa

LEVEL, CEILING_HOLDS = 0.95, 0.985
# On two of the problems neighbours miss so much that an interval to cover them would be of no use
# on the rest. So here the bound's interval is held to less than its level.
BOUND_HOLDS = 0.92


def learn(name: str, prevalence: float, seed: int, rows: int, with_learners: bool = True) -> dict:
    table, problem = studied(make_table(name, prevalence, seed, rows)), TUNING[name]
    return {
        "best": problem.best_kappa(prevalence),
        "limit": problem.limit(),
        "oof": predict_out_of_fold(table) if with_learners else None,
        "terms": postponed_limit(table, Neighbours())().terms,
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


def bound_rates(cases: list[dict], **constants: float) -> tuple[float, float]:
    """How often the interval holds, and its mean width."""
    rng, lines = np.random.default_rng(0), []
    with patch.multiple(crow_watts, **constants):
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


def derive_attainable(cases: list[dict]) -> None:
    line = "  interval holds {:.1%}, ceiling holds {:.1%}, width {:.3f}"
    print("attainable_kappa as it is")
    print(line.format(*attainable_rates(cases, _UNLEARNED=ceiling._UNLEARNED)))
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
    print(line.format(*rates))


def derive_bound_estimate(cases: list[dict]) -> None:
    print(f"kappa_bound as it is: mean error {bound_error(cases, crow_watts._USUAL_SHORTFALL):.3f}")
    # The hardest problems ask for more than suits the rest, so take the least that nearly does.
    errors = {usual: bound_error(cases, usual) for usual in np.arange(0, 4.5, 0.5)}
    usual = min(usual for usual in errors if errors[usual] <= 1.1 * min(errors.values()))
    print(f"_USUAL_SHORTFALL = {usual}: mean error {bound_error(cases, usual):.3f}")


def derive_bound_interval(by_size: list[list[dict]]) -> None:
    """The narrowest interval that holds often enough on the tables of each size."""

    def holds(**constants: float) -> bool:
        return all(bound_rates(cases, **constants)[0] >= BOUND_HOLDS for cases in by_size)

    line = "  interval holds {:.1%}, width {:.3f}"
    print("kappa_bound's interval as it is")
    for cases in by_size:
        print(line.format(*bound_rates(cases, _SHORTFALL=crow_watts._SHORTFALL)))

    options = []
    for fixed, hidden in product((0.05, 0.1), (0.5, 1.0, 1.5, 2.0, 2.5)):
        given = {"_SHORTFALL": fixed, "_HIDDEN_BITS": hidden}
        small = least(np.arange(0, 8, 0.5), lambda s, g=given: holds(**g, _SMALL_CLASS_SHORTFALL=s))
        options.append(given | {"_SMALL_CLASS_SHORTFALL": small})
    narrowest = min(options, key=lambda option: bound_rates(by_size[0], **option)[1])
    print(", ".join(f"{name} = {value}" for name, value in narrowest.items()))
    for cases in by_size:
        print(line.format(*bound_rates(cases, **narrowest)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two small tables, to see it run")
    settings = list(product(TUNING, PREVALENCES, range(6), [ROWS]))
    large = list(product(TUNING, PREVALENCES, [0], [10 * ROWS]))
    if parser.parse_args().quick:
        settings = large = [(name, 0.5, 0, 200) for name in list(TUNING)[:2]]
    cases = Parallel(-1)(delayed(learn)(*setting) for setting in settings)
    derive_attainable(cases)
    derive_bound_estimate(cases)
    large_cases = Parallel(-1)(delayed(learn)(*setting, with_learners=False) for setting in large)
    derive_bound_interval([cases, large_cases])


if __name__ == "__main__":
    main()
