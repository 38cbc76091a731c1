"""The report as a chapter: its order, its tests, its tables of strategies, and its typesetting."""

import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
import sacrebleu
from commands import run, write_csv
from conftest import unavailable
from matplotlib.figure import Figure
from scipy import stats
from sklearn.metrics import f1_score

import puma_fast as pf
from puma_fast._app.report import analysis
from puma_fast._app.report.latex import to_latex
from puma_fast._app.report.numbers import bracketed
from puma_fast._app.report.render import Captioned
from puma_fast._results.markup import Table

ITEMS, MODELS, PROMPTS = 60, ("large", "small"), ("cot", "zero-shot")
RUNS = ("9f3c2a7be41d4c0f8a55", "0b7e6d1c-52aa-4f0e-9c3d-7d1e2f3a4b5c")
LONG = {"id": "item", "system": ["model", "prompt"], "truth": "y", "pred": "p"}


def study_of(data, **keywords):
    (study,) = pf.report(data, **{"resamples": 99} | keywords).to_dict()["studies"]
    return study


@pytest.fixture(scope="module")
def points():
    """Synthetic estimates of two models with two prompts, in two runs."""
    rng = np.random.default_rng(0)
    truth = rng.integers(1, 14, ITEMS).astype(float)
    parts = [
        pl.DataFrame(
            {"item": range(ITEMS), "y": truth, "p": truth + noise * rng.standard_t(3, ITEMS)}
        ).with_columns(
            model=pl.lit(model),
            prompt=pl.lit(prompt),
            run=pl.lit(name),
            team=pl.col("item") % 12,
            ms=pl.Series(rng.uniform(100, 900, ITEMS)),
        )
        for model, size in zip(MODELS, (1, 1.5), strict=True)
        for prompt, noise in zip(PROMPTS, (size, 3 * size), strict=True)
        for name in RUNS
    ]
    return pl.concat(parts)


@pytest.fixture(scope="module")
def written(points, tmp_path_factory):
    folder = tmp_path_factory.mktemp("chapter")
    carbon = write_csv(
        folder / "emissions.csv",
        project_name=["large / cot"],
        run_id=["1"],
        duration=[1],
        emissions=[0.006],
        energy_consumed=[0.03],
    )
    flags = {"run": "run", "latency": "ms", "emissions": carbon, "out": folder}
    with pytest.MonkeyPatch.context() as patch:
        # The figures are drawn, but saving them is slow and is tested with the files.
        patch.setattr(Figure, "savefig", lambda *arguments, **keywords: None)
        study = study_of(points, task="estimation", **LONG, **flags)
    return study, (folder / "report.md").read_text(encoding="utf-8").replace("\\", ""), folder


def errors(points, system, unit="item"):
    model, prompt = system.split(" / ")
    rows = points.filter(model=model, prompt=prompt)
    means = rows.group_by(unit).agg(error=(pl.col("p") - pl.col("y")).abs().mean())
    return means.sort(unit)["error"].to_numpy()


def test_results_come_first_and_each_section_has_an_opening(written):
    _, text, _ = written
    sections = dict(part.split("\n\n")[:2] for part in text.split("\n## ")[1:])
    assert list(sections) == [
        *("Finding", "Effect of the prompt", "Scores", "Comparisons", "Breakdowns"),
        *("Reliability and cost", "Warnings", "Data audit", "Methods", "Checklist"),
    ]
    assert all(re.fullmatch(r"\w.*\.\s*", opening) for opening in sections.values())
    assert "(Tables 1 and 2, Figure 1)" in sections["Effect of the prompt"]
    for kind in ("Table", "Figure"):
        numbers = re.findall(rf"^\*\*{kind} (\d+)\.\*\*", text, re.M)
        assert numbers == [str(k + 1) for k in range(len(numbers))] and len(numbers) > 5


def test_a_kind_of_warning_is_given_once(written):
    assert sum("latency" in warning for warning in written[0]["warnings"]) == 1
    data = {"y": list("ab" * 10), **{name: [None] * 5 + list("ab" * 8)[1:] for name in "pqrs"}}
    warnings = study_of(data, task="classification", truth="y", pred=list("pqrs"))["warnings"]
    (unusable,) = (warning for warning in warnings if "usable" in warning)
    assert "p (75.0%), q (75.0%), r (75.0%) and s (75.0%)" in unusable
    assert sum("Leaving out the failures" in warning for warning in warnings) == 1


