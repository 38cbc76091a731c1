"""A progress bar for long runs."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

OnProgress = Callable[[float], None] | None
"""A function of the share that is done, if anyone watches."""

_QUIET_SECONDS = 1.0
_WIDTH = 30


@contextmanager
def progress_bar(label: str, wanted: bool | None) -> Iterator[OnProgress]:
    """Yield a function of the share done. By default only a watched, long run draws anything."""
    stream = sys.stderr
    watched = "ipykernel" in sys.modules or getattr(stream, "isatty", bool)()
    if stream is None or not (watched if wanted is None else wanted):
        yield None
        return
    start = time.monotonic()
    due, line = start + (0 if wanted else _QUIET_SECONDS), ""

    def draw(done: float) -> None:
        nonlocal due, line
        now = time.monotonic()
        if now >= due:
            bar = ("#" * round(done * _WIDTH)).ljust(_WIDTH, "-")
            left = (now - start) * (1 - done) / max(done, 1e-9)
            due = now + 0.1
            line = f"{label} [{bar}] {done:4.0%}, {left:.0f} s left".ljust(len(line))
            print("\r" + line, end="", file=stream, flush=True)

    try:
        if wanted:
            draw(0.0)
        yield draw
    finally:
        if line:
            print("\r" + " " * len(line) + "\r", end="", file=stream, flush=True)
