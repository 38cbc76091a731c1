"""What the gate prints."""

from __future__ import annotations

from dataclasses import dataclass, field

from puma_fast._app.report import render
from puma_fast._app.report.numbers import bracketed, interval
from puma_fast._messages import counted
from puma_fast._metrics import find
from puma_fast._results.base import ConfidenceInterval, Result
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.markup import Table


@dataclass(frozen=True)
class Verdict(Result):
    """The fields are the keys of `gate --json`."""

    verdict: str
    reason: str
    metric: str
    margin: float
    gain: float
    """New less base, with the sign turned where lower is better."""
    confidence_interval: ConfidenceInterval
    """The bounds on the gain that the verdict uses."""
    standard_error: float
    n: int
    items_needed: int | None
    """The sampling units in all, where more of them would settle an inconclusive gate."""
    base: BootstrapResult
    new: BootstrapResult
    spr: dict[str, float]
    notes: list[str]
    _changes: Table | None = field(default=None, repr=False)

    def to_markdown(self) -> str:
        scores = {"base": self.base, "new": self.new}
        rows = [[name, interval(score), f"{self.spr[name]:.1%}"] for name, score in scores.items()]
        gain = bracketed(self.gain, *self.confidence_interval)
        title = find(self.metric).title
        table = Table(["", self.base._with_unit(title), "SPR"], [*rows, ["gain", gain, ""]])
        caption = (
            f"{counted(self.n, 'item')}, {100 * self.base.confidence_level:g}% intervals. The "
            "gain's bounds, which the verdict uses, allow for one more item that goes against it:"
        )
        blocks: list[render.Block] = [
            render.Paragraph(self.reason),
            render.Captioned(caption, table),
        ]
        if self._changes is not None:
            about = "The items that the base answered, by how their mean score changed:"
            blocks.append(render.Captioned(about, self._changes))
        if self.notes:
            blocks.append(render.Bullets(self.notes))
        return render.to_markdown(f"{title} gate: {self.verdict}", blocks, level=3)
