"""A level of the index can be named wherever a column can, as in ``groupby``.

Such a level is added to a view of the frame as a last column, so no other code need know of it.
"""

from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd

from pandas_imbx._options import ROLES, Roles


def as_names(value: Any) -> list[Hashable]:
    """The names that an option may hold. A tuple may be one name, or several."""
    several = value if isinstance(value, list | tuple | set | frozenset | pd.Index) else []
    return [name for name in [value, *several] if isinstance(name, str | int | tuple)]


def level_names(frame: Any) -> list[Hashable]:
    """Those of a pandas or Dask frame's index that are not also the names of columns."""
    names = frame.index.names if isinstance(frame, pd.DataFrame) else [frame.index.name]
    return [name for name in dict.fromkeys(names) if name is not None and name not in frame.columns]


def named_levels(frame: Any, roles: Roles) -> list[Hashable]:
    """The levels that a call names, in any of its options."""
    levels = level_names(frame)
    if not levels:
        return []
    named: list[Hashable] = []
    for option in [*ROLES, "features", "include", "exclude"]:
        value = getattr(roles, option)
        is_values = isinstance(value, list) and option in ROLES and not ROLES[option].takes_several
        named += [] if is_values else as_names(value)
    return [level for level in levels if level in named]


def with_levels(frame: Any, names: Iterable[Hashable]) -> Any:
    """The frame with those of these names that are levels as columns too. Its index stays."""
    levels = level_names(frame)
    levels = [name for name in names if name in levels] if levels else []
    if not levels:
        return frame
    if not isinstance(frame, pd.DataFrame):
        return frame.assign(**{str(levels[0]): frame.index})
    added = {name: frame.index.get_level_values(frame.index.names.index(name)) for name in levels}
    joined = pd.concat([frame, pd.DataFrame(added, frame.index)], axis=1)
    joined.attrs = frame.attrs
    return joined
