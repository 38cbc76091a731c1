"""CodeCarbon's emissions.csv, of any version."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from puma_fast._messages import InputError, counted, warn
from puma_fast._results.base import Result
from puma_fast._types import PathLike
from puma_fast.io._delimited import sniff, unfenced
from puma_fast.io._files import File, find_files
from puma_fast.io._grid import Columns, find_name, read_grid
from puma_fast.io._numbers import parse_numbers
from puma_fast.io._starts import Stamp, first_lines

_NEEDED = ("emissions", "energy_consumed", "duration")
_PARTS = ("cpu_energy", "gpu_energy", "ram_energy")


@dataclass(frozen=True)
class Run(Result):
    """The totals of one tracked run, or of one task.

    Attributes
    ----------
    run_id
        CodeCarbon's id of the run, if the file has one.
    project
        The name of its project, if the file has one.
    task
        The name of the task, in a file of tasks.
    co2eq_kg
        The emissions, in kg of CO2 equivalent.
    energy_kwh
        The energy, in kWh.
    duration_s
        The time, in seconds.
    pue
        The facility's overhead, if it was logged. It is already part of the energy and the
        emissions.
    """

    run_id: str | None
    project: str | None
    task: str | None
    co2eq_kg: float
    energy_kwh: float
    duration_s: float
    pue: float | None


@dataclass(frozen=True)
class Emissions(Result):
    """The totals of all runs, as `read_codecarbon` returns them.

    Attributes
    ----------
    co2eq_kg
        The emissions, in kg of CO2 equivalent.
    energy_kwh
        The energy, in kWh.
    duration_s
        The time, in seconds.
    runs
        Each run's own totals.
    notes
        Sentences on what was skipped or guessed.
    """

    co2eq_kg: float
    energy_kwh: float
    duration_s: float
    runs: tuple[Run, ...]
    notes: tuple[str, ...]


class _Reading(NamedTuple):
    run: Run
    key: object
    """The same for all rows of one run."""


def read_codecarbon(path: PathLike, *, project: str | None = None) -> Emissions:
    """Total the emissions and the energy in CodeCarbon's `emissions.csv`.

    A run's rows are running totals, so only its last counts. PUE is already included.
    Whatever is skipped or guessed also gives a warning.

    Parameters
    ----------
    path
        A file, a pattern such as `"emissions*.csv"`, or `"-"` for standard input.
    project
        Count only the runs with this `project_name`. By default all count.

    Returns
    -------
    Emissions
        The total `co2eq_kg`, `energy_kwh` and `duration_s`, and the same for each of its `runs`.

    Examples
    --------
    >>> from pathlib import Path
    >>> rows = ["run_id,duration,emissions,energy_consumed", "a,60,0.5,2", "b,30,0.25,1"]
    >>> _ = Path("emissions.csv").write_text("\\n".join(rows))
    >>> pf.io.read_codecarbon("emissions.csv").co2eq_kg
    0.75
    """
    notes: list[str] = []
    readings = [reading for file in find_files(path) for reading in _readings(file, notes)]
    if not readings:
        raise InputError(f"{path} has no row with emissions and energy.")
    if len({reading.run.task is None for reading in readings}) > 1:
        raise InputError(
            f"{path} takes in both task files and main files, which hold the same energy twice; "
            "read one kind."
        )
    if project is not None:
        projects = list(dict.fromkeys(r.run.project for r in readings if r.run.project))
        project = find_name(project, projects, str(path), "project")
        readings = [reading for reading in readings if reading.run.project == project]
    runs = _runs(readings)
    for note in notes:
        warn(note)
    if earlier := len(readings) - len(runs):
        notes.append(f"Left out {counted(earlier, 'earlier running total')}.")
    return Emissions(
        math.fsum(run.co2eq_kg for run in runs),
        math.fsum(run.energy_kwh for run in runs),
        math.fsum(run.duration_s for run in runs),
        tuple(runs),
        tuple(notes),
    )


def _runs(readings: list[_Reading]) -> list[Run]:
    runs: dict[object, Run] = {}
    for run, key in readings:
        # The largest total is the last, also after a spreadsheet has sorted the rows.
        if key not in runs or run.energy_kwh >= runs[key].energy_kwh:
            runs[key] = run
    return list(runs.values())


def _readings(file: File, notes: list[str]) -> list[_Reading]:
    dialect, text = sniff(unfenced(file.text(notes)), _NEEDED, notes)
    grid = read_grid(dialect.rows(text, file.name), None, file.name, notes)
    cells = {
        re.sub(r"[\s-]+", "_", name.lower()): [cell.strip() or None for cell in grid.values[name]]
        for name in grid.names
    }
    for name in _NEEDED:
        find_name(name, list(cells), file.name)
    short = set(grid.short)
    if "pue" in cells:  # in a short row, the cell under it is another column's
        pairs = zip(cells["pue"], grid.places, strict=True)
        cells["pue"] = [None if line in short else cell for cell, line in pairs]
    decimal = dialect.decimal(text)
    columns: dict[str, list[Any]] = dict(cells)
    for name in (*_NEEDED, *_PARTS, "pue"):
        if name in cells:
            columns[name] = _amounts(cells[name], name, grid, file, decimal)
    unmeasured, runs, stamps = [], {}, []
    for index, line in enumerate(grid.places):
        row = {name: column[index] for name, column in columns.items()}
        if line in short and not _is_in_place(row):
            raise InputError(
                f"{file.name}, line {line}: the row has fewer cells than the header, and its "
                "energy does not add up. It is cut off, or CodeCarbon 3.2.9 or 3.3.0 left out "
                "its empty cells; restore them or remove the row."
            )
        if row["duration"] is None:
            row["duration"] = math.nan
        if row["emissions"] is None or row["energy_consumed"] is None:
            unmeasured.append(line)
            continue
        task = (row["task_name"] or "") if "task_name" in row else None
        co2eq, energy, duration = (row[name] for name in _NEEDED)
        run_id, project = row.get("run_id"), row.get("project_name")
        runs[line] = Run(run_id, project, task, co2eq, energy, duration, row.get("pue"))
        if run_id is None and task is None:
            stamps.append(Stamp(line, project, row.get("timestamp") or "", duration))
    if unmeasured:
        notes.append(
            f"Skipped {counted(len(unmeasured), 'row')} of {file.name} without emissions or "
            f"energy, the first on line {unmeasured[0]}; the totals may be too low."
        )
    first = _first_lines(stamps, cells, file, notes)
    return [
        _Reading(run, (run.task is None and run.run_id) or (file.name, first.get(line, line)))
        for line, run in runs.items()
    ]


def _first_lines(
    stamps: list[Stamp], cells: dict[str, list[str | None]], file: File, notes: list[str]
) -> dict[int, int]:
    """For each row without a run_id, the first line of its run."""
    try:
        first = first_lines(stamps, filter(None, cells.get("timestamp", ())))
    except InputError as error:
        if "run_id" in cells:
            raise InputError(
                f"{file.name}, {error} Without a run_id, that alone tells a running total from a "
                "new run. Fill in the run_id, or use the file as CodeCarbon wrote it."
            ) from None
        # Version 1 had neither that column nor running totals.
        if "timestamp" in cells:
            notes.append(f"{file.name}, {error} With no run_id, each row was taken as a run.")
        return {}
    if len(set(first.values())) < len(first) or (stamps and "run_id" in cells):
        notes.append(
            f"Found {counted(len(stamps), 'row')} without a run_id; those that started at the "
            "same time were taken as one run."
        )
    return first


def _amounts(
    cells: list[str | None], name: str, grid: Columns, file: File, decimal: str | None
) -> list[float | None]:
    def where(row: int) -> str:
        return f"{file.name}, line {grid.places[row]}, column {name!r}"

    values = parse_numbers(cells, where, decimal, strict=False)
    if name in _NEEDED:  # text in a short row has a better message of its own
        short = set(grid.short)
        whole = [None if line in short else c for c, line in zip(cells, grid.places, strict=True)]
        parse_numbers(whole, where, decimal if decimal in (".", ",") else ".")
    for row, value in enumerate(values):
        if name in _NEEDED and value is not None and not 0 <= value < 1e300:
            fault = "negative" if value < 0 else "too large to add up"
            raise InputError(f"{where(row)}: {value:g} is {fault}; correct or remove the row.")
    return values


def _is_in_place(row: dict[str, Any]) -> bool:
    """Whether a short row lost only cells after its energy."""
    total, parts = row["energy_consumed"], [row[name] for name in _PARTS if name in row]
    return None not in (total, *parts) and math.isclose(sum(parts), total, rel_tol=1e-3)
