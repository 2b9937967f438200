"""The options that calls share: the type, default and check of each.

A public call takes a *family* of options as ``**options``, which is one of the TypedDicts below.
``with_shared_options`` spells the family out in its signature. ``pick`` then sorts what was passed
into ``Roles``, ``Testing`` and ``Estimation``, which hold the defaults and check the values.

A *vector* is an argument with a value for each row, such as the target or the weights. Its *role*
is the name of the option that it was passed as.
"""

import inspect
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import wraps
from numbers import Integral, Real
from typing import Any, Final, Literal, TypeAlias, TypedDict, TypeVar, cast, get_args

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError, listing, quote, warn
from pandas_imbx._numerics import Array

#: A column label, a Series aligned on the index, a value for each row, or a function of the frame.
Vector: TypeAlias = "Hashable | pd.Series | Array | Sequence[Any] | Callable[..., Any]"
#: A vector for the positive class, or a column for each class.
Probabilities: TypeAlias = "Vector | pd.DataFrame"
#: One column label or several.
Names: TypeAlias = Hashable | Iterable[Hashable] | None
#: What ``adjust_for`` takes: one vector or several.
Covariates: TypeAlias = "Vector | Iterable[Vector]"
#: What ``rng`` takes. None gives other draws in each call.
Seed: TypeAlias = "int | np.random.Generator | None"

#: How the imbalance degree compares class shares with equal shares.
Distance: TypeAlias = Literal[
    "euclidean", "chebyshev", "kl", "hellinger", "total_variation", "chi_square"
]
#: Which features the adjusted ratio counts.
Count: TypeAlias = Literal["discriminative", "all"]
#: What ``check`` does about a broken limit.
OnFail: TypeAlias = Literal["raise", "warn"]
#: The kinds of reason why an estimate may not hold, which ``check`` can forbid.
DoubtKind: TypeAlias = Literal["order", "subjects", "copies", "leak", "unused"]
#: The rows of ``AttainableKappa.scores``.
Score: TypeAlias = Literal[
    "kappa",
    "mcc",
    "f1",
    "balanced_accuracy",
    "roc_auc",
    "average_precision",
    "log_loss",
    "quadratic_kappa",
]
#: Which classes gain rows along a learning curve.
Grow: TypeAlias = Literal["all", "rare"]
#: What a call may ask for as ``split``.
SplitOption: TypeAlias = Literal["auto", "random"]
#: How the rows were split in the end, as a result records it.
SplitKind: TypeAlias = Literal["random", "groups", "time", "train"]
#: The user's own scikit-learn classifiers, by name.
Estimators: TypeAlias = Mapping[Hashable, Any]

T = TypeVar("T")

# The defaults of the options of these names. Where no source is given, they are judgements.
DISTANCE: Final = "hellinger"  # of the imbalance degree
LAM: Final = 1.0  # the weight of the credit for features, as in Zhu, Guo and Xue (2020)
MAX_ROWS: Final = 50_000  # A larger table is sampled.
CONFIDENCE_LEVEL: Final = 0.95  # the usual level of an interval
RNG: Final = 0  # a fixed seed, so that results repeat
SPLIT: Final = "auto"  # Groups or a time are sought if the call names none.
TOLERANCE: Final = 0.2  # the change that ``check`` allows, as a share of a value or of the rows

HOLM: Final = ("h", "holm")  # statsmodels' names for Holm's correction, which we compute ourselves
RAREST_SHARE: Final = 1e-6  # the lowest prevalence that may be asked about; a judgement


def require_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> None:
    """Refuse anything but a number strictly between the ends, which rules out NaN too."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        wanted = "a finite number" if math.isinf(high) else f"between {low:g} and {high:g}"
        raise ImbxError(f"{name} must be {wanted}, not {quote(value)}.")


def require_count(name: str, value: Any, least: int = 1) -> None:
    """Refuse anything but a whole number of at least ``least``. ``name`` is the option's."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ImbxError(f"{name} must be a whole number of at least {least}, not {quote(value)}.")


def require_choice(name: str, value: object, literal: object) -> None:
    """Refuse anything but one of the strings of a ``Literal`` type, and list those."""
    choices = get_args(literal)
    if not isinstance(value, str) or value not in choices:
        valid = listing(choices, most=len(choices))
        raise ImbxError(f"{name} cannot be {quote(value)}; the choices are {valid}.")


def as_list(values: Any) -> list[Any]:
    """An option that takes one value or several, as a list. None is no value, and text is one."""
    if values is None:
        return []
    return (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )


def cloned(estimators: Any, option: str) -> dict[Hashable, Any]:
    """Unfitted copies of the user's estimators by name, after checking that each can classify.

    The user's objects are then never changed, and cannot change ours. ``option`` is the name of the
    argument, for an error.
    """
    if not isinstance(estimators, Mapping):
        raise ImbxError(
            f"{option} must map names to estimators, as {{'forest': RandomForestClassifier()}} "
            f"does, and not be a {type(estimators).__name__}."
        )
    copies = {}
    for name, estimator in estimators.items():
        problem = f"{quote(name)} is no scikit-learn classifier"
        try:
            copies[name] = _ready_to_refit(name, estimator)
        except (TypeError, RuntimeError, AttributeError) as error:
            raise ImbxError(f"{problem}: {error}") from error
        can_score = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        if not (hasattr(estimator, "fit") and can_score):
            raise ImbxError(f"{problem}: it needs fit, and predict_proba or decision_function.")
    return copies


