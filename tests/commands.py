"""Running the command, and writing its inputs."""

import csv
import io
import json
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import NamedTuple

import pytest

from puma_fast._app.cli import main
from puma_fast._app.study import streaming
from puma_fast.io import _parts, _plain, _scan


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        assert self.err == "", self.err
        return json.loads(self.out)

    def refusal(self):
        """The message for bad input, which is one line and all that is printed."""
        assert (self.code, self.out, self.err.count("\n")) == (2, "", 1), self
        return self.err


def run(*words):
    """Strings are split at spaces; paths and lists' entries are not."""
    arguments = []
    for word in words:
        arguments += (
            word.split() if isinstance(word, str) else word if isinstance(word, list) else [word]
        )
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        code = main(list(map(str, arguments)))
    return Outcome(code, out.getvalue(), err.getvalue())


@contextmanager
def taken_as_large(held_bytes=5000):
    """Any file is large, and spans many blocks and batches."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streaming, "_SMALL_BYTES", 0)
        patch.setattr(_parts, "SMALL_BYTES", 0)
        patch.setattr(_parts, "BATCH_ROWS", 100)
        patch.setattr(_plain, "BLOCK_BYTES", 300)
        patch.setattr(_plain, "BATCH_BLOCKS", 3)
        patch.setattr(_scan, "HELD_BYTES", 5000)
        patch.setattr(streaming, "_HELD_BYTES", held_bytes)
        yield


def write_csv(path, **columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path
