"""Lists of class scores, and the metrics of scores and of fit, in each command."""

import json

import numpy as np
import polars as pl
import pytest
from commands import run, write_csv
from sklearn import metrics

from puma_fast._app.study import streaming

# As text, the classes 10 and 11 would sort before 2.
TRUTH = np.arange(120) % 12


def table(skill):
    odds = np.random.default_rng(skill).random((120, 12)) + skill / 4 * np.eye(12)[TRUTH]
    return odds / odds.sum(axis=1, keepdims=True)


def as_cells(scores):
    return list(map(json.dumps, scores.tolist()))


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_score_reads_a_list_for_each_row(tmp_path, monkeypatch, ending, large):
    path, scores = tmp_path / f"scores.{ending}", table(1)
    if ending == "csv":
        write_csv(path, y=TRUTH, p=["", *as_cells(scores[1:])])
    else:
        pl.DataFrame({"y": TRUTH, "p": [None, *scores[1:].tolist()]}).write_parquet(path)
    if large:
        monkeypatch.setattr(streaming, "_SMALL_BYTES", 0)
    flags = "--metric log_loss --metric top_k_accuracy --option k=3 --resamples 99 --json"
    loss, top = run("score", path, "--truth y --pred p", flags).json()
    assert loss["estimate"] == pytest.approx(metrics.log_loss(TRUTH[1:], scores[1:]))
    hits = metrics.top_k_accuracy_score(TRUTH[1:], scores[1:], k=3, normalize=False)
    assert top["estimate"] == pytest.approx(hits / 120)


@pytest.mark.parametrize("cell", ["[1]", "n/a", "[0.1, 0.2, 0.7]"])
def test_a_list_of_another_length_is_named_by_its_line(tmp_path, cell):
    path = write_csv(tmp_path / "p.csv", y="aba", p=["[0.5, 0.5]", cell, "[1, 0]"])
    message = run("score", path, "--truth y --pred p --metric log_loss").refusal()
    assert "line 3" in message and "the others list 2 scores" in message


@pytest.mark.parametrize("metric", ["log_loss", "brier", "top_k_accuracy"])
def test_the_gate_tells_better_lists_from_worse(tmp_path, metric):
    worse, better = (
        write_csv(tmp_path / f"{skill}.csv", id=range(120), y=TRUTH, p=as_cells(table(skill)))
        for skill in (1, 8)
    )
    flags = f"--id id --truth y --pred p --metric {metric} --margin 0.01 --resamples 199"
    assert (run("gate", worse, better, flags).code, run("gate", better, worse, flags).code) == (
        0,
        1,
    )


def test_a_report_ranks_by_a_metric_of_the_scores(tmp_path):
    a, b = table(1), table(3)
    columns = {"a": a.argmax(axis=1), "b": b.argmax(axis=1), "pa": as_cells(a), "pb": as_cells(b)}
    path = write_csv(tmp_path / "study.csv", y=TRUTH, half=TRUTH % 2, **columns)
    flags = "--task classification --truth y --pred a --pred b --by half --resamples 99"
    flags += " --metric log_loss --metric top_k_accuracy"
    assert "--score" in run("report", path, flags, "--out", tmp_path / "out").refusal()
    assert run("report", path, flags, "--score pa --score pb --out", tmp_path / "out").code == 0
    (study,) = json.loads((tmp_path / "out/report.json").read_text(encoding="utf-8"))["studies"]
    assert list(study["scores"]) == ["b", "a"]
    gap = metrics.log_loss(TRUTH, b) - metrics.log_loss(TRUTH, a)
    assert study["comparisons"][0]["difference"] == pytest.approx(gap)
    even = metrics.log_loss(TRUTH[::2], a[::2], labels=range(12))
    assert study["groups"][0]["scores"]["a"]["estimate"] == pytest.approx(even)
    assert all("top_k_accuracy" not in scores for scores in study["baselines"].values())
