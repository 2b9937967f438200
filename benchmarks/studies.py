"""Opens the package's inner workings to the benchmarks that measure a part of them."""

import pandas as pd

from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._intake.settle import read_table
from pandas_imbx._intake.source import FrameSource
from pandas_imbx._options import Estimation, Roles, pick


def analysed(frame: pd.DataFrame, **options: object) -> Analysis:
    """The analysis that a kappa estimate makes of the frame, with y as its target."""
    table = read_table(FrameSource(frame, pick(Roles, options, target="y")), will_sample=True)
    return Analysis(table, pick(Estimation, options, progress=False))


def studied(frame: pd.DataFrame, **options: object) -> Analysis:
    """The same, with the rows split as the options say and in no way that was found."""
    return analysed(frame, **options).as_called()
