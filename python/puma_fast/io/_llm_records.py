"""What each server and benchmark tool records about a request."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from puma_fast._messages import InputError, show

Record = dict[str, Any]


@dataclass
class Request:
    """One request, as far as it has been read."""

    model: str | None = None
    input_tokens: float = math.nan
    output_tokens: float = math.nan
    generation_s: float = math.nan
    latency_s: float = math.nan
    ttft_s: float = math.nan
    pieces: list[str] = field(default_factory=list)
    logprobs: list[float | None] = field(default_factory=list)
    error: str | None = None
    finished: bool = True

    def add_text(self, text: object) -> None:
        if isinstance(text, str):
            self.pieces.append(text)


def amount(record: Record, *keys: str, absent: float = math.nan) -> float:
    """The number under the first of the keys that has one."""
    for key in keys:
        if (value := record.get(key)) is None:
            continue
        if isinstance(value, str) and re.fullmatch(r"\s*\d+(\.\d*)?([eE][+-]?\d+)?\s*", value):
            value = float(value)
        if type(value) not in (int, float) or not 0 <= value < 1e300:
            raise InputError(f"{key} is {show(value)}; it must be a number, 0 or more")
        return float(value)
    return absent


def error_text(error: Any) -> str:
    return str(error.get("message") or error) if isinstance(error, dict) else str(error)


def add_ollama(request: Request, record: Record) -> None:
    request.add_text(record.get("response", (record.get("message") or {}).get("content")))
    request.logprobs += [token["logprob"] for token in record.get("logprobs") or ()]
    request.finished = record["done"] in (True, "true")
    if request.finished:
        # Ollama leaves out a field that is zero. An absent prompt count means a cache hit.
        request.input_tokens = amount(record, "prompt_eval_count")
        request.output_tokens = amount(record, "eval_count", absent=0)
        request.generation_s = amount(record, "eval_duration") / 1e9
        request.latency_s = amount(record, "total_duration") / 1e9


def add_llama_cpp(request: Request, record: Record) -> None:
    """The server's own /completion reply."""
    request.add_text(record.get("content"))
    tokens = record.get("completion_probabilities") or ()
    request.logprobs += [token["logprob"] for token in tokens if "logprob" in token]
    request.finished = bool(record.get("stop", True))
    _add_timings(request, record)


def _add_timings(request: Request, record: Record) -> None:
    timings = record.get("timings") or {}
    if "predicted_n" not in timings:
        return
    tokens, seconds = amount(timings, "predicted_n"), amount(timings, "predicted_ms") / 1e3
    request.output_tokens = tokens
    request.input_tokens = amount(timings, "prompt_n") + amount(timings, "cache_n", absent=0)
    request.latency_s = amount(timings, "prompt_ms") / 1e3 + seconds
    # Newer servers start the clock after the first token, and floor the time at a microsecond.
    timed = amount(timings, "predicted_per_second") * seconds
    if seconds <= 1e-6:
        seconds = math.nan
    elif tokens > 1 and abs(timed - (tokens - 1)) < 0.01:
        seconds *= tokens / (tokens - 1)
    request.generation_s = seconds


def add_openai(request: Request, record: Record) -> None:
    """A chat or text completion, whole or a chunk. Of several choices, the first is kept."""
    chunk = str(record.get("object")).endswith(".chunk")
    choices = [c for c in record.get("choices") or () if not c.get("index")]
    for choice in choices[:1]:
        message = choice.get("delta") or choice.get("message") or {}
        request.add_text(choice.get("text", message.get("content")))
        logprobs = choice.get("logprobs") or {}
        request.logprobs += logprobs.get("token_logprobs") or ()
        request.logprobs += [token["logprob"] for token in logprobs.get("content") or ()]
        partial = chunk or "delta" in choice or ("text" in choice and "finish_reason" in choice)
        request.finished |= bool(choice.get("finish_reason")) or not partial
    for item in record.get("output") or ():  # the Responses API
        for part in item.get("content") or ():
            if part.get("type") == "output_text":
                request.add_text(part.get("text"))
                request.logprobs += [token["logprob"] for token in part.get("logprobs") or ()]
    if usage := record.get("usage"):
        request.input_tokens = amount(usage, "prompt_tokens", "input_tokens")
        request.output_tokens = amount(usage, "completion_tokens", "output_tokens")
    if not chunk and not record.get("choices") and (usage or "output" in record):
        request.finished = record.get("status") not in ("in_progress", "queued")
    _add_timings(request, record)


def from_vllm(record: Record) -> Iterator[Request]:
    if not record.get("output_lens") or "ttfts" not in record:
        raise InputError("the vLLM result has no single requests; run it with --save-detailed")
    keys = ["input_lens", "output_lens", "ttfts", "itls", "latencies", "errors", "generated_texts"]
    columns = {key: record[key] for key in keys if record.get(key)}
    if len({len(column) for column in columns.values()}) > 1:
        raise InputError(f"the lists {', '.join(columns)} differ in length")
    for cells in zip(*columns.values(), strict=True):
        one = dict(zip(columns, cells, strict=True))
        ttft, tokens = amount(one, "ttfts"), amount(one, "output_lens")
        seconds = amount(one, "latencies", absent=ttft + math.fsum(one.get("itls", [math.nan])))
        request = Request(
            record.get("model_id"), amount(one, "input_lens"), tokens, seconds, seconds, ttft
        )
        request.add_text(one.get("generated_texts"))
        request.error = one.get("errors") or (None if tokens else "no output")
        yield request


def from_llmperf(record: Record) -> Request:
    seconds = amount(record, "end_to_end_latency_s")
    tokens = amount(record, "number_input_tokens"), amount(record, "number_output_tokens")
    request = Request(None, *tokens, seconds, seconds, amount(record, "ttft_s"))
    if record.get("error_code") is not None:
        request.error = f"{record['error_code']} {record.get('error_msg') or ''}".strip()
    return request


def from_llama_bench(record: Record) -> Iterator[Request]:
    """Each repetition of a test of generation alone."""
    for sample in record["samples_ns"]:
        seconds = amount({"samples_ns": sample}, "samples_ns") / 1e9
        yield Request(record.get("model_type"), 0, amount(record, "n_gen"), seconds, seconds)


_VERBOSE = re.compile(r"(total duration|(?:prompt )?eval (?:count|duration)): +(\d[\w.µμ]*)")
_GO_UNITS = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "µs": 1e-6, "μs": 1e-6, "us": 1e-6, "ns": 1e-9}


def from_ollama_verbose(text: str) -> Iterator[Request]:
    """What `ollama run --verbose` prints after each reply."""
    request = Request()
    for name, value in _VERBOSE.findall(text):
        parts = re.findall(r"(\d+(?:\.\d+)?)([mµμun]s|[hms]|$)", value)
        number = math.fsum(float(part) * _GO_UNITS.get(unit, 1) for part, unit in parts)
        if name == "total duration":
            request = Request(latency_s=number)
        elif name == "prompt eval count":
            request.input_tokens = number
        elif name == "eval count":
            request.output_tokens = number
        elif name == "eval duration":
            request.generation_s = number
            yield request
            request = Request()
