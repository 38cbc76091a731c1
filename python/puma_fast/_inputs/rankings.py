"""Relevance judgements and ranked results, reduced to the ranks of the relevant documents."""

from __future__ import annotations

import math
import numbers
import struct
from collections import Counter
from collections.abc import Collection, Mapping, Set
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Bools, Floats, Ints
from puma_fast._inputs.arrays import as_array, check_lengths, is_absent, objects
from puma_fast._messages import InputError, InputTypeError, Item, argument, show, show_some

# Up to this many documents are placed by counting higher scores, which beats a sort.
_MOST_COUNTED = 32


class Places(NamedTuple):
    """The documents with a positive grade, as parallel arrays."""

    query: Ints
    rank: Ints
    grade: Floats


class Rankings(NamedTuple):
    """The judged queries in the order of qrels, which is the same for every system."""

    found: Places
    ideal: Places
    """Where the best possible run would put them."""
    absent: Bools
    """The judged queries that the run lacks."""
    failed: Bools
    """The judged queries whose result is None."""
    unjudged: int
    """How many of the run's queries qrels lacks."""


def _listed(data: Any, name: str) -> list[Any]:
    if hasattr(data, "columns"):
        raise InputTypeError(
            f"{argument(name)} is a table, whose columns could mean anything; pass a dict such as "
            "{query: {document: number}}, or a list of ids per query."
        )
    # A list goes in unopened, since NumPy would make one table of its equally long entries.
    items: list[Any] = as_array(objects(data) if isinstance(data, list) else data, name).tolist()
    return items


def _by_query(qrels: Any, run: Any) -> tuple[Mapping[Any, Any], Mapping[Any, Any]]:
    if isinstance(qrels, Mapping) != isinstance(run, Mapping):
        raise InputTypeError(
            f"{argument('qrels')} is a {type(qrels).__name__} but run is a {type(run).__name__}; "
            "pass both as dicts keyed by query, or both as lists. pf.io.read_qrels and read_run "
            "read files."
        )
    if not isinstance(qrels, Mapping):
        qrels, run = _listed(qrels, "qrels"), _listed(run, "run")
        check_lengths({"qrels": qrels, "run": run})
        return dict(enumerate(qrels)), dict(enumerate(run))
    if not qrels:
        raise InputError("qrels is empty; pass at least one judged query.")
    if qrels.keys().isdisjoint(run):
        raise InputError(
            f"qrels and run share no query: qrels has {show_some(qrels, 3)} and run has "
            f"{show_some(run, 3) or 'none'}. Give the queries the same ids, of the same type."
        )
    return qrels, run


def _ids(entry: Any, where: Item) -> list[Any]:
    if hasattr(entry, "iloc") and entry.to_numpy().dtype.kind in "biuf":
        raise InputTypeError(
            f"{where} is a pandas object of numbers; pass its .tolist() if they are ids, "
            "or its .to_dict() if they are grades or scores."
        )
    if hasattr(entry, "tolist"):
        entry = entry.tolist()
    if isinstance(entry, str | bytes) or not isinstance(entry, Collection):
        raise InputTypeError(
            f"{where} is {show(entry)}; pass a list of document ids, or a dict from id to number."
        )
    ids = list(entry)
    if not set(map(type, ids)) <= {str, int}:
        for one in ids:
            if isinstance(one, bool) or not isinstance(one, str | numbers.Integral):
                raise InputTypeError(
                    f"{where} has the id {show(one)}; ids must be text or integers."
                )
    if len(set(ids)) < len(ids):
        repeated = Counter(ids).most_common(1)[0][0]
        raise InputError(f"{where} repeats the document {show(repeated)}; list each only once.")
    return ids


def _is_float(value: Any) -> bool:
    try:
        return bool(struct.pack("d", value))
    except struct.error:
        return False


def _numbers(entry: Mapping[Any, Any], where: Item) -> Floats:
    try:
        # Faster than np.fromiter, which would also take text for numbers.
        values = np.frombuffer(struct.pack(f"{len(entry)}d", *entry.values()))
    except struct.error:
        doc = next(doc for doc, value in entry.items() if not _is_float(value))
        raise InputTypeError(
            f"{where} gives {show(doc)} the value {show(entry[doc])}; it must be a number."
        ) from None
    if len(values) and math.isnan(values.max()):
        doc = list(entry)[np.isnan(values).argmax()]
        raise InputError(f"{where} gives {show(doc)} the value NaN; it must be a number.")
    return values


