"""Fuzz the date parser: python tests/fuzz/fuzz_dates.py -max_total_time=60 (needs atheris).

Any text gives a date or a ValueError, and a date is the one that Python's own parsers read.
"""

import re
import sys
from contextlib import suppress
from datetime import datetime

import atheris

with atheris.instrument_imports(include=["puma_fast._inputs.dates", "puma_fast._inputs.times"]):
    from puma_fast._inputs.dates import parse_date
    from puma_fast._inputs.times import spans

# Coverage cannot see into a regular expression, so inputs are edits of dates that parse.
SEEDS = [
    "2024-02-03T21:05:00.123+01:00",
    "2024-10-27 02:30",
    "0001-01-01T00:00:00-12:00",
    "9999-12-31 23:59:59.999999999Z",
    "20240213T210500Z",
    "03/Feb/24 12:05 AM",
    "13.02.2024 21:05",
    "2/3/68 9:05 pm",
    "Tue, 13 Feb 2024 21:05:00 GMT+1",
    "Sept. 13, 2024 at 9:05 p.m.",
]
PIECES = [*"0123456789-+/.,: TZ\t\n\0٣３²İſ\ud800", "", "PM", "UTC", "May", "99", "00", "60", "24"]
ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{3})?)?([+-]\d\d:[0-5]\d)?", re.ASCII)


def edited(data):
    text = data.PickValueInList(SEEDS)
    for _ in range(data.ConsumeIntInRange(0, 4)):
        at, cut = data.ConsumeIntInRange(0, len(text)), data.ConsumeIntInRange(0, 2)
        piece = data.PickValueInList(PIECES) if data.ConsumeBool() else data.ConsumeUnicode(2)
        text = text[:at] + piece + text[at + cut :]
    return text


def reference(text):
    with suppress(ValueError):
        if ISO.fullmatch(text):
            return datetime.fromisoformat(text)
        return datetime.strptime(text, "%d/%b/%y %I:%M %p")
    return None


def check(raw):
    data = atheris.FuzzedDataProvider(raw)
    text, other = edited(data), edited(data)
    dayfirst = data.PickValueInList([None, True, False])
    expected = reference(text)
    try:
        moment, nanoseconds = parse_date(text, dayfirst)
    except ValueError as error:
        assert str(error).startswith(("is not", "has the", "could have")), (text, error)
        assert expected is None or "18 hours" in str(error) or not ISO.fullmatch(text), text
    else:
        assert 0 <= nanoseconds < 10**9, text
        assert parse_date(moment.isoformat()).moment == moment, text
        assert expected in (None, moment.replace(microsecond=nanoseconds // 1000)), text
    zone = data.PickValueInList([None, "Europe/Madrid", "Pacific/Apia"])
    try:
        seconds = spans(([text], [other]), ("start", "end"), zone, dayfirst).seconds[0]
    except ValueError as error:
        assert "row 0" in str(error), (text, other, error)
    else:
        assert not seconds < 0, (text, other)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
