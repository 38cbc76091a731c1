"""SA on more rows than its baseline is resampled exactly for, against sums over all pairs."""

import numpy as np
import pytest

import puma_fast as pf
from puma_fast._metrics.baselines import BASELINES, Pool

ROWS = 4200


def truth_of(kind):
    values = np.random.default_rng(0).lognormal(size=ROWS)
    points = np.ceil(2 * values) % 9 / 2 - 1
    nearly = np.append(points[:-1], 0.3)
    return {"distinct": values, "ties": values.round(2), "points": points, "nearly": nearly}[kind]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["distinct", "ties", "points", "nearly"])
@pytest.mark.parametrize("baseline", BASELINES)
def test_the_score_and_its_resamples_have_the_baselines_error(baseline, kind, weighted):
    rng, y = np.random.default_rng(1), truth_of(kind)
    p, w = y + rng.normal(size=ROWS), rng.integers(1, 4, ROWS) if weighted else np.ones(ROWS, int)
    repeated = np.sort(y.repeat(w))
    values, counts = np.unique(repeated, return_counts=True)
    if baseline.startswith("random"):
        pairs = w.sum() ** 2 - (baseline == "random_other") * (w**2).sum()
        guessing = counts @ np.abs(values[:, None] - values) @ counts / pairs
    else:
        guesses = values[counts.argmax()], np.median(repeated), repeated.mean()
        guessing = np.abs(repeated - guesses[BASELINES.index(baseline) - 2]).mean()
    expected = 1 - np.average(np.abs(y - p), weights=w) / guessing
    options = {"baseline": baseline, "sample_weight": w if weighted else None}
    assert pf.score("sa", y, p, **options) == pytest.approx(expected, rel=1e-12)
    found = pf.bootstrap("sa", y, p, n_resamples=200, rng=0, **options)
    assert abs(found.bootstrap_distribution.mean() - expected) < 0.3 * found.standard_error


@pytest.mark.parametrize("rows", [1, 2, 16_385, 40_000])
def test_the_mean_difference_of_consecutive_numbers(rows):
    pool = Pool.of(np.random.default_rng(0).permutation(rows) + 1e9)
    assert pool.own_error("random") == pytest.approx((rows**2 - 1) / (3 * rows), rel=1e-13)


@pytest.mark.parametrize("rows", [300, 70_001])
@pytest.mark.parametrize("shape", ["smooth", "ties", "wide", "outlier", "constant"])
def test_the_mean_difference_is_that_of_the_sorted_gaps(shape, rows):
    u = np.random.default_rng(0).random(rows)
    values = {
        "smooth": np.log(u),
        "ties": np.ceil(3000 * u),
        "wide": np.exp(1400 * u - 700),
        "outlier": np.append(-1e300, 1 + 1e-12 * u[1:]),
        "constant": np.full(rows, 0.1),
    }[shape]
    below = np.arange(1, rows)
    expected = (2 * below * (rows - below) / rows**2 * np.diff(np.sort(values))).sum()
    assert Pool.of(values).own_error("random") == pytest.approx(expected, rel=1e-12, abs=0)
