"""Raw replies sorted into ok, parse failures and format failures."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from puma_fast._base import show
from puma_fast._inputs import extraction, formats
from puma_fast._inputs.arrays import as_column, is_absent
from puma_fast._inputs.extraction import Span
from puma_fast._inputs.options import one_of
from puma_fast._inputs.shapes import is_structure, shape_check

OK, PARSE_FAILURE, FORMAT_FAILURE = "ok", "parse_failure", "format_failure"
NO_RESPONSE = "no response"

Outcome = tuple[str, str | None, Any]
"""The status, the reason for a failure, and the value if there is one."""


class _Format(NamedTuple):
    read: Callable[[str], Any]
    languages: tuple[str, ...]
    """What its code fences are labelled."""
    in_prose: Callable[[str], list[Span]]


_FORMATS = {
    "json": _Format(formats.read_json, ("json", "jsonc", "json5"), extraction.json_in_prose),
    "yaml": _Format(formats.read_yaml, ("yaml", "yml"), extraction.yaml_in_prose),
    "markdown": _Format(formats.read_markdown, ("markdown", "md"), extraction.tables_in_prose),
}


def as_responses(responses: Any) -> list[Any]:
    if type(responses) is list and responses:
        return responses
    texts: list[Any] = as_column(responses, "responses").tolist()
    return texts


class Parser:
    """Reads replies in one format, and checks their shape."""

    def __init__(self, format: Any, required: Any, schema: Any) -> None:
        self.format = one_of(format, "format", _FORMATS)
        if self.format == "yaml":
            formats.need("ruamel.yaml", 'format="yaml"')
        self._read, self._languages, self._in_prose = _FORMATS[self.format]
        self._check = shape_check(required, schema, table=self.format == "markdown")

    def strict(self, responses: Iterable[Any]) -> Iterator[Outcome]:
        """Each whole response, as it is. One loop, since a call costs a tenth of a short parse."""
        read, check, any_object = self._read, self._check, self._check is is_structure
        for row, response in enumerate(responses):
            if not isinstance(response, str):
                if not is_absent(response):
                    raise TypeError(
                        f"responses has the {type(response).__name__} {show(response)} at row "
                        f"{row}; pass each reply's raw text, or None for a failed call."
                    )
                yield PARSE_FAILURE, NO_RESPONSE, None
                continue
            try:
                value = read(response)
            except ValueError as error:
                yield PARSE_FAILURE, str(error) if response.strip() else "empty response", None
                continue
            fault = None if any_object and type(value) is dict else check(value)
            yield FORMAT_FAILURE if fault else OK, fault, value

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
        whole = strict if text == response else next(self.strict([text]))
        if whole[0] == OK:
            return whole
        return self._from_blocks(text) or self._from_prose(text) or whole

    def _from_span(self, span: Span) -> Outcome:
        outcome = next(self.strict([span.text]))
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
