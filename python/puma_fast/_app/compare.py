"""The `compare` command: a leaderboard of the systems, on the items that they share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from puma_fast._app.gate.scale import check_direction
from puma_fast._app.request import Request, kinds_of
from puma_fast._app.study import streaming
from puma_fast._app.study.inputs import Input, check_scheduler, input_of
from puma_fast._app.study.layouts import load
from puma_fast._app.study.loaded import Faults
from puma_fast._app.study.puma import studies as puma
from puma_fast._app.study.study import Entry, Study
from puma_fast._app.study.unanswered import NO_SCORE, nothing_to_score, unanswered
from puma_fast._app.study.workers import workers_at
from puma_fast._messages import InputError, show_some
from puma_fast._results.comparison import Comparison
from puma_fast._results.leaderboard import leaderboard
from puma_fast._results.markup import terminal_text
from puma_fast._results.slices import Slices


@dataclass(frozen=True)
class Board:
    comparison: Comparison
    breakdowns: dict[str, Slices[Comparison]]
    audit: list[Entry]

    def to_dict(self) -> dict[str, Any]:
        """The comparison's own, with the audit among its notes."""
        found = self.comparison.to_dict()
        found["notes"] = [*map(str, self.audit), *found["notes"]]
        if self.breakdowns:
            found["by"] = {column: own.to_dict() for column, own in self.breakdowns.items()}
        return found

    def to_text(self, against: str | None) -> str:
        def table(comparison: Comparison) -> str:
            return leaderboard(comparison, from_leader=against is None).to_text()

        notes = list(map(str, self.audit))
        if self.comparison.higher_is_better is None:
            notes.append("For ranks, give --better higher or --better lower.")
        parts = [table(self.comparison), "\n".join(map(terminal_text, notes))]
        for column, slices in self.breakdowns.items():
            for value, own in slices.items():
                parts.append(f"{terminal_text(f'{column}: {value}')}\n{table(own)}")
        return "\n\n".join(filter(None, parts))


@dataclass(frozen=True)
class Boards:
    """One for each of PUMA's data sets."""

    boards: dict[str, Board]
    faults: Faults

    def to_dict(self) -> dict[str, Any]:
        board, *others = self.boards.values()
        if others:
            raise InputError(
                f"--json prints one leaderboard, and there is one for each of "
                f"{show_some(self.boards)}; choose with --dataset."
            )
        found = board.to_dict()
        return found | {"notes": [*self.faults.sentences(), *found["notes"]]}

    def to_text(self, against: str | None) -> str:
        parts = [
            f"== {terminal_text(name)} ==\n\n{board.to_text(against)}"
            for name, board in self.boards.items()
        ]
        return "\n\n".join([*parts, *map(terminal_text, self.faults.sentences())])


def compare(request: Request, better: str | None, scheduler: str | None) -> Board | Boards:
    if len(request.metric) > 1:
        raise InputError("A leaderboard has one metric; give --metric once.")
    kind = input_of(request)
    check_scheduler(kind, scheduler)
    if kind is Input.PUMA:
        return _of_database(request, better)
    (metric,) = request.metric
    check_direction(metric, better, "leaderboard")
    request.check_options([metric])
    kinds, higher = kinds_of(metric), None if better is None else better == "higher"
    if kind is Input.TABLE and streaming.is_chosen(request, kinds, scheduler is not None):
        try:
            with workers_at(scheduler) as mapper:
                stream = streaming.Stream(request, kinds, mapper)
                return _board(stream, request.pred, stream.unanswered(), request, higher)
        except streaming.NeedsStudy:
            if scheduler is not None:
                raise
    return _of_study(load(request, kinds).study, request, better)


def _of_database(request: Request, better: str | None) -> Boards:
    boards, faults = {}, Faults()
    for one in puma.to_score(request, faults):
        with faults.of(one.name):
            check_direction(one.request.metric[0], better, "leaderboard")
            boards[str(one.name)] = _of_study(one.study, one.request, better)
    faults.check_some_left(boards)
    return Boards(boards, faults)


def _of_study(study: Study, request: Request, better: str | None) -> Board:
    higher = study.higher_is_better if better is None else better == "higher"
    return _board(study, list(study.answers), unanswered(study), request, higher)


def _board(
    data: Study | streaming.Stream,
    named: Sequence[str],
    silent: list[str],
    request: Request,
    higher: bool | None,
) -> Board:
    if not (systems := [name for name in named if name not in silent]):
        raise nothing_to_score(silent)
    if len(systems) < 2:
        raise InputError(
            f"Only {show_some(systems)} has a score, and a leaderboard needs two systems; add "
            "logs, repeat --pred, or give --system or --per-file."
        )
    compared = partial(
        data.compare, request.metric[0], systems, against=request.against, higher_is_better=higher
    )
    audit = [*data.audit, *(Entry("note", name, 0, NO_SCORE) for name in silent)]
    return Board(compared(), {column: compared(by=column) for column in request.by}, audit)
