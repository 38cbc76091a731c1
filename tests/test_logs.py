"""LLM logs and CodeCarbon's files. The records written here are synthetic."""

import json
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

import puma_fast as pf


def rate(log, **options):
    return pf.score("tokens_per_second", log.output_tokens, log.generation_s, **options)


@pytest.fixture
def read(tmp_path):
    def read(*records, prefix=""):
        lines = (prefix + (r if isinstance(r, str) else json.dumps(r)) for r in records)
        (tmp_path / "log").write_text("\n\n".join(lines))
        return pf.io.read_llm_log(tmp_path / "log")

    return read


@pytest.mark.parametrize("run", ["anyscale_7b", "groq_70b", "bedrock_13b", "lepton_7b"])
@pytest.mark.filterwarnings("ignore:.*missing duration")
def test_published_llmperf_figures(shared, run):
    folder = shared / "llm_timing/llmperf"
    published = json.loads((folder / f"summary/{run}.json").read_text())
    log = pf.io.read_llm_log(folder / f"individual/{run}.json")
    assert (len(log), log.errors.count(None)) == (150, published["results_num_completed_requests"])
    for name, value in pf.score(["p50", "p95", "p99"], log.latency_s, missing="drop").items():
        assert value == pytest.approx(published[f"results_end_to_end_latency_s_quantiles_{name}"])
    mean = published["results_request_output_throughput_token_per_s_mean"]
    # LLMPerf's rates divide the streamed pieces, a count that it does not record, by the latency.
    table = pf.io.read_table(folder / f"individual/{run}.json")
    pieces = (
        table["request_output_throughput_token_per_s"] * table["end_to_end_latency_s"]
    ).round()
    assert pf.score("tokens_per_second", pieces, log.generation_s, average="mean") == pytest.approx(
        mean
    )
    assert (
        np.nansum(log.output_tokens)
        == table.filter(table["error_code"].is_null())["number_output_tokens"].sum()
    )


def test_published_vllm_figures(shared):
    log = pf.io.read_llm_log(shared / "llm_timing/vllm/*.json")
    assert log.output_tokens.sum() / log.wall_s == pytest.approx(926.9848736599539)
    assert pf.score(["mean", "p50", "p99"], log.ttft_s * 1e3) == pytest.approx(
        {"mean": 75.20457481998164, "p50": 72.00315349973607, "p99": 106.76666183034743}
    )
    per_token = (log.latency_s - log.ttft_s) / (log.output_tokens - 1)
    assert pf.score("p99", per_token * 1e3) == pytest.approx(15.992651984437137)


def test_recorded_ollama_replies(shared):
    log = pf.io.read_llm_log(shared / "llm_timing/ollama_api/*")
    assert log.output_tokens.tolist() == [79, 38, 63, 58, 66, 113, 63, 50, 71]
    assert (log.output_tokens / log.generation_s)[[0, 7]] == pytest.approx([31.2215326, 31.6858789])
    assert np.isnan(log.input_tokens).sum() == 3
    assert log.responses[7].endswith(" your face!)")


@pytest.mark.parametrize(
    ("time", "published", "pooled"),
    [("1304", 122.44, 111.9349), ("1454", 143.38, 143.9405), ("1536", 65.25, 65.1258),
     ("1659", 42.68, 38.5312)],
)  # fmt: skip
def test_published_ollama_rates(shared, time, published, pooled):
    log = pf.io.read_llm_log(shared / f"llm_timing/ollama_verbose/log_2025-04-14-18{time}.log")
    assert rate(log, average="mean") == pytest.approx(published, abs=0.005)
    assert rate(log) == pytest.approx(pooled, abs=1e-4)


def test_published_llama_cpp_rates(shared):
    folder = shared / "llm_timing/llama_cpp"
    log = pf.io.read_llm_log(folder / "server_final_chunk.txt")
    assert rate(log) == pytest.approx(73.42812414639806)
    path = folder / "llama-2-7b.Q4_0.raw_runs.jsonl"
    with pytest.warns(UserWarning, match="timing the prompt"):
        log = pf.io.read_llm_log(path)
    tests = [json.loads(line) for line in path.read_text().splitlines()]
    published = [r for test in tests if not test["n_prompt"] for r in test["samples_ts"]]
    assert log.output_tokens / log.generation_s == pytest.approx(published, rel=1e-4)


