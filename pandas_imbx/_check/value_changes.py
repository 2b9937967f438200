"""How the values of one column differ from its description in the baseline.

``ColumnCheck.changes`` is the way in. Values are (drawn rows,) arrays: floats, or objects for
levels and text. The functions at the end recognise *periods*, which here are whole numbers that
start with a year, such as 2024 or 202403. A load may have later ones without fault.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._check.changes import Change
from pandas_imbx._check.expectations import ExpectedColumn
from pandas_imbx._errors import format_numbers, listing, percent, quote
from pandas_imbx._numerics import Array
from pandas_imbx._profile.bins import (
    MISSING,
    OTHER,
    SPELT_ANOTHER_WAY,
    are_respelt,
    moved_share,
    shifts,
)
from pandas_imbx._profile.description import (
    COMMON_VALUE,
    Cases,
    Description,
    blanks_of,
    codes_among,
    is_far,
    lengths_of,
    pvalue_of_rise,
    uncommon_words,
)
from pandas_imbx._profile.seasons import Measure

# All these constants are judgements. The first three are rises in a share of the rows that fail.
MORE_CELLS = 0.05  # in blanks, or in strange cells where those are usual
UNEXPECTED_CELLS = 0.01  # in cells that the baseline gave no reason to expect
_SPIKE_SHARE = 0.1  # in the rows on any one value

_SPIKE_FACTOR = 3  # A spike must also have this many times the share that its value had.
_VANISHED_FRACTION = 0.1  # A value has vanished if it has less than this of its former share.
_FEW_LEVELS = 50  # With more known levels, new ones are taken to be usual.

_MIN_SHARE_OF_PERIODS = 0.9  # A load holds periods if more of its filled cells are such.
_PERIOD_DIGITS = (0, 1, 2, 4)  # after the year: none, a quarter, a month or a week, and a day
_YEARS = (1900, 2099)  # the first and the last that a period may start with


@dataclass(frozen=True)
class ColumnCheck:
    """Compares one column's values in a load with what the baseline expects of them."""

    expected: ExpectedColumn
    cases: Cases  # the weights and clusters of the load's drawn rows
    allowance: float  # the share of the rows whose values other class shares could have moved

    @property
    def column(self) -> Description:
        """The baseline's description of the column."""
        return self.expected.description

    def changes(
        self, values: Array, unread: list[str], moves_with_the_date: bool
    ) -> Iterator[Change]:
        """Yields each comparison. The likeliest causes come first, as the first to fail is named.

        Parameters
        ----------
        values : (drawn rows,) array
        unread : list of str
            Cells that the baseline never had, and that were taken for blank.
        moves_with_the_date : bool
            Whether the column is a field of the date, such as its month. Then only blanks count.
        """
        column = self.column
        is_blank = blanks_of(values)
        was, now = column.blank, self.cases.share(is_blank)
        if unread:
            words = f"has cells such as {listing(unread[:2])}, which cannot be read as its others."
            yield self._rise(was, now, words, allowed=UNEXPECTED_CELLS)
        words = f"was blank on {percent(was)} of the rows, and now is on {percent(now)}."
        stray: tuple[Measure, float] = ("blank", now - was)
        rise = self._rise(was, now, words, allowed=MORE_CELLS)
        yield replace(rise, shared="are blank more often.", stray=stray)
        if now > was:  # A column that was mostly blank can be emptied by a small rise.
            yield replace(self._fall(1 - was, 1 - now, words), stray=stray)
        if is_blank.all() or was == 1 or moves_with_the_date:
            return
        if column.kind == "dates" and column.limits and values.dtype != object:
            yield self._early_dates(values)
        elif column.kind == "numbers" and has_moved_on(column, values):
            is_odd = ~is_blank & ~_are_periods(values, column.limits[1])
            yield self._unexpected(values, is_odd, "values that are no year or period")
        elif column.kind in ("numbers", "levels", "text"):
            yield from self._of_filled_cells(values, blank=now)

    def _of_filled_cells(self, values: Array, blank: float) -> Iterator[Change]:
        """Yields the changes in numbers, levels or text. ``blank`` is the load's blank share."""
        expected, column, cases = self.expected, self.column, self.cases
        commonest, value = cases.commonest(values)
        if commonest == 1:
            n_before, n_after = column.n_rows * (1 - column.blank), cases.n_rows() * (1 - blank)
            pvalue = pvalue_of_rise(column.commonest, n_before, now=1, n_after=n_after)
            words = (
                f"is stuck on {_shown(value)}, where its commonest value filled "
                f"{percent(column.commonest)} of its cells."
            )
            stray = self._on_one_value(value, 1 - blank)
            yield self._change(
                was=column.commonest,
                now=1,
                pvalue=pvalue,
                words=words,
                size=1,
                allowed=0,
                stray=stray,
            )
        if column.distribution is None:
            return
        if column.kind == "text":
            yield self._words(values)
            yield from self._shifts(lengths_of(values))
            return

        codes = None
        if column.kind == "levels":
            codes = codes_among(values, expected.values)
            if expected.knows_common_values:
                is_new = codes == OTHER
            else:  # An older format has shares for only some of its known levels.
                is_new = codes_among(values, column.known) == OTHER
            change = self._unexpected(values, is_new, "new levels")
            if change.pvalue < 1 and are_respelt(values[is_new], column.known):
                change = replace(change, words=f"{change.words} {SPELT_ANOTHER_WAY}")
            yield change
        yield from self._shifts(values)
        if column.kind == "numbers":
            limits = expected.limits
            what = "values outside {} to {}".format(*format_numbers(*limits))
            yield self._unexpected(values, is_far(values, limits), what)
        on_one_value = commonest * (1 - blank)
        if on_one_value >= _SPIKE_SHARE or len(expected.values):
            codes = codes_among(values, expected.values) if codes is None else codes
            yield from self._single_values(values, codes, on_one_value)

    def _single_values(self, values: Array, codes: Array, commonest: float) -> Iterator[Change]:
        """Yields the changes in single values: a vanished one, spikes, and the mix of levels.

        ``codes`` has each row's position in ``expected.values``, or ``OTHER`` or ``MISSING``.
        ``commonest`` is the share of the load's rows that have its commonest value.
        """
        shares = self.cases.shares_of(codes, len(self.expected.values) + 2)
        yield from self._vanished(shares)
        if commonest >= _SPIKE_SHARE:
            yield from self._spikes(values, codes, shares)
        if self.column.kind == "levels" and self.expected.knows_common_values:
            yield self._mix_of_levels(shares)

    def _vanished(self, shares: Array) -> Iterator[Change]:
        """Yields the fall of the commonest value that has all but vanished, if one has.

        ``shares`` has the load's share of each of ``expected.values``, ``OTHER`` and ``MISSING``.
        """
        labels, before, after = self.expected.values, self.expected.shares, shares[:OTHER]
        is_gone = (before >= COMMON_VALUE) & (after < _VANISHED_FRACTION * before)
        if is_gone.any():
            j = int((before * is_gone).argmax())
            words = f"was {_shown(labels[j])} on {percent(before[j])} of the rows, and now is on"
            change = self._fall(before[j], after[j], f"{words} {percent(after[j])}.")
            # Bonferroni's correction, for the values that might have vanished.
            pvalue = change.pvalue * np.count_nonzero(before >= COMMON_VALUE)
            yield replace(change, pvalue=pvalue, stray=("vanished", float(before[j])))

    def _spikes(self, values: Array, codes: Array, shares: Array) -> Iterator[Change]:
        """Yields a rise for each value that has many rows, and several times its former share.

        ``codes`` is as in ``_single_values``, and ``shares`` as in ``_vanished``.
        """
        column = self.column
        labels, before = self.expected.values, self.expected.shares
        after, of_others = shares[:OTHER], shares[OTHER]
        candidates = [
            (labels[j], before[j], after[j]) for j in np.flatnonzero(after >= _SPIKE_SHARE).tolist()
        ]
        if of_others >= _SPIKE_SHARE:
            # The baseline has no share for the commonest of the other values, only an upper bound.
            others = values.copy()
            others[codes != OTHER] = None  # which among numbers becomes NaN
            share, value = self.cases.commonest(others)
            most = COMMON_VALUE if self.expected.knows_common_values else column.commonest
            candidates.append((value, most, share * of_others))
        for value, was, now in candidates:
            if now - self.allowance >= _SPIKE_FACTOR * was:
                words = (
                    f"is {_shown(value)} on {percent(now)} of the rows, where it was on at "
                    f"most {percent(was)}."
                )
                if column.blank - shares[MISSING] >= (now - was) / 2:
                    words += " Its blanks have gone, so they may have been filled with that."
                change = self._rise(was, now, words, allowed=_SPIKE_SHARE + self.allowance)
                stray = self._on_one_value(value, now)
                # Bonferroni's correction, for as many values as can be common.
                yield replace(change, pvalue=change.pvalue / COMMON_VALUE, stray=stray)

    def _mix_of_levels(self, shares: Array) -> Change:
        """The total variation distance over all known levels. ``shares`` is as in ``_vanished``."""
        column = self.column
        labels, before, after = self.expected.values, self.expected.shares, shares[:OTHER]
        # Rare levels look commoner on the rows where they were found than they will be later. So
        # the known levels are scaled down, to leave room for the expected share of new ones.
        on_known = max(1 - column.blank - column.strange, 0)
        size, pvalue = moved_share(
            was=np.append(before * on_known / before.sum(), column.strange),
            n_before=column.n_rows,
            now=np.append(after, shares[OTHER]),
            n_after=self.cases.n_rows(),
            allowance=self.allowance,
        )
        j = int(np.abs(before - after).argmax())
        words = (
            f"has another mix of levels: about {percent(size)} of the rows have moved. "
            f"{_shown(labels[j])} had {percent(before[j])}, and has {percent(after[j])}."
        )
        return self._change(
            was=0, now=size, pvalue=pvalue, words=words, size=size, stray=("moved", size)
        )

    def _on_one_value(self, value: Any, share: float) -> tuple[Measure, float]:
        """The ``Change.stray`` of a load that has this share of its rows on one value."""
        values, shares = self.expected.values, self.expected.shares
        is_commonest = len(shares) > 0 and _shown(values[int(shares.argmax())]) == _shown(value)
        return ("commonest" if is_commonest else "other value"), share

    def _shifts(self, values: Array) -> Iterator[Change]:
        """Yields each shift from the column's histogram. For text, ``values`` are its lengths."""
        column, cases = self.column, self.cases
        assert column.distribution is not None
        # The stored size allows for a design effect already, and shifts() would apply one again.
        histogram = replace(
            column.distribution, n_rows=column.distribution.n_rows * cases.design_effect
        )
        for shift in shifts(
            histogram,
            values,
            cases.weights,
            design_effect=cases.design_effect,
            allowance=self.allowance,
        ):
            meaning = "" if column.kind == "text" else shift.meaning
            words = f"{shift.was}, and now {shift.now}. {meaning}".strip()
            change = self._change(
                was=0,
                now=shift.size,
                pvalue=shift.pvalue,
                words=words,
                size=shift.size,
                stray=("blank" if shift.is_of_blanks else "moved", shift.size),
            )
            if column.kind == "text":
                change = replace(change, words=f"The length of {change.words}")
            yield change

    def _unexpected(self, values: Array, is_odd: Array, what: str) -> Change:
        """The rise in strange cells, over the share that the baseline expects among sound rows.

        ``is_odd`` is their (drawn rows,) mask, and ``what`` names them, as "new levels" does.
        """
        column = self.column
        now = self.cases.share(is_odd)
        examples = listing(pd.unique(values[is_odd])[:2], _shown) if now else ""
        words = (
            f"has {what} on {percent(now)} of the rows, such as {examples}, where "
            f"{percent(column.strange)} were expected."
        )
        allowed = UNEXPECTED_CELLS
        if len(column.known) > _FEW_LEVELS or column.strange >= UNEXPECTED_CELLS / 2:
            # The more usual they are, the more their share moves from one sound period to the next.
            allowed = max(MORE_CELLS, min(column.strange, 1 - column.strange) / 2)
        return replace(self._rise(column.strange, now, words, allowed), stray=("strange", now))

    def _early_dates(self, seconds: Array) -> Change:
        """The rise in dates that lie long before the baseline's start."""
        earliest = self.column.limits[0]
        dates = np.nan_to_num(seconds).astype("M8[s]").astype("M8[D]")
        is_early = seconds < earliest
        cells = np.full(len(seconds), None)
        cells[is_early] = dates[is_early].astype(str)
        before = np.datetime64(int(earliest), "s").astype("M8[D]")
        return self._unexpected(cells, is_early, f"dates before {before}")

    def _words(self, cells: Array) -> Change:
        """The fall in the share of a text's words that were common, tested by Hoeffding's bound."""
        column = self.column
        uncommon, n_cells = uncommon_words(cells, column.known)
        was, now = 1 - column.strange, 1 - uncommon
        variance = self.cases.design_effect / n_cells + 1 / column.n_rows
        pvalue = float(np.exp(-2 * max(was - now, 0) ** 2 / variance))
        words = (
            f"In {quote(column.name)}, common words such as {listing(column.known[:3])} made up "
            f"{percent(was)} of the text, and now {percent(now)}."
        )
        return Change("features", was=was, now=now, pvalue=pvalue, words=words, feature=column.name)

    def _rise(self, was: float, now: float, words: str, allowed: float) -> Change:
        """A rise in a share of the rows. It gets Fisher's exact test if it reaches ``allowed``."""
        pvalue = 1.0
        if now - was >= allowed:
            pvalue = pvalue_of_rise(was, self.column.n_rows, now, self.cases.n_rows())
        return self._change(was, now, pvalue, words, size=now - was, allowed=allowed)

    def _fall(self, was: float, now: float, words: str) -> Change:
        """A fall in a share of the rows. It gets Fisher's exact test if next to nothing is left."""
        pvalue = 1.0
        if now < _VANISHED_FRACTION * was:
            # A fall is a rise from the load to the baseline.
            pvalue = pvalue_of_rise(now, self.cases.n_rows(), was, self.column.n_rows)
        return self._change(was, now, pvalue, words, size=1, allowed=0)

    def _change(self, was: float, now: float, pvalue: float, words: str, **fields: Any) -> Change:
        """A change in this column, whose name opens the message. ``fields`` go to ``Change``."""
        name = self.column.name
        words = f"{quote(name)} {words}"
        return Change(
            "features", was=was, now=now, pvalue=pvalue, words=words, feature=name, **fields
        )


