"""Reads a source once for all the questions of a call, and keeps what they share."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from pandas_imbx._analyses import sample_notes
from pandas_imbx._errors import DataError, warn
from pandas_imbx._intake import step5_draw, step5_predictions
from pandas_imbx._intake.step3_classes import Classes
from pandas_imbx._intake.table import Jobs, Source, Table, read
from pandas_imbx._model.sample import Sample, build_sample
from pandas_imbx._options import Estimation, Testing
from pandas_imbx._typing import Array
from pandas_imbx._univariate.summary import Summary, summarise

_MOST_KAPPA_CLASSES = 50  # kappa_bound's time grows with their square.


@dataclass(frozen=True)
class Study:
    table: Table
    gathered: dict[str, Any]

    @property
    def classes(self) -> Classes:
        return self.table.classes

    @property
    def summaries(self) -> dict[tuple[Any, ...], Summary]:
        """One for each segment of ``by``; without ``by`` there is one, under the key ``()``."""
        return dict(self.gathered["summaries"].by_key)

    @property
    def predictions(self) -> Array:
        """Rows by (bucket of groups, true class, predicted class)."""
        counts: Array = self.gathered["tally"].counts
        return counts

    @cached_property
    def sample(self) -> Sample:
        """The rows for the kappa estimates. Raises DataError if they cannot support one."""
        _refuse_too_many_classes(self.classes)
        sample = build_sample(self.gathered["drawn"], self.classes.counts, self.table.columns)
        sample_notes.refuse_small_classes(sample, self.table)
        return sample

    @cached_property
    def doubts(self) -> sample_notes.Doubts:
        return sample_notes.find_doubts(self.sample, self.table)

    @property
    def sample_notes(self) -> list[str]:
        return self.doubts.notes + sample_notes.imprecision(self.sample, self.table)

    def warn_of_doubts(self) -> None:
        """For the calls that return no notes: ``check`` and the plots."""
        for note in self.doubts.notes:
            warn(note)


def study(
    source: Source, *, testing: Testing | None = None, estimation: Estimation | None = None
) -> Study:
    """Read what is needed for the feature tests, for the kappa estimates, or for both."""
    table = read(source, will_sample=estimation is not None)
    classes, columns = table.classes, table.columns
    jobs: Jobs = {}
    if testing:
        skewness = testing.needs_skewness
        jobs["summaries"] = partial(summarise, classes=classes, columns=columns, skewness=skewness)
    if estimation and len(classes) <= _MOST_KAPPA_CLASSES:
        plan = step5_draw.plan(table, estimation.max_rows, estimation.stream("sample"))
        jobs["drawn"] = partial(step5_draw.draw, classes=classes, columns=columns, chosen=plan)
    if table.vectors.predicted is not None:
        _refuse_too_many_classes(classes)
        jobs["tally"] = partial(step5_predictions.tally, classes=classes)
    gathered = table.gather(jobs)
    if "tally" in gathered:
        step5_predictions.require_labels(gathered["tally"], classes)
    return Study(table, gathered)


def _refuse_too_many_classes(classes: Classes) -> None:
    if len(classes) > _MOST_KAPPA_CLASSES:
        raise DataError(
            f"The kappa estimates take at most {_MOST_KAPPA_CLASSES} classes, and the target has "
            f"{len(classes):,}. Merge the rarest classes, or select some of them."
        )
