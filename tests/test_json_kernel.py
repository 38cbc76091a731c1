"""The kernel that vouches for JSON, held to the Python reader."""

import json
import random

import pytest

import puma_fast as pf
from puma_fast._metrics.replies.formats import read_json, surely_json

SCALARS = ["0", "-0", "-12", "3.50", "1e5", "-2.5E-07", "0e+9", "true", "false", "null", '""']
SCALARS += ['"é😀\x7f\ud800"', r'"\"\\\/\b\f\n\r\t"', r'"\u00e9\uD83d"', '"{[,:]}"']
KEYS = ['"a"', '"b"', '"ab"', '""', '"é"']
JUNK = [*'{}[],:"\\ \t\n\r\f\0\x1f\xa0\ufeff-+.019eEuagG/', "NaN", "e999", r"\u0061", '"a":1,']


def random_json(rng, depth=0):
    def spaced(text):
        return rng.choice(["", "", " ", "\r\n\t"]).join(["", text, ""])

    if depth and (depth > 3 or rng.random() < 0.6):
        return spaced(rng.choice(SCALARS))
    keys = rng.sample(KEYS, rng.randrange(4))
    if rng.random() < 0.4:
        return spaced(f"[{spaced(','.join(random_json(rng, depth + 1) for _ in keys))}]")
    pairs = (f"{spaced(key)}:{random_json(rng, depth + 1)}" for key in keys)
    return spaced(f"{{{spaced(','.join(pairs))}}}")


def damaged(rng, text):
    for _ in range(rng.choice([1, 1, 2])):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(["", rng.choice(JUNK)]) + text[at + rng.randrange(2) :]
    return text


def is_ok(text, required=()):
    try:
        value = read_json(text)
    except ValueError:
        return False
    if isinstance(value, dict):
        return all(key in value for key in required)
    return isinstance(value, list) and not required


@pytest.mark.parametrize("required", [[], ["a"], ["é", "", "é"]])
def test_ordinary_json_needs_no_second_look(required):
    rng = random.Random(0)
    texts = [random_json(rng) for _ in range(2000)]
    assert surely_json(texts, required).tolist() == [is_ok(text, required) for text in texts]


@pytest.mark.parametrize("required", [[], ["a"]])
def test_a_yes_is_never_wrong(required):
    rng = random.Random(1)
    texts = [damaged(rng, random_json(rng)) for _ in range(15_000)]
    expected = [is_ok(text, required) for text in texts]
    sure = surely_json(texts, required)
    assert [t for t, yes, ok in zip(texts, sure, expected, strict=True) if yes and not ok] == []
    assert pf.score("spr", texts, required=required or None) == sum(expected) / len(texts)
    result = pf.parse_rate(texts, required=required or None)
    assert [status == "ok" for status in result.strict_statuses] == expected
    for text, value, ok in zip(texts, result.values, expected, strict=True):
        assert not ok or repr(value) == repr(json.loads(text))


def test_a_reply_is_not_completed_by_the_next():
    text = '{"a": [true, -1.5e3, "\\u00e9"], "b": null}'
    halves = [half for at in range(1, len(text)) for half in (text[:at], text[at:])]
    assert not surely_json(halves, []).any()


WIDE = ",".join(f'"{number}":0' for number in range(600))


@pytest.mark.parametrize(
    ("text", "rate"),
    [
        ('{"a": 1, "\\u0061": 2}', 0),
        ('{"\\u0061": 2}', 1),
        ('{"b": {"a": 1}}', 0),
        ('{"a": {"b": 1}, "b": {"b": 2}}', 1),
        ('{"a": {"b": 1}, "a": 2}', 0),
        ('{"a": 1e308}', 1),
        ('{"a": 2e308}', 0),
        ('{"a": 1e-999}', 1),
        ('{"a": ' + "9" * 200 + "e99}", 1),
        ('{"a": ' + "9" * 210 + "e99}", 0),
        ('{"a": ' + "9" * 400 + "}", 1),
        ('{"a": ' + "9" * 400 + ".0}", 0),
        ('{"a": ' + "[" * 99 + "]" * 99 + "}", 1),
        ('{"a": ' + "[" * 100 + "]" * 100 + "}", 0),
        ('{"a": 1,' + WIDE + "}", 1),
        ('{"a": 1,' + WIDE + ', "599": 1}', 0),
    ],
    ids=lambda value: str(value)[:24],
)
def test_the_edges_of_the_grammar(text, rate):
    assert pf.score("spr", [text], required="a") == rate


def test_no_required_field_still_asks_for_an_object():
    assert pf.score("spr", ["{}", "[]"], required=[]) == 0.5


def test_a_wrong_type_is_named_by_its_own_row():
    with pytest.raises(TypeError, match="row 2000"):
        pf.score("spr", ["{}"] * 2000 + [b"{}"])
