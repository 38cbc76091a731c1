"""Metrics of predicted probabilities: how far they are from what happened."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Bools, Floats, Ints
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Fact, Items, Reduction, added
from puma_fast._engine.sample import Facts
from puma_fast._engine.sums import Bins
from puma_fast._inputs.options import whole_number
from puma_fast._messages import InputError, Note, argument, counted, row_at
from puma_fast._metrics.classes import positive_class
from puma_fast._metrics.definition import POSITIVE, UNIT, Argument, Definition, Family, Rows
from puma_fast._metrics.label_counts import TRUE_LABELS, is_class, true_places
from puma_fast._metrics.scores import every_class, read_scores, score_columns
from puma_fast._metrics.statistic import Allowance, Observed, Statistic, mean_of

# scikit-learn's floor, which keeps the log loss finite.
_LEAST_CHANCE = 2.0**-52
# Probabilities in single precision, or printed to four places, add up to 1 within this.
_MOST_EXCESS = 1e-3

Forecasts = Callable[[Cells], tuple[Floats, Bools]]
"""For each cell, a probability, and whether the event happened."""


def _read(metrics: list[str], y_true: Any, y_score: Any, *, labels: Any = None) -> Rows:
    rows = read_scores(metrics, y_true, y_score)
    columns: Any = rows.columns[1:]
    for scores in columns:
        if (outside := (scores < 0) | (scores > 1)).any():
            raise InputError(
                f"{argument('y_score')} is {scores[outside.argmax()]} at "
                f"{row_at(outside.argmax())}; {metrics[0]} needs probabilities, from 0 to 1."
            )
    return rows


PROBABILITIES = Family(
    (Argument("y_true", "label"), Argument("y_score", "probability", table=True)), _read
)


def _against_the_rest(facts: Facts, pos_label: Any) -> tuple[list[Any], Any]:
    """For one column of probabilities: the classes, and the positive one."""
    known = facts.overall.find(TRUE_LABELS).true_labels
    return known, positive_class(pos_label, known, ", or give each class a column")


def _squared_error(cells: Cells, positive: Any) -> Floats:
    squares: Floats = (cells.columns[1] - is_class(cells, positive)) ** 2
    return squares


def _squared_errors(cells: Cells, classes: tuple[Any, ...]) -> Floats:
    pairs = zip(cells.columns[1:], classes, strict=True)
    squares = sum((scores - is_class(cells, label)) ** 2 for scores, label in pairs)
    return np.asarray(squares / (2 if len(classes) == 2 else 1))


def _brier(facts: Facts, *, pos_label: Any = None, labels: Any = None) -> Statistic:
    if len(score_columns(facts)) == 1:
        classes, positive = _against_the_rest(facts, pos_label)
        return mean_of(bind(_squared_error, positive), labels=classes, bounds=UNIT)
    classes = every_class(facts, labels)
    return mean_of(bind(_squared_errors, tuple(classes)), labels=classes)


def of_true_class(cells: Cells, classes: tuple[Any, ...]) -> Floats:
    """From a column of scores for each class, that of each cell's true class."""
    places, own = cells.derive(bind(true_places, classes)), np.empty(len(cells))
    for place, scores in enumerate(cells.columns[1:]):
        rows = np.flatnonzero(places == place)
        own[rows] = scores[rows]
    return own


def rows_where(cells: Cells, chosen: Bools) -> int:
    counts = cells.design.counts
    return int(np.count_nonzero(chosen) if counts is None else counts[chosen].sum())


def _of_outcome(cells: Cells, positive: Any) -> Floats:
    """The probability that was given to what happened."""
    chances: Floats = cells.columns[1] - ~is_class(cells, positive)
    return np.abs(chances, out=chances)


