"""What a benchmark case is. The cases themselves are in benches/cases/."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

Z95 = 1.959964


def check_answer(answer: Any, expected: Any, resamples: int) -> None:
    """Hold a value to 1e-9, and the ends of a 95% interval to their Monte Carlo error."""
    tolerance = 1e-9
    if resamples:
        # An end has a standard error of 2.67 sigma / sqrt(resamples); allow 4.5 of those,
        # and 0.05 sigma for the error of the expected interval itself.
        sigma = (expected[1] - expected[0]) / (2 * Z95)
        tolerance = sigma * (12 / resamples**0.5 + 0.05)
    np.testing.assert_allclose(answer, expected, rtol=0, atol=tolerance, equal_nan=False)


@dataclass(frozen=True)
class Peer:
    """Another library doing a case's work. It is imported inside `call`."""

    name: str
    # Takes the data, and `n_resamples=` in an interval case. Returns the answer.
    call: Callable[..., Any]
    # Least ratios of the peer's time to ours. "3x the faster of two" is 3 on both.
    must: float | None = None
    aim: float | None = None
    numba_must: float | None = None
    # A slow peer is timed in a subprocess at these two sizes, and scaled.
    scaled_from: tuple[int, int] | None = None
    # A peer that may crash runs in a subprocess even at full size.
    fragile: bool = False
    # Converts the data to the peer's own form, off the clock.
    prepare: Callable[..., tuple] = lambda *data: data
    # Replaces the case's expected answer, for a peer that can only do a simpler job.
    expected: Callable[..., Any] | None = None
    # A peer that remembers its inputs gets new ones for every round.
    caches: bool = False


@dataclass(frozen=True)
class Case:
    """One row of the table."""

    name: str
    title: str
    rows: int
    # Takes a NumPy Generator and the number of rows. Returns a tuple of synthetic data.
    inputs: Callable[[np.random.Generator, int], tuple]
    # Takes the data, and `n_resamples=` and `method=` in an interval case. Returns the answer.
    ours: Callable[..., Any]
    # Takes the data, and finds the answer without puma_fast. Ours and the peers' must match it.
    expected: Callable[..., Any]
    peers: tuple[Peer, ...] = ()
    # Above 0 in an interval case, whose answer is (low, high).
    resamples: int = 0
    check: Callable[[Any, Any, int], None] = check_answer
    # Ten times the rows may cost 25x the time if they are sorted, and 12x otherwise.
    sorts: bool = False
    # Random bits that one resample needs, for the floor: by default a 10-bit index a row.
    random_bits: Callable[[int], int] = lambda rows: 10 * rows
    # Compiling takes seconds, so time Numba's first call on one case per kernel only.
    time_first_call: bool = False

    @property
    def size(self) -> int:
        """What a slow peer does less of: resamples if there are any, else rows."""
        return self.resamples or self.rows

    def resized(self, size: int) -> "Case":
        return replace(self, resamples=size) if self.resamples else replace(self, rows=size)

    def quick(self) -> "Case":
        """A tenth of the work, beside only the peers that set a target."""
        case = replace(self, peers=tuple(p for p in self.peers if p.must or p.numba_must))
        if self.resamples > self.rows:
            return replace(case, resamples=self.resamples // 10)
        return replace(case, rows=self.rows // 10) if self.rows >= 10_000 else case

    def data(self, seed: int = 0) -> tuple:
        return self.inputs(np.random.default_rng(seed), self.rows)

    def run(self, data: tuple, method: str = "percentile") -> Any:
        options = {"n_resamples": self.resamples, "method": method} if self.resamples else {}
        return self.ours(*data, **options)
