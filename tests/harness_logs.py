"""Synthetic logs in the layouts of lm-eval and Inspect."""

import json
import struct
import zlib

TIME = "2025-01-02T03-04-05.678901"


def inspect_log(values, model="m", task="quiz", scorer="match", reported=None, **spec):
    """`values` has, by id, the scorer's value in each epoch; an Exception is an error."""

    def sample(item, epoch, value):
        outcome = {"scores": {scorer: {"value": value}}}
        if isinstance(value, Exception):
            outcome = {"scores": {}, "error": repr(value)}
        return {"id": item, "epoch": epoch, "input": f"question {item}", "target": "A", **outcome}

    samples = [
        sample(item, epoch, value)
        for item, own in values.items()
        for epoch, value in enumerate(own, 1)
    ]
    scores = [
        {
            "name": scorer,
            "scorer": scorer,
            "reducer": reducer,
            "metrics": {"accuracy": {"value": v}},
        }
        for reducer, v in (reported or {}).items()
    ]
    return {
        "version": 2,
        "status": "success",
        "eval": {"model": model, "task": task, "created": "2025-01-02T03:04:05+00:00", **spec},
        "results": {"total_samples": len(samples), "scores": scores},
        "samples": samples,
    }


def write_json(path, log):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(log, indent=1), encoding="utf-8")
    return path


def write_zip(path, members, frames=1):
    """Each member in so many zstd frames, or with 0 in Deflate. zipfile cannot write the former."""
    body = directory = b""
    for name, content in members.items():
        if frames:
            import zstandard

            step = -(-len(content) // frames)
            pieces = (content[start : start + step] for start in range(0, len(content), step))
            packed = b"".join(map(zstandard.ZstdCompressor().compress, pieces))
        else:
            packed = zlib.compress(content)[2:-4]
        sizes = zlib.crc32(content), len(packed), len(content), len(name)
        shared = struct.pack("<5H3I2H", 20, 0, 93 if frames else 8, 0, 33, *sizes, 0)
        place = struct.pack("<3H2I", 0, 0, 0, 0, len(body))
        directory += b"PK\1\2\x14\0" + shared + place + name.encode()
        body += b"PK\3\4" + shared + name.encode() + packed
    count = len(members)
    end = struct.pack("<4H2IH", 0, 0, count, count, len(directory), len(body), 0)
    path.write_bytes(body + directory + b"PK\5\6" + end)
    return path


def write_eval(path, log, frames=1):
    header = {key: value for key, value in log.items() if key != "samples"}
    members = {"header.json": header, "summaries.json": log["samples"]}
    return write_zip(path, {name: json.dumps(m).encode() for name, m in members.items()}, frames)


def lm_eval_run(folder, tasks, model="m", time=TIME, change=lambda row: None, **metric):
    """`tasks` has, by task and then by metric, the items' values. Returns the results' path."""
    folder.mkdir(parents=True, exist_ok=True)
    results = {"results": {}, "configs": {}, "n-samples": {}, "model_name": model}
    for task, metrics in tasks.items():
        rows = []
        for item, values in enumerate(zip(*metrics.values(), strict=True)):
            row = {"doc_id": item, "doc": {"topic": item % 2}, "filter": "none"}
            row |= {"metrics": list(metrics), "doc_hash": f"d{item}", "prompt_hash": f"p{item}"}
            rows.append(row | dict(zip(metrics, values, strict=True)))
            change(rows[-1])
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        (folder / f"samples_{task}_{time}.jsonl").write_text(lines, encoding="utf-8")
        results["results"][task] = {
            f"{name},none": sum(values) / len(values)
            for name, values in metrics.items()
            if all(isinstance(value, int | float) for value in values)
        }
        results["configs"][task] = {"metric_list": [{"metric": m, **metric} for m in metrics]}
        results["n-samples"][task] = {"effective": len(rows)}
    return write_json(folder / f"results_{time}.json", results)
