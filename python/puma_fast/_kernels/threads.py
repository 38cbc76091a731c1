"""Threads for kernels that release the GIL, on either backend."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from puma_fast._messages import InputError

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Part = TypeVar("Part")
Result = TypeVar("Result")

MAX_THREADS = 1024
_workers: ContextVar[int | None] = ContextVar("workers", default=None)


def _read(path: str) -> list[str]:
    try:
        with open(path) as file:
            return file.read().splitlines()
    except (OSError, ValueError):
        return []


@cache
def cpu_quota(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> int:
    """The tightest cgroup CPU limit on this process, in whole CPUs."""
    # A line is "number:controllers:group". Version 2 has one line, which names no controller.
    entries = (line.split(":", 2) for line in _read(membership) if line.count(":") > 1)
    groups = {"": "", "cpu": ""} | {controllers: group for _, controllers, group in entries}
    limits = []
    for controllers, group in groups.items():
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        steps = group.split("/")
        for mount, depth in product({controllers, controllers and "cpu"}, range(len(steps))):
            folder = "/".join([root, mount, *steps[1 : depth + 1]])
            texts = (line for name in files for line in _read(f"{folder}/{name}"))
            limits.append(" ".join(texts).split())
    limited = [pair for pair in limits if len(pair) == 2 and pair[0].isdigit()]
    return min((math.ceil(int(a) / int(b)) for a, b in limited), default=MAX_THREADS)


def thread_count() -> int:
    """`workers=`, or else the CPUs that this process may use; at most PUMA_FAST_THREADS."""
    count = _workers.get()
    if count is None:
        affinity = getattr(os, "sched_getaffinity", None)
        count = min(len(affinity(0)) if affinity else os.cpu_count() or 1, cpu_quota())
    cap = os.environ.get("PUMA_FAST_THREADS")
    if not cap:
        return count
    if not cap.strip().isdecimal() or int(cap) < 1:
        raise InputError(f"PUMA_FAST_THREADS is {cap!r}; set it to 1 or more, or unset it.")
    return min(count, int(cap))


@contextmanager
def using_threads(workers: int | None) -> Iterator[None]:
    """Run the enclosed calls on this many threads; None means every usable CPU."""
    token = _workers.set(workers)
    try:
        yield
    finally:
        _workers.reset(token)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process id, because a forked child inherits a pool but not its threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="puma_fast")


def parallel_map(
    work: Callable[[Part], Result],
    parts: Sequence[Part],
    threads: int | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> list[Result]:
    """`work` of every part, in order. Parts must be short: Ctrl-C is noticed between them."""
    results: list[Any] = [None] * len(parts)
    pending = iter(range(len(parts)))
    stopped = False

    def drain(report: Callable[[float], None] | None) -> None:
        nonlocal stopped
        try:
            # An undefined resample is a NaN that gets counted, not a warning from NumPy.
            with np.errstate(all="ignore"), using_threads(1):
                for index in pending:
                    if stopped:
                        break
                    results[index] = work(parts[index])
                    if report:
                        report((index + 1) / len(parts))
        except BaseException:
            stopped = True
            raise

    helpers = []
    # The caller works too, so it finishes alone where no thread can be started.
    with suppress(RuntimeError):
        for _ in range(min(threads or thread_count(), len(parts)) - 1):
            helpers.append(_pool(os.getpid()).submit(drain, None))
    drain(on_progress)
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


def slices(length: int, step: int) -> list[slice]:
    """`0..length` in consecutive pieces of at most `step`."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
