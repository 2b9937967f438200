"""Builds the report, and words the conclusions that it draws.

A report opens with four *answers*: whether the figures can be trusted, how imbalanced the table is,
how good a model can get, and what to do next. A *doubt* is a reason why the figures may not hold in
use. It is *unsettled* unless the split that we chose has dealt with it. ``n_independent`` is always
(classes,): the effective number of independent clusters that each class has among the scored rows.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from pandas_imbx._advice.importance import refitting
from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._attainable.attainable import (
    attainable_kappa,
    derived_table,
    is_derived,
    note_on_changing_shares,
    score_predictions,
)
from pandas_imbx._attainable.result import AttainableKappa, describe
from pandas_imbx._cache import cached
from pandas_imbx._errors import DataError, listing, percent, quote
from pandas_imbx._imbalance import zhu
from pandas_imbx._imbalance.feature_tests import feature_test_jobs, run_feature_tests
from pandas_imbx._imbalance.measures import metrics
from pandas_imbx._intake.classes import Classes, class_sizes
from pandas_imbx._intake.roles import name_of
from pandas_imbx._intake.table import Table
from pandas_imbx._limit import crow_watts
from pandas_imbx._limit.bound import (
    RARE_RATIO,
    KappaBound,
    LimitInputs,
    has_rare_class,
    kappa_bound,
)
from pandas_imbx._numerics import Array
from pandas_imbx._options import Neighbours, Testing
from pandas_imbx._profile.describe import profile_for_report
from pandas_imbx._profile.repeats import HashRows
from pandas_imbx._report.contrasts import Contrast, find_contrasts
from pandas_imbx._report.result import Report, strongest_features, with_both_papers
from pandas_imbx._sample.caveats import SMALL_CLASS, scored_sizes
from pandas_imbx._sample.drawing import MAX_KAPPA_CLASSES, MIN_KAPPA_GAP, DrawRows, drawing_jobs
from pandas_imbx._storage.result import Doubt

T = TypeVar("T")

_LEAST_KAPPA = 0.005  # that counts as any skill. A smaller one is printed as 0.00.
_NOTABLE_GAP = 0.05  # between the two kappas, to be explained: about the error of either estimate
# The rise in log loss without the derived features, as a share of guessing's, under which their
# worth in kappa is not measured. It was set on simulated and public tables, well under the rise
# that goes with a loss of kappa large enough to mention.
_MIN_LOSS_TO_MEASURE = 0.02
# Our words for an imbalance ratio, each with the ratio at which it ends. They are judgements.
_DEGREES = [("about balanced", 1.5), ("mildly imbalanced", RARE_RATIO), ("imbalanced", 20)]


def build_report(analysis: Analysis, testing: Testing, lam: float) -> Report:
    """Runs the feature tests and both kappa estimates, and gathers them into a report.

    ``testing`` has the options of the feature tests, and ``lam`` is the lambda of the adjusted
    imbalance ratio. Whatever the rows cannot support is left out, and a note says why.
    """
    notes: list[str] = []

    def attempt(step: Callable[[], T]) -> T | None:
        """The step's result. If the rows cannot support it, its error becomes a note."""
        try:
            return step()
        except DataError as error:
            notes.append(str(error))
            return None

    # One pass over the frame serves the tests, the sample and the profile. A study's report may
    # bring covariates of its own, which are in the call's source.
    first = analysis.first_table
    of_tests = feature_test_jobs(replace(first, source=analysis.first_source), testing)
    # If a key or dates were found, the tests need a second reading, and would not use this one.
    first.gather(
        *([] if analysis.tied.chosen else of_tests),
        *drawing_jobs(first, analysis.estimation),
        HashRows.of(first),
    )
    table, classes = analysis.table, analysis.classes
    tested = analysis.structure_for_tests()
    tests = attempt(lambda: run_feature_tests(tested, testing, analysis.estimation.positive))

    # The two kappas, if the rows can be split into folds.
    bound, attainable, advice = None, None, ""
    doubts: tuple[Doubt, ...] = ()
    unsettled = doubts
    n_independent = classes.counts
    if cv := attempt(lambda: analysis.folds):
        doubts = analysis.doubts()
        n_independent = scored_sizes(analysis.sample, cv)
        attainable = attempt(lambda: attainable_kappa(analysis))
        bound = attempt(lambda: kappa_bound(LimitInputs.of(analysis), Neighbours()))
        unsettled = analysis.open_doubts()

    # The notes, with the doubts first.
    notes[:0] = [doubt.message for doubt in doubts]
    if tests and tested.chosen and not (cv and tested.chosen is analysis.structure.chosen):
        notes.append(tested.note_on_tests())
    elif not tested.chosen and any(doubt.kind in ("copies", "subjects") for doubt in doubts):
        notes.append("Rows that are not independent also make the features' p-values too small.")
    notes += attainable.notes if attainable else analysis.notes_on_table()

    # The report ranks the features by the size of their effect, and the profile by their evidence.
    ranking = by_evidence = np.empty(0, np.intp)
    if tests:
        notes += tests.notes
        ranking = np.argsort(-tests.figures.effect, kind="stable")
        strongest = tests.names[np.argsort(-tests.evidence(len(classes)), kind="stable")]
        by_evidence = first.columns.names.get_indexer(strongest)
    frame_of_tests = tests.to_frame() if tests else None
    contrasts: tuple[Contrast, ...] = ()
    if frame_of_tests is not None and len(classes) <= MAX_KAPPA_CLASSES:
        contrasts = find_contrasts(
            first,
            drawn=first.result(DrawRows(analysis.estimation)),
            strongest=strongest_features(frame_of_tests.iloc[ranking]),
            positive=analysis.positive,
        )

    # The words.
    reliance = changing = ""
    if attainable and attainable.ci.low > 0:
        reliance = reliance_on_derived(analysis)
        oof = analysis.out_of_fold
        changing = note_on_changing_shares(oof, score_predictions(analysis).best)
    # Where the class shares change, that is why the two kappas differ.
    if bound and attainable and not changing:
        advice = _why_they_differ(bound, attainable, classes)
    if advice:
        notes.append(advice)
    answers = _answers(
        table,
        doubts,
        is_doubtful=bool(unsettled),
        n_independent=n_independent,
        attainable=attainable,
        rests_on=[reliance, changing],
    )
    measures = metrics(classes.totals, tests, lam) if tests else None
    options = analysis.options(
        positive=analysis.estimation.positive,
        ordered=classes.is_ordered,
        **vars(testing),
        lam=lam,
        adjust_for=tuple(map(name_of, tested.table.vectors.adjust_for)) or None,
    )
    return Report(
        summary=" ".join(filter(None, with_both_papers(answers, measures, bound, options))),
        classes=class_sizes(classes),
        metrics=measures,
        feature_tests=frame_of_tests,
        bound=bound,
        attainable=attainable,
        notes=tuple(dict.fromkeys(notes)),
        target=table.vectors.target.name,
        ranking=ranking,
        advice=advice,
        doubts=doubts,
        answers=answers,
        profile=profile_for_report(first, analysis.estimation, by_evidence),
        options=options,
        contrasts=contrasts,
    )


