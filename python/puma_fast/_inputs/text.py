"""References and predictions, as strings or token lists, checked and laid out for the kernel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any

import numpy as np

from puma_fast._base import Array, Bools, Ints
from puma_fast._inputs.arrays import (
    as_array,
    check_indexes,
    is_absent,
    library,
    objects,
    refuse_gaps,
)
from puma_fast._inputs.options import missing_note, missing_policy
from puma_fast._kernels import kernels
from puma_fast._kernels.threads import thread_count
from puma_fast._messages import (
    InputError,
    InputTypeError,
    Note,
    argument,
    counted,
    keyword,
    row_at,
    show,
)

_LISTS = (list, tuple, np.ndarray)
HIGHEST_ORDER = 32
"""The longest n-grams that BLEU and chrF may be asked to count."""


@dataclass(slots=True)
class Texts:
    """Item i has `predictions[i]`, and `references[firsts[i]:firsts[i + 1]]`: one at least."""

    predictions: list[str]
    references: list[str]
    firsts: Ints
    missing: Bools | None
    """The items with no prediction, if any. Theirs is the empty text."""
    tokenized: bool
    """Whether token lists were given. Each token is then a number, with spaces between them."""
    counts: dict[str, Array | int] = field(default_factory=dict)
    """What `form_notes` needs."""

    def overlaps(
        self,
        tokenizer: str,
        orders: Sequence[int],
        *,
        stem: bool = False,
        pooled: bool = False,
        lcs: bool = False,
        union_limit: int | None = None,
    ) -> Ints:
        """A column per reference: its prediction's tokens, its own, and the counts asked for."""
        plan = ("none" if self.tokenized else tokenizer, stem, [*orders], pooled, lcs, union_limit)
        width = 2 + len(orders) + lcs + (union_limit is not None)
        out = np.zeros((len(self.references), width), np.int64)
        kernels.count_overlaps(
            self.predictions, self.references, self.firsts, plan, out, thread_count()
        )
        return out.T

    def first_least(self, values: Any) -> Ints | slice:
        """Given a value per reference, each item's first reference with the least of them."""
        if len(values) == len(self.predictions):
            return slice(None)
        starts = self.firsts[:-1]
        least = np.repeat(np.minimum.reduceat(values, starts), np.diff(self.firsts))
        places = np.flatnonzero(values == least)
        return places[places.searchsorted(starts)]

    def lower(self) -> None:
        """Put every text in lower case. The caller's own lists stay as they are."""
        self.refuse_for_tokens("lowercase")
        self.predictions = [text.lower() for text in self.predictions]
        self.references = [text.lower() for text in self.references]

    def reference_range(self) -> dict[str, tuple[int, int]]:
        """The fewest and the most references of an item, for `references_per_item`."""
        sizes = np.diff(self.firsts)
        return {"references": (int(sizes.min()), int(sizes.max()))}

    def refuse_for_tokens(self, option: str) -> None:
        if self.tokenized:
            raise InputError(
                f"{option} does not apply to token lists, which are compared as they are; "
                "change the tokens yourself, or pass strings."
            )

    def kept(self, missing: Any) -> tuple[Bools, list[Note]]:
        """The items that count under a `missing=` policy, and a note if some are missing."""
        policy = missing_policy(missing)
        everything = np.ones(len(self.predictions), bool)
        if self.missing is None:
            return everything, []
        if policy == "raise":
            remedy = (
                f"pass {keyword('missing', 'wrong')} to score it as an empty output, "
                f"or {keyword('missing', 'drop')}"
            )
            refuse_gaps(self.missing, "predictions", remedy)
        if policy == "drop" and self.missing.all():
            raise InputError("predictions is missing in every row, so none is left to score.")
        notes = [missing_note(int(self.missing.sum()), policy)]
        return ~self.missing if policy == "drop" else everything, notes


def as_texts(references: Any, predictions: Any) -> Texts:
    """The predictions decide the form: if they are token lists, so is each reference."""
    check_indexes([("references", references), ("predictions", predictions)])
    wanted, given = _items(references, "references"), _items(predictions, "predictions")
    if len(wanted) != len(given):
        raise InputError(
            f"{argument('references')} has {counted(len(wanted), 'item')} but predictions has "
            f"{len(given):,}. Pass one item per prediction: a string, or a list of its references. "
            "A list per reference file, as sacrebleu takes, becomes list(zip(*references))."
        )
    gaps, numbers = None, None
    if not _all_strings(given):
        absent = [not isinstance(item, (str, *_LISTS)) and is_absent(item) for item in given]
        gaps = np.array(absent) if any(absent) else None
        if isinstance(given[np.argmin(absent)], _LISTS):
            numbers = defaultdict[Any, str](map(str, count()).__next__)
        given = [
            "" if absent[row] else _text(item, numbers, "predictions", row)
            for row, item in enumerate(given)
        ]
    if numbers is None and _all_strings(wanted):
        return Texts(given, wanted, np.arange(len(given) + 1, dtype=np.int64), gaps, False)

    groups = [_references(item, numbers, row) for row, item in enumerate(wanted)]
    # An empty reference is padding, and would spare a short output BLEU's brevity penalty.
    kept = [[text for text in group if text.strip()] or group[:1] for group in groups]
    firsts = np.cumsum([0, *map(len, kept)], dtype=np.int64)
    counts: dict[str, Array | int] = {
        "blank_references": sum(map(len, groups)) - int(firsts[-1]),
        "items_with_lists": np.ones(len(given), bool),
    }
    if numbers is None:
        counts["words_as_references"] = _words_as_references(kept, given)
    else:
        counts["texts_as_tokens"] = _texts_as_tokens(kept, given, numbers)
    return Texts(given, list(chain.from_iterable(kept)), firsts, gaps, numbers is not None, counts)


