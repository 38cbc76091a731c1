"""Fuzz the JSON kernel: python tests/fuzz/fuzz_json.py -max_total_time=60 (needs atheris)."""

import sys
from contextlib import suppress
from json import JSONDecoder, scanner

import atheris

from puma_fast._metrics.replies import formats

# Compiled code shows the fuzzer no coverage, so json's pure Python parser guides it.
atheris.instrument_func(scanner.py_make_scanner)
GUIDE = JSONDecoder()
for name in ("parse_object", "parse_array"):
    atheris.instrument_func(getattr(GUIDE, name))
GUIDE.scan_once = scanner.py_make_scanner(GUIDE)

# Bytes past ASCII stand for pieces that chance would seldom spell.
PIECES = ('{"a":', ',"a":', ',"b":', "true", "false", "null", "\\u0061", "e308", "9" * 105, "-0.")
PIECES += ("\ud800", "é", "[" * 50, "]" * 50, '{"a":1}', '""', "}", "]", ",")


def check(data):
    text = "".join(chr(byte) if byte < 128 else PIECES[byte % len(PIECES)] for byte in data)
    with suppress(ValueError, RecursionError):
        GUIDE.decode(text)
    if formats.surely_json([text], [])[0]:
        value = formats.read_json(text)
        assert isinstance(value, dict | list)
        assert not formats.surely_json([text], ["a"])[0] or "a" in dict.keys(value)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
