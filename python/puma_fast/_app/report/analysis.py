"""Every number of a report, each from a call to the library."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

import puma_fast as pf
from puma_fast._app.report import classical, plan, subsets
from puma_fast._app.report.classical import CohensD
from puma_fast._app.report.plan import SCORED_TASK
from puma_fast._app.report.strategies import Effect, effects
from puma_fast._app.report.subsets import Group, Perturbation
from puma_fast._app.request import kinds_of
from puma_fast._app.study.emissions import Emission
from puma_fast._app.study.labels import is_multilabel
from puma_fast._app.study.loaded import Loaded
from puma_fast._app.study.speeds import fruitless_calls
from puma_fast._app.study.study import Entry, Study
from puma_fast._app.vocabulary import setting
from puma_fast._inputs.arrays import numbers_with_gaps
from puma_fast._messages import InputError, counted, show
from puma_fast._metrics import find
from puma_fast._results.base import Result
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.comparison import Comparison
from puma_fast._results.curve import Curve
from puma_fast._results.difference import Difference
from puma_fast._results.rank import Rank

Scores = dict[str, dict[str, BootstrapResult]]
"""By system, then by metric."""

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
# With more systems than this, a report leads with a leaderboard, as a printed comparison does.
_FEW_SYSTEMS = 5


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
    cohens_d: list[CohensD] = field(default_factory=list)
    """For the pairs of `wilcoxon`."""
    strategies: list[Effect] = field(default_factory=list)
    _board: Comparison | None = field(default=None, repr=False)
    _options: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def to_dict(self) -> dict[str, Any]:
        tests = [test.to_dict() | dict(test._statistics or {}) for test in self.wilcoxon]
        return super().to_dict() | {"wilcoxon": tests}

    @property
    def best(self) -> str:
        return next(iter(self.scores))

    @property
    def ranked_on_fewer(self) -> bool:
        """Whether the leaderboard has only the items that every system answered."""
        own = self.scores[self.best][self.metrics[0]]
        return self._board is not None and self._board.scores[self.best] is not own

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
        if (score := self.scores[self.best].get(metric)) is not None:
            title = score._with_unit(title)
        return "mean score" if title == "mean" else title

    @property
    def board(self) -> Comparison | None:
        """The comparison that the report leads with, if the systems are many."""
        return self._board


def analyse(loaded: Loaded, step: Callable[[float], None]) -> Analysis:
    """`step` is told the share that is done."""
    study, request, metrics = loaded.study, loaded.request, plan.metrics_of(loaded)
    primary = metrics[0]
    analysis = Analysis(
        loaded.name,
        request.task or SCORED_TASK,
        metrics,
        study.size,
        [*study.audit, *_gaps(study)],
        emissions=loaded.emissions,
        higher_is_better=plan.direction(loaded, primary),
        _options=study.options,
    )
    # What the data may not allow comes first, so that a refusal does not follow a long wait.
    for system in study.answers:
        analysis.scores[system] = _bootstrap(study, [primary], system)
        if not analysis.scores[system]:
            raise InputError(
                f"{show(system)} has too few predictions for {primary}; choose another "
                f"{setting('metric')}."
            )
    analysis.scores = _ranked(analysis.scores, analysis)
    step(0.1)
    _compare(analysis, study, request.against)
    step(0.3)
    for done, system in enumerate(analysis.scores, 1):
        _score_system(analysis, study, system)
        # The samples of pass@k are no runs, and one of them alone has no score.
        if not request.counts_samples and (runs := subsets.run_scores(study, primary, system)):
            analysis.runs[system] = runs
        step(0.3 + 0.4 * done / len(study.answers))
    _add_baselines(analysis, study)
    step(0.8)
    systems = list(analysis.scores)
    tests = classical.tests(study, analysis.task, systems, request.against)
    analysis.wilcoxon, analysis.cohens_d, analysis.normality = tests
    analysis.strategies = effects(loaded, primary, systems, analysis.comparisons)
    step(0.9)
    for column in request.by:
        analysis.groups += subsets.groups(study, column, primary, systems)
    for (system, name), pair in loaded.perturbed.items():
        if perturbation := subsets.perturbation(pair, primary, system, name):
            analysis.perturbations.append(perturbation)
        else:
            text = f"too few items can be scored under the perturbation {show(name)}."
            analysis.audit.append(Entry("note", system, 0, text))
    return analysis


def _compare(analysis: Analysis, study: Study, against: str | None) -> None:
    systems, primary = list(analysis.scores), analysis.metrics[0]
    if len(systems) < 2:
        return
    comparison = study.compare(
        primary, systems, against=against, higher_is_better=analysis.highest_first
    )
    analysis.comparisons, analysis.ranks = comparison.differences, comparison.ranks
    if len(systems) > _FEW_SYSTEMS:
        own = {system: analysis.scores[system][primary] for system in systems}
        # One score must not have two intervals in a report, from two sets of resamples.
        same = all(own[system].n == score.n for system, score in comparison.scores.items())
        analysis._board = replace(comparison, scores=own) if same else comparison
        analysis.scores = {system: analysis.scores[system] for system in analysis.ranks}


def _gaps(study: Study) -> Iterator[Entry]:
    """The rows that count for the predictions, but lack what another measure needs."""
    for system, rows in study.answers.items():
        calls = rows.filter(~pl.col("absent"))
        for column, (what, measures) in _MEASURED.items():
            if column in calls and (count := calls[column].null_count()):
                text = f"{counted(count, 'row')} with no {what}, left out of {measures}."
                yield Entry(f"no_{column}", system, count, text)
        yield from fruitless_calls(system, calls)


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
    rows = study.answers[system]
    analysis.scores[system] |= _bootstrap(study, analysis.metrics[1:], system)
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
