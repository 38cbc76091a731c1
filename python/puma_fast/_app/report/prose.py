"""The report's sentences: the finding, the warnings and the methods."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from puma_fast._app.report.analysis import EVEN_HANDED, SCORED_TASK, USABLE_SHARES, Analysis
from puma_fast._app.request import kinds_of
from puma_fast._app.study.layouts import Loaded
from puma_fast._app.study.unanswered import NO_SCORE
from puma_fast._app.vocabulary import how_to_set
from puma_fast._base import VERSION
from puma_fast._messages import Note, counted, show, show_some
from puma_fast._metrics import find
from puma_fast._results.base import number
from puma_fast._results.bootstrap import BootstrapResult

_FAILURE_COST = {
    "classification": "were counted as wrong",
    "estimation": "were charged the expected error of a random guess",
    "text": "were counted as empty output",
    "retrieval": "were counted as empty results",
}
_RELIABLE = 0.9
_MOST_GROUP_NOTES = 5
_MOST_NAMES = 8
_MOST_ALIKE = 6
# The library's notes that the audit has too, with the input's own counts.
_AUDITED = {"missing_wrong", "outside_classes"}
# Those that belong in the methods, as they stand.
_METHODS = {"baseline"}
# Those that a report says in its own words.
_SAID_OTHERWISE = {"clusters", "missing_dropped", "dropped_with_others"}
_INTERVALS = {
    "Wilson": "Wilson's score interval",
    "unseen-row": "the unseen-row bootstrap",
    "bias": "with the lower end extended for the bias that sampling noise adds",
    "binomial": "extended as for a share of few rows",
    "tail": "with the upper end extended for a long tail of errors",
}
_UNSEEN_ROW = (
    "The unseen-row bootstrap takes the percentiles of the resamples after stretching them for "
    "skewness and bias, scaling them as Student's t, and adding one unseen unit, which lowers the "
    "score in half of them and raises it in the others."
)
_RANKS = (
    "Systems were ranked by their scores, and equal scores share a rank. A rank's interval puts "
    "the system below all that are significantly better and above all that are significantly "
    "worse, by two-sided tests with Holm's correction over all pairs, so the intervals hold for "
    "all systems at once."
)
INFINITY = "∞"


def remarks(notes: Iterable[Note]) -> list[Note]:
    """The library's notes that add to the audit."""
    return [note for note in notes if note.code not in _AUDITED]


def _interval_name(method: str) -> str:
    """A method such as "unseen-row+bias", in words."""
    return ", ".join(_INTERVALS[name] for name in method.split("+"))


def title(metric: str) -> str:
    return find(metric).title


def interval(result: Any) -> str:
    """A score or a difference with its interval."""
    if result is None:
        return "-"
    value = result.difference if hasattr(result, "difference") else result.estimate
    return bracketed(value, *result.confidence_interval)


def bracketed(value: float, low: float, high: float) -> str:
    """With the same decimals throughout: three, or as many as the interval's width needs."""
    if math.isnan(value):
        return "undefined"
    texts = list(map(short, (value, low, high)))
    ends = [x for x in (value, low, high) if math.isfinite(x)] or [0.0]
    if 1e-6 < (width := max(ends) - min(ends)) < 1e9:
        decimals = max(3 if abs(value) < 10 else 0, -math.floor(math.log10(width / 2)))
        # Adding 0 turns -0.0 into 0.0.
        texts = [f"{round(x, decimals) + 0:,.{decimals}f}" for x in (value, low, high)]
    return "{} [{}, {}]".format(*texts).replace("inf", INFINITY)


def short(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:.3f}" if value == 0 or 0.001 <= abs(value) < 10 else number(value)


def pvalue(p: float) -> str:
    return "-" if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def _rivals(differences: dict[str, Any]) -> str:
    """The closest three, each with its p-value."""
    pvalues = {name: pvalue(d.adjusted_pvalue) for name, d in differences.items()}
    named = [f"{name} (p {p if p[0] == '<' else f'= {p}'})" for name, p in pvalues.items()]
    if len(named) > 3:
        named = [*named[:3], counted(len(named) - 3, "other")]
    return _listed(named)


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def some(names: list[str]) -> str:
    """A list that stays readable among a hundred systems."""
    if len(names) > _MOST_NAMES + 1:
        names = [*names[:_MOST_NAMES], counted(len(names) - _MOST_NAMES, "other")]
    return _listed(names)


def on_different_items(loaded: Loaded, column: str = "pred") -> bool:
    """Whether leaving out the gaps in a column leaves the systems with different items."""
    frames = [rows for rows in loaded.study.answers.values() if column in rows]
    kept = (rows.drop_nulls(column)["item"].unique(maintain_order=True) for rows in frames)
    first = next(kept, None)
    return first is not None and not all(first.equals(items) for items in kept)


