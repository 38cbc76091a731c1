"""`puma-fast score` on continuous numbers in Parquet, beside `pl.read_parquet` and `pf.bootstrap`.

The command must need no more peak memory than that script, and at most 1.5 times its time.
Fails on a wrong answer, not on a figure. Linux only.
"""

import argparse
import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from sklearn import metrics

from benches.case import check_answer
from benches.process import COMMAND, Measured, measured
from benches.tables import markdown

SCRIPT = """
import json, sys, polars as pl, puma_fast as pf
path, metric, truth, pred, resamples = sys.argv[1:]
rows = pl.read_parquet(path, columns=[truth, pred])
result = pf.bootstrap(metric, rows[truth], rows[pred], n_resamples=int(resamples), rng=0)
print(json.dumps([result.to_dict()]))
"""
METRICS = {
    "mae": ("actual", "forecast", metrics.mean_absolute_error),
    "mdae": ("actual", "forecast", metrics.median_absolute_error),
    "roc_auc": ("label", "score", metrics.roc_auc_score),
}
MOST_TIME = 1.5


def synthetic(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    actual, label = rng.normal(10, 3, rows), rng.binomial(1, 0.3, rows)
    forecast, score = actual + rng.normal(size=rows), label + rng.normal(size=rows)
    return pl.DataFrame({"actual": actual, "forecast": forecast, "label": label, "score": score})


def compared(path: Path, metric: str, resamples: int, expected: float, rounds: int) -> dict:
    truth, pred, _ = METRICS[metric]
    flags = f"--metric {metric} --truth {truth} --pred {pred} --resamples {resamples} --json"
    # In turns, so that a slow spell of the machine does not fall on one side alone.
    turns = [
        (
            measured(COMMAND, "score", path, *flags.split()),
            measured(SCRIPT, path, metric, truth, pred, resamples),
        )
        for _ in range(rounds)
    ]
    ours, script = (_summary(runs) for runs in zip(*turns, strict=True))
    results = [json.loads(side.out)[0] for side in (ours, script)]
    check_answer([result["estimate"] for result in results], expected, 0)
    # Both intervals have a Monte Carlo error, as one from half the resamples would.
    check_answer(*([result["low"], result["high"]] for result in results), resamples // 2)
    times, sizes = ours.seconds / script.seconds, ours.peak_bytes / script.peak_bytes
    return {
        "Metric": metric,
        "Resamples": f"{resamples:,}",
        "Seconds: command / script": f"{ours.seconds:.2f} / {script.seconds:.2f}",
        "Time": f"{times:.2f}x" + (" MISSED" if times > MOST_TIME else ""),
        "Peak MB: command / script": f"{ours.peak_bytes / 1e6:.0f} / {script.peak_bytes / 1e6:.0f}",
        "Memory": f"{sizes:.2f}x" + (" MISSED" if sizes > 1 else ""),
    }


def _summary(runs: tuple[Measured, ...]) -> Measured:
    """The least time and the median peak of runs that must all print the same."""
    (out,) = {run.out for run in runs}
    peak = int(np.median([run.peak_bytes for run in runs]))
    return Measured(out, min(run.seconds for run in runs), peak)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benches.continuous", description=__doc__)
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--metrics", nargs="+", choices=METRICS, default=list(METRICS))
    parser.add_argument("--resamples", nargs="+", type=int, default=[99, 999, 9999])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rows, table = synthetic(options.rows), []
    with TemporaryDirectory() as folder:
        # With bytecode on disk, as after pip's install, even where the environment turns that off.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=folder)
        path = Path(folder, "rows.parquet")
        rows[:1000].write_parquet(path)
        measured(COMMAND, "score", path, "--metric", "mean", "--pred", "actual")
        rows.write_parquet(path)
        for metric in options.metrics:
            truth, pred, oracle = METRICS[metric]
            expected = oracle(rows[truth], rows[pred])
            table += [
                compared(path, metric, n, expected, options.rounds) for n in options.resamples
            ]
    print(markdown(table))


if __name__ == "__main__":
    main()
