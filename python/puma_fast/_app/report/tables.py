"""The report's tables, as plain text."""

from __future__ import annotations

import math
from collections.abc import Iterator

from puma_fast._app.report.analysis import PER_CLASS, Analysis
from puma_fast._app.report.prose import (
    INFINITY,
    bracketed,
    interval,
    level,
    on_different_items,
    pvalue,
    short,
    uneven_metrics,
)
from puma_fast._app.report.render import Captioned
from puma_fast._app.study.labels import counts_of
from puma_fast._app.study.layouts import Loaded
from puma_fast._app.study.study import class_sizes
from puma_fast._results.base import number
from puma_fast._results.difference import Difference
from puma_fast._results.markup import Table
from puma_fast._results.tables import effect_text

# So many columns of intervals fit a page beside the names of the systems.
_GROUPS_ACROSS = 3
_VALID_ONLY = "Valid-only scores leave failures out, so each is on its own items"
_AUDITED = {
    "failed": "Missing",
    "absent": "No row",
    "duplicate": "Duplicate",
    "normalised": "Normalised",
    "stray": "Not a class",
    "rejected": "Rejected",
}
_OPERATIONS = {
    "spr": "SPR",
    "spr_strict": "SPR, strict",
    "latency_ms_p50": "p50 (ms)",
    "latency_ms_p95": "p95 (ms)",
    "latency_ms_p99": "p99 (ms)",
    "tokens_per_second": "Tokens/s",
}


def audit(analysis: Analysis, loaded: Loaded) -> Captioned:
    rows = []
    for system in analysis.scores:
        entries = [entry for entry in analysis.audit if entry.system == system]
        counts = [sum(entry.count for entry in entries if entry.kind == kind) for kind in _AUDITED]
        answers = int((~loaded.study.answers[system]["absent"]).sum())
        rows.append([system, *(f"{count:,}" for count in (answers, *counts))])
    if analysis.board and all(row[1:] == rows[0][1:] for row in rows):
        rows = [[f"Each of the {len(rows):,}", *rows[0][1:]]]
    caption = f"The rows of each system, for {analysis.items:,} items."
    return Captioned(caption, Table(["System", "Rows", *_AUDITED.values()], rows))


def headline(analysis: Analysis, loaded: Loaded) -> Captioned:
    """The first metric, beside what failures do to it."""
    metric, failures = analysis.metrics[0], bool(analysis.valid_only)
    header, rows = ["System", analysis.title(metric)], []
    caption = f"The {analysis.title(metric)} with its {level(loaded)} interval."
    if failures:
        header += ["Valid only", "SPR"]
        caption += f" {_VALID_ONLY}; SPR is the share of usable answers."
    for system, by_metric in (analysis.scores | analysis.baselines).items():
        row = [system, interval(by_metric.get(metric))]
        if failures and system in analysis.scores:
            row.append(interval(analysis.valid_only.get(system, by_metric).get(metric)))
            row.append(f"{analysis.operations[system]['spr'].estimate:.1%}")
        rows.append(row + ["-"] * (len(header) - len(row)))
    return Captioned(_saying_items(analysis, caption, [metric], loaded), Table(header, rows))


def scores(analysis: Analysis, loaded: Loaded) -> Iterator[Captioned]:
    others, rows = analysis.metrics[1:], []
    if analysis.board and not analysis.valid_only:
        # The leaderboard has the first metric, but not that of the baselines.
        others = analysis.metrics if others and analysis.baselines else others
    else:
        yield headline(analysis, loaded)
    if not others:
        return
    for system, by_metric in (analysis.scores | analysis.baselines).items():
        rows.append([system, *(interval(by_metric.get(metric)) for metric in others)])
        if valid := analysis.valid_only.get(system):
            rows.append([f"{system} (valid only)", *(interval(valid.get(m)) for m in others)])
    which = "All" if others == analysis.metrics else "The other"
    caption = f"{which} metrics, with {level(loaded)} intervals."
    if any(analysis.valid_only.values()):
        caption += f" {_VALID_ONLY}."
    caption = _saying_items(analysis, caption, others, loaded)
    yield Captioned(caption, Table(["System", *map(analysis.title, others)], rows))


