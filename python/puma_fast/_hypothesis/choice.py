"""Which test `compare` runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from puma_fast._hypothesis.outcome import Outcome
from puma_fast._hypothesis.per_item import ITEM_TESTS, item_test, per_class_test
from puma_fast._hypothesis.resampled import auto_tests, bootstrap_test, can_swap, permutation_tests
from puma_fast._intervals.estimate import Estimate
from puma_fast._intervals.pairs import members_of
from puma_fast._messages import InputError, argument, keyword

_OF_THE_METRIC = ("auto", "permutation", "bootstrap")


def run_tests(test: str, batches: Sequence[Estimate], options: Mapping[str, Any]) -> list[Outcome]:
    """One outcome for each member of the batches. An undefined difference has no p-value."""
    outcomes = _outcomes(test, batches, options)
    undefined = np.isnan(np.concatenate([b.value for b in batches])).reshape(len(outcomes), -1)
    for place in np.flatnonzero(undefined.any(axis=1)):
        pvalue = np.where(undefined[place], np.nan, outcomes[place].pvalue)
        outcomes[place] = outcomes[place]._replace(pvalue=pvalue)
    return outcomes


def _outcomes(test: str, batches: Sequence[Estimate], options: Mapping[str, Any]) -> list[Outcome]:
    differences = members_of(batches)
    first, chosen = differences[0].scores[0], f"{argument('test')} is {test!r}"
    name = first.definition.name
    if not first.scalar and test not in _OF_THE_METRIC:
        raise InputError(f"{chosen}, but {name} is per class; use 'auto'.")
    if test == "auto":
        return auto_tests(batches)
    if test == "bootstrap":
        return [bootstrap_test(difference) for difference in differences]
    if not differences[0].paired and test != "t":
        raise InputError(
            f"{chosen}, which needs pairs; with {keyword('paired', False)} use 'auto' or 't'."
        )
    if test in ITEM_TESTS:
        return [item_test(test, difference) for difference in differences]
    if test == "wilcoxon_per_class":
        return [per_class_test(difference, options) for difference in differences]
    if not all(map(can_swap, differences)):
        raise InputError(
            f"{chosen}, but {name} is no sum over rows here, and swapping rejects far too often "
            "for quantiles and ranks; use 'auto' or 'bootstrap'."
        )
    return permutation_tests(batches)
