"""The metrics, one file per family, and their registry."""

from __future__ import annotations

import re
from collections.abc import Callable

from puma_fast._messages import InputError, argument
from puma_fast._metrics import (
    attempts,
    bleu,
    bradley_terry,
    chrf,
    classification,
    judged_mean,
    judging,
    operations,
    parsing,
    perplexity,
    probabilities,
    regression,
    retrieval,
    rouge,
    scores,
    standardized_accuracy,
    thresholds,
    top_k,
    values,
    variance,
)
from puma_fast._metrics.definition import Definition

_FAMILIES = (
    classification,
    scores,
    thresholds,
    top_k,
    probabilities,
    regression,
    standardized_accuracy,
    variance,
    values,
    rouge,
    bleu,
    chrf,
    perplexity,
    retrieval,
    parsing,
    operations,
    judging,
    judged_mean,
    bradley_terry,
)
_NAMED: dict[str, Definition] = {d.name: d for family in _FAMILIES for d in family.DEFINITIONS}
# Metrics with a number in their name, keyed with a capital N or @k in its place.
_NUMBERED: dict[str, Callable[[int], Definition]] = rouge.NUMBERED | retrieval.NUMBERED
_NUMBERED |= attempts.NUMBERED


def list_metrics() -> list[str]:
    """List the names of the metrics that `score`, `bootstrap` and `compare` take.

    Returns
    -------
    list of str
        The names. Where one ends in k or N, put a number in its place, as in "ndcg@10". `describe`
        explains each of them.

    Examples
    --------
    >>> [name for name in pf.list_metrics() if name.startswith("pass")]
    ['pass@k', 'pass^k']
    """
    return [*_NAMED, *_NUMBERED]


def find(name: str) -> Definition:
    if name in _NAMED:
        return _NAMED[name]
    if match := re.fullmatch(r"(\D+)([1-9][0-9]{0,8})", name):
        pattern = match[1] + ("k" if match[1].endswith(("@", "^")) else "N")
        if pattern in _NUMBERED:
            return _NUMBERED[pattern](int(match[2]))
    if name in _NUMBERED:
        raise InputError(
            f"{argument('metric')} is {name!r}; put a number in it, as in '{name[:-1]}10'."
        )
    from puma_fast._metrics.suggestions import unknown_metric

    raise InputError(unknown_metric(name, list_metrics()))
