"""Cells for log loss, top-k accuracy, MSE, MAPE, R-squared, Pearson's r, MAP and MRR at k."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit, softmax

import puma_fast as pf
from benches.coverage import real, scenarios
from benches.coverage import targets as t
from benches.coverage.differences import BOUNDED, UNBOUNDED, difference, pair
from benches.coverage.one_system import LONG, score
from benches.coverage.population import generated, rows

PLAIN, CEILING = dict.fromkeys((50, 200), t.SCORE), dict.fromkeys((50, 200), t.CEILING)
SYNTHETIC, EQUAL = dict.fromkeys((50, 200), t.SYNTHETIC), dict.fromkeys((50, 200), t.LEVEL)
TAILED = {50: t.LONG_50, 200: t.LONG_200}
FIVE = {"labels": range(5)}
DEPTH = 20


def _normal(noise, rng, n):
    """The truth, and for each amount of noise an estimate."""
    truth = rng.normal(10, 1.5, n)
    return truth, *(truth + spread * rng.normal(size=n) for spread in noise)


def _forecasts(boldness, rng, n):
    """Outcomes, and for each system the true logits with some noise, times its boldness."""
    logits = rng.normal(-1, 2, n)
    return rng.random(n) < expit(logits), *(
        expit(bold * (logits + 0.5 * rng.normal(size=n))) for bold in boldness
    )


def _tables(skills, rng, n):
    truth = rng.integers(5, size=n)
    shared, own = rng.normal(size=(n, 5)), np.eye(5)[truth]
    return truth, *(softmax(shared + rng.normal(size=(n, 5)) + s * own, axis=1) for s in skills)


def _searches(skills, rng, n):
    """Each query has the first one to four documents as its relevant ones."""
    relevant = rng.integers(1, 5, n)
    shared, own = rng.normal(size=(n, DEPTH)), np.arange(DEPTH) < relevant[:, None]
    runs = ((shared + rng.normal(size=(n, DEPTH)) + skill * own).argsort() for skill in skills)
    return [list(range(count)) for count in relevant], *(run[:, ::-1].tolist() for run in runs)


def _search_population(name, *skills):
    """Reading a query is slow, so the population is a fixed 20,000 of them."""

    def load():
        columns = _searches(skills, np.random.default_rng(0), 20_000)
        return [np.fromiter(column, object) for column in columns]

    return replace(rows(name, load), real=False)


def _sizes(project, *methods):
    """Five sizes of issue, and their probabilities from a logistic fit to each method alone."""
    from sklearn.linear_model import LogisticRegression

    truth, features = real.sizes(project)[0], real.points(project, *methods)[1:]
    fits = ((LogisticRegression(max_iter=1000), one[:, None]) for one in features)
    return truth, *(model.fit(x, truth).predict_proba(x) for model, x in fits)


def _trec_queries():
    """Each query's relevant documents, and its results by rank."""
    folder = real.DATA / "retrieval/trec_eval"
    qrels = pf.io.read_qrels(folder / "qrels.comment.test")
    run = pf.io.read_run(folder / "results.comment.test")
    relevant = ([doc for doc, grade in judged.items() if grade > 0] for judged in qrels.values())
    ranked = (sorted(run[query], key=run[query].get, reverse=True) for query in qrels)
    return np.fromiter(relevant, object), np.fromiter(ranked, object)


def _known_items(*systems):
    """The one relevant document is 0. A run holds it if it was among the first ten."""
    ranks = ([rank for (rank,) in real.known_items(system)[0]] for system in systems)
    runs = [[[*range(1, r), 0] if r <= 10 else [] for r in own] for own in ranks]
    return [np.fromiter(column, object) for column in ([[0]] * len(runs[0]), *runs)]


def _of(name, generate, *arguments, **details):
    return generated(name, partial(generate, *arguments), **details)


def _estimates(project, method):
    return rows(f"{project} {method}", partial(real.points, project, method), LONG)


def _fitted(project, rarest, boldness=1):
    name = f"{project}, logistic fit" + f", logits x {boldness}" * (boldness != 1)
    return rows(name, partial(real.probabilities, project, boldness), rarest)


ERRORS = "mse mape r2"
POINTS = generated("story points", lambda rng, n: scenarios.POINTS_OFF(rng, n, 0), LONG)
RATINGS = partial(real.pooled_ratings, "coherence", "relevance")
SIZES = rows("springxd in 5 sizes, fit to RFR", partial(_sizes, "springxd", "RFR"), 0.1)
TWO_FITS = pair(_sizes, "springxd", "RFR", "DTR", 0.05)
TREES = pair(real.points, "springxd", "DTR", "RFR", LONG)
SEARCH = rows("WMT22 search, top ten", partial(_known_items, "hyp.Online-A"), 0.07)
SEARCHES = rows("WMT22 search, PROMT - LT22", partial(_known_items, "hyp.PROMT", "hyp.LT22"), 0.05)

CELLS = [
    *score(f"{ERRORS} pearson", _of("normal errors", _normal, [1]), SYNTHETIC),
    *score("r2 pearson", _of("small normal errors", _normal, [0.2]), SYNTHETIC),
    *score(f"{ERRORS} pearson", POINTS, TAILED),
    *score(f"{ERRORS} pearson", _estimates("springxd", "RFR"), TAILED),
    *score("mse r2 pearson", rows("SummEval coherence and relevance", RATINGS), PLAIN),
    *score("log_loss", _of("bold forecasts", _forecasts, [2], rarest=0.05), SYNTHETIC),
    *score("log_loss top_k_accuracy", _of("5 classes", _tables, [2]), SYNTHETIC, options=FIVE),
    *score("log_loss", _fitted("mesos", 0.07), PLAIN),
    *score("log_loss", _fitted("springxd", LONG, 3), TAILED),
    *score("top_k_accuracy", SIZES, PLAIN, options=FIVE),
    *score("map map@5 mrr@5", _search_population("searches", 3.5), CEILING, share=0.6),
    *score("map", rows("TREC RAG", _trec_queries), {50: t.CEILING}, share=0.6),
    *score("mrr@10 map@10", SEARCH, {50: t.CEILING}),
    *difference(f"{ERRORS} pearson", _of("alike, normal", _normal, [1, 1], truth=0.0), EQUAL),
    *difference(ERRORS, TREES, UNBOUNDED),
    *difference("pearson", TREES, BOUNDED),
    *difference("log_loss", _of("alike, bold", _forecasts, [2, 2], rarest=0.05, truth=0.0), EQUAL),
    *difference("log_loss", TWO_FITS, UNBOUNDED, options=FIVE),
    *difference("top_k_accuracy", _of("5 classes", _tables, [2, 1.5]), BOUNDED, options=FIVE),
    *difference("top_k_accuracy", TWO_FITS, BOUNDED, options=FIVE),
    *difference("map map@5 mrr@5", _search_population("two searches", 3.5, 3), {50: t.BOUNDED}),
    *difference("map mrr@10 map@10", SEARCHES, {50: t.BOUNDED}),
]

HELD_OUT = [
    *score(f"{ERRORS} pearson", _estimates("clover", "GBR"), TAILED),
    *score("r2 pearson", _estimates("mule", "LSVR"), TAILED),
    *score("log_loss", _fitted("clover", 0.1), PLAIN),
    *difference("pearson", pair(real.points, "clover", "ABR", "GBR", LONG), BOUNDED),
]
