"""Does a column of a load give the label away, as none of the baseline's did?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pandas_imbx._analyses.changes import Change
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._doubts.leak import neighbour_skill
from pandas_imbx._errors import quote
from pandas_imbx._model.rows import Rows, subsample
from pandas_imbx._results.report import Report
from pandas_imbx._results.storing import as_stored

_SEARCHED_ROWS = 2_000
# As a kappa. With so many rows of two classes, a column that was not already strong reaches it by
# chance less than once in 10,000 loads.
_GIVES_THE_LABEL, _FEWEST_IN_A_CLASS = 0.9, 20
_STRONG = 0.5  # of the merit of a perfect signal


def new_leaks(report: Report, load: Reading) -> Iterator[Change]:
    drawn, columns, counts = load.random_rows(), load.table.columns, load.classes.counts
    if drawn is None or report.feature_tests is None or (counts >= _FEWEST_IN_A_CLASS).sum() < 2:
        return
    chosen = subsample(drawn.y, _SEARCHED_ROWS, np.random.default_rng(0))
    groups = pd.factorize(drawn.groups[chosen])[0]
    units = np.where(groups < 0, len(chosen) + np.arange(len(chosen)), groups)
    if not np.ptp(units):
        return
    rows = Rows(drawn.y[chosen].astype(np.intp), np.ones(len(chosen)), units, chosen, len(counts))
    codes = [pd.factorize(levels)[0] for levels in drawn.nominal[chosen].T]
    skills = neighbour_skill(np.column_stack([drawn.numeric[chosen], *codes]), rows)
    names, innocent = columns.names[np.append(columns.numeric, columns.nominal)], _innocent(report)
    for name, skill in zip(names, skills, strict=True):
        if skill >= _GIVES_THE_LABEL and as_stored(name) not in innocent:
            words = (
                f"{quote(name)} alone almost gives the label, as it did not in the baseline. If "
                "it would not be known at prediction time, name it in exclude=."
            )
            yield Change("features", 0, float(skill), 0, words)


def _innocent(report: Report) -> set[object]:
    """The baseline's columns that may always have come near to the label."""
    assert report.feature_tests is not None
    tests, signals = report.feature_tests, report.profile.signals if report.profile else None
    if signals is None or report.attainable is None or report.doubts:
        names = tests.index.tolist()
    else:
        perfect = len(report.classes) - 1
        names = [signal.feature for signal in signals if signal.merit.sum() >= _STRONG * perfect]
        # Dates get no signal, and nor does a feature of a small baseline.
        measured = [signal.feature for signal in signals]
        names += [name for name in tests.index[tests["discriminative"]] if name not in measured]
    return set(map(as_stored, names))
