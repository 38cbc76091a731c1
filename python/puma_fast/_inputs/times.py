"""The time between two columns of moments: datetimes, text or clock readings."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta, tzinfo
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Array, Bools, Floats
from puma_fast._inputs.arrays import (
    as_column,
    check_lengths,
    is_absent,
    library,
    numbers_with_gaps,
)
from puma_fast._inputs.dates import AmbiguousDateError, as_year_first, parse_date, shows_day_first
from puma_fast._inputs.options import flag
from puma_fast._messages import InputError, InputTypeError, argument, keyword, nearest, row_at, show

_EPOCH = datetime(1970, 1, 1)
_BLANK = frozenset(["", "nat", "nan", "na", "n/a", "null", "none"])


class Spans(NamedTuple):
    seconds: Floats
    """NaN where either end is absent. Plain numbers keep their own unit."""
    no_start: Bools
    readings: Floats | None = None
    """The starts, if they were plain numbers."""


class DateOrder(NamedTuple):
    """What some rows show of the order in dates such as 13/02/24."""

    day_first: bool | None
    may_be_year_first: bool
    doubt: str | None
    """A row that makes more sense with the year first, in words."""

    def settled(self) -> bool | None:
        """Whether the day comes first, if the rows tell."""
        if self.doubt and self.may_be_year_first:
            raise InputError(
                f"{self.doubt} could have the year first or last. Write years with four digits, "
                f"or pass {keyword('dayfirst', True)} or {keyword('dayfirst', False)} if they "
                "come last."
            ) from None
        return self.day_first


class _Moments(NamedTuple):
    """Seconds and their fraction apart, so that no unit overflows and none is rounded."""

    seconds: Floats
    nanoseconds: Floats
    zoned: Bools


def spans(data: Sequence[Any], names: Sequence[str], timezone: Any, dayfirst: Any) -> Spans:
    """The second column minus the first. `timezone` is that of the times that state none."""
    zone = _as_zone(timezone)
    dayfirst = None if dayfirst is None else flag(dayfirst, "dayfirst")
    columns = {name: _column(column, name) for name, column in zip(names, data, strict=True)}
    check_lengths(columns)
    start, end = columns.values()
    kinds = {_kind(column) for column in columns.values()} - {None}
    if kinds == {"numbers", "durations"}:
        raise InputTypeError(
            f"Of {argument(names[0])} and {argument(names[1])}, one holds plain numbers and the "
            "other durations; give both as moments, or both as numbers in one unit."
        )
    if "dates" not in kinds:
        found = _between_numbers(columns)
    else:
        try:
            first, second = _all_moments(columns, data, zone, dayfirst)
        except AmbiguousDateError:
            if (dayfirst := _order_of(columns).settled()) is None:
                raise
            first, second = _all_moments(columns, data, zone, dayfirst)
        whole, part = second.seconds - first.seconds, second.nanoseconds - first.nanoseconds
        found = Spans((whole * 1e9 + part) / 1e9, np.isnan(first.seconds))
        if zone is None and (mixed := (first.zoned != second.zoned) & ~np.isnan(whole)).any():
            row = mixed.argmax()
            raise InputError(
                f"At {row_at(row)}, only one of {argument(names[0])} ({start[row]}) and "
                f"{argument(names[1])} ({end[row]}) has a time zone; pass that of the other, as in "
                f"{keyword('timezone', 'Europe/Madrid')}."
            )
    if (backward := found.seconds < 0).any():
        row = backward.argmax()
        raise InputError(
            f"{argument(names[1])} is before {argument(names[0])} at {row_at(row)} ({end[row]} and "
            f"{start[row]}; {backward.sum():,} in all). Check the order of the columns and their "
            "time zones, or remove such rows."
        )
    return found


def _as_zone(timezone: Any) -> tzinfo | None:
    if timezone is None or isinstance(timezone, tzinfo):
        return timezone
    if not isinstance(timezone, str):
        raise InputTypeError(
            f'{argument("timezone")} is {show(timezone)}; pass a name such as "Europe/Madrid".'
        )
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        known = zoneinfo.available_timezones()
        hint = nearest(timezone, known) if known else " Zone names need `pip install tzdata`."
        raise InputError(
            f"{argument('timezone')} is {show(timezone)}, which names no zone.{hint}"
        ) from None


def _has_zone(data: Any) -> bool:
    """Whether a pandas, polars or Arrow column has one. NumPy then gets it in UTC."""
    kind = getattr(data, "type" if library(data) == "pyarrow" else "dtype", None)
    return bool(getattr(kind, "tz", None) or getattr(kind, "time_zone", None))


def _column(data: Any, name: str) -> Array:
    if library(data) == "pandas" and _has_zone(data):  # which would come out as objects
        data = getattr(data, "dt", data).tz_convert(None)
    return as_column(data, name)


def _is_blank(value: object) -> bool:
    return value.strip().lower() in _BLANK if isinstance(value, str) else is_absent(value)


def _kind(column: Array) -> str | None:
    """What the first value is; None if there is none."""
    first = next((value for value in column if not _is_blank(value)), None)
    if isinstance(first, timedelta | np.timedelta64):
        return "durations"
    return None if first is None else "numbers" if isinstance(first, numbers.Number) else "dates"


def _is_whole(column: Array) -> bool:
    return column.dtype.kind in "iu" or (
        column.dtype.kind == "O" and all(type(value) is int or is_absent(value) for value in column)
    )


def _between_numbers(columns: Mapping[str, Array]) -> Spans:
    start, end = columns.values()
    if start.dtype.kind == end.dtype.kind == "i":  # nanosecond clocks are too large for a float
        exact = end.astype(np.int64) - start.astype(np.int64)
        return Spans(exact.astype(float), np.zeros(len(start), bool), start.astype(float))
    if _is_whole(start) and _is_whole(end):  # the same, with gaps
        pairs = list(zip(start.tolist(), end.tolist(), strict=True))
        seconds = np.array([np.nan if is_absent(a) or is_absent(b) else b - a for a, b in pairs])
        first = np.array([np.nan if is_absent(a) else a for a, _ in pairs], float)
        return Spans(seconds.astype(float), np.isnan(first), first)
    first, second = (numbers_with_gaps(column, name)[0] for name, column in columns.items())
    return Spans(second - first, np.isnan(first), first)


def _day_order(columns: Mapping[str, Array]) -> bool | None:
    """Whether the day comes first, if some date shows it."""
    shown: dict[bool | None, str] = {}
    for name, column in columns.items():
        if column.dtype.kind not in "OUT":
            continue
        for row, value in enumerate(column):
            if isinstance(value, str) and (order := shows_day_first(value)) not in shown:
                shown[order] = f"{show(value)} ({argument(name)}, {row_at(row)})"
    if True in shown and False in shown:
        raise InputError(
            f"{shown[True]} has the day first, but {shown[False]} the month; "
            "write all dates one way."
        ) from None
    return True if True in shown else False if False in shown else None


def _order_of(columns: Mapping[str, Array]) -> DateOrder:
    order, doubt = _day_order(columns), None
    for row, pair in enumerate(zip(*columns.values(), strict=False)):
        if any(map(_is_blank, pair)):
            continue
        start, end = (as_year_first(one) if isinstance(one, str) else None for one in pair)
        if start is None or end is None or end < start:
            return DateOrder(order, False, None)
        # The year is the number that changes least, and it never falls.
        if doubt is None and not 0 <= end.day - start.day <= end.year - start.year:
            doubt = f"The dates {show(pair[0])} and {show(pair[1])} at {row_at(row)}"
    return DateOrder(order, True, doubt)


def date_order(names: Sequence[str], *data: Any) -> DateOrder:
    return _order_of({name: _column(times, name) for name, times in zip(names, data, strict=True)})


def one_date_order(batches: list[DateOrder]) -> DateOrder:
    """What several batches of dates show together."""
    shown = {batch.day_first for batch in batches} - {None}
    if len(shown) > 1:
        raise InputError(
            "Some dates have the day first, and others the month; write all dates one way."
        )
    return DateOrder(
        next(iter(shown), None),
        all(batch.may_be_year_first for batch in batches),
        next((batch.doubt for batch in batches if batch.doubt), None),
    )


def _all_moments(
    columns: Mapping[str, Array], data: Sequence[Any], zone: tzinfo | None, dayfirst: bool | None
) -> list[_Moments]:
    pairs = zip(columns.items(), map(_has_zone, data), strict=True)
    return [_moments(column, name, in_utc, zone, dayfirst) for (name, column), in_utc in pairs]


def _moments(
    column: Array, name: str, in_utc: bool, zone: tzinfo | None, dayfirst: bool | None
) -> _Moments:
    if column.dtype.kind == "M" and (in_utc or zone is None):
        whole = column.astype("datetime64[s]")
        seconds = np.where(np.isnat(column), np.nan, whole.astype(np.int64))
        part = (column - whole) / np.timedelta64(1, "ns")
        return _Moments(seconds, part, np.full(len(column), in_utc))
    found = []
    for row, value in enumerate(column):
        try:
            found.append((np.nan, 0, False) if _is_blank(value) else _moment(value, zone, dayfirst))
        except (InputError, InputTypeError) as error:
            error.args = (f"{argument(name)} has {show(value)} at {row_at(row)}, which {error}.",)
            raise
    seconds, part, zoned = np.array(found, dtype=np.float64).T
    return _Moments(seconds, part, zoned > 0)


def _moment(value: Any, zone: tzinfo | None, dayfirst: bool | None) -> tuple[float, int, bool]:
    if isinstance(value, str | np.datetime64):
        moment, part = parse_date(str(value), dayfirst)
    elif isinstance(value, datetime):
        moment = datetime(*value.timetuple()[:6])
        part = value.microsecond * 1000 + getattr(value, "nanosecond", 0)
        if (offset := value.utcoffset()) is not None:
            return (moment - _EPOCH - offset).total_seconds(), part, True
    elif isinstance(value, date):
        moment, part = datetime(value.year, value.month, value.day), 0
    else:
        raise InputTypeError("is no date; give both columns as dates, or both as numbers")
    offset = moment.utcoffset()
    if offset is None and zone is not None:
        offset = _offset(moment, zone)
    seconds = (moment.replace(tzinfo=None) - _EPOCH - (offset or timedelta())).total_seconds()
    return seconds, part, offset is not None


def _offset(moment: datetime, zone: tzinfo) -> timedelta | None:
    if hasattr(zone, "localize"):  # pytz, whose zones ignore `fold`
        early, late = (zone.localize(moment, is_dst=dst).utcoffset() for dst in (True, False))
    else:
        early, late = (moment.replace(tzinfo=zone, fold=fold).utcoffset() for fold in (0, 1))
    if early != late:
        raise InputError(
            f"was skipped or came twice when the clocks changed in {zone}; write it with its "
            "offset, as in 2024-10-27T02:30+02:00"
        )
    return early  # type: ignore[no-any-return]
