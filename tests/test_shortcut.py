"""The shortcut for large samples, against exact resampling and against arithmetic."""

import sys
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest

import puma_fast as pf
from puma_fast._engine.summary import Scatter, merged, summarise
from puma_fast._engine.terms import Terms
from puma_fast._sources import collect

sys.path.append(str(Path(__file__).parents[1]))
from benches import shortcut as study

N = 20_000
LIMIT = 1e-3


def errors(seed=0, n=N):
    return np.random.default_rng(seed).lognormal(size=n)


def table(sparse, n=40_000):
    """Three columns, of which the last is the sum of the others. Also the same as dense rows."""
    rng = np.random.default_rng(0)
    values, bins = rng.lognormal(size=n), rng.integers(2, size=n)
    rows = np.stack([values * (bins == 0), values * (bins == 1), values], axis=1)
    if sparse:
        return Terms(3, [values, values], [(0, bins), (2, np.zeros(n, np.int64))]), rows
    return Terms.dense(rows.T), rows


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize("sparse", [False, True])
def test_a_summary_keeps_the_totals_the_covariance_and_every_heavy_row(sparse, counted):
    terms, rows = table(sparse)
    counts = np.random.default_rng(1).integers(1, 4, len(rows)) if counted else None
    summary = summarise(terms, counts, LIMIT)
    every = rows if counts is None else rows.repeat(counts, axis=0)
    with_intercept = np.column_stack([np.ones(len(every)), every[:, :2]])
    leverages = (np.linalg.qr(with_intercept)[0] ** 2).sum(axis=1)
    assert 0 < (leverages > LIMIT).sum() <= summary.counts.sum() < len(every) / 10
    assert set(every[leverages > LIMIT, 2]) <= set(summary.heavy[2])
    cells, design = summary.as_cells()
    assert design.rows == len(every)
    np.testing.assert_allclose(cells @ design.counts, every.sum(axis=0), rtol=1e-12)
    np.testing.assert_allclose(np.cov(cells, fweights=design.counts), np.cov(every.T), rtol=1e-9)


def test_merged_summaries_stay_small_and_exact():
    rows = table(False)[1]
    parts = [summarise(Terms.dense(part.T), None, LIMIT) for part in np.array_split(rows, 50)]
    assert sum(part.light.n for part in parts) == 0
    cells, design = merged([merged(parts[:30]), merged(parts[30:])]).as_cells()
    assert design.cells < len(rows) / 10
    np.testing.assert_allclose(np.cov(cells, fweights=design.counts), np.cov(rows.T), rtol=1e-9)


def test_a_scatter_survives_a_large_offset_and_a_first_row_far_out():
    values = 1e9 + errors()
    values[0] = 1e15
    counts = (np.arange(N) > 0).astype(np.int64)
    scatter = Scatter.of(Terms.dense([values]), counts)
    assert scatter.products[0, 0] == pytest.approx((values[1:] - 1e9).var() * (N - 1), rel=1e-9)


QUICK = [
    "mean Pareto 1.1",
    "mean 1,050 equal spikes, the worst case",
    "mean lognormal, 5 strata",
    "rmse two outliers",
    "ece calibrated",
    "f1_macro lognormal weights",
    "mae two systems that differ on 8 rows",
    "roc_auc balanced",
    "average_precision 30 positives",
    "spearman rho 0.9999",
]


@pytest.mark.parametrize("name", QUICK)
def test_the_study_in_brief(name):
    (case,) = (case for case in study.CASES if f"{case.metric} {case.name}" == name)
    found = study.run(case, N, resamples=1999, repeats=2)
    assert found.exact == case.exact
    assert found.error <= study.MOST_ERROR
    assert found.pvalues is None or found.pvalues[0] == pytest.approx(found.pvalues[1], abs=0.04)


@pytest.mark.parametrize(
    ("options", "exact"),
    [
        ({}, False),
        ({"exact": True}, True),
        ({"method": "BCa"}, True),
        ({"method": "BCa", "exact": False}, False),
        ({"method": "studentized", "exact": False}, False),
    ],
)
def test_a_result_says_what_was_done(options, exact):
    values, options = errors(), options | {"n_resamples": 99}
    result = pf.bootstrap("mean", values, **options)
    comparison = pf.compare("mean", {"a": values, "b": errors(1)}, **options)
    assert result.estimate == comparison.scores["a"].estimate == pf.score("mean", values)
    for found in (result, comparison):
        assert (found.exact, found.to_dict()["exact"]) == (exact, exact)
        assert f"|exact={exact}|" in found.signature
        assert ("approximate" in str(found)) != exact
    assert comparison["b", "a"].exact == comparison.scores["b"].exact == exact


