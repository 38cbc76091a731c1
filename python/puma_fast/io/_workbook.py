"""Workbooks: xlsx, xls and ods."""

from __future__ import annotations

import io
import zlib
from collections.abc import Sequence
from typing import Any

from puma_fast._messages import InputError, counted, show, show_some
from puma_fast.io._files import File
from puma_fast.io._grid import Columns, choose_table, filled, find_name, folded, read_grid
from puma_fast.io._limits import LimitError
from puma_fast.io._sheet_xml import Cell, Survey, address, survey_sheets

# calamine takes 32 bytes for every place up to the last cell, and a failure to get them aborts.
ALWAYS_PLACES = 1 << 21
PLACES_PER_CELL = 50

Rows = list[list[Any]]


def read_workbook(
    file: File, wanted: Sequence[str] | None, table: str | None, notes: list[str]
) -> tuple[Columns, str]:
    """The wanted columns, and the sheet's name for messages."""
    sheets = _sheets(file, table)
    used = [name for name, (rows, _) in sheets.items() if any(map(filled, rows))]
    if len(used) > 1 and wanted:
        fitting = [name for name in used if _has(sheets[name][0], wanted)]
        if len(fitting) == 1:
            used = fitting
            notes.append(f"Read the sheet {show(used[0])}, the only one with these columns.")
    sheet = choose_table(None, used, file.name, "sheet")
    source, (rows, survey) = f"{file.name}, sheet {show(sheet)}", sheets[sheet]
    margin = min(min(places) for row in rows if (places := filled(row)))
    cells = ([_cell(cell) for cell in row[margin:]] for row in rows)
    found = read_grid(enumerate(cells, 1), wanted, source, notes)
    notes += _notes(survey, {line - 1 for line in found.places})
    return found, source


def _sheets(file: File, table: str | None) -> dict[str, tuple[Rows, Survey]]:
    """The one that is named, or all."""
    from xml.parsers.expat import ExpatError
    from zipfile import BadZipFile

    from python_calamine import CalamineError, CalamineWorkbook

    def is_wanted(name: str) -> bool:
        return table is None or folded(name) == folded(str(table))

    content, sheets = file.read(), {}
    # ElementTree's error is a SyntaxError, and zipfile's for a password a RuntimeError.
    damage = BadZipFile, zlib.error, EOFError, RuntimeError, ExpatError, SyntaxError, LookupError
    try:
        surveys = survey_sheets(content, file.name, is_wanted) if content[:2] == b"PK" else {}
        _check_extent(surveys, file.name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names
        for name in names if table is None else [find_name(table, names, file.name, "sheet")]:
            sheet = book.get_sheet_by_name(name)
            if name not in surveys:  # a binary format
                end, merged = sheet.end or (0, 0), sheet.merged_cell_ranges or []
                surveys[name] = Survey(len(content) // 10, end, end, merged=merged)
                _check_extent(surveys, file.name)
            rows = sheet.to_python(skip_empty_area=False)
            sheets[name] = _unmerged(rows, surveys[name].merged), surveys[name]
    except InputError:
        raise
    except (CalamineError, ValueError, *damage) as error:
        raise InputError(
            f"{file.name} cannot be read as a workbook ({error}). If it is an archive, unpack it; "
            "if it has a password, save it without."
        ) from None
    return sheets


def _check_extent(surveys: dict[str, Survey], source: str) -> None:
    places = {name: (s.lowest[0] + 1) * (s.rightmost[1] + 1) for name, s in surveys.items()}
    most = ALWAYS_PLACES + PLACES_PER_CELL * sum(survey.cells for survey in surveys.values())
    if sum(places.values()) > most:
        name = max(places, key=places.__getitem__)
        far = dict.fromkeys(map(address, (surveys[name].lowest, surveys[name].rightmost)))
        raise LimitError(
            f"{source}, sheet {show(name)} reaches to {' and '.join(far)}, but is nearly empty. "
            f"The limit for this workbook is {most:,} cells, filled or not; delete the rows and "
            "columns beyond the table, or save it as CSV."
        )


def _unmerged(rows: Rows, merged: list[tuple[Cell, Cell]]) -> Rows:
    """Each row of a merged range gets its value, in the range's first column.

    Across columns, a title would become a header, and a remark a truth with its prediction.
    """
    reached = -1, -1
    for (top, left), (bottom, _) in sorted(merged, key=lambda corners: corners[0][::-1]):
        if (left, top) > reached and 0 <= top < len(rows) and 0 <= left < len(rows[top]):
            reached = left, bottom
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left] if filled(row) else ""
    return rows


def _notes(survey: Survey, data_rows: set[int]) -> list[str]:
    down = [first for first, last in survey.merged if last[0] > first[0] and first[0] in data_rows]
    across = [a for a, b in survey.merged if b[1] > a[1] and a[0] in data_rows]
    recalculate = "Open the workbook in a spreadsheet program and save it."
    kinds = [
        (survey.errors, "cell", "Read {} with an error such as #DIV/0! as empty: {}."),
        (survey.unsaved, "formula", "Read {} with no saved value as empty: {}. " + recalculate),
        (survey.zeros, "formula", "Read {} as 0, which may be a placeholder: {}. " + recalculate),
        (down, "merged cell", "Repeated the value of {} in each row: {}."),
        (across, "cell", "Read {} merged across columns in the first, the rest as empty: {}."),
    ]
    return [
        text.format(counted(len(cells), noun), show_some(list(map(address, cells))))
        for cells, noun, text in kinds
        if cells
    ]


def _has(rows: Rows, wanted: Sequence[str]) -> bool:
    try:
        read_grid(enumerate(rows[:40], 1), wanted, "", [])
    except ValueError:
        return False
    return True


def _cell(cell: Any) -> Any:
    """A workbook has no integers, but the label or id 7 is not to become 7.0."""
    return (
        int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
    )
