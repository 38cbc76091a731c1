"""Dask columns, on a real cluster of worker processes on loopback."""

import os

import dask
import dask.array as da
import dask.dataframe as dd
import naive
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.metrics import roc_auc_score

import puma_fast as pf
from puma_fast._engine.parts import clusters, curves
from puma_fast._sources import collect, partitions

N = 80_000
UNEVEN = (70_000, 0, 1, 9_000, 999)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    # By default a cluster closes, for good, a worker that is down 15 s after it was first lost.
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, **options) as local,
        Client(local) as new,
    ):
        yield new


@pytest.fixture
def client(cluster, backend):
    """The active scheduler, with its workers on the backend under test."""
    cluster.run(lambda: os.environ.update(PUMA_FAST_BACKEND=backend))
    return cluster


def spread(*columns, chunks=UNEVEN):
    return [da.from_array(column, chunks=(chunks,)) for column in columns]


def assert_agree(found, expected):
    """Equal estimates, and intervals within the Monte Carlo error of 999 resamples."""
    assert (found.n, found.labels) == (expected.n, expected.labels)
    assert found.estimate == pytest.approx(expected.estimate, rel=1e-12)
    assert found.standard_error == pytest.approx(expected.standard_error, rel=0.12)
    close = 0.5 * expected.standard_error
    np.testing.assert_allclose(found.confidence_interval, expected.confidence_interval, atol=close)


def test_discrete_data_gives_the_tallys_bits(client):
    y, p, _ = naive.data("f1_macro", 3000)
    names = np.array(["bug", "task", "epic", "other"])
    frame = pd.DataFrame({"y": names[y], "p": names[p]}).sort_values("y", ignore_index=True)
    parts = dd.from_pandas(frame, npartitions=10)
    parts, frame = parts[parts.y != "epic"], frame[frame.y != "epic"]
    tally = pf.Tally()
    tally.update(frame.y, frame.p)
    found = pf.bootstrap("f1_macro", parts.y, parts.p, rng=0)
    assert found.to_dict() == pf.bootstrap("f1_macro", tally, rng=0).to_dict()
    assert_agree(found, pf.bootstrap("f1_macro", frame.y, frame.p, rng=1))


@pytest.mark.parametrize("metric", ["mdae", "spearman", "roc_auc"])
def test_quantiles_and_ranks_go_through_the_tally(client, metric):
    y, p, _ = naive.data(metric, N, ties=True)
    options = {"n_resamples": 999, "rng": 0}
    assert_agree(
        pf.bootstrap(metric, *spread(y, p), **options), pf.bootstrap(metric, y, p, **options)
    )


def sorted_errors():
    """With the errors sorted, resampling each partition alone would be far too narrow."""
    rng = np.random.default_rng(0)
    y = rng.choice([1.0, 2, 3, 5, 8], N)
    return y, y + np.sort(rng.lognormal(size=N))


def test_distinct_sums_on_sorted_uneven_and_empty_partitions(client):
    y, p = sorted_errors()
    options = {"n_resamples": 999, "rng": 0, "method": "BCa"}
    found = pf.bootstrap(["mae", "rmse", "sa"], *spread(y, p), **options)
    for metric, expected in pf.bootstrap(list(found), y, p, **options).items():
        assert_agree(found[metric], expected)


@pytest.mark.parametrize(
    "options", [{"missing": "wrong"}, {"missing": "drop"}, {"missing": "drop", "weighted": True}]
)
def test_gaps_and_weights(client, options):
    y, p = sorted_errors()
    p[::50] = p[70_000] = np.nan
    weights = 1 + np.arange(N) % 3 if options.get("weighted") else None
    shared = {"missing": options["missing"], "n_resamples": 999, "rng": 0}
    parts = None if weights is None else spread(weights)[0]
    found = pf.bootstrap("mae", *spread(y, p), sample_weight=parts, **shared)
    assert_agree(found, pf.bootstrap("mae", y, p, sample_weight=weights, **shared))
    assert any("1,600" in note for note in found.notes)


def test_compare_pairs_its_resamples_in_every_partition(client):
    y, a = sorted_errors()
    b = a + np.random.default_rng(1).normal(0, 0.01, N)
    truth, *systems = spread(y, a, b)
    found = pf.compare("mae", truth, dict(zip("ab", systems, strict=True)), n_resamples=999, rng=0)
    expected = pf.compare("mae", y, {"a": a, "b": b}, n_resamples=999, rng=0)["a", "b"]
    assert found["a", "b"].difference == pytest.approx(expected.difference, abs=1e-13)
    assert found["a", "b"].standard_error == pytest.approx(expected.standard_error, rel=0.12)
    assert found["a", "b"].pvalue == pytest.approx(expected.pvalue, abs=0.08)


