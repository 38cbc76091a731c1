"""Reducers run over many resamples, in fixed chunks, so that memory stays flat."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._engine.design import Design
from puma_fast._engine.order import Quantile
from puma_fast._engine.reducer import Reducer
from puma_fast._engine.sampler import MOST_FUSED_COLUMNS, Sampler, count_type
from puma_fast._engine.sums import Sums
from puma_fast._kernels import kernels
from puma_fast._kernels.threads import parallel_map, slices
from puma_fast._progress import OnProgress

Formula = Callable[[Floats], Floats]
Task = tuple[Reducer, Formula]
OnHalves = Callable[[list[Floats], list[Floats]], list[Floats]]
"""From each reducer's totals over one half of the units, and over the other."""

# Per chunk: weights that stay in the L2 cache, or draws that take about 10 ms.
_CHUNK_WEIGHTS = 1 << 18
_CHUNK_DRAWS = 1 << 25


def stream_key(seed: int, *purpose: int) -> int:
    """The key of the random streams that one seed gives for one purpose."""
    state = np.random.SeedSequence(seed, spawn_key=purpose).generate_state(1, np.uint64)
    return int(state[0]) >> 1


def chunk_length(resamples: int, fitting: int) -> int:
    """Depends on the work alone, never on the threads, which therefore cannot change a result."""
    return max(1, min(fitting, 4096, max(256, -(-resamples // 8))))


def fitting_weights(design: Design, reducers: Sequence[Reducer]) -> int:
    """How many rows of weights make one chunk."""
    if not all(reducer.threaded for reducer in reducers):
        return 1
    return max(1, _CHUNK_WEIGHTS // max(design.cells, *(reducer.width for reducer in reducers)))


def in_chunks(
    work: Callable[[slice], list[Floats]],
    length: int,
    step: int,
    threaded: bool = True,
    on_progress: OnProgress = None,
) -> list[Floats]:
    """Each of the arrays that `work` gives per chunk, joined along the first axis."""
    results: dict[int, Floats] = {}

    def store(chunk: slice) -> None:
        for index, values in enumerate(work(chunk)):
            if index not in results:
                results.setdefault(index, np.empty((length, *values.shape[1:])))
            results[index][chunk] = values

    parallel_map(store, slices(length, step), None if threaded else 1, on_progress)
    return [results[index] for index in range(len(results))]


def fused(sums: Sums, design: Design, sampler: Sampler) -> Callable[[int, slice], Floats]:
    """A function of (key, resamples) that adds up values as they are drawn, storing no weights."""
    if design.sample_weight is not None or design.cluster is not None:
        values, rows = sums.per_unit(design), None
    else:
        values, rows = sums.values, float(design.rows)
    groups = [sampler.lay_out(values[part]) for part in slices(len(values), MOST_FUSED_COLUMNS)]

    def totals(key: int, resamples: slice) -> Floats:
        columns = [sampler.sums(group, key, resamples).T for group in groups]
        if rows is not None:
            columns.append(np.full((1, resamples.stop - resamples.start), rows))
        return np.vstack(columns).T

    return totals


def resample(
    design: Design, tasks: Sequence[Task], resamples: int, key: int, on_progress: OnProgress = None
) -> list[Floats]:
    """Each task's formula on the same resamples of the design."""
    sampler = design.sampler()
    reducers = list(dict.fromkeys(reducer for reducer, _ in tasks))
    direct = {r: fused(r, design, sampler) for r in reducers if isinstance(r, Sums)}
    weighed = [reducer for reducer in reducers if reducer not in direct]

    def work(chunk: slice) -> list[Floats]:
        totals: dict[Reducer, Floats] = {
            reducer: draw(key, chunk) for reducer, draw in direct.items()
        }
        if weighed:
            weights = design.weights(sampler.counts(key, chunk))
            totals.update({reducer: reducer.totals(weights) for reducer in weighed})
        return [formula(totals[reducer]) for reducer, formula in tasks]

    fitting = _CHUNK_DRAWS // (sampler.cost * max(1, sum(sums.width - 1 for sums in direct)))
    if weighed:
        fitting = min(fitting, fitting_weights(design, weighed))
    threaded = all(reducer.threaded for reducer in reducers)
    return in_chunks(work, resamples, chunk_length(resamples, fitting), threaded, on_progress)


def resample_alone(
    design: Design, tasks: Sequence[Task], resamples: int, key: int, on_progress: OnProgress = None
) -> list[Floats]:
    """As `resample` for tasks of one reducer, which need not pair with any other's resamples."""
    reducer = tasks[0][0]
    if design.plain and isinstance(reducer, Quantile):
        totals = reducer.draw(design, np.random.default_rng(key), resamples)
        return [formula(totals) for _, formula in tasks]
    if design.plain:
        reducer, design = reducer.compact(design)
    tasks = [(reducer, formula) for _, formula in tasks]
    return resample(design, tasks, resamples, key, on_progress)


def halve(
    design: Design,
    reducers: Sequence[Reducer],
    work: OnHalves,
    count: int,
    key: int,
    every: bool,
    on_progress: OnProgress = None,
) -> list[Floats]:
    """`work` on `count` splits of the units by fair coins, or else on `every` split."""
    counts = design.unit_counts()
    whole: Array = counts.astype(count_type(design.draws()))

    def split(chunk: slice) -> list[Floats]:
        half = np.empty((chunk.stop - chunk.start, len(counts)), whole.dtype)
        if every:
            coins = np.arange(chunk.start, chunk.stop)[:, None] >> np.arange(design.draws()) & 1
            half[:] = np.add.reduceat(coins, counts.cumsum() - counts, axis=1)
        else:
            kernels.draw_halves(counts, key, chunk.start, half)
        # Subtracting totals would be cheaper, but rounding would leave traces of absent classes.
        sides = design.weights(whole - half), design.weights(half)
        return work(*([reducer.totals(weights) for reducer in reducers] for weights in sides))

    count = 2 ** design.draws() if every else count
    step = chunk_length(count, fitting_weights(design, reducers))
    return in_chunks(split, count, step, on_progress=on_progress)


def evaluate(
    design: Design, task: Task, unit_counts: Callable[[slice], Array], length: int
) -> Floats:
    """The task's formula under each of `length` rows of counts, which are made chunk by chunk."""
    reducer, formula = task
    step = chunk_length(length, fitting_weights(design, [reducer]))

    def work(chunk: slice) -> list[Floats]:
        return [formula(reducer.totals(design.weights(unit_counts(chunk))))]

    return in_chunks(work, length, step, reducer.threaded)[0]
