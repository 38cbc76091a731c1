"""PUMA's database in every command, on small synthetic ones."""

import json

import numpy as np
import pytest
from commands import run
from puma_database import add_run, change, logprobs
from sklearn.metrics import log_loss, roc_auc_score

import puma_fast as pf
from puma_fast._app.study.puma.logprobs import class_chances

POINTS = [1, 2, 3, 5, 8, 13]
LABELS = ["Critical", "Major", "Minor"] * 2
FEW = "--resamples 19"


@pytest.fixture
def db(tmp_path):
    return tmp_path / "puma.db"


def plus(*errors):
    return [None if e is None else point + e for point, e in zip(POINTS, errors, strict=True)]


def study_of(path, **keywords):
    (study,) = pf.report(path, resamples=19, **keywords).to_dict()["studies"]
    return study


def scores_of(path, flags=""):
    return run("score", path, flags, FEW, "--json").json()


def estimates(path, flags=""):
    return [score["estimate"] for score in scores_of(path, flags)]


def told(result, words):
    return any(words in entry["text"] for entry in result["audit"])


def test_runs_of_the_same_stories_are_not_more_items(db):
    for error in (1, 2, 6):
        add_run(db, "a", POINTS, plus(*[error] * 6))
    (score,) = scores_of(db)
    assert (score["metric"], score["n"], score["estimate"]) == ("mae", 6, 3)
    assert told(score, "paired by their position")
    add_run(db, "b", POINTS, POINTS)
    scores = run("compare", db, FEW, "--json").json()["scores"]
    assert [own["n"] for own in scores.values()] == [6, 6]


@pytest.mark.parametrize(
    ("gold", "seed"), [(POINTS, 43), (POINTS[::-1], 42), (POINTS[:4], 42)], ids=str
)
def test_other_samples_with_random_ids_stay_unpaired(db, gold, seed):
    add_run(db, "a", POINTS, plus(0, 1, 2, 3, 4, 5))
    add_run(db, "b", gold, [point + 1 for point in gold], seed=seed)
    study = study_of(db)
    (pair,) = study["comparisons"]
    assert (study["items"], pair["difference"]) == (6 + len(gold), 1 - 2.5)
    assert not pair["test"].startswith("paired") and told(study, "left unpaired")
    assert [own["spr"]["estimate"] for own in study["operations"].values()] == [1, 1]
    assert all(test["pvalue"] is None for test in study["wilcoxon"])
    assert "every system was given" in run("compare", db, "--by dataset").refusal()


@pytest.mark.parametrize(("prompts", "items"), [("fedcba", 6), ("abcdef", 12), ("xxxxxx", 12)])
def test_prompts_show_the_stories_that_two_seeds_share(db, prompts, items):
    add_run(db, "a", POINTS, POINTS, prompt_hash=list("abcdef"))
    add_run(db, "a", POINTS[::-1], POINTS, prompt_hash=list(prompts), seed=43)
    assert scores_of(db)[0]["n"] == items


def test_real_ids_outrank_positions(db):
    add_run(db, "a", [1, 1, 2, 2], [1, 5, 2, 9], ids="wxyz")
    add_run(db, "b", [1, 1, 2, 2], [5, 1, 9, 2], ids="xwzy")
    (pair,) = run("compare", db, FEW, "--json").json()["differences"]
    assert (pair["difference"], pair["standard_error"]) == (0, 0)


def test_each_pair_is_compared_on_what_it_shares(db):
    add_run(db, "a", POINTS, plus(1, 1, 1, 1, 7, 7), ids=range(6))
    add_run(db, "b", POINTS, plus(0, 0, 0, 0, 0, 6), ids=range(6))
    add_run(db, "trial", POINTS[:3], [3, 4, 5], ids=range(3))
    add_run(db, "one story", POINTS[:1], [1], ids=range(1))
    board = run("compare", db, FEW, "--json").json()
    gaps = {(d["first"][0], d["second"][0]): d["difference"] for d in board["differences"]}
    assert gaps == pytest.approx({("a", "b"): 2, ("a", "t"): -1, ("b", "t"): -2})
    assert [own["n"] for own in board["scores"].values()] == [6, 6, 3]
    assert [name[0] for name in board["ranks"]] == ["b", "t", "a"]
    least = min(board["differences"], key=lambda d: d["pvalue"])
    assert least["adjusted_pvalue"] == pytest.approx(min(3 * least["pvalue"], 1))
    against = run("compare", db, FEW, "--json --against", ["a / cot"]).json()["differences"]
    assert [d["difference"] for d in against] == pytest.approx([-2, 1])
    study = study_of(db, by="gold_label")
    assert [len(group["scores"]) for group in study["groups"]] == [3] * 6
    assert "on different items" in study["finding"] and told(study, "'one story / cot' was left")


def test_a_perturbation_with_random_ids(db):
    gold = np.repeat(POINTS, 2).tolist()
    answers = [point + error for point in POINTS for error in (1, 4)]
    add_run(db, "a", gold, answers, perturbation=[None, "typos"] * 6)
    study = study_of(db)
    (typos,) = study["perturbations"]
    assert (study["items"], typos["items"], typos["original"], typos["perturbed"]) == (6, 6, 1, 4)
    assert [one["calls"] for one in study["emissions"]] == [12]


