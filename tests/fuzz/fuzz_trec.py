"""Fuzz the TREC readers: python tests/fuzz/fuzz_trec.py -max_total_time=60 (needs atheris)."""

import gzip
import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["puma_fast"]):
    import puma_fast as pf
    import puma_fast.io  # loaded lazily, and so otherwise not instrumented

# Bytes from 224 stand for pieces that chance would seldom spell.
PIECES = (b"q 0 a 1\n", b"q Q0 a 1 2.5 t\n", b"q 0 ", b" 1 2 t\n", b"nan", b"inf", b"\xef\xbb\xbf")
PIECES += (b"\xff\xfe", b"\xc2\xa0", b"\xd9\xa1", gzip.compress(b"r 0 b 2\n", mtime=0), b"\x1f\x8b")
PIECES += (b"q\ta\t1\n", b"q\tb\t2\n", b"qid pid rank\n", b"query-id\tcorpus-id\tscore\n")


def check(path, data):
    content = b"".join(bytes([b]) if b < 224 else PIECES[b % len(PIECES)] for b in data)
    path.write_bytes(gzip.compress(content) if len(data) % 4 == 0 else content)
    for read, line in ((pf.io.read_qrels, "{} 0 {} {}\n"), (pf.io.read_run, "{} Q0 {} 1 {} t\n")):
        try:
            table = read(path)
        except ValueError as error:
            assert str(path) in str(error)
            continue
        assert 0 <= pf.score("ndcg@3", {q: list(docs) for q, docs in table.items()}, table) <= 1
        if any(re.search(r"[\s\0\ufeff]|^#", name) for q in table for name in (q, *table[q])):
            continue  # Written back, such an id would part the line or hide it.
        rows = [(query, *pair) for query, docs in table.items() for pair in docs.items()]
        path.write_text("".join(line.format(*row) for row in rows), encoding="utf-8")
        assert read(path) == table


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        atheris.Setup(sys.argv, partial(check, Path(folder) / "file"))
        atheris.Fuzz()
