import gzip
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import pytrec_eval
from scipy import stats

import puma_fast as pf

MEASURES = {"mrr": "recip_rank", "map": "map"} | {
    f"{ours}@{k}": f"{theirs}_{k}"
    for ours, theirs in {
        "recall": "recall",
        "precision": "P",
        "ndcg": "ndcg_cut",
        "map": "map_cut",
    }.items()
    for k in (5, 10, 100, 1000)
}


def synthetic(seed, queries=30):
    """Graded judgements and a run, with from one to thousands of distinct scores a query."""
    rng, qrels, run = random.Random(seed), {}, {}
    for query in map(str, range(queries)):
        docs = [f"{rng.choice('dDé')}{number}" for number in range(rng.choice([3, 20, 200]))]
        judged = rng.sample(docs, rng.randint(1, len(docs)))
        qrels[query] = {doc: rng.randint(0, 3) for doc in judged}
        levels = rng.choice([1, 5, 100, 1 << 20])
        retrieved = rng.sample(docs, rng.randint(1, len(docs)))
        run[query] = {doc: float(rng.randrange(levels)) for doc in retrieved}
    return qrels, run


def per_query(qrels, run, measure, level=1):
    scores = pytrec_eval.RelevanceEvaluator(qrels, {measure}, level).evaluate(run)
    return np.array([scores[query][measure] for query in qrels])


@pytest.mark.parametrize("level", [1, 2])
@pytest.mark.parametrize("seed", range(4))
def test_equals_trec_eval(seed, level):
    qrels, run = synthetic(seed)
    expected = {name: per_query(qrels, run, MEASURES[name], level).mean() for name in MEASURES}
    ranked = {q: sorted(docs, key=lambda d: (docs[d], d), reverse=True) for q, docs in run.items()}
    for data in ((qrels, run), (qrels, ranked), (list(qrels.values()), list(ranked.values()))):
        scores = pf.score(list(MEASURES), *data, relevance_level=level)
        assert scores == pytest.approx(expected, abs=1e-12)


def top_of(run, k):
    """As trec_eval's -M flag cuts a run."""
    return {
        query: dict(sorted(docs.items(), key=lambda pair: pair[::-1], reverse=True)[:k])
        for query, docs in run.items()
    }


@pytest.mark.parametrize("level", [1, 2])
@pytest.mark.parametrize("k", [1, 3, 10])
def test_mrr_at_k_is_trec_evals_on_a_run_cut_at_k(k, level):
    qrels, run = synthetic(k)
    weights = np.random.default_rng(0).random(len(qrels))
    expected = np.average(per_query(qrels, top_of(run, k), "recip_rank", level), weights=weights)
    found = pf.score(f"mrr@{k}", qrels, run, relevance_level=level, sample_weight=weights)
    assert found == pytest.approx(expected, abs=1e-12)


