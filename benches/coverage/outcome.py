"""A cell's figures beside their targets."""

import time
from dataclasses import dataclass, field

import numpy as np

from benches.coverage import figures, trials

HEADER = ["Kind", "Metric", "Population", "n", "Sets", "Truth", "Width", "Figures (target)", ""]


@dataclass
class Outcome:
    figures: list = field(default_factory=list)
    """A value and its error for each of the cell's targets; empty if the cell did not run."""
    sets: int = 0
    truth: float = np.nan
    width: float = np.nan
    remark: str = ""
    seconds: float = 0.0


def measure(cells, sets):
    """The cells share a population and a metric, whose truth can be slow to find."""
    outcomes, known = [], None
    for cell in cells:
        start = time.process_time()
        try:
            known = known or trials.truth_of(cell)
            outcome = _summed_up(cell, trials.run(cell, sets, *known))
        except trials.Unavailable as reason:
            outcome = Outcome(remark=f"unavailable: {reason}")
        except Exception as error:  # One broken cell should not cost the rest of a long run.
            outcome = Outcome(remark=f"error: {error!r}")
        outcome.seconds = time.process_time() - start
        outcomes.append(outcome)
    return outcomes


def _summed_up(cell, found):
    values = [target.figure(found, target.limit) for target in cell.targets]
    outcome = Outcome(values, len(found["truth"]), found["truth"][0])
    if "low" in found:
        outcome.width = np.median(found["high"] - found["low"])
    if "peer" in found:
        outcome.remark = f"power {figures.rejects(found, None)[0]:.1f}%"
    return outcome


def judged(cell, outcome):
    """Each target with its figure, and whether that misses it."""
    pairs = zip(cell.targets, outcome.figures, strict=False)
    return [(target, value, target.missed(value, error)) for target, (value, error) in pairs]


def flagged(cell, outcome):
    return outcome.remark.startswith("error") or any(miss for *_, miss in judged(cell, outcome))


def row(cell, outcome):
    found = judged(cell, outcome)
    texts = [
        f"{target.label} {target.form.format(value)}" + f" ({target})" * (target.limit is not None)
        for target, value, _ in found
    ]
    missed = ", ".join(target.label for target, _, miss in found if miss)
    return [
        cell.kind,
        cell.title,
        cell.scenario,
        f"{cell.n:,}",
        str(outcome.sets or ""),
        *("" if np.isnan(x) else f"{x + 0:.3g}" for x in (outcome.truth, outcome.width)),
        "; ".join(filter(None, [*texts, outcome.remark])),
        missed and f"MISSED {missed}",
    ]
