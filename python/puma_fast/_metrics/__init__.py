"""The metrics, one file per family, and their registry."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from importlib import import_module

from puma_fast._messages import InputError, argument
from puma_fast._metrics.definition import Definition

# A search loads these files in turn, until it finds its metric.
_FAMILIES = (
    "classification",
    "scores",
    "thresholds",
    "top_k",
    "probabilities",
    "regression",
    "standardized_accuracy",
    "variance",
    "values",
    "rouge",
    "bleu",
    "chrf",
    "perplexity",
    "retrieval",
    "parsing",
    "operations",
    "judging",
    "judged_mean",
    "bradley_terry",
)
# These have metrics with a number in their name, keyed with a capital N or @k in its place.
_WITH_NUMBERS = ("rouge", "retrieval", "attempts")


@cache
def _named(family: str) -> dict[str, Definition]:
    return {one.name: one for one in import_module(f"{__name__}.{family}").DEFINITIONS}


@cache
def _numbered() -> dict[str, Callable[[int], Definition]]:
    files = (import_module(f"{__name__}.{family}") for family in _WITH_NUMBERS)
    return {name: define for file in files for name, define in file.NUMBERED.items()}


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
    return [*(name for family in _FAMILIES for name in _named(family)), *_numbered()]


def find(name: str) -> Definition:
    for named in map(_named, _FAMILIES):
        if name in named:
            return named[name]
    if match := re.fullmatch(r"(\D+)([1-9][0-9]{0,8})", name):
        pattern = match[1] + ("k" if match[1].endswith(("@", "^")) else "N")
        if pattern in _numbered():
            return _numbered()[pattern](int(match[2]))
    if name in _numbered():
        raise InputError(
            f"{argument('metric')} is {name!r}; put a number in it, as in '{name[:-1]}10'."
        )
    from puma_fast._metrics.suggestions import unknown_metric

    raise InputError(unknown_metric(name, list_metrics()))
