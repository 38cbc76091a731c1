"""A report's sections, in order: the results, and then what vouches for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from puma_fast._app.report import checklist, leaderboard, pairs, prose, tables
from puma_fast._app.report.cautions import kind
from puma_fast._app.report.chapter import Chapter
from puma_fast._app.report.figures import Figures
from puma_fast._app.report.numbers import interval
from puma_fast._app.report.prose import level, listed
from puma_fast._app.report.render import (
    Block,
    Bullets,
    Captioned,
    Heading,
    Paragraph,
    Picture,
    referred_to,
)
from puma_fast._messages import counted
from puma_fast._results.markup import Table

Section = tuple[str, str, Iterable[Block]]
"""The heading, the opening sentence without its full stop, and the content."""


class _Writer:
    """Collects the blocks, and numbers the tables and figures as they come."""

    def __init__(self, chapters: Sequence[Chapter], several: bool) -> None:
        self.chapters, self.several = chapters, several
        self.blocks: list[Block] = []
        self.by_chapter: list[list[Block]] = [[] for _ in chapters]
        self.counts: Counter[type] = Counter()

    def add(self, section: Section, level: int = 2, place: int | None = None) -> None:
        """`place` is that of the study that it is about. A section with no content is left out."""
        heading, opening, content = section
        if not (blocks := [self._numbered(block, place) for block in content]):
            return
        self.blocks.append(Heading(heading, level))
        if opening:
            where = referred_to(blocks)
            self.blocks.append(Paragraph(f"{opening} ({where})." if where else f"{opening}."))
        self.blocks += blocks
        if place is not None:
            self.by_chapter[place] += blocks

    def add_for_each(
        self, heading: str, opening: str, section: Callable[[Chapter], Section]
    ) -> None:
        """One section, or for several studies one with a part for each."""
        start = len(self.blocks)
        for place, chapter in enumerate(self.chapters):
            _, own, content = section(chapter)
            name = f"{heading}: {chapter.analysis.name}" if self.several else heading
            self.add((name, own, content), 2 + self.several, place)
        if self.several and len(self.blocks) > start:
            self.blocks[start:start] = [Heading(heading, 2), Paragraph(opening)]

    def _numbered(self, block: Block, place: int | None) -> Block:
        if not isinstance(block, Captioned | Picture):
            return block
        self.counts[type(block)] += 1
        block = replace(block, number=self.counts[type(block)])
        if place is None or not self.several:
            return block
        # One that is pasted elsewhere must still say which study it is of.
        caption = f"{self.chapters[place].analysis.name}: {block.caption}"
        return replace(block, caption=caption, name=f"{place + 1}-{block.name}")


def blocks_of(
    chapters: Sequence[Chapter], failed: Sequence[str], step: Callable[[float], None]
) -> list[Block]:
    """`failed` says which studies could not be scored. `step` is told the share that is done."""
    writer = _Writer(chapters, several=len(chapters) + len(failed) > 1)
    if failed:
        writer.blocks.append(Bullets(failed, "warnings"))
    if len(chapters) > 1:
        opening = f"This report covers {len(chapters):,} studies, each scored by itself"
        writer.add(("Summary", opening, [_overview(chapters)]))
    for place, chapter in enumerate(chapters):
        if writer.several:
            writer.blocks.append(Heading(chapter.heading, 2))
        sections = [*_results(chapter), _warnings(chapter, chapters)]
        for done, section in enumerate(sections, 1):
            writer.add(section, 2 + writer.several, place)
            step((place + done / len(sections)) / len(chapters))
    opening = "This section accounts for every row that was changed, charged or left out."
    writer.add_for_each("Data audit", opening, _audit)
    writer.add(_methods(chapters))
    opening = "The appendix holds the long tables of each study."
    writer.add_for_each("Appendix", opening, _appendix)
    written = [
        checklist.Written(chapter.analysis, chapter.omissions, own)
        for chapter, own in zip(chapters, writer.by_chapter, strict=True)
    ]
    opening = "This is an index of the measures that an evaluation is expected to give"
    writer.add(("Checklist", opening, [checklist.table(written)]))
    return writer.blocks


def _overview(chapters: Sequence[Chapter]) -> Captioned:
    rows = []
    for analysis, loaded in ((chapter.analysis, chapter.loaded) for chapter in chapters):
        verdicts = (
            _yes_or_no(
                [prose.lead(d, analysis, loaded) > 0 for d in prose.of_the_best(analysis, own)]
            )
            for own in (analysis.comparisons, analysis.against_baseline)
        )
        score = interval(prose.top_scores(analysis)[analysis.best])
        rows.append(
            [
                str(analysis.name),
                analysis.best,
                analysis.title(),
                score,
                f"{analysis.items:,}",
                *verdicts,
            ]
        )
    header = ["Study", "Best system", "Metric", "Score", "Items", "Clear lead", "Beats baseline"]
    caption = (
        f"The best score of each study, with its {level(chapters[0].loaded)} interval. A lead "
        "is clear if it is significant against every system that it was tested against."
    )
    return Captioned(caption, Table(header, rows, 3), "summary")


def _yes_or_no(tests: list[bool]) -> str:
    return "-" if not tests else "yes" if all(tests) else "no"


def _lazily(*parts: Iterable[Block]) -> Iterator[Block]:
    """Figures are drawn as the section is written, which the progress bar follows."""
    for part in parts:
        yield from part


def _results(chapter: Chapter) -> Iterator[Section]:
    analysis, loaded = chapter.analysis, chapter.loaded
    figures, name, board = Figures(analysis, loaded), analysis.title(), analysis.board
    pointer = " Mind the warnings below." if chapter.warnings else ""
    yield "Finding", "", [Paragraph(chapter.finding + pointer, "finding")]
    if board:
        summary = Paragraph(leaderboard.summary(loaded, board))
        top: list[Block] = [
            summary,
            leaderboard.table(analysis, loaded, board),
            figures.leaderboard(board),
        ]
        yield (
            "Leaderboard",
            f"The {len(analysis.scores):,} systems are ranked here by {name}",
            top,
        )
    if analysis.strategies:
        model, strategy = loaded.request.system
        verdicts = Paragraph(" ".join(prose.strategies(analysis, loaded)))
        yield (
            f"Effect of the {strategy}",
            f"This section shows what the {strategy} does to the {name} of each {model}",
            _lazily([verdicts], pairs.strategies(analysis, loaded), figures.strategies()),
        )
    opening = "This section gives the scores, and how far each could move on other items"
    if analysis.baselines:
        opening += ", beside a trivial baseline that always gives the same answer"
    yield "Scores", opening, _lazily(tables.scores(analysis, loaded), figures.scores())
    normality = [Paragraph(text)] if (text := prose.normality(analysis, loaded)) else []
    ranked = [Paragraph(text)] if (text := prose.wilcoxon(analysis, loaded)) else []
    opening = _pairs_in_words(chapter)
    if board:
        opening = "This section sums up the classical tests, whose tables are in the appendix"
    tested = () if board else _pair_tables(chapter)
    yield (
        "Comparisons",
        opening,
        _lazily(ranked, tested, figures.differences(), normality, figures.qq()),
    )
    yield _breakdowns(chapter, figures)
    measured = [*tables.operations(analysis, loaded), *tables.emissions(analysis)]
    shown = {key for table in measured for key in table.shows}
    topics = {
        "spr": "how often the systems gave a usable answer",
        "latency_ms_p50": "how long the calls took",
        "co2eq_kg": "how much carbon and energy they cost",
    }
    about = listed([text for key, text in topics.items() if key in shown] or [""])
    content = _lazily(measured, figures.operations())
    yield "Reliability and cost", f"This section shows {about}", content


def _pair_tables(chapter: Chapter) -> Iterator[Captioned]:
    for table in (pairs.differences, pairs.wilcoxon, pairs.cohens_d):
        yield from table(chapter.analysis, chapter.loaded)


def _pairs_in_words(chapter: Chapter) -> str:
    compared, name = chapter.analysis.comparisons, chapter.analysis.title()
    clear = sum(prose.is_significant(difference, chapter.loaded) for difference in compared)
    opening = "This section compares the systems on the same items"
    if len(compared) == 1:
        return f"{opening}, and finds {'a' if clear else 'no'} clear difference in {name}"
    share = f"{clear or 'none'} of the {len(compared)} pairs"
    return f"{opening}, and finds a clear difference in {name} for {share}"


def _breakdowns(chapter: Chapter, figures: Figures) -> Section:
    analysis, loaded = chapter.analysis, chapter.loaded
    long = () if analysis.board else _long_tables(chapter)
    content = [*tables.groups(analysis, loaded), *long, *tables.perturbations(analysis, loaded)]
    ways = [f"by {column}" for column in loaded.request.by]
    ways += ["by class"] * bool(analysis.classes)
    ways += ["by the true value"] * (analysis.task == "estimation")
    ways += ["by run"] * bool(analysis.runs and not analysis.board)
    ways += ["on perturbed inputs"] * bool(analysis.perturbations)
    opening = f"This section shows where the systems do well or badly: {listed(ways or [''])}"
    return "Breakdowns", opening, _lazily(content, figures.breakdowns())


def _long_tables(chapter: Chapter) -> Iterator[Captioned]:
    """Those with several rows for each system."""
    yield from tables.classes(chapter.analysis, chapter.loaded)
    yield from tables.runs(chapter.analysis, chapter.loaded)


def _warnings(chapter: Chapter, chapters: Sequence[Chapter]) -> Section:
    """One that several studies share is given under the first of them."""
    lines = []
    for warning in chapter.warnings:
        first, *others = (one for one in chapters if kind(warning) in map(kind, one.warnings))
        if first is chapter:
            names = [str(one.analysis.name) for one in others]
            lines.append(f"{warning} (Likewise in {listed(names)}.)" if others else warning)
    opening = "These points could mislead a reader of the results above"
    opening = (
        "One point could mislead a reader of the results above" if len(lines) == 1 else opening
    )
    return "Warnings", opening, [Bullets(lines, "warnings")] if lines else []


def _audit(chapter: Chapter) -> Section:
    analysis, answers = chapter.analysis, chapter.loaded.study.answers.values()
    rows = counted(sum(int((~own["absent"]).sum()) for own in answers), "answer")
    size = f"{rows} to {counted(analysis.items, 'item')}"
    if not (lines := prose.audit(analysis)):
        return "", "", [Paragraph(f"The study has {size}. Every row was used as it stands.")]
    opening = f"The study has {size}, and this is how they were read"
    return "", opening, [*tables.audit(analysis, chapter.loaded), Bullets(lines)]


def _methods(chapters: Sequence[Chapter]) -> Section:
    """What all studies share is said once."""
    first, *others = chapters
    shared = [line for line in first.methods if all(line in one.methods for one in others)]
    texts = [" ".join(shared)]
    for chapter in chapters:
        if own := [line for line in chapter.methods if line not in shared]:
            texts.append(f"{chapter.analysis.name}: {' '.join(own)}")
    opening = "This section says how the numbers were made"
    opening += ": first for all studies, and then for each" if others else ""
    return "Methods", opening, [Paragraph(text, "methods") for text in texts]


def _appendix(chapter: Chapter) -> Section:
    analysis = chapter.analysis
    long = [*_pair_tables(chapter), *_long_tables(chapter)] if analysis.board else []
    opening = "These tables give the detail that would crowd the results"
    return "", opening, [*long, *tables.valid_only(analysis, chapter.loaded)]
