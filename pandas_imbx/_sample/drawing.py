"""Takes the passes over a table that draw its sample, and splits that sample into folds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pandas_imbx._errors import DataError
from pandas_imbx._intake.outputs import Outputs, ReadOutputs
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.settle import settle
from pandas_imbx._intake.source import Source
from pandas_imbx._intake.table import Job, Table
from pandas_imbx._intake.times import require_every_time, require_year_first
from pandas_imbx._options import Estimation
from pandas_imbx._parallel import estimating
from pandas_imbx._sample.caveats import (
    refuse_small_classes,
    refuse_unscored_classes,
    thin_class_message,
)
from pandas_imbx._sample.other_rows import (
    combine,
    count_unsampled,
    draw_hardest,
    fit_pilot,
    plan_counting,
    with_counts,
)
from pandas_imbx._sample.sample import Drawn, Sample, build_sample, draw_rows, plan_draw, read_again
from pandas_imbx._sample.splits import Splitter, ThinClassError, make_splitter, sized_for

MAX_KAPPA_CLASSES = 50  # kappa_bound's time grows with their square.
MIN_KAPPA_GAP = 0.03  # of kappa: about the estimate's own error


@dataclass(frozen=True)
class DrawRows(Job[Drawn]):
    """Draws up to ``max_rows`` rows, at random within each class."""

    estimation: Estimation

    def task(self, table: Table) -> Callable[[Part], Drawn]:
        plan = plan_draw(table, self.estimation)
        return partial(draw_rows, classes=table.classes, columns=table.columns, chosen=plan)


def drawing_jobs(table: Table, estimation: Estimation) -> list[Job[Any]]:
    """The first pass of ``draw_sample``, which a caller may share with other jobs."""
    if len(table.classes) > MAX_KAPPA_CLASSES:
        return []
    if table.vectors.has_outputs():
        return [DrawRows(estimation), ReadOutputs()]
    return [DrawRows(estimation)]


class Draw(NamedTuple):
    """A sample, and the rows that it was built from."""

    sample: Sample
    drawn: Drawn  # from the table itself
    trained: Drawn | None  # from the user's training frame, if there is one


def draw_sample(table: Table, estimation: Estimation, train: Table | None) -> Draw:
    """Raises DataError if the rows cannot support an estimate."""
    _refuse_table(table)
    table.gather(*drawing_jobs(table, estimation))
    drawn = table.result(DrawRows(estimation))
    trained = train.result(DrawRows(estimation)) if train else None
    require_every_time(max(drawn.n_untimed, (trained or drawn).n_untimed))
    require_year_first(drawn.times)
    draw = Draw(build_sample(drawn, table, train=trained), drawn, trained)
    if table.vectors.counts is None:  # _with_other_rows works on whole rows.
        draw = _with_other_rows(draw, table, estimation, train)
    refuse_small_classes(draw.sample, table)
    return draw


def _refuse_table(table: Table) -> None:
    selection = table.source.candidates.selection
    if selection and selection["kappa_lift"] >= MIN_KAPPA_GAP:
        raise DataError(
            f"select_discriminative chose these columns among {selection['n_tried']:,}, by the "
            "labels of these very rows. That alone could lift kappa by "
            f"{min(selection['kappa_lift'], 1):.2f}, so no estimate would be honest. Estimate on "
            "the frame before that choice: our models choose their columns within each split."
        )
    if len(table.classes) > MAX_KAPPA_CLASSES:
        raise DataError(
            f"The kappa estimates take at most {MAX_KAPPA_CLASSES} classes, and the target has "
            f"{len(table.classes):,}. Merge the rarest classes, or select some of them."
        )


def _with_other_rows(draw: Draw, table: Table, estimation: Estimation, train: Table | None) -> Draw:
    """Above ``max_rows``, one more pass lets the other rows inform the sample."""
    sample, drawn, trained = draw
    classes = table.classes
    learned_table, learned = train or table, trained or drawn
    is_whole = len(learned.y) == learned_table.classes.counts.sum()
    if is_whole or len(np.unique(learned.y)) < len(classes):
        return draw
    shared: dict[str, Any] = {
        "classes": classes,
        "columns": table.columns,
        "first_rows": learned_table.first_rows,
    }
    tasks: list[Callable[[Part], Any]] = []
    pilot = None
    if train is None:
        with estimating("pilot", progress=False):
            pilot = fit_pilot(drawn, classes.counts, estimation.stream("pilot"))
    if pilot:
        tasks.append(partial(draw_hardest, pilot=pilot, **shared))
    counting = None
    # The groups of the rows that the pilot draws are not known in time to keep them uncounted.
    if learned_table.vectors.groups is None or not (pilot or train):
        counting = plan_counting(sample, learned, pilot.staying if pilot else learned.positions)
    if counting:
        tasks.append(partial(count_unsampled, counting=counting, **shared))
    results = learned_table.run_together(tasks)
    if pilot:
        drawn, chances, is_extra = combine(pilot, drawn, results[0], classes.counts)
        sample = build_sample(drawn, table, chances=chances, is_importance_sampled=is_extra)
    if counting:
        sample = with_counts(sample, results[-1], counting)
    return Draw(sample, drawn, trained)


def make_folds(sample: Sample, table: Table, rng: np.random.Generator) -> Splitter:
    """The sample's splits. Raises DataError if some class could not be learned or scored."""
    try:
        cv = make_splitter(sample.rows, rng)
    except ThinClassError as error:
        raise DataError(thin_class_message(error, table)) from None
    refuse_unscored_classes(sample, cv, table)
    return sized_for(cv, sample.rows, len(sample.names), rng)


class CallVectors(NamedTuple):
    """A call's ``by``, ``predicted`` and ``probabilities``."""

    drawn: Drawn  # on the sample's rows
    outputs: Outputs | None  # a model's, on every row


def read_call_vectors(source: Source, table: Table, drawn: Drawn) -> CallVectors:
    """They came with the table's ``drawn`` rows, unless an earlier call of a study drew those."""
    if source is not table.source:
        table = _without_features(source)
        again = _DrawAgain(drawn)
        table.gather(again, *([ReadOutputs()] if table.vectors.has_outputs() else []))
        drawn = table.result(again)
    return CallVectors(drawn, table.result(ReadOutputs()) if table.vectors.has_outputs() else None)


def outputs_alone(source: Source) -> Outputs:
    """A model's outputs on every row, for a call that draws no sample."""
    return _without_features(source).result(ReadOutputs())


@dataclass(frozen=True, eq=False)
class _DrawAgain(Job[Drawn]):
    earlier: Drawn

    def task(self, table: Table) -> Callable[[Part], Drawn]:
        return partial(
            read_again,
            classes=table.classes,
            columns=table.columns,
            positions=self.earlier.positions,
            first_rows=table.first_rows,
        )


def _without_features(source: Source) -> Table:
    no_features = source.candidates.take(np.empty(0, np.intp))
    return settle(source.with_candidates(no_features), will_sample=True)
