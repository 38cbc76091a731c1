"""A report: its parts in order, and its files."""

from __future__ import annotations

import hashlib
import json
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from puma_fast._app.report import leaderboard, prose, render, subsets, tables
from puma_fast._app.report.analysis import Analysis, analyse, scored_kinds
from puma_fast._app.report.render import Block, Bullets, Captioned, Heading, Paragraph, Picture
from puma_fast._app.report.write import write_files
from puma_fast._app.request import Request
from puma_fast._app.study.layouts import to_report
from puma_fast._app.study.loaded import Faults, Loaded
from puma_fast._app.study.unanswered import check_some_answer, unanswered, without_unanswered
from puma_fast._app.vocabulary import how_to_set, wording
from puma_fast._base import VERSION, cached_property
from puma_fast._messages import InputError, show_some, speaking
from puma_fast._progress import progress_bar
from puma_fast._results.markup import html_text, terminal_text
from puma_fast._types import PathLike
from puma_fast.io._files import File

FORMAT_VERSION = 1
_SECTIONS = 10


@dataclass(frozen=True)
class Chapter:
    loaded: Loaded
    analysis: Analysis
    finding: str
    warnings: list[str]
    methods: str

    @property
    def heading(self) -> str:
        return f"{self.analysis.name} ({self.analysis.task})"


class Report:
    """What `report` returns."""

    def __init__(self, request: Request) -> None:
        self._faults = faults = Faults()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The readers' warnings are in the audit.
            studies = to_report(request, scored_kinds(request), faults)
        _check_scores(studies[0])
        check_some_answer([one.study for one in studies])
        studies = [
            subsets.by_task(replace(one, study=without_unanswered(one.study))) for one in studies
        ]
        self._request, self._files = request, studies[0].files
        self._wording = wording()
        paths = [file.name for file in self._files]
        names = [os.path.basename(path) for path in paths]
        shown = names if len(set(names)) == len(names) else paths
        self._hashes = {name: _sha256(file) for name, file in zip(shown, self._files, strict=True)}
        self._title = f"Evaluation of {shown[0]}"
        if request.files and os.path.isdir(request.files[0]):
            self._title = f"Evaluation of {Path(os.path.abspath(request.files[0])).name}"
        if len(request.files) > 1:
            self._title += " and others"
        self._chapters = []
        for loaded in studies:
            with faults.of(loaded.name):
                self._chapters.append(self._chapter(loaded))
        faults.check_some_left(self._chapters)

    def _chapter(self, loaded: Loaded) -> Chapter:
        # The library's warnings are also in its results' notes, which the report shows.
        with progress_bar("Scoring", None) as bar, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            analysis = analyse(loaded, bar or (lambda done: None))
        finding, cautions = prose.finding(analysis, loaded), prose.cautions(analysis, loaded)
        methods = prose.methods(analysis, loaded, self._hashes)
        return Chapter(loaded, analysis, finding, cautions, methods)

    def to_dict(self) -> dict[str, Any]:
        """Give the report's numbers and sentences in plain types.

        Returns
        -------
        dict
            The content of `report.json`.

        Examples
        --------
        >>> study = {"truth": [1, 2, 3, 5], "guess": [1, 2, 3, 8]}
        >>> report = pf.report(study, task="estimation", truth="truth", pred="guess", resamples=99)
        >>> report.to_dict()["seed"]
        0
        """
        return {
            "format_version": FORMAT_VERSION,
            "version": VERSION,
            "seed": self._request.seed,
            "inputs": [{"name": name, "sha256": digest} for name, digest in self._hashes.items()],
            "studies": [
                {
                    "finding": c.finding,
                    **c.analysis.to_dict(),
                    "warnings": c.warnings,
                    "methods": c.methods,
                }
                for c in self._chapters
            ],
            "failed_studies": [
                {"name": name, "reason": reason} for name, reason in self._faults.reasons.items()
            ],
        }

    def __str__(self) -> str:
        parts = []
        for chapter in self._chapters:
            if chapter.analysis.name is not None:
                parts.append(f"== {terminal_text(chapter.heading)} ==")
            parts.append(terminal_text(chapter.finding))
            if board := chapter.analysis.board:
                parts.append(terminal_text(leaderboard.summary(chapter.loaded, board)))
                first = leaderboard.table(chapter.analysis, chapter.loaded, board)
                parts += [first.table.to_text(), terminal_text(first.caption)]
            else:
                parts.append(tables.headline(chapter.analysis, chapter.loaded).table.to_text())
            lines = [f"Audit: {entry}" for entry in prose.audit(chapter.analysis)]
            lines += [f"Warning: {warning}" for warning in chapter.warnings]
            parts.append("\n".join(map(terminal_text, lines)))
        parts += map(terminal_text, self._faults.sentences())
        return "\n\n".join(filter(None, parts))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        # In a frame, so that the page's style stays out of the notebook.
        page = html_text(render.to_html(self._title, self._blocks).replace("\n", " "))
        return f'<iframe srcdoc="{page}" style="width:100%;height:40rem;border:0"></iframe>'

    @cached_property
    def _blocks(self) -> list[Block]:
        blocks: list[Block] = []
        if failed := self._faults.sentences():
            blocks.append(Bullets(failed, "warnings"))
        several = len(self._chapters) + len(failed) > 1
        with progress_bar("Drawing", None) as bar, warnings.catch_warnings():
            # matplotlib warns of each letter that its font lacks. The browser has other fonts.
            warnings.simplefilter("ignore")
            for place, chapter in enumerate(self._chapters):
                if several:
                    blocks.append(Heading(chapter.heading, 2))
                sections = _sections(chapter, f"{place + 1}-" if several else "")
                for done, (heading, content) in enumerate(sections, 1):
                    if content:
                        blocks.append(Heading(heading, 3 if several else 2))
                        blocks += [_named(chapter, b) for b in content] if several else content
                    if bar:
                        bar((place + done / _SECTIONS) / len(self._chapters))
        return blocks

    def write(self, folder: PathLike) -> None:
        """Write the report as HTML, Markdown, LaTeX tables, JSON and figures.

        Parameters
        ----------
        folder
            Where `report.html`, `report.md`, `tables.tex`, `report.json` and `figures/` go. It is
            made if need be.

        Examples
        --------
        >>> pf.report({"passed": [1, 1, 0, 1]}, pred="passed", resamples=99).write("report")
        """
        texts = {
            "report.html": render.to_html(self._title, self._blocks),
            "report.md": render.to_markdown(self._title, self._blocks),
            "tables.tex": render.to_latex(self._blocks),
            "report.json": json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n",
        }
        content = {name: text.encode("utf-8", "backslashreplace") for name, text in texts.items()}
        for picture in (block for block in self._blocks if isinstance(block, Picture)):
            content[f"figures/{picture.name}.svg"] = picture.svg
            content[f"figures/{picture.name}.pdf"] = picture.pdf
        inputs = [Path(file.name) for file in self._files]
        with speaking(self._wording):
            write_files(Path(os.path.expanduser(folder)), content, inputs)


