"""Reading the logs of lm-eval and Inspect. test_evals.py scores them."""

import gzip
import json
import math
import pickle
import shutil
import sys
import tracemalloc
import warnings

import polars as pl
import pytest
from harness_logs import TIME, inspect_log, lm_eval_run, write_eval, write_json, write_zip

import puma_fast as pf
from puma_fast._messages import InputError, InputTypeError, MissingExtraError
from puma_fast.io import _limits
from puma_fast.io._evals import stream

LATER = "2025-06-07T08-09-10.111213"
ERROR = RuntimeError("sandbox")


@pytest.fixture
def backend():
    """No kernel is reached, so once is enough."""


def read(*arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return pf.io.read_evals(*arguments, **options)


def scores(evals):
    return evals.to_polars()["score"].to_list()


def codes(evals):
    return {note.code for note in evals.notes}


def note(evals, code):
    (found,) = (note for note in evals.notes if note.code == code)
    return found


def test_two_real_runs_in_one_folder_whose_samples_were_cut(shared):
    folder = shared / "evals/lm-eval/gsm8k"
    with pytest.warns(UserWarning) as caught:
        evals = pf.io.read_evals(folder, filter="strict-match")
    assert any("gsm8k gives 0.3333, not 0.75" in str(warning.message) for warning in caught)
    assert "gsm8k has 3, not 100" in note(evals, "other_samples")
    assert [sum(scores(system)) for system in evals.values()] == [1, 2]
    assert all(name.startswith("gemma3:12b") for name in evals)


def test_filters_are_never_pooled(shared):
    with pytest.raises(InputError, match=r"'strict-match', 'flexible-extract'.*filter="):
        read(shared / "evals/lm-eval/generated-two-filters")


def test_a_real_group(shared):
    evals = pf.io.read_evals(shared / "evals/lm-eval/generated-group")
    frame = evals.to_polars()
    assert frame.columns == ["system", "task", "item", "epoch", "score"]
    assert frame.group_by("task").len().sort("len")["len"].to_list() == [100, 156, 292]
    assert codes(evals) == {"other_files"}
    assert repr(evals).splitlines()[:2] == [
        "Evals of 2 systems: acc, averaged over tasks",
        "  gpt-4o-2024-05-13  274 items in 3 tasks",
    ]
    assert pickle.loads(pickle.dumps(evals)).to_polars().equals(frame)
    with pytest.raises(KeyError, match="Did you mean 'gpt-4o-2024-08-06'"):
        evals["gpt-4o-2024-08"]
    other = read(shared / "evals/lm-eval/generated-group/gpt-4o-2024-05-13", average="items")
    assert "0.4555, is over tasks" in note(other, "other_average")


def test_real_logs_with_errors_are_alike_in_both_formats(shared):
    archive, text = sorted((shared / "evals/inspect/generated").glob("*errors*"))
    with pytest.raises(InputError, match="'reward', 'multi/ok', 'multi/half'"):
        read(archive)
    for metric, unscored in (("reward", 3), ("multi/ok", 4), ("half", 4)):
        first, second = (pf.io.read_evals(path, metric) for path in (archive, text))
        assert scores(first) == scores(second)
        assert scores(first).count(None) == unscored
        assert note(first, "errored_samples").startswith("3 of 24 samples")
        assert ("unscored_samples" in codes(first)) == (unscored == 4)


def test_real_logs_with_no_scores(shared):
    folder = shared / "evals/inspect/real"
    with pytest.raises(InputError, match="never scored"):
        read(folder / "*15-17-00*")
    with pytest.raises(InputError, match="holds no samples"):
        read(folder / "*no-samples.json")
    assert sum(note.code == "unusable_log" for note in read(folder).notes) == 2
    assert not pf.io.read_evals(shared / "evals/inspect/vitals").notes


def test_metrics_are_never_pooled(tmp_path):
    tasks = {"a": {"acc": [1, 0], "acc_norm": [1, 1]}, "b": {"acc": [0]}, "c": {"em": [0.5]}}
    lm_eval_run(tmp_path, tasks)
    with pytest.raises(InputError, match=r"'acc', 'acc_norm', 'em'.*metric=\"acc\""):
        read(tmp_path)
    with pytest.raises(InputError, match="Did you mean 'acc_norm'"):
        read(tmp_path, "accnorm")
    with pytest.raises(InputError, match="filter is 'strict', but the logs have 'none'"):
        read(tmp_path, "acc", "strict")
    with pytest.warns(UserWarning, match="1 task with no such metric or filter left out: 'c'"):
        assert scores(pf.io.read_evals(tmp_path, "acc")) == [1, 0, 0]
    assert scores(read(tmp_path, ["acc_norm", "acc", "em"])) == [1, 1, 0, 0.5]
    with pytest.raises(InputError, match="'acc', 'em'"):
        read([tmp_path / f"samples_{task}_{TIME}.jsonl" for task in "bc"])


@pytest.mark.parametrize(
    ("metric", "values", "config", "reason"),
    [
        ("f1", [[1, 1], [0, 1]], {"aggregation": "f1"}, r"values such as \[1, 1\]"),
        ("inst_level_strict_acc", [[True], [True, False]], {}, "values such as"),
        ("perplexity", [-1.0, -2.0], {}, "by perplexity"),
        ("length", [1, 2, 9], {"aggregation": "median"}, "by median"),
    ],
)
def test_a_metric_that_is_no_mean_is_refused_by_name(tmp_path, metric, values, config, reason):
    lm_eval_run(tmp_path, {"t": {metric: values}}, **config)
    for named in (None, metric):
        with pytest.raises(InputError, match=f"'{metric}' is no mean.*{reason}"):
            read(tmp_path, named)


def test_the_only_mean_needs_no_choice(tmp_path):
    lm_eval_run(tmp_path, {"lambada": {"perplexity": [-1.0, -2.0], "acc": [1, 0]}})
    assert scores(evals := read(tmp_path)) == [1, 0]
    assert "'perplexity'" in note(evals, "only_mean")


def test_a_custom_aggregation_must_give_the_logs_score(tmp_path):
    path = lm_eval_run(tmp_path, {"t": {"own": [1, 4]}}, aggregation="def spread(items):\n ...")
    assert scores(read(path)) == [1, 4]
    path.write_text(path.read_text().replace("2.5", "3"))
    with pytest.raises(InputError, match=r"'own' is no mean.*'spread'"):
        read(path, "own")
    log = inspect_log({1: ["C"], 2: ["I"]}, reported={"mean": 0.33})
    path = write_json(tmp_path / "a.json", log)
    path.write_text(path.read_text().replace("accuracy", "macro_f1"))
    with pytest.raises(InputError, match=r"'macro_f1'; metric=\"match\" reads its values"):
        read(path)
    assert codes(read(path, "match")) == {"no_mean"}


def test_older_rows_name_no_filter(tmp_path):
    results = {"results": {"t": {"em,strict": 0.0, "em_stderr,strict": "N/A", "em,loose": 1.0}}}
    write_json(tmp_path / "model" / f"results_{TIME}.json", results)
    lines = [json.dumps({"doc_id": i, "doc": {}, "em": em}) for em in (0, 1) for i in (1, 0)]
    samples = tmp_path / "model" / f"samples_t_{TIME}.jsonl.gz"
    samples.write_bytes(gzip.compress("\r\n".join(lines).encode("utf-8-sig")))
    with pytest.raises(InputError, match="'strict', 'loose'"):
        read(tmp_path)
    evals = pf.io.read_evals(tmp_path, filter="loose")
    assert (list(evals), scores(evals), evals.notes) == (["model"], [1, 1], [])


def test_numpys_scalars_are_logged_as_text(tmp_path):
    lm_eval_run(tmp_path, {"t": {"acc": ["True", "False", "0.5", "nan"]}})
    assert scores(read(tmp_path)) == [1, 0, 0.5, None]


def test_a_log_that_another_tool_rewrote(tmp_path):
    log = inspect_log({1.0: ["C"]})
    log["samples"][0] |= {"epoch": 1.0, "messages": "x" * 20_000}
    path = write_json(tmp_path / "a.json", dict(reversed(log.items())))
    assert read(path).to_polars().rows() == [("m", "quiz", 1, 1, 1)]
    with pytest.raises(InputError, match="is no log"):
        read(write_json(path, {"samples": log["samples"]}))


def test_rows_that_were_written_twice(tmp_path):
    lm_eval_run(tmp_path, {"t": {"acc": [1, 0]}})
    path = tmp_path / f"samples_t_{TIME}.jsonl"
    once = path.read_text()
    path.write_text(once * 2)
    assert (scores(evals := read(tmp_path)), codes(evals)) == ([1, 0], {"repeated_rows"})
    path.write_text(once + once.replace('"acc": 0', '"acc": 1'))
    with pytest.raises(InputError, match="line 4 gives doc_id 1 a second 'acc', 1 after 0"):
        read(tmp_path)


def test_results_and_samples_without_each_other(tmp_path):
    results = lm_eval_run(tmp_path / "run", {"t": {"acc": [1, 0]}})
    shutil.move(results, tmp_path)
    assert (list(evals := read(tmp_path / "run")), codes(evals)) == (["run"], {"no_results"})
    with pytest.raises(InputError, match="--log_samples"):
        read(tmp_path / results.name)


def test_how_systems_are_named(tmp_path):
    lm_eval_run(tmp_path, {"a": {"acc": [1]}})
    lm_eval_run(tmp_path, {"b": {"acc": [0]}}, time=LATER)
    assert list(read([tmp_path, tmp_path])) == ["m"]
    lm_eval_run(tmp_path, {"a": {"acc": [1]}, "b": {"acc": [0]}}, time=LATER)
    assert list(read(tmp_path)) == ["m (2025-01-02T03-04-05)", "m (2025-06-07T08-09-10)"]


def test_a_models_tasks_are_one_system_whatever_their_scorers(tmp_path):
    for run, day in (("x", "01"), ("y", "02")):
        for task, scorer in (("sums", "match"), ("facts", "choice")):
            spec = {"run_id": run, "created": f"2025-01-{day}T00:00:00Z"}
            log = inspect_log({1: ["C"]}, "m", task, scorer, {"mean": 1}, **spec)
            write_eval(tmp_path / f"{task}-{run}.eval", log)
    evals = pf.io.read_evals(tmp_path)
    assert list(evals) == ["m (2025-01-01T00:00:00)", "m (2025-01-02T00:00:00)"]
    assert evals.to_polars()["task"].to_list() == ["facts", "sums"] * 2
    assert codes(evals) == {"several_metrics"}
    write_eval(tmp_path / "other.eval", inspect_log({1: ["C"]}, "n", "sums", "judge"))
    with pytest.raises(InputError, match="'judge'"):
        read(tmp_path)


def test_a_retry_replaces_the_run_that_failed(tmp_path):
    failed = inspect_log({1: ["C"], 2: [ERROR]}, task_id="same") | {"status": "error"}
    write_eval(tmp_path / "a.eval", failed)
    assert "unfinished_run" in codes(read(tmp_path))
    write_eval(tmp_path / "b.eval", inspect_log({1: ["C"], 2: ["I"]}, task_id="same"))
    assert scores(evals := read(tmp_path)) == [1, 0]
    assert "retried in b.eval" in note(evals, "unusable_log")


def test_runs_with_other_items(tmp_path):
    def change(row):
        row.update({0: {"doc_hash": "other"}, 1: {"prompt_hash": "other"}}.get(row["doc_id"], {}))

    lm_eval_run(tmp_path / "a", {"t": {"acc": [1, 0, 1, 1, 0]}}, "a")
    lm_eval_run(tmp_path / "b", {"t": {"acc": [1, 0, 1]}}, "b", change=change)
    assert {note.code: note.counts["items"] for note in read(tmp_path).notes} == {
        "items_not_shared": 2,
        "items_differ": 1,
        "prompts_differ": 1,
    }


def test_inspects_items_are_told_by_their_input(tmp_path):
    logs = [inspect_log({1: ["C"], 2: ["I"]}, model) for model in "ab"]
    long = "word  " * 400
    logs[0]["samples"][0]["input"] = [{"id": "x", "role": "user", "content": long}]
    logs[1]["samples"][0] |= {"id": "1", "input": "word " * 200 + "..."}
    paths = [write_json(tmp_path / f"{n}.json", log) for n, log in enumerate(logs)]
    assert not read(paths).notes
    logs[1]["samples"][1]["input"] = "another question"
    write_json(paths[1], logs[1])
    assert "1 item, such as 2 of quiz" in note(read(paths), "items_differ")


def test_inspects_values(tmp_path):
    values = ["C", "P", "I", "N", "Yes", "FALSE", "0.25", True, 3, math.nan, "maybe"]
    log = inspect_log({f"q{n:02}": [value] for n, value in enumerate(values)})
    evals = read(write_json(tmp_path / "a.json", log))
    assert scores(evals) == [1, 0.5, 0, 0, 1, 0, 0.25, 1, 3, None, 0]
    assert "'maybe'" in note(evals, "unreadable_scores")
    assert evals.to_polars()["item"].dtype == pl.String
    with pytest.raises(InputError, match=r"'match' is no mean.*\[1, 2\]"):
        read(write_json(tmp_path / "a.json", inspect_log({1: [[1, 2]]})))


@pytest.mark.parametrize(
    ("reducer", "expected"),
    {
        "median": [0.75, 0, 1],
        "mode": [1, 0, 1],
        "majority": [None, 0, 1],
        "max": [1, 1, 1],
        "min": [0, 0, 1],
        "at_least_2": [1, 0, 0],
        "pass_at_2": [5 / 6, 2 / 3, None],
        "pass_k_2": [1 / 6, 0, None],
    }.items(),
)
def test_inspects_reducers(tmp_path, reducer, expected):
    values = {1: ["C", "P", "C", "I"], 2: ["I", "C", "I", ERROR], 3: ["C", ERROR, ERROR, ERROR]}
    path = write_eval(tmp_path / "a.eval", inspect_log(values, reported={reducer: 0.123}))
    evals = read(path, f"match/{reducer}")
    assert scores(evals) == pytest.approx(expected)
    assert "not 0.123" in note(evals, "not_reproduced")
    with pytest.warns(UserWarning, match=f'metric="match/{reducer}"'):
        assert len(scores(pf.io.read_evals(path))) == 12


def test_an_unknown_reducer(tmp_path):
    path = write_eval(tmp_path / "a.eval", inspect_log({1: ["C"]}))
    with pytest.raises(InputError, match="'best' is none of the reducers"):
        read(path, "match/best")
    with pytest.raises(InputError, match="more epochs"):
        read(path, "match/pass_at_2")


@pytest.mark.parametrize("frames", [0, 1, 5])
def test_an_archive_that_was_never_finished(tmp_path, frames):
    log = inspect_log({1: ["C"], 2: ["I"]}, dataset={"sample_ids": [1, 2, 3]})
    members = {"_journal/start.json": {"eval": log["eval"]}}
    members |= {f"samples/{sample['id']}_epoch_1.json": sample for sample in log["samples"]}
    members = {name: json.dumps(member).encode() for name, member in members.items()}
    evals = read(write_zip(tmp_path / "a.eval", members, frames))
    assert (scores(evals), codes(evals)) == ([1, 0], {"unfinished_run", "other_samples"})


def test_zstd_without_its_library(tmp_path, monkeypatch):
    path = write_eval(tmp_path / "a.eval", inspect_log({1: ["C"]}))
    monkeypatch.setitem(sys.modules, "zstandard", None)
    with pytest.raises(MissingExtraError, match=r"pip install '\.\[evals\]'"):
        read(path)


@pytest.mark.parametrize("chunk", [1, 7, 64])
def test_json_is_the_same_wherever_the_buffer_ends(tmp_path, monkeypatch, chunk):
    values = {n: [value] for n, value in enumerate([1.5e-7, math.nan, -12345.678, True])}
    log = {"version": 12345, "reductions": [{"samples": [{"a": ['"]}\\', "é😀" * 30]}, []]}]}
    path = write_json(tmp_path / "a.json", log | inspect_log(values) | {"last": -math.inf})
    monkeypatch.setattr(stream, "_CHUNK", chunk)
    assert scores(read(path)) == [1.5e-7, None, -12345.678, 1]


@pytest.mark.parametrize("kind", ["json", "deflate", "zstd"])
def test_a_cut_or_damaged_file_is_never_misread(tmp_path, kind):
    log = inspect_log({1: ["C"], 2: ["I"]})
    path = tmp_path / f"2025-01-02T03-04-05_quiz_{'x' * 22}.json"
    if kind == "json":
        write_json(path, log)
    else:
        path = write_eval(tmp_path / "a.eval", log, frames=2 * (kind == "zstd"))
    whole = path.read_bytes()
    for end in range(0, len(whole), 7):
        path.write_bytes(whole[:end])
        with pytest.raises(InputError, match=path.name):
            read(path)
        if kind != "json":
            path.write_bytes(whole[:end] + bytes([whole[end] ^ 0x55]) + whole[end + 1 :])
            try:
                assert scores(read(path)) == [1, 0]
            except InputError as error:
                assert path.name in str(error)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"doc_id": 2, "acc', "line 3 is not JSON"),
        ("[" * 100_000, "line 3 is not JSON .it is nested too deeply"),
        ("[1]", "line 3 is .1.; each line must be"),
        ('{"acc": 1}', "line 3: doc_id is None"),
        ('{"doc_id": 2, "metrics": ["acc"]}', "line 3 lists the metric 'acc'"),
        ('{"doc_id": 2, "filter": "none", "acc": Infinity}', "inf, at .* line 3"),
    ],
    ids=range(6),
)
def test_a_bad_line(tmp_path, line, message):
    lm_eval_run(tmp_path, {"t": {"acc": [1, 0]}})
    with open(tmp_path / f"samples_t_{TIME}.jsonl", "a") as file:
        file.write(line)
    with pytest.raises(InputError, match=message):
        read(tmp_path)


