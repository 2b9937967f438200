"""Nightly loads from one steady source."""

import numpy as np
import pandas as pd


def load(seed, n_rows):
    rng = np.random.default_rng(seed)
    y = rng.random(n_rows) < 0.15
    plans = np.where(y & (rng.random(n_rows) < 0.5), 0, rng.integers(4, size=n_rows))
    return pd.DataFrame(
        {
            "age": rng.normal(40 + 10 * y, 10).round(),
            "spend": rng.lognormal(3 + 2 * y, 2.5).round(2),
            "plan": np.array(["basic", "plus", "pro", "team"])[plans],
            "noise": rng.normal(size=n_rows),
            "y": np.where(y, "yes", "no"),
        }
    )
