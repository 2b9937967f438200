"""How does a load differ from the one that a stored report describes?"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pandas_imbx._analyses.changes import Change, Count, baseline_codes, share_change, shares_pvalue
from pandas_imbx._analyses.feature_changes import feature_changes
from pandas_imbx._analyses.new_leaks import new_leaks
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._display.blocks import percent
from pandas_imbx._errors import ImbxError, counted, listing, quote, warn
from pandas_imbx._options import require_number
from pandas_imbx._results.failure import Failure
from pandas_imbx._results.loading import from_dict
from pandas_imbx._results.report import Report
from pandas_imbx._results.storing import as_stored
from pandas_imbx._typing import Array
from pandas_imbx._univariate.corrections import correct
from pandas_imbx._univariate.repeats import SKETCH_SIZE

FALSE_ALARMS = 0.005  # for all of a baseline's comparisons, and as much again for its kappa
_REPEATS_AT_ONCE = 2  # A repeat is a pair of rows, so repeats vary as half as many rows would.


@dataclass(frozen=True)
class Baseline:
    report: Report
    tolerance: float

    @classmethod
    def of(cls, given: Any, tolerance: float) -> "Baseline":
        require_number("tolerance", tolerance)
        if tolerance < 0:
            raise ImbxError(f"tolerance cannot be negative, as {tolerance} is.")
        report = from_dict(given) if isinstance(given, dict) else given
        if not isinstance(report, Report):
            raise ImbxError(f"baseline must be a Report or its dict, not {type(report).__name__}.")
        return cls(report, tolerance)

    def failures(self, load: Reading) -> list[Failure]:
        report, profile = self.report, self.report.profile
        rows_per_group = profile.rows_per_group if profile else 1
        changes = [*self._class_changes(load, rows_per_group), *feature_changes(report, load)]
        changes += new_leaks(report, load)
        if profile:
            changes += self._row_changes(load)
        else:
            warn(
                "The baseline was stored in format 1, so unlabelled rows, repeated rows and the "
                "direction of each feature's signal are not compared. Store a new report."
            )
        pvalues = np.array([change.pvalue for change in changes])
        is_real, _ = correct(pvalues, FALSE_ALARMS, "bonferroni")
        for change, real in zip(changes, is_real, strict=True):
            if change.name == "classes" and change.was == 0 and not real:
                warn(f"{change.words} That is too few to fail: the baseline may have missed it.")
        failures: dict[Any, Failure] = {}
        for place, (change, real) in enumerate(zip(changes, is_real, strict=True)):
            if real and (change.name == "classes" or change.exceeds(self.tolerance)):
                key = place if change.feature is None else (change.feature,)
                failures.setdefault(key, change.as_failure())
        return list(failures.values())

    def _class_changes(self, load: Reading, rows_per_group: float) -> Iterator[Change]:
        known, codes = self.report.classes.index.tolist(), baseline_codes(self.report, load.classes)
        labels = known + [load.classes.labels[c] for c in np.flatnonzero(codes < 0)]
        codes[codes < 0] = np.arange(len(known), len(labels))
        before = np.bincount(range(len(known)), self.report.classes["count"], len(labels))
        after = np.bincount(codes, load.classes.counts, len(labels))
        n_before, n_after = int(before.sum()), int(after.sum())
        shares: list[list[Count]] = [[(n, sizes.sum()) for n in sizes] for sizes in (before, after)]
        whole = "population" if load.classes.weighings else "rows"
        if load.classes.weighings:
            shares = self._weighted_shares(load, codes, before, after)
        for label, was, now, *both in zip(
            labels, map(int, before), map(int, after), *shares, strict=True
        ):
            if was and now:
                what = f"Class {quote(label)} had {{}} of the {whole}, and now has {{}}."
                yield share_change("class_shares", what, both[0], both[1], rows_per_group)
                continue
            words = f"Class {quote(label)} had {counted(was, 'row')}, and now has none."
            if now:
                words = f"Class {quote(label)} had no rows, and now has {now:,}."
            pvalue = shares_pvalue((was, n_before), (now, n_after), rows_per_group)
            yield Change("classes", was / n_before, now / n_after, pvalue, words)

    def _weighted_shares(
        self, load: Reading, codes: Array, before: Array, after: Array
    ) -> list[list[Count]]:
        """Each class's share in the baseline and the load, as a count that is just as uncertain."""
        classes, known = self.report.classes, np.arange(len(self.report.classes))
        was, now = np.zeros((2, 2, len(before)))
        was[:, known] = classes[["share", "effective_rows"]].to_numpy().T
        now[:, codes] = load.classes.shares(), load.classes.effective_sizes()
        # A small load may lack the heavy rows that would show how unequal the weights are.
        now[1, known] = np.minimum(now[1, known], after[known] * was[1, known] / before[known])
        return [_as_counts(*was), _as_counts(*now)]

    def _lacking(self, load: Reading) -> list[Any]:
        """The baseline's features that the load lacks. Without them, more rows look alike."""
        tests, names = self.report.feature_tests, set(map(as_stored, load.table.columns.names))
        tested = [] if tests is None else tests.index[tests["pvalue"].notna()].tolist()
        return [name for name in tested if as_stored(name) not in names]

    def _row_changes(self, load: Reading) -> Iterator[Change]:
        profile = self.report.profile
        assert profile is not None
        n_before, n_after = int(self.report.classes["count"].sum()), int(load.classes.counts.sum())
        was, now = profile.n_unlabelled, load.table.survey.n_unlabelled
        before, after = (was, n_before + was), (now, n_after + now)
        what = "{} of the rows lacked a label, and now {} do."
        yield share_change("unlabelled", what, before, after, profile.rows_per_group).if_higher()

        if load.table.vectors.counts is not None or self.report.options.get("counts") is not None:
            return  # Counted cases repeat by design.
        if lacking := self._lacking(load):
            warn(f"Repeated rows are not compared, because this load has no {listing(lacking)}.")
            return
        # Rows repeat by chance the more, the more there are, so a larger load is judged at the
        # baseline's size.
        share, comparable = (load.row_hashes().repeated_share(n_after, n) for n in (None, n_before))
        n_before, n_after = min(n_before, SKETCH_SIZE), min(n_before, n_after, SKETCH_SIZE)
        before = (round(profile.repeated_share * n_before), n_before)
        after = (round(comparable * n_after), n_after)
        pvalue = shares_pvalue(before, after, _REPEATS_AT_ONCE * profile.rows_per_group)
        words = (
            f"{percent(profile.repeated_share)} of the rows repeated another in the label and "
            f"every feature, and now {percent(share)} do."
        )
        if comparable <= (1 + self.tolerance) * profile.repeated_share:
            pvalue = 1
        yield Change("repeated_rows", profile.repeated_share, share, pvalue, words)


def _as_counts(shares: Array, effective_sizes: Array) -> list[Count]:
    own = shares**2 / np.maximum(effective_sizes, 1)
    variances = own * (1 - shares) ** 2 + (own.sum() - own) * shares**2
    n_rows = np.maximum(shares * (1 - shares) / np.maximum(variances, 1e-300), 1)
    return list(zip(shares * n_rows, n_rows, strict=True))
