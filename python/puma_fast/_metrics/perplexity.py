"""Perplexity from the log-probabilities of tokens."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Set
from typing import Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.cells import Cells
from puma_fast._inputs.arrays import as_array, is_absent, numbers_with_gaps, objects
from puma_fast._messages import InputError, InputTypeError, counted, show, warn
from puma_fast._metrics.definition import Definition, Family, Rows, Statistic, of_means

# What OpenAI-style servers send for a token whose probability they do not report.
_PLACEHOLDER = -9999.0


def _item(item: Any, row: int) -> Floats:
    """One item's log-probabilities, with NaN for a token that has none."""
    if is_absent(item):
        return np.empty(0)
    if isinstance(item, str | bytes | Mapping | Set) or not isinstance(item, Collection):
        raise InputTypeError(
            f"logprobs has {show(item)} at row {row}; pass a list of log-probabilities per item, "
            "and for a single text [logprobs]."
        )
    return numbers_with_gaps(item, f"logprobs[{row}]")[0] if len(item) else np.empty(0)


def _read(metrics: list[str], logprobs: Any) -> Rows:
    """Each item's negative log-likelihood and its tokens."""
    items = as_array(objects(logprobs) if isinstance(logprobs, list) else logprobs, "logprobs")
    sequences = [_item(item, row) for row, item in enumerate(items)]
    values = np.concatenate(sequences)
    owner = np.repeat(np.arange(len(items)), [len(sequence) for sequence in sequences])
    if (positive := values > 0).any():
        raise InputError(
            f"logprobs[{owner[positive.argmax()]}] has the positive value "
            f"{values[positive.argmax()]}; pass natural logarithms of probabilities, which are "
            "at most 0, and not probabilities, logits or losses."
        )
    scored = ~np.isnan(values)
    loss = np.bincount(owner[scored], -values[scored], len(items)).astype(np.float64)
    tokens = np.bincount(owner[scored], minlength=len(items)).astype(np.float64)
    absent = np.array([is_absent(item) for item in items])
    empty, notes = (tokens == 0) & ~absent, []
    if skipped := int((~scored).sum()):
        notes.append(f"{counted(skipped, 'token')} with no log-probability left out.")
    if empty.any():
        notes.append(f"{counted(int(empty.sum()), 'item')} with no scored token left out.")
    if placeholders := int((values == _PLACEHOLDER).sum()):
        notes.append(
            f"logprobs has -9999 for {counted(placeholders, 'token')}. Servers send that in place "
            "of a real value, and it inflates the perplexity; put None to leave such tokens out."
        )
        warn(notes[-1])
    return Rows(
        (loss, tokens), absent if absent.any() else None, empty if empty.any() else None, notes
    )


def _perplexity(cells: Cells) -> Statistic:
    """Pooled over tokens, so a long text counts for more than a short one."""
    loss, tokens = cells.columns
    return of_means(
        [loss, tokens],
        lambda means: np.exp(means[..., 0] / means[..., 1]),
        items=lambda: loss / tokens,
    )


DEFINITIONS = [
    Definition(
        "perplexity",
        Family(("logprobs",), _read, truth=0),
        _perplexity,
        higher_is_better=False,
        bounds=(1.0, math.inf),
        counts_missing=False,
    )
]
