"""Opens the package's inner workings to the benchmarks that measure a part of them."""

import pandas as pd

from pandas_imbx._analyses.study import Study, study
from pandas_imbx._intake.table import FrameSource
from pandas_imbx._options import MAX_ROWS, Estimation, Roles, Testing


def studied(
    frame: pd.DataFrame, max_rows: int = MAX_ROWS, testing: Testing | None = None, **roles: object
) -> Study:
    """What a call that estimates kappa knows of the frame, with y as its target."""
    estimation = Estimation(max_rows=max_rows, confidence_level=0.95, rng=0, progress=False)
    source = FrameSource(frame, Roles(target="y", **roles))
    return study(source, testing=testing, estimation=estimation, with_row_hashes=bool(testing))
