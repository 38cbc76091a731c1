"""The twin of tokenize.rs, words.rs and alphabet.rs: a number for each token of a batch of texts.

Python's string methods change case and undo escapes. After that every token is a span of the
UTF-8 bytes, and the tokenizers differ only in the kind that they give each code point.
"""

from __future__ import annotations

import string
import sys
import unicodedata
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from puma_fast._base import Array, Ints
from puma_fast._kernels.twins.jit import inlined, jit, multiply_high, u64
from puma_fast._kernels.twins.text_porter import stem_spans

# The kinds of code point. A mark goes with whatever precedes it. A stop or a dash stands alone
# or is part of a word, by the digits beside it, and edge punctuation by its place in the word.
_SPACE, _ALONE, _WORD, _MARK, _STOP, _DASH, _EDGE = range(7)

# Ranges of code points, with both ends included. tokenize.rs says what they are.
_WHITESPACE = "9-D 1C-20 85-85 A0-A0 1680-1680 2000-200A 2028-2029 202F-202F 205F-205F 3000-3000"
_UNSPACED = (
    "E00-EFF 1000-109F 1780-17FF 3005-30FF 31F0-31FF 3400-9FFF F900-FAFF FF66-FF9F 20000-3FFFF"
)
_CHINESE = (
    "2001-2A6D 2E80-2FDF 2FF0-303F 3100-312F 31A0-31EF 3200-4DB5 4E00-9FBB F900-FA2D FA30-FA6A "
    "FA70-FAD9 FE10-FE1F FE30-FE4F FF00-FFEF"
)
_ESCAPES = {"<skipped>": "", "-\n": "", "&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}


def number_tokens(texts: list[str], tokenizer: str, stem: bool) -> tuple[Ints, int, Ints]:
    """The tokens' numbers, a bound on those, and the offsets that cut them into the texts."""
    texts = _prepared(texts, tokenizer)
    # A space ends each text, and eight bytes can be read from any token's start.
    joined = " ".join([*texts, " " * 8])
    data = np.frombuffer(bytearray(joined, "utf-8", "surrogatepass"), np.uint8)
    # The kernel trusts these, so a subclass's own __len__ must have no say.
    lengths = np.fromiter(map(str.__len__, texts), np.int64, len(texts))
    kinds = _kinds(tokenizer, _point_bound(data))
    offsets = np.zeros(len(texts) + 1, np.int64)
    if tokenizer in ("char", "verbatim"):
        # A character has no stem, and its code point can be its number.
        points = np.empty(len(joined), np.int64)
        highest = _find_characters(data, lengths, kinds, points, offsets)
        return points[: offsets[-1]], highest + 1, offsets
    starts, stops = np.empty((2, len(joined)), np.int64)
    _find_tokens(data, lengths, kinds, tokenizer != "zh", starts, stops, offsets)
    numbers, distinct = _number_spans(data, starts[: offsets[-1]], stops)
    if stem:
        # The first spans are now the distinct words, so each is stemmed once.
        stem_spans(data, starts[:distinct], stops)
        stems, distinct = _number_spans(data, starts[:distinct], stops)
        numbers = stems[numbers]
    return numbers, distinct, offsets


def _prepared(texts: list[str], tokenizer: str) -> list[str]:
    if tokenizer == "unicode":
        return [unicodedata.normalize("NFC", text.lower()) for text in texts]
    if tokenizer == "ascii":
        return list(map(str.lower, texts))
    if tokenizer == "13a":
        return [_unescaped(t) if "&" in t or "<" in t or "\n" in t else t for t in texts]
    if tokenizer == "zh":
        return list(map(str.strip, texts))
    return texts


def _unescaped(text: str) -> str:
    text = text.rstrip()
    for old, new in _ESCAPES.items():
        if old[0] in text:  # A search for one character is many times faster.
            text = text.replace(old, new)
    return text


def _point_bound(data: Array) -> int:
    highest = data.max()
    return 0x80 if highest < 0x80 else 0x10000 if highest < 0xF0 else sys.maxunicode + 1


def _within(ranges: str, bound: int) -> Array:
    inside = np.zeros(bound, bool)
    for span in ranges.split():
        first, last = span.split("-")
        inside[int(first, 16) : int(last, 16) + 1] = True
    return inside


@cache
def _kinds(tokenizer: str, bound: int) -> Array:
    """The kind of each code point under `bound`. Looking up every category takes 0.1 s."""
    kinds = np.full(bound, _SPACE, np.uint8)
    if tokenizer == "unicode":
        groups = np.fromiter(map(unicodedata.category, map(chr, range(bound))), "U1", bound)
        letters = (groups == "L") | (groups == "N")
        kinds[letters] = _WORD
        kinds[letters & _within(_UNSPACED, bound)] = _ALONE
        kinds[groups == "M"] = _MARK
        return kinds
    if tokenizer == "ascii":
        kinds[list((string.ascii_letters + string.digits).encode())] = _WORD
        return kinds
    kinds[:] = _WORD
    if tokenizer == "verbatim":
        return kinds
    if tokenizer == "edges":
        kinds[list(string.punctuation.encode())] = _EDGE
    if tokenizer in ("13a", "zh"):
        kinds[list(string.punctuation.encode())] = _ALONE
        kinds[list(b"'.,-")] = _WORD, _STOP, _STOP, _DASH
    if tokenizer == "zh":
        kinds[_within(_CHINESE, bound)] = _ALONE
    kinds[_within(_WHITESPACE, bound)] = _SPACE
    return kinds


@inlined
def _decode(data: Array, at: int) -> tuple[int, int]:
    """The code point at `at`, and its length in bytes."""
    lead = int(data[u64(at)])
    if lead < 0x80:
        return lead, 1
    point = lead << 6 | data[u64(at + 1)] & 0x3F
    if lead < 0xE0:
        return point & 0x7FF, 2
    point = point << 6 | data[u64(at + 2)] & 0x3F
    if lead < 0xF0:
        return point & 0xFFFF, 3
    return (point << 6 | data[u64(at + 3)] & 0x3F) & 0x1FFFFF, 4


@inlined
def _is_digit(byte: int) -> bool:
    return 0x30 <= byte <= 0x39


@jit
def _find_characters(data: Array, lengths: Ints, kinds: Array, points: Ints, offsets: Ints) -> int:
    """Keep the code points that are not of the kind `_SPACE`. Returns the highest."""
    at, kept, highest = 0, 0, 0
    for text in range(len(lengths)):
        for _ in range(lengths[text]):
            point, width = _decode(data, at)
            points[u64(kept)] = point
            kept += kinds[u64(point)] != _SPACE
            highest = max(highest, point)
            at += width
        offsets[text + 1] = kept
        at += 1
    return highest


@inlined
def _splits_off(data: Array, kinds: Array, at: int, starts_word: bool) -> bool:
    """Whether the punctuation at `at` ends a word, or starts one that no punctuation ends."""
    last = _EDGE
    at += 1
    while True:
        point, width = _decode(data, at)
        if kinds[u64(point)] == _SPACE:
            return last != _EDGE or not starts_word
        if not starts_word:
            return False
        last = int(kinds[u64(point)])
        at += width


@jit
def _find_tokens(
    data: Array, lengths: Ints, kinds: Array, padded: bool, starts: Ints, stops: Ints, offsets: Ints
) -> None:
    """`lengths` count code points. With `padded`, a text's ends part a stop from a digit."""
    at, started, stopped = 0, 0, 0
    used = -1  # In a row of stops, mteval's rule for one after a non-digit takes every other.
    for text in range(len(lengths)):
        before, length = _SPACE, lengths[text]
        for index in range(length + 1):
            point, width = _decode(data, at)
            kind = int(kinds[u64(point)])
            if kind >= _MARK:
                if kind == _MARK:
                    at += width
                    continue
                after_digit = index > 0 and _is_digit(data[at - 1])
                if kind == _EDGE:
                    apart = _splits_off(data, kinds, at, before == _SPACE)
                elif kind == _DASH:
                    apart = after_digit
                elif at != used and not after_digit and (padded or index > 0):
                    apart, used = True, at + 1
                else:
                    apart = not _is_digit(data[at + 1]) and (padded or index + 1 < length)
                kind = _ALONE if apart else _WORD
            # Written always and kept by counting, as a branch is mispredicted once a token.
            starts[u64(started)] = stops[u64(stopped)] = at
            parted = (kind != _WORD) | (before != _WORD)
            started += parted & (kind != _SPACE)
            stopped += parted & (before != _SPACE)
            before = kind
            at += width
        offsets[text + 1] = started


def _load(_: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(data)(context, builder, arguments[0])
        address = builder.gep(array.data, [arguments[1]])
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return u64(data, u64), generate


_load_eight: Any = intrinsic(_load)
# By count, the bits that hold the first bytes of eight.
_FIRST_BYTES = (np.tri(9, 8, -1, np.uint8) * np.uint8(255)).view(np.uint64).ravel()


@inlined
def _chunk(data: Array, start: int, stop: int) -> Any:
    """The first eight bytes of a span, with zeros past its end."""
    return _load_eight(data, start) & _FIRST_BYTES[u64(min(stop - start, 8))]


def _number_spans(data: Array, starts: Ints, stops: Ints) -> tuple[Ints, int]:
    """Number the spans, and move the first of each number to that place in `starts` and `stops`."""
    numbers, heads = np.empty(len(starts), np.int64), np.empty(len(starts), np.uint64)
    table = np.full(2 << len(starts).bit_length(), -1, np.int32)
    return numbers, _intern(data, starts, stops, table, heads, numbers)


@jit
def _intern(data: Array, starts: Ints, stops: Ints, table: Array, heads: Array, out: Ints) -> int:
    distinct, last, odd = 0, u64(len(table) - 1), u64(0x9E3779B97F4A7C15)
    for token in range(len(starts)):
        start, stop = starts[token], stops[token]
        head = _chunk(data, start, stop)
        mixed = head
        for at in range(start + 8, stop, 8):
            mixed = mixed * odd ^ multiply_high(mixed, odd) ^ _chunk(data, at, stop)
        slot = (mixed * odd ^ multiply_high(mixed, odd)) & last
        while table[slot] >= 0:
            other = u64(table[slot])
            if heads[other] == head and stops[other] - starts[other] == stop - start:
                same, shift = True, starts[other] - start
                for at in range(start + 8, stop, 8):
                    same &= _chunk(data, at, stop) == _chunk(data, at + shift, stop + shift)
                if same:
                    break
            slot = (slot + u64(1)) & last
        if table[slot] < 0:
            table[slot] = distinct
            heads[distinct], starts[distinct], stops[distinct] = head, start, stop
            distinct += 1
        out[token] = table[slot]
    return distinct
