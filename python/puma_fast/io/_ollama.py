"""Ollama's replies, from its API and from its terminal."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from datetime import datetime

from puma_fast.io._llm_records import Chunk, Record, Request, amount, logprobs_of

_LONGEST_TOKEN = 24
"""Ollama aborts a reply after 30 repeats, so such a reply is longer."""
_TIME = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d+)?(Z|[+-]\d\d:\d\d)")


def add_ollama(request: Request, record: Record, position: int) -> None:
    text = record.get("response", (record.get("message") or {}).get("content"))
    text = text if isinstance(text, str) else None
    # An aborted reply has no model in older versions.
    whole = record.get("model") == "" or _is_more_than_a_token(text or "")
    logprobs = logprobs_of(record.get("logprobs"))
    request.chunks.append(Chunk(position, text, logprobs, record.get("created_at"), whole))
    request.finished = record.get("done", True) in (True, "true")
    if request.finished:
        # Ollama leaves out a field that is zero. An absent prompt count means a cache hit.
        request.input_tokens = amount(record, "prompt_eval_count")
        request.output_tokens = amount(record, "eval_count", absent=0)
        request.generation_s = amount(record, "eval_duration") / 1e9
        request.latency_s = amount(record, "total_duration") / 1e9


def _is_more_than_a_token(text: str) -> bool:
    return len(text) > _LONGEST_TOKEN or len(text.split()) > 1


def separated(request: Request) -> Iterator[Request]:
    """The request, after the aborted ones whose records it took for its own.

    Records have no id, and an aborted reply ends with `"done": false`, as a stream's chunk does.
    """
    chunks, request.chunks = request.chunks, []
    if request.finished:
        start, request.doubtful = _own_start(request, chunks)
    else:
        # After whole replies, an error answers the next request.
        start = min(_whole_replies(chunks), len(chunks) - (request.error is None))
    # What comes before is whole replies, and then perhaps a stream that was cut off.
    for chunk in chunks[: min(start, _whole_replies(chunks) + 1)]:
        yield Request(request.model, finished=False, position=chunk.position)
    request.position = chunks[min(start, len(chunks) - 1)].position
    for chunk in chunks[start:]:
        request.add_text(chunk.text)
        request.logprobs += chunk.logprobs
    yield request


def _whole_replies(chunks: list[Chunk]) -> int:
    """How many come before the first single token, which starts a stream."""
    return next((index for index, chunk in enumerate(chunks) if not chunk.whole), len(chunks))


def _own_start(request: Request, chunks: list[Chunk]) -> tuple[int, bool]:
    """The first chunk of a finished request, and whether that is in doubt."""
    *earlier, last = chunks
    counted = request.output_tokens or math.nan
    too_many = _fewest_tokens(chunks) > counted
    # A stream has a token in each chunk, and as a rule none in the last.
    if not earlier or not (last.text or too_many):
        return 0, False
    whole = _whole_replies(earlier)
    if last.text and whole == len(earlier):
        return whole, False
    began = _seconds(last.created_at) - request.latency_s
    before = sum(_seconds(chunk.created_at) < began for chunk in earlier)
    if before and _fewest_tokens(chunks[before:]):
        return before, False
    if not too_many:
        return 0, counted != len(chunks)
    if 0 < _fewest_tokens(chunks[whole:]) <= counted:
        return whole, True
    return (len(earlier), False) if last.text else (0, True)


def _fewest_tokens(chunks: list[Chunk]) -> int:
    return sum(max(len(chunk.text.split()), 1) for chunk in chunks if chunk.text)


def _seconds(stamp: object) -> float:
    if not (parts := _TIME.fullmatch(str(stamp))):
        return math.nan
    try:
        moment = datetime.fromisoformat(parts[1] + parts[3].replace("Z", "+00:00"))
    except ValueError:
        return math.nan
    return moment.timestamp() + float(parts[2] or 0)


_STATISTIC = re.compile(r"(total duration|(?:prompt )?eval (?:count|duration)): +(\d[\w.µμ]{0,40})")
# No line of JSON starts like this.
_STATISTICS_LINE = re.compile(r"(?<![^\r\n])[ \t]*eval duration: +\d")
_GO_UNITS = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "µs": 1e-6, "μs": 1e-6, "us": 1e-6, "ns": 1e-9}


def is_verbose_output(text: str) -> bool:
    return "eval duration:" in text and _STATISTICS_LINE.search(text) is not None


def from_verbose_output(text: str) -> Iterator[Request]:
    """What `ollama run --verbose` prints after each reply."""
    request = Request()
    for name, value in _STATISTIC.findall(text):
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
