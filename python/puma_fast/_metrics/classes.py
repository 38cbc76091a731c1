"""Which labels are the classes, and which of them is the positive one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from puma_fast._inputs.labels import as_labels, check_same_kind
from puma_fast._messages import InputError, argument, keyword, show, show_some

# Under this many true rows, resampling understates a class's uncertainty (docs/coverage.md).
SMALL_CLASS = 20


def declared_classes(labels: Any, example: Any) -> list[Any]:
    """`labels=` as a list, in the caller's order. `example` is a label from y_true."""
    column = as_labels(labels, "labels")
    classes = [column.label(code) for code in column.codes.tolist()]
    if len(set(classes)) < len(classes):
        repeated = next(label for label in classes if classes.count(label) > 1)
        raise InputError(
            f"{argument('labels')} lists {show(repeated)} twice; list each class once."
        )
    check_same_kind(example, "y_true", classes[0], "labels")
    return classes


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
