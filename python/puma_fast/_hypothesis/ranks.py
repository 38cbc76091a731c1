"""Ranks, with intervals that hold for all systems at once.

A system ranks below those that are significantly better, and above those that are significantly
worse, after Holm's correction over all pairs. No interval is wrong unless one of those findings is.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.sums import weighted_sums
from puma_fast._hypothesis.corrections import adjust
from puma_fast._hypothesis.outcome import student_tails
from puma_fast._intervals.auto import rule_for
from puma_fast._intervals.estimate import Estimate
from puma_fast._intervals.pairs import members_of
from puma_fast._results.rank import Rank

# The variance of a difference is lost to rounding under this share of its two sides' variances.
_ROUNDING = 1e-12


def ranks_of(
    estimates: Sequence[Estimate], higher_is_better: bool, differences: Sequence[Estimate] = ()
) -> list[Rank]:
    """One for each score of the estimates, in order.

    `differences` are batches of those between them that are at hand, which lend `auto`'s p-values.
    """
    # Offsets are kept apart, or they would round small gaps away.
    values = np.concatenate([estimate.value for estimate in estimates])
    offsets = np.concatenate([np.full(len(e.value), e.offset) for e in estimates])
    gaps = np.subtract.outer(values, values) + np.subtract.outer(offsets, offsets)
    gaps[np.abs(gaps) <= 1e-14 * np.maximum.outer(np.abs(values), np.abs(values))] = 0
    pairs, members = np.triu_indices(len(values), 1), members_of(differences)
    pvalues = np.ones_like(gaps) if len(members) == len(pairs[0]) else _student(estimates, gaps)
    if members:
        place = {estimate: place for place, estimate in enumerate(estimates)}
        first, second = np.sort([[place[side] for side in d.sides] for d in members]).T
        tails = np.hstack([batch.adjusted.tail_probabilities for batch in differences])
        pvalues[first, second] = 2 * tails.min(axis=0)
    apart = np.zeros(gaps.shape, bool)
    apart[pairs] = adjust(pvalues[pairs], "holm") <= 1 - estimates[0].settings.confidence_level
    beats = gaps > 0 if higher_is_better else gaps < 0
    surely = beats & (apart | apart.T)
    each = zip(values, beats.sum(axis=0), surely.sum(axis=0), surely.sum(axis=1), strict=True)
    return [
        Rank(None if np.isnan(value) else 1 + int(above), 1 + int(over), len(values) - int(under))
        for value, above, over, under in each
    ]


def _student(estimates: Sequence[Estimate], gaps: Floats) -> Floats:
    """Two-sided p-values for every pair, from the covariances of the resamples.

    As under `auto`, each variance allows for one unseen unit, and for the error in the spread.
    """
    rows = np.array([column for estimate in estimates for column in estimate.columns[0]])
    usable = np.isfinite(rows)
    counts = usable.sum(axis=1, keepdims=True)
    rows = np.where(usable, rows - np.where(usable, rows, 0).sum(axis=1, keepdims=True) / counts, 0)
    rules = [rule_for(estimate) for estimate in estimates]
    rows *= np.concatenate([rule.inflation for rule in rules])[:, None] / np.sqrt(counts - 1)
    reach = np.concatenate([np.abs(rule.reach).max(axis=0) for rule in rules])
    if len(estimates) == 1:
        # Ratings have a fixed mean, so a unit that moves one of them moves the rest the other way.
        reach *= len(reach) / (len(reach) - 1)
    scale = np.nanmax(np.abs(rows), initial=0) or 1.0
    rows /= scale
    covariances = weighted_sums(rows, rows)
    own = covariances.diagonal() * (1 + _ROUNDING) + (reach / scale) ** 2
    errors = scale * np.sqrt(np.add.outer(own, own) - 2 * covariances)
    # Resamples that never vary give no scale for a gap.
    t = np.where(errors > 0, np.abs(gaps) / errors, 0)
    _, beyond = student_tails(t, min(estimate.degrees_of_freedom for estimate in estimates))
    least = max(float(estimate.unseen.unbounded.max()) for estimate in estimates)
    return 2 * np.maximum(beyond, least)
