"""How imbalanced is a classification table, and how good can a classifier get on it?

Importing the package registers ``df.imbx``. Start with ``df.imbx.report(target)``.
"""

from typing import TYPE_CHECKING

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
from pandas_imbx._results.remedies import Remedies
from pandas_imbx._results.report import Report
from pandas_imbx._study import Study

if TYPE_CHECKING:
    from pandas_imbx._classifier import BlendClassifier

__version__ = "0.2.0"
__all__ = [
    "AttainableKappa",
    "BlendClassifier",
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
    "Remedies",
    "Report",
    "Study",
    "from_dict",
]

_register("imbx")(ImbxAccessor)


def __getattr__(name: str) -> "type[BlendClassifier]":
    """BlendClassifier needs scikit-learn, which takes a second to load, so it waits until named."""
    if name != "BlendClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pandas_imbx._classifier import BlendClassifier

    return BlendClassifier


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
