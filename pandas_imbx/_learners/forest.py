"""Holds fitted trees as plain arrays, which outlast any version of scikit-learn.

Only a model has them. No other file uses anything private of scikit-learn's, and here each use is
checked against a public answer. A *walk* is a row's way from a tree's root to its leaf.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pandas_imbx._errors import ImbxError
from pandas_imbx._numerics import Array, batches

# On this many rows, NumPy's walk and scikit-learn's take about as long. Neither moves a result.
_FEW_ROWS = 64
_STEPS_AT_ONCE = 3  # down the trees, between two looks at whether every walk has ended; a judgement
_MAX_NODES = 200_000  # in a stored tree, which bounds a walk; ours have under half as many


class Nodes(NamedTuple):
    """One tree, as arrays with an entry for each node. A child comes after its parent."""

    is_leaf: Array
    left: Array  # the index of the left child; the root's index is 0
    right: Array
    column: Array  # the column that the node tests
    threshold: Array  # A row goes left if its value is at most this.
    values: Array  # (nodes, outputs)


@dataclass(eq=False)
class Forest:
    """Many trees, with the nodes of one after another. A leaf is its own child."""

    roots: Array  # (trees,): the index of each tree's first node
    children: Array  # (nodes, 2): the indices of the left and the right child
    columns: Array  # (nodes,): the column that each tests
    thresholds: Array  # (nodes,): a row goes left if its value is at most this
    values: Array  # (nodes, outputs): 0 except in leaves
    # The same trees as scikit-learn's objects, once needed. Empty if they could not be made.
    compiled: list[Any] | None = None

    @classmethod
    def of(cls, trees: Iterable[Nodes]) -> "Forest":
        """Join trees into a forest, and number their nodes through it."""
        trees = list(trees)
        sizes = [len(tree.is_leaf) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        nodes = Nodes(*map(np.concatenate, zip(*trees, strict=True)))
        children = np.column_stack([nodes.left, nodes.right]) + np.repeat(roots, sizes)[:, None]
        children[nodes.is_leaf] = np.flatnonzero(nodes.is_leaf)[:, None]
        return cls(
            roots=roots,
            children=children.astype(np.int32),
            columns=np.where(nodes.is_leaf, 0, nodes.column).astype(np.int32),
            thresholds=np.where(nodes.is_leaf, 0, nodes.threshold),
            values=np.where(nodes.is_leaf[:, None], nodes.values, 0),
        )

    def total(self, x: Array) -> Array:
        """Sum the values of each row's leaves over the trees, as (rows, outputs).

        ``x`` is (rows, columns) of float32, stored by row.
        """
        if len(x) > _FEW_ROWS and self.compiled is None:
            self.compiled = self._compile(x)
        total = np.zeros((len(x), self.values.shape[1]))
        if len(x) > _FEW_ROWS and self.compiled:
            for root, tree in zip(self.roots, self.compiled, strict=True):
                total += self.values[root:].take(tree.apply(x), axis=0)
        else:
            for rows in batches(len(x), len(self.roots) * total.shape[1]):
                total[rows] = self.values[self._walk(x[rows])].sum(axis=0)
        return total

    def _walk(self, x: Array) -> Array:
        """Find each row's leaves with NumPy, as (trees, rows). All walks go down in step."""
        cells, children = x.ravel(), self.children.ravel()
        row_starts = np.arange(0, x.size, x.shape[1])
        nodes = np.repeat(self.roots[:, None], len(x), axis=1)
        while True:
            above = nodes
            for _ in range(_STEPS_AT_ONCE):
                values = cells.take(row_starts + self.columns.take(nodes))
                # Flattened, a node's left child is at twice its index, and its right child next.
                nodes = children.take(nodes + nodes + (values > self.thresholds.take(nodes)))
            if (nodes == above).all():
                return nodes

    def _compile(self, x: Array) -> list[Any]:
        """Rebuild the trees as scikit-learn's, and check them on the first rows of ``x``.

        Its ``Tree`` is not public, but walks a batch about twice as fast as NumPy does. If a later
        version refuses these nodes or takes them otherwise, the list is empty.
        """
        probe = x[:_FEW_ROWS]
        expected = self._walk(probe) - self.roots[:, None]
        try:
            trees = [self._as_tree(*span, x.shape[1]) for span in self._spans()]
            agree = np.array_equal([tree.apply(probe) for tree in trees], expected)
        except (ImportError, AttributeError, LookupError, TypeError, ValueError):
            return []
        return trees if agree else []

    def _as_tree(self, root: int, end: int, n_columns: int) -> Any:
        """Make a scikit-learn ``Tree`` of nodes ``root`` to ``end``, only to find leaves."""
        from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, Tree

        children = self.children[root:end] - root
        children[children[:, 0] == np.arange(len(children))] = TREE_LEAF
        nodes = np.zeros(len(children), NODE_DTYPE)
        nodes["left_child"], nodes["right_child"] = children.T
        nodes["feature"] = self.columns[root:end]
        nodes["threshold"] = self.thresholds[root:end]
        tree = Tree(n_columns, np.ones(1, np.intp), 1)
        no_values = np.zeros((len(nodes), 1, 1))
        tree.__setstate__(
            {"max_depth": len(nodes), "node_count": len(nodes), "nodes": nodes, "values": no_values}
        )
        return tree

    def _spans(self) -> list[tuple[int, int]]:
        """List where each tree's nodes start and stop."""
        return list(pairwise([*self.roots.tolist(), len(self.children)]))

    def require_sound(self, n_columns: int) -> None:
        """Raise ValueError unless every walk ends at a leaf of its tree, and reads real columns.

        The arrays may come from a file, and compiled code would not check them.
        """
        sizes = np.diff(self.roots, append=len(self.children))
        if self.roots[0] != 0 or sizes.min() < 1 or sizes.max() > _MAX_NODES:
            raise ValueError("its trees have impossible sizes")
        nodes = np.arange(len(self.children))[:, None]
        ends = np.repeat(self.roots + sizes, sizes)[:, None]
        is_leaf = (self.children == nodes).all(axis=1)
        goes_down = ((self.children > nodes) & (self.children < ends)).all(axis=1)
        if not (is_leaf | goes_down).all():
            raise ValueError("a tree loops, or points outside itself")
        if self.columns.max() >= n_columns:
            raise ValueError("a tree reads a column that is not there")


