"""Columns of whole numbers packed into fewer, whose totals are still exact."""

from __future__ import annotations

import numpy as np

from puma_fast._base import Floats

# A float64 holds every whole number of this many bits.
_BITS = 53
# With fewer units, unpacking a total costs more than adding it up did.
_FEWEST_UNITS = 512


class Packing:
    """Gives each column of small whole numbers its own bits of a word that it shares.

    The bits suffice for the total of any `draws` units, so no column carries into the next.
    Three columns of 0 and 1 over 100,000 rows thus cost one addition, and not three.
    """

    def __init__(self, columns: Floats, draws: int) -> None:
        """`columns` is (columns, units), and so is `words`."""
        self.words, self._width = columns, len(columns)
        self._fields: list[tuple[int, int, int, int]] = []
        """A column, its word, and its lowest bit and number of bits there."""
        if len(columns) < 3 or columns.shape[1] < _FEWEST_UNITS:
            return
        bits = [_bits_of_total(column, draws) for column in columns]
        self._whole_words = [place for place, needed in enumerate(bits) if needed >= _BITS]
        word, used, fields = len(self._whole_words) - 1, _BITS + 1, []
        for place in sorted(range(len(bits)), key=bits.__getitem__):
            if bits[place] < _BITS:
                if used + bits[place] > _BITS:
                    word, used = word + 1, 0
                fields.append((place, word, used, bits[place]))
                used += bits[place]
        if word + 1 < len(columns):
            self.words, self._fields = np.zeros((word + 1, columns.shape[1])), fields
            self.words[: len(self._whole_words)] = columns[self._whole_words]
            for place, word, lowest, _ in fields:
                self.words[word] += columns[place] * 2.0**lowest

    def unpacked(self, totals: Floats) -> Floats:
        """The totals of the columns from those of the words. Both are on the first axis."""
        if not self._fields:
            return totals
        out, apart = np.empty((self._width, *totals.shape[1:])), len(self._whole_words)
        out[self._whole_words] = totals[:apart]
        places, words, lowest, bits = np.array(self._fields).T
        packed = totals[apart:].astype(np.int64, order="C").reshape(len(totals) - apart, -1)
        fields = (packed[words - apart] >> lowest[:, None]) & ((1 << bits[:, None]) - 1)
        out[places] = fields.reshape(-1, *totals.shape[1:])
        return out


def _bits_of_total(column: Floats, draws: int) -> int:
    """A whole word, unless the column holds only whole numbers from 0 up."""
    # The first few nearly always give away a column of fractions.
    for values in (column[:64], column):
        if not (values == np.abs(np.rint(values))).all():
            return _BITS
    return int(min(column.max(), 2.0**_BITS) * draws).bit_length()
