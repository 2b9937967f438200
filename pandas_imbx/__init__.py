"""How imbalanced is a classification table, and how good can a classifier get on it?

Importing the package registers ``df.imbx``. Start with ``df.imbx.report(target)``.
"""

from pandas.api.extensions import register_dataframe_accessor as _register

from pandas_imbx._accessor import ImbxAccessor
from pandas_imbx._errors import ImbxError, ImbxWarning
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.base import Doubt, Interval
from pandas_imbx._results.bound import KappaBound
from pandas_imbx._results.comparison import Comparison
from pandas_imbx._results.failure import CheckError, Failure
from pandas_imbx._results.learning_curve import LearningCurve
from pandas_imbx._results.loading import from_dict
from pandas_imbx._results.report import Report

__version__ = "0.1.0"
__all__ = [
    "AttainableKappa",
    "CheckError",
    "Comparison",
    "Doubt",
    "Failure",
    "ImbxAccessor",
    "ImbxError",
    "ImbxWarning",
    "Interval",
    "KappaBound",
    "LearningCurve",
    "Report",
    "from_dict",
]

_register("imbx")(ImbxAccessor)
