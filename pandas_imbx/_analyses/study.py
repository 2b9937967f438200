"""Reads a source once for all the questions of a call, and keeps what they share."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pandas_imbx._analyses import sample_notes
from pandas_imbx._analyses.doubts import find_doubts
from pandas_imbx._analyses.sampling import make_sample
from pandas_imbx._doubts.trial import Trial
from pandas_imbx._errors import DataError, warn
from pandas_imbx._intake import step5_draw, step5_predictions
from pandas_imbx._intake.merging import Keyed
from pandas_imbx._intake.probabilities import class_columns
from pandas_imbx._intake.step3_classes import Classes
from pandas_imbx._intake.step5_draw import Drawn
from pandas_imbx._intake.step5_predictions import Tally
from pandas_imbx._intake.table import Jobs, Source, Table, announce, settle
from pandas_imbx._intake.training_frame import read_both
from pandas_imbx._model.out_of_fold import OutOfFold, out_of_fold
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.sample import Sample
from pandas_imbx._model.splits import Scheme, ThinClassError, make_scheme
from pandas_imbx._options import Estimation, Testing
from pandas_imbx._parallel import Runner, estimating
from pandas_imbx._results.base import Doubt
from pandas_imbx._typing import Array
from pandas_imbx._univariate.repeats import RowHashes, hash_rows
from pandas_imbx._univariate.sentinels import Probe, find_sentinels, probe
from pandas_imbx._univariate.summary import Summary, summarise

T = TypeVar("T")

_MOST_KAPPA_CLASSES = 50  # kappa_bound's time grows with their square.


@dataclass(frozen=True)
class Gathered:
    """What the second pass brought. A job that the call did not need leaves None."""

    summaries: Keyed[Summary] | None = None
    probe: Probe | None = None
    drawn: Drawn | None = None  # at random within classes, unless the classes are too many
    train: Drawn | None = None
    hashes: RowHashes | None = None
    tally: Tally | None = None


def _asked_for(part: T | None) -> T:
    assert part is not None, "study() was not told that the call needs this"
    return part


@dataclass(frozen=True)
class Study:
    table: Table
    train: Table | None
    gathered: Gathered
    _estimation: Estimation | None

    @property
    def classes(self) -> Classes:
        return self.table.classes

    @property
    def estimation(self) -> Estimation:
        return _asked_for(self._estimation)

    @property
    def summaries(self) -> dict[tuple[Any, ...], Summary]:
        """One for each segment of ``by``; without ``by`` there is one, under the key ``()``."""
        return _asked_for(self.gathered.summaries).by_key

    @property
    def predictions(self) -> Array:
        """Rows by (bucket of groups, true class, predicted class)."""
        return _asked_for(self.gathered.tally).counts

    @cached_property
    def sentinels(self) -> dict[int, float]:
        return find_sentinels(_asked_for(self.gathered.probe), self.table.columns)

    @property
    def row_hashes(self) -> RowHashes:
        return _asked_for(self.gathered.hashes)

    def options(self, **own: Any) -> dict[str, Any]:
        """What a result records of its call."""
        vectors, estimation = self.table.vectors, self.estimation
        roles = {role: _name_of(getattr(vectors, role)) for role in ("target", "groups", "time")}
        return {
            **roles,
            **self.table.source.candidates.named,
            "max_rows": int(estimation.max_rows),
            "confidence_level": float(estimation.confidence_level),
            "rng": int(estimation.rng) if isinstance(estimation.rng, Integral) else None,
            **own,
        }

    @property
    def scores_every_row(self) -> bool:
        return self.table.vectors.time is None or self.train is not None

    @cached_property
    def _sampled(self) -> tuple[Sample, Drawn]:
        _refuse_too_many_classes(self.classes)
        train = (self.train, _asked_for(self.gathered.train)) if self.train else None
        rng = self.estimation.stream("pilot")
        sample, drawn = make_sample(self.table, _asked_for(self.gathered.drawn), train, rng)
        sample_notes.refuse_small_classes(sample, self.table)
        return sample, drawn

    @property
    def sample(self) -> Sample:
        """The rows for the kappa estimates. Raises DataError if they cannot support one."""
        return self._sampled[0]

    @cached_property
    def scheme(self) -> Scheme:
        try:
            scheme = make_scheme(self.sample.rows, self.estimation.stream("splits"))
        except ThinClassError as error:
            raise DataError(sample_notes.thin_class(error.code, self.sample, self.table)) from None
        sample_notes.refuse_unscored_classes(self.sample, scheme, self.table)
        return scheme

    @cached_property
    def _scored(self) -> tuple[Array, Array]:
        """The drawn rows that are scored, and the place of each one's stand-in among the tests."""
        place = np.full(len(self.sample.rows), -1)
        place[self.scheme.scored] = np.arange(len(self.scheme.scored))
        scored = np.flatnonzero(place[self.sample.stand_in] >= 0)
        return scored, place[self.sample.stand_in[scored]]

    @cached_property
    def scored_rows(self) -> Rows:
        """In the frame's order, copies included."""
        return self.sample.drawn.take(self._scored[0])

    def drawn_for(self, rows: Rows) -> Drawn:
        drawn = self._sampled[1]
        return drawn.take(np.searchsorted(drawn.positions, rows.positions))

    @cached_property
    def out_of_fold(self) -> OutOfFold:
        """Probabilities for ``scored_rows``."""
        sample, scheme, rng = self.sample, self.scheme, self.estimation.stream("attainable")
        with self.learning("attainable_kappa") as run:
            return self.on_scored_rows(out_of_fold(sample.encoded, sample.rows, scheme, rng, run))

    def on_scored_rows(self, learned: OutOfFold) -> OutOfFold:
        return learned.spread_to(self.scored_rows, self._scored[1])

    def learning(self, description: str) -> AbstractContextManager[Runner]:
        import sklearn.ensemble  # noqa: F401  (its threads can be limited only once it is loaded)

        return estimating(description, self.estimation.progress)

    @cached_property
    def doubts(self) -> tuple[Doubt, ...]:
        trial = Trial(self.sample, int(self.estimation.stream("doubts").integers(2**63)))
        with estimating("doubts", progress=False):
            return find_doubts(trial, self.table)

    @property
    def sample_notes(self) -> list[str]:
        notes = sample_notes.caveats(self.sample, self.scheme, self.table)
        return [doubt.message for doubt in self.doubts] + notes

    def warn_of_doubts(self, but_not: Collection[str] = ()) -> None:
        """For the calls that return no notes."""
        for doubt in self.doubts:
            if doubt.kind not in but_not:
                warn(doubt.message)
        for note in sample_notes.ungrouped(self.sample, self.table):
            warn(note)


