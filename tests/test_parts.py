"""Clusters, quantiles and curves on more distinct rows than fit in one place.

The limits are lowered, so these run in this process. tests/test_dask.py has real workers.
"""

import dask
import dask.array as da
import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import puma_fast as pf
from puma_fast._engine.order import METHODS
from puma_fast._engine.parts import clusters, curves, sketch
from puma_fast._sources import collect, partitions

N = 40_000
CHUNKS = (15_000, 0, 1, 14_000, 10_999)
OPTIONS = {"n_resamples": 1999, "rng": 0}
REAL_MOST_NUMBERS = clusters.MOST_NUMBERS


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(collect, "FEW_CELLS", 1)
    monkeypatch.setattr(partitions, "MOST_CELLS", 15_000)
    monkeypatch.setattr(sketch, "POINTS", 2048)
    monkeypatch.setattr(curves, "RANGE_ROWS", 9000)
    monkeypatch.setattr(clusters, "MOST_NUMBERS", 30_000)
    with dask.config.set(scheduler="synchronous"):
        yield


def gather_few_clusters(monkeypatch):
    """Their sums fit one place under the real limit. In parts, their many bins are slow."""
    monkeypatch.setattr(clusters, "MOST_NUMBERS", REAL_MOST_NUMBERS)


def spread(value):
    if isinstance(value, dict):
        return {name: spread(own) for name, own in value.items()}
    if isinstance(value, np.ndarray):
        return da.from_array(value, chunks=(CHUNKS, *value.shape[1:]))
    return value


def in_parts(verb, metric, *data, **options):
    return verb(metric, *map(spread, data), **spread(options))


def assert_close(found, expected):
    """Within the Monte Carlo error of two runs."""
    assert found.method == expected.method
    assert found.standard_error == pytest.approx(expected.standard_error, rel=0.1)
    close = 0.35 * expected.standard_error
    np.testing.assert_allclose(found.confidence_interval, expected.confidence_interval, atol=close)


def assert_as_in_memory(metric, *data, exact, **options):
    """Against resamples of every row."""
    found = in_parts(pf.bootstrap, metric, *data, **options, **OPTIONS)
    expected = pf.bootstrap(metric, *data, exact=True, **options, **OPTIONS)
    assert (found.exact, found.notes) == (exact, expected.notes)
    assert found.estimate == pytest.approx(expected.estimate, rel=1e-12)
    assert_close(found, expected)


def grouped(count):
    """Ids in no order, and values that share an effect within each."""
    rng = np.random.default_rng(count)
    ids = rng.integers(count, size=N)
    return ids, rng.normal(size=count)[ids] + rng.normal(size=N)


def scored(prevalence=0.4, shift=0):
    rng = np.random.default_rng(0)
    y = rng.random(N) < prevalence
    return y, y + rng.normal(size=N) + shift * y


