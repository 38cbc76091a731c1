"""Quantiles of large samples, whose windows are held to resampling every row."""

import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import puma_fast as pf
from puma_fast._engine import window
from puma_fast._engine.order import METHODS
from puma_fast._intervals import estimate
from puma_fast._kernels import kernels

sys.path.append(str(Path(__file__).parents[1]))
from benches import shortcut as study

N = 12_000
rust_only = pytest.mark.parametrize("backend", ["rust"], indirect=True)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def systems(kind="close", n=N):
    rng = np.random.default_rng(0)
    a, noise = rng.normal(size=(2, n))
    others = {
        "close": [a + 0.02 * noise],
        "opposite": [-a],
        "points": [np.digitize(a + 0.1 * noise, [-1, 0, 0.01, 1]).astype(float)],
        "constant": [np.full(n, 3.0)],
        "many": [a + 0.3 * rng.normal(size=n) for _ in range(5)],
        "rounded": [(a + 0.1 * noise).round(1)],
    }[kind]
    return {str(i): x for i, x in enumerate([a.round(2) if kind == "rounded" else a, *others])}


def drawn(data, q, n_resamples=1500, **options):
    """(systems, resamples), and whether they are said to be exact."""
    found = pf.compare("quantile", data, q=q, n_resamples=n_resamples, **{"rng": 0, **options})
    return np.array([s.bootstrap_distribution for s in found.scores.values()]), found.exact


def in_full(monkeypatch, *arguments, **options):
    with monkeypatch.context() as patch:
        patch.setattr(estimate, "resample_in_windows", lambda *_: None)
        return drawn(*arguments, exact=True, **options)[0]


def assert_same_law(found, expected):
    """For each system, and for its difference from the first."""
    for ours, theirs in zip(
        [*found, *(found[1:] - found[0])], [*expected, *(expected[1:] - expected[0])], strict=True
    ):
        assert stats.ks_2samp(ours, theirs, method="asymp").pvalue > 1e-3


@pytest.fixture
def narrow(monkeypatch):
    """Windows that about half of the resamples leave."""
    monkeypatch.setattr(window, "_rarity", lambda resamples: 0.4)


def test_paired_medians_have_the_law_of_numpy_on_drawn_rows():
    data, rng = systems(), np.random.default_rng(1)
    columns = np.array(list(data.values()))
    expected = [np.median(columns[:, rng.integers(N, size=N)], axis=1) for _ in range(1000)]
    found, exact = drawn(data, 0.5)
    assert exact
    assert_same_law(found, np.transpose(expected))


@pytest.mark.parametrize(
    ("kind", "q", "strata"),
    [
        *((kind, 0.5, 0) for kind in ("opposite", "points", "constant", "many", "rounded")),
        *(("close", q, 0) for q in (0, 0.95, 0.9999, 1)),
        ("points", 1, 0),
        ("close", 0.5, 4),
        ("rounded", 0.9, 3),
        ("close", 0.99, 300),
    ],
)
def test_rows_in_bands_have_the_law_of_all_rows(kind, q, strata, monkeypatch):
    data, options = systems(kind), {}
    if strata:
        options["strata"] = data["0"].argsort().argsort() * strata // (N + 700)
    found, exact = drawn(data, q, **options)
    assert exact
    assert_same_law(found, in_full(monkeypatch, data, q, rng=1, **options))


@pytest.mark.parametrize(("kind", "q"), [("close", 0.5), ("rounded", 0.3), ("close", 1)])
def test_a_resample_that_leaves_its_bands_is_drawn_without_bias(kind, q, narrow, monkeypatch):
    data = systems(kind)
    assert_same_law(drawn(data, q, 600)[0], in_full(monkeypatch, data, q, rng=1))


