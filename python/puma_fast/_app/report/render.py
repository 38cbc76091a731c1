"""A report's blocks as HTML and Markdown. Blocks hold plain text, escaped only on output."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from puma_fast._results.markup import Table, html_text, markdown_text


@dataclass(frozen=True)
class Heading:
    text: str
    level: int


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: str = "plain"


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]
    style: str = "plain"


@dataclass(frozen=True)
class Captioned:
    caption: str
    table: Table
    name: str = ""
    """The end of its LaTeX label. It never holds users' text. Without one, LaTeX leaves it out."""
    shows: Sequence[str] = ()
    """The measures that the checklist finds here."""
    number: int = 0
    """0 if it has none."""


@dataclass(frozen=True)
class Picture:
    name: str
    """The file name, without its ending. It never holds users' text."""
    caption: str
    svg: bytes
    pdf: bytes
    shows: Sequence[str] = ()
    number: int = 0


Block = Heading | Paragraph | Bullets | Captioned | Picture

_WORDS: dict[type, str] = {Captioned: "Table", Picture: "Figure"}
# Nothing but the page's own style and pictures may load, whatever the data holds.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def referred_to(blocks: Sequence[Block]) -> str:
    """The numbered ones among them, as in "Tables 2 to 4, Figure 1"."""
    parts = []
    for kind, word in _WORDS.items():
        numbers = [
            b.number for b in blocks if isinstance(b, Captioned | Picture) and type(b) is kind
        ]
        if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
            parts.append(f"{word}s {numbers[0]} to {numbers[-1]}")
        elif len(numbers) > 1:
            parts.append(f"{word}s {', '.join(map(str, numbers[:-1]))} and {numbers[-1]}")
        elif numbers:
            parts.append(f"{word} {numbers[0]}")
    return ", ".join(parts)


def _title(block: Captioned | Picture) -> str:
    return f"{_WORDS[type(block)]} {block.number}." if block.number else ""


def to_html(title: str, blocks: Sequence[Block]) -> str:
    style = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    headings = [(k, block) for k, block in enumerate(blocks) if isinstance(block, Heading)]
    links = (f'<a href="#part-{k}">{html_text(h.text)}</a>' for k, h in headings if h.level == 2)
    body = "\n".join(_html(block, k) for k, block in enumerate(blocks))
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{html_text(title)}</title>
<style>
{style}</style>
</head>
<body>
<h1>{html_text(title)}</h1>
<nav>{" ".join(links)}</nav>
<main>
{body}
</main>
</body>
</html>
"""


def _html(block: Block, place: int) -> str:
    if isinstance(block, Heading):
        return f'<h{block.level} id="part-{place}">{html_text(block.text)}</h{block.level}>'
    if isinstance(block, Paragraph):
        return f'<p class="{block.style}">{html_text(block.text)}</p>'
    if isinstance(block, Bullets):
        lines = "".join(f"<li>{html_text(line)}</li>\n" for line in block.lines)
        return f'<ul class="{block.style}">\n{lines}</ul>'
    text = html_text(block.caption)
    caption = f'<figcaption><span class="number">{_title(block)}</span> {text}</figcaption>'
    if isinstance(block, Captioned):
        return f'<figure>{caption}<div tabindex="0">{block.table.to_html()}</div></figure>'
    source = "data:image/svg+xml;base64," + base64.b64encode(block.svg).decode()
    return f'<figure class="picture"><img alt="{text}" src="{source}">{caption}</figure>'


def to_markdown(title: str, blocks: Sequence[Block], level: int = 1) -> str:
    return "\n\n".join(map(_markdown, [Heading(title, level), *blocks])) + "\n"


def _markdown(block: Block) -> str:
    if isinstance(block, Heading):
        return f"{'#' * block.level} {markdown_text(block.text)}"
    if isinstance(block, Paragraph):
        return _line(block.text)
    if isinstance(block, Bullets):
        return "\n".join(f"- {_line(line)}" for line in block.lines)
    text = _line(block.caption)
    caption = f"**{_title(block)}** {text}" if block.number else text
    if isinstance(block, Captioned):
        return f"{caption}\n\n{block.table.to_markdown()}"
    return f"![{text}](figures/{block.name}.svg)\n\n{caption}"


def _line(text: str) -> str:
    """A line may start with a system's name, which must not open a list: "- x", "1. x"."""
    text = markdown_text(text.lstrip())
    rest = text.lstrip("0123456789")
    digits = text[: len(text) - len(rest)]
    markers = (". ", ") ") if digits else ("- ", "+ ")
    return f"{digits}\\{rest}" if rest.startswith(markers) else text
