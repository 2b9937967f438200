"""A frame as one call reads it, and the steps that have already been taken on it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial, wraps
from numbers import Integral
from typing import Any, Concatenate, ParamSpec, TypeVar

import pandas as pd

from pandas_imbx._errors import counted
from pandas_imbx._intake import step5_draw, step5_predictions
from pandas_imbx._intake.step3_classes import Classes
from pandas_imbx._intake.step5_draw import Drawn
from pandas_imbx._intake.table import Jobs, Source, Table, announce, settle
from pandas_imbx._model.estimators import cloned
from pandas_imbx._options import Estimation, Testing
from pandas_imbx._univariate.repeats import RowHashes, hash_rows
from pandas_imbx._univariate.sentinels import find_sentinels, probe
from pandas_imbx._univariate.summary import Summary, summarise

P = ParamSpec("P")
T = TypeVar("T")

MOST_KAPPA_CLASSES = 50  # kappa_bound's time grows with their square.
_RECORDED_ROLES = ("target", "groups", "time", "weights", "counts")


@dataclass(frozen=True)
class Reading:
    """The calls of a study that have the same features share one ``table`` and one ``kept``."""

    table: Table
    source: Source  # the call's own, which may add by, predicted or probabilities to the table's
    estimation: Estimation
    train: Table | None = None
    learners: dict[Hashable, Any] = field(default_factory=dict)  # clones of the user's
    kept: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def classes(self) -> Classes:
        return self.table.classes

    def positive(self) -> int | None:
        return self.classes.positive(self.estimation.positive)

    def notes(self) -> list[str]:
        notes = self.table.label_notes + self.table.column_notes + self.source.candidates.notes
        vectors, survey = self.source.vectors, self.table.survey
        n_rows = survey.n_rows
        if n_weightless := sum(survey.lengths) - survey.n_unlabelled - n_rows:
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
        vectors, estimation = self.source.vectors, self.estimation
        roles = {role: _name_of(getattr(vectors, role)) for role in _RECORDED_ROLES}
        return {
            **roles,
            **self.source.candidates.named,
            "max_rows": int(estimation.max_rows),
            "confidence_level": float(estimation.confidence_level),
            "rng": int(estimation.rng) if isinstance(estimation.rng, Integral) else None,
            **own,
        }

    def gather(
        self, *, testing: Testing | None = None, draw: bool = False, hashes: bool = False
    ) -> None:
        """Reads in one pass whichever of these have not been read yet.

        Each method below does so for itself. A call that needs several spares a pass by asking for
        them together.
        """
        table, jobs = self.table, Jobs()
        shared: dict[str, Any] = {"classes": table.classes, "columns": table.columns}
        if testing:
            skewness = testing.needs_skewness
            jobs["summaries", skewness] = partial(summarise, skewness=skewness, **shared)
            jobs["probe"] = partial(probe, columns=table.columns)
        if draw and "drawn" not in self.kept and len(table.classes) <= MOST_KAPPA_CLASSES:
            jobs["drawn"] = drawing(table, self.estimation)
            if table.vectors.has_outputs():
                jobs["outputs"] = partial(step5_predictions.read_outputs, classes=table.classes)
        if hashes:
            jobs["hashes"] = partial(hash_rows, **shared)
        self.kept.update(table.gather({k: job for k, job in jobs.items() if k not in self.kept}))

    def summaries(self, testing: Testing) -> dict[tuple[Any, ...], Summary]:
        """One for each segment of ``by``; without ``by`` there is one, under the key ``()``."""
        self.gather(testing=testing)
        return dict(self.kept["summaries", testing.needs_skewness].by_key)

    def sentinels(self, testing: Testing) -> dict[int, float]:
        self.gather(testing=testing)
        return find_sentinels(self.kept["probe"], self.table.columns)

    def random_rows(self) -> Drawn | None:
        """Drawn within classes; None if the classes are too many."""
        self.gather(draw=True)
        return self.kept.get("drawn")

    def row_hashes(self) -> RowHashes:
        self.gather(hashes=True)
        hashes: RowHashes = self.kept["hashes"]
        return hashes


def read(
    source: Source, estimation: Estimation | None = None, *, may_have_one_class: bool = False
) -> Reading:
    """Takes the first pass. A call that will draw rows gives its ``estimation``."""
    table = announce(settle(source, estimation is not None, may_have_one_class))
    estimation = estimation or Estimation()
    return Reading(table, source, estimation, learners=own_learners(estimation))


def own_learners(estimation: Estimation) -> dict[Hashable, Any]:
    return {} if estimation.learners is None else cloned(estimation.learners, "learners")


def once(step: Callable[Concatenate[Reading, P], T]) -> Callable[Concatenate[Reading, P], T]:
    """Keeps a step's outcome with the reading. One that fails or is interrupted keeps nothing."""

    @wraps(step)
    def reusing(reading: Reading, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (step, *args, *kwargs.items())
        if key not in reading.kept:
            reading.kept[key] = step(reading, *args, **kwargs)
        outcome: T = reading.kept[key]
        return outcome

    return reusing


def drawing(table: Table, estimation: Estimation) -> Callable[..., Drawn]:
    plan = step5_draw.plan(table, estimation.max_rows, estimation.stream("sample"))
    return partial(step5_draw.draw, classes=table.classes, columns=table.columns, chosen=plan)


def _name_of(vector: pd.Series | None) -> Any:
    if vector is None:
        return None
    return "<values>" if vector.name is None else vector.name
