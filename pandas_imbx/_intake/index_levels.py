"""Lets a call name a level of the index wherever it can name a column, as ``groupby`` does.

Such a level is added to a view of the frame as a last column, so no other code need know of it.
In this file alone, a *level* is one of an index, as in pandas, and not a category's value.
"""

from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd

from pandas_imbx._options import ROLES, Roles


def as_names(value: Any) -> list[Hashable]:
    """Everything in an option's value that could be the name of a column or of a level.

    A tuple may be one name or several, so both it and its items are listed.
    """
    several = value if isinstance(value, list | tuple | set | frozenset | pd.Index) else []
    return [name for name in [value, *several] if isinstance(name, str | int | tuple)]


def level_names(frame: Any) -> list[Hashable]:
    """The names of a pandas or Dask frame's index levels, except those that a column has too."""
    names = frame.index.names if isinstance(frame, pd.DataFrame) else [frame.index.name]
    return [name for name in dict.fromkeys(names) if name is not None and name not in frame.columns]


def named_levels(frame: Any, roles: Roles) -> list[Hashable]:
    """The levels of the index that a call names, in any of its options."""
    levels = level_names(frame)
    if not levels:
        return []
    named: list[Hashable] = []
    for option in [*ROLES, "features", "include", "exclude"]:
        value = getattr(roles, option)
        # For a role that takes one vector, a list holds a value for each row, and no names.
        is_values = isinstance(value, list) and option in ROLES and not ROLES[option].takes_several
        named += [] if is_values else as_names(value)
    return [level for level in levels if level in named]


def with_levels(frame: Any, names: Iterable[Hashable]) -> Any:
    """The frame with a last column for each of these names that is a level. Its index stays."""
    levels = level_names(frame)
    levels = [name for name in names if name in levels] if levels else []
    if not levels:
        return frame
    if not isinstance(frame, pd.DataFrame):  # A Dask frame's index has one level.
        return frame.assign(**{str(levels[0]): frame.index})
    added = {name: frame.index.get_level_values(frame.index.names.index(name)) for name in levels}
    joined = pd.concat([frame, pd.DataFrame(added, frame.index)], axis=1)
    joined.attrs = frame.attrs
    return joined
