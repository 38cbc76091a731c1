"""`puma-fast score`, and how every command reads its files and ends."""

import gzip
import io
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from commands import run, write_csv
from sklearn.metrics import f1_score, roc_auc_score

import puma_fast as pf
from puma_fast._app import commands
from puma_fast._app.study import streaming

F1 = "--metric f1_macro --truth y --pred p --resamples 99 --json"
MAE = "--metric mae --truth y --pred p --resamples 99 --json"
LONG = "--metric accuracy --id id --system model --truth y --pred p --resamples 99 --json"


def estimates(outcome):
    return {score["system"]: score["estimate"] for score in outcome.json()}


def audit(score):
    return {entry["kind"]: entry["count"] for entry in score["audit"]}


def test_spellings_failures_and_strays_are_scored_and_stated(tmp_path):
    y = ["bug", "Bug ", "bug", "task", "task", "NA", "NA", "café"]
    p = ["BUG", "bug", "", " task", "idea", "NA", "None", "cafe\u0301"]
    (score,) = run("score", write_csv(tmp_path / "a.csv", y=y, p=p), F1).json()
    expected = f1_score(
        [0, 0, 0, 1, 1, 2, 2, 3], [0, 0, 9, 1, 9, 2, 9, 3], labels=range(4), average="macro"
    )
    assert score["estimate"] == pytest.approx(expected)
    assert score["low"] < expected < score["high"]
    assert (score["n"], score["labels"]) == (8, ["NA", "bug", "café", "task"])
    counts = [(entry["kind"], entry["count"]) for entry in score["audit"] if entry["count"]]
    assert counts == [("normalised", 1), ("normalised", 3), ("stray", 2), ("failed", 1)]


def test_a_file_named_twice_is_not_twice_the_items(tmp_path, monkeypatch):
    path = write_csv(tmp_path / "a.csv", y="ab", p="ab")
    for size in (1 << 20, 0):
        monkeypatch.setattr(streaming, "_SMALL_BYTES", size)
        assert "a.csv is named twice" in run("score", path, tmp_path / "*.csv", F1).refusal()


def test_each_reply_is_a_number_by_itself(tmp_path):
    path = write_csv(tmp_path / "a.csv", y=[1] * 5, r=["1,5", "2.5", "1,000", "1.250", "3"])
    (score,) = run("score", path, "--response r --metric mean --resamples 99 --json").json()
    assert (score["estimate"], score["n"]) == ((1.5 + 2.5 + 1.25 + 3) / 4, 4)


def test_a_doubted_label_is_no_answer(tmp_path):
    doubts = ["I doubt it is a bug.", "I can't say whether it is a bug", "Not: bug"]
    answers = ["It is not a task, it is a bug.", "No doubt it is a bug"]
    path = write_csv(tmp_path / "a.csv", y=["bug"] * 5, r=doubts + answers)
    (score,) = run("score", path, "--truth y --response r --metric accuracy --json").json()
    assert (score["estimate"], audit(score)["failed"]) == (0.4, 3)


def test_a_note_names_its_metric_unless_all_share_it(tmp_path):
    path = write_csv(tmp_path / "a.csv", y=range(9), p=[1, 0, 2, "", 5, 4, 9, 7, 8])
    found = run("score", path, "--truth y --pred p --metric mae --metric spearman --resamples 99")
    assert "p (spearman): 1 missing prediction dropped." in found.out


def test_whole_numbers_match_however_they_were_written(tmp_path):
    path = write_csv(tmp_path / "a.csv", y=[1, 0, 1, 1], p=["1.0", "0.0", "", "True"])
    assert estimates(run("score", path, F1.replace("f1_macro", "recall"))) == {"p": 2 / 3}


def test_the_interval_is_the_librarys(tmp_path):
    y, p = np.random.default_rng(0).integers(1, 9, (2, 80))
    (score,) = run("score", write_csv(tmp_path / "a.csv", y=y, p=p), MAE, "--seed 5").json()
    expected = pf.bootstrap("mae", y, p, rng=5, n_resamples=99).confidence_interval
    assert (score["low"], score["high"]) == pytest.approx(tuple(expected))