@pytest.mark.filterwarnings("ignore:.*missing duration")
def test_ollama_failures_stay_and_loads_go(read):
    piece = {"model": "m", "response": "a", "done": False}
    last = {"model": "m", "response": "b", "done": True, "eval_count": 2, "eval_duration": 5e8}
    load = {"model": "m", "done": True, "done_reason": "load"}
    with pytest.warns(UserWarning, match="1 record of a model being loaded"):
        log = read(load, piece, {"error": "out of memory"}, {"error": "busy"}, piece, last, piece)
    assert log.errors == ["out of memory", "busy", None, "the stream was cut off"]
    assert log.responses == [None, None, "ab", None]
    assert rate(log) == 4
    assert log.to_dict()["output_tokens"] == [None, None, 2, None]


def test_llama_cpp_timings(read):
    old = {"cache_n": 7, "prompt_n": 3, "prompt_ms": 9, "predicted_n": 35, "predicted_ms": 661.064}
    new = {"predicted_n": 11, "predicted_ms": 500, "predicted_per_second": 20}
    single = {"predicted_n": 1, "predicted_ms": 0.001}
    replies = [{"content": "x", "stop": True, "timings": t} for t in (old, new, single)]
    with pytest.warns(UserWarning, match="1 record of no known kind"):
        log = read({"content": "w", "stop": False}, *replies, {"timings": {"save_ms": 49.8}})
    rates = log.output_tokens / log.generation_s
    assert rates == pytest.approx([52.945, 20, np.nan], abs=1e-3, nan_ok=True)
    assert (log.input_tokens[0], log.responses[0]) == (10, "wx")


def test_vllm_failures(read):
    result = {"duration": 2, "request_rate": "inf", "output_lens": [3, 0], "ttfts": [0.5, 0]}
    result |= {"itls": [[0.25, 0.25], []], "errors": ["", "timeout"]}
    log = read(result, result | {"latencies": [1.5, 0]})
    assert log.latency_s == pytest.approx([1, np.nan, 1.5, np.nan], nan_ok=True)
    assert (log.errors, log.wall_s) == ([None, "timeout"] * 2, 4)
    with pytest.raises(ValueError, match=r"line 1: .*--save-detailed"):
        read({"total_output_tokens": 5})


def chunk(id, text=None, finish=None, usage=None):
    choices = [] if usage else [{"index": 0, "delta": {"content": text}, "finish_reason": finish}]
    return {"id": id, "object": "chat.completion.chunk", "choices": choices, "usage": usage}


def test_openai_streams(read):
    usage = {"prompt_tokens": 9, "completion_tokens": 2}
    log = read(
        *(chunk("a", "x"), chunk("b", "data: [DONE]"), chunk("a", "y"), chunk("b", finish="stop")),
        *(chunk("a", finish="stop"), chunk("a", usage=usage), "[DONE]"),
        *(chunk("a", "again"), chunk("a", finish="stop"), "[DONE]", chunk("c", "cut")),
        prefix="data: ",
    )
    assert log.responses == ["xy", "data: [DONE]", "again", None]
    assert log.output_tokens == pytest.approx([2, np.nan, np.nan, np.nan], nan_ok=True)
    assert log.errors == [None, None, None, "the stream was cut off"]


def test_openai_replies(read):
    usage = {"prompt_tokens": 9, "completion_tokens": 2}
    tokens = {"content": [{"token": "x", "logprob": -1.0}]}
    chat = {
        "id": "a",
        "choices": [{"message": {"content": "x"}, "logprobs": tokens}],
        "usage": usage,
    }
    echo = {"choices": [{"text": "y", "logprobs": {"token_logprobs": [None, 0.0, -2]}}]}
    reply = {"id": "r", "object": "response", "status": "completed"}
    reply |= {"usage": {"input_tokens": 4, "output_tokens": 1}}
    reply |= {"output": [{"content": [{"type": "output_text", "text": "z"}]}]}
    log = read(
        *(chat, {"response": {"body": chat}, "error": None}, echo, {"usage": usage}),
        {"type": "response.created", "response": reply | {"status": "in_progress", "output": []}},
        {"type": "response.output_text.delta", "delta": "z"},
        {"type": "response.completed", "response": reply},
        {"error": {"message": "rate limit"}},
    )
    assert log.responses == ["x", "x", "y", None, "z", None]
    assert log.logprobs[:3] == [[-1], [-1], [None, 0, -2]]
    assert log.input_tokens == pytest.approx([9, 9, np.nan, 9, 4, np.nan], nan_ok=True)
    assert log.errors == [None] * 5 + ["rate limit"]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"done": True, "eval_count": "many"}, "line 1: eval_count is 'many'"),
        ({"choices": [5]}, "line 1: the record is not laid out"),
        ({"latency": 5}, "has no request"),
        ('{"done": tr', "not valid JSON"),
    ],
)
def test_bad_logs(read, record, message):
    with pytest.raises(ValueError, match=message):
        read(record)


