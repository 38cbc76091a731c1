"""Fuzz tally files: python tests/fuzz/fuzz_tally.py -max_total_time=60 (needs atheris)."""

import hashlib
import json
import sys
import tempfile
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["puma_fast"]):
    import puma_fast as pf

VALUES = [None, True, False, 0, 1, 2, -1, 10**13, 10**14, 2**63 - 1, -(2**63), 10**400, 0.5, -0.0]
VALUES += [1e308, float("nan"), "", "a", "\0", "\ud800", "text", "int", "bool", "float", [], {}]
METRICS = ["accuracy", "f1_macro", "mae", "mdae", "spearman", "roc_auc", "mean"]


def examples(path):
    """The heads and bodies of good files, which the fuzzer spoils."""
    for data in (
        ([0.5, None, 2.0],),
        (["a", "b", "b"], ["a", None, "c"]),
        ([True, False, True], [0.1, 0.2, 0.7]),
        ([0, 1, 2], [[0.5, 0.25, 0.25]] * 3),
        ([1, 2, 3], {"old": [1, 1, 3], "new": [2, 2, 3]}),
    ):
        tally = pf.Tally()
        tally.update(*data, counts=[1, 2, 3])
        tally.save(path)
        yield path.read_bytes().splitlines()


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def spoiled(body, choices):
    """The body with some values replaced, removed or repeated, and perhaps a run of bytes too."""
    content = json.loads(body)
    for _ in range(choices.ConsumeIntInRange(0, 4)):
        node, key = choices.PickValueInList(list(places(content)))
        action = choices.ConsumeIntInRange(0, 5)
        if action == 0 and node is not content:
            del node[key]
        elif action == 1 and isinstance(node, list):
            node.append(json.loads(json.dumps(node[key])))
        else:
            node[key] = json.loads(json.dumps(choices.PickValueInList(VALUES)))
    body = json.dumps(content).encode()
    if choices.ConsumeIntInRange(0, 3) == 1:
        start = choices.ConsumeIntInRange(0, len(body))
        end = start + choices.ConsumeIntInRange(0, 8)
        body = body[:start] + choices.ConsumeBytes(64) + body[end:]
    return body


def check(path, files, data):
    choices = atheris.FuzzedDataProvider(data)
    (head, body), metric = choices.PickValueInList(files), choices.PickValueInList(METRICS)
    raw, body = choices.ConsumeIntInRange(0, 15) == 1, spoiled(body, choices)
    # With a wrong checksum the content would never be read.
    head = json.loads(head) | {"sha256": hashlib.sha256(body.strip()).hexdigest()}
    path.write_bytes(data if raw else json.dumps(head).encode() + b"\n" + body)
    try:
        tally = pf.Tally.load(path)
    except ValueError as error:
        assert path.name in str(error)
        return
    assert len(tally) == sum(json.loads(body)["counts"])
    tally.save(path)
    assert pf.Tally.load(path) == tally
    for call in (pf.bootstrap, pf.compare):
        with suppress(ValueError, TypeError):
            call(metric, tally, n_resamples=5, rng=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fuzzed.tally"
        atheris.Setup(sys.argv, partial(check, path, list(examples(path))))
        atheris.Fuzz()
