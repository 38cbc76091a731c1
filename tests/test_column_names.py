"""A column's name is never a pattern. All data here is synthetic."""

import json
import re
import sqlite3
from contextlib import closing, nullcontext

import polars as pl
import pytest
import xlsxwriter
from commands import run
from test_large_files import taken_as_large

import puma_fast as pf

COLUMNS = {
    "idx": list(range(12)),
    "true": ["bug", "Task", "task"] * 4,
    "guess": ["bug", "task", None, "BUG"] * 3,
    "other": ["bug", "task"] * 6,
    "size": [1.5, 2.0, 4.0] * 4,
    "rough": ["1.5", "n/a", "3", "many"] * 3,
    "tags": [["a"], ["a", "b"]] * 6,
    "found": [["a"], ["b"], []] * 4,
    "team": ["x", "y"] * 6,
    "right": ["True", "False", "True"] * 4,
}


def saved(path, odd):
    columns = {odd.format(name): cells for name, cells in COLUMNS.items()}
    flat = {
        name: [json.dumps(cell) if isinstance(cell, list) else cell for cell in cells]
        for name, cells in columns.items()
    }
    if path.suffix == ".xlsx":
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for place, (name, cells) in enumerate(flat.items()):
                sheet.write_column(0, place, [name, *cells])
    elif path.suffix == ".db":
        with closing(sqlite3.connect(path)) as database:
            pl.DataFrame(flat).to_pandas().to_sql("t", database, index=False, if_exists="replace")
    else:
        frame = pl.DataFrame(flat if path.suffix == ".csv" else columns)
        getattr(frame, f"write_{path.suffix[1:]}")(path)
    return path


def is_read_as_any_other(path, line):
    """`line` has the columns' names in braces."""
    outputs = []
    for odd in ("{}", "^{}$"):
        flags = line.format_map({name: odd.format(name) for name in COLUMNS})
        found = run(*[saved(path, odd) if w == "FILE" else w for w in flags.split()])
        outputs.append((found.code, re.sub(r"\^(\w+)\$", r"\1", found.out + found.err)))
    assert outputs[0][0] in (0, 1, 3), outputs[0]
    assert outputs[1] == outputs[0]


FEW = " --resamples 9 --json"
LABELS = "score FILE --truth {true} --pred {guess} --metric accuracy --by {team}" + FEW
NUMBERS = "score FILE --truth {size} --pred {rough} --metric mae --weight {idx}" + FEW


@pytest.mark.parametrize("ending", ["csv", "parquet", "ipc", "ndjson", "xlsx", "db"])
def test_every_format(tmp_path, ending):
    is_read_as_any_other(path := tmp_path / f"rows.{ending}", LABELS)
    with taken_as_large():
        is_read_as_any_other(path, NUMBERS)
    assert pf.io.read_table(path).columns == [f"^{name}$" for name in COLUMNS]


@pytest.mark.parametrize("size", [nullcontext, taken_as_large])
@pytest.mark.parametrize(
    "line",
    [
        LABELS,
        NUMBERS,
        "score FILE --truth {tags} --pred {found} --metric f1_micro" + FEW,
        "score FILE --pred {right} --metric mean" + FEW,
        "score FILE --truth {true} --response {guess} --metric accuracy --cluster {team}" + FEW,
        "score FILE --truth-file FILE --truth {true} --pred {guess} --id {idx} --metric accuracy"
        + FEW,
        "compare FILE --truth {true} --pred {guess} --pred {other} --metric accuracy" + FEW,
        "gate FILE FILE --id {idx} --truth {true} --pred {guess} --metric accuracy --margin 0.1"
        + FEW,
    ],
    ids=range(8),
)
def test_every_command(tmp_path, line, size):
    with size():
        is_read_as_any_other(tmp_path / "rows.parquet", line)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("name", ["^p$", "*", "^.*$"])
def test_the_library(name, lazy):
    def frame(cells):
        data = pl.DataFrame({"y": ["a", "b", "b"], "tags": [["a"], ["b"], ["b"]], name: cells})
        return data.lazy() if lazy else data

    labels, lists = frame(["a", "b", "a"]), frame([["a"], ["b"], ["a"]])
    assert pf.score("accuracy", "y", name, data=labels) == pytest.approx(2 / 3)
    assert dict(pf.score("accuracy", "y", name, data=labels, by=name)) == {"a": 0.5, "b": 1}
    assert pf.score("f1_micro", "tags", name, data=lists) == pytest.approx(2 / 3)
