"""The tables of scores, their breakdowns and their cost, as plain text."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from puma_fast._app.report.analysis import PER_CLASS, Analysis
from puma_fast._app.report.numbers import INFINITY, Bounded, amount, pvalue, short, tabulated
from puma_fast._app.report.plan import SCORED_TASK
from puma_fast._app.report.prose import (
    capitalised,
    items_of,
    level,
    listed,
    on_different_items,
    uneven_metrics,
    which_way,
)
from puma_fast._app.report.render import Captioned
from puma_fast._app.study.labels import counts_of
from puma_fast._app.study.loaded import Loaded
from puma_fast._app.study.study import class_sizes, in_reading_order
from puma_fast._messages import counted
from puma_fast._metrics import find
from puma_fast._results.markup import Table

# So many columns of intervals fit a page beside the names of the systems.
_GROUPS_ACROSS = 3
_VALID_ONLY = "Valid-only scores leave failures out, so each is on its own items"
_AUDITED = {
    "failed": "Missing",
    "parse_failure": "Parse failure",
    "format_failure": "Format failure",
    "absent": "No row",
    "duplicate": "Duplicate",
    "normalised": "Normalised",
    "stray": "Not a class",
    "rejected": "Rejected",
    "no_score": "No score",
    "no_latency": "No latency",
    "no_tokens": "No tokens",
}
_OPERATIONS = {
    "spr": "SPR",
    "spr_strict": "SPR, strict",
    "latency_ms_p50": "p50 (ms)",
    "latency_ms_p95": "p95 (ms)",
    "latency_ms_p99": "p99 (ms)",
    "tokens_per_second": "Tokens/s",
}
_ABBREVIATIONS = {
    "sa": "SA is the standardized accuracy",
    "mdae": "MdAE is the median absolute error",
}
# Hexadecimal digits that are no word, number or date.
_HASH = re.compile(r"(?=[0-9]*[a-f])(?=[a-f]*[0-9])[0-9a-f]{8,}(?:-[0-9a-f]{4,})*", re.I)


def audit(analysis: Analysis, loaded: Loaded) -> Iterator[Captioned]:
    """With a column for each kind of entry that some system has."""
    counts = {system: dict.fromkeys(_AUDITED, 0) for system in analysis.scores}
    for entry in analysis.audit:
        if entry.system in counts and entry.kind in _AUDITED:
            counts[entry.system][entry.kind] += entry.count
    if not (kinds := [kind for kind in _AUDITED if any(own[kind] for own in counts.values())]):
        return
    rows = []
    for system, own in counts.items():
        answers = int((~loaded.study.answers[system]["absent"]).sum())
        rows.append([system, f"{answers:,}", *(f"{own[kind]:,}" for kind in kinds)])
    if analysis.board and all(row[1:] == rows[0][1:] for row in rows):
        rows = [[f"Each of the {len(rows):,}", *rows[0][1:]]]
    caption = f"The rows of each system, for {counted(analysis.items, 'item')}."
    if {"parse_failure", "format_failure"} & set(kinds):
        caption += " A parse or format failure also counts as missing."
    yield Captioned(
        caption, Table(["System", "Rows", *map(_AUDITED.__getitem__, kinds)], rows), "audit"
    )


def headline(analysis: Analysis, loaded: Loaded) -> Captioned:
    """The first metric, beside what failures do to it."""
    metric, failures = analysis.metrics[0], bool(analysis.valid_only)
    header, rows = ["System", analysis.title()], []
    caption = f"Each system's {analysis.title()}, with its {level(loaded)} interval."
    caption += which_way(analysis)
    if uneven := uneven_metrics(analysis, [metric], loaded):
        header.append("Items")
    if failures:
        header += ["Valid only", "SPR"]
        caption += f" {_VALID_ONLY}; SPR is the share of usable answers."
    for system, by_metric in (analysis.scores | analysis.baselines).items():
        row: list[Any] = [system, by_metric.get(metric)]
        if uneven and system in analysis.scores:
            row.append(f"{items_of(analysis, loaded, [system]):,}")
        if failures and system in analysis.scores:
            row.append(analysis.valid_only.get(system, by_metric).get(metric))
            row.append(f"{analysis.operations[system]['spr'].estimate:.1%}")
        rows.append(row + [None] * (len(header) - len(row)))
    return Captioned(f"{caption} {uneven}".rstrip(), tabulated(header, rows), "scores", [metric])


def scores(analysis: Analysis, loaded: Loaded) -> Iterator[Captioned]:
    others = analysis.metrics[1:]
    if (
        not analysis.board
        or analysis.valid_only
        or uneven_metrics(analysis, analysis.metrics[:1], loaded)
    ):
        yield headline(analysis, loaded)
    elif analysis.baselines:
        # The leaderboard has the first metric, but not that of the baselines.
        others = analysis.metrics
    if not others:
        return
    rows = [[s, *map(own.get, others)] for s, own in (analysis.scores | analysis.baselines).items()]
    titles = list(map(analysis.title, others))
    sentences = [f"Each system's {listed(titles)}, with {level(loaded)} intervals."]
    if meanings := [_ABBREVIATIONS[metric] for metric in others if metric in _ABBREVIATIONS]:
        sentences.append(f"{listed(meanings)}.")
    if "roc_auc" in others:
        sentences.append(f"The AUC is of {loaded.study.options['pos_label']} against the rest.")
    lower = [analysis.title(m) for m in others if find(m).higher_is_better is False]
    if lower:
        sentences.append(f"Lower is better for {listed(lower)}.")
    caption = " ".join([*sentences, uneven_metrics(analysis, others, loaded)]).rstrip()
    yield Captioned(caption, tabulated(["System", *titles], rows), "metrics", others)


def valid_only(analysis: Analysis, loaded: Loaded) -> Iterator[Captioned]:
    found = analysis.valid_only
    if others := [m for m in analysis.metrics[1:] if any(m in own for own in found.values())]:
        rows = [[system, *map(own.get, others)] for system, own in found.items()]
        caption = f"The other metrics without the failures, with {level(loaded)} intervals."
        table = tabulated(["System", *map(analysis.title, others)], rows)
        yield Captioned(f"{caption} Each system is on its own items.", table, "valid-only")


def classes(analysis: Analysis, loaded: Loaded) -> Iterator[Captioned]:
    if not analysis.classes:
        return
    rows, sizes = [], class_sizes(loaded.study.items["truth"])
    for k, label in enumerate(analysis.classes[analysis.best][PER_CLASS[0]].labels or ()):
        for system, own in analysis.classes.items():
            cells = (Bounded(r.estimate[k], r.low[k], r.high[k]) for r in own.values())
            rows.append([str(label), system, f"{sizes[label]:,}", *cells])
    table = tabulated(["Class", "System", "Items", "Precision", "Recall", "F1"], rows, 2)
    caption = f"Precision, recall and F1 by class, with {level(loaded)} intervals."
    yield Captioned(caption, table, "classes", PER_CLASS)


def groups(analysis: Analysis, loaded: Loaded) -> Iterator[Captioned]:
    """Few systems go across. Many go down, with a table for every few groups."""
    systems, uneven = list(analysis.scores), uneven_metrics(analysis, analysis.metrics[:1], loaded)
    for place, column in enumerate(loaded.request.by, 1):
        found, name = [g for g in analysis.groups if g.column == column], f"groups-{place}"
        caption = (
            f"The {analysis.title()} by {column}. The {level(loaded)} intervals are not adjusted "
            f"for their number; treat a gap as a lead. {uneven}"
        ).rstrip()
        if not analysis.board:
            rows = [[g.value, f"{g.items:,}", *g.scores.values()] for g in found]
            yield Captioned(caption, tabulated([column, "Items", *systems], rows), name)
            continue
        parts = [found[k : k + _GROUPS_ACROSS] for k in range(0, len(found), _GROUPS_ACROSS)]
        for number, part in enumerate(parts, 1):
            header = ["System", *(f"{g.value} (n = {g.items:,})" for g in part)]
            rows = [[system, *(g.scores[system] for g in part)] for system in systems]
            text = caption if number == 1 else f"The {analysis.title()} by {column}."
            text += f" Part {number} of {len(parts)}." if len(parts) > 1 else ""
            yield Captioned(text, tabulated(header, rows), f"{name}-{number}")


def runs(analysis: Analysis, loaded: Loaded) -> Iterator[Captioned]:
    if not analysis.runs:
        return
    rows = []
    for system, by_run in analysis.runs.items():
        defined = [score for score in by_run.values() if not math.isnan(score)] or [math.nan]
        gap = max(defined) - min(defined)
        spread = short(round(gap, 3) if max(map(abs, defined)) >= 0.001 else gap)
        for name, score in _named_runs(by_run, loaded):
            rows.append([system, name, short(score), spread])
            spread = ""
    caption = f"The {analysis.title()} of each run. The spread is the highest less the lowest."
    if _has_partial_runs(loaded):
        caption += " Some runs lack items, so their scores are on different items."
    caption = f"{caption} {uneven_metrics(analysis, analysis.metrics[:1], loaded)}".rstrip()
    yield Captioned(caption, Table(["System", "Run", analysis.title(), "Spread"], rows, 2), "runs")


def _named_runs(scores: dict[str, float], loaded: Loaded) -> list[tuple[str, float]]:
    """By their seeds if those are known, and otherwise with no more of a hash than finds it."""
    known = {run: loaded.run_names[run] for run in scores if run in loaded.run_names}
    uses, named = Counter(known.values()), []
    order = in_reading_order(scores)
    for place, run in enumerate(
        sorted(order, key=lambda run: (len(known.get(run, "")), known.get(run, ""))), 1
    ):
        name = _HASH.sub(lambda digits: digits[0][:6], run)
        if run in known:
            name = known[run] if uses[known[run]] == 1 else f"run {place} ({known[run]})"
        elif name != run:
            name = f"run {place} ({name})"
        named.append((name, scores[run]))
    return named


def _has_partial_runs(loaded: Loaded) -> bool:
    frames = (rows for rows in loaded.study.answers.values() if "run" in rows)
    return any(min(counts_of(rows, "run").values()) < rows["item"].n_unique() for rows in frames)


def perturbations(analysis: Analysis, loaded: Loaded) -> Iterator[Captioned]:
    rows = [
        [
            p.system,
            p.perturbation,
            f"{p.items:,}",
            short(p.original),
            short(p.perturbed),
            p.change,
            pvalue(p.change.pvalue),
        ]
        for system in analysis.scores
        for p in analysis.perturbations
        if p.system == system
    ]
    if rows:
        header = ["System", "Perturbation", "Items", "Original", "Perturbed", "Change", "p"]
        caption = (
            f"The {analysis.title()} on perturbed inputs, beside the same items unperturbed. The "
            f"{level(loaded)} intervals and the p-values are not adjusted for their number."
        )
        yield Captioned(caption, tabulated(header, rows, 2), "perturbations")


def operations(analysis: Analysis, loaded: Loaded) -> Iterator[Captioned]:
    found = analysis.operations
    names = [name for name in _OPERATIONS if any(name in own for own in found.values())]
    if analysis.task == SCORED_TASK:
        names.remove("spr")
    if not names:
        return
    rows = [[system, *map(own.get, names)] for system, own in found.items()]
    if names == ["spr"] and not analysis.valid_only and len(rows) > 1:
        same = len({tuple(own["spr"].confidence_interval) for own in found.values()}) == 1
        rows = [[f"Each of the {len(rows):,}", *rows[0][1:]]] if same else rows
    timed = "latency_ms_p50" in names
    what = listed(["reliability"] * ("spr" in names) + ["speed"] * timed)
    sentences = [f"{capitalised(what)}, with {level(loaded)} intervals."]
    if "spr" in names:
        sentences.append("SPR, the successful parsing rate, is the share of usable answers.")
    if "spr_strict" in names:
        sentences.append("The strict rate wants bare JSON or the answer alone.")
    if timed:
        sentences.append("p50, p95 and p99 are percentiles of the calls' latency.")
    if "tokens_per_second" in names:
        sentences.append("Tokens/s is all output tokens over all latency.")
    if on_different_items(loaded, "latency") or on_different_items(loaded, "tokens"):
        sentences.append("Speeds are on different items: those that were measured for each system.")
    if any(math.isinf(result.high) for own in found.values() for result in own.values()):
        sentences.append(f"An end of {INFINITY} means that the calls are too few to bound it.")
    table = tabulated(["System", *map(_OPERATIONS.__getitem__, names)], rows)
    yield Captioned(" ".join(sentences), table, "operations", names)


def emissions(analysis: Analysis) -> Iterator[Captioned]:
    rows = []
    for one in analysis.emissions:
        calls = one.calls or math.nan
        amounts = (one.co2eq_kg, one.energy_kwh, one.co2eq_kg * 1e6 / calls)
        rows.append([one.covers, f"{one.calls:,}" if one.calls else "-", *map(amount, amounts)])
    if rows:
        header = ["Measured for", "Calls", "CO2eq (kg)", "Energy (kWh)", "CO2eq per call (mg)"]
        caption = (
            "Emissions and energy, summed over whole runs. A run that several systems share is "
            "not split, so its figure per call is their mean."
        )
        if analysis.perturbations:
            caption += " The calls include those on perturbed inputs."
        if not all(one.calls for one in analysis.emissions):
            caption += " There is none for a measurement that names no system or run."
        yield Captioned(caption, Table(header, rows), "emissions", ["co2eq_kg", "energy_kwh"])
