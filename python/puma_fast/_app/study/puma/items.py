"""Which rows are of one item, where PUMA gave each prediction a random id.

A *pass* is one run of one system on one kind of input. Its rows are in the order of the sample,
which the seed and the sample size pick.
"""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from puma_fast._app.study.puma.database import ANSWER, KEYS
from puma_fast._app.study.study import Entry
from puma_fast._messages import counted

_PASS = ["run_id", "system", "perturbation"]

Prompt = tuple[str, str]
"""A strategy and the hash of what it asked."""


@dataclass
class _Pass:
    places: list[int]
    ids: list[str]
    labels: tuple[str | None, ...]
    seed: object
    prompts: list[Prompt | None]
    """None where it does not name an item: for a perturbed input, or if several rows share it."""
    random: bool
    """Whether its ids are its own. Short random ones may meet another by chance."""


def with_items(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[Entry]]:
    """With one `instance_id` for each item, and a `run` for each time that it was asked."""
    samples: dict[object, list[_Pass]] = {}
    for one in _passes(rows):
        samples.setdefault((one.seed, one.labels), []).append(one)
    ids, by_position, by_prompt = rows["instance_id"].to_list(), 0, 0
    known: dict[Prompt, tuple[str, str | None]] = {}
    for passes in samples.values():
        first = min(passes, key=lambda one: one.random)
        same = _asked_before(passes, known) if first.random else {}
        items = [same.get(position, own) for position, own in enumerate(first.ids)]
        by_prompt += len(same)
        for one in passes:
            if one.random or one is first:
                by_position += len(items) * (one is not first)
                for position, (place, item) in enumerate(zip(one.places, items, strict=True)):
                    ids[place] = item
                    if (prompt := one.prompts[position]) is not None:
                        known.setdefault(prompt, (item, one.labels[position]))
    rows = rows.with_columns(instance_id=pl.Series(ids, dtype=pl.String))
    apart = sum(all(one.random for one in passes) for passes in samples.values())
    return _with_runs(rows), _notes(by_position, by_prompt, apart)


def _passes(rows: pl.DataFrame) -> list[_Pass]:
    rows = rows.with_row_index("place").with_columns(
        own=pl.struct(_PASS).n_unique().over("instance_id") == 1,
        telling=pl.col("perturbation").is_null()
        & pl.col("prompt_hash").is_not_null()
        & (pl.len().over(*_PASS, "prompt_hash") == 1),
    )
    if "pred_id" in rows:
        rows = rows.sort("pred_id", maintain_order=True)
    return [
        _Pass(
            part["place"].to_list(),
            part["instance_id"].to_list(),
            tuple(part["gold_label"]),
            part["seed"][0],
            [
                (strategy, prompt) if telling else None
                for strategy, prompt, telling in part["strategy", "prompt_hash", "telling"].rows()
            ],
            2 * part["own"].sum() > len(part),
        )
        for part in rows.partition_by(_PASS)
    ]


def _asked_before(
    passes: list[_Pass], known: dict[Prompt, tuple[str, str | None]]
) -> dict[int, str]:
    """By position, the items that another sample has too, as their prompts show.

    Empty if the prompts contradict the true labels, or each other.
    """
    found = {
        (position, *known[prompt])
        for one in passes
        for position, prompt in enumerate(one.prompts)
        if prompt in known
    }
    same = {position: item for position, item, _ in found}
    agree = all(label == passes[0].labels[position] for position, _, label in found)
    return same if agree and len(set(same.values())) == len(found) else {}


def _with_runs(rows: pl.DataFrame) -> pl.DataFrame:
    """One run can ask the same question again. Rows that are equal stay duplicates."""
    first = pl.col("place").min().over(*KEYS, *ANSWER)
    repeat = pl.col("first").rank("dense").over(KEYS)
    run = pl.when(repeat > 1).then(pl.format("{} ({})", "run_id", repeat)).otherwise("run_id")
    rows = rows.with_row_index("place").with_columns(first=first)
    return rows.with_columns(run=run).drop("place", "first")


def _notes(by_position: int, by_prompt: int, apart: int) -> list[Entry]:
    texts = []
    if by_position:
        texts.append(
            "The ids are random, so items were paired by their position among runs of one seed, "
            "where the true labels come in the same order."
        )
    if by_prompt:
        texts.append(f"Equal prompts showed {counted(by_prompt, 'item')} of a sample in another.")
    if apart > 1 and not by_prompt:
        texts.append(
            f"The runs form {apart:,} samples that differ in their seed or their true labels, and "
            "no id shows an item in two of them. They were left unpaired, and all their items "
            "count as different."
        )
    return [Entry("note", None, 0, text) for text in texts]