def test_every_format_gives_the_same_result(tmp_path, monkeypatch):
    frame = pl.DataFrame({"y": [1.5, 2, 3, 8], "p": [1.0, None, 3.25, 5]})
    frame.write_csv(tmp_path / "a.csv")
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_ndjson(tmp_path / "a.jsonl")
    frame.write_excel(tmp_path / "a.xlsx")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress((tmp_path / "a.csv").read_bytes()))
    (tmp_path / "a.txt").write_text("Results\n\nY ;P\n1,5;1\n2;\n\n3;3,25\n8;5\n", "utf-16")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(frame.write_csv().encode())))
    # The failure costs the mean distance from 2 to the true values.
    expected = (0.5 + (0.5 + 0 + 1 + 6) / 4 + 0.25 + 3) / 4
    for path in [*tmp_path.iterdir(), "-"]:
        assert estimates(run("score", path, MAE)) == {"p": pytest.approx(expected)}, path


def test_systems_are_joined_by_id_and_a_lost_row_is_a_failure(tmp_path):
    path = write_csv(
        tmp_path / "a.csv",
        id=["7", "007", "8", " 8\u200b", "7", "7"],
        model="aaabbb",
        y="xyyyxx",
        p="xyxyxx",
    )
    a, b = run("score", path, LONG).json()
    assert (a["estimate"], b["estimate"], a["n"], b["n"]) == (2 / 3, 2 / 3, 3, 3)
    assert (audit(a), audit(b)) == ({}, {"duplicate": 1, "absent": 1})


def test_each_file_can_be_a_system(tmp_path):
    write_csv(tmp_path / "old.csv", id=[1, 2, 3], y="aab", p="abb")
    write_csv(tmp_path / "new.csv", id=[3, 2, 1], y="baa", p="baa")
    found = run("score", tmp_path / "*.csv", LONG.replace("--system model", "--per-file"))
    assert estimates(found) == {"new": 1, "old": 2 / 3}


def test_repeated_runs_are_not_more_items(tmp_path):
    y, p = np.random.default_rng(0).integers(1, 9, (2, 200))
    columns = {"id": np.arange(200), "y": y, "p": p}
    once = write_csv(tmp_path / "once.csv", **columns)
    thrice = {name: np.tile(column, 3) for name, column in columns.items()}
    thrice = write_csv(tmp_path / "thrice.csv", **thrice, run=np.repeat([1, 2, 3], 200))
    flags = MAE.replace("99", "2000") + " --id id"
    (a,), (b,) = run("score", once, flags).json(), run("score", thrice, flags, "--run run").json()
    assert (b["n"], b["estimate"]) == (200, pytest.approx(a["estimate"]))
    assert b["high"] - b["low"] == pytest.approx(a["high"] - a["low"], rel=0.1)


def test_an_item_counts_once_however_many_runs_answered_it(tmp_path):
    path = write_csv(
        tmp_path / "a.csv", id="aaabbc", run="123121", y=[0] * 6, p=[1, 2, 6, 1, 3, 10]
    )
    assert estimates(run("score", path, MAE, "--id id --run run")) == {"p": pytest.approx(5)}


def test_metrics_of_scores_and_of_one_column(tmp_path):
    y, p = ["Hi", "lo", "hi", "lo", "hi", "lo"], [0.9, 0.4, 0.3, 0.1, 0.8, ""]
    path = write_csv(tmp_path / "a.csv", y=y, p=p)
    (auc,) = run("score", path, F1.replace("f1_macro", "roc_auc"), "--pos-label HI").json()
    assert (auc["estimate"], auc["n"]) == (pytest.approx(roc_auc_score([1, 0, 1, 0, 1], p[:5])), 5)
    found = run("score", path, "--metric quantile --option q=0.25 --pred p --json")
    assert estimates(found) == {"p": 0.3}


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("bug", True),
        (" **Bug**.", True),
        ('{"label": "bug", "why": "no question"}', True),
        ('Sure!\n```json\n{"Label": "BUG"}\n```', True),
        ("<think>A question?</think>The type is a bug.", True),
        ("It crashes.\nLabel: bug", True),
        ("This is not a bug", False),
        ("Label: bug\nLabel: question", False),
        ('{"label": "bug"', False),
        ("", False),
    ],
)
def test_predictions_from_replies(tmp_path, reply, right):
    path = write_csv(tmp_path / "a.csv", y=["bug", "question"], r=[reply, '{"label": "question"}'])
    (score,) = run("score", path, "--metric accuracy --truth y --response r --json").json()
    assert (score["estimate"], audit(score).get("failed", 0)) == ((1, 0) if right else (0.5, 1))


