"""From estimates to the results that callers get."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from puma_fast._base import Floats
from puma_fast._engine.sample import Sample
from puma_fast._hypothesis.effect_sizes import power_of
from puma_fast._hypothesis.outcome import Outcome
from puma_fast._intervals.estimate import Estimate
from puma_fast._intervals.interval import interval
from puma_fast._intervals.score import Score
from puma_fast._messages import Note, about
from puma_fast._results.base import ConfidenceInterval, magnitude
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.difference import Basis, Difference


def bootstrap_result(estimate: Estimate, options: Mapping[str, Any]) -> BootstrapResult:
    (score,), settings, found = estimate.scores, estimate.settings, interval(estimate)
    definition, resamples = score.definition, _resamples_last(estimate)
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
        bootstrap_distribution=resamples + estimate.offset if estimate.offset else resamples,
        exact=estimate.exact,
    )


def difference_result(
    names: tuple[str, str],
    estimate: Estimate,
    outcome: Outcome,
    adjusted_pvalue: Floats,
    tests: int,
    higher_is_better: bool | None,
) -> Difference:
    """`tests` is the number of p-values that were adjusted together."""
    (first, second), found, effect = estimate.scores, interval(estimate), outcome.effect
    shaped, magnitudes = first.shaped, [magnitude(size, effect.magnitudes) for size in effect.size]
    power = power_of(estimate, tests)
    basis = Basis(
        _resamples_last(estimate.sides[0]),
        _resamples_last(estimate.sides[1]),
        first.statistic.offset - second.statistic.offset,
        estimate.adjusted.cautious,
        higher_is_better,
        power,
    )
    return Difference(
        *names,
        difference=shaped(estimate.value),
        confidence_interval=ConfidenceInterval(*map(shaped, found.bounds)),
        standard_error=shaped(found.standard_error),
        method=found.method,
        pvalue=shaped(outcome.pvalue),
        adjusted_pvalue=shaped(adjusted_pvalue),
        test=outcome.test,
        alternative=estimate.settings.alternative,
        effect_size=shaped(effect.size),
        effect_size_name=effect.name,
        magnitude=magnitudes[0] if first.scalar else magnitudes,
        minimum_detectable=shaped(power.detectable(0.8)),
        notes=[*found.notes, *outcome.notes],
        exact=estimate.exact,
        _basis=basis,
    )


def _resamples_last(estimate: Estimate) -> Floats:
    """As scipy has them."""
    return estimate.distribution[:, 0] if estimate.scores[0].scalar else estimate.distribution.T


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
