"""The targets that a case's record is held to. None of them fails a run."""

from typing import NamedTuple

from benches.cases.metrics import OUR_SCORE, SORT
from benches.measure import Record


class Target(NamedTuple):
    what: str
    value: float
    must: float | None = None
    aim: float | None = None
    at_most: bool = True
    unit: str = "x"

    def meets(self, limit: float) -> bool:
        return self.value <= limit if self.at_most else self.value >= limit

    @property
    def missed(self) -> bool:
        return self.must is not None and not self.meets(self.must)

    @property
    def verdict(self) -> str:
        if self.must is None:
            return ""
        return "MISSED" if self.missed else "Aim" if self.aim and self.meets(self.aim) else "Must"


def against(record: Record, peer: Record, backend: str = "rust") -> Target:
    speed_up = peer["seconds"] / record["seconds"][backend]
    limits = (peer["must"], peer["aim"]) if backend == "rust" else (peer["numba_must"], None)
    who = "" if backend == "rust" else "Numba's "
    if peer["as_cost"]:
        return Target(f"{who}time over that of {peer['name']}", 1 / speed_up, *limits)
    return Target(f"{who}speed-up over {peer['name']}", speed_up, *limits, at_most=False)


def over_own_score(record: Record) -> Target | None:
    """An interval may take 20 times our score, or else 3 times the sort."""
    times = {peer["name"]: peer["seconds"] for peer in record["peers"]}
    if OUR_SCORE not in times or "rust" not in record["seconds"]:
        return None
    interval = record["seconds"]["rust"]
    must = max(20, float(f"{3 * times[SORT] / times[OUR_SCORE]:.3g}"))
    return Target("time over that of our score", interval / times[OUR_SCORE], must)


def costs(record: Record) -> dict[str, Target]:
    seconds, found = record["seconds"], []
    rust = seconds.get("rust")
    if rust and "numba" in seconds:
        found.append(Target("Numba / Rust", seconds["numba"] / rust, *record["numba_limits"]))
    if "tenth of rows" in seconds:
        one, two = (seconds.get(f"threads={count}", rust) for count in (1, 2))
        found.append(Target("2 threads / 1", one / two, 1.7 if one > 0.1 else None, at_most=False))
        # Amdahl's law for two threads, solved for the serial fraction.
        found.append(Target("Serial", 100 * min(max(2 * two / one - 1, 0), 1), unit="%"))
        limit = 25 if record["sorts"] else 12
        found.append(Target("10x rows", rust / seconds["tenth of rows"], limit))
    if "tenth of resamples" in seconds:
        found.append(Target("10x resamples", rust / seconds["tenth of resamples"], 12))
    for backend, size in record.get("extra_bytes", {}).items():
        found.append(Target(f"Extra memory, {backend.title()}", size // 10**6, 200, unit=" MB"))
    if "first_call" in record:
        cold, cached = record["first_call"]
        found.append(Target("Numba's first call", cold, 10, unit=" s"))
        found.append(Target("The same, cached", cached, unit=" s"))
    return {target.what: target for target in found}


def all_of(record: Record) -> list[Target]:
    backends = [backend for backend in ("rust", "numba") if backend in record["seconds"]]
    found = [against(record, peer, backend) for peer in record["peers"] for backend in backends]
    found += [*costs(record).values(), over_own_score(record)]
    return [target for target in found if target and target.must is not None]
