"""The gate's rules, in their order."""

from __future__ import annotations

import math
from dataclasses import replace

from puma_fast._app.gate.calls import Calls, calls_in, calls_of
from puma_fast._app.gate.changes import changes
from puma_fast._app.gate.charges import charged
from puma_fast._app.gate.no_loss import as_compared, changed_items, is_below, none_got_worse
from puma_fast._app.gate.scale import Scale, check_direction, scale_of
from puma_fast._app.gate.verdict import Verdict
from puma_fast._app.report.prose import remarks, title
from puma_fast._app.request import SCORED, Request, kinds_of, predicts
from puma_fast._app.study.inputs import Input, input_of
from puma_fast._app.study.puma import studies as puma
from puma_fast._app.study.runs import pair_runs
from puma_fast._app.study.study import Study
from puma_fast._app.study.unanswered import no_score
from puma_fast._inputs.options import real_number
from puma_fast._messages import InputError, counted
from puma_fast._metrics import find
from puma_fast._results.base import ConfidenceInterval
from puma_fast._results.difference import Difference


def gate(
    request: Request, margin: float, min_spr: float | None, better: str | None, strict: bool
) -> Verdict:
    study = None
    if input_of(request) is Input.PUMA:
        loaded = puma.to_gate(request)
        request, study = loaded.request, loaded.study
    (metric,) = request.metric
    scored = kinds_of(metric) == SCORED
    margin = real_number(margin, "--margin", 0)
    least_spr = real_number(min_spr or 0, "--min-spr", 0, 1)
    check_direction(metric, better)
    _check_margin(margin, metric, find(metric).bounds)
    request.check_options([metric])
    calls = calls_of(request, metric) if study is None else calls_in(study, metric)
    found = _unscored(calls, metric, margin, request.confidence)
    if not calls.study.answers["new"]["pred"].count():
        found = _with_base_score(found, calls.study)
        return replace(found, verdict="regressed", reason="The new system has no usable answer.")
    if not calls.study.answers["base"]["pred"].count():
        raise InputError(
            "The base has no usable prediction to measure against; check the step that wrote it."
        )
    scale = scale_of(calls.study, metric, better)
    found = _judged(found, calls, scale, request, accepted=min_spr is not None, strict=strict)
    if scored and scale.of_items:
        found = replace(found, _changes=changes(calls, scale))
    if (better, find(metric).higher_is_better, calls.study.higher_is_better) == (None,) * 3:
        found.notes.append(
            "The values lie from 0 to 1, so higher is better; --better changes that."
        )
    if found.spr["new"] < least_spr:
        reason = (
            f"Only {found.spr['new']:.2%} of the new answers are usable, under {least_spr:.2%}."
        )
        return replace(found, verdict="regressed", reason=reason, items_needed=None)
    return found


def _check_margin(margin: float, metric: str, bounds: tuple[float, float]) -> None:
    least, greatest = bounds
    if margin >= greatest - least:
        raise InputError(
            f"--margin is {margin:g}, but {metric} runs from {least:g} to {greatest:g}, so nothing "
            "could fail. Give it in the metric's units: one point in a hundred is 0.01."
        )


def _unscored(calls: Calls, metric: str, margin: float, confidence: float) -> Verdict:
    """The verdict where there is nothing to compare."""
    spr = {name: calls.usable_share(name) for name in ("base", "new")}
    if predicts(metric, "reply"):
        # A metric of raw replies has its own rule for which of them are usable.
        spr = {name: share and calls.study.score(metric, name) for name, share in spr.items()}
    return Verdict(
        verdict="inconclusive",
        reason="Too few items have an answer from both systems.",
        metric=metric,
        margin=margin,
        gain=math.nan,
        confidence_interval=ConfidenceInterval(math.nan, math.nan),
        standard_error=math.nan,
        n=calls.study.size,
        items_needed=None,
        base=no_score(metric, confidence),
        new=no_score(metric, confidence),
        spr=spr,
        notes=list(map(str, calls.study.audit)),
    )


def _with_base_score(found: Verdict, study: Study) -> Verdict:
    if study.answers["base"].drop_nulls("pred")["item"].n_unique() < 2:
        return found
    return replace(found, base=study.bootstrap(found.metric, "base"))


def _shared_units(study: Study, metric: str) -> int:
    base, new = pair_runs(list(study.answers.values())).frames
    if not find(metric).counts_missing:
        base = base.filter(base["pred"].is_not_null() & new["pred"].is_not_null())
    return base["cluster" if "cluster" in base else "item"].n_unique()


