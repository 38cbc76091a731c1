"""Ctrl-C and other requests to stop."""

from __future__ import annotations

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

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
def interruptible() -> Iterator[None]:
    """Make Ctrl-C end the enclosed code with KeyboardInterrupt, wherever it strikes.

    Python prints and drops an exception in a finalizer, of which matplotlib runs many, and an
    extension may turn it into another error.
    """
    pressed = False
    retries: list[threading.Timer] = []
    usual_hook = sys.unraisablehook

    def interrupt(number: int, frame: object) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    def on_dropped(dropped: Any) -> None:
        if isinstance(dropped.exc_value, KeyboardInterrupt):
            retries.append(threading.Timer(0.01, _thread.interrupt_main))
            retries[-1].start()
        else:
            usual_hook(dropped)

    sys.unraisablehook = on_dropped
    try:
        with _handled([signal.SIGINT], interrupt):
            yield
    finally:
        for retry in retries:
            retry.cancel()
        sys.unraisablehook = usual_hook
        if pressed:
            raise KeyboardInterrupt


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
