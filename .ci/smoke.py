"""Call every public function and metric on synthetic data, to hold one install to another.

`smoke.py save FILE` stores the answers, and `smoke.py compare FILE` fails where they differ.
Whether they are right is for the test suite to say, whose references need newer libraries.
"""

import io
import json
import math
import platform
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import dask.array as da
import numpy as np

import puma_fast as pf
from puma_fast._results.base import plain

STUDY = Path(__file__).resolve().parents[1] / "examples" / "synthetic_study.csv"
# Unlike the newer generators, this one gives the same numbers in every NumPy.
rng = np.random.RandomState(0)
ROWS = 60
truth = rng.randint(0, 2, ROWS)
guess, other = (np.where(rng.rand(ROWS) < skill, truth, 1 - truth) for skill in (0.8, 0.6))
chance = ((truth + 2 * rng.rand(ROWS)) / 3).round(1)
x, y = rng.lognormal(size=(2, ROWS))
words = ["the", "cats", "were", "running", "über", "a", "mat."]
references, texts = ([" ".join(rng.choice(words, 12)) for _ in x] for _ in range(2))
replies = ['{"a": 1}', 'Sure: {"a": 2}', "a: 3", None] * 15
marks = rng.randint(1, 9, (ROWS, 4))
rankings = [["a", "b"]] * ROWS, [rng.permutation(list("abcd")).tolist() for _ in x]
times = ["2024-03-30 09:00"] * ROWS, [f"2024-03-31 12:{minute:02}" for minute in range(ROWS)]

LIMITS = {"recall_at_precision": {"precision": 0.8}, "tpr_at_fpr": {"fpr": 0.1}}
METRIC_DATA = {
    "roc_auc average_precision brier ece log_loss": (truth, chance),
    "recall_at_precision tpr_at_fpr": (truth, chance),
    "roc_auc_ovr top_k_accuracy": (np.arange(ROWS) % 3, rng.dirichlet([1, 1, 1], ROWS)),
    "mae mdae mse rmse mape r2 pearson sa spearman kendall": (x, y),
    "mean median quantile p50 p95 p99": (x,),
    "rouge1 rouge2 rougeL rougeLsum rougeN bleu chrf": (references, texts),
    "mrr mrr@k map map@k recall@k precision@k ndcg@k": rankings,
    "perplexity": ([[-a, -b] for a, b in zip(x, y, strict=True)],),
    "spr": (replies,),
    "tokens_per_second": (marks[:, 0], x),
    "mttd mttr": times,
    "olympic": (marks,),
    "hamming_loss f1_weighted": (marks > 4, marks % 3 > 0),
    "f1_samples precision_micro": rankings,
    "pass@k pass^k": (marks > 4,),
    "judged_mean": (np.where(marks[:, 0] > 4, truth, np.nan), chance),
    "bradley_terry": (marks[:, 0] % 2, marks[:, 1] % 2 + 2, np.where(truth, "left", "right")),
}


def bootstrap_every_metric():
    data = {name: own for names, own in METRIC_DATA.items() for name in names.split()}
    for name in pf.list_metrics():
        options = {"fbeta": {"beta": 2}, "quantile": {"q": 0.3}}.get(name.split("_")[0], {})
        options |= LIMITS.get(name, {})
        numbered = name.replace("@k", "@3").replace("^k", "^3").replace("rougeN", "rouge3")
        own = data.get(name, (truth, guess))
        yield pf.bootstrap(numbered, *own, n_resamples=199, rng=0, **options)


def reloaded_tally(folder):
    tally = pf.Tally()
    tally.update(truth, guess)
    tally.save(folder / "tally")
    return pf.Tally.load(folder / "tally")


