"""Additive reducers side by side, against each one's totals as a plain matrix product."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

import puma_fast as pf
from puma_fast._engine.design import Design
from puma_fast._engine.joint import Joint
from puma_fast._engine.packing import Packing
from puma_fast._engine.resampling import random_swaps, resample, unchanged
from puma_fast._engine.sums import Bins, Sums, weighted_sums
from puma_fast._intervals import jackknife
from puma_fast._kernels.threads import using_threads

CELLS = 3000
DESIGNS = ["rows", "counts", "weights", "weights counts strata", "cluster counts weights"]


def design_of(kind):
    rng, design = np.random.default_rng(0), Design(CELLS, CELLS)
    if "counts" in kind:
        design.counts = rng.choice([1, 3, 20, 900], CELLS, p=[0.8, 0.1, 0.08, 0.02])
        design.counts[0] = 1
        design.rows = int(design.counts.sum())
    if "weights" in kind:
        design.sample_weight = rng.random(CELLS)
    if "strata" in kind:
        design.strata = rng.integers(2, size=CELLS)
    if "cluster" in kind:
        design.cluster = rng.permutation(CELLS) % 600
    return design


def reducers_of(kind):
    """In each, cell 0 alone adds to the first total, as a rare class would."""
    rng, rare = np.random.default_rng(1), np.arange(CELLS) == 0

    def sparse(width, valued):
        bins = np.where(rare, 0, rng.integers(1, width, (2, CELLS)))
        return Bins(bins, width, np.stack([rng.random(CELLS), np.ones(CELLS)]) if valued else None)

    def dense(values):
        return Sums(np.vstack([0.3 * rare, values]))

    return {
        "narrow": lambda: [dense(rng.random(CELLS)), dense(rng.random(CELLS))],
        "wide": lambda: [dense(rng.normal(size=(20, CELLS)))],
        "whole": lambda: [dense(rng.integers(2, size=CELLS)) for _ in range(9)],
        "few bins": lambda: [sparse(3, False), sparse(3, True), dense(rng.random(CELLS))],
        "many systems": lambda: [sparse(5, valued) for valued in (False, True) * 3],
    }[kind]()


def matrix(reducer):
    """(cells, totals)."""
    if isinstance(reducer, Sums):
        return np.column_stack([*reducer.values, np.ones(CELLS)])
    table = np.zeros((CELLS, reducer.width))
    for row, bins in enumerate(reducer.bins):
        table[np.arange(CELLS), bins] += reducer.values[row] if len(reducer.values) else 1
    return table


every_case = pytest.mark.parametrize(
    ("layout", "kind"),
    [(d, k) for d in DESIGNS for k in ("narrow", "wide", "whole", "few bins", "many systems")],
)


@every_case
def test_all_reducers_total_the_same_resamples(layout, kind):
    design, reducers = design_of(layout), reducers_of(kind)
    joint = Joint(design, reducers)
    assert set(joint.readers) == set(reducers)
    assert (joint.groups is not None) == (kind == "few bins" and design.cluster is None)
    weights = design.weights(design.sampler(joint.groups).counts(4, slice(0, 40)))
    found = resample(design, [(reducer, unchanged) for reducer in reducers], 40, 4)
    for reducer, totals in zip(reducers, found, strict=True):
        expected = weights @ matrix(reducer)
        np.testing.assert_allclose(totals, expected, rtol=1e-11, atol=1e-9)
        np.testing.assert_array_equal(totals == 0, expected == 0)


@every_case
def test_swaps_split_the_totals_by_one_fair_coin_per_unit(layout, kind):
    design, reducers, count = design_of(layout), reducers_of(kind), 2000
    found = random_swaps(design, reducers, lambda *sides: [*map(np.hstack, sides)], count, 4, False)
    table, counts = np.hstack([matrix(reducer) for reducer in reducers]), design.unit_counts()
    units = design.fold(table.T)
    np.testing.assert_allclose(sum(found), np.tile(units @ counts, (count, 1)), 1e-11, 1e-9)
    covariance = (units * counts) @ units.T / 4
    spread = np.sqrt(np.diag(covariance))
    for side in found:
        assert (np.abs(side.mean(axis=0) - units @ counts / 2) < 5 * spread / count**0.5).all()
        assert (np.abs(np.cov(side.T) - covariance) < 0.16 * np.outer(spread, spread)).all()
    assert ((found[0][:, 0] == 0) != (found[1][:, 0] == 0)).all()


def test_a_total_whose_units_were_all_swapped_is_exactly_zero():
    values = np.zeros((1, CELLS))
    values[0, [0, 70, 71, 2000]] = 0.1, 0.2, 0.3, 0.7
    (kept,) = random_swaps(design_of("rows"), [Sums(values)], lambda kept, _: kept, 999, 1, False)
    assert set(kept[kept[:, 0] < 0.09, 0]) == {0}


@pytest.mark.parametrize("kind", ["wide", "few bins"])
def test_threads_change_no_bit(kind):
    design, reducers, found = design_of("weights counts strata"), reducers_of(kind), []
    for threads in (1, 3):
        with using_threads(threads):
            drawn = resample(design, [(reducer, unchanged) for reducer in reducers], 700, 4)
            swaps = random_swaps(design, reducers, lambda kept, _: kept, 700, 4, False)
        found.append(np.hstack(drawn + swaps))
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("draws", [1, 1023, 1024, 2**26 - 1, 2**26, 2**40])
def test_packed_totals_never_carry(draws):
    columns = np.random.default_rng(0).integers(2, size=(9, 600)) * 1.0
    columns[:, 0] = 1
    columns *= np.array([1, 0, 1, 7, 0.5, -1, 1, 1e300, 1])[:, None]
    columns[8, -1] = 0.25
    packing = Packing(columns, draws)
    assert len(packing.words) < len(columns)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(packing.unpacked(packing.words * draws), columns * draws)


@pytest.mark.parametrize("shape", [(15, 40, 9), (16, 1, 3), (17, 513, 8), (23, 256, 17)])
@pytest.mark.parametrize("dtype", [np.uint32, np.float64])
def test_products_of_any_shape(shape, dtype):
    rng, (resamples, cells, columns) = np.random.default_rng(0), shape
    weights, values = rng.integers(9, size=(resamples, cells)), rng.random((columns, cells))
    np.testing.assert_allclose(weighted_sums(weights.astype(dtype), values), weights @ values.T)


@pytest.mark.parametrize("layout", DESIGNS)
def test_the_jackknife_by_groups_is_that_by_weights(monkeypatch, layout):
    design, reducer = design_of(layout), reducers_of("few bins")[1]
    if design.counts is not None:
        design.counts = np.minimum(design.counts, 5)
        design.rows = int(design.counts.sum())
    found = jackknife._without_groups(design, (reducer, unchanged), 3)
    monkeypatch.setattr(jackknife, "_MOST_TOTALS", 0)
    expected = jackknife._without_groups(design, (reducer, unchanged), 3)
    np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_the_jackknife_leaves_out_each_cluster():
    rng = np.random.default_rng(0)
    (y, p), cluster = rng.integers(3, size=(2, 400)), np.arange(400) % 20
    weights = rng.random(400)
    y[cluster == 4] = 3

    def without(left_out):
        kept = cluster != left_out
        return f1_score(
            y[kept],
            p[kept],
            labels=np.unique(y[kept]),
            average="macro",
            sample_weight=weights[kept],
            zero_division=0,
        )

    found = pf.bootstrap(
        "f1_macro", y, p, cluster=cluster, sample_weight=weights, rng=0, zero_division=0
    )
    assert found.standard_error == pytest.approx(np.std([*map(without, range(20))]) * 19**0.5)
