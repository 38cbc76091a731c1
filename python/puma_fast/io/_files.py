"""A path, standard input or gzip as bytes, and bytes as text in whatever encoding."""

from __future__ import annotations

import codecs
import glob
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from puma_fast._messages import InputError, InputTypeError, nearest, show

PathLike = str | os.PathLike[str]

GZIP = b"\x1f\x8b"
# UTF-32 first: its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_CODE_PAGES = [*(f"cp{n}" for n in range(1250, 1259)), "cp874", "cp932", "gb18030", "cp949", "big5"]


@dataclass(frozen=True)
class File:
    """One input, only ever read."""

    name: str
    piped: bytes | None = None
    """The content of an input that can be read only once."""
    folder: str = ""
    """Where a relative name starts, for a worker whose own folder is another."""

    @property
    def path(self) -> str:
        return os.path.join(self.folder, self.name)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes as stored."""
        with open(self.path, "rb") if self.piped is None else io.BytesIO(self.piped) as stream:
            yield stream

    @contextmanager
    def content(self) -> Iterator[IO[bytes]]:
        """The bytes with gzip undone."""
        with self.open() as stream:
            zipped = stream.read(2) == GZIP
            stream.seek(0)
            try:
                yield cast("IO[bytes]", gzip.GzipFile(fileobj=stream)) if zipped else stream
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise InputError(
                    f"{self.name} is a damaged or cut-off gzip file ({error}); copy it again."
                ) from None

    def read(self, size: int = -1) -> bytes:
        """The content, or its first `size` bytes, with gzip undone."""
        with self.content() as stream:
            return stream.read(size)

    def is_longer_than(self, size: int) -> bool:
        """In bytes, with gzip undone."""
        return len(self.read(size + 1)) > size

    def text(self, notes: list[str]) -> str:
        """The content as text. A guess at the encoding goes into `notes`."""
        text = decode(self.read(), self.name, notes)
        if not text or text.isspace():
            raise InputError(f"{self.name} is empty; check the step that wrote it.")
        return text

    @property
    def is_plain(self) -> bool:
        """Whether another library can read it in place."""
        with self.open() as stream:
            return self.piped is None and stream.read(2) != GZIP


def find_files(path: PathLike) -> list[File]:
    """The file, standard input for "-", or in sorted order the files that a pattern matches."""
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(
            f"path is {show(path)}; pass a file's path, or '-' for standard input."
        )
    if path == "-":
        return [File("standard input", sys.stdin.buffer.read())]
    name = os.path.expanduser(path)
    if os.path.isdir(name):
        raise InputError(f"{name} is a folder; name a file, or a pattern such as 'folder/*.csv'.")
    if os.path.exists(name):
        return [File(name, None if os.path.isfile(name) else Path(name).read_bytes())]
    matches = sorted(filter(os.path.isfile, glob.glob(name, recursive=True)))
    if not matches:
        folder, base = os.path.split(name)
        beside = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
        raise FileNotFoundError(f"There is no file {name}.{nearest(base, beside)}")
    return [File(match) for match in matches]


def decode(data: bytes, name: str, notes: list[str]) -> str:
    stated = next((encoding for mark, encoding in _MARKS.items() if data.startswith(mark)), None)
    if stated is None and data.count(0, 0, 400) > len(data[:400]) / 5:
        even, odd = data[0:400:2].count(0), data[1:400:2].count(0)
        if min(even, odd) * 4 > max(even, odd):
            raise InputError(f"{name} is not text, nor in a format that can be read.")
        stated = "utf-16-le" if odd > even else "utf-16-be"
    try:
        return data.decode(stated or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    encoding = None if stated else _code_page(data)
    if encoding is None:
        raise InputError(
            f"{name}, line {line}: the text is damaged, or its encoding is mixed or unknown; "
            "save the file as UTF-8."
        )
    notes.append(f"{name} is not UTF-8 (line {line}); it was read as {encoding}.")
    return data.decode(encoding)


def _code_page(data: bytes) -> str | None:
    """The Windows encoding that fits, if one does."""
    foreign = re.sub(r"[\x00-\x7f]+", "", data.decode("utf-8", "replace"))
    if foreign.count("\ufffd") * 3 <= len(foreign):
        return None  # UTF-8 with a few bad bytes: a code page would garble all the rest
    # Detectors err on a few accents, and Western text rarely has three in a row.
    if not re.search(rb"[\x80-\xff]{3}|[\x81\x8d\x8f\x90\x9d]", data):
        return "cp1252"
    try:
        from charset_normalizer import from_bytes
    except ImportError:
        return "cp1252" if not re.search(rb"[\x81\x8d\x8f\x90\x9d]", data) else "latin-1"
    # It samples its input, so it is shown only the words that tell.
    words = [word for word in re.split(rb'[,;"\s]+', data) if not word.isascii()]
    for match in from_bytes(b" ".join(words[:5000]), cp_isolation=_CODE_PAGES, threshold=0.5):
        try:
            data.decode(match.encoding)
        except UnicodeDecodeError:
            continue
        return match.encoding
    return None
