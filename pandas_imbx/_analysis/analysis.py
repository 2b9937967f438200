"""Runs the steps that every kappa estimate shares, in order and each only once.

A table may have two *readings*. The first is the table as the call gave it. If ``split="auto"``
finds that its rows belong together, the second is the same table as if the call had passed those
groups or that time. The *ties* are a key or dates on which the label depends (``ties.py``). The
*trial* is a run of the detectors on a sample, which finds fainter signs (``detectors.py``).
"""

from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import pandas as pd

from pandas_imbx._analysis.detectors import run_trial
from pandas_imbx._analysis.structure import (
    Structure,
    by_dependence,
    by_ties,
    with_calendar,
)
from pandas_imbx._analysis.ties import Ties, find_ties
from pandas_imbx._cache import Cache, cached
from pandas_imbx._doubts.wording import Findings, doubt_of_chosen_split, doubts_of
from pandas_imbx._encoding.encoded_splits import (
    EncodedSplit,
    Reference,
    encode_splits,
    reference_rows,
)
from pandas_imbx._errors import DataError, warn
from pandas_imbx._intake.classes import Classes
from pandas_imbx._intake.source import Source, WithoutRows, named_columns
from pandas_imbx._intake.table import Table
from pandas_imbx._learners.blend import OutOfFold, blend_sample
from pandas_imbx._learners.cross_validation import CrossValidation, cross_validate_blend, learning
from pandas_imbx._learners.estimators import OwnLearners
from pandas_imbx._options import Estimation, SplitKind
from pandas_imbx._parallel import estimating
from pandas_imbx._sample.caveats import note_on_ungrouped, sample_caveats
from pandas_imbx._sample.drawing import (
    CallVectors,
    Draw,
    draw_sample,
    make_folds,
    read_call_vectors,
)
from pandas_imbx._sample.raw import raw_features, raw_features_of_both
from pandas_imbx._sample.sample import Sample
from pandas_imbx._sample.splits import Splitter
from pandas_imbx._storage.result import Doubt

_FIRST_DOUBTS = ("leak", "copies")  # No split repairs these, so they are said first.