def comparisons(analysis: Analysis, loaded: Loaded) -> Iterator[Captioned]:
    if not analysis.comparisons:
        return
    shown = analysis.comparisons
    names = list(dict.fromkeys(d.effect_size_name for d in shown))
    header = ["A", "B", "A - B", "p", "p (Holm)", names[0] if len(names) == 1 else "Effect size"]
    rows = []
    for d in shown:
        effect = _effect(d) if len(names) == 1 else f"{d.effect_size_name}: {_effect(d)}"
        pvalues = pvalue(d.pvalue), pvalue(d.adjusted_pvalue)
        rows.append([d.first, d.second, interval(d), *pvalues, effect])
    caption = (
        f"Paired differences in {analysis.title()}, with {level(loaded)} intervals "
        f"and the {shown[0].test} test. The intervals are not adjusted for their number."
    )
    if uneven_metrics(analysis, analysis.metrics[:1], loaded):
        caption += " They are on the items that all systems answered, unlike the scores."
    yield Captioned(caption, Table(header, rows, 2))
    if analysis.wilcoxon:
        yield _wilcoxon(analysis)


def _wilcoxon(analysis: Analysis) -> Captioned:
    shown = analysis.wilcoxon
    rows = [
        [d.first, d.second, pvalue(d.pvalue), pvalue(d.adjusted_pvalue), _effect(d)] for d in shown
    ]
    what = "absolute errors" if analysis.task == "estimation" else "the classes' F1 scores"
    sentences = [f"Wilcoxon's signed-rank test on {what}."]
    shared = [note for note in shown[0].notes if all(note in d.notes for d in shown)]
    sentences += [note for note in shared if note.code == "too_few_for_significance"]
    words = [(a.magnitude, b.magnitude) for a, b in zip(analysis.comparisons, shown, strict=True)]
    if any(one and other and one != other for one, other in words):
        sentences.append(
            f"The word for r differs from that for Cohen's d because r says how consistently "
            f"{what} favour one system, and d how large the items' mean gap is beside its spread."
        )
    header = ["A", "B", "p", "p (Holm)", "r = Z / sqrt(N)"]
    return Captioned(" ".join(sentences), Table(header, rows, 2))


def _saying_items(analysis: Analysis, caption: str, metrics: list[str], loaded: Loaded) -> str:
    return f"{caption} {uneven_metrics(analysis, metrics, loaded)}".rstrip()


def _effect(difference: Difference) -> str:
    size, magnitude = difference.effect_size, difference.magnitude
    # Adding 0 turns -0.0 into 0.0.
    return "-" if math.isnan(size) else effect_text(round(size, 2) + 0, magnitude)


def classes(analysis: Analysis, loaded: Loaded) -> Iterator[Captioned]:
    systems = list(analysis.scores)
    if analysis.classes:
        rows, sizes = [], class_sizes(loaded.study.items["truth"])
        for k, label in enumerate(analysis.classes[systems[0]][PER_CLASS[0]].labels or ()):
            for system in systems:
                cells = (
                    bracketed(r.estimate[k], *(end[k] for end in r.confidence_interval))
                    for r in analysis.classes[system].values()
                )
                rows.append([label, system, f"{sizes[label]:,}", *cells])
        header = ["Class", "System", "Items", "Precision", "Recall", "F1"]
        yield Captioned(f"By class, with {level(loaded)} intervals.", Table(header, rows, 2))


