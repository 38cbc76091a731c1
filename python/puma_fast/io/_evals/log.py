"""What every layout's reader gives: a log's scores, with no choice made yet and no prompt kept."""

from __future__ import annotations

import hashlib
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from puma_fast._messages import InputError, Note, show
from puma_fast._sources.evals import Id, Identity

MOST_FIELDS = 64
_LONGEST_VALUE = 80
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


@dataclass
class Measure:
    """One way in which the harness scored one task."""

    name: str
    kind: str
    """What the harness calls its mean. Only tasks that agree on that are averaged unasked."""
    filter: str | None = None
    scores: dict[Id, dict[int, float]] = field(default_factory=dict)
    """By item and epoch. A sample with no score is NaN or absent."""
    reported: dict[str, float] = field(default_factory=dict)
    """The log's own score, by the reducer of the epochs."""
    higher_is_better: bool = True
    aggregation: str | None = None
    """The harness's way from the rows to its score, if that is not known to be their mean."""
    refusal: str | None = None
    """Why these rows cannot be averaged, if they cannot."""
    notes: list[Note] = field(default_factory=list)


@dataclass
class Task:
    name: str
    items: dict[Id, Identity] = field(default_factory=dict)
    measures: list[Measure] = field(default_factory=list)
    samples: list[tuple[Id, int]] = field(default_factory=list)
    """The item and epoch of each, scored or not."""
    errored: set[tuple[Id, int]] = field(default_factory=set)
    """Those that ended in an error."""
    due: int | None = None
    """How many samples the log says were run."""


class Group(NamedTuple):
    """The log's own score over several tasks, for one metric and filter."""

    name: str
    tasks: frozenset[str]
    metric: str
    filter: str | None
    score: float
    average: str | None
    """The one of "items" and "tasks" that gives it from the tasks' own scores, if either does."""


@dataclass
class Log:
    path: Path
    model: str
    time: str
    run: str
    """Logs of one run of the harness share this."""
    tasks: list[Task] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    unusable: str | None = None
    """Why it gives no scores, and the remedy."""

    @property
    def all_errored(self) -> bool:
        return (
            0 < sum(len(t.errored) for t in self.tasks) == sum(len(t.samples) for t in self.tasks)
        )


class Layout(NamedTuple):
    """One harness's files."""

    name: str
    claims: Callable[[Path], bool]
    read: Callable[[Sequence[Path]], Iterator[Log]]
    """Of all the files that it claims."""


def as_dict(value: Any) -> dict[str, Any]:
    """A part of a log that is optional, and so says nothing if it has another shape."""
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_number(value: Any) -> float | None:
    """A finite number or NaN. None for anything else."""
    if isinstance(value, int | float) and not abs(value) > 1e150:
        return float(value)
    return None


def as_score(value: Any) -> float | None:
    """One sample's, which is NaN if it has none. lm-eval writes NumPy's scalars as text."""
    if not isinstance(value, str):
        return math.nan if value is None else as_number(value)
    try:
        return as_number(float(value))
    except ValueError:
        return _WORDS.get(value.lower())


def as_figure(value: Any) -> float | None:
    """A score that a log reports."""
    number = as_number(value)
    return None if number is None or math.isnan(number) else number


def as_count(value: Any) -> int | None:
    return value if type(value) is int and 0 < value < 2**63 else None


def as_text(value: Any) -> str:
    """A name that can be printed and stored: JSON allows half of a surrogate pair."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def as_id(value: Any, key: str, place: str) -> Id:
    """An item's id. As in Inspect, 7 and "7" are the same."""
    if isinstance(value, str):
        is_whole = value.isascii() and value.isdigit() and len(value) < 19
        return int(value) if is_whole and str(int(value)) == value else as_text(value)
    if type(value) is int:
        return value if abs(value) < 10**18 else str(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    raise InputError(f"{place}: {key} is {show(value)}; it must be a whole number or text.")


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def metadata_of(fields: Any) -> dict[str, Any]:
    """The single values. A long text is cut, and ends in a digest that keeps it distinct."""
    kept: dict[str, Any] = {}
    for key, value in as_dict(fields).items():
        if len(kept) == MOST_FIELDS:
            break
        if isinstance(value, str):
            if len(value) > _LONGEST_VALUE:
                value = f"{value[:40]}... {digest(value)}"
            kept[sys.intern(key)] = sys.intern(value if value.isascii() else as_text(value))
        elif isinstance(value, int | float):
            kept[sys.intern(key)] = value
    return kept


def agree(found: float, reported: float) -> bool:
    """Some writers keep six digits."""
    return math.isclose(found, reported, rel_tol=1e-5, abs_tol=1e-9)
