"""What else a call costs: other methods, threads and sizes, memory, compilation and import."""

import ctypes
import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from benches.case import Case
from benches.cases import command
from benches.floors import floor
from benches.process import peak_bytes
from benches.timing import best_time, in_subprocess, timed


def other_costs(case: Case, data: tuple, backend: str) -> dict[str, Any]:
    costs = {"floor": floor(case, data)}
    if sys.platform == "linux" and case.ours is command.score_as_process:
        costs["extra_bytes"] = command.extra_peak_bytes(*data)
    elif sys.platform == "linux":
        costs["extra_bytes"] = in_subprocess(_extra_peak_bytes, case)
    if backend == "rust":
        costs |= _variations(case, data)
    elif case.time_first_call:
        with TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
            costs["first_call"] = [in_subprocess(_seconds_once, case) for _ in ("cold", "cached")]
    return costs


def import_seconds() -> float:
    """What `import puma_fast` adds to NumPy's import."""
    code = "import numpy, timeit; print(timeit.timeit('import puma_fast', number=1))"
    # With bytecode on disk, as after pip's install, even where the environment turns that off.
    with TemporaryDirectory() as bytecode:
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}
        command = [sys.executable, "-c", code]
        return min(float(subprocess.check_output(command, env=environment)) for _ in range(5))


def _variations(case: Case, data: tuple) -> dict[str, Any]:
    # In turns, so that a slow spell of the machine does not fall on one side alone.
    turns = []
    for threads in "1212":
        with patch.dict(os.environ, PUMA_FAST_THREADS=threads):
            turns.append(best_time(partial(case.run, data)))
    costs: dict[str, Any] = {"by_threads": [min(turns[::2]), min(turns[1::2])], "by_rows": []}
    fewer = [rows for rows in (case.rows // 1000, case.rows // 100) if rows >= 100]
    for rows in [*fewer, case.rows // 10]:
        smaller = replace(case, rows=rows)
        costs["by_rows"].append((rows, best_time(partial(smaller.run, smaller.data()), 0.1)))
    if case.resamples:
        costs["auto"] = best_time(partial(case.run, data, "auto"))
        tenth = case.resized(case.resamples // 10)
        costs["tenth_of_resamples"] = best_time(partial(tenth.run, data), 0.1)
    return costs


def _seconds_once(case: Case) -> float:
    return timed(partial(case.run, case.data()))[0]


def _extra_peak_bytes(case: Case) -> int:
    small = replace(case, rows=min(case.rows, 5000), resamples=min(case.resamples, 100))
    small.run(small.data())  # Loads the modules and kernels, which are no cost of the call.
    data = case.data()
    # Freed pages that malloc still holds would hide the call's own allocations.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the present size.
    before = _peak_bytes()
    case.run(data)
    return _peak_bytes() - before


def _peak_bytes() -> int:
    return peak_bytes(Path("/proc/self/status").read_text())
