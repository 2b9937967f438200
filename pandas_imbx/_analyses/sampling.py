"""Draws the sample and splits it. In a larger table, one more pass lets all rows inform it."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pandas_imbx._analyses import sample_notes
from pandas_imbx._analyses.reading import MOST_KAPPA_CLASSES, Reading, drawing, once
from pandas_imbx._errors import DataError, counted
from pandas_imbx._intake.step5_draw import Drawn
from pandas_imbx._intake.table import Jobs
from pandas_imbx._intake.times import require_year_first
from pandas_imbx._model import pilot as pilots
from pandas_imbx._model import unsampled
from pandas_imbx._model.design import Design
from pandas_imbx._model.encoding import ColumnEncoder
from pandas_imbx._model.sample import Sample, build_sample
from pandas_imbx._model.splitters import Splitter, ThinClassError, make_splitter
from pandas_imbx._parallel import estimating


class Draw(NamedTuple):
    sample: Sample
    drawn: Drawn  # the rows of this frame that are in the sample


@once
def draw_sample(reading: Reading) -> Draw:
    """Raises DataError if the rows cannot support an estimate."""
    drawn = reading.random_rows()
    if drawn is None:
        raise DataError(
            f"The kappa estimates take at most {MOST_KAPPA_CLASSES} classes, and the target has "
            f"{len(reading.classes):,}. Merge the rarest classes, or select some of them."
        )
    train = training_rows(reading)
    if n_rows := max(drawn.n_untimed, (train or drawn).n_untimed):
        raise DataError(
            f"time is missing on {counted(n_rows, 'row')}, which cannot be placed before or after "
            "the others. Fill it in, or drop those rows."
        )
    require_year_first(drawn.times)
    sample = build_sample(drawn, reading.table, train=train)
    if reading.table.vectors.counts is None:  # That pass draws and counts whole rows.
        sample, drawn = _with_other_rows(reading, sample, drawn, learned=train or drawn)
    sample_notes.refuse_small_classes(sample, reading.table)
    return Draw(sample, drawn)


@once
def training_rows(reading: Reading) -> Drawn | None:
    """Drawn from the user's own training frame, if there is one."""
    if reading.train is None:
        return None
    drawn: Drawn = reading.train.gather({0: drawing(reading.train, reading.estimation)})[0]
    return drawn


def _with_other_rows(reading: Reading, sample: Sample, drawn: Drawn, learned: Drawn) -> Draw:
    """``learned`` are the rows that were drawn from the frame that trains."""
    classes, columns, table = reading.classes, reading.table.columns, reading.train or reading.table
    if len(learned.y) == table.classes.counts.sum() or len(np.unique(learned.y)) < len(classes):
        return Draw(sample, drawn)

    jobs = Jobs()
    shared: dict[str, Any] = {
        "classes": classes,
        "columns": columns,
        "first_rows": table.first_rows,
    }
    pilot = None
    if reading.train is None:
        with estimating("pilot", progress=False):
            pilot = pilots.fit_pilot(drawn, classes.counts, reading.estimation.stream("pilot"))
    if pilot:
        jobs["hardest"] = partial(pilots.draw_hardest, pilot=pilot, **shared)
    counting = None
    # The groups of the rows that the pilot draws are not known in time to keep them uncounted.
    if table.vectors.groups is None or not (pilot or reading.train):
        staying = pilot.staying if pilot else learned.positions
        counting = unsampled.plan_counting(sample, learned, staying)
    if counting:
        jobs["counts"] = partial(unsampled.count_unsampled, counting=counting, **shared)
    gathered = table.gather(jobs)

    if pilot:
        drawn, chances, is_extra = pilots.combine(pilot, drawn, gathered["hardest"], classes.counts)
        sample = build_sample(drawn, reading.table, chances=chances, is_extra=is_extra)
    if counting:
        sample = unsampled.with_counts(sample, gathered["counts"], counting)
    return Draw(sample, drawn)


@once
def split_sample(reading: Reading) -> Splitter:
    sample = draw_sample(reading).sample
    try:
        cv = make_splitter(sample.rows, reading.estimation.stream("splits"))
    except ThinClassError as error:
        raise DataError(sample_notes.thin_class(error, reading.table)) from None
    sample_notes.refuse_unscored_classes(sample, cv, reading.table)
    return cv


@once
def plain_columns(reading: Reading) -> Design:
    """The whole sample, encoded without its labels, for the steps that predict no new row."""
    features = draw_sample(reading).sample.features
    return ColumnEncoder().fit(features).transform(features)
