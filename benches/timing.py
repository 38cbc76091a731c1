"""The clock, the subprocess, and the timing of peers."""

from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from time import perf_counter
from typing import Any

from benches.case import Case, Peer
from benches.cases import all_cases


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = perf_counter()
    answer = call()
    return perf_counter() - start, answer


def best_time(call: Callable[[], Any], budget: float = 0.3) -> float:
    """The least time of as many calls as it takes to spend `budget` seconds."""
    deadline = perf_counter() + budget
    best = timed(call)[0]
    while perf_counter() < deadline:
        best = min(best, timed(call)[0])
    return best


def in_turns(calls: Sequence[Callable[[], Any]], budget: float) -> list[float]:
    """Each call's least time. They take turns, so that a slow spell of the machine hits all."""
    deadline = perf_counter() + budget
    rounds = [[timed(call)[0] for call in calls]]
    while perf_counter() < deadline:
        rounds.append([timed(call)[0] for call in calls])
    return [min(times) for times in zip(*rounds, strict=True)]


def in_subprocess(function: Callable[..., Any], case: Case, *arguments: Any) -> Any:
    """Return function(case, *arguments) from a new interpreter, whose crash raises here."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        # A case holds lambdas, which do not pickle, so it travels by name.
        sizes = {"rows": case.rows, "resamples": case.resamples}
        return pool.submit(_call_by_name, function, case.name, sizes, arguments).result()


def _call_by_name(function: Callable[..., Any], name: str, sizes: dict, arguments: tuple) -> Any:
    case = next(case for case in all_cases() if case.name == name)
    return function(replace(case, **sizes), *arguments)


def time_peer(case: Case, peer: Peer, budget: float) -> dict[str, Any]:
    """The peer's time for the whole case, its targets, and how the time was scaled."""
    result = {key: getattr(peer, key) for key in ("name", "must", "aim", "numba_must")}
    if peer.scaled_from is None:
        if peer.fragile:
            (seconds,) = in_subprocess(_peer_seconds_at, case, peer.name, [case.size], budget)
        else:
            seconds = _peer_seconds(case, peer, budget)
        return {**result, "seconds": seconds, "scaled_from": None}
    shrink = min(1, case.size / peer.scaled_from[1])
    few, more = (max(1, round(size * shrink)) for size in peer.scaled_from)
    short, long = in_subprocess(_peer_seconds_at, case, peer.name, [few, more], budget)
    # Only the slope is extended, so the peer's set-up counts once. Noise cannot make it
    # steeper than it would be with no set-up at all.
    slope = min(max(long - short, 0) / (more - few), long / more)
    unit = "resamples" if case.resamples else "rows"
    return {
        **result,
        "seconds": long + slope * (case.size - more),
        "scaled_from": f"{few:,} and {more:,} {unit}",
    }


def _peer_seconds_at(case: Case, name: str, sizes: list[int], budget: float) -> list[float]:
    peer = next(peer for peer in case.peers if peer.name == name)
    return [_peer_seconds(case.resized(size), peer, budget) for size in sizes]


def _peer_seconds(case: Case, peer: Peer, budget: float) -> float:
    """Never the first call alone: it holds the peer's imports and compilation."""
    data = case.data()
    call = _peer_call(case, peer, data)
    seconds, answer = timed(call)
    case.check(answer, (peer.expected or case.expected)(*data), case.resamples)
    if peer.caches:
        calls = (_peer_call(case, peer, case.data(seed)) for seed in (2, 3))
        return min(seconds, *(timed(call)[0] for call in calls))
    return min(seconds, best_time(call, budget))


def _peer_call(case: Case, peer: Peer, data: tuple) -> Callable[[], Any]:
    options = {"n_resamples": case.resamples} if case.resamples else {}
    return partial(peer.call, *peer.prepare(*data), **options)
