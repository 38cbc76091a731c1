"""What an Arrow file says that it unpacks to. polars asks for that memory at once, or aborts.

Its headers are FlatBuffers, whose fields are numbered as in Arrow's File.fbs and Message.fbs.
"""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, NamedTuple

_DICTIONARY, _RECORDS = 2, 3
_LONGEST_HEADER = 1 << 26


class _Table(NamedTuple):
    data: bytes
    at: int

    @classmethod
    def pointed_to(cls, data: bytes, at: int) -> _Table:
        return cls(data, at + struct.unpack_from("<I", data, at)[0])

    def place(self, field: int) -> int:
        """0 if the field is left out."""
        slots = self.at - struct.unpack_from("<i", self.data, self.at)[0]
        if 4 + 2 * field >= struct.unpack_from("<H", self.data, slots)[0]:
            return 0
        offset: int = struct.unpack_from("<H", self.data, slots + 4 + 2 * field)[0]
        return offset and self.at + offset

    def number(self, field: int, form: str) -> int:
        return struct.unpack_from(form, self.data, at)[0] if (at := self.place(field)) else 0

    def table(self, field: int) -> _Table:
        return self.pointed_to(self.data, self.place(field))

    def records(self, field: int, form: str) -> list[tuple[int, ...]]:
        if not self.place(field):
            return []
        at = self.table(field).at
        size = struct.calcsize(form) * struct.unpack_from("<I", self.data, at)[0]
        return list(struct.iter_unpack(form, self.data[at + 4 : at + 4 + size]))


def unpacked_size(stream: IO[bytes]) -> int:
    """Of the compressed buffers, as far as the headers can be followed. Damage is for polars."""
    size = 0
    with suppress(struct.error, OverflowError, OSError, ValueError):
        for message, body in _messages(stream):
            kind, batch = message.number(1, "B"), message.table(2)
            batch = batch.table(1) if kind == _DICTIONARY else batch
            is_compressed = kind in (_DICTIONARY, _RECORDS) and batch.place(3)
            for offset, length in batch.records(2, "<QQ") if is_compressed else ():
                stream.seek(body + offset)
                size += max(struct.unpack("<q", stream.read(8))[0], 0) if length else 0
    return size


def _messages(stream: IO[bytes]) -> Iterator[tuple[_Table, int]]:
    """Each header, and where its body starts. A file lists them at its end."""
    if stream.read(6) == b"ARROW1":
        end = stream.seek(-10, io.SEEK_END)
        stream.seek(end - (length := _length(stream)))
        footer = _Table.pointed_to(stream.read(length), 0)
        for place, header_length in footer.records(2, "<QI12x") + footer.records(3, "<QI12x"):
            yield _header(stream, place), place + header_length
        return
    place = 0
    while True:  # The empty header at the end cannot be read.
        yield (message := _header(stream, place)), (body := stream.tell())
        place = body + message.number(3, "<Q")


def _header(stream: IO[bytes], place: int) -> _Table:
    stream.seek(place)
    if stream.read(4) != b"\xff\xff\xff\xff":  # which older writers leave out
        stream.seek(place)
    return _Table.pointed_to(stream.read(_length(stream)), 0)


def _length(stream: IO[bytes]) -> int:
    return min(int.from_bytes(stream.read(4), "little"), _LONGEST_HEADER)
