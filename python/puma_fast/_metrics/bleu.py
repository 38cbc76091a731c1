"""BLEU, as sacrebleu computes it, from counts that add up over the segments."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import numpy as np

from puma_fast._base import VERSION, Array, Floats
from puma_fast._engine.facts import Reading
from puma_fast._engine.sample import Facts
from puma_fast._inputs.options import flag, one_of, real_number, whole_number
from puma_fast._inputs.text import (
    HIGHEST_ORDER,
    Texts,
    as_texts,
    form_notes,
    references_per_item,
)
from puma_fast._messages import InputError, Note, argument, keyword, show, warn_of
from puma_fast._metrics.definition import Argument, Definition, Family, Rows
from puma_fast._metrics.statistic import Statistic, all_columns, of_means
from puma_fast._results.base import Result
from puma_fast._types import (
    BleuSmoothing,
    BleuTokenizer,
    ColumnLike,
    MissingPolicy,
)

_TOKENIZERS = get_args(BleuTokenizer)
# The smoothing methods that take a value, with its default.
_SMOOTH_VALUES = {"floor": 0.1, "add-k": 1.0}
# Thai, Lao, Myanmar, Khmer, kana and Han.
_UNSPACED = ((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3040, 0x9FFF))
# So many characters of a reference show its script.
_SNIFFED = 24


@dataclass(frozen=True, eq=False)
class BleuResult(Result):
    """Corpus BLEU with its parts, as `bleu` returns it.

    Attributes
    ----------
    score
        Corpus BLEU, from 0 to 100.
    sentence_scores
        Each item's sentence BLEU, or NaN if it was dropped.
    precisions
        The precision for each n-gram length, in percent and after smoothing.
    brevity_penalty
        The factor, at most 1, for predictions that are shorter than the references.
    counts
        For each n-gram length, how many of the predictions' n-grams are matched.
    totals
        For each n-gram length, how many n-grams the predictions have.
    prediction_length
        The number of tokens in the predictions.
    reference_length
        The number of tokens in their closest references.
    n
        The number of items that were scored.
    signature
        The settings in sacrebleu's form, to report with the score.
    notes
        Sentences on anything unusual.
    """

    score: float
    sentence_scores: Floats
    precisions: Floats
    brevity_penalty: float
    counts: tuple[int, ...]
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
        method = one_of(method, "smooth_method", get_args(BleuSmoothing))
        default = _SMOOTH_VALUES.get(method)
        if value is not None and default is None:
            raise InputError(
                f"{argument('smooth_value')} is {show(value)}, but "
                f"{argument('smooth_method')} {method!r} takes none; "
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
        """BLEU, precisions and penalty, from (..., columns) sums of the columns of `_rows`."""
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
    references: ColumnLike,
    predictions: ColumnLike,
    *,
    tokenize: BleuTokenizer | None = None,
    lowercase: bool = False,
    max_ngram_order: int = 4,
    smooth_method: BleuSmoothing = "exp",
    smooth_value: float | None = None,
    effective_order: bool = False,
    missing: MissingPolicy = "raise",
) -> BleuResult:
    """Compute corpus BLEU and each item's sentence BLEU, as sacrebleu does.

    Parameters
    ----------
    references
        A string for each item, or a list of them if it has several.
    predictions
        A string for each item. If they are lists of tokens, each reference must be one too.
    tokenize
        How text is split: "13a" (the default), "zh" for Chinese, "char" for characters, or "none"
        to split at spaces.
    lowercase
        Whether to ignore letter case. By default it matters.
    max_ngram_order
        The longest n-grams to count. The default is 4.
    smooth_method
        How to treat an n-gram length with no match: "exp" (the default), "none", "floor" or
        "add-k".
    smooth_value
        The floor (0.1 by default), or the k of "add-k" (1 by default).
    effective_order
        Whether the corpus score leaves out the n-gram lengths that no prediction reaches. By
        default only sentence scores do.
    missing
        For an absent prediction, "raise" (the default) gives an error, "drop" leaves the item out,
        and "wrong" scores it as an empty output.

    Returns
    -------
    BleuResult
        The `score`, from 0 to 100, with its parts and the `sentence_scores`.

    Examples
    --------
    >>> pf.bleu(["a b c y d"], ["a b c x d"])
    BLEU 42.73  80.0/50.0/33.3/25.0  brevity penalty 1.000
    """
    formula = _Formula.checked(smooth_method, smooth_value, effective_order)
    texts = as_texts(references, predictions)
    kept, missing_notes = texts.kept(missing)
    rows = _rows(texts, tokenize, lowercase, max_ngram_order)
    reading, counts = rows.reading(), np.array(rows.columns)
    notes = (*_describe(reading), *missing_notes)
    warn_of(notes)
    sums = counts.sum(axis=1, where=kept)
    score, precisions, penalty = formula.parts(sums)
    sentences = formula._replace(effective_order=True).parts(counts.T)[0]
    matched, totals = (tuple(map(int, half)) for half in np.split(sums[1:], 2))
    settings = {
        **reading.settings,
        **_settings(reading, formula),
        "version": f"puma_fast-{VERSION}",
    }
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
        notes=notes,
    )


def _rows(texts: Texts, tokenize: Any, lowercase: Any, highest: Any) -> Rows:
    """For each item: the reference's length, then the matches and the n-grams of each length."""
    highest = whole_number(highest, "max_ngram_order", 1, HIGHEST_ORDER)
    letters = _letters(texts) if tokenize is None else {}
    tokenize = "13a" if tokenize is None else one_of(tokenize, "tokenize", _TOKENIZERS)
    if flag(lowercase, "lowercase"):
        texts.lower()
    found = texts.overlaps(tokenize, range(1, highest + 1), pooled=True)
    # The closest length, and of two that are as close the shorter.
    closest = texts.first_least(2 * np.abs(found[1] - found[0]) + (found[1] > found[0]))
    last = texts.firsts[1:] - 1
    counts = np.empty((1 + 2 * highest, len(last)))
    counts[0], counts[1 : 1 + highest] = found[1, closest], found[2:, last]
    counts[1 + highest :] = np.maximum(found[0, last] - np.arange(highest)[:, None], 0)

    # The settings have sacrebleu's names.
    settings: dict[str, object] = {
        "case": "lc" if lowercase else "mixed",
        "tok": "none" if texts.tokenized else tokenize,
    }
    return Rows(
        tuple(counts),
        texts.missing,
        counts={**texts.counts, **letters},
        ranges=texts.reference_range(),
        settings=settings if highest == 4 else settings | {"order": highest},
    )