def _losses(cells: Cells, chances: Items) -> Floats:
    losses: Floats = np.clip(cells.derive(chances), _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    return np.negative(np.log(losses, out=losses), out=losses)


def _doubtful_rows(cells: Cells, chances: Items) -> Ints:
    """The rows that rule out what happened, and those whose probabilities do not add up."""
    impossible = rows_where(cells, cells.derive(chances) < _LEAST_CHANCE)
    columns = cells.columns[1:]
    if len(columns) == 1:
        return np.array([impossible, 0])
    excess = columns[0] - 1
    for scores in columns[1:]:
        excess += scores
    return np.array([impossible, rows_where(cells, np.abs(excess) > _MOST_EXCESS)])


def _log_loss(facts: Facts, *, pos_label: Any = None, labels: Any = None) -> Statistic:
    if len(score_columns(facts)) == 1:
        classes, positive = _against_the_rest(facts, pos_label)
        chances = bind(_of_outcome, positive)
    else:
        classes = every_class(facts, labels)
        chances = bind(of_true_class, tuple(classes))
    impossible, unsummed = facts.find(Fact(bind(_doubtful_rows, chances), added)).tolist()
    notes = []
    if impossible:
        text = (
            f"The true class has a probability of 0, or nearly, in {counted(impossible, 'row')}. "
            f"Each costs {-math.log(_LEAST_CHANCE):.0f}, which may outweigh all the others."
        )
        notes.append(Note("zero_probability", text, UserWarning, rows=impossible))
    if unsummed:
        text = (
            f"The probabilities do not add up to 1 in {counted(unsummed, 'row')}, and are used as "
            "they are; divide each row by its sum."
        )
        notes.append(Note("not_normalised", text, UserWarning, rows=unsummed))
    return mean_of(bind(_losses, chances), labels=classes, notes=notes)


def _of_positive(cells: Cells, positive: Any) -> tuple[Floats, Bools]:
    return cells.columns[1], is_class(cells, positive)


def _of_likeliest(cells: Cells, classes: tuple[Any, ...]) -> tuple[Floats, Bools]:
    table = np.array(cells.columns[1:])
    return table.max(axis=0), table.argmax(axis=0) == true_places(cells, classes)


def forecasts_of(facts: Facts, pos_label: Any, labels: Any) -> tuple[list[Any], Forecasts]:
    """The classes, and the forecasts: of the positive one, or of each row's likeliest."""
    if len(score_columns(facts)) == 1:
        classes, positive = _against_the_rest(facts, pos_label)
        return classes, bind(_of_positive, positive)
    classes = every_class(facts, labels)
    return classes, bind(_of_likeliest, tuple(classes))


def bins_of(probability: Floats, n_bins: int) -> Ints:
    # Bins are closed on the right, as in scikit-learn's calibration_curve.
    # This gives what a search among the edges would, four times faster.
    edges = np.append(-1, np.arange(1, n_bins + 1) / n_bins)
    bins = (probability * n_bins).astype(np.int64)
    bins -= probability <= edges.take(bins)
    return bins


def _binned_gaps(cells: Cells, forecasts: Forecasts, n_bins: int) -> tuple[Ints, Floats]:
    """Each cell's bin, and its outcome less its probability."""
    probability, happened = forecasts(cells)
    return bins_of(probability, n_bins), happened - probability


def _gap_sums(cells: Cells, gaps: Callable[[Cells], tuple[Ints, Floats]], n_bins: int) -> Bins:
    """Each bin's total gap, and then the total weight."""
    bins, values = cells.derive(gaps)
    places, entries = np.empty((2, len(bins)), np.int64), np.empty((2, len(bins)))
    places[0], places[1], entries[0], entries[1] = bins, n_bins, values, 1
    return Bins(places, n_bins + 1, entries)


def _gap_squares(cells: Cells, gaps: Callable[[Cells], tuple[Ints, Floats]], n_bins: int) -> Floats:
    bins, values = cells.derive(gaps)
    squares, design = values * values, cells.design
    if not design.all_ones:
        squares *= design.cell_weights(2)
    return np.asarray(np.bincount(bins, squares, n_bins), float)


def _ece(facts: Facts, *, pos_label: Any = None, labels: Any = None, n_bins: Any = 10) -> Statistic:
    """One column is the positive class's probability; of several, each row's highest counts."""
    n_bins = whole_number(n_bins, "n_bins", 1, 10_000)
    classes, forecasts = forecasts_of(facts, pos_label, labels)
    gaps = bind(_binned_gaps, forecasts, n_bins)
    return Statistic(
        Reduction(Bins, bind(_gap_sums, gaps, n_bins)),
        lambda totals: np.abs(totals[..., :-1]).sum(axis=-1) / totals[..., -1],
        classes,
        settings={"n_bins": n_bins},
        allowance=partial(_noise_bias, Fact(bind(_gap_squares, gaps, n_bins), added)),
    )


def _noise_bias(gap_squares: Fact[Floats], observed: Observed) -> Allowance | None:
    """Noise adds to the gap of every bin whose true gap is near zero, so the bound goes lower."""
    sums, total = observed.totals[0, :-1], observed.totals[0, -1]
    spread = np.sqrt(observed.facts.find(gap_squares))
    unclear = (np.abs(sums) < 3 * spread)[spread > 0]
    if not unclear.any():
        return None
    noise = observed.rng.normal(size=(1000, len(unclear))) * spread[spread > 0]
    excess = np.quantile(np.where(unclear, np.abs(noise), noise).sum(axis=1), 1 - observed.tails[0])
    text = "Sampling noise inflates ECE, so the lower bound allows for a better calibrated model."
    bounds = np.array([[(np.abs(sums).sum() - excess) / total], [np.nan]])
    in_words = "with the lower end extended for the bias that sampling noise adds"
    return Allowance("bias", in_words, bounds, Note("noise_bias", text))


_define = partial(Definition, family=PROBABILITIES, higher_is_better=False, counts_missing=False)
DEFINITIONS = [
    _define(
        "brier",
        prepare=_brier,
        bounds=(0.0, 2.0),
        title="Brier score",
        help="The mean squared error of the probabilities: summed over columns, halved for two.",
        formula="mean((y_score - outcome)^2), where the outcome is 1 for the true class and else 0",
    ),
    _define(
        "log_loss",
        prepare=_log_loss,
        bounds=POSITIVE,
        title="log loss",
        help="Cross-entropy: the mean negative logarithm of the true class's probability.",
        formula="mean(-ln(p)), where p is the true class's probability, and at least 2^-52",
    ),
    _define(
        "ece",
        prepare=_ece,
        title="ECE",
        help="Expected calibration error: the mean gap between probability and frequency, by bin.",
        formula="sum over bins of |sum(outcome - y_score)| / n",
    ),
]
