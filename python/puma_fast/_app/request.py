"""What a command was asked for, and what each task and metric needs of the columns."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, get_args

from puma_fast._api.frames import column_names
from puma_fast._app.vocabulary import setting, warn_of_no_effect, wording
from puma_fast._inputs.arrays import from_arrow, is_arrow_only
from puma_fast._inputs.options import flag, one_of, probability, whole_number
from puma_fast._messages import InputError, InputTypeError, counted, nearest, show
from puma_fast._metrics import find
from puma_fast._metrics.definition import Kind
from puma_fast._sources.evals import Evals, SystemEvals
from puma_fast._types import Direction, EvalAverage, Task, TimeUnit

# Each task's metrics. The first one ranks the systems.
TASKS = {
    "classification": ("f1_macro", "f1_weighted", "accuracy"),
    "estimation": ("mae", "sa", "mdae", "rmse", "spearman"),
    "text": ("rougeL", "rouge1", "rouge2", "bleu", "chrf"),
    "retrieval": ("recall@10", "mrr", "ndcg@10"),
}
MILLISECONDS = {"ns": 1e-6, "us": 1e-3, "ms": 1.0, "s": 1e3}

_CHOICES: dict[str, Collection[str]] = {
    "task": get_args(Task),
    "latency_unit": get_args(TimeUnit),
    "better": get_args(Direction),
}
_PATHS = ("files", "truth_file")
_OF_LOGS = ("eval_metric", "filter")

# How the cells are read for each kind of argument, where that is not by the kind's own name.
_READ_AS = {
    "score": "number",
    "probability": "number",
    "reply": "text",
    "numbers": "json",
    "any": "json",
}


class Kinds(NamedTuple):
    """How cells are read: as "label", "number", "text", "time", "ids" or "json"."""

    truth: str | None
    pred: str

    @property
    def of_scores(self) -> bool:
        """Whether a prediction is one class's score, or a list with one for each class."""
        return self == ("label", "number")


SCORED = Kinds(None, "number")
"""Items that are already scored."""
RAW_REPLIES = Kinds(None, "text")
"""Replies whose form is what is scored."""


def kinds_of(metric: str) -> Kinds:
    if find(metric).ranked:
        raise InputError(
            f"{metric} ranks the systems of battles, which only `puma-fast compare` reads, as in "
            "--system model_a --system model_b --pred winner."
        )
    if find(metric).family.counts_samples:
        return SCORED
    *truth, pred = (_READ_AS.get(kind, kind) for _, kind, _ in find(metric).family.arguments)
    return Kinds(truth[0] if truth else None, pred)


def predicts(metric: str, kind: Kind) -> bool:
    """Whether the metric's predictions are of this kind."""
    return find(metric).family.arguments[-1].kind == kind


