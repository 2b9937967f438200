"""What the user must be told about a sample and its splits, and why some allow no estimate.

A class's size is counted here in clusters, since the rows of one cluster (a group, or a row with
its copies) are not independent.
"""

import numpy as np

from pandas_imbx._errors import DataError, counted, listing, quote
from pandas_imbx._intake.cells import MAX_CHARACTERS
from pandas_imbx._intake.table import Table
from pandas_imbx._numerics import Array
from pandas_imbx._sample.sample import Drawn, Sample
from pandas_imbx._sample.splits import N_FOLDS, Splitter, ThinClassError

#: A class of fewer independent rows is small: kappa's interval is then typically 0.2 wide.
SMALL_CLASS = 100


def sample_caveats(sample: Sample, drawn: Drawn, cv: Splitter, table: Table) -> list[str]:
    """Return the notes on small classes, on cut or repeated text, on sampling and on the splits."""
    notes = note_on_ungrouped(sample, table)
    n_rows = table.classes.counts.sum()
    if small := _classes_under(SMALL_CLASS, scored_sizes(sample, cv), sample, table):
        where = "" if len(cv.scored()) == len(sample.rows) else " among the scored rows"
        if table.classes.weighings:
            where += ", counting rows of unequal weight as fewer"
        notes.append(
            f"A class is small{where}: {small}. The estimate is noisy and may miss "
            "patterns that more data would show, so read the interval."
        )
    for position, cells in zip(table.columns.text, drawn.text.T, strict=True):
        if n_long := sum(len(cell or "") > MAX_CHARACTERS for cell in cells):
            notes.append(
                f"Read only the first {MAX_CHARACTERS:,} characters of "
                f"{counted(n_long, 'longer cell')} in {quote(table.columns.names[position])}."
            )
    if names := [sample.names[j] for j in sample.repeated_texts]:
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
    """Count each class's independent units among the scored rows, as (classes,) integers.

    The units are groups where there are any, and otherwise distinct rows. Unequal weights make them
    count for fewer.
    """
    return sample.rows.take(cv.scored()).effective_sizes().round().astype(int)


def note_on_ungrouped(sample: Sample, table: Table) -> list[str]:
    """Return one note if ``groups`` is missing on some drawn rows, and otherwise none."""
    if table.vectors.groups is None or not sample.n_ungrouped:
        return []
    return [
        f"groups is missing on {counted(sample.n_ungrouped, 'row')}; each was taken for a group of "
        "its own. Fill it in if some of them belong together."
    ]


def thin_class_message(error: ThinClassError, table: Table) -> str:
    """Explain why a split has too few training rows of a class, and what to do about it."""
    label = quote(table.classes.labels[error.code])
    if table.vectors.groups is not None:
        return (
            f"Too few rows of class {label} are left to train on. Either the scored groups also "
            "fill the training rows, which then cannot be used, or the class is nearly absent from "
            "them. If the same groups recur in use, leave out groups=."
        )
    return f"Class {label} {error.problem}"


def refuse_unscored_classes(sample: Sample, cv: Splitter, table: Table) -> None:
    """Raise DataError if some class has no scored row, as can happen with ``time=``."""
    absent = [table.classes.labels[c] for c in np.flatnonzero(scored_sizes(sample, cv) == 0)]
    if absent:
        raise DataError(
            f"Class {listing(absent)} is absent from the later rows, which time= scores. End the "
            "table where the class ends, or merge or drop the class."
        )


def refuse_small_classes(sample: Sample, table: Table) -> None:
    """Raise DataError if some class has too few clusters to put one in each fold."""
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
        f"{small}. {remedy} or drop the smallest classes."
    )


def _unit(sample: Sample, table: Table) -> str:
    """Return the word by which a message calls one of this sample's clusters."""
    if table.vectors.groups is not None:
        return "group"
    return "distinct row" if sample.rows.clusters.max() + 1 < len(sample.drawn) else "row"


def _classes_under(limit: int, sizes: Array, sample: Sample, table: Table) -> str:
    """List in words the classes whose (classes,) ``sizes`` are under the limit, smallest first.

    The text is empty if there are none.
    """
    labels = table.classes.labels
    unit = _unit(sample, table)
    small = [c for c in np.argsort(sizes, kind="stable") if sizes[c] < limit]
    return listing(small, lambda c: f"class {quote(labels[c])} has {counted(sizes[c], unit)}")