@pytest.mark.parametrize("method", METHODS)
def test_systems_share_their_rows_under_every_method(method):
    """With ranks for values, the quantiles of one resample are known from each other."""
    ranks = np.random.default_rng(0).permutation(N).astype(float)
    data = {"rising": ranks, "doubled": 2 * ranks, "falling": -ranks}
    (rising, doubled, falling), _ = drawn(data, 0.5, 200, quantile_method=method)
    np.testing.assert_array_equal(doubled, 2 * rising)
    symmetric = method in ("linear", "midpoint", "hazen", "weibull", "averaged_inverted_cdf")
    assert np.abs(rising + falling).max() <= (0 if symmetric else 15)
    assert rising.std() == pytest.approx(N**0.5 / 2, rel=0.2)


@pytest.mark.parametrize("leaving", [False, True])
@pytest.mark.parametrize(
    "keywords", [["cluster"], ["sample_weight"], ["cluster", "sample_weight"]], ids="+".join
)
@pytest.mark.parametrize(
    ("kind", "q"), [("close", 0.5), ("points", 0.5), ("constant", 0), ("close", 1), ("close", 0.99)]
)
def test_drawing_every_unit_gives_the_very_same_resamples(
    kind, q, keywords, leaving, request, monkeypatch
):
    if leaving:
        request.getfixturevalue("narrow")
    rng, data = np.random.default_rng(1), systems(kind)
    columns = {
        "cluster": np.minimum(rng.zipf(1.3, N), 400),
        "sample_weight": rng.integers(4, size=N),
    }
    options = {name: columns[name] for name in keywords} | {"n_resamples": 100}
    found, exact = drawn(data, q, exact=True, **options)
    assert exact
    np.testing.assert_array_equal(found, in_full(monkeypatch, data, q, **options))