def _shown(value: Any) -> str:
    return format_numbers(value, digits=6)[0] if isinstance(value, float) else quote(value)


def holds_periods(column: Description) -> bool:
    """Whether a baseline's column held years, or periods such as 202403."""
    if column.kind != "numbers" or column.distribution is None:
        return False
    edges = column.distribution.edges
    return len(edges) > 0 and edges[0] >= _YEARS[0] and bool(_are_periods(edges, edges[-1]).all())


def has_moved_on(column: Description, values: Array) -> bool:
    """Whether a baseline's column held years or periods, and the load's values are later ones."""
    if column.kind != "numbers" or column.distribution is None or not column.limits:
        return False
    low, high = column.limits
    # The limits lie half the range beyond its ends, so its top is three quarters of the way up.
    latest = low / 4 + 3 * high / 4
    return are_later_periods(values, column.distribution.edges, latest, beyond=MORE_CELLS)


def are_later_periods(values: Array, edges: Array, latest: float, beyond: float) -> bool:
    """Whether a baseline's column held periods, and a load holds later ones.

    Parameters
    ----------
    values : (rows,) array
        The load's. Nearly all of the filled ones must be periods.
    edges : array
        Those of the baseline's histogram, which must all be periods.
    latest : float
        The baseline's last period.
    beyond : float
        The load is later if this share of its periods lies after ``latest``, or if its median is
        at least ``latest``.
    """
    if latest < _YEARS[0] or len(edges) == 0 or values.dtype == object:
        return False
    if not _are_periods(edges, latest).all():
        return False
    filled = values[np.isfinite(values)]
    periods = filled[_are_periods(filled, latest)]
    if len(periods) <= _MIN_SHARE_OF_PERIODS * len(filled):
        return False
    return bool(np.median(periods) >= latest or np.mean(periods > latest) >= beyond)


def _are_periods(values: Array, like: float) -> Array:
    """A mask of the whole numbers that start with a year, and have as many digits as ``like``."""
    digits = [n for n in _PERIOD_DIGITS if _YEARS[0] <= like / 10**n < 10**4]
    if not digits:
        return np.zeros(len(values), bool)
    years = np.floor(values / 10 ** digits[0])
    return np.asarray((values == np.floor(values)) & (years >= _YEARS[0]) & (years <= _YEARS[1]))
