"""Which labels are the classes, and which of them is the positive one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from puma_fast._base import Ints
from puma_fast._inputs.labels import as_labels, check_same_kind
from puma_fast._messages import InputError, Note, argument, counted, keyword, show, show_some

# Under this many true rows, resampling understates a class's uncertainty (docs/coverage.md).
SMALL_CLASS = 20


def declared_classes(labels: Any, example: Any, name: str = "labels") -> list[Any]:
    """`labels=` as a list, in the caller's order. `example` is a label from y_true, or None."""
    column = as_labels(labels, name)
    classes = [column.label(code) for code in column.codes.tolist()]
    if len(set(classes)) < len(classes):
        repeated = next(label for label in classes if classes.count(label) > 1)
        raise InputError(
            f"{argument('labels')} lists {show(repeated)} twice; list each class once."
        )
    if example is not None:
        check_same_kind(example, "y_true", classes[0], name)
    return classes


def stray_note(text: str, strays: int, classes: Sequence[Any], answers: Iterable[Any]) -> Note:
    """On predictions outside the classes. It is a warning too if there are no others."""
    if set(classes).isdisjoint(answers):
        text = f"No prediction is among the classes {show_some(classes)}. {text}"
        return Note("none_in_classes", text, UserWarning, rows=strays)
    return Note("outside_classes", text, rows=strays)


def small_class_note(classes: Sequence[Any], support: Ints) -> Note | None:
    """`support` is each class's true rows."""
    small, rows = int((support < SMALL_CLASS).sum()), int(support.min())
    if not small:
        return None
    text = f"Class {show(classes[int(support.argmin())])} has only {counted(rows, 'true row')}."
    if small > 1:
        text += f" {small:,} classes have under {SMALL_CLASS} rows."
    return Note("small_class", text, rows=rows, classes=small)


def positive_class(pos_label: Any, known: Sequence[Any], remedy: str = "") -> Any:
    """The positive class, given the labels that are known to exist."""
    binary = set(known) <= {0, 1} or set(known) <= {-1, 1}
    if pos_label is None:
        if not binary:
            raise InputError(
                f"The labels are {show_some(known)}, so the positive one is not evident. "
                f"Pass {keyword('pos_label')} to score one class against the rest{remedy}."
            )
        pos_label = True if isinstance(known[0], bool) else 1
    pos_label = as_labels([pos_label], "pos_label")
    pos_label = pos_label.label(pos_label.codes[0])
    if pos_label not in known and len(known) > 1:
        raise InputError(
            f"{argument('pos_label')} is {show(pos_label)}; it must be one of {show_some(known)}."
        )
    check_same_kind(known[0], "y_true", pos_label, "pos_label")
    return pos_label
