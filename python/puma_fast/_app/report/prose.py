"""The finding, and the phrases that all of a report's sentences share."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from puma_fast._app.report.analysis import Analysis
from puma_fast._app.report.numbers import amount, interval, p_is, short
from puma_fast._app.report.plan import SCORED_TASK
from puma_fast._app.report.strategies import broadest
from puma_fast._app.request import kinds_of
from puma_fast._app.study.loaded import Loaded
from puma_fast._messages import Note, counted
from puma_fast._metrics import find
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.difference import Difference

_FAILURE_COST = {
    "classification": "were counted as wrong",
    "estimation": "were charged the expected error of a random guess",
    "text": "were counted as empty output",
    "retrieval": "were counted as empty results",
}
_MOST_NAMES = 8
# Among many systems, the audit's table has each one's count of these, and its text only the sum.
_SUMMED = {
    "failed": "no usable prediction; report.json says which",
    "no_score": "no score, which the metrics of scores and the curves leave out",
    "no_latency": "no latency, which the speeds leave out",
    "no_tokens": "no token count, which tokens/s leaves out",
}
# The library's notes that the audit has too, with the input's own counts.
_AUDITED = {"missing_wrong", "outside_classes"}


def remarks(notes: Iterable[Note]) -> list[Note]:
    """The library's notes that add to the audit."""
    return [note for note in notes if note.code not in _AUDITED]


def title(metric: str) -> str:
    return find(metric).title


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def some(names: Sequence[str], most: int = _MOST_NAMES) -> str:
    """A list that stays readable among a hundred systems."""
    if len(names) > most + 1:
        names = [*names[:most], counted(len(names) - most, "other")]
    return listed(names)


def level(loaded: Loaded) -> str:
    return f"{100 * loaded.request.confidence:g}%"


def on_different_items(loaded: Loaded, column: str = "pred") -> bool:
    """Whether leaving out the gaps in a column leaves the systems with different items."""
    frames = [rows for rows in loaded.study.answers.values() if column in rows]
    kept = (rows.drop_nulls(column)["item"].unique(maintain_order=True) for rows in frames)
    first = next(kept, None)
    return first is not None and not all(first.equals(items) for items in kept)


def uneven_metrics(analysis: Analysis, metrics: list[str], loaded: Loaded) -> str:
    """A sentence on those of the metrics whose scores rest on different items, if any do."""
    if loaded.study.own_samples:
        return "The systems are on different items: those that each was given."
    uneven = [
        analysis.title(metric)
        for metric in metrics
        if not find(metric).counts_missing
        and on_different_items(loaded, "score" if kinds_of(metric).of_scores else "pred")
    ]
    if not uneven:
        return ""
    whose = "those for which each gave what the metric needs"
    return f"For {listed(uneven)}, the systems are on different items: {whose}."


def items_of(analysis: Analysis, loaded: Loaded, systems: Iterable[str]) -> int:
    """How many items the first metric can score for all of these systems."""
    metric = analysis.metrics[0]
    answers = loaded.study.scored_for(metric).answers
    frames = [answers[system] for system in systems]
    if analysis.task == SCORED_TASK or not find(metric).counts_missing:
        frames = [rows.drop_nulls("pred") for rows in frames]
    return len(set.intersection(*(set(rows["item"].unique().to_list()) for rows in frames)))


def has_runs(loaded: Loaded) -> bool:
    return any(rows["item"].is_duplicated().any() for rows in loaded.study.answers.values())


def is_significant(difference: Difference, loaded: Loaded) -> bool:
    return bool(difference.adjusted_pvalue < 1 - loaded.request.confidence)


def lead(difference: Difference, analysis: Analysis, loaded: Loaded) -> int:
    """1 if its first system is clearly better, -1 if it is clearly worse, and otherwise 0."""
    if not is_significant(difference, loaded):
        return 0
    return 1 if (difference.difference > 0) == analysis.highest_first else -1


def of_the_best(analysis: Analysis, differences: Iterable[Difference]) -> list[Difference]:
    """Those that the best system is in, with it first."""
    turned = (d._reversed() if d.second == analysis.best else d for d in differences)
    return [d for d in turned if d.first == analysis.best]


