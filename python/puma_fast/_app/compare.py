"""The `compare` command: a leaderboard of the systems, on the items that they share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from puma_fast._app.battles import Ratings, ratings
from puma_fast._app.gate.scale import check_direction
from puma_fast._app.report.prose import remarks
from puma_fast._app.request import Request, kinds_of
from puma_fast._app.study import streaming
from puma_fast._app.study.inputs import Input, check_scheduler, input_of
from puma_fast._app.study.layouts import load
from puma_fast._app.study.loaded import Faults
from puma_fast._app.study.puma import studies as puma
from puma_fast._app.study.study import Entry, Study, in_reading_order
from puma_fast._app.study.unanswered import NO_SCORE, nothing_to_score, unanswered
from puma_fast._app.study.workers import workers_at
from puma_fast._messages import InputError, Note, show_some
from puma_fast._metrics import find
from puma_fast._results.comparison import Comparison
from puma_fast._results.leaderboard import leaderboard
from puma_fast._results.markup import terminal_text
from puma_fast._results.several import BySystem
from puma_fast._results.slices import Slices

_ON_GROUPS = (
    "The groups' p-values are corrected over all groups and pairs of a column. A group's intervals "
    "and ranks hold for that group alone, and so may show a gap that its p-value does not."
)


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

    def to_text(self) -> str:
        notes = _said_once(self.audit)
        if self.comparison.higher_is_better is None:
            notes.append("For ranks, give --better higher or --better lower.")
        whole = leaderboard(self.comparison)
        parts = [whole.to_text(), "\n".join(map(terminal_text, notes))]
        for column, slices in self.breakdowns.items():
            for value in in_reading_order(slices):
                own = leaderboard(slices[value])
                # The first remark says whom the differences are from.
                new = [own.remarks[0], *(r for r in own.remarks[1:] if r not in whole.remarks)]
                text = own._replace(remarks=new).to_text()
                parts.append(f"{terminal_text(f'{column}: {value}')}\n{text}")
        return "\n\n".join(filter(None, [*parts, _ON_GROUPS * bool(self.breakdowns)]))


def _said_once(audit: list[Entry]) -> list[str]:
    """Systems that lack the same items share a line."""
    whose: dict[str, list[str]] = {}
    for entry in audit:
        whose.setdefault(entry.text, []).extend([entry.system] if entry.system else [])
    return [f"{', '.join(own)}: {text}" if own else text for text, own in whose.items()]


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

    def to_text(self) -> str:
        parts = [
            f"== {terminal_text(name)} ==\n\n{board.to_text()}"
            for name, board in self.boards.items()
        ]
        return "\n\n".join([*parts, *map(terminal_text, self.faults.sentences())])


def compare(
    request: Request, better: str | None, scheduler: str | None
) -> Board | Boards | Ratings:
    if len(request.metric) > 1:
        raise InputError("A leaderboard has one metric; give --metric once.")
    kind = input_of(request)
    check_scheduler(kind, scheduler)
    if kind is Input.PUMA:
        return _of_database(request, better)
    (metric,) = request.metric
    request.check_options([metric])
    if find(metric).ranked:
        return ratings(replace(request, better=better), scheduler)
    check_direction(metric, better, "leaderboard")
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
    if study.own_samples and request.by:
        if (shared := study.on_shared_items(list(study.answers)).size) < 2:
            raise InputError("--by needs items that every system was given; leave it out.")
        text = f"The groups hold only the {shared:,} items that every system was given."
        study = replace(study, audit=[*study.audit, Entry("note", None, 0, text)])
    return _board(study, list(study.answers), unanswered(study), request, higher)


def _board(
    data: Study | streaming.Stream,
    named: Sequence[str],
    silent: list[str],
    request: Request,
    higher: bool | None,
) -> Board:
    if not (systems := [name for name in named if name not in silent]):
        raise nothing_to_score(silent, data.audit, data.first_garbled)
    if len(systems) < 2:
        raise InputError(
            f"Only {show_some(systems)} has a score, and a leaderboard needs two systems; add "
            "logs, repeat --pred, or give --system or --per-file."
        )
    compared = partial(
        data.compare, request.metric[0], systems, against=request.against, higher_is_better=higher
    )
    audit = [*data.audit, *(Entry("note", name, 0, NO_SCORE) for name in silent)]
    whole = compared() if request.cluster else _counting_items(compared())
    return Board(whole, {column: compared(by=column) for column in request.by}, audit)


def _counting_items(comparison: Comparison) -> Comparison:
    """The library counts rows, which repeat to pair the runs. Its clusters are our items."""

    def kept(notes: list[Note]) -> list[Note]:
        return [note for note in remarks(notes) if note.code != "clusters"]

    scores = dict(comparison.scores)
    for name, score in comparison.scores.items():
        for note in (note for note in score.notes if note.code == "clusters"):
            scores[name] = replace(score, n=note.counts["clusters"], notes=kept(score.notes))
    if not any(note.code == "clusters" for note in comparison.notes):
        return comparison
    return replace(comparison, scores=BySystem(scores), notes=kept(comparison.notes))
