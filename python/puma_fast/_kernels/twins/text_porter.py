"""The twin of porter.rs. A word is `data[start:stop]`, and each step returns its new `stop`."""

from __future__ import annotations

import numpy as np

from puma_fast._base import Array, Ints
from puma_fast._kernels.twins.jit import inlined, jit, u64


def _packed(letters: str) -> int:
    """Up to eight ASCII letters as a number, the last in the lowest byte."""
    return int.from_bytes(letters.encode(), "big")


def _rules(listed: str) -> Ints:
    """A row for each `old>new`: the old letters and their count, then the new and theirs."""
    pairs = (rule.partition(">")[::2] for rule in listed.split())
    rows = [(_packed(old), len(old), _packed(new), len(new)) for old, new in pairs]
    return np.array(rows, np.int64)


_IRREGULAR = _rules(
    "skies>sky dying>die lying>lie tying>tie news>news inning>inning innings>inning "
    "outing>outing outings>outing canning>canning cannings>canning howe>howe proceed>proceed "
    "exceed>exceed succeed>succeed"
)
_PLURALS = _rules("sses>ss ies>i ss>ss s")
_DOUBLE_SUFFIXES = _rules(
    "ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble entli>ent eli>e ousli>ous "
    "ization>ize ation>ate ator>ate alism>al iveness>ive fulness>ful ousness>ous aliti>al "
    "iviti>ive biliti>ble fulli>ful"
)
_DERIVATIONS = _rules("icate>ic ative alize>al iciti>ic ical>ic ful ness")
_ENDINGS = _rules("al ance ence er ic able ible ant ement ment ent ou ism ate iti ous ive ize")

_E, _I, _L, _S, _W, _X, _Y, _Z = b"eilswxyz"
_AT, _BL, _ED, _IZ, _LL = map(_packed, ["at", "bl", "ed", "iz", "ll"])
_EED, _IED, _IES, _ING = map(_packed, ["eed", "ied", "ies", "ing"])
_ALLI, _LOGI, _SION, _TION = map(_packed, ["alli", "logi", "sion", "tion"])
_VOWELS = np.isin(np.arange(256), list(b"aeiou"))


@inlined
def _tail(data: Array, start: int, stop: int, count: int) -> int:
    """The last `count` letters, or as many as there are, packed."""
    tail = 0
    for at in range(max(start, stop - count), stop):
        tail = tail << 8 | data[u64(at)]
    return tail


@inlined
def _form(data: Array, start: int, stop: int) -> tuple[int, int]:
    """Porter's m, and a bit for each of the last three letters that is a vowel, the last lowest."""
    measure, shape = 0, 0
    for at in range(start, stop):
        letter = data[u64(at)]
        vowel = _VOWELS[letter] | ((letter == _Y) & (at > start) & (shape & 1 == 0))
        measure += shape & 1 & (not vowel)
        shape = (shape << 1 | vowel) & 0b111
    return measure, shape


@inlined
def _measure(data: Array, start: int, stop: int) -> int:
    return _form(data, start, stop)[0]


@inlined
def _ends_in_short_syllable(data: Array, start: int, stop: int) -> bool:
    if _form(data, start, stop)[1] != 0b010:
        return False
    return stop - start == 2 or data[stop - 1] not in (_W, _X, _Y)


@inlined
def _write(data: Array, at: int, letters: int, count: int) -> int:
    for index in range(count):
        data[at + index] = letters >> 8 * (count - 1 - index) & 0xFF
    return at + count


@inlined
def _replace(data: Array, start: int, stop: int, rules: Ints, least: int) -> int:
    """Apply the first rule whose suffix fits, if the stem's measure is at least `least`."""
    tail = _tail(data, start, stop, 7)
    for rule in range(len(rules)):
        count = rules[rule, 1]
        if tail & (1 << 8 * count) - 1 == rules[rule, 0]:
            if _measure(data, start, stop - count) < least:
                return stop
            return _write(data, stop - count, rules[rule, 2], rules[rule, 3])
    return stop


@inlined
def _strip_inflection(data: Array, start: int, stop: int) -> int:
    if stop - start == 4 and _tail(data, start, stop, 3) == _IES:
        return stop - 1
    stop = _replace(data, start, stop, _PLURALS, 0)
    tail = _tail(data, start, stop, 3)
    if tail == _IED:
        return stop - 1 if stop - start == 4 else stop - 2
    if tail == _EED:
        return stop - 1 if _measure(data, start, stop - 3) > 0 else stop
    if tail != _ING and tail & 0xFFFF != _ED:
        return stop
    base = stop - 3 if tail == _ING else stop - 2
    measure, shape = _form(data, start, base)
    if measure == 0 and shape == 0:  # It has no vowel.
        return stop
    tail = _tail(data, start, base, 2)
    if tail >> 8 == tail & 0xFF and shape & 1 == 0:
        return base if data[base - 1] in (_L, _S, _Z) else base - 1
    if tail in (_AT, _BL, _IZ) or (measure == 1 and _ends_in_short_syllable(data, start, base)):
        data[base] = _E
        return base + 1
    return base


@inlined
def _stem(data: Array, start: int, stop: int) -> int:
    tail = _tail(data, start, stop, 8)
    for rule in range(len(_IRREGULAR)):
        if tail == _IRREGULAR[rule, 0] and stop - start == _IRREGULAR[rule, 1]:
            return _write(data, start, _IRREGULAR[rule, 2], _IRREGULAR[rule, 3])
    stop = _strip_inflection(data, start, stop)
    if stop - start > 2 and data[stop - 1] == _Y and _form(data, start, stop - 1)[1] & 1 == 0:
        data[stop - 1] = _I
    if _tail(data, start, stop, 4) == _ALLI and _measure(data, start, stop - 4) > 0:
        stop -= 2
    if _tail(data, start, stop, 4) != _LOGI:
        stop = _replace(data, start, stop, _DOUBLE_SUFFIXES, 1)
    elif _measure(data, start, stop - 3) > 0:
        stop -= 1
    stop = _replace(data, start, stop, _DERIVATIONS, 1)
    if _tail(data, start, stop, 4) not in (_SION, _TION):
        stop = _replace(data, start, stop, _ENDINGS, 2)
    elif _measure(data, start, stop - 3) > 1:
        stop -= 3
    if data[stop - 1] == _E:
        short = _ends_in_short_syllable(data, start, stop - 1)
        if _measure(data, start, stop - 1) > short:
            stop -= 1
    if _tail(data, start, stop, 2) == _LL and _measure(data, start, stop) > 1:
        stop -= 1
    return stop


@jit
def stem_spans(data: Array, starts: Ints, stops: Ints) -> None:
    """Stem the ASCII spans of over three letters in place. A stem is never longer than its word."""
    for word in range(len(starts)):
        start, stop, bits = starts[word], stops[word], 0
        for at in range(start, stop):
            bits |= data[u64(at)]
        if stop - start > 3 and bits < 0x80:
            stops[word] = _stem(data, start, stop)
