"""The commands on items that are already scored, in tables and in a harness's logs."""

import pytest
from commands import run, write_csv
from harness_logs import inspect_log, write_json

import puma_fast as pf

QUICK = "--resamples 99 --json"
ERROR = RuntimeError("timed out")


def estimates(board):
    return {name: score["estimate"] for name, score in board["scores"].items()}


def cells(line):
    return [cell.strip() for cell in line.split("  ") if cell.strip()]


@pytest.mark.parametrize(
    ("logs", "published"),
    [
        (
            "lm-eval/generated-group",
            {"gpt-4o-2024-08-06": 0.5166046130, "gpt-4o-2024-05-13": 0.4555438473},
        ),
        (
            "lm-eval/mmlu_pro_plus",
            {"/workspace/gemma-3-12b-it-base": 6 / 9, "/workspace/gemma3_12b_u2": 3 / 9},
        ),
        ("inspect/vitals", {"claude-3-7-sonnet-latest": 0.596154, "gpt-4o": 0.480769}),
    ],
)
def test_logs_need_no_flags(shared, logs, published):
    outcome = run("compare", shared / "evals" / logs)
    assert (outcome.code, outcome.err) == (0, "")
    first, second = map(cells, outcome.out.splitlines()[2:4])
    assert [first[1], second[1]] == list(published)
    high, low = published.values()
    printed = [float(cell.split()[0]) for cell in (first[2], second[2], second[4])]
    assert printed == pytest.approx([high, low, low - high], abs=0.005)
    assert ("do not reproduce" in outcome.out) == ("mmlu" in logs)
    board = run("compare", shared / "evals" / logs, QUICK).json()
    assert estimates(board) == pytest.approx(published, abs=1e-6)


def test_the_command_resamples_logs_as_the_library_does(shared):
    logs = shared / "evals/lm-eval/generated-group"
    board, evals = run("compare", logs, "--by task", QUICK).json(), pf.io.read_evals(logs)
    found = [board, *(one["result"] for one in board["by"]["task"]["slices"])]
    whole, slices = (
        pf.compare("mean", evals, by=by, n_resamples=99, rng=0) for by in (None, "task")
    )
    for own, expected in zip(found, [whole, *slices.values()], strict=True):
        for name, score in expected.scores.items():
            ends = own["scores"][name]["low"], own["scores"][name]["high"]
            assert ends == pytest.approx((score.low, score.high))


def test_score_takes_logs_of_different_tasks(shared):
    scores = run("score", shared / "evals/inspect/real", QUICK).json()
    assert [one["n"] for one in scores] == [10, 3, 285]
    assert [one["estimate"] for one in scores] == pytest.approx([0.8, 2 / 3, 0.7824561404])
    assert "no item in common" in run("compare", shared / "evals/inspect/real").refusal()


def test_pass_at_1_leaves_out_what_the_mean_does(tmp_path):
    log = write_json(tmp_path / "a.json", inspect_log({1: [1, 0], 2: [1, ERROR], 3: [ERROR] * 2}))
    scores = run("score", log, "--metric pass@1 --metric mean", QUICK).json()
    assert [(one["estimate"], one["n"]) for one in scores] == [(0.75, 2)] * 2
    assert "Item 'quiz/2' has 1." in run("score", log, "--metric pass@2").refusal()


@pytest.mark.parametrize(
    ("flags", "order", "zero"),
    [("", "ba", "b"), ("--against a", "ba", "a"), ("--better lower", "ab", "a")],
)
def test_gaps_are_from_the_baseline_or_else_the_leader(tmp_path, flags, order, zero):
    table = write_csv(tmp_path / "a.csv", a=[0, 0, 1, 0] * 5, b=[1, 0, 1, 1] * 5)
    text = run("compare", table, "--pred b --pred a --resamples 99", flags).out
    assert "".join(cells(line)[1] for line in text.splitlines()[2:4]) == order
    assert f"Each difference is from {zero}." in text


def test_compare_rates_battles(shared):
    votes = shared / "evals/pairwise/crowd-comparisons.csv"
    flags = "--metric bradley_terry --system left --system right --pred winner"
    found = run("compare", votes, flags, "--cluster prompt --resamples 19 --json").json()
    ratings = dict(zip(found["labels"], found["estimate"], strict=True))
    best = [ratings[name] for name in list(found["ranks"])[:3]]
    assert best == pytest.approx([1172.13, 1112.45, 1110.17], abs=0.02)
    assert any("of which there are 13" in note for note in found["notes"])