def _words_as_references(references: list[list[str]], predictions: list[str]) -> Bools:
    """The items with a prediction of several words, and several references of one word each."""
    return np.array(
        [
            len(group) > 1 and " " not in "".join(group) and " " in text.strip()
            for group, text in zip(references, predictions, strict=True)
        ]
    )


def _texts_as_tokens(
    references: list[list[str]], predictions: list[str], numbers: dict[Any, str]
) -> Bools | int:
    """The items with a list in which most tokens are several words."""
    phrases = {number for token, number in numbers.items() if " " in str(token).strip()}

    def of_phrases(text: str) -> bool:
        tokens = text.split()
        return 2 * sum(token in phrases for token in tokens) > len(tokens)

    items = zip(references, predictions, strict=True)
    return np.array([any(map(of_phrases, [*group, own])) for group, own in items]) if phrases else 0


def form_notes(counts: Mapping[str, int]) -> list[Note]:
    """On lists that were not all used, or that seem to be meant another way."""
    notes = []
    if count := counts["blank_references"]:
        text = f"{counted(count, 'empty reference')} ignored, as the item has another."
        notes.append(Note("blank_references", text, references=count))
    if count := counts["texts_as_tokens"]:
        text = (
            f"In {counted(count, 'item')} whole phrases count as single tokens, as the predictions "
            "are lists. Pass each prediction as a string, or split all texts into words."
        )
        notes.append(Note("texts_as_tokens", text, UserWarning, rows=count))
    # Some items may well have a few short answers to choose from.
    if 2 * (count := counts["words_as_references"]) > counts["items_with_lists"]:
        text = (
            f"In {counted(count, 'item')} each word of a list counts as a reference of its own. "
            "If the words are one text, join them with spaces."
        )
        notes.append(Note("words_as_references", text, UserWarning, rows=count))
    return notes


def references_per_item(ranges: Mapping[str, tuple[int, int]]) -> int | str:
    """As sacrebleu's signature has it: their number, or "var" if that varies."""
    fewest, most = ranges["references"]
    return most if fewest == most else "var"


def _items(data: Any, name: str) -> list[Any]:
    if isinstance(data, str):
        raise InputTypeError(
            f"{argument(name)} is the single string {show(data)}; pass a list with one text per "
            "item, even for one item."
        )
    if isinstance(data, list) and data:
        return data
    if library(data) == "builtins" and isinstance(data, tuple | zip | map):
        # NumPy must not see nested strings: it would pad them all to the longest.
        data = objects(data)
    items: list[Any] = as_array(data, name).tolist()
    if name == "predictions" and hasattr(data, "columns"):
        if len(items[0]) != 1:
            raise InputError(
                f"{argument('predictions')} is a table of {len(items[0])} columns; pass one column."
            )
        return [row[0] for row in items]
    return items


def _all_strings(items: Iterable[Any]) -> bool:
    # The copy brings the objects into the cache, many at once, which saves a third of the time.
    return all(issubclass(kind, str) for kind in set(map(type, tuple(items))))


def _references(item: Any, numbers: dict[Any, str] | None, row: int) -> list[str]:
    several = isinstance(item, _LISTS)
    if several and numbers is not None:
        several = isinstance(next((part for part in item if part is not None), None), _LISTS)
    present = [
        one for one in (item if several else [item]) if type(one) is str or not is_absent(one)
    ]
    if not present:
        raise InputError(
            f"{argument('references')} has no reference at {row_at(row)}; fill it in or remove the "
            "row."
        )
    return [_text(one, numbers, "references", row) for one in present]


def _text(item: Any, numbers: dict[Any, str] | None, name: str, row: int) -> str:
    """A string as it is or, given `numbers`, a token list as the string of its tokens' numbers."""
    if numbers is None and isinstance(item, str):
        return item
    if numbers is None or not isinstance(item, _LISTS):
        form = "strings" if numbers is None else "token lists"
        raise InputTypeError(
            f"{argument(name)} has the {type(item).__name__} {show(item)} at {row_at(row)}, among "
            f"{form}; pass all references and predictions as strings, or all as token lists."
        )
    tokens = item.tolist() if isinstance(item, np.ndarray) else item
    for kind in set(map(type, tokens)):
        if not issubclass(kind, str | int | np.integer):
            token = next(token for token in tokens if type(token) is kind)
            raise InputTypeError(
                f"{argument(name)} has the token {show(token)} at {row_at(row)}; "
                "tokens must be strings or integers."
            )
    return " ".join(map(numbers.__getitem__, tokens))
