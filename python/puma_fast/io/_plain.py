"""Whether a CSV file is so regular that polars reads exactly the cells that the `csv` module does.

polars is many times faster, but passes over stray quotes and ragged rows. So every byte is checked
before it reads any, and a file that fails the check goes to `read_grid`, which says what is wrong.
The check may refuse a good file, which costs only time. It must never pass a doubtful one.
"""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import IO, TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from puma_fast._kernels.threads import parallel_map
from puma_fast.io._delimited import HEAD_SIZE, Dialect, sniff
from puma_fast.io._files import File
from puma_fast.io._grid import HEAD_ROWS, SUMMARY, filled, split_header
from puma_fast.io._json import is_json

if TYPE_CHECKING:
    import polars as pl

# Blocks that stay in the processor's cache are checked a quarter faster than blocks of 4 MB.
BLOCK_BYTES = 1 << 19
# polars shares a batch among its threads, which takes more than a block.
BATCH_BLOCKS = 16
# A row this long is more likely an unclosed quote, and following that would hold the whole file.
_LONGEST_ROW = 1 << 26
_QUOTE, _LF, _CR = b'"\n\r'
_BLANK = r"^[\s\x1c-\x1f]*$"
"""What `str.strip` leaves nothing of."""
_BLANK_LEADS = (0xC2, 0xE1, 0xE2, 0xE3, 0xEF)
"""The bytes with which the spaces beyond ASCII, and the byte order mark, start in UTF-8."""


@dataclass(frozen=True)
class Span:
    """Whole rows that follow one another in a file."""

    size: int
    """In bytes, with gzip undone."""
    rows: int


@dataclass(frozen=True)
class PlainCsv:
    """A file whose every row below the header is a row of data, with a cell for each column."""

    file: File
    dialect: Dialect
    header: Sequence[str]
    preamble: bytes
    """All that comes before the first row of data."""
    notes: Sequence[str]
    spans: Sequence[Span]

    def queries(self) -> Iterator[pl.LazyFrame]:
        """Every column as text, a batch of rows at a time. An empty cell is ""."""
        for rows in self._batches():
            yield _scan(rows, self.dialect.separator, len(self.header))

    def line(self, row: int) -> int:
        """Where a row starts. It reads the file again, so it is for messages."""
        above = self.preamble.count(b"\n")
        for span, rows in zip(self.spans, self._batches(), strict=True):
            if row < span.rows:
                break
            row, above = row - span.rows, above + rows.count(b"\n")
        return above + next(islice(self.dialect.rows(rows.decode(), ""), row, None))[0]

    def _batches(self) -> Iterator[bytes]:
        with self.file.content() as stream:
            stream.read(len(self.preamble))
            for span in self.spans:
                yield stream.read(span.size)


def plain_csv(file: File, wanted: Sequence[str] | None) -> PlainCsv | None:
    """The file's layout, if all of it is plain."""
    with file.content() as stream:
        blocks = _blocks(stream)
        start = _start(blocks)
        if not start or (found := _head(file, start, wanted)) is None:
            return None
        dialect, header, size, notes = found
        count = partial(_count_rows, separator=dialect.separator, header=header)
        blocks = chain([start[size:]], blocks)
        spans: list[Span] = []
        while batch := list(islice(blocks, BATCH_BLOCKS)):
            if not all(batch) or not all(rows := parallel_map(count, batch)):
                return None
            spans.append(Span(sum(map(len, batch)), sum(rows)))
            last = batch[-1]
    if _may_end_in_totals(last, dialect.separator, len(header)):
        return None
    return PlainCsv(file, dialect, header, start[:size], notes, spans)


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """The bytes, cut at line ends outside quotes, less any empty lines at the very end.

    A block that is no clean UTF-8, or whose quotes do not close, comes empty.
    """
    following = stream.read(BLOCK_BYTES)
    while following:
        lines = [following, stream.readline(_LONGEST_ROW)]
        unclosed, size = sum(map(_count_quotes, lines)) % 2, len(lines[-1])
        while unclosed and lines[-1] and size < _LONGEST_ROW:
            lines.append(stream.readline(_LONGEST_ROW))
            unclosed, size = (unclosed + lines[-1].count(b'"')) % 2, size + len(lines[-1])
        block, following = b"".join(lines), stream.read(BLOCK_BYTES)
        if len(following) < BLOCK_BYTES and not following.strip(b"\r\n"):
            block, following = block.rstrip(b"\r\n") + b"\n", b""
        yield b"" if unclosed or size >= _LONGEST_ROW or not _is_clean_text(block) else block


def _count_quotes(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == _QUOTE)) if b'"' in data else 0


def _is_clean_text(block: bytes) -> bool:
    """UTF-8 without NUL, whose lines end in LF or CRLF."""
    if b"\x00" in block:
        return False
    if b"\r" in block:
        data = np.frombuffer(block, np.uint8)
        if ((data[:-1] == _CR) & (data[1:] != _LF)).any():
            return False
    return block.isascii() or len(block.decode("utf-8", "ignore").encode()) == len(block)


def _start(blocks: Iterator[bytes]) -> bytes:
    """Enough of the first blocks to show the dialect and the header as the whole text would."""
    taken: list[bytes] = []
    characters = rows = 0
    for block in blocks:
        if not block:
            return b""
        taken.append(block)
        characters += len(block.decode())
        rows += sum(outside.count(b"\n") for outside in block.split(b'"')[::2])
        # The margin is for a byte order mark and a line that states the separator.
        if characters > HEAD_SIZE + 16 and rows > HEAD_ROWS:
            break
    return b"".join(taken)


