"""A group, a run or a system's valid answers are scored with the whole study's classes."""

import pytest
from commands import run, write_csv
from sklearn.metrics import brier_score_loss, f1_score, matthews_corrcoef

import puma_fast as pf

GROUPS = {
    "all": ("bug bug task epic epic epic", "bug task task epic bug epic"),
    "false alarm": ("task task epic epic epic", "task bug epic epic story"),
    "no bug": ("task epic epic", "task epic task"),
    "one class": ("epic epic", "epic epic"),
    "one item": ("story", "story"),
}
TRUTH, PRED = ([label for pair in GROUPS.values() for label in pair[k].split()] for k in (0, 1))
NAMES = [name for name, (truth, _) in GROUPS.items() for _ in truth.split()]


def study_of(path, task="classification", **flags):
    report = pf.report(path, task=task, truth="y", pred="p", resamples=19, **flags)
    return report.to_dict()["studies"][0]


def by_group(study):
    return {g["value"]: g["scores"]["p"] and g["scores"]["p"]["estimate"] for g in study["groups"]}


@pytest.fixture
def path(tmp_path):
    return write_csv(tmp_path / "a.csv", id=range(len(TRUTH)), y=TRUTH, p=PRED, g=NAMES)


@pytest.mark.parametrize("options", [{}, {"labels": ["task", "epic"]}])
def test_groups_without_the_positive_class(path, options):
    study = study_of(path, metric="f1", pos_label="bug", by="g", options=options)
    undefined = dict.fromkeys(["no bug", "one class", "one item"])
    assert by_group(study) == {"all": 0.5, "false alarm": 0, **undefined}
    warnings = " ".join(study["warnings"])
    assert "Where g is 'no bug', 'one class': f1 is undefined" in warnings
    assert "Where g is 'one item': Too few" in warnings


def test_runs_without_the_positive_class(path):
    study = study_of(path, metric="recall", pos_label="bug", id="id", run="g")
    assert study["runs"]["p"] == dict.fromkeys(GROUPS) | {"all": 0.5}
    assert any("undefined in the runs 'false alarm'" in line for line in study["warnings"])


def test_a_group_keeps_the_classes_that_it_lacks(path):
    truth, pred = map(str.split, GROUPS["false alarm"])
    scores = by_group(study_of(path, metric="mcc", by="g"))
    assert scores["false alarm"] == pytest.approx(matthews_corrcoef(truth, pred))
    assert scores["one class"] is None
    scores = by_group(study_of(path, by="g", options={"zero_division": 0}))
    expected = f1_score(truth, pred, labels=sorted(set(TRUTH)), average="macro", zero_division=0)
    assert scores["false alarm"] == pytest.approx(expected)


def test_a_system_that_fails_on_every_positive(tmp_path):
    scores = ["", "", 0.1, 0.4, 0.2, 0.3]
    path = write_csv(tmp_path / "a.csv", y="aabbcc", p=["", "", *"abcc"], s=scores)
    study = study_of(path, metric="precision", pos_label="a", score="s")
    assert study["valid_only"]["p"]["precision"]["estimate"] == 0
    assert study["scores"]["p"]["roc_auc"]["estimate"] is None
    (brier,) = run("score", path, "--truth y --pred s --pos-label a --metric brier --json").json()
    assert brier["estimate"] == pytest.approx(brier_score_loss([0] * 4, scores[2:]))


def test_a_run_with_no_answer_has_no_correlation(tmp_path):
    columns = {"id": "abcabc", "run": "111222", "y": [1, 2, 3] * 2, "p": [1, 3, 2, "", "", ""]}
    path = write_csv(tmp_path / "a.csv", **columns)
    study = study_of(path, "estimation", metric="spearman", id="id", run="run")
    assert study["runs"]["p"] == {"1": pytest.approx(0.5), "2": None}


@pytest.mark.parametrize(
    ("metric", "score"), [("f1", 4 / 19), ("precision", 2 / 17), ("recall", 1)]
)
def test_the_baseline_of_a_binary_metric_is_always_positive(path, metric, score):
    study = study_of(path, metric=metric, pos_label="bug")
    assert study["baselines"]["always 'bug'"][metric]["estimate"] == pytest.approx(score)
    assert f"the trivial baseline, always 'bug', at {score:.3f}" in study["finding"]
    assert study["baselines"]["always 'epic'"]["accuracy"]["estimate"] == pytest.approx(10 / 17)


def test_the_baseline_of_a_mean_over_classes_is_the_majority(path):
    study = study_of(path, metric=["f1_macro", "f1"], pos_label="bug")
    assert "the trivial baseline, always 'epic'" in study["finding"]


def test_a_system_that_answers_in_one_cluster_only(tmp_path):
    path = write_csv(tmp_path / "a.csv", y=[1, 2, 3, 4], p=[1, 3, "", ""], g="aabb")
    study = study_of(path, "estimation", cluster="g")
    assert study["valid_only"]["p"]["mae"]["estimate"] == 0.5
    assert "spearman" not in study["scores"]["p"]
