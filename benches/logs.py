"""The time and memory of `read_evals` on large synthetic logs, beside loading them whole."""

import argparse
import json
import tempfile
from pathlib import Path

from benches.process import measured

OURS = """
import puma_fast as pf
print(pf.score("mean", pf.io.read_evals(sys.argv[1])))
"""
WHOLE = """
import json
with open(sys.argv[1]) as file:
    if sys.argv[1].endswith("l"):
        scores = [row["acc"] for row in list(map(json.loads, file))]
    else:
        scores = [row["scores"]["match"]["value"] for row in json.load(file)["samples"]]
print(sum(scores) / len(scores))
"""


def _prompt(number):
    return f"Question {number}: which of these is true?\n" * 25


def inspect_json(folder, samples):
    path = folder / "log.json"
    with open(path, "w") as file:
        file.write('{"status": "success", "eval": {"model": "m", "task": "t"}, "samples": [')
        for number in range(samples):
            sample = {"id": number, "epoch": 1, "input": _prompt(number), "target": "A"}
            sample["messages"] = [{"role": "user", "content": _prompt(number)}] * 40
            sample["scores"] = {"match": {"value": int(number % 4 == 0)}}
            file.write("," * bool(number) + json.dumps(sample))
        file.write("]}")
    return path


def lm_eval_samples(folder, samples):
    path = folder / "samples_t_2025-01-02T03-04-05.jsonl"
    with open(path, "w") as file:
        for number in range(samples):
            row = {"doc_id": number, "doc": {"question": _prompt(number)}, "filter": "none"}
            row |= {"arguments": [_prompt(number)] * 40, "acc": int(number % 4 == 0)}
            file.write(json.dumps(row) + "\n")
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=10_000, help="each has about 40 kB")
    samples = parser.parse_args().samples
    for write in (inspect_json, lm_eval_samples):
        with tempfile.TemporaryDirectory() as folder:
            path = write(Path(folder), samples)
            runs = {"read_evals": measured(OURS, path), "json": measured(WHOLE, path)}
            if len({float(run.out) for run in runs.values()}) > 1:
                raise SystemExit(f"The scores differ: {runs}")
            print(f"{write.__name__}, {path.stat().st_size / 1e6:.0f} MB")
            for name, run in runs.items():
                print(f"  {name:10} {run.seconds:6.2f} s {run.peak_bytes / 1e6:6.0f} MB")


if __name__ == "__main__":
    main()
