"""The classical tests, which compare two systems' scores item by item, or class by class."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from puma_fast._base import Floats, Ints
from puma_fast._engine.facts import added, is_binary
from puma_fast._engine.sample import Part
from puma_fast._hypothesis.effect_sizes import cohens_d, is_mean_of_items, items_of_pair
from puma_fast._hypothesis.outcome import Effect, Outcome, student_tails
from puma_fast._hypothesis.wilcoxon import sided, signed_rank, too_few_for_significance
from puma_fast._intervals.estimate import Estimate
from puma_fast._intervals.score import Score
from puma_fast._messages import InputError, Note, argument, keyword
from puma_fast._metrics import find
from puma_fast._results.base import COHENS_G, WILCOXON_R


def item_test(test: str, difference: Estimate) -> Outcome:
    first = difference.scores[0]
    name = first.definition.name
    if any(score.sample.unit == "item" and score.sample.clustered for score in difference.scores):
        raise InputError(
            f"{argument('test')} is {test!r}, which needs a score per item, and {name} is no mean "
            "over an item's rows; use 'auto'."
        )
    if not all(score.sample.plain for score in difference.scores):
        raise InputError(
            f"{argument('test')} is {test!r}, which treats all rows as equal and independent; with "
            f"{keyword('cluster')}, {keyword('strata')} or {keyword('sample_weight')} use 'auto'."
        )
    if first.statistic.items is None:
        raise InputError(
            f"{argument('test')} is {test!r}, which needs a score per item, and {name} has none "
            "here; use 'auto'."
        )
    # A larger item, such as an error under SA, may lower the metric.
    outcome = ITEM_TESTS[test](difference, -1.0 if first.statistic.items_lower_it else 1.0)
    if is_mean_of_items(first):
        return outcome
    items = "right answers" if first.definition.family.discrete else "values"
    text = (
        f"The p-value and effect size are about the items' own {items}, of which {name} is not "
        f"the mean; {keyword('test', 'auto')} tests {name} itself."
    )
    return outcome._replace(notes=[*outcome.notes, Note("tests_the_items", text)])


def _t(difference: Estimate, sign: float) -> Outcome:
    effect, t, degrees_of_freedom = cohens_d(difference)
    pvalue = sided(*student_tails(sign * t, degrees_of_freedom), difference.settings.alternative)
    name = "paired t" if difference.paired else "Welch's t"
    return Outcome(name, np.array([pvalue]), effect._replace(size=sign * effect.size))


def _signed_rank(name: str, x: Floats, y: Floats, counts: Ints | None, alternative: str) -> Outcome:
    result = signed_rank(x, y, counts, alternative)
    effect = Effect(f"r (N = {result.n:,})", np.array([result.effect_size]), WILCOXON_R)
    pvalue, statistics = np.array([result.pvalue]), {"statistic": result.statistic, "n": result.n}
    return Outcome(f"{name} ({result.method})", pvalue, effect, result.notes, statistics)


def _wilcoxon(difference: Estimate, sign: float) -> Outcome:
    whole = difference.scores[0].sample.whole
    if whole is None:
        raise InputError(
            f"{argument('test')} is 'wilcoxon', which ranks all the rows on one machine, but too "
            "many of them are distinct; use 'auto' or 't', or compute the columns."
        )
    x, y = items_of_pair(*difference.scores)(whole)
    alternative = difference.settings.alternative
    return _signed_rank("Wilcoxon", sign * x, sign * y, whole.design.counts, alternative)


def _mcnemar(difference: Estimate, sign: float) -> Outcome:
    """The exact binomial test on the items that only one system gets right."""
    from scipy.special import betainc

    for score in difference.scores:
        statistic = score.statistic
        if statistic.offset or not (
            statistic.items and score.facts.find(is_binary(statistic.items))
        ):
            raise InputError(
                f"{argument('test')} is 'mcnemar', which needs right-or-wrong items, but those of "
                f"{score.definition.name} are not all 0 or 1; use 'wilcoxon' or 'auto'."
            )
    items = items_of_pair(*difference.scores)

    def discordant(part: Part) -> Ints:
        (x, y), counts = items(part), part.design.row_counts()
        return np.array([counts[sign * (x - y) > 0].sum(), counts[sign * (x - y) < 0].sum()])

    wins, losses = difference.scores[0].sample.reduce(discordant, added).tolist()
    less = betainc(losses, wins + 1, 0.5) if losses else 1.0
    greater = betainc(wins, losses + 1, 0.5) if wins else 1.0
    alternative = difference.settings.alternative
    effect = Effect("Cohen's g", np.array([(wins - losses) / max(wins + losses, 1) / 2]), COHENS_G)
    notes = too_few_for_significance(wins + losses, "discordant pair", alternative)
    return Outcome("McNemar (exact)", np.array([sided(less, greater, alternative)]), effect, notes)


ITEM_TESTS = {"t": _t, "wilcoxon": _wilcoxon, "mcnemar": _mcnemar}


def per_class_test(difference: Estimate, options: Mapping[str, Any]) -> Outcome:
    """Wilcoxon's test with each class's F1 as an item."""
    definition, name = difference.scores[0].definition, "Wilcoxon on per-class F1"
    per_class = find("f1_per_class")
    if definition.family is not per_class.family:
        raise InputError(
            f"{argument('test')} is 'wilcoxon_per_class', but {definition.name} has no classes; "
            "use 'wilcoxon'."
        )
    x, y = (
        Score.of(per_class, s.sample.of_rows or s.sample, options, s.system).value
        for s in difference.scores
    )
    defined = ~np.isnan(x + y)
    if not defined.any():
        nothing = np.array([np.nan])
        note = Note("no_defined_class", "No class has an F1 for both systems, so there is no test.")
        return Outcome(name, nothing, Effect("r (N = 0)", nothing, WILCOXON_R), [note])
    outcome = _signed_rank(name, x[defined], y[defined], None, difference.settings.alternative)
    text = (
        "This test treats the classes as the sample and ignores how many rows each has; "
        "with few classes it has little power, and its normal approximation rejects too often."
    )
    return outcome._replace(notes=[*outcome.notes, Note("tests_the_classes", text)])
