"""How imbalanced is a classification table, and how good can a classifier get on it?

Importing the package registers ``df.imbx``. Start with ``df.imbx.report(target)``.
"""

from typing import TYPE_CHECKING

from pandas.api.extensions import register_dataframe_accessor as _register

from pandas_imbx import _compat  # noqa: F401  (it lets old pickles open)
from pandas_imbx._accessor import ImbxAccessor
from pandas_imbx._advice.learning_curve import LearningCurve
from pandas_imbx._attainable.result import AttainableKappa
from pandas_imbx._check.changes import CheckError, Failure
from pandas_imbx._compare.remedies import Remedies
from pandas_imbx._compare.result import Comparison
from pandas_imbx._errors import ImbxError, ImbxWarning
from pandas_imbx._limit.bound import KappaBound
from pandas_imbx._model import load_model
from pandas_imbx._profile.profile import Profile
from pandas_imbx._report.result import Report
from pandas_imbx._storage.result import Doubt, Interval, from_dict
from pandas_imbx._study import Study

if TYPE_CHECKING:
    from pandas_imbx._model.classifier import BlendClassifier

__version__ = "0.5.0"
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
    "Profile",
    "Remedies",
    "Report",
    "Study",
    "from_dict",
    "load_model",
]

_register("imbx")(ImbxAccessor)


def __getattr__(name: str) -> "type[BlendClassifier]":
    """BlendClassifier needs scikit-learn, which takes a second to load, so it waits until named."""
    if name != "BlendClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pandas_imbx._model.classifier import BlendClassifier

    return BlendClassifier


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
