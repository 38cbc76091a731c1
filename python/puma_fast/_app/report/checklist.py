"""The measures that an evaluation is expected to give: where each is, or why it is absent."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from puma_fast._app.report.analysis import Analysis
from puma_fast._app.report.classical import obstacle
from puma_fast._app.report.plan import SCORED_TASK
from puma_fast._app.report.prose import listed
from puma_fast._app.report.render import Block, Captioned, Picture, referred_to
from puma_fast._app.study.loaded import Loaded
from puma_fast._app.vocabulary import how_to_set
from puma_fast._results.markup import Table


class Measure(NamedTuple):
    topic: str
    """A task, or a concern of every task."""
    name: str
    keys: tuple[str, ...]
    """A table or figure that shows any of these has it."""


_OF_TASKS = {
    "classification": "predicts labels",
    "estimation": "estimates numbers",
    "retrieval": "ranks documents",
}
_AUC = ("roc_auc", "roc_auc_ovr")
_MEASURES = [
    Measure("classification", "macro-F1", ("f1_macro",)),
    Measure("classification", "weighted F1", ("f1_weighted",)),
    Measure("classification", "accuracy", ("accuracy",)),
    Measure("classification", "recall by class", ("recall_per_class",)),
    Measure("classification", "ROC AUC", _AUC),
    Measure("classification", "Wilcoxon's test", ("wilcoxon",)),
    Measure("classification", "Cohen's d", ("cohens_d",)),
    Measure("estimation", "MAE", ("mae",)),
    Measure("estimation", "SA", ("sa",)),
    Measure("estimation", "MdAE", ("mdae",)),
    Measure("estimation", "RMSE", ("rmse",)),
    Measure("estimation", "Spearman's rho", ("spearman",)),
    Measure("estimation", "normality", ("normality",)),
    Measure("estimation", "Wilcoxon's test", ("wilcoxon",)),
    Measure("estimation", "Cohen's d", ("cohens_d",)),
    Measure("retrieval", "recall@k", ("recall@10",)),
    Measure("retrieval", "MRR", ("mrr",)),
    Measure("reliability", "SPR", ("spr",)),
    Measure("reliability", "p95 latency", ("latency_ms_p95",)),
    Measure("sustainability", "CO2eq", ("co2eq_kg",)),
    Measure("sustainability", "energy", ("energy_kwh",)),
    Measure("sustainability", "tokens/s", ("tokens_per_second",)),
]


def omissions(analysis: Analysis, loaded: Loaded) -> dict[Measure, str]:
    """Those that apply to the study's task but that its data does not allow, with the reason."""
    due = (measure for measure in _MEASURES if _applies(measure, analysis))
    return {m: reason for m in due if (reason := _reason(m.keys, analysis, loaded))}


def _applies(measure: Measure, analysis: Analysis) -> bool:
    return measure.topic == analysis.task or measure.topic not in _OF_TASKS


def _reason(keys: tuple[str, ...], analysis: Analysis, loaded: Loaded) -> str | None:
    key, logs = keys[0], loaded.study.average is not None
    if key in ("wilcoxon", "cohens_d", "normality"):
        if len(analysis.scores) < 2:
            return "it compares systems, and there is only one"
        if key == "normality" and analysis.wilcoxon:
            tested = analysis.normality and analysis.normality["shapiro"]["pvalue"] is not None
            return None if tested else "the gaps between the systems are too few, or all equal"
        return None if getattr(analysis, key) else obstacle(loaded.study, analysis.task)
    if key in ("co2eq_kg", "energy_kwh"):
        if any(not math.isnan(getattr(one, key)) for one in analysis.emissions):
            return None
        return f"nothing was measured; {how_to_set('emissions')} takes CodeCarbon's file"
    if key == "spr" and analysis.task == SCORED_TASK:
        return "the items came scored, without their replies"
    results = [own | analysis.operations[system] for system, own in analysis.scores.items()]
    if any(one in own for own in [*results, *analysis.classes.values()] for one in keys):
        return None
    if keys == _AUC and analysis.name is not None:
        return "no log-probabilities give a class's score; run PUMA with logprobs: true"
    if keys == _AUC:
        flags = f"{how_to_set('score')} and {how_to_set('pos_label')}"
        remedy = f"give {flags}" if loaded.name is None else "the run kept no log-probabilities"
        return f"the data has no score for a class, only labels; {remedy}"
    if key in ("latency_ms_p95", "tokens_per_second"):
        needed = ["latency"] if key == "latency_ms_p95" else ["latency", "tokens"]
        if logs:
            return "times are not read from a harness's logs"
        return f"the calls were not measured; give {listed(list(map(how_to_set, needed)))}"
    return "too few items were answered"


class Written(NamedTuple):
    """One study, as far as the checklist needs it."""

    analysis: Analysis
    omissions: dict[Measure, str]
    blocks: Sequence[Block]


def table(studies: Sequence[Written]) -> Captioned:
    """Measures of one topic that are in the same place, or absent for one reason, share a row."""
    rows: dict[tuple[str, str], list[str]] = {}
    for measure in _MEASURES:
        where = " ".join(_where(measure, studies))
        rows.setdefault((measure.topic.capitalize(), where), []).append(measure.name)
    cells = [[topic, ", ".join(names), where] for (topic, where), names in rows.items()]
    table = Table(["Topic", "Measure", "Where, or why not"], cells, 3)
    # It has no label, as its numbers would be wrong among another document's tables.
    return Captioned("Where each standard measure is, or why it is absent.", table)


def _where(measure: Measure, studies: Sequence[Written]) -> Iterator[str]:
    if not (due := [one for one in studies if _applies(measure, one.analysis)]):
        yield f"Not applicable: no study here {_OF_TASKS[measure.topic]}."
    shown, absent = [], dict[str, list[str]]()
    for one in due:
        if measure in one.omissions:
            absent.setdefault(one.omissions[measure], []).append(str(one.analysis.name))
        else:
            numbered = (block for block in one.blocks if isinstance(block, Captioned | Picture))
            shown += [block for block in numbered if set(block.shows) & set(measure.keys)][:1]
    if shown:
        yield f"{referred_to(shown)}."
    for reason, names in absent.items():
        yield f"Absent{f' for {listed(names)}' if len(names) < len(due) else ''}: {reason}."
