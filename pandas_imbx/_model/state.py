"""The stored form of a fitted model: JSON that names each component, and a list of arrays.

A *component* is one object of the model, such as an encoder or a learner; in the JSON its name
stands under the key "part". ``_COMPONENTS`` is the format. It names no module, so classes may move,
and only what it lists is ever built, so a file can run no code. ``Writer`` and ``Parser`` convert
to and from this form, and ``_storage/archive.py`` packs it.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from pandas_imbx._encoding.design_matrix import (
    CalendarPart,
    ColumnEncoder,
    IndicatorEncoder,
    NumberEncoder,
)
from pandas_imbx._encoding.levels import CalendarEncoder, CountEncoder, TargetEncoder
from pandas_imbx._encoding.screening import Screen
from pandas_imbx._encoding.search import Encoder, FeatureSearch, ProductEncoder, RelationEncoder
from pandas_imbx._encoding.words import TextEncoder
from pandas_imbx._errors import listing
from pandas_imbx._intake.cells import TOKEN, Hashing
from pandas_imbx._intake.column import LevelColumn, NumberColumn, TextColumn
from pandas_imbx._intake.forms import Form, FormDtype
from pandas_imbx._intake.times import Clock
from pandas_imbx._learners.blend import Blend
from pandas_imbx._learners.estimators import OwnEstimator
from pandas_imbx._learners.fitting import Learner, Pipeline
from pandas_imbx._learners.forest import Forest
from pandas_imbx._learners.naive import NaiveBayes, Shifts, Spreads
from pandas_imbx._learners.regressions import KernelRidge, Logistic, RankLogistic, ScreenedLogistic
from pandas_imbx._learners.trees import BoostedTrees, ExtraTrees
from pandas_imbx._model.new_rows import FeatureReader
from pandas_imbx._model.performance import Promise
from pandas_imbx._model.watch import Watch
from pandas_imbx._numerics import Array, Linear
from pandas_imbx._profile.profile import Profile
from pandas_imbx._sample.raw import RawReader
from pandas_imbx._storage import readers as read
from pandas_imbx._storage.readers import Reader
from pandas_imbx._storage.result import from_dict
from pandas_imbx._storage.upgrades import upgraded_part
from pandas_imbx._storage.writing import Foreign, as_storable, rebuild, spell


@dataclass(frozen=True)
class Fitted:
    """All that a model has learned, except its threshold.

    A class's *code* is its column in the pipeline's probabilities. The codes need not follow the
    sorted order in which scikit-learn lists the classes.
    """

    reader: FeatureReader  # from a frame to the features
    raw_reader: RawReader | None  # from a frame to what the user's own learners take, if it has any
    pipeline: Pipeline  # from the features to probabilities
    watch: Watch | None  # A model of release 0.2.0 has none.
    classes: Array  # (classes,): the labels, sorted
    codes: Array  # (classes,): the code of each of those labels
    positive: int | None  # as a code; None among more than two classes
    offsets: Array  # (classes,) by code: taken from the probabilities, among more than two classes
    names: list[Any]  # of the columns that ``fit`` was given, or that a study's model needs
    by_position: bool  # ``fit`` was given no pandas frame, so ``predict`` takes arrays too.


class _Shaped(NamedTuple):
    """What an array must be like. Axes of one name must be equally long within a component."""

    kinds: str  # NumPy's ``dtype.kind``: "f" for finite floats, "i" for integers from 0
    axes: str  # a name for each axis, with spaces between them


def _floats(axes: str) -> _Shaped:
    """An array of finite floats with these axes."""
    return _Shaped("f", axes)


def _positions(axes: str) -> _Shaped:
    """An array of non-negative integers with these axes."""
    return _Shaped("i", axes)


def _instance(*kinds: type) -> Reader:
    return read.of_type(*kinds)


def _list_of(*kinds: type) -> Reader:
    return read.each(read.of_type(*kinds), list)


def _anything(value: Any) -> Any:
    return value


def _or_none(reader: Reader) -> Reader:
    return read.optional(None, reader)


# A Reader returns a parsed value if it is of the right kind, and otherwise raises an error.
_flag = read.of_type(bool)
_keys = _instance(pd.Index)  # the hashes by which an encoder knows its levels
_labels = read.each(read.label, list)
_finite = read.checked(read.number, math.isfinite, "it is not finite")
_positive = read.checked(_finite, lambda number: number > 0, "it is not above 0")
# The positions of one feature or more.
_features = read.checked(lambda value: read.each(read.count)(list(value)), len, "it is empty")
# The encoders that the search for derived columns may add.
_DERIVED = (
    TargetEncoder,
    CountEncoder,
    TextEncoder,
    RelationEncoder,
    ProductEncoder,
    CalendarEncoder,
)
# The attributes that the linear learners share.
_LINEAR = {"name": read.text, "columns_": _positions("columns"), "model_": _instance(Linear)}

# By its name in a file, each component's class, and a Reader or a _Shaped for each of its stored
# attributes. A change here needs a new FORMAT in _storage/archive.py.
_COMPONENTS: dict[str, tuple[type, dict[str, Any]]] = {
    "model": (
        Fitted,
        {
            "reader": _instance(FeatureReader),
            "raw_reader": _or_none(_instance(RawReader)),
            "pipeline": _instance(Pipeline),
            "watch": _or_none(_instance(Watch)),
            "classes": _instance(np.ndarray),
            "codes": _positions("classes"),
            "positive": _or_none(read.count),
            "offsets": _floats("classes"),
            "names": _labels,
            "by_position": _flag,
        },
    ),
    "reader": (FeatureReader, {"columns": _list_of(NumberColumn, LevelColumn, TextColumn)}),
    "number reader": (
        NumberColumn,
        {
            "name": read.label,
            "origin": read.of_type(int),
            "time_scale": _or_none(read.text),
            "has_zone": _or_none(_flag),
            "form": _or_none(_instance(Form)),
        },
    ),
    "form": (
        Form,
        {
            "dtype": read.one_of(FormDtype),
            "pattern": read.text,
            "unit": read.text,
            "missing": lambda cells: read.each(read.text)(list(cells)),
            "codes": lambda codes: read.each(_finite)(list(codes)),
            "last_year": read.count,
        },
    ),
    "level reader": (
        LevelColumn,
        {
            "name": read.label,
            "levels": _labels,
            "is_ordered": _flag,
            "had_blanks": _flag,
            "merges_spellings": _flag,
        },
    ),
    "text reader": (TextColumn, {"name": read.label, "hashing": _instance(Hashing)}),
    "hashing": (
        Hashing,
        {
            # A regular expression from a stranger's file could hang, so only ours are taken.
            # Those of earlier releases must stay in this list.
            "pattern": read.checked(read.text, [TOKEN].__contains__, "its pattern is unknown"),
            "most_characters": read.count,
            "most_words": read.between(1, 5, read.count),
            "n_terms": read.between(1, 2**24, read.count),
            "composes": _flag,
        },
    ),
    "raw reader": (
        RawReader,
        {
            "empty": _instance(pd.DataFrame),
            "known": _instance(dict),
            "parsers": _list_of(NumberColumn),
        },
    ),
    "watch": (
        Watch,
        {
            "profile": _instance(Profile),
            "mattering": _positions("features"),
            "threshold": _or_none(_finite),
            "predicted": _floats("classes"),
            "n_scored": _positive,
            "promise": _or_none(_instance(Promise)),
        },
    ),
    "promise": (
        Promise,
        {
            "matrix": _floats("classes classes"),
            "n_scored": _positive,
            "features": _positions("indicators"),
            "values": _floats("indicators"),
            "means": _floats("indicators classes"),
            "class_sizes": _floats("classes"),
        },
    ),
    "pipeline": (
        Pipeline,
        {
            "encoder": _instance(Encoder),
            "learners": _list_of(Learner),
            "blend": _instance(Blend),
            "own": _list_of(OwnEstimator),
        },
    ),
    "blend": (Blend, {"weights_": _floats("learners"), "intercepts_": _floats("classes")}),
    "encoder": (
        Encoder,
        {"columns_": _instance(ColumnEncoder), "search_": _instance(FeatureSearch)},
    ),
    "plain columns": (ColumnEncoder, {"encoders_": _list_of(NumberEncoder, IndicatorEncoder)}),
    "derived columns": (FeatureSearch, {"encoders_": _list_of(*_DERIVED)}),
    "numbers": (
        NumberEncoder,
        {
            "share_present_": read.share,
            "varies_": _flag,
            "knots_": _floats("knots"),
            "scores_": _floats("knots"),
            **dict.fromkeys(["middle_", "mean_"], _finite),
            **dict.fromkeys(["scale_", "spread_", "tail_start", "tail_end"], _positive),
        },
    ),
    "indicators": (IndicatorEncoder, {"levels_": _floats("levels"), "shares_": _floats("levels")}),
    "class shares": (
        TargetEncoder,
        {"features": _features, "levels_": _keys, "log_odds_": _floats("folds levels classes")},
    ),
    "level sizes": (
        CountEncoder,
        {
            "feature": read.count,
            "levels_": _keys,
            "sizes_": _positions("levels"),
            "numbers_": _instance(NumberEncoder),
        },
    ),
    "words": (
        TextEncoder,
        {
            "feature": read.count,
            "terms_": _positions("terms"),
            "idf_": _floats("terms"),
            "coefficients_": _floats("folds terms classes"),
            "means_": _floats("folds classes"),
        },
    ),
    "relation": (
        RelationEncoder,
        {
            "features": _features,
            "kind": read.one_of(Literal["difference", "quotient"]),
            "numbers_": _instance(NumberEncoder),
        },
    ),
    "product": (
        ProductEncoder,
        {"columns": _positions("columns"), "numbers_": _instance(NumberEncoder)},
    ),
    "calendar": (
        CalendarEncoder,
        {
            "feature": read.count,
            "clock": _instance(Clock),
            "cycle": read.one_of(CalendarPart),
            "shares_": _instance(TargetEncoder),
        },
    ),
    "clock": (Clock, {"origin": read.of_type(int), "unit": read.text, "zone": _or_none(read.text)}),
    "linear": (
        Linear,
        {"coefficients": _floats("columns classes"), "intercepts": _floats("classes")},
    ),
    "screen": (
        Screen,
        {name: _positions(name) for name in ["ranking", "relevant", "shifted", "curved"]}
        | {"pairs": _positions("pairs sides")},
    ),
    "forest": (
        Forest,
        {
            "roots": _positions("trees"),
            "children": _positions("nodes sides"),
            "columns": _positions("nodes"),
            "thresholds": _floats("nodes"),
            "values": _floats("nodes outputs"),
        },
    ),
    "logistic": (Logistic, _LINEAR),
    "rank logistic": (RankLogistic, _LINEAR),
    "class means": (Shifts, _LINEAR),
    "class spreads": (Spreads, _LINEAR),
    "screened logistic": (
        ScreenedLogistic,
        {
            "name": read.text,
            "screen_": _instance(Screen),
            "others_": _positions("columns"),
            "model_": _instance(Linear),
        },
    ),
    "naive Bayes": (
        NaiveBayes,
        {
            "name": read.text,
            "columns_": _positions("columns"),
            "log_densities_": _floats("columns bins classes"),
            **dict.fromkeys(["bins_per_unit", "furthest_score"], read.count),
        },
    ),
    "kernel": (
        KernelRidge,
        {
            "name": read.text,
            "columns_": _positions("columns"),
            "landmarks_": _floats("landmarks columns"),
            "gamma_": _positive,
            "coefficients_": _floats("landmarks classes"),
        },
    ),
    "extra trees": (
        ExtraTrees,
        {
            "name": read.text,
            "columns_": _positions("columns"),
            "forest_": _instance(Forest),
            "shares_": _floats("classes"),
            "floors_": _floats("classes"),
        },
    ),
    "boosted trees": (
        BoostedTrees,
        {
            "name": read.text,
            "columns_": _positions("columns"),
            "forests_": _list_of(Forest),
            "offsets_": _floats("classes"),
            "bins_per_unit": read.count,
        },
    ),
    "own learner": (
        OwnEstimator,
        {
            **dict.fromkeys(["name", "fitted_", "labels_", "shares_"], _anything),
            "sorted_codes_": _positions("classes"),
        },
    ),
}
_NAME_OF = {kind: name for name, (kind, _) in _COMPONENTS.items()}  # by class


def _stored_name(kind: type, attribute: str) -> str:
    """The key under which a file holds an attribute of this class.

    Keys have no trailing underscore, and the ``columns`` of a FeatureReader are its "readers".
    """
    return "readers" if kind is FeatureReader else attribute.rstrip("_")


@dataclass
class Writer:
    """Turns a model's values into JSON, and gathers what that refers to by number."""

    arrays: list[Array] = field(default_factory=list)  # each to be stored as a .npy file
    objects: list[Any] = field(default_factory=list)  # those that only a pickle can hold

    def write(self, value: Any) -> Any:
        """The value as strict JSON, which ``Parser.parse`` turns back.

        Plain values and lists stand as they are. Anything else becomes a dict whose first key says
        what it is, such as ``{"array": 3}`` for the fourth of ``arrays``.
        """
        if isinstance(value, np.number | np.bool_ | np.str_):
            value = value.item()
        kind = type(value)
        if value is None or kind in (str, bool, int) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return [self.write(item) for item in value]
        if kind is tuple:
            return {"tuple": self.write(list(value))}
        if kind in _NAME_OF:
            # The NumberEncoder of a constant column lacks some of its attributes.
            held = [name for name in _COMPONENTS[_NAME_OF[kind]][1] if hasattr(value, name)]
            attributes = {
                _stored_name(kind, name): self.write(getattr(value, name)) for name in held
            }
            return {"part": _NAME_OF[kind], **attributes}
        if kind is Profile:
            return {"result": value.to_dict()}
        if isinstance(value, pd.Index):
            return {"index": self.write(value.to_numpy())}
        if isinstance(value, np.ndarray):
            return self._write_array(value)
        if kind is Foreign or as_storable(value) is value:
            return {"exact": spell(value)}
        self.objects.append(value)
        return {"object": len(self.objects) - 1}

    def _write_array(self, array: Array) -> Any:
        """An array as JSON: one of objects is spelt out, and any other joins ``arrays``."""
        if array.dtype.kind in "mM":  # Class labels may be dates or durations.
            return {"times": self.write(array.view(np.int64)), "unit": array.dtype.name}
        if array.dtype == object:
            return {"objects": self.write(array.tolist())}
        if array.dtype.kind == "i" and array.dtype.itemsize < 4:  # An archive takes none narrower.
            array = array.astype(np.int32)
        self.arrays.append(array)
        return {"array": len(self.arrays) - 1}


