"""Lets the pickles of earlier releases open. They name classes in modules that are gone.

Importing this module puts a *stand-in* for each of those into ``sys.modules``. When pickle asks a
stand-in for a class, ``_find`` gives today's. If the object's state has changed too, it gives a
temporary subclass, whose ``__setstate__`` upgrades the state and then sets ``__class__`` to today's
class. Other stored formats are upgraded in ``_storage/``.
"""

import ast
import sys
from functools import partial
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._attainable.result import AttainableKappa
from pandas_imbx._intake.cells import Hashing
from pandas_imbx._intake.column import LevelColumn, NumberColumn, TextColumn
from pandas_imbx._learners.forest import forest_of_trees, forests_of_booster
from pandas_imbx._model.new_rows import FeatureReader
from pandas_imbx._numerics import Array
from pandas_imbx._options import RAREST_SHARE, require_number
from pandas_imbx._sample.raw import RawReader
from pandas_imbx._storage.upgrades import StoredRecord, upgraded_parameters
from pandas_imbx._storage.writing import Foreign

# For each folder or module of an earlier release, the files in it that are gone.
_OLD_MODULES = {
    "_analyses": "attainable bound check comparison report result",
    "_classifier": "",
    "_intake": "meaning new_rows step3_classes weights",
    "_model": "blend combinations encoding estimators kernel levels linear logistic naive pipeline "
    "screening search trees words",
    "_profile": "columns",
    "_results": "attainable base bound comparison curve exact failure learning_curve profile "
    "remedies report",
}
_STILL_THERE = ("_intake", "_model", "_profile")  # These folders need no stand-in themselves.
# By the module that has them now, the classes that a pickled model may name.
_MODEL_PARTS = {
    "_encoding.design_matrix": "ColumnEncoder IndicatorEncoder NumberEncoder",
    "_encoding.levels": "CountEncoder TargetEncoder",
    "_encoding.screening": "Screen",
    "_encoding.search": "Encoder FeatureSearch ProductEncoder RelationEncoder",
    "_encoding.words": "TextEncoder",
    "_intake.classes": "Classes Weighing",
    "_learners.blend": "Blend",
    "_learners.estimators": "OwnEstimator",
    "_learners.fitting": "Pipeline",
    "_learners.naive": "NaiveBayes Shifts Spreads",
    "_learners.regressions": "KernelRidge Logistic ScreenedLogistic",
    "_learners.trees": "BoostedTrees ExtraTrees",
    "_numerics": "Linear",
}
# The same for a pickled result. These get the fields that they lack as they are opened.
_RESULT_PARTS = {
    "_advice.learning_curve": "LearningCurve Trend",
    "_attainable.curve": "Curve",
    "_attainable.result": "AttainableKappa",
    "_check.changes": "Failure",
    "_compare.result": "Comparison",
    "_compare.remedies": "Remedies",
    "_limit.bound": "KappaBound",
    "_profile.bins": "Distribution",
    "_profile.description": "Description",
    "_profile.profile": "Profile",
    "_profile.signals": "Signal",
    "_report.result": "Report",
    "_storage.result": "Doubt Interval",
    "_storage.writing": "Foreign",
}
# The floor under the votes of extra trees, as release 0.2.0 had it. It is not imported from the
# learner, since an old model must keep its answers if that changes.
_OLD_VOTE_FLOOR_SHARE = 0.1  # of a class's share
_OLD_VOTE_FLOOR_RANGE = (0.005, 0.02)  # the least and the most, as shares of the votes


class KappaByPrevalence:
    """What the first release pickled in place of a ROC curve."""

    log_odds: Array  # (points,): of the positive class's share, rising
    kappas: Array  # (points,): the attainable kappa at each


class FirstAttainableKappa(AttainableKappa):
    """An AttainableKappa from a pickle of the first release.

    It can answer ``at_prevalence``, as it did then, but has no operating points.
    """

    by_prevalence: KappaByPrevalence

    def at_prevalence(self, p: float) -> float:
        """The kappa at this share of the positive class, interpolated on the pickled curve."""
        require_number("p", p, RAREST_SHARE, 1 - RAREST_SHARE)
        curve = self.by_prevalence
        return float(np.interp(np.log(p / (1 - p)), curve.log_odds, curve.kappas))

    def to_dict(self) -> dict[str, Any]:
        """The stored form, under the public class's name so that ``from_dict`` opens it."""
        return super().to_dict() | {"type": "AttainableKappa"}


def _take_old_state(result: Any, state: dict[str, Any]) -> None:
    """The ``__setstate__`` of an old result: it becomes today's class, with every field."""
    # The first release kept some fields under an underscore.
    fields = {name.removeprefix("_"): value for name, value in state.items()}
    StoredRecord.__setstate__(result, fields)
    present_class = type(result).__mro__[1]  # the base of the temporary subclass
    if state.get("_curve") is not None:
        vars(result).update(curve=None, by_prevalence=state["_curve"])
        present_class = FirstAttainableKappa
    object.__setattr__(result, "__class__", present_class)


def _old_model(kind: type, version: str) -> Any:
    """An empty model, in place of the function by which release 0.2.0 unpickled one.

    Its class is a temporary subclass of ``kind``. The pickle also passes ``version``, which is not
    needed.
    """
    return object.__new__(type(kind.__name__, (kind,), {"__setstate__": _take_old_model}))


