"""ROUGE: the n-grams and subsequences that a prediction shares with a reference."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._engine.facts import Reading
from puma_fast._engine.sample import Facts
from puma_fast._inputs.options import flag, one_of
from puma_fast._inputs.text import Texts, as_texts, form_notes
from puma_fast._messages import InputError, Note, counted, keyword, nearest, row_at, show, warn_of
from puma_fast._metrics.definition import Argument, Definition, Family, Rows
from puma_fast._metrics.statistic import Statistic, mean_of, named_column
from puma_fast._results.base import Result
from puma_fast._types import (
    ColumnLike,
    MissingPolicy,
    RougeTokenizer,
)

# Lsum keeps a bit for each token of the prediction times each of a reference's line: 50 MB.
_LSUM_LIMIT = 20_000**2
_TOKENIZERS = get_args(RougeTokenizer)
_COMMON = ("rouge1", "rouge2", "rougeL", "rougeLsum")


@dataclass(frozen=True, eq=False)
class RougeScore(Result):
    """One kind of ROUGE, with every number from 0 to 1.

    Attributes
    ----------
    precision
        The mean of the items' precisions.
    recall
        The mean of their recalls.
    fmeasure
        The mean of their F-scores.
    item_precision
        Each item's precision, or NaN if it was dropped.
    item_recall
        The same for recall.
    item_fmeasure
        The same for the F-score.
    """

    precision: float
    recall: float
    fmeasure: float
    item_precision: Floats
    item_recall: Floats
    item_fmeasure: Floats

    def __repr__(self) -> str:
        return f"P {self.precision:.4f}  R {self.recall:.4f}  F {self.fmeasure:.4f}"


@dataclass(frozen=True, eq=False)
class RougeResult(Result):
    """What `rouge` returns. `result["rouge1"]` is short for `result.scores["rouge1"]`.

    Attributes
    ----------
    scores
        A `RougeScore` for each kind that was asked for.
    n
        The number of items that were scored.
    notes
        Sentences on anything unusual.
    """

    scores: dict[str, RougeScore]
    n: int
    notes: tuple[str, ...]

    def __getitem__(self, metric: str) -> RougeScore:
        return self.scores[metric]

    def __repr__(self) -> str:
        width = max(map(len, self.scores))
        lines = [f"{name:{width}}  {score}" for name, score in self.scores.items()]
        return "\n".join([*lines, *self.notes])


def rouge(
    references: ColumnLike,
    predictions: ColumnLike,
    *,
    metrics: str | Sequence[str] = ("rouge1", "rouge2", "rougeL"),
    tokenize: RougeTokenizer = "unicode",
    use_stemmer: bool = False,
    missing: MissingPolicy = "raise",
) -> RougeResult:
    """Compute ROUGE precision, recall and F, for each item and as plain means.

    Parameters
    ----------
    references
        A string for each item, or a list of them. Each metric takes the reference with the best F.
    predictions
        A string for each item. If they are lists of tokens, each reference must be one too.
    metrics
        One or more of "rouge1", "rouge2" (or any other number), "rougeL" and "rougeLsum", whose
        sentences are lines. The default is the first three.
    tokenize
        "unicode" (the default) reads every script, and equals rouge-score on ASCII text. "ascii"
        equals it on all text, and so drops other letters.
    use_stemmer
        Whether to cut English words to their Porter stems. By default they stay whole.
    missing
        For an absent prediction, "raise" (the default) gives an error, "drop" leaves the item out,
        and "wrong" scores it as an empty output.

    Returns
    -------
    RougeResult
        By the name of each metric, its `precision`, `recall` and `fmeasure`, from 0 to 1.

    Examples
    --------
    >>> pf.rouge(["the cat"], ["the the the"])["rouge1"]
    P 0.3333  R 0.5000  F 0.4000
    """
    names = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
    if not names:
        raise InputError(f"metrics is empty; list some of {', '.join(_COMMON)}.")
    texts = as_texts(references, predictions)
    kept, missing_notes = texts.kept(missing)
    item_scores, rows = _scored(texts, names, tokenize, use_stemmer)
    notes = (*_describe(rows.reading()), *missing_notes)
    warn_of(notes)
    scores = {}
    for name, parts in item_scores.items():
        precision, recall, fmeasure = (float(part[kept].mean()) for part in parts)
        items = (np.where(kept, part, np.nan) for part in parts)
        scores[name] = RougeScore(precision, recall, fmeasure, *items)
    return RougeResult(scores, int(kept.sum()), notes)


def _order(name: Any) -> int | None:
    """The N of a ROUGE-N, and None for the other kinds."""
    if isinstance(name, str) and re.fullmatch("rouge([1-9][0-9]{0,8}|L|Lsum)", name):
        return None if "L" in name else int(name.removeprefix("rouge"))
    raise InputError(
        f"metrics has {show(name)}; each must be rougeL, rougeLsum, or rouge and a number."
        + nearest(str(name), _COMMON)
    )


def _scored(
    texts: Texts, names: list[Any], tokenize: Any, use_stemmer: Any
) -> tuple[dict[str, list[Floats]], Rows]:
    """For each metric, the items' precision, recall and F; and the rows, which hold each F."""
    tokenize = one_of(tokenize, "tokenize", _TOKENIZERS)
    if stem := flag(use_stemmer, "use_stemmer"):
        texts.refuse_for_tokens("use_stemmer")
    orders = sorted({order for name in names if (order := _order(name))})
    limit = _LSUM_LIMIT if "rougeLsum" in names else None
    counts = texts.overlaps(tokenize, orders, stem=stem, lcs="rougeL" in names, union_limit=limit)
    if limit and counts[-1].min() < 0:
        place = row_at(texts.firsts.searchsorted(counts[-1].argmin(), "right") - 1)
        raise InputError(
            f"{place[0].upper()}{place[1:]} is too long for rougeLsum: the prediction's tokens "
            f"times those of a reference's longest line may be at most {limit:,}. Put each "
            "sentence on a line of its own, or use rougeL."
        )

    scores = {}
    for name in names:
        order = _order(name)
        shared = counts[2 + orders.index(order) if order else 2 + len(orders)]
        if name == "rougeLsum":
            shared = counts[-1]
        precision, recall = (shared / np.maximum(n - (order or 1) + 1, 1) for n in counts[:2])
        # From the rounded P and R, so that references tie exactly where rouge-score's do.
        fmeasure = 2 * precision * recall / np.where(shared > 0, precision + recall, 1)
        best = texts.first_least(-fmeasure)
        scores[name] = [precision[best], recall[best], fmeasure[best]]

    tallies = dict(texts.counts)
    if not counts[1].all():
        tallies["no_words"] = np.maximum.reduceat(counts[1], texts.firsts[:-1]) == 0
    ranges = {}
    if tokenize == "ascii":
        tallies["non_ascii"], letters = _dropped_letters(texts)
        ranges = {"letter": (min(letters), max(letters))} if letters else {}
    return scores, Rows(
        tuple(parts[-1] for parts in scores.values()),
        texts.missing,
        names=tuple(scores),
        counts=tallies,
        ranges=ranges,
        settings={"tokenize": "given" if texts.tokenized else tokenize, "use_stemmer": stem},
    )


