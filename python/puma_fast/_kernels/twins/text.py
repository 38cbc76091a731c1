"""The n-grams and subsequences that texts share with their references.

A batch's tokens are numbered in one array. `bounds` cuts it into the texts and then the
references, and `owners` gives each reference's text.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain, pairwise
from threading import Event
from typing import Any

import numpy as np

from puma_fast._base import Array, Bools, Ints
from puma_fast._kernels.threads import parallel_map
from puma_fast._kernels.twins.jit import count_ones, inlined, jit, u64
from puma_fast._kernels.twins.text_ngrams import (
    LANES,
    shared_in_strips,
    suits,
    toggle_masks,
)
from puma_fast._kernels.twins.text_tokens import number_tokens

# Characters. A batch stems each of its words once, so half this size took a quarter longer.
_BATCH = 1 << 18
# The subsequence kernels return after about this many steps, so that Ctrl-C is noticed.
_BUDGET = 1 << 24
_SLACK = 1 << 13  # slots of a hash table, beyond two a key


def count_overlaps(
    texts: list[str],
    references: list[str],
    firsts: Ints,
    plan: tuple[str, bool, list[int], bool, bool, int | None],
    out: Ints,
    threads: int,
) -> None:
    tokenizer, stem, orders, pooled, lcs, limit = plan
    stop = Event()

    def resume(kernel: Callable[..., Any], *arguments: Any) -> None:
        cursor = np.zeros(2, np.int64)
        while not stop.is_set() and kernel(cursor, *arguments):
            pass

    def work(items: tuple[int, int]) -> None:
        own = firsts[items[0] : items[1] + 1]
        sides = texts[items[0] : items[1]] + references[own[0] : own[-1]]
        numbers, distinct, lines, heads = _number(sides, tokenizer, stem, limit is not None)
        bounds, owners = lines[heads], np.repeat(np.arange(len(own) - 1), np.diff(own))
        lengths, rows = np.diff(bounds), np.empty(out[own[0] : own[-1]].shape[::-1], np.int64)
        rows[0], rows[1] = lengths[owners], lengths[len(own) - 1 :]
        masks, carries = np.zeros(distinct, np.uint64), np.empty(len(numbers), np.uint8)
        if lcs:
            resume(_lcs, numbers, bounds, owners, masks, carries, rows[2 + len(orders)])
        if limit is not None:
            left = np.zeros(distinct, np.int64)
            resume(_union, numbers, lines, heads, owners, limit, masks, carries, left, rows[-1])
        if orders:
            count_ngrams(numbers, bounds, own - own[0], owners, masks, rows[2:])
        out[own[0] : own[-1]] = rows.T

    def count_ngrams(
        numbers: Ints, bounds: Ints, own: Ints, owners: Ints, masks: Array, rows: Ints
    ) -> None:
        """Short texts take one pass over bit masks, and the others a numbering for each order."""
        lengths, items = np.diff(bounds), len(own) - 1
        longer = np.maximum(lengths[:items], np.maximum.reduceat(lengths[items:], own[:-1]))
        short = suits(longer, orders[-1])
        if pooled:
            short &= np.diff(own) == 1
        if short.any():
            scratch = np.empty(LANES * (longer[short].max() + 1), np.uint64)
            shared_in_strips(
                numbers, bounds, owners, short, np.array(orders, np.int64), masks, scratch, rows
            )
        if short.all():
            return
        order, longest = 1, int(longer.max())
        table, keys = np.empty(4 * longest + 2 * _SLACK, np.uint32), np.empty(longest + 1, np.int64)
        tallies = np.zeros((3, max(len(masks), longest + 1)), np.int64)
        for row, wanted in enumerate(orders):
            while order < wanted and not stop.is_set():
                shift = min(order, wanted - order)
                order += shift
                _lengthen(numbers, bounds, own, short, order, shift, table, keys)
            _shared(numbers, bounds, owners, short, order, pooled, tallies, rows[row])

    sizes = np.add.reduceat(np.fromiter(map(len, references), np.int64), firsts[:-1])
    sizes += np.fromiter(map(len, texts), np.int64) + 8
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _BATCH)) + 1
    try:
        parallel_map(work, list(pairwise([0, *cuts.tolist(), len(texts)])), threads)
    finally:
        stop.set()


def _number(
    sides: list[str], tokenizer: str, stem: bool, by_line: bool
) -> tuple[Ints, int, Ints, Ints]:
    """The tokens' numbers and their bound; where each line starts; and each side's first line."""
    heads = np.arange(len(sides) + 1, dtype=np.int64)
    if by_line:
        split = [side.split("\n") for side in sides]
        sides, heads = list(chain.from_iterable(split)), np.cumsum([0, *map(len, split)])
    return *number_tokens(sides, tokenizer, stem), heads


@jit
def _lengthen(
    numbers: Ints,
    bounds: Ints,
    firsts: Ints,
    skipped: Bools,
    order: int,
    shift: int,
    table: Array,
    keys: Ints,
) -> None:
    """Number the n-grams of `order` tokens, by the two shorter ones that lie `shift` apart.

    Each text numbers its own from 1, and those that only its references have get 0. One table
    for the whole batch missed the CPU's cache, and took three times as long.
    """
    texts = len(firsts) - 1
    for text in range(texts):
        if skipped[text]:
            continue
        bits = _table_bits(bounds[text + 1] - bounds[text])
        table[: 1 << bits] = 0
        distinct = 0
        for at in range(bounds[text], bounds[text + 1] - order + 1):
            key = numbers[u64(at)] << 32 | numbers[u64(at + shift)]
            slot = _probe(table, bits, keys, key)
            new = table[slot] == 0
            keys[u64(distinct + 1)] = key
            distinct += new
            numbers[u64(at)] = table[slot] = table[slot] + new * distinct
        for side in range(texts + firsts[text], texts + firsts[text + 1]):
            for at in range(bounds[side], bounds[side + 1] - order + 1):
                key = numbers[u64(at)] << 32 | numbers[u64(at + shift)]
                numbers[u64(at)] = table[_probe(table, bits, keys, key)]


@inlined
def _table_bits(entries: int) -> int:
    """So much room that a second probe is rare, as long as that is cheap to clear."""
    bits = 1
    while 1 << bits < min(16 * entries, 2 * entries + _SLACK):
        bits += 1
    return bits


@inlined
def _probe(table: Array, bits: int, keys: Ints, key: int) -> Any:
    """The slot that holds the number of `key`, or should."""
    # An empty slot now looks like a match, so no branch depends on whether the key is new.
    keys[0] = key
    slot = u64(key) * u64(0x9E3779B97F4A7C15) >> u64(64 - bits)
    while keys[table[slot]] != key:
        slot = (slot + u64(1)) & u64((1 << bits) - 1)
    return slot


@jit
def _shared(
    numbers: Ints,
    bounds: Ints,
    owners: Ints,
    skipped: Bools,
    order: int,
    pooled: bool,
    tallies: Ints,
    out: Ints,
) -> None:
    own, seen, matched = tallies[0], tallies[1], tallies[2]
    texts, total = len(bounds) - 1 - len(owners), 0
    for pair, text in enumerate(owners):
        if skipped[text]:
            continue
        start, end = bounds[texts + pair], bounds[texts + pair + 1] - order + 1
        if pair == 0 or not pooled or owners[pair - 1] != text:
            total = 0
            for at in range(bounds[text], bounds[text + 1] - order + 1):
                own[u64(numbers[u64(at)])] += 1
        for at in range(start, end):
            gram = u64(numbers[u64(at)])
            seen[gram] += 1
            new = int(matched[gram] < min(seen[gram], own[gram]))
            matched[gram] += new
            total += new
        out[pair] = total
        for at in range(start, end):
            seen[u64(numbers[u64(at)])] = 0
        if pair + 1 == len(owners) or not pooled or owners[pair + 1] != text:
            for at in range(bounds[text], bounds[text + 1] - order + 1):
                own[u64(numbers[u64(at)])] = matched[u64(numbers[u64(at)])] = 0


@inlined
def _advance(column: Any, mask: Any, carry: Any) -> tuple[Any, Any]:
    hits = column & mask
    total = column + hits + u64(carry)
    return total | (column & ~mask), (hits | (column & ~total)) >> u64(63)


@jit
def _lcs(
    cursor: Ints, numbers: Ints, bounds: Ints, owners: Ints, masks: Array, carries: Array, out: Ints
) -> bool:
    """Go on from `cursor`: a pair, and its reference's tokens done. True if work remains."""
    texts, steps, done = len(bounds) - 1 - len(owners), 0, cursor[1]
    for pair in range(cursor[0], len(owners)):
        first, last = bounds[owners[pair]], bounds[owners[pair] + 1]
        start, end = bounds[texts + pair], bounds[texts + pair + 1]
        if done == 0:
            out[pair] = 0
        for strip in range(start + done, end, 64):
            if steps > _BUDGET:
                cursor[0], cursor[1] = pair, strip - start
                return True
            toggle_masks(numbers, strip, end, masks)
            column = ~u64(0)
            for at in range(u64(first), u64(last)):
                carry = u64(carries[at]) & u64(strip > start)
                column, carries[at] = _advance(column, masks[u64(numbers[at])], carry)
            toggle_masks(numbers, strip, end, masks)
            out[pair] += np.int64(count_ones(~column))
            steps += last - first
        done = 0
    return False


