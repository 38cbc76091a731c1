"""From the systems' scores on one metric to a comparison for each slice."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from puma_fast._api.results import bootstrap_result, difference_results, stated_options
from puma_fast._api.slices import (
    Scores,
    can_resample,
    for_each_slice,
    without_interval,
    without_test,
)
from puma_fast._base import Floats
from puma_fast._engine.slices import WHOLE, Key
from puma_fast._hypothesis.choice import run_tests
from puma_fast._hypothesis.corrections import adjust
from puma_fast._hypothesis.outcome import Outcome
from puma_fast._hypothesis.ranks import ranks_of
from puma_fast._intervals.estimate import Estimate, estimate_together
from puma_fast._intervals.pairs import differences_of
from puma_fast._intervals.score import Score
from puma_fast._intervals.settings import Settings
from puma_fast._messages import InputError, gathered, keyword, show_some
from puma_fast._results.comparison import Comparison
from puma_fast._results.rank import Rank, best_first
from puma_fast._results.several import BySystem


class Question(NamedTuple):
    """What `compare` was asked, of every slice alike."""

    names: list[str]
    pairs: list[tuple[str, str]]
    against: str | None
    paired: bool
    test: str
    correction: str
    higher_is_better: bool | None
    options: Mapping[str, Any]


class _Tested(NamedTuple):
    """One slice, before the correction. A system that is too small in it is left out."""

    estimates: dict[str, Estimate]
    pairs: list[tuple[str, str]]
    batches: list[Estimate]
    outcomes: list[Outcome]


def comparisons(question: Question, scores: Scores, settings: Settings) -> dict[Key, Comparison]:
    """The p-values of all slices and pairs are corrected together."""
    if not question.paired:
        _check_one_set_of_classes(next(iter(scores.values())))
    tested = for_each_slice(lambda key, own: _tested(question, scores[key], own), scores, settings)
    pvalues = np.array([outcome.pvalue for own in tested.values() for outcome in own.outcomes])
    ends = np.cumsum([len(own.outcomes) for own in tested.values()])
    each = np.split(adjust(pvalues, question.correction), ends[:-1])
    adjusted = dict(zip(tested, each, strict=True))
    tests = 1 if question.correction == "none" else pvalues.size
    slices = None if WHOLE in scores else len(scores)

    def of_slice(key: Key, settings: Settings) -> Comparison:
        named = dict(zip(question.names, scores[key], strict=True))
        return _comparison(question, named, tested[key], adjusted[key], tests, slices, settings)

    return for_each_slice(of_slice, scores, settings)


def _check_one_set_of_classes(scores: Sequence[Score]) -> None:
    classes = scores[0].statistic.labels
    for other in scores:
        if other.statistic.labels != classes:
            raise InputError(
                f"The systems' classes differ: {show_some(classes or ())} and "
                f"{show_some(other.statistic.labels or ())}. Pass {keyword('labels')} to fix them."
            )


def _tested(question: Question, scores: Sequence[Score], settings: Settings) -> _Tested:
    estimates = {}
    if not question.paired:
        for stream, (name, score) in enumerate(zip(question.names, scores, strict=True)):
            if can_resample(score):
                own = replace(settings, stream=stream)
                (estimates[name],) = estimate_together([score], own, compared=True)
    elif can_resample(scores[0]):
        together = estimate_together(scores, settings, compared=True)
        estimates = dict(zip(question.names, together, strict=True))
    pairs = [(a, b) for a, b in question.pairs if a in estimates and b in estimates]
    if not pairs:
        return _Tested(estimates, [], [], [])
    batches = differences_of([(estimates[a], estimates[b]) for a, b in pairs])
    return _Tested(estimates, pairs, batches, run_tests(question.test, batches, question.options))


def _comparison(
    question: Question,
    scores: Mapping[str, Score],
    tested: _Tested,
    adjusted: Floats,
    tests: int,
    slices: int | None,
    settings: Settings,
) -> Comparison:
    direction, options = question.higher_is_better, question.options
    estimates, pairs, batches, outcomes = tested
    found = difference_results(pairs, batches, outcomes, adjusted, tests, direction)
    of_pair = dict(zip(pairs, found, strict=True))
    differences = [
        of_pair.get((a, b)) or without_test((a, b), scores[a], scores[b], settings, direction)
        for a, b in question.pairs
    ]
    # `alternative` is about the differences, so each system's own interval has both bounds.
    both = replace(settings, alternative="two-sided")
    results = {
        name: bootstrap_result(
            replace(own, settings=replace(both, stream=own.settings.stream)), options
        )
        if (own := estimates.get(name))
        else without_interval(score, both, options)
        for name, score in scores.items()
    }
    first = scores[question.pairs[0][0]]
    exact = all(result.exact for result in results.values())
    details = {
        "metric": first.definition.name,
        "n": first.sample.n if question.paired else [result.n for result in results.values()],
        "paired": question.paired,
        "test": differences[0].test,
        "correction": question.correction,
        "slices": slices,
        "method": settings.method,
        "exact": exact,
        **stated_options(first, options),
    }
    notes = gathered({name: result.notes for name, result in results.items()})
    notes += gathered({f"{d.first} - {d.second}": d.notes for d in differences})
    return Comparison(
        first.definition.name,
        BySystem(results),
        differences,
        direction,
        question.paired,
        settings.confidence_level,
        settings.alternative,
        question.correction,
        list(dict.fromkeys(notes)),
        settings.signature(details),
        exact,
        _ranks(question, tested) if first.scalar else None,
        question.against,
    )


def _ranks(question: Question, tested: _Tested) -> dict[str, Rank] | None:
    """A system that is too small for an interval could be anywhere."""
    if question.higher_is_better is None:
        return None
    count, estimates = len(question.names), tested.estimates
    ranks = dict.fromkeys(question.names, Rank(None, 1, count))
    if estimates:
        found = ranks_of(list(estimates.values()), question.higher_is_better, tested.batches)
        for name, rank in zip(estimates, found, strict=True):
            ranks[name] = replace(rank, high=rank.high + count - len(estimates))
    return best_first(ranks)
