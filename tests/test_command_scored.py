"""The commands on items that are already scored, in tables and in a harness's logs."""

from pathlib import Path

import pytest
from commands import run, write_csv

import puma_fast as pf

EVALS = Path(__file__).parents[2] / "shared/data/evals"
QUICK = "--resamples 99 --json"
real = pytest.mark.skipif(not EVALS.exists(), reason="needs the shared logs")


def estimates(board):
    return {name: score["estimate"] for name, score in board["scores"].items()}


@real
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "logs", ["lm-eval/generated-group", "lm-eval/mmlu_pro_plus", "inspect/vitals"]
)
def test_logs_need_no_flags_and_give_the_librarys_scores(logs):
    expected = pf.compare("mean", pf.io.read_evals(EVALS / logs), n_resamples=99).to_dict()
    board = run("compare", EVALS / logs, QUICK).json()
    assert estimates(board) == pytest.approx(estimates(expected))
    assert list(board["ranks"]) == list(expected["ranks"])


def test_booleans_are_compared_on_the_shared_items(tmp_path):
    won = ["True", "false", "True", "True", "False", "False", "TRUE"]
    table = write_csv(tmp_path / "a.csv", id="1234123", model="aaaabbb", won=won)
    board = run("compare", table, "--id id --system model --pred won", QUICK).json()
    assert estimates(board) == pytest.approx({"a": 2 / 3, "b": 1 / 3})
    assert any("left out of its score" in note for note in board["notes"])


def test_an_ids_rows_are_its_samples(tmp_path):
    table = write_csv(tmp_path / "a.csv", id="aaabbb", ok=[1, 0, 0, 0, 0, 0])
    (score,) = run("score", table, "--id id --pred ok --metric pass@2", QUICK).json()
    assert (score["estimate"], score["n"]) == (pytest.approx(1 / 3), 2)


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