WEIGHTS = np.random.default_rng(1).lognormal(sigma=0.5, size=N) * (np.arange(N) % 7 > 0)
SHAPES = {
    "distinct": lambda x: x,
    "sorted": np.sort,
    "an atom": lambda x: np.where(np.abs(x) < 0.5, 0, x),
    "ties": lambda x: x.round(3),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("q", [0, 0.31, 0.5, 0.99, 1])
def test_quantiles_are_numpys(shape, q, monkeypatch):
    monkeypatch.setattr(sketch, "POINTS", 32)
    x = SHAPES[shape](np.random.default_rng(0).normal(size=N))
    assert in_parts(pf.score, "quantile", x, q=q) == pytest.approx(np.quantile(x, q), rel=1e-14)
    found = in_parts(pf.score, "quantile", x, q=q, sample_weight=WEIGHTS)
    kept = WEIGHTS > 0
    assert found == np.quantile(x[kept], q, weights=WEIGHTS[kept], method="inverted_cdf")


@pytest.mark.parametrize("method", METHODS)
def test_every_quantile_method(method):
    x = np.random.default_rng(0).normal(size=N)
    found = in_parts(pf.score, "p95", x, quantile_method=method)
    assert found == pytest.approx(np.quantile(x, 0.95, method=method), rel=1e-14)


def test_a_medians_resamples_follow_the_binomial_law():
    x = np.random.default_rng(0).permutation(N).astype(float)
    found = in_parts(pf.bootstrap, "median", x, quantile_method="lower", exact=True, rng=0)
    ranks = np.arange(N // 2 - 400, N // 2 + 400)
    expected = stats.binom.sf(N // 2 - 1, N, (ranks + 1) / N)
    below = (found.bootstrap_distribution[:, None] <= ranks).mean(axis=0)
    assert found.exact
    assert np.abs(below - expected).max() < 0.02


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_areas_are_scikit_learns(shape, weights):
    y, s = scored()
    s = SHAPES[shape](s)
    found = in_parts(pf.score, ["roc_auc", "average_precision"], y, s, sample_weight=weights)
    oracles = metrics.roc_auc_score, metrics.average_precision_score
    expected = [oracle(y, s, sample_weight=weights) for oracle in oracles]
    np.testing.assert_allclose(list(found.values()), expected, rtol=1e-12)


def test_one_against_the_rest():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=N)
    odds = rng.random((N, 3)) + 0.5 * np.eye(3)[y]
    s = odds / odds.sum(axis=1, keepdims=True)
    expected = metrics.roc_auc_score(y, s, multi_class="ovr")
    assert in_parts(pf.score, "roc_auc_ovr", y, s) == pytest.approx(expected, rel=1e-12)
    assert_as_in_memory("roc_auc_ovr", y, s, exact=False)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
def test_curves_take_the_shortcut(metric):
    assert_as_in_memory(metric, *scored(), exact=False)
    assert_as_in_memory(metric, *scored(), sample_weight=WEIGHTS, exact=False)


def test_few_positives_fail_the_check_and_are_resampled_exactly():
    assert_as_in_memory("average_precision", *scored(0.001), exact=True)
    found = in_parts(pf.bootstrap, "roc_auc", *scored(0.999), method="percentile", **OPTIONS)
    assert found.exact
    assert_close(found, pf.bootstrap("roc_auc", *scored(0.999), method="percentile", **OPTIONS))


def test_refusals_name_the_remedy():
    for options in {"exact": True}, {"method": "BCa"}:
        with pytest.raises(ValueError, match=r"Resampling roc_auc exactly .* pass exact=False"):
            in_parts(pf.bootstrap, "roc_auc", *scored(), **options)
    with pytest.raises(ValueError, match="shortcut is not accurate on this data, so round"):
        in_parts(pf.bootstrap, "average_precision", *scored(0.001), sample_weight=WEIGHTS)
    with pytest.raises(ValueError, match="needs a metric made of sums"):
        in_parts(pf.bootstrap, "roc_auc", *scored(), method="studentized")


@pytest.mark.parametrize("shape", ["distinct", "an atom"])
def test_a_weighted_quantile(shape):
    x = SHAPES[shape](grouped(30_000)[1])
    assert_as_in_memory("quantile", x, q=0.65, sample_weight=WEIGHTS, exact=False)


@pytest.mark.parametrize("count", [4, 500, 30_000])
@pytest.mark.parametrize("metric", ["mean", "median", "f1_macro", "roc_auc", "average_precision"])
def test_clusters_that_span_partitions(metric, count, monkeypatch):
    if count == 4:
        gather_few_clusters(monkeypatch)
    ids, x = grouped(count)
    y = scored()[0]
    data = {"mean": [x], "median": [x], "f1_macro": [y, x + y > 0]}.get(metric, [y, x * y + x + y])
    # Student's t has long tails on four clusters, so its ends need more resamples.
    options = OPTIONS | ({"n_resamples": 19999} if count == 4 else {})
    found = in_parts(pf.bootstrap, metric, *data, cluster=ids, **options)
    expected = pf.bootstrap(metric, *data, cluster=ids, exact=True, **options)
    assert found.notes == expected.notes
    assert found.estimate == pytest.approx(expected.estimate, rel=1e-12)
    assert_close(found, expected)


def test_the_cluster_jackknife_by_hand():
    ids, x = grouped(5)
    names = np.array(["a", "b", "c", "d", "é"], object)[ids]
    found = in_parts(pf.bootstrap, "mean", x, cluster=names, sample_weight=WEIGHTS, rng=0)
    left_out = [np.average(x[ids != k], weights=WEIGHTS[ids != k]) for k in range(5)]
    assert found.exact
    assert found.standard_error == pytest.approx(2 * np.std(left_out), rel=0.02)


def test_a_cluster_is_the_same_whatever_else_its_partition_holds():
    ids, x = grouped(50)
    ids = ids.astype(float)
    ids[0] = 0.5
    assert "which there are 51." in in_parts(pf.bootstrap, "mean", x, cluster=ids).notes[0]


@pytest.mark.parametrize("method", ["BCa", "studentized"])
def test_many_clusters_are_resampled_exactly_where_they_lie(method):
    ids, x = grouped(30_000)
    options = {"cluster": ids, "method": method, **OPTIONS}
    found = in_parts(pf.bootstrap, "mean", x, **options)
    assert found.exact
    assert_close(found, pf.bootstrap("mean", x, **options))


def test_a_window_that_clusters_could_leave_is_widened(monkeypatch):
    monkeypatch.setattr(partitions, "MOST_CELLS", 200_000)
    ids, x = grouped(60)
    assert_as_in_memory("median", x, cluster=ids, exact=True)


@pytest.mark.parametrize("design", ["plain", "weights", "few clusters", "many clusters"])
@pytest.mark.parametrize("metric", ["mae", "mdae", "roc_auc"])
def test_comparisons_are_paired(metric, design, monkeypatch):
    monkeypatch.setattr(sketch, "POINTS", 1 << 14)
    if design == "few clusters":
        gather_few_clusters(monkeypatch)
    ids, x = grouped(30 if design == "few clusters" else 30_000)
    y = scored()[0]
    systems = {"a": x + y, "b": x + y + np.random.default_rng(2).normal(0, 1.5, N)}
    options = {"plain": {}, "weights": {"sample_weight": WEIGHTS}}.get(design, {"cluster": ids})
    found = in_parts(pf.compare, metric, 1.0 * y, systems, **options, **OPTIONS)["a", "b"]
    expected = pf.compare(metric, 1.0 * y, systems, exact=True, **options, **OPTIONS)["a", "b"]
    assert found.difference == pytest.approx(expected.difference, abs=1e-12)
    assert (found.test, found.pvalue) == (expected.test, pytest.approx(expected.pvalue, abs=0.05))
    assert_close(found, expected)


def test_rescaled_scores_do_not_differ():
    y, s = scored()
    found = in_parts(pf.compare, "roc_auc", y, {"a": s, "b": np.exp(s)}, **OPTIONS)["a", "b"]
    assert (found.difference, found.pvalue) == (0, 1)
