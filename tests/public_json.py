"""The keys of the JSON that the commands give, found by running them on studies with every part."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import run, write_csv

import puma_fast as pf

# Every name from the data starts so, which tells it from a key of ours.
NAMED = "my"
# Kolmogorov-Smirnov's test is only made on a large sample.
COLUMNS = {
    "id": range(120),
    "group": "aaabbb" * 20,
    "y": [1, 2, 3, 1, 2, 3] * 20,
    "my_a": [1, 2, 3, 2, "", 1] * 20,
    "my_b": [1, 3, 3, 1, 1, 2] * 20,
}
SYSTEMS = {"truth": "y", "pred": ["my_a", "my_b"]}
REPORTS = [
    {"task": "classification", "response": SYSTEMS["pred"], "score": ["y", "y"], "pos_label": 1},
    {"task": "estimation", "by": "group"},
    {"task": "text"},
    {"task": "retrieval"},
]
DATABASE = """
    CREATE TABLE instances (instance_id, dataset, gold_label);
    INSERT INTO instances VALUES (1, 'triage', 'a'), (2, 'triage', 'b');
    CREATE TABLE emissions (run_id, kwh, co2_kg);
    INSERT INTO emissions VALUES ('my_1', 2, 1);
    CREATE TABLE predictions AS
    SELECT run.column1 AS run_id, run.column2 AS perturbation, instance_id, 'my_model' AS model,
        strategy.column1 AS strategy, gold_label AS parsed_label, 5 AS latency_ms,
        9 AS tokens_out, 0 AS seed
    FROM instances, (VALUES ('my_1', NULL), ('my_2', NULL), ('my_2', 'typos')) AS run,
        (VALUES ('my_cot'), ('my_plain')) AS strategy;
"""


def paths(value, path):
    """Such as `studies[].scores.*.mae`. The keys that all metrics share are listed once."""
    if isinstance(value, list):
        for item in value:
            yield from paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            from_data = key.startswith((NAMED, "always "))
            yield f"{path}.{'*' if from_data else key}"
            is_metric = isinstance(item, dict) and item.get("metric") == key
            yield from paths(item, f"{path}.{'*' if from_data or is_metric else key}")


def json_keys():
    with TemporaryDirectory() as folder:
        table, database = write_csv(Path(folder, "a.csv"), **COLUMNS), Path(folder, "puma.db")
        with closing(sqlite3.connect(database)) as connection:
            connection.executescript(DATABASE)
        reports = [pf.report(table, resamples=19, **SYSTEMS, **flags) for flags in REPORTS]
        for report in [*reports, pf.report(database, resamples=19)]:
            yield from paths(report.to_dict(), "report.json key: ")
        flags = "--id id --truth y --pred my_a --metric accuracy --resamples 19 --json"
        yield from paths(run("score", table, flags).json(), "puma-fast score --json key: ")
        board = run("compare", table, flags, "--pred my_b").json()
        yield from paths(board, "puma-fast compare --json key: ")
        verdict = run("gate", table, table, flags, "--margin 0.1").json()
        yield from paths(verdict, "puma-fast gate --json key: ")
