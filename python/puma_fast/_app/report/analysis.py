"""Every number of a report, each from a call to the library."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

import puma_fast as pf
from puma_fast._app.report import subsets
from puma_fast._app.report.subsets import Group, Perturbation
from puma_fast._app.request import TASKS, Kinds, Request, kinds_of
from puma_fast._app.study.emissions import Emission
from puma_fast._app.study.labels import is_multilabel
from puma_fast._app.study.layouts import Loaded
from puma_fast._app.study.logs import are_logs
from puma_fast._app.study.study import Entry, Study, class_sizes, lists_scores
from puma_fast._app.vocabulary import how_to_set, setting
from puma_fast._inputs.arrays import numbers_with_gaps
from puma_fast._messages import InputError, counted, show, show_some
from puma_fast._metrics import find
from puma_fast._results.base import Result
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.comparison import Comparison
from puma_fast._results.curve import Curve
from puma_fast._results.difference import Difference
from puma_fast._results.rank import Rank

Scores = dict[str, dict[str, BootstrapResult]]
"""By system, then by metric."""

SCORED_TASK = "scored"
"""The task of a study whose items need no true value."""
PER_CLASS = ("precision_per_class", "recall_per_class", "f1_per_class")
EVEN_HANDED = "accuracy"
"""The metric of labels that charges a failure and a wrong label alike."""
LATENCIES = {f"latency_ms_{metric}": metric for metric in ("p50", "p95", "p99")}
"""From a key of `Analysis.operations` to its metric."""
USABLE_SHARES = ("spr", "spr_strict")
"""The keys of `Analysis.operations` that are not about speed."""
# The curves that go with one column of scores, and with a score for each class.
_CURVES = {"roc_auc": ("roc", "pr", "calibration"), "roc_auc_ovr": ("calibration",)}
_MEASURED = {
    "score": ("score", "the metrics of scores and the curves"),
    "latency": ("latency", "the speeds"),
    "tokens": ("token count", "tokens/s"),
}
_MOST_CLASSES = 1000
# With more systems than this, a report leads with a leaderboard, as a printed comparison does.
_FEW_SYSTEMS = 5
# Near the largest float, matplotlib's axes overflow.
_LARGEST_DRAWN = 1e300


@dataclass
class Analysis(Result):
    """One study's results. The fields are the keys of report.json."""

    name: str | None
    task: str
    metrics: list[str]
    """The first one ranks the systems."""
    items: int
    audit: list[Entry]
    scores: Scores = field(default_factory=dict)
    """The best system first."""
    valid_only: Scores = field(default_factory=dict)
    baselines: Scores = field(default_factory=dict)
    comparisons: list[Difference] = field(default_factory=list)
    against_baseline: list[Difference] = field(default_factory=list)
    wilcoxon: list[Difference] = field(default_factory=list)
    normality: dict[str, Any] | None = None
    classes: Scores = field(default_factory=dict)
    groups: list[Group] = field(default_factory=list)
    runs: dict[str, dict[str, float]] = field(default_factory=dict)
    perturbations: list[Perturbation] = field(default_factory=list)
    operations: Scores = field(default_factory=dict)
    emissions: list[Emission] = field(default_factory=list)
    curves: dict[str, dict[str, Curve]] = field(default_factory=dict)
    """By system, then by kind."""
    ranks: dict[str, Rank] = field(default_factory=dict)
    higher_is_better: bool | None = None
    """Of the first metric. If nothing says, the highest score ranks first."""
    _board: Comparison | None = field(default=None, repr=False)
    _options: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def highest_first(self) -> bool:
        return self.higher_is_better is not False

    def title(self, metric: str | None = None) -> str:
        """Of the first metric, of another, or of a percentile of the latency."""
        metric = metric or self.metrics[0]
        if metric in LATENCIES:
            return f"{LATENCIES[metric]} latency"
        definition = find(metric)
        title = definition.title_with(self._options)
        return f"{title} score" if definition.name == "mean" else title

    @property
    def board(self) -> Comparison | None:
        """The comparison that the report leads with, if the systems are many."""
        return self._board


