"""The truth in a file of its own. All data is synthetic, but for the published results."""

import json

import polars as pl
import pytest
from commands import run, write_csv

import puma_fast as pf

ACCURACY = "--metric accuracy --resamples 9 --json"
JOINED = f"{ACCURACY} --truth y --pred p --id id"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv("gold.csv", id="1234", y="abab", team="xxyy")
    write_csv("new.csv", id="4321", p="babb")
    write_csv("same.csv", p="abbb")
    (tmp_path / "gold.txt").write_text("a\nb\na\nb\n")
    (tmp_path / "new.txt").write_bytes(b"\xef\xbb\xbfa\r\nb\r\n\r\nb")


def write(name, text):
    with open(name, "w", encoding="utf-8") as file:
        file.write(text)


def estimates(*words):
    return [one["estimate"] for one in run("score", *words).json()]


@pytest.mark.parametrize("write", ["write_csv", "write_ndjson", "write_parquet"])
def test_joined_by_id(write):
    getattr(pl.read_csv("gold.csv"), write)("gold")
    assert estimates("new.csv --truth-file gold --by team", JOINED) == [0.75, 0.5, 1]


@pytest.mark.parametrize(
    "words",
    [
        "new.txt --truth-file gold.txt",
        "new.txt --truth-file gold.csv --truth y",
        "same.csv --truth-file gold.txt --pred p",
        "same.csv --truth-file gold.csv --truth y --pred p",
        "new.json --truth-file gold.txt",
    ],
)
def test_line_by_line(words):
    write("new.json", '["a", "b", null, "b"]')
    (score,) = run("score", words, ACCURACY).json()
    assert (score["estimate"], score["n"]) == (0.75, 4)
    assert "line by line" in score["audit"][0]["text"]


def test_only_a_line_end_ends_a_segment():
    write("ref", 'one\u2028two, three\n"four\x0cfive\n[six]\n')
    write("hyp", "one two three\nfour five\n\n")
    assert estimates("hyp --truth-file ref --metric rouge1 --json") == [pytest.approx(2 / 3)]


def test_what_surrounds_the_lines():
    write("gold.txt", "label\n" + "a\nb\n" * 3 + "\n\n")
    write("new.txt", "guess\n" + "a\nb\n" * 2 + "a\n\n\n")
    (score,) = run("score new.txt --truth-file gold.txt", ACCURACY).json()
    assert score["estimate"] == pytest.approx(5 / 7)
    assert "The first line, 'label', was taken as an item" in str(score["audit"])


def test_every_item_of_the_truth_is_due():
    write_csv("long.csv", id="12341", model="aaaab", y="ababa")
    flags = f"{ACCURACY} --truth-file gold.csv --truth y --pred y --id id --system model"
    whole, partial = run("score long.csv", flags).json()
    assert (whole["estimate"], partial["estimate"], partial["n"]) == (1, 0.25, 4)
    assert [(entry["kind"], entry["count"]) for entry in partial["audit"]] == [("absent", 3)]


def test_an_id_that_the_truth_lacks_is_left_out_only_on_request():
    write_csv("more.csv", id="12345", p="ababa")
    words = "more.csv --truth-file gold.csv", JOINED
    assert "more.csv, line 6: id '5' is not in gold.csv" in run("score", *words).refusal()
    assert estimates(*words, "--skip-unlabelled") == [1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("new.csv --truth y --pred p", "name that with --truth-file"),
        ("gold.csv new.csv --truth y --pred p", "name that with --truth-file"),
        ("gold.txt new.txt", "name that with --truth-file"),
        ("new.csv --pred p", "name that with --truth-file"),
        ("gold.csv --truth y --pred Y", "both the truth and the predictions"),
        ("new.csv --truth-file gold.csv --truth y --pred p", "join them with --id id"),
        ("new.csv --truth-file gold.csv --pred p", "name its column with --truth"),
        ("same.csv --truth-file gold.txt", "name its column with --pred"),
        ("new.txt --truth-file tabs.txt", "name its column with --truth"),
        ("short.txt --truth-file gold.txt", "short.txt has 3 lines and gold.txt has 4 lines"),
        ("gold.txt --truth-file new.txt", "new.txt, line 3: the true value is missing"),
        ("new.txt --truth-file gold.txt --by team", "--by names a column"),
        ("new.txt --truth-file gold.txt --truth-file new.txt", "only for the references"),
        ("new.csv --truth-file twice.csv --truth y --pred p --id id", "twice.csv, line 3: id '1'"),
        ("new.csv --truth-file gaps.csv --truth y --pred p --id id", "gaps.csv, line 3: the true"),
    ],
)
def test_refusals(words, message):
    write("short.txt", "a\nb\na\n")
    write("tabs.txt", "1\ta\n2\tb\n3\ta\n4\tb\n")
    write_csv("twice.csv", id="11", y="ab")
    write_csv("gaps.csv", id="1234", y=["a", " ", "a", "b"])
    assert message in run("score", words, ACCURACY).refusal()


def test_compare_and_gate():
    write("old.txt", "a\nb\na\nb\n" * 20)
    write("bad.txt", "b\na\na\nb\n" * 20)
    flags = "--truth-file old.txt --metric accuracy --resamples 99 --json"
    board = run("compare old.txt bad.txt", flags).json()
    assert {name: rank["rank"] for name, rank in board["ranks"].items()} == {"old": 1, "bad": 2}
    outcome = run("gate old.txt bad.txt --margin 0.01", flags)
    assert (outcome.code, json.loads(outcome.out)["gain"]) == (1, -0.5)


def test_a_report_of_a_frame_with_scores_by_class():
    frame = {
        "id": [4, 3, 2, 1],
        "p": list("baBb"),
        "b": [0.9, 0.2, 0.6, 0.7],
        "a": [0.1, 0.8, 0.4, 0.3],
    }
    columns = {"id": "id", "truth": "y", "pred": "p", "score": ["b", "a"]}
    report = pf.report(
        frame,
        task="classification",
        truth_file="gold.csv",
        case_sensitive=True,
        resamples=9,
        **columns,
    ).to_dict()
    scores = report["studies"][0]["scores"]["p"]
    assert (scores["accuracy"]["estimate"], scores["roc_auc_ovr"]["estimate"]) == (0.5, 0.75)
    assert [one["name"] for one in report["inputs"]] == ["the frame", "gold.csv"]


def test_published_results(shared):
    stem = shared / "translation/wmt22/generaltest2022.de-en"
    words = [f"{stem}.hyp.LT22.en", "--metric=bleu", "--resamples=9", "--json"]
    words += [f"--truth-file={stem}.ref.{name}.en" for name in "AB"]
    assert estimates(words[:-1]) == [pytest.approx(26.00705129445464)]
    assert estimates(words) == [pytest.approx(40.34858130305525)]
    folder = shared / "story_points/seven_regressors/clover"
    flags = "--truth storypoint --metric mae --resamples 9 --json --truth-file"
    found = estimates(folder / "clover_[DR]?R.txt", flags, folder / "clover.csv")
    assert found == pytest.approx([4.596354166666667, 3.385833333333333])