@pytest.mark.parametrize(
    ("name", "kg", "kwh"),
    [
        ("codecarbon_example_2021", 0.0016985486489404893, 0.0021725626955387844),
        ("codecarbon_current_headers", 0.0004490989249167, 0.00057442898176),
        ("puma", 0.0003199027251686405, 0.001837993250035524),
        ("greenai_uppa", 8.783943918220243e-09, 1.5970807124036805e-07),
    ],
)
def test_real_emissions(shared, name, kg, kwh):
    found = pf.io.read_codecarbon(shared / f"carbon/{name}.emissions.csv")
    assert (found.co2eq_kg, found.energy_kwh) == pytest.approx((kg, kwh), rel=1e-12, abs=0)


def test_real_running_totals(shared):
    path = shared / "carbon/codecarbon_example_2024.emissions.csv"
    with pytest.warns(UserWarning, match=r"without (a run_id|emissions)"):
        found = pf.io.read_codecarbon(path)
    rows = pd.read_csv(path)
    # Of the three measured rows without an id, the last two began in the same second.
    expected = rows.groupby("run_id").last()["emissions"].sum() + rows["emissions"][[1, 3]].sum()
    assert found.co2eq_kg == pytest.approx(expected, rel=1e-9, abs=0)


HEADER = "project_name,run_id,duration,emissions,cpu_energy,energy_consumed,region,pue\n"
RUNS = HEADER + "p,a,1,1,2,2,,1.5\nq,b,1,0.5,1,1,,1\np,a,2,3,6,6,,1.5\np,a,3,4,8,8,,1.5\n"


def test_each_run_counts_once_and_pue_is_not_applied_again(tmp_path):
    path = tmp_path / "emissions.csv"
    resorted = HEADER + "".join(reversed(RUNS.splitlines(True)[1:]))
    for text in (RUNS, resorted, "Title\n" + RUNS.upper().replace(",", ";").replace(".", ",")):
        path.write_text(text)
        with pytest.warns(UserWarning) if "Title" in text else nullcontext():
            found = pf.io.read_codecarbon(path)
            own = pf.io.read_codecarbon(path, project="p")
        assert (found.co2eq_kg, found.energy_kwh, found.duration_s) == (4.5, 9, 4)
        assert (own.co2eq_kg, own.to_dict()["runs"][0]["pue"]) == (4, 1.5)


def without_ids(tmp_path, times, header="run_id"):
    """The first and the last row are totals of one run, which began 10 s before the first."""
    rows = zip(times, ("10,1,4", "5,0.5,2", "130,3,12"), strict=True)
    lines = [f"timestamp,{header},duration,emissions,energy_consumed"]
    (tmp_path / "e.csv").write_text("\n".join([*lines, *(f"{t},,{row}" for t, row in rows)]))
    return tmp_path / "e.csv"


@pytest.mark.parametrize("header", ["run_id", "Run ID", "region"])
@pytest.mark.parametrize(
    "day", ["2024-05-31T", "31/05/2024 ", "5/31/2024 ", "03.05.2024 ", "31-May-2024 "]
)
def test_running_totals_without_ids_count_once_in_any_spelling_of_dates(tmp_path, day, header):
    path = without_ids(tmp_path, [day + t for t in ("10:00:10", "10:01:35", "10:02:10")], header)
    with pytest.warns(UserWarning, match="3 rows without a run_id"):
        assert pf.io.read_codecarbon(path).co2eq_kg == 3.5


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["31/05/2024 10:00", "31/05/2024 11:00", "31/05/2024 10:02"], "has no seconds"),
        (["45443.41678", "45443.41777", "45443.41817"], "line 2.*cannot be read as a date"),
        (["", "", ""], "cannot be read as a date"),
        (["1/2/2024 23:59:10", "1/2/2024 1:00:00", "2/2/2024 0:01:10"], "day or the month first"),
    ],
)
def test_times_that_cannot_tell_a_running_total_are_refused(tmp_path, times, message):
    with pytest.raises(ValueError, match=message):
        pf.io.read_codecarbon(without_ids(tmp_path, times))
    with pytest.warns(UserWarning, match=message):
        assert pf.io.read_codecarbon(without_ids(tmp_path, times, "region")).co2eq_kg == 4.5


