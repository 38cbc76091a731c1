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
from typing import IO, Any

from puma_fast._messages import InputError, InputTypeError, nearest, show
from puma_fast._types import PathLike
from puma_fast.io._limits import Budget, Metered, check_held

GZIP = b"\x1f\x8b"
_REMEDY = "unpack it"
_UNREAD = {
    rb"BZh\d1AY": "packed with bzip2; unpack it, or pack it with gzip",
    rb"\xfd7zXZ\x00": "packed with xz; unpack it, or pack it with gzip",
    rb"\x28\xb5\x2f\xfd": "packed with zstd; unpack it, or pack it with gzip",
    rb"\x1f\x8b": "packed with gzip twice; unpack it",
    rb"(?s).{257}ustar[\x00 ][0 ][0\x00]": "a tar archive; unpack it",
    rb"FEA1.{0,4}\x00": "in Feather's version 1; save it as version 2, or as Parquet",
    rb"\x80[\x02-\x05]": "a pickle, which could run any code; save it as Parquet or CSV",
    rb"\x93NUMPY": "a NumPy array; save it as Parquet or CSV",
    rb"\x89HDF": "in HDF5; save it as Parquet or CSV",
    rb"(RD[AX]\d\n)?X\n\x00\x00": "in R's own format; save it with write.csv",
}
"""By their first bytes, the formats that would otherwise be taken for damaged text."""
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
    root: str | None = None
    """The folder in which it was found, if it was not named by itself."""

    @property
    def path(self) -> str:
        return os.path.join(self.folder, self.name)

    def open(self) -> io.BufferedReader[Any]:
        """The bytes as stored."""
        if self.piped is None:
            return open(self.path, "rb")
        return io.BufferedReader(io.BytesIO(self.piped))

    @contextmanager
    def content(self) -> Iterator[io.BufferedReader[Any]]:
        """The bytes with gzip undone."""
        with self.open() as stream:
            zipped = stream.read(2) == GZIP
            stream.seek(0)
            try:
                if zipped:
                    budget = Budget(self.name, _REMEDY, stream.tell)
                    yield io.BufferedReader(Metered(gzip.GzipFile(fileobj=stream), budget), 1 << 16)
                else:
                    yield stream
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise InputError(
                    f"{self.name} is a damaged or cut-off gzip file ({error}); copy it again."
                ) from None

    def read(self, size: int = -1) -> bytes:
        """The content, or its first `size` bytes, with gzip undone."""
        with self.content() as stream:
            if size >= 0 or not self.is_packed:
                return stream.read(size)
            content = io.BytesIO()
            while content.write(stream.read(1 << 20)):
                check_held(content.tell(), self.name, _REMEDY)
            return content.getvalue()

    def is_longer_than(self, size: int) -> bool:
        """In bytes, with gzip undone."""
        return len(self.read(size + 1)) > size

    def text(self, notes: list[str]) -> str:
        """The content as text. A guess at the encoding goes into `notes`."""
        text = decode(self.read(), self.name, notes)
        if not text or text.isspace():
            raise InputError(f"{self.name} is empty; check the step that wrote it.")
        return text

    @contextmanager
    def text_stream(self) -> Iterator[IO[str]]:
        """The same without holding it, and so without a guess at a Windows encoding."""
        # Unpacking alone meets a limit a hundred times sooner than reading line by line.
        with self.content() as stream:
            while self.is_packed and stream.read(1 << 22):
                pass
        with self.content() as stream, decoded(stream, self.name) as text:
            yield text

    @property
    def is_packed(self) -> bool:
        with self.open() as stream:
            return stream.read(2) == GZIP

    @property
    def is_plain(self) -> bool:
        """Whether another library can read it in place."""
        return self.piped is None and not self.is_packed

    @property
    def size(self) -> int:
        """In bytes, as stored."""
        return os.path.getsize(self.path) if self.piped is None else len(self.piped)


def one_file(name: str) -> File:
    """A pipe is read now, as it can be only once."""
    return File(name, None if os.path.isfile(name) else Path(name).read_bytes())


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
        return [one_file(name)]
    matches = sorted(filter(os.path.isfile, glob.glob(name, recursive=True)))
    if not matches:
        folder, base = os.path.split(name)
        beside = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
        raise FileNotFoundError(f"There is no file {name}.{nearest(base, beside)}")
    return [File(match) for match in matches]


def _evident_encoding(start: bytes, name: str) -> str | None:
    """The one that a byte order mark or the zeros of UTF-16 show, in the first 400 bytes."""
    if kind := next((kind for mark, kind in _UNREAD.items() if re.match(mark, start)), None):
        raise InputError(f"{name} is {kind}.")
    stated = next((encoding for mark, encoding in _MARKS.items() if start.startswith(mark)), None)
    if stated is None and start.count(0) > len(start) / 5:
        even, odd = start[::2].count(0), start[1::2].count(0)
        if min(even, odd) * 4 > max(even, odd):
            raise InputError(f"{name} is not text, nor in a format that can be read.")
        return "utf-16-le" if odd > even else "utf-16-be"
    return stated


@contextmanager
def decoded(stream: io.BufferedReader[Any], name: str) -> Iterator[IO[str]]:
    encoding = _evident_encoding(stream.peek(400)[:400], name)
    try:
        yield io.TextIOWrapper(stream, encoding or "utf-8")
    except UnicodeError as error:
        raise InputError(f"{name} is not UTF-8 text ({error}); save it as UTF-8.") from None


def decode(data: bytes, name: str, notes: list[str]) -> str:
    stated = _evident_encoding(data[:400], name)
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
