"""The cases, by the table that shows them. Each module has a list named CASES."""

from dataclasses import replace
from functools import cache

from benches.case import Case
from benches.cases import (
    arena,
    auto,
    command,
    compare,
    core,
    defaults,
    exact,
    metrics,
    parsing,
    retrieval,
    text,
)

TABLES = {
    "defaults": defaults.CASES,
    "exact": [*exact.CASES, *arena.CASES, text.CHRF],
    "packages": [*core.CASES, *text.CASES],
    "others": [*compare.CASES, *parsing.CASES, *retrieval.CASES],
    "command": command.CASES,
    "auto": auto.CASES,
    "metrics": metrics.CASES,
}


@cache
def all_cases() -> dict[str, Case]:
    cases = [replace(case, table=table) for table, own in TABLES.items() for case in own]
    names = [case.name for case in cases]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"Case names must be unique; rename {sorted(repeated)}.")
    return dict(zip(names, cases, strict=True))
