"""Takes a table through Crow and Watts' formulas, to the result of ``kappa_bound``.

A *term* is one held-out row's estimate of the log ratio of its class's density to another class's.
The mean of a class's terms is a Kullback-Leibler divergence. The *CDR*, or class distance
resistance, combines the two divergences of a pair of classes, and the limit follows from it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._cache import Cache, cached
from pandas_imbx._display.outline import Block, Heading, Paragraph, matrix_section
from pandas_imbx._display.plots import BLUE, GREEN, GREY, VERMILION, mark, new_axes
from pandas_imbx._encoding.encoded_splits import EncodedSplit
from pandas_imbx._errors import DataError, counted, listing
from pandas_imbx._intake.classes import Classes, labelled_matrix
from pandas_imbx._limit import crow_watts
from pandas_imbx._limit.discriminants import FitAndTest, discriminants
from pandas_imbx._limit.distances import ColumnByColumn
from pandas_imbx._limit.divergences import Searches, Terms, cdr_of_pairs, over_all_columns
from pandas_imbx._numerics import Array
from pandas_imbx._options import Estimation, Neighbours, SplitKind
from pandas_imbx._parallel import estimating
from pandas_imbx._sample.sample import Sample
from pandas_imbx._sample.splits import Splitter
from pandas_imbx._storage import readers as read
from pandas_imbx._storage.readers import Reader
from pandas_imbx._storage.result import KAPPA_FIELDS, SPLIT_FIELDS, Doubt, Interval, KappaResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: The names of a MultiIndex of pairs of classes.
PAIR = ["class_1", "class_2"]

#: From about this imbalance ratio, the formula promises more than a model can reach. A judgement.
RARE_RATIO = 4
# Kappas at which the result gets a caveat. See the table of Gaussians in docs/accuracy.md.
_OVERLAPPING = 0.7  # Under this, a model of balanced classes can beat the limit.
_SEPARATED = 0.85  # Over this, the distance is hard to measure, and the limit may be too low.


@dataclass(frozen=True, repr=False, eq=False)
class KappaBound(KappaResult):
    """Crow and Watts' limit on Cohen's kappa.

    Attributes
    ----------
    kappa : float
        ``1 - 2**-cdr``.
    ci : Interval
    cdr : float
        The class distance resistance, in bits. With more than two classes it is solved from kappa.
    rating : str
        Altman's word for kappa.
    confusion_matrix : DataFrame
        The predicted matrix, with true classes in rows, scaled to all the scored rows.
    pairs : DataFrame
        For each pair of classes: ``kl_12`` and ``kl_21`` in bits, ``cdr`` and ``kappa``.
    features : tuple
        The features that showed a signal, the clearest first. With ``max_features``, the first so
        many of ``class_distances``; with ``select=False``, all of them.
    n_rows_used : int
    notes : tuple of str
    doubts : tuple of Doubt
        Reasons why the figures may not hold in use. ``notes`` has their messages too.
    options : dict
        The options of the call. A column is given by its name.
    split : {"random", "groups", "time", "train"}
        How the rows were split. None in a result that was stored before format 5.
    split_by : label or None
        The column that gave the groups or the time, if one did.

    See Also
    --------
    ImbxAccessor.kappa_bound : The call that makes it.

    References
    ----------
    Crow and Watts (2024), arXiv:2403.01571.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> y = np.arange(100) % 4 == 0
    >>> df = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    >>> df = df.assign(a=df["a"] + 2 * y, y=y)
    >>> df.imbx.kappa_bound("y").pairs.columns.tolist()
    ['kl_12', 'kl_21', 'cdr', 'kappa']
    """

    kappa: float
    ci: Interval
    cdr: float
    rating: str
    confusion_matrix: pd.DataFrame
    pairs: pd.DataFrame
    features: tuple[Any, ...]
    n_rows_used: int
    notes: tuple[str, ...]
    doubts: tuple[Doubt, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    split: SplitKind | None = None
    split_by: Any = None

    _stored_fields: ClassVar[dict[str, Reader]] = (
        KAPPA_FIELDS
        | SPLIT_FIELDS
        | {
            "cdr": read.optional(math.inf, read.between(-1, 1e3, read.number)),
            "rating": read.text,
            "pairs": read.table(PAIR, **read.numbers("kl_12 kl_21 cdr"), kappa=read.share),
            "features": read.each(read.label),
            "n_rows_used": read.count,
        }
    )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Crow and Watts' curve of kappa against CDR, with this table on it."""
        return plot_limit(self, ax)

    def _outline(self) -> list[Block]:
        facts = (
            "Crow and Watts' formula rests on how far apart the classes lie, which they call the "
            "CDR (class distance resistance). By our own estimate from "
            f"{counted(self.n_rows_used, 'row')}, that is {self.cdr:z.2f} bits, where 0 means that "
            "the classes cannot be told apart. The formula is an approximation for classes of "
            "about equal size."
        )
        details = []
        if len(self.pairs) > 1:
            pair: Any = self.pairs["kappa"].idxmin()
            weakest = self.pairs["kappa"].min()
            details.append(
                f"The hardest to tell apart are {listing(pair)}, at a kappa of {weakest:z.2f}."
            )
        if self.features:
            details.append(f"The estimate rests mainly on {listing(self.features, most=8)}.")
        return [
            Heading(f"Crow-Watts limit on kappa: {self._with_interval()}, {self.rating}"),
            *self._doubt_blocks(),
            Paragraph(" ".join([facts, *details])),
            *matrix_section(
                "The confusion matrix that the formula predicts", self.confusion_matrix
            ),
            *self._note_blocks(),
        ]

    def _problems(self) -> Iterator[str]:
        yield from super()._problems()
        if len(self.pairs) != math.comb(len(self.confusion_matrix), 2):
            yield "its pairs are not those of its classes"


