"""Runs report on a Parquet data set several times the workers' memory, and records their peak."""

import argparse
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from tqdm import trange

import pandas_imbx.dask  # noqa: F401

WORKERS, WORKER_LIMIT, COLUMNS = 2, 800 * 10**6, 30


def write(folder: Path, files: int, rows: int) -> int:
    """One row in a hundred is rare, and lies 2 standard deviations off. Returns the bytes."""
    rng = np.random.default_rng(0)
    for number in trange(files, desc="writing"):
        x, y = rng.normal(size=(rows, COLUMNS)), rng.random(rows) < 0.01
        x[y, :4] += 1
        frame = pd.DataFrame(x).add_prefix("x").assign(y=y, shop=rng.choice(list("abcde"), rows))
        frame.to_parquet(folder / f"{number:04}.parquet", use_dictionary=["shop"])
    return sum(path.stat().st_size for path in folder.iterdir())


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few small files, to see it run")
    files, rows = (4, 500) if parser.parse_args().quick else (160, 150_000)
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=WORKER_LIMIT,
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        Client(cluster) as client,
    ):
        size, processes = write(Path(folder), files, rows), client.run(os.getpid)
        start = time.perf_counter()
        report = dd.read_parquet(folder).imbx.report("y")
        elapsed = time.perf_counter() - start
        if client.run(os.getpid) != processes:
            sys.exit("A worker ran out of memory and was restarted.")
        print(report.summary)
        print(
            f"{size / 1e9:.1f} GB of Parquet, {size / WORKERS / WORKER_LIMIT:.1f} times the limit"
        )
        print(f"report took {elapsed:.0f} s")
        peaks = list(client.run(peak_megabytes).values())
        print(f"Peak MB: workers {peaks}, client {peak_megabytes()}")


if __name__ == "__main__":
    main()
