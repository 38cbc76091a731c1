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