def _ready_to_refit(name: Hashable, estimator: Any) -> Any:
    """A copy that learns only from the rows that it is given, and has a score for each class."""
    from sklearn.base import clone

    if _is_frozen(estimator):
        warn(
            f"{quote(name)} holds a FrozenEstimator, which may have seen the rows that it would be "
            "scored on. It is fitted afresh on each split. To score a model as it stands, pass its "
            "predictions for new rows to compare."
        )
        return _ready_to_refit(name, estimator.estimator)
    copy = clone(estimator)
    for parameter, value in copy.get_params().items():
        if _is_frozen(value):
            copy.set_params(**{parameter: _ready_to_refit(name, value)})
        elif parameter.endswith("decision_function_shape"):  # An SVC can score pairs of classes.
            copy.set_params(**{parameter: "ovr"})
    return copy


def _is_frozen(estimator: Any) -> bool:
    """Whether it is a FrozenEstimator. The test is by name, since scikit-learn 1.6 added it."""
    return any(kind.__name__ == "FrozenEstimator" for kind in type(estimator).__mro__)


def _is_correction(method: object) -> bool:
    """Whether statsmodels' ``multipletests`` knows this method, which a trial call shows."""
    from statsmodels.stats.multitest import multipletests

    if not isinstance(method, str):
        return False
    if method.lower() in HOLM:
        return True
    try:
        multipletests([0.1, 0.5], method=method)
    except ValueError:
        return False
    return True


@dataclass(frozen=True, kw_only=True)
class Role:
    """How the package treats a column that is given as something other than a feature."""

    #: It describes the table, and not one call. So a study copies it, a result records its name,
    #: and a training frame needs it too.
    is_of_table: bool = False
    is_output: bool = False  # It is an output of the user's model.
    takes_several: bool = False  # It may be a list of vectors.
    #: Where a column that holds the same values is looked for, to be left out. On Dask that costs
    #: one more read.
    seeks_equals: Literal["never", "in memory", "always"] = "never"
    #: A Series that has a column's name was made from that column, which is left out.
    claims_namesake: bool = False


