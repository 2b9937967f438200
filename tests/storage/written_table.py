"""A table as people write it, and what each release stored of it, in written_*/.

Such a folder was made by running this file under its release. Never write it again.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd


def written(seed, n_rows=600):
    rng = np.random.default_rng(seed)
    x, plan, quarter = rng.normal(size=n_rows), *rng.integers(4, size=(2, n_rows))
    return pd.DataFrame(
        {
            "age": np.where(rng.random(n_rows) < 0.15, -999, (50 + 9 * x).round()),
            "visits": rng.poisson(3 + (x > 0)).astype(str),
            "plan": np.array(["$10", "$25", "$40", "$90"])[plan],
            "quarter": np.array(["2023-01-01", "2023-04-01", "2023-07-01", "2023-10-01"])[quarter],
            "spent": np.where(rng.random(n_rows) < 0.2, "n/a", [f"{9 + v:.2f} kg" for v in x]),
            "y": np.where(x + (plan == 1) + (quarter == 2) + rng.normal(size=n_rows) > 1, "a", "b"),
        }
    )


if __name__ == "__main__":
    import pandas_imbx

    warnings.simplefilter("ignore")
    folder = Path(__file__).with_name(f"written_{pandas_imbx.__version__}")
    folder.mkdir()
    study = written(0).imbx.study("y")
    study.model().save(folder / "model.imbx")
    stored = {
        "profile": written(0).imbx.profile("y").to_dict(),
        "report": study.report().to_dict(),
        "answers": study.model().predict_proba(written(1, 40)).tolist(),
    }
    for name, content in stored.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