def test_real_runs_equal_trec_eval(shared):
    folder = shared / "retrieval/trec_eval"
    qrels, run = pf.io.read_qrels(folder / "qrels.test"), pf.io.read_run(folder / "results.test")
    expected = {
        "map": per_query(qrels, run, "map").mean(),
        "map@100": per_query(qrels, run, "map_cut_100").mean(),
        "mrr@10": per_query(qrels, top_of(run, 10), "recip_rank").mean(),
    }
    assert pf.score(list(expected), qrels, run) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("metric", "judged", "results", "expected"),
    [
        ("mrr", ["d10"], {"d10": 1, "d9": 1, "d2": 1}, 1 / 3),
        ("mrr", [10], {10: 1, 9: 1, 2: 1}, 1 / 3),
        ("mrr", ["a"], {"a": 1.00000002, "b": 1.00000001}, 1),
        ("mrr", ["a"], {"a": 0.0, "b": -0.0}, 1 / 2),
        ("mrr", ["a"], {"a": -np.inf, "b": np.float32(1), "c": np.inf}, 1 / 3),
        ("mrr", {"a": -1, "b": 0, "c": 2}, ["a", "b", "c"], 1 / 3),
        ("mrr", ["a"], [], 0),
        ("mrr", ["a"], {}, 0),
        ("recall@2", {"a", "b", "c"}, ["a", "b", "x"], 2 / 3),
        ("mrr@2", ["a"], ["x", "a"], 1 / 2),
        ("mrr@2", ["a"], ["x", "y", "a"], 0),
        ("map", ["a", "b", "c"], ["b", "x", "a"], (1 + 2 / 3) / 3),
        ("map@2", ["a", "b", "c"], ["b", "a", "c"], 2 / 3),
        ("map", {"a": 0}, ["a"], 0),
        ("map", ["a"], [], 0),
        ("precision@5", ["a"], ["a"], 1 / 5),
        ("ndcg@3", {"a": -1, "b": 0, "c": 2}, ["a", "b", "c"], 1 / 2),
        ("ndcg@3", {"a": 0}, ["a"], 0),
    ],
)
def test_one_query(metric, judged, results, expected):
    assert pf.score(metric, {"q": judged}, {"q": results}) == pytest.approx(expected)


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series, pl.Series, pa.array])
def test_id_lists_in_any_container(container):
    assert pf.score("mrr", container([[1], [7]]), container([[1, 2], [3, 7]])) == 0.75


def test_judged_and_shared_queries():
    qrels, run = {"q1": ["a"], "q2": ["a"]}, {"q3": ["a"], "q1": ["a"]}
    result = pf.bootstrap("mrr", qrels, run, rng=0)
    assert (result.estimate, result.n) == (0.5, 2)
    assert "Judged queries that the run lacks, scored 0: 1." in result.notes
    assert "Queries of the run with no judgements, left out: 1." in result.notes
    with pytest.warns(UserWarning, match="lacks, left out: 1"):
        assert pf.score("mrr", qrels, run, queries="shared") == 1
    assert pf.score("mrr", qrels, run, missing="drop") == 1


def test_a_query_with_nothing_relevant_counts():
    qrels, run = {"q1": {"a": 1}, "q2": {"a": 0}}, {"q1": ["a"], "q2": ["a"]}
    assert set(pf.score(["mrr", "map", "recall@1", "ndcg@1"], qrels, run).values()) == {0.5}


def test_a_failed_search_is_a_missing_prediction():
    data = [["a"], ["a"]], [["a"], None]
    assert pf.score("mrr", *data, missing="wrong") == 0.5
    assert pf.score("mrr", *data, missing="drop") == 1
    with pytest.raises(ValueError, match="run has a missing value"):
        pf.score("mrr", *data)


@pytest.mark.parametrize(
    ("qrels", "run", "error", "message"),
    [
        ({"q": ["a"]}, {"q": {"a": 1, "b": np.nan}}, ValueError, r"run\['q'\] gives 'b' .* NaN"),
        ({"q": ["a"]}, {"q": {"a": "1"}}, TypeError, "gives 'a' the value '1'"),
        ({"q": {"a": None}}, {"q": ["a"]}, TypeError, r"qrels\['q'\] gives 'a' the value None"),
        ({"q": {"a": np.inf}}, {"q": ["a"]}, ValueError, "infinite grade"),
        ({"q": ["a"]}, {"q": ["a", "b", "b"]}, ValueError, "repeats the document 'b'"),
        ({"q": ["a"]}, {"q": {"a"}}, TypeError, "no order"),
        ({"q": ["1"]}, {"q": [1]}, TypeError, "never match"),
        ({"q": ["a"]}, {"q": [("a", 0.5)]}, TypeError, "text or integers"),
        ({"1": ["a"]}, {1: ["a"]}, ValueError, "share no query"),
        ({}, {}, ValueError, "qrels is empty"),
        (["ab"], [["a"]], TypeError, "list of document ids"),
        ([None], [["a"]], TypeError, r"qrels\[0\] is None"),
        ({"q": ["a"]}, [["a"]], TypeError, "both as"),
        ([["a"]], [["a"], ["b"]], ValueError, "same length"),
    ],
)
def test_bad_input(qrels, run, error, message):
    with pytest.raises(error, match=message):
        pf.score("mrr", qrels, run)


