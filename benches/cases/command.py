"""`puma-fast score` on a file, beside polars reading the same columns.

The target is for the command as it is used, in a new process: start-up plus twice polars' read.
In a warm process polars reuses its memory and reads faster, so that is shown too.
"""

import io
import json
import subprocess
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benches.case import Case, Peer
from benches.cases.core import MILLION, NAMES, f1_of_tables, labels, table_by_hand
from benches.process import COMMAND, measured
from puma_fast._app.cli import main

COLUMNS = ["truth", "pred"]
FLAGS = ["--metric", "f1_macro", "--truth", "truth", "--pred", "pred", "--json"]
# Start-up is the command on the file's first thousand rows.
ALLOWANCE = f"""
import sys, polars as pl
from puma_fast._app.cli import main
ending, path, head = sys.argv[1:]
main(["score", head, *{FLAGS}])
frames = [getattr(pl, "read_" + ending)(path, columns={COLUMNS}) for _ in range(2)]
print(len(frames[1]))
"""


def file_of(ending, rng, rows):
    """The path, its folder (which lasts as long as it is held), the macro-F1 and the rows."""
    folder, codes = TemporaryDirectory(), labels(rng, rows)
    named = {name: pl.Series(NAMES).gather(own) for name, own in zip(COLUMNS, codes, strict=True)}
    frame, path = pl.DataFrame({"id": np.arange(rows), **named}), Path(folder.name, f"all.{ending}")
    write = getattr(pl.DataFrame, f"write_{ending}")
    write(frame, path)
    write(frame.head(1000), path.with_stem("head"))
    return path, folder, f1_of_tables(table_by_hand(*codes)).mean(), rows


def score_as_process(path, *_):
    out = subprocess.check_output([sys.executable, "-m", "puma_fast", "score", path, *FLAGS])
    return json.loads(out)[0]["estimate"]


def extra_peak_bytes(path, *_):
    """What the whole file adds to the peak memory of the command's own process."""
    head, whole = (
        measured(COMMAND, "score", own, *FLAGS) for own in (path.with_stem("head"), path)
    )
    return whole.peak_bytes - head.peak_bytes


def allowance(path, *_):
    command = [sys.executable, "-c", ALLOWANCE, path.suffix[1:], path, path.with_stem("head")]
    return int(subprocess.check_output(command).split()[-1])


def score_warm(path, *_):
    with redirect_stdout(io.StringIO()) as out:
        main(["score", str(path), *FLAGS])
    return json.loads(out.getvalue())[0]["estimate"]


def read_warm(path, *_):
    return len(getattr(pl, f"read_{path.suffix[1:]}")(path, columns=COLUMNS))


only_reading = partial(Peer, expected=lambda path, folder, f1, rows: rows)
WAYS = {
    "new": (
        score_as_process,
        only_reading("start-up, and polars reading twice", allowance, must=1),
    ),
    "warm": (score_warm, only_reading("polars, only reading", read_warm)),
}
CASES = [
    Case(
        f"command_{ending}_{way}",
        f"`puma-fast score`, macro-F1 interval from {title}, {way} process",
        10 * MILLION,
        partial(file_of, ending),
        ours,
        expected=lambda path, folder, f1, rows: f1,
        peers=(peer,),
    )
    for ending, title in {"parquet": "Parquet", "csv": "CSV"}.items()
    for way, (ours, peer) in WAYS.items()
]
