"""Cells for pass@k, pass^k and `item=`. A cell's size is its number of items."""

import json
from functools import cache, partial

import numpy as np
from scipy.special import betaln

from benches.coverage import real, scenarios
from benches.coverage import targets as t
from benches.coverage.differences import difference
from benches.coverage.one_system import score
from benches.coverage.population import LARGE, Population, generated, rows

PASSES = dict.fromkeys((100, 400), t.PASSES)
ITEMS = dict.fromkeys((50, 200), t.ITEMS)


@cache
def _published(name):
    return json.loads((real.DATA / "evals" / "pass-at-k" / name).read_text(encoding="utf-8"))


def _cruxeval():
    scored = _published("sample_scored_codellama-7b_temp0.2_output.json")
    return (np.array(list(scored["raw_scored_generations"].values())),)


def _tau_bench():
    trials = sorted(_published("tau-bench-gpt-4o-airline.json"), key=lambda t: t["task_id"])
    return (np.array([trial["reward"] for trial in trials]).reshape(50, 4),)


def _rates(rate, concentration, rng, n):
    return rng.beta(concentration * rate, concentration * (1 - rate), n)


def _passes(metric, rate, concentration, samples):
    """Each item has its own rate, from a Beta distribution, whose moments give the truth."""
    k, a, b = int(metric[5:]), concentration * rate, concentration * (1 - rate)
    if "@" in metric:
        truth = 1 - np.exp(betaln(a, b + k) - betaln(a, b))
    else:
        truth = np.exp(betaln(a + k, b) - betaln(a, b))

    def generate(rng, n):
        return (rng.random((n, samples)) < _rates(rate, concentration, rng, n)[:, None],)

    name = f"items x {samples} samples at {rate}, true {metric} {truth:.3f}"
    return score(metric, generated(name, generate, min(truth, 1 - truth), float(truth)), PASSES)


def _repeated(name, generate, whole, least=1):
    """`generate` takes each row's item. An item has `least` rows, or up to five more."""

    def draw(rng, n):
        item = np.repeat(np.arange(n), least + rng.integers(6, size=n))
        return generate(rng, item), {"item": item}

    def once(rng):
        return generate(rng, np.arange(LARGE)), {}

    return Population(name, draw, once if whole is None else whole, clustered=True)


def _verdicts(rates, rng, item):
    """One system for each rate. They find the same items hard."""
    hardness = _rates(0.5, 1, rng, item[-1] + 1)[item]
    spread = (min(rate, 1 - rate) * 2 * (hardness - 0.5) + rate for rate in rates)
    return [1.0 * (rng.random(len(item)) < own) for own in spread]


def _labels(rng, item):
    truth, effect = (
        rng.choice(4, item[-1] + 1, p=[0.4, 0.3, 0.2, 0.1]),
        rng.normal(size=item[-1] + 1),
    )
    return truth[item], scenarios.answers(rng, truth[item], [0.85, 0.75, 0.7, 0.6], effect[item])


def _estimates(rng, item):
    truth, effect = rng.normal(size=(2, item[-1] + 1))
    return truth[item], (truth + 0.6 * effect)[item] + 0.6 * rng.normal(size=len(item))


def _right_or_wrong(rates, least=1):
    name = f"{least} to {least + 5} samples an item at {' and '.join(map(str, rates))}"
    truth = rates[0] if len(rates) == 1 else round(rates[0] - rates[1], 12)
    return _repeated(name, partial(_verdicts, rates), truth, least)


CELLS = [
    *score("pass@1 pass@5 pass^5", rows("CRUXEval, Code Llama 7B", _cruxeval), PASSES),
    *score("pass@2 pass^2 pass^4", rows("tau-bench airline, GPT-4o", _tau_bench), PASSES),
    *_passes("pass@5", 0.01, 2, 10),
    *_passes("pass@5", 0.8, 3, 10),
    *_passes("pass@10", 0.6, 5, 50),
    *_passes("pass^3", 0.97, 1, 8),
    *_passes("pass^5", 0.3, 5, 8),
    *(cell for rate in (0.5, 0.97) for cell in score("mean", _right_or_wrong([rate]), ITEMS)),
    *score("accuracy f1_macro", _repeated("1 to 6 answers an item", _labels, None), ITEMS),
    *score("mae spearman", _repeated("1 to 6 estimates an item", _estimates, None), ITEMS),
    *difference("mean", _right_or_wrong([0.97, 0.94]), ITEMS),
    *difference("pass@3", _right_or_wrong([0.3, 0.3], least=3), PASSES),
]
