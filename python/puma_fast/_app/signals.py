"""Ctrl-C and other requests to stop."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# Windows has SIGBREAK and no SIGHUP.
_STOPS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    if hasattr(signal, name)
]


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Let the enclosed code finish, and only then act on a request to stop."""
    received: list[int] = []
    try:
        with _handled(_STOPS, lambda number, frame: received.append(number)):
            yield
    finally:
        for number in dict.fromkeys(received):
            signal.raise_signal(number)


@contextmanager
def _handled(numbers: list[signal.Signals], handler: signal._HANDLER) -> Iterator[None]:
    with ExitStack() as restore:
        # Python lets only the main thread set handlers, and interrupts no other.
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                # None is a handler from outside Python, which could not be put back.
                if (previous := signal.getsignal(number)) not in (None, signal.SIG_IGN):
                    restore.callback(signal.signal, number, previous)
                    signal.signal(number, handler)
        yield