def which_way(analysis: Analysis) -> str:
    """For a caption. That higher is better goes without saying."""
    return "" if analysis.highest_first else " Lower is better."


def top_scores(analysis: Analysis) -> Mapping[str, BootstrapResult]:
    """The scores that the report opens with."""
    if analysis.board:
        return {system: analysis.board.scores[system] for system in analysis.scores}
    return {system: own[analysis.metrics[0]] for system, own in analysis.scores.items()}


def finding(analysis: Analysis, loaded: Loaded, silent: Sequence[str]) -> str:
    """`silent` are the systems that were left out for having no usable prediction."""
    sentences = [_claim(analysis, loaded), *_rivals(analysis, loaded)]
    for difference in analysis.against_baseline:
        if difference.first == analysis.best:
            verdict = {1: "beats", 0: "does not clearly beat", -1: "is clearly worse than"}[
                lead(difference, analysis, loaded)
            ]
            trivial = short(analysis.baselines[difference.second][analysis.metrics[0]].estimate)
            sentences.append(
                f"It {verdict} the trivial baseline, {difference.second}, at {trivial}."
            )
    if analysis.valid_only:
        sentences.append(f"{failures(analysis)}.")
    if uneven := uneven_metrics(analysis, analysis.metrics[:1], loaded):
        shared = "The ranking is on the items that every system answered."
        sentences.append(shared if analysis.ranked_on_fewer else uneven)
    if silent:
        sentences.append(f"{some(silent)} gave no usable prediction, and so got no score.")
    return " ".join(sentences)


def _claim(analysis: Analysis, loaded: Loaded) -> str:
    best, name, scores = analysis.best, analysis.title(), top_scores(analysis)
    if math.isnan(scores[best].estimate):
        return f"The {name} is undefined on this data."
    tied = [system for system, own in scores.items() if own.estimate == scores[best].estimate]
    top = "highest" if analysis.higher_is_better is None else "best"
    claim = f"{best} has the {top} {name} of {len(scores)} systems:"
    if len(scores) == 1:
        claim = f"The {name} of {best} is"
    elif len(tied) > 1:
        claim = f"{some(tied)} share the {top} {name}:"
    items = items_of(analysis, loaded, scores if analysis.ranked_on_fewer else [best])
    return f"{claim} {interval(scores[best])} ({level(loaded)} interval, {counted(items, 'item')})."


def _rivals(analysis: Analysis, loaded: Loaded) -> Iterator[str]:
    pairs = of_the_best(analysis, analysis.comparisons)
    rivals = {d.second: d for d in pairs if not math.isnan(d.adjusted_pvalue)}
    by_lead: dict[int, dict[str, Any]] = {1: {}, 0: {}, -1: {}}
    for name in filter(rivals.__contains__, analysis.scores):
        by_lead[lead(rivals[name], analysis, loaded)][name] = rivals[name]
    better, worse = (
        ("higher", "lower") if analysis.higher_is_better is None else ("better", "worse")
    )
    if behind := by_lead[1]:
        yield f"It is {better} than {_named(behind, analysis, 'all')}."
    # Where failures are left out, a pair is compared on fewer items, and the order can turn.
    if ahead := by_lead[-1]:
        whom = _named(ahead, analysis, "all")
        yield f"On the items that both answered, it is {worse} than {whom}."
    if close := by_lead[0]:
        yield f"The data cannot tell it apart from {_named(close, analysis, 'any')}."
        if (least := next(iter(close.values())).minimum_detectable) > 0:
            yield f"A true gap under about {amount(least, 2)} could well go unnoticed here."
    if len(analysis.comparisons) > 1 and rivals:
        yield f"{'The tests' if analysis.board else 'These p-values'} are Holm-adjusted."


def _named(differences: Mapping[str, Difference], analysis: Analysis, everyone: str) -> str:
    """Rivals with their p-values, or on a leaderboard only how many they are."""
    if analysis.board and (count := len(differences)) > 3:
        return f"{everyone if count == len(analysis.scores) - 1 else f'{count:,}'} of the others"
    return some([f"{name} ({p_is(d.adjusted_pvalue)})" for name, d in differences.items()], 3)


