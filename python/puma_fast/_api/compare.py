"""`compare`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any, overload

import numpy as np

from puma_fast._api.bootstrap import One, Seed, Several
from puma_fast._hypothesis.tests import CORRECTIONS, TESTS, Outcome, adjust, run_tests
from puma_fast._inputs.arrays import as_array, is_partitioned
from puma_fast._inputs.options import flag, one_of
from puma_fast._intervals.differences import Contrast
from puma_fast._intervals.estimate import Estimate, resample_together
from puma_fast._intervals.settings import Settings
from puma_fast._kernels.threads import using_threads
from puma_fast._messages import InputError, nearest, show, show_some
from puma_fast._metrics.definition import Definition, Family
from puma_fast._results.base import magnitude
from puma_fast._results.comparison import Comparison, Difference
from puma_fast._sources.data import Given, Sample, as_asked, by_family, resolve
from puma_fast._sources.sources import gather, sample_of

_SPELLINGS = {"None": "none", "fdr_bh": "bh", "benjamini-hochberg": "bh"}


@overload
def compare(metric: Several, *data: Any, **options: Any) -> dict[str, Comparison]: ...
@overload
def compare(metric: One, *data: Any, **options: Any) -> Comparison: ...
def compare(
    metric: One | Several,
    *data: Any,
    against: str | None = None,
    paired: bool = True,
    test: str = "auto",
    correction: str | None = "holm",
    n_resamples: int = 9999,
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    method: str = "auto",
    strata: Any = None,
    cluster: Any = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Any:
    """Each system's score, and their differences with intervals, p-values and effect sizes.

    Args:
        metric: As for `score`. A list gives a dict of comparisons.
        *data: The shared columns, then a dict from each system's name to its own column, or to
            a tuple of them.
        against: Compare every other system with this one, instead of all pairs.
        paired: Whether the systems answered the same items. If not, `strata`, `cluster` and
            `sample_weight` are dicts by system.
        test: "auto" is "permutation" for paired sum metrics, and otherwise "bootstrap".
            "t", "wilcoxon" and "mcnemar" test the per-item scores, and "wilcoxon_per_class" the
            per-class F1.
        correction: "holm", "bh" (Benjamini-Hochberg) or "none", over this metric's pairs.
        alternative: "greater" or "less" tests, and bounds, first minus second on one side.

    The other keywords are those of `bootstrap`.

    >>> c = compare("mae", [1, 2, 3], {"old": [2, 4, 6], "new": [1, 2, 3]})
    >>> c["old", "new"].difference, c["old", "new"].pvalue
    (2.0, 0.25)
    """
    settings = Settings.checked(
        n_resamples, confidence_level, alternative, method, rng, workers, progress
    )
    test, paired = one_of(test, "test", TESTS), flag(paired, "paired")
    correction = one_of(_SPELLINGS.get(str(correction), correction), "correction", CORRECTIONS)
    given = gather(data, options, strata, cluster, compared=True)
    definitions = resolve(metric, given.arity, options, compare)
    names = list(map(str, given.systems))
    pairs = _pairs(names, against)
    results = {}
    with np.errstate(all="ignore"), using_threads(settings.workers):
        for group in by_family(definitions):
            samples = _samples(group, given, options, paired)
            for definition in group:
                estimates = dict(zip(names, _estimates(definition, samples, settings), strict=True))
                scores = len(estimates[names[0]].estimate)
                settings.check_room((len(names) + 2 * len(pairs)) * scores * len(definitions))
                for together in (
                    [estimates.values()] if paired else [[e] for e in estimates.values()]
                ):
                    resample_together(list(together))
                results[definition.name] = _comparison(estimates, pairs, settings, test, correction)
    return as_asked(metric, definitions, results)


def _pairs(names: list[str], against: str | None) -> list[tuple[str, str]]:
    if len(names) < 2:
        raise InputError(
            f"The dict holds only {show(names[0])}; compare needs two systems or more."
        )
    if against is None:
        return list(combinations(names, 2))
    if against not in names:
        raise InputError(
            f"against is {show(against)}; it must be one of {show_some(names)}."
            f"{nearest(str(against), names)}"
        )
    return [(name, against) for name in names if name != against]


def _check_one_truth(family: Family, given: Given) -> None:
    first, *others = given.systems.values()
    for place, name in enumerate(family.names(given.arity)[: min(family.truth, given.arity)]):
        for own in (columns[place] for columns in others if columns[place] is not first[place]):
            arrays = not (is_partitioned(own) or isinstance(own, Mapping))
            if not (arrays and np.array_equal(as_array(own, name), as_array(first[place], name))):
                raise InputError(
                    f"The systems have different {name}, so their rows are no pairs. Pass {name} "
                    "once, before the dict, or pass paired=False."
                )


def _samples(
    definitions: list[Definition], given: Given, options: Mapping[str, Any], paired: bool
) -> list[tuple[Sample, int]]:
    """Each system's sample, and its place there."""
    if paired:
        _check_one_truth(definitions[0].family, given)
        sample = sample_of(definitions, given, options)
        return [(sample, place) for place in range(len(given.systems))]
    samples = []
    for name, columns in given.systems.items():
        extras = {}
        for keyword, value in given.extras.items():
            if isinstance(value, Mapping) and name not in value:
                raise InputError(f"{keyword} has no entry for system {show(name)}; add one.")
            extras[keyword] = value[name] if isinstance(value, Mapping) else value
        alone = Given({name: columns}, extras, given.counts)
        samples.append((sample_of(definitions, alone, options), 0))
    return samples


