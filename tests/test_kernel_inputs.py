"""Kernels given empty arrays, arrays that do not fit each other, and lists that change."""

import gc
import sys

import numpy as np
import pytest

from puma_fast._kernels import kernels

SURROGATE = "\ud800"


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
