"""The `gate` command: is the new system no worse than the base by more than a margin?"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import polars as pl

from puma_fast._app.report import render
from puma_fast._app.report.prose import bracketed, interval, remarks, title
from puma_fast._app.request import Request, kinds_of, predicts
from puma_fast._app.study.audit import audited
from puma_fast._app.study.layouts import answers_in
from puma_fast._app.study.study import Entry, Study
from puma_fast._inputs.options import real_number
from puma_fast._messages import InputError, counted
from puma_fast._metrics import find
from puma_fast._results.base import ConfidenceInterval, Result
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.markup import Table


@dataclass(frozen=True)
class Verdict(Result):
    """The fields are the keys of `gate --json`."""

    verdict: str
    reason: str
    metric: str
    margin: float
    gain: float
    """New less base, with the sign turned where lower is better."""
    confidence_interval: ConfidenceInterval
    standard_error: float
    n: int
    base: BootstrapResult
    new: BootstrapResult
    spr: dict[str, float]
    notes: list[str]

    def to_markdown(self) -> str:
        scores = {"base": self.base, "new": self.new}
        rows = [[name, interval(score), f"{self.spr[name]:.1%}"] for name, score in scores.items()]
        gain = bracketed(self.gain, *self.confidence_interval)
        table = Table(["", title(self.metric), "SPR"], [*rows, ["gain", gain, ""]])
        caption = f"{counted(self.n, 'item')}, {100 * self.base.confidence_level:g}% intervals:"
        blocks: list[render.Block] = [
            render.Paragraph(self.reason),
            render.Captioned(caption, table),
        ]
        if self.notes:
            blocks.append(render.Bullets(self.notes))
        return render.to_markdown(f"{title(self.metric)} gate: {self.verdict}", blocks, level=3)


def gate(request: Request, margin: float, min_spr: float | None, better: str | None) -> Verdict:
    (metric,) = request.metric
    margin = real_number(margin, "--margin", 0)
    least_spr = real_number(min_spr or 0, "--min-spr", 0, 1)
    sign = _direction(metric, better)
    worst, best = find(metric).bounds
    if margin >= best - worst:
        raise InputError(
            f"--margin is {margin:g}, but {metric} runs from {worst:g} to {best:g}, so nothing "
            "could fail. Give it in the metric's units: one point in a hundred is 0.01."
        )
    request.check_options([metric])
    study = _study(request, metric)
    comparison = study.compare(metric, ["new", "base"])
    change = comparison["new", "base"] if sign > 0 else comparison["base", "new"]
    low, high = change.confidence_interval
    # A metric of raw replies has its own rule for which of them are usable.
    of_replies = predicts(metric, "reply")
    spr = {
        name: (comparison.scores[name] if of_replies else study.spr(name)).estimate
        for name in ("base", "new")
    }
    if spr["new"] < least_spr:
        verdict = "regressed"
        reason = f"Only {spr['new']:.2%} of the new answers are usable, under {least_spr:.2%}."
    elif math.isnan(change.difference):
        verdict, reason = "inconclusive", f"The gain in {title(metric)} is undefined on this data."
    elif high < -margin:
        verdict, reason = "regressed", f"The new system is worse by more than {margin:g}."
    elif low > -margin and min_spr is None and (lost := _lost(study, metric)):
        verdict = "inconclusive"
        reason = (
            f"The new system has no answer for {counted(lost, 'item')} that the base answered, and "
            f"{title(metric)} leaves those out. Say with --min-spr how many answers you need."
        )
    elif low > -margin:
        verdict, reason = "passed", f"The data rules out a loss of {margin:g} or more."
        if low == high == 0:
            reason = f"No change in {title(metric)} shows on these items."
    else:
        verdict = "inconclusive"
        reason = (
            f"A loss of {margin:g} is neither shown nor ruled out. Add items, or widen the margin."
        )
    results = {**comparison.scores, "gain": change}
    notes = [f"{name}: {n}" for name, r in results.items() for n in remarks(r.notes)]
    return Verdict(
        verdict,
        reason,
        metric,
        margin,
        change.difference,
        change.confidence_interval,
        change.standard_error,
        study.size,
        comparison.scores["base"],
        comparison.scores["new"],
        spr,
        [*map(str, study.audit), *notes],
    )


def _direction(metric: str, better: str | None) -> int:
    higher_is_better = find(metric).higher_is_better
    if find(metric).per_label:
        raise InputError(f"A gate needs one number, and {metric} has one for each class.")
    if better is None and higher_is_better is None:
        raise InputError(
            f"Say which way {metric} improves, with --better higher or --better lower."
        )
    if (
        better is not None
        and higher_is_better is not None
        and higher_is_better != (better == "higher")
    ):
        raise InputError(
            f"--better is {better}, but {metric} improves the other way; leave it out."
        )
    return 1 if higher_is_better or better == "higher" else -1


def _lost(study: Study, metric: str) -> int:
    """The items that only the base answered, if the metric cannot charge the new system for it."""
    if find(metric).counts_missing:
        return 0
    base, new = (study.answers[name].drop_nulls("pred") for name in ("base", "new"))
    return base.join(new, on="item", how="anti")["item"].n_unique()


def _study(request: Request, metric: str) -> Study:
    """Only the base's items: to fail it on items added since would hide a regression."""
    kinds = kinds_of(metric)
    answers, request, _ = answers_in(request, kinds, ["base", "new"])
    if list(answers.frames) != ["base", "new"]:
        raise InputError("A gate compares one column of each file; give --pred once.")
    study = audited(answers, request, kinds)
    added = study.answers["base"].filter("absent")["item"]
    if not len(added):
        return study
    audit = [entry for entry in study.audit if (entry.kind, entry.system) != ("absent", "base")]
    text = f"{counted(len(added), 'item')} left out, as the base has no row to compare with."
    audit.append(Entry("rejected", "new", len(added), text))
    return replace(study.where(~pl.col("item").is_in(added.implode())), audit=audit)
