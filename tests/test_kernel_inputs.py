"""Kernels given empty arrays, arrays that do not fit each other, and lists that change."""

import gc
import sys

import numpy as np
import pytest

import puma_fast as pf
from puma_fast._kernels import kernels

SURROGATE = "\ud800"

# The twins trust their caller, and would read out of bounds.
rust_only = pytest.mark.parametrize("backend", ["rust"], indirect=True)


def as_objects(items):
    return np.array(items, dtype=object)


def fresh_labels(rows):
    """Strings that are each an object of its own, and that only the list keeps alive."""
    return [f"label {row % 3}" + "." * (20 * (row % 2)) for row in range(rows)]


def encode_during(change, items):
    """The codes of `items`, with `change` called by the first garbage collection meanwhile."""
    codes, pending = np.empty(len(items), np.int64), []
    encode, thresholds = kernels.encode_strings, gc.get_threshold()
    encode(items[:1], codes[:1])

    def callback(phase, info):
        if pending:
            pending.pop()()

    gc.callbacks.append(callback)
    gc.set_threshold(1)
    try:
        pending.append(change)
        encode(items, codes)
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(callback)
    assert not pending or sys.version_info >= (3, 12)
    return codes


@pytest.mark.parametrize("container", [list, as_objects])
@pytest.mark.parametrize("rows", [60, 6000])
def test_strings_freed_by_the_garbage_collector_keep_their_codes(container, rows):
    items = container([*fresh_labels(rows), *[SURROGATE] * 4, *fresh_labels(rows)])
    litter = []

    def replace_with_equal_strings():
        items[:rows] = fresh_labels(rows)
        # These take over the memory of the strings just freed.
        litter.extend(label.upper() for label in fresh_labels(rows))

    codes = encode_during(replace_with_equal_strings, items)
    assert codes[:rows].tolist() == codes[-rows:].tolist() == [row % 6 for row in range(rows)]


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="only bytecode starts a collection")
@pytest.mark.parametrize("rows", [60, 6000])
def test_a_list_emptied_by_the_garbage_collector_is_refused(backend, rows):
    items = [*fresh_labels(rows), *[SURROGATE] * 4, *fresh_labels(rows)]
    # The twin's message is NumPy's.
    with pytest.raises(ValueError, match="items changed length" if backend == "rust" else None):
        encode_during(items.clear, items)


@pytest.mark.parametrize("container", [list, as_objects])
def test_encoding_keeps_no_reference_to_a_string(container):
    items = container(fresh_labels(1000))
    before = [sys.getrefcount(item) for item in items]
    kernels.encode_strings(items, np.empty(1000, np.int64))
    assert [sys.getrefcount(item) for item in items] == before


@pytest.mark.parametrize("container", [list, as_objects])
def test_equal_strings_share_a_code_whatever_their_type(container):
    items = container(["é", np.str_("bug"), None, "bug", 3, "", np.str_("é")])
    codes = np.empty(7, np.int64)
    assert kernels.encode_strings(items, codes) == [0, 1, 5]
    assert codes.tolist() == [0, 1, -1, 1, -1, 2, 0]


def u8(*values):
    return np.array(values, np.uint8)


def u32(*values):
    return np.array(values, np.uint32)


def i64(*values):
    return np.array(values, np.int64)


def test_no_rows_give_no_results():
    assert kernels.sort_order(np.empty(0), np.empty(0, np.uint64), u32(), u8(), 2) is None
    assert kernels.distinct_rows([i64(), i64()], 10, 2).tolist() == []
    assert kernels.encode_spans(u8(), i64(0), i64(), 2) == []
    assert kernels.encode_strings([], i64()) == []
    assert kernels.weighted_sums(np.ones((2, 3)), np.empty((0, 3)), np.empty((2, 0))) is None


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_test_per_class_with_no_class_to_compare_is_undefined():
    y = ["a", "b"] * 10
    systems = {"x": y, "z": y[::-1]}
    result = pf.compare("f1_macro", y, systems, labels=["c"], test="wilcoxon_per_class", rng=0)
    assert np.isnan(result.differences[0].pvalue)


