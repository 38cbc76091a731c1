"""Fuzz reply extraction: python tests/fuzz/fuzz_replies.py -max_total_time=60 (needs atheris)."""

import json
import sys

import atheris

with atheris.instrument_imports(include=["puma_fast", "ruamel"]):
    import ruamel.yaml  # noqa: F401

    import puma_fast as pf

# Bytes past ASCII stand for pieces that chance would seldom spell.
PIECES = ("```", "```json\n", "```yaml\n", "\n```\n", "<think>", "</think>", '{"a": 1}', '"a":')
PIECES += ("a: ", "- ", "&x ", "*x", "!!int ", "%YAML 1.1\n", "---\n", "|a|b|\n", "|-|-|\n", "\\u")
PIECES += ("\\U", "1e999", "null", "\ud800", "\ufeff", "\u2028", "\x85", "é", "[" * 60, "]" * 60)
SCHEMA = {"type": ["object", "array"], "uniqueItems": True, "items": {"multipleOf": 0.5}}


def check(data):
    reply = "".join(chr(byte) if byte < 128 else PIECES[byte % len(PIECES)] for byte in data[1:])
    choice = data[0] if data else 0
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
