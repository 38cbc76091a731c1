"""One study's numbers and sentences, from which every format of a report is made."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from puma_fast._app.report import leaderboard, prose, tables
from puma_fast._app.report.analysis import Analysis
from puma_fast._app.report.cautions import cautions
from puma_fast._app.report.checklist import Measure, omissions
from puma_fast._app.report.methods import methods
from puma_fast._app.study.loaded import Loaded
from puma_fast._results.markup import terminal_text


@dataclass(frozen=True)
class Chapter:
    loaded: Loaded
    analysis: Analysis
    finding: str
    warnings: list[str]
    methods: list[str]
    omissions: dict[Measure, str]

    @classmethod
    def of(
        cls, loaded: Loaded, analysis: Analysis, silent: Sequence[str], hashes: Mapping[str, str]
    ) -> Chapter:
        return cls(
            loaded,
            analysis,
            prose.finding(analysis, loaded, silent),
            cautions(analysis, loaded),
            methods(analysis, loaded, hashes),
            omissions(analysis, loaded),
        )

    @property
    def heading(self) -> str:
        return f"{self.analysis.name} ({self.analysis.task})"

    def to_dict(self) -> dict[str, Any]:
        return {
            "finding": self.finding,
            **self.analysis.to_dict(),
            "omitted": [{"measure": m.name, "reason": why} for m, why in self.omissions.items()],
            "warnings": list(map(str, self.warnings)),
            "methods": " ".join(self.methods),
        }

    def to_text(self) -> str:
        """The summary for a terminal."""
        analysis, loaded = self.analysis, self.loaded
        parts = [] if analysis.name is None else [f"== {terminal_text(self.heading)} =="]
        parts.append(terminal_text(self.finding))
        if board := analysis.board:
            parts.append(terminal_text(leaderboard.summary(loaded, board)))
            first = leaderboard.table(analysis, loaded, board)
            parts += [first.table.to_text(), terminal_text(first.caption)]
        else:
            parts.append(tables.headline(analysis, loaded).table.to_text())
        parts.append("\n".join(map(terminal_text, prose.strategies(analysis, loaded))))
        lines = [f"Audit: {entry}" for entry in prose.audit(analysis)]
        lines += [f"Warning: {warning}" for warning in self.warnings]
        return "\n\n".join(filter(None, [*parts, "\n".join(map(terminal_text, lines))]))
