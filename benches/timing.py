"""The one way to time calls: in turns, so that a slow spell of the machine falls on them all."""

import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from statistics import median
from time import perf_counter
from typing import Any
from unittest.mock import patch

TURNS = 5
TURN_SECONDS = 0.02
ALLOWANCE = 1.5


@dataclass
class Side:
    call: Callable[[], Any]
    environment: Mapping[str, str] = field(default_factory=dict)
    check: Callable[[Any], None] | None = None
    """Gets the first answer, off the clock."""
    once: bool = False

    def run(self) -> Any:
        with patch.dict(os.environ, self.environment):
            return self.call()


def in_turns(
    sides: Mapping[Hashable, Side],
    turns: int = TURNS,
    turn_seconds: float = TURN_SECONDS,
    allowance: float = ALLOWANCE,
    clock: Callable[[], float] = perf_counter,
) -> dict[Hashable, list[float]]:
    """Each side's time for one call, in each of its turns.

    A short call is repeated to fill its turn. A side drops out once its calls add up to
    `allowance` seconds.
    """
    times: dict[Hashable, list[float]] = {name: [] for name in sides}
    for turn in range(turns):
        for name, side in sides.items():
            if turn and (side.once or sum(times[name]) >= allowance):
                continue
            calls: list[float] = []
            with patch.dict(os.environ, side.environment):
                spent = 0.0
                while not calls or (spent < turn_seconds and not side.once):
                    start = clock()
                    answer = side.call()
                    calls.append(clock() - start)
                    spent += calls[-1]
                    if side.check and not turn and len(calls) == 1:
                        side.check(answer)
                    del answer  # Or freeing it would be timed with the next call.
            times[name].append(median(calls))
    return times


def scaled(sizes: tuple[int, int], seconds: tuple[float, float], size: int) -> float:
    """The time at `size`. Only the slope is extended, so that a peer's set-up counts once."""
    (few, more), (short, long) = sizes, seconds
    # Noise cannot make the slope steeper than it would be with no set-up at all.
    slope = min(max(long - short, 0) / (more - few), long / more)
    return long + slope * (size - more)