def scored_kinds(request: Request) -> Kinds | None:
    """How to read the cells, if the items are already scored or measured and so have no task."""
    first = (*request.metric, "mean")[0]
    if are_logs(request):
        return kinds_of(first)
    if request.task or request.qrels or not request.pred or find(first).family.truth:
        return None
    return kinds_of(first) if request.metric or not request.truth else None


def analyse(loaded: Loaded, step: Callable[[float], None]) -> Analysis:
    """`step` is told the share that is done."""
    study, task = loaded.study, loaded.request.task or SCORED_TASK
    metrics = _metrics(loaded, task)
    if (against := loaded.request.against) not in (None, *study.answers):
        listed = show_some(study.answers, 20)
        raise InputError(f"{setting('against')} is {show(against)}; the systems are {listed}.")
    for column in loaded.request.by:
        subsets.check_group_count(study, column)
    _check_drawable(study)
    analysis = Analysis(
        loaded.name,
        task,
        metrics,
        study.size,
        [*study.audit, *_gaps(study)],
        emissions=loaded.emissions,
        higher_is_better=_direction(loaded, metrics[0]),
        _options=study.options,
    )
    for done, system in enumerate(study.answers, 1):
        _score_system(analysis, study, system)
        # The samples of pass@k are no runs, and one of them alone has no score.
        if not loaded.request.counts_samples and (
            runs := subsets.run_scores(study, metrics[0], system)
        ):
            analysis.runs[system] = runs
        step(0.5 * done / len(study.answers))
    analysis.scores = _ranked(analysis.scores, analysis)
    _add_baselines(analysis, study)
    step(0.6)
    _compare(analysis, study, against)
    step(0.9)
    for column in loaded.request.by:
        analysis.groups += subsets.groups(study, column, metrics[0], list(analysis.scores))
    for (system, name), pair in loaded.perturbed.items():
        if perturbation := subsets.perturbation(pair, metrics[0], system, name):
            analysis.perturbations.append(perturbation)
        else:
            text = f"too few items can be scored under the perturbation {show(name)}."
            analysis.audit.append(Entry("note", system, 0, text))
    return analysis


def _metrics(loaded: Loaded, task: str) -> list[str]:
    request = loaded.request
    own = TASKS.get(task) or request.metric[:1] or ("mean",)
    if request.counts_samples and task == SCORED_TASK:
        own = ("mean",)
    for metric in request.metric:
        if task == "classification" and kinds_of(metric).of_scores:
            if not (request.score or metric in loaded.score_metrics):
                raise InputError(f"{metric} needs scores; name them with {how_to_set('score')}.")
        elif kinds_of(metric) != kinds_of(own[0]) or find(metric).per_label:
            raise InputError(
                f"{how_to_set('metric', metric)} cannot rank the systems of a {task} task."
            )
    metrics = list(dict.fromkeys([*request.metric, *own]))
    if (
        task == "classification"
        and (classes := len(class_sizes(loaded.study.items["truth"]))) > _MOST_CLASSES
    ):
        raise InputError(
            f"Column {show(request.truth)} has {classes:,} classes, and a report shows at most "
            f"{_MOST_CLASSES:,}. Check {setting('truth')} and {setting('task')}, or use the "
            "score command."
        )
    if request.score:
        tabled = all(lists_scores(rows, "score") for rows in loaded.study.answers.values())
        if task != "classification" or not (tabled or "pos_label" in loaded.study.options):
            raise InputError(
                f"{setting('score')} is for classification, and needs {how_to_set('pos_label')}: "
                "whose score?"
            )
        metrics = list(dict.fromkeys([*metrics, "roc_auc_ovr" if tabled else "roc_auc"]))
    metrics = list(dict.fromkeys([*metrics, *loaded.score_metrics]))
    request.check_options(metrics)
    return metrics


def _direction(loaded: Loaded, metric: str) -> bool | None:
    study, better, definition = loaded.study, loaded.request.better, find(metric)
    if better is not None:
        if definition.higher_is_better not in (None, better == "higher"):
            raise InputError(
                f"{setting('better')} is {better}, but {metric} improves the other way; "
                "leave it out."
            )
        return better == "higher"
    if definition.higher_is_better is not None:
        return definition.higher_is_better
    if study.higher_is_better is not None or definition.name != "mean":
        return study.higher_is_better
    return all(rows["pred"].is_between(0, 1).all() for rows in study.answers.values()) or None


