"""The report's sentences: the finding, the warnings and the methods."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any

from puma_fast._base import VERSION, counted
from puma_fast._metrics import find
from puma_fast._results import number
from puma_fast._study.analysis import Analysis
from puma_fast._study.loading import Loaded

_TITLES = {
    "f1_macro": "macro-F1",
    "f1_weighted": "weighted F1",
    "roc_auc": "ROC AUC",
    "mdae": "MdAE",
    "spearman": "Spearman's rho",
    "kendall": "Kendall's tau",
    **{name: name.upper() for name in ("mae", "sa", "rmse", "mrr", "bleu", "mcc")},
}
_FAILURE_COST = {
    "classification": "counted as wrong",
    "estimation": "were charged the expected error of a random guess",
    "text": "counted as empty output",
    "retrieval": "counted as empty results",
}
_RELIABLE = 0.9


def already_said(note: str) -> bool:
    """Whether the audit has this note of the library's, with the input's own counts."""
    return bool(re.search("missing predictions? counted|outside the classes", note))


def title(metric: str) -> str:
    return _TITLES.get(metric, metric.replace("rouge", "ROUGE-").replace("ndcg", "nDCG"))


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
    if 1e-6 < high - low < 1e9:
        decimals = max(3 if abs(value) < 10 else 0, -math.floor(math.log10((high - low) / 2)))
        texts = [f"{round(x, decimals) + 0:,.{decimals}f}" for x in (value, low, high)]
    return "{} [{}, {}]".format(*texts)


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
    return _listed(named[:3] + [counted(len(named) - 3, "other")] * (len(named) > 3))


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def level(loaded: Loaded) -> str:
    return f"{100 * loaded.request.confidence:g}%"


def _clear(difference: Any, loaded: Loaded) -> bool:
    return bool(difference.adjusted_pvalue < 1 - loaded.request.confidence)


def _beats(difference: Any, metric: str, loaded: Loaded) -> bool:
    better = (difference.difference > 0) == bool(find(metric).higher_is_better)
    return better and _clear(difference, loaded)


def finding(found: Analysis, loaded: Loaded) -> str:
    best, metric = next(iter(found.scores)), found.metrics[0]
    score = found.scores[best][metric]
    tied = [name for name, own in found.scores.items() if own[metric].estimate == score.estimate]
    claim = f"{best} has the best {title(metric)} of {len(found.scores)} systems:"
    if len(found.scores) == 1:
        claim = f"The {title(metric)} of {best} is"
    elif len(tied) > 1:
        claim = f"{_listed(tied)} share the best {title(metric)}:"
    sentences = [
        f"{claim} {interval(score)} ({level(loaded)} interval, {counted(found.items, 'item')})."
    ]
    rivals = {
        d.second if d.first == best else d.first: d
        for d in found.comparisons
        if best in (d.first, d.second)
    }
    if behind := {name: d for name, d in rivals.items() if _clear(d, loaded)}:
        sentences.append(f"It is better than {_rivals(behind)}.")
    if close := {name: d for name, d in rivals.items() if name not in behind}:
        sentences.append(f"The data cannot tell it apart from {_rivals(close)}.")
        if (least := next(iter(close.values())).minimum_detectable) and least > 0:
            sentences.append(f"A true gap under about {least:.2g} could well go unnoticed here.")
    if len(found.comparisons) > 1 and rivals:
        sentences.append("These p-values are Holm-adjusted.")
    for difference in found.against_baseline:
        if difference.first == best:
            verdict = "beats" if _beats(difference, metric, loaded) else "does not clearly beat"
            trivial = short(found.baselines[difference.second][metric].estimate)
            sentences.append(
                f"It {verdict} the trivial baseline, {difference.second}, at {trivial}."
            )
    if found.valid_only:
        sentences.append(f"Failed predictions {_FAILURE_COST[found.task]}.")
    return " ".join(sentences)


def cautions(found: Analysis, loaded: Loaded) -> list[str]:
    """What could mislead a reader of this study in particular."""
    results: dict[str, list[Any]] = {name: list(own.values()) for name, own in found.scores.items()}
    results |= {f"{d.first} against {d.second}": [d] for d in found.comparisons}
    sources: dict[str, dict[str, None]] = {}
    for name, own in results.items():
        for note in dict.fromkeys(note for result in own for note in result.notes):
            if not (already_said(note) or re.search("sampling unit|SA's base| dropped", note)):
                about = [title(r.metric) for r in own[1:] if note in r.notes]
                suffix = "" if note in own[0].notes else f" ({', '.join(about)})"
                sources.setdefault(note, {})[name + suffix] = None
    everywhere = [set(found.scores), set(results) - set(found.scores), set(results)]
    notes = [
        note if set(names) in everywhere else f"{_listed(list(names))}: {note}"
        for note, names in sources.items()
    ]
    return [*_own_cautions(found, loaded), *notes]


def _own_cautions(found: Analysis, loaded: Loaded) -> Iterator[str]:
    metric = found.metrics[0]
    for system, own in found.scores.items():
        if (spr := found.operations[system]["spr"].estimate) < _RELIABLE:
            yield f"{system} gave a usable answer in only {spr:.1%} of calls; under 90% is a risk."
        score, valid = own[metric], found.valid_only.get(system, own).get(metric)
        if valid and abs(valid.estimate - score.estimate) > score.standard_error / 2:
            yield (
                f"Without its failures, the {title(metric)} of {system} would read "
                f"{short(valid.estimate)} in place of {short(score.estimate)}. That leaves "
                "out items which may be the hard ones, so do not rank systems by it."
            )
    best = next(iter(found.scores))
    if metric == "f1_macro" and best in found.valid_only:
        leader = max(found.scores, key=lambda system: found.scores[system]["accuracy"].estimate)
        if leader != best:
            yield (
                f"A failure costs F1 less than a wrong label does, as it spares precision, and "
                f"{best} has failures. By accuracy, which charges both alike, {leader} leads."
            )
    dropping = [title(name) for name in found.metrics if not find(name).counts_missing]
    if dropping and any(r.n < found.items for own in found.scores.values() for r in own.values()):
        yield f"{_listed(dropping)} cannot count a failure as wrong, and leaves those items out."
    for entry in found.audit:
        if entry.kind in ("absent", "stray") and entry.count > 0.05 * found.items:
            what = "ids" if entry.kind == "absent" else "labels"
            yield f"{entry} That is a large share: check that the {what} agree."
    if weak := [d.first for d in found.against_baseline if not _beats(d, metric, loaded)]:
        trivial = found.against_baseline[0].second
        yield f"Not clearly better than the trivial baseline, {trivial}: {_listed(weak)}."
    if found.items < 30:
        yield f"With {counted(found.items, 'item')}, even the intervals are rough."
    if found.groups:
        yield "The groups' intervals are not adjusted for their number; treat a gap as a lead."


def methods(found: Analysis, loaded: Loaded, hashes: dict[str, str]) -> str:
    request, metric = loaded.request, found.metrics[0]
    how = sorted({own[metric].method for own in found.scores.values()})
    unit = "items" if request.cluster is None else f"clusters of items ({request.cluster})"
    sentences = [
        f"We evaluated {counted(len(found.scores), 'system')} on {counted(found.items, 'item')}, "
        f"with {title(metric)} as the primary metric.",
        f"Intervals are at the {level(loaded)} level ({_listed(how)} for {title(metric)}; "
        f"{request.resamples:,} bootstrap resamples), with {unit} as the sampling unit.",
    ]
    if found.runs:
        sentences.append("An item was resampled together with all of its runs.")
    if found.task == "classification":
        sentences.append(
            "Labels were matched regardless of letter case and outer spaces. The classes are those "
            "of the true labels, and any other answer counted as wrong."
        )
    if found.valid_only:
        sentences.append(
            f"Failed predictions {_FAILURE_COST[found.task]}; valid-only scores leave them out."
        )
    notes = [note for result in next(iter(found.scores.values())).values() for note in result.notes]
    sentences += [
        note.replace("y_true", "the true values") for note in notes if "SA's base" in note
    ]
    if found.comparisons:
        tests = _listed(sorted({difference.test for difference in found.comparisons}))
        sentences.append(f"Systems were compared on the same items by a two-sided {tests} test.")
    if len(found.comparisons) > 1:
        sentences.append(f"Holm's method adjusted the {len(found.comparisons)} p-values.")
    if request.options:
        listed = ", ".join(f"{name}={value}" for name, value in request.options.items())
        sentences.append(f"The metrics' options were {listed}.")
    inputs = _listed([f"{name} (SHA-256 {digest[:16]})" for name, digest in hashes.items()])
    sentences.append(f"The analysis used puma_fast {VERSION} with seed {request.seed} on {inputs}.")
    return " ".join(sentences)
