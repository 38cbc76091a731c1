"""Run cases in a second process, so that a peer's crash costs one case and not the run."""

import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from typing import Any

from benches.cases import all_cases


class Worker:
    def __init__(self) -> None:
        self.failed: list[str] = []
        self._pool: ProcessPoolExecutor | None = None

    def each(self, task: Callable, names: Iterable[str], tenth: bool) -> Iterator[Any]:
        for name in names:
            self._pool = self._pool or ProcessPoolExecutor(1, get_context("spawn"))
            try:
                yield self._pool.submit(_by_name, task, name, tenth).result()
            except Exception as error:
                print(f"{name} FAILED\n{traceback.format_exc()}", file=sys.stderr)
                self.failed.append(name)
                if isinstance(error, BrokenProcessPool):
                    self.close()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
        self._pool = None


def _by_name(task: Callable, name: str, tenth: bool) -> Any:
    """A case holds lambdas, which do not pickle, so it travels by name."""
    case = all_cases()[name]
    return task(case.tenth() if tenth else case)
