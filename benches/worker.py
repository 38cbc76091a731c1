"""Run cases in other processes, so that a peer's crash costs one case and not the run."""

import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from multiprocessing import get_context
from queue import SimpleQueue
from typing import Any

from benches.cases import all_cases


class Workers:
    def __init__(self, count: int) -> None:
        self.failed: list[str] = []
        self._count, self._idle = count, SimpleQueue()
        for _ in range(count):
            self._idle.put(_new_process())

    def each(self, task: Callable, names: Iterable[str], tenth: bool) -> Iterator[Any]:
        """The task's result for each case, in order, but for those that are added to `failed`."""
        with ThreadPoolExecutor(self._count) as threads:
            yield from filter(None, threads.map(partial(self._run, task, tenth), names))

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().shutdown()

    def _run(self, task: Callable, tenth: bool, name: str) -> Any:
        process = self._idle.get()
        try:
            return process.submit(_by_name, task, name, tenth).result()
        except Exception as error:
            print(f"{name} FAILED\n{error.__cause__ or traceback.format_exc()}", file=sys.stderr)
            self.failed.append(name)
            if isinstance(error, BrokenProcessPool):
                process = _new_process()
        finally:
            self._idle.put(process)


def _new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"))


def _by_name(task: Callable, name: str, tenth: bool) -> Any:
    """A case holds lambdas, which do not pickle, so it travels by name."""
    case = all_cases()[name]
    return task(case.tenth() if tenth else case)
