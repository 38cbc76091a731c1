"""Scores on a sample in parts, or on many thresholds, replaced by some that can be resampled."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._engine.cells import Cells, bind, merge_rows
from puma_fast._engine.design import Design
from puma_fast._engine.facts import Reduction, added, totals_of
from puma_fast._engine.parts.clusters import poisson_counts, sample_of_clusters
from puma_fast._engine.parts.form import Coarsening, InParts, Weigh, gathered
from puma_fast._engine.resampling import composed, draws_of_part, stream_key
from puma_fast._engine.sample import Facts, Part, Question, Sample
from puma_fast._engine.shortcut import FEWEST_UNITS, may_pay, summary_of
from puma_fast._engine.sums import Counts
from puma_fast._engine.thresholds import OperatingPoints
from puma_fast._inputs.labels import Labels
from puma_fast._intervals import shortcut
from puma_fast._intervals.score import Score
from puma_fast._intervals.settings import CHECK, NOISE, Settings
from puma_fast._messages import InputError, keyword
from puma_fast._metrics.statistic import Statistic, sums_of

# A class with fewer rows leaves so few runs of equal labels that they cost no more than bins.
_FEW_RUNS = 500


def for_resampling(scores: Sequence[Score], settings: Settings) -> tuple[list[Score], bool]:
    """What to resample for some scores on one sample, and whether that is exact."""
    sample, kind, limit = scores[0].sample, scores[0].reduction.kind, settings.leverage_limit
    if sample.whole:
        return _in_memory(scores, settings)
    if kind.additive:
        return _of_sums(scores, limit)
    if settings.method == "studentized":
        # Studentizing refuses these, and says why.
        return list(scores), True
    # A plain quantile's window is small, and BCa's jackknife needs a quantile's own jumps.
    shortcut_first = limit is not None and may_pay(sample, 1, limit)
    shortcut_first &= kind.smooth or not (sample.plain or settings.method == "BCa")
    if shortcut_first and (found := _approximated(scores, settings)):
        return found, False
    if found := _coarsened(scores):
        return found, True
    if limit is not None and not shortcut_first and (found := _approximated(scores, settings)):
        return found, False
    remedy = f"pass {keyword('exact', False)} to allow the shortcut, round the values,"
    if limit is not None:
        remedy = "the shortcut is not accurate on this data, so round the values"
    raise InputError(
        f"Resampling {scores[0].definition.name} exactly needs the distinct rows on one machine, "
        f"but they are too many; {remedy} or compute the columns."
    )


def _in_memory(scores: Sequence[Score], settings: Settings) -> tuple[list[Score], bool]:
    kind = scores[0].reduction.kind
    if kind is Counts:
        return _of_sums(scores, settings.leverage_limit)
    if kind is OperatingPoints:
        return _of_thresholds(scores, settings)
    found = shortcut.stand_ins(scores, settings)
    return found or list(scores), found is None


def _of_thresholds(scores: Sequence[Score], settings: Settings) -> tuple[list[Score], bool]:
    """In bins if they are allowed and accurate; otherwise, if possible, in a window."""
    first, sample, limit = scores[0], scores[0].sample, settings.leverage_limit
    if sample.units < FEWEST_UNITS:
        return list(scores), True
    sizes = first.statistic.group_sizes
    few_runs = len(scores) == 1 and sample.plain and sizes and sizes(first.facts).min() < _FEW_RUNS
    allowed = limit is not None and may_pay(sample, 1, limit) and settings.method != "studentized"
    found = _approximated(scores, settings) if allowed and not few_runs else None
    if found:
        return found, False
    if first.scalar and sample.whole and not sample.clustered:
        each = [_form(score).coarsening(sample, score.system, 0) for score in scores]
        weights = sample.whole.design.sample_weight
        if found := _merged(scores, each, weights):
            return found, True
        if allowed and weights is not None:
            found = _merged(scores, each, _rounded(weights, settings.key(NOISE)))
    return found or list(scores), not found


def _rounded(weights: Floats, key: int) -> Floats:
    """To six bits, at random and without bias. That moves a total by 0.01 standard errors."""
    fractions, exponents = np.frexp(weights)
    steps = np.floor(fractions * 64 + np.random.default_rng(key).random(len(weights)))
    return np.asarray(np.ldexp(steps / 64, exponents))


def _counts_rows_here(sample: Sample) -> bool:
    return sample.whole is not None and not (sample.weighted or sample.clustered)


def _moved(score: Score, sample: Sample, system: int, statistic: Statistic) -> Score:
    """The score with another statistic, which is on that sample."""
    formula = statistic.formula
    return replace(
        score,
        sample=sample,
        system=system,
        statistic=statistic._replace(offset=score.statistic.offset),
        formula=lambda totals: formula(totals).reshape(len(totals), -1),
    )


def _with_totals(scores: list[Score], limit: float | None = None) -> list[Score]:
    """The scores after `_moved`. The pass that finds their totals finds their summary too."""
    sample = scores[0].sample
    statistics = [(s.system, own) for s in scores for own in (s.statistic, s.statistic.linear)]
    questions: list[Question] = [(i, totals_of(own.reduction)) for i, own in statistics if own]
    if limit is not None and not sample.clustered and may_pay(sample, 1, limit):
        reductions = [(s.system, (s.statistic.linear or s.statistic).reduction) for s in scores]
        questions.append((None, summary_of(tuple(dict.fromkeys(reductions)), limit)))
    sample.find_all(questions)
    return [replace(score, totals=score.facts.totals(score.reduction)) for score in scores]


def _of_sums(scores: Sequence[Score], limit: float | None) -> tuple[list[Score], bool]:
    sample = scores[0].sample
    if sample.whole is None and sample.clustered:
        scores = _with_totals(_on_clusters(scores), limit)
    elif _counts_rows_here(sample) and (merged := _merged(scores, list(map(_by_bin, scores)))):
        return merged, True
    found = None if limit is None else shortcut.of_sums(scores, limit)
    return found or list(scores), found is None


def _counts_of_column(cells: Cells, width: int) -> Counts:
    return Counts(cells.columns[0].codes, width)


def _by_bin(score: Score) -> Coarsening:
    """For a score whose reducer is `Counts`."""

    def columns(cells: Cells) -> list[Any]:
        counts: Any = score.reduction.on(cells)
        return [Labels(counts.bins[0])]

    return Coarsening(columns, Reduction(Counts, bind(_counts_of_column, score.totals.shape[1])))


def _merged(
    scores: Sequence[Score], coarsenings: Sequence[Coarsening], weights: Floats | None = None
) -> list[Score] | None:
    """In memory, rows merge if they share a stratum, a weight and every coarse column."""
    whole = scores[0].sample.whole
    assert whole is not None
    design, pairs = whole.design, list(zip(scores, coarsenings, strict=True))
    systems = [whole.cells[score.system].derive(own.columns) for score, own in pairs]
    columns: list[Any] = [column for own in systems for column in own]
    if weights is not None:
        columns.append(weights)
    if design.strata is not None:
        columns.append(Labels(design.strata))
    columns, counts = merge_rows(columns, design.counts, limit=design.rows // 2)
    if counts is None:
        return None
    rest: list[Any] = columns[sum(map(len, systems)) :]
    strata = None if design.strata is None else rest.pop().codes
    merged = Design(len(counts), design.rows, counts, rest[0] if rest else None, strata=strata)
    each = iter(columns)
    small = Sample.of(Part([Cells([next(each) for _ in own], merged) for own in systems]), ())
    return [
        _moved(score, small, system, Statistic(own.reduction, score.statistic.formula))
        for system, (score, own) in enumerate(pairs)
    ]


def _some_columns(cells: Cells, start: int, stop: int) -> Sequence[Floats]:
    return cells.columns[start:stop]


def _on_clusters(scores: Sequence[Score]) -> list[Score]:
    """The scores on a sample whose rows are the clusters' sums."""
    sample, width, columns = scores[0].sample, 0, dict[tuple[int, Reduction], Reduction]()
    for score in scores:
        for statistic in filter(None, (score.statistic, score.statistic.linear)):
            if (own := (score.system, statistic.reduction)) not in columns:
                start = width
                width += Facts(sample, score.system).totals(statistic.reduction).shape[1]
                columns[own] = sums_of(bind(_some_columns, start, width))
    clusters = sample_of_clusters(sample, list(columns), width)

    def of_columns(system: int, statistic: Statistic) -> Statistic:
        formula, linear = statistic.formula, statistic.linear
        return Statistic(
            columns[system, statistic.reduction],
            lambda sums: formula(sums[..., :-1]),
            linear=linear and of_columns(system, linear),
        )

    return [_moved(s, clusters, 0, of_columns(s.system, s.statistic)) for s in scores]


