"""The whole `puma-fast compare` on synthetic scores, beside `errorbars` if that is installed."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

SYSTEMS, ITEMS, MUST = 52, 1000, 0.2


def write_scores(path):
    """Returns each system's mean."""
    rng = np.random.default_rng(0)
    right = rng.normal(size=(SYSTEMS, 1)) / 2 + rng.logistic(size=(SYSTEMS, ITEMS))
    right = right > rng.normal(size=ITEMS)
    rows = (f"q{item},m{system},{int(won)}\n" for (system, item), won in np.ndenumerate(right))
    path.write_text("question_id,model,score\n" + "".join(rows))
    return {f"m{system}": mean for system, mean in enumerate(right.mean(axis=1))}


def timed(command):
    start = perf_counter()
    # Both sides keep their bytecode, as after pip's install.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run(command, check=True, capture_output=True, env=environment)
    return perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", default=shutil.which("errorbars"), help="errorbars' executable")
    parser.add_argument("--turns", type=int, default=3)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        means = write_scores(path := Path(folder, "scores.csv"))
        ours = [sys.executable, "-m", "puma_fast", "compare", path]
        ours += ["--id", "question_id", "--system", "model", "--pred", "score"]
        scores = json.loads(subprocess.check_output([*ours, "--json"]))["scores"]
        assert all(np.isclose(scores[name]["estimate"], mean) for name, mean in means.items())
        commands = [ours, *([[flags.peer, "leaderboard", path]] if flags.peer else [])]
        _warm_up, *turns = (list(map(timed, commands)) for _ in range(1 + flags.turns))
    own, *peer = map(median, zip(*turns, strict=True))
    print(f"{SYSTEMS} systems on {ITEMS:,} items: puma-fast {own:.2f} s")
    if peer:
        ratio = own / peer[0]
        print(
            f"errorbars {peer[0]:.2f} s; ratio {ratio:.2f}, {'met' if ratio < MUST else 'MISSED'}"
        )
    else:
        print("errorbars is not installed, so there is no ratio.")


if __name__ == "__main__":
    main()
