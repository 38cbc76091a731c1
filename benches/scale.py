"""100 million synthetic rows of Parquet on two Dask workers: `python -m benches.scale`.

Prints each job's time and the peak memory of every process, after checking its answer.
"""

import argparse
import os
import resource
import signal
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import binom

import puma_fast as pf
from benches.case import MILLION, check_answer
from benches.cases import by_hand
from benches.cases.by_hand import f1_of_tables, normal_interval
from benches.cases.data import NAMES, K, labels
from puma_fast._results.markup import Table

CLUSTER = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
RESAMPLES = 9999
USERS = MILLION
DASKS_MEAN = "Dask's own mean of the errors"
# The metric, its columns, and the column of clusters.
JOBS = {
    DASKS_MEAN: (None, ["points", "estimate"], None),
    "mae": ("mae", ["points", "estimate"], None),
    "f1_macro": ("f1_macro", ["truth", "pred"], None),
    "p99": ("p99", ["estimate"], None),
    "mae by user": ("mae", ["points", "estimate"], "user"),
    "roc_auc": ("roc_auc", ["positive", "score"], None),
}


def write_file(path):
    """A million rows. Returns their confusion matrix."""
    import pyarrow as pa
    from pyarrow import parquet

    rng = np.random.default_rng(int(path.stem))
    codes, points = labels(rng, MILLION), rng.choice([1.0, 2, 3, 5, 8], MILLION)
    users, positive = rng.integers(USERS, size=MILLION), rng.random(MILLION) < 0.3
    columns = {
        "truth": pa.array(NAMES).take(codes[0]),
        "pred": pa.array(NAMES).take(codes[1]),
        "points": points,
        "estimate": points + rng.lognormal(size=MILLION) + users % 3,
        "user": users,
        "positive": positive,
        "score": positive + rng.normal(size=MILLION),
    }
    parquet.write_table(pa.table(columns), path)
    return by_hand.table(*codes)


def expected(folder, job, table):
    """The estimate and its interval, by NumPy on whole columns. It takes about 4 GB."""
    from pyarrow import parquet

    metric, names, cluster = JOBS[job]
    if metric == "f1_macro":
        rows = table.sum()
        tables = np.random.default_rng(0).multinomial(rows, table.ravel() / rows, 100_000)
        scores = f1_of_tables(tables.reshape(-1, K, K)).mean(-1)
        return f1_of_tables(table).mean(), np.percentile(scores, [2.5, 97.5])

    def read(name):
        return parquet.read_table(folder, columns=[name])[name].to_numpy()

    if metric == "p99":
        values = np.sort(read(names[0]))
        ranks = binom.ppf([0.025, 0.975], len(values), 0.99).astype(int)
        return np.quantile(values, 0.99), values[ranks]
    if metric == "roc_auc":
        positive, scores = map(read, names)
        high, low = np.sort(scores[positive]), np.sort(scores[~positive])
        # DeLong's variance. These scores have no ties.
        beaten, beating = low.searchsorted(high) / len(low), high.searchsorted(low) / len(high)
        variance = beaten.var() / len(high) + beating.var() / len(low)
        return beaten.mean(), normal_interval(beaten.mean(), variance)
    errors = np.abs(read(names[0]) - read(names[1]))
    deviations = errors - errors.mean()
    if cluster:
        deviations = np.bincount(read(cluster), deviations)
    return errors.mean(), normal_interval(errors.mean(), (deviations**2).sum() / len(errors) ** 2)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def cpu_seconds(client):
    return time.process_time() + sum(client.run(time.process_time).values())


def answer(frame, job):
    metric, names, cluster = JOBS[job]
    columns = [frame[name] for name in names]
    if metric is None:
        return (columns[0] - columns[1]).abs().mean().compute(), None
    clusters = frame[cluster] if cluster else None
    result = pf.bootstrap(metric, *columns, cluster=clusters, n_resamples=RESAMPLES, rng=0)
    return result.estimate, tuple(result.confidence_interval)


def run(folder, job, kill_after=None):
    """The answer, and the measurements. A short job is timed three times, and the best is kept."""
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    with LocalCluster(n_workers=2, memory_limit="1GB", **CLUSTER) as local, Client(local) as client:
        frame, times = dd.read_parquet(folder), []
        workers = set(client.run(os.getpid).values())
        if kill_after:
            threading.Timer(kill_after, os.kill, [min(workers), signal.SIGKILL]).start()
        while len(times) < (1 if kill_after else 3) and sum(wall for wall, _ in times) < 30:
            used, start = cpu_seconds(client), time.perf_counter()
            found = answer(frame, job)
            times.append((time.perf_counter() - start, cpu_seconds(client) - used))
        if (set(client.run(os.getpid).values()) == workers) == bool(kill_after):
            raise RuntimeError(f"A worker {'outlived' if kill_after else 'died in'} {job}.")
        return found, min(times), [peak_megabytes(), *client.run(peak_megabytes).values()]


def apart(function, *arguments):
    """In a new process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def line(title, seconds, peaks):
    cells = [title, *(f"{own:.1f}" for own in seconds), " + ".join(f"{peak:.0f}" for peak in peaks)]
    print(*cells, sep=", ", file=sys.stderr)
    return cells


def main():
    parser = argparse.ArgumentParser(prog="python -m benches.scale", description=__doc__)
    parser.add_argument("--millions", type=int, default=100)
    files, lines = parser.parse_args().millions, []
    with TemporaryDirectory() as folder:
        with ProcessPoolExecutor() as pool:
            table = sum(pool.map(write_file, [Path(folder, f"{i}.parquet") for i in range(files)]))
        for job in JOBS:
            found, seconds, peaks = apart(run, folder, job)
            estimate, interval = apart(expected, folder, job, table)
            check_answer(found[0], estimate, 0)
            if found[1]:
                check_answer(found[1], interval, RESAMPLES)
            lines.append(line(job, seconds, peaks))
        # The last job ends with a shuffle, which is the hardest time to lose a worker.
        again, seconds, _ = apart(run, folder, job, 0.6 * seconds[0])
        np.testing.assert_equal(again, found)
        # The dead worker's own measurements are lost with it.
        lines.append([f"{job}, with a worker killed", f"{seconds[0]:.1f}", "", ""])
    header = ["Job", "Seconds", "CPU seconds", "Peak MB (caller + workers)"]
    print(f"{files * MILLION:,} rows in {files} files\n\n{Table(header, lines, 1).to_markdown()}")


if __name__ == "__main__":
    main()
