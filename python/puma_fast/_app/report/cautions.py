"""What could mislead a reader of this study in particular. Each warning is given once."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from puma_fast._app.report.analysis import EVEN_HANDED, LATENCIES, USABLE_SHARES, Analysis
from puma_fast._app.report.methods import IN_THE_METHODS
from puma_fast._app.report.numbers import short
from puma_fast._app.report.plan import SCORED_TASK
from puma_fast._app.report.prose import lead, listed, of_the_best, remarks, some
from puma_fast._app.request import kinds_of
from puma_fast._app.study.loaded import Loaded
from puma_fast._app.vocabulary import how_to_set
from puma_fast._messages import Note, counted, show, show_some
from puma_fast._metrics import find

_RELIABLE = 0.9
_MOST_GROUP_NOTES = 5
# The library's notes that a report says in its own words.
_SAID_OTHERWISE = {"clusters", "missing_dropped", "dropped_with_others"}


def cautions(analysis: Analysis, loaded: Loaded) -> list[str]:
    return [
        *_on_the_input(analysis, loaded),
        *_on_failures(analysis, loaded),
        *_on_the_baseline(analysis, loaded),
        *_on_parts(analysis),
        *_from_the_library(analysis),
    ]


def kind(warning: str) -> str:
    """What is the same in two warnings that differ at most in their figures."""
    return warning.code if isinstance(warning, Note) else warning


def _on_the_input(analysis: Analysis, loaded: Loaded) -> Iterator[str]:
    if analysis.higher_is_better is None and len(analysis.scores) > 1:
        yield (
            "Nothing says which way the scores improve, so the highest ranks first; "
            f"{how_to_set('better', 'lower')} turns the order."
        )
    yield from (entry.text for entry in analysis.audit if entry.kind == "markup")
    for kind, trouble, what in (
        ("absent", "Many items have no row", "ids"),
        ("stray", "Many answers are none of the classes", "labels"),
    ):
        large = (e for e in analysis.audit if e.kind == kind and e.count > 0.05 * analysis.items)
        if whose := [f"{entry.count:,} of {entry.system}" for entry in large]:
            yield f"{trouble}: {some(whose)}. That is a large share: check that the {what} agree."
    if len(classes := loaded.study.classes) == 1:
        yield f"There is only one class, {show(classes[0])}, so these scores say little."
    if analysis.items < 30:
        yield f"With {counted(analysis.items, 'item')}, even the intervals are rough."


def _on_failures(analysis: Analysis, loaded: Loaded) -> Iterator[str]:
    metric, name = analysis.metrics[0], analysis.title()
    unreliable, flattered, untimed = [], [], []
    for system, by_metric in analysis.scores.items():
        calls = loaded.study.answers[system].filter(~pl.col("absent"))
        usable = analysis.operations[system]["spr"].estimate
        # A benchmark's item that a system was never given is no fault of the system's.
        if analysis.task == SCORED_TASK:
            usable = calls["pred"].count() / len(calls)
        if usable < _RELIABLE:
            unreliable.append(f"{system} ({usable:.1%})")
        score, valid = by_metric[metric], analysis.valid_only.get(system, by_metric).get(metric)
        if valid and abs(valid.estimate - score.estimate) > score.standard_error / 2:
            flattered.append(f"{system} (from {short(score.estimate)} to {short(valid.estimate)})")
        for column, what in (("latency", "latency"), ("tokens", "token count")):
            if column in calls and 0 < (gaps := calls[column].null_count()) < len(calls):
                untimed.append(f"{system} has no {what} for {gaps:,} of {len(calls):,} calls")
    if unreliable:
        what = "have a score" if analysis.task == SCORED_TASK else "gave a usable answer"
        yield f"Under 90% of the calls {what}, which is a risk, for {some(unreliable)}."
    if flattered:
        yield (
            f"Leaving out the failures would move the {name} of {some(flattered, 4)}. Those items "
            "may be the hard ones, so do not rank systems by their valid-only scores."
        )
    if untimed:
        yield f"If calls that were not measured timed out, the speeds flatter: {some(untimed, 4)}."
    if slowed := [entry.system or "" for entry in analysis.audit if entry.kind == "fruitless"]:
        yield (
            f"Calls with no output token, such as timeouts, lower the tokens/s of {some(slowed)}. "
            "The audit says by how much."
        )
    if find(metric).lenient_to_missing and analysis.best in analysis.valid_only:
        leader = max(analysis.scores, key=lambda s: analysis.scores[s][EVEN_HANDED].estimate)
        if leader != analysis.best:
            yield (
                f"A failure costs {name} less than a wrong label does, as it is no false positive, "
                f"and {analysis.best} has failures. By {analysis.title(EVEN_HANDED)}, which "
                f"charges both alike, {leader} leads."
            )
    dropping = [
        analysis.title(one)
        for one in analysis.metrics
        if not find(one).counts_missing and not kinds_of(one).of_scores
    ]
    if dropping and analysis.valid_only:
        yield f"Failures are left out of {listed(dropping)}, which cannot charge for them."


def _on_the_baseline(analysis: Analysis, loaded: Loaded) -> Iterator[str]:
    for sign, verdict in ((-1, "Clearly worse"), (0, "Not clearly better")):
        if weak := [d for d in analysis.against_baseline if lead(d, analysis, loaded) == sign]:
            systems = some([d.first for d in weak])
            yield f"{verdict} than the trivial baseline, {weak[0].second}: {systems}."


def _on_parts(analysis: Analysis) -> Iterator[str]:
    gaps = {s: [run for run in own if math.isnan(own[run])] for s, own in analysis.runs.items()}
    if runs := [f"{show_some(own, 3)} of {system}" for system, own in gaps.items() if own]:
        yield f"The {analysis.title()} is undefined in the runs {some(runs, 4)}."
    concerned: dict[tuple[str, str], list[str]] = {}
    for group in analysis.groups:
        for note in group.notes:
            concerned.setdefault((group.column, note), []).append(group.value)
    lines = [
        f"Where {column} is {show_some(values)}: {note}"
        for (column, note), values in concerned.items()
    ]
    yield from lines[:_MOST_GROUP_NOTES]
    if rest := lines[_MOST_GROUP_NOTES:]:
        yield f"report.json has {counted(len(rest), 'more note')} on the groups."


class _Noted(NamedTuple):
    note: Note
    metric: str
    subject: str
    """A system, or a pair."""


def _from_the_library(analysis: Analysis) -> Iterator[str]:
    """One warning for each kind of note, with the metrics and systems that it concerns."""
    results: list[tuple[str, str, Any]] = [
        (metric, system, result)
        for system, own in analysis.scores.items()
        for metric, result in (own | analysis.operations[system]).items()
        if metric not in USABLE_SHARES  # Their notes say only that failures are few.
    ]
    pairs = analysis.comparisons or analysis.against_baseline
    pairs = of_the_best(analysis, pairs) if analysis.board else pairs
    results += [(analysis.metrics[0], f"{d.first} against {d.second}", d) for d in pairs]
    noted = [
        _Noted(note, metric, subject)
        for metric, subject, result in results
        for note in remarks(result.notes)
        if note.code not in IN_THE_METHODS | _SAID_OTHERWISE
    ]
    # Every note on a percentile of the latency says that its tail has few calls.
    of_latency = [one for one in noted if one.metric in LATENCIES]
    kinds = {_typical(of_latency, analysis).note.code: of_latency} if of_latency else {}
    for one in noted:
        if one.metric not in LATENCIES:
            kinds.setdefault(one.note.code, []).append(one)
    for alike in sorted(kinds.values(), key=lambda alike: alike is of_latency):
        note, metric, _ = _typical(alike, analysis)
        about = _about(analysis, [one for one in alike if one.note == note])
        text = f"{about}: {note}" if about else str(note)
        if rest := [one for one in alike if one.note != note]:
            titles = listed(list(dict.fromkeys(analysis.title(one.metric) for one in rest)))
            text += f" report.json has more such notes, on {titles}."
        # One on the first metric matters too much to be left to another study's warnings.
        yield text if metric == analysis.metrics[0] else Note(note.code, text)


def _typical(alike: list[_Noted], analysis: Analysis) -> _Noted:
    """The first metric's most common note, or else the last's, such as the highest percentile's."""
    own = [one for one in alike if one.metric == analysis.metrics[0]]
    own = own or [one for one in reversed(alike) if one.metric == alike[-1].metric]
    counts = Counter(one.note for one in own)
    return max(own, key=lambda one: counts[one.note])


def _about(analysis: Analysis, noted: list[_Noted]) -> str:
    """A note on every system's first metric needs no names."""
    metrics = list(dict.fromkeys(one.metric for one in noted))
    subjects = list(dict.fromkeys(one.subject for one in noted))
    whose = "" if analysis.scores.keys() <= set(subjects) else some(subjects, 3)
    if not whose and analysis.metrics[0] in metrics:
        return ""
    return " of ".join(filter(None, [listed(list(map(analysis.title, metrics))), whose]))
