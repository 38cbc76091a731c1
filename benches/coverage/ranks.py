"""Cells for the ranks of compared systems, which must all be covered at once."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benches.coverage import real
from benches.coverage import targets as t
from benches.coverage.cell import cells
from benches.coverage.population import generated, rows


def _livebench():
    frame = pd.read_parquet(real.DATA / "evals/livebench/livebench_12_models.parquet")
    return list(frame.pivot_table("score", "question_id", "model").dropna().to_numpy().T)


def _answers(name, skills):
    """Right or wrong, on items of varying difficulty. The skills are in the scores' order."""

    def generate(rng, n):
        chances = expit(np.c_[skills] - rng.normal(0, 1.5, n))
        return list(1.0 * (rng.random(chances.shape) < chances))

    return generated(name, generate, truth=np.array(skills, float))


def _skewed(rng, n):
    return list(rng.normal(size=n) - rng.exponential(size=(6, n)))


def _ranks(population, sizes, share=1.0, **options):
    aims = dict.fromkeys(sizes, t.RANKS)
    return cells("ranks", "mean", population, aims, share=share, options=options)


CELLS = [
    *_ranks(rows("LiveBench, 12 models", _livebench), (100, 1000), share=0.4),
    *_ranks(_answers("2 equal systems", [0, 0]), (30, 200)),
    *_ranks(_answers("8 equal systems", [0] * 8), (30, 200)),
    *_ranks(_answers("8 equal systems, against one", [0] * 8), (30, 200), against="s0"),
    *_ranks(_answers("3 tiers of 3, near the ceiling", [2, 3, 4] * 3), (50, 500)),
    *_ranks(_answers("30 equal systems", [0] * 30), (200,), share=0.4),
    *_ranks(generated("6 equal systems, skewed", _skewed, truth=np.zeros(6)), (50, 200)),
]