def test_only_dry_and_unfinished_runs(db):
    add_run(db, "a", POINTS, [None] * 6, raw_response="[dry-run]")
    add_run(db, "b", POINTS, POINTS, status="error")
    message = run("score", db).refusal()
    assert "dry run" in message and "did not finish" in message


def test_parse_failures_and_format_failures_are_told_apart(db):
    replies = ["1", "2", '{"size": "M"}', '{"points": ', "Hmm.", ""]
    add_run(db, "a", POINTS, [1, 2, None, None, None, None], raw_response=replies)
    (score,) = scores_of(db, "--metric spr")
    assert score["estimate"] == pytest.approx(2 / 6)
    counts = {entry["kind"]: entry["count"] for entry in score["audit"]}
    assert (counts["parse_failure"], counts["format_failure"]) == (3, 1)
    # With an option, SPR is the library's own, of the raw replies.
    assert estimates(db, '--metric spr --option required=["size"]') == [pytest.approx(1 / 6)]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("UPDATE instances SET gold_label = 'big' WHERE gold_label = '13'", "'big'"),
        ("DELETE FROM instances WHERE gold_label = '13'", "true value is missing"),
        ("UPDATE predictions SET latency_ms = -1 WHERE run_id = 'r1'", "negative"),
        ("UPDATE predictions SET parsed_label = '1e305' WHERE pred_id = 1", "too large"),
        ("UPDATE emissions SET co2_kg = 'lots' WHERE run_id = 'r1'", "'lots'"),
        ("UPDATE runs SET status = 'running' WHERE run_id = 'r1'", "did not finish"),
    ],
)
def test_one_studys_fault_spares_the_others(db, fault, words):
    add_run(db, "a", POINTS, POINTS)
    add_run(db, "a", LABELS, LABELS, "triage")
    change(db, fault)
    report = pf.report(db, resamples=19)
    (study,), (failed,) = (report.to_dict()[key] for key in ("studies", "failed_studies"))
    assert (study["name"], failed["name"]) == ("triage", "estimation")
    assert words in failed["reason"] and failed["reason"] in str(report)
    with pytest.raises(ValueError, match=words):
        pf.report(db, dataset="estimation", resamples=19)


def test_every_output_names_the_study_that_failed(db, tmp_path):
    for model in "ab":
        add_run(db, model, [*POINTS, "big"], [*POINTS, 1])
        add_run(db, model, LABELS, LABELS, "triage")
    for command in ("score", "score --json", "compare", "compare --json"):
        assert "estimation could not be scored" in run(command, db, FEW).out


CHANCES = [
    {"Critical": 0.7, "Major": 0.2, "Minor": 0.1},
    {"Critical": 0.5, "Major": 0.4, "Minor": 0.1},
    {"Minor": 0.9, "Critical": 0.05, "Major": 0.05},
    {"Major": 0.35, "Critical": 0.45, "Minor": 0.2},
    {"Major": 0.8, "Critical": 0.1, "Minor": 0.1},
    {"Major": 0.6, "Minor": 0.3, "Critical": 0.1},
]


def test_class_scores(db):
    answers = [next(iter(own)) for own in CHANCES]
    add_run(db, "a", LABELS, answers, "triage", logprobs_json=list(map(logprobs, CHANCES)))
    add_run(db, "a", LABELS[:2], LABELS[:2], "triage", ids="xy", seed=7)
    table = np.array([[own[label] for label in LABELS[:3]] for own in CHANCES])
    gold = np.array(LABELS)
    critical, major = (roc_auc_score(gold == LABELS[k], table[:, k]) for k in (0, 1))
    # Each answer's own probability, though it be not the likeliest, is alone in its bin.
    ece = np.mean([0.3, 0.5, 0.1, 0.35, 0.2, 0.6])
    metrics = "--metric roc_auc --metric roc_auc_ovr --metric log_loss --metric ece"
    assert estimates(db, metrics) == pytest.approx(
        [critical, roc_auc_score(gold, table, multi_class="ovr"), log_loss(gold, table), ece]
    )
    assert estimates(db, "--metric roc_auc --pos-label major") == [pytest.approx(major)]
    scores = study_of(db)["scores"]["a / cot"]
    assert [scores[m]["estimate"] for m in ("roc_auc", "ece")] == pytest.approx([critical, ece])
    change(db, "UPDATE predictions SET logprobs_json = NULL, confidence = 0.9")
    scores = study_of(db)["scores"]["a / cot"]
    assert ("roc_auc" in scores, scores["ece"]["estimate"]) == (False, pytest.approx(0.9 - 5 / 8))
    assert "log-probabilities" in run("score", db, "--metric roc_auc").refusal()
    assert "whichever class" in run("report", db, "--score confidence").refusal()


