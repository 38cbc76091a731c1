"""Retrieval metrics from dicts."""

import numpy as np

import puma_fast as pf
from benches.case import Case, Peer

DOCUMENTS = 1000
JUDGED = 20


def judged_run(rng, rows):
    """Scores in no order. Half the judged documents are relevant, and those score higher."""
    qrels, run = {}, {}
    for query in range(rows):
        docs = [f"d{number}" for number in rng.choice(10**6, DOCUMENTS, replace=False).tolist()]
        judged, grades = rng.choice(DOCUMENTS, JUDGED, replace=False), rng.integers(2, size=JUDGED)
        # pytrec_eval rounds scores to float32, which would make ties of its own.
        scores = rng.normal(size=DOCUMENTS).astype(np.float32)
        scores[judged] += 1.5 * grades
        qrels[f"q{query}"] = {docs[i]: int(g) for i, g in zip(judged, grades, strict=True)}
        run[f"q{query}"] = dict(zip(docs, scores.tolist(), strict=True))
    return qrels, run


def by_sorting(qrels, run):
    scores = []
    for query, grades in qrels.items():
        ranked = sorted(((score, doc) for doc, score in run[query].items()), reverse=True)
        hits = [grades.get(doc, 0) for _, doc in ranked]
        scores.append(
            (1 / (hits.index(1) + 1), sum(hits[:10]) / sum(hits)) if 1 in hits else (0, 0)
        )
    return np.mean(scores, axis=0)


def pytrec(qrels, run):
    import pytrec_eval

    scores = pytrec_eval.RelevanceEvaluator(qrels, {"recip_rank", "recall.10"}).evaluate(run)
    return np.mean([(own["recip_rank"], own["recall_10"]) for own in scores.values()], axis=0)


CASES = [
    Case(
        "mrr_recall",
        "MRR and Recall@10, 1,000 documents a query",
        rows=1000,
        inputs=judged_run,
        ours=lambda qrels, run: list(pf.score(["mrr", "recall@10"], qrels, run).values()),
        expected=by_sorting,
        peers=(Peer("pytrec_eval", pytrec, must=2),),
        unit="queries",
    )
]
