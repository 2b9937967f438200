"""A frame as one call reads it, and the steps that take it to a sample with splits."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np

from pandas_imbx._cache import Cache, cached
from pandas_imbx._errors import DataError, counted, listing, quote
from pandas_imbx._intake.cells import MAX_CHARACTERS
from pandas_imbx._intake.classes import Classes
from pandas_imbx._intake.outputs import Outputs, read_outputs
from pandas_imbx._intake.roles import name_of
from pandas_imbx._intake.table import Jobs, Source, Table, read_table, settle
from pandas_imbx._intake.times import require_every_time, require_year_first
from pandas_imbx._numerics import Array
from pandas_imbx._options import TABLE_ROLES, Estimation, SplitKind
from pandas_imbx._parallel import estimating
from pandas_imbx._sample.other_rows import (
    combine,
    count_unsampled,
    draw_hardest,
    fit_pilot,
    plan_counting,
    with_counts,
)
from pandas_imbx._sample.sample import Drawn, Sample, build_sample, draw_rows, plan_draw, read_again
from pandas_imbx._sample.splits import N_FOLDS, Splitter, ThinClassError, make_splitter

MAX_KAPPA_CLASSES = 50  # kappa_bound's time grows with their square.

MIN_KAPPA_GAP = 0.03  # of kappa: about the estimate's own error
SMALL_CLASS = 100  # Below this, an interval is typically 0.2 wide.


@dataclass(frozen=True)
class Choice:
    """The groups or time that were found for a call that passed neither."""

    role: Literal["groups", "time"]
    name: Hashable  # of the column that gave them, if one did
    at_random: "Reading"  # the frame as the call gave it


@dataclass(frozen=True)
class Reading:
    """The calls of a study that have the same features share one ``table``, and so one cache."""

    table: Table
    source: Source  # the call's own, which may add by, predicted or probabilities to the table's
    estimation: Estimation
    train: Table | None = None
    choice: Choice | None = None

    @property
    def cache(self) -> Cache:
        return self.table.cache

    @property
    def learners(self) -> dict[Hashable, Any]:
        return self.estimation.own_learners

    @property
    def classes(self) -> Classes:
        return self.table.classes

    def positive(self) -> int | None:
        return self.classes.positive(self.estimation.positive)

    @property
    def as_called(self) -> "Reading":
        """Without any groups or time that were found for it."""
        return self.choice.at_random if self.choice else self

    def split(self) -> tuple[SplitKind, Hashable]:
        """How the rows are split, and by which column."""
        vectors = self.source.vectors
        if self.choice:
            return self.choice.role, self.choice.name
        if self.train is not None:
            return "train", None
        if vectors.time is not None:
            return "time", vectors.time.name
        return ("random", None) if vectors.groups is None else ("groups", vectors.groups.name)

    def notes(self) -> list[str]:
        notes = self.table.label_notes + self.table.column_notes + self.source.candidates.notes
        vectors = self.source.vectors
        survey = self.table.survey
        n_rows = survey.n_rows
        if survey.n_empty:
            notes.append(f"Left out {counted(survey.n_empty, 'row')} with every cell empty.")
        if n_weightless := sum(survey.lengths) - survey.n_unlabelled - survey.n_empty - n_rows:
            notes.append(f"Left out {counted(n_weightless, 'row')} with a weight or count of 0.")
        if vectors.weights is not None:
            notes.append(
                f"The rows are weighted, so shares and scores are the population's. Tests and "
                f"intervals rest on the {n_rows:,} rows that were seen. If a row stands for many "
                "cases that were all seen, pass counts= instead."
            )
        if vectors.counts is not None:
            notes.append(
                f"The {n_rows:,} rows count {self.classes.counts.sum():,} cases, and each case is "
                "taken for a row of its own."
            )
        return notes

    def options(self, **own: Any) -> dict[str, Any]:
        """What a result records of its call."""
        vectors = self.as_called.source.vectors
        estimation = self.estimation
        roles = {role: name_of(getattr(vectors, role)) for role in TABLE_ROLES}
        if not vectors.has_target:
            roles["target"] = None
        return {
            **roles,
            **self.source.candidates.named,
            "max_rows": int(estimation.max_rows),
            "confidence_level": float(estimation.confidence_level),
            "rng": int(estimation.rng) if isinstance(estimation.rng, Integral) else None,
            "learners": tuple(self.learners) or None,
            "split": estimation.split,
            **own,
        }

    def drawing_jobs(self) -> Jobs:
        """For a pass over the table. There are none if the rows are drawn, or cannot be."""
        jobs = Jobs()
        if "drawn" not in self.cache and len(self.classes) <= MAX_KAPPA_CLASSES:
            jobs["drawn"] = drawing_of(self.table, self.estimation)
            if self.table.vectors.has_outputs():
                jobs["outputs"] = partial(read_outputs, classes=self.classes)
        return jobs

    def random_rows(self) -> Drawn | None:
        """Drawn within classes; None if the classes are too many."""
        self.table.gather_once(self.drawing_jobs())
        return self.cache.get("drawn")


def read_frame(source: Source, estimation: Estimation) -> Reading:
    """Takes the first pass, for a call that will draw rows."""
    return Reading(read_table(source, will_sample=True), source, estimation)


def drawing_of(table: Table, estimation: Estimation) -> Callable[..., Drawn]:
    plan = plan_draw(table, estimation)
    return partial(draw_rows, classes=table.classes, columns=table.columns, chosen=plan)


class Draw(NamedTuple):
    sample: Sample
    drawn: Drawn  # the rows of this frame that are in the sample


@cached
def draw_sample(reading: Reading) -> Draw:
    """Raises DataError if the rows cannot support an estimate."""
    selection = reading.source.candidates.selection
    if selection and selection["kappa_lift"] >= MIN_KAPPA_GAP:
        raise DataError(
            f"select_discriminative chose these columns among {selection['n_tried']:,}, by the "
            "labels of these very rows. That alone could lift kappa by "
            f"{min(selection['kappa_lift'], 1):.2f}, so no estimate would be honest. Estimate on "
            "the frame before that choice: our models choose their columns within each split."
        )
    drawn = reading.random_rows()
    if drawn is None:
        raise DataError(
            f"The kappa estimates take at most {MAX_KAPPA_CLASSES} classes, and the target has "
            f"{len(reading.classes):,}. Merge the rarest classes, or select some of them."
        )
    train = training_rows(reading)
    require_every_time(max(drawn.n_untimed, (train or drawn).n_untimed))
    require_year_first(drawn.times)
    sample = build_sample(drawn, reading.table, train=train)
    if reading.table.vectors.counts is None:  # _with_other_rows works on whole rows.
        sample, drawn = _with_other_rows(reading, sample, drawn, learned=train or drawn)
    _refuse_small_classes(sample, reading.table)
    return Draw(sample, drawn)


@cached
def training_rows(reading: Reading) -> Drawn | None:
    """Drawn from the user's own training frame, if there is one."""
    if reading.train is None:
        return None
    drawn: Drawn = reading.train.gather({0: drawing_of(reading.train, reading.estimation)})[0]
    return drawn


