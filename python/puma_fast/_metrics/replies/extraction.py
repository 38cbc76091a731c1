"""Where in a chatty reply an answer may stand. Every search here takes linear time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from puma_fast._messages import InputError
from puma_fast._metrics.replies.formats import JSON_STRING, is_table_rule


class Span(NamedTuple):
    text: str
    closed: bool = True
    """False if the reply ends before the fence or bracket does."""


# A tag between quotes on one line is data.
_THINK = re.compile(
    r'(?<!\\)"[^"\\\n]*(?:\\.[^"\\\n]*)*"|<(/?)(think|thinking|thought|reasoning)>', re.IGNORECASE
)
_FENCE = re.compile(r"(`{3,}|~{3,}(?!~))([^`]*)")
# A bracket that starts data, well-formed or not, unlike those of "{name}" or "[see below]".
_OPENING = re.compile(
    r"""\{\s*(?:["'“{}\[/#]|[\w-]+\s*:|\Z)|\[\s*(?:["'“{\[\]\d-]|true|false|null|\Z)"""
)
_BRACKET = re.compile(JSON_STRING + r"|([\[{])|([\]}])")
# What follows a bracket that seemed to close a value only because a quote was not escaped.
_MORE = re.compile(r'"|\s*,\s*"[^"\n]*"\s*:')
_CITATION = re.compile(r"[\[{][\d\s,]*[\]}]")
_YAML_START = re.compile(r"[\w-]+:\s*$|- |[^\s:][^:]*:[ \t]+\S")


def without_thinking(text: str) -> str:
    """The reply less its think blocks. A chat template may have opened the first one."""
    kept: list[str] = []
    start = position = 0
    while tag := _THINK.search(text, position):
        position = tag.end()
        if tag[1]:
            kept, start = [], position
        elif tag[2]:
            closing = re.compile(f"</{tag[2]}>", re.IGNORECASE).search(text, position)
            if closing is None:
                raise InputError(f"the reply is cut off inside {tag[0]}")
            kept.append(text[start : tag.start()])
            start = position = closing.end()
    return "\n".join([*kept, text[start:]])


def code_blocks(text: str) -> Iterator[tuple[str, Span]]:
    """Each fenced block, with its language. A fence set further in is part of the block."""
    opening, language, indent = "", "", 0
    block: list[str] = []
    for line in text.split("\n"):
        bare, own_indent = line.strip(), len(line) - len(line.lstrip())
        fence = _FENCE.fullmatch(bare)
        if not opening:
            if fence:
                opening, language, indent, block = fence[1], fence[2].strip(), own_indent, []
        elif bare.endswith(opening) and bare.removesuffix(opening).endswith(("}", "]")):
            yield language.lower(), Span("\n".join([*block, line.rstrip().removesuffix(opening)]))
            opening = ""
        elif fence and fence[1].startswith(opening) and not fence[2] and own_indent <= indent:
            yield language.lower(), Span("\n".join([*block, ""]))
            opening = ""
        else:
            block.append(line)
    if opening and "".join(block).strip():
        yield language.lower(), Span("\n".join(block), closed=False)


def _outermost(text: str) -> Iterator[tuple[int, Span]]:
    """Bracketed data and where it starts. A part of a broken value is never offered alone."""
    end = 0
    while opening := _OPENING.search(text, end):
        start, depth, end = opening.start(), 0, len(text)
        for token in _BRACKET.finditer(text, start):
            depth += bool(token[1]) - bool(token[2])
            if depth == 0:
                end = token.end()
                break
        if _MORE.match(text, end) and text[start - 1 : start] != '"':
            depth, end = 1, len(text)
        yield start, Span(text[start:end], closed=depth == 0)


def json_in_prose(text: str) -> list[Span]:
    """The objects and arrays of objects; failing those, the other arrays."""
    objects: list[Span] = []
    arrays: list[Span] = []
    for start, span in _outermost(text):
        before = text[max(0, start - 80) : start].rstrip(" \t`*")
        if before[-1:] in ":\n" or not _CITATION.fullmatch(span.text):
            (objects if "{" in span.text else arrays).append(span)
    return objects or arrays


def yaml_in_prose(text: str) -> list[Span]:
    """From the first line with a key or a dash to the end of the last paragraph with one."""
    lines = text.split("\n")
    starts = [number for number, line in enumerate(lines) if _YAML_START.match(line)]
    if not starts:
        return []
    end = starts[-1] + 1
    while end < len(lines) and (
        lines[end - 1].strip() or not lines[end].strip() or lines[end][0] in " \t"
    ):
        end += 1
    return [Span("\n".join(lines[starts[0] : end]))]


def tables_in_prose(text: str) -> list[Span]:
    """Each run of lines with pipes, from the header over its row of dashes."""
    tables: list[list[str]] = []
    previous, inside = "", False
    for line in text.split("\n"):
        if inside and "|" in line:
            tables[-1].append(line)
        elif inside := is_table_rule(line):
            tables.append([previous, line])
        previous = line
    return [Span("\n".join(table)) for table in tables]