def _gaps(study: Study) -> Iterator[Entry]:
    """The rows that count for the predictions, but lack what another measure needs."""
    for system, rows in study.answers.items():
        calls = rows.filter(~pl.col("absent"))
        for column, (what, measures) in _MEASURED.items():
            if column in calls and (count := calls[column].null_count()):
                text = f"{counted(count, 'row')} with no {what}, left out of {measures}."
                yield Entry("note", system, count, text)


def _check_drawable(study: Study) -> None:
    for system, rows in study.answers.items():
        for column in ("truth", "pred", "latency"):
            if column not in rows or not rows[column].dtype.is_float():
                continue
            huge = rows.filter(pl.col(column).abs() > _LARGEST_DRAWN).drop_nulls("row")
            if len(huge):
                raise InputError(
                    f"{study.places[system](huge['row'][0])}: {huge[column][0]:g} is too large for "
                    "a report's figures. If it marks a gap, empty the cell."
                )


def _bootstrap(
    study: Study, metrics: list[str], system: str, valid_only: bool = False
) -> dict[str, BootstrapResult]:
    """Without the metrics that cannot count a failure as wrong, if too few answers are left."""
    results = {}
    for metric in metrics:
        scored = study.scored_for(metric)
        answered = scored.answers[system].drop_nulls("pred")
        units = answered["cluster" if "cluster" in answered else "item"].n_unique()
        if units > 1 or (find(metric).counts_missing and not valid_only):
            results[metric] = scored.bootstrap(metric, system, valid_only=valid_only)
    return results


def _counting_failures(metrics: list[str]) -> list[str]:
    """Those that score the answers themselves, and count a missing one as wrong."""
    return [one for one in metrics if find(one).counts_missing and not kinds_of(one).of_scores]


def _score_system(analysis: Analysis, study: Study, system: str) -> None:
    rows, primary = study.answers[system], analysis.metrics[0]
    analysis.scores[system] = _bootstrap(study, analysis.metrics, system)
    if primary not in analysis.scores[system]:
        raise InputError(f"{show(system)} has too few predictions for {primary}; choose another.")
    if rows["pred"].has_nulls() and analysis.task != SCORED_TASK:
        answered = study.where(pl.col("pred").is_not_null(), system)
        counting = _counting_failures(analysis.metrics)
        analysis.valid_only[system] = _bootstrap(answered, counting, system, valid_only=True)
    if analysis.task == "classification":
        analysis.classes[system] = _bootstrap(study, list(PER_CLASS), system)
    for metric, kinds in _CURVES.items():
        if (area := analysis.scores[system].get(metric)) and not math.isnan(area.estimate):
            draw = partial(_curves, kinds, **study.settings)
            analysis.curves[system] = study.scored_for(metric).apply(draw, metric, [system])
    analysis.operations[system] = _operations(study, system)


def _curves(
    kinds: tuple[Any, ...], metric: str, truth: Any, scores: Any, **options: Any
) -> dict[str, Curve]:
    """Calibration is left out unless the scores could be probabilities."""
    numbers = numbers_with_gaps(scores, "y_score", table=True)[0]
    if ((numbers < 0) | (numbers > 1)).any():
        kinds = tuple(kind for kind in kinds if kind != "calibration")
    return {kind: pf.curve(kind, truth, scores, **options) for kind in kinds}


def _operations(study: Study, system: str) -> dict[str, BootstrapResult]:
    rows, latency = study.answers[system], pl.col("latency")
    results: dict[str, BootstrapResult | None] = {"spr": study.spr(system)}
    if "strict" in rows:
        results["spr_strict"] = study.spr(system, "strict")
    if "latency" in rows:
        for key, metric in LATENCIES.items():
            results[key] = study.measure(metric, system, latency)
    if "latency" in rows and "tokens" in rows:
        metric, seconds = "tokens_per_second", latency.replace(0, None) / 1000
        results[metric] = study.measure(metric, system, pl.col("tokens"), seconds)
    return {name: replace(r, metric=name, labels=None) for name, r in results.items() if r}