def test_spr_is_of_the_raw_replies(tmp_path):
    path = write_csv(tmp_path / "a.csv", r=['{"a": 1}', '<think>Hm.</think>{"a": 1}'])
    assert estimates(run("score", path, "--metric spr --response r --json")) == {"r": 0.5}


def test_numbers_from_replies(tmp_path):
    replies = [
        '{"points": 3, "confidence": 0.9}',
        "My estimate is 5 story points.",
        "0.5",
        "3 or 5",
    ]
    path = write_csv(tmp_path / "a.csv", y=[3, 5, 0.5, 3], r=replies)
    flags = "--metric mae --truth y --response r --json"
    assert estimates(run("score", path, flags)) == {"r": pytest.approx((2 + 2.5) / 4 / 4)}
    write_csv(path, y=[3, 5], r=['{"low": 1, "high": 3}', '{"low": 5, "high": 8}'])
    assert "choose with --key" in run("score", path, flags).refusal()
    assert estimates(run("score", path, flags, "--key high")) == {"r": 1.5}


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("y,q\na,a\n", F1, "no column 'p'"),
        ("y,p\n", F1, "no rows"),
        ("y,p\na,a\n,b\nb,b\n", F1, "line 3, column 'y': the true value is missing"),
        ("y,p\na,a\n \t,b\nb,b\n", F1, "line 3, column 'y': the true value is missing"),
        ("y,p\n1,1\nfive,2\n", MAE, "line 3, column 'y': 'five' is not a finite number"),
        ("y,p\na,a\nb,b\n", F1 + " --option bta=2", "--option bta is not an option"),
        ("y,p\na,a\nb,b\n", F1 + " --metric mae", "take different data"),
        ("y,p\na,a\nb,b\n", F1 + " --confidence 95", "--confidence is 95.0"),
        ("y,p\na,a\nb,b\n", F1.replace("f1_macro", "f1"), "Pass --pos-label"),
        ("y,p\na,a\nb,b\n", "--metric f1_macro --pred p", "--truth"),
        ("y,p,m\na,a,x\nb,b,x\n", F1 + " --system m", "--id"),
        ("id,model,y,p\n1,m,a,a\n2,m,a,a\n1,m,a,b\n", LONG, "line 4: id '1' of 'm' is also at"),
        ("id,model,y,p\n1,m,a,a\n1,n,b,b\n", LONG, "line 3: id '1' has the truth 'b', but 'a'"),
        ("id,model,y,p\n1,m,a,a\n2,n,b,b\n", LONG, "share no id"),
        ("id,model,y,p\n1,m,a,a\n,m,b,b\n", LONG, "line 3, column 'id': the cell is empty"),
    ],
)
def test_bad_input_gives_one_message(tmp_path, text, flags, message):
    (tmp_path / "a.csv").write_text(text)
    assert message in run("score", tmp_path / "a.csv", flags).refusal()


def test_unlabelled_items_are_left_out_only_on_request(tmp_path):
    path = write_csv(tmp_path / "a.csv", y=["a", "", "b"], p="abb")
    (score,) = run("score", path, F1, "--skip-unlabelled").json()
    assert (score["estimate"], score["n"], audit(score)) == (1, 2, {"rejected": 1})


def test_a_flag_given_twice_is_refused():
    assert "is given twice" in run("score a.csv", F1, "--truth z").err


def test_control_characters_do_not_reach_the_terminal(tmp_path):
    path = write_csv(tmp_path / "a.csv", y=["\x1b[2J", "b"], p=["\x1b[2J", "\x07"])
    out = run("score", path, "--metric recall_per_class --truth y --pred p").out
    assert r"\x1b[2J" in out and "\x1b" not in out and "\x07" not in out