def test_few_units_and_few_cells_are_always_exact():
    labels = np.random.default_rng(0).integers(5, size=(2, 200_000))
    assert pf.bootstrap("mean", errors(n=9999), exact=False, n_resamples=9).exact
    assert pf.bootstrap("mean", errors(), cluster=np.arange(N) // 3, n_resamples=9).exact
    assert pf.bootstrap("f1_macro", *labels, exact=False, n_resamples=9).exact
    assert pf.bootstrap("mae", *labels, exact=False, n_resamples=9).exact


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_numbers_that_cannot_be_squared_are_resampled_exactly(scale):
    found = pf.bootstrap("mean", scale * errors(), n_resamples=999, rng=0)
    assert found.exact
    assert found.standard_error == pytest.approx(scale * errors().std() / N**0.5, rel=0.1)


@pytest.mark.parametrize("size", [1e-3, 1e-5, 1e-7])
def test_a_tiny_difference_keeps_its_spread(size):
    a, gap = errors(), size * np.random.default_rng(1).normal(size=N)
    (found,) = pf.compare("mean", {"a": a + gap, "b": a}, n_resamples=999, rng=0)
    assert found.standard_error == pytest.approx(gap.std() / N**0.5, rel=0.1)
    assert found.effect_size == pytest.approx(gap.mean() / gap.std(ddof=1), rel=1e-3)


def test_equal_systems_do_not_differ():
    (found,) = pf.compare("rmse", 0 * errors(), {"a": errors(), "b": errors()}, rng=0)
    assert (found.exact, found.pvalue, *found.confidence_interval) == (False, 1, 0, 0)


def test_threads_change_no_bit():
    rng = np.random.default_rng(0)
    y, p, weights = *rng.integers(3, size=(2, 100_000)), rng.lognormal(size=100_000)
    one, many = (
        pf.bootstrap("f1_macro", y, p, sample_weight=weights, rng=0, workers=workers)
        for workers in (1, 3)
    )
    assert not one.exact
    np.testing.assert_array_equal(one.bootstrap_distribution, many.bootstrap_distribution)


def test_a_function_keeps_a_keyword_named_exact():
    def scaled(values, exact=1):
        return exact * values.mean()

    assert pf.bootstrap(scaled, [1, 3], exact=5, n_resamples=9).estimate == 10
    assert pf.bootstrap(lambda exact: exact.mean(), [1, 3], exact=True, n_resamples=9).estimate == 2


@pytest.mark.parametrize(("metric", "passes"), [("mae", 1), ("rmse", 1), ("brier", 2)])
def test_partitions_are_summarised_with_no_pass_to_resample(metric, passes, monkeypatch):
    monkeypatch.setattr(collect, "FEW_CELLS", 100)
    truth, answers, reads = np.arange(N) % 2, np.sort(1 / (1 + errors())), []

    def counted(block):
        reads.append(len(block))
        return block

    columns = [da.from_array(column, chunks=N // 10) for column in (truth, answers)]
    columns[1] = columns[1].map_blocks(counted, meta=answers[:0])
    with dask.config.set(scheduler="synchronous"):
        found = pf.bootstrap(metric, *columns, rng=0)
    expected = pf.bootstrap(metric, truth, answers, exact=True, rng=0)
    assert (sum(reads), found.exact, found.method) == (passes * N, False, expected.method)
    assert found.estimate == pytest.approx(expected.estimate, rel=1e-12)
    close = 0.15 * expected.standard_error
    np.testing.assert_allclose(found.confidence_interval, expected.confidence_interval, atol=close)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
def test_rankings_that_differ_on_three_rows_are_not_significant(metric):
    truth = np.arange(N) % 2
    a = truth + np.random.default_rng(0).normal(size=N)
    b = a.copy()
    b[1:6:2] -= 3
    (found,) = pf.compare(metric, truth, {"a": a, "b": b}, test="bootstrap", n_resamples=999, rng=1)
    # A resample lacks all three rows with probability e^-3.
    assert found.pvalue == pytest.approx(2 * np.exp(-3), abs=0.035)