def test_without_critical_every_class_is_scored(db):
    stored = [logprobs({"A": p, "B": 1 - p}) for p in (0.9, 0.6, 0.7, 0.55)]
    add_run(db, "a", "AABB", "AAAA", "priorities", logprobs_json=stored)
    assert study_of(db)["scores"]["a / cot"]["roc_auc_ovr"]["estimate"] == 0.75


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (logprobs({" Major": 0.6, " Critical": 0.2, " The": 0.2}, ["It", " is"]), 0.25),
        (logprobs({"Maj": 0.5, "Crit": 0.2, " critical": 0.1}, ["**"], ["or", "**"]), 0.375),
        (logprobs({"Major": 0.9, "Critical": 0.1}, ["<think>", "Major", "?", "</think>"]), 0.1),
        (logprobs({"Major": 0.5, "Minor": 0.5}), 0),
        (logprobs({"M": 0.5, "Crit": 0.5}, after=["ajor"]), None),
        (logprobs({"Major": 1}), None),
        ('[{"token": "Major"}]', None),
        ("[{", None),
        ("7", None),
    ],
)
def test_the_chance_of_critical_where_the_answer_starts(stored, expected):
    chances = class_chances(stored, "Major", LABELS[:3])
    assert (chances and chances["Critical"]) == pytest.approx(expected)


def test_a_token_among_its_own_alternatives_counts_once():
    (token,) = json.loads(logprobs({"Major": 0.75, "Critical": 0.25}))
    token["top_logprobs"].append({"token": "Major", "logprob": token["logprob"]})
    assert class_chances(json.dumps([token]), "Major", LABELS[:3])["Major"] == pytest.approx(0.75)


def test_flags_go_to_the_data_sets_that_they_concern(db):
    for model in "ab":
        add_run(db, model, POINTS, plus(1, 1, 1, 1, 1, 7))
    add_run(db, "a", LABELS, ["Critical"] * 6, "triage")
    given = {"metric": ["fbeta", "mdae"], "options": {"beta": 2}, "pos_label": "critical"}
    report = pf.report(db, against="b / cot", resamples=19, **given).to_dict()
    points, triage = report["studies"]
    assert (points["metrics"][0], points["comparisons"][0]["second"]) == ("mdae", "b / cot")
    assert triage["scores"]["a / cot"]["fbeta"]["estimate"] == pytest.approx(10 / 14)
    assert [s["system"] for s in scores_of(db)][1:] == ["estimation: b / cot", "triage: a / cot"]
    assert estimates(db, "--dataset triage --metric median --pred tokens_in") == [52.5]
    assert "Did you mean 'triage'" in run("score", db, "--dataset triag").refusal()
    assert "fits none" in run("score", db, "--dataset triage --metric mae").refusal()
    assert study_of(db, dataset="estimation", task="classification")["task"] == "classification"


def test_a_system_that_never_parses_has_an_spr(db):
    add_run(db, "a", LABELS, LABELS, "triage")
    add_run(db, "b", LABELS, [None] * 6, "triage")
    add_run(db, "a", POINTS, POINTS)
    flags = "--metric spr --dataset triage --json"
    assert run("compare", db, flags, FEW).json()["differences"][0]["difference"] == 1
    assert estimates(db, "--metric spr --case-sensitive") == [1, 1, 0]


def test_compare_speeds(db):
    add_run(db, "a", POINTS, POINTS, latency_ms=500, tokens_out=10)
    add_run(db, "b", POINTS, POINTS, latency_ms=250, tokens_out=[5, 10, 15] * 2)
    for metric, gap in (("tokens_per_second", 20 - 40), ("p50", 250)):
        board = run("compare", db, "--metric", metric, FEW, "--json").json()
        assert board["differences"][0]["difference"] == pytest.approx(gap)
        assert next(iter(board["ranks"])) == "b / cot"


def test_gate_on_two_databases(tmp_path):
    gold = POINTS * 5
    base, new = tmp_path / "base.db", tmp_path / "new.db"
    add_run(base, "a", gold, gold, latency_ms=100)
    add_run(base, "a", gold[::-1], gold, seed=43, latency_ms=100)
    add_run(new, "b", gold, [None, *(point + 2 for point in gold[1:])], latency_ms=100)
    verdict = run("gate", base, new, "--margin 1 --json").json()
    guess = np.mean(POINTS) - 1
    assert (verdict["verdict"], verdict["n"]) == ("regressed", 30)
    assert (verdict["gain"], verdict["spr"]["new"]) == pytest.approx((-(58 + guess) / 30, 29 / 30))
    assert run("gate", base, new, "--metric p50 --margin 50", FEW).code == 0
    assert run("gate", base, new, "--metric p50 --margin 50 --min-spr 0.99", FEW).code == 1
    gain = run("gate", base, new, "--metric spr --margin 0.5 --json", FEW).json()["gain"]
    assert gain == pytest.approx(-1 / 30)
    change(new, "UPDATE predictions SET seed = 1")
    assert "share no item" in run("gate", base, new, "--margin 1").refusal()
    add_run(new, "c", gold, gold)
    assert "holds the systems" in run("gate", base, new, "--margin 1").refusal()
