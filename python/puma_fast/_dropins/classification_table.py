"""scikit-learn's classification report, as text or as a dict."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, overload

from puma_fast._dropins.label_sets import SetPairs
from puma_fast._dropins.scorer import Scorer, pairs_of
from puma_fast._inputs.options import flag, whole_number
from puma_fast._messages import InputError, counted
from puma_fast._metrics.f_scores import PRECISION, RECALL
from puma_fast._types import (
    ColumnLike,
    ZeroDivision,
)

_BETAS = {"precision": PRECISION, "recall": RECALL, "f1-score": 1.0}
_COLUMNS = [*_BETAS, "support"]

Row = tuple[str, list[Any]]


# fmt: off
@overload
def classification_report(
    y_true: ColumnLike, y_pred: ColumnLike, *, labels: ColumnLike | None = None,
    target_names: Iterable[object] | None = None, sample_weight: ColumnLike | None = None,
    digits: int = 2, output_dict: Literal[False] = False, zero_division: ZeroDivision = "warn",
) -> str: ...
@overload
def classification_report(
    y_true: ColumnLike, y_pred: ColumnLike, *, labels: ColumnLike | None = None,
    target_names: Iterable[object] | None = None, sample_weight: ColumnLike | None = None,
    digits: int = 2, output_dict: Literal[True], zero_division: ZeroDivision = "warn",
) -> dict[str, Any]: ...
@overload
def classification_report(
    y_true: ColumnLike, y_pred: ColumnLike, *, labels: ColumnLike | None = None,
    target_names: Iterable[object] | None = None, sample_weight: ColumnLike | None = None,
    digits: int = 2, output_dict: bool, zero_division: ZeroDivision = "warn",
) -> str | dict[str, Any]: ...
# fmt: on
def classification_report(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    labels: ColumnLike | None = None,
    target_names: Iterable[object] | None = None,
    sample_weight: ColumnLike | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: ZeroDivision = "warn",
) -> str | dict[str, Any]:
    """Tabulate each class's precision, recall and F1, as scikit-learn does.

    Parameters
    ----------
    y_true, y_pred
        As for `precision_score`.
    labels, sample_weight
        As for `precision_score`.
    target_names
        A name to show for each class, in their order. By default the labels are shown.
    digits
        How many decimals the text has. The default is 2.
    output_dict
        Whether to give a dict of unrounded numbers. The default is text.
    zero_division
        As for `precision_score`.

    Returns
    -------
    str or dict
        The three scores and the number of true items for each class, and then their averages.

    Examples
    --------
    >>> truth, answers = ["bug", "bug", "task"], ["bug", "task", "task"]
    >>> pf.classification_report(truth, answers, output_dict=True)["task"]["precision"]
    0.5
    """
    digits = whole_number(digits, "digits", 0, 100)
    pairs = pairs_of(y_true, y_pred, sample_weight)
    each = Scorer(pairs, labels, None, None)
    names = [str(name) for name in (each.classes if target_names is None else target_names)]
    if len(names) != len(each.classes):
        raise InputError(
            f"target_names has {counted(len(names), 'name')} for "
            f"{counted(len(each.classes), 'label')}; pass one for each, and labels= to choose them."
        )
    support = each.counts.true.astype(int if sample_weight is None else float)
    columns: list[Any] = [each.score(beta, zero_division, name) for name, beta in _BETAS.items()]
    classes = [(name, row) for name, *row in zip(names, *columns, support, strict=True)]

    averages: list[Row] = []
    multilabel = isinstance(pairs, SetPairs)
    for average in ["micro", "macro", "weighted", *(["samples"] if multilabel else [])]:
        scorer = Scorer(pairs, labels, None, average)
        # Undefined scores of classes have been warned of, but not those of rows.
        scores = [
            scorer.score(beta, zero_division, name if average == "samples" else None)
            for name, beta in _BETAS.items()
        ]
        averages.append((f"{average} avg", [*scores, support.sum()]))
    # Over every label, the three micro averages are all the accuracy.
    if not multilabel and set(each.classes).issuperset(pairs.labels):
        averages[0] = ("accuracy", [None, None, averages[0][1][0], support.sum()])

    if flag(output_dict, "output_dict"):
        return _as_dict(classes + averages)
    return _as_text(classes, averages, digits)


def _as_dict(rows: list[Row]) -> dict[str, Any]:
    report: dict[str, Any] = {}
    for name, row in rows:
        if name in report:
            raise InputError(f"Two rows are named {name!r}; pass distinct target_names.")
        report[name] = (
            row[2] if row[0] is None else dict(zip(_COLUMNS, map(float, row), strict=True))
        )
    return report


def _as_text(classes: list[Row], averages: list[Row], digits: int) -> str:
    width = max(digits, *(len(name) for name, _ in classes + averages))

    def line(name: str, cells: list[str]) -> str:
        return " ".join([name.rjust(width), "", *(cell.rjust(9) for cell in cells)]) + "\n"

    def block(rows: list[Row]) -> str:
        return "".join(
            line(name, ["" if x is None else f"{x:.{digits}f}" for x in scores] + [str(support)])
            for name, (*scores, support) in rows
        )

    return "\n".join([line("", _COLUMNS), block(classes), block(averages)])
