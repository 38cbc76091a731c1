"""Running the command, and writing its inputs."""

import csv
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from puma_fast._app.cli import main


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


def write_csv(path, **columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path