def test_battles_in_a_table(tmp_path):
    columns = {"x": "aaaab", "y": "bbbba", "won": [1, 1, 0, None, 0], "w": [1, 1, 1, 1, 2]}
    table = write_csv(tmp_path / "a.csv", **columns)
    flags = "--metric bradley_terry --system x --system y --pred won"
    text = run("compare", table, flags, "--weight w --resamples 99").out
    # Four wins to one are 400 log10(4) = 241 points.
    assert [cells(line)[1].split()[0] for line in text.splitlines()[3:5]] == ["1120", "879.6"]
    assert "1 missing prediction dropped" in text
    assert "--id has no meaning" in run("compare", table, flags, "--id x").refusal()
    assert "line 6" in run("compare", table, flags.replace("won", "w")).refusal()
    assert "puma-fast compare" in run("score", table, flags).refusal()


def test_booleans_are_compared_on_the_shared_items(tmp_path):
    won = ["True", "false", "True", "True", "False", "False", "TRUE"]
    table = write_csv(tmp_path / "a.csv", id="1234123", model="aaaabbb", won=won)
    board = run("compare", table, "--id id --system model --pred won", QUICK).json()
    assert estimates(board) == pytest.approx({"a": 2 / 3, "b": 1 / 3})
    assert any("left out of its score" in note for note in board["notes"])


def test_each_system_keeps_its_own_human_labels(tmp_path):
    human = {"a": [1, 1, 1, 0, None, None], "b": [0, None, None, 0, 0, 1]}
    columns = {"id": [*range(6)] * 2, "model": "a" * 6 + "b" * 6, "judge": [1] * 12}
    table = write_csv(tmp_path / "a.csv", **columns, human=human["a"] + human["b"])
    flags = "--metric judged_mean --id id --system model --truth human --pred judge"
    # A constant judge is no help, which leaves the labels' mean.
    assert estimates(run("compare", table, flags, QUICK).json()) == {"a": 0.75, "b": 0.25}


def test_an_ids_rows_are_its_samples(tmp_path):
    table = write_csv(tmp_path / "a.csv", id="aaabbb", ok=[1, 0, 0, 0, 0, 0])
    (score,) = run("score", table, "--id id --pred ok --metric pass@2", QUICK).json()
    assert (score["estimate"], score["n"]) == (pytest.approx(1 / 3), 2)
    short = write_csv(tmp_path / "b.csv", id="aabcc", ok=[1, 0, 0, 0, 0])
    assert "Item 'b' has 1." in run("score", short, "--id id --pred ok --metric pass@2").refusal()


def test_losing_items_costs_a_scored_run_as_much_as_failing_them(tmp_path):
    base = write_csv(tmp_path / "base.csv", id=range(60), ok=[1] * 60)
    new = write_csv(tmp_path / "new.csv", id=range(30), ok=[1] * 30)
    verdict = run("gate", base, new, "--id id --pred ok --margin 0.02", QUICK).json()
    assert (verdict["verdict"], verdict["gain"]) == ("regressed", pytest.approx(-0.5))


@pytest.mark.parametrize("metric", ["accuracy", "mae"])
def test_a_streamed_leaderboard_has_each_systems_score(tmp_path, monkeypatch, metric):
    monkeypatch.setattr("puma_fast._app.study.streaming._SMALL_BYTES", 0)
    columns = {"y": [1, 2, 3, 1], "a": [1, 2, 3, 3], "b": [2, 1, 3, 2], "g": list("xxzz")}
    table = write_csv(tmp_path / "a.csv", **{name: own * 10 for name, own in columns.items()})
    flags = f"--truth y --pred a --pred b --metric {metric} --by g"
    board = run("compare", table, flags, QUICK).json()
    expected = {"accuracy": {"a": 3 / 4, "b": 1 / 4}, "mae": {"a": 1 / 2, "b": 3 / 4}}
    assert estimates(board) == pytest.approx(expected[metric])
    assert [one["key"] for one in board["by"]["g"]["slices"]] == [{"g": "x"}, {"g": "z"}]
