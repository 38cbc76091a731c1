"""What the verbs do for each slice. A call without `by` has just one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from puma_fast._api.results import stated_options
from puma_fast._engine.sample import Facts, Sample
from puma_fast._engine.slices import WHOLE, Key, map_slices
from puma_fast._intervals.score import Score
from puma_fast._intervals.settings import Settings
from puma_fast._messages import (
    Note,
    UndefinedMetricWarning,
    counted,
    show,
    show_some,
    warn,
    warn_of,
)
from puma_fast._metrics.definition import Definition
from puma_fast._progress import progress_bar
from puma_fast._results.base import ConfidenceInterval, magnitude
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.difference import Basis, Difference, Power
from puma_fast._results.slices import Slices

T = TypeVar("T")

Scores = Mapping[Key, Sequence[Score]]
"""Each slice has the same metrics and systems, in the same order."""
NO_INTERVAL = "none"
"""The method, and the test, where a slice is too small for any."""


class Wanted(NamedTuple):
    """A score that is wanted of every slice."""

    definition: Definition
    samples: Mapping[Key, Sample]
    system: int = 0


def score_slices(
    wanted: Sequence[Wanted], options: Mapping[str, Any], keys: Sequence[Key] | None = None
) -> dict[Key, list[Score]]:
    """`keys` are the slices, if some of the samples may lack one."""
    keys = keys or list(wanted[0].samples)
    if keys == [WHOLE]:
        return {WHOLE: [Score.of(d, own[WHOLE], options, system) for d, own, system in wanted]}
    each = [_score_each(*one, options, keys) for one in wanted]
    return dict(zip(keys, map(list, zip(*each, strict=True)), strict=True))


def _score_each(
    definition: Definition,
    samples: Mapping[Key, Sample],
    system: int,
    options: Mapping[str, Any],
    keys: Sequence[Key],
) -> list[Score]:
    def scored(key: Key) -> Score:
        return Score.of(definition, samples[key], options, system)

    usable = [key for key, sample in samples.items() if _has_weight(sample)]
    scores = map_slices(
        scored, usable, [[samples[key]] for key in usable], not definition.family.opaque
    )
    found, like = dict(zip(usable, scores, strict=True)), scores[0]
    return [found.get(key) or _no_score(like, samples.get(key)) for key in keys]


def _has_weight(sample: Sample) -> bool:
    return sample.rows > 0 and (not sample.weighted or sample.readings[0].counts["weighted"] > 0)


def _no_score(like: Score, sample: Sample | None) -> Score:
    """A NaN with the labels of another slice's score."""
    if sample is None:
        sample = Sample.empty([replace(r, notes=()) for r in like.sample.readings])
    text = "Every row's weight is zero" if sample.rows else "No rows are left"
    note = Note("no_score", f"{text} in this slice, so it has no score.", UndefinedMetricWarning)
    notes = (*Facts(sample, like.system).reading.notes, note)
    return replace(like, sample=sample, centred=np.full_like(like.centred, np.nan), notes=notes)


def can_resample(score: Score) -> bool:
    """False for a slice that is too small. Whole data that is so small is refused instead."""
    sample = score.sample
    return sample.units > 1 and _has_weight(sample) if sample.sliced else True


def for_each_slice(
    work: Callable[[Key, Settings], T], scores: Scores, settings: Settings
) -> dict[Key, T]:
    """Every slice has the caller's seed, and so the result of a call on its rows alone."""
    if WHOLE in scores:
        return {WHOLE: work(WHOLE, settings)}
    keys, quiet = list(scores), replace(settings, progress=False)
    samples = [[score.sample for score in own] for own in scores.values()]
    threaded = not any(score.definition.family.opaque for score in scores[keys[0]])
    with progress_bar(counted(len(keys), "slice"), settings.progress) as bar:
        results = map_slices(lambda key: work(key, quiet), keys, samples, threaded, bar)
    return dict(zip(keys, results, strict=True))