def _head(
    file: File, start: bytes, wanted: Sequence[str] | None
) -> tuple[Dialect, list[str], int, list[str]] | None:
    """The dialect, the header, the number of bytes before the data, and notes on those."""
    text = start.decode("utf-8-sig")
    if "```" in text[:100] or is_json(file.name, text):
        return None
    dialect, text = sniff(text, wanted)
    if dialect != Dialect(dialect.separator) or dialect.separator not in "\t\x1f;,| ":
        return None
    if _in_quotes(np.frombuffer(text.encode(), np.uint8), ord(dialect.separator)) is None:
        return None
    head = list(islice(dialect.rows(text, file.name), HEAD_ROWS))
    if not any(filled(cells) for _, cells in head):
        return None
    notes: list[str] = []
    (_, header), below = split_header(iter(head), wanted, file.name, notes)
    if (first := next(below, None)) is None:
        return None
    size = sum(map(len, islice(io.BytesIO(start), first[0] - 1)))
    return dialect, list(header), size, notes


def _in_quotes(data: NDArray[np.uint8], separator: int) -> NDArray[np.bool_] | None:
    """Which bytes lie in quotes. None unless each quote opens a cell, closes one, or is doubled."""
    is_quote = data == _QUOTE
    is_inside = _running_parity(is_quote)
    is_text = ~(is_quote | (data == separator) | (data == _LF) | (data == _CR))
    opens_late = (is_quote & is_inside)[1:] & is_text[:-1]
    closes_early = (is_quote & ~is_inside)[:-1] & is_text[1:]
    return None if opens_late.any() or closes_early.any() else is_inside


def _running_parity(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """`np.logical_xor.accumulate`, but on 64 flags at a time, which is several times faster."""
    packed = np.packbits(flags, bitorder="little")
    words = np.frombuffer(packed.tobytes() + bytes(-len(packed) % 8), "<u8").copy()
    for shift in (1, 2, 4, 8, 16, 32):
        words ^= words << np.uint64(shift)
    # Each word's top bit is now its parity. Negated, a 1 sets all the bits and so flips a word.
    words[1:] ^= -np.bitwise_xor.accumulate(words[:-1] >> np.uint64(63))
    return np.unpackbits(words.view(np.uint8), count=len(flags), bitorder="little").view(np.bool_)


def _count_rows(block: bytes, separator: str, header: Sequence[str]) -> int:
    """0 unless each row has the header's width, and is neither blank nor the header again."""
    data, mark, width = np.frombuffer(block, np.uint8), ord(separator), len(header)
    is_line_end, is_separator = data == _LF, data == mark
    if b'"' in block:
        if (is_inside := _in_quotes(data, mark)) is None:
            return 0
        ends = is_line_end, is_separator
        if separator == "\t" and all((is_inside & end).any() for end in ends):
            return 0  # `sniff` might find more rows in it by taking the quotes as text
        is_line_end &= ~is_inside
        is_separator &= ~is_inside
    cell_ends, rows = np.flatnonzero(is_line_end | is_separator), np.count_nonzero(is_line_end)
    row_ends = cell_ends[width - 1 :: width]
    if len(cell_ends) != rows * width or not is_line_end[row_ends].all():
        return 0
    starts = np.concatenate([[0], row_ends[:-1] + 1])
    is_doubtful = _may_hold_no_data(data, starts, mark, header[0])
    return 0 if is_doubtful and _holds_no_data(block, separator, header) else int(rows)


def _may_hold_no_data(
    data: NDArray[np.uint8], starts: NDArray[np.intp], separator: int, name: str
) -> bool:
    """Whether some row's first bytes leave open that it is blank, or starts with this name."""
    first = data[starts]
    if (is_quoted := first == _QUOTE).any():
        starts = starts + is_quoted
        first = data[starts]
    if ((first <= ord(" ")) | (first == separator) | (first == _QUOTE)).any():
        return True
    if np.isin(first[first > ord("~")], _BLANK_LEADS).any():
        return True
    prefix = name.partition('"')[0].encode()
    for byte in prefix:
        starts = starts[data.take(starts, mode="clip") == byte] + 1
    return bool(np.isin(data.take(starts, mode="clip"), (separator, _QUOTE)).any())


def _holds_no_data(block: bytes, separator: str, header: Sequence[str]) -> bool:
    """Whether some row is blank or repeats the header."""
    import polars as pl

    rows = _scan(block, separator, len(header))
    first = pl.first().str.strip_chars_start(codecs.BOM_UTF8.decode())
    is_blank = pl.all_horizontal(pl.all().str.contains(_BLANK))
    is_header = pl.all_horizontal(
        first == header[0], *(pl.nth(k) == header[k] for k in range(1, len(header)))
    )
    return bool(rows.select((is_blank | is_header).any()).collect().item())


def _may_end_in_totals(block: bytes, separator: str, width: int) -> bool:
    rows = _scan(block, separator, width).collect()
    column = rows.to_series(min(filled(rows.row(-1))))
    return bool(SUMMARY.fullmatch(column[-1])) and (column == column[-1]).sum() == 1


def _scan(rows: bytes, separator: str, width: int) -> pl.LazyFrame:
    import polars as pl

    # Without a row in front, polars would drop a leading BOM, and take "x^" for the mark of zlib.
    return pl.scan_csv(
        b"-\n" + rows,
        has_header=False,
        skip_rows=1,
        separator=separator,
        schema=dict.fromkeys(map(str, range(width)), pl.String),
        empty_string_is_null=False,
    )