@dataclass(frozen=True)
class Parser:
    """Turns what a ``Writer`` gave back into a model's values, and checks each component."""

    arrays: list[Array]  # as ``Writer`` gathered them
    objects: list[Any]  # the same; a file has none
    format_number: int  # of the archive, which says what its components may lack

    def parse(self, stored: Any) -> Any:
        """The value that this JSON stands for. Damage raises an error of ``read.DAMAGE``."""
        match stored:
            case list():
                return [self.parse(item) for item in stored]
            case {"part": name, **attributes}:
                return self._build(name, attributes)
            case {"tuple": list(items)}:
                return tuple(self.parse(items))
            case {"array": number}:
                return self.arrays[read.count(number)]
            case {"index": array}:
                return pd.Index(self.parse(array))
            case {"objects": list(items)}:
                return np.fromiter(self.parse(items), object)
            case {"times": ticks, "unit": str(unit)} if unit.startswith(("datetime", "timedelta")):
                return self.parse(ticks).view(unit)
            case {"result": result}:
                return from_dict(result)
            case {"exact": spelling}:
                return rebuild(spelling)
            case {"object": number}:
                return self.objects[read.count(number)]
            case dict():
                raise ValueError(f"a value has the unknown keys {listing(stored)}")
        return stored

    def _build(self, name: str, stored: dict[Any, Any]) -> Any:
        """The component of this name, from its stored attributes, each of which is checked.

        An earlier format is upgraded first. As in unpickling, ``__init__`` is not run.
        """
        kind, checks = _COMPONENTS[name]
        stored = upgraded_part(name, stored, self.format_number)
        attribute_of = {_stored_name(kind, attribute): attribute for attribute in checks}
        absent = attribute_of.keys() - stored.keys()
        encodes_a_constant = kind is NumberEncoder and stored.get("varies") is False
        if absent and not encodes_a_constant:
            raise ValueError(f"its {name} lacks {listing(sorted(absent))}")

        component: Any = object.__new__(kind)
        lengths: dict[str, int] = {}
        for key, value in stored.items():
            check = checks[attribute_of[key]]
            value = self.parse(value)
            try:
                if isinstance(check, _Shaped):
                    value = _shaped(value, check, lengths)
                else:
                    value = check(value)
            except read.DAMAGE as error:
                raise ValueError(f"the {key} of its {name} is wrong, for {error}") from error
            vars(component)[attribute_of[key]] = value
        if hasattr(component, "__post_init__"):
            component.__post_init__()
        _require_consistent(component, lengths)
        return component


