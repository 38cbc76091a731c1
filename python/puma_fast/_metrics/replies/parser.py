"""Raw replies sorted into ok, parse failures and format failures."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Bools
from puma_fast._inputs.arrays import as_column, is_absent
from puma_fast._inputs.options import one_of
from puma_fast._kernels.threads import slices
from puma_fast._messages import InputTypeError, argument, row_at, show
from puma_fast._metrics.replies import extraction, formats
from puma_fast._metrics.replies.extraction import Span
from puma_fast._metrics.replies.shapes import field_names, shape_check
from puma_fast._types import ReplyFormat

OK, PARSE_FAILURE, FORMAT_FAILURE = "ok", "parse_failure", "format_failure"
NO_RESPONSE = "no response"
_BATCH = 512  # The copy of so many replies stays in the cache.

Outcome = tuple[str, str | None, Any]
"""The status, the reason for a failure, and the value if there is one."""


class _Format(NamedTuple):
    read: Callable[[str], Any]
    languages: tuple[str, ...]
    """What its code fences are labelled."""
    in_prose: Callable[[str], list[Span]]


_FORMATS: dict[ReplyFormat, _Format] = {
    "json": _Format(formats.read_json, ("json", "jsonc", "json5"), extraction.json_in_prose),
    "yaml": _Format(formats.read_yaml, ("yaml", "yml"), extraction.yaml_in_prose),
    "markdown": _Format(formats.read_markdown, ("markdown", "md"), extraction.tables_in_prose),
}


def as_responses(responses: Any) -> list[Any]:
    if type(responses) is list and responses:
        return responses
    texts: list[Any] = as_column(responses, "responses").tolist()
    return texts


def sure_values(responses: list[Any], sure: Bools) -> list[Any]:
    """The values of the responses that are `surely_ok`, with None for the others."""
    texts = [text if ok else "null" for text, ok in zip(responses, sure.tolist(), strict=True)]
    values = []
    for part in slices(len(texts), _BATCH):
        # As one array they cost a single call, and share the strings of their keys.
        values += json.loads(f"[{','.join(texts[part])}]")
    return values


class Parser:
    """Reads replies in one format, and checks their shape."""

    def __init__(self, format: Any, required: Any, schema: Any) -> None:
        self.format = one_of(format, "format", _FORMATS)
        if self.format == "yaml":
            formats.need("ruamel.yaml", 'format="yaml"')
        self._read, self._languages, self._in_prose = _FORMATS[self.format]
        self._required, self._schema = field_names(required), schema
        self._check = shape_check(self._required, schema, table=self.format == "markdown")

    def surely_ok(self, responses: list[Any]) -> Bools:
        """Most of the responses that are ok as they are, found without parsing them."""
        # An empty list of fields asks for an object, which the kernel cannot be told.
        if self.format != "json" or self._schema is not None or self._required == []:
            return np.zeros(len(responses), bool)
        batches = (responses[part] for part in slices(len(responses), _BATCH))
        return np.concatenate([formats.surely_json(b, self._required or ()) for b in batches])

    def strict(self, responses: list[Any], rows: Bools) -> Iterator[tuple[int, Outcome]]:
        """Each of these rows, with the outcome of its whole response as it is."""
        for row in np.flatnonzero(rows).tolist():
            if isinstance(response := responses[row], str):
                yield row, self._strict(response)
            elif is_absent(response):
                yield row, (PARSE_FAILURE, NO_RESPONSE, None)
            else:
                raise InputTypeError(
                    f"{argument('responses')} has the {type(response).__name__} {show(response)} "
                    f"at {row_at(row)}; pass each reply's raw text, or None for a failed call."
                )

    def _strict(self, text: str) -> Outcome:
        try:
            value = self._read(text)
        except ValueError as error:
            return PARSE_FAILURE, str(error) if text.strip() else "empty response", None
        fault = self._check(value)
        return FORMAT_FAILURE if fault else OK, fault, value

    def extracted(self, response: Any, strict: Outcome) -> Outcome:
        """The answer among think tags, code fences and prose, given the `strict` outcome."""
        # Prose is valid YAML, but a reply that is valid JSON has nothing around it.
        parsed = strict[0] == FORMAT_FAILURE and self.format != "yaml"
        if strict[0] == OK or parsed or not isinstance(response, str):
            return strict
        try:
            text = extraction.without_thinking(response.removeprefix("\ufeff"))
        except ValueError as error:
            return PARSE_FAILURE, str(error), None
        whole = strict if text == response else self._strict(text)
        if whole[0] == OK:
            return whole
        return self._from_blocks(text) or self._from_prose(text) or whole

    def _from_span(self, span: Span) -> Outcome:
        outcome = self._strict(span.text)
        # Only JSON shows by its own brackets that it is complete.
        if span.closed or (self.format == "json" and isinstance(outcome[2], dict | list)):
            return outcome
        return PARSE_FAILURE, "the answer is cut off, or a quote or bracket is open", None

    def _from_blocks(self, text: str) -> Outcome | None:
        """The first block decides, unless its shape is wrong. Later ones are often rambling."""
        blocks = list(extraction.code_blocks(text))
        spans = [span for language, span in blocks if language in self._languages] or [
            span for language, span in blocks if not language and self._in_prose(span.text)
        ]
        miss = None
        for outcome in map(self._from_span, spans):
            if outcome[0] != FORMAT_FAILURE:
                return outcome
            miss = miss or outcome
        return miss

    def _from_prose(self, text: str) -> Outcome | None:
        """The one answer that fits, else the nearest miss."""
        found: dict[str, Outcome] = {}
        for span in self._in_prose(text):
            outcome = self._from_span(span)
            if not span.closed:
                return outcome
            first = found.setdefault(outcome[0], outcome)
            if outcome[0] == OK and first[2] != outcome[2]:
                return PARSE_FAILURE, "the reply holds several different answers", None
        return found.get(OK) or found.get(FORMAT_FAILURE) or found.get(PARSE_FAILURE)