def _check_scores(loaded: Loaded) -> None:
    """Predictions with no truth are taken for scores, which may not be what was meant."""
    study, request = loaded.study, loaded.request
    if request.pred and not request.task and len(unanswered(study)) == len(study.answers):
        raise InputError(
            f"No cell of {show_some(request.pred)} is a score. If those are predictions, give "
            f"{how_to_set('truth')} and {how_to_set('task')}."
        )


def _named(chapter: Chapter, block: Block) -> Block:
    """A table that is pasted elsewhere must still say which study it is of."""
    if isinstance(block, Captioned):
        return Captioned(f"{chapter.analysis.name}: {block.caption}", block.table)
    return block


def _sections(chapter: Chapter, prefix: str) -> Iterator[tuple[str, list[Block]]]:
    from puma_fast._app.report.figures import Figures

    analysis, loaded = chapter.analysis, chapter.loaded
    figures = Figures(analysis, loaded, prefix)
    audit = prose.audit(analysis) or ["Every row was used as it stands."]
    yield "Finding", [Paragraph(chapter.finding, "finding")]
    top: list[Block] = []
    pairs, classes = [*tables.comparisons(analysis, loaded)], [*tables.classes(analysis, loaded)]
    appendix: list[Block] = []
    if board := analysis.board:
        top += [Paragraph(leaderboard.summary(loaded, board))]
        top += [leaderboard.table(analysis, loaded, board), figures.leaderboard(board)]
        appendix, pairs, classes = [*pairs, *classes], [], []
    yield "Leaderboard", top
    yield "Data audit", [tables.audit(analysis, loaded), Bullets(audit)]
    yield "Scores", [*tables.scores(analysis, loaded), *figures.scores()]
    yield "Comparisons", [*pairs, *figures.comparisons()]
    yield "Breakdowns", [*classes, *tables.breakdowns(analysis, loaded), *figures.breakdowns()]
    yield "Reliability and cost", [*tables.operations(analysis, loaded), *figures.operations()]
    yield "Warnings", [Bullets(chapter.warnings, "warnings")] if chapter.warnings else []
    yield "Methods", [Paragraph(chapter.methods, "methods")]
    yield "Appendix", appendix


def _sha256(file: File) -> str:
    digest = hashlib.sha256()
    with file.open() as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
