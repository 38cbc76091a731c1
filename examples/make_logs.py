"""Write made-up logs in lm-evaluation-harness's layout: `python examples/make_logs.py FOLDER`.

Nothing in them was measured. Five synthetic models answer the same questions of two tasks.
"""

import json
import sys
from pathlib import Path

import numpy as np

SKILLS = {"ant": 0.0, "bee": 0.6, "cat": 0.7, "dog": 1.3, "elk": 1.4}
TASKS = {"arithmetic": 300, "geography": 200}
TIME = "2026-01-01T00-00-00.000000"


def write_run(folder, model, scores):
    """`scores` has, for each task, 1 or 0 for every question."""
    folder.mkdir(parents=True, exist_ok=True)
    for task, own in scores.items():
        samples = (
            {"doc_id": question, "filter": "none", "metrics": ["acc"], "acc": score}
            for question, score in enumerate(own.tolist())
        )
        lines = "".join(json.dumps(sample) + "\n" for sample in samples)
        (folder / f"samples_{task}_{TIME}.jsonl").write_text(lines)
    results = {task: {"acc,none": own.mean()} for task, own in scores.items()}
    summary = {"model_name": model, "results": results}
    (folder / f"results_{TIME}.json").write_text(json.dumps(summary))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    hardness = {task: 2 * rng.normal(size=questions) for task, questions in TASKS.items()}
    for model, skill in SKILLS.items():
        scores = {
            task: (skill + rng.logistic(size=len(own)) > own).astype(float)
            for task, own in hardness.items()
        }
        write_run(Path(sys.argv[1], model), model, scores)