def _judged(
    found: Verdict, calls: Calls, scale: Scale, request: Request, accepted: bool, strict: bool
) -> Verdict:
    """`accepted` says that --min-spr decides how many failures are too many."""
    metric, margin = found.metric, found.margin
    study, in_full = charged(calls, metric, scale)
    if (units := _shared_units(study, metric)) < 2 <= study.size:
        return _with_base_score(found, study)
    comparison = study.compare(metric, ["new", "base"], higher_is_better=scale.higher_is_better)
    change = comparison["new", "base"]
    results = {**comparison.scores, "gain": change}
    notes = [f"{name}: {n}" for name, r in results.items() for n in remarks(r.notes)]
    found = replace(
        found,
        verdict=change.verdict(margin),
        gain=scale.sign * change.difference + 0,
        confidence_interval=change._gain_bounds(),
        standard_error=change.standard_error,
        base=comparison.scores["base"],
        new=comparison.scores["new"],
        notes=[*map(str, study.audit), *notes],
    )
    if math.isnan(found.gain):
        reason = f"The gain in {title(metric)} is undefined on this data."
        return replace(found, verdict="inconclusive", reason=reason)
    if found.verdict == "regressed":
        return replace(found, reason=f"The new system is worse by more than {margin:g}.")
    if found.verdict == "passed":
        found = replace(found, reason=f"The data rules out a loss of {margin:g} or more.")
    else:
        found = _unsettled(found, change, units, "cluster" if request.cluster else "item")
        # Only an item's own score shows that its failure is no worse than the base's answer.
        if not strict and (accepted or scale.of_items or not len(calls.lost)):
            found = _if_no_item_got_worse(found, study, scale, calls.unmatched)
    if found.verdict == "passed" and not (in_full or accepted):
        reason = (
            f"The new system has no answer for {counted(calls.lost_items, 'item')} that the base "
            f"answered, and {title(metric)} has no worst answer to charge for that. Say with "
            "--min-spr how many answers you need."
        )
        return replace(found, verdict="inconclusive", reason=reason)
    return found


def _if_no_item_got_worse(found: Verdict, study: Study, scale: Scale, unmatched: float) -> Verdict:
    base, new = found.base.estimate, found.new.estimate
    study = as_compared(study, found.metric)
    changed = changed_items(study)
    if is_below(scale.sign * new, scale.sign * base):
        return found
    if changed and base == new == scale.worst:
        why = f"Answers changed, but at {base:g} {title(found.metric)} could not show a loss."
    elif not none_got_worse(study, found.metric, scale, changed):
        return found
    elif unmatched > 0.5:
        why = "No item got worse, but the base has no answer for most of the new run's items."
    else:
        loss = -found.confidence_interval.low
        size = f"as large as {loss:.3g}" if math.isfinite(loss) else "of any size"
        reason = f"No item got worse. These items cannot rule out a loss {size}."
        return replace(found, verdict="passed", reason=reason, items_needed=None)
    return replace(found, reason=f"{why} {found.reason}")


def _unsettled(found: Verdict, change: Difference, units: int, unit: str) -> Verdict:
    """With how many units would tell the gain that was seen from a loss of the margin."""
    reason = f"A loss of {found.margin:g} is neither shown nor ruled out."
    distance = found.gain + found.margin
    if math.isclose(found.gain, -found.margin):
        # No sample tells a value from itself.
        distance, premise = found.margin, "Were the systems equally good"
    else:
        premise = "If the gain stays as it is"
    needed = _units_needed(found, change, units, distance) if distance else None
    if needed is None:
        return replace(found, reason=f"{reason} Add {unit}s, or widen the margin.")
    aim = "rule it out" if distance > 0 else "show it"
    reason += f" {premise}, it takes about {counted(needed, unit)} in all to {aim}."
    return replace(found, reason=reason, items_needed=needed)


def _units_needed(found: Verdict, change: Difference, units: int, distance: float) -> int | None:
    low, high = found.confidence_interval
    reach = found.gain - low if distance > 0 else high - found.gain
    # The verdict's bounds are wider than the test's, and narrow no faster than the units grow.
    least = units * reach / abs(distance)
    # With no spread the bounds are the unseen unit's alone; twice as many leave room for a loss.
    counts = [least, change.items_needed(distance) if change.standard_error else 2 * least]
    counts += [note.counts["needed"] for note in change.notes if "needed" in note.counts]
    needed = max(filter(math.isfinite, counts), default=0)
    return math.ceil(needed) if needed > units else None