def uneven_metrics(analysis: Analysis, metrics: list[str], loaded: Loaded) -> str:
    """A sentence on those of the metrics whose scores rest on different items, if any do."""
    uneven = [
        analysis.title(metric)
        for metric in metrics
        if not find(metric).counts_missing
        and on_different_items(loaded, "score" if kinds_of(metric).of_scores else "pred")
    ]
    if not uneven:
        return ""
    return (
        f"The scores for {_listed(uneven)} are on different items: those that each system answered."
    )


def level(loaded: Loaded) -> str:
    return f"{100 * loaded.request.confidence:g}%"


def _significant(difference: Any, loaded: Loaded) -> bool:
    return bool(difference.adjusted_pvalue < 1 - loaded.request.confidence)


def _beats(difference: Any, analysis: Analysis, loaded: Loaded) -> bool:
    better = (difference.difference > 0) == analysis.highest_first
    return better and _significant(difference, loaded)


def finding(analysis: Analysis, loaded: Loaded) -> str:
    best, metric = next(iter(analysis.scores)), analysis.metrics[0]
    score = analysis.scores[best][metric]
    tied = [
        name
        for name, by_metric in analysis.scores.items()
        if by_metric[metric].estimate == score.estimate
    ]
    top, better, worse = ("best", "better", "worse")
    if analysis.higher_is_better is None:
        top, better, worse = ("highest", "higher", "lower")
    claim = f"{best} has the {top} {analysis.title(metric)} of {len(analysis.scores)} systems:"
    if len(analysis.scores) == 1:
        claim = f"The {analysis.title(metric)} of {best} is"
    elif len(tied) > 1:
        claim = f"{some(tied)} share the {top} {analysis.title(metric)}:"
    items = counted(_items_of(analysis, loaded, best), "item")
    sentences = [f"{claim} {interval(score)} ({level(loaded)} interval, {items})."]
    rivals = {
        d.second if d.first == best else d.first: d
        for d in analysis.comparisons
        if best in (d.first, d.second) and not math.isnan(d.adjusted_pvalue)
    }
    clear = {name: d for name, d in rivals.items() if _significant(d, loaded)}
    # Where failures are left out, a pair is compared on fewer items, and the order can turn.
    ahead = {
        name: d for name, d in clear.items() if _beats(d, analysis, loaded) != (d.first == best)
    }
    if behind := {name: d for name, d in clear.items() if name not in ahead}:
        many = analysis.board and len(behind) > 3
        whom = f"{len(behind):,} of the others" if many else _rivals(behind)
        sentences.append(f"It is {better} than {whom}.")
    if ahead:
        sentences.append(f"On the items that both answered, it is {worse} than {_rivals(ahead)}.")
    if close := {name: d for name, d in rivals.items() if name not in clear}:
        sentences.append(f"The data cannot tell it apart from {_rivals(close)}.")
        if (least := next(iter(close.values())).minimum_detectable) and least > 0:
            sentences.append(f"A true gap under about {least:.2g} could well go unnoticed here.")
    if len(analysis.comparisons) > 1 and rivals:
        sentences.append(
            "The tests are Holm-adjusted."
            if analysis.board
            else "These p-values are Holm-adjusted."
        )
    for difference in analysis.against_baseline:
        if difference.first == best:
            verdict = "beats" if _beats(difference, analysis, loaded) else "does not clearly beat"
            trivial = short(analysis.baselines[difference.second][metric].estimate)
            sentences.append(
                f"It {verdict} the trivial baseline, {difference.second}, at {trivial}."
            )
    if analysis.valid_only:
        sentences.append(f"{_failures(analysis)}.")
    sentences.append(uneven_metrics(analysis, [metric], loaded))
    if silent := [str(entry.system) for entry in analysis.audit if entry.text == NO_SCORE]:
        sentences.append(f"{some(silent)} gave no usable prediction, and so got no score.")
    return " ".join(filter(None, sentences))


def _items_of(analysis: Analysis, loaded: Loaded, system: str) -> int:
    """Those that its first score rests on."""
    metric = analysis.metrics[0]
    if find(metric).counts_missing and analysis.task != SCORED_TASK:
        return analysis.items
    return loaded.study.scored_for(metric).answers[system].drop_nulls("pred")["item"].n_unique()


def _failures(analysis: Analysis) -> str:
    metric, cost = analysis.metrics[0], _FAILURE_COST[analysis.task]
    if find(metric).counts_missing:
        return f"Failed predictions {cost}"
    return f"Failed predictions were left out of {analysis.title(metric)}, and otherwise {cost}"


