"""Fuzz reply extraction: python tests/fuzz/fuzz_replies.py -max_total_time=60 (needs atheris)."""

import json
import math
import sys
from collections import Counter

import atheris
import polars as pl

with atheris.instrument_imports(include=["puma_fast", "ruamel"]):
    import ruamel.yaml  # noqa: F401

    import puma_fast as pf
    from puma_fast._app.study.labels import Classes
    from puma_fast._app.study.replies import read_replies
    from puma_fast._app.study.reply_sets import ExpectedSets
    from puma_fast._app.study.reply_values import Expected
    from puma_fast._messages import InputError

# Bytes past ASCII stand for pieces that chance would seldom spell.
PIECES = ("```", "```json\n", "```yaml\n", "\n```\n", "<think>", "</think>", '{"a": 1}', '"a":')
PIECES += ("a: ", "- ", "&x ", "*x", "!!int ", "%YAML 1.1\n", "---\n", "|a|b|\n", "|-|-|\n", "\\u")
PIECES += ("\\U", "1e999", "null", "\ud800", "\ufeff", "\u2028", "\x85", "é", "[" * 60, "]" * 60)
PIECES += ("Label: ", "The answer is ", "Final answer", "It is a ", "bug", "(B)", " or ", "1,250")
PIECES += (
    "\\boxed{",
    "\\text{",
    "\\frac{1}{",
    "#### ",
    "<answer>",
    "</answer>",
    '{"label": ',
    "**",
)
PIECES += ("9" * 200, "²", "٣", " eggs", "Priority: ")
TASKS = [("label", ["bug", "task"]), ("label", ["A", "B"]), ("label", ["1", "20"]), ("label", [])]
TASKS += [("number", []), ("text", []), ("ids", []), ("labels", ["bug", "task"]), ("labels", [])]
SCHEMA = {"type": ["object", "array"], "uniqueItems": True, "items": {"multipleOf": 0.5}}


def check(data):
    reply = "".join(chr(byte) if byte < 128 else PIECES[byte % len(PIECES)] for byte in data[1:])
    choice = data[0] if data else 0
    check_parsing(reply, choice)
    check_answer(reply.encode("utf-8", "replace").decode(), choice)


def check_answer(reply, choice):
    kind, names = TASKS[choice % len(TASKS)]
    classes, key = Classes(Counter(names)), "label" if choice > 200 else None
    kinds = {"label": Expected(classes), "number": Expected(None), "labels": ExpectedSets(classes)}
    try:
        replies = pl.Series([reply, f"{reply}\nLabel: x"])
        rows, _ = read_replies(replies, kinds.get(kind, kind), key, "y")
    except InputError as error:
        assert "could hold their answer" in str(error)
        return
    for answer, strict, reading, excerpt in rows.rows():
        assert (answer is None) == str(reading).endswith("failure")
        assert (reading is None) == (excerpt is None) and not (strict and reading)
        assert kind != "number" or answer is None or math.isfinite(float(answer))
    # Short of code, JSON, tags, boxes and other statements, nothing displaces a named answer.
    rivals = (
        "`",
        "{",
        "<",
        "####",
        "answer",
        "label",
        "prediction",
        "verdict",
        "estimate",
        '"',
        "'",
    )
    if kind == "label" and names and not any(rival in reply.lower() for rival in rivals):
        assert rows["answer"][1] == "x"


def check_parsing(reply, choice):
    format = ("json", "yaml", "markdown")[choice % 3]
    result = pf.parse_rate([reply], format=format, schema=SCHEMA if choice > 240 else None)
    (status,), (reason,), (value,) = result.statuses, result.reasons, result.values
    assert (status == "ok") == (not reason)
    assert result.strict_rate <= result.extracted_rate
    json.dumps(result.to_dict(), allow_nan=False)
    if format == "json" and result.strict_statuses != ["parse_failure"]:
        assert value == json.loads(reply)
    if format == "json" and status == "ok":
        answer = json.dumps(value)
        assert pf.parse_rate([f"Here:\n{answer}\nBye."]).values == [value]
        assert pf.parse_rate([f"Here:\n{answer[:-1]}"]).statuses == ["parse_failure"]


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
