"""With repeated runs each item counts once, and the work follows the rows."""

import numpy as np
import polars as pl
import pytest
from commands import run, write_csv

import puma_fast as pf

RUNS = {
    "equal": lambda rng: np.full(300, 10),
    "1 to 100": lambda rng: rng.integers(1, 101, 300),
    "one item often": lambda rng: np.array([500] + [1] * 299),
    "1, 2 or 4": lambda rng: rng.choice([1, 2, 4], 300),
}
FLAGS = "--id id --run run --truth y --pred p --resamples 19 --json"


def write_runs(path, counts, rng):
    """The file of these runs, and each item's mean error."""
    ids = np.repeat(np.arange(len(counts)), counts)
    errors = rng.random(len(ids))
    runs = np.concatenate([np.arange(count) for count in counts])
    write_csv(path, id=ids, run=runs, y=np.zeros(len(ids)), p=errors)
    return path, np.bincount(ids, errors) / counts


@pytest.mark.parametrize("runs", RUNS)
def test_a_comparison_weighs_items_alike_on_few_rows(tmp_path, monkeypatch, runs):
    rng = np.random.default_rng(0)
    counts = [RUNS[runs](rng) for _ in range(2)]
    base, base_errors = write_runs(tmp_path / "base.csv", counts[0], rng)
    new, new_errors = write_runs(tmp_path / "new.csv", counts[1], rng)
    compare, rows = pf.compare, []

    def counting(metric, truth, systems, **options):
        rows.append(len(truth))
        return compare(metric, truth, systems, **options)

    monkeypatch.setattr(pf, "compare", counting)
    verdict = run("gate", base, new, FLAGS, "--metric mae --margin 0.5").json()
    assert verdict["base"]["estimate"] == pytest.approx(base_errors.mean())
    assert verdict["new"]["estimate"] == pytest.approx(new_errors.mean())
    assert verdict["n"] == 300 and rows[0] <= np.sum(counts)


def test_the_median_of_unequal_runs(tmp_path):
    rng = np.random.default_rng(1)
    path, _ = write_runs(tmp_path / "a.csv", rng.integers(1, 7, 51), rng)
    # Sixty copies of each item, shared evenly among its runs.
    rows = pl.read_csv(path).with_columns(copies=60 // pl.len().over("id"))
    expected = np.median(np.repeat(rows["p"].to_numpy(), rows["copies"]))
    (score,) = run("score", path, FLAGS, "--metric mdae").json()
    assert score["estimate"] == pytest.approx(expected)