def _answers(
    table: Table,
    doubts: tuple[Doubt, ...],
    is_doubtful: bool,
    n_independent: Array,
    attainable: AttainableKappa | None,
    rests_on: list[str],
) -> tuple[str, ...]:
    """The four answers: on trust, on the imbalance, on what a model can do, and on what is next.

    ``is_doubtful`` says that some doubt is unsettled. ``rests_on`` has a sentence, which may be
    empty, for each source of the kappa that a user might not expect.
    """
    claim = attainable._claim() if attainable else ""
    trust = [*(doubt.message for doubt in doubts), claim, _cautions(table, n_independent)]
    return (
        " ".join(filter(None, trust)),
        _imbalance(table.classes),
        " ".join(filter(None, [_outlook(attainable, is_doubtful), *rests_on])),
        _next_call(attainable, is_doubtful, table.classes, n_independent),
    )


def _imbalance(classes: Classes) -> str:
    """The second answer: the smallest class's share, and the imbalance ratio."""
    ratio = zhu.imbalance_ratio(classes.totals)
    rarest = int(classes.totals.argmin())
    degree = next((word for word, top in _DEGREES if ratio < top), "severely imbalanced")
    n_rows = classes.counts.sum()
    if ratio == 1:
        return (
            f"The {len(classes):,} classes are equal in size, in {n_rows:,} rows. The imbalance "
            "ratio is 1.0."
        )
    label = quote(classes.labels[rarest])
    share = f"{percent(classes.counts[rarest] / n_rows)} of the {n_rows:,} rows"
    if classes.weighings:
        share = f"{percent(classes.shares()[rarest])} of the weighted population ({share})"
    return (
        f"The {len(classes):,} classes are {degree}: the smallest, class {label}, has {share}. "
        f"The imbalance ratio is {ratio:,.1f}."
    )