class Analysis:
    """One table on its way to out-of-fold predictions.

    Each step is a property. It runs when it is first asked for, and runs the steps before it, so a
    caller asks only for the last one that it needs. A step raises DataError if the rows cannot
    support it. Since a step may read the frame or fit the user's learners, ask for it before
    entering ``estimating``, and not inside.

    Parameters
    ----------
    table : Table
        The frame as the call gave it.
    estimation : Estimation
        The call's options, such as ``max_rows`` and the seed.
    train : Table, optional
        The user's training frame. The learners are then fitted on that, and scored on ``table``.
    """

    # Step 1. The table, as it was first read.

    def __init__(self, table: Table, estimation: Estimation, train: Table | None = None) -> None:
        self.first_table = table
        self.first_source = table.source  # A later call of a study brings its own: see for_call.
        self.estimation = estimation
        self.train = train
        self.cache = Cache()  # of the steps, and of what features work out from them
        self._may_read_again = train is None and estimation.split == "auto"
        # These three are kept apart from ``cache``, so that the view of ``as_called`` shares them.
        self._ties = Cache()
        self._draws = Cache()  # for each reading of the table
        self._folds = Cache()  # likewise

    @property
    def classes(self) -> Classes:
        """The target's classes, which are the same in either reading of the table."""
        return self.first_table.classes

    @property
    def positive(self) -> int | None:
        """The code of the positive class, or None if there are more than two."""
        return self.classes.positive(self.estimation.positive)

    # Step 2. The structure: which rows belong together. It may call for a second reading.

    @property
    def ties(self) -> Ties:
        """The key or the dates on which the label depends, as any other call finds them.

        None are sought if the call passed ``groups`` or ``train``. Under ``split="random"`` or
        ``time`` they change no split, and only raise a doubt.
        """
        if self.train is not None or self.first_table.vectors.groups is not None:
            return Ties()
        return self._ties.fetch(Ties, partial(find_ties, self.first_table))

    @property
    @cached
    def tied(self) -> Structure:
        """The structure before any trial: the table, read with the key or time of the ties."""
        first = self.first_table
        if self._may_read_again and first.vectors.time is None:
            return by_ties(first, self.ties)
        return Structure(first)

    @property
    @cached
    def structure(self) -> Structure:
        """The structure that the later steps work on: that of the ties, and what a trial adds.

        A trial is a quick fit on a small sample. If the call passed ``time``, it decides whether
        that column's calendar is a feature too. Otherwise it looks for subjects or a drift in time
        that only a model can see, unless the call passed ``groups`` or the ties gave dates.
        """
        first, tied = self.first_table, self.tied
        time_was_passed = first.vectors.time is not None
        if time_was_passed:
            needs_trial = first.source.candidates.time_column is not None
        else:
            needs_trial = first.vectors.groups is None and tied.table.vectors.time is None
        if not (self._may_read_again and needs_trial):
            return tied
        try:
            findings = self.trial_on(tied.table)
        except DataError:  # The rows allow no estimate, which step 3 or 4 will then say.
            return tied
        if time_was_passed:
            return with_calendar(first, findings.parts_of_time)
        if found := findings.dependences.chosen:
            return by_dependence(first, findings.trial.sample, found, self.ties)
        return tied

    @cached
    def trial_on(self, table: Table) -> Findings:
        """What the detectors find in a reading. It runs steps 3 and 4 ahead of their turn."""
        sample, folds = self.draw_from(table).sample, self.folds_of(table)
        return run_trial(table, sample, folds, ties=self.ties, rng=self.estimation.stream("doubts"))

    @property
    def table(self) -> Table:
        """The table that is analysed: the second reading if there is one, and else the first."""
        return self.structure.table

    # Step 3. A sample of at most max_rows rows, as arrays.

    def draw_from(self, table: Table) -> Draw:
        """Draws the sample of either reading, once, so that the trial and the estimate share it."""
        return self._draws.fetch(table, partial(draw_sample, table, self.estimation, self.train))

    @property
    def draw(self) -> Draw:
        """The sample, beside the drawn rows with their cells and their index."""
        with self._explaining_the_choice():
            return self.draw_from(self.table)

    @property
    def sample(self) -> Sample:
        """The features, labels, weights and clusters that are learned from."""
        return self.draw.sample

    # Step 4. The folds: which of the sample's rows train, and which are scored.

    def folds_of(self, table: Table) -> Splitter:
        """Makes the folds of either reading, once."""
        sample, stream = self.draw_from(table).sample, self.estimation.stream
        return self._folds.fetch(table, lambda: make_folds(sample, table, stream("splits")))

    @property
    def folds(self) -> Splitter:
        """Random folds that keep each cluster whole, steps forward in time, or ``train``."""
        with self._explaining_the_choice():
            return self.folds_of(self.table)

    @contextmanager
    def _explaining_the_choice(self) -> Iterator[None]:
        """If only the split that we chose stands in the way of an estimate, the error says so."""
        chosen = self.structure.chosen
        try:
            yield
        except DataError as error:
            if chosen is None:
                raise
            self.folds_of(self.first_table)  # It raises its own error, if it has one.
            raise chosen.refusal(error) from None

    # Step 5. A design matrix for each fold. kappa_bound goes on from here, in _limit/bound.py.

    @property
    @cached
    def design_matrices(self) -> list[EncodedSplit]:
        """The training and test rows of each of ``folds.every_split()``, as columns of numbers."""
        sample, splits = self.sample, self.folds.every_split()
        references = [reference.features for reference in self.reference_rows]
        with estimating("encoding", self.estimation.progress) as run:
            rng = self.estimation.stream("encode")
            return encode_splits(sample, splits, rng, run, references)

    @property
    @cached
    def repeated_matrices(self) -> list[EncodedSplit]:
        """The design matrices of ``folds.repeated_splits()``: a small table's further deals."""
        sample, splits = self.sample, self.folds.repeated_splits()
        with estimating("encoding", progress=False) as run:
            return encode_splits(sample, splits, self.estimation.stream("encode again"), run)

    @property
    @cached
    def reference_rows(self) -> list[Reference]:
        """Made-up rows, scored beside the test rows, by which a model later sets its threshold.

        There are none where no threshold can be asked for. Nor are there with groups, since each
        fit would know its own subjects in them.
        """
        has_groups = self.table.vectors.groups is not None
        if len(self.classes) > 2 or self.train is not None or has_groups:
            return []
        return reference_rows(self.sample, self.folds.splits, self.estimation.stream("reference"))

    # Step 6. Out-of-fold predictions. attainable_kappa goes on from here, in _attainable/.

    @property
    @cached
    def cross_validation(self) -> CrossValidation:
        """Each learner's scores for the rows that it did not train on, and their blend."""
        sample, folds, progress = self.sample, self.folds, self.estimation.progress
        # The user's learners may fail, so they go before the long work.
        own_scores = self.own_learners.cross_validate(folds.every_split(), progress)
        matrices, repeated = self.design_matrices, self.repeated_matrices
        rng = self.estimation.stream("blend")
        with learning("attainable_kappa", progress) as run:
            return cross_validate_blend(
                sample, folds, matrices, repeated, own_scores, rng=rng, run=run
            )

    @property
    def out_of_fold(self) -> OutOfFold:
        """The blend's class probabilities for each scored row."""
        return self.cross_validation.oof

    @property
    def of_first_deal(self) -> OutOfFold:
        """The same from one fit for each row, where a small table's are the mean of several."""
        validated = self.cross_validation
        if validated.first_scores is validated.scores:
            return validated.oof
        with learning("attainable_kappa", progress=False) as run:
            return blend_sample(
                validated.first_scores,
                self.sample,
                self.folds,
                rng=self.estimation.stream("blend"),
                run=run,
                prior=validated.prior,
            )

    @property
    def own_learners(self) -> OwnLearners:
        """The user's own estimators from ``learners=``, ready to fit. There may be none."""
        estimators = self.estimation.own_learners
        raw = self.raw_features if estimators else pd.DataFrame()
        return OwnLearners(estimators, self.classes, self.sample, raw)

    @property
    @cached
    def raw_features(self) -> pd.DataFrame:
        """(drawn rows, columns): what the user's estimators get in place of a design matrix."""
        _, drawn, trained = self.draw
        if self.train and trained:
            return raw_features_of_both(self.train, trained, self.table, drawn)
        return raw_features(self.table, drawn)

    # What a result says of the steps.

    def split(self) -> tuple[SplitKind, Hashable]:
        """The kind of split, and the name of the column that gives it, or None if none does."""
        vectors = self.first_source.vectors
        if chosen := self.structure.chosen:
            return chosen.role, chosen.column.name if chosen.column else None
        if self.train is not None:
            return "train", None
        if vectors.time is not None:
            return "time", vectors.time.name
        return ("random", None) if vectors.groups is None else ("groups", vectors.groups.name)

    def doubts(self) -> tuple[Doubt, ...]:
        """The reasons why an estimate may not hold. One of them reports a chosen split."""
        doubts = self.open_doubts()
        chosen = self.structure.chosen
        if chosen is None:
            return doubts
        of_split = doubt_of_chosen_split(chosen.sign, chosen.names, chosen.is_in_time)
        return tuple(sorted([of_split, *doubts], key=lambda doubt: doubt.kind not in _FIRST_DOUBTS))

    @cached
    def open_doubts(self) -> tuple[Doubt, ...]:
        """The doubts that remain after any split that ``split="auto"`` chose."""
        self.folds  # noqa: B018  (If there can be none, this raises the error with its cause.)
        chosen = self.structure.chosen
        if chosen is None or chosen.column:
            return doubts_of(self.trial_on(self.table), self.table, settled=None)
        # No column holds these groups. The trial that found them has the other findings too.
        findings = self.trial_on(self.first_table)
        return doubts_of(findings, self.first_table, settled=findings.dependences.chosen)

    def warn_of_doubts(self, but_not: Collection[str] = ()) -> None:
        """Gives each doubt as a warning, for the calls that return no notes.

        ``but_not`` names the kinds of doubt to leave out. Rows without a group are warned of too.
        """
        for doubt in self.doubts():
            if doubt.kind not in but_not:
                warn(doubt.message)
        for note in note_on_ungrouped(self.sample, self.table):
            warn(note)

    def notes_on_sample(self) -> list[str]:
        """The doubts' messages, and then the caveats of the sample and its folds."""
        caveats = sample_caveats(self.sample, self.draw.drawn, self.folds, self.table)
        return [doubt.message for doubt in self.doubts()] + caveats

    def notes_on_table(self) -> list[str]:
        """What was dropped, skipped or converted when the frame was read."""
        return replace(self.table, source=self.source).notes()

    def options(self, **of_method: Any) -> dict[str, Any]:
        """The options that a result records: those that all estimates share, and ``of_method``."""
        estimation = self.estimation
        return {
            **named_columns(self.first_source),
            "max_rows": int(estimation.max_rows),
            "confidence_level": float(estimation.confidence_level),
            "rng": int(estimation.rng) if isinstance(estimation.rng, Integral) else None,
            "learners": tuple(estimation.own_learners) or None,
            "split": estimation.split,
            **of_method,
        }

    # Other views of the same work.

    def as_called(self) -> Self:
        """An analysis of the first reading, split as the call said and never as we would choose.

        It shares the ties, and any sample and folds of that reading. Its later steps are run
        afresh.
        """
        plain = copy(self)
        plain.cache, plain._may_read_again = Cache(), False
        return plain

    def for_call(self, source: Source) -> Self:
        """A view that shares every step, for a call that adds ``by``, ``adjust_for`` or outputs.

        ``source`` is that call's. Rows that the first reading found to be no data are left out of
        it too.
        """
        view = copy(self)
        original = self.first_table.source
        if isinstance(original, WithoutRows):
            source = original.applied_to(source)
        view.first_source = source
        return view

    @property
    def source(self) -> Source:
        """This call's columns and vectors, with any groups or time that were found."""
        if self.first_source is self.first_table.source:
            return self.table.source
        return self.structure.applied_to(self.first_source)

    def structure_for_tests(self) -> Structure:
        """The structure that a report's feature tests follow, with this call's covariates.

        They follow the ties, as ``feature_tests`` does. Without any, they follow the subjects that
        the trial found, but not its order in time: a drift that leaves the labels independent does
        them no harm.
        """
        followed = self.tied
        if not followed.chosen:
            by_trial = self.structure.chosen
            if not (by_trial and by_trial.role == "time"):
                followed = self.structure
        if followed.chosen and followed.chosen.is_covariate_of(self.first_source):
            followed = Structure(self.first_table)
        if self.first_source is self.first_table.source:
            return followed
        table = replace(followed.table, source=followed.applied_to(self.first_source))
        return replace(followed, table=table)

    def call_vectors(self) -> CallVectors:
        """This call's ``by``, ``predicted`` and ``probabilities``, read from the frame."""
        return read_call_vectors(self.source, self.table, self.draw.drawn)
