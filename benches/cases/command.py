"""Whole processes: the command and the reader of logs, beside a user's own script."""

import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benches import process
from benches.case import BY_HAND, MILLION, Case, Peer
from benches.cases import by_hand
from benches.cases.data import NAMES, labels, pairs, scores

ERRORBARS = "BENCH_ERRORBARS"
SYSTEMS = 52
# Each script takes a file's path and prints one number.
F1_BY_HAND = """
import numpy as np, polars as pl
scan = pl.scan_csv if sys.argv[1].endswith(".csv") else pl.scan_parquet
cells = scan(sys.argv[1]).group_by("truth", "pred").len().sort("truth", "pred").collect()
counts = cells["len"].to_numpy().astype(int)
drawn = np.random.default_rng(0).multinomial(counts.sum(), counts / counts.sum(), 9999)
tables = np.vstack([counts, drawn]).reshape(-1, 5, 5)
f1 = (2 * np.einsum("bii->bi", tables) / (tables.sum(1) + tables.sum(2))).mean(1)
np.quantile(f1[1:], [0.025, 0.975])
print(f1[0])
"""
IN_MEMORY = """
import polars as pl, puma_fast as pf
print(pf.bootstrap({!r}, *pl.read_parquet(sys.argv[1]), rng=0).estimate)
"""
READ_EVALS = "import puma_fast as pf; print(pf.score('mean', pf.io.read_evals(sys.argv[1])))"
LOADED_WHOLE = """
import json
with open(sys.argv[1]) as file:
    if sys.argv[1].endswith(".jsonl"):
        scores = [row["acc"] for row in map(json.loads, file)]
    else:
        scores = [row["scores"]["match"]["value"] for row in json.load(file)["samples"]]
print(sum(scores) / len(scores))
"""


def file_case(name, title, rows, file, write, ours, *peers, check=None, **settings):
    """`write` takes a path, a generator and the rows, and returns the right answer."""

    def inputs(rng, rows):
        folder = TemporaryDirectory()  # It lasts as long as the data is held.
        path = Path(folder.name, file)
        return path, write(path, rng, rows), folder

    settings = {"check": check or check_number, "backends": ("rust",), **settings}
    return Case(name, title, rows, inputs, ours, lambda path, right, _: right, peers, **settings)


def script(code):
    return lambda path, *_: process.python(code, path)


def command(verb, flags):
    return lambda path, *_: process.python(process.COMMAND, verb, path, *flags.split())


def score_command(metric):
    return command("score", f"--metric {metric} --truth truth --pred pred --json")


def check_number(finished, expected, _):
    found = json.loads(finished.out)
    number = found[0]["estimate"] if isinstance(found, list) else found
    np.testing.assert_allclose(number, expected, rtol=1e-9)


def write_labels(path, rng, rows):
    codes = labels(rng, rows)
    truth, pred = (pl.Series(NAMES).gather(own) for own in codes)
    frame = pl.DataFrame({"id": np.arange(rows), "truth": truth, "pred": pred})
    getattr(frame, f"write_{path.suffix[1:]}")(path)
    return by_hand.macro_f1(*codes)


def labels_case(title, backends):
    name, file = f"command_f1_{title.lower()}", f"rows.{title.lower()}"
    title = f"puma-fast score, macro-F1 interval from {title}"
    sides = score_command("f1_macro"), Peer(f"polars and {BY_HAND}", script(F1_BY_HAND))
    settings = {"backends": backends, "numba_limits": (None, None)}
    return file_case(name, title, 10 * MILLION, file, write_labels, *sides, **settings)


def numbers_case(metric, title, inputs, score):
    def write(path, rng, rows):
        truth, pred = inputs(rng, rows)
        pl.DataFrame({"truth": truth, "pred": pred}).write_parquet(path)
        return score(truth, pred)

    call = script(IN_MEMORY.format(metric))
    peer = Peer("read_parquet and pf.bootstrap", call, must=1.5, as_cost=True)
    name, title = f"command_{metric}", f"puma-fast score, {title} interval from Parquet"
    return file_case(name, title, 4 * MILLION, "rows.parquet", write, score_command(metric), peer)


def write_scores(path, rng, items):
    right = rng.normal(size=(SYSTEMS, 1)) / 2 + rng.logistic(size=(SYSTEMS, items))
    right = right > rng.normal(size=items)
    rows = (f"q{item},m{system},{int(won)}\n" for (system, item), won in np.ndenumerate(right))
    path.write_text("question_id,model,score\n" + "".join(rows))
    return {f"m{system}": mean for system, mean in enumerate(right.mean(axis=1))}


def check_leaderboard(finished, means, _):
    """Each system's line has its mean, as a share or as a percentage."""
    lines = [
        line.replace("|", " ").split() for line in getattr(finished, "out", finished).split("\n")
    ]
    for name, mean in means.items():
        words = next(words for words in lines if name in words)
        shown = float(words[words.index(name) + 1])
        np.testing.assert_allclose(shown, mean, atol=0.0006)


def errorbars():
    if not (program := os.environ.get(ERRORBARS)):
        return []

    def call(path, *_):
        return process.run(program, "leaderboard", path).stdout

    return [Peer("errorbars", call, "no resampling", must=0.2, as_cost=True, once=True)]


def _prompt(number):
    return f"Question {number}: which of these is true?\n" * 25


def write_inspect(path, rng, samples):
    right = rng.integers(2, size=samples).tolist()
    with open(path, "w") as file:
        file.write('{"status": "success", "eval": {"model": "m", "task": "t"}, "samples": [')
        for number in range(samples):
            sample = {"id": number, "epoch": 1, "input": _prompt(number), "target": "A"}
            sample["messages"] = [{"role": "user", "content": _prompt(number)}] * 40
            sample["scores"] = {"match": {"value": right[number]}}
            file.write("," * bool(number) + json.dumps(sample))
        file.write("]}")
    return np.mean(right)


def write_lm_eval(path, rng, samples):
    right = rng.integers(2, size=samples).tolist()
    with open(path, "w") as file:
        for number in range(samples):
            row = {"doc_id": number, "doc": {"question": _prompt(number)}, "filter": "none"}
            row |= {"arguments": [_prompt(number)] * 40, "acc": right[number]}
            file.write(json.dumps(row) + "\n")
    return np.mean(right)


def log_case(name, harness, file, write):
    sides = script(READ_EVALS), Peer("json by hand", script(LOADED_WHOLE))
    title = f"read_evals on {harness}'s log, 40 kB a sample"
    return file_case(name, title, 5000, file, write, *sides, unit="samples")


CASES = [
    file_case(
        "command_compare",
        f"puma-fast compare, {SYSTEMS} systems",
        1000,
        "scores.csv",
        write_scores,
        command("compare", "--id question_id --system model --pred score"),
        *errorbars(),
        check=check_leaderboard,
        unit="items",
    ),
    labels_case("Parquet", ("rust", "numba")),
    labels_case("CSV", ("rust",)),
    numbers_case("mae", "MAE", pairs, lambda *data: by_hand.errors(*data).mean()),
    numbers_case("roc_auc", "AUC", scores, by_hand.auc),
    log_case("log_inspect", "Inspect", "log.json", write_inspect),
    log_case("log_lm_eval", "lm-eval", "samples_t_2025-01-02T03-04-05.jsonl", write_lm_eval),
]
