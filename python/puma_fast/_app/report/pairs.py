"""The tables of differences: between systems, and between strategies."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from puma_fast._app.report.analysis import Analysis
from puma_fast._app.report.numbers import effect, pvalue, tabulated
from puma_fast._app.report.prose import has_runs, level, too_few_for_wilcoxon, uneven_metrics
from puma_fast._app.report.render import Captioned
from puma_fast._app.report.strategies import grid_of, strategies_of
from puma_fast._app.study.loaded import Loaded
from puma_fast._results.base import COHENS_D, WILCOXON_R
from puma_fast._results.markup import Table


def differences(analysis: Analysis, loaded: Loaded) -> Iterator[Captioned]:
    if not (shown := analysis.comparisons):
        return
    header = ["A", "B", "A − B", "p", "p (Holm)"]
    rows = [[d.first, d.second, d, pvalue(d.pvalue), pvalue(d.adjusted_pvalue)] for d in shown]
    caption = (
        f"Paired differences in {analysis.title()}, with {level(loaded)} intervals and the "
        f"{shown[0].test} test. The intervals are not adjusted for their number."
    )
    if loaded.study.own_samples:
        caption += " Each is on the items that its pair shares, or unpaired if those are few."
    elif uneven_metrics(analysis, analysis.metrics[:1], loaded):
        caption += " They are on the items that all systems answered."
    if len(analysis.cohens_d) < len(shown):
        names = list(dict.fromkeys(d.effect_size_name for d in shown))
        header.append(names[0] if len(names) == 1 else "Effect size")
        for row, d in zip(rows, shown, strict=True):
            size = effect(d.effect_size, COHENS_D if d.magnitude else {})
            row.append(size if len(names) == 1 else f"{d.effect_size_name}: {size}")
        if any(d.magnitude is None for d in shown):
            caption += (
                " Cohen's d needs a plain mean of independent items; with runs, clusters, tasks, "
                "weights or another metric, the standardized difference is the same ratio, from "
                "the standard error."
            )
    yield Captioned(caption, tabulated(header, rows, 2), "differences")


def wilcoxon(analysis: Analysis, loaded: Loaded) -> Iterator[Captioned]:
    if not (shown := analysis.wilcoxon):
        return
    rows = []
    for d in shown:
        found = d._statistics
        counts = [f"{found['n']:,}", f"{found['statistic']:,.1f}"] if found else ["-", "-"]
        pvalues = pvalue(d.pvalue), pvalue(d.adjusted_pvalue)
        rows.append([d.first, d.second, *counts, *pvalues, effect(d.effect_size, WILCOXON_R)])
    what = _units(analysis, loaded) if analysis.task == "estimation" else "the classes' F1 scores"
    sentences = [
        f"Wilcoxon's signed-rank test on {what}. N counts the pairs that differ, W is the smaller "
        "rank sum, and r is Z over the root of N, positive where A has the larger values."
    ]
    if not all(d._statistics for d in shown):
        sentences.append("Systems that share too few items cannot be tested so.")
    if len(shown) < len(analysis.comparisons):
        sentences.append("Among so many systems, each is tested only against the best.")
    if too_few_for_wilcoxon(analysis):
        sentences.append("N is too small for any of these tests to be significant.")
    table = Table(["A", "B", "N", "W", "p", "p (Holm)", "r"], rows, 2)
    yield Captioned(" ".join(sentences), table, "wilcoxon", ["wilcoxon"])


def cohens_d(analysis: Analysis, loaded: Loaded) -> Iterator[Captioned]:
    rows = [
        [
            one.first,
            one.second,
            *(effect(d, COHENS_D) for d in (one.paired, one.pooled)),
        ]
        for one in analysis.cohens_d
    ]
    if rows:
        caption = (
            f"Cohen's d on {_units(analysis, loaded)}: the mean of A less B, over the SD of the "
            "gaps (paired) or of the two systems' own values (pooled). It says how large the gap "
            "is beside the spread, where Wilcoxon's r says how consistent it is."
        )
        table = Table(["A", "B", "d, paired", "d, pooled"], rows, 2)
        yield Captioned(caption, table, "cohens-d", ["cohens_d"])


def _units(analysis: Analysis, loaded: Loaded) -> str:
    """What the classical tests take as their sample."""
    errors, study = analysis.task == "estimation", loaded.study
    mean = "mean absolute error" if errors else "share of right answers"
    if study.has("cluster"):
        return f"each cluster's {mean}"
    if has_runs(loaded):
        return f"each item's {mean} over its runs"
    return "the items' absolute errors" if errors else "the items' answers, right (1) or wrong (0)"


def strategies(analysis: Analysis, loaded: Loaded) -> Iterator[Captioned]:
    if not analysis.strategies:
        return
    (model, strategy), metric = loaded.request.system, analysis.metrics[0]
    grid = grid_of(loaded, list(analysis.scores))
    names = strategies_of(grid, loaded.request.against)
    rows: list[list[Any]] = [
        [name, *(analysis.scores[own[s]][metric] if s in own else None for s in names)]
        for name, own in grid.items()
    ]
    caption = (
        f"The {analysis.title()} of each {model} under each {strategy}, with {level(loaded)} "
        f"intervals. {uneven_metrics(analysis, [metric], loaded)}"
    )
    yield Captioned(caption.rstrip(), tabulated([model, *names], rows), "strategies")
    rows = [
        [
            one.strategy,
            one.models[0] if len(one.models) == 1 else f"All {len(one.models):,}, pooled",
            one.change,
            pvalue(one.change.pvalue),
            pvalue(one.change.adjusted_pvalue),
        ]
        for one in analysis.strategies
    ]
    caption = (
        f"The effect of each {strategy}: the change in {analysis.title()} from {names[0]}, on the "
        f"same items, with {level(loaded)} intervals. Holm's correction is over this table's rows"
    )
    pooled = any(len(one.models) > 1 for one in analysis.strategies)
    caption += ", with the pooled ones apart." if pooled else "."
    table = tabulated([strategy, model, "Change", "p", "p (Holm)"], rows, 2)
    yield Captioned(caption, table, "effects")
