"""Columns of public data sets kept beside the repository. docs/coverage.md credits them."""

import json
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

import puma_fast as pf

DATA = Path(__file__).parents[3] / "shared" / "data"
REGRESSORS = ("RFR", "DTR", "MLPR", "ABR", "GBR", "XGBR", "LSVR")
RATED = ("M8", "M9", "M11", "M17", "M20", "M22", "M23")


def _lines(path):
    return (DATA / path).read_text(encoding="utf-8").rstrip("\n").split("\n")


def _json(path):
    return json.loads((DATA / path).read_text(encoding="utf-8"))


def _objects(items):
    return np.fromiter(items, object)


def _codes(*columns):
    """Whole numbers for labels, which are quicker to read. Other answers share the code -1."""
    classes = pd.Index(np.unique(columns[0]))
    return [classes.get_indexer(column) for column in columns]


def issues(*models):
    frame = pd.read_csv(DATA / "issue_classification/gpt_15000/predictions.csv")
    return _codes(*(frame[name] for name in ("label", *models)))


def triage():
    frame = pd.DataFrame(_json("issue_classification/puma/triage_cache.json").values())
    return _codes(frame.priority, frame.prediction)


@cache
def points(project, *methods):
    """The teams' story points, and each method's estimates."""
    folder = DATA / "story_points/seven_regressors" / project
    truth = pd.read_csv(folder / f"{project}.csv").storypoint.to_numpy(float)
    return truth, *(np.loadtxt(folder / f"{project}_{method}.txt") for method in methods)


def errors(project, *methods):
    truth, *estimates = points(project, *methods)
    return [abs(estimate - truth) for estimate in estimates]


def ranked(project, *methods):
    """Whether an issue is large, with the estimates as scores."""
    truth, *estimates = points(project, *methods)
    return truth >= 8, *estimates


def flagged(project, **thresholds):
    large, *estimates = ranked(project, *thresholds)
    flags = (estimate >= at for estimate, at in zip(estimates, thresholds.values(), strict=True))
    return [column.astype(int) for column in (large, *flags)]


def sizes(project, *methods):
    return [np.digitize(column, [1.5, 2.5, 4, 6.5]) for column in points(project, *methods)]


def probabilities(project, boldness=1):
    """A logistic fit to all the estimates, since no data set has probabilities of its own."""
    from scipy.special import expit
    from sklearn.linear_model import LogisticRegression

    large, *estimates = ranked(project, *REGRESSORS)
    features = np.transpose(estimates)
    logits = LogisticRegression(max_iter=1000).fit(features, large).decision_function(features)
    return large, expit(boldness * logits)


def equalized(metric, project, **thresholds):
    """Two classifiers' joint table, with the positives that only the second finds reweighted."""
    from scipy.optimize import brentq

    joint, counts = np.unique(flagged(project, **thresholds), axis=1, return_counts=True)
    truth, first, second = joint

    def shares(factor):
        return counts * np.where((truth == 1) & (first == 0) & (second == 1), factor, 1.0)

    def gap(factor):
        a, b = (pf.score(metric, truth, p, sample_weight=shares(factor)) for p in (first, second))
        return a - b

    return truth, first, second, shares(brentq(gap, 1e-3, 100, xtol=1e-14))


def baselines():
    """For each TAWOS project, its test issues' points and the training mean and median."""
    projects = []
    for path in sorted((DATA / "story_points/tawos_splits").glob("*-test.csv")):
        test = pd.read_csv(path).storypoint.to_numpy(float)
        train = pd.read_csv(path.with_name(path.name.replace("-test", "-train"))).storypoint
        projects.append(
            (test, np.full_like(test, train.mean()), np.full_like(test, train.median()))
        )
    return projects


def ratings(quality, *systems):
    """The mean of SummEval's three expert ratings, a column for each system."""

    def column(system):
        records = map(json.loads, _lines(f"summaries/summeval/{system}_outputs_annotations.jsonl"))
        return np.mean([[a[quality] for a in r["expert_annotations"]] for r in records], axis=1)

    return [column(system) for system in systems]


def pooled_ratings(*qualities):
    return [np.concatenate(ratings(quality, *RATED)) for quality in qualities]


