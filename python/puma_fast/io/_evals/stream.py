"""JSON read a value at a time, from a file or a zip archive's member, within fixed limits."""

from __future__ import annotations

import copy
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any

from puma_fast._messages import InputError, MissingExtraError, how_to_install, show
from puma_fast.io._files import File, decoded
from puma_fast.io._limits import Budget, Checksummed

# In characters. A line or sample is parsed whole, which can take twenty times its length.
LONGEST_VALUE = 1 << 28

_CHUNK = 1 << 20
# What was parsed, or failed, this near the end of the buffer may only have been cut by it.
_LOOKAHEAD = 32
_ZSTD = 93
_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()
_DAMAGED = "The file is damaged or cut off; copy it again"


def opened(path: Path) -> AbstractContextManager[IO[str]]:
    return File(str(path)).text_stream()


def start_of(path: Path) -> str:
    """Enough of a file to tell its layout. Nothing if it is not text."""
    try:
        with File(str(path)).content() as stream, decoded(stream, str(path)) as text:
            return text.read(1 << 14).lstrip()
    except InputError:
        return ""


def _too_long(place: str) -> InputError:
    return InputError(
        f"{place}: one value has over {LONGEST_VALUE:,} characters, which is the limit."
    )


def _problem(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return error.msg.removesuffix(" at").removesuffix(" starting")
    return (
        "it is nested too deeply" if isinstance(error, RecursionError) else "a number is too long"
    )


def json_lines(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each line's place, as messages give it, and its object."""
    with opened(path) as text:
        for number, line in enumerate(iter(lambda: text.readline(LONGEST_VALUE + 1), ""), 1):
            place = f"{path}, line {number}"
            if len(line) > LONGEST_VALUE:
                raise _too_long(place)
            if line.isspace():
                continue
            try:
                # Files that were joined have a byte-order mark at each seam.
                row = json.loads(line.removeprefix("\ufeff"))
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"{place} is not JSON ({_problem(error)}). {_DAMAGED}, or remove the line."
                ) from None
            if not isinstance(row, dict):
                raise InputError(f"{place} is {show(row)}; each line must be a JSON object.")
            yield place, row


class Json:
    """A cursor in a JSON text. Unlike the streaming libraries, it takes Inspect's bare NaN."""

    def __init__(self, text: IO[str], name: str) -> None:
        self._text, self._name = text, name
        self._buffer, self._at, self._lines_before, self._ended = "", 0, 0, False

    def _read_more(self) -> None:
        """Drop what is behind the cursor, and at least double what is ahead."""
        ahead = len(self._buffer) - self._at
        if ahead > LONGEST_VALUE:
            raise _too_long(self._place(self._at))
        more = self._text.read(max(_CHUNK, min(ahead, LONGEST_VALUE + 1 - ahead)))
        self._lines_before += self._buffer.count("\n", 0, self._at)
        self._buffer, self._at, self._ended = self._buffer[self._at :] + more, 0, not more

    def _place(self, position: int) -> str:
        line = self._lines_before + self._buffer.count("\n", 0, position) + 1
        return f"{self._name}, line {line}"

    def _malformed(self, position: int, problem: str) -> InputError:
        return InputError(f"{self._place(position)} is not a log's JSON ({problem}). {_DAMAGED}.")

    def peek(self) -> str:
        """The next character that is no space; nothing at the end."""
        while True:
            self._at = _SPACE.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._buffer) or self._ended:
                return self._buffer[self._at : self._at + 1]
            self._read_more()

    def _take(self, *expected: str) -> str:
        if (found := self.peek()) not in expected:
            wanted = " or ".join(repr(one) if one else "the end" for one in expected)
            raise self._malformed(self._at, f"Expecting {wanted}")
        self._at += len(found)
        return found

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
                if self._ended or end + _LOOKAHEAD < len(self._buffer):
                    self._at = end
                    return value
            except json.JSONDecodeError as error:
                near_end = error.pos + _LOOKAHEAD >= len(self._buffer)
                if self._ended or not (near_end or error.msg.startswith("Unterminated")):
                    raise self._malformed(error.pos, _problem(error)) from None
            except (ValueError, RecursionError) as error:
                raise self._malformed(self._at, _problem(error)) from None
            self._read_more()

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() == closing:
            self._take(closing)
            return
        yield
        while self._take(",", closing) == ",":
            yield

    def values(self) -> Iterator[Any]:
        """Those of the array at the cursor."""
        return (self.value() for _ in self._entries("[", "]"))

    def keys(self) -> Iterator[str]:
        """Those of the object at the cursor. The caller must read or skip each one's value."""
        for _ in self._entries("{", "}"):
            if self.peek() != '"':
                raise self._malformed(self._at, "Expecting a key")
            key = self.value()
            self._take(":")
            yield key

    def skip(self, depth: int = 3) -> None:
        """Pass a value, holding only what lies `depth` levels within it."""
        if depth and (opening := self.peek()) in ("[", "{"):
            for _ in self.keys() if opening == "{" else self._entries("[", "]"):
                self.skip(depth - 1)
        else:
            self.value()

    def end(self) -> None:
        self._take("")


@contextmanager
def json_file(path: Path) -> Iterator[Json]:
    """A cursor, which the caller must move over the whole value."""
    with opened(path) as text:
        yield (cursor := Json(text, str(path)))
        cursor.end()


class Archive:
    """A zip archive of JSON. Nothing in it is ever written to disk."""

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self._path, self._archive, size = path, archive, path.stat().st_size
        self._budget = Budget(str(path), "store it uncompressed", lambda: size)
        self.names = list(dict.fromkeys(archive.namelist()))

    @contextmanager
    def member(self, name: str) -> Iterator[Json]:
        """As `json_file`."""
        info, place = self._archive.getinfo(name), f"{self._path}, member {show(name)}"
        with self._unpacked(info, place) as stream:
            metered = Checksummed(stream, self._budget)
            with decoded(io.BufferedReader(metered, 1 << 16), place) as text:
                yield (cursor := Json(text, place))
                cursor.end()
            if metered.crc != info.CRC:
                raise InputError(f"{place} fails its checksum. {_DAMAGED}.")

    @contextmanager
    def _unpacked(self, info: zipfile.ZipInfo, place: str) -> Iterator[IO[bytes]]:
        methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _ZSTD)
        if info.flag_bits & 1 or info.compress_type not in methods:
            raise InputError(f"{place} is encrypted, or packed by neither Deflate nor zstd.")
        if info.compress_type != _ZSTD:
            with self._archive.open(info) as stream:
                yield stream
            return
        try:
            import zstandard
        except ImportError:
            raise MissingExtraError(
                f"{self._path} is packed with zstd, which needs the zstandard package; "
                + how_to_install("evals")
            ) from None
        # zipfile knows zstd only from Python 3.14, and then stops at the first frame. So it is
        # asked for the bytes as they are stored.
        stored: Any = copy.copy(info)
        stored.compress_type, stored.file_size = zipfile.ZIP_STORED, info.compress_size
        stored.CRC = None
        with self._archive.open(stored) as packed:
            try:
                yield zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
            except zstandard.ZstdError as error:
                raise InputError(f"{place} cannot be unpacked ({error}). {_DAMAGED}.") from None


@contextmanager
def archive_at(path: Path) -> Iterator[Archive]:
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield Archive(path, archive)
        except _ZIP_ERRORS as error:
            raise InputError(f"{path} is no whole zip archive ({error}). {_DAMAGED}.") from None


# A wrong offset makes zipfile seek before the start, and a wrong name fails to decode.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, UnicodeError)
