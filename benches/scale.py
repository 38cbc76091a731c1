"""100 million synthetic rows of Parquet on two Dask workers: `python -m benches.scale`.

Prints each job's time, the peak memory of every process, and the bytes that travel.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import puma_fast as pf
from benches.case import check_answer
from benches.cases.core import (
    MILLION,
    NAMES,
    K,
    f1_of_tables,
    labels,
    normal_interval,
    table_by_hand,
)
from puma_fast._results.markup import Table

CLUSTER = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


def write_file(path):
    """A million rows. Returns their confusion matrix, and the sums of the errors and squares."""
    import pyarrow as pa
    from pyarrow import parquet

    rng = np.random.default_rng(int(path.stem))
    codes, points = labels(rng, MILLION), rng.choice([1.0, 2, 3, 5, 8], MILLION)
    errors = rng.lognormal(size=MILLION)
    columns = [*(pa.array(NAMES).take(own) for own in codes), points, points + errors]
    parquet.write_table(pa.table(columns, ["truth", "pred", "points", "estimate"]), path)
    return table_by_hand(*codes), np.array([errors.sum(), (errors**2).sum()])


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def run(folder, metric, columns, resamples, workers):
    """In a new process, so that its peak memory is this job's alone."""
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    def job():
        frame, start = dd.read_parquet(folder), time.perf_counter()
        result = pf.bootstrap(metric, *(frame[c] for c in columns), n_resamples=resamples, rng=0)
        return result, time.perf_counter() - start

    if not workers:
        return *job(), [peak_megabytes()], 0
    with (
        LocalCluster(n_workers=workers, memory_limit="1GB", **CLUSTER) as local,
        Client(local) as client,
    ):
        result, seconds = job()
        sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        return (
            result,
            seconds,
            [peak_megabytes(), *client.run(peak_megabytes).values()],
            sum(sent.values()),
        )


def main():
    parser = argparse.ArgumentParser(prog="python -m benches.scale", description=__doc__)
    parser.add_argument("--millions", type=int, default=100)
    files = parser.parse_args().millions
    rows, lines = files * MILLION, []
    with TemporaryDirectory() as folder:
        with ProcessPoolExecutor() as pool:
            written = pool.map(write_file, [Path(folder, f"{i}.parquet") for i in range(files)])
            table, (total, squares) = map(sum, zip(*written, strict=True))
        tables = np.random.default_rng(0).multinomial(rows, table.ravel() / rows, 100_000)
        f1 = np.percentile(f1_of_tables(tables.reshape(-1, K, K)).mean(-1), [2.5, 97.5])
        mae = normal_interval(total / rows, (squares / rows - (total / rows) ** 2) / rows)
        for metric, columns, resamples, workers, estimate, interval in [
            ("f1_macro", ["truth", "pred"], 9999, 0, f1_of_tables(table).mean(), f1),
            ("f1_macro", ["truth", "pred"], 9999, 2, f1_of_tables(table).mean(), f1),
            ("mae", ["points", "estimate"], 999, 2, total / rows, mae),
        ]:
            with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
                result, seconds, peaks, sent = pool.submit(
                    run, folder, metric, columns, resamples, workers
                ).result()
            check_answer(result.estimate, estimate, 0)
            check_answer(result.confidence_interval, interval, resamples)
            scheduler = f"{workers} workers of 1 GB" if workers else "threads"
            memory = " + ".join(f"{peak:.0f}" for peak in peaks)
            lines.append(
                [metric, scheduler, f"{resamples:,}", f"{seconds:.1f}", memory, f"{sent / 1e6:.2f}"]
            )
    header = [
        "Metric",
        "Scheduler",
        "Resamples",
        "Seconds",
        "Peak MB (caller + workers)",
        "MB sent",
    ]
    print(f"{rows:,} rows in {files} files\n\n{Table(header, lines, 2).to_markdown()}")


if __name__ == "__main__":
    main()
