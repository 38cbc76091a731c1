"""Cells on other columns and shapes, as a check on rules that were chosen without them."""

from functools import partial

from benches.coverage import grid, real, shapes
from benches.coverage import targets as t
from benches.coverage.decisions import detectable, rated, verdict
from benches.coverage.differences import (
    BOUNDED,
    POWERED,
    UNBOUNDED,
    difference,
    equal,
    equal_errors,
    flags,
    lopsided,
    pair,
)
from benches.coverage.one_system import CEILING, LONG, PLAIN, STARS, TAILED, score
from benches.coverage.population import groups, rows


def _livebench(category, *models):
    name = f"LiveBench {category}, {' - '.join(models)}"
    return rows(name, partial(real.livebench, category, *models))


def _of(name, load, *arguments, rarest=1.0, **options):
    return rows(name, partial(load, *arguments, **options), rarest)


NEW, OLD = "gpt-4o-2024-08-06", "gpt-4o-2024-05-13"
FIRST_TOKEN = _of("vLLM time to first token", real.latencies, "ttfts", rarest=0.05)
CLOVER = _of("clover GBR", real.points, "clover", "GBR", rarest=LONG)
MULE = _of("mule large issues, XGBR", real.flagged, "mule", XGBR=4, rarest=0.1)
SIZES = _of("mesos in 5 sizes, GBR", real.sizes, "mesos", "GBR", rarest=0.05)
FITTED = _of("clover, logistic fit", real.probabilities, "clover", rarest=0.1)
FLUENCY = _of("SummEval M17 fluency", real.ratings, "fluency", "M17", rarest=0.04)
RATED = _of("SummEval fluency, M9 - M17", real.ratings, "fluency", "M9", "M17", rarest=0.04)
SEARCH = _of("WMT22 search by LT22", real.known_items, "hyp.LT22", rarest=0.07)
GEMMA = _of("CRUX spr, Gemma 2", real.parsed, "gemma-2-2b-it", extract=True, rarest=0.03)
ONCE = {50: t.SCORE}

CELLS = [
    *grid.HELD_OUT,
    *score("recall mcc", MULE, PLAIN),
    *score("f1_macro f1_weighted", SIZES, PLAIN),
    *score("average_precision", FITTED, CEILING),
    *score("brier ece", FITTED, ONCE),
    *score("mae rmse", CLOVER, TAILED),
    *score("mttd", shapes.pareto(3), TAILED),
    *score("spearman", _of("mule LSVR", real.points, "mule", "LSVR"), ONCE),
    *score("bleu chrf", _of("WMT22 LT22", real.translations, "ref.B", "hyp.LT22"), ONCE),
    *score("mean", _of("REALSumm rougeL", real.rouge, "rougeL"), ONCE),
    *score("mean", _of("TREC RAG recall@10", real.trec, "recall@10"), ONCE),
    *score("mrr", SEARCH, CEILING),
    *score("p95", FIRST_TOKEN, {50: t.TAIL, 200: t.TAIL}),
    *score("tokens_per_second", _of("LLMPerf groq_70b", real.calls, "groq_70b"), PLAIN),
    *score("tokens_per_second", shapes.time_out(600), {1000: t.NEAR}, share=0.04),
    *score("mean", GEMMA, PLAIN),
    *score("mean", _livebench("language", NEW), PLAIN),
    *score("mean", FLUENCY, CEILING, options=STARS),
    *score("mean", shapes.ratings([2, 0.5, 0.5, 1, 2, 9, 85]), CEILING, options={"bounds": (1, 7)}),
    *score("mean", groups("tau-bench tasks x 4 samples", real.airline_tasks), {30: t.REPEATS}),
    *score("mean", shapes.repeated(0.92, 16, 0.5), {30: t.REPEATS}),
    *score("f1_macro", shapes.even_classes(60, 0.6), {360: t.CLASSES}, share=0.4),
    *difference("accuracy", shapes.discordant(0.06, 0.01), POWERED),
    *difference("mean", _livebench("coding", NEW, OLD), {30: t.SMALL, **BOUNDED}),
    *difference("precision cohen_kappa", flags("mule", 0.05, XGBR=4, GBR=6), BOUNDED),
    *difference(
        "roc_auc",
        pair(real.ranked, "mule", "GBR", "DTR", 0.2),
        {50: t.BOUNDED, 200: (t.BOUNDED, t.DELONG)},
    ),
    *difference("mae rmse", pair(real.points, "clover", "ABR", "GBR", LONG), UNBOUNDED),
    *difference("mae", equal_errors("mule", "DTR", "LSVR"), {50: t.LEVEL, 200: t.LEVEL}),
    *difference("mean", RATED, BOUNDED, options=STARS),
    *difference("mean", shapes.lost_items(0.06, 3), {50: t.BOUNDED}),
    *equal("precision", "mule", (200, 1000), LSVR=6, GBR=6),
    *equal("f1", "mesos", (200,), GBR=6, ABR=5),
    *lopsided("mean", GEMMA, (30,)),
    *lopsided("p95", FIRST_TOKEN, (30,)),
    *lopsided("mttd", shapes.pareto(3), (30,)),
    *verdict("accuracy", shapes.discordant(0.01, 0.04), 80, 300),
    *verdict("mean", rated("fluency", "M9", "M17"), 50),
    *verdict("mae", pair(real.points, "mesos", "DTR", "GBR", LONG), 50, 200),
    *detectable(4, 1, 100),
    *detectable(9, 9, 100, systems=3),
]
