"""The Numba text kernel against the Rust one, count for count."""

import random
import string
import sys
import unicodedata

import numpy as np
import pytest

from puma_fast._kernels import kernels, twins

# Each test calls the twin itself, beside the backend's kernel.
pytestmark = pytest.mark.parametrize("backend", ["rust"], indirect=True)

TOKENIZERS = ["unicode", "ascii", "13a", "zh", "char", "verbatim", "edges", "none"]
ASCII = [
    *"abAB019    \n\n...,,--'\0\t\r\x1c\x7f",
    *string.punctuation,
    *["<skipped>", "-\n", "&quot;", "&amp;", "&lt;", "&gt;", "amp;", "lt;", "x" * 7, "x" * 15],
]
OTHER = [
    *"éÉßẞñİıΣσςΑЖж\u212a\u212b’—«\x85\xa0\u2003\u2028\u3000\u200b\xad登录。バ゙ก้หिऩ्로²٣Ａ",
    *["e\u0301", "\u0301", "\u0323", "\u1105\u1169", "\u11a8", "\uf900", "\u0958", "\ufe0f"],
    *["\ud800", "\udc00", "\ud83d\ude00", "\uffff"],
]
ASTRAL = [*"😀𐐀𐐨𠀀\U0001d165\U0002f800\U000e0100\U0010ffff"]
SUFFIXES = (
    "s ss sses ies ied eed ed ing y e l ll at bl iz ational tional enci anci izer bli alli entli "
    "eli ousli ization ation ator alism iveness fulness ousness aliti iviti biliti fulli logi logy "
    "ally icate ative alize iciti ical ful ness al ance ence er ic able ible ant ement ment ent "
    "sion tion ion ou ism ate iti ous ive ize"
)


def assert_same_counts(texts, groups, plan):
    references = [reference for group in groups for reference in group]
    firsts = np.cumsum([0, *map(len, groups)], dtype=np.int64)
    width = 2 + len(plan[2]) + plan[4] + (plan[5] is not None)
    expected, actual = np.full((2, len(references), width), -7, np.int64)
    kernels.count_overlaps(texts, references, firsts, plan, expected, 2)
    twins.count_overlaps(texts, references, firsts, plan, actual, 2)
    for row in np.flatnonzero((actual != expected).any(axis=1))[:1]:
        text = texts[firsts.searchsorted(row, "right") - 1]
        pytest.fail(f"{text!a} against {references[row]!a}: {actual[row]}, not {expected[row]}")


def edited(rng, parts, pieces):
    return "".join(part if rng.random() < 0.85 else rng.choice(pieces) for part in parts)


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize(
    "pieces", [ASCII, ASCII + OTHER, ASCII + OTHER + ASTRAL], ids=["ascii", "bmp", "astral"]
)
def test_random_text(tokenizer, pieces):
    rng, texts, groups = random.Random(0), [], []
    for _ in range(1500):
        # With few pieces to a text, they meet in every order.
        own = [" ", *rng.sample(pieces, rng.choice([2, 5, 20]))]
        parts = rng.choices(own, k=rng.choice([0, 1, 3, 10, 40, 200]))
        texts.append(edited(rng, parts, own))
        groups.append([edited(rng, parts, own) for _ in range(rng.randint(1, 3))])
    assert_same_counts(texts, groups, (tokenizer, False, [1, 2, 3, 4], True, False, None))
    assert_same_counts(texts, groups, (tokenizer, True, [1, 2, 7], False, True, 3000))


@pytest.mark.parametrize("tokenizer", ["13a", "zh"])
def test_stops_and_dashes_among_digits(tokenizer):
    rng = random.Random(1)
    texts = ["".join(rng.choices("1a.,- 登", k=rng.randrange(7))) for _ in range(5000)]
    groups = [[" ".join(text), text + " "] for text in texts]
    assert_same_counts(texts, groups, (tokenizer, False, [1, 2], False, False, None))


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
def test_every_code_point(tokenizer):
    points = [*map(chr, range(0x10000)), *map(chr, range(0x10000, sys.maxunicode + 1, 61))]
    if tokenizer == "unicode":
        # Python's tables may be older than Rust's.
        points = [point for point in points if unicodedata.category(point) != "Cn"]
    texts = [f"a{point}b {point}{point}" for point in points]
    groups = [[f"a b {point.upper()}"] for point in points]
    assert_same_counts(texts, groups, (tokenizer, False, [1], False, False, None))


@pytest.mark.parametrize("tokenizer", ["unicode", "none"])
def test_stems(tokenizer):
    rng, suffixes, texts, groups = random.Random(2), SUFFIXES.split(), [], []
    for _ in range(10_000):
        base = "".join(rng.choices("aeoyybllstwxz1\0é", k=rng.randrange(6)))
        word = base + "".join(rng.choices(suffixes, k=rng.randint(1, 3)))
        # Its stem is likely to be among these, and which of them it is shows in the counts.
        near = [word[:end] + last for end in range(len(word)) for last in ("", "e", "i")]
        texts.append(word)
        groups.append([" ".join(near), " ".join(near[::2]), " ".join(near[: len(near) // 2])])
    assert_same_counts(texts, groups, (tokenizer, True, [1], False, False, None))


def test_long_tokens_that_differ_in_one_byte():
    words = ["x" * length for length in range(1, 35)]
    words += [word[:at] + "\0" + word[at + 1 :] for word in words for at in range(len(word))]
    groups = [[" ".join(words)]] * len(words)
    assert_same_counts(words, groups, ("none", False, [1], False, True, None))
    assert_same_counts([" ".join(words * 2)], groups[:1], ("none", False, [1], False, True, None))


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
def test_no_tokens_at_all(tokenizer):
    assert_same_counts(["", " "], [[""], ["\n", ""]], (tokenizer, True, [1, 2], False, True, 100))
