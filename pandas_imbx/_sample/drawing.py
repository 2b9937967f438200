"""Takes the passes over a table that draw its sample, and splits that sample into folds.

``draw_sample`` and then ``make_folds`` are the way in. A *pass* reads every part of the frame once,
and a ``Job`` is work that can share a pass with other jobs.
"""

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

# Both are judgements.
#: The most classes that the kappa estimates take. kappa_bound's time grows with their square.
MAX_KAPPA_CLASSES = 50
#: The least difference in kappa that is worth acting on: about the error of the estimate itself.
MIN_KAPPA_GAP = 0.03


@dataclass(frozen=True)
class DrawRows(Job[Drawn]):
    """The job that draws a stratified sample: up to ``max_rows`` rows, at random in each class."""

    estimation: Estimation

    def task(self, table: Table) -> Callable[[Part], Drawn]:
        plan = plan_draw(table, self.estimation)
        return partial(draw_rows, classes=table.classes, columns=table.columns, chosen=plan)


def drawing_jobs(table: Table, estimation: Estimation) -> list[Job[Any]]:
    """List the jobs of ``draw_sample``'s first pass, which a caller may share with other jobs.

    There are none if the table has too many classes for an estimate.
    """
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
    """Draw the table's sample, together with rows of the user's ``train`` table if there is one.

    Raises DataError if the rows cannot support an estimate.
    """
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
    """Raise DataError if the columns were selected by these labels, or the classes are too many."""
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
    """Let the rows that were not drawn inform the sample, in one more pass (``other_rows.py``).

    The pass may swap some drawn rows for likely false alarms, and may count the classes in each
    level of some columns. It reads the frame that trains: ``train`` if given, and else the table.
    The draw is returned as it is if all that frame's rows were drawn, or they lack a class.
    """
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
    """Choose the sample's splits. Raises DataError if some class could not be learned or scored."""
    try:
        cv = make_splitter(sample.rows, rng)
    except ThinClassError as error:
        raise DataError(thin_class_message(error, table)) from None
    refuse_unscored_classes(sample, cv, table)
    return sized_for(cv, sample.rows, len(sample.names), rng)


class CallVectors(NamedTuple):
    """The values of one call's ``by``, ``predicted`` and ``probabilities`` arguments."""

    drawn: Drawn  # the drawn rows, with this call's values
    outputs: Outputs | None  # the outputs of the user's model on every row, if they were given


def read_call_vectors(source: Source, table: Table, drawn: Drawn) -> CallVectors:
    """Read the vectors of the call that ``source`` stands for, at the table's ``drawn`` rows.

    They came with those rows, unless an earlier call of a study drew them. In that case the same
    rows are read again from ``source``, without their features.
    """
    if source is not table.source:
        table = _without_features(source)
        again = _DrawAgain(drawn)
        table.gather(again, *([ReadOutputs()] if table.vectors.has_outputs() else []))
        drawn = table.result(again)
    return CallVectors(drawn, table.result(ReadOutputs()) if table.vectors.has_outputs() else None)


def outputs_alone(source: Source) -> Outputs:
    """Read the outputs of the user's model on every row, for a call that draws no sample."""
    return _without_features(source).result(ReadOutputs())


@dataclass(frozen=True, eq=False)
class _DrawAgain(Job[Drawn]):
    """The job that reads the rows of an ``earlier`` draw again."""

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
    """Make a table of the source's target and vectors alone, so that a pass reads no feature."""
    no_features = source.candidates.take(np.empty(0, np.intp))
    return settle(source.with_candidates(no_features), will_sample=True)