def _positive_grades(entry: Any, where: Item) -> dict[Any, float]:
    if not isinstance(entry, Mapping):
        return dict.fromkeys(_ids(entry, where), 1.0)
    grades = zip(entry, _numbers(entry, where).tolist(), strict=True)
    positive = {doc: grade for doc, grade in grades if grade > 0}
    if math.inf in positive.values():
        raise InputError(f"{where} has an infinite grade; use small whole numbers.")
    return positive


def _ranks_by_score(entry: Mapping[Any, Any], scores: Floats, docs: list[Any]) -> list[int]:
    """As trec_eval ranks: by falling score, and among equal scores by falling id, as text."""
    own = np.array([entry[doc] for doc in docs], np.float64)
    if len(docs) <= _MOST_COUNTED:
        above = (scores > own[:, None]).sum(axis=1)
        tied = int(np.count_nonzero(scores == own[:, None])) > len(docs)
    else:
        ordered = np.sort(scores)
        past = ordered.searchsorted(own, "right")
        above, tied = len(scores) - past, bool((past - ordered.searchsorted(own) > 1).any())
    if tied:
        ids, rows = list(entry), np.flatnonzero(np.isin(scores, own))
        peers = sorted(
            zip(scores[rows].tolist(), (str(ids[row]) for row in rows.tolist()), strict=True),
            reverse=True,
        )
        first: dict[float, int] = {}
        ahead = {id_: at - first.setdefault(score, at) for at, (score, id_) in enumerate(peers)}
        above += [ahead[str(doc)] for doc in docs]
    ranks: list[int] = (above + 1).tolist()
    return ranks


def _ranks(entry: Any, wanted: Collection[Any], where: Item) -> dict[Any, int]:
    """The rank of each wanted document that was retrieved."""
    if isinstance(entry, Mapping):
        scores, docs = _numbers(entry, where), [doc for doc in wanted if doc in entry]
        ranks = dict(zip(docs, _ranks_by_score(entry, scores, docs), strict=True)) if docs else {}
    elif isinstance(entry, Set):
        raise InputTypeError(f"{where} is a set, which has no order; pass a list, best first.")
    else:
        entry = _ids(entry, where)
        ranks = {doc: rank for rank, doc in enumerate(entry, 1) if doc in wanted}
    if len(ranks) < len(wanted) and entry:
        retrieved, judged = next(iter(entry)), next(doc for doc in wanted if doc not in ranks)
        if isinstance(retrieved, str) != isinstance(judged, str):
            raise InputTypeError(
                f"{where} has ids like {show(retrieved)} but {argument('qrels')} has "
                f"{show(judged)}, which "
                "can never match; make all ids text, or all integers."
            )
    return ranks


def _places(ranks: list[Collection[int]], grades: list[list[float]]) -> Places:
    return Places(
        np.repeat(np.arange(len(ranks)), [len(own) for own in ranks]),
        np.fromiter(chain.from_iterable(ranks), np.int64),
        np.fromiter(chain.from_iterable(grades), np.float64),
    )


def as_rankings(qrels: Any, run: Any) -> Rankings:
    """Both are dicts keyed by query, or lists; a query has a list of ids or a dict of numbers."""
    qrels, run = _by_query(qrels, run)
    absent = np.array([query not in run for query in qrels])
    failed = np.zeros(len(qrels), bool)
    ranks: list[Collection[int]] = []
    grades, best = [], []
    for row, (query, judgements) in enumerate(qrels.items()):
        positive = _positive_grades(judgements, Item("qrels", query))
        results = run.get(query, ())
        if is_absent(results):
            failed[row], results = True, ()
        found = _ranks(results, positive, Item("run", query))
        ranks.append(found.values())
        grades.append([positive[doc] for doc in found])
        best.append(sorted(positive.values(), reverse=True))
    ideal = _places([range(1, len(own) + 1) for own in best], best)
    return Rankings(_places(ranks, grades), ideal, absent, failed, len(run) - int((~absent).sum()))