@dataclass(frozen=True)
class LimitInputs:
    """What the limit needs of an analysis: its sample, folds and design matrices, and its notes.

    Unlike the analysis it holds no frame, so a Comparison can keep it until its limit is asked for.
    """

    sample: Sample
    folds: Splitter
    design_matrices: list[EncodedSplit]  # those of folds.every_split()
    classes: Classes
    estimation: Estimation
    notes_on_sample: list[str]
    notes_on_table: list[str]
    doubts: tuple[Doubt, ...]
    options: dict[str, Any]
    split: tuple[SplitKind, Any]  # how the rows were split, and the column that gave the split
    cache: Cache  # keeps the outcomes of measure_terms

    @classmethod
    def of(cls, analysis: Analysis) -> LimitInputs:
        """Runs the analysis as far as its design matrices."""
        return cls(
            sample=analysis.sample,
            folds=analysis.folds,
            design_matrices=analysis.design_matrices,
            classes=analysis.classes,
            estimation=analysis.estimation,
            notes_on_sample=analysis.notes_on_sample(),
            notes_on_table=analysis.notes_on_table(),
            doubts=analysis.doubts(),
            options=analysis.options(),
            split=analysis.split(),
            cache=_cache_of_terms(analysis),
        )


@cached
def _cache_of_terms(analysis: Analysis) -> Cache:
    """A cache for ``measure_terms`` that the calls of one study share.

    The analysis's own cache will not do, as holding it would keep the frame alive.
    """
    return Cache()


def kappa_bound(inputs: LimitInputs, neighbours: Neighbours) -> KappaBound:
    """Crow and Watts' limit, from the design matrices of an analysis."""
    sample = inputs.sample
    confidence_level = inputs.estimation.confidence_level

    # 1. Each held-out row's neighbours give a term. A class's mean term is its divergence, which we
    # lower as far as it may be luck.
    terms, features = measure_terms(inputs, neighbours)
    divergences = terms.divergences()

    # 2. The limit. Terms.limit puts each pair of classes through the poster's formula. The average
    # over more than one pair is ours, and so is the interval.
    kappa, low, high = terms.estimate(confidence_level)

    # 3. The same formula fills the tables of pairs. We chose K12 = K21 = CDR for the matrix.
    class_sizes = terms.rows.totals()
    cdr = cdr_of_pairs(divergences)
    kappa_of_pairs = crow_watts.kappa_limit(cdr)
    matrix = crow_watts.confusion_matrix(class_sizes, cdr)

    ci = Interval(low, high, confidence_level)
    caveats = _caveats(kappa, ci, class_sizes)
    return KappaBound(
        kappa=kappa,
        ci=ci,
        cdr=crow_watts.exponent_of(kappa),
        rating=crow_watts.rating(kappa),
        confusion_matrix=labelled_matrix(matrix, inputs.classes),
        pairs=by_pair(
            inputs.classes, kl_12=divergences, kl_21=divergences.T, cdr=cdr, kappa=kappa_of_pairs
        ),
        features=tuple(sample.names[j] for j in features),
        n_rows_used=len(sample.drawn),
        notes=(*inputs.notes_on_sample, *caveats, *inputs.notes_on_table),
        doubts=inputs.doubts,
        options=inputs.options | vars(neighbours),
        split=inputs.split[0],
        split_by=inputs.split[1],
    )


