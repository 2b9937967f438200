"""The design matrix: encoded columns, and the features that each is made from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from pandas_imbx._typing import Array

_MOST_SOURCES = 3

#: A plain column encodes one feature without a label, and a count is the size of a row's level.
Kind = Literal["plain", "count", "codes", "pair", "difference", "quotient", "product", "text"]


class Views(NamedTuple):
    """One encoded column in two forms, both centred and of about unit spread."""

    score: Array  # normal scores, which only know the order of the values
    value: Array  # the values with their tails pulled in, which keep distances and linearity


class Column(NamedTuple):
    views: Views
    features: tuple[int, ...]
    kind: Kind


@dataclass(frozen=True)
class Design:
    """``scores`` and ``values`` are float32 (rows, columns), stored by column."""

    scores: Array
    values: Array
    sources: Array  # (columns, 3): the features that each is made from, repeated to fill
    kinds: Array

    @classmethod
    def of(cls, columns: Sequence[Column], n_rows: int) -> "Design":
        shape = (len(columns), n_rows)
        sources = [(column.features * _MOST_SOURCES)[:_MOST_SOURCES] for column in columns]
        return cls(
            np.array([column.views.score for column in columns], np.float32).reshape(shape).T,
            np.array([column.views.value for column in columns], np.float32).reshape(shape).T,
            np.array(sources, np.intp).reshape(-1, _MOST_SOURCES),
            np.array([column.kind for column in columns], object),
        )

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def owner(self) -> Array:
        """The first feature that each column is made from."""
        return self.sources[:, 0]

    def take(self, rows: Array) -> "Design":
        scores, values = (view.T.take(rows, axis=1).T for view in (self.scores, self.values))
        return replace(self, scores=scores, values=values)

    def select(self, columns: Array) -> "Design":
        scores, values = self.scores[:, columns], self.values[:, columns]
        return Design(scores, values, self.sources[columns], self.kinds[columns])

    def extended(self, columns: Sequence[Column]) -> "Design":
        if not columns:
            return self
        more = Design.of(columns, len(self))
        return Design(
            np.vstack([self.scores.T, more.scores.T]).T,
            np.vstack([self.values.T, more.values.T]).T,
            np.vstack([self.sources, more.sources]),
            np.concatenate([self.kinds, more.kinds]),
        )


def block(view: Array, rows: Array | None, columns: Array) -> Array:
    """Some rows, or all, of some columns. A view is stored by column: this order copies least."""
    chosen = view.T[columns]
    return np.asarray((chosen if rows is None else chosen.take(rows, axis=1)).T)
