"""A system's place among others."""

from __future__ import annotations

from dataclasses import dataclass

from puma_fast._results.base import Result


@dataclass(frozen=True)
class Rank(Result):
    """1 is best, and equal scores share a rank. The intervals hold for all systems at once."""

    rank: int | None
    """None if the score is undefined."""
    low: int
    """The best rank that the data leaves open."""
    high: int

    def __str__(self) -> str:
        return f"{self.rank or '-'} [{self.low}, {self.high}]"
