"""Everything about a table, from one reading of it."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from pandas_imbx._analyses import conclusions, imbalance
from pandas_imbx._analyses.attainable import attainable_kappa, changing_shares
from pandas_imbx._analyses.bound import kappa_bound
from pandas_imbx._analyses.doubts import find_doubts
from pandas_imbx._analyses.profile import build_profile
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._analyses.sample_notes import scored_sizes
from pandas_imbx._analyses.sampling import draw_sample, split_sample
from pandas_imbx._analyses.sources import reliance_on_derived
from pandas_imbx._errors import DataError
from pandas_imbx._options import Neighbours, Testing
from pandas_imbx._results.base import Doubt
from pandas_imbx._results.report import Report

T = TypeVar("T")


def build_report(reading: Reading, testing: Testing) -> Report:
    notes: list[str] = []

    def attempt(part: Callable[[], T]) -> T | None:
        try:
            return part()
        except DataError as error:
            notes.append(str(error))
            return None

    table, classes = reading.table, reading.classes
    reading.gather(testing=testing, draw=True, hashes=True)
    tests = attempt(lambda: imbalance.feature_tests(reading, testing, reading.estimation.positive))
    bound, attainable, advice = None, None, ""
    doubts: tuple[Doubt, ...] = ()
    class_sizes = classes.counts
    if cv := attempt(lambda: split_sample(reading)):
        doubts, class_sizes = find_doubts(reading), scored_sizes(draw_sample(reading).sample, cv)
        bound = attempt(lambda: kappa_bound(reading, Neighbours()))
        attainable = attempt(lambda: attainable_kappa(reading))
    notes[:0] = [doubt.message for doubt in doubts]
    if any(doubt.kind in ("copies", "subjects") for doubt in doubts):
        notes.append("Rows that are not independent also make the features' p-values too small.")
    if table.vectors.groups is not None:
        notes.append("The feature tests ignore groups, so their p-values may be too small.")
    notes += attainable.notes if attainable else reading.notes()
    ranking = by_evidence = np.empty(0, np.intp)
    if tests:
        notes += imbalance.sentinel_notes(reading, testing)
        notes += imbalance.notes_on(tests, testing, len(classes))
        ranking = np.argsort(-tests.effect, kind="stable")
        by_evidence = np.argsort(-tests.evidence(len(classes)), kind="stable")
    reliance = changing = ""
    if attainable and attainable.ci.low > 0:
        reliance, changing = reliance_on_derived(reading), changing_shares(reading)
    # Where the class shares change, that is why the two kappas differ.
    if bound and attainable and not changing:
        advice = conclusions.advice(bound, attainable, classes)
    if advice:
        notes.append(advice)
    answers = conclusions.answers(table, doubts, class_sizes, attainable, [reliance, changing])
    return Report(
        summary=" ".join(filter(None, answers)),
        classes=imbalance.class_sizes(classes),
        metrics=imbalance.metrics(classes.totals, tests) if tests else None,
        feature_tests=tests.to_frame() if tests else None,
        bound=bound,
        attainable=attainable,
        notes=tuple(dict.fromkeys(notes)),
        target=table.vectors.target.name,
        ranking=ranking,
        advice=advice,
        doubts=doubts,
        answers=answers,
        profile=build_profile(reading, by_evidence),
        options=reading.options(
            positive=reading.estimation.positive, ordered=classes.is_ordered, **vars(testing)
        ),
    )
