"""Synthetic databases with PUMA's tables."""

import json
import math
import sqlite3
from contextlib import closing
from hashlib import sha256

_TABLES = """
    CREATE TABLE IF NOT EXISTS runs (run_id, status);
    CREATE TABLE IF NOT EXISTS emissions (run_id, kwh, co2_kg);
    CREATE TABLE IF NOT EXISTS instances (instance_id PRIMARY KEY, dataset, gold_label);
    CREATE TABLE IF NOT EXISTS predictions (
        pred_id INTEGER PRIMARY KEY, run_id, instance_id, model, strategy, prompt_hash,
        raw_response, parsed_label, confidence, logprobs_json, latency_ms, tokens_in, tokens_out,
        perturbation, seed, topic, size
    );
"""


def add_run(path, model, gold, answers, dataset="estimation", ids=None, status="done", **columns):
    """Without `ids`, each row gets a random one. A column is a list, or one value for all rows."""
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(f"PRAGMA synchronous = OFF; {_TABLES}")
        (number,) = db.execute("SELECT count(*) + 1 FROM runs").fetchone()
        run = f"r{number}"
        db.execute("INSERT INTO runs VALUES (?, ?)", (run, status))
        db.execute("INSERT INTO emissions VALUES (?, 2, 1)", (run,))
        for place, (label, answer) in enumerate(zip(gold, answers, strict=True)):
            random = sha256(f"{path.name}{run}{place}".encode()).hexdigest()[:8]
            row = {
                "run_id": run,
                "instance_id": random if ids is None else f"{dataset}-{ids[place]}",
                "model": model,
                "strategy": "cot",
                "raw_response": "No idea." if answer is None else str(answer),
                "parsed_label": None if answer is None else str(answer),
                "latency_ms": 100 * (place + number),
                "tokens_in": 50 + place,
                "tokens_out": 10 + place,
                "seed": 42,
            }
            row |= {k: v[place] if isinstance(v, list) else v for k, v in columns.items()}
            instance = row["instance_id"], dataset, str(label)
            db.execute("INSERT OR IGNORE INTO instances VALUES (?, ?, ?)", instance)
            marks = ", ".join("?" * len(row))
            db.execute(
                f"INSERT INTO predictions ({', '.join(row)}) VALUES ({marks})", [*row.values()]
            )
    return path


def change(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(statement)


def logprobs(chances, before=(), after=()):
    """Of a reply that has the first of these tokens between others that were certain."""
    chosen, *others = ({"token": t, "logprob": math.log(p)} for t, p in chances.items())

    def sure(tokens):
        return [{"token": token, "logprob": 0.0, "top_logprobs": []} for token in tokens]

    return json.dumps([*sure(before), chosen | {"top_logprobs": others}, *sure(after)])
