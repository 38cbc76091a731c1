"""Dates as text: ISO 8601, Jira's spellings and the like, without guessing."""

from __future__ import annotations

import re
from datetime import date, datetime, timedelta, timezone
from typing import NamedTuple

from puma_fast._messages import InputError, keyword

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3])
} | {"sept": 9}

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_NAME = r"(?P<month>[^\W\d_]{3,12})\.?"
_CLOCK = (
    r"(?:(?:t|,? (?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,12}))?)?(?: ?(?P<half>[ap])\.?m\.?)?"
    r"(?: ?(?P<zone>z|utc|gmt|(?:utc|gmt)?[+-]\d\d?(?::?[0-5]\d)?)(?: utc)?)?)?"
)
# `re` compiles these on first use, which takes 10 ms.
_YEAR_FIRST, _DAY_NAME, _NAME_DAY, _NUMERIC = (
    _WEEKDAY + day + _CLOCK
    for day in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        rf"(?P<day>\d\d?)[-/ ]{_NAME}[-/ ]{_YEAR}",
        rf"{_NAME} (?P<day>\d\d?),? {_YEAR}",
        rf"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.]{_YEAR}",
    )
)
_COMPACT = re.compile(r"\A(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)")


class Written(NamedTuple):
    """What a text says."""

    moment: datetime
    """To the whole second. It has a zone only if the text has."""
    nanoseconds: int


def _match(text: str) -> re.Match[str] | None:
    text = _COMPACT.sub(r"\1-\2-\3t\4:\5:\6", " ".join(text.lower().split()))
    for pattern in (_YEAR_FIRST, _DAY_NAME, _NAME_DAY, _NUMERIC):
        if match := re.fullmatch(pattern, text):
            return match
    return None


def shows_day_first(text: str) -> bool | None:
    """True for 31/01/24, False for 01/31/24, None for a date that does not tell."""
    match = _match(text)
    if match is None or match.re.pattern != _NUMERIC:
        return None
    first, second = int(match["day"]) > 12, int(match["month"]) > 12
    return None if first == second else first


def as_year_first(text: str) -> date | None:
    """What a date such as 24/02/13 is if its year comes first. None for any other text."""
    match = _match(text)
    if match is None or match.re.pattern != _NUMERIC or len(match["day"] + match["year"]) != 4:
        return None
    try:
        return date(2000 + int(match["day"]), int(match["month"]), int(match["year"]))
    except ValueError:
        return None


class AmbiguousDateError(InputError):
    """The day and the month could be either way round."""


def parse_date(text: str, dayfirst: bool | None = None) -> Written:
    """Read one date. The message of its ValueError completes the sentence "It ..."."""
    match = _match(text)
    if match is None:
        raise InputError(
            "is not a date in a known spelling; write it as 2024-02-03T21:05:00+01:00 or "
            "03/Feb/24 9:05 PM, or convert the column to datetimes"
        )
    day, month = int(match["day"]), match["month"]
    if not month.isdecimal() and month not in _MONTHS:
        raise InputError(f"has the unknown month {month!r}; use English names or numbers")
    month = _MONTHS.get(month) or int(month)
    if match.re.pattern == _NUMERIC and day != month:
        if dayfirst is None:
            raise AmbiguousDateError(
                f"could have the day or the month first; pass {keyword('dayfirst', True)} or "
                f"{keyword('dayfirst', False)}"
            )
        day, month = (day, month) if dayfirst else (month, day)
    year = int(match["year"])
    if len(match["year"]) == 2:
        year += 2000 if year < 69 else 1900
    hour, minute, second = (int(match[part] or 0) for part in ("hour", "minute", "second"))
    try:
        if match["half"]:
            if not 1 <= hour <= 12:
                raise InputError("with AM or PM the hour must be in 1..12")
            hour = hour % 12 + 12 * (match["half"] == "p")
        moment = datetime(year, month, day, hour, minute, second, tzinfo=_zone(match["zone"]))
    except ValueError as error:
        raise InputError(f"is not a possible date ({error}); correct it") from None
    return Written(moment, int((match["fraction"] or "").ljust(9, "0")[:9]))


def _zone(text: str | None) -> timezone | None:
    if text is None:
        return None
    digits = re.sub(r"\D", "", text)
    hours, minutes = (digits[:-2], digits[-2:]) if len(digits) > 2 else (digits, "")
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    if offset > timedelta(hours=18):
        raise InputError("the offset must be at most 18 hours")
    return timezone(-offset if "-" in text else offset)
