"""How imbalanced is the table?"""

from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._analyses.labelling import segment_index, sorted_keys
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._errors import counted, listing, quote, warn
from pandas_imbx._intake.step3_classes import Classes
from pandas_imbx._options import DISTANCE, LAM, Testing
from pandas_imbx._typing import Array
from pandas_imbx._univariate import balance
from pandas_imbx._univariate.feature_tests import Tests, run_tests

_MEASURES = [
    "n_rows",
    "n_classes",
    "n_features",
    "n_discriminative",
    "imbalance_ratio",
    "adjusted_ir",
    "imbalance_degree",
    "lrid",
    "c1",
    "c2",
]


def feature_tests(reading: Reading, testing: Testing, positive: Any = None) -> Tests:
    direction = reading.classes.positive(positive)
    tests = run_tests(reading.table.columns, reading.summaries(testing)[()], testing, direction)
    for note in sentinel_notes(reading, testing) + notes_on(tests, testing, len(reading.classes)):
        warn(note)
    return tests


def sentinel_notes(reading: Reading, testing: Testing) -> list[str]:
    names, values = reading.table.columns.names, reading.sentinels(testing)
    if not values:
        return []
    named = listing(sorted(values), lambda j: f"{quote(names[j])} ({values[j]:.15g})")
    return [
        f"One value repeats far from all the others in {named}, which can hide a correlation. If "
        "it stands for a missing cell, replace it with NaN, for example with na_values=."
    ]


def notes_on(tests: Tests, testing: Testing, n_classes: int) -> list[str]:
    notes = []
    if len(tests.informative_missing):
        notes.append(
            f"Could not test {listing(tests.informative_missing)}: the values allow no comparison, "
            "but which cells are blank depends on the class. If that is known at prediction time, "
            "use .notna() of the column; if not, it is a leak to exclude."
        )
    if testing.skew_adjust and n_classes > 2:
        notes.append("skew_adjust covers two classes only, so these p-values are not adjusted.")
    if len(tests.passed_by_skew):
        notes.append(
            f"{counted(len(tests.passed_by_skew), 'feature')} would not pass with "
            f"skew_adjust=True: {listing(tests.passed_by_skew)}. Use that option if a class is "
            "rare and features have long tails, because the usual test then passes too many."
        )
    return notes


def class_sizes(classes: Classes) -> pd.DataFrame:
    sizes = pd.DataFrame(
        {"count": classes.counts, "share": classes.shares()}, classes.index("class")
    )
    return sizes.assign(effective_rows=classes.effective_sizes()) if classes.weighings else sizes


def metrics(counts: Array, tests: Tests) -> pd.Series:
    return pd.Series(_measure(counts, tests), _MEASURES, dtype=float)


def metrics_by(reading: Reading, testing: Testing) -> pd.DataFrame:
    table, summaries = reading.table, reading.summaries(testing)
    keys = sorted_keys(list(summaries), table.vectors.by)
    rows, notes = [], []
    for key in keys:
        counts, totals = summaries[key].counts, summaries[key].totals
        if table.classes.weighings:
            counts = totals * (counts.sum() / totals.sum())
        counts = counts[counts > 0]
        if len(counts) < 2:
            rows.append([round(counts.sum()), 1] + [np.nan] * (len(_MEASURES) - 2))
            continue
        tests = run_tests(table.columns, summaries[key], testing)
        rows.append(_measure(counts, tests))
        notes += notes_on(tests, testing, len(counts))[:1]
    for note in sentinel_notes(reading, testing):
        warn(note)
    if notes:
        warn(
            f"There are warnings for {counted(len(notes), 'segment')} of by. The first: {notes[0]}"
        )
    return pd.DataFrame(rows, segment_index(keys, table.vectors.by), _MEASURES)


def _measure(counts: Array, tests: Tests) -> list[float]:
    return [
        round(counts.sum()),
        len(counts),
        tests.n_tested,
        tests.n_discriminative,
        balance.imbalance_ratio(counts),
        balance.adjusted_ir(counts, tests.n_discriminative, LAM),
        balance.imbalance_degree(counts, DISTANCE),
        balance.lrid(counts),
        balance.c1(counts),
        balance.c2(counts),
    ]
