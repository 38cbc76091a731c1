"""A lock between processes and threads, which the system releases if its holder dies."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    @contextmanager
    def try_lock(path: Path) -> Iterator[bool]:
        """Whether the lock was free, and is now held. Its file exists only while it is in use."""
        try:
            with open(path, "ab") as file:
                try:
                    msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
                except PermissionError:
                    locked = False
                else:
                    locked = True
                try:
                    yield locked
                finally:
                    if locked:
                        msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK, 1)
        finally:
            # Windows refuses to remove an open file, so the last to close it removes it.
            with suppress(OSError):
                path.unlink()

else:
    import fcntl

    @contextmanager
    def try_lock(path: Path) -> Iterator[bool]:
        """Whether the lock was free, and is now held. Its file exists only while it is in use."""
        with open(path, "ab") as file:
            locked = _take(file.fileno(), path)
            try:
                yield locked
            finally:
                if locked:
                    with suppress(OSError):
                        path.unlink()

    def _take(descriptor: int, path: Path) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed this file since it was opened here.
            return os.path.samestat(os.fstat(descriptor), path.stat())
        except (BlockingIOError, FileNotFoundError):
            return False
        except OSError:
            return True  # Some network file systems have no locks, and must still be writable.
