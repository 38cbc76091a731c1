"""Which of CodeCarbon's rows are of one run, if only their times can tell."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from datetime import timezone
from itertools import pairwise
from typing import NamedTuple

from puma_fast._inputs.dates import parse_date, shows_day_first
from puma_fast._messages import InputError, show

# Timestamps are cut to the second, and are written a little after the measurement.
_SAME_START_S = 2
_PRECISION_S = {0: 86_400, 1: 60}
"""By the colons in a timestamp. A spreadsheet saves none of the seconds that it does not show."""


class Stamp(NamedTuple):
    line: int
    project: str | None
    timestamp: str
    duration: float


def first_lines(stamps: list[Stamp], timestamps: Iterable[str]) -> dict[int, int]:
    """From a row's line to one that stands for its run. An error begins with a line.

    Any of the file's `timestamps` may show the order of day and month.
    """
    sizes = Counter(stamp.project for stamp in stamps)
    timed = [stamp for stamp in stamps if sizes[stamp.project] > 1]
    orders = {shows_day_first(text) for text in timestamps if timed} - {None} or {True, False}
    found, *others = (_grouped(timed, dayfirst) for dayfirst in orders)
    for stamp in timed:
        if any(other[stamp.line] != found[stamp.line] for other in others):
            raise _unclear(stamp, "could have the day or the month first")
    return found


def _grouped(stamps: list[Stamp], dayfirst: bool | None) -> dict[int, int]:
    starts = {stamp: _start(stamp, dayfirst) for stamp in stamps}
    first = {stamp.line: stamp.line for stamp in stamps}
    for before, stamp in pairwise(sorted(stamps, key=lambda s: (s.project or "", starts[s]))):
        vague = max(_PRECISION_S.get(one.timestamp.count(":"), 0) for one in (before, stamp))
        gap = starts[stamp] - starts[before]
        if stamp.project == before.project and gap <= _SAME_START_S + vague:
            if vague:
                raise _unclear(
                    stamp, f"has no seconds, so its run may have started with line {before.line}'s"
                )
            first[stamp.line] = first[before.line]
    return first


def _start(stamp: Stamp, dayfirst: bool | None) -> float:
    if math.isnan(stamp.duration):
        raise _unclear(stamp, "has no duration beside it")
    try:
        moment = parse_date(stamp.timestamp, dayfirst).moment
    except ValueError:
        raise _unclear(stamp, "cannot be read as a date and time") from None
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() - stamp.duration


def _unclear(stamp: Stamp, reason: str) -> InputError:
    return InputError(f"line {stamp.line}: the timestamp {show(stamp.timestamp)} {reason}.")
