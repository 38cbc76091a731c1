"""What calamine does not tell of an xlsx or ods sheet, from its XML and before it is loaded."""

from __future__ import annotations

import io
import posixpath
import string
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from xml.etree.ElementTree import fromstring
from xml.parsers import expat

from puma_fast.io._limits import Budget, check_held

Cell = tuple[int, int]
"""A row and a column, from 0."""

_REMEDY = "save the sheet as CSV"


@dataclass
class Survey:
    """Of one sheet."""

    cells: int = 0
    """How many have a value. A cell that is stored once for many places counts once."""
    lowest: Cell = (0, 0)
    rightmost: Cell = (0, 0)
    errors: list[Cell] = field(default_factory=list)
    unsaved: list[Cell] = field(default_factory=list)
    """Formulas without a value."""
    zeros: list[Cell] = field(default_factory=list)
    """Formulas whose 0 may only stand in for a value."""
    merged: list[tuple[Cell, Cell]] = field(default_factory=list)

    def add(self, row: int, column: int) -> None:
        self.cells += 1
        if row > self.lowest[0]:
            self.lowest = row, column
        if column > self.rightmost[1]:
            self.rightmost = row, column


def address(cell: Cell) -> str:
    letters, column = "", cell[1] + 1
    while column:
        column, letter = divmod(column - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{cell[0] + 1}"


def survey_sheets(content: bytes, name: str, is_wanted: Callable[[str], bool]) -> dict[str, Survey]:
    """Of each sheet that calamine will load, which for ods is all. First the archive is checked."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    budget = Budget(name, _REMEDY, lambda: len(content))
    for member in archive.infolist():
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile("it is not packed by Deflate")
        budget.spend(member.file_size)
        check_held(budget.spent, name, _REMEDY)
    # calamine does not stop at the size that a member states. zipfile does, and checks the sum.
    if damaged := archive.testzip():
        raise zipfile.BadZipFile(f"{damaged} is damaged")
    members = {member.replace("\\", "/").lower(): member for member in archive.namelist()}
    if "content.xml" in members:
        return _Ods(archive, members["content.xml"]).sheets
    if "xl/workbook.xml" not in members:
        return {}
    book = fromstring(archive.read(members["xl/workbook.xml"]))
    links = fromstring(archive.read(members["xl/_rels/workbook.xml.rels"]))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    # XlsxWriter saves 0 for every formula, and asks the spreadsheet to work them out.
    is_stale = any(c.get("fullCalcOnLoad") in ("1", "true") for c in book.iterfind("{*}calcPr"))
    sheets = {}
    for sheet in book.iterfind(".//{*}sheet"):
        if not is_wanted(title := sheet.get("name", "")):
            continue
        target = targets[next((v for key, v in sheet.items() if key.endswith("}id")), None)]
        path = posixpath.normpath(target if target.startswith(("/", "xl/")) else f"xl/{target}")
        sheets[title] = _Xlsx(archive, members[path.lstrip("/").lower()], is_stale).survey
    return sheets


class _Walk:
    """One pass over the XML, which is never held."""

    def walk(self, archive: zipfile.ZipFile, member: str) -> None:
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler = self.start
        with archive.open(member) as stream:
            while block := stream.read(1 << 24):
                self.parser.Parse(block)

    def start(self, tag: str, given: dict[str, str]) -> None: ...


def _local(tag: str) -> str:
    return tag.rpartition(":")[2]


@lru_cache(1024)
def _column(letters: str) -> int:
    return sum((ord(c) - ord("@")) * 26**k for k, c in enumerate(letters.upper()[:-9:-1])) - 1


def _cell(text: str) -> Cell:
    letters = text.rstrip(string.digits)
    return int(text[len(letters) :]) - 1, _column(letters)


class _Xlsx(_Walk):
    def __init__(self, archive: zipfile.ZipFile, member: str, is_stale: bool) -> None:
        self._is_stale, self.survey = is_stale, Survey()
        self._row, self._at, self._type = -1, (0, -1), ""
        self._value: str | None = None
        self.walk(archive, member)

    def start(self, tag: str, given: dict[str, str]) -> None:
        tag = _local(tag) if ":" in tag else tag
        if tag == "c":
            self._at = _cell(given["r"]) if "r" in given else (self._row, self._at[1] + 1)
            self._type, self._value = given.get("t", ""), None
            if self._type == "e":
                self.survey.errors.append(self._at)
        elif tag in ("v", "is"):
            self._value = ""
            self.survey.add(*self._at)
        elif tag == "f" and self._type != "e":
            # Only formulas are followed to their end, which halves the time.
            self.parser.CharacterDataHandler = self._in_formula
            self.parser.EndElementHandler = self._end_formula
        elif tag == "row":
            self._row = int(given["r"]) - 1 if "r" in given else self._row + 1
            self._at = self._row, -1
        elif tag == "mergeCell":
            corners = given.get("ref", "").split(":")
            self.survey.merged.append((_cell(corners[0]), _cell(corners[-1])))

    def _in_formula(self, text: str) -> None:
        if self._value == "":
            self._value = text.strip()

    def _end_formula(self, tag: str) -> None:
        if _local(tag) == "c":
            self.parser.CharacterDataHandler = self.parser.EndElementHandler = None
            if self._value is None or not (self._value or self._type in ("str", "inlineStr")):
                self.survey.unsaved.append(self._at)
            elif self._is_stale and self._value == "0":
                self.survey.zeros.append(self._at)


class _Ods(_Walk):
    def __init__(self, archive: zipfile.ZipFile, member: str) -> None:
        self.sheets: dict[str, Survey] = {}
        self._survey, self._rows, self._column = Survey(), range(0), 0
        self.walk(archive, member)

    def start(self, tag: str, given: dict[str, str]) -> None:
        def count(name: str) -> int:
            return max(int(given.get(f"table:number-{name}", 1)), 1)

        if (tag := _local(tag)) == "table":
            self._survey = self.sheets.setdefault(given.get("table:name", ""), Survey())
            self._rows = range(0)
        elif tag == "table-row":
            self._rows = range(self._rows.stop, self._rows.stop + count("rows-repeated"))
            self._column = 0
        elif tag in ("table-cell", "covered-table-cell"):
            row, column = at = self._rows.start, self._column
            self._column += count("columns-repeated")
            if any(key.startswith("office:") and "value" in key for key in given):
                self._survey.add(self._rows.stop - 1, self._column - 1)
            elif "table:formula" in given:
                self._survey.add(self._rows.stop - 1, self._column - 1)
                self._survey.unsaved.append(at)
            if given.get("calcext:value-type") == "error":
                self._survey.errors.append(at)
            last = row + count("rows-spanned") - 1, column + count("columns-spanned") - 1
            if last != at:
                self._survey.merged.append((at, last))