def _with_other_rows(reading: Reading, sample: Sample, drawn: Drawn, learned: Drawn) -> Draw:
    """``learned`` are the rows that were drawn from the frame that trains."""
    classes = reading.classes
    columns = reading.table.columns
    table = reading.train or reading.table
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
            pilot = fit_pilot(drawn, classes.counts, reading.estimation.stream("pilot"))
    if pilot:
        jobs["hardest"] = partial(draw_hardest, pilot=pilot, **shared)
    counting = None
    # The groups of the rows that the pilot draws are not known in time to keep them uncounted.
    if table.vectors.groups is None or not (pilot or reading.train):
        staying = pilot.staying if pilot else learned.positions
        counting = plan_counting(sample, learned, staying)
    if counting:
        jobs["counts"] = partial(count_unsampled, counting=counting, **shared)
    gathered = table.gather(jobs)

    if pilot:
        drawn, chances, is_importance_sampled = combine(
            pilot, drawn, gathered["hardest"], classes.counts
        )
        sample = build_sample(
            drawn, reading.table, chances=chances, is_importance_sampled=is_importance_sampled
        )
    if counting:
        sample = with_counts(sample, gathered["counts"], counting)
    return Draw(sample, drawn)


@cached
def split_sample(reading: Reading) -> Splitter:
    sample = draw_sample(reading).sample
    try:
        cv = make_splitter(sample.rows, reading.estimation.stream("splits"))
    except ThinClassError as error:
        raise DataError(_thin_class(error, reading.table)) from None
    _refuse_unscored_classes(sample, cv, reading.table)
    return cv


class CallVectors(NamedTuple):
    drawn: Drawn  # on the sample's rows
    outputs: Outputs | None  # a model's, on every row


def read_vectors(reading: Reading) -> CallVectors:
    """They were drawn with the features, unless an earlier call of the study drew those."""
    drawn = draw_sample(reading).drawn
    if reading.source is reading.table.source:
        return CallVectors(drawn, reading.cache.get("outputs"))

    table = _without_features(reading)
    jobs = Jobs()
    jobs["drawn"] = partial(
        read_again,
        classes=table.classes,
        columns=table.columns,
        positions=drawn.positions,
        first_rows=table.first_rows,
    )
    if table.vectors.has_outputs():
        jobs["outputs"] = partial(read_outputs, classes=table.classes)
    gathered = table.gather(jobs)
    return CallVectors(gathered["drawn"], gathered.get("outputs"))


