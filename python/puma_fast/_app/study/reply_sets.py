"""The set of labels that a reply gives, where the truth is multilabel."""

from __future__ import annotations

import re
from typing import Any

from puma_fast._app.study.evidence import ANSWER_NAMES, LONGEST, fields
from puma_fast._app.study.labels import Classes, folded
from puma_fast._app.study.lists import list_in
from puma_fast._app.study.reply_values import bare

SET_NAMES = (*ANSWER_NAMES, "answers", "labels", "predictions", "classes", "categories", "tags")


def in_json(value: Any, classes: Classes) -> list[Any] | None:
    """A list of labels, or one by itself. Without classes, the labels are whole numbers."""
    labels = value if isinstance(value, list) else [value]
    kinds = (str, int, float) if classes.names else (int,)
    return labels if all(type(label) in kinds for label in labels) else None


def in_prose(text: str, classes: Classes, key: str | None, hint: str | None) -> list[Any] | None:
    """What a line such as "Labels: ui, db" states, or else what the whole reply lists."""
    names = {folded(name) for name in ([key] if key else [*SET_NAMES, hint]) if name}
    stated = {value.strip() for name, value in fields(text) if name.split()[-1] in names}
    if len(stated) > 1 or (key and not stated):
        return None
    value = next(iter(stated), text)
    if (listed := list_in(value)) is not None:
        return in_json(listed, classes)
    labels = [bare(part) for part in re.split(r"[,;|\n]", value[:LONGEST]) if bare(part)]
    if not labels or len(value) >= LONGEST:
        return None
    if not classes.names:
        return [int(label) for label in labels] if all(map(str.isdecimal, labels)) else None
    # A stated label may be wrong. Words that merely stand in a row must all be classes.
    known = (classes.find(label) or (stated and " " not in label) for label in labels)
    return labels if all(known) else None