@cached
def measure_terms(inputs: LimitInputs, neighbours: Neighbours) -> tuple[Terms, list[int]]:
    """Measures every scored row's terms by nearest neighbours, which is the long step.

    Returns them with the features that they rest on, as positions in the sample. Neighbours are
    sought along the discriminants' score, or with ``select=False`` over all the columns.
    """
    sample, cv, splits = inputs.sample, inputs.folds, inputs.design_matrices
    rows = sample.rows
    scored = splits[len(cv.warm_up) :]
    fewest = min(np.bincount(split.rows.y).min() for split in scored)
    if neighbours.k is not None and neighbours.k > fewest:
        raise DataError(
            f"k={neighbours.k} is too large: the smallest class allows at most {fewest}."
        )

    with estimating("kappa_bound", inputs.estimation.progress) as run:
        if not neighbours.select:
            tasks = [
                partial(over_all_columns, encoded, rows.y[split.test], neighbours.k or 1)
                for encoded, split in zip(scored, cv.splits, strict=True)
            ]
            every_feature = list(range(len(sample.names)))
            return Terms(rows.take(cv.scored()), np.vstack(run(tasks))), every_feature

        sides = [FitAndTest.of(split) for split in splits]
        features = _with_signal(sides)
        if most := neighbours.max_features:
            columns = ColumnByColumn(sample, cv, sides, inputs.estimation, run)
            features, sides = columns.first(most), columns.each_splits_first(most)
        scores = np.hstack(run([partial(discriminants, of_split) for of_split in sides]))
        searches = Searches.of(rows, cv, neighbours.k, inputs.estimation.stream("bound"))
        return searches.along(scores), features


def _with_signal(sides: list[FitAndTest]) -> list[int]:
    """The features in which most splits found a signal, the clearest first."""
    ranks = defaultdict(list)  # for each feature, its rank in each split that found it
    for of_split in sides:
        for rank, feature in enumerate(of_split.features(of_split.screen.relevant)):
            ranks[feature].append(rank)
    usual = [feature for feature in ranks if 2 * len(ranks[feature]) > len(sides)]
    return sorted(usual, key=lambda feature: float(np.mean(ranks[feature])))


def has_rare_class(class_sizes: Array) -> bool:
    """Whether the (classes,) sizes are too unequal for the formula to be trusted."""
    return bool(class_sizes.max() >= RARE_RATIO * class_sizes.min())


def _caveats(kappa: float, ci: Interval, counts: Array) -> list[str]:
    """The notes that say why this limit may mislead, given the (classes,) ``counts``."""
    caveats = []
    if ci.low == 0:
        caveats.append("The limit is not clearly above 0, so read its interval.")
    if has_rare_class(counts):
        caveats.append(
            "The formula ignores the sizes of the classes, and with a class this rare a model may "
            "fall far short of it. Plan with attainable_kappa instead."
        )
    elif kappa < _OVERLAPPING:
        caveats.append(
            "When classes are roughly balanced and overlap, a model can beat this limit. Plan "
            "with attainable_kappa instead."
        )
    if kappa > _SEPARATED:
        caveats.append(
            "The classes hardly overlap. So large a distance is hard to measure, and the true "
            "limit may be nearer to 1."
        )
    return caveats


def by_pair(classes: Classes, **matrices: Array) -> pd.DataFrame:
    """A table with a row for each pair of classes, and a column for each keyword.

    Each matrix is (classes, classes), and its upper triangle fills the column.
    """
    first, second = np.triu_indices(len(classes), 1)
    labels = classes.index("class")
    index = pd.MultiIndex.from_arrays([labels[first], labels[second]], names=PAIR)
    return pd.DataFrame({name: matrix[first, second] for name, matrix in matrices.items()}, index)


def plot_limit(
    bound: KappaBound,
    ax: Axes | None,
    attainable: KappaResult | None = None,
    model: tuple[float, Interval] | None = None,
) -> Axes:
    """Draws the curve of kappa against CDR, and marks the table's limit on it.

    Beside it go the attainable kappa and a model's kappa with its interval, if they are given.
    """
    ax = new_axes(ax)
    right = max(5.0, 1.3 * bound.cdr)
    cdr = np.linspace(0, right, 200)
    ax.plot(cdr, crow_watts.kappa_limit(cdr), color=GREY, label=r"$\kappa = 1 - 2^{-\mathrm{CDR}}$")

    # Shade Altman's bands, and name each at its middle.
    tops = list(crow_watts.ALTMAN.values())
    for band, (bottom, top) in enumerate(zip([0.0, *tops], tops, strict=False)):
        ax.axhspan(bottom, top, color=GREY, alpha=0.14 if band % 2 else 0.04, linewidth=0)
    scale = ax.secondary_yaxis("right")
    scale.set_ticks([top - 0.1 for top in tops], list(crow_watts.ALTMAN))
    scale.tick_params(length=0)

    mark(ax, bound.cdr, bound.kappa, bound.ci, marker="o", colour=BLUE, label="Crow-Watts limit")
    bottom = 0.0
    aside = 0.025 * right  # so that the intervals do not cover each other
    if attainable:
        mark(
            ax,
            bound.cdr + aside,
            attainable.kappa,
            attainable.ci,
            marker="s",
            colour=GREEN,
            label="attainable",
        )
    if model:
        mark(ax, bound.cdr + 2 * aside, *model, marker="D", colour=VERMILION, label="the model")
        bottom = min(bottom, model[1].low)
    ax.set(xlabel="How far apart the classes lie (CDR, in bits)", ylabel="Cohen's kappa")
    ax.set(xlim=(-0.02 * right, right), ylim=(bottom - 0.02, 1.02), title="The Crow-Watts limit")
    ax.legend(loc="lower right")
    return ax
