"""Write examples/synthetic_study.csv: made-up issues, answered by three made-up models.

Nothing in it was measured. It has the flaws of real results: failed replies, which are likelier
on hard issues, labels in other spellings, an answer that is no class, and a lost row.
"""

import csv
from pathlib import Path

import numpy as np

CLASSES = {"bug": 0.42, "feature": 0.3, "task": 0.18, "question": 0.1}
PROJECTS = ["atlas", "beacon", "comet"]
# Skill, the share of failed replies, and the median latency in ms.
MODELS = {"small": (0.5, 0.02, 380), "medium": (1.35, 0.01, 900), "large": (1.9, 0.12, 2100)}
ISSUES = 300


def rows(rng):
    for number in range(1, ISSUES + 1):
        truth = rng.choice(list(CLASSES), p=list(CLASSES.values()))
        project, hardness = rng.choice(PROJECTS), rng.normal()
        for model, (skill, failing, median) in MODELS.items():
            right = skill - hardness + 0.7 * rng.normal() > 0
            answer = truth if right else rng.choice([name for name in CLASSES if name != truth])
            if rng.random() < failing * (1.6 if hardness > 0 else 0.4):
                answer = ""
            elif model == "small" and rng.random() < 0.2:
                answer = answer.title() if rng.random() < 0.95 else "enhancement"
            latency = round(median * rng.lognormal(0, 0.35))
            tokens = max(1, round(45 * latency / median * rng.lognormal(0, 0.1)))
            if (model, number) != ("medium", 7):
                yield f"SYN-{number:03}", project, truth, model, answer, latency, tokens


if __name__ == "__main__":
    with open(Path(__file__).with_name("synthetic_study.csv"), "w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["issue", "project", "truth", "model", "answer", "latency_ms", "tokens"])
        writer.writerows(rows(np.random.default_rng(1)))
