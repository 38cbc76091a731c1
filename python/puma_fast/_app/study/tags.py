"""Markup that a text metric would count as matching words."""

from __future__ import annotations

from collections.abc import Iterable

import polars as pl

from puma_fast._app.study.study import Entry
from puma_fast._messages import counted, show_some

# Tags, and the special tokens of language models.
_MARKUP = r"<[/|]?[A-Za-z][^<>\n]{0,60}>|\[(?:CLS|SEP|PAD|UNK|MASK)\]"


def shared_markup(frames: Iterable[pl.DataFrame]) -> list[Entry]:
    """An entry if any prediction has a tag that its reference has too."""
    shared = pl.concat(
        _tags(rows["truth"]).list.set_intersection(_tags(rows["pred"])) for rows in frames
    )
    if not len(shared := shared.filter(shared.list.len() > 0)):
        return []
    tags = show_some(shared.explode().unique().sort().to_list(), 3)
    text = (
        f"The reference and the prediction share markup in {counted(len(shared), 'row')}: {tags}. "
        "It counts as matching text, and can double BLEU; remove it unless it is to be scored."
    )
    return [Entry("markup", None, len(shared), text)]


def _tags(texts: pl.Series) -> pl.Series:
    if isinstance(texts.dtype, pl.List):
        texts = texts.cast(pl.List(pl.String)).list.join("\n")
    return texts.cast(pl.String).fill_null("").str.extract_all(_MARKUP)