def without_interval(
    score: Score, settings: Settings, options: Mapping[str, Any]
) -> BootstrapResult:
    """The result for a slice that cannot be resampled."""
    definition, sample, nan = score.definition, score.sample, _nan(score)
    details = {"metric": definition.name, "n": sample.n, "method": NO_INTERVAL}
    notes = list(score.notes)
    if _has_weight(sample):
        unit = sample.unit
        notes.append(Note("too_small", f"This slice has one {unit}, and an interval needs two."))
    return BootstrapResult(
        metric=definition.name,
        estimate=score.shaped(score.value),
        confidence_interval=ConfidenceInterval(nan(), nan()),
        standard_error=nan(),
        confidence_level=settings.confidence_level,
        n=sample.n,
        magnitude=magnitude(score.value[0], definition.magnitudes or {}),
        labels=score.statistic.labels,
        method=NO_INTERVAL,
        notes=notes,
        signature=settings.signature(details | stated_options(score, options)),
        bootstrap_distribution=_no_resamples(score),
    )


def without_test(
    names: tuple[str, str],
    first: Score,
    second: Score,
    settings: Settings,
    higher_is_better: bool | None,
) -> Difference:
    """The difference in a slice where either system cannot be resampled."""
    nan, unknown = _nan(first), np.full(len(first.value), np.nan)
    offset = first.statistic.offset - second.statistic.offset
    power = Power(first.sample.units, unknown, unknown, unknown, 0.5, 1, 1)
    cautious = partial(np.full, (2, len(unknown)), np.nan)
    basis = Basis(_no_resamples(first), _no_resamples(second), 0, cautious, higher_is_better, power)
    return Difference(
        *names,
        difference=first.shaped(first.centred - second.centred + offset),
        confidence_interval=ConfidenceInterval(nan(), nan()),
        standard_error=nan(),
        method=NO_INTERVAL,
        pvalue=nan(),
        adjusted_pvalue=nan(),
        test=NO_INTERVAL,
        alternative=settings.alternative,
        effect_size=nan(),
        effect_size_name=NO_INTERVAL,
        magnitude=None if first.scalar else [None] * len(unknown),
        minimum_detectable=nan(),
        notes=[Note("untested", "This slice is too small for a test.")],
        exact=True,
        _basis=basis,
    )


def _nan(score: Score) -> Callable[[], Any]:
    return lambda: score.shaped(np.full(len(score.value), np.nan))


def _no_resamples(score: Score) -> Any:
    return np.empty(0 if score.scalar else (len(score.value), 0))


def warn_once(scores: Scores) -> None:
    """Give each kind of warning once, however many slices have it."""
    if WHOLE in scores:
        warn_of(note for score in scores[WHOLE] for note in score.notes)
        return
    kinds: dict[str, dict[Any, Note]] = {}
    for key, own in scores.items():
        for note in (note for score in own for note in score.notes if note.warning):
            kinds.setdefault(note.code, {}).setdefault(_public(key), note)
    for notes in kinds.values():
        (key, note), *others = notes.items()
        text = f"In slice {show(key)}: {note}"
        if others:
            text += f" The notes of {show_some([key for key, _ in others], 3)} say the like."
        everywhere = len(notes) == len(scores) and len(set(notes.values())) == 1
        warn(str(note) if everywhere else text, note.warning or UserWarning)


def _public(key: Key) -> Any:
    return key if len(key) > 1 else key[0]


def as_sliced(
    results: Mapping[Key, T],
    scores: Scores,
    definitions: Sequence[Definition],
    by: Sequence[Any],
    bare: bool = False,
) -> T | Slices[T]:
    """The one result, or with `by` all of them. `bare` ones have no notes of their own."""
    if WHOLE in results:
        return results[WHOLE]
    first = next(iter(scores.values()))
    return Slices(
        {_public(key): result for key, result in results.items()},
        by,
        [definition.name for definition in definitions],
        labels_of(first),
        {_public(key): _rows(own) for key, own in scores.items()},
        {_public(key): _notes(own) for key, own in scores.items()} if bare else None,
    )


def labels_of(scores: Iterable[Score]) -> dict[str, Any]:
    """For each metric that gives an array, what its entries stand for."""
    vectors = (score for score in scores if not score.scalar and score.statistic.labels)
    return {score.definition.name: score.statistic.labels for score in vectors}


def _rows(scores: Sequence[Score]) -> int:
    """Those of the first metric; if its systems are not paired, of all of them."""
    samples = {score.sample for score in scores if score.definition is scores[0].definition}
    return sum(sample.n for sample in samples)


def _notes(scores: Iterable[Score]) -> list[Note]:
    return list(dict.fromkeys(note for score in scores for note in score.notes))