def options_of(metric: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the options that are for this metric.

    Where metrics share an option but not its values, the value says which of them it is for.
    """
    definition = find(metric)
    choices = definition.family.choices
    return {
        name: value
        for name, value in given.items()
        if name in definition.options
        and (name not in choices or str(value).lower() in choices[name])
    }


def _choices_in_words(option: str, metrics: list[str]) -> str:
    """Each set of values once, with the first metric that takes it."""
    takers: dict[tuple[str, ...], str] = {}
    for definition in map(find, metrics):
        if values := definition.family.choices.get(option):
            takers.setdefault(tuple(values), definition.title)
    return ", and ".join(
        f"{title} takes {', '.join(values[:-1])} or {values[-1]}"
        for values, title in takers.items()
    )


@dataclass(frozen=True)
class Request:
    """The flags, under their own names. docs/command-line.md explains each."""

    files: tuple[str, ...]
    task: str | None = None
    metric: tuple[str, ...] = ()
    truth: str | None = None
    truth_file: tuple[str, ...] = ()
    pred: tuple[str, ...] = ()
    response: tuple[str, ...] = ()
    key: str | None = None
    id: str | None = None
    system: tuple[str, ...] = ()
    run: str | None = None
    by: tuple[str, ...] = ()
    cluster: str | None = None
    weight: str | None = None
    score: tuple[str, ...] = ()
    pos_label: Any = None
    latency: tuple[str, ...] = ()
    latency_unit: str | None = None
    tokens: tuple[str, ...] = ()
    emissions: str | None = None
    qrels: str | None = None
    table: str | None = None
    dataset: str | None = None
    per_file: bool = False
    skip_unlabelled: bool = False
    case_sensitive: bool = False
    against: str | None = None
    better: str | None = None
    eval_metric: tuple[str, ...] = ()
    filter: tuple[str, ...] = ()
    average: EvalAverage | None = None
    seed: int = 0
    resamples: int = 9999
    confidence: float = 0.95
    exact: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    frame: Any = field(default=None, compare=False)
    """The table itself, if `pf.report` got one in place of files."""
    evals: Evals | None = field(default=None, compare=False)
    """Or what `read_evals` gave."""

    @classmethod
    def of(cls, **given: Any) -> Request:
        """From arguments as users give them: None for unset, and one name for a list of one."""
        given = {name: value for name, value in given.items() if value is not None}
        if is_arrow_only(given.get("files")):
            given["files"] = from_arrow(given["files"])
        if isinstance(data := given.get("files"), Evals | SystemEvals):
            given["evals"] = data if isinstance(data, Evals) else Evals([data], [])
            given["files"] = ()
        elif column_names(data) is not None:
            given["frame"], given["files"] = given["files"], ()
        for name in (*_PATHS, "metric", "pred", "response", "system", "by", *_OF_LOGS, *PER_SYSTEM):
            value = given.get(name, ())
            listed = value if isinstance(value, list | tuple) else [value]
            if not all(isinstance(one, str | os.PathLike) for one in listed):
                what, frame = "path" if name in _PATHS else "name", "a frame, " * (name == "files")
                raise InputTypeError(
                    f"{name} is {show(value)}; pass {frame}a {what}, or a list of {what}s."
                )
            given[name] = tuple(map(os.fspath, listed))
        for name, choices in _CHOICES.items():
            if name in given:
                given[name] = one_of(given[name], setting(name), choices)
        metrics = given["metric"]
        if metrics and not given["pred"] and all(predicts(one, "reply") for one in metrics):
            # These metrics want the replies themselves, not the answers in them.
            given["pred"], given["response"] = given["response"], ()
        request = cls(**given)
        request._check()
        return request

    def _check(self) -> None:
        whole_number(self.seed, setting("seed"), 0, 2**63)
        whole_number(self.resamples, setting("resamples"), 2, 10**7)
        probability(self.confidence, setting("confidence"))
        flag(self.exact, setting("exact"))
        flag(self.case_sensitive, setting("case_sensitive"))
        if self.truth_file and self.qrels is not None:
            raise InputError(f"{setting('qrels')} is the truth; leave {setting('truth_file')} out.")
        if len(self.metric) > 1 and "judged_mean" in self.metric:
            raise InputError("judged_mean also uses the unlabelled items; score it by itself.")
        if self.frame is None and self.evals is None and not self.files:
            raise InputError("No file was given; name at least one.")
        for name in ("table", "per_file"):
            if self.frame is not None and getattr(self, name):
                raise InputError(f"{setting(name)} is for files, not for a frame; leave it out.")
        for name in ("metric", "pred", "response", "system", "by", "truth_file"):
            if len(set(listed := getattr(self, name))) < len(listed):
                raise InputError(
                    f"{setting(name)} repeats a name in {show(listed)}; give each once."
                )
        if str(self.options.get("pos_label", self.positive)) != str(self.positive):
            warn_of_no_effect(wording().option("pos_label"), f"{setting('pos_label')} replaces it")
        answers = len(self.pred or self.response)
        for name in ("response", *PER_SYSTEM):
            # Scores may have a column for each class.
            by_class = name == "score" and answers and len(self.score) % answers == 0
            if answers and len(getattr(self, name)) not in (0, answers) and not by_class:
                raise InputError(
                    f"{setting(name)} names {counted(len(getattr(self, name)), 'column')} for "
                    f"{counted(answers, 'column')} of answers; give one for each, in their order."
                )

    def check_options(self, metrics: list[str]) -> None:
        taken = sorted({name for metric in metrics for name in find(metric).options} - {"missing"})
        for name in self.options:
            option = wording().option(name)
            if name not in taken:
                raise InputError(
                    f"{option} is not an option of {', '.join(metrics)}."
                    f"{nearest(name, taken)} The options are: {', '.join(taken) or 'none'}."
                )
            if not any(name in options_of(metric, self.options) for metric in metrics):
                raise InputError(
                    f"{option} is {show(self.options[name])}; {_choices_in_words(name, metrics)}."
                )
        if self.pos_label is not None and "pos_label" not in taken:
            reason = f"it is for a metric of one class, such as f1, not for {', '.join(metrics)}"
            warn_of_no_effect(setting("pos_label"), reason)

    def for_positive_class(self, task: str, metrics: list[str]) -> list[str]:
        """What a report adds to its metrics, if none of them has a use for the positive class."""
        unused = not any("pos_label" in find(metric).options for metric in metrics)
        return ["f1"] if task == "classification" and self.positive is not None and unused else []

    @property
    def positive(self) -> Any:
        """The positive class, which is a setting of its own and also a metric's option."""
        return self.options.get("pos_label") if self.pos_label is None else self.pos_label

    @property
    def counts_samples(self) -> bool:
        return any(find(metric).family.counts_samples for metric in self.metric)

    @property
    def partly_labelled(self) -> bool:
        """Whether an item with no true value is data too, as where only a judge has scored it."""
        return [find(metric).name for metric in self.metric] == ["judged_mean"]

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "rng": self.seed,
            "n_resamples": self.resamples,
            "confidence_level": self.confidence,
            "exact": self.exact or None,
        }

    @property
    def columns(self) -> list[str]:
        single = (self.truth, self.id, self.run, self.cluster, self.weight)
        several = (self.pred, self.response, self.system, self.by, self.score, self.latency)
        named = [*single, *(name for names in several for name in names), *self.tokens]
        return list(dict.fromkeys(name for name in named if name is not None))


PER_SYSTEM = ("score", "latency", "tokens")
"""In a wide file, each column of answers has its own column of these."""