def audit(analysis: Analysis) -> list[str]:
    """Among many systems, what is true of several is said once."""
    if not analysis.board:
        return list(map(str, analysis.audit))
    whose: dict[str, list[str]] = {}
    for entry in analysis.audit:
        whose.setdefault(entry.text, []).extend([] if entry.system is None else [entry.system])
    lines = []
    for text, systems in whose.items():
        who = "Every system" if set(systems) == set(analysis.scores) else _listed(systems or [""])
        lines.append(f"{who}: {text}" if who else text)
    return lines


def cautions(analysis: Analysis, loaded: Loaded) -> list[str]:
    """What could mislead a reader of this study in particular."""
    return [*_study_cautions(analysis, loaded), *_library_cautions(analysis)]


def _library_cautions(analysis: Analysis) -> Iterator[str]:
    """Each of the library's notes once, with the metrics and systems that it concerns."""
    by_subject: dict[str, list[Any]] = {
        system: [*by_metric.values(), *_speeds(analysis.operations[system])]
        for system, by_metric in analysis.scores.items()
    }
    pairs = analysis.comparisons or analysis.against_baseline
    by_subject |= {f"{d.first} against {d.second}": [d] for d in pairs}
    subjects: dict[tuple[Note, str], list[str]] = {}
    for subject, results in by_subject.items():
        for note in dict.fromkeys(note for result in results for note in remarks(result.notes)):
            if note.code not in _METHODS | _SAID_OTHERWISE:
                subjects.setdefault((note, _metrics_noting(analysis, note, results)), []).append(
                    subject
                )
    systems = set(analysis.scores)
    # A note on all systems, all pairs or both needs no names.
    everyone = [systems, set(by_subject) - systems, set(by_subject)]
    # Among many systems, notes of one kind differ only in their figures.
    alike: Counter[str] = Counter()
    for (note, metrics), names in subjects.items():
        alike[note.code] += 1
        if alike[note.code] <= _MOST_ALIKE:
            whose = "" if set(names) in everyone else some(names)
            about = " of ".join(filter(None, [metrics, whose]))
            yield f"{about}: {note}" if about else note
    if rest := sum(max(count - _MOST_ALIKE, 0) for count in alike.values()):
        yield f"report.json has {counted(rest, 'more note')} of these kinds."


def _metrics_noting(analysis: Analysis, note: Note, results: list[Any]) -> str:
    """The metrics that have this note, or nothing if the primary one is among them."""
    primary, *others = results
    if note in remarks(primary.notes):
        return ""
    return _listed(
        [analysis.title(result.metric) for result in others if note in remarks(result.notes)]
    )


def _speeds(operations: dict[str, BootstrapResult]) -> list[BootstrapResult]:
    """Without the shares of usable answers, whose notes say only that failures are few."""
    return [result for name, result in operations.items() if name not in USABLE_SHARES]


def _study_cautions(analysis: Analysis, loaded: Loaded) -> Iterator[str]:
    metric = analysis.metrics[0]
    for system, by_metric in analysis.scores.items():
        if (spr := analysis.operations[system]["spr"].estimate) < _RELIABLE:
            what = "has a score for" if analysis.task == SCORED_TASK else "gave a usable answer in"
            yield f"{system} {what} only {spr:.1%} of calls; under 90% is a risk."
        score, valid = by_metric[metric], analysis.valid_only.get(system, by_metric).get(metric)
        if valid and abs(valid.estimate - score.estimate) > score.standard_error / 2:
            yield (
                f"Without its failures, the {analysis.title(metric)} of {system} would read "
                f"{short(valid.estimate)} in place of {short(score.estimate)}. That leaves "
                "out items which may be the hard ones, so do not rank systems by it."
            )
        calls = loaded.study.answers[system].filter(~pl.col("absent"))
        for column, what in (("latency", "latency"), ("tokens", "token count")):
            if column in calls and 0 < (gaps := calls[column].null_count()) < len(calls):
                yield (
                    f"{system} has no {what} for {gaps:,} of {len(calls):,} calls, which its "
                    "speed leaves out. If those timed out, it is slower than it looks."
                )
    best = next(iter(analysis.scores))
    if analysis.higher_is_better is None and len(analysis.scores) > 1:
        yield (
            "Nothing says which way the scores improve, so the highest ranks first; "
            f"{how_to_set('better', 'lower')} turns the order."
        )
    if find(metric).lenient_to_missing and best in analysis.valid_only:
        leader = max(
            analysis.scores, key=lambda system: analysis.scores[system][EVEN_HANDED].estimate
        )
        if leader != best:
            yield (
                f"A failure costs {analysis.title(metric)} less than a wrong label does, as it is "
                f"no false positive, and {best} has failures. By {analysis.title(EVEN_HANDED)}, "
                f"which charges both alike, {leader} leads."
            )
    dropping = [analysis.title(name) for name in analysis.metrics if not find(name).counts_missing]
    if (
        dropping
        and analysis.task != SCORED_TASK
        and any(
            r.n < analysis.items
            for by_metric in analysis.scores.values()
            for r in by_metric.values()
        )
    ):
        yield f"{_listed(dropping)} cannot count a failure as wrong, and leaves those items out."
    for entry in analysis.audit:
        if entry.kind in ("absent", "stray") and entry.count > 0.05 * analysis.items:
            what = "ids" if entry.kind == "absent" else "labels"
            yield f"{entry} That is a large share: check that the {what} agree."
    if weak := [d.first for d in analysis.against_baseline if not _beats(d, analysis, loaded)]:
        trivial = analysis.against_baseline[0].second
        yield f"Not clearly better than the trivial baseline, {trivial}: {some(weak)}."
    if analysis.items < 30:
        yield f"With {counted(analysis.items, 'item')}, even the intervals are rough."
    for system, runs in analysis.runs.items():
        if undefined := [run for run, score in runs.items() if math.isnan(score)]:
            listed = show_some(undefined)
            yield f"The {analysis.title(metric)} of {system} is undefined in the runs {listed}."
    if analysis.groups:
        yield from _group_cautions(analysis)
        yield "The groups' intervals are not adjusted for their number; treat a gap as a lead."


