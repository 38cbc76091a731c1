"""ROUGE: the n-grams and subsequences that a prediction shares with a reference."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.cells import Cells
from puma_fast._inputs.options import flag, one_of
from puma_fast._inputs.text import Texts, as_texts
from puma_fast._messages import InputError, counted, nearest, show, warn
from puma_fast._metrics.definition import Definition, Family, Rows, Statistic, mean_of
from puma_fast._results.base import Result

# Lsum keeps a bit for each token of the prediction times each of a reference's line: 50 MB.
_LSUM_LIMIT = 20_000**2
_COMMON = ("rouge1", "rouge2", "rougeL", "rougeLsum")


@dataclass(frozen=True, eq=False)
class RougeScore(Result):
    """One kind of ROUGE: the means over the items, and each item's own (NaN if dropped)."""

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
    """`result["rouge1"]` is short for `result.scores["rouge1"]`."""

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
    references: Any,
    predictions: Any,
    *,
    metrics: str | Sequence[str] = ("rouge1", "rouge2", "rougeL"),
    tokenize: str = "unicode",
    use_stemmer: bool = False,
    missing: str = "raise",
) -> RougeResult:
    """ROUGE precision, recall and F from 0 to 1, for each item and as plain means.

    Args:
        references: For each item a string, or a list of them. Each metric takes the
            reference with the best F.
        predictions: For each item a string. If they are token lists, so is each reference.
        metrics: Of "rouge1", "rouge2" (any N), "rougeL" and "rougeLsum", whose sentences
            are lines.
        tokenize: "unicode" reads every script, and equals rouge-score on ASCII text.
            "ascii" equals it on all text, and so drops other letters.
        use_stemmer: Whether to cut English words to their Porter stems.
        missing: For an absent prediction: "raise", "drop", or "wrong" (an empty output).

    >>> rouge(["the cat"], ["the the the"])["rouge1"]
    P 0.3333  R 0.5000  F 0.4000
    """
    names = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
    if not names:
        raise InputError(f"metrics is empty; list some of {', '.join(_COMMON)}.")
    texts = as_texts(references, predictions)
    kept = texts.kept(missing)
    scores = {}
    for name, parts in _item_scores(texts, names, tokenize, use_stemmer).items():
        precision, recall, fmeasure = (float(part[kept].mean()) for part in parts)
        items = (np.where(kept, part, np.nan) for part in parts)
        scores[name] = RougeScore(precision, recall, fmeasure, *items)
    return RougeResult(scores, int(kept.sum()), tuple(texts.notes))


def _order(name: Any) -> int | None:
    """The N of a ROUGE-N, and None for the other kinds."""
    if isinstance(name, str) and re.fullmatch("rouge([1-9][0-9]{0,8}|L|Lsum)", name):
        return None if "L" in name else int(name.removeprefix("rouge"))
    raise InputError(
        f"metrics has {show(name)}; each must be rougeL, rougeLsum, or rouge and a number."
        + nearest(str(name), _COMMON)
    )


def _item_scores(
    texts: Texts, names: list[Any], tokenize: Any, use_stemmer: Any
) -> dict[str, list[Floats]]:
    """For each metric, the items' precision, recall and F."""
    tokenize = one_of(tokenize, "tokenize", ("unicode", "ascii"))
    if stem := flag(use_stemmer, "use_stemmer"):
        texts.refuse_for_tokens("use_stemmer")
    orders = sorted({order for name in names if (order := _order(name))})
    limit = _LSUM_LIMIT if "rougeLsum" in names else None
    counts = texts.overlaps(tokenize, orders, stem=stem, lcs="rougeL" in names, union_limit=limit)
    if limit and counts[-1].min() < 0:
        raise InputError(
            f"Row {texts.firsts.searchsorted(counts[-1].argmin(), 'right') - 1} is too long for "
            "rougeLsum: the prediction's tokens times those of a reference's longest line may be "
            f"at most {limit:,}. Put each sentence on a line of its own, or use rougeL."
        )
    if tokenize == "ascii":
        _warn_of_dropped_letters(texts)
    if not counts[1].all():
        empty = np.maximum.reduceat(counts[1], texts.firsts[:-1]) == 0
        if empty.any():
            texts.notes.append(f"{counted(int(empty.sum()), 'item')} with no word to match got 0.")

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
    return scores


def _warn_of_dropped_letters(texts: Texts) -> None:
    search = re.compile(r"[^\x00-\x7f\W]").search
    everything = chain(texts.references, texts.predictions)
    found = [match[0] for text in everything if not text.isascii() and (match := search(text))]
    if found:
        texts.notes.append(
            f'tokenize="ascii" dropped letters such as {found[0]!r} from '
            f'{counted(len(found), "text")}; tokenize="unicode" keeps them.'
        )
        warn(texts.notes[-1])


def _read(
    metrics: list[str],
    references: Any,
    predictions: Any,
    *,
    tokenize: Any = "unicode",
    use_stemmer: Any = False,
) -> Rows:
    texts = as_texts(references, predictions)
    scores = _item_scores(texts, metrics, tokenize, use_stemmer)
    settings = {
        "tokenize": "given" if texts.tokenized else tokenize.lower(),
        "use_stemmer": bool(use_stemmer),
    }
    columns = tuple(scores[name][-1] for name in metrics)
    return Rows(columns, texts.missing, notes=texts.notes, settings=settings)


_TEXT_PAIRS = Family(("references", "predictions"), _read)


def _mean_fmeasure(cells: Cells, name: str) -> Statistic:
    return mean_of(cells.columns[cells.metrics.index(name)])


def _define(name: str) -> Definition:
    return Definition(name, _TEXT_PAIRS, _mean_fmeasure, parameters=(name,))


DEFINITIONS = [_define(name) for name in _COMMON]
NUMBERED: dict[str, Callable[[int], Definition]] = {"rougeN": lambda n: _define(f"rouge{n}")}
