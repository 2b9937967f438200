"""The conclusions that a report draws, in plain sentences."""

from pandas_imbx._analyses.bound import RARE_RATIO
from pandas_imbx._analyses.sample_notes import SMALL_CLASS
from pandas_imbx._display.blocks import percent
from pandas_imbx._errors import listing, quote
from pandas_imbx._intake.label_checks import twin_labels
from pandas_imbx._intake.step3_classes import Classes
from pandas_imbx._intake.table import Table
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.base import Doubt
from pandas_imbx._results.bound import KappaBound
from pandas_imbx._results.rating import ALTMAN
from pandas_imbx._typing import Array
from pandas_imbx._univariate.balance import imbalance_ratio

_NOTABLE_GAP = 0.05  # about the error of either estimate
# Our words for an imbalance ratio, each with the ratio at which it ends.
_DEGREES = [("about balanced", 1.5), ("mildly imbalanced", RARE_RATIO), ("imbalanced", 20)]


def answers(
    table: Table,
    doubts: tuple[Doubt, ...],
    class_sizes: Array,
    attainable: AttainableKappa | None,
    rests_on: list[str],
) -> tuple[str, ...]:
    """Can the figures be trusted, how rare is the class, what can a model do, and what next?

    ``class_sizes`` counts independent units, which are groups where there are any. ``rests_on``
    has a sentence for each source of the kappa that a user might not expect.
    """
    trust = [*(doubt.message for doubt in doubts), _watch(table, class_sizes)]
    return (
        " ".join(filter(None, trust)),
        _imbalance(table.classes),
        " ".join(filter(None, [_outlook(attainable), *rests_on])),
        _next_call(attainable, table.classes, class_sizes),
    )


def _imbalance(classes: Classes) -> str:
    ratio, rarest = imbalance_ratio(classes.totals), int(classes.totals.argmin())
    degree = next((word for word, top in _DEGREES if ratio < top), "severely imbalanced")
    n_rows, label = classes.counts.sum(), quote(classes.labels[rarest])
    share, most = f"{percent(classes.counts[rarest] / n_rows)} of the {n_rows:,} rows", "many"
    if classes.weighings:
        share = f"{percent(classes.shares()[rarest])} of the weighted population ({share})"
        most = "much"
    return (
        f"The {len(classes):,} classes are {degree}: the smallest, class {label}, has {share}, and "
        f"the largest has {ratio:,.1f} times as {most}."
    )


def _outlook(attainable: AttainableKappa | None) -> str:
    if attainable is None:
        return "The attainable kappa could not be estimated; the notes say why."
    if attainable.ci.low == 0:
        return (
            f"The best Cohen's kappa is put at {attainable.kappa:.2f}, where 0 is guessing and 1 "
            "is perfect. That is not clearly above 0: on this many rows it could be anything up "
            f"to {attainable.ci.high:.2f}."
        )
    subject = "Taking the table as it is, a good" if attainable.doubts else "A good"
    return (
        f"{subject} model would {_achievement(attainable)}. That is a Cohen's kappa of about "
        f"{attainable.kappa:.2f} ({attainable.ci.low:.2f} to {attainable.ci.high:.2f}), which is "
        f"{attainable.rating}: 0 is guessing and 1 is perfect."
    )


def _achievement(attainable: AttainableKappa) -> str:
    if attainable.curve is not None:
        point = attainable.operating_point()["estimate"]
        return (
            f"find about {_in_ten(point['recall'])} rows of class "
            f"{quote(attainable.curve.positive)}, and {_in_ten(point['precision'])} of its alarms "
            "would be right"
        )
    matrix = attainable.confusion_matrix.to_numpy()
    recalls = matrix.diagonal() / matrix.sum(axis=1)
    hardest = quote(attainable.confusion_matrix.index[recalls.argmin()])
    return (
        f"get about {_in_ten(matrix.trace() / matrix.sum())} rows right, and find "
        f"{_in_ten(recalls.min())} of the hardest class, {hardest}"
    )


def _in_ten(share: float) -> str:
    """
    >>> [_in_ten(share) for share in (0.031, 0.78, 0.968)]
    ['3 in 100', '8 in 10', '97 in 100']
    """
    if 1 <= round(10 * share) <= 9:
        return f"{round(10 * share)} in 10"
    return f"{round(100 * share)} in 100"


def _next_call(attainable: AttainableKappa | None, classes: Classes, class_sizes: Array) -> str:
    if attainable is None:
        return "Mend what the notes name, and run the report again."
    if attainable.doubts:
        return "Settle the doubts first, and run the report again."
    take = "take the model from df.imbx.study, or try yours with df.imbx.compare_models"
    is_rare = imbalance_ratio(classes.totals) >= RARE_RATIO
    if attainable.kappa > ALTMAN["good"]:
        return f"You can {take}."
    if class_sizes.min() < SMALL_CLASS:
        call, rows = ('(grow="rare")', "rare rows") if is_rare else ("", "rows")
        return f"Ask df.imbx.learning_curve{call} whether more {rows} would help."
    if is_rare:
        return (
            f"If that is enough, {take}. Before you resample or weight the classes, ask "
            "df.imbx.remedies whether that helps."
        )
    return (
        f"If that is enough, {take}. If not, ask df.imbx.learning_curve whether more rows would "
        "help, and df.imbx.feature_importance which columns the figure rests on."
    )


def _watch(table: Table, class_sizes: Array) -> str:
    concerns = []
    if class_sizes.min() < SMALL_CLASS:
        has_groups = table.vectors.groups is not None
        concerns.append("a class with few groups" if has_groups else "a small class")
    if table.survey.n_unlabelled:
        concerns.append("rows without a label")
    if twin_labels(table.classes):
        concerns.append("labels that look alike")
    if not concerns:
        return ""
    return f"Watch out for {listing(concerns, str, len(concerns))}; see the notes."


def advice(bound: KappaBound, attainable: AttainableKappa, classes: Classes) -> str:
    """Why the two estimates differ and which to plan on; empty if they agree."""
    gap = bound.kappa - attainable.kappa
    if abs(gap) < _NOTABLE_GAP:
        return ""
    if gap < 0 and attainable.kappa > ALTMAN["good"]:
        why = "lower because it runs low for classes that hardly overlap"
    elif gap < 0:
        why = "lower because its formula runs low when classes overlap, so a model can beat it"
    elif imbalance_ratio(classes.totals) >= RARE_RATIO:
        why = "higher because its formula ignores class sizes, and a rare class is harder"
    elif len(classes) > 2:
        why = "higher because it takes the classes in pairs, and a model faces them all at once"
    else:
        why = (
            "higher because it rewards rows that are very easy, which a model gets right only once"
        )
    return f"Here the Crow-Watts limit is {why}. Plan with the attainable kappa."