def sound_arguments(kernel):
    """Arguments that fit each other, for three cells and two resamples."""
    weights, ranking = np.ones((2, 3), np.uint32), (u32(2, 0, 1), u8(1, 1, 0))
    plan = {"blocks": i64([0, 3, 3, 0, 0]), "draws": i64([3])}
    seed, out = {"key": 1, "first": 0}, np.empty((2, 3))
    summed = {"values": np.ones((3, 4)), **seed, "out": np.empty((2, 4))}
    pairs = {"weights": weights, "x": ranking, "y": ranking}
    gradient = {"weights": weights[:1], "factors": (1.0, 2.0, 3.0), "out": np.empty(3)}
    return {
        "draw_counts": {**plan, "cells": u32(), **seed, "out": out},
        "draw_sums": {**plan, "groups": i64(0), **summed},
        "half_sums": {"offsets": i64(0, 3), **summed},
        "draw_halves": {"counts": i64(1, 2, 3), **seed, "out": out},
        "weighted_sums": {"weights": weights, "values": np.ones((3, 3)), "out": out},
        "binned_sums": {
            "weights": weights,
            "bins": i64([0, 1, 1]),
            "values": np.ones((1, 3)),
            "out": np.empty((2, 2)),
        },
        "fit_strengths": {
            "pairs": i64([0, 1], [1, 2]),
            "wins": np.ones((4, 2)),
            "start": np.zeros(3),
            "least": 0.0,
            "out": out,
        },
        "select": {
            "weights": weights,
            "order": ranking[0],
            "targets": np.ones((2, 1)),
            "out": i64([0], [0]),
        },
        "curve_sums": {
            "weights": weights,
            "by": (u32(), ranking[1]),
            "marked": u8(0, 1, 1),
            "share": False,
            "out": out,
        },
        "operating_points": {
            "weights": weights,
            "by": ranking,
            "marked": u8(0, 1, 1),
            "sloped": u8(0, 0, 1),
            "rule": 0,
            "limits": np.array([0, 0.5, 1]),
            "out": out,
        },
        "rank_products": {**pairs, "scratch": np.empty((3, 2), np.uint32), "out": out},
        "rank_products_abreast": {
            "counts": np.ones((2, 3), np.uint32),
            "y": ranking,
            "scratch": np.empty((4, 4), np.int32),
            "out": out,
        },
        "concordance": {**pairs, "groups": u32(0, 0, 0), "threads": 1, "out": out},
        "curve_gradient": {**gradient, "by": ranking, "marked": u8(0, 1, 1), "share": True},
        "rank_products_gradient": {**pairs, **gradient, "scratch": np.empty(3), "threads": 1},
        "concordance_gradient": {**pairs, **gradient, "groups": u32(0, 0, 0)},
        "distinct_rows": {"columns": [i64(1, 2)], "limit": 9, "threads": 1},
        "sort_order": {
            "values": np.ones(3),
            "words": np.empty(3, np.uint64),
            "order": u32(0, 0, 0),
            "opens": u8(0, 0, 0),
            "threads": 1,
        },
        "mean_difference": {"values": np.ones(3), "scratch": np.empty(3), "threads": 1},
        "order_statistics": {
            "values": np.ones((2, 4)),
            "places": i64(0, 0, 3, 2, 1, 0).reshape(2, 3),
            "out": out,
        },
        "encode_spans": {"data": u8(1, 2), "offsets": i64(0, 2), "codes": i64(0), "threads": 1},
        "encode_strings": {"items": ["a", "b"], "codes": i64(0, 0)},
        "vouch_json": {
            "texts": (u8(*b"{}"), i64(0, 2)),
            "required": (u8(), i64(0)),
            "most_depth": 9,
            "out": np.empty(1, bool),
        },
        "count_overlaps": {
            "texts": ["a"],
            "references": ["a", "b"],
            "firsts": i64(0, 2),
            "plan": ("none", False, [1], False, False, None),
            "out": np.zeros((2, 3), np.int64),
            "threads": 1,
        },
    }[kernel]


