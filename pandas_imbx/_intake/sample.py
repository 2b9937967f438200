"""Turns drawn rows into the arrays that the kappa estimates need, and checks that they suffice."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import DataError, counted, listing, quote, warn
from pandas_imbx._intake.columns import Columns
from pandas_imbx._intake.draw import Drawn
from pandas_imbx._intake.identifiers import named_like_ids
from pandas_imbx._intake.labels import Classes
from pandas_imbx._stats.design import Design, build_design
from pandas_imbx._stats.leaks import find_copies, is_notable, single_column_skill
from pandas_imbx._stats.sampling import N_FOLDS, Rows, link
from pandas_imbx._typing import Array

MOST_CLASSES = 50
SMALL_CLASS = 100
_LEAK_SKILL = 0.85


@dataclass(frozen=True)
class Sample:
    design: Design
    rows: Rows
    names: list[Any]  # of the features that the design's columns point to
    n_drawn: int  # copies included
    n_copies: int
    leaks: list[Any]
    may_be_dependent: bool
    doubts: list[str]  # reasons why an estimate may be too high
    limits: list[str]  # reasons why it may be imprecise

    @property
    def notes(self) -> list[str]:
        return self.doubts + self.limits

    def warn_of_doubts(self) -> None:
        """For the calls that return no notes: ``check`` and the plots."""
        for note in self.doubts:
            warn(note)


def refuse_too_many_classes(classes: Classes) -> None:
    if len(classes) > MOST_CLASSES:
        raise DataError(
            f"The kappa estimates take at most {MOST_CLASSES} classes, and the target has "
            f"{len(classes):,}. Merge the rarest classes, or select some of them."
        )


@np.errstate(over="ignore", under="ignore")  # Extreme values are clipped, and tiny chances are 0.
def prepare(drawn: Drawn, classes: Classes, columns: Columns, has_groups: bool) -> Sample:
    x, is_nominal, names = _varying_columns(drawn, columns)
    y, n_drawn = drawn.y.astype(np.intp), len(drawn.y)
    groups = pd.factorize(drawn.groups)[0]
    copies, n_repeats = find_copies(x, is_nominal, y)
    units = link(copies, groups)

    # One row stands for its copies within a class, and carries their weight.
    _, kept, times = np.unique(copies * len(classes) + y, return_index=True, return_counts=True)
    weights = times * (classes.counts / np.bincount(y, minlength=len(classes)).clip(1))[y[kept]]
    rows = Rows(y[kept], weights, units[kept], len(classes))
    x, n_copies = x[kept], n_drawn - len(np.unique(copies))
    unit = "group" if has_groups else "distinct row" if n_copies else "row"
    sizes = rows.units_per_class()
    _refuse_small_classes(classes, sizes, unit, n_drawn)

    leaks = [names[j] for j in np.flatnonzero(single_column_skill(x, rows) >= _LEAK_SKILL)]
    keys = [] if has_groups else _repeated_keys(x, names)
    n_ungrouped = int((groups < 0).sum()) if has_groups else 0
    doubts = {
        f"Possible leak: {listing(leaks)} alone almost gives the label. If that would not be known "
        "at prediction time, name it in exclude=.": leaks,
        f"Found {counted(n_copies, 'row')} copied from another, too exactly for chance, as after "
        "oversampling or a join; copies were kept in one fold. If they are artificial, drop them, "
        "because they also count towards the class shares.": n_copies,
        f"Found {counted(n_repeats, 'row')} equal to another across many discrete columns, and "
        "took them for ordinary rows. If they come from oversampling or a join, the estimate is "
        "too high: drop them, or pass groups=.": n_repeats,
        f"Used {listing(keys)} as a feature, because its values repeat. If it says which rows "
        "belong to one subject, pass it as groups=, or the estimate will be too high.": keys,
        f"groups is missing on {counted(n_ungrouped, 'row')}; each was taken for a group of its "
        "own. Fill it in if some of them belong together.": n_ungrouped,
    }
    limits = {
        f"A class is small: {_sizes(classes, sizes, unit, SMALL_CLASS)}. The estimate is noisy and "
        "may miss structure that more data would show, so read the interval.": (
            sizes.min() < SMALL_CLASS
        ),
        f"Estimated from {n_drawn:,} of {classes.counts.sum():,} rows, sampled within classes and "
        "weighted back to the true shares. Raise max_rows to use more.": (
            n_drawn < classes.counts.sum()
        ),
    }
    return Sample(
        design=build_design(x, is_nominal),
        rows=rows,
        names=names,
        n_drawn=n_drawn,
        n_copies=n_copies,
        leaks=leaks,
        may_be_dependent=is_notable(np.bincount(copies)[copies] > 1, y) or bool(n_repeats or keys),
        doubts=[note for note, applies in doubts.items() if applies],
        limits=[note for note, applies in limits.items() if applies],
    )


def _varying_columns(drawn: Drawn, columns: Columns) -> tuple[Array, Array, list[Any]]:
    """All features as floats, levels as codes. A column that only has gaps still varies."""
    places = np.concatenate([columns.numeric, columns.nominal])
    is_nominal = np.arange(len(places)) >= len(columns.numeric)
    x = np.empty((len(drawn.y), len(places)), order="F")
    x[:, : len(columns.numeric)] = drawn.numeric
    x[~np.isfinite(x)] = np.nan
    for place, levels in enumerate(drawn.nominal.T, len(columns.numeric)):
        x[:, place] = pd.factorize(levels)[0]
    varies = (x != x[0]).any(axis=0) & ~np.isnan(x).all(axis=0)
    if not varies.any():
        raise DataError(
            "There is no usable feature: every other column is constant, empty, skipped or "
            "excluded. feature_tests gives the reason for each."
        )
    return x[:, varies], is_nominal[varies], columns.names[places[varies]].tolist()


def _repeated_keys(x: Array, names: list[Any]) -> list[Any]:
    """Features named like an identifier, with many values that each occur a few times."""
    whole = (j for j in named_like_ids(names) if (x[:, j] % 1 == 0).all())
    return [names[j] for j in whole if 20 <= len(np.unique(x[:, j])) < len(x)]


def _refuse_small_classes(classes: Classes, sizes: Array, unit: str, n_drawn: int) -> None:
    if sizes.min() < N_FOLDS:
        starved = n_drawn < classes.counts.sum() and classes.counts.min() >= N_FOLDS
        remedy = "Raise max_rows, or merge" if starved else "Merge"
        remedy = "Use finer groups, or merge" if unit == "group" else remedy
        raise DataError(
            f"The kappa estimates need at least {N_FOLDS} {unit}s of each class, but "
            f"{_sizes(classes, sizes, unit, N_FOLDS)}{' in the sample' * bool(starved)}. "
            f"{remedy} or drop the smallest classes."
        )


def _sizes(classes: Classes, sizes: Array, unit: str, limit: int) -> str:
    small = [c for c in np.argsort(sizes, kind="stable") if sizes[c] < limit]
    return listing(small, lambda c: f"{quote(classes.labels[c])} has {counted(sizes[c], unit)}")