@pytest.mark.parametrize("keyword", ["sample_weight", "cluster"])
@pytest.mark.parametrize(
    ("kind", "q"),
    [("close", 0.5), ("points", 0.5), ("points", 1), ("constant", 0.9)]
    + [("close", q) for q in (0, 0.9999, 1)],
)
def test_a_stand_in_has_the_law_of_all_units(kind, q, keyword, monkeypatch):
    rng, data = np.random.default_rng(1), systems(kind, 2 * N)
    columns = {"sample_weight": rng.integers(5, size=2 * N) / 10, "cluster": np.arange(2 * N) // 2}
    options = {keyword: columns[keyword], "n_resamples": 800}
    found, exact = drawn(data, q, **options)
    assert not exact
    assert np.isfinite(found).all()
    assert_same_law(found, in_full(monkeypatch, data, q, rng=1, **options))


@pytest.mark.parametrize(
    "name",
    [
        "median lognormal weights",
        "median weighted, 5 strata",
        "p95 weighted clusters of like values",
    ],
)
def test_the_study_in_brief(name):
    (case,) = (case for case in study.CASES if f"{case.metric} {case.name}" == name)
    found = study.run(case, 20_000, resamples=999, repeats=2)
    assert not found.exact
    assert found.error <= study.MOST_ERROR


@pytest.mark.parametrize(
    ("options", "exact"),
    [
        ({}, False),
        ({"exact": True}, True),
        ({"method": "basic"}, True),
        ({"method": "basic", "exact": False}, False),
        ({"method": "BCa", "exact": False}, True),
    ],
)
def test_a_result_says_what_was_done(options, exact):
    values, weights = 1e12 + systems()["0"], np.random.default_rng(1).lognormal(size=N)
    found = pf.bootstrap("p95", values, sample_weight=weights, n_resamples=99, rng=0, **options)
    assert (found.exact, found.estimate) == (exact, pf.score("p95", values, sample_weight=weights))
    assert found.confidence_interval == pytest.approx([found.estimate] * 2, abs=0.2, rel=0)


def test_a_weight_that_outweighs_all_others_leaves_no_window():
    weights = np.append(1e5, np.random.default_rng(1).random(N - 1))
    assert pf.bootstrap("median", systems()["0"], sample_weight=weights, n_resamples=9).exact


@pytest.mark.parametrize("order", ["random", "periodic", "tied"])
@pytest.mark.parametrize("sigma", [0, 4])
def test_a_score_needs_no_full_sort_to_be_numpys(order, sigma):
    rng, n = np.random.default_rng(0), 5 << 14
    values = rng.normal(size=n) + 10 * (order == "periodic") * (np.arange(n) % 5 == 0)
    values = values.round() if order == "tied" else values
    weights = np.ceil(rng.lognormal(0, sigma, n)) * (rng.random(n) < 0.9)
    by_value = values.argsort()[weights[values.argsort()] > 0]
    running = weights[by_value].cumsum()
    for q in (0, 1e-4, 0.3, 0.5, 0.99, 1):
        assert pf.score("quantile", values, q=q) == pytest.approx(np.quantile(values, q), rel=1e-12)
        options = {"sample_weight": weights, "quantile_method": "inverted_cdf"}
        expected = values[by_value[running.searchsorted(q * running[-1])]]
        assert pf.score("quantile", values, q=q, **options) == expected


@pytest.mark.parametrize("keyword", [None, "strata", "sample_weight", "cluster"])
def test_threads_and_backends_change_no_resample(keyword, backend, monkeypatch):
    column = np.random.default_rng(1).integers(1, 500 if keyword == "cluster" else 4, N)
    options = {keyword: column} if keyword else {}
    one = drawn(systems(), 0.9, workers=1, **options)[0]
    np.testing.assert_array_equal(one, drawn(systems(), 0.9, workers=3, **options)[0])
    monkeypatch.setenv("PUMA_FAST_BACKEND", "numba")
    np.testing.assert_array_equal(one, drawn(systems(), 0.9, **options)[0])


@pytest.mark.parametrize("entries", [0, 7, 8, 50])
def test_entries_are_selected_by_their_running_weight(entries):
    rng = np.random.default_rng(0)
    counts, units = rng.integers(3, size=(20, 9), dtype=np.uint32), rng.integers(9, size=entries)
    weights, out = rng.integers(1, 4, entries) / 2, np.empty((20, 3), np.int64)
    targets = np.sort(rng.integers(entries + 9, size=(20, 3))).astype(float)
    kernels.select_entries(counts, units.astype(np.uint32), weights, targets, out)
    running = (counts[:, units] * weights).cumsum(axis=1)
    np.testing.assert_array_equal(out, (running[:, None] <= targets[..., None]).sum(axis=2))


def ranks_drawn(starts=(0, 1, 2), cells=(1, 0), firsts=(0, 1, 3), places=(0, 2, 1)):
    by = np.array(starts), np.array(cells, np.uint32), np.array(firsts), np.array(places, np.uint32)
    out = np.empty((400, 3), np.int64)
    counts = np.tile(np.array([1, 5], np.uint32), (400, 1))
    kernels.draw_ranks(counts, by, np.array([4, 5, 6]), 7, 0, out)
    return out


def test_ranks_fall_in_their_bands():
    last_of_first, only_of_second, past_the_end = ranks_drawn().T
    assert (set(last_of_first), set(only_of_second), set(past_the_end)) == ({0}, {1, 2}, {3})


@rust_only
@pytest.mark.parametrize(
    "misfit",
    [{"starts": (0, 3)}, {"cells": (2, 0)}, {"firsts": (0, 0, 3)}, {"places": (1, 0, 2)}],
    ids=str,
)
def test_bands_that_do_not_fit_are_refused(misfit):
    with pytest.raises(ValueError, match=r"starts|cell|places"):
        ranks_drawn(**misfit)


@rust_only
def test_an_entry_of_no_unit_is_refused():
    counts, out = np.ones((1, 2), np.uint32), np.empty((1, 1), np.int64)
    with pytest.raises(ValueError, match="units holds 2"):
        kernels.select_entries(counts, np.array([2], np.uint32), np.ones(1), np.zeros((1, 1)), out)
