"""The databases that PUMA's own runner wrote, against SQL, NumPy and scikit-learn."""

import json
import sqlite3
from contextlib import closing
from functools import cache

import numpy as np
import pytest
from commands import run
from sklearn.metrics import f1_score, roc_auc_score

import puma_fast as pf

BEST = "mistral:7b / zero-shot-cot"
CLASSES = ["Critical", "Major", "Minor", "Trivial"]


@cache
def studies(path):
    """One report serves both backends: what is tested here is the reading."""
    report = pf.report(path, resamples=19).to_dict()
    assert report["failed_studies"] == []
    return {study["name"]: study for study in report["studies"]}


def select(path, columns, dataset, system, where="perturbation IS NULL"):
    query = f"""
        SELECT {columns} FROM predictions JOIN instances USING (instance_id)
        WHERE dataset LIKE '{dataset}%' AND model || ' / ' || strategy = '{system}' AND {where}
        ORDER BY pred_id
    """
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
        return list(map(list, zip(*db.execute(query), strict=True)))


def charged_errors(gold, answers):
    """A failure costs what a guess among the other items' true values would."""
    gold = np.array(gold, float)
    guess = np.abs(gold[:, None] - gold).sum(axis=1) / len(gold)
    errors = np.abs(gold - np.array(answers, float))
    return np.where(np.isnan(errors), guess, errors)


def macro_f1(gold, answers):
    return f1_score(gold, [a or "none" for a in answers], labels=CLASSES, average="macro")


@pytest.fixture
def whole(shared):
    return shared / "puma_db/puma.db"


def test_three_studies(whole):
    assert {name: (own["task"], own["items"]) for name, own in studies(whole).items()} == {
        "triage_jira": ("classification", 200),
        "estimation_tawos": ("estimation", 200),
        "prioritization_jira": ("classification", 60),
    }
    audit = studies(whole)["prioritization_jira"]["audit"]
    assert any("Every true label is 'A'" in entry["text"] for entry in audit)


def test_stories_are_paired_by_position(whole):
    study = studies(whole)["estimation_tawos"]
    first = study["comparisons"][0]
    a, b = (
        charged_errors(*select(whole, "gold_label, parsed_label", "estimation", first[side]))
        for side in ("first", "second")
    )
    assert first["difference"] == pytest.approx(a.mean() - b.mean())
    # Unlike the difference, this needs the right pairs.
    assert first["effect_size"] == pytest.approx((a - b).mean() / (a - b).std(ddof=1), rel=0.01)


def test_valid_only_scores_are_pumas_own(whole):
    gold, answers = select(
        whole, "gold_label, parsed_label", "estimation", BEST, "parsed_label IS NOT NULL"
    )
    expected = np.abs(np.array(gold, float) - np.array(answers, float)).mean()
    found = studies(whole)["estimation_tawos"]["valid_only"][BEST]["mae"]["estimate"]
    assert found == pytest.approx(expected)


def test_auc_and_calibration_need_no_flags(whole):
    where = "perturbation IS NULL AND logprobs_json IS NOT NULL"
    columns = "gold_label, parsed_label, confidence, logprobs_json"
    gold, answers, confidence, stored = map(np.array, select(whole, columns, "triage", BEST, where))
    chances = []
    for (token,) in map(json.loads, stored):
        own = {one["token"]: np.exp(one["logprob"]) for one in (token, *token["top_logprobs"])}
        chances.append(own["Critical"] / sum(own.values()))
    area = roc_auc_score(gold == "Critical", chances)
    assert round(area, 3) == 0.963
    assert round(roc_auc_score(gold == "Critical", confidence), 3) == 0.680
    gaps = np.bincount(np.ceil(confidence * 10).astype(int), (gold == answers) - confidence)
    study = studies(whole)["triage_jira"]
    scores = {name: own["estimate"] for name, own in study["scores"][BEST].items()}
    assert scores["roc_auc"] == pytest.approx(area)
    assert scores["ece"] == pytest.approx(np.abs(gaps).sum() / len(gold))
    assert "calibration" in study["curves"][BEST]


