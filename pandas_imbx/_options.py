"""The defaults of the shared options, and their checks."""

import math
from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Final, TypedDict, TypeVar, get_args

import numpy as np

from pandas_imbx._errors import ImbxError, listing, quote
from pandas_imbx._typing import Estimators, Names, Seed, Vector

T = TypeVar("T")

DISTANCE: Final = "hellinger"
HOLM: Final = ("h", "holm")
K: Final = 1
LAM: Final = 1.0
MAX_ROWS: Final = 50_000
RNG: Final = 0
TOLERANCE: Final = 0.2
RAREST_SHARE: Final = 1e-6  # the end of the prevalence curve


def require_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> None:
    """Refuse anything but a number strictly between the ends, which rules out NaN too."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        wanted = "a finite number" if math.isinf(high) else f"between {low:g} and {high:g}"
        raise ImbxError(f"{name} must be {wanted}, not {quote(value)}.")


def require_count(name: str, value: Any, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ImbxError(f"{name} must be a whole number of at least {least}, not {quote(value)}.")


def require_choice(name: str, value: object, literal: object) -> None:
    choices = get_args(literal)
    if not isinstance(value, str) or value not in choices:
        valid = listing(choices, most=len(choices))
        raise ImbxError(f"{name} cannot be {quote(value)}; the choices are {valid}.")


def as_list(values: Any) -> list[Any]:
    """None is no value, and text is one."""
    if values is None:
        return []
    return (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )


def _is_correction(method: object) -> bool:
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
class Roles:
    """What a call says about the frame's columns."""

    target: Vector
    features: Names = None
    exclude: Names = None
    include: Names = None
    groups: Vector = None
    predicted: Vector = None
    probabilities: Any = None
    time: Vector = None
    by: Vector = None
    by_is_feature: bool = False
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
    """How features are tested."""

    alpha: float = 0.05
    correction: str | None = None
    skew_adjust: bool = False

    def __post_init__(self) -> None:
        require_number("alpha", self.alpha, 0, 1)
        if self.correction is not None and not _is_correction(self.correction):
            raise ImbxError(
                f"correction cannot be {quote(self.correction)}; use None or a method of "
                "statsmodels' multipletests, such as 'bonferroni', 'holm' or 'fdr_bh'."
            )

    @property
    def needs_skewness(self) -> bool:
        """Under a correction, skewness is needed to say whether the adjustment would matter."""
        return self.skew_adjust or self.correction is not None


@dataclass(frozen=True, kw_only=True)
class Neighbours:
    """How the divergences of kappa_bound are measured."""

    k: int = K
    max_features: int | None = None
    select: bool = True

    def __post_init__(self) -> None:
        require_count("k", self.k)
        if self.max_features is not None:
            require_count("max_features", self.max_features)
            if not self.select:
                raise ImbxError("max_features selects, so it needs select=True. Or use features=.")


@dataclass(frozen=True, kw_only=True)
class Estimation:
    """How kappa is estimated."""

    max_rows: int = MAX_ROWS
    confidence_level: float = 0.95
    rng: Seed = RNG
    progress: bool | None = None
    positive: Hashable = None
    learners: Estimators | None = None
    _entropy: int = field(init=False)

    def __post_init__(self) -> None:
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

    def with_learners(self, learners: Estimators | None) -> "Estimation":
        """``replace`` would draw a new seed."""
        changed = copy(self)
        object.__setattr__(changed, "learners", learners)
        return changed

    def stream(self, purpose: str) -> np.random.Generator:
        """A generator for one step, so that it draws the same numbers alone as in a report."""
        return np.random.default_rng([self._entropy, *purpose.encode()])


# A call takes a family of options as **options: Unpack[...], which editors and type checkers read.
# The classes above hold their defaults.
class WeightOptions(TypedDict, total=False):
    weights: Vector
    counts: Vector


class ColumnOptions(WeightOptions, total=False):
    features: Names
    exclude: Names
    include: Names


class SignificanceOptions(TypedDict, total=False):
    alpha: float
    correction: str | None
    skew_adjust: bool


class FeatureTestOptions(ColumnOptions, SignificanceOptions): ...


class KappaOptions(ColumnOptions, total=False):
    groups: Vector
    time: Vector
    max_rows: int
    confidence_level: float
    rng: Seed
    progress: bool | None
    learners: Estimators | None


class StudyOptions(KappaOptions, total=False):
    positive: Hashable


class ReportOptions(FeatureTestOptions, StudyOptions): ...


class CheckOptions(FeatureTestOptions, KappaOptions): ...


DEFAULTS: Final = {f.name: f.default for kind in (Roles, Testing, Estimation) for f in fields(kind)}


def pick(kind: type[T], options: Mapping[str, Any], **more: Any) -> T:
    """One of the classes above, from those of a call's options that belong to it."""
    own = {name: value for name, value in options.items() if name in kind.__annotations__}
    return kind(**own, **more)
