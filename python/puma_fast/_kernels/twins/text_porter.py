"""The twin of porter.rs. A word is `data[start:stop]`, and each step returns its new `stop`."""

from __future__ import annotations

import numpy as np

from puma_fast._base import Array, Ints
from puma_fast._kernels.twins.jit import inlined, jit, u64


def _packed(letters: str) -> int:
    """Up to eight ASCII letters as a number, the last in the lowest byte."""
    return int.from_bytes(letters.encode(), "big")


def _rules(listed: str, least: int = 0) -> Ints:
    """A row for each `old>new`, which needs a stem whose measure is at least `least`.

    Letters before a + must be there too, but belong to the stem.
    """
    rows = []
    for rule in listed.split():
        suffix, _, new = rule.partition(">")
        kept, _, old = suffix.rpartition("+")
        mask = _packed("\x7f" * len(kept + old))
        rows.append((mask, _packed(kept + old), len(old), _packed(new), len(new), least))
    return np.array(rows, np.int64)


_MASK, _OLD, _OLD_COUNT, _NEW, _NEW_COUNT, _LEAST = range(6)
_IRREGULAR = _rules(
    "skies>sky dying>die lying>lie tying>tie news>news inning>inning innings>inning "
    "outing>outing outings>outing canning>canning cannings>canning howe>howe proceed>proceed "
    "exceed>exceed succeed>succeed"
)
_PLURALS = _rules("sses>ss ies>i ss>ss s")
_DOUBLE_SUFFIXES = (
    "ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble entli>ent eli>e ousli>ous "
    "ization>ize ation>ate ator>ate alism>al iveness>ive fulness>ful ousness>ous aliti>al "
    "iviti>ive biliti>ble fulli>ful l+ogi>og"
)
_DERIVATIONS = "icate>ic ative alize>al iciti>ic ical>ic ful ness"
_ENDINGS = "al ance ence er ic able ible ant ement ment ent s+ion t+ion ou ism ate iti ous ive ize"
_STEPS = (
    _rules("alli>al", 1),
    _rules(_DOUBLE_SUFFIXES, 1),
    _rules(_DERIVATIONS, 1),
    _rules(_ENDINGS, 2),
)

_E, _I, _L, _S, _W, _X, _Y, _Z = b"eilswxyz"
_AT, _BL, _ED, _IZ = map(_packed, ["at", "bl", "ed", "iz"])
_EED, _IED, _IES, _ING = map(_packed, ["eed", "ied", "ies", "ing"])
_VOWELS = np.isin(np.arange(256), list(b"aeiou"))


@inlined
def _tail(data: Array, start: int, stop: int) -> int:
    """The last eight letters, or as many as there are, packed."""
    tail = 0
    for at in range(max(start, stop - 8), stop):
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
def _is_short_syllable(shape: int, length: int, last: int) -> bool:
    return shape == 0b010 and (length == 2 or (last != _W and last != _X and last != _Y))


@inlined
def _apply(data: Array, stop: int, rules: Ints, rule: int) -> int:
    base, count = stop - rules[rule, _OLD_COUNT], rules[rule, _NEW_COUNT]
    for index in range(count):
        data[base + index] = rules[rule, _NEW] >> 8 * (count - 1 - index) & 0xFF
    return int(base + count)


@inlined
def _replace(data: Array, start: int, stop: int, rules: Ints) -> int:
    """Apply the first rule whose suffix fits, if the stem is long enough for it."""
    tail = _tail(data, start, stop)
    for rule in range(len(rules)):
        if tail & rules[rule, _MASK] == rules[rule, _OLD]:
            measure, _ = _form(data, start, stop - rules[rule, _OLD_COUNT])
            return _apply(data, stop, rules, rule) if measure >= rules[rule, _LEAST] else stop
    return stop


@inlined
def _strip_inflection(data: Array, start: int, stop: int) -> int:
    if stop - start == 4 and _tail(data, start, stop) & 0xFFFFFF == _IES:
        return stop - 1
    stop = _replace(data, start, stop, _PLURALS)
    three = _tail(data, start, stop) & 0xFFFFFF
    if three == _IED:
        return stop - 1 if stop - start == 4 else stop - 2
    if three != _ING and three & 0xFFFF != _ED:
        return stop
    base = stop - 3 if three in (_ING, _EED) else stop - 2
    measure, shape = _form(data, start, base)
    if three == _EED:
        return stop - 1 if measure > 0 else stop
    if measure == 0 and shape == 0:  # It has no vowel.
        return stop
    two, last = _tail(data, start, base) & 0xFFFF, data[base - 1]
    if two >> 8 == last and shape & 1 == 0:
        return base if last in (_L, _S, _Z) else base - 1
    if two in (_AT, _BL, _IZ) or (measure == 1 and _is_short_syllable(shape, base - start, last)):
        data[base] = _E
        return base + 1
    return base


@inlined
def _irregular(data: Array, start: int, stop: int) -> int:
    """The word's row in `_IRREGULAR`, or -1."""
    tail = _tail(data, start, stop)
    for rule in range(len(_IRREGULAR)):
        if tail == _IRREGULAR[rule, _OLD] and stop - start == _IRREGULAR[rule, _OLD_COUNT]:
            return rule
    return -1


@jit
def stem_spans(data: Array, starts: Ints, stops: Ints) -> None:
    """Stem the ASCII spans of over three letters in place. A stem is never longer than its word."""
    for word in range(len(starts)):
        start, stop, bits = starts[word], stops[word], 0
        for at in range(start, stop):
            bits |= data[u64(at)]
        if stop - start <= 3 or bits >= 0x80:
            continue
        rule = _irregular(data, start, stop)
        if rule >= 0:
            stops[word] = _apply(data, stop, _IRREGULAR, rule)
            continue
        stop = _strip_inflection(data, start, stop)
        if stop - start > 2 and data[stop - 1] == _Y and _form(data, start, stop - 1)[1] & 1 == 0:
            data[stop - 1] = _I
        for rules in _STEPS:
            stop = _replace(data, start, stop, rules)
        if data[stop - 1] == _E:
            measure, shape = _form(data, start, stop - 1)
            if measure > _is_short_syllable(shape, stop - 1 - start, data[stop - 2]):
                stop -= 1
        if data[stop - 1] == data[stop - 2] == _L and _form(data, start, stop)[0] > 1:
            stop -= 1
        stops[word] = stop
