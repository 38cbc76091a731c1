"""How much a packed file may unpack to. Every reader is held to this."""

from __future__ import annotations

import io
import zlib
from collections.abc import Callable
from typing import IO, Any

from puma_fast._messages import InputError

ALWAYS_UNPACKED = 1 << 24
# Inspect's summaries of many epochs, which repeat their inputs, pack about a hundredfold.
MOST_EXPANSION = 500
MOST_HELD = 1 << 30
"""The bytes that are unpacked into memory at once."""


class LimitError(InputError):
    """No other way of reading the file would do better."""


class Budget:
    """Counts the bytes that one file unpacks to."""

    def __init__(self, name: str, remedy: str, packed: Callable[[], int]) -> None:
        """`packed` gives the bytes of the file that have been used so far."""
        self._name, self._remedy, self._packed, self.spent = name, remedy, packed, 0

    def spend(self, size: int) -> None:
        self.spent += size
        if self.spent > ALWAYS_UNPACKED + MOST_EXPANSION * self._packed():
            raise LimitError(
                f"{self._name} unpacks to over {MOST_EXPANSION} times its size, which is the "
                f"limit; if you trust it, {self._remedy}."
            )


def check_held(size: int, name: str, remedy: str) -> None:
    if size > MOST_HELD:
        raise LimitError(
            f"{name} unpacks to over {MOST_HELD >> 20:,} MB, which is the limit for a file that "
            f"is read whole; if you trust it, {remedy}."
        )


class Metered(io.RawIOBase):
    """Unpacked bytes, each of which is charged to the budget."""

    def __init__(self, source: IO[bytes] | io.BufferedIOBase, budget: Budget) -> None:
        self._source, self._budget = source, budget

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _take(self, size: int) -> bytes:
        data = self._source.read(size)
        self._budget.spend(len(data))
        return data


class Checksummed(Metered):
    crc = 0

    def _take(self, size: int) -> bytes:
        data = super()._take(size)
        self.crc = zlib.crc32(data, self.crc)
        return data