def study(
    source: Source,
    *,
    testing: Testing | None = None,
    estimation: Estimation | None = None,
    train: Source | None = None,
    with_row_hashes: bool = False,
    may_have_one_class: bool = False,
) -> Study:
    """Read what is needed for the feature tests, for the kappa estimates, or for both."""
    trained = None
    if train is None:
        table = announce(settle(source, estimation is not None, may_have_one_class))
    else:
        table, trained = read_both(source, train)
    classes, columns, vectors = table.classes, table.columns, table.vectors

    jobs: Jobs = {}
    if testing:
        skewness = testing.needs_skewness
        jobs["summaries"] = partial(summarise, classes=classes, columns=columns, skewness=skewness)
        jobs["probe"] = partial(probe, columns=columns)
    if estimation:
        jobs |= _drawing(table, estimation, "drawn")
    if with_row_hashes:
        jobs["hashes"] = partial(hash_rows, classes=classes, columns=columns)
    if vectors.probabilities:
        class_columns(vectors.probabilities, classes)  # Refuses a mismatch before the long work.
    if vectors.predicted is not None:
        _refuse_too_many_classes(classes)
        jobs["tally"] = partial(step5_predictions.tally, classes=classes)
    gathered = table.gather(jobs)
    if trained and estimation:
        gathered |= trained.gather(_drawing(trained, estimation, "train"))

    result = Study(table, trained, Gathered(**gathered), estimation)
    if tally := result.gathered.tally:
        step5_predictions.require_labels(tally, classes, result.scores_every_row)
    return result


def _name_of(vector: pd.Series | None) -> Any:
    if vector is None:
        return None
    return "<values>" if vector.name is None else vector.name


def _drawing(table: Table, estimation: Estimation, name: str) -> Jobs:
    if len(table.classes) > _MOST_KAPPA_CLASSES:
        return {}
    plan = step5_draw.plan(table, estimation.max_rows, estimation.stream("sample"))
    return {
        name: partial(step5_draw.draw, classes=table.classes, columns=table.columns, chosen=plan)
    }


def _refuse_too_many_classes(classes: Classes) -> None:
    if len(classes) > _MOST_KAPPA_CLASSES:
        raise DataError(
            f"The kappa estimates take at most {_MOST_KAPPA_CLASSES} classes, and the target has "
            f"{len(classes):,}. Merge the rarest classes, or select some of them."
        )
