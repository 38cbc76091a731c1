"""Fuzz read_evals: python tests/fuzz/fuzz_evals.py -max_total_time=60 (needs atheris).

Random bytes seldom make a log, so the input steers changes to valid ones: to their values, and
then to their bytes.
"""

import json
import math
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
with atheris.instrument_imports(include=["puma_fast"]):
    import puma_fast as pf
    import puma_fast.io
    from puma_fast._messages import InputError

from harness_logs import TIME, inspect_log, write_zip

ODD = [None, True, 0, -1, 2, 0.5, 10**400, 1e308, math.nan, -math.inf, "", "C", "1", "\ud800", "g"]
ODD += ["t", "max", "pass_at_9", "median", [], {}, [[]], ["g"], [1, 0], {"a": 1}, {"value": "P"}]


def lm_eval_parts():
    figures = {"acc,none": 0.5, "acc_stderr,none": "N/A"}
    config = {"metric_list": [{"metric": "acc", "aggregation": "mean"}], "filter_list": [{}]}
    results = {
        "results": dict.fromkeys("tug", figures),
        "group_subtasks": {"g": ["t", "u"]},
        "configs": {"t": config},
        "higher_is_better": {"t": {"acc": True}},
        "n-samples": {"t": {"effective": 2}},
        "model_name": "m",
    }
    row = {"doc": {"a": "b"}, "filter": "none", "metrics": ["acc"], "doc_hash": "h"}
    return [results, *([{"doc_id": n, "acc": n, **row} for n in (0, 1)] for _ in "tu")]


def change(value, choices):
    """Replace one part, at any depth."""
    if not (isinstance(value, dict | list) and value) or choices.ConsumeIntInRange(0, 6) == 0:
        return json.loads(json.dumps(choices.PickValueInList(ODD)))
    key = choices.PickValueInList(list(value if isinstance(value, dict) else range(len(value))))
    value[key] = change(value[key], choices)
    return value


def write(folder, layout, choices):
    log = inspect_log({1: ["C", "I"], "b": [0.5, KeyError()]}, reported={"mean": 0.5, "max": 0.75})
    parts = json.loads(json.dumps(lm_eval_parts() if layout == 0 else [log, log["samples"]]))
    for _ in range(choices.ConsumeIntInRange(0, 4)):
        place = choices.ConsumeIntInRange(0, len(parts) - 1)
        parts[place] = change(parts[place], choices)
    if layout == 0:
        (folder / f"results_{TIME}.json").write_text(json.dumps(parts[0]))
        for task, rows in zip("tu", parts[1:], strict=True):
            lines = map(json.dumps, rows if isinstance(rows, list) else [rows])
            (folder / f"samples_{task}_{TIME}.jsonl").write_text("\n".join(lines))
    elif layout == 1:
        (folder / "log.json").write_text(json.dumps(parts[0]))
    else:
        texts = (json.dumps(part).encode() for part in parts)
        members = dict(zip(["header.json", "summaries.json"], texts, strict=True))
        write_zip(folder / "log.eval", members, frames=layout - 2)


def check(folder, data):
    choices = atheris.FuzzedDataProvider(data)
    for path in folder.iterdir():
        path.unlink()
    write(folder, choices.ConsumeIntInRange(0, 4), choices)
    metric = choices.PickValueInList([None, None, "acc", "match", "match/majority", "a"])
    path = choices.PickValueInList(sorted(folder.iterdir()))
    content = bytearray(path.read_bytes())
    for _ in range(choices.ConsumeIntInRange(0, 3)):
        start, size = choices.ConsumeIntInRange(0, len(content)), choices.ConsumeIntInRange(0, 4)
        content[start : start + size] = choices.ConsumeBytes(size)
    path.write_bytes(content)
    try:
        evals = pf.io.read_evals(folder, metric)
    except InputError:
        return
    repr(evals)
    frame = evals.to_polars()
    assert len(frame) and frame["score"].drop_nulls().is_finite().all()
    assert not frame.drop("score").is_duplicated().any()


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    with tempfile.TemporaryDirectory() as folder:
        atheris.Setup(sys.argv, partial(check, Path(folder)))
        atheris.Fuzz()
