"""Where one request ends and whether it failed, by each server's rules. The logs are synthetic."""

import json
import math

import pytest

import puma_fast as pf

CUT = "the stream was cut off"


@pytest.fixture
def read(tmp_path):
    def read(*records):
        lines = (record if isinstance(record, str) else json.dumps(record) for record in records)
        (tmp_path / "log").write_text("\n".join(lines), encoding="utf-8")
        return pf.io.read_llm_log(tmp_path / "log")

    return read


def piece(text, second=None, model="m"):
    time = {} if second is None else {"created_at": f"2025-01-01T10:00:{second:012.9f}Z"}
    return {"model": model, "response": text, "done": False} | time


def last(text, tokens, second=None, model="m"):
    return piece(text, second, model) | {"done": True, "eval_count": tokens, "total_duration": 2e9}


def as_chat(record):
    rest = {key: value for key, value in record.items() if key != "response"}
    return rest | {"message": {"content": record["response"]}} if "response" in record else record


@pytest.mark.parametrize("form", [dict, as_chat])
@pytest.mark.parametrize(
    ("records", "responses"),
    [
        ([piece("la la la"), last("Minor", 2), last("Major", 2)], [None, "Minor", "Major"]),
        ([piece("." * 31), piece("no no no"), last("Minor", 2)], [None, None, "Minor"]),
        ([piece("", model=""), piece("", model=""), last("Minor", 2)], [None, None, "Minor"]),
        ([piece("la la"), last("Major", 2, model="n"), last("Minor", 2)], [None, "Major", "Minor"]),
        ([piece("la la"), {"error": "busy"}, piece("ha ha"), piece("ho ho")], [None] * 4),
        ([piece("a"), piece("b"), last("Minor", 2)], [None, "Minor"]),
        ([piece("aa", 1), last("Minor", 2, 9)], [None, "Minor"]),
        ([piece("a", 1), piece("a", 2), piece("Mi", 8), last("", 2, 9)], [None, "Mi"]),
        ([piece("Mi", 8), piece("nor", 8.5), last("", 3, 9)], ["Minor"]),
        ([piece("It"), piece(" is a"), piece(" bug"), {"error": "out of memory"}], [None]),
        ([piece("It is"), piece(" minor"), last("", 4)], ["It is minor"]),
    ],
)  # fmt: skip
def test_ollama_keeps_an_aborted_reply_apart(read, form, records, responses):
    log = read(*map(form, records))
    assert log.responses == responses
    assert [error is not None for error in log.errors] == [text is None for text in responses]


@pytest.mark.parametrize(
    ("records", "responses"),
    [
        ([piece("aaa"), last("Minor", 7)], ["aaaMinor"]),
        ([piece("a"), piece("a"), piece("Mi"), last("", 2)], ["aaMi"]),
        ([piece("la la la"), piece("Mi"), last("", 2)], [None, "Mi"]),
    ],
)
def test_ollama_warns_where_an_abort_cannot_be_told(read, records, responses):
    with pytest.warns(UserWarning, match=f"first: request {len(responses)}. An aborted reply may"):
        assert read(*records).responses == responses


def chat(text, **more):
    return {"id": "c", "choices": [{"message": {"content": text}} | more]}


def chunk(delta, finish=None, **more):
    return {"id": "g", "choices": [{"delta": delta, "finish_reason": finish}]} | more


def test_a_cut_stream_does_not_swallow_the_next_request(read):
    tokens = [{"content": "la", "stop": False, "tokens_predicted": count} for count in (1, 2, 1)]
    log = read(*tokens, {"content": "", "stop": True, "tokens_predicted": 2})
    assert (log.responses, log.errors) == ([None, "la"], [CUT, None])
    assert read(chunk({"content": "la"}, id="c"), chat("x")).responses == [None, "x"]
    assert read(chunk({"content": "la"}), chat("x"), {"error": "busy"}).errors == [
        CUT,
        None,
        "busy",
    ]


def result(id, status=200, body=None, error=None):
    return {"custom_id": id, "response": {"status_code": status, "body": body}, "error": error}


def test_each_line_of_a_batch_is_a_request_with_its_id(read):
    log = read(
        result("q2", body=chat("b")),
        result("q1", body=chat("a")),
        result("q3", 400, error="too long"),
        result("q4", 404, error={"error": {"message": "no such model", "code": 404}}),
        result("q5", 429, body={"error": {"message": "slow down"}}),
        result(6, 500),
        {"custom_id": "q7", "response": None, "error": {"code": "x", "message": "expired"}},
        result("q8"),
        chat("c"),
    )
    assert log.ids == ["q2", "q1", "q3", "q4", "q5", "6", "q7", "q8", None] == log.to_dict()["ids"]
    assert log.responses == ["b", "a", *[None] * 6, "c"]
    reasons = ["too long", "no such model", "slow down", "the status code is 500", "expired"]
    assert log.errors == [None, None, *reasons, "the batch has no reply of a known kind", None]


