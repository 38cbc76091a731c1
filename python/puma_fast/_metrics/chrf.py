"""chrF and chrF++, as sacrebleu computes them, from counts that add up over the segments."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.facts import Reading
from puma_fast._engine.sample import Facts
from puma_fast._inputs.options import flag, real_number, whole_number
from puma_fast._inputs.text import (
    HIGHEST_ORDER,
    Texts,
    as_texts,
    form_notes,
    references_per_item,
)
from puma_fast._messages import InputError, InputTypeError, Note, argument
from puma_fast._metrics.definition import Argument, Definition, Family, Rows
from puma_fast._metrics.statistic import Statistic, all_columns, of_means

_BETA = 2
# Under eps_smoothing, what a ratio with nothing to count is taken to be.
_EPSILON = 1e-16


class _Formula(NamedTuple):
    beta: float
    eps_smoothing: bool

    @classmethod
    def checked(cls, beta: Any, eps_smoothing: Any) -> _Formula:
        return cls(real_number(beta, "beta", 0, 1e100), flag(eps_smoothing, "eps_smoothing"))

    def score(self, counts: Floats) -> Floats:
        """chrF, from (..., columns) sums or means of the columns of `_counts`.

        The orders are added one by one, as in sacrebleu, so that references tie where its do.
        """
        predicted, wanted, matched = np.split(np.moveaxis(counts, -1, 0), 3)
        empty = _EPSILON if self.eps_smoothing else 0.0
        precisions, recalls = _ratio(matched, predicted, empty), _ratio(matched, wanted, empty)
        if self.eps_smoothing:
            return np.asarray(100 * sum(self._f_score(precisions, recalls, empty)) / len(matched))
        used = np.maximum(((predicted > 0) & (wanted > 0)).sum(axis=0), 1)
        return 100 * self._f_score(sum(precisions) / used, sum(recalls) / used, empty)

    def _f_score(self, precision: Floats, recall: Floats, empty: float) -> Floats:
        weight = self.beta**2
        return _ratio((1 + weight) * precision * recall, weight * precision + recall, empty)


def _ratio(above: Floats, below: Floats, empty: float) -> Floats:
    with np.errstate(all="ignore"):
        return np.where(below > 0, above / below, empty)


def _counts(texts: Texts, highest_orders: dict[str, int]) -> Floats:
    """A column per reference: the prediction's n-grams of each order, its own, and the matches."""
    orders, row = sum(highest_orders.values()), 0
    counts = np.empty((3, orders, len(texts.references)))
    for tokenizer, highest in highest_orders.items():
        if highest:
            found = texts.overlaps(tokenizer, range(1, highest + 1))
            own = counts[:, row : row + highest]
            np.subtract(found[:2, None].astype(float), np.arange(highest)[:, None], out=own[:2])
            own[2] = found[2:]
            row += highest
    np.maximum(counts, 0, out=counts)
    # As in sacrebleu, a prediction's n-grams count only if the reference has any of that order.
    counts[0] *= counts[1] > 0
    return counts.reshape(3 * orders, -1)


def _read(
    metrics: list[str],
    references: Any,
    predictions: Any,
    *,
    char_order: Any = 6,
    word_order: Any = 0,
    beta: Any = _BETA,
    lowercase: Any = False,
    whitespace: Any = False,
    eps_smoothing: Any = False,
) -> Rows:
    char_order = whole_number(char_order, "char_order", 0, HIGHEST_ORDER)
    word_order = whole_number(word_order, "word_order", 0, HIGHEST_ORDER)
    if char_order == word_order == 0:
        raise InputError(
            f"{argument('char_order')} and {argument('word_order')} are both 0, which leaves "
            "nothing to count; raise one of them."
        )
    formula = _Formula.checked(beta, eps_smoothing)
    characters = "verbatim" if flag(whitespace, "whitespace") else "char"
    texts = as_texts(references, predictions)
    if texts.tokenized:
        raise InputTypeError(
            f"{argument('predictions')} holds token lists, but chrF compares characters; "
            "pass each text as one string."
        )
    if flag(lowercase, "lowercase"):
        texts.lower()

    counts = _counts(texts, {characters: char_order, "edges": word_order})
    if len(texts.references) > len(texts.predictions):
        counts = counts[:, texts.first_least(-formula.score(counts.T))]
    return Rows(
        tuple(np.ascontiguousarray(counts)),
        texts.missing,
        counts=texts.counts,
        ranges=texts.reference_range(),
        # The settings have sacrebleu's names.
        settings={
            "case": "lc" if lowercase else "mixed",
            "eff": "no" if eps_smoothing else "yes",
            "nc": char_order,
            "nw": word_order,
            "space": "yes" if whitespace else "no",
        },
    )


def _describe(reading: Reading) -> list[Note]:
    return form_notes(reading.counts)


def _corpus_chrf(facts: Facts, *, beta: Any = _BETA, eps_smoothing: Any = False) -> Statistic:
    formula = _Formula.checked(beta, eps_smoothing)
    return of_means(
        all_columns,
        lambda means: np.clip(formula.score(means), 0, 100),
        settings={"beta": beta, "nrefs": references_per_item(facts.reading.ranges)},
    )


def _variant(*, beta: Any = _BETA, word_order: Any = 0) -> str:
    """As sacrebleu names it, but without the usual beta."""
    return f"chrF{'' if beta == _BETA else f'{beta:g}'}{'+' * int(word_order)}"


_TRANSLATIONS = Family(
    (Argument("references", "text", table=True), Argument("predictions", "text")),
    _read,
    describe=_describe,
)
DEFINITIONS = [
    Definition(
        "chrf",
        _TRANSLATIONS,
        _corpus_chrf,
        bounds=(0, 100),
        title="chrF",
        variant=_variant,
        help="The F-score of the corpus's character n-grams; chrF++ adds those of words.",
        formula=(
            "100 * (1 + beta^2) * P * R / (beta^2 * P + R), where P and R are the corpus's n-gram "
            "precision and recall, averaged over 1 to char_order characters and 1 to word_order "
            "words"
        ),
    )
]