def _outlook(attainable: AttainableKappa | None, is_doubtful: bool) -> str:
    """The third answer: what a good model would do, or that none clearly beats guessing."""
    if attainable is None:
        return "The attainable kappa could not be estimated; the notes say why."
    roc_auc = attainable.scores["estimate"]["roc_auc"]
    if attainable.ci.low == 0:
        return (
            f"The best Cohen's kappa is put at {attainable.kappa:.2f}, where 0 is guessing and 1 "
            "is perfect. That is not clearly above 0: on this many rows it could be anything up "
            f"to {attainable.ci.high:.2f}, and the estimate is lowered to allow for luck. The ROC "
            f"AUC is {roc_auc:.2f}, where 0.5 is guessing."
        )
    subject = "Taking the table as it is, a good" if is_doubtful else "A good"
    return (
        f"{subject} model would {_achievement(attainable)}. That is a Cohen's kappa of "
        f"{attainable.kappa:.2f} ({attainable.ci.low:.2f} to {attainable.ci.high:.2f}), where 0 is "
        f"guessing and 1 is perfect, and a ROC AUC of {roc_auc:.2f}."
    )


def _achievement(attainable: AttainableKappa) -> str:
    """What a good model does, as words that follow "a good model would".

    Two classes get the recall and the precision. More get the accuracy and the lowest recall.
    """
    if attainable.curve is not None:
        point = attainable.operating_point()["estimate"]
        return (
            f"find {_about(point['recall'])} rows of class "
            f"{quote(attainable.curve.positive)}, and {_in_ten(point['precision'])} of its alarms "
            "would be right"
        )
    matrix = attainable.confusion_matrix.to_numpy()
    recalls = matrix.diagonal() / matrix.sum(axis=1)
    hardest = quote(attainable.confusion_matrix.index[recalls.argmin()])
    return (
        f"get {_about(matrix.trace() / matrix.sum())} rows right, and find "
        f"{_in_ten(recalls.min())} of the hardest class, {hardest}"
    )


def _in_ten(share: float) -> str:
    """A share as a count in ten, or near either end in a hundred.

    >>> [_in_ten(share) for share in (0.001, 0.031, 0.78, 0.968, 0.998, 1)]
    ['hardly any', '3 in 100', '8 in 10', '97 in 100', 'nearly all', 'nearly all']
    """
    if 1 <= round(10 * share) <= 9:
        return f"{round(10 * share)} in 10"
    if 1 <= round(100 * share) <= 99:
        return f"{round(100 * share)} in 100"
    return "nearly all" if share > 0.5 else "hardly any"


def _about(share: float) -> str:
    """The words of ``_in_ten``, with "about" before a count."""
    words = _in_ten(share)
    return f"about {words}" if words[0].isdigit() else words


