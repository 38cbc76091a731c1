"""Inspect: a log for each task and model, as a zip archive (.eval) or as one JSON text."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from puma_fast._messages import InputError, Note, counted, show
from puma_fast._sources.evals import Id, Identity
from puma_fast.io._evals.log import (
    MOST_FIELDS,
    Layout,
    Log,
    Measure,
    Task,
    as_count,
    as_dict,
    as_figure,
    as_id,
    as_list,
    as_score,
    as_text,
    digest,
    metadata_of,
)
from puma_fast.io._evals.stream import Json, archive_at, json_file, opened, start_of

_NAME = re.compile(r".*\.eval|\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d[^_]*_.+_\w{22}\.json", re.I)
_KEYS = "version|status|eval|plan|results|stats|error|invalidated|samples|reductions|metadata|tags"
_START = re.compile(rf'\{{\s*"({_KEYS})"\s*:')
_HEADER = ("status", "eval", "results")
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_MEANS = ("accuracy", "mean")
_SPREADS = ("stderr", "bootstrap_stderr", "bootstrap_std", "std", "var")
# A summary keeps about the first 1,000 characters of a text, and may have collapsed its spaces.
_COMPARED = 500


def _is_zip(path: Path) -> bool:
    with open(path, "rb") as file:
        return path.suffix.lower() == ".eval" or file.read(2) == b"PK"


def _claims(path: Path) -> bool:
    if _NAME.fullmatch(path.name):
        return True
    if not _START.match(start_of(path)):
        return False
    # Inspect writes "eval" near the start, but a tool that rewrote the log may not have.
    with suppress(InputError), opened(path) as text:
        cursor = Json(text, str(path))
        for key in cursor.keys():  # noqa: SIM118
            if key == "eval":
                return cursor.peek() == "{"
            cursor.skip()
    return False


def _text(content: Any) -> str:
    """Of an input or a target: text, or a list of texts or of messages."""
    if isinstance(content, str):
        return content[: 8 * _COMPARED]
    parts = (as_dict(part).get("content", part) for part in as_list(content))
    pieces = (piece for part in parts for piece in (part if isinstance(part, list) else [part]))
    texts = (as_dict(piece).get("text", piece) for piece in pieces)
    # A summary has "(Image)" for an image, and so on.
    kept = (text for text in texts if isinstance(text, str) and not re.fullmatch(r"\(\w+\)", text))
    return " ".join(text[: 8 * _COMPARED] for text in kept)


def _hash(content: Any) -> str | None:
    text = " ".join(_text(content).split())[:_COMPARED]
    return digest(text) if text else None


def _score(value: Any) -> float | None:
    """As Inspect's metrics read a value. None if they cannot."""
    return _GRADES[value] if isinstance(value, str) and value in _GRADES else as_score(value)


class _Samples:
    """Keeps what is needed of each sample as it passes."""

    def __init__(self, path: Path) -> None:
        self.path, self.task = path, Task("")
        self.seen: dict[tuple[Id, int], None] = {}
        self.measures: dict[tuple[str, str | None], Measure] = {}
        """By scorer and, if its values are dicts, by key."""
        self.unreadable = Counter[tuple[str, str | None]]()
        self.examples: dict[tuple[str, str | None], str] = {}

    def add(self, sample: Any) -> None:
        sample, place = as_dict(sample), f"{self.path}, sample {len(self.seen) + 1}"
        item = as_id(sample.get("id"), "id", place)
        if (epoch := as_count(as_id(sample.get("epoch", 1), "epoch", place))) is None:
            raise InputError(f"{place}: epoch is {show(sample['epoch'])}; it must be 1 or more.")
        if (item, epoch) in self.seen:
            raise InputError(
                f"{place} repeats id {show(item)} in epoch {epoch}; give each item its own id."
            )
        self.seen[item, epoch] = None
        if item not in self.task.items:
            hashes = _hash(sample.get("input")), _hash(sample.get("target"))
            self.task.items[item] = Identity(*hashes, metadata_of(sample.get("metadata")))
        scores = as_dict(sample.get("scores"))
        if sample.get("error") and not scores:
            self.task.errored.add((item, epoch))
        for scorer, score in scores.items():
            value = as_dict(score).get("value")
            for key, own in value.items() if isinstance(value, dict) else [(None, value)]:
                self._add_score((scorer, key), item, epoch, own)

    def _add_score(self, name: tuple[str, str | None], item: Id, epoch: int, value: Any) -> None:
        score = _score(value)
        if score is None:
            self.unreadable[name] += 1
            self.examples.setdefault(name, show(value))
        elif math.isnan(score):
            return
        if name not in self.measures:
            if len(self.measures) == MOST_FIELDS**2:
                raise InputError(f"{self.path}: the limit is {len(self.measures):,} scores.")
            self.measures[name] = Measure(as_text("/".join(filter(None, name))), "mean")
        self.measures[name].scores.setdefault(item, {})[epoch] = score or 0.0

    def finished(self, header: dict[str, Any]) -> Task:
        task, spec, results = self.task, as_dict(header["eval"]), as_dict(header.get("results"))
        task.name, task.measures = as_text(spec.get("task")), list(self.measures.values())
        task.due = as_count(results.get("total_samples"))
        if task.due is None and (ids := as_list(as_dict(spec.get("dataset")).get("sample_ids"))):
            task.due = len(ids) * (as_count(as_dict(spec.get("config")).get("epochs")) or 1)
        task.samples = list(self.seen)
        for name, count in self.unreadable.items():
            measure, example = self.measures[name], self.examples[name]
            if count == sum(map(len, measure.scores.values())):
                measure.refusal = f"its samples hold values such as {example}"
            text = (
                f"{counted(count, 'value')} in {task.name}, such as {example}, that Inspect reads "
                "as no number counted as 0, as it does."
            )
            measure.notes.append(Note("unreadable_scores", text, UserWarning, rows=count))
        for entry in map(as_dict, as_list(results.get("scores"))):
            key = as_text(entry.get("name"))
            scorer = as_text(entry.get("scorer")) or key
            if found := self.measures.get((scorer, key)) or self.measures.get((scorer, None)):
                _add_figures(found, entry)
        return task


