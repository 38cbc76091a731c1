"""Fuzz read_llm_log: python tests/fuzz/fuzz_llm_log.py -max_total_time=60 (needs atheris).

The input picks a sequence of valid records, and steers changes to their values and then their text.
"""

import json
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["puma_fast"]):
    import puma_fast as pf
    import puma_fast.io
    from puma_fast._messages import InputError

from fuzz_evals import change

TOKENS, USAGE = [{"logprob": -1}], {"input_tokens": 1, "output_tokens": 2}
OLLAMA = {"model": "m", "created_at": "2025-01-01T10:00:01.5Z", "done": False, "logprobs": TOKENS}
LAST = OLLAMA | {"done": True, "eval_count": 2, "total_duration": 5}
CHAT = {"id": "a", "choices": [{"message": {"content": "x"}, "logprobs": {"content": TOKENS}}]}
RESPONSE = {"id": "r", "object": "response", "status": "in_progress"}
RESPONSE["output"] = [{"phase": None, "content": [{"type": "output_text", "text": "x"}]}]
MESSAGE = {"type": "message", "content": [{"type": "text", "text": "x"}], "usage": USAGE}
RECORDS = [
    *(base | {"response": text} for base in (OLLAMA, LAST) for text in ("", "a", "la la")),
    CHAT,
    {"id": "a", "choices": [{"delta": {"role": "assistant"}, "finish_reason": None}]},
    {"id": "a", "choices": [{"delta": {"content": "x"}, "finish_reason": "stop"}], "usage": USAGE},
    {"custom_id": "q", "response": {"status_code": 200, "body": CHAT}, "error": None},
    {"custom_id": "q", "result": {"type": "succeeded", "message": MESSAGE}},
    {"type": "response.created", "response": RESPONSE},
    {"type": "response.failed", "response": RESPONSE | {"status": "failed"}},
    {"type": "error", "message": "x", "sequence_number": 1},
    {"error": {"message": "x"}},
    MESSAGE,
    {"type": "message_start", "message": MESSAGE},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": USAGE},
    {"content": "x", "stop": False, "tokens_predicted": 1, "completion_probabilities": TOKENS},
    {"stop": True, "timings": {"predicted_n": 2, "predicted_ms": 1, "predicted_per_second": 1000}},
    {"duration": 1, "output_lens": [2], "ttfts": [1], "itls": [[1]], "errors": [""]},
    {"end_to_end_latency_s": 1, "error_code": None},
    {"samples_ns": [1], "n_prompt": 0, "n_gen": 1, "model_type": "m"},
    None,
]
PIECES = [
    "data: ",
    "data: [DONE]\n",
    "\r",
    "```",
    "\neval duration: 1m2.5s\n",
    "eval count: 9",
    "[",
]


def check(path, data):
    choices = atheris.FuzzedDataProvider(data)
    records = [choices.PickValueInList(RECORDS) for _ in range(choices.ConsumeIntInRange(1, 6))]
    records = json.loads(json.dumps(records))
    for _ in range(choices.ConsumeIntInRange(0, 3)):
        place = choices.ConsumeIntInRange(0, len(records) - 1)
        records[place] = change(records[place], choices)
    text = "\n".join(map(json.dumps, records))
    for _ in range(choices.ConsumeIntInRange(0, 2)):
        start = choices.ConsumeIntInRange(0, len(text))
        text = text[:start] + choices.PickValueInList(PIECES) + text[start:]
    path.write_text(text)
    try:
        log = pf.io.read_llm_log(path)
    except InputError:
        return
    repr(log)
    json.dumps(log.to_dict(), allow_nan=False)
    for texts in (log.ids, log.models, log.responses, log.errors):
        assert len(texts) == len(log) and all(isinstance(one, str | None) for one in texts)
    assert not any(error and reply for error, reply in zip(log.errors, log.responses, strict=True))
    assert not (log.latency_s < 0).any()


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    with tempfile.TemporaryDirectory() as folder:
        atheris.Setup(sys.argv, partial(check, Path(folder) / "log"))
        atheris.Fuzz()
