"""Puts the classes' labels on arrays."""

import numpy as np
import pandas as pd

from pandas_imbx._intake.step3_classes import Classes
from pandas_imbx._typing import Array


def labelled_matrix(matrix: Array, classes: Classes) -> pd.DataFrame:
    return pd.DataFrame(matrix, classes.index("true"), classes.index("predicted"))


def by_pair(classes: Classes, **matrices: Array) -> pd.DataFrame:
    """A row for each pair of classes, and a column for the upper triangle of each matrix."""
    first, second = np.triu_indices(len(classes), 1)
    labels = classes.index("class")
    index = pd.MultiIndex.from_arrays([labels[first], labels[second]], names=["class_1", "class_2"])
    return pd.DataFrame({name: matrix[first, second] for name, matrix in matrices.items()}, index)
