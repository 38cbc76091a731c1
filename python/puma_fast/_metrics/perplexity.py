"""Perplexity from the log-probabilities of tokens."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Set
from typing import Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.cells import Cells
from puma_fast._engine.facts import Reading
from puma_fast._engine.sample import Facts
from puma_fast._inputs.arrays import as_array, is_absent, numbers_with_gaps, objects
from puma_fast._messages import (
    InputError,
    InputTypeError,
    Item,
    Note,
    argument,
    counted,
    row_at,
    show,
    vocabulary,
)
from puma_fast._metrics.definition import Argument, Definition, Family, Rows, if_any
from puma_fast._metrics.statistic import Statistic, all_columns, of_means

# What OpenAI-style servers send for a token whose probability they do not report. llama.cpp
# sends the lowest float32 for a probability that underflowed.
_PLACEHOLDER = -9999.0


def _item(item: Any, row: int) -> Floats:
    """One item's log-probabilities, with NaN for a token that has none."""
    if is_absent(item):
        return np.empty(0)
    if isinstance(item, str | bytes | Mapping | Set) or not isinstance(item, Collection):
        raise InputTypeError(
            f"{argument('logprobs')} has {show(item)} at {row_at(row)}; pass a list of "
            "log-probabilities per item, and for a single text a list of that one list."
        )
    if not len(item):
        return np.empty(0)
    return numbers_with_gaps(item, f"{argument('logprobs')}[{row}]")[0]


def _read(metrics: list[str], logprobs: Any) -> Rows:
    """Each item's negative log-likelihood and its tokens."""
    items = as_array(objects(logprobs) if isinstance(logprobs, list) else logprobs, "logprobs")
    sequences = [_item(item, row) for row, item in enumerate(items)]
    values = np.concatenate(sequences)
    owner = np.repeat(np.arange(len(items)), [len(sequence) for sequence in sequences])
    if (positive := values > 0).any():
        raise InputError(
            f"{Item('logprobs', int(owner[positive.argmax()]))} has the positive value "
            f"{values[positive.argmax()]}; pass natural logarithms of probabilities, which are "
            "at most 0, and not probabilities, logits or losses."
        )
    scored = ~np.isnan(values)
    loss = np.bincount(owner[scored], -values[scored], len(items)).astype(np.float64)
    tokens = np.bincount(owner[scored], minlength=len(items)).astype(np.float64)
    absent = np.array([is_absent(item) for item in items])
    empty = (tokens == 0) & ~absent
    counts = {
        "unscored_tokens": np.bincount(owner[~scored], minlength=len(items)),
        "unscored_items": empty,
        "placeholders": np.bincount(owner[values <= _PLACEHOLDER], minlength=len(items)),
    }
    return Rows((loss, tokens), if_any(absent), if_any(empty), counts=counts)


def _describe(reading: Reading) -> list[Note]:
    notes = []
    if tokens := reading.counts["unscored_tokens"]:
        text = f"{counted(tokens, 'token')} with no log-probability left out."
        notes.append(Note("unscored_tokens", text, tokens=tokens))
    if rows := reading.counts["unscored_items"]:
        text = f"{counted(rows, 'item')} with no scored token left out."
        notes.append(Note("unscored_items", text, rows=rows))
    if tokens := reading.counts["placeholders"]:
        text = (
            f"{argument('logprobs')} has -9999 for {counted(tokens, 'token')}, or a lower value "
            "such as llama.cpp's -3.4e38. Servers send those in place of a real value, and they "
            "inflate the perplexity; "
            f"put {vocabulary().null()} to leave such tokens out."
        )
        notes.append(Note("placeholders", text, UserWarning, tokens=tokens))
    return notes


def _loss_per_token(cells: Cells) -> Floats:
    loss: Floats = cells.columns[0] / cells.columns[1]
    return loss


def _perplexity(facts: Facts) -> Statistic:
    """Pooled over tokens, so a long text counts for more than a short one."""
    return of_means(
        all_columns, lambda means: np.exp(means[..., 0] / means[..., 1]), items=_loss_per_token
    )


DEFINITIONS = [
    Definition(
        "perplexity",
        Family((Argument("logprobs", "numbers"),), _read, truth=0, describe=_describe),
        _perplexity,
        title="perplexity",
        help="The exponential of the mean negative log-probability of a token.",
        formula="exp(-sum(logprobs) / tokens), over the tokens of all texts together",
        higher_is_better=False,
        bounds=(1.0, math.inf),
        counts_missing=False,
    )
]