def outputs_alone(reading: Reading) -> Outputs:
    """A model's, for a call that draws no sample."""
    table = _without_features(reading)
    outputs: Outputs = table.gather({0: partial(read_outputs, classes=table.classes)})[0]
    return outputs


def _without_features(reading: Reading) -> Table:
    no_features = reading.source.candidates.take(np.empty(0, np.intp))
    return settle(reading.source.with_candidates(no_features), will_sample=True)


def sample_caveats(sample: Sample, drawn: Drawn, cv: Splitter, table: Table) -> list[str]:
    notes = note_on_ungrouped(sample, table)
    n_rows = table.classes.counts.sum()
    if small := _classes_under(SMALL_CLASS, scored_sizes(sample, cv), sample, table):
        where = "" if len(cv.scored()) == len(sample.rows) else " among the scored rows"
        if table.classes.weighings:
            where += ", counting rows of unequal weight as fewer"
        notes.append(
            f"A class is small{where}: class {small}. The estimate is noisy and may miss "
            "patterns that more data would show, so read the interval."
        )
    for position, cells in zip(table.columns.text, drawn.text.T, strict=True):
        if n_long := sum(len(cell or "") > MAX_CHARACTERS for cell in cells):
            notes.append(
                f"Read only the first {MAX_CHARACTERS:,} characters of "
                f"{counted(n_long, 'longer cell')} in {quote(table.columns.names[position])}."
            )
    if names := [sample.schema.names[j] for j in sample.repeated_texts]:
        notes.append(
            f"Rows with nearly the same text in {listing(names)} were kept on one side of each "
            "split, so the estimate is for texts that a model has not seen."
        )
    n_drawn = len(drawn.y)
    if n_drawn < n_rows:
        notes.append(
            f"Estimated from {n_drawn:,} of {n_rows:,} rows, drawn so as to keep the "
            "rare classes and then corrected for that. Raise max_rows to use more."
        )
    return notes + cv.notes(sample.rows, table.classes.labels)


def scored_sizes(sample: Sample, cv: Splitter) -> Array:
    """Independent clusters of each class: groups where there are any, else distinct rows.

    Unequal weights make them count for fewer.
    """
    return sample.rows.take(cv.scored()).effective_sizes().round().astype(int)


def note_on_ungrouped(sample: Sample, table: Table) -> list[str]:
    if table.vectors.groups is None or not sample.n_ungrouped:
        return []
    return [
        f"groups is missing on {counted(sample.n_ungrouped, 'row')}; each was taken for a group of "
        "its own. Fill it in if some of them belong together."
    ]


def _thin_class(error: ThinClassError, table: Table) -> str:
    label = quote(table.classes.labels[error.code])
    if table.vectors.groups is not None:
        return (
            f"Too few rows of class {label} are left to train on. Either the scored groups also "
            "fill the training rows, which then cannot be used, or the class is nearly absent from "
            "them. If the same groups recur in use, leave out groups=."
        )
    return f"Class {label} {error.problem}"


def _refuse_unscored_classes(sample: Sample, cv: Splitter, table: Table) -> None:
    absent = [table.classes.labels[c] for c in np.flatnonzero(scored_sizes(sample, cv) == 0)]
    if absent:
        raise DataError(
            f"Class {listing(absent)} is absent from the later rows, which time= scores. End the "
            "table where the class ends, or merge or drop the class."
        )


def _refuse_small_classes(sample: Sample, table: Table) -> None:
    small = _classes_under(N_FOLDS, sample.rows.clusters_per_class(), sample, table)
    if not small:
        return
    remedy = "Merge"
    counts = table.classes.counts
    if len(sample.drawn) < counts.sum() and counts.min() >= N_FOLDS:
        small = f"{small} in the sample"
        remedy = "Raise max_rows, or merge"
    if table.vectors.groups is not None:
        remedy = "Use finer groups, or merge"
    raise DataError(
        f"The kappa estimates need at least {N_FOLDS} {_unit(sample, table)}s of each class, but "
        f"class {small}. {remedy} or drop the smallest classes."
    )


def _unit(sample: Sample, table: Table) -> str:
    if table.vectors.groups is not None:
        return "group"
    return "distinct row" if sample.rows.clusters.max() + 1 < len(sample.drawn) else "row"


def _classes_under(limit: int, sizes: Array, sample: Sample, table: Table) -> str:
    labels = table.classes.labels
    unit = _unit(sample, table)
    small = [c for c in np.argsort(sizes, kind="stable") if sizes[c] < limit]
    return listing(small, lambda c: f"{quote(labels[c])} has {counted(sizes[c], unit)}")
