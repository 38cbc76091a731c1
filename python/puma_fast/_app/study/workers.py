"""The workers of a Dask cluster, as a `map`."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from puma_fast._app.extras import require
from puma_fast._kernels.threads import using_threads
from puma_fast._messages import InputError, speaking, vocabulary
from puma_fast.io._scan import Mapper


@contextmanager
def workers_at(address: str | None) -> Iterator[Mapper]:
    """Without the address of a scheduler, this is `map` itself."""
    if address is None:
        yield map
        return
    require("dask", "distributed")
    from distributed import Client

    try:
        client: Any = Client(address)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}).") from None
    with client:
        if not client.nthreads():
            raise InputError(f"The scheduler at {address} has no workers; start some first.")
        yield partial(_mapped, client)


def _mapped(client: Any, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    from puma_fast._sources.partitions import Sealed

    sealed_work, words = Sealed(work), vocabulary()

    def task(item: Sealed[Any]) -> Sealed[Any]:
        # Dask already runs a task on every core.
        with speaking(words), using_threads(1), np.errstate(all="ignore"):
            return Sealed(sealed_work.content(item.content))

    futures = deque(client.map(task, list(map(Sealed, items)), pure=False))
    # A worker keeps a result for as long as its future lives.
    while futures:
        yield futures.popleft().result().content