def failures(analysis: Analysis) -> str:
    cost = _FAILURE_COST[analysis.task]
    if find(analysis.metrics[0]).counts_missing:
        return f"Failed predictions {cost}"
    return f"Failed predictions were left out of {analysis.title()}, and otherwise {cost}"


def strategies(analysis: Analysis, loaded: Loaded) -> Iterator[str]:
    for effect in broadest(analysis.strategies):
        change, models = effect.change, effect.models
        if math.isnan(change.adjusted_pvalue):
            continue
        verb = "raises" if change.difference > 0 else "lowers"
        if analysis.higher_is_better is not None:
            verb = "improves" if lead(change, analysis, loaded) > 0 else "worsens"
        verb = verb if is_significant(change, loaded) else "makes no clear difference to"
        whose = f"For {models[0]}" if len(models) == 1 else f"Over the {len(models):,} models"
        yield (
            f"{whose}, {effect.strategy} in place of {effect.reference} {verb} the "
            f"{analysis.title()}: the change is {interval(change)}, {p_is(change.adjusted_pvalue)}."
        )


def too_few_for_wilcoxon(analysis: Analysis) -> bool:
    codes = ({note.code for note in test.notes} for test in analysis.wilcoxon)
    return all("too_few_for_significance" in own for own in codes)


def wilcoxon(analysis: Analysis, loaded: Loaded) -> str:
    if not (tests := analysis.wilcoxon):
        return ""
    what = "absolute errors" if analysis.task == "estimation" else "classes' F1 scores"
    if too_few_for_wilcoxon(analysis):
        return f"Wilcoxon's test on the {what} has too few pairs ever to be significant."
    clear = sum(is_significant(d, loaded) for d in tests)
    found = f"{'a' if clear else 'no'} clear difference"
    if len(tests) > 1:
        found = f"a clear difference for {clear or 'none'} of its {len(tests):,} pairs"
    return f"Wilcoxon's test on the {what} finds {found}."


def normality(analysis: Analysis, loaded: Loaded) -> str:
    if not (found := analysis.normality):
        return ""
    unit = "clusters'" if loaded.study.has("cluster") else "items'"
    gaps = f"gaps in absolute error between {listed(found['systems'])}"
    if (shapiro := found["shapiro"])["pvalue"] is None:
        return f"The {unit} {gaps} are all equal, so their normality cannot be tested."
    tests = f"Shapiro-Wilk W = {shapiro['statistic']:.3f}, {p_is(shapiro['pvalue'])}; "
    if ks := found["ks"]:
        tests += f"Kolmogorov-Smirnov (Lilliefors) D = {ks['statistic']:.3f}, {p_is(ks['pvalue'])}"
    else:
        tests += "Kolmogorov-Smirnov needs over 50 values"
    verdict, advice = "are not normal", "Wilcoxon's test suits them better than a t-test"
    if found["normal"]:
        verdict, advice = "could be normal", "a t-test would also be reasonable"
    return " ".join(
        [f"The {found['n']:,} {unit} {gaps} {verdict} ({tests}), so {advice}.", *found["notes"]]
    )


def audit(analysis: Analysis) -> list[str]:
    """What is true of several systems is said once. Markup is left to the warnings."""
    whose: dict[str, list[str]] = {}
    summed: dict[str, list[int]] = {}
    for entry in analysis.audit:
        if analysis.board and entry.kind in _SUMMED:
            summed.setdefault(_SUMMED[entry.kind], []).append(entry.count)
        elif entry.kind != "markup":
            whose.setdefault(entry.text, []).extend([] if entry.system is None else [entry.system])
    lines = [
        f"{counted(sum(counts), 'row')} of {counted(len(counts), 'system')} had {what}."
        for what, counts in summed.items()
    ]
    for text, systems in whose.items():
        everyone = len(systems) > 1 and set(systems) == set(analysis.scores)
        who = "Each system" if everyone else listed(systems or [""])
        who += ", each" * (len(systems) > 1 and not everyone)
        lines.append(f"{who}: {text}" if who else text)
    return lines
