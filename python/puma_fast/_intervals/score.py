"""One system's score on one metric."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from puma_fast._base import Floats, cached_property
from puma_fast._engine.facts import Reduction
from puma_fast._engine.resampling import Formula
from puma_fast._engine.sample import Facts, Sample
from puma_fast._intervals.item_means import item_means, on_item_means
from puma_fast._messages import Note, UndefinedMetricWarning
from puma_fast._metrics.definition import Definition
from puma_fast._metrics.statistic import Statistic
from puma_fast._metrics.unseen import Labelled


@dataclass(frozen=True, eq=False)
class Score:
    definition: Definition
    sample: Sample
    system: int
    statistic: Statistic
    formula: Formula
    """The statistic's, giving (resamples, scores) even for a single score."""
    totals: Floats
    """Those of the data itself, as one row."""
    centred: Floats
    """(scores,): the value, less the statistic's offset."""
    scalar: bool
    notes: tuple[Note, ...]

    @classmethod
    def of(
        cls,
        definition: Definition,
        sample: Sample,
        options: Mapping[str, Any],
        system: int = 0,
    ) -> Score:
        facts = Facts(sample, system)
        statistic = definition.statistic(facts, options)
        totals, formula = facts.totals(statistic.reduction), statistic.formula
        value = formula(totals)[0]
        caveat = statistic.caveat(totals, value + statistic.offset) if statistic.caveat else None
        if statistic.undefined and np.isnan(value).any():
            text = f"{definition.name} is undefined: {statistic.undefined}."
            caveat = Note("undefined", text, UndefinedMetricWarning)
        notes = (*facts.reading.notes, *statistic.notes)
        if statistic.is_mean and (means := item_means(definition, sample, options)):
            sample, statistic = means, on_item_means(statistic)
            totals, formula = Facts(sample, system).totals(statistic.reduction), statistic.formula
            value = formula(totals)[0]
        return cls(
            definition,
            sample,
            system,
            statistic,
            lambda totals: formula(totals).reshape(len(totals), -1),
            totals,
            np.atleast_1d(value),
            scalar=np.ndim(value) == 0,
            notes=(*notes, caveat) if caveat else notes,
        )

    @property
    def facts(self) -> Facts:
        return Facts(self.sample, self.system)

    @property
    def counted(self) -> Facts | Labelled:
        """The rows and units that the small-sample rules count."""
        return self.statistic.labelled or self.facts

    @property
    def reduction(self) -> Reduction:
        return self.statistic.reduction

    @cached_property
    def trials(self) -> Floats | None:
        """Each score's denominator, if the metric is a proportion on this data."""
        found = self.statistic.trials(self.facts, self.totals) if self.statistic.trials else None
        return None if found is None else found.reshape(-1)

    @property
    def value(self) -> Floats:
        return self.centred + self.statistic.offset

    @property
    def bounds(self) -> tuple[float, float]:
        return self.statistic.bounds or self.definition.bounds

    @property
    def settings(self) -> dict[str, object]:
        """The choices that were made in reading the data and in preparing the metric."""
        return {**self.facts.reading.settings, **self.statistic.settings}

    def shaped(self, values: Floats) -> Any:
        """A float for a single score, and otherwise the array."""
        return float(values[0]) if self.scalar else values