def _letters(texts: Texts) -> dict[str, Array]:
    """For the start of each item's first reference: its characters, and the unspaced ones."""
    first = texts.references
    if len(first) > len(texts.predictions):
        first = [first[place] for place in texts.firsts[:-1].tolist()]
    if all(map(str.isascii, first)):
        return {"letters": np.minimum(np.fromiter(map(len, first), np.int64), _SNIFFED)}
    codes = np.array(first, f"U{_SNIFFED}").view(np.uint32).reshape(len(first), -1)
    unspaced = sum(((codes >= low) & (codes <= high)).sum(axis=1) for low, high in _UNSPACED)
    return {"letters": np.count_nonzero(codes, axis=1), "unspaced": np.asarray(unspaced)}


def _describe(reading: Reading) -> list[Note]:
    notes = form_notes(reading.counts)
    if 2 * reading.counts["unspaced"] > reading.counts["letters"]:
        text = (
            "The references look Chinese, Japanese or Thai, which the default tokenizer does not "
            f"split into words; pass {keyword('tokenize', 'zh')} or {keyword('tokenize', 'char')}."
        )
        notes.append(Note("unspaced_text", text, UserWarning))
    return notes


def _settings(reading: Reading, formula: _Formula) -> dict[str, object]:
    return {"nrefs": references_per_item(reading.ranges), **formula.settings()}


def _read(
    metrics: list[str],
    references: Any,
    predictions: Any,
    *,
    tokenize: Any = None,
    lowercase: Any = False,
    max_ngram_order: Any = 4,
) -> Rows:
    return _rows(as_texts(references, predictions), tokenize, lowercase, max_ngram_order)


def _corpus_bleu(
    facts: Facts,
    *,
    smooth_method: Any = "exp",
    smooth_value: Any = None,
    effective_order: Any = False,
) -> Statistic:
    formula, rows = _Formula.checked(smooth_method, smooth_value, effective_order), facts.n
    # Smoothing acts on counts, not on means. Scaling by the rows keeps the weights' unit out of it.
    return of_means(
        all_columns,
        lambda means: formula.parts(rows * means)[0],
        settings=_settings(facts.reading, formula),
    )


_TRANSLATIONS = Family(
    (Argument("references", "text", table=True), Argument("predictions", "text")),
    _read,
    describe=_describe,
    choices={"tokenize": _TOKENIZERS},
)
DEFINITIONS = [
    Definition(
        "bleu",
        _TRANSLATIONS,
        _corpus_bleu,
        bounds=(0, 100),
        title="BLEU",
        help="The geometric mean of the corpus's n-gram precisions, with a penalty for brevity.",
        formula=(
            "100 * min(1, exp(1 - r / c)) * (p_1 * ... * p_N)^(1 / N), where p_n is the share of "
            "the predictions' n-grams that are matched, N is max_ngram_order, and c and r are the "
            "lengths of the predictions and of their closest references"
        ),
    )
]
