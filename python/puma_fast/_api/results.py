"""From estimates to the results that callers get."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from puma_fast._base import Floats
from puma_fast._engine.sample import Sample
from puma_fast._hypothesis.effect_sizes import power_of
from puma_fast._hypothesis.outcome import Outcome
from puma_fast._hypothesis.ranks import ranks_of
from puma_fast._intervals.adjusted import cautious_bounds
from puma_fast._intervals.estimate import Estimate
from puma_fast._intervals.interval import interval, intervals
from puma_fast._intervals.score import Score
from puma_fast._messages import Note
from puma_fast._results.base import ConfidenceInterval, magnitude
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.difference import Basis, Difference
from puma_fast._results.rank import Rank, best_first


def bootstrap_result(estimate: Estimate, options: Mapping[str, Any]) -> BootstrapResult:
    (score,), settings, found = estimate.scores, estimate.settings, interval(estimate)
    definition, resamples = score.definition, _resamples_last(estimate)
    details = {
        "metric": definition.name,
        "n": score.sample.n,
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
        n=score.sample.n,
        magnitude=magnitude(score.value[0], definition.magnitudes or {}),
        labels=score.statistic.labels,
        method=found.method,
        notes=[*score.notes, *design_notes(score.sample), *found.notes],
        signature=settings.signature(details),
        bootstrap_distribution=resamples + estimate.offset if estimate.offset else resamples,
        exact=estimate.exact,
        ranks=_ranks_of_labels(estimate) if definition.ranked else None,
        _method_in_words=found.in_words,
        _settings=score.settings,
    )


def _ranks_of_labels(estimate: Estimate) -> dict[Any, Rank]:
    (score,) = estimate.scores
    ranks = ranks_of([estimate], bool(score.definition.higher_is_better))
    return best_first(dict(zip(score.statistic.labels or (), ranks, strict=True)))


def difference_results(
    pairs: Sequence[tuple[str, str]],
    batches: Sequence[Estimate],
    outcomes: Sequence[Outcome],
    adjusted_pvalues: Sequence[Floats] | Floats,
    tests: int,
    higher_is_better: bool | None,
) -> list[Difference]:
    """One for each member of the batches. `tests` p-values were adjusted together."""
    tested, results = zip(pairs, outcomes, adjusted_pvalues, strict=True), []
    for batch in batches:
        power, shaped, settings = power_of(batch, tests), batch.scores[0].shaped, batch.settings
        detectable = power.detectable(0.8)
        # A verdict may go either way, whatever the alternative.
        tail = (1 - settings.confidence_level) / 2
        for member, own, found in zip(batch.members, batch.places(), intervals(batch), strict=True):
            (names, outcome, adjusted), (first, second) = next(tested), member.sides
            effect, value = outcome.effect, batch.value[own]
            words = [magnitude(size, effect.magnitudes) for size in effect.size.tolist()]
            basis = Basis(
                _resamples_last(first),
                _resamples_last(second),
                first.offset - second.offset,
                partial(cautious_bounds, batch.rule, own, value, tail),
                higher_is_better,
                power.of(own),
            )
            result = Difference(
                *names,
                difference=shaped(value),
                confidence_interval=ConfidenceInterval(*map(shaped, found.bounds)),
                standard_error=shaped(found.standard_error),
                method=found.method,
                pvalue=shaped(outcome.pvalue),
                adjusted_pvalue=shaped(adjusted),
                test=outcome.test,
                alternative=settings.alternative,
                effect_size=shaped(effect.size),
                effect_size_name=effect.name,
                magnitude=words[0] if batch.scores[0].scalar else words,
                minimum_detectable=shaped(detectable[own]),
                notes=[*found.notes, *outcome.notes],
                exact=batch.exact,
                _basis=basis,
                _statistics=outcome.statistics,
            )
            results.append(result)
    return results


def _resamples_last(estimate: Estimate) -> Floats:
    """As scipy has them."""
    return estimate.distribution[:, 0] if estimate.scores[0].scalar else estimate.distribution.T


def stated_options(score: Score, options: Mapping[str, Any]) -> dict[str, object]:
    """What a signature says of the options and the sampling design."""
    sample, taken = score.sample, {"missing", *score.definition.options}
    weighted = "sample_weight" in sample.repeats.given if sample.repeats else sample.weighted
    return {
        **{name: value for name, value in options.items() if name in taken},
        **score.settings,
        "sample_weight": "yes" if weighted else None,
        "strata": None if sample.stratum_sizes is None else len(sample.stratum_sizes),
        "clusters": sample.units if sample.unit == "cluster" else None,
        "samples": sample.repeats.rows if sample.repeats else None,
    }


def design_notes(sample: Sample) -> list[Note]:
    notes, sizes = [], sample.stratum_sizes
    if sample.unit == "cluster":
        text = f"The sampling unit is the cluster, of which there are {sample.units:,}."
        notes.append(Note("clusters", text, clusters=sample.units))
    if sizes is not None and (lone := int((sizes == 1).sum())):
        text = (
            f"{lone:,} of {len(sizes):,} strata hold a single unit, which every resample "
            "repeats, so the interval is too narrow; merge small strata."
        )
        notes.append(Note("lone_strata", text, strata=lone))
    return notes