def _form(score: Score) -> InParts:
    assert score.reduction.in_parts is not None
    return score.reduction.in_parts


def _coarsened(scores: Sequence[Score]) -> list[Score] | None:
    """The scores on cells that fit here, and have the same resamples; None if there are none."""
    sample, attempt = scores[0].sample, 0
    while True:
        each = [(s.system, _form(s).coarsening(sample, s.system, attempt)) for s in scores]
        coarse = gathered(sample, each)
        if coarse is None or coarse.whole is None:
            return None
        if all(own.holds(cells) for (_, own), cells in zip(each, coarse.whole.cells, strict=True)):
            return [
                _moved(score, coarse, system, Statistic(own.reduction, score.statistic.formula))
                for system, (score, (_, own)) in enumerate(zip(scores, each, strict=True))
            ]
        attempt += 1


def _approximated(scores: Sequence[Score], settings: Settings) -> list[Score] | None:
    """The scores as formulas of sums; None if those stray from some exact resamples."""
    sample, key = scores[0].sample, settings.key(CHECK)
    forms = [_form(score).approximation(sample, score.system) for score in scores]
    weigh, exact = _some_resamples(sample, key), None
    while forms:
        sums = [
            _moved(s, sample, s.system, Statistic(own.reduction, composed(s.formula, own.totals)))
            for s, own in zip(scores, forms, strict=True)
        ]
        limit = max(settings.leverage_limit or 0, forms[0].leverage_limit)
        sums = _with_totals(sums, None if sample.whole else limit)
        replaced = _of_sums(sums, limit)[0]
        if sample.whole and replaced[0].sample is sample:
            # Every row would still be drawn.
            return None
        if not (checks := [form.exact_totals for form in forms if form.exact_totals]):
            return replaced
        if exact is None:
            exact = np.array([s.formula(own(weigh)) for s, own in zip(scores, checks, strict=True)])
        rough = np.array([score.formula(_totals_under(score, weigh)) for score in sums])
        errors = np.where(np.isnan(exact) & np.isnan(rough), 0, rough - exact)
        most_error = min((form.most_error for form in forms if form.most_error), default=None)
        if shortcut.are_negligible(errors, replaced, key, most_error):
            return replaced
        forms = [form.finer() for form in forms if form.finer]
    return None


def _some_resamples(sample: Sample, key: int) -> Weigh:
    sizes, resamples = sample.sizes, shortcut.CHECKS
    if sample.whole:
        whole = sample.whole.design
        drawn = cache(lambda: whole.weights(whole.sampler().counts(key, slice(0, resamples))))
        return lambda part: drawn()

    def weigh(part: Part) -> Array:
        design = part.design
        if part.clusters is not None:
            counts = poisson_counts(part.clusters, resamples, key)
            if design.all_ones:
                return counts.astype(np.uint32)
            return np.asarray(counts * design.cell_weights())
        draws = draws_of_part(sizes, part.number, resamples, key)[:, None]
        own_key = stream_key(key, part.number)
        return design.weights(design.sampler().counts(own_key, slice(0, resamples), draws))

    return weigh


def _totals_under(score: Score, weigh: Weigh) -> Floats:
    system, reduction = score.system, score.reduction
    return score.sample.reduce(lambda p: reduction.on(p.cells[system]).totals(weigh(p)), added)