def _take_old_model(model: Any, state: dict[str, Any]) -> None:
    """The ``__setstate__`` of a model of release 0.2.0: it builds a ``Fitted`` from its state.

    That release kept no profile of its rows, so the model has no watch.
    """
    from pandas_imbx._model.state import Fitted

    model.__class__ = type(model).__mro__[1]  # the base of the temporary subclass
    state.pop("_sklearn_version", None)
    state = upgraded_parameters(state)
    if "_pipeline" not in state:  # It was never fitted.
        vars(model).update(state)
        return
    old_reader, is_nominal = state.pop("_reader"), state.pop("_is_nominal")
    columns = [
        _present_column(name, old_reader._readers.get(feature), is_nominal[feature])
        for feature, name in enumerate(old_reader.names)
    ]
    pipeline = state.pop("_pipeline")
    for learner in [*pipeline.learners, *pipeline.own]:
        _update_learner(learner)
    pipeline = pipeline.trimmed()

    raw_reader = None
    if pipeline.own:  # The user's learners kept the dtypes of their columns.
        held = pipeline.own[0].dtypes_
        empty = pd.concat([pd.Series(dtype=dtype) for dtype in held], axis=1)
        categories = {j: getattr(dtype, "categories", None) for j, dtype in enumerate(held)}
        known = {j: pd.Series(levels) for j, levels in categories.items() if levels is not None}
        raw_reader = RawReader(empty.set_axis(held.index, axis=1), known)
    fitted = Fitted(
        reader=FeatureReader(columns),
        raw_reader=raw_reader,
        pipeline=pipeline,
        watch=None,
        classes=state["classes_"],
        codes=state.pop("_sorted"),
        positive=state.pop("_positive"),
        offsets=state.pop("_offsets"),
        names=list(state.get("feature_names_in_", range(state["n_features_in_"]))),
        by_position=state.pop("_by_position"),
    )
    vars(model).update(state)
    model._set_fitted(fitted, state["threshold_"])


def _present_column(name: Any, old: Any, is_nominal: bool) -> Any:
    """The ``Column`` that reads a feature as its ``old`` reader of release 0.2.0 did.

    Free text had no reader, and only the reader of a category had ``_levels``.
    """
    if old is None:
        return TextColumn(name, hashing=Hashing(composes=False))
    if not hasattr(old, "_levels"):
        return NumberColumn(name, origin=old.origin, time_scale=old.time_scale, has_zone=None)

    # Only each level's repr was kept, and its meaning unless a later level had the same.
    meanings = {code: meant for meant, code in old._levels._by_meaning.items()}
    levels: list[Any] = [Foreign("", "")] * (max(old._levels._by_text.values(), default=-1) + 1)
    for text, code in old._levels._by_text.items():
        try:
            levels[code] = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            levels[code] = Foreign(str(meanings.get(code, text)), text)
    return LevelColumn(name, levels=levels, is_ordered=not is_nominal, had_blanks=True)


def _update_learner(learner: Any) -> None:
    """Gives a learner of release 0.2.0 today's attributes, in place. Its trees become arrays."""
    state = vars(learner)
    if "trees_" in state:  # extra trees
        learner.forest_ = forest_of_trees(state.pop("trees_"))
        learner.floors_ = np.clip(_OLD_VOTE_FLOOR_SHARE * learner.shares_, *_OLD_VOTE_FLOOR_RANGE)
    if "log_shares_" in state:  # boosted trees
        booster, log_shares = state.pop("model_"), state.pop("log_shares_")
        blank_row = np.zeros((1, booster.n_features_in_), np.float32)
        learner.forests_, baseline = forests_of_booster(booster, blank_row)
        learner.offsets_ = baseline - log_shares
    if "fitted_" in state:  # one of the user's own
        learner.sorted_codes_ = state.pop("classes").sorted_codes()


def _find(old_module: str, name: str) -> Any:
    """The ``__getattr__`` of a stand-in: what a pickle gets for this name in this old module."""
    if (old_module, name) == ("_analyses.attainable", "Curve"):
        return KappaByPrevalence
    if name in ("Lookup", "FrameReader", "LevelReader", "NumberReader"):
        return SimpleNamespace  # _take_old_model needs only their attributes.
    if name == "_unpickle":
        return _old_model
    for module, names in (_MODEL_PARTS | _RESULT_PARTS).items():
        if name in names.split():
            found = getattr(import_module(f"pandas_imbx.{module}"), name)
            if module in _RESULT_PARTS:
                return type(name, (found,), {"__setstate__": _take_old_state})
            return found
    raise AttributeError(name)


def _stand_in_for(old_module: str) -> None:
    """Registers an empty module under the old name, which asks ``_find`` for its attributes."""
    module = ModuleType(f"pandas_imbx.{old_module}")
    vars(module)["__getattr__"] = partial(_find, old_module)
    sys.modules[module.__name__] = module


for _folder, _files in _OLD_MODULES.items():
    if _folder not in _STILL_THERE:
        _stand_in_for(_folder)
    for _file in _files.split():
        _stand_in_for(f"{_folder}.{_file}")
