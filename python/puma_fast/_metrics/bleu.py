"""BLEU, as sacrebleu computes it, from counts that add up over the segments."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import VERSION, Floats
from puma_fast._engine.cells import Cells
from puma_fast._inputs.options import flag, one_of, real_number, whole_number
from puma_fast._inputs.text import Texts, as_texts
from puma_fast._messages import InputError, show, warn
from puma_fast._metrics.definition import Definition, Family, Rows, Statistic, of_means
from puma_fast._results.base import Result

_TOKENIZERS = ("13a", "zh", "char", "none")
# Each smoothing method, with its default value if it takes one.
_SMOOTHING = {"exp": None, "none": None, "floor": 0.1, "add-k": 1.0}
# Thai, Lao, Myanmar, Khmer, kana and Han.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")
_HIGHEST_ORDER = 32


@dataclass(frozen=True, eq=False)
class BleuResult(Result):
    """Corpus BLEU with its parts, and each item's sentence BLEU (NaN if dropped)."""

    score: float
    sentence_scores: Floats
    precisions: Floats
    """For each n-gram length, in percent and after smoothing."""
    brevity_penalty: float
    counts: tuple[int, ...]
    """For each n-gram length, how many of the predictions' `totals` are matched."""
    totals: tuple[int, ...]
    prediction_length: int
    reference_length: int
    n: int
    signature: str
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        precisions = "/".join(f"{precision:.1f}" for precision in self.precisions)
        line = f"BLEU {self.score:.2f}  {precisions}  brevity penalty {self.brevity_penalty:.3f}"
        return "\n".join([line, *self.notes])


class _Formula(NamedTuple):
    method: str
    value: float | None
    effective_order: bool

    @classmethod
    def checked(cls, method: Any, value: Any, effective_order: Any) -> _Formula:
        method = one_of(method, "smooth_method", _SMOOTHING)
        default = _SMOOTHING[method]
        if value is not None and default is None:
            raise InputError(
                f"smooth_value is {show(value)}, but smooth_method {method!r} takes none; "
                "choose 'floor' or 'add-k', or leave it out."
            )
        value = default if value is None else real_number(value, "smooth_value", 0)
        return cls(method, value, flag(effective_order, "effective_order"))

    def settings(self) -> dict[str, object]:
        smooth = self.method
        if self.value is not None:
            smooth += (
                f"[{self.value:.2f}]" if round(self.value, 2) == self.value else f"[{self.value}]"
            )
        return {"eff": "yes" if self.effective_order else "no", "smooth": smooth}

    def parts(self, counts: Floats) -> tuple[Floats, Floats, Floats]:
        """BLEU, precisions and penalty, from (..., columns) sums of what `_count` gives."""
        reference = counts[..., 0]
        matched, total = np.split(counts[..., 1:], 2, axis=-1)
        length, any_match = total[..., 0], matched[..., :1] > 0
        if self.method == "add-k":
            added = np.append(0, np.full(total.shape[-1] - 1, self.value))
            matched, total = matched + added, total + added
        elif self.method == "floor":
            matched = np.where(matched > 0, matched, self.value or 0)
        elif self.method == "exp" and not (matched > 0).all():
            halvings = np.cumsum(matched <= 0, axis=-1, dtype=np.int32)
            matched = np.where(matched > 0, matched, np.ldexp(1.0, -halvings))
        with np.errstate(all="ignore"):
            precisions = np.where(any_match & (total > 0), matched / total, 0)
            used = total > 0 if self.effective_order else np.ones(total.shape, bool)
            mean = np.where(used, np.log(precisions), 0).sum(axis=-1) / used.sum(axis=-1)
            penalty = np.where(length < reference, np.exp(1 - reference / length), 1)
            score = np.where(any_match[..., 0], 100 * penalty * np.exp(mean), 0)
        return np.minimum(score, 100), 100 * precisions, penalty


