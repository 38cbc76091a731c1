"""`puma-fast gate`."""

import numpy as np
import pytest
from commands import run, write_csv

ITEMS = 1000
FLAGS = "--id id --truth y --pred p --resamples 499"


def answers(path, wrong=(), failed=(), ids=range(ITEMS)):
    truth = ["ab"[item % 2] for item in ids]
    given = ["" if i in failed else "ba"[i % 2] if i in wrong else "ab"[i % 2] for i in ids]
    return write_csv(path, id=ids, y=truth, p=given)


@pytest.fixture
def base(tmp_path):
    return answers(tmp_path / "base.csv", wrong=range(100))


@pytest.mark.parametrize(
    ("wrong", "code", "verdict"),
    [
        (range(100), 0, "passed"),
        (range(50), 0, "passed"),
        (range(102), 0, "passed"),
        (range(100, 210), 3, "inconclusive"),
        (range(200), 1, "regressed"),
    ],
)
def test_verdicts(tmp_path, base, wrong, code, verdict):
    new = answers(tmp_path / "new.csv", wrong, ids=range(ITEMS)[::-1])
    flags = f"{FLAGS} --metric accuracy --margin 0.01"
    found = run("gate", base, new, flags, "--json")
    assert (found.code, found.json()["verdict"]) == (code, verdict)
    assert found.json()["gain"] == pytest.approx((100 - len(wrong)) / ITEMS)
    assert run("gate", base, new, flags).out.startswith(f"### accuracy gate: {verdict}\n")


def test_where_lower_is_better(tmp_path):
    errors = np.random.default_rng(0).random(200)
    good, bad = (
        write_csv(tmp_path / f"{k}.csv", id=range(200), y=[0] * 200, p=k * errors) for k in (1, 2)
    )
    flags = f"{FLAGS} --metric mae --margin 0.1"
    assert (run("gate", good, bad, flags).code, run("gate", bad, good, flags).code) == (1, 0)
    assert run("gate", good, bad, flags, "--json").json()["gain"] == pytest.approx(-errors.mean())
    flags = "--id id --pred p --metric p95 --margin 0.1"
    assert "--better" in run("gate", good, bad, flags).refusal()
    assert [run("gate", good, bad, flags, "--better", way).code for way in ("lower", "higher")] == [
        1,
        0,
    ]


def test_too_few_usable_answers_regress(tmp_path, base):
    new = answers(tmp_path / "new.csv", failed=range(100))
    flags = f"{FLAGS} --metric accuracy --margin 0.01 --min-spr"
    assert [run("gate", base, new, flags, least).code for least in ("0.9", "0.91")] == [0, 1]


def test_lost_items_count_against_the_new_system_and_added_ones_not_for_it(tmp_path, base):
    flags = f"{FLAGS} --metric accuracy --margin 0.01 --json"
    fewer = answers(tmp_path / "fewer.csv", wrong=range(100), ids=range(900))
    more = answers(tmp_path / "more.csv", wrong=range(200), ids=range(2000))
    for new in (fewer, more):
        found = run("gate", base, new, flags)
        assert (found.code, found.json()["gain"]) == (1, pytest.approx(-0.1))


@pytest.mark.parametrize("metric", ["--metric p50 --better lower", "--truth y --metric spearman"])
def test_failures_that_a_metric_leaves_out_need_a_limit(tmp_path, metric):
    y = np.arange(100)
    p = (y + np.random.default_rng(0).normal(size=100)).tolist()
    base = write_csv(tmp_path / "base.csv", id=y, y=y, p=p)
    new = write_csv(tmp_path / "new.csv", id=y[:90], y=y[:90], p=[*p[:80], *[""] * 10])
    flags = f"--id id --pred p --resamples 99 --margin 0.1 {metric}"
    found = run("gate", base, new, flags)
    assert found.code == 3 and "no answer for 20 items" in found.out
    assert [run("gate", base, new, flags, "--min-spr", x).code for x in ("0.8", "0.9")] == [0, 1]
    assert run("gate", new, base, flags).code == 0


def gate_on(tmp_path, old, fresh, flags, **shared):
    """The JSON for two columns of answers to the same items."""
    base = write_csv(tmp_path / "old.csv", id=range(len(old)), p=old, **shared)
    new = write_csv(tmp_path / "fresh.csv", id=range(len(fresh)), p=fresh, **shared)
    return run("gate", base, new, "--id id --pred p --resamples 1999 --json", flags).json()


