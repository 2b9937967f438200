"""How imbalanced is a classification table, and how good can a classifier get on it?

Importing the package registers ``df.imbx``. Start with ``df.imbx.report(target)``.
"""

from typing import TYPE_CHECKING

from pandas.api.extensions import register_dataframe_accessor as _register

from pandas_imbx import _lazy
from pandas_imbx._accessor import ImbxAccessor
from pandas_imbx._errors import ImbxError, ImbxWarning

if TYPE_CHECKING:
    from pandas_imbx._analyses.attainable import AttainableKappa
    from pandas_imbx._analyses.bound import KappaBound
    from pandas_imbx._analyses.check import CheckError, Failure
    from pandas_imbx._analyses.comparison import Comparison
    from pandas_imbx._analyses.report import Report
    from pandas_imbx._analyses.result import Interval
else:
    _HOMES = {
        "AttainableKappa": "attainable",
        "CheckError": "check",
        "Comparison": "comparison",
        "Failure": "check",
        "Interval": "result",
        "KappaBound": "bound",
        "Report": "report",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(getattr(_lazy, _HOMES[name]), name)

    def __dir__():
        return [*__all__, "__version__"]


__version__ = "0.1.0"
__all__ = [
    "AttainableKappa",
    "CheckError",
    "Comparison",
    "Failure",
    "ImbxAccessor",
    "ImbxError",
    "ImbxWarning",
    "Interval",
    "KappaBound",
    "Report",
]

_register("imbx")(ImbxAccessor)
