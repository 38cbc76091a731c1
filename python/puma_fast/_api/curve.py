"""`curve`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, get_args, overload

import numpy as np

from puma_fast._api.arguments import Data, request_of
from puma_fast._api.results import design_notes, stated_options
from puma_fast._api.score import scores_of
from puma_fast._api.slices import (
    NO_INTERVAL,
    as_sliced,
    can_resample,
    for_each_slice,
    without_interval,
)
from puma_fast._engine.slices import Key
from puma_fast._inputs.options import one_of
from puma_fast._intervals.bands import simultaneous
from puma_fast._intervals.estimate import Estimate, estimate_together
from puma_fast._intervals.interval import Interval, interval
from puma_fast._intervals.score import Score
from puma_fast._intervals.settings import Settings
from puma_fast._kernels.threads import using_threads
from puma_fast._metrics.calibration import CALIBRATION
from puma_fast._metrics.thresholds import PRECISION_RECALL, ROC
from puma_fast._results.curve import Curve, CurvesBySlice
from puma_fast._results.slices import Slices
from puma_fast._types import (
    Alternative,
    Band,
    ColumnLike,
    CurveKind,
    FrameLike,
    IntervalMethod,
    MissingPolicy,
    Seed,
)

_CURVES = {definition.name: definition for definition in (ROC, PRECISION_RECALL, CALIBRATION)}


# fmt: off
@overload
def curve(
    kind: CurveKind, *columns: Data, data: FrameLike | None = None, by: None = None,
    item: ColumnLike | None = None, band: Band = "pointwise", n_resamples: int = 9999,
    confidence_level: float = 0.95, alternative: Alternative = "two-sided",
    method: IntervalMethod = "auto", exact: bool | None = None, strata: ColumnLike | None = None,
    cluster: ColumnLike | None = None, rng: Seed = None, workers: int | None = None,
    progress: bool | None = None, sample_weight: ColumnLike | None = None,
    missing: MissingPolicy = ..., **options: Any,
) -> Curve: ...
@overload
def curve(
    kind: CurveKind, *columns: Data, data: FrameLike | None = None, by: ColumnLike,
    item: ColumnLike | None = None, band: Band = "pointwise", n_resamples: int = 9999,
    confidence_level: float = 0.95, alternative: Alternative = "two-sided",
    method: IntervalMethod = "auto", exact: bool | None = None, strata: ColumnLike | None = None,
    cluster: ColumnLike | None = None, rng: Seed = None, workers: int | None = None,
    progress: bool | None = None, sample_weight: ColumnLike | None = None,
    missing: MissingPolicy = ..., **options: Any,
) -> Slices[Curve]: ...
# fmt: on
def curve(
    kind: CurveKind,
    *columns: Data,
    data: FrameLike | None = None,
    by: ColumnLike | None = None,
    item: ColumnLike | None = None,
    band: Band = "pointwise",
    n_resamples: int = 9999,
    confidence_level: float = 0.95,
    alternative: Alternative = "two-sided",
    method: IntervalMethod = "auto",
    exact: bool | None = None,
    strata: ColumnLike | None = None,
    cluster: ColumnLike | None = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Curve | Slices[Curve]:
    """Compute a ROC, precision-recall or calibration curve, with a confidence band.

    Parameters
    ----------
    kind
        "roc" gives the true positive rate at false positive rates of 0, 0.01, ..., 1. "pr" gives
        the precision of the highest threshold that reaches a recall of 0.01, 0.02, ..., 1.
        "calibration" gives, for each bin of the probabilities that holds any rows, their mean and
        how often the event happened.
    *columns
        `y_true` and `y_score`, in any form that `bootstrap` takes.
    data
        As for `bootstrap`.
    by, item
        As for `bootstrap`.
    band
        Whether the confidence level holds at each point by itself ("pointwise", the default), or at
        all of them at once ("simultaneous").
    n_resamples
        As for `bootstrap`.
    confidence_level
        As for `bootstrap`.
    alternative
        As for `bootstrap`.
    method
        As for `bootstrap`.
    exact
        Whether every resample must draw every row. By default, 10,000 rows or more may be
        resampled in bins of their scores. The result's `exact` says which.
    strata, cluster
        As for `bootstrap`.
    rng
        As for `bootstrap`.
    workers
        As for `bootstrap`.
    progress
        As for `bootstrap`.
    **options
        `pos_label`, `sample_weight` and `missing`, as for `score`. "calibration" also takes
        `n_bins` (10 by default), and like "ece" a table of probabilities with its `labels`.

    Returns
    -------
    Curve or Slices
        Its arrays are `x`, `y`, `low` and `high`. With `by`, there is one for each slice.
        `plot.curve` draws either.

    Examples
    --------
    >>> found = pf.curve("roc", [0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.4, 0.5, 0.6], rng=0)
    >>> found.x[[10, 50]].tolist(), found.y[[10, 50]].round(2).tolist()
    ([0.1, 0.5], [0.67, 1.0])
    """
    definition = _CURVES[one_of(kind, "kind", _CURVES)]
    chosen = one_of(band, "band", get_args(Band))
    keywords: dict[str, Any] = {
        "data": data,
        "by": by,
        "item": item,
        "strata": strata,
        "cluster": cluster,
    }
    definitions, given, options, _ = request_of(curve, definition, columns, options, **keywords)
    settings = Settings.checked(
        n_resamples, confidence_level, alternative, method, rng, workers, progress, exact
    )

    def of_slice(key: Key, settings: Settings) -> Curve:
        return _curve(scores[key][0], settings, chosen, options)

    with np.errstate(all="ignore"), using_threads(settings.workers):
        scores = scores_of(definitions, given, options, settings.leverage_limit)
        # A slice's resamples are let go as soon as it has its band.
        settings.check_room(max(len(score.value) for (score,) in scores.values()))
        found = as_sliced(for_each_slice(of_slice, scores, settings), scores, definitions, given.by)
    if isinstance(found, Slices):
        return CurvesBySlice(found, found.by, found.metrics, sizes=found.sizes)
    return found


def _curve(score: Score, settings: Settings, band: str, options: Mapping[str, Any]) -> Curve:
    if can_resample(score):
        (estimate,) = estimate_together([score], settings)
        (low, high), _, method, _, notes = _band(estimate, band)
        notes, exact = [*score.notes, *design_notes(score.sample), *notes], estimate.exact
    else:
        bare = without_interval(score, settings, options)
        low, high, method, notes, exact = bare.low, bare.high, NO_INTERVAL, bare.notes, True
    details = {
        "curve": score.definition.name,
        "band": band,
        "n": score.sample.n,
        "method": f"auto:{method}" if settings.auto else settings.method,
        "exact": exact,
        **stated_options(score, options),
    }
    return Curve(
        kind=score.definition.name,
        x=np.array(score.statistic.labels),
        y=score.value,
        low=low,
        high=high,
        band=band,
        confidence_level=settings.confidence_level,
        n=score.sample.n,
        method=method,
        notes=notes,
        signature=settings.signature(details),
        exact=exact,
    )


def _band(estimate: Estimate, band: str) -> Interval:
    is_roc, at_once = estimate.scores[0].definition is ROC, band == "simultaneous"
    found = interval(simultaneous(estimate) if at_once else estimate)
    low, high = found.bounds
    if is_roc and at_once and estimate.settings.auto:
        # The true curve never falls, so a bound that holds at one point holds further out too.
        low, high = np.maximum.accumulate(low), np.minimum.accumulate(high[::-1])[::-1]
    # Any curve has few rows at its ends, and every ROC curve ends at 1 for sure.
    usual = {"unseen_unit", "few_rows"}
    if is_roc and (low < high)[:-1].all():
        usual.add("zero_width")
    notes = [note for note in found.notes if note.code not in usual]
    return found._replace(bounds=np.array([low, high]), notes=notes)
