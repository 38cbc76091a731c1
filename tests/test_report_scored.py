"""The report on items that are already scored, from tables and from logs."""

import json

import pytest
from commands import run, write_csv

import puma_fast as pf


def study_of(data, **keywords):
    (study,) = pf.report(data, resamples=99, **keywords).to_dict()["studies"]
    return study


def estimates(study, metric="mean"):
    return {system: own[metric]["estimate"] for system, own in study["scores"].items()}


def test_a_table_of_scores_needs_no_task(tmp_path):
    path = write_csv(tmp_path / "a.csv", old=[True, False, False, ""], new=[1, 1, 0, 1])
    done = run("report", path, "--pred old --pred new --resamples 99 --out", tmp_path / "out")
    assert (done.code, done.err) == (0, "")
    (study,) = json.loads((tmp_path / "out/report.json").read_text())["studies"]
    assert estimates(study) == {"new": 0.75, "old": pytest.approx(1 / 3)}
    assert study["finding"].startswith("new has the best mean score of 2 systems")
    assert study["comparisons"][0]["difference"] == pytest.approx(1 / 3)
    assert "on different items" in study["finding"]


@pytest.mark.parametrize(
    ("better", "claim"),
    [(None, "b has the highest"), ("higher", "b has the best"), ("lower", "a has the best")],
)
def test_a_direction_is_never_guessed_silently(better, claim):
    study = study_of({"a": [1, 2, 3], "b": [3, 5, 4]}, pred=["a", "b"], better=better)
    assert study["finding"].startswith(claim)
    assert any("better='lower'" in warning for warning in study["warnings"]) == (better is None)


def test_pass_at_k():
    data = {"q": list("aaabbbccc"), "ok": [1, 0, 0, 0, 0, 0, 1, 1, 0]}
    study = study_of(data, id="q", pred="ok", metric="pass@2")
    assert estimates(study, "pass@2") == {"ok": pytest.approx((2 / 3 + 0 + 1) / 3)}
    assert estimates(study) == {"ok": pytest.approx(1 / 3)}
    assert (study["items"], study["runs"]) == (3, {})


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_logs_are_broken_down_by_task(shared):
    folder = shared / "evals/lm-eval/mmlu_pro_plus"
    evals, study = pf.io.read_evals(folder), study_of(folder)
    rows = evals.to_polars()
    for group in study["groups"]:
        for system, score in group["scores"].items():
            own = rows.filter(system=system, task=group["value"])
            assert score["estimate"] == pytest.approx(own["score"].mean())
    assert len(study["groups"]) == 3
    assert study_of(evals)["scores"] == study["scores"]
    with pytest.raises(ValueError, match="give filter to read_evals"):
        study_of(evals, filter="none")


def test_the_audit_counts_a_row_with_no_score():
    data = {"y": list("abab"), "p": list("abba"), "s": [0.9, None, 0.4, 0.3]}
    study = study_of(data, task="classification", truth="y", pred="p", score="s", pos_label="a")
    assert [(e["count"], e["text"][:19]) for e in study["audit"]] == [(1, "1 row with no score")]


@pytest.mark.parametrize(
    ("options", "title"), [({}, "chrF"), ({"word_order": 2}, "chrF++"), ({"beta": 3}, "chrF3")]
)
def test_chrf_is_named_by_its_variant(options, title):
    data = {"y": ["a b c", "d e"], "p": ["a b", "d e"]}
    study = study_of(data, task="text", truth="y", pred="p", metric="chrf", options=options)
    assert study["finding"].startswith(f"The {title} of p is")


def test_predictions_without_their_truth_are_refused(tmp_path):
    path = write_csv(tmp_path / "a.csv", y="ab", p="ab")
    assert "give --truth and --task" in run("report", path, "--pred p --out", tmp_path).refusal()