@jit
def _union(
    cursor: Ints,
    numbers: Ints,
    lines: Ints,
    heads: Ints,
    owners: Ints,
    limit: int,
    masks: Array,
    carries: Array,
    left: Ints,
    out: Ints,
) -> bool:
    """Go on from `cursor`: a pair, and its reference's lines done. True if work remains."""
    texts, steps, done = len(heads) - 1 - len(owners), 0, cursor[1]
    for pair in range(cursor[0], len(owners)):
        own = lines[heads[owners[pair]] : heads[owners[pair] + 1] + 1]
        theirs = lines[heads[texts + pair] : heads[texts + pair + 1] + 1]
        if done == 0:
            out[pair] = 0
            for line in range(len(theirs) - 1):
                if (theirs[line + 1] - theirs[line]) * (own[-1] - own[0]) > limit:
                    out[pair], done = -1, len(theirs)
            for at in range(own[0], own[-1]):
                left[numbers[at]] += 1
        for line in range(done, len(theirs) - 1):
            start, end = theirs[line], theirs[line + 1]
            chosen = _choose(numbers, own, start, end, masks, carries)
            for at in range(start, end):
                if chosen[at - start] and left[numbers[at]] > 0:
                    left[numbers[at]] -= 1
                    out[pair] += 1
            steps += (own[-1] - own[0]) * (2 + (end - start) // 64) + len(own) * (end - start)
            if steps > _BUDGET:
                cursor[0], cursor[1] = pair, line + 1
                return True
        for at in range(own[0], own[-1]):
            left[numbers[at]] = 0
        done = 0
    return False


@inlined
def _choose(numbers: Ints, own: Ints, start: int, end: int, masks: Array, carries: Array) -> Array:
    """Which of the tokens from `start` to `end` lie on an LCS with one of the lines `own`."""
    table = np.empty(((end - start + 63) // 64, own[-1] - own[0]), np.uint64)
    for strip in range(len(table)):
        toggle_masks(numbers, start + 64 * strip, end, masks)
        for line in range(len(own) - 1):
            column = ~u64(0)
            for at in range(own[line], own[line + 1]):
                carry = u64(carries[at]) & u64(strip > 0)
                column, carries[at] = _advance(column, masks[numbers[at]], carry)
                table[strip, at - own[0]] = masks[numbers[at]] | ~column
        toggle_masks(numbers, start + 64 * strip, end, masks)
    chosen = np.zeros(end - start, np.uint8)
    for line in range(len(own) - 1):
        i, j = end - start - 1, own[line + 1] - 1
        while i >= 0 and j >= own[line]:
            turns = table[i // 64, j - own[0]] << u64(63 - i % 64)
            if turns == 0:
                i -= i % 64 + 1
            elif turns >> u64(63) == 0:
                i -= 1
            elif numbers[start + i] == numbers[j]:
                chosen[i] = 1
                i, j = i - 1, j - 1
            else:
                j -= 1
    return chosen