def _shaped(value: Any, shape: _Shaped, lengths: dict[str, int]) -> Array:
    """The value, if it is an array of this kind and shape.

    ``lengths`` has the length of each axis that the component has shown so far, and gains any new.
    """
    axes = shape.axes.split()
    array: Array = read.of_type(np.ndarray)(value)
    if array.dtype.kind != shape.kinds or array.ndim != len(axes):
        raise ValueError("it is another kind of array")
    if any(lengths.setdefault(axis, n) != n for axis, n in zip(axes, array.shape, strict=True)):
        raise ValueError("its length does not fit")
    if not (np.isfinite(array) if shape.kinds == "f" else array >= 0).all():
        raise ValueError("it holds an impossible number")
    return array


def _require_consistent(component: Any, lengths: dict[str, int]) -> None:
    """Refuses a component whose attributes contradict each other.

    These are the faults that ``require_it_predicts`` might not meet on its one row. ``lengths`` has
    the length of each of the component's axes.
    """
    fits = lengths.get("sides", 2) == 2  # A node has two children, and a pair two columns.
    match component:
        case ExtraTrees() | BoostedTrees():
            forests: Any = (
                component.forests_ if isinstance(component, BoostedTrees) else [component.forest_]
            )
            for forest in forests:
                forest.require_sound(lengths["columns"])
        case TargetEncoder() | CountEncoder():  # One more entry serves an unknown level.
            fits = lengths["levels"] == len(component.levels_) + 1 and component.levels_.is_unique
        case NumberEncoder() if component.varies_:
            fits = bool((np.diff(component.knots_) > 0).all())
        case NaiveBayes():
            fits = lengths["bins"] == 2 * component.furthest_score * component.bins_per_unit + 1
        case Promise():
            shares = component.matrix.sum(axis=1)
            none_negative = min(component.matrix.min(), component.means.min(initial=0)) >= 0
            fits = none_negative and min(*shares, *component.class_sizes) > 0
        case Fitted():
            fits = _is_whole(component)
    if not fits:
        raise ValueError(f"its {_NAME_OF[type(component)]} does not fit together")


