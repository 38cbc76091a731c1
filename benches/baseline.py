"""The quick run: every answer checked, and our time held to the one in baseline.json.

Wall time and the peers' times are too unsteady for that. A case's cost here is its least CPU time
on one thread, over that of a fixed yardstick which takes turns with it.
"""

import gc
import json
import resource
from functools import cache, partial
from pathlib import Path
from time import process_time

import numpy as np

from benches.case import Case
from benches.tables import markdown
from benches.timing import Side, in_turns

FILE = Path(__file__).with_name("baseline.json")
SLOWER = 1.5
RETRIES = 3
ENVIRONMENT = {
    **dict.fromkeys(["PUMA_FAST_THREADS", "POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"], "1"),
    # Or page faults, which depend on what was freed before, can double a short call's time.
    **dict.fromkeys(["MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"], str(2**30)),
}


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return process_time() + children.ru_utime + children.ru_stime


@cache
def _floats() -> np.ndarray:
    return np.random.default_rng(0).random(50_000)


def yardstick() -> None:
    """A millisecond or so of what our calls are made of: sorting, scattered sums and Python."""
    floats = _floats()
    np.bincount((floats * 4096).astype(np.intp), np.sort(floats))
    sum(number % 7 for number in range(10_000))


def costs(case: Case, backends: tuple[str, ...]) -> dict[str, float]:
    gc.freeze()  # A full collection, which may fall on any call, would take 0.1 s.
    data, sides = case.data(), {}
    call, expected = partial(case.ours, *data, **case.options), case.expected(*data)

    def check(answer: object) -> None:
        case.check(answer, expected, case.resamples)

    for backend in (backend for backend in case.backends if backend in backends):
        side = sides[f"{case.name}, {backend}"] = Side(call, {"PUMA_FAST_BACKEND": backend}, check)
        if case.table != "command":  # A new process gains nothing from a warm-up.
            side.run()
    times = in_turns({**sides, "yardstick": Side(yardstick)}, 4, 0.002, 0.04, cpu_seconds)
    return {name: float(f"{min(times[name]) / min(times['yardstick']):.3g}") for name in sides}


def slower(now: dict[str, float], before: dict[str, float]) -> list[str]:
    return [name for name in now if name in before and now[name] > SLOWER * before[name]]


def report(now: dict[str, float], before: dict[str, float]) -> str:
    marked, rows = slower(now, before), []
    for name, cost in now.items():
        change = f"{cost / before[name] - 1:+.0%}" if name in before else "new"
        row = {"Case": name, "Yardsticks": f"{cost:g}", "Change": change}
        rows.append(row | {"Mark": "SLOWER" * (name in marked)})
    verdict = f"{len(marked)} of {len(now)} cost over {SLOWER}x their baseline"
    return f"{markdown(rows)}\n\n{verdict}{': ' * bool(marked)}{'; '.join(marked)}."


def load() -> dict[str, float]:
    return json.loads(FILE.read_text(encoding="utf-8"))


def save(found: dict[str, float]) -> None:
    FILE.write_text(json.dumps(found, indent=2, sort_keys=True) + "\n", encoding="utf-8")