def test_bootstrap_resamples_queries():
    qrels, run = synthetic(0, 200)
    results = pf.bootstrap(["mrr", "ndcg@10"], qrels, run, method="percentile", rng=0)
    for name, result in results.items():
        expected = stats.bootstrap(
            (per_query(qrels, run, MEASURES[name]),), np.mean, method="percentile", rng=0
        )
        assert result.confidence_interval == pytest.approx(expected.confidence_interval, abs=0.004)


def test_compare_pairs_by_query_whatever_the_order():
    qrels, run = synthetic(1, 60)
    shuffled = dict(reversed(run.items()))
    same = pf.compare("ndcg@10", qrels, {"a": run, "b": shuffled}, rng=0)["a", "b"]
    assert (same.difference, same.pvalue) == (0, 1)

    worse = {q: {d: -qrels[q].get(d, 0) for d in docs} for q, docs in shuffled.items() if q != "0"}
    ours, theirs = (per_query({q: qrels[q] for q in worse}, r, "recip_rank") for r in (run, worse))
    result = pf.compare("mrr", qrels, {"a": run, "b": worse}, queries="shared", rng=0)
    assert result.scores["a"].n == 59
    assert result["a", "b"].difference == pytest.approx((ours - theirs).mean())
    assert result["a", "b"].pvalue < 0.001


@pytest.mark.parametrize(
    ("qrels", "run", "output", "options"),
    [
        ("qrels.test", "results.test", "out.test.aq", {}),
        ("qrels.test.with-comments", "results.test", "out.test.aq", {}),
        ("qrels.test", "results.trunc", "out.test.aqc", {}),
        ("qrels.rel_level", "results.test", "out.test.aql", {"relevance_level": 2}),
        ("qrels.comment.test", "results.comment.test", "out.comment.test", {"queries": "shared"}),
    ],
)
def test_trec_evals_own_outputs(shared, qrels, run, output, options):
    folder = shared / "retrieval/trec_eval"
    qrels, run = pf.io.read_qrels(folder / qrels), pf.io.read_run(folder / run)
    lines = [line.split() for line in (folder / output).read_text().splitlines()]
    published = {line[0]: line[2] for line in lines if line[1] == "all"}
    names = [name for name in MEASURES if MEASURES[name] in published]
    assert len(names) >= 5
    for name, score in pf.score(names, qrels, run, **options).items():
        assert f"{score:.4f}" == published[MEASURES[name]]


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_files_as_they_are_saved(tmp_path, compress, encoding, end):
    def saved(*lines):
        (tmp_path / "file").write_bytes(compress(end.join(lines).encode(encoding)))
        return tmp_path / "file"

    qrels = saved("007 0 d#1 2", "# note", "", "7\t0\tcafé\xa0x\t-1", "\ufeff007 0 b 1.0")
    assert pf.io.read_qrels(qrels) == {"007": {"d#1": 2, "b": 1}, "7": {"café\xa0x": -1}}
    run = saved("q Q0 a 2 1e-3 tag more words", " ", " q  Q0 b 1 -inf tag", "")
    assert pf.io.read_run(str(run)) == {"q": {"a": 0.001, "b": -np.inf}}


def test_an_accent_does_not_change_how_a_line_is_split(tmp_path):
    (tmp_path / "file").write_text("\x1cq 0 e 1\n\x1cq 0 é 1\n", encoding="utf-8")
    assert pf.io.read_qrels(tmp_path / "file") == {"q": {"e": 1, "é": 1}}


BEIR = 'query-id\tcorpus-id\tscore\nq1\t007\t2\nq1\tThe Wall\t0\nq2\t"""Al""_Y"\t1\n'