def _groups(analysis: Analysis, loaded: Loaded, column: str) -> Iterator[Captioned]:
    """Few systems go across. Many go down, with a table for every few groups."""
    groups, systems = [g for g in analysis.groups if g.column == column], list(analysis.scores)
    what = f"The {analysis.title()} by {column}"
    if not analysis.board:
        rows = [[g.value, f"{g.items:,}", *map(interval, g.scores.values())] for g in groups]
        caption = _saying_items(analysis, f"{what}.", analysis.metrics[:1], loaded)
        yield Captioned(caption, Table([column, "Items", *systems], rows))
        return
    parts = [groups[k : k + _GROUPS_ACROSS] for k in range(0, len(groups), _GROUPS_ACROSS)]
    caption = _saying_items(analysis, f"{what}.", analysis.metrics[:1], loaded)
    for place, part in enumerate(parts, 1):
        header = ["System", *(f"{g.value} (n = {g.items:,})" for g in part)]
        rows = [[system, *(interval(g.scores[system]) for g in part)] for system in systems]
        which = f" Part {place} of {len(parts)}." if len(parts) > 1 else ""
        yield Captioned(caption + which, Table(header, rows))


def breakdowns(analysis: Analysis, loaded: Loaded) -> Iterator[Captioned]:
    metric, systems = analysis.title(), list(analysis.scores)
    for column in dict.fromkeys(group.column for group in analysis.groups):
        yield from _groups(analysis, loaded, column)
    if analysis.runs:
        rows = []
        for system in systems:
            by_run = analysis.runs.get(system, {})
            defined = [score for score in by_run.values() if not math.isnan(score)]
            spread = short(max(defined) - min(defined) if defined else math.nan)
            rows += [[system, run, short(score), spread] for run, score in by_run.items()]
        caption = f"The {metric} of each run. The spread is the highest less the lowest."
        if _has_partial_runs(loaded):
            caption += " Some runs lack items, so their scores are on different items."
        caption = _saying_items(analysis, caption, analysis.metrics[:1], loaded)
        yield Captioned(caption, Table(["System", "Run", metric, "Spread"], rows, 2))
    if analysis.perturbations:
        rows = [
            [
                p.system,
                p.perturbation,
                f"{p.items:,}",
                short(p.original),
                short(p.perturbed),
                interval(p.change),
            ]
            for p in analysis.perturbations
        ]
        header = ["System", "Perturbation", "Items", "Original", "Perturbed", "Change"]
        caption = f"The {metric} on perturbed inputs, beside the same items unperturbed."
        yield Captioned(caption, Table(header, rows, 2))


def _has_partial_runs(loaded: Loaded) -> bool:
    study = loaded.study
    sizes = (counts_of(rows, "run").values() for rows in study.answers.values() if "run" in rows)
    return any(size < study.size for own in sizes for size in own)


def operations(analysis: Analysis, loaded: Loaded) -> Iterator[Captioned]:
    names = [
        name
        for name in _OPERATIONS
        if any(name in by_name for by_name in analysis.operations.values())
    ]
    if names != ["spr"] or analysis.valid_only:
        rows = [
            [s, *(interval(analysis.operations[s].get(n)) for n in names)] for s in analysis.scores
        ]
        caption = "SPR is the share of calls that gave a usable answer."
        if "spr_strict" in names:
            caption += " The strict rate wants bare JSON or the answer alone."
        if "tokens_per_second" in names:
            caption += " Tokens/s is all output tokens over all latency."
        if on_different_items(loaded, "latency") or on_different_items(loaded, "tokens"):
            caption += " Speeds are on different items: those that were measured for each system."
        if any(INFINITY in cell for row in rows for cell in row[1:]):
            caption += f" An end of {INFINITY} means that the calls are too few to bound it."
        yield Captioned(caption, Table(["System", *map(_OPERATIONS.__getitem__, names)], rows))
    if analysis.emissions:
        amounts = [(e.covers, e.co2eq_kg, e.energy_kwh) for e in analysis.emissions]
        rows = [
            [name, *("-" if math.isnan(x) else number(x) for x in rest)] for name, *rest in amounts
        ]
        caption = "Emissions and energy, summed over whole runs. A shared run is not split."
        yield Captioned(caption, Table(["Measured for", "CO2eq (kg)", "Energy (kWh)"], rows))
