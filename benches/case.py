"""What a benchmark is: a case, which is one call of ours, and the peers that it is timed beside."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

MILLION = 1_000_000
Z95 = 1.959964
BY_HAND = "NumPy by hand"
Check = Callable[[Any, Any, int], None]
"""Takes an answer, the expected one and the number of resamples, and raises if they differ."""


def check_answer(answer: Any, expected: Any, resamples: int) -> None:
    """Hold a value to 1e-9, and the ends of a 95% interval to their Monte Carlo error."""
    tolerance = 1e-9
    if resamples:
        # An end has a standard error of 2.67 sigma / sqrt(resamples); allow 4.5 of those,
        # and 0.05 sigma for the error of the expected interval itself.
        sigma = (expected[1] - expected[0]) / (2 * Z95)
        tolerance = sigma * (12 / resamples**0.5 + 0.05)
    answer = getattr(answer, "confidence_interval", answer)
    np.testing.assert_allclose(answer, expected, rtol=0, atol=tolerance, equal_nan=False)


def unchecked(answer: Any, expected: Any, resamples: int) -> None:
    """For the peer that gives the expected answer, and for a yardstick that does other work."""


@dataclass(frozen=True)
class Peer:
    """Another way to do a case's work, or a yardstick for its time."""

    name: str
    call: Callable[..., Any]
    """Takes the data, and `n_resamples=` if the case has resamples."""
    work: str = ""
    """How its work differs from ours. It is printed wherever the ratio is."""
    must: float | None = None
    aim: float | None = None
    numba_must: float | None = None
    """The least speed-ups over this peer. "3x the faster of two" is 3 on both."""
    as_cost: bool = False
    """The targets are the most that our time may be over the peer's, and not speed-ups."""
    yardstick: bool = False
    """Nobody would use it in our place, so it is never the best alternative."""
    scaled_from: tuple[int, int] | None = None
    """A slow peer is timed at these two numbers of resamples, or else of rows, and scaled."""
    once: bool = False
    """One call and no warm-up, for a peer that remembers its inputs or takes half a minute."""
    prepare: Callable[..., tuple] = lambda *data: data
    """Converts the data to the peer's own form, off the clock."""
    expected: Callable[..., Any] | None = None
    check: Check | None = None
    """These two replace the case's, for a peer whose answer is of another kind."""


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    rows: int
    inputs: Callable[[np.random.Generator, int], tuple]
    """Makes synthetic data with so many rows."""
    ours: Callable[..., Any]
    """Takes the data, and `n_resamples=` if the case has resamples."""
    expected: Callable[..., Any]
    """Takes the data, and finds the answer in another way. Ours and the peers' must match it."""
    peers: tuple[Peer, ...] = ()
    resamples: int = 0
    check: Check = check_answer
    unit: str = "rows"
    sorts: bool = False
    """Ten times the rows may cost 25x the time if they are sorted, and 12x otherwise."""
    numba_limits: tuple[float | None, float | None] = (3, None)
    """The Must and Aim for Numba's time over Rust's."""
    backends: tuple[str, ...] = ("rust", "numba")
    time_first_call: bool = False
    """Compiling takes seconds, so Numba's first call is timed on a few cases only."""
    table: str = field(default="", compare=False)
    """Set from the module that lists the case."""

    @property
    def size(self) -> int:
        """What a slow peer does less of."""
        return self.resamples or self.rows

    def resized(self, size: int) -> "Case":
        return replace(self, resamples=size) if self.resamples else replace(self, rows=size)

    def tenth(self) -> "Case":
        """A tenth of the resamples, and of the rows if they are over a thousand."""
        rows = self.rows // 10 if self.rows > 1000 else self.rows
        return replace(self, rows=rows, resamples=self.resamples // 10)

    def data(self) -> tuple:
        return self.inputs(np.random.default_rng(0), self.rows)

    @property
    def options(self) -> dict[str, int]:
        return {"n_resamples": self.resamples} if self.resamples else {}
