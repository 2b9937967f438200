"""What a profile, a report or a model says that a later load should look like."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError
from pandas_imbx._intake.classes import Classes, find_labels
from pandas_imbx._intake.forms import Form
from pandas_imbx._numerics import Array
from pandas_imbx._options import TABLE_ROLES
from pandas_imbx._profile.description import Description
from pandas_imbx._profile.profile import Profile
from pandas_imbx._profile.signals import Link, Signal
from pandas_imbx._report.result import Report
from pandas_imbx._sample.reading import Reading
from pandas_imbx._storage.result import from_dict
from pandas_imbx._storage.writing import as_stored

CLEAR_PVALUE = 1e-6


@dataclass(frozen=True)
class Baseline:
    profile: Profile | None  # The first release's reports have none.
    classes: pd.DataFrame | None
    options: dict[str, Any]
    report: Report | None = None
    model: Any = None

    @classmethod
    def of(cls, given: Any) -> "Baseline":
        given = from_dict(given) if isinstance(given, dict) else given
        if isinstance(given, Profile):
            return cls(given, given.classes, given.options)
        if isinstance(given, Report):
            return cls(given.profile, given.classes, given.options, report=given)
        if not hasattr(given, "_fitted"):
            raise ImbxError(
                "baseline must be a Profile, a Report, the dict of either, or a fitted "
                f"BlendClassifier, not {type(given).__name__}."
            )
        if given._fitted.watch is None:
            raise ImbxError(
                "This model was fitted by pandas-imbx 0.2.0, which kept no profile of its rows. "
                "Fit it again, or pass a profile of them as the baseline."
            )
        profile = given._fitted.watch.profile
        return cls(profile, None, profile.options, model=given)

    @property
    def columns(self) -> tuple[Description, ...]:
        return self.profile.columns if self.profile else ()

    @property
    def links(self) -> tuple[Link, ...]:
        return self.profile.links if self.profile else ()

    @property
    def signals(self) -> list[Signal] | None:
        return self.profile.signals if self.profile else None

    @property
    def rows_per_group(self) -> float:
        return self.profile.rows_per_group if self.profile else 1.0

    @property
    def tests(self) -> pd.DataFrame | None:
        return self.report.feature_tests if self.report else None

    def clear_features(self) -> list[Any]:
        """Those that told the classes apart."""
        names = [signal.feature for signal in self.signals or []]
        if self.tests is not None:
            names += self.tests.index[self.tests["pvalue"] < CLEAR_PVALUE].tolist()
        return list(dict.fromkeys(names))

    def known_features(self) -> list[Any]:
        """In a small load, one of many levels or values would look like an identifier."""
        valued = [column.name for column in self.columns if column.kind in ("numbers", "levels")]
        return [*self.clear_features(), *valued]

    def names(self) -> list[Any]:
        """Of all the columns that it knows."""
        roles = [self.options.get(role) for role in TABLE_ROLES]
        tested = [] if self.tests is None else self.tests.index.tolist()
        names = [*(column.name for column in self.columns), *tested, *roles]
        return [name for name in dict.fromkeys(names) if name is not None]

    def known_levels(self) -> dict[Any, list[str]]:
        """Of the columns that it read as levels or as text."""
        levels = {signal.feature: signal.levels for signal in self.signals or [] if signal.levels}
        return levels | {c.name: c.known for c in self.columns if c.kind in ("levels", "text")}

    def forms(self) -> dict[Any, Form | None]:
        """How a load's columns should be read, where it can be read in two ways."""
        forms: dict[Any, Form | None] = dict.fromkeys(self.known_levels())
        if self.tests is not None:
            kinds = self.tests["kind"][self.tests["pvalue"].notna()]
            forms |= {name: Form() if kind == "numeric" else None for name, kind in kinds.items()}
        forms |= {column.name: Form() for column in self.columns if column.kind == "numbers"}
        return forms | dict(self.profile.forms if self.profile else ())

    def codes_of(self, classes: Classes) -> Array:
        """For each class of a load, its position among the baseline's, or -1."""
        assert self.classes is not None
        return find_labels(classes.labels, self.classes.index.tolist())

    def has_labels_as(self, load: Reading) -> bool:
        return self.classes is not None and load.table.vectors.has_target

    def allowance(self, load: Reading) -> float:
        """The share of the rows whose values other class shares could have moved."""
        if self.classes is None or not self.has_labels_as(load):
            return 0.0
        counts = load.classes.counts
        before = np.append(self.classes["count"] / self.classes["count"].sum(), 0)
        return float(
            np.maximum(counts / counts.sum() - before[self.codes_of(load.classes)], 0).sum()
        )


def positions_by_name(load: Reading) -> dict[Any, int | None]:
    """By their stored names. None marks a column that this call leaves out or gives a role."""
    roles = [load.options()[role] for role in TABLE_ROLES]
    left_out = map(as_stored, [*load.table.source.candidates.excluded, *roles])
    used = {as_stored(name): position for position, name in enumerate(load.table.columns.names)}
    return dict.fromkeys(left_out) | used
