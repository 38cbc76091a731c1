"""The twin of ngrams.rs, which explains the method: shared n-grams of short texts, by bit masks."""

from __future__ import annotations

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from puma_fast._base import Array, Bools, Ints
from puma_fast._kernels.twins.jit import count_ones, inlined, jit, u64

LANES = 8
_LEAST_ORDER = 3
_TOKENS_PER_ORDER = 200


def suits(tokens: Ints, highest: int) -> Bools:
    """Whether strips suit texts of up to so many tokens, and n-grams of up to `highest`."""
    return (tokens <= _TOKENS_PER_ORDER * highest) & (_LEAST_ORDER <= highest <= LANES)


@inlined
def toggle_masks(numbers: Ints, start: int, end: int, masks: Array) -> None:
    """Set the masks of the strip of up to 64 tokens at `start`, or clear them if they are set."""
    for at in range(start, min(start + 64, end)):
        masks[u64(numbers[u64(at)])] ^= u64(1) << u64(at - start)


def _match_strip_code(_: Any, text: Any, masks: Any, unmatched: Any, free: Any) -> Any:
    """Match `text` to a strip. Updates `free`, and the lanes of `unmatched` for each token.

    It is written as vectors, since Numba does not vectorize a loop of eight steps.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        text, masks, unmatched, free = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        vector, picks = (ir.VectorType(ir.IntType(bits), LANES) for bits in (64, 32))
        zeros, ones, lanes = vector([0] * LANES), vector([-1] * LANES), list(range(LANES))
        unmatched_at, free_at = (
            builder.bitcast(array.data, vector.as_pointer()) for array in (unmatched, free)
        )
        equal_now = cgutils.alloca_once_value(builder, zeros)
        free_now = cgutils.alloca_once_value(builder, builder.load(free_at, align=8))
        with cgutils.for_range(builder, text.nitems) as loop:
            number = builder.load(builder.gep(text.data, [loop.index]))
            mask = builder.load(builder.gep(masks.data, [number]))
            mask = builder.insert_element(zeros, mask, ir.IntType(32)(0))
            mask = builder.shuffle_vector(mask, zeros, picks([0] * LANES))
            shorter = builder.load(equal_now)
            shorter = builder.shuffle_vector(shorter, ones, picks([LANES, *lanes[:-1]]))
            equal = builder.and_(shorter, builder.lshr(mask, vector(lanes)))
            builder.store(equal, equal_now)

            place, left = builder.gep(unmatched_at, [loop.index]), builder.load(free_now)
            wanted = builder.load(place, align=8)
            found = builder.and_(builder.and_(equal, wanted), left)
            earliest = builder.and_(found, builder.sub(zeros, found))
            builder.store(builder.xor(left, earliest), free_now)
            none = builder.icmp_unsigned("==", found, zeros)
            builder.store(builder.select(none, wanted, zeros), place, align=8)
        builder.store(builder.load(free_now), free_at, align=8)
        return context.get_dummy_value()

    return numba.void(text, masks, unmatched, free), generate


_match_strip: Any = intrinsic(_match_strip_code)


@jit
def shared_in_strips(
    numbers: Ints,
    bounds: Ints,
    owners: Ints,
    short: Bools,
    orders: Ints,
    masks: Array,
    scratch: Array,
    out: Ints,
) -> None:
    """Fill a row of `out` for each order, in the columns of the `short` texts' references.

    `scratch` has room for the lanes of a strip, and of each token of the longest text.
    """
    texts, stride = len(short), 65 - orders[-1]
    free, unmatched = scratch[:LANES], scratch[LANES:]
    for pair, owner in enumerate(owners):
        if not short[owner]:
            continue
        text = numbers[bounds[owner] : bounds[owner + 1]]
        start, end = bounds[texts + pair], bounds[texts + pair + 1]
        for at in range(LANES * len(text)):
            unmatched[u64(at)] = ~u64(0)
        for row in range(len(orders)):
            out[row, pair] = 0
        for strip in range(start, end, stride):
            for lane in range(LANES):
                free[lane] = ~u64(0) >> u64(64 - stride)
            toggle_masks(numbers, strip, end, masks)
            _match_strip(text, masks, unmatched, free)
            toggle_masks(numbers, strip, end, masks)
            for row, order in enumerate(orders):
                out[row, pair] += stride - numba.int64(count_ones(free[order - 1]))