def test_runs_keep_wilcoxon_and_cohens_d(points, written):
    study, text, _ = written
    assert len(study["wilcoxon"]) == 6
    for test, size in zip(study["wilcoxon"], study["cohens_d"], strict=True):
        x, y = errors(points, test["first"]), errors(points, test["second"])
        expected = stats.wilcoxon(x, y, method="exact")
        assert (test["statistic"], test["pvalue"]) == pytest.approx(tuple(expected))
        assert f"| {test['second']} | 60 | {expected.statistic:,.1f} |" in text
        assert size["paired"] == pytest.approx((x - y).mean() / (x - y).std(ddof=1))
        pooled = np.sqrt((x.var(ddof=1) + y.var(ddof=1)) / 2)
        assert size["pooled"] == pytest.approx((x - y).mean() / pooled)
    gaps = errors(points, "large / cot") - errors(points, "small / cot")
    distance = stats.kstest(stats.zscore(gaps, ddof=1), "norm").statistic
    assert f"Kolmogorov-Smirnov (Lilliefors) D = {distance:.3f}" in text
    assert f"Shapiro-Wilk W = {stats.shapiro(gaps).statistic:.3f}" in text


def test_clusters_are_the_units_of_the_classical_tests(points):
    large = points.filter(model="large")
    study = study_of(large, task="estimation", **LONG, run="run", cluster="team")
    x, y = (errors(points, f"large / {prompt}", "team") for prompt in PROMPTS)
    (test,) = study["wilcoxon"]
    assert (test["n"], test["pvalue"]) == (12, pytest.approx(stats.wilcoxon(x, y).pvalue))
    assert [effect["models"] for effect in study["strategies"]] == [["large"]]


def test_a_failure_is_charged_in_wilcoxons_test():
    data = {"y": [1, 3, 5, 7], "p": [1, None, 5, 7], "q": [2, 3, 9, 2]}
    (test,) = study_of(data, task="estimation", truth="y", pred=["p", "q"])["wilcoxon"]
    # A random guess at 3 is off by 2 on average, which ranks second among the gaps 1, 2, 4 and 5.
    assert (test["statistic"], test["difference"]) == (2, -2)


def test_the_effect_of_each_strategy(points, written):
    study, text, _ = written
    gaps = {m: errors(points, f"{m} / cot") - errors(points, f"{m} / zero-shot") for m in MODELS}
    large, small, pooled = study["strategies"]
    assert (pooled["strategy"], pooled["reference"]) == PROMPTS
    assert large["change"]["difference"] == pytest.approx(gaps["large"].mean())
    assert small["change"]["difference"] == pytest.approx(gaps["small"].mean())
    mean = (gaps["large"] + gaps["small"]) / 2
    assert pooled["change"]["difference"] == pytest.approx(mean.mean())
    assert pooled["change"]["standard_error"] == pytest.approx(stats.sem(mean), rel=0.2)
    assert "Over the 2 models, cot in place of zero-shot improves the MAE" in text
    assert "| model | zero-shot | cot |" in text


def test_strategies_of_labels_with_a_gap_in_the_grid():
    truth = list("abc" * 8)
    wrong = {("m", ""): 9, ("m", "rag"): 3, ("n", ""): 6, ("n", "rag"): 5, ("o", "rag"): 0}
    answers = {key: ["a"] * count + truth[count:] for key, count in wrong.items()}
    rows = [(*key, k, truth[k], p) for key, own in answers.items() for k, p in enumerate(own)]
    data = pl.DataFrame(rows, ["model", "prompt", "item", "y", "p"], orient="row")
    *single, pooled = study_of(data, task="classification", **LONG)["strategies"]
    assert sorted(effect["models"] for effect in single) == [["m"], ["n"]]
    plain, rag = (
        f1_score(truth * 2, answers["m", prompt] + answers["n", prompt], average="macro")
        for prompt in ("", "rag")
    )
    assert pooled["change"]["difference"] == pytest.approx(rag - plain)


def test_pooling_keeps_each_models_samples_apart():
    right = {("m", "a"): [1, 1], ("n", "a"): [0, 0], ("m", "b"): [1, 0], ("n", "b"): [0, 1]}
    rows = [(*key, item, ok) for key, own in right.items() for item in range(3) for ok in own]
    data = pl.DataFrame(rows, ["model", "prompt", "item", "p"], orient="row")
    *_, pooled = study_of(data, **LONG | {"truth": None}, metric="pass@2")["strategies"]
    assert pooled["change"]["difference"] == pytest.approx(1 - 0.5)


