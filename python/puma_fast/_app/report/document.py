"""A report: its studies, and its files."""

from __future__ import annotations

import hashlib
import json
import os
import re
import warnings
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from puma_fast._app.report import plan, render, subsets
from puma_fast._app.report.analysis import analyse
from puma_fast._app.report.chapter import Chapter
from puma_fast._app.report.latex import to_latex
from puma_fast._app.report.render import Block, Picture
from puma_fast._app.report.write import check_targets, write_files
from puma_fast._app.request import Request
from puma_fast._app.study.layouts import to_report
from puma_fast._app.study.loaded import Faults, Loaded
from puma_fast._app.study.unanswered import check_some_answer, without_unanswered
from puma_fast._app.vocabulary import wording
from puma_fast._base import VERSION, cached_property
from puma_fast._messages import speaking
from puma_fast._progress import progress_bar
from puma_fast._results.markup import html_text, terminal_text
from puma_fast._types import PathLike
from puma_fast.io._files import File

FORMAT_VERSION = 1
_TEXTS = ("report.html", "report.md", "tables.tex", "report.json")
# What a study is does not change with these.
_NOT_THE_DESIGN = ("seed", "resamples", "confidence", "exact", "frame", "evals")


class Report:
    """What `report` returns."""

    def __init__(self, request: Request, out: PathLike | None = None) -> None:
        """`out` is the folder that it will be written to, which is checked before the work."""
        self._faults = faults = Faults()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The readers' warnings are in the audit.
            given = to_report(request, plan.scored_kinds(request), faults)
        plan.check_scores(given[0])
        check_some_answer([one.study for one in given])
        studies = [
            subsets.by_task(replace(one, study=without_unanswered(one.study))) for one in given
        ]
        self._request, self._files, self._wording = request, studies[0].files, wording()
        for loaded in studies:
            with faults.of(loaded.name):
                plan.check(loaded)
        if out is not None:
            check_targets(Path(os.path.expanduser(out)), _TEXTS, self._inputs)
        paths = [file.name for file in self._files]
        names = [os.path.basename(path) for path in paths]
        shown = names if len(set(names)) == len(names) else paths
        self._hashes = {name: _sha256(file) for name, file in zip(shown, self._files, strict=True)}
        self._subject = shown[0]
        if request.files and os.path.isdir(request.files[0]):
            self._subject = os.path.basename(os.path.abspath(request.files[0]))
        self._title = f"Evaluation of {self._subject}{' and others' * (len(request.files) > 1)}"
        self._chapters = []
        for whole, loaded in zip(given, studies, strict=True):
            silent = [name for name in whole.study.answers if name not in loaded.study.answers]
            if loaded.name not in faults.reasons:
                with faults.of(loaded.name):
                    self._chapters.append(self._chapter(loaded, silent))
        faults.check_some_left(self._chapters)

    def _chapter(self, loaded: Loaded, silent: list[str]) -> Chapter:
        # The library's warnings are also in its results' notes, which the report shows.
        with progress_bar("Scoring", None) as bar, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            analysis = analyse(loaded, bar or (lambda done: None))
        return Chapter.of(loaded, analysis, silent, self._hashes)

    @property
    def _inputs(self) -> list[Path]:
        return [Path(file.name) for file in self._files]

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
            "studies": [chapter.to_dict() for chapter in self._chapters],
            "failed_studies": [
                {"name": name, "reason": reason} for name, reason in self._faults.reasons.items()
            ],
        }

    def __str__(self) -> str:
        texts = (chapter.to_text() for chapter in self._chapters)
        return "\n\n".join([*texts, *map(terminal_text, self._faults.sentences())])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        # In a frame, so that the page's style stays out of the notebook.
        page = html_text(render.to_html(self._title, self._blocks).replace("\n", " "))
        return f'<iframe srcdoc="{page}" style="width:100%;height:40rem;border:0"></iframe>'

    @cached_property
    def _blocks(self) -> list[Block]:
        from puma_fast._app.report.sections import blocks_of

        with progress_bar("Drawing", None) as bar, warnings.catch_warnings():
            # matplotlib warns of each letter that its font lacks. The browser has other fonts.
            warnings.simplefilter("ignore")
            return blocks_of(self._chapters, self._faults.sentences(), bar or (lambda done: None))

    def _label(self) -> str:
        """What tells this report's LaTeX labels from another's.

        It rests on the flags, the systems and the items but not on the answers, so that references
        to a table survive another run of the same study.
        """
        names = (f.name for f in fields(self._request) if f.name not in _NOT_THE_DESIGN)
        design: list[Any] = [getattr(self._request, name) for name in names]
        for study in (chapter.loaded.study for chapter in self._chapters):
            items = study.items
            design += [sorted(study.answers), len(items)]
            design += [
                items[name].head(1000).to_list() for name in ("id", "truth") if name in items
            ]
        words = re.findall("[a-z0-9]+", Path(self._subject).stem.lower())
        return "-".join([*words[:3], hashlib.sha256(ascii(design).encode()).hexdigest()[:6]])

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
        texts = (
            render.to_html(self._title, self._blocks),
            render.to_markdown(self._title, self._blocks),
            to_latex(self._blocks, self._label()),
            json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n",
        )
        content = {
            name: text.encode("utf-8", "backslashreplace")
            for name, text in zip(_TEXTS, texts, strict=True)
        }
        for picture in (block for block in self._blocks if isinstance(block, Picture)):
            content[f"figures/{picture.name}.svg"] = picture.svg
            content[f"figures/{picture.name}.pdf"] = picture.pdf
        with speaking(self._wording):
            write_files(Path(os.path.expanduser(folder)), content, self._inputs)


def _sha256(file: File) -> str:
    digest = hashlib.sha256()
    with file.open() as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