#: Each option that takes a vector, by name.
ROLES: Final = {
    "target": Role(is_of_table=True),
    "groups": Role(is_of_table=True, seeks_equals="always"),
    "predicted": Role(is_output=True, seeks_equals="always"),
    "time": Role(is_of_table=True, seeks_equals="always", claims_namesake=True),
    "weights": Role(is_of_table=True, seeks_equals="in memory", claims_namesake=True),
    "counts": Role(is_of_table=True, seeks_equals="in memory", claims_namesake=True),
    "probabilities": Role(is_output=True, takes_several=True, seeks_equals="always"),
    "by": Role(takes_several=True),
    "adjust_for": Role(takes_several=True, seeks_equals="always"),
}
#: The names of the roles that describe the table.
TABLE_ROLES: Final = [name for name, role in ROLES.items() if role.is_of_table]


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What a call says about the frame's columns, as it was passed.

    The fields without a comment are the public options of the same names.
    """

    target: Vector
    features: Names = None
    exclude: Names = None
    include: Names = None
    groups: Vector = None
    predicted: Vector = None
    probabilities: Any = None
    time: Vector = None
    by: Vector = None
    adjust_for: Covariates = None
    #: The last columns, which stand for levels of the index. They are features only if named so.
    levels: tuple[Hashable, ...] = ()
    by_is_feature: bool = False  # A column that ``by`` names stays a feature.
    watches_all: bool = False  # The call looks at every column, so it skips none.
    needs_target: bool = True  # If not, a target of None means that the call has no labels.
    weights: Vector = None
    counts: Vector = None

    def __post_init__(self) -> None:
        if self.weights is not None and self.counts is not None:
            raise ImbxError(
                "weights and counts cannot both be given. Use counts if a row stands for several "
                "cases that were seen, and weights if it is one case that stands for others."
            )


@dataclass(frozen=True, kw_only=True)
class Testing:
    """The options that say how features are tested, checked. ``adjusted_ir`` describes them."""

    alpha: float = 0.05
    correction: str | None = None
    skew_adjust: bool = True

    def __post_init__(self) -> None:
        require_number("alpha", self.alpha, 0, 1)
        if self.correction is not None and not _is_correction(self.correction):
            raise ImbxError(
                f"correction cannot be {quote(self.correction)}; use None or a method of "
                "statsmodels' multipletests, such as 'bonferroni', 'holm' or 'fdr_bh'."
            )


@dataclass(frozen=True, kw_only=True)
class Neighbours:
    """The options of ``kappa_bound`` that say how its divergences are measured, checked."""

    k: int | None = None
    max_features: int | None = None
    select: bool = True

    def __post_init__(self) -> None:
        if self.k is not None:
            require_count("k", self.k)
        if self.max_features is not None:
            require_count("max_features", self.max_features)
            if not self.select:
                raise ImbxError("max_features selects, so it needs select=True. Or use features=.")


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimation:
    """The options that say how kappa is estimated, checked. ``kappa_bound`` describes them."""

    max_rows: int = MAX_ROWS
    confidence_level: float = CONFIDENCE_LEVEL
    rng: Seed = RNG
    progress: bool | None = None
    positive: Hashable = None
    learners: Estimators | None = None
    split: SplitOption = SPLIT
    #: Copies of ``learners``, which later changes to those cannot reach.
    own_learners: dict[Hashable, Any] = field(init=False)
    #: One draw from ``rng``, which seeds every stream. The user's generator is not used again.
    _entropy: int = field(init=False)

    def __post_init__(self) -> None:
        require_choice("split", self.split, SplitOption)
        require_count("max_rows", self.max_rows, least=10)
        require_number("confidence_level", self.confidence_level, 0, 1)
        try:
            entropy = np.random.default_rng(self.rng).integers(2**63)
        except (TypeError, ValueError) as error:
            raise ImbxError(
                f"rng must be a non-negative integer, a numpy Generator or None, "
                f"not {quote(self.rng)}."
            ) from error
        object.__setattr__(self, "_entropy", int(entropy))
        own_learners = {} if self.learners is None else cloned(self.learners, "learners")
        object.__setattr__(self, "own_learners", own_learners)

    def stream(self, purpose: str) -> np.random.Generator:
        """A fresh generator for one step, seeded by the call's ``rng`` and the step's name.

        So a step draws the same numbers whatever ran before it, alone as in a report.
        """
        return np.random.default_rng([self._entropy, *purpose.encode()])


# A call takes a family of options as **options: Unpack[...], which editors and type checkers read.
# The dataclasses above hold their defaults.
class WeightOptions(TypedDict, total=False):
    """The options that say what a row stands for. Every call on a frame takes them."""

    weights: Vector
    counts: Vector


class ColumnOptions(WeightOptions, total=False):
    """Adds the options that choose the features."""

    features: Names
    exclude: Names
    include: Names


class SignificanceOptions(TypedDict, total=False):
    """The options that say how features are tested, which ``Study.report`` takes alone."""

    alpha: float
    correction: str | None
    skew_adjust: bool
    adjust_for: Covariates


class ProfileOptions(ColumnOptions, total=False):
    """The options of ``profile``, which adds the subjects."""

    groups: Vector


class RowOptions(ProfileOptions, total=False):
    """Adds the other options that say which rows belong together."""

    time: Vector
    split: SplitOption


class FeatureTestOptions(RowOptions, SignificanceOptions):
    """The options of the calls that test features."""


class KappaOptions(RowOptions, total=False):
    """The options of the kappa estimates that need no positive class."""

    max_rows: int
    confidence_level: float
    rng: Seed
    progress: bool | None
    learners: Estimators | None


class StudyOptions(KappaOptions, total=False):
    """The options of a study, and of the estimates that need a positive class."""

    positive: Hashable


class ReportOptions(FeatureTestOptions, StudyOptions):
    """The options of ``report``, which both tests features and estimates kappa."""


class CheckOptions(FeatureTestOptions, KappaOptions):
    """The options of ``check``: those of ``report``, without ``positive``."""


#: The default of each shared option, by name.
DEFAULTS: Final = {f.name: f.default for kind in (Roles, Testing, Estimation) for f in fields(kind)}


def pick(kind: type[T], options: Mapping[str, Any], **more: Any) -> T:
    """An instance of the dataclass ``kind``, from those of a call's options that are its fields.

    ``more`` gives further fields, such as the target.
    """
    belonging = {name: value for name, value in options.items() if name in kind.__annotations__}
    return kind(**belonging, **more)


F = TypeVar("F", bound=Callable[..., Any])


def with_shared_options(method: F) -> F:
    """Decorates a method whose last parameter is ``**options: Unpack[SomeOptions]``.

    ``help`` and the reference then show each option with its default, and any other keyword raises
    the TypeError that Python would.
    """
    signature = _spelt_out(inspect.signature(method))

    @wraps(method)
    def checked(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True  # pytest then leaves this wrapper out of a traceback.
        for name in kwargs:
            if name not in signature.parameters:
                raise TypeError(f"{method.__name__}() got an unexpected keyword argument {name!r}")
        return method(*args, **kwargs)

    checked.__signature__ = signature  # type: ignore[attr-defined]
    return cast(F, checked)


def _spelt_out(signature: inspect.Signature) -> inspect.Signature:
    """The signature with a keyword-only parameter for each option, in place of ``**options``."""
    *named, last = signature.parameters.values()
    (family,) = get_args(last.annotation)
    for name, annotation in family.__annotations__.items():
        # A TypedDict wraps an alias that is written as text in a ForwardRef. Show the text.
        annotation = getattr(annotation, "__forward_arg__", annotation)
        named.append(
            inspect.Parameter(
                name, last.KEYWORD_ONLY, default=DEFAULTS[name], annotation=annotation
            )
        )
    return signature.replace(parameters=named)
