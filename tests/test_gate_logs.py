"""The gate on two folders of a harness's logs."""

import pytest
from commands import run
from harness_logs import inspect_log, lm_eval_run, write_json

QUICK = "--margin 0.02 --resamples 299"
ERROR = RuntimeError("timed out")
GOOD = {item: [1, 1, 1] for item in range(30)}


def logs(folder, **tasks):
    """A task's values, or those and its scorer."""
    for task, given in tasks.items():
        values, scorer = given if isinstance(given, tuple) else (given, "match")
        write_json(folder / f"{task}.json", inspect_log(values, task=task, scorer=scorer))
    return folder


def verdict(base, new, flags=""):
    outcome = run("gate", base, new, QUICK, flags, "--json")
    return outcome.code, outcome.json()


def test_the_summary_for_a_pull_request(shared):
    group = shared / "evals/lm-eval/generated-group"
    outcome = run("gate", group / "gpt-4o-2024-05-13", group / "gpt-4o-2024-08-06", "--margin 0.02")
    lines = outcome.out.splitlines()
    assert (outcome.code, lines[0]) == (0, "### mean gate: passed")
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line[:1] == "|"]
    assert [row[1].split()[0] for row in rows[2:5]] == ["0.456", "0.517", "0.061"]
    assert rows[7][:5] == ["all items", "274", "28", "14", "0"]
    assert [row[1] for row in rows[8:]] == ["78", "146", "50"]
    assert "- The base is gpt-4o-2024-05-13, and the new run is gpt-4o-2024-08-06." in lines


def test_of_many_tasks_the_worst_are_listed(tmp_path):
    tasks = {f"t{number:02}": {"acc": [1, 1]} for number in range(20)}
    lm_eval_run(tmp_path / "base", tasks)
    del tasks["t18"]
    lm_eval_run(tmp_path / "new", tasks | {"t19": {"acc": [1, 0]}})
    text = run("gate", tmp_path / "base", tmp_path / "new", QUICK).out
    assert "| t18 | 2 | 0 | 0 | 2 | - | - |\n| t19 | 2 | 0 | 1 | 0 | 1.000 | 0.500 |" in text
    assert "| 6 other tasks | 12 | 0 | 0 | 0 |" in text


def test_strict_needs_more_than_that_no_item_got_worse(tmp_path):
    base = logs(tmp_path, quiz=GOOD)
    code, lenient = verdict(base, base)
    assert (code, lenient["reason"][:17]) == (0, "No item got worse")
    code, strict = verdict(base, base, "--strict")
    assert (code, strict["verdict"]) == (3, "inconclusive")
    assert strict["items_needed"] > 30
    assert (
        verdict(*[logs(tmp_path, quiz={item: [1] for item in range(400)})] * 2, "--strict")[0] == 0
    )


@pytest.mark.parametrize(
    ("flags", "gain"),
    [("", -4 / 15), ("--metric pass^2", -8 / 15), ("--eval-metric match/min", -4 / 5)],
)
@pytest.mark.parametrize("epochs", [[1, 1, 0], [1, 1, ERROR], [1, 1]])
def test_a_lost_epoch_costs_as_much_as_a_wrong_one(tmp_path, flags, gain, epochs):
    new = logs(tmp_path / "new", quiz=GOOD | dict.fromkeys(range(24), epochs))
    code, found = verdict(logs(tmp_path / "base", quiz=GOOD), new, flags)
    assert (code, found["gain"]) == (1, pytest.approx(gain))


@pytest.mark.parametrize(
    "second",
    [{}, {"b": ({item: [ERROR] * 3 for item in GOOD}, "choice")}],
    ids=["absent", "errored"],
)
def test_a_lost_task_is_charged(tmp_path, second):
    base = logs(tmp_path / "base", a=GOOD, b=(GOOD, "choice"))
    code, found = verdict(base, logs(tmp_path / "new", a=GOOD, **second))
    assert (code, found["gain"], found["spr"]["new"]) == (1, -0.5, 0.5)


def test_errors_that_leave_fewer_than_k_samples(tmp_path):
    whole = logs(tmp_path / "whole", quiz=GOOD)
    broken = logs(tmp_path / "broken", quiz=GOOD | dict.fromkeys(range(12), (1, ERROR, ERROR)))
    code, found = verdict(whole, broken, "--metric pass^2")
    assert (code, found["gain"]) == (1, pytest.approx(-12 / 30))
    for new in (whole, broken):
        code, found = verdict(broken, new, "--metric pass^2")
        assert (code, found["base"]["n"]) == (0, 18)
    assert "needs 4 samples" in run("gate", whole, whole, QUICK, "--metric pass@4").refusal()


def test_a_run_of_errors_has_regressed(tmp_path):
    base = logs(tmp_path / "base", quiz=GOOD)
    broken = logs(tmp_path / "new", quiz={item: [ERROR] for item in GOOD})
    code, found = verdict(base, broken)
    assert (code, found["reason"]) == (1, "The new system has no usable answer.")
    assert "every sample ended in an error" in run("gate", broken, base, QUICK).refusal()


def test_added_items_hide_no_loss_and_other_questions_earn_nothing(tmp_path):
    lm_eval_run(base := tmp_path / "base", {"a": {"acc": [1] * 40}})
    lm_eval_run(added := tmp_path / "added", {"a": {"acc": [0] * 20 + [1] * 400}})
    lm_eval_run(
        other := tmp_path / "other",
        {"a": {"acc": [1] * 40}},
        change=lambda row: row.update({"doc_hash": "other"} if row["doc_id"] < 20 else {}),
    )
    for new in (added, other):
        code, found = verdict(base, new)
        assert (code, found["gain"], found["n"]) == (1, -0.5, 40)


def test_runs_must_be_scored_alike(tmp_path):
    base, new = logs(tmp_path / "base", a=GOOD), logs(tmp_path / "new", a=(GOOD, "includes"))
    assert "scored differently" in run("gate", base, new, QUICK).refusal()
