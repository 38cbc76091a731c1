"""From estimates to the results that callers get."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from puma_fast._base import Floats
from puma_fast._engine.sample import Sample
from puma_fast._hypothesis.effect_sizes import minimum_detectable
from puma_fast._hypothesis.outcome import Outcome
from puma_fast._intervals.estimate import Estimate
from puma_fast._intervals.interval import Interval, interval
from puma_fast._intervals.score import Score
from puma_fast._messages import Note, about
from puma_fast._results.base import ConfidenceInterval, magnitude
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.comparison import Difference


def bootstrap_result(estimate: Estimate, options: Mapping[str, Any]) -> BootstrapResult:
    (score,), settings, found = estimate.scores, estimate.settings, interval(estimate)
    definition = score.definition
    details = {
        "metric": definition.name,
        "n": score.sample.rows,
        "method": f"auto:{found.method}" if settings.auto else settings.method,
        "exact": estimate.exact,
        **stated_options(score, options),
    }
    return BootstrapResult(
        metric=definition.name,
        estimate=score.shaped(score.value),
        confidence_interval=ConfidenceInterval(*map(score.shaped, found.bounds)),
        standard_error=score.shaped(found.standard_error),
        confidence_level=settings.confidence_level,
        n=score.sample.rows,
        magnitude=magnitude(score.value[0], definition.magnitudes or {}),
        labels=score.statistic.labels,
        method=found.method,
        notes=[*score.notes, *_design_notes(score.sample), *found.notes],
        signature=settings.signature(details),
        bootstrap_distribution=_distribution(estimate),
        exact=estimate.exact,
    )


def difference_result(
    names: tuple[str, str],
    estimate: Estimate,
    found: Interval,
    outcome: Outcome,
    adjusted_pvalue: Floats,
) -> Difference:
    first, effect = estimate.scores[0], outcome.effect
    shaped, magnitudes = first.shaped, [magnitude(size, effect.magnitudes) for size in effect.size]
    return Difference(
        *names,
        shaped(estimate.value),
        ConfidenceInterval(*map(shaped, found.bounds)),
        shaped(found.standard_error),
        found.method,
        shaped(outcome.pvalue),
        shaped(adjusted_pvalue),
        outcome.test,
        estimate.settings.alternative,
        shaped(effect.size),
        effect.name,
        magnitudes[0] if first.scalar else magnitudes,
        shaped(minimum_detectable(estimate)),
        [*found.notes, *outcome.notes],
        _distribution(estimate),
        estimate.exact,
    )


def _distribution(estimate: Estimate) -> Floats:
    """With the resamples on the last axis, as scipy has them."""
    values = estimate.distribution + estimate.offset if estimate.offset else estimate.distribution
    return values[:, 0] if estimate.scores[0].scalar else values.T


def stated_options(score: Score, options: Mapping[str, Any]) -> dict[str, object]:
    """What a signature says of the options and the sampling design."""
    sample, taken = score.sample, {"missing", *score.definition.options}
    return {
        **{name: value for name, value in options.items() if name in taken},
        **score.settings,
        "sample_weight": "yes" if sample.weighted else None,
        "strata": None if sample.stratum_sizes is None else len(sample.stratum_sizes),
        "clusters": sample.units if sample.clustered else None,
    }


def _design_notes(sample: Sample) -> list[Note]:
    notes, sizes = [], sample.stratum_sizes
    if sample.clustered:
        text = f"The sampling unit is the cluster, of which there are {sample.units:,}."
        notes.append(Note("clusters", text, clusters=sample.units))
    if sizes is not None and (lone := int((sizes == 1).sum())):
        text = (
            f"{lone:,} of {len(sizes):,} strata hold a single unit, which every resample "
            "repeats, so the interval is too narrow; merge small strata."
        )
        notes.append(Note("lone_strata", text, strata=lone))
    return notes


def gathered(notes: Mapping[str, Sequence[Note]]) -> list[Note]:
    """Each note once, with whom it concerns unless that is everyone."""
    concerned: dict[Note, list[str]] = {}
    for name, own in notes.items():
        for note in own:
            concerned.setdefault(note, []).append(name)
    return [
        note if len(names) == len(notes) else about(", ".join(names), note)
        for note, names in concerned.items()
    ]