def crowd_marks(quality, system):
    records = map(json.loads, _lines(f"summaries/summeval/{system}_outputs_annotations.jsonl"))
    return [np.array([[a[quality] for a in r["turker_annotations"]] for r in records], float)]


def rouge(metric):
    """Each REALSumm summary's F, so that no data set has to score text again."""
    records = [json.loads(line) for line in _lines("summaries/realsumm/abs.jsonl")]
    texts = (
        [r[key].replace("<t>", "").replace("</t>", "") for r in records]
        for key in ("ref_summ", "system_summary")
    )
    return [np.array([pf.score(metric, [a], [b]) for a, b in zip(*texts, strict=True)])]


def translations(*names):
    return [
        _objects(_lines(f"translation/wmt22/generaltest2022.de-en.{name}.en")) for name in names
    ]


def logprobs(fitted, scored):
    """A bigram model of one translation, mixed with its unigrams, scores another."""
    train, test = ([["", *s.lower().split()] for s in t] for t in translations(fitted, scored))
    words = Counter(word for sentence in train for word in sentence)
    pairs = Counter(pair for sentence in train for pair in pairwise(sentence))
    total = words.total() + len(words)

    def chance(last, word):
        return (pairs[last, word] + 10 * (words[word] + 1) / total) / (words[last] + 10)

    return [_objects(np.log([chance(*pair) for pair in pairwise(s)]) for s in test)]


def _searches(ranks):
    """The shortest judgements and runs whose first hits have these ranks."""
    return _objects([int(r)] for r in ranks), _objects(
        list(range(1, min(r, 100) + 1)) for r in ranks
    )


def known_items(system):
    """A TF-IDF search for each reference, with the system's translation as the query."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    references, queries = translations("ref.A", system)
    model = TfidfVectorizer().fit(references)
    similarity = (model.transform(queries) @ model.transform(references).T).toarray()
    return _searches((similarity >= similarity.diagonal()[:, None]).sum(axis=1))


def trec(metric):
    """Each query's score."""
    qrels = pf.io.read_qrels(DATA / "retrieval/trec_eval/qrels.comment.test")
    run = pf.io.read_run(DATA / "retrieval/trec_eval/results.comment.test")
    return [np.array([pf.score(metric, {q: qrels[q]}, {q: run[q]}) for q in qrels])]


def trec_searches():
    return _searches([round(1 / score) if score else 101 for score in trec("mrr")[0]])


def latencies(field):
    """In milliseconds."""
    (path,) = (DATA / "llm_timing/vllm").glob("*.json")
    return [1000 * np.hstack(_json(path)[field])]


def calls(run):
    frame = pd.DataFrame(_json(f"llm_timing/llmperf/individual/{run}.json"))
    return frame.number_output_tokens.to_numpy(), frame.end_to_end_latency_s.to_numpy()


def _spans(seconds):
    return np.zeros(len(seconds)), np.asarray(seconds, float)


def github_incidents():
    frame = pd.read_csv(DATA / "incidents/github_status/downtime_windows.csv")
    return _spans(60 * frame.duration_minutes[frame.impact != "maintenance"])


def llm_incidents():
    frame = pd.read_csv(DATA / "incidents/llm_services/incident_stages.csv")
    return _spans(pd.to_timedelta(frame.time_span).dt.total_seconds().dropna())


def parsed(model, **options):
    """Whether each CRUX reply is valid JSON."""
    replies = _json(f"llm_json/zeroeval_crux/{model}.json")
    return [np.array([pf.score("spr", reply["output"][:1], **options) for reply in replies])]


def livebench(category, *models):
    frame = pd.read_parquet(DATA / "evals/livebench/livebench_12_models.parquet")
    scores = frame[frame.category == category].pivot_table("score", "question_id", "model")
    return list(scores[list(models)].dropna().to_numpy().T)


def airline_tasks():
    """For each tau-bench task, the rewards of its four trials."""
    frame = pd.DataFrame(_json("evals/pass-at-k/tau-bench-gpt-4o-airline.json"))
    return [(rewards.to_numpy(),) for _, rewards in frame.groupby("task_id").reward]