def _ranked(scores: Scores, analysis: Analysis) -> Scores:
    metric, sign = analysis.metrics[0], -1 if analysis.highest_first else 1

    def rank(system: str) -> float:
        estimate = scores[system][metric].estimate
        return math.inf if math.isnan(estimate) else sign * estimate

    return {system: scores[system] for system in sorted(scores, key=rank)}


def _add_baselines(analysis: Analysis, study: Study) -> None:
    primary = analysis.metrics[0]
    guesses = _trivial_guesses(analysis, study)
    guesses = {name: guess for name, guess in guesses.items() if name not in study.answers}
    trivial = {name: study.always(guess) for name, guess in guesses.items()}
    study = replace(study, answers=study.answers | trivial)
    # A constant has no ranks to correlate.
    metrics = _counting_failures(analysis.metrics)
    analysis.baselines = {name: _bootstrap(study, metrics, name) for name in trivial}
    if trivial and primary in metrics:
        ranked = (
            trivial if analysis.task == "classification" else _ranked(analysis.baselines, analysis)
        )
        rival = next(iter(ranked))
        analysis.against_baseline = study.compare(
            primary, [*analysis.scores, rival], against=rival, correction="none"
        ).differences


def _trivial_guesses(analysis: Analysis, study: Study) -> dict[str, Any]:
    """Constant answers by name. Of labels, the one for the primary metric comes first."""
    if analysis.task == SCORED_TASK:
        return {}
    truth = study.items["truth"]
    weights = study.items["weight"] if study.has("weight") else None
    if analysis.task == "estimation":
        centres = pf.score(["median", "mean"], truth, sample_weight=weights)
        return {f"always the {rule} ({guess:.4g})": guess for rule, guess in centres.items()}
    if analysis.task != "classification" or is_multilabel(truth):
        return {}
    sizes = pl.len() if weights is None else pl.col("weight").sum()
    classes = study.items.group_by("truth").agg(size=sizes)
    majority = classes.sort("size", "truth", descending=[True, False])["truth"][0]
    # A metric of the positive class gives nothing for any other constant.
    labels = [
        study.options_for(metric).get("pos_label") or majority
        for metric in analysis.metrics
        if kinds_of(metric).pred == "label"
    ]
    return {f"always {show(label)}": label for label in labels}


def _compare(analysis: Analysis, study: Study, against: str | None) -> None:
    systems, primary = list(analysis.scores), analysis.metrics[0]
    if len(systems) < 2:
        return
    comparison = study.compare(
        primary, systems, against=against, higher_is_better=analysis.highest_first
    )
    analysis.comparisons = comparison.differences
    analysis.ranks = comparison.ranks
    if len(systems) > _FEW_SYSTEMS:
        own = {system: analysis.scores[system][primary] for system in systems}
        # One score must not have two intervals in a report, from two sets of resamples.
        same = all(own[system].n == score.n for system, score in comparison.scores.items())
        analysis._board = replace(comparison, scores=own) if same else comparison
    repeated = any(rows["item"].is_duplicated().any() for rows in study.answers.values())
    if analysis.task == "classification":
        test, metric = "wilcoxon_per_class", "f1_macro"
    elif analysis.task == "estimation" and not (
        repeated or any(map(study.has, ("cluster", "weight")))
    ):
        test, metric = "wilcoxon", "mae"
    else:
        return
    analysis.wilcoxon = study.compare(metric, systems, against=against, test=test).differences
    if analysis.task == "estimation" and len(gaps := error_gaps(study, systems[:2])) > 2:
        analysis.normality = {"systems": systems[:2], **pf.normality(gaps).to_dict()}


def error_gaps(study: Study, pair: list[str]) -> pl.Series:
    """The first system's absolute error less the second's, on the items that both answered."""
    error = (pl.col("truth") - pl.col("pred")).abs()
    first, second = (
        rows.select(error).to_series() for rows in study.on_shared_items(pair).answers.values()
    )
    return (first - second).drop_nulls()