def test_perturbed_inputs_are_scored_apart(whole):
    study, columns = studies(whole)["triage_jira"], "gold_label, parsed_label"
    original = macro_f1(*select(whole, columns, "triage", BEST))
    perturbed = macro_f1(*select(whole, columns, "triage", BEST, "perturbation = 'case_upper'"))
    (found,) = (one for one in study["perturbations"] if one["system"] == BEST)
    assert study["scores"][BEST]["f1_macro"]["estimate"] == pytest.approx(original)
    assert (found["original"], found["perturbed"]) == pytest.approx((original, perturbed))


def test_score_measures_the_calls(whole):
    flags = "--dataset triage_jira --metric spr --metric p95 --metric tokens_per_second"
    scores = run("score", whole, flags, "--resamples 19 --json").json()
    answers, times, tokens = select(whole, "parsed_label, latency_ms, tokens_out", "triage", BEST)
    assert {s["metric"]: s["estimate"] for s in scores if s["system"] == BEST} == pytest.approx(
        {
            "spr": np.mean([answer is not None for answer in answers]),
            "p95": np.percentile(times, 95),
            "tokens_per_second": 1000 * sum(tokens) / sum(times),
        }
    )


def test_a_seed_that_a_system_never_ran_is_not_its_failure(shared):
    path = shared / "puma_db/puma_seeds.db"
    study, llama = studies(path)["estimation_tawos"], "llama3.1:8b / zero-shot"
    assert study["operations"][llama]["spr"]["estimate"] == pytest.approx(0.905)
    assert study["ranks"][llama]["rank"] == 2
    (pair,) = (d for d in study["comparisons"] if (d["second"], d["first"][0]) == (llama, "m"))
    ids, gold, answers = select(path, "instance_id, gold_label, parsed_label", "est", llama)
    errors = {llama: charged_errors(gold, answers).mean()}
    # A few of those stories are in the other seed's sample too, and count once.
    other = select(path, "instance_id, parsed_label", "est", pair["first"])
    runs = [[a for i, a in zip(*other, strict=True) if i == item] for item in ids]
    each = [charged_errors(gold, [own[place] for own in runs]) for place in (0, -1)]
    assert pair["difference"] == pytest.approx(np.mean(each) - errors[llama])
    assert study["scores"][llama]["mae"]["estimate"] == pytest.approx(errors[llama])


def test_a_dry_run_is_left_out(shared):
    path, system = shared / "puma_db/puma_dry.db", "mistral:7b / zero-shot"
    study = studies(path)["triage_jira"]
    real = select(path, "gold_label, parsed_label", "triage", system, "raw_response != '[dry-run]'")
    assert study["scores"][system]["f1_macro"]["estimate"] == pytest.approx(macro_f1(*real))
    assert [e["count"] for e in study["audit"] if "dry run" in e["text"]] == [200]
    assert [one["calls"] for one in study["emissions"]] == [200, 200]


def test_the_parsing_rate_is_signed_as_pumas_own(shared):
    given = shared / "puma_db/puma_seeds.db", "--metric spr --resamples 19 --json"
    signatures = [one["signature"] for one in run("score", *given).json()]
    signatures += [one["signature"] for one in run("compare", *given).json()["scores"].values()]
    assert all("|format=puma|" in signature for signature in signatures)


def test_timeouts_that_lower_the_speed_are_pointed_out(shared):
    path, slow = shared / "puma_db/puma_seeds.db", "qwen2.5:3b / zero-shot"
    times, tokens = map(np.array, select(path, "latency_ms, tokens_out", "estimation", slow))
    text = run("score", path, "--metric tokens_per_second --resamples 19").out
    share = times[tokens == 0].sum() / times.sum()
    assert f"{slow}: 2 calls with no output token took {share:.0%} of the time" in text