def _next_call(
    attainable: AttainableKappa | None, is_doubtful: bool, classes: Classes, n_independent: Array
) -> str:
    """The fourth answer: the most useful thing for the user to do next."""
    if attainable is None:
        return "Mend what the notes name, and run the report again."
    if is_doubtful:
        return "Settle the doubts first, and run the report again."
    take = "take the model from df.imbx.study, or try yours with df.imbx.compare_models"
    is_rare = has_rare_class(classes.totals)
    has_skill = attainable.ci.low > 0 and attainable.kappa >= _LEAST_KAPPA
    if not has_skill and n_independent.min() >= SMALL_CLASS:
        return "No model of ours clearly beats guessing on these columns. Look for others."
    if not has_skill:
        return "No model clearly beats guessing on so few rows. Get more rows, or other columns."
    if attainable.kappa > crow_watts.ALTMAN["good"]:
        return f"You can {take}."
    if n_independent.min() < SMALL_CLASS:
        call, rows = ('(grow="rare")', "rare rows") if is_rare else ("", "rows")
        return f"Ask df.imbx.learning_curve{call} whether more {rows} would help."
    if is_rare:
        return (
            f"If that is enough, {take}. Before you resample or weight the classes, ask "
            "df.imbx.remedies whether that helps."
        )
    return (
        f"If that is enough, {take}. If not, see df.imbx.learning_curve and "
        "df.imbx.feature_importance."
    )


def _cautions(table: Table, n_independent: Array) -> str:
    """A sentence that points to the notes if a class is small or labels are missing, or ""."""
    concerns = []
    if n_independent.min() < SMALL_CLASS:
        has_groups = table.vectors.groups is not None
        concerns.append("a class with few groups" if has_groups else "a small class")
    if table.survey.n_unlabelled:
        concerns.append("rows without a label")
    if not concerns:
        return ""
    return f"Watch out for {listing(concerns, str, most=len(concerns))}; see the notes."


def _why_they_differ(bound: KappaBound, attainable: AttainableKappa, classes: Classes) -> str:
    """Sentences on why the two kappas differ and which to plan on. It is empty if they agree."""
    gap = bound.kappa - attainable.kappa
    if abs(gap) < _NOTABLE_GAP or attainable.ci.low == 0:  # Luck may then explain the gap.
        return ""
    if gap < 0 and attainable.kappa > crow_watts.ALTMAN["good"]:
        why = "lower because so large a distance between classes is hard to measure"
    elif gap < 0:
        why = "lower because its formula runs low when classes overlap, so a model can beat it"
    elif has_rare_class(classes.totals):
        why = "higher because its formula ignores class sizes, and a rare class is harder"
    elif len(classes) > 2:
        why = "higher because it takes the classes in pairs, and a model faces them all at once"
    else:
        why = (
            "higher because it rewards rows that are very easy, which a model gets right only once"
        )
    return f"Here the Crow-Watts limit is {why}. Plan with the attainable kappa."


@cached
def reliance_on_derived(analysis: Analysis) -> str:
    """Sentences that say so if the kappa rests on derived features, and otherwise "".

    Derived features are those that the encoding adds, such as the quotient of two columns. The
    light learners are refitted without them, and must lose clearly. One regression on one split is
    tried first, which spares the refit where they plainly do not matter.
    """
    derived = derived_table(analysis)
    if derived.empty:
        return ""
    with refitting(analysis, "kappa", "report") as (on_every_deal, run):
        refitter = on_every_deal.on_first_deal()
        if refitter.quick_loss(is_derived) < _MIN_LOSS_TO_MEASURE:
            return ""
        whole = refitter.without_features([], run)
        loss, low, _ = refitter.loss(whole, refitter.without(is_derived, run))
    if loss < MIN_KAPPA_GAP or low <= 0:
        return ""
    return (
        f"That rests on features that we derived from the columns: {describe(derived)}. "
        f"Without them, simple models lose {loss:.2f} of kappa, so a model on the plain columns "
        "may fall short. df.imbx.study(...).model() has them built in."
    )
