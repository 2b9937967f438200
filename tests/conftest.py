import numpy as np
import pandas as pd
import pytest

import pandas_imbx  # noqa: F401


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(params=["numpy", "numpy_nullable", "pyarrow"])
def backend(request):
    """Converts a frame to each family of dtypes in turn."""
    if request.param == "numpy":
        return lambda frame: frame
    return lambda frame: frame.convert_dtypes(dtype_backend=request.param)


@pytest.fixture
def mixed(rng):
    """A clean table with a column of each ordinary kind, some with gaps."""
    n = 400
    y = rng.random(n) < 0.25
    return pd.DataFrame(
        {
            "size": rng.normal(y * 1.5),
            "noise": rng.normal(size=n),
            "gappy": np.where(rng.random(n) < 0.1, np.nan, rng.normal(y)),
            "visits": rng.poisson(2 + y),
            "member": rng.random(n) < 0.4 + 0.2 * y,
            "sex": rng.choice(["f", "m"], n),
            "region": np.where(
                y & (rng.random(n) < 0.4), "east", rng.choice(["n", "s", "east"], n)
            ),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "y": np.where(y, "yes", "no"),
        }
    )