@pytest.mark.parametrize("row", ["1e308,3,12", "10,1e308,12"])
def test_amounts_whose_sum_would_overflow_are_refused(tmp_path, row):
    path = tmp_path / "emissions.csv"
    path.write_text(f"run_id,duration,emissions,energy_consumed\na,{row}\nb,{row}\n")
    with pytest.raises(ValueError, match=r"line 2.*1e\+308 is too large"):
        pf.io.read_codecarbon(path)


@pytest.mark.parametrize("gaps", [[1, -5], [1e308, 1e308]])
def test_gaps_between_tokens_must_be_durations(tmp_path, gaps):
    path = tmp_path / "result.json"
    path.write_text(json.dumps({"duration": 1, "output_lens": [3], "ttfts": [1], "itls": [gaps]}))
    with pytest.raises(ValueError, match="itls is"):
        pf.io.read_llm_log(path)


def test_a_run_without_a_duration_still_emits(tmp_path):
    (tmp_path / "emissions.csv").write_text(RUNS + "p,c,,2,4,4,,1\n")
    totals = pf.io.read_codecarbon(tmp_path / "emissions.csv").to_dict()
    assert (totals["co2eq_kg"], totals["duration_s"]) == (6.5, None)


def test_task_files_are_summed_but_never_added_to_the_main_file(tmp_path):
    tasks = "task_name,run_id,duration,emissions,energy_consumed\nload,a,1,1,2\nrun,a,2,3,6\n"
    (tmp_path / "emissions_base_a.csv").write_text(tasks)
    assert pf.io.read_codecarbon(tmp_path / "*.csv").co2eq_kg == 4
    (tmp_path / "emissions.csv").write_text(RUNS)
    with pytest.raises(ValueError, match="same energy twice"):
        pf.io.read_codecarbon(tmp_path / "*.csv")


def test_rows_that_lost_their_empty_cells(tmp_path):
    path = tmp_path / "emissions.csv"
    path.write_text(RUNS + "p,c,1,2,4,4,1.5\n")
    with pytest.warns(UserWarning, match="1 short row"):
        found = pf.io.read_codecarbon(path)
    assert (found.co2eq_kg, found.runs[-1].pue) == (6.5, None)
    for row, message in [
        ("p,1,2,4,4,1.5\n", "line 6: the row has fewer cells"),
        ("p,c,1,x,4,4,,1\np,d,1,2,4,4,1.5\n", "line 6, column 'emissions': 'x'"),
    ]:
        path.write_text(RUNS + row)
        with pytest.raises(ValueError, match=message):
            pf.io.read_codecarbon(path)


def test_only_tables_need_the_extra(tmp_path):
    (tmp_path / "e.csv").write_text(RUNS)
    (tmp_path / "l.json").write_text('{"done": true, "eval_count": 2}')
    code = (
        "import sys; sys.modules.update(polars=None, charset_normalizer=None);"
        "import puma_fast as pf;"
        "print(pf.io.read_codecarbon('e.csv').co2eq_kg, len(pf.io.read_llm_log('l.json')));"
        "pf.io.read_table('e.csv')"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.split() == ["4.5", "1"]
    assert "pip install '.[report]'" in done.stderr


def test_requests_without_ids_stay_apart(tmp_path):
    def read(*records):
        path = tmp_path / "log.jsonl"
        path.write_text("\n".join(map(json.dumps, records)))
        return pf.io.read_llm_log(path)

    chunks = [{"choices": [{"delta": {"content": c}, "finish_reason": "stop"}]} for c in "ab"]
    usage = [{"choices": [], "usage": {"completion_tokens": count}} for count in (3, 5)]
    assert read(*chunks).responses == ["a", "b"]
    assert read(*usage).output_tokens.tolist() == [3, 5]
    log = read(chunks[0], usage[0], chunks[1], usage[1])
    assert (log.responses, log.output_tokens.tolist()) == (["a", "b"], [3, 5])
