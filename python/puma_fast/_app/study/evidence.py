"""The answer in a reply's prose, by one order of evidence: see `Prose._evidence`.

A pattern here is either bounded or consumes what it scans, so the time is linear in the reply.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from puma_fast._app.study.reply_values import Expected, bare, without_latex

ANSWER_NAMES = ("answer", "label", "prediction", "verdict", "estimate")
_LOOSER_NAMES = ("class", "classification", "category", "type", "choice", "option", "decision")
"""These may also name a detail, as in "Label: bug" with "Category: UI"."""
LONGEST = 200
"""The characters that are looked at for one answer."""

_CODE = re.compile(r"```[\s\S]*?(?:```|\Z)|`[^`\n]*`")
_JSON_START = re.compile(r"""(?:```\w*\s*)?(?:\[\s*)?\{\s*["']""")
_JSON_FIELD = re.compile(
    r"""(?:(["'])[\w -]{1,40}\1|(?<=\{) ?\w{1,40}) ?:\s*"""
    r"""(?:"(?:[^"\\\n]|\\.)*"?|'[^'\n]*'?|\[(?:[\s,\d]|"[^"\n]*"|'[^'\n]*')*|[^\s,{}]*)"""
)
_TEXT_COMMAND = re.compile(r"\\text[a-z]{0,4}\{([^{}]*)\}")
_END_TOKEN = re.compile(r"</s>|<\|\w{1,20}\|>")
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_HASHES = re.compile(r"(?<!#)####(?!#)([^\n]*)")
_FIELD = re.compile(r"^[ \t>#*\d.-]{0,9}([^\W\d][\w -]{0,40})\*?:([^\n]{1,200})", re.M)
_QUALIFIER = "final|correct|right|best|most|likely|appropriate|predicted|suggested|chosen|overall"

# Where an answer ends and its explanation starts.
_BREAK = re.compile(
    r"[.!,;–—]\s|[。，]|\s[(|–—✓✔✅-]|(?<=\))\s|(?<=\b[A-Z]):\s"
    r"|\s(?:because|since|is (?:the )?(?:correct|right|best|answer))\b"
)
_ALTERNATIVES = re.compile(r",\s|/|\b(?:or|and)\b", re.I)
_LEAD = re.compile(
    r"[:：]|\b(?:is|it['’]s|would be|choose|(?:classif|label)\w{0,4}(?: \w{1,20}){0,2} as)\b", re.I
)
# A clause with one of these words doubts what follows, or speaks of something beside the answer.
_ASIDE = re.compile(
    r"\b(?:(?<!no )doubt|whether|if|unless|not|\w+n['’]t|confidence|probability|certainty"
    r"|runner.up|second|next|closest|alternative|other|fallback|previous|wrong|incorrect|could"
    r"|rejected|excluded|discarded)\b",
    re.I,
)


class Evidence(IntEnum):
    """From the strongest."""

    MARKED = 1
    NAMED = 2
    ALONE = 3
    NAMED_IN_PASSING = 4
    IMPLIED = 5


class Found(NamedTuple):
    evidence: Evidence
    answers: list[str]
    """The different ones, of which a usable reply has one."""


class _Statement(NamedTuple):
    value: str
    is_field: bool
    """Whether it is written "Label: bug", and not "the label is bug"."""
    is_final: bool


def is_aside(name: str) -> bool:
    return _ASIDE.search(name.replace("_", " ")) is not None


def fields(text: str) -> Iterator[tuple[str, str]]:
    """The name and value of each line like "Priority: high"."""
    for name, value in _FIELD.findall(_plain(text)):
        if not is_aside(name):
            yield name.strip().casefold(), value


def _after_json(text: str) -> str:
    """What follows the JSON that a reply opens with. Broken JSON may run to the last brace."""
    if not _JSON_START.match(text):
        return text
    with suppress(ValueError, RecursionError):
        return text[json.JSONDecoder().raw_decode(text)[1] :]
    return text.rpartition("}")[2] if "}" in text else ""


def _plain(text: str) -> str:
    """Without emphasis and the fields of JSON: no part of broken JSON can be trusted."""
    text = _TEXT_COMMAND.sub(r"\1", "\n".join(text.splitlines()))
    return _JSON_FIELD.sub("⋯", _END_TOKEN.sub("\n", text)).replace("**", "").replace("__", "")


def _naming(names: Collection[str]) -> re.Pattern[str]:
    """Matches up to the value in "Label: bug" and "the correct label for this is bug"."""
    either = "|".join("[ _]".join(map(re.escape, re.split("[ _]", name))) for name in names)
    return re.compile(
        r"(?:\b(?:the|my|our|so|thus) |(?<![\w-])(?<!\w ))"
        rf"(?P<qualifiers>(?:(?:{_QUALIFIER})[ _]){{0,3}})(?:{either})"
        r"(?: (?:for|to|of)(?: \w{1,20}){1,4}?)?\*?"
        r"(?:(?P<colon> ?[:：=]| [–—-] )| (?:is|are|should be)\b:?)\s{0,20}",
        re.I,
    )


class Prose:
    """Reads the replies of one column. `names` are its own for the answer, such as "priority"."""

    usual_names: Sequence[str] = ANSWER_NAMES
    looser_names: Sequence[str] = _LOOSER_NAMES

    def __init__(self, expected: Expected, names: Collection[str], only_named: bool) -> None:
        self._expected, self._only_named = expected, only_named
        ranks = [names] if only_named else [names, self.usual_names, self.looser_names]
        self._namings = [_naming(rank) for rank in ranks if rank]
        tags = "|".join([*self.usual_names, *self.looser_names])
        self._tag = re.compile(rf"<((?:final_)?(?:{tags}))>([^<]*)</\1>", re.I)

    def read(self, text: str) -> Found | None:
        """The strongest evidence decides, right or wrong. Code counts only if nothing else does."""
        outside_code = _CODE.sub(lambda code: " " if _is_code(code[0]) else code[0], text)
        for part in dict.fromkeys([outside_code, text]):
            for evidence, answers in self._evidence(_plain(_after_json(part))):
                if distinct := {self._expected.identity(answer): answer for answer in answers}:
                    return Found(evidence, list(distinct.values()))
        return None

    def _evidence(self, text: str) -> Iterator[tuple[Evidence, Iterable[str]]]:
        """The order of evidence."""
        ranks = [list(_statements(naming, text)) for naming in self._namings]
        if self._only_named:
            yield Evidence.NAMED, self._named(ranks[0])
            return
        statements = [statement for rank in ranks for statement in rank]
        yield Evidence.MARKED, self._named(one for one in statements if one.is_final)
        yield Evidence.MARKED, self._marked(text)
        for rank in ranks:
            yield Evidence.NAMED, self._named(rank)
        lines = [line for line in dict.fromkeys(text.split("\n")) if line.strip()]
        yield Evidence.ALONE, self._expected_among(line for line in lines if len(line) <= LONGEST)
        # "The label is blurred" may be no answer at all, so it comes this late.
        words = (word for one in statements for word in self._unexpected(one.value))
        yield Evidence.NAMED_IN_PASSING, words
        if not (any(one.is_field for one in statements) or self._has_rival(text, lines)):
            yield Evidence.IMPLIED, [*self._opening(lines), *self._endings(lines)]

    def _named(self, statements: Iterable[_Statement]) -> Iterator[str]:
        for value, is_field, _ in dict.fromkeys(statements):
            yield from self.in_value(value) or (self._unexpected(value) if is_field else [])

    def _marked(self, text: str) -> Iterator[str]:
        values = [tag[2] for tag in self._tag.finditer(text)]
        values += [_in_braces(text, box.end()) for box in _BOX.finditer(text)]
        end = len(text.rstrip())
        for hashes in _HASHES.finditer(text):  # or else they start a heading
            value = hashes[1][:LONGEST]
            if hashes.end() >= end or (self._expected.numbers and self._expected.find(value)):
                values.append(value)
        for value in dict.fromkeys(value.strip()[:LONGEST] for value in values):
            yield from self.in_value(value) or filter(None, [bare(value)])

    def in_value(self, value: str) -> list[str]:
        """The expected answer that a stated value opens with; or two, as in "A or B"."""
        if answer := self._expected.find(value, units=True):
            return [answer]
        value = without_latex(value) + " "
        ends = [*(gap.start() for gap in islice(_BREAK.finditer(value), 4)), len(value)]
        heads = [*(value[:end] for end in reversed(ends)), re.split(": | as ", value)[0]]
        answer = next(filter(None, (self._expected.find(h, units=True) for h in heads)), None)
        choices = [part for part in _ALTERNATIVES.split(value.partition(". ")[0]) if bare(part)]
        pair = list(self._expected_among(choices[:2]))
        if len(pair) == 2 and answer in (None, pair[0]):
            return pair
        return [answer] if answer else list(self._endings([value[: ends[0]]]))

    def _unexpected(self, value: str) -> list[str]:
        """A value that is short enough to be an answer, though it is no class or number."""
        head = bare(_BREAK.split(without_latex(value) + " ", maxsplit=1)[0])
        words = head.removeprefix("a ").removeprefix("an ").split()
        short = 0 < len(words) <= self._expected.most_words and not head.endswith(":")
        return [" ".join(words)] if short and any(map(str.isalnum, head)) else []

    def _expected_among(self, texts: Iterable[str]) -> Iterator[str]:
        return filter(None, map(self._expected.find, texts))

    def _has_rival(self, text: str, lines: list[str]) -> bool:
        """Whether a word that is no class stands where an answer would: "Severity: blocker"."""
        if self._expected.numbers:
            return False
        values = [value for name, value in fields(text) if not self._expected.find(name)]
        words = map(bare, values + _unpunctuated(lines[:1]))
        return any(word.isalpha() and not self._expected.find(word) for word in words)

    def _opening(self, lines: list[str]) -> list[str]:
        """As in "B) Paris" and "Yes, it does", unless the lines go through the choices."""
        heads = [_BREAK.split(line[:LONGEST].strip(), maxsplit=1)[0] for line in lines]
        if not heads or bare(heads[0]).isdecimal() or not self._expected.find(heads[0]):
            return []
        listed = set(map(self._expected.identity, self._expected_among(heads)))
        return self.in_value(lines[0][:LONGEST]) if len(listed) == 1 else []

    def _endings(self, lines: list[str]) -> Iterator[str]:
        """As in "It is a bug." A mere mention is none: "It is not a bug"."""
        for line in lines:
            tail = line[-LONGEST:]
            for lead in _LEAD.finditer(tail):
                answer = self._expected.find(tail[lead.end() :])
                if answer and not _is_set_aside(tail, lead.start()):
                    yield answer
                    break


def _is_code(span: str) -> bool:
    """A word in backticks is only emphasised."""
    return span.startswith("```") or any(mark in span for mark in "{:=")


def _unpunctuated(lines: list[str]) -> list[str]:
    """Without greetings and headings."""
    return [line for line in lines if len(line) <= LONGEST and not set(line) & set("#!.")]


def _statements(naming: re.Pattern[str], text: str) -> Iterator[_Statement]:
    for name in naming.finditer(text):
        if not _is_set_aside(text, name.start()):
            value = text[name.end() : name.end() + LONGEST].partition("\n")[0]
            yield _Statement(value, bool(name["colon"]), "final" in name["qualifiers"].lower())


def _is_set_aside(text: str, start: int) -> bool:
    """Whether the clause that leads up to here is an aside."""
    return is_aside(
        re.split(r"[,.;:!?\n]|\b(?:so|but|and|which)\b", text[max(0, start - 80) : start])[-1]
    )


def _in_braces(text: str, start: int) -> str:
    """Up to the brace that closes the one before `start`. Nothing, if it is cut off."""
    depth = 1
    for brace in re.finditer(r"[{}]", text[start : start + LONGEST]):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return text[start : start + brace.start()]
    return ""