def library(folder):
    two_labels = """accuracy_score classification_report confusion_matrix f1_score precision_score
        precision_recall_fscore_support recall_score"""
    two_numbers = """cohens_d kendalltau mean_absolute_error median_absolute_error spearmanr
        root_mean_squared_error wilcoxon"""
    columns = {"id": "issue", "system": "model", "truth": "truth", "pred": "answer"}
    frame = {"x": x, "a": y, "b": chance, "team": truth}
    report = pf.report(STUDY, out=folder, task="classification", resamples=199, **columns)
    comparison = pf.compare("mae", truth, {"a": guess, "b": other}, n_resamples=199, rng=0)
    difference = comparison["a", "b"]
    return {
        **{name: getattr(pf, name)(truth, guess) for name in two_labels.split()},
        **{name: getattr(pf, name)(x, y) for name in two_numbers.split()},
        **{name: getattr(pf, name)(x) for name in ("mean_ci", "normality", "shapiro")},
        **{name: getattr(pf, name)(truth, chance) for name in ("roc_auc_score", "roc_curve")},
        "BootstrapResult": isinstance(comparison.scores["a"], pf.BootstrapResult),
        "Comparison": isinstance(comparison, pf.Comparison) and comparison.to_polars().rows(),
        "ConfidenceInterval": pf.ConfidenceInterval(difference.low, difference.high),
        "Curve": isinstance(pf.curve("roc", truth, chance, n_resamples=19), pf.Curve),
        "Difference": isinstance(difference, pf.Difference) and f"{difference:.3f}",
        "Metric": pf.score(pf.Metric("gap", rows=lambda a, b: abs(a - b)), x, y),
        "Slices": pf.compare("mae", "x", ["a", "b"], data=frame, by="team", n_resamples=199, rng=0),
        "Tally": pf.bootstrap("f1", reloaded_tally(folder), rng=0),
        "bleu": pf.bleu(references, texts),
        "bootstrap": list(bootstrap_every_metric()),
        "co2eq": pf.co2eq(2.0, 0.25),
        "compare": [
            pf.compare(metric, truth, {"a": guess, "b": other}, n_resamples=199, rng=0)
            for metric in ("accuracy", "f1_macro", "mae")
        ],
        "curve": [
            pf.curve(kind, truth, chance, band="simultaneous", n_resamples=199, rng=0)
            for kind in ("roc", "pr", "calibration")
        ],
        "describe": [pf.describe(name) for name in pf.list_metrics()],
        "fbeta_score": pf.fbeta_score(truth, guess, beta=2),
        "item": pf.bootstrap("f1", truth, guess, item=np.arange(ROWS) % 25, rng=0),
        "judge": pf.judge(marks),
        "list_metrics": pf.list_metrics(),
        "parse_rate": pf.parse_rate(replies, format="yaml", schema={"required": ["a"]}),
        "pue": pf.pue(150, 100),
        "report": report.to_dict()["studies"][0]["scores"],
        "rouge": pf.rouge(references, texts, use_stemmer=True),
        "score": pf.score("mae", da.from_array(x, 25), da.from_array(y, 25)),
    }


def zstd_log(folder):
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
    from harness_logs import inspect_log, write_eval

    return write_eval(folder / "log.eval", inspect_log({1: ["C", "I"], 2: ["P", "C"]}), frames=2)


def readers(folder):
    def file(text):
        (folder / "file").write_text(text, encoding="utf-8")
        return folder / "file"

    emissions = "run_id,duration,emissions,energy_consumed\na,10,1,4\n"
    evals = pf.io.read_evals(zstd_log(folder))
    return {
        "read_codecarbon": pf.io.read_codecarbon(file(emissions)).co2eq_kg,
        "read_evals": [evals.to_polars().rows(), pf.bootstrap("mean", evals["m"], rng=0)],
        "read_llm_log": pf.io.read_llm_log(file('{"response": "Hi", "done": true}\n')).responses,
        "read_qrels": pf.io.read_qrels(file("q 0 a 1\n")),
        "read_run": pf.io.read_run(file("q Q0 a 1 2.5 t\n")),
        "read_table": pf.io.read_table(STUDY).rows()[:20],
    }


def plots():
    result = pf.bootstrap("mae", x, y, rng=0)
    for name, data in {
        "bootstrap_distribution": [result],
        "confusion_matrix": [truth, guess],
        "curve": [pf.curve("pr", truth, chance, n_resamples=199, rng=0)],
        "forest": [{"a": result}],
        "latency": [x],
        "leaderboard": [pf.compare("mae", x, {"a": y, "b": x}, rng=0)],
        "predicted_vs_actual": [x, y],
        "qq": [x],
        "roc": [truth, chance],
    }.items():
        axes = getattr(pf.plot, name)(*data)
        axes.figure.savefig(io.BytesIO())
        yield name, axes.get_xlabel()


def leaves(value, place=""):
    if not isinstance(value, dict | list):
        return {place: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, part in parts for at, leaf in leaves(part, f"{place}/{key}").items()}


def same(a, b):
    # The oldest scipy computes Shapiro-Wilk in single precision.
    return a == b or (type(a) is type(b) is float and math.isclose(a, b, rel_tol=1e-4))


def main(action, path):
    with tempfile.TemporaryDirectory() as folder:
        parts = {pf: library(Path(folder)), pf.io: readers(Path(folder)), pf.plot: dict(plots())}
    no_answer = {"UndefinedMetricWarning", "__version__", "backend", "io", "plot"}
    for module, called in parts.items():
        if uncalled := set(module.__all__) - set(called) - no_answer:
            sys.exit(f"Add a call of {sorted(uncalled)} to {__file__}.")
    answers = leaves(plain({module.__name__: called for module, called in parts.items()}))
    if action == "save":
        Path(path).write_text(json.dumps(answers))
    else:
        saved = json.loads(Path(path).read_text())
        pairs = {at: (saved.get(at), answers.get(at)) for at in saved | answers}
        if wrong := [f"{at}: {a} and {b}" for at, (a, b) in pairs.items() if not same(a, b)]:
            sys.exit("\n".join(["The saved answers and these differ:", *wrong]))
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "numba"))
    print(
        f"{len(answers):,} values: {pf.backend()}, Python {platform.python_version()}, {versions}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
