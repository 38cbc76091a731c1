"""Carbon and energy, given to the systems that they were measured for."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from puma_fast._app.study.labels import folded
from puma_fast._app.study.puma.database import some
from puma_fast._app.study.study import Entry, Study
from puma_fast._results.base import Result
from puma_fast.io._codecarbon import read_codecarbon
from puma_fast.io._table import open_table


@dataclass(frozen=True)
class Emission(Result):
    """One measurement is never split, so it may cover several systems."""

    covers: str
    co2eq_kg: float
    energy_kwh: float
    calls: int | None
    """The calls that were measured. None if the input does not tell."""


_Measured = tuple[str, float, float]
"""What it covers, its CO2 and its energy."""


def _summed(parts: list[_Measured], calls: dict[str, int]) -> list[Emission]:
    return [
        Emission(
            covers,
            sum(co2 for whose, co2, _ in parts if whose == covers),
            sum(energy for whose, _, energy in parts if whose == covers),
            calls.get(covers),
        )
        for covers in sorted({covers for covers, _, _ in parts})
    ]


def of_puma_runs(path: str, predictions: pl.DataFrame, dataset: str) -> list[Emission]:
    """Of the runs on one data set. A run's measurement includes its perturbed inputs."""
    source = open_table(path, ["run_id", "co2_kg", "kwh"], "emissions")
    of_set = predictions.filter(pl.col("dataset") == dataset)["run_id"]
    source = some(source, pl.col("run_id").cast(pl.String).is_in(of_set.implode()))
    amounts = (source.numbers(name).fill_null(float("nan")) for name in ("co2_kg", "kwh"))
    runs = predictions.partition_by("run_id", as_dict=True)
    parts, sizes = [], {}
    for run, co2, energy in zip(source.frame["run_id"].cast(pl.String), *amounts, strict=True):
        rows = runs[run,]
        names = rows["dataset"].drop_nulls().unique().sort().to_list()
        covers = " + ".join(rows["system"].unique().sort())
        covers += f" (on {' and '.join(names)} together)" if len(names) > 1 else ""
        parts.append((covers, co2, energy))
        sizes[run] = covers, len(rows)
    calls: dict[str, int] = {}
    for covers, size in sizes.values():
        calls[covers] = calls.get(covers, 0) + size
    return _summed(parts, calls)


def of_codecarbon(path: str, study: Study) -> list[Emission]:
    """A run belongs to the system that has its project's name, or its id in the column of runs."""
    # For each name, the rows of each system that it stands for.
    owners: dict[str, dict[str, pl.Series]] = {}
    for system, rows in study.answers.items():
        rows = rows.with_row_index("call").filter(~pl.col("absent"))
        runs = rows.drop_nulls("run").partition_by("run", as_dict=True) if "run" in rows else {}
        for (name,), part in {**runs, (system,): rows}.items():
            owners.setdefault(folded(name), {})[system] = part["call"]
    measured = read_codecarbon(path)
    study.audit.extend(Entry("note", None, 0, note) for note in measured.notes)
    parts = []
    calls: dict[str, set[tuple[str, int]]] = {}
    for run in measured.runs:
        owned = owners.get(folded(str(run.run_id))) or owners.get(folded(str(run.project)))
        covers = " + ".join(owned) if owned else f"project {run.project}"
        parts.append((covers, run.co2eq_kg, run.energy_kwh))
        for system, places in (owned or {}).items():
            calls.setdefault(covers, set()).update((system, call) for call in places)
    return _summed(parts, {covers: len(own) for covers, own in calls.items()})
