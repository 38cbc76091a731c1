"""The twin of json.rs. A helper gives the place after what it read, or `_NO`."""

from __future__ import annotations

import numpy as np

from puma_fast._base import Array, Bools, Ints
from puma_fast._kernels.twins.jit import inlined, jit, u64

_MOST_KEYS, _MOST_DIGITS = 512, 200
_NO = 1 << 62  # Past every end, so whatever is read from there fails too.
_QUOTE, _BACKSLASH, _COLON, _COMMA, _END_BRACE, _MINUS, _POINT, _ZERO, _U = b'"\\:,}-.0u'
_TRUE, _NULL, _FALSE = tuple(b"true"), tuple(b"null"), tuple(b"false")


def _any_of(members: bytes) -> Bools:
    return np.isin(np.arange(256), list(members))


_WHITE, _OPENING, _SIGN, _EXPONENT = map(_any_of, (b" \t\n\r", b"{[", b"+-", b"eE"))
_DIGIT, _HEX, _ESCAPED = map(_any_of, (b"0123456789", b"0123456789abcdefABCDEF", b'"\\/bfnrt'))
_PLAIN = ~_any_of(bytes(range(32)) + b'"\\')


@inlined
def _peek(data: Array, at: int, end: int) -> int:
    return int(data[u64(at)]) if at < end else 0


@inlined
def _space(data: Array, at: int, end: int) -> int:
    while at < end and _WHITE[data[u64(at)]]:
        at += 1
    return at


@inlined
def _plain(data: Array, at: int, end: int) -> int:
    while at < end and _PLAIN[data[u64(at)]]:
        at += 1
    return at


@inlined
def _digits(data: Array, start: int, end: int, most: int) -> int:
    at = start
    while _DIGIT[_peek(data, at, end)]:
        at += 1
    return at if 0 < at - start <= most else _NO


@inlined
def _word(data: Array, at: int, end: int, word: tuple[int, ...]) -> int:
    for byte in word:
        at = at + 1 if _peek(data, at, end) == byte else _NO
    return at


@inlined
def _string(data: Array, at: int, end: int) -> int:
    at = _plain(data, at, end)
    while _peek(data, at, end) == _BACKSLASH:
        kind = _peek(data, at + 1, end)
        at = at + 2 if kind == _U or _ESCAPED[kind] else _NO
        for _ in range(4 if kind == _U else 0):
            at = at + 1 if _HEX[_peek(data, at, end)] else _NO
        at = _plain(data, at, end)
    return at + 1 if _peek(data, at, end) == _QUOTE else _NO


@inlined
def _number(data: Array, at: int, end: int) -> int:
    at += _peek(data, at, end) == _MINUS
    at = at + 1 if _peek(data, at, end) == _ZERO else _digits(data, at, end, _MOST_DIGITS)
    if _peek(data, at, end) == _POINT:
        at = _digits(data, at + 1, end, end)
    if _EXPONENT[_peek(data, at, end)]:
        signed = _SIGN[_peek(data, at + 1, end)]
        at = _digits(data, at + 1 + signed, end, 2)
    return at


@inlined
def _is_listed(data: Array, start: int, stop: int, names: Array, offsets: Ints) -> bool:
    listed = False
    for name in range(len(offsets) - 1):
        if offsets[name + 1] - offsets[name] == stop - start:
            at = start
            while at < stop and data[at] == names[offsets[name] + at - start]:
                at += 1
            listed |= at == stop
    return listed


@jit
def vouch_json(
    texts: tuple[Array, Ints], required: tuple[Array, Ints], most_depth: int, out: Bools
) -> None:
    (data, offsets), (names, name_offsets) = texts, required
    closings, firsts = np.zeros(most_depth + 1, np.int64), np.zeros(most_depth + 1, np.int64)
    keys = np.zeros(_MOST_KEYS, np.uint64)
    for row in range(len(out)):
        at, end, depth, held, found = offsets[row], offsets[row + 1], 0, 0, 0
        while at < end:
            if closings[depth] == _END_BRACE:
                start = _space(data, at, end) + 1
                stop = _plain(data, start, end)
                at = _space(data, stop + 1, end) + 1
                if at > end or held == _MOST_KEYS:
                    break
                if data[start - 1] != _QUOTE or data[stop] != _QUOTE or data[at - 1] != _COLON:
                    break
                key, repeated = u64(0xCBF29CE484222325), False
                for place in range(start, stop):
                    key = (key ^ u64(data[u64(place)])) * u64(0x100000001B3)
                for place in range(firsts[depth], held):
                    repeated |= keys[u64(place)] == key
                if repeated:
                    break
                keys[held] = key
                held += 1
                if depth == 1:
                    found += _is_listed(data, start, stop, names, name_offsets)
            at = _space(data, at, end)
            byte = _peek(data, at, end)
            if _OPENING[byte]:
                if depth == most_depth:
                    break
                depth += 1
                closings[depth], firsts[depth] = byte + 2, held
                at = _space(data, at + 1, end)
                if _peek(data, at, end) != byte + 2:
                    continue
            elif depth == 0:
                at = _NO
            elif byte == _QUOTE:
                at = _string(data, at + 1, end)
            elif byte == _FALSE[0]:
                at = _word(data, at, end, _FALSE)
            elif byte == _TRUE[0]:
                at = _word(data, at, end, _TRUE)
            elif byte == _NULL[0]:
                at = _word(data, at, end, _NULL)
            else:
                at = _number(data, at, end)
            at = _space(data, at, end)
            while depth and _peek(data, at, end) == closings[depth]:
                held, depth, at = firsts[depth], depth - 1, _space(data, at + 1, end)
            if depth == 0 or _peek(data, at, end) != _COMMA:
                break
            at += 1
        out[row] = offsets[row] < at == end and depth == 0 and found == len(name_offsets) - 1
