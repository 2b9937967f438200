"""Switches off each part of the two estimates in turn, and prints what that costs.

The tables are the tuning problems and the real ones. For the learners and the encoding, the figure
is the share of guessing's log loss that the blend takes away; 0.01 of it is worth about 0.005 of
kappa. For the discriminants and the encoding it is also the limit, which a worse score only lowers.
"""

import argparse
import warnings
from importlib import import_module
from unittest.mock import patch

import numpy as np
import pandas as pd
import real_tables
from accuracy import ROWS, make_table
from joblib import Parallel, delayed
from problems import TUNING
from studies import studied

from pandas_imbx._learners.blend import blend_sample
from pandas_imbx._limit.discriminants import FitAndTest, discriminants
from pandas_imbx._limit.divergences import Searches
from pandas_imbx._parallel import in_sequence

# Each rule, as the module, the constant and the value that switch it off.
OF_ENCODING = {
    "sizes of small levels": ("_encoding.search", "_SMALL_LEVEL", 0),
    "differences and quotients": ("_encoding.search", "_MAX_RELATIONS", 0),
    "products": ("_encoding.search", "_MAX_PRODUCTS", 0),
    "pairs of levels": ("_encoding.levels", "_MAX_PAIRED", 0),
    "numbers as codes": ("_encoding.levels", "_MAX_CODED_COLUMNS", 0),
    "faint codes stay small": ("_encoding.levels", "_MIN_SPREAD", 1e-9),
    "penalty on shapes": ("_encoding.screening", "_SHAPE_PENALTY", 0),
    "penalty on pairs": ("_encoding.screening", "_PAIR_PENALTY", 0),
}
OF_LEARNERS = {
    "growth on a strong signal": ("_learners.cross_validation", "_STRONG_SIGNAL", 0),
    "passing over a size": ("_learners.cross_validation", "_MIN_GAIN_TO_RETRY", np.inf),
    "no race on small tables": ("_learners.cross_validation", "_MIN_EVIDENCE", 1e-9),
    "floor by class share": ("_learners.trees", "_VOTE_FLOOR_RANGE", (0.01, 0.01)),
}
DISCRIMINANTS = ["screened", "bends", "leading", "halves", "means", "spreads", "2 votes", "8 votes"]


def switched_off(module: str, constant: str, value: object):
    return patch.object(import_module(f"pandas_imbx.{module}"), constant, value)


def skill(analysis, is_used=slice(None)) -> float:
    scores, rng = analysis.cross_validation.scores[is_used], np.random.default_rng(0)
    oof = blend_sample(scores, analysis.sample, analysis.folds, rng, in_sequence)
    loss = -np.average(np.log(oof.probabilities[np.arange(len(oof)), oof.y]), weights=oof.weights)
    return 1 + loss / (oof.shares() @ np.log(oof.shares()))


def limits(analysis, choices: list) -> list[float]:
    scores = np.hstack([discriminants(FitAndTest.of(split)) for split in analysis.design_matrices])
    searches = Searches.of(analysis.sample.rows, analysis.folds, None, np.random.default_rng(0))
    return [searches.along(scores[is_used]).limit() for is_used in choices]


def same_designs(first, second) -> bool:
    return all(
        np.array_equal(a.train.design.scores, b.train.design.scores)
        and np.array_equal(a.train.screen.ranking, b.train.screen.ranking)
        for a, b in zip(first.design_matrices, second.design_matrices, strict=True)
    )


def losses(load, *arguments) -> dict[tuple[str, str], float]:
    warnings.simplefilter("ignore")
    analysis = studied(load(*arguments))
    whole = skill(analysis)
    but_one = ~np.eye(len(DISCRIMINANTS), dtype=bool)
    limit, *without = limits(analysis, [slice(None), *but_one])
    lost = {("limit", name): limit - own for name, own in zip(DISCRIMINANTS, without, strict=True)}

    names = np.array([learner.name for learner in analysis.cross_validation.learners])
    lost |= {("skill", name): whole - skill(analysis, names != name) for name in names}
    for name, rule in OF_LEARNERS.items():
        with switched_off(*rule):
            lost["skill", name] = whole - skill(analysis.as_called())
    for name, rule in OF_ENCODING.items():
        with switched_off(*rule):
            other = analysis.as_called()  # the same sample and folds, encoded afresh
            is_same = same_designs(analysis, other)
            lost["skill", name] = 0 if is_same else whole - skill(other)
            lost["limit", name] = 0 if is_same else limit - limits(other, [slice(None)])[0]
    return lost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one small table, to see it run")
    tables = {
        f"{name} at {share}": (make_table, name, share, 0, ROWS)
        for name, share in zip(TUNING, np.resize([0.5, 0.1, 0.03], len(TUNING)), strict=True)
    }
    two_classes = [*real_tables.REAL_TABLES, *real_tables.SMALL_TABLES]
    tables |= {name: (real_tables.load, name) for name in two_classes}
    tables |= {
        f"all of {n}": (real_tables.load_every_class, n) for n in ["car", "segment", "vowel"]
    }
    if parser.parse_args().quick:
        tables = {"haberman": tables["haberman"]}
    lost = pd.DataFrame(Parallel(-1)(delayed(losses)(*t) for t in tables.values()), list(tables))
    lost = lost.fillna(0)  # A learner that the race dropped costs nothing there.
    summary = {"mean": lost.mean(), "error": lost.sem(), "most": lost.max(), "on": lost.idxmax()}
    print("Lost without it:", pd.DataFrame(summary).round(4).to_string(), sep="\n")


if __name__ == "__main__":
    main()