def _is_whole(fitted: Fitted) -> bool:
    """Whether a model's components agree on the numbers of classes, features and learners."""
    pipeline, watch = fitted.pipeline, fitted.watch
    n_classes, n_features = len(fitted.codes), len(fitted.reader.columns)
    if watch and (len(watch.profile.columns), len(watch.predicted)) != (n_features, n_classes):
        return False
    if watch and (watch.mattering >= n_features).any():
        return False
    promise = watch and watch.promise
    if promise and (len(promise.matrix) != n_classes or (promise.features >= n_features).any()):
        return False
    return (
        sorted(fitted.codes) == list(range(n_classes))
        and fitted.classes.shape == pipeline.blend.intercepts_.shape == (n_classes,)
        and fitted.positive in ((0, 1) if n_classes == 2 else (None,))
        and len(pipeline.blend.weights_) == len(pipeline.learners) + len(pipeline.own)
        and len(pipeline.encoder.columns_.encoders_) == n_features
    )


def require_it_predicts(fitted: Fitted) -> None:
    """Refuses a restored model unless each of our learners can score a blank row.

    That shows whether the reader, the encoders and the learners fit together.
    """
    positions = list(range(len(fitted.reader.columns)))
    features, _ = fitted.reader.read(pd.DataFrame(np.full((1, len(positions)), np.nan)), positions)
    design = fitted.pipeline.encoder.transform(features)
    for learner in fitted.pipeline.learners:
        with np.errstate(all="ignore"):
            scores = learner.decision_function(design)
        if scores.shape != (1, len(fitted.codes)) or not np.isfinite(scores).all():
            raise ValueError(f"its {learner.name} gives no score for each class")