def _group_cautions(analysis: Analysis) -> Iterator[str]:
    """Each of the groups' notes once, with the groups that it concerns."""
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


def methods(analysis: Analysis, loaded: Loaded, hashes: dict[str, str]) -> str:
    request, metric = loaded.request, analysis.metrics[0]
    users: dict[str, list[str]] = {}
    for system, by_metric in analysis.scores.items():
        users.setdefault(_interval_name(by_metric[metric].method), []).append(system)
    how = list(users)
    if len(users) > 1:
        how = [f"{method} ({some(systems)})" for method, systems in users.items()]
    unit = "items" if request.cluster is None else f"clusters of items ({request.cluster})"
    sentences = [
        f"We evaluated {counted(len(analysis.scores), 'system')} on "
        f"{counted(analysis.items, 'item')}, with {analysis.title(metric)} as the primary metric.",
        f"Intervals are at the {level(loaded)} level, with {unit} as the sampling unit.",
        f"For {analysis.title(metric)} we used {'; '.join(how)}.",
        _UNSEEN_ROW,
        f"Bootstrap intervals rest on {request.resamples:,} resamples.",
    ]
    if not all(r.exact for by_metric in analysis.scores.values() for r in by_metric.values()):
        sentences.append(
            "Resampling was approximate: only the most influential units were drawn one by one, "
            "and the total of the others was taken as Gaussian."
        )
    if request.weight is not None:
        sentences.append(
            f"Every score weights the items by {request.weight}; counts of items, and the figures "
            "of single answers, do not."
        )
    if any(len(rows) > analysis.items for rows in loaded.study.answers.values()):
        sentences.append("An item was resampled together with all of its runs.")
    if analysis.task == "classification":
        sentences.append(
            "Labels were matched regardless of letter case and outer spaces. The classes are those "
            "of the true labels, and any other answer counted as wrong."
        )
    if analysis.task == SCORED_TASK and any(
        rows["pred"].has_nulls() for rows in loaded.study.answers.values()
    ):
        sentences.append("Samples with no score were left out.")
    if request.pos_label is not None and "pos_label" in loaded.study.options:
        sentences.append(f"The positive class was {show(loaded.study.options['pos_label'])}.")
    if analysis.valid_only:
        sentences.append(f"{_failures(analysis)}; valid-only scores leave them out.")
    notes = [
        note for result in next(iter(analysis.scores.values())).values() for note in result.notes
    ]
    sentences += [note for note in notes if note.code in _METHODS]
    if analysis.comparisons:
        test = analysis.comparisons[0].test
        sentences.append(
            f"Systems were compared on the same items by a two-sided {test} test, whose p-value "
            "is the level at which the interval of the difference reaches zero."
        )
    if len(analysis.comparisons) > 1:
        sentences.append(f"Holm's method adjusted the {len(analysis.comparisons):,} p-values.")
    if analysis.board:
        sentences.append(_RANKS)
        if request.against is not None:
            sentences.append(
                f"For the ranks, the pairs without {request.against} got a t test on the "
                "resamples' covariances."
            )
    if request.options:
        listed = ", ".join(f"{name}={value}" for name, value in request.options.items())
        sentences.append(f"The metrics' options were {listed}.")
    inputs = some([f"{name} (SHA-256 {digest[:16]})" for name, digest in hashes.items()])
    sentences.append(f"The analysis used puma_fast {VERSION} with seed {request.seed} on {inputs}.")
    return " ".join(sentences)