@pytest.fixture
def logs(tmp_path, monkeypatch):
    """Three files, each of them streamed. The last brings a new class and failures."""
    monkeypatch.setattr(streaming, "_SMALL_BYTES", 0)
    rng = np.random.default_rng(0)
    y = np.append(rng.integers(1, 4, 600), rng.integers(1, 5, 300))
    frame = pl.DataFrame(
        {"y": y, "p": np.where(rng.random(900) < 0.7, y, 1), "x": y + rng.random(900)}
    )
    frame[899, "p"] = None
    frame[:100].write_csv(tmp_path / "part-1")
    frame[100:600].write_parquet(tmp_path / "part-2")
    frame[600:].write_csv(tmp_path / "part-3")
    frame.write_ndjson(tmp_path / "whole.jsonl")
    return frame


def test_streamed_parts_give_the_bits_of_the_whole(tmp_path, logs):
    (score,) = run("score", tmp_path / "part-*", F1).json()
    assert [score] == run("score", tmp_path / "whole.jsonl", F1).json()
    assert [score] == run("score", sorted(tmp_path.glob("part-*"))[::-1], F1).json()
    expected = f1_score(logs["y"], logs["p"].fill_null(0), labels=[1, 2, 3, 4], average="macro")
    assert (score["estimate"], score["n"]) == (pytest.approx(expected), 900)


def test_a_streamed_file_still_names_the_place(tmp_path, logs):
    logs[500, "y"] = None
    logs.write_parquet(tmp_path / "a.parquet")
    assert "a.parquet, row 501, column 'y'" in run("score", tmp_path / "a.parquet", F1).refusal()


def test_on_a_cluster(tmp_path, logs):
    from distributed import LocalCluster

    parts, exact = tmp_path / "part-*", MAE.replace("--pred p", "--pred x --pred p")
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        there = ["--scheduler", cluster.scheduler_address]
        assert run("score", parts, F1, there).json() == run("score", parts, F1).json()
        found = estimates(run("score", parts, exact, there))
        assert found == pytest.approx(estimates(run("score", parts, exact)))
        assert found["x"] == pytest.approx((logs["x"] - logs["y"]).mean())
        (tmp_path / "1.tsv").write_text("y\tp\n1,5\t1\n2\t2\n")
        (tmp_path / "2.tsv").write_text("y\tp\n1.200\t1000\n3\t3\n")
        found = estimates(run("score", tmp_path / "*.tsv", MAE, there))
        assert found == {"p": pytest.approx((0.5 + 200) / 4)}
        assert "no column 'z'" in run("score", parts, MAE, "--pred z", there).refusal()
        assert "Leave out --id" in run("score", parts, MAE, "--id x", there).refusal()


@pytest.mark.parametrize(
    ("fault", "code"),
    [(KeyError, 70), (BaseException, 70), (SystemExit, 70), (KeyboardInterrupt, 130)],
)
def test_a_crash_is_no_verdict(monkeypatch, fault, code):
    def crash():
        raise fault(1)

    monkeypatch.setattr(commands, "info", crash)
    assert run("info").code == code


def test_without_the_extra_it_says_what_to_install(backend):
    script = (
        "import runpy, sys; sys.modules.update(polars=None, matplotlib=None); "
        "runpy.run_module('puma_fast', run_name='__main__')"
    )
    done = {
        command[0]: subprocess.run(
            [sys.executable, "-c", script, *command], capture_output=True, text=True
        )
        for command in (["info"], ["report", "a.csv"])
    }
    assert done["info"].returncode == 0 and f"backend: {backend}" in done["info"].stdout
    assert done["report"].returncode == 2
    advice = "in a clone of puma_fast, run pip install '.[report]'"
    assert done["report"].stderr == f"puma-fast: This needs polars; {advice}\n"


def test_text_and_retrieval_columns(tmp_path):
    rows = [
        {"refs": ["a b", "c d"], "text": "c d", "relevant": [1], "ranked": ["2", "1"]},
        {"refs": ["a b"], "text": None, "relevant": [3], "ranked": ["3"]},
    ]
    path = tmp_path / "a.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    assert estimates(run("score", path, "--metric rouge1 --truth refs --pred text --json")) == {
        "text": 0.5
    }
    found = run("score", path, "--metric mrr --truth relevant --pred ranked --json")
    assert estimates(found) == {"ranked": 0.75}