def test_carbon_for_each_call_and_names_for_runs(written):
    _, text, _ = written
    assert "| large / cot | 120 | 0.00600 | 0.0300 | 50.0 |" in text
    assert "| run 1 (0b7e6d) |" in text and "| run 2 (9f3c2a) |" in text
    assert not any(name in text for name in RUNS)


def test_the_checklist_finds_each_measure_or_says_why_not(written):
    _, text, _ = written
    (number,) = re.findall(r"Table (\d+)\.\*\* Wilcoxon", text)
    assert f"| Estimation | Wilcoxon's test | Table {number}. |" in text
    assert "| tokens/s | Absent: the calls were not measured; give latency= and tokens=. |" in text
    assert "| recall@k, MRR | Not applicable" in text
    data = {"y": list("abab"), "p": list("abba"), "q": list("abaa"), "w": [1, 2, 1, 2]}
    study = study_of(
        data, task="classification", truth="y", pred=["p", "q"], weight="w", case_sensitive=True
    )
    assert "matched regardless of outer spaces." in study["methods"]
    reasons = {one["measure"]: one["reason"] for one in study["omitted"]}
    assert list(reasons) == ["ROC AUC", "Cohen's d", "p95 latency", "CO2eq", "energy", "tokens/s"]
    assert "weighted" in reasons["Cohen's d"] and "score=" in reasons["ROC AUC"]


@pytest.mark.parametrize(
    ("task", "truth", "answers", "metric", "baseline"),
    [
        ("estimation", [1, 2, 3] * 20, [50] * 60, None, "always the median (2)"),
        ("classification", [0, 0, 0, 1] * 20, [1, 1, 1, 0] * 20, "f1", "always '1', at 0.400"),
    ],
)
def test_a_system_far_below_the_baseline(task, truth, answers, metric, baseline):
    study = study_of({"y": truth, "p": answers}, task=task, truth="y", pred="p", metric=metric)
    assert f"It is clearly worse than the trivial baseline, {baseline}" in study["finding"]
    assert "not clearly" not in " ".join([study["finding"], *study["warnings"]]).lower()


def test_the_methods_give_the_settings_of_text_metrics():
    truth, given = ["the cats sat on the mat", "dogs bark"], ["the cat sat on the mat", "a dog"]
    options = {"use_stemmer": True, "lowercase": True}
    flags = {"task": "text", "truth": "y", "pred": "p", "metric": "bleu", "options": options}
    study, bleu = study_of({"y": truth, "p": given}, **flags), sacrebleu.BLEU(lowercase=True)
    assert f"is {bleu.corpus_score(given, [truth]).score:.2f} [" in study["finding"]
    assert str(bleu.get_signature()).partition("version")[0] in study["methods"]
    assert "the unicode tokenizer, lower case and Porter stemming" in study["methods"]
    assert not any("markup" in warning for warning in study["warnings"])
    assert bracketed(33.4, 29.1, 37.8) == "33.40 [29.10, 37.80]"


@pytest.mark.parametrize("tag", ["<t>", "<|im_end|>", "[SEP]"])
def test_markup_in_both_texts_is_flagged(tag, tmp_path):
    data = {"y": [f"{tag} a b", "c <b> d"], "p": [f"{tag} a", "1 < 2 <i> c"]}
    (warning,) = (
        w for w in study_of(data, task="text", truth="y", pred="p")["warnings"] if tag in w
    )
    assert "share markup in 1 row" in warning
    path = write_csv(tmp_path / "a.csv", **data)
    assert warning in run("score", path, "--truth y --pred p --metric bleu --resamples 19").out


@pytest.mark.parametrize("metric", ["mttr", "mttd"])
def test_a_duration_has_its_unit(metric, tmp_path):
    start, end = ["2024-01-01 10:00"] * 2, ["2024-01-01 10:01", "2024-01-01 10:03"]
    assert str(pf.bootstrap(metric, start, end)).startswith(f"{metric} (seconds) = 120 ")
    path = write_csv(tmp_path / "a.csv", y=start, p=end, q=end)
    for command in ("score", "compare"):
        flags = f"--truth y --pred p --pred q --metric {metric} --resamples 19"
        assert f"{metric} (seconds)" in run(command, path, flags).out
    finding = study_of(path, truth="y", pred="p", metric=metric)["finding"]
    assert finding.startswith(f"The {metric.upper()} (seconds) of p is 120.0 ")


