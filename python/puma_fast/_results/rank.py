"""A system's place among others."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from puma_fast._results.base import Result

Name = TypeVar("Name", bound=Hashable)


@dataclass(frozen=True)
class Rank(Result):
    """A system's place among others, with an interval. The intervals hold for all systems at once.

    Attributes
    ----------
    rank
        1 is best, and equal scores share a rank. It is None if the score is undefined.
    low
        The best rank that the data leaves open.
    high
        The worst such rank.
    """

    rank: int | None
    low: int
    high: int

    def __str__(self) -> str:
        return f"{self.rank or '-'} [{self.low}, {self.high}]"


def best_first(ranks: Mapping[Name, Rank]) -> dict[Name, Rank]:
    """Those with no score come last."""
    return dict(sorted(ranks.items(), key=lambda pair: pair[1].rank or len(ranks) + 1))
