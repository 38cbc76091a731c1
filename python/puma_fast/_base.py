"""Array types, the version and warnings: what every layer shares."""

from __future__ import annotations

import functools
import os
import sys
import warnings
from collections.abc import Collection, Iterable
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

VERSION = "0.1.0"

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


class UndefinedMetricWarning(UserWarning):
    """A score, or a part of one, has no value on this data."""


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


if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """Without the lock of Python 3.11 and before, which a forked child can inherit as held."""

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
