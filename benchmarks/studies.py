"""Opens the package's inner workings to the benchmarks that measure a part of them."""

import pandas as pd

from pandas_imbx._intake.table import FrameSource
from pandas_imbx._options import Estimation, Roles, pick
from pandas_imbx._sample.reading import Reading, read_frame


def studied(frame: pd.DataFrame, **options: object) -> Reading:
    """The frame as a call that estimates kappa reads it, with y as its target."""
    source = FrameSource(frame, pick(Roles, options, target="y"))
    return read_frame(source, pick(Estimation, options, progress=False))
