"""The tokenizers and the stemmer, in plain Python. Numba is no faster at strings."""

from __future__ import annotations

import re
import string
import unicodedata
from collections.abc import Callable
from functools import lru_cache


class _Translation(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __init__(self, translate: Callable[[str], str]) -> None:
        self.translate = translate

    def __missing__(self, point: int) -> str:
        return self.setdefault(point, self.translate(chr(point)))


_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff\u31f0-\u31ff\u3400-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
)
_CHINESE = re.compile(
    "[\u2001-\u2a6d\u2e80-\u2fdf\u2ff0-\u303f\u3100-\u312f\u31a0-\u31ef\u3200-\u4db5\u4e00-\u9fbb"
    "\uf900-\ufa2d\ufa30-\ufa6a\ufa70-\ufad9\ufe10-\ufe1f\ufe30-\ufe4f\uff00-\uffef]"
)


def _kind(letter: str) -> str:
    """w for part of a word, u for a letter of a script without spaces, m for a mark."""
    group = unicodedata.category(letter)[0]
    if group in "LN":
        return "u" if _UNSPACED.match(letter) else "w"
    return "m" if group == "M" else " "


_KINDS = _Translation(_kind)
_WORD = re.compile("w[wm]*|um*")
_ALPHANUMERIC = _Translation(
    lambda letter: letter if letter.isascii() and letter.isalnum() else " "
)
_SPACED_CHINESE = _Translation(lambda letter: f" {letter} " if _CHINESE.match(letter) else letter)


def _ascii_words(text: str) -> list[str]:
    return text.lower().translate(_ALPHANUMERIC).split()


def _unicode_words(text: str) -> list[str]:
    if text.isascii():
        return _ascii_words(text)
    text = unicodedata.normalize("NFC", text.lower())
    return [text[word.start() : word.end()] for word in _WORD.finditer(text.translate(_KINDS))]


_ESCAPES = {"<skipped>": "", "-\n": "", "&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}
_ALWAYS_APART = re.escape(re.sub("[-.,']", "", string.punctuation))
_PUNCTUATION = re.compile(f"[-.,{_ALWAYS_APART}](?:(?<=[.,])[.,]*)?")


def _set_apart(match: re.Match[str]) -> str:
    marks, text, (start, end) = match[0], match.string, match.span()
    after_digit = start > 0 and text[start - 1] in string.digits
    if marks == "-":
        return " - " if after_digit else "-"
    if marks[0] not in ".,":
        return f" {marks} "
    # Of a row of stops, every other one is set apart by what precedes it. If the last is not
    # one of those, it keeps to a digit that follows.
    last_is_free = len(marks) % 2 == (after_digit or start == 0)
    if last_is_free and text[end : end + 1] in string.digits:
        return marks if len(marks) == 1 else " " + " ".join(marks)
    return f" {' '.join(marks)} "


def _mteval(text: str) -> list[str]:
    text = text.rstrip()
    for old, new in _ESCAPES.items():
        text = text.replace(old, new)
    return _PUNCTUATION.sub(_set_apart, f" {text} ").split()


def _chinese(text: str) -> list[str]:
    return _PUNCTUATION.sub(_set_apart, text.strip().translate(_SPACED_CHINESE)).split()


TOKENIZERS: dict[str, Callable[[str], list[str]]] = {
    "unicode": _unicode_words,
    "ascii": _ascii_words,
    "13a": _mteval,
    "zh": _chinese,
    "char": lambda text: list("".join(text.split())),
    "none": str.split,
}


def _rules(listed: str) -> dict[str, str]:
    return {old: new for old, _, new in (rule.partition(">") for rule in listed.split())}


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


def _shape(word: str) -> str:
    """v for each vowel and c for each consonant."""
    kinds = ["v"]
    for letter in word:
        kinds.append("v" if letter in "aeiou" or (letter == "y" and kinds[-1] == "c") else "c")
    return "".join(kinds[1:])


def _measure(word: str) -> int:
    return _shape(word).count("vc")


def _ends_in_short_syllable(word: str) -> bool:
    shape = _shape(word)
    return shape == "vc" or (shape.endswith("cvc") and word[-1] not in "wxy")


def _replace(word: str, rules: dict[str, str], least: int) -> str:
    if not word.endswith(tuple(rules)):
        return word
    old = next(filter(word.endswith, rules))
    base = word.removesuffix(old)
    return base + rules[old] if _measure(base) >= least else word


def _strip_inflection(word: str) -> str:
    if word[1:] == "ies":
        return word[:3]
    word = _replace(word, _PLURALS, 0)
    if word.endswith("ied"):
        return word[:3] if len(word) == 4 else word[:-2]
    if word.endswith("eed"):
        return _replace(word, {"eed": "ee"}, 1)
    base = word[:-2] if word.endswith("ed") else word.removesuffix("ing")
    if base == word or "v" not in (shape := _shape(base)):
        return word
    if base.endswith(("at", "bl", "iz")):
        return base + "e"
    if base[-2:-1] == base[-1] and shape[-1] == "c":
        return base if base[-1] in "lsz" else base[:-1]
    return base + "e" if _measure(base) == 1 and _ends_in_short_syllable(base) else base


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """The Porter stem of an ASCII token of over three letters, and any other as it is."""
    if len(word) <= 3 or not word.isascii():
        return word
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    word = _strip_inflection(word)
    if word.endswith("y") and len(word) > 2 and _shape(word)[-2] == "c":
        word = word[:-1] + "i"
    word = _replace(word, {"alli": "al"}, 1)
    word = _replace(word, {"ogi": "og"} if word.endswith("logi") else _DOUBLE_SUFFIXES, 1)
    word = _replace(word, _DERIVATIONS, 1)
    word = _replace(word, {"ion": ""} if word.endswith(("sion", "tion")) else _ENDINGS, 2)
    if word.endswith("e") and _measure(word[:-1]) > _ends_in_short_syllable(word[:-1]):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _measure(word) > 1 else word