@pytest.mark.parametrize("frames", [0, 1])
def test_a_zip_bomb(tmp_path, monkeypatch, frames):
    monkeypatch.setattr(_limits, "ALWAYS_UNPACKED", 0)
    path = write_zip(tmp_path / "a.eval", {"header.json": b" " * 3_000_000 + b"{}"}, frames)
    with pytest.raises(InputError, match="over 500 times its size"):
        read(path)


def test_the_letter_case_of_a_name_hides_no_log(tmp_path):
    write_json(tmp_path / "a.JSON", inspect_log({1: ["C"]}, model="a"))
    write_eval(tmp_path / "b.EVAL", inspect_log({1: ["I"]}, model="b"))
    assert list(read(tmp_path)) == ["a", "b"]


def test_one_value_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "LONGEST_VALUE", 1000)
    monkeypatch.setattr(stream, "_CHUNK", 100)
    lm_eval_run(tmp_path / "a", {"t": {"acc": [1]}}, change=lambda row: row.update(doc="x" * 1000))
    write_json(tmp_path / "b.json", inspect_log({1: ["x" * 1000]}))
    for name in ("a", "b.json"):
        with pytest.raises(InputError, match="over 1,000 characters"):
            read(tmp_path / name)


def test_prompts_are_not_held(tmp_path):
    def text(number):
        return f"{number} " + "x" * 100_000

    def change(row):
        row["doc"]["question"] = row["resps"] = text(row["doc_id"])

    log = inspect_log({n: ["C"] for n in range(100)})
    for sample in log["samples"]:
        sample["input"] = sample["messages"] = text(sample["id"])
    log["reductions"] = [{"samples": [{"explanation": text(n)} for n in range(100)]}]
    results = lm_eval_run(tmp_path, {"t": {"acc": [1] * 150}}, change=change)
    for path in (write_json(tmp_path / "a.json", log), results):
        tracemalloc.start()
        read(path)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 6e6  # Each file has 30 MB.


def test_bad_arguments(tmp_path):
    (tmp_path / "table.json").write_text('[{"a": 1}]')
    for path, message in ((tmp_path, "holds no log"), (tmp_path / "table.json", "is no log")):
        with pytest.raises(InputError, match=message):
            read(path)
    with pytest.raises(FileNotFoundError, match=r"Did you mean 'table\.json'"):
        read(tmp_path / "tabel.json")
    with pytest.raises(InputError, match="at least one"):
        read([])
    with pytest.raises(InputTypeError, match="path is 3"):
        read(3)
    with pytest.raises(InputTypeError, match="metric is 3"):
        read(tmp_path, 3)
    with pytest.raises(InputError, match="Did you mean 'tasks'"):
        read(tmp_path, average="task")