@pytest.mark.parametrize("id", ["g", None])
@pytest.mark.parametrize("finish", [None, "stop"])
def test_a_last_chunk_with_usage_and_a_role_is_no_new_request(read, id, finish):
    empty = {"role": "assistant", "content": ""}
    stream = [chunk(empty, id=id), chunk(empty | {"content": "Hi"}, "stop", id=id)]
    stream.append(chunk(empty, finish, id=id, usage={"completion_tokens": 3}))
    log = read(": OPENROUTER PROCESSING", *(f"data: {json.dumps(one)}" for one in stream * 2))
    assert (log.responses, log.errors) == (["Hi", "Hi"], [None, None])
    assert log.output_tokens.tolist() == [3, 3]


def test_a_choice_can_fail(read):
    log = read(
        *(chunk({"content": "a"}), chunk({"content": ""}, "error", error={"message": "gone"})),
        chunk({"content": ""}, usage={"completion_tokens": 1}),
        chat("b", finish_reason="abort"),
        chat("c", error={"message": "down"}),
        chat([{"type": "thinking"}, {"type": "text", "text": "d"}], finish_reason="length"),
    )
    assert log.errors == ["gone", "the finish reason is abort", "down", None]
    assert log.responses[3] == "d"


def response(id, status, **phases):
    output = [
        {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]}
        for phase, text in phases.items()
    ]
    return {"id": id, "object": "response", "status": status, "output": output, "error": None}


def test_commentary_is_no_part_of_the_answer(read):
    whole = response("a", "completed", commentary="Let me look.", final_answer="bug")
    partial = response("b", "in_progress", final_answer="ta")
    short = response("b", "incomplete", final_answer="task")
    log = read(whole, partial, short, response("c", "completed", commentary="Hm."))
    assert (log.responses, log.errors) == (["bug", "task", None], [None] * 3)


def test_responses_that_fail_are_one_failure_each(read):
    error = {"type": "error", "code": "server_error", "message": "broke", "sequence_number": 2}
    created = {"type": "response.created", "response": response("a", "in_progress")}
    failed = response("a", "failed") | {"error": {"message": "broke"}}
    failed = {"type": "response.failed", "response": failed}
    for events in ([created, error], [created, error, failed], [created, failed, error], [error]):
        assert read(*events, response("b", "completed")).errors == ["broke", None]
    log = read(response("a", "cancelled", final_answer="bu"), response("b", "failed"))
    assert log.errors == ["the status is cancelled", "the status is failed"]
    assert log.responses == [None, None]


USAGE = {"input_tokens": 3, "cache_read_input_tokens": 10, "output_tokens": 2}
MESSAGE = {"type": "message", "model": "m", "stop_reason": "end_turn", "usage": USAGE}
MESSAGE["content"] = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "bug"}]


def test_anthropic_messages_whole_streamed_and_in_a_batch(read):
    start = {"type": "message_start", "message": MESSAGE | {"content": [], "stop_reason": None}}
    deltas = [{"type": "thinking_delta", "thinking": "Hm."}, {"type": "text_delta", "text": "task"}]
    body = [{"type": "ping"}, *({"type": "content_block_delta", "delta": one} for one in deltas)]
    end = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    log = read(
        MESSAGE,
        *(start, *body, end | {"usage": {"output_tokens": 7}}, {"type": "message_stop"}),
        {"custom_id": "a", "result": {"type": "succeeded", "message": MESSAGE}},
        {"custom_id": "b", "result": {"type": "errored", "error": error}},
        {"custom_id": "c", "result": {"type": "expired"}},
        *(start, *body, start, *body, error),
    )
    assert log.responses == ["bug", "task", "bug", None, None, None, None]
    assert log.errors[3:] == ["Overloaded", "the result is expired", CUT, "Overloaded"]
    assert (log.input_tokens[:3].tolist(), log.output_tokens[:3].tolist()) == ([13] * 3, [2, 7, 2])
    assert (log.models[:3], log.ids[1:5]) == (["m"] * 3, [None, "a", "b", "c"])


@pytest.mark.parametrize("reply", ['{"label": "bug"}', '[{"a": 1', "// code", "data: none"])
def test_terminal_output_is_read_whatever_the_reply(read, reply):
    statistics = "total duration:  1m2.5s\neval count:  8 token(s)\neval duration:  250ms"
    log = read(reply, statistics, reply, statistics)
    assert (log.latency_s.tolist(), log.generation_s.tolist()) == ([62.5] * 2, [0.25] * 2)
    assert read(chat(statistics)).responses == [statistics]


@pytest.mark.parametrize("floor", [-3.4028234663852886e38, -1e30])
def test_a_floor_in_place_of_a_log_probability_is_explained(read, floor):
    tokens = [{"logprob": floor}, {"logprob": -1}]
    log = read({"content": "ab", "stop": True, "completion_probabilities": tokens})
    with pytest.warns(UserWarning, match=r"1 token, or a lower value such as llama\.cpp's"):
        assert pf.score("perplexity", log.logprobs) == math.inf


def test_values_of_an_odd_type_become_text_or_are_refused(read):
    assert read(chat("x") | {"model": 7}).models == ["7"]
    with pytest.raises(ValueError, match="line 1: a log-probability is 'low'"):
        read(chat("x", logprobs={"token_logprobs": ["low"]}))