MISFITS = [
    ("draw_counts", "blocks", i64([0, 3, 3, 0])),
    ("draw_counts", "blocks", i64([0, 2, 2, 0, 0])),
    ("draw_counts", "blocks", i64([1, 3, 3, 0, 0])),
    ("draw_counts", "blocks", i64([0, 3, 2, 0, 0])),
    ("draw_counts", "blocks", i64([0, 3, 3, 1, 0])),
    ("draw_counts", "draws", i64([3], [3], [3])),
    ("draw_counts", "draws", i64([-3])),
    ("draw_counts", "cells", u32(0, 1, 3)),
    ("draw_counts", "out", np.empty((2, 0))),
    ("draw_sums", "blocks", i64([0, 4, 4, 0, 0])),
    ("draw_sums", "groups", i64()),
    ("draw_sums", "groups", i64(1)),
    ("draw_sums", "values", np.ones((3, 9))),
    ("draw_sums", "out", np.empty((2, 6))),
    ("draw_sums", "out", np.empty((2, 2))),
    ("half_sums", "offsets", i64(0)),
    ("half_sums", "offsets", i64(0, 4)),
    ("half_sums", "offsets", i64(2, 1)),
    ("half_sums", "values", np.ones((3, 5))),
    ("half_sums", "out", np.empty((2, 6))),
    ("draw_halves", "counts", i64()),
    ("draw_halves", "counts", i64(1, -1, 1)),
    ("draw_halves", "out", np.empty((2, 4))),
    ("weighted_sums", "weights", np.ones((2, 4))),
    ("weighted_sums", "values", np.ones((3, 0))),
    ("weighted_sums", "out", np.empty((1, 3))),
    ("binned_sums", "weights", np.ones((2, 2))),
    ("binned_sums", "bins", i64([])),
    ("binned_sums", "bins", i64([0, 1, 2])),
    ("binned_sums", "bins", i64([0, -1, 1])),
    ("binned_sums", "values", np.ones((1, 2))),
    ("binned_sums", "out", np.empty((2, 3))),
    ("select", "weights", np.ones((1, 3))),
    ("select", "order", u32()),
    ("select", "order", u32(0, 1, 3)),
    ("select", "targets", np.ones((2, 0))),
    ("select", "out", i64([0])),
    ("curve_sums", "weights", np.ones((2, 1))),
    ("curve_sums", "by", (u32(), u8())),
    ("curve_sums", "by", (u32(0, 1), u8(1, 1, 1))),
    ("curve_sums", "marked", u8(0, 1)),
    ("curve_sums", "out", np.empty((1, 3))),
    ("operating_points", "weights", np.ones((2, 2))),
    ("operating_points", "by", (u32(0, 1, 3), u8(1, 1, 1))),
    ("operating_points", "marked", u8(0, 1)),
    ("operating_points", "sloped", u8(0, 1)),
    ("operating_points", "rule", 3),
    ("operating_points", "limits", np.empty(0)),
    ("operating_points", "out", np.empty((2, 2))),
    ("rank_products", "weights", np.ones((2, 2), np.uint32)),
    ("rank_products", "x", (u32(0, 1, 3), u8(1, 1, 1))),
    ("rank_products", "y", (u32(), u8(1, 1, 1))),
    ("rank_products", "y", (u32(0, 1), u8(1, 1))),
    ("rank_products", "scratch", np.empty((2, 2), np.uint32)),
    ("rank_products_abreast", "counts", np.ones((2, 2), np.uint32)),
    ("rank_products_abreast", "y", (u32(0, 1, 3), u8(1, 1, 1))),
    ("rank_products_abreast", "scratch", np.empty((3, 4), np.int32)),
    ("rank_products_abreast", "out", np.empty((1, 3))),
    ("concordance", "weights", np.ones((2, 0))),
    ("concordance", "x", (u32(), u8(1, 1, 1))),
    ("concordance", "y", (u32(0, 1, 2), u8(0, 1, 1))),
    ("concordance", "y", (u32(0, 1, 2), u8(1, 2, 1))),
    ("concordance", "groups", u32(0, 0)),
    ("curve_gradient", "weights", np.ones((2, 3))),
    ("curve_gradient", "by", (u32(), u8(1, 1, 1))),
    ("curve_gradient", "marked", u8(0, 1)),
    ("curve_gradient", "out", np.empty(2)),
    ("rank_products_gradient", "weights", np.ones((1, 2))),
    ("rank_products_gradient", "x", (u32(0, 1, 3), u8(1, 1, 1))),
    ("rank_products_gradient", "scratch", np.empty(2)),
    ("concordance_gradient", "y", (u32(0, 1), u8(1, 1))),
    ("concordance_gradient", "groups", u32(0, 0)),
    ("distinct_rows", "columns", []),
    ("distinct_rows", "columns", [i64(1), i64(1, 2)]),
    ("sort_order", "words", np.empty(2, np.uint64)),
    ("sort_order", "order", u32(0, 0)),
    ("sort_order", "opens", u8()),
    ("mean_difference", "scratch", np.empty(2)),
    ("order_statistics", "places", np.zeros((1, 3), np.int64)),
    ("order_statistics", "places", np.full((2, 3), 4)),
    ("order_statistics", "places", np.full((2, 3), -1)),
    ("order_statistics", "out", np.empty((1, 3))),
    ("fit_strengths", "pairs", i64([0, 1], [1, 3])),
    ("fit_strengths", "pairs", i64([0], [1])),
    ("fit_strengths", "wins", np.ones((3, 2))),
    ("fit_strengths", "start", np.zeros(0)),
    ("fit_strengths", "out", np.empty((2, 2))),
    ("encode_spans", "offsets", i64()),
    ("encode_spans", "offsets", i64(0, 3)),
    ("encode_spans", "offsets", i64(-1, 2)),
    ("encode_spans", "offsets", i64(2, 1)),
    ("encode_strings", "codes", i64(0)),
    ("encode_strings", "codes", i64(0, 0, 0)),
    ("vouch_json", "texts", (u8(*b"{}"), i64(0, 3))),
    ("vouch_json", "required", (u8(), i64())),
    ("vouch_json", "out", np.empty(2, bool)),
    ("count_overlaps", "firsts", i64(0)),
    ("count_overlaps", "firsts", i64(0, 1)),
    ("count_overlaps", "firsts", i64(0, 3)),
    ("count_overlaps", "plan", ("unheard of", False, [1], False, False, None)),
    ("count_overlaps", "plan", ("none", False, [0], False, False, None)),
    ("count_overlaps", "out", np.zeros((2, 2), np.int64)),
]


@rust_only
@pytest.mark.parametrize(("kernel", "argument", "value"), MISFITS)
def test_an_argument_that_does_not_fit_is_named(backend, kernel, argument, value):
    run, arguments = getattr(kernels, kernel), sound_arguments(kernel)
    run(**arguments)
    with pytest.raises(ValueError, match=rf"^{argument}\b"):
        run(**arguments | {argument: value})


@rust_only
def test_a_panic_that_no_check_foresees_is_a_runtime_error(backend):
    # An order that repeats a cell is in range, but leaves another cell's scratch entry unwritten.
    repeats = {"y": (u32(0, 0, 1), u8(1, 1, 1)), "groups": np.full(3, 10**9, np.uint32)}
    with pytest.raises(RuntimeError, match="a bug in puma_fast: index out of bounds"):
        kernels.concordance(**sound_arguments("concordance") | repeats)
