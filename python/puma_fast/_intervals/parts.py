"""Scores on a sample in parts, replaced by scores that can be resampled."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Reduction, added, totals_of
from puma_fast._engine.parts.clusters import poisson_counts, sample_of_clusters
from puma_fast._engine.parts.form import InParts, Weigh, gathered
from puma_fast._engine.resampling import Formula, draws_of_part, stream_key
from puma_fast._engine.sample import Facts, Part, Question, Sample
from puma_fast._engine.shortcut import may_pay, summary_of
from puma_fast._intervals import shortcut
from puma_fast._intervals.score import Score
from puma_fast._intervals.settings import CHECK, Settings
from puma_fast._messages import InputError, keyword
from puma_fast._metrics.statistic import Statistic, sums_of


def for_resampling(scores: Sequence[Score], settings: Settings) -> tuple[list[Score], bool]:
    """What to resample for some scores on one sample, and whether that is exact."""
    sample, kind, limit = scores[0].sample, scores[0].reduction.kind, settings.leverage_limit
    if kind.additive:
        return _of_sums(scores, settings)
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


def _of_sums(scores: Sequence[Score], settings: Settings) -> tuple[list[Score], bool]:
    if scores[0].sample.clustered:
        scores = _with_totals(_on_clusters(scores), settings.leverage_limit)
    found = shortcut.stand_ins(scores, settings)
    return found or list(scores), found is None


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


def _composed(formula: Formula, totals: Formula) -> Formula:
    return lambda sums: formula(totals(sums))


def _approximated(scores: Sequence[Score], settings: Settings) -> list[Score] | None:
    """The scores as formulas of sums; None if those stray from some exact resamples."""
    sample, key = scores[0].sample, settings.key(CHECK)
    forms = [_form(score).approximation(sample, score.system) for score in scores]
    statistics = [
        Statistic(form.reduction, _composed(score.statistic.formula, form.totals))
        for score, form in zip(scores, forms, strict=True)
    ]
    sums = [_moved(s, sample, s.system, own) for s, own in zip(scores, statistics, strict=True)]
    sums = _with_totals(sums, settings.leverage_limit)
    replaced = _of_sums(sums, settings)[0]
    weigh, errors = _some_resamples(sample, key), []
    for score, approximate, form in zip(scores, sums, forms, strict=True):
        if form.exact_totals is None:
            return replaced
        exact = score.formula(form.exact_totals(weigh))
        rough = approximate.formula(_totals_under(approximate, weigh))
        errors.append(np.where(np.isnan(exact) & np.isnan(rough), 0, rough - exact))
    return replaced if shortcut.are_negligible(np.array(errors), replaced, key) else None


def _some_resamples(sample: Sample, key: int) -> Weigh:
    sizes, resamples = sample.sizes, shortcut.CHECKS

    def weigh(part: Part) -> Array:
        design = part.design
        if part.clusters is not None:
            counts = poisson_counts(part.clusters, resamples, key)
            if design.counts is None and design.sample_weight is None:
                return counts.astype(np.uint32)
            return np.asarray(counts * design.cell_weights())
        draws = draws_of_part(sizes, part.number, resamples, key)[:, None]
        own_key = stream_key(key, part.number)
        return design.weights(design.sampler().counts(own_key, slice(0, resamples), draws))

    return weigh


def _totals_under(score: Score, weigh: Weigh) -> Floats:
    system, reduction = score.system, score.reduction
    return score.sample.reduce(lambda p: reduction.on(p.cells[system]).totals(weigh(p)), added)
