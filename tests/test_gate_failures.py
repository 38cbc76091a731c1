"""A failure never earns a pass."""

import json
import math

import numpy as np
import pytest
from commands import run, write_csv

import puma_fast as pf
from puma_fast._metrics import find

ITEMS, SPOILED = 48, 4
NAMES = [
    name.replace("@k", "@3").replace("^k", "^3").replace("N", "3") for name in pf.list_metrics()
]
# A gate needs one number.
METRICS = [name for name in NAMES if not find(name).per_label]
# Only the metrics' required options.
OPTIONS = {
    "q": "--option q=0.9",
    "beta": "--option beta=2",
    "pos_label": "--pos-label a",
    "k": "--option k=1",
    "fpr": "--option fpr=0.1",
    "precision": "--option precision=0.8",
}


def cells(metric, rng):
    """The truth, good answers, bad ones, and cells that are filled but hold no answer."""
    definition = find(metric)
    kinds = [argument.kind for argument in definition.family.arguments]
    values, n = rng.uniform(1, 2, ITEMS), ITEMS
    labels = rng.choice(list("abc" if kinds[-1] == "label" else "ab"), n)
    if kinds[-1] == "label":
        return labels, labels, np.where(labels == "a", "b", "a"), [" "]
    if kinds[-1] in ("score", "probability"):
        good = np.where(labels == "a", 0.7, 0.1) + values / 10
        bad = np.where(labels == "a", 0.05, 0.95)
        if "pos_label" not in definition.options:
            good, bad = ([json.dumps([p, 1 - p]) for p in own] for own in (good, bad))
            return labels, good, bad, ["n/a", "[]", "[null, null]"]
        return labels, good, bad, ["n/a"]
    if metric == "judged_mean":
        # The judge counts only where a label is lacking.
        return np.where(np.arange(n) % 2, values, None), values, values + 9, ["many"]
    if kinds == ["number", "number"]:
        # A second column that is no estimate of the first is a duration.
        left_out = [] if definition.family.truth else ["0"]
        return values, values + 0.1, 90 - values, ["many", *left_out]
    if kinds == ["number"]:
        return None, values, values + 90, ["timeout"]
    if kinds[-1] == "time":
        start = np.full(n, np.datetime64("2024-01-01T00:00:00"))
        end = start + (10 * values).astype(int)
        return start, end, end + 900, ["never"]
    if kinds[-1] == "text":
        texts = [" ".join(rng.choice(list("abcdefgh"), 6)) for _ in range(n)]
        return texts, texts, ["x y z " * 20] * n, [" "]
    good, bad, empty = {
        "ids": (["d"], ["e"], []),
        "reply": ({"a": 1}, "Sorry", "{"),
        "numbers": ([-0.1, -0.2], [-9.0, -9.0], []),
        "any": ([8, 9, 9], [2, 2, 3], [None] * 3),
    }[kinds[-1]]
    if definition.family.names == ["passed"]:
        good, bad = [True, False, True], [False] * 3
    good, bad = [json.dumps(good)] * n, [json.dumps(bad)] * n
    return good if len(kinds) > 1 else None, good, bad, [json.dumps(empty), "[1,"]


def write(path, truth, calls):
    """`calls` maps an item and a run to the answer."""
    items, runs = zip(*calls, strict=True)
    columns = {} if truth is None else {"y": [truth[item] for item in items]}
    return write_csv(path, id=items, run=runs, p=list(calls.values()), **columns)


def flags_for(metric, truth):
    definition = find(metric)
    flags = [flag for option, flag in OPTIONS.items() if option in definition.options]
    flags += ["--better lower"] * (definition.higher_is_better is None)
    flags += ["--truth y"] * (truth is not None)
    return f"--id id --run run --pred p --resamples 199 --json --metric {metric} {' '.join(flags)}"


@pytest.mark.parametrize("metric", METRICS)
def test_failing_an_item_never_turns_a_verdict_into_passed(tmp_path, metric):
    rng = np.random.default_rng(METRICS.index(metric))
    truth, good, bad, unusable = cells(metric, rng)
    spoiled = rng.choice(ITEMS, SPOILED, replace=False).tolist()
    flags = flags_for(metric, truth)

    def gate(calls, margin):
        return run(
            "gate", base, write(tmp_path / "new.csv", truth, calls), flags, "--margin", margin
        )

    for runs in (1, 2):
        before = {(item, k): good[item] for item in range(ITEMS) for k in range(runs)}
        base = write(tmp_path / "base.csv", truth, before)
        after = before | {(item, runs - 1): bad[item] for item in spoiled}
        # The widest margin that the bad answers do not pass, less the noise of resampling.
        low = gate(after, 0.0).json()["low"]
        least, greatest = find(metric).bounds
        margin = min(0.8 * -low if low is not None else math.inf, 0.9 * (greatest - least), 50)
        assert gate(after, margin).code in (1, 3)
        failed = [(item, runs - 1) for item in spoiled]
        ways = [{call: cell for call, cell in after.items() if call not in failed}]
        if runs == 1:
            ways += [after | dict.fromkeys(failed, cell) for cell in ["", *unusable]]
        else:
            ways.append({call: cell for call, cell in after.items() if call[1] == 0})
        codes = [gate(calls, margin).code for calls in ways]
        # A cell that cannot be read may also be bad input.
        assert set(codes[:2]) <= {1, 3} and set(codes) <= {1, 2, 3}, (runs, codes)


@pytest.mark.parametrize("metric", METRICS)
def test_equal_answers_pass_and_a_blank_run_has_regressed(tmp_path, metric):
    truth, good, _, _ = cells(metric, np.random.default_rng(0))
    calls = {(item, 0): good[item] for item in range(ITEMS)}
    base = write(tmp_path / "base.csv", truth, calls)
    blank = write(tmp_path / "blank.csv", truth, dict.fromkeys(calls, ""))
    flags = f"{flags_for(metric, truth)} --margin 0.001"
    assert run("gate", base, base, flags).code == 0
    found = run("gate", base, blank, flags)
    assert (found.code, found.json()["new"]["estimate"]) == (1, None)
