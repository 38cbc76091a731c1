"""Cells for one system's interval."""

from functools import partial

import numpy as np

from benches.coverage import real, shapes
from benches.coverage import targets as t
from benches.coverage.cell import cells, usual
from benches.coverage.population import rows

score = partial(cells, "score")
STARS = {"bounds": (1, 5)}
# A long tail's largest values are a rare outcome.
LONG = 0.01


def _lognormal_weights():
    truth, answer = real.issues("gpt4o_mini")
    return truth, answer, np.random.default_rng(0).lognormal(size=len(truth))


def _class_weights():
    truth, answer = real.issues("gpt4o_mini")
    return truth, answer, np.array([5.0, 15, 80])[truth]


def _near_by_points():
    truth, estimate = real.points("springxd", "RFR")
    return 1.0 * (abs(estimate - truth) <= truth / 2), truth


def _unit_weights():
    (latency,) = real.latencies("itls")
    return latency, np.ones(len(latency))


def _rated(quality, system):
    return rows(f"SummEval {system} {quality}", partial(real.ratings, quality, system), 0.04)


def _fitted(project, rarest, boldness=1):
    name = f"{project}, logistic fit" + f", logits x {boldness}" * (boldness != 1)
    return rows(name, partial(real.probabilities, project, boldness), rarest)


def _estimates(project, rarest):
    return rows(f"{project} RFR", partial(real.points, project, "RFR"), rarest)


def _flags(project, rarest):
    return rows(f"{project} large issues, RFR", partial(real.flagged, project, RFR=5), rarest)


def _weighted(name, load, rarest=1.0):
    return rows(name, load, rarest, weighted=True)


def _calls(run):
    return rows(f"LLMPerf {run}", partial(real.calls, run))


PLAIN, CEILING, TAILED = usual(t.SCORE), usual(t.CEILING), usual(t.LONG_50, t.LONG_200)
GITHUB = rows("GitHub incidents", real.github_incidents, LONG)
LATENCY_95 = rows("vLLM token latency", partial(real.latencies, "itls"), 0.05)
LATENCY_99 = rows("vLLM token latency", partial(real.latencies, "itls"), 0.01)
TRIAGE = rows("PUMA triage", real.triage, 0.1)
TIES = partial(real.pooled_ratings, "consistency", "fluency")
WMT = partial(real.translations, "ref.A", "hyp.Online-A")
LLAMA = partial(real.parsed, "Meta-Llama-3.1-8B-Instruct")
MARKS = partial(real.crowd_marks, "coherence", "M22")

CELLS = [
    *score("mcc", rows("issue types, GPT-4o mini", partial(real.issues, "gpt4o_mini")), PLAIN),
    *score("mcc cohen_kappa balanced_accuracy f1 precision", _flags("mesos", 0.07), PLAIN),
    *score("f1", _flags("springxd", 0.14), PLAIN),
    *score(
        "cohen_kappa balanced_accuracy",
        rows("springxd in 5 sizes, RFR", partial(real.sizes, "springxd", "RFR"), 0.1),
        PLAIN,
    ),
    *score("f1_per_class", TRIAGE, PLAIN, entry=0),
    *score("f1_per_class", TRIAGE, PLAIN, entry=3),
    *score("average_precision", _fitted("springxd", 0.14), CEILING),
    *score("average_precision", _fitted("mesos", 0.07), CEILING),
    *score("brier", _fitted("mesos", 0.07), PLAIN),
    *score("ece", _fitted("springxd", 0.14), PLAIN),
    *score("ece", _fitted("springxd", 0.14, 3), PLAIN),
    *score("rmse mae", _estimates("springxd", LONG), TAILED),
    *score("rmse", _estimates("mesos", LONG), TAILED),
    *score("kendall", _estimates("springxd", 1), PLAIN),
    *score("kendall", rows("SummEval consistency and fluency", TIES), PLAIN),
    *score("bleu chrf", rows("WMT22 Online-A", WMT), PLAIN),
    *score("mean", rows("REALSumm rouge2", partial(real.rouge, "rouge2")), PLAIN),
    *score("perplexity", rows("WMT22 bigrams", partial(real.logprobs, "ref.B", "ref.A")), PLAIN),
    *score("mrr", rows("TREC RAG", real.trec_searches), {30: t.SMALL, 50: t.CEILING}),
    *score("mean", rows("TREC RAG ndcg@10", partial(real.trec, "ndcg@10")), PLAIN),
    *score("mrr", rows("WMT22 search", partial(real.known_items, "hyp.Online-A"), 0.07), CEILING),
    *score("p95", LATENCY_95, dict.fromkeys((30, 50, 200), t.TAIL)),
    *score("p99", LATENCY_99, {50: (t.TAIL, t.OPEN), 200: (t.TAIL, t.OPEN), 500: t.TAIL}),
    *score("mttr", GITHUB, TAILED),
    *score("mttr", rows("LLM service incidents", real.llm_incidents, LONG), TAILED),
    *score("tokens_per_second", _calls("anyscale_7b"), PLAIN),
    *score("tokens_per_second", _calls("bedrock_13b"), PLAIN),
    *score("tokens_per_second", shapes.time_out(120), {400: t.NEAR}, share=0.04),
    *score("mean", rows("CRUX spr, Llama 3.1", LLAMA, 0.03), PLAIN),
    *score("mean", _rated("consistency", "M22"), CEILING, options=STARS),
    *score("mean", _rated("consistency", "M23"), CEILING, options=STARS),
    *score("mean", _rated("fluency", "M23"), CEILING, options=STARS),
    *score("olympic", rows("SummEval M22 crowd coherence", MARKS), PLAIN),
    *score("accuracy", _weighted("issue types, lognormal weights", _lognormal_weights), PLAIN),
    *score("accuracy", _weighted("issue types, class weights", _class_weights), PLAIN),
    *score("mean", _weighted("springxd near misses, weights of points", _near_by_points), PLAIN),
    *score("p95", _weighted("vLLM, weights of 1", _unit_weights, 0.05), {50: t.TAIL, 200: t.TAIL}),
    *score("mean", shapes.repeated(0.95, 8, 0.25), {30: t.REPEATS}),
    *score("mean", shapes.repeated(0.97, 8, 1), {30: t.REPEATS}),
    *score("mean", shapes.repeated(0.03, 8, 0.25), {30: t.REPEATS}),
    *score("mean", shapes.repeated(0.05, 8, 4), {30: t.REPEATS}),
    *score("f1_macro", shapes.constant_guess(100), {500: t.GUESS}, share=0.01),
    *score("f1_macro", shapes.even_classes(200, 0.9), {2000: (t.CLASSES, t.NARROW)}, share=0.4),
    *score("f1_macro", shapes.even_classes(100, 0.8), {800: t.CLASSES}, share=0.4),
    *score("f1_macro", shapes.even_classes(100, 0.3), {800: t.CLASSES}, share=0.4),
]
