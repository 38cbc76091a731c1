"""Label pairs reduced to three totals per class, so that no K x K table is ever needed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Array, Floats, Ints, cached_property
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Reading, Reduction
from puma_fast._engine.resampling import Formula
from puma_fast._engine.sample import Facts
from puma_fast._engine.sums import Bins
from puma_fast._inputs.arrays import check_lengths
from puma_fast._inputs.labels import (
    Labels,
    as_labels,
    check_same_kind,
    labels_with_gaps,
    near_duplicates,
)
from puma_fast._messages import InputError, Note, argument, counted, row_at, show, show_some
from puma_fast._metrics.classes import SMALL_CLASS, declared_classes
from puma_fast._metrics.definition import Argument, Family, Rows
from puma_fast._metrics.label_counts import LABEL_PAIR_COUNTS, distinct_labels, looked_up
from puma_fast._metrics.statistic import FEW_EVENTS, Allowance, Observed


def _read(metrics: list[str], y_true: Any, y_pred: Any) -> Rows:
    truth, predicted = as_labels(y_true, "y_true"), labels_with_gaps(y_pred, "y_pred")
    check_lengths({"y_true": truth, "y_pred": predicted})
    if predicted.names != []:
        check_same_kind(truth.label(0), "y_true", predicted.label(0), "y_pred")
    if truth.names is not None:
        return Rows((truth, predicted), predicted.gaps(), counts={"not_whole": 1})
    return Rows((truth, predicted), predicted.gaps(), objection=_scores_as_labels(predicted))


def _scores_as_labels(predicted: Labels) -> str | None:
    for code, label in enumerate(predicted.names or ()):
        if isinstance(label, float) and not label.is_integer():
            return (
                f"{argument('y_pred')} is {label} at {row_at((predicted.codes == code).argmax())}, "
                f"but {argument('y_true')} holds whole labels. Turn scores into labels, or use a "
                "metric such as roc_auc."
            )
    return None


def _describe(reading: Reading) -> list[Note]:
    if reading.objection and not reading.counts["not_whole"]:
        raise InputError(reading.objection)
    return []


LABEL_PAIRS = Family(
    (Argument("y_true", "label"), Argument("y_pred", "label")), _read, describe=_describe
)


class Counts(NamedTuple):
    """The weight per class, as (resamples, classes)."""

    hits: Floats
    true: Floats
    predicted: Floats


def _bins(true: Ints, predicted: Ints, classes: int) -> Bins:
    """Three runs of totals: hits, true and predicted. One more at the end takes the misses."""
    step = classes + 1
    bins = np.empty((3, len(true)), np.int64)
    # np.where is three times slower when hits and misses are mixed at random.
    np.multiply(true != predicted, 3 * step, out=bins[0])
    np.maximum(bins[0], true, out=bins[0])
    np.add(true, step, out=bins[1])
    np.add(predicted, 2 * step, out=bins[2])
    return Bins(bins, 3 * step + 1)


def _places(cells: Cells, classes: tuple[Any, ...]) -> tuple[Ints, Ints]:
    true, predicted = (looked_up(distinct_labels(cells, side), classes) for side in (0, 1))
    return true, predicted


def _reducer(cells: Cells, classes: tuple[Any, ...]) -> Bins:
    return _bins(*_places(cells, classes), len(classes))


def _hits(cells: Cells, classes: tuple[Any, ...]) -> Floats:
    return np.asarray(np.equal(*_places(cells, classes)), np.float64)


class Confusion:
    """The data's label pairs, placed among `classes`. One last class takes every other label."""

    def __init__(self, facts: Facts, labels: Any = None, extra: Any = None) -> None:
        """The classes are `labels`, then y_true's other labels, then `extra` if it is new."""
        self.pairs = facts.find(LABEL_PAIR_COUNTS)
        true_labels = classes = self.pairs.true_labels
        if labels is not None:
            classes = declared_classes(labels, true_labels[0])
        self.declared = len(classes)
        """How many leading classes are averaged over."""
        others = true_labels if extra is None else [*true_labels, extra]
        self.classes = list(dict.fromkeys([*classes, *others]))
        self.reduction = Reduction(Bins, bind(_reducer, tuple(self.classes)))
        self.hits = bind(_hits, tuple(self.classes))
        self.notes = self._notes()

    @cached_property
    def true(self) -> Ints:
        """Each pair's true class."""
        return looked_up(self.pairs.columns[0], self.classes)

    @cached_property
    def predicted(self) -> Ints:
        return looked_up(self.pairs.columns[1], self.classes)

    def _notes(self) -> list[Note]:
        (answers, places), classes = self.pairs.columns[1], set(self.classes)
        is_stray = [answer is not None and answer not in classes for answer in answers]
        strays = [answer for answer, stray in zip(answers, is_stray, strict=True) if stray]
        notes = []
        if strays:
            rows = int(self.pairs.rows[np.array(is_stray)[places]].sum())
            text = (
                f"{counted(rows, 'prediction')} outside the classes counted as wrong: "
                f"{show_some(strays)}."
            )
            if classes.isdisjoint(answers):
                text = f"No prediction is among the classes {show_some(self.classes)}. {text}"
                notes.append(Note("none_in_classes", text, UserWarning, rows=rows))
            else:
                notes.append(Note("outside_classes", text, rows=rows))
        if isinstance(self.classes[0], str) and (alike := near_duplicates(self.classes + strays)):
            notes.append(Note("similar_labels", alike, UserWarning))
        return notes

    def counts(self, totals: Floats, classes: slice = slice(None)) -> Counts:
        step = len(self.classes) + 1
        start, stop, _ = classes.indices(step)
        return Counts(*(totals[..., k + start : k + stop] for k in (0, step, 2 * step)))

    def formula(self, of_counts: Callable[[Counts], Floats], classes: slice) -> Formula:
        return lambda totals: of_counts(self.counts(totals, classes))

    def allowance(self, formula: Formula, classes: slice, observed: Observed) -> Allowance | None:
        """A Dirichlet posterior interval, if some class is small or errors are few.

        No resample can hold an outcome that was never seen, so those need a prior.
        """
        pairs, step = self.pairs, len(self.classes) + 1
        support: Array = np.bincount(self.true, pairs.rows, step)
        if observed.facts.weighted:
            sums, squares = (
                np.bincount(self.true, w, step) for w in (pairs.weights, pairs.squares)
            )
            support = _effective_rows(sums, squares).round()
        scored = np.arange(step - 1)[classes]
        small = scored[support[scored] < SMALL_CLASS]
        if not len(small):
            errors = int(pairs.rows[self.true != self.predicted].sum())
            if errors >= FEW_EVENTS:
                return None
            # For a mean, priors on many classes would add up to a bias.
            per_class = formula(observed.totals).ndim > 1
            small = scored if per_class else scored[support[scored].argsort()[:2]]
            text = (
                f"The data holds {counted(errors, 'wrong answer')}; the interval allows for more."
            )
            bounds = self._posterior_bounds(formula, small, observed)
            return Allowance("Dirichlet", bounds, Note("few_errors", text, errors=errors))
        bounds = self._posterior_bounds(formula, small, observed)
        if bounds.shape[1] > 1:
            bounds[:, support[classes] >= SMALL_CLASS] = np.nan
        smallest = small[support[small].argmin()]
        rows, swing = int(support[smallest]), self._swing(formula, observed.totals, smallest)
        text = (
            f"Class {show(self.classes[smallest])} has only {counted(rows, 'true row')}, and one "
            f"answer in it moves the score by {swing:.2g}; the interval allows for that."
        )
        if len(small) > 1:
            text += f" {len(small):,} classes have under {SMALL_CLASS} rows."
        note = Note("small_class", text, rows=rows, classes=len(small))
        return Allowance("Dirichlet", bounds, note)

    def _posterior_bounds(self, formula: Formula, small: Ints, observed: Observed) -> Floats:
        """With a prior of half a hit, half a miss and half a false alarm for each small class."""
        pairs, rng, step = self.pairs, observed.rng, len(self.classes) + 1
        reducer = _bins(self.true, self.predicted, len(self.classes))
        # One gamma variable per pair, with the mean and variance of a weighted sum of its rows'.
        shape = _effective_rows(pairs.weights, pairs.squares)
        scale = np.nan_to_num(pairs.squares / pairs.weights)
        one_row = pairs.weights.sum() / pairs.rows.sum()
        draws = max(min(2**24 // (len(shape) + 3 * step), observed.most_draws, 4000), 200)
        batches = []
        for _ in range(4):
            totals = reducer.totals(rng.standard_gamma(shape, (draws // 4, len(shape))) * scale)
            hit, miss, alarm = one_row * rng.standard_gamma(0.5, (3, draws // 4, len(small)))
            totals[:, small] += hit
            totals[:, step + small] += hit + miss
            totals[:, 2 * step + small] += hit + alarm
            # The stray class is the other side of these errors, which keeps the totals equal.
            totals[:, 2 * step - 1] += alarm.sum(axis=1)
            totals[:, 3 * step - 1] += miss.sum(axis=1)
            batches.append(formula(totals).reshape(len(totals), -1))
        return np.quantile(np.concatenate(batches), observed.tails, axis=0)

    def _swing(self, formula: Formula, totals: Floats, k: int) -> float:
        """How far the score moves if one of class k's answers changes between right and wrong."""
        step, changed, rows = len(self.classes) + 1, totals.copy(), self.pairs.rows
        hits, support = totals[0, k], totals[0, step + k]
        if not support:
            changed[0, step + k] += self.pairs.weights.sum() / rows.sum()
        else:
            one_row = support / rows[self.true == k].sum()
            change = -min(one_row, hits) if hits else one_row
            changed[0, [k, 2 * step + k, 3 * step - 1]] += [change, change, -change]
        return float(np.nan_to_num(np.abs(formula(changed) - formula(totals))).max())


def _effective_rows(weights: Array, squares: Array) -> Floats:
    """Kish's effective sample size, from the sums of some weights and of their squares."""
    return np.nan_to_num(weights * (weights / squares))