@pytest.mark.parametrize(
    ("metric", "clustered", "fatal_read"),
    [("mae", False, 5), ("p99", False, 15), ("roc_auc", False, 27), ("mae", True, 27)],
)
def test_workers_change_no_bit_even_if_one_is_killed(
    client, tmp_path, monkeypatch, metric, clustered, fatal_read
):
    """A pass reads ten partitions, and the third pass of the last two cases is a shuffle."""
    monkeypatch.setattr(collect, "FEW_CELLS", 100)
    monkeypatch.setattr(curves, "RANGE_ROWS", N // 5)
    monkeypatch.setattr(clusters, "MOST_NUMBERS", N // 2)
    rng = np.random.default_rng(0)
    y, weights = 1.0 * (rng.random(N) < 0.4), rng.random(N)
    ids = np.char.add("user ", rng.integers(N // 2, size=N).astype(str)).astype(object)
    y, p, weights, ids = spread(y, y + rng.normal(size=N), weights, ids, chunks=(N // 10,) * 10)
    design = {"sample_weight": weights, "cluster": ids if clustered else None}

    def run(p):
        data = [p] if metric == "p99" else [y, p]
        result = pf.bootstrap(metric, *data, **design, n_resamples=199, rng=0)
        return result.estimate, result.confidence_interval, result.bootstrap_distribution.tolist()

    def fatal(values):
        with open(tmp_path / "reads", "ab") as reads:
            reads.write(b".")
            reads.flush()
            if reads.tell() == fatal_read:
                (tmp_path / "killed").touch()
                os._exit(9)
        return values

    with dask.config.set(scheduler="synchronous"):
        expected = run(p)
    with dask.config.set(scheduler="threads"):
        assert run(p) == expected
    assert run(p.map_blocks(fatal, meta=np.empty(0))) == expected
    assert (tmp_path / "killed").exists()
    client.wait_for_workers(2)


def test_some_columns_of_parquet_files_are_shuffled(client, monkeypatch, tmp_path):
    monkeypatch.setattr(collect, "FEW_CELLS", 100)
    y, p, _ = naive.data("roc_auc", N)
    frame = pd.DataFrame({"y": y, "p": p, "user": [f"user {row % 7}" for row in range(N)]})
    dd.from_pandas(frame.assign(a=0, b=0, c=0, d=0), npartitions=4).to_parquet(tmp_path)
    parts = dd.read_parquet(tmp_path)
    found, expected = (
        pf.bootstrap("roc_auc", f.y, f.p, cluster=f.user, n_resamples=199, rng=0)
        for f in (parts, frame)
    )
    assert found.estimate == pytest.approx(roc_auc_score(y, p), rel=1e-12)
    assert_agree(found, expected)


def test_refusals_say_why(client, monkeypatch):
    y, p = spread(*sorted_errors())
    monkeypatch.setattr(partitions, "MOST_CELLS", 1000)
    with pytest.raises(ValueError, match="spearman needs the distinct rows on one machine"):
        pf.score("spearman", y, p)
    with pytest.raises(ValueError, match="strata= needs the distinct rows"):
        pf.bootstrap("mae", y, p, strata=y)
    with pytest.raises(TypeError, match="y_pred is a list"):
        pf.score("mae", y, [1, 2])
    with pytest.raises(ValueError, match=r"In partition 3: y_pred has a missing value .* row 4"):
        pf.score("mae", y, da.where(da.arange(N, chunks=(UNEVEN,)) == 70_005, np.nan, p))


def test_a_partition_may_lack_a_class_all_predictions_or_all_weight(client):
    y, p = np.arange(N) >= 70_001, np.random.default_rng(0).random(N)
    assert_agree(
        *(pf.bootstrap("brier", *d, n_resamples=999, rng=0) for d in (spread(y, p), (y, p)))
    )
    weights = 1.0 * y
    found = pf.score("mean", *spread(p), sample_weight=spread(weights)[0])
    assert found == pytest.approx(p[y].mean())
    p[70_001:79_001] = np.nan
    notes = pf.bootstrap("mean", *spread(p), missing="drop", n_resamples=9).notes
    assert notes[0] == "9,000 missing predictions dropped."
