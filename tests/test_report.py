"""`pf.report` and `puma-fast report`: the numbers, and the files."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sacrebleu
from commands import run, write_csv
from conftest import unavailable
from matplotlib.figure import Figure
from scipy import stats
from sklearn.metrics import f1_score, roc_auc_score, roc_curve

import puma_fast as pf

EXAMPLE = Path(__file__).parents[1] / "examples" / "synthetic_study.csv"


def studies(path, **options):
    return pf.report(path, resamples=199, **options).to_dict()["studies"]


def estimate(study, system, metric, part="scores"):
    return study[part][system][metric]["estimate"]


def counts(study):
    return {(e["system"], e["kind"]): e["count"] for e in study["audit"] if e["count"]}


def test_gpt4o_with_its_stray_label(shared):
    path = shared / "issue_classification/gpt_15000/predictions.csv"
    (study,) = studies(path, task="classification", truth="label", pred=["gpt4o_mini", "gpt4o"])
    assert estimate(study, "gpt4o", "f1_macro") == pytest.approx(0.8069990873845255)
    assert counts(study) == {("gpt4o", "stray"): 1}
    assert "'research'" in study["audit"][0]["text"]
    assert study["finding"].startswith("gpt4o has the best macro-F1 of 2 systems: 0.807 [")
    assert "cannot tell it apart from gpt4o_mini" in study["finding"]


def test_pumas_json_files_need_no_flags(shared):
    (triage,) = studies(shared / "issue_classification/puma/triage_cache.json")
    assert estimate(triage, "prediction", "f1_macro") == pytest.approx(0.5867181234963913)
    assert estimate(triage, "always 'Critical'", "accuracy", "baselines") == 0.25
    (points,) = studies(shared / "story_points/puma/estimation_cache.json")
    assert estimate(points, "prediction", "mae", "valid_only") == pytest.approx(1.8888888888888888)
    assert estimate(points, "prediction", "spr", "operations") == 0.9


def test_five_methods(shared, tmp_path):
    path = shared / "story_points/five_methods/Alloy_Framework.csv"
    methods = pl.read_csv(path).columns[2:]
    options = {"task": "estimation", "truth": "y_true", "against": "median_baseline"}
    (study,) = studies(path, pred=methods, **options)
    assert estimate(study, "tfidf_ridge", "mae") == pytest.approx(1.9649803869925564)
    assert estimate(study, "always the median (3)", "mae", "baselines") == pytest.approx(1.9672131)
    assert list(study["scores"])[::4] == ["sbert_cnn", "mean_baseline"]
    pvalues = {d["first"]: d["pvalue"] for d in study["wilcoxon"]}
    assert pvalues["tfidf_ridge"] == pytest.approx(0.7492461631027094, abs=0.01)
    errors = pl.read_csv(path).select((pl.col("sbert_cnn", "sbert_ridge") - pl.col("y_true")).abs())
    expected = stats.shapiro(errors["sbert_cnn"] - errors["sbert_ridge"]).pvalue
    assert study["normality"]["shapiro"]["pvalue"] == pytest.approx(expected, rel=1e-4)
    assert "does not clearly beat" in study["finding"]


def test_the_example_against_scikit_learn():
    flags = {"id": "issue", "system": "model", "truth": "truth", "pred": "answer", "by": "project"}
    flags |= {"task": "classification", "latency": "latency_ms", "tokens": "tokens"}
    (study,) = studies(EXAMPLE, **flags)
    assert [study] == studies(EXAMPLE, **flags)
    assert study["scores"] != studies(EXAMPLE, **flags, seed=1)[0]["scores"]
    assert sha256(EXAMPLE.read_bytes()).hexdigest()[:16] in study["methods"]

    def f1(rows, average="macro"):
        answers = rows["answer"].fill_null("").str.to_lowercase()
        return f1_score(
            rows["truth"], answers, labels=rows["truth"].unique().sort(), average=average
        )

    for model in ("small", "large"):
        rows = pl.read_csv(EXAMPLE).filter(model=model)
        assert estimate(study, model, "f1_macro") == pytest.approx(f1(rows))
        assert estimate(study, model, "f1_macro", "valid_only") == pytest.approx(
            f1(rows.drop_nulls())
        )
        assert estimate(study, model, "f1_per_class", "classes") == pytest.approx(f1(rows, None))
        atlas = study["groups"][0]["scores"][model]["estimate"]
        assert atlas == pytest.approx(f1(rows.filter(project="atlas")))
        measured = {name: one["estimate"] for name, one in study["operations"][model].items()}
        assert measured == pytest.approx({
            "spr": rows["answer"].count() / 300,
            **{f"latency_ms_p{q}": np.percentile(rows["latency_ms"], q) for q in (50, 95, 99)},
            "tokens_per_second": 1000 * rows["tokens"].sum() / rows["latency_ms"].sum(),
        })  # fmt: skip
    assert counts(study)["medium", "absent"] == 1
    assert any(
        "By accuracy, which charges both alike, medium leads" in w for w in study["warnings"]
    )


def test_scores_replies_units_and_emissions(tmp_path):
    y, scores = ["hi", "lo", "hi", "lo"], [0.9, 0.4, 0.3, 0.1]
    replies = ['{"p": "hi"}', 'So: {"p": "lo"}', "lo", "no idea"]
    path = write_csv(tmp_path / "a.csv", y=y, m=replies, s=scores, time_s=[1, 2, 3, 4])
    carbon = write_csv(
        tmp_path / "emissions.csv",
        project_name=["m", "m", "other"],
        run_id=["1", "1", "2"],
        duration=[1, 2, 1],
        emissions=[1, 3, 7],
        energy_consumed=[2, 6, 14],
    )
    flags = {"score": "s", "pos_label": "HI", "latency": "time_s", "emissions": carbon}
    (study,) = studies(path, task="classification", truth="y", response="m", **flags)
    assert estimate(study, "m", "roc_auc") == roc_auc_score([1, 0, 1, 0], scores)
    roc = study["curves"]["m"]["roc"]
    assert roc["y"] == pytest.approx(np.interp(roc["x"], *roc_curve([1, 0, 1, 0], scores)[:2]))
    measured = [
        estimate(study, "m", name, "operations") for name in ("spr", "spr_strict", "latency_ms_p50")
    ]
    assert measured == [0.75, 0.5, 2500]
    assert [(e["covers"], e["co2eq_kg"], e["calls"]) for e in study["emissions"]] == [
        ("m", 3, 4),
        ("project other", 7, None),
    ]


def test_text_and_trec_runs(tmp_path):
    path = write_csv(tmp_path / "a.csv", y=["a b c d", "e f"], p=["a b c d", "e x"], q=["", "e f"])
    (study,) = studies(path, task="text", truth="y", pred=["q", "p"])
    assert [estimate(study, system, "rougeL") for system in study["scores"]] == [0.75, 0.5]
    (tmp_path / "qrels").write_text("q1 0 a 1\nq2 0 b 1\n")
    (tmp_path / "one.run").write_text("q1 Q0 a 1 2 x\nq3 Q0 a 1 2 x\n")
    (tmp_path / "two.run").write_text("q1 Q0 a 1 2 x\nq2 Q0 a 1 2 x\nq2 Q0 b 2 1 x\n")
    (study,) = studies(tmp_path / "*.run", qrels=tmp_path / "qrels", metric="mrr")
    assert {s: estimate(study, s, "mrr") for s in study["scores"]} == {"two": 0.75, "one": 0.5}
    assert counts(study) == {("one", "rejected"): 1, ("one", "absent"): 1}


def test_systems_with_unequal_runs_are_paired_by_item(tmp_path):
    rng = np.random.default_rng(0)
    errors = {"a": rng.random((2, 20)), "b": rng.random((3, 20))}
    rows = [(s, r, i, e) for s, runs in errors.items() for (r, i), e in np.ndenumerate(runs)]
    model, runs, ids, p = zip(*rows, strict=True)
    path = write_csv(tmp_path / "a.csv", model=model, run=runs, id=ids, p=p, y=[0] * 100)
    flags = {"id": "id", "system": "model", "run": "run", "against": "b"}
    (study,) = studies(path, task="estimation", truth="y", pred="p", **flags)
    assert study["comparisons"][0]["difference"] == pytest.approx(
        errors["a"].mean() - errors["b"].mean()
    )
    assert list(study["runs"]["b"].values()) == pytest.approx(errors["b"].mean(axis=1))


def test_each_text_metric_gets_its_own_tokenizer(tmp_path):
    truth, given = (
        ["这是一只很小的猫 café", "今天天气很好 ok"],
        ["这是一只很小的狗 café", "今天天气不好 ok"],
    )
    path = write_csv(tmp_path / "a.csv", y=truth, p=given)
    options = {"task": "text", "truth": "y", "pred": "p"}
    (study,) = studies(path, **options, options={"tokenize": "zh"})
    expected = sacrebleu.corpus_bleu(given, [truth], tokenize="zh").score
    assert estimate(study, "p", "bleu") == pytest.approx(expected)
    expected = sacrebleu.corpus_chrf(given, [truth]).score
    assert estimate(study, "p", "chrf") == pytest.approx(expected)
    (study,) = studies(path, **options, options={"tokenize": "ascii"})
    assert estimate(study, "p", "rougeL") == 1
    assert any("dropped letters" in warning for warning in study["warnings"])
    flags = "--truth y --pred p --metric rougeL --option tokenize=zh"
    assert "ROUGE-L takes unicode" in run("score", path, flags).refusal()


def test_the_text_names_the_real_methods_and_the_weak_spots(tmp_path):
    truth, times = ["a"] * 36 + ["NA"] * 4, [*range(1, 38), "", "", ""]
    path = write_csv(tmp_path / "a.csv", y=truth, p=["", "NA", *truth[2:]], ms=times)
    options = {"task": "classification", "truth": "y", "pred": "p", "latency": "ms"}
    (study,) = studies(path, **options)
    assert "For macro-F1 we used the unseen-row bootstrap." in study["methods"]
    assert "label 'NA' is a class" in study["audit"][0]["text"]
    warnings = " ".join(study["warnings"])
    assert "no latency for 3 of 40 calls" in warnings
    assert "p99 latency: The quantile may lie beyond" in warnings
    assert study["operations"]["p"]["spr"]["notes"] == []
    (study,) = studies(path, **options, metric="accuracy")
    assert "For accuracy we used Wilson's score interval." in study["methods"]


def test_a_finding_on_a_metric_that_leaves_failures_out(tmp_path):
    y = np.arange(400) / 5
    noise = np.random.default_rng(0).normal(size=400)
    # "whole" is right overall, but noisy on the close items, which alone "part" answers.
    whole = np.where(y < 30, y + 10 * noise, y + 100)
    part = [*(y + 4 * noise)[:150], *[""] * 250]
    path = write_csv(tmp_path / "a.csv", y=y, whole=whole, part=part, flat=[1] * 400)
    systems = ["whole", "part", "flat"]
    (study,) = studies(path, task="estimation", truth="y", pred=systems, metric="spearman")
    assert study["finding"].startswith("whole has the best")
    assert "both answered, it is worse than part" in study["finding"]
    assert "left out of Spearman's rho" in study["finding"]
    assert "are on different items" in study["finding"]
    flags = "--truth y --pred whole --pred part --metric spearman --resamples 99"
    assert "different items" in run("score", path, flags).out
    assert "flat" not in study["finding"] and "y_pred" not in " ".join(study["warnings"])


def test_a_system_that_never_answers(tmp_path):
    path = write_csv(tmp_path / "a.csv", y=[1, 2, 3], p=[1, 2, 4], q=["", "many", ""], g="aab")
    (study,) = studies(path, task="estimation", truth="y", pred=["q", "p"], by="g")
    assert list(study["scores"]) == ["p"] and "q gave no usable prediction" in study["finding"]
    assert counts(study) == {("q", "rejected"): 1, ("q", "failed"): 3}
    assert study["groups"][1]["scores"] == {"p": None}
    scores = run("score", path, "--truth y --pred q --pred p --metric mae --json").json()
    assert [score["estimate"] for score in scores] == [None, pytest.approx(1 / 3)]
    for command in ("score --metric mae", f"report --task estimation --out {tmp_path}"):
        assert "No prediction of 'q'" in run(command, path, "--truth y --pred q").refusal()


def test_an_open_end_in_every_format(tmp_path):
    path = write_csv(tmp_path / "a.csv", y="ab" * 100, p="abba" * 50, ms=range(1, 201))
    flags = {"task": "classification", "truth": "y", "pred": "p", "latency": "ms"}
    (study,) = studies(path, out=tmp_path, **flags)
    assert study["operations"]["p"]["latency_ms_p99"]["high"] is None
    for name, end in (
        ("report.md", r", ∞\]"),
        ("report.html", ", ∞]"),
        ("tables.tex", r"$\infty$"),
    ):
        assert end in (tmp_path / name).read_text(encoding="utf-8")
    assert (tmp_path / "tables.tex").read_bytes().isascii()
    ax = pf.plot.forest(pf.bootstrap("p99", np.arange(200.0), rng=0), ax=Figure().subplots())
    assert [line.get_marker() for line in ax.lines] == ["o", ">"]


def test_many_systems_stay_readable(tmp_path):
    errors = np.random.default_rng(0).random((25, 40))
    columns = {f"m{k}": (k + 1) * row for k, row in enumerate(errors)}
    path = write_csv(tmp_path / "a.csv", y=[0] * 40, **columns)
    (study,) = studies(path, out=tmp_path, task="estimation", truth="y", pred=list(columns))
    assert len(study["comparisons"]) == 300 and len("".join(study["warnings"])) < 5000
    text = (tmp_path / "report.md").read_text(encoding="utf-8")
    assert text.index("## Leaderboard") < text.index("## Appendix") < text.index("| m1 | m2 |")


@pytest.fixture
def database(tmp_path):
    """Two tasks. In triage, model a fails once and has two runs; b has perturbed inputs."""
    gold = {
        "triage_jira": ["Major", "Major", "Minor", "Minor"],
        "estimation_tawos": ["1.0", "3.0", "5.0"],
    }
    runs = {
        ("r1", "triage_jira", "a", None): ["Major", None, "Minor", "Minor"],
        ("r2", "triage_jira", "a", None): ["Major", "Major", "Minor", "minor"],
        ("r3", "triage_jira", "b", None): ["Major", "Major", "Major", "Minor"],
        ("r3", "triage_jira", "b", "typos"): ["Minor", "Minor", "Major", "Minor"],
        ("r4", "triage_jira", "b", None): ["Minor"],
        ("r5", "estimation_tawos", "a", None): ["2", None, "5"],
    }
    with closing(sqlite3.connect(tmp_path / "puma.db")) as db, db:
        db.executescript("""
            CREATE TABLE instances (instance_id, dataset, gold_label);
            CREATE TABLE predictions (run_id, instance_id, model, strategy, parsed_label,
                                      latency_ms, tokens_out, perturbation, seed);
            CREATE TABLE runs (run_id, status);
            INSERT INTO runs VALUES ('r1', 'done'), ('r4', 'error');
            CREATE TABLE emissions (run_id, kwh, co2_kg);
            INSERT INTO emissions VALUES ('r1', 2, 0.5), ('r2', 1, 0.25), ('r5', 4, NULL);
        """)
        for name, labels in gold.items():
            rows = [(f"{name}{k}", name, label) for k, label in enumerate(labels)]
            db.executemany("INSERT INTO instances VALUES (?, ?, ?)", rows)
        for (run_id, name, model, change), labels in runs.items():
            rows = [(run_id, f"{name}{k}", model, x, change) for k, x in enumerate(labels)]
            db.executemany(
                "INSERT INTO predictions VALUES (?, ?, ?, 'cot', ?, 500, 10, ?, 42)", rows
            )
    return tmp_path / "puma.db"


def test_pumas_database(database, tmp_path):
    before = database.read_bytes()
    done = run("report", database, "--resamples 199 --out", tmp_path / "out")
    assert (done.code, done.err, database.read_bytes()) == (0, "", before)
    points, triage = json.loads((tmp_path / "out/report.json").read_text())["studies"]
    assert (points["task"], triage["task"], triage["items"]) == ("estimation", "classification", 4)
    assert estimate(points, "a / cot", "mae", "valid_only") == 0.5
    assert estimate(points, "a / cot", "mae") == pytest.approx((1 + 4 / 3) / 3)
    assert estimate(triage, "a / cot", "accuracy") == 7 / 8
    assert estimate(triage, "a / cot", "accuracy", "valid_only") == 1
    assert estimate(triage, "b / cot", "accuracy") == 3 / 4
    assert estimate(triage, "b / cot", "tokens_per_second", "operations") == pytest.approx(20)
    assert triage["runs"] == {"a / cot": pytest.approx({"r1": 5 / 6, "r2": 1})}
    (typos,) = triage["perturbations"]
    assert (typos["original"], typos["perturbed"]) == pytest.approx((11 / 15, 1 / 5))
    assert triage["emissions"] == [
        {"covers": "a / cot", "co2eq_kg": 0.75, "energy_kwh": 3, "calls": 8}
    ]
    assert counts(triage)[None, "rejected"] == 1
    text = (tmp_path / "out/report.md").read_text(encoding="utf-8")
    assert text.index("## Summary") < text.index("### Finding") < text.index("## Data audit")
    assert text.count("The quantile may lie") == text.count("Bootstrap intervals rest on") == 1
    assert "| run 1 (seed 42) |" in text
    scores = run("score", database, "--metric accuracy --json").json()
    assert [score["estimate"] for score in scores] == [7 / 8, 3 / 4]


def test_a_perturbation_on_items_without_the_positive_class(database):
    with closing(sqlite3.connect(database)) as db, db:
        db.execute(
            "DELETE FROM predictions WHERE perturbation = 'typos' AND instance_id < 'triage_jira2'"
        )
    (study,) = studies(database, task="classification", metric="precision", pos_label="major")
    (typos,) = study["perturbations"]
    assert (typos["items"], typos["original"], typos["perturbed"]) == (2, 0, 0)


LABELS = ["<b>x</b>", "$a_{1$ & 5%", r"\input{y}|[z](u)"]
SYSTEMS = ["<script>alert(1)</script>", "_a#b^c~"]


@pytest.fixture(scope="module")
def odd_report(tmp_path_factory):
    path = tmp_path_factory.mktemp("odd") / "a&b.csv"
    answers = dict(zip(SYSTEMS, [LABELS * 4, LABELS[:2] * 6], strict=True))
    write_csv(path, y=LABELS * 4, **answers)
    return pf.report(path, task="classification", truth="y", pred=SYSTEMS, resamples=99)


@pytest.fixture(scope="module")
def odd_folder(odd_report, tmp_path_factory):
    odd_report.write(folder := tmp_path_factory.mktemp("out"))
    return folder


def test_the_page_in_a_browser(odd_folder):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        unavailable("chromium is not installed")
    address, requests, complaints = (odd_folder / "report.html").as_uri(), [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(str(what)))
        page.goto(address)
        assert {*LABELS, *SYSTEMS} <= set(page.locator("td").all_inner_texts())
        assert page.locator("b, script").count() == 0
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == 5 and min(widths) > 100
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [address]


def test_the_latex_compiles_and_shows_labels_as_typed(odd_folder, tmp_path):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        unavailable("pdflatex or pdftotext is not installed")
    shutil.copytree(odd_folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        r"\input{tables}\includegraphics{figures/confusion-1}\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, input=b"")
    for name, labels in (("paper.pdf", LABELS[:1]), ("figures/confusion-1.pdf", LABELS)):
        text = subprocess.check_output(["pdftotext", tmp_path / name, "-"], text=True)
        assert all(label in text for label in labels)


def test_markdown_shows_labels_as_typed(odd_folder):
    text = (odd_folder / "report.md").read_text()
    assert r"| \<b\>x\</b\> |" in text and r"\\input{y}\|\[z\](u)" in text
    assert "<script>" not in text


def files_in(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_output_is_replaced_whole_or_not_at_all(odd_report, odd_folder, tmp_path, monkeypatch):
    (tmp_path / "figures").mkdir()
    (tmp_path / "report.md").write_text("![old](figures/mine.svg)\n")
    for name in ("report.html", "figures/scores.pdf", "figures/mine.svg"):
        (tmp_path / name).write_text("old")
    before, replace = files_in(tmp_path), os.replace

    def full_disk(source, target):
        if str(target).endswith("scores.pdf"):
            raise OSError("the disk is full")
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="full"):
        patch.setattr(os, "replace", full_disk)
        odd_report.write(tmp_path)
    assert files_in(tmp_path) == before
    odd_report.write(tmp_path)
    assert files_in(tmp_path) == files_in(odd_folder) | {
        os.path.join("figures", "mine.svg"): b"old"
    }


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--task"),
        ("--task regression", "--task is 'regression'"),
        ("--task classification --score s", "--pos-label"),
        ("--task classification --score s --pos-label c", "must be one of 'a', 'b'"),
        ("--task classification --metric mae", "cannot rank"),
        ("--task classification --against z", "the systems are 'p'"),
        ("--task classification --latency s", "line 3, column 's': -1 is negative"),
        ("--task classification --pred y --latency s", "give one for each"),
        ("--task estimation", "line 2, column 'y'"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, flags, message):
    path = write_csv(tmp_path / "a.csv", y="ab", p="ab", s=[1, -1])
    assert (
        message
        in run("report", path, "--truth y --pred p --out", tmp_path / "out", flags).refusal()
    )
    assert not (tmp_path / "out").exists()


def test_the_input_is_never_overwritten(tmp_path):
    path = tmp_path / "report.json"
    path.write_text(text := '[{"y": "a", "p": "a"}, {"y": "b", "p": "b"}]')
    done = run("report", path, "--task text --truth y --pred p --out", tmp_path)
    assert "is an input" in done.refusal() and path.read_text() == text
