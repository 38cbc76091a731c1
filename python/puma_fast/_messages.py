"""Errors, notes and warnings, and the words in which they name the caller's arguments."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np


class InputError(ValueError):
    """A value that the caller gave is wrong. Any other ValueError is a fault of ours."""


class InputTypeError(TypeError):
    """The caller gave the wrong type of thing."""


class MissingExtraError(ModuleNotFoundError):
    """An optional dependency is not installed."""


def how_to_install(extra: str) -> str:
    """From the source, because the name on PyPI is not this project's."""
    return f"in a clone of puma_fast, run pip install '.[{extra}]'"


class UndefinedMetricWarning(UserWarning):
    """A score, or a part of one, has no value on this data."""


class Note(str):
    """A remark on a result. People read its text; code reads its `code` and `counts`."""

    code: str
    counts: Mapping[str, int]
    warning: type[Warning] | None
    """The kind of warning that is also given, if the caller must not miss the note."""

    def __new__(
        cls, code: str, text: str, warning: type[Warning] | None = None, **counts: int
    ) -> Note:
        note = super().__new__(cls, text)
        note.code, note.counts, note.warning = code, counts, warning
        return note

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.code, str(self)


def about(subject: str, note: Note) -> Note:
    """The same note, with whom it concerns in front."""
    return Note(note.code, f"{subject}: {note}", note.warning, **note.counts)


def gathered(notes: Mapping[str, Sequence[Note]]) -> list[Note]:
    """Each note once, with whom it concerns unless that is everyone."""
    concerned: dict[Note, list[str]] = {}
    for name, own in notes.items():
        for note in own:
            concerned.setdefault(note, []).append(name)
    return [
        note if len(names) == len(notes) else about(", ".join(names), note)
        for note, names in concerned.items()
    ]


# The verbs have a `metric` too, which the command must tell from that of `read_evals`.
_IN_PYTHON = {"eval_metric": "metric"}


class Vocabulary:
    """How messages refer to what the caller gave. This one speaks to callers in Python."""

    def argument(self, name: str) -> str:
        """A column of data or a setting, by its name in the library: `y_true`, `n_resamples`."""
        return _IN_PYTHON.get(name, name)

    def role(self, name: str) -> str:
        """A column of data in a note, which must read alike for every system."""
        return self.argument(name)

    def keyword(self, name: str, value: object = None) -> str:
        """How to set a keyword, to any value or to this one: `pos_label=`, `missing="drop"`."""
        name = _IN_PYTHON.get(name, name)
        if value is None:
            return f"{name}="
        return f'{name}="{value}"' if isinstance(value, str) else f"{name}={value}"

    def row(self, index: int) -> str:
        """The place of a row, given its index in the columns that the library got."""
        return f"row {index}"

    def position(self, name: str, index: int) -> str:
        """The same in an argument that may be a setting's list, and not a column."""
        return self.row(index)

    def item(self, name: str, key: object) -> str:
        """One item of a column: `run['q1']`."""
        return f"{name}[{show(key)}]"

    def null(self) -> str:
        """What stands for a gap within a list."""
        return "None"

    def metric_list(self) -> str:
        """Where to find the names of the metrics."""
        return "pf.list_metrics()"


_PYTHON = Vocabulary()
_vocabulary = ContextVar("vocabulary", default=_PYTHON)


def vocabulary() -> Vocabulary:
    return _vocabulary.get()


@contextmanager
def speaking(words: Vocabulary) -> Iterator[None]:
    """Word the enclosed calls' errors and notes in this vocabulary."""
    token = _vocabulary.set(words)
    try:
        yield
    finally:
        _vocabulary.reset(token)


def argument(name: str) -> str:
    return vocabulary().argument(name)


def role(name: str) -> str:
    return vocabulary().role(name)


def keyword(name: str, value: object = None) -> str:
    return vocabulary().keyword(name, value)


def row_at(index: int | np.integer[Any]) -> str:
    return vocabulary().row(int(index))


def position_in(name: str, index: int | np.integer[Any]) -> str:
    return vocabulary().position(name, int(index))


@dataclass(slots=True)
class Item:
    """One item of a column. It is worded only if shown, as finding a file's line is slow."""

    name: str
    key: object

    def __str__(self) -> str:
        return vocabulary().item(self.name, self.key)


@contextmanager
def naming(place: str | None) -> Iterator[None]:
    """Say which system or partition, if any, an error in the input is about."""
    try:
        yield
    except (InputError, InputTypeError) as error:
        if place is not None:
            error.args = (f"In {place}: {error.args[0]}",)
        raise


def warn_of(notes: Iterable[Note]) -> None:
    """Give the warnings that some of these notes ask for, each once."""
    for note in dict.fromkeys(notes):
        if note.warning:
            warn(str(note), note.warning)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's line, however deep in the package the cause was found."""
    package = os.path.dirname(__file__)
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def show(value: object) -> str:
    """A value as it goes into a message: quoted, and short."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else text[:57] + "..."


def show_some(values: Collection[Any], most: int = 5) -> str:
    """The first few values, for a message."""
    first = ", ".join(show(value) for _, value in zip(range(most), values, strict=False))
    return first + (f" and {len(values) - most:,} more" if len(values) > most else "")


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest known name, or nothing."""
    import difflib

    by_case = {option.lower(): option for option in known}
    close = difflib.get_close_matches(name.lower(), by_case, n=1, cutoff=0.5)
    return f" Did you mean {by_case[close[0]]!r}?" if close else ""


def counted(count: int, noun: str) -> str:
    """'1 row', '1,200 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