def forest_of_trees(trees: list[Any]) -> Forest:
    """Make a forest from the ``tree_`` attributes of scikit-learn's regression trees."""
    return Forest.of(
        Nodes(
            is_leaf=tree.children_left < 0,
            left=tree.children_left,
            right=tree.children_right,
            column=tree.feature,
            threshold=tree.threshold,
            values=tree.value[:, :, 0],
        )
        for tree in trees
    )


def forests_of_booster(booster: Any, x: Array) -> tuple[list[Forest], Array]:
    """Convert a fitted ``HistGradientBoostingClassifier`` to forests.

    Returns a forest for each of its scores (one for two classes, and otherwise one for each class),
    and the (classes,) intercepts. Raises ImbxError unless they give its scores for the rows ``x``.
    """
    import sklearn

    expected = booster.decision_function(x).reshape(len(x), -1)
    try:
        by_score = zip(*booster._predictors, strict=True)
        forests = [Forest.of(_nodes_of(tree.nodes) for tree in trees) for trees in by_score]
        baselines = expected - np.hstack([forest.total(x) for forest in forests])
        agrees = np.allclose(baselines, booster._baseline_prediction)
    except (AttributeError, LookupError, TypeError, ValueError):
        agrees = False
    if not agrees:
        raise ImbxError(
            f"The boosted trees of scikit-learn {sklearn.__version__} cannot be turned into a "
            "model by this pandas-imbx. Upgrade pandas-imbx, or install an earlier scikit-learn. "
            "The estimates and saved models are not affected."
        )
    return forests, by_class(baselines)[0]


def _nodes_of(table: Array) -> Nodes:
    """Read one boosted tree from scikit-learn's structured array of its nodes."""
    return Nodes(
        is_leaf=table["is_leaf"].astype(bool),
        left=table["left"],
        right=table["right"],
        column=table["feature_idx"],
        threshold=table["num_threshold"],
        values=table["value"][:, None],
    )


def by_class(scores: Array) -> Array:
    """Return (rows, classes) logits. Two classes come as one column, their logits' difference."""
    return scores * [-0.5, 0.5] if scores.shape[1] == 1 else scores