def _estimates(
    definition: Definition, samples: list[tuple[Sample, int]], settings: Settings
) -> list[Estimate]:
    paired, two_sided = samples[0][0] is samples[1][0], replace(settings, alternative="two-sided")
    estimates = [
        Estimate(definition, sample, replace(two_sided, stream=0 if paired else stream), place)
        for stream, (sample, place) in enumerate(samples)
    ]
    for other in estimates:
        if other.statistic.labels != estimates[0].statistic.labels and not paired:
            raise InputError(
                f"The systems' classes differ: {show_some(estimates[0].statistic.labels or ())} "
                f"and {show_some(other.statistic.labels or ())}. Pass labels= to fix them."
            )
    return estimates


def _comparison(
    estimates: dict[str, Estimate],
    pairs: list[tuple[str, str]],
    settings: Settings,
    test: str,
    correction: str,
) -> Comparison:
    contrasts = [Contrast(estimates[a], estimates[b], settings) for a, b in pairs]
    first, paired = contrasts[0].a, contrasts[0].paired
    if not first.scalar and test not in TESTS[:3]:
        raise InputError(f"test is {test!r}, but {first.definition.name} is per class; use 'auto'.")
    outcomes = run_tests(test, contrasts)
    for contrast, outcome in zip(contrasts, outcomes, strict=True):
        outcome.pvalue = np.where(np.isnan(contrast.estimate), np.nan, outcome.pvalue)
    adjusted = adjust(np.array([outcome.pvalue for outcome in outcomes]), correction)
    differences = [
        _difference(*parts) for parts in zip(pairs, contrasts, outcomes, adjusted, strict=True)
    ]
    scores = {name: estimate.result() for name, estimate in estimates.items()}
    details = {
        "metric": first.definition.name,
        "n": first.design.rows if paired else [score.n for score in scores.values()],
        "paired": paired,
        "test": outcomes[0].test,
        "correction": correction,
        "method": settings.method,
        **first.stated_options(),
    }
    notes = _gathered({name: score.notes for name, score in scores.items()})
    notes += _gathered({f"{d.first} - {d.second}": d.notes for d in differences})
    return Comparison(
        first.definition.name,
        scores,
        differences,
        first.definition.higher_is_better,
        paired,
        settings.confidence_level,
        settings.alternative,
        correction,
        list(dict.fromkeys(notes)),
        settings.signature(details),
    )


def _difference(
    pair: tuple[str, str], contrast: Contrast, outcome: Outcome, adjusted: Any
) -> Difference:
    bounds, method = contrast.interval_bounds()
    interval, effect, shaped = contrast.finish(bounds), outcome.effect, contrast.shaped
    words = [magnitude(size, effect.words) for size in effect.size]
    return Difference(
        *pair,
        shaped(contrast.estimate),
        interval,
        shaped(contrast.reported_error(method)),
        method,
        shaped(outcome.pvalue),
        shaped(adjusted),
        outcome.test,
        contrast.settings.alternative,
        shaped(effect.size),
        effect.name,
        words[0] if contrast.scalar else words,
        shaped(contrast.minimum_detectable()),
        [*contrast.notes, *outcome.notes],
        contrast.public_distribution(),
    )


def _gathered(notes: dict[str, list[str]]) -> list[str]:
    """Each note once, with whom it concerns unless that is everyone."""
    concerned: dict[str, list[str]] = {}
    for name, own in notes.items():
        for note in own:
            concerned.setdefault(note, []).append(name)
    return [
        note if len(names) == len(notes) else f"{', '.join(names)}: {note}"
        for note, names in concerned.items()
    ]
