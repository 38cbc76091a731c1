"""Carbon and energy, given to the systems that they were measured for."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from puma_fast._app.study.labels import folded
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


def _summed(parts: list[Emission]) -> list[Emission]:
    return [
        Emission(
            covers,
            sum(part.co2eq_kg for part in parts if part.covers == covers),
            sum(part.energy_kwh for part in parts if part.covers == covers),
        )
        for covers in sorted({part.covers for part in parts})
    ]


def of_puma_runs(path: str, predictions: pl.DataFrame) -> dict[str, list[Emission]]:
    """By data set. A run's measurement includes its perturbed inputs."""
    source = open_table(path, ["run_id", "co2_kg", "kwh"], "emissions")
    amounts = (source.numbers(name).fill_null(float("nan")) for name in ("co2_kg", "kwh"))
    parts: dict[str, list[Emission]] = {}
    for run, co2, energy in zip(source.frame["run_id"].cast(pl.String), *amounts, strict=True):
        rows = predictions.filter(pl.col("run_id") == pl.lit(run))
        names = rows["dataset"].unique().sort().to_list()
        covers = " + ".join(rows["system"].unique().sort())
        covers += f" (on {' and '.join(names)} together)" if len(names) > 1 else ""
        for name in names:
            parts.setdefault(name, []).append(Emission(covers, co2, energy))
    return {name: _summed(listed) for name, listed in parts.items()}


def of_codecarbon(path: str, study: Study) -> list[Emission]:
    """A run belongs to the system that has its project's name, or its id in the column of runs."""
    owners: dict[str, list[str]] = {}
    for system, rows in study.answers.items():
        for name in {system, *(rows["run"].drop_nulls().unique() if "run" in rows else ())}:
            owners.setdefault(folded(name), []).append(system)
    parts = []
    measured = read_codecarbon(path)
    study.audit.extend(Entry("note", None, 0, note) for note in measured.notes)
    for run in measured.runs:
        systems = owners.get(folded(str(run.run_id))) or owners.get(folded(str(run.project)))
        covers = " + ".join(systems) if systems else f"project {run.project}"
        parts.append(Emission(covers, run.co2eq_kg, run.energy_kwh))
    return _summed(parts)
