"""What each server and benchmark tool records about a request."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from puma_fast._messages import InputError, show

Record = dict[str, Any]


class Chunk(NamedTuple):
    """A record of Ollama's, until it is known which request it is of."""

    position: int
    text: str | None
    logprobs: list[float | None]
    created_at: object
    whole: bool
    """Whether it looks like a whole reply, and not like one token."""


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
    id: str | None = None
    position: int = 0
    """The number of its first record in the log."""
    chunks: list[Chunk] = field(default_factory=list)
    doubtful: bool = False
    """Whether it may hold the text of an aborted request as well."""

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


def logprobs_of(tokens: Any) -> list[float | None]:
    """From a list of numbers, or of records that hold one each."""
    values = [token["logprob"] if isinstance(token, dict) else token for token in tokens or ()]
    for value in values:
        if value is not None and type(value) not in (int, float):
            raise InputError(f"a log-probability is {show(value)}; it must be a number or null")
    return values


def error_of(record: Record) -> str | None:
    """Why the request failed, if the record says that it did."""
    is_error = "error" in (record.get("object"), record.get("type"))
    error = record.get("error") or (record if is_error else None)
    while isinstance(error, dict) and error.get("error"):
        error = error["error"]
    if isinstance(error, dict):
        error = error.get("message") or error
    return str(error) if error else None


def _add_content(request: Request, content: Any) -> None:
    """Text, or a list of parts, of which thinking and tool calls are no answer."""
    request.add_text(content)
    for part in content if isinstance(content, list) else ():
        if part.get("type") in ("text", "output_text", "text_delta"):
            request.add_text(part.get("text"))
            request.logprobs += logprobs_of(part.get("logprobs"))


def add_llama_cpp(request: Request, record: Record) -> None:
    """The server's own /completion reply."""
    request.add_text(record.get("content"))
    tokens = record.get("completion_probabilities") or ()
    request.logprobs += logprobs_of(token for token in tokens if "logprob" in token)
    request.finished = bool(record.get("stop", True))
    request.output_tokens = amount(record, "tokens_predicted")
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


def first_choice(record: Record) -> Record:
    return next((choice for choice in record.get("choices") or () if not choice.get("index")), {})


def add_openai(request: Request, record: Record) -> None:
    """A chat or text completion or a Response, whole or a chunk. The first choice is kept."""
    chunk = str(record.get("object")).endswith(".chunk")
    if choice := first_choice(record):
        message = choice.get("delta") or choice.get("message") or {}
        _add_content(request, choice.get("text", message.get("content")))
        logprobs = choice.get("logprobs") or {}
        request.logprobs += logprobs_of(logprobs.get("token_logprobs") or logprobs.get("content"))
        partial = chunk or "delta" in choice or ("text" in choice and "finish_reason" in choice)
        request.finished |= bool(choice.get("finish_reason")) or not partial
        if (reason := choice.get("finish_reason")) in ("error", "abort") or error_of(choice):
            request.error = error_of(choice) or f"the finish reason is {reason}"
    if "output" in record:  # each state of a Response repeats the text so far
        request.pieces, request.logprobs = [], []
    for item in record.get("output") or ():
        if item.get("phase") != "commentary":
            _add_content(request, item.get("content"))
    if usage := record.get("usage"):
        request.input_tokens = amount(usage, "prompt_tokens", "input_tokens")
        request.output_tokens = amount(usage, "completion_tokens", "output_tokens")
    if not chunk and not record.get("choices") and (usage or "output" in record):
        request.finished = record.get("status") not in ("in_progress", "queued")
    if (status := record.get("status")) in ("failed", "cancelled"):
        request.error = request.error or f"the status is {status}"
    _add_timings(request, record)


def is_anthropic(record: Record) -> bool:
    kind = str(record.get("type"))
    whole = isinstance(record.get("content"), list) and "stop_reason" in record
    return whole or kind == "message" or kind.startswith(("message_", "content_block_"))


def add_anthropic(request: Request, record: Record) -> None:
    """A message, or an event of its stream."""
    kind = record.get("type", "message")
    message, delta = record.get("message") or record, record.get("delta") or {}
    _add_content(request, message.get("content") or [record.get("content_block") or delta])
    request.model = message.get("model") or request.model
    usage = message.get("usage") or {}
    request.output_tokens = amount(usage, "output_tokens", absent=request.output_tokens)
    cached = ("cache_creation_input_tokens", "cache_read_input_tokens")
    total = amount(usage, "input_tokens") + sum(amount(usage, key, absent=0) for key in cached)
    # The counts only grow, but a later event may leave some out.
    if math.isnan(request.input_tokens) or total > request.input_tokens:
        request.input_tokens = total
    request.finished |= kind in ("message", "message_stop") or bool(delta.get("stop_reason"))


def batch_result(record: Record) -> tuple[Any, str | None] | None:
    """The reply and the error in a line of a batch's output. None for any other record."""
    if isinstance(result := record.get("result"), dict) and "custom_id" in record:  # Anthropic's
        if result["type"] == "succeeded":
            return result["message"], None
        return None, error_of(result) or f"the result is {result['type']}"
    response = record.get("response")
    if not (isinstance(response, dict) and ("body" in response or "status_code" in response)):
        return None
    body, error = response.get("body"), error_of(record)
    if (status := amount(response, "status_code")) >= 400:
        stated = error_of(body) if isinstance(body, dict) else None
        error = error or stated or f"the status code is {status:.0f}"
    return body, error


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
        gaps = one.get("itls", [math.nan])
        for extreme in (min(gaps), max(gaps)) if one.get("itls") else ():
            amount({"itls": extreme}, "itls")
        seconds = amount(one, "latencies", absent=ttft + math.fsum(gaps))
        request = Request(
            record.get("model_id"), amount(one, "input_lens"), tokens, seconds, seconds, ttft
        )
        request.add_text(one.get("generated_texts"))
        request.error = error_of({"error": one.get("errors")}) or (None if tokens else "no output")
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
