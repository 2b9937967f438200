"""Times the reading of numbers and dates as text, beside the pandas call that parses them."""

import argparse
import timeit
import warnings

import numpy as np
import pandas as pd

from pandas_imbx import ImbxWarning

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="tiny tables, to see that it runs")
ARGS = parser.parse_args()
N_ROWS = 2_000 if ARGS.quick else 1_000_000


def seconds(call, *arguments, **options) -> float:
    return min(timeit.repeat(lambda: call(*arguments, **options), number=1, repeat=3))


def plain_digits(text: pd.Series, marks: str) -> pd.Series:
    return pd.to_numeric(text.str.replace(marks, "", regex=True))


def with_a_point(text: pd.Series) -> pd.Series:
    return pd.to_numeric(text.str.replace(",", "."))


def main() -> None:
    rng = np.random.default_rng(0)
    y = rng.random(N_ROWS) < 0.1
    amounts = pd.Series(rng.lognormal(9, 1, N_ROWS).round(2))
    moments = pd.Series(pd.Timestamp("2020") + pd.to_timedelta(rng.integers(1e8, size=N_ROWS), "s"))
    cases = {
        "$1,200.50": (amounts, amounts.map("${:,.2f}".format), lambda s: plain_digits(s, "[$,]")),
        "1200,50": (amounts, amounts.map("{:.2f}".format).str.replace(".", ","), with_a_point),
    }
    for pattern in ("%Y-%m-%d", "%d/%m/%Y", "%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M"):
        text = moments.dt.strftime(pattern)
        cases[pattern] = (moments, text, lambda s, p=pattern: pd.to_datetime(s, format=p))

    print("Seconds that text adds to adjusted_ir, those of pandas' parsing, and their ratio")
    for name, (clean, text, parse) in cases.items():
        on_clean, on_text = (
            seconds(pd.DataFrame({"x": column, "y": y}).imbx.adjusted_ir, "y")
            for column in (clean, text)
        )
        added, by_pandas = on_text - on_clean, seconds(parse, text)
        print(f"{name:20}{added:7.2f}{by_pandas:7.2f}{added / by_pandas:7.1f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ImbxWarning)
    main()
