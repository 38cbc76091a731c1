"""Fuzz the readers of cells: python tests/fuzz/fuzz_cells.py -max_total_time=60 (needs atheris).

Lists are held to Python's own reader, and numbers to `float`.
"""

import ast
import json
import math
import sys
import warnings
from collections import Counter
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["puma_fast"]):
    from puma_fast._app.study.labels import Classes
    from puma_fast._app.study.lists import list_in
    from puma_fast._app.study.puma.logprobs import class_chances
    from puma_fast._messages import InputError
    from puma_fast.io._numbers import parse_numbers

# Bytes past ASCII stand for pieces that chance would seldom spell.
PIECES = ["np.float64(", "tensor([", "array([", ", dtype=int8)", "set(", "c(", "])", "['a', 'b']"]
PIECES += ["True", "None", "nan", "inf", "1e999", "1,000", "1.234,5", "...", "\\u", "\\x", "\\N{"]
PIECES += ["9" * 2500, "[" * 20, "²", "٣", "１", "−", "\xa0", "İ", "ſ", "K", "Major", "Min", "é"]
CLASSES = ["Major", "Minor", "1", "1000", "2.5"]
ODD = [None, True, -1, 0, 800, -1e308, math.nan, "", "1", "Major", [], {}, [[]], [{"token": 1}]]


def check_list(text):
    found = list_in(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        value = ast.literal_eval(text)
        if isinstance(value, list) and all(type(item) in (str, int) for item in value):
            assert list_in(repr(value)) == value or any(len(str(item)) > 99 for item in value)
    if found is not None and all(isinstance(item, str) for item in found):
        assert list_in(json.dumps(found)) == found


def check_numbers(text):
    cells = text.split("|")
    try:
        values = parse_numbers(cells, str, strict=False)
    except InputError:
        return
    assert all(value is None or math.isfinite(value) for value in values)
    with suppress(ValueError):
        plain = float(text)
        assert values[0] in (None, plain), text


def check_label(text):
    assert Classes(Counter(CLASSES)).find(text) in (None, *CLASSES)
    labels = text.split("|")
    classes = Classes(Counter(labels))
    classes.changes(Counter(labels), None, [])
    assert all(classes.find(name) == name for name in classes.names if name == name.strip())


def check_chances(text, choice):
    others = [{"token": word, "logprob": -1.0} for word in text.split("|")]
    tokens = [{**one, "top_logprobs": others} for one in others]
    if choice >= 128:
        tokens[0][list(tokens[0])[choice % 3]] = ODD[choice % len(ODD)]
    for stored in (text, json.dumps(tokens)):
        chances = class_chances(stored, "Major", CLASSES)
        assert chances is None or math.isclose(sum(chances.values()), 1)


def check(data):
    text = "".join(chr(byte) if byte < 128 else PIECES[byte % len(PIECES)] for byte in data[1:])
    check_list(text)
    check_numbers(text)
    check_label(text)
    check_chances(text, data[0] if data else 0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
