"""Logs of LLM servers and benchmark tools as a column per measurement."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._messages import InputError, counted, warn
from puma_fast._results.base import Result
from puma_fast._types import PathLike
from puma_fast.io._delimited import unfenced
from puma_fast.io._files import File, find_files
from puma_fast.io._json import json_values
from puma_fast.io._llm_records import (
    Record,
    Request,
    add_anthropic,
    add_llama_cpp,
    add_openai,
    amount,
    batch_result,
    error_of,
    first_choice,
    from_llama_bench,
    from_llmperf,
    from_vllm,
    is_anthropic,
)
from puma_fast.io._ollama import add_ollama, from_verbose_output, is_verbose_output, separated

_JSON_START = re.compile(r"\s*(\{|\[\s*[{\]]|data:|event:|:|//)")
_DONE = re.compile(r"(?<![^\r\n])data: *\[DONE\]")
_EVENT_FRAME = re.compile(r"(?<![^\r\n])(?:data:|(?:event|id|retry)?:[^\r\n]*)")
_OUTER_KEYS = ("custom_id", "error")
_SPOKEN = ("content", "tool_calls")


@dataclass(frozen=True, eq=False, repr=False)
class LlmLog(Result):
    """What `read_llm_log` returns. Its lists and arrays have an entry for each request.

    What the log lacks, or a request failed to give, is NaN or None.

    Attributes
    ----------
    models
        The name of the model that answered.
    input_tokens
        The number of tokens in the prompt.
    output_tokens
        The number of tokens in the reply.
    generation_s
        The seconds that the output tokens took; from a client, those of the whole request.
    latency_s
        The seconds that the whole request took.
    ttft_s
        The seconds to the first token.
    responses
        The text of the reply.
    logprobs
        The log-probability of each of the reply's tokens.
    errors
        Why the request failed, or None if it did not.
    wall_s
        One number: how long a vLLM benchmark ran. Its requests overlap, so this is not their sum.
    notes
        Sentences on the whole log, such as on what was skipped.
    ids
        The request's `custom_id`. A batch's output is not in the order of its input.
    """

    models: list[str | None]
    input_tokens: Floats
    output_tokens: Floats
    generation_s: Floats
    latency_s: Floats
    ttft_s: Floats
    responses: list[str | None]
    logprobs: list[list[float | None] | None]
    errors: list[str | None]
    wall_s: float | None
    notes: tuple[str, ...]
    ids: list[str | None] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.errors)

    def __repr__(self) -> str:
        failed = sum(error is not None for error in self.errors)
        return f"<LlmLog of {counted(len(self), 'request')}, {failed:,} failed>"


def read_llm_log(path: PathLike) -> LlmLog:
    """Read the token counts, times, replies and log-probabilities in an LLM log.

    It takes the replies of Ollama, a llama.cpp server or an OpenAI- or Anthropic-style API, whole,
    streamed or from a batch; the results of vLLM's benchmark, LLMPerf and llama-bench; and
    `ollama run --verbose` output. All times are in seconds. A failed request keeps its place, with
    its reason in `errors`.

    Parameters
    ----------
    path
        A file, a pattern such as `"logs/*.jsonl"`, or `"-"` for standard input.

    Returns
    -------
    LlmLog
        A list or array for each measurement, with an entry for each request.

    Examples
    --------
    >>> from pathlib import Path
    >>> reply = '{"response": "Hi", "done": true, "eval_count": 80, "eval_duration": 2000000000}'
    >>> _ = Path("ollama.jsonl").write_text(reply)
    >>> log = pf.io.read_llm_log("ollama.jsonl")
    >>> pf.score("tokens_per_second", log.output_tokens, log.generation_s)
    40.0
    """
    log = _Reader()
    for file in find_files(path):
        log.read(file)
    for reason, places in log.skipped.items():
        log.notes.append(f"Skipped {counted(len(places), 'record')} {reason}; first: {places[0]}.")
    if not (requests := log.in_order()):
        raise InputError(
            f"{path} has no request from Ollama, llama.cpp, vLLM, LLMPerf or an OpenAI- or "
            "Anthropic-style API. "
            + " ".join([*log.notes, "For a plain table use pf.io.read_table."])
        )
    if doubtful := [number for number, request in enumerate(requests, 1) if request.doubtful]:
        log.notes.append(
            f"In {counted(len(doubtful), 'request')}, Ollama's chunks do not fit its count of "
            f"tokens; first: request {doubtful[0]:,}. An aborted reply may have been joined to the "
            "next or wrongly parted from it, which would shift later rows; count the requests."
        )
    for note in log.notes:
        warn(note)
    errors = [r.error or (None if r.finished else "the stream was cut off") for r in requests]
    if failed := sum(error is not None for error in errors):
        log.notes.append(f"{failed:,} of {counted(len(errors), 'request')} failed.")
    kept = [Request() if error else r for r, error in zip(requests, errors, strict=True)]
    return LlmLog(
        models=[_as_text(request.model) for request in requests],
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
        ids=[request.id for request in requests],
    )


@dataclass
class _Reader:
    """Gathers records, of which a stream has many for one request."""

    requests: list[Request] = field(default_factory=list)
    streams: dict[Any, Request] = field(default_factory=dict)
    """The requests that may get more records, by whatever tells their streams apart."""
    latest: Request | None = None
    """That of the last record, to which an event without an id belongs."""
    latest_key: Any = None
    position: int = 0
    walls: list[float] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=dict)

    def read(self, file: File) -> None:
        self._end_streams()
        text = unfenced(file.text(self.notes))
        if is_verbose_output(text) or not _JSON_START.match(text):
            self._keep(from_verbose_output(text))
            return
        text = _EVENT_FRAME.sub("", _DONE.sub("null", text))
        for line, value in json_values(text, file.name):
            for index, record in enumerate(value if isinstance(value, list) else [value], 1):
                place = f"record {index}" if isinstance(value, list) else f"line {line}"
                place = f"{file.name}, {place}"
                self.position += 1
                try:
                    if reason := self.add(record):
                        self.skipped.setdefault(reason, []).append(place)
                except ValueError as error:
                    raise InputError(f"{place}: {error}.") from None
                except (
                    AttributeError,
                    KeyError,
                    OverflowError,
                    RecursionError,
                    TypeError,
                ) as error:
                    raise InputError(
                        f"{place}: the record is not laid out as its server writes it ({error!r})."
                    ) from None

    def in_order(self) -> list[Request]:
        parts = (separated(request) if request.chunks else [request] for request in self.requests)
        return sorted((one for part in parts for one in part), key=lambda one: one.position)

    def add(self, record: Any) -> str | None:
        """Take in a record, or say why not."""
        if record is None:  # the end of a stream
            self._end_finished_stream()
        elif not isinstance(record, dict):
            return "of no known kind"
        elif (result := batch_result(record)) is not None:
            self._add_result(record, *result)
        elif isinstance(inner := record.get("response"), dict):  # an event, or a client's wrapper
            return self.add(inner | {key: record[key] for key in _OUTER_KEYS if record.get(key)})
        elif str(record.get("type")).startswith("response.") or record.get("type") == "ping":
            pass  # a Response's last event repeats the whole reply
        elif "end_to_end_latency_s" in record:
            self._keep([from_llmperf(record)])
        elif "output_lens" in record or "total_output_tokens" in record:
            self._keep(from_vllm(record))
            self.walls.append(amount(record, "duration"))
        elif "samples_ns" in record:
            if record["n_prompt"]:
                return "timing the prompt"
            self._keep(from_llama_bench(record))
        elif record.get("done_reason") in ("load", "unload"):
            return "of a model being loaded or unloaded"
        else:
            return self._add_reply(record)
        return None

    def _add_result(self, record: Record, reply: Any, error: str | None) -> None:
        """A line of a batch's output is one request, whatever it holds."""
        self._end_streams()
        if isinstance(reply, dict):
            self._add_reply(reply)
        request = self.latest or self._start(error="the batch has no reply of a known kind")
        request.error = error or request.error
        request.id = _custom_id(record)
        self._end_streams()

    def _add_reply(self, record: Record) -> str | None:
        error = error_of(record)
        if "done" in record or "eval_count" in record:
            add_ollama(request := self._request(record, "model"), record, self.position)
        elif is_anthropic(record):
            opens = record.get("type", "message") in ("message", "message_start")
            add_anthropic(request := (not opens and self.latest) or self._start(), record)
        elif "choices" in record or "usage" in record or record.get("object") == "response":
            if not (record.get("choices") or record.get("usage") or record.get("id") or error):
                return None  # Azure opens a stream with its content filter's verdict
            add_openai(request := self._request(record, "id"), record)
        elif "stop" in record or "predicted_n" in (record.get("timings") or ()):
            add_llama_cpp(request := self._request(record, "index"), record)
        elif error:
            request = self._interrupted(record) or self._start()
        else:
            return "of no known kind"
        request.model = record.get("model") or request.model
        request.error = error or request.error
        request.id = _custom_id(record) or request.id
        self.latest = request
        return None

    def _interrupted(self, error: Record) -> Request | None:
        """The request under way, unless the error is that of another."""
        if (request := self.latest) is None or _custom_id(error) not in (None, request.id):
            return None
        # A numbered event is part of its stream, even of one that has failed already.
        failed_before = request.error and error.get("sequence_number")
        return request if failed_before or not (request.finished or request.error) else None

    def _request(self, record: Record, told_by: str) -> Request:
        """The request that a record goes on with, or a new one."""
        self.latest_key = key = told_by, record.get(told_by)
        if key not in self.streams or not _goes_on(self.streams[key], record):
            self.streams[key] = self._start()
        return self.streams[key]

    def _start(self, error: str | None = None) -> Request:
        self._keep([Request(error=error, finished=False)])
        return self.requests[-1]

    def _keep(self, requests: Iterable[Request]) -> None:
        for request in requests:
            request.position = self.position
            self.requests.append(request)

    def _end_finished_stream(self) -> None:
        if (request := self.streams.get(self.latest_key)) and request.finished:
            del self.streams[self.latest_key]

    def _end_streams(self) -> None:
        self.streams, self.latest = {}, None
        self.position += 1


def _as_text(name: object) -> str | None:
    return None if name is None else str(name)


def _custom_id(record: Record) -> str | None:
    return _as_text(record.get("custom_id"))


def _goes_on(request: Request, record: Record) -> bool:
    """Whether a record is part of the last request that had its key."""
    choice = first_choice(record)
    if choice.get("message") and "delta" not in choice:
        return False
    if not (request.finished or request.error):
        # llama.cpp counts the tokens in each chunk, so a lower count starts another stream.
        return not amount(record, "tokens_predicted") < request.output_tokens
    if record.get("status") == "failed":  # a Response's last event follows its error
        return not request.finished
    # What may follow the chunk that finishes a reply is its usage, with no text.
    delta = choice.get("delta") or {}
    if "choices" not in record or choice.get("text") or any(map(delta.get, _SPOKEN)):
        return False
    opens = delta.get("role") and not record.get("usage")
    return bool(record.get("id")) or (math.isnan(request.output_tokens) and not opens)
