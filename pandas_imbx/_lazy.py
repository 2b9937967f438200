"""The machinery behind the calls, each name imported when it is first used.

Importing the package then costs little more than defining the accessor's signatures.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas_imbx._analyses import (
        attainable,
        bound,
        check,
        comparison,
        features,
        imbalance,
        report,
        result,
    )
    from pandas_imbx._display import plots
    from pandas_imbx._intake import roles, table
    from pandas_imbx._stats import balance
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        package = {
            "plots": "_display",
            "roles": "_intake",
            "table": "_intake",
            "balance": "_stats",
        }.get(name, "_analyses")
        return import_module(f"pandas_imbx.{package}.{name}")


__all__ = [
    "attainable",
    "balance",
    "bound",
    "check",
    "comparison",
    "features",
    "imbalance",
    "plots",
    "report",
    "result",
    "roles",
    "table",
]
