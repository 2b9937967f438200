"""The machinery behind the calls, each module imported when it is first used.

Importing the package then costs little more than defining the accessor's signatures.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas_imbx._analyses import attainable as attainable
    from pandas_imbx._analyses import bound as bound
    from pandas_imbx._analyses import check as check
    from pandas_imbx._analyses import comparison as comparison
    from pandas_imbx._analyses import features as features
    from pandas_imbx._analyses import imbalance as imbalance
    from pandas_imbx._analyses import report as report
    from pandas_imbx._analyses import result as result
    from pandas_imbx._display import plots as plots
    from pandas_imbx._intake import roles as roles
    from pandas_imbx._intake import table as table
    from pandas_imbx._stats import balance as balance
    from pandas_imbx._stats import corrections as corrections
else:
    _PACKAGES = {
        "plots": "_display",
        "roles": "_intake",
        "table": "_intake",
        "balance": "_stats",
        "corrections": "_stats",
    }

    def __getattr__(name):
        try:
            return import_module(f"pandas_imbx.{_PACKAGES.get(name, '_analyses')}.{name}")
        except ModuleNotFoundError as error:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}") from error
