"""Time one case beside its peers. The record that comes back is all that the tables need."""

import os
import sys
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cache, partial
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any
from unittest.mock import patch

from benches import process
from benches.case import Case, Peer
from benches.timing import ALLOWANCE, Side, in_turns, scaled
from puma_fast._kernels.threads import thread_count

Record = dict[str, Any]
# The tables whose rows must scale with threads, rows and resamples, in little memory.
WITH_COSTS = ("defaults", "exact", "packages")
# Seconds for a side in the table of every metric, which is long and has wide targets.
BRIEF = 0.3
_FIRST_CALL = """
from time import perf_counter
from benches.cases import all_cases
case = all_cases()[sys.argv[1]].tenth()
data, times = case.data(), [perf_counter()]
for _ in range(2):
    case.ours(*data, **case.options)
    times.append(perf_counter())
print((times[1] - times[0]) - (times[2] - times[1]))
"""


def measure(case: Case, backends: tuple[str, ...], peers: bool, costs: bool) -> Record:
    start, costs = perf_counter(), costs and case.table in WITH_COSTS
    backends = tuple(backend for backend in case.backends if backend in backends)
    data = cache(lambda rows: replace(case, rows=rows).data())
    expected = cache(lambda find, rows: find(*data(rows)))
    peaks, shortcuts = {}, set()

    def side(name: str, sized: Case, peer: Peer | None = None) -> Side:
        def check(answer: Any) -> None:
            wanted = expected(getattr(peer, "expected", None) or case.expected, sized.rows)
            try:
                (getattr(peer, "check", None) or case.check)(answer, wanted, sized.resamples)
            except AssertionError as error:
                raise AssertionError(f"{name} gave a wrong answer: {error}") from error
            if isinstance(answer, process.Finished):
                peaks[name] = answer.peak_bytes
            if not peer:
                shortcuts.add(_took_shortcut(answer))

        if peer:
            return Side(_call(sized, data(sized.rows), peer), check=check, once=peer.once)
        return Side(_call(sized, data(sized.rows)), {"PUMA_FAST_BACKEND": name}, check)

    sides: dict[Hashable, Side] = {backend: side(backend, case) for backend in backends}
    for backend in backends:
        warm_up = _call(replace(case, resamples=case.resamples // 10), data(case.rows))
        replace(sides[backend], call=warm_up).run()
    for peer in case.peers if peers else ():
        if not peer.once:
            _warm_up(case, peer)
        for size in _sizes(case, peer):
            sides[peer.name, size] = side(peer.name, case.resized(size), peer)
    if costs and "rust" in backends:
        sides |= _variations(case, data)
    turns = in_turns(sides, allowance=BRIEF if case.table == "metrics" else ALLOWANCE)
    seconds = {name: median(times) for name, times in turns.items()}

    record = {key: getattr(case, key) for key in ("name", "title", "table", "rows", "resamples")}
    record |= {key: getattr(case, key) for key in ("unit", "sorts", "numba_limits")}
    record["seconds"] = {name: time for name, time in seconds.items() if isinstance(name, str)}
    record["peers"] = [_peer_record(case, peer, seconds) for peer in case.peers if peers]
    record |= {"shortcut": any(shortcuts), "peak_bytes": peaks}
    if costs and sys.platform == "linux":
        record["extra_bytes"] = {name: process.extra_bytes(sides[name].run) for name in backends}
    if costs and case.time_first_call and "numba" in backends:
        record["first_call"] = _first_calls(case)
    record["turns"] = {str(name): times for name, times in turns.items()}
    return record | {"took": perf_counter() - start}


def import_seconds() -> list[float]:
    """What `import puma_fast` adds to NumPy's import: alone, and with a first small interval."""
    timed = "import numpy, timeit; print(timeit.timeit('import puma_fast as pf; {}', number=1))"
    codes = map(timed.format, ["", 'pf.bootstrap("mae", [1, 2, 3], [1, 2, 5])'])
    return [median(float(process.python(code).out) for _ in range(7)) for code in codes]


def _call(case: Case, data: tuple, peer: Peer | None = None) -> Callable[[], Any]:
    if peer:
        return partial(peer.call, *peer.prepare(*data), **case.options)
    return partial(case.ours, *data, **case.options)


def _took_shortcut(answer: Any) -> bool:
    if isinstance(answer, process.Finished):
        return '"exact": false' in answer.out
    if isinstance(answer, Mapping):
        return any(map(_took_shortcut, answer.values()))
    return not getattr(answer, "exact", True)


def _sizes(case: Case, peer: Peer) -> tuple[int, ...]:
    if peer.scaled_from and peer.scaled_from[1] < case.size:
        return peer.scaled_from
    return (case.size,)


def _warm_up(case: Case, peer: Peer) -> None:
    """A peer's imports and compilation are no part of its time."""
    sized = case.resized(_sizes(case, peer)[0])
    rows = max(sized.rows // 50, min(sized.rows, 200))
    small = replace(sized, rows=rows, resamples=min(sized.resamples, 2))
    _call(small, small.data(), peer)()


def _peer_record(case: Case, peer: Peer, seconds: dict[Hashable, float]) -> Record:
    keys = ("name", "work", "must", "aim", "numba_must", "as_cost", "yardstick")
    record, sizes = {key: getattr(peer, key) for key in keys}, _sizes(case, peer)
    times = tuple(seconds[peer.name, size] for size in sizes)
    if len(sizes) == 1:
        return record | {"seconds": times[0], "scaled_from": ""}
    unit = "resamples" if case.resamples else case.unit
    source = f"{sizes[0]:,} and {sizes[1]:,} {unit}"
    return record | {"seconds": scaled(sizes, times, case.size), "scaled_from": source}


def _variations(case: Case, data: Callable[[int], tuple]) -> dict[Hashable, Side]:
    """On Rust: one and two threads, and a tenth of the rows and of the resamples."""
    rust, sides = {"PUMA_FAST_BACKEND": "rust"}, {}
    for threads in {1, 2} - {thread_count()}:
        capped = rust | {"PUMA_FAST_THREADS": str(threads)}
        sides[f"threads={threads}"] = Side(_call(case, data(case.rows)), capped)
    sides["tenth of rows"] = Side(_call(case, data(case.rows // 10)), rust)
    if case.resamples:
        fewer = case.resized(case.resamples // 10)
        sides["tenth of resamples"] = Side(_call(fewer, data(case.rows)), rust)
    return sides


def _first_calls(case: Case) -> list[float]:
    """What Numba's first call adds in a new process, with an empty and a filled disk cache."""
    with TemporaryDirectory() as empty:
        numba = {"PUMA_FAST_BACKEND": "numba", "NUMBA_CACHE_DIR": empty}
        with patch.dict(os.environ, numba):
            return [float(process.python(_FIRST_CALL, case.name).out) for _ in range(2)]