@pytest.mark.parametrize("text", [BEIR, BEIR.partition("\n")[2], BEIR.replace("\n", "\r\n")])
def test_judgements_in_three_columns(tmp_path, text):
    (tmp_path / "file").write_bytes(text.encode())
    expected = {"q1": {"007": 2, "The Wall": 0}, "q2": {'"Al"_Y': 1}}
    assert pf.io.read_qrels(tmp_path / "file") == expected


@pytest.mark.parametrize(
    "text",
    [
        "1\ta\t1\n1\tb\t2\n1\tc\t3\n2\ta\t1\n",
        "1 b 1\n2 a 0\n1 a 0\n1 c 2\n",
        "1 a 1\n1 b 4\n1 c 9\n2 a 3\n",
        "qid pid RANK\n1 c 30\n1 b 20\n1 a 10\n2 a 1\n",
        "1 a 2.5\n1 b 2\n1 c -1\n2 a 1\n",
        "query doc score\n1 c 1\n1 b 2\n1 a 3\n2 a 1\n",
    ],
)
def test_runs_in_three_columns(tmp_path, text):
    (tmp_path / "file").write_text(text)
    run = pf.io.read_run(tmp_path / "file")
    assert sorted(run["1"], key=run["1"].get, reverse=True) == ["a", "b", "c"]
    assert pf.score("mrr", {"1": {"c": 1}, "2": {"a": 1}}, run) == pytest.approx((1 / 3 + 1) / 2)


@pytest.mark.parametrize(
    ("reader", "content", "message"),
    [
        ("read_run", b"q a 3\nq b 2\nq c 1", "could be a rank or a score"),
        ("read_run", b"q a 0.1\nq b 0.4", "could be a rank or a score"),
        ("read_run", b"q a 1\nq Q0 b 2 0.5 t", "line 2.*6 fields"),
        ("read_qrels", b"q 0 12\nr 0 15", "only 3 fields"),
        ("read_qrels", b"qid pid rank\nq a 1", "it is a run"),
        ("read_qrels", b"q 0 a 1\nq 0 a 1", "line 2: query 'q' has 'a' a second time"),
        ("read_qrels", b"q 0 a 0.5", "relevance '0.5'"),
        ("read_qrels", b"q Q0 a 1 2.5 tag", "6 fields"),
        ("read_qrels", b"q,0,a,1", "1 field"),
        ("read_qrels", b"query iteration doc rel\nq 0 a 1", "line 1.*no header"),
        ("read_qrels", b'"q" 0 "a" 1', "in quotes"),
        ("read_qrels", b"# nothing\n", "holds no lines"),
        ("read_qrels", b"q 0 caf\xe9 1", "not UTF-8"),
        ("read_run", b"q Q0 a 1 2 t\nr Q0 a 1 2 t\nq Q0 a 2 1 t", "line 3"),
        ("read_run", b"q Q0 a 1 nan t", "score 'nan'"),
        ("read_run", b"q Q0 a 1 0,5 t", "score '0,5'"),
        ("read_run", b"q Q0 a 1 1_0 t", "score '1_0'"),
        ("read_run", b"q Q0 my doc 1 0.5 t", "rank 'doc'"),
        ("read_run", b"q 0 a 1", "4 fields"),
        ("read_run", gzip.compress(b"q Q0 a 1 2 t\n" * 2, mtime=0)[:15], "cut-off gzip"),
    ],
)
def test_bad_files(tmp_path, reader, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        getattr(pf.io, reader)(tmp_path / "file")


@pytest.mark.parametrize(
    ("qrels", "run", "message"),
    [
        ({"q": [3]}, {"q": pd.Series({3: 9, 4: 3})}, "to_dict"),
        ({"q": pd.Series({7: 0, 8: 1})}, {"q": [0, 1]}, "to_dict"),
        (
            pd.DataFrame({"query": [1], "doc": [10]}),
            pd.DataFrame({"query": [1], "doc": [11]}),
            "table",
        ),
        ([[True, False]], [[1, 0]], "text or integers"),
    ],
)
def test_numbers_that_may_not_be_ids_are_refused(qrels, run, message):
    with pytest.raises(TypeError, match=message):
        pf.score("mrr", qrels, run)