def _add_figures(measure: Measure, entry: dict[str, Any]) -> None:
    metrics = {
        name.rpartition("/")[2]: figure
        for name, metric in as_dict(entry.get("metrics")).items()
        if (figure := as_figure(as_dict(metric).get("value"))) is not None
    }
    means = [name for name in (*_MEANS, "all") if name in metrics]
    others = [name for name in metrics if name not in _SPREADS]
    reducer = as_text(entry.get("reducer")) or "mean"
    if means:
        measure.kind, measure.aggregation = "accuracy" if "accuracy" in means else "mean", None
        measure.reported[reducer] = metrics[means[0]]
    elif others and reducer not in measure.reported:
        measure.aggregation, measure.reported[reducer] = others[0], metrics[others[0]]


def _from_archive(path: Path, samples: _Samples) -> dict[str, Any]:
    with archive_at(path) as archive:
        # A run that never finished has only its journal and its samples.
        headers = [name for name in ("header.json", "_journal/start.json") if name in archive.names]
        if not headers:
            return {}
        with archive.member(headers[0]) as cursor:
            header = as_dict(cursor.value())
        if "summaries.json" in archive.names:
            with archive.member("summaries.json") as cursor:
                for sample in cursor.values():
                    samples.add(sample)
            return header
        for name in archive.names:
            if name.startswith("samples/") and name.endswith(".json"):
                with archive.member(name) as cursor:
                    samples.add(cursor.value())
        return header


def _from_json(path: Path, samples: _Samples) -> dict[str, Any]:
    header = {}
    with json_file(path) as cursor:
        for key in cursor.keys():  # noqa: SIM118
            if key in _HEADER:
                header[key] = cursor.value()
            elif key == "samples" and cursor.peek() == "[":
                for sample in cursor.values():
                    samples.add(sample)
            else:
                cursor.skip()
    return header


def _read(paths: Sequence[Path]) -> Iterator[Log]:
    logs = []
    for path in paths:
        samples = _Samples(path)
        header = (_from_archive if _is_zip(path) else _from_json)(path, samples)
        spec = as_dict(header.get("eval"))
        if not (as_text(spec.get("model")) and as_text(spec.get("task"))):
            raise InputError(f"{path} is no Inspect log: it has no eval.model or no eval.task.")
        time, run = as_text(spec.get("created"))[:19], as_text(spec.get("run_id")) or str(path)
        task, status = samples.finished(header), header.get("status", "started")
        log = Log(path, as_text(spec["model"]), time, run, [task])
        if not task.items:
            log.unusable = f"{path} holds no samples; run Inspect without --no-log-samples."
        elif log.all_errored:
            log.unusable = f"{path} has no scores: every sample ended in an error."
        elif not task.measures:
            log.unusable = f"{path} was never scored; run `inspect score` on it."
        elif status != "success":
            text = f"The run of {task.name} has the status {show(status)}, and may be incomplete."
            log.notes.append(Note("unfinished_run", text, UserWarning))
        logs.append((log, (log.model, as_text(spec.get("task_id"))), status == "success"))
    # A retry keeps the task's id, and takes over the samples that were done.
    retries = {key: log for log, key, done in logs if done and key[1] and not log.unusable}
    for log, key, done in logs:
        if not done and key in retries:
            log.unusable = (
                f"{log.path} did not finish, and was retried in {retries[key].path.name}."
            )
        yield log


LAYOUT = Layout("Inspect", _claims, _read)
