"""The calibration curve: how often the event happened, in each bin of its predicted probability."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Floats, Ints
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Fact, Reduction, added
from puma_fast._engine.resampling import Formula
from puma_fast._engine.sample import Facts
from puma_fast._engine.sums import Counts
from puma_fast._inputs.options import whole_number
from puma_fast._messages import Note
from puma_fast._metrics.binomial import binomial_reach, few_rows, scarcity
from puma_fast._metrics.definition import Definition
from puma_fast._metrics.probabilities import PROBABILITIES, Forecasts, bins_of, forecasts_of
from puma_fast._metrics.statistic import Allowance, Observed, Statistic
from puma_fast._metrics.unseen import WEIGHTS, Unseen, effective_units


def _bins(cells: Cells, forecasts: Forecasts, n_bins: int) -> Ints:
    return bins_of(cells.derive(forecasts)[0], n_bins)


def _outcomes(cells: Cells, forecasts: Forecasts, n_bins: int) -> Counts:
    """For each bin, the weight where the event did not happen, and where it did."""
    places = cells.derive(bind(_bins, forecasts, n_bins)) * 2
    places += cells.derive(forecasts)[1]
    return Counts(places, 2 * n_bins)


def _bin_sums(cells: Cells, forecasts: Forecasts, n_bins: int, squares: bool) -> Floats:
    """Each bin's weighted sum of the probabilities; or the sum of its squared weights."""
    design, values = cells.design, cells.derive(forecasts)[0]
    if squares:
        values = design.cell_weights(2)
    elif not design.all_ones:
        values = values * design.cell_weights()
    bins = cells.derive(bind(_bins, forecasts, n_bins))
    return np.asarray(np.bincount(bins, values, n_bins), float)


def _calibration(
    facts: Facts, *, pos_label: Any = None, labels: Any = None, n_bins: Any = 10
) -> Statistic:
    n_bins = whole_number(n_bins, "n_bins", 1, 10_000)
    forecasts = forecasts_of(facts, pos_label, labels)[1]
    reduction = Reduction(Counts, bind(_outcomes, forecasts, n_bins))
    weights = facts.totals(reduction).reshape(-1, 2).sum(axis=1)
    filled = np.flatnonzero(weights)

    def means(squares: bool) -> Floats:
        sums = facts.find(Fact(bind(_bin_sums, forecasts, n_bins, squares), added))
        return np.asarray(sums[filled] / weights[filled])

    def frequencies(totals: Floats) -> Floats:
        happened = totals[..., 2 * filled + 1]
        return np.asarray(happened / (happened + totals[..., 2 * filled]))

    notes = []
    if empty := n_bins - len(filled):
        text = f"{empty:,} of the {n_bins:,} bins are empty, and have no point on the curve."
        notes.append(Note("empty_bins", text, bins=empty))
    # Kish's effective rows.
    rows = weights[filled] / means(squares=True) if facts.weighted else weights[filled]
    return Statistic(
        reduction,
        frequencies,
        means(squares=False).tolist(),
        notes,
        settings={"n_bins": n_bins},
        unseen=partial(_unseen_row, frequencies, weights[filled]),
        allowance=partial(_small_bins, frequencies, rows),
    )


def _unseen_row(frequencies: Formula, weights: Floats, facts: Facts, totals: Floats) -> Unseen:
    extra = WEIGHTS[:, None] * weights.sum() / effective_units(facts)
    gaps = np.array([[0], [1]]) - frequencies(totals)
    return Unseen(gaps[:, None, None] * (extra / (weights + extra)))


def _small_bins(frequencies: Formula, rows: Floats, observed: Observed) -> Allowance | None:
    shares = frequencies(observed.totals)[0]
    scarce = scarcity(rows * np.minimum(shares, 1 - shares))
    if not scarce.any():
        return None
    reach = scarce * binomial_reach(shares, rows, observed.tails[0])
    return few_rows(
        shares, reach, "Some bins have few rows of an outcome; the band allows for that."
    )


CALIBRATION = Definition(
    "calibration",
    PROBABILITIES,
    _calibration,
    title="calibration curve",
    help="How often the event happened, in each bin of its predicted probability.",
    per_label=True,
    counts_missing=False,
)
