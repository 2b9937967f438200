"""Makes the sample. If the table is larger, one more pass lets all its rows inform it."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pandas_imbx._errors import DataError, counted
from pandas_imbx._intake.step5_draw import Drawn
from pandas_imbx._intake.table import Jobs, Table
from pandas_imbx._model import pilot as pilots
from pandas_imbx._model import unsampled
from pandas_imbx._model.sample import Sample, build_sample
from pandas_imbx._parallel import estimating


def make_sample(
    table: Table, drawn: Drawn, train: tuple[Table, Drawn] | None, rng: np.random.Generator
) -> tuple[Sample, Drawn]:
    """The sample, and the rows of this frame that are in it."""
    classes, columns = table.classes, table.columns
    learned_table, learned = train or (table, drawn)
    if n_rows := max(drawn.n_untimed, learned.n_untimed):
        raise DataError(
            f"time is missing on {counted(n_rows, 'row')}, which cannot be placed before or after "
            "the others. Fill it in, or drop those rows."
        )
    sample = build_sample(drawn, classes.counts, columns, train=learned if train else None)
    n_classes_drawn = len(np.unique(learned.y))
    if len(learned.y) == learned_table.classes.counts.sum() or n_classes_drawn < len(classes):
        return sample, drawn

    jobs: Jobs = {}
    shared: dict[str, Any] = {
        "classes": classes,
        "columns": columns,
        "first_rows": learned_table.first_rows,
    }
    pilot = None
    if train is None:
        with estimating("pilot", progress=False):
            pilot = pilots.fit_pilot(drawn, classes.counts, rng)
    if pilot:
        jobs["hardest"] = partial(pilots.draw_hardest, pilot=pilot, **shared)
    counting = None
    # The groups of the rows that the pilot draws are not known in time to keep them uncounted.
    if table.vectors.groups is None or not (pilot or train):
        staying = pilot.staying if pilot else learned.positions
        counting = unsampled.plan_counting(sample, learned, staying)
    if counting:
        jobs["counts"] = partial(unsampled.count_unsampled, counting=counting, **shared)
    gathered = learned_table.gather(jobs)

    if pilot:
        drawn, chances, is_extra = pilots.combine(pilot, drawn, gathered["hardest"], classes.counts)
        sample = build_sample(drawn, classes.counts, columns, chances=chances, is_extra=is_extra)
    if counting:
        frames = [learned, drawn] if train else [drawn]
        counts = unsampled.by_feature(gathered["counts"], counting, sample, frames, columns)
        sample = replace(sample, unsampled=counts)
    return sample, drawn