@pytest.mark.parametrize(
    "name", ["meta-llama/Llama-3.1-8B-Instruct / few-shot-{}", "x" * 70 + "{}"]
)
def test_a_plot_keeps_long_labels_whole(name):
    label = f"{name.format(3)} − {name.format(5)}"
    ax = pf.plot.forest({label: pf.bootstrap("mean", [1, 2, 3])}, ax=Figure().subplots())
    lines = ax.get_yticklabels()[0].get_text().split("\n")
    assert "".join(lines).replace(" ", "") == label.replace(" ", "")
    assert max(map(len, lines)) <= 48 and any(line.startswith("− ") for line in lines)


def test_a_long_legend_hides_no_curve():
    figure = Figure()
    ax = pf.plot.latency({name: [1, 2, 3] for name in "abcd"}, ax=figure.subplots())
    assert ax.get_legend().get_window_extent().x0 > ax.get_window_extent().x1


def test_no_figure_prints_rounding_error_or_an_exponent(written):
    result = pf.bootstrap("mean", [0.1, 0.2, -0.3], rng=0)
    assert result.estimate != 0
    ax = pf.plot.bootstrap_distribution(result, ax=Figure().subplots())
    assert ax.get_xlabel().startswith("mean = 0 [")
    assert not re.search(r"\de-\d", written[1])


def test_a_hundred_and_one_systems(monkeypatch, tmp_path):
    scores = {f"m{k}": np.random.default_rng(k).random(12) for k in range(101)}
    study = study_of(scores, pred=list(scores), against="m0", resamples=19)
    assert (len(study["ranks"]), len(study["comparisons"])) == (101, 100)
    monkeypatch.delattr(analysis, "_bootstrap")  # A refusal must come before any scoring.
    path = write_csv(tmp_path / "a.csv", **scores)
    flags = [word for name in scores for word in ("--pred", name)]
    done = run("report", path, flags, "--resamples 1000000 --out", tmp_path / "out")
    assert "give --resamples 980392 or fewer" in done.refusal()
    assert "--out is" in run("report", path, flags, "--out", path).refusal()


def labels(tex):
    return re.findall(r"\\label\{(.*?)\}", tex)


def test_labels_differ_between_studies_and_survive_another_run():
    def label(truth, answers, **keywords):
        flags = {"task": "text", "truth": "y", "pred": "p", "resamples": 19}
        return pf.report({"y": truth, "p": answers}, **flags | keywords)._label()

    first = label(["a b", "c"], ["a", "c"])
    assert first == label(["a b", "c"], ["b", "b"], seed=1)
    assert first != label(["a b", "d"], ["a", "c"])
    assert first != label(["a b", "c"], ["a", "c"], metric="bleu")


def test_long_and_wide_tables_fit_their_pages(written, tmp_path):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        unavailable("pdflatex or pdftotext is not installed")
    long = Table(["Run", "Score"], [[f"row{k}x " + "long-name/" * 9, "-0.5"] for k in range(70)])
    wide = Table(["System", *"ABCDEFGH"], [["one", *(f"0.{k}00 [0.000, 1.000]" for k in range(8))]])
    other = to_latex([Captioned("Long.", long, "long"), Captioned("Wide.", wide, "wide")], "other")
    chapter = (written[2] / "tables.tex").read_text(encoding="utf-8")
    assert len(set(labels(chapter + other))) == chapter.count(r"\caption") + 2
    assert other.count(r"\begin{table}") > 5
    assert max(len(line) for line in other.splitlines() if "&" in line) < 120
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}"
        f"\n{chapter}{other}\\end{{document}}"
    )
    command = ["pdflatex", "-halt-on-error", "paper"]
    log = subprocess.run(command, cwd=tmp_path, check=True, input=b"", capture_output=True).stdout
    assert b"Overfull" not in log and b"too large" not in log
    text = subprocess.check_output(["pdftotext", tmp_path / "paper.pdf", "-"], text=True)
    assert all(f"row{k}x" in text for k in range(70)) and "0.700" in text
