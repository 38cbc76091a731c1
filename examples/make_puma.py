"""Write a made-up database with PUMA's tables: `python examples/make_puma.py FILE`.

Nothing in it was measured. Two synthetic models triage the same issues with two strategies.
"""

import sqlite3
import sys
from contextlib import closing
from itertools import product

import numpy as np

PRIORITIES = {"Critical": 0.15, "Major": 0.45, "Minor": 0.3, "Trivial": 0.1}
# Skill, and the median latency in ms.
MODELS = {"small": (0.0, 400), "large": (0.7, 1500)}
# The gain in skill, the share of replies that cannot be parsed, and the tokens written.
STRATEGIES = {"zero-shot": (0.0, 0.01, 10), "few-shot-cot": (0.5, 0.08, 60)}
ISSUES = 200
TABLES = """
    CREATE TABLE instances (instance_id, dataset, gold_label);
    CREATE TABLE runs (run_id, status);
    CREATE TABLE emissions (run_id, kwh, co2_kg);
    CREATE TABLE predictions (
        run_id, instance_id, model, strategy, raw_response, parsed_label, latency_ms, tokens_out,
        perturbation, seed
    );
"""


def fill(db, rng):
    db.executescript(TABLES)
    truth = rng.choice(list(PRIORITIES), ISSUES, p=list(PRIORITIES.values())).tolist()
    hardness = rng.normal(size=ISSUES)
    db.executemany("INSERT INTO instances VALUES (?, 'synthetic_triage', ?)", enumerate(truth))
    for model, strategy in product(MODELS, STRATEGIES):
        (skill, median), (gain, failing, tokens) = MODELS[model], STRATEGIES[strategy]
        run, latencies = f"{model}-{strategy}", median * rng.lognormal(tokens / 60, 0.3, ISSUES)
        db.execute("INSERT INTO runs VALUES (?, 'done')", [run])
        kwh = 0.2 * latencies.sum() / 3.6e6
        db.execute("INSERT INTO emissions VALUES (?, ?, ?)", [run, kwh, 0.25 * kwh])
        for issue, label in enumerate(truth):
            right = skill + gain + 0.7 * rng.normal() > hardness[issue]
            answer = label if right else str(rng.choice(list(PRIORITIES)))
            answer = None if rng.random() < failing else answer
            reply = answer or "It depends."
            row = run, issue, model, strategy, reply, answer, round(latencies[issue]), tokens
            db.execute("INSERT INTO predictions VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, 42)", row)


if __name__ == "__main__":
    with closing(sqlite3.connect(sys.argv[1])) as db, db:
        fill(db, np.random.default_rng(0))