def bleu(
    references: Any,
    predictions: Any,
    *,
    tokenize: str | None = None,
    lowercase: bool = False,
    max_ngram_order: int = 4,
    smooth_method: str = "exp",
    smooth_value: float | None = None,
    effective_order: bool = False,
    missing: str = "raise",
) -> BleuResult:
    """Corpus BLEU and each item's sentence BLEU, from 0 to 100, equal to sacrebleu's.

    Args:
        references: For each item a string, or a list of them.
        predictions: For each item a string. If they are token lists, so is each reference.
        tokenize: "13a" (the default), "zh" for Chinese, "char", or "none" to split at spaces.
        lowercase: Whether to ignore letter case.
        max_ngram_order: The longest n-grams to count.
        smooth_method: For an n-gram length with no match: "exp", "none", "floor" or "add-k".
        smooth_value: The floor (0.1 by default), or k (1).
        effective_order: Whether the corpus score leaves out n-gram lengths that no prediction
            reaches. Sentence scores always do.
        missing: For an absent prediction: "raise", "drop", or "wrong" (an empty output).

    >>> bleu(["a b c y d"], ["a b c x d"])
    BLEU 42.73  80.0/50.0/33.3/25.0  brevity penalty 1.000
    """
    formula = _Formula.checked(smooth_method, smooth_value, effective_order)
    texts = as_texts(references, predictions)
    kept = texts.kept(missing)
    counts, settings = _count(texts, tokenize, lowercase, max_ngram_order)
    sums = counts.sum(axis=1, where=kept)
    score, precisions, penalty = formula.parts(sums)
    sentences = formula._replace(effective_order=True).parts(counts.T)[0]
    matched, totals = (tuple(map(int, half)) for half in np.split(sums[1:], 2))
    settings |= formula.settings() | {"version": f"puma_fast-{VERSION}"}
    keys = ("nrefs", "case", "eff", "tok", "smooth", "order", "version")
    return BleuResult(
        score=float(score),
        sentence_scores=np.where(kept, sentences, np.nan),
        precisions=precisions,
        brevity_penalty=float(penalty),
        counts=matched,
        totals=totals,
        prediction_length=totals[0],
        reference_length=int(sums[0]),
        n=int(kept.sum()),
        signature="|".join(f"{key}:{settings[key]}" for key in keys if key in settings),
        notes=tuple(texts.notes),
    )


def _count(
    texts: Texts, tokenize: Any, lowercase: Any, highest: Any
) -> tuple[Floats, dict[str, object]]:
    """A column per item: the reference's length, the matches and the n-grams of each length.

    Also the settings, under sacrebleu's names.
    """
    highest = whole_number(highest, "max_ngram_order", 1, _HIGHEST_ORDER)
    if tokenize is None:
        _warn_of_unspaced_text(texts)
    tokenize = "13a" if tokenize is None else one_of(tokenize, "tokenize", _TOKENIZERS)
    if flag(lowercase, "lowercase"):
        texts.refuse_for_tokens("lowercase")
        texts.predictions = [text.lower() for text in texts.predictions]
        texts.references = [text.lower() for text in texts.references]
    found = texts.overlaps(tokenize, range(1, highest + 1), pooled=True)
    # The closest length, and of two that are as close the shorter.
    closest = texts.first_least(2 * np.abs(found[1] - found[0]) + (found[1] > found[0]))
    last = texts.firsts[1:] - 1
    counts = np.empty((1 + 2 * highest, len(last)))
    counts[0], counts[1 : 1 + highest] = found[1, closest], found[2:, last]
    counts[1 + highest :] = np.maximum(found[0, last] - np.arange(highest)[:, None], 0)

    sizes = np.diff(texts.firsts)
    settings: dict[str, object] = {
        "nrefs": int(sizes[0]) if sizes.min() == sizes.max() else "var",
        "case": "lc" if lowercase else "mixed",
        "tok": "none" if texts.tokenized else tokenize,
    }
    return counts, settings if highest == 4 else settings | {"order": highest}


def _warn_of_unspaced_text(texts: Texts) -> None:
    step = max(1, len(texts.references) // 50)
    sample = "".join(text[:100] for text in texts.references[::step])
    if not sample.isascii() and 2 * len(_UNSPACED.findall(sample)) > len(sample):
        texts.notes.append(
            "The references look Chinese, Japanese or Thai, which the default tokenizer does not "
            'split into words; pass tokenize="zh" or tokenize="char".'
        )
        warn(texts.notes[-1])


def _read(
    metrics: list[str],
    references: Any,
    predictions: Any,
    *,
    tokenize: Any = None,
    lowercase: Any = False,
    max_ngram_order: Any = 4,
) -> Rows:
    texts = as_texts(references, predictions)
    counts, settings = _count(texts, tokenize, lowercase, max_ngram_order)
    return Rows(tuple(counts), texts.missing, notes=texts.notes, settings=settings)


def _corpus_bleu(
    cells: Cells,
    *,
    smooth_method: Any = "exp",
    smooth_value: Any = None,
    effective_order: Any = False,
) -> Statistic:
    formula = _Formula.checked(smooth_method, smooth_value, effective_order)
    # Smoothing acts on counts, not on means. Scaling by the rows keeps the weights' unit out of it.
    rows = int(cells.row_counts().sum())
    return of_means(
        cells.columns, lambda means: formula.parts(rows * means)[0], settings=formula.settings()
    )


DEFINITIONS = [
    Definition("bleu", Family(("references", "predictions"), _read), _corpus_bleu, bounds=(0, 100))
]
