"""Clusters that span parts. Only each part's sums per cluster move, so a cluster may be huge."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._engine.cells import Cells
from puma_fast._engine.design import Design
from puma_fast._engine.facts import Reduction, added
from puma_fast._engine.sample import Census, Part, Sample
from puma_fast._engine.sums import Sparse
from puma_fast._inputs.labels import Labels

T = TypeVar("T")

# The numbers that one task receives or holds in a table. At twice this, a worker needs 840 MB.
MOST_NUMBERS = 1 << 21
# Clusters are counted by the leading bits of their keys, and sent to tasks by those.
_BUCKET_BITS = 16
_BUCKETS = 1 << _BUCKET_BITS


def mixed(keys: Array) -> Ints:
    """SplitMix64's finaliser, which takes distinct integers to distinct ones that look random."""
    bits = keys.view(np.uint64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> np.uint64(31))).view(np.int64)


def keys_of(labels: Labels) -> Ints:
    """For each row, a key that its label has in every part.

    Whole numbers never share one. Among 100 million other labels, two do once in 3,700 data sets,
    and are then resampled as one cluster.
    """
    if labels.names is None:
        return mixed(labels.codes)
    from pandas.util import hash_array

    names = labels.names
    texts = names if isinstance(names[0], str) else list(map(str, names))
    keys = hash_array(np.array(texts, object), categorize=False).view(np.int64)
    if texts is not names:
        # Another part may hold the same numbers without names.
        for code, name in enumerate(names):
            if isinstance(name, int | float) and abs(name) < 2**63 and name == int(name):
                keys[code] = int(name)
    return mixed(keys)[labels.codes]


def _buckets(keys: Ints) -> Ints:
    """Each key's bucket. Buckets rise with the keys."""
    return (keys >> (64 - _BUCKET_BITS)) + _BUCKETS // 2


def _task_of(buckets: Ints, tasks: int) -> Ints:
    return buckets * tasks >> _BUCKET_BITS


def _tasks_for(numbers: int) -> int:
    return min(-(-numbers // MOST_NUMBERS), _BUCKETS)


def _shares(keys: Ints, tasks: int) -> list[slice]:
    """Of sorted keys, those that go to each task."""
    cuts = _task_of(_buckets(keys), tasks).searchsorted(np.arange(tasks + 1))
    return [slice(*ends) for ends in pairwise(cuts.tolist())]


def _distinct(keys: Array) -> Ints:
    """np.unique, which for integers hashes before it sorts, and is many times slower."""
    keys = np.sort(keys)
    return np.append(keys[:1], keys[1:][keys[1:] != keys[:-1]])


def census_of(sample: Sample) -> Census:
    tasks = _tasks_for(sample.rows)

    def split(part: Part) -> list[Ints]:
        assert part.clusters is not None
        keys = _distinct(part.clusters)
        return [keys[share] for share in _shares(keys, tasks)]

    def count(number: int, pieces: list[Ints]) -> Ints:
        keys = np.concatenate(pieces)
        return np.append(np.bincount(_buckets(_distinct(keys)), minlength=_BUCKETS), len(keys))

    counts = sample.shuffle(split, tasks, count, added)
    return Census(counts[:-1], int(counts[-1]))


def _sums_by_cluster(part: Part, reductions: Sequence[tuple[int, Reduction]]) -> tuple[Ints, Any]:
    """The part's keys in order, and a sparse table of what each adds to every total."""
    from scipy import sparse

    assert part.clusters is not None
    keys, places = np.unique(part.clusters, return_inverse=True)
    rows = Design(part.design.cells, part.design.cells, None, part.design.cell_weights())
    tables = []
    for system, reduction in reductions:
        reducer = reduction.on(part.cells[system])
        if isinstance(reducer, Sparse):
            tables.append(reducer.by_cluster(places, rows))
            continue
        terms = reducer.terms(rows)
        assert terms is not None
        if terms.bins:
            bins = np.concatenate([first + own for first, own in terms.bins])
            entries = np.concatenate(terms.values), (np.tile(places, len(terms.bins)), bins)
            tables.append(sparse.csr_matrix(entries, (len(keys), terms.width)))
        else:
            sums = [np.bincount(places, values) for values in terms.values]
            tables.append(sparse.csr_matrix(np.column_stack(sums)))
    return keys, sparse.hstack(tables, format="csr")


def _as_part(table: Floats, number: int = 0) -> Part:
    clusters = table.shape[1]
    return Part([Cells(list(table), Design(clusters, clusters))], number)


def sample_of_clusters(
    sample: Sample, reductions: Sequence[tuple[int, Reduction]], width: int
) -> Sample:
    """A sample with a row per cluster, and a column for each of the reductions' `width` totals."""
    census = sample.census
    assert census is not None
    tasks = _tasks_for(census.pieces * width)

    def split(part: Part) -> list[tuple[Ints, Any]]:
        keys, table = _sums_by_cluster(part, reductions)
        return [(keys[share], table[share]) for share in _shares(keys, tasks)]

    def each_part(work: Callable[[Part], T], merge: Callable[[list[T]], T]) -> T:
        def on_pieces(number: int, pieces: list[tuple[Ints, Any]]) -> T | None:
            from scipy import sparse

            keys, places = np.unique(np.concatenate([k for k, _ in pieces]), return_inverse=True)
            if not len(keys):
                return None
            entries = sparse.vstack([table for _, table in pieces], format="coo")
            cells = entries.col.astype(np.int64) * len(keys) + places[entries.row]
            sums = np.bincount(cells, entries.data, width * len(keys)).astype(np.float64)
            return work(_as_part(sums.reshape(width, -1), number))

        return sample.shuffle(split, tasks, on_pieces, merge)

    if sample.units * width <= MOST_NUMBERS:
        table = each_part(lambda part: np.array(part.cells[0].columns), np.hstack)
        return Sample.of(_as_part(table), ())
    sizes = np.bincount(_task_of(np.arange(_BUCKETS), tasks), census.clusters).astype(np.int64)
    return Sample((), sizes, False, None, each_part)


def poisson_counts(keys: Ints, resamples: int, key: int) -> Array:
    """(resamples, keys): how often each cluster is drawn, the same in whichever part it is met."""
    cumulative = np.cumsum(np.exp(-1) / np.cumprod([1, *range(1, 9)]))
    counts = cumulative.searchsorted((np.arange(1 << 16) + 0.5) / (1 << 16)).astype(np.uint8)
    salts = mixed(np.arange(resamples) ^ key)
    return np.array([counts[mixed(keys ^ salt) & 0xFFFF] for salt in salts])
