"""The sampler against the exact multinomial. Seeds are fixed, so no test can fail by chance."""

from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
from scipy import stats

from puma_fast._engine.sampler import Sampler
from puma_fast._kernels import kernels, twins

ALPHA = 1e-4


def draw(resamples, cells, counts=None, strata=None, key=1):
    arrays = (None if v is None else np.array(v, np.int64) for v in (counts, strata))
    return Sampler(cells, *arrays).counts(key, slice(0, resamples)).astype(np.int64)


def fits(values, distribution):
    """The chi-square p-value of whole numbers, in bins that each expect enough of them."""
    edges = np.unique(distribution.ppf(np.linspace(0.002, 0.998, 60)))
    edges = edges[distribution.sf(edges) > 1e-3]
    expected = np.diff(distribution.cdf(edges), prepend=0, append=1) * len(values)
    return stats.chisquare(np.bincount(edges.searchsorted(values), None, len(expected)), expected)[
        1
    ]


@pytest.mark.parametrize("counts", [[1, 1], [1, 1, 1], [1] * 5, [2, 1, 3]])
def test_tiny_inputs_follow_the_exact_distribution(counts):
    n, resamples = sum(counts), 60_000
    seen = Counter(map(tuple, draw(resamples, len(counts), None if max(counts) == 1 else counts)))
    outcomes = [c for c in product(range(n + 1), repeat=len(counts)) if sum(c) == n]
    assert set(seen) <= set(outcomes)
    expected = resamples * stats.multinomial(n, np.array(counts) / n).pmf(outcomes)
    assert stats.chisquare([seen[outcome] for outcome in outcomes], expected).pvalue > ALPHA


@pytest.mark.parametrize(
    "counts",
    [
        [48, 48],
        [50, 3],
        [3000, 9],
        [3000, 11],
        [60, 200],
        [900, 100],
        [10**6, 10**5],
        [7 * 10**9, 10**10],
    ],
)
def test_heavy_cells_are_binomial(counts):
    drawn = draw(100_000, 2, counts)
    assert (drawn.sum(axis=1) == sum(counts)).all()
    assert fits(drawn[:, 0], stats.binom(sum(counts), counts[0] / sum(counts))) > ALPHA


@pytest.mark.parametrize("rows", [7, 513, 1000, 1023, 1024, 1025, 2047, 2049, 3333])
def test_rows_are_uniform_across_block_edges(rows):
    drawn = draw(3000, rows)
    assert (drawn.sum(axis=1) == rows).all()
    # Too good a fit would be a fault too.
    assert ALPHA < stats.chisquare(drawn.sum(axis=0)).pvalue < 1 - ALPHA
    for stretch in (slice(0, 1), slice(rows - 1, rows), slice(rows // 3, rows - 1)):
        share = (stretch.stop - stretch.start) / rows
        assert fits(drawn[:, stretch].sum(axis=1), stats.binom(rows, share)) > ALPHA
    assert drawn.var() == pytest.approx(1 - 1 / rows, abs=5 * np.sqrt(3 / drawn.size))


def test_mixed_cells_and_strata_have_multinomial_moments():
    counts = np.array([500, 1, 47, 48, 3, 2000, 30, 30, 1])
    strata = np.array([0, 1, 0, 1, 0, 1, 1, 0, 2])
    drawn, sizes = draw(50_000, 9, counts, strata), np.bincount(strata, counts)
    for stratum, size in enumerate(sizes):
        assert (drawn[:, strata == stratum].sum(axis=1) == size).all()
    covariance = (
        np.diag(counts) - (strata[:, None] == strata) * np.outer(counts, counts) / sizes[strata]
    )
    spread = np.sqrt(np.diag(covariance))
    assert (np.abs(drawn.mean(axis=0) - counts) <= 4.5 * spread / np.sqrt(50_000)).all()
    assert (np.abs(np.cov(drawn.T) - covariance) <= 0.04 * np.outer(spread, spread)).all()


def test_streams_are_unrelated_across_resamples_and_keys():
    first, second = (draw(20_000, 10, key=key)[:, 0] for key in (1, 2))
    for a, b in ((first[1:], first[:-1]), (first, second), (first[1:], second[:-1])):
        assert abs(np.corrcoef(a, b)[0, 1]) < 0.03


def mixed_sampler():
    rng = np.random.default_rng(0)
    counts = np.concatenate([rng.integers(1, 4, 1500), rng.integers(40, 5000, 30)])
    return Sampler(1530, counts, rng.integers(3, size=1530))


@pytest.mark.parametrize("sampler", [Sampler(2500), mixed_sampler()], ids=["rows", "cells"])
def test_a_resample_is_the_same_in_any_chunk_kernel_or_backend(sampler):
    drawn = sampler.counts(5, slice(0, 300))
    np.testing.assert_array_equal(sampler.counts(5, slice(123, 130)), drawn[123:130])
    twin = np.empty_like(drawn)
    twins.draw_counts(sampler.blocks, sampler.draws, sampler.slots, 5, 0, twin)
    np.testing.assert_array_equal(drawn, twin)
    for columns in range(1, 11):
        values = np.random.default_rng(1).random((columns, sampler.cells))
        sums = sampler.sums(sampler.lay_out(values), 5, slice(0, 300))
        np.testing.assert_allclose(sums[:columns, 0], values @ drawn.T, rtol=1e-13)


@pytest.mark.parametrize("columns", [1, 2, 5])
def test_groups_are_summed_apart_and_are_no_strata(columns):
    rng = np.random.default_rng(0)
    counts, strata = rng.choice([1, 2, 60], 900, p=[0.6, 0.38, 0.02]), rng.integers(2, size=900)
    groups, values = rng.integers(3, size=900), rng.random((columns, 900))
    sampler = Sampler(900, counts, strata, groups)
    drawn = sampler.counts(5, slice(0, 3000))
    sums = sampler.sums(sampler.lay_out(values), 5, slice(0, 3000))
    for group in range(3):
        expected = (values * (groups == group)) @ drawn.T
        np.testing.assert_allclose(sums[:columns, group], expected, rtol=1e-13)
        rows, own = counts[strata == 1].sum(), (strata == 1) & (groups == group)
        assert fits(drawn[:, own].sum(axis=1), stats.binom(rows, counts[own].sum() / rows)) > ALPHA


def test_halves_are_independent_fair_binomials():
    counts = np.array([1, 1, 5, 63, 2, 64, 1000, 1])
    picked, twin = np.empty((2, 40_000, 8), np.uint32)
    kernels.draw_halves(counts, 3, 0, picked)
    twins.draw_halves(counts, 3, 0, twin)
    np.testing.assert_array_equal(picked, twin)
    for column, count in zip(picked.T, counts, strict=True):
        assert fits(column, stats.binom(count, 0.5)) > ALPHA
    assert np.abs(np.corrcoef(picked.T) - np.eye(8)).max() < 0.025


@pytest.mark.parametrize("columns", [1, 2, 4, 8])
def test_half_sums_add_up_the_rows_that_the_coins_pick(columns):
    # A group starts on a new word of coins, so as whole words these are the coins of the halves.
    offsets, values = np.array([0, 64, 64, 195]), np.random.default_rng(0).random((195, columns))
    picked, sums = np.empty((20, 195), np.uint32), np.empty((20, 3 * columns))
    kernels.draw_halves(np.ones(195, np.int64), 3, 7, picked)
    kernels.half_sums(offsets, values, 3, 7, sums)
    expected = [picked[:, a:b] @ values[a:b] for a, b in pairwise(offsets)]
    np.testing.assert_allclose(sums, np.hstack(expected), rtol=1e-13)