def _dropped_letters(texts: Texts) -> tuple[Array, set[str]]:
    """For each item, how many of its texts have a letter outside ASCII; and the first of each."""
    search = re.compile(r"[^\x00-\x7f\W]").search
    references, predictions = (
        [None if text.isascii() else search(text) for text in side]
        for side in (texts.references, texts.predictions)
    )
    per_item = np.add.reduceat(np.array(references, bool), texts.firsts[:-1], dtype=np.int64)
    letters = {match[0] for match in references + predictions if match}
    return per_item + np.array(predictions, bool), letters


def _describe(reading: Reading) -> list[Note]:
    notes = form_notes(reading.counts)
    if texts := reading.counts["non_ascii"]:
        text = (
            f"{keyword('tokenize', 'ascii')} dropped letters such as "
            f"{reading.ranges['letter'][0]!r} from {counted(texts, 'text')}; "
            f"{keyword('tokenize', 'unicode')} keeps them."
        )
        notes.append(Note("dropped_letters", text, UserWarning, texts=texts))
    if rows := reading.counts["no_words"]:
        text = f"{counted(rows, 'item')} with no word to match got 0."
        notes.append(Note("no_words", text, rows=rows))
    return notes


def _read(
    metrics: list[str],
    references: Any,
    predictions: Any,
    *,
    tokenize: Any = "unicode",
    use_stemmer: Any = False,
) -> Rows:
    return _scored(as_texts(references, predictions), metrics, tokenize, use_stemmer)[1]


_TEXT_PAIRS = Family(
    (Argument("references", "text", table=True), Argument("predictions", "text")),
    _read,
    describe=_describe,
    choices={"tokenize": _TOKENIZERS},
)


def _mean_fmeasure(facts: Facts, name: str) -> Statistic:
    return mean_of(named_column(facts, name))


def _define(kind: str | int) -> Definition:
    subsequences = {"L": "the longest subsequence", "Lsum": "each line's longest subsequences"}
    name, shared = f"rouge{kind}", subsequences.get(str(kind), f"the {kind}-grams")
    matches = {
        "L": "tokens in the longest common subsequence",
        "Lsum": "tokens in the union of each reference line's longest common subsequences",
    }.get(str(kind), f"shared {kind}-grams")
    unit = "tokens" if kind in subsequences else f"{kind}-grams"
    return Definition(
        name,
        _TEXT_PAIRS,
        _mean_fmeasure,
        parameters=(name,),
        title=f"ROUGE-{kind}",
        help=f"The mean F-score of {shared} that a prediction shares with its best reference.",
        formula=f"mean over items of 2 * {matches} / (prediction's {unit} + reference's {unit})",
    )


DEFINITIONS = [_define(kind) for kind in ("1", "2", "L", "Lsum")]
NUMBERED: dict[str, Callable[[int], Definition]] = {"rougeN": _define}
