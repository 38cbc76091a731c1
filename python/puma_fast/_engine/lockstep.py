"""Work on several slices in turns, so that one pass over the source serves them all."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar, copy_context
from queue import SimpleQueue
from threading import Thread
from typing import Any, NamedTuple, TypeVar

import numpy as np

from puma_fast._kernels.threads import slices

Item = TypeVar("Item")
T = TypeVar("T")
Serve = Callable[[dict[Any, Any]], dict[Any, Any]]
"""One pass: from a job for each of some slices, by key, to what each of them gives."""

# A batch's result holds the resampled totals of so many slices at once.
MOST_TOGETHER = 64


class _Request(NamedTuple):
    serve: Serve
    key: Hashable
    job: Any


class _Turn:
    """A call that is suspended whenever it needs a pass.

    It has a thread only for its stack: it runs while its caller waits, never beside it.
    """

    def __init__(self, call: Callable[[], Any]) -> None:
        self._to_caller: SimpleQueue[Any] = SimpleQueue()
        self._to_call: SimpleQueue[Any] = SimpleQueue()
        Thread(target=copy_context().run, args=(self._run, call), daemon=True).start()

    def _run(self, call: Callable[[], Any]) -> None:
        _turn.set(self)
        try:
            _received(self._to_call)
            with np.errstate(all="ignore"):
                self._to_caller.put(call())
        except BaseException as error:
            self._to_caller.put(error)

    def suspend(self, request: _Request) -> Any:
        self._to_caller.put(request)
        return _received(self._to_call)

    def resume(self, answer: Any) -> Any:
        """Its next request, or else its result."""
        self._to_call.put(answer)
        return _received(self._to_caller)

    def close(self) -> None:
        self._to_call.put(GeneratorExit())


_turn: ContextVar[_Turn | None] = ContextVar("turn", default=None)


def _received(queue: SimpleQueue[Any]) -> Any:
    value = queue.get()
    if isinstance(value, BaseException):
        raise value
    return value


def in_shared_pass(serve: Serve, key: Hashable, job: Any) -> Any:
    """What one slice's job gives. Within `in_lockstep`, the other slices' jobs share the pass."""
    turn = _turn.get()
    return turn.suspend(_Request(serve, key, job)) if turn else serve({key: job})[key]


def in_lockstep(work: Callable[[Item], T], items: Sequence[Item]) -> list[T]:
    """`work` on each item. A pass is made only when all of them wait for one, or are done."""
    if len(items) == 1 and _turn.get() is None:
        return [work(items[0])]
    return [r for some in slices(len(items), MOST_TOGETHER) for r in _together(work, items[some])]


def _together(work: Callable[[Item], T], items: Sequence[Item]) -> list[T]:
    turns: list[_Turn] = []
    try:
        for item in items:
            turns.append(_Turn(lambda item=item: work(item)))  # type: ignore[misc]
        states = [turn.resume(None) for turn in turns]
        while waiting := {i: s for i, s in enumerate(states) if isinstance(s, _Request)}:
            serve = next(iter(waiting.values())).serve
            served = {i: request for i, request in waiting.items() if request.serve == serve}
            answers = serve({request.key: request.job for request in served.values()})
            for i, request in served.items():
                states[i] = turns[i].resume(answers[request.key])
        return states
    finally:
        for turn in turns:
            turn.close()
