"""Logs of LLM servers and benchmark tools as a column per measurement."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._messages import InputError, counted, warn
from puma_fast._results.base import Result
from puma_fast.io._delimited import unfenced
from puma_fast.io._files import File, PathLike, find_files
from puma_fast.io._json import json_values
from puma_fast.io._llm_records import (
    Record,
    Request,
    add_llama_cpp,
    add_ollama,
    add_openai,
    amount,
    error_text,
    from_llama_bench,
    from_llmperf,
    from_ollama_verbose,
    from_vllm,
)

_DONE = re.compile(r"(?<![^\r\n])data: *\[DONE\]")
_EVENT_FRAME = re.compile(r"(?<![^\r\n])(?:data:|(?:event|id|retry)?:[^\r\n]*)")


@dataclass(frozen=True, eq=False, repr=False)
class LlmLog(Result):
    """An entry per request. What the log lacks, or a request failed to give, is NaN or None."""

    models: list[str | None]
    input_tokens: Floats
    output_tokens: Floats
    generation_s: Floats
    """The time that the output tokens took; from a client, that of the whole request."""
    latency_s: Floats
    ttft_s: Floats
    """The time to the first token."""
    responses: list[str | None]
    logprobs: list[list[float | None] | None]
    errors: list[str | None]
    wall_s: float | None
    """How long a vLLM benchmark ran. Its requests overlap, so this is not their sum."""
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.errors)

    def __repr__(self) -> str:
        failed = sum(error is not None for error in self.errors)
        return f"<LlmLog of {counted(len(self), 'request')}, {failed:,} failed>"


def read_llm_log(path: PathLike) -> LlmLog:
    """Read the token counts, times, replies and log-probabilities in an LLM log.

    It takes the replies of Ollama, a llama.cpp server or an OpenAI-style API, streamed or not,
    the results of vLLM's benchmark, LLMPerf and llama-bench, and `ollama run --verbose` output.
    All times are in seconds. A failed request keeps its place, with its reason in `errors`.

    Parameters
    ----------
    path
        A file, a pattern such as `"logs/*.jsonl"`, or `"-"` for standard input.
    """
    log = _Reader()
    for file in find_files(path):
        log.read(file)
    for reason, places in log.skipped.items():
        log.notes.append(f"Skipped {counted(len(places), 'record')} {reason}; first: {places[0]}.")
    if not log.requests:
        raise InputError(
            f"{path} has no request from Ollama, llama.cpp, vLLM, LLMPerf or an OpenAI-style API. "
            + " ".join([*log.notes, "For a plain table use pf.io.read_table."])
        )
    for note in log.notes:
        warn(note)
    errors = [r.error or (None if r.finished else "the stream was cut off") for r in log.requests]
    if failed := sum(error is not None for error in errors):
        log.notes.append(f"{failed:,} of {counted(len(errors), 'request')} failed.")
    kept = [Request() if error else r for r, error in zip(log.requests, errors, strict=True)]
    return LlmLog(
        models=[request.model for request in log.requests],
        input_tokens=np.array([request.input_tokens for request in kept], float),
        output_tokens=np.array([request.output_tokens for request in kept], float),
        generation_s=np.array([request.generation_s for request in kept], float),
        latency_s=np.array([request.latency_s for request in kept], float),
        ttft_s=np.array([request.ttft_s for request in kept], float),
        responses=["".join(request.pieces) if request.pieces else None for request in kept],
        logprobs=[request.logprobs or None for request in kept],
        errors=errors,
        wall_s=math.fsum(log.walls) if log.walls else None,
        notes=tuple(log.notes),
    )


@dataclass
class _Reader:
    """Gathers records, of which a stream has many for one request."""

    requests: list[Request] = field(default_factory=list)
    streams: dict[Any, Request] = field(default_factory=dict)
    """The requests that may get more records, by whatever tells their streams apart."""
    walls: list[float] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=dict)

    def read(self, file: File) -> None:
        self.streams.clear()
        text = unfenced(file.text(self.notes))
        if not re.match(r"\s*(\{|\[\s*[{\]]|data:|event:|:|//)", text):
            self.requests += from_ollama_verbose(text)
            return
        text = _EVENT_FRAME.sub("", _DONE.sub("null", text))
        for line, value in json_values(text, file.name):
            for index, record in enumerate(value if isinstance(value, list) else [value], 1):
                place = f"record {index}" if isinstance(value, list) else f"line {line}"
                place = f"{file.name}, {place}"
                try:
                    if reason := self.add(record):
                        self.skipped.setdefault(reason, []).append(place)
                except ValueError as error:
                    raise InputError(f"{place}: {error}.") from None
                except (AttributeError, KeyError, TypeError) as error:
                    raise InputError(
                        f"{place}: the record is not laid out as its server writes it ({error!r})."
                    ) from None

    def add(self, record: Any) -> str | None:
        """Take in a record, or say why not."""
        if record is None:  # the end of a stream
            self.streams = {key: r for key, r in self.streams.items() if not r.finished}
        elif not isinstance(record, dict):
            return "of no known kind"
        elif isinstance(inner := record.get("response"), dict):  # an event, or a batch's result
            return self.add(inner.get("body", inner))
        elif str(record.get("type")).startswith("response."):
            pass  # the stream's last event repeats the whole reply
        elif "end_to_end_latency_s" in record:
            self.requests.append(from_llmperf(record))
        elif "output_lens" in record or "total_output_tokens" in record:
            self.requests += from_vllm(record)
            self.walls.append(amount(record, "duration"))
        elif "samples_ns" in record:
            if record["n_prompt"]:
                return "timing the prompt"
            self.requests += from_llama_bench(record)
        elif record.get("done_reason") in ("load", "unload"):
            return "of a model being loaded or unloaded"
        else:
            return self._add_reply(record)
        return None

    def _add_reply(self, record: Record) -> str | None:
        error = record.get("error") or (record if record.get("object") == "error" else None)
        if "done" in record or "eval_count" in record:
            add_ollama(request := self._request(record, "model"), {"done": True} | record)
        elif "choices" in record or "usage" in record or record.get("object") == "response":
            if not (record.get("choices") or record.get("usage") or record.get("id")):
                return None  # Azure opens a stream with its content filter's verdict
            add_openai(request := self._request(record, "id"), record)
        elif "stop" in record or "predicted_n" in (record.get("timings") or ()):
            add_llama_cpp(request := self._request(record, "index"), record)
        elif error:
            unfinished = [r for r in self.streams.values() if not (r.finished or r.error)]
            request = unfinished[-1] if unfinished else self._request(record, "id")
        else:
            return "of no known kind"
        request.model = record.get("model") or request.model
        if error:
            request.error = error_text(error)
        return None

    def _request(self, record: Record, told_by: str) -> Request:
        """The request that a record goes on with, or a new one."""
        key = told_by, record.get(told_by)
        request = self.streams.get(key)
        if request is None or request.error or (request.finished and not _trails(record, request)):
            request = self.streams[key] = Request(finished=False)
            self.requests.append(request)
        return request


def _trails(record: Record, finished: Request) -> bool:
    """Whether this is the usage that follows the chunk that finishes a reply."""
    if "choices" not in record or not (record.get("id") or math.isnan(finished.output_tokens)):
        return False
    first = [choice for choice in record["choices"] or () if not choice.get("index")]
    parts = [*first, *(choice.get("delta") or {} for choice in first)]
    return not any(
        part.get(key) for part in parts for key in ("message", "text", "role", "content")
    )