def test_no_item_got_worse_is_no_proof(tmp_path):
    same = answers(tmp_path / "same.csv", wrong=range(10), ids=range(50))
    flags = f"{FLAGS} --metric accuracy --margin 0.01 --json"
    found = run("gate", same, same, flags).json()
    assert found["verdict"] == "passed" and found["items_needed"] is None
    assert found["reason"].startswith("No item got worse. These items cannot rule out a loss as")
    # Clopper and Pearson's bound for no loss in 50.
    assert found["low"] == pytest.approx(0.025 ** (1 / 50) - 1, abs=0.01)
    assert f"{-found['low']:.3g}" in found["reason"]
    strict = run("gate", same, same, flags, "--strict")
    needed = strict.json()["items_needed"]
    assert strict.code == 3 and f"about {needed:,} items in all" in strict.json()["reason"]
    enough = answers(tmp_path / "enough.csv", wrong=range(needed // 5), ids=range(needed))
    assert needed < 1000 and run("gate", enough, enough, flags, "--strict").code == 0


def test_gains_do_not_hide_an_item_that_got_worse(tmp_path):
    base = answers(tmp_path / "base.csv", wrong=range(2), ids=range(50))
    flags = f"{FLAGS} --metric accuracy --margin 0.01"
    for wrong, code in (([], 0), ([9], 3)):
        assert (
            run("gate", base, answers(tmp_path / "n.csv", wrong, ids=range(50)), flags).code == code
        )


def test_the_rule_needs_a_metric_that_could_show_a_loss(tmp_path):
    flags, y = "--truth y --metric bleu --margin 0.1", ["a b c d"] * 20
    found = gate_on(tmp_path, ["a b"] * 20, ["x y"] * 20, flags, y=y)
    assert found["verdict"] == "inconclusive" and "could not show a loss" in found["reason"]


def test_the_rule_needs_a_base_with_most_of_the_items(tmp_path):
    base, new = (answers(tmp_path / f"{n}.csv", ids=range(n)) for n in (10, 100))
    found = run("gate", base, new, FLAGS, "--metric accuracy --margin 0.01")
    assert found.code == 3 and "most of the new run's items" in found.out


def test_a_failure_is_charged_as_the_worst_answer(tmp_path):
    y = [1, 0] * 10
    cases = [
        ("--truth y --metric brier", y, {"y": y}, -1 / 20),
        ("--truth y --metric precision", [*y[1:], 1], {"y": [*y[1:], 1]}, 10 / 11 - 1),
        ("--metric mean", [0.5] * 20, {}, -0.5 / 20),
        ("--metric mean --better higher --option bounds=[1,5]", [4] * 60, {}, -3 / 60),
    ]
    for flags, old, shared, gain in cases:
        found = gate_on(tmp_path, old, ["", *old[1:]], f"{flags} --margin 0.9", **shared)
        assert (found["verdict"], found["gain"]) == ("passed", pytest.approx(gain))
        assert found["spr"] == {"base": 1, "new": pytest.approx(1 - 1 / len(old))}


def test_a_missing_run_counts_in_spr(tmp_path):
    base = write_csv(tmp_path / "a.csv", id=[*range(20)] * 2, r=[1] * 20 + [2] * 20, p=[1] * 40)
    for name in (1, "later"):
        new = write_csv(tmp_path / "b.csv", id=range(20), r=[name] * 20, p=[1] * 20)
        flags = "--id id --run r --pred p --metric mean --margin 0.1 --json"
        found = run("gate", base, new, flags).json()
        assert (found["verdict"], found["gain"], found["spr"]["new"]) == ("regressed", -0.5, 0.5)


def test_a_blank_base_is_bad_input(tmp_path, base):
    blank = answers(tmp_path / "blank.csv", failed=range(ITEMS))
    flags = f"{FLAGS} --metric accuracy --margin 0.01"
    assert "no usable prediction" in run("gate", blank, base, flags).refusal()
    assert run("gate", blank, blank, flags).code == 1


def test_an_undefined_gain_says_so(tmp_path):
    base = write_csv(tmp_path / "base.csv", id=range(9), y=range(9), p=range(9))
    new = write_csv(tmp_path / "new.csv", id=range(9), y=range(9), p=[3] * 9)
    found = run("gate", base, new, FLAGS, "--metric spearman --margin 0.1")
    assert found.code == 3 and "rho is undefined on this data" in found.out


def test_the_least_spr_holds_when_spr_is_the_metric(tmp_path):
    base = write_csv(tmp_path / "base.csv", id=range(100), r=['{"a": 1}'] * 100)
    new = write_csv(tmp_path / "new.csv", id=range(100), r=['{"a": 1}', "Sorry"] * 50)
    flags = "--id id --response r --metric spr --margin 0.8 --min-spr 0.9 --resamples 99 --json"
    found = run("gate", base, new, flags)
    assert (found.code, found.json()["spr"]) == (1, {"base": 1, "new": 0.5})


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (f"{FLAGS} --metric accuracy --margin -1", "--margin is -1.0"),
        (f"{FLAGS} --metric accuracy --margin nan", "--margin is nan"),
        (f"{FLAGS} --metric accuracy --margin 0 --min-spr 90", "--min-spr is 90.0"),
        (f"{FLAGS} --metric accuracy --margin 1", "nothing could fail"),
        (f"{FLAGS} --metric mae --margin 1 --better higher", "improves the other way"),
        (f"{FLAGS} --metric f1_per_class --margin 0", "one number"),
        (f"{FLAGS} --pred y --metric accuracy --margin 0", "--pred once"),
        ("--truth y --pred p --metric accuracy --margin 0", "--id"),
    ],
)
def test_bad_input_is_no_verdict(base, flags, message):
    assert message in run("gate", base, base, flags).refusal()
