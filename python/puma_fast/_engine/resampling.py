"""Reducers run over many resamples, in fixed chunks, so that memory stays flat."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._engine.design import Design
from puma_fast._engine.joint import Joint
from puma_fast._engine.reducer import Reducer
from puma_fast._engine.sampler import count_type
from puma_fast._kernels import kernels
from puma_fast._kernels.threads import parallel_map, slices
from puma_fast._progress import OnProgress

Formula = Callable[[Floats], Floats]
Task = tuple[Reducer, Formula]
OnSwaps = Callable[[list[Floats], list[Floats]], list[Floats]]
"""From each reducer's totals over the units that are kept, and over those that are swapped."""

# Per chunk: weights that stay in the L2 cache.
_CHUNK_WEIGHTS = 1 << 18


def unchanged(totals: Floats) -> Floats:
    """The formula of a task that wants the totals themselves."""
    return totals


def composed(formula: Formula, totals: Formula) -> Formula:
    """`formula` of the totals that `totals` makes of some other sums."""
    return lambda sums: formula(totals(sums))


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
    fitting = _CHUNK_WEIGHTS // max(design.cells, *(reducer.width for reducer in reducers))
    abreast = max((reducer.abreast for reducer in reducers), default=1)
    return max(fitting // abreast, 1) * abreast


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


def resample(
    design: Design,
    tasks: Sequence[Task],
    resamples: int,
    key: int,
    on_progress: OnProgress = None,
    draws: Ints | None = None,
) -> list[Floats]:
    """Each task's formula on the same resamples of the design.

    `draws` is the number of rows in each resample, where the design is only a part of a sample.
    """
    reducers = list(dict.fromkeys(reducer for reducer, _ in tasks))
    joint = Joint(design, reducers)
    by_weights = [reducer for reducer in reducers if reducer not in joint.readers]
    fused = None
    if joint.readers:
        fused = joint.draws(design.units() if draws is None else int(draws.max()))
    sampler = fused.sampler if fused else design.sampler()

    def work(chunk: slice) -> list[Floats]:
        rows = None if draws is None else draws[chunk, None]
        totals = fused.totals(key, chunk, rows) if fused else {}
        if by_weights:
            weights = design.weights(sampler.counts(key, chunk, rows))
            totals.update({reducer: reducer.totals(weights) for reducer in by_weights})
        return [formula(totals[reducer]) for reducer, formula in tasks]

    fitting = fused.fitting if fused else resamples
    if by_weights:
        fitting = min(fitting, fitting_weights(design, by_weights))
    threaded = all(reducer.threaded for reducer in reducers)
    return in_chunks(work, resamples, chunk_length(resamples, fitting), threaded, on_progress)


def resample_alone(
    design: Design, tasks: Sequence[Task], resamples: int, key: int, on_progress: OnProgress = None
) -> list[Floats]:
    """As `resample` for tasks of one reducer, which need not pair with any other's resamples."""
    reducer = tasks[0][0]
    if design.plain:
        if (totals := reducer.draw(design, key, resamples)) is not None:
            return [formula(totals) for _, formula in tasks]
        reducer, design = reducer.compact(design)
    tasks = [(reducer, formula) for _, formula in tasks]
    return resample(design, tasks, resamples, key, on_progress)


def draws_of_part(sizes: Ints, index: int, resamples: int, key: int) -> Ints:
    """How many rows each resample takes from one part of a sample, given every part's size.

    Conditional binomials halve the list of parts, as they split the blocks of one array, so the
    draw is still the exact multinomial. Every part repeats the draws on its own way down, and
    none has to be stored or sent.
    """
    draws, node = np.full(resamples, sizes.sum()), 1
    while len(sizes) > 1:
        middle = len(sizes) // 2
        share = sizes[:middle].sum() / sizes.sum()
        left = np.random.default_rng([key, node]).binomial(draws, share)
        if index < middle:
            draws, sizes, node = left, sizes[:middle], 2 * node
        else:
            draws, sizes, node, index = draws - left, sizes[middle:], 2 * node + 1, index - middle
    return draws


def random_swaps(
    design: Design,
    reducers: Sequence[Reducer],
    work: OnSwaps,
    count: int,
    key: int,
    exhaustive: bool,
    on_progress: OnProgress = None,
) -> list[Floats]:
    """`work` on `count` choices, by a fair coin per unit, of the units to swap; or on them all.

    What it gives for each chunk of the choices is joined along the first axis.
    """
    counts, units = design.unit_counts(), design.units()
    every_unit: Array = counts.astype(count_type(units))

    def by_weights(chunk: slice) -> list[Floats]:
        swapped = np.empty((chunk.stop - chunk.start, len(counts)), every_unit.dtype)
        if exhaustive:
            coins = np.arange(chunk.start, chunk.stop)[:, None] >> np.arange(units) & 1
            swapped[:] = np.add.reduceat(coins, counts.cumsum() - counts, axis=1)
        else:
            kernels.draw_halves(counts, key, chunk.start, swapped)
        sides = design.weights(every_unit - swapped), design.weights(swapped)
        return work(*([reducer.totals(weights) for reducer in reducers] for weights in sides))

    def jointly(chunk: slice) -> list[Floats]:
        return work(*([side[reducer] for reducer in reducers] for side in swaps.totals(chunk)))

    joint = Joint(design, [] if exhaustive else list(dict.fromkeys(reducers)))
    if all(reducer in joint.readers for reducer in reducers):
        swaps = joint.swaps((key, stream_key(key, 0, 0)))
        split, fitting = jointly, swaps.fitting
    else:
        split, fitting = by_weights, fitting_weights(design, reducers)
    count = 2**units if exhaustive else count
    chunks = parallel_map(split, slices(count, chunk_length(count, fitting)), None, on_progress)
    return [np.concatenate(arrays) for arrays in zip(*chunks, strict=True)]


def evaluate(
    design: Design, task: Task, unit_counts: Callable[[slice], Array], length: int
) -> Floats:
    """The task's formula under each of `length` rows of counts, which are made chunk by chunk."""
    reducer, formula = task
    step = chunk_length(length, fitting_weights(design, [reducer]))

    def work(chunk: slice) -> list[Floats]:
        return [formula(reducer.totals(design.weights(unit_counts(chunk))))]

    return in_chunks(work, length, step, reducer.threaded)[0]
