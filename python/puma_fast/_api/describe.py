"""`describe`."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from puma_fast._messages import InputTypeError, show
from puma_fast._metrics import find, list_metrics
from puma_fast._metrics.custom import Metric, define_sum
from puma_fast._metrics.definition import Argument, Definition
from puma_fast._results.description import Description

_HOLDS = {
    "label": "a label",
    "number": "a number",
    "score": "a score",
    "probability": "a probability",
    "text": "a text",
    "reply": "a model's raw reply",
    "time": "a time",
    "ids": "a query's documents, as a list or a dict",
    "numbers": "a list of numbers",
    "any": "a value",
}
_AS_TABLE = {"score": "one for each class", "probability": "one for each class"}
# Stands for the k of "ndcg@k" while the metric is defined. No formula has this number otherwise.
_PLACEHOLDER = "97"


def describe(metric: str | Metric) -> Description:
    """Look up a metric's formula, data, options, range and direction.

    Parameters
    ----------
    metric
        A name from `list_metrics()`, with or without a number in place of its k or N; or a
        `Metric`.

    Returns
    -------
    Description
        It prints as below, and has `name`, `summary`, `formula`, `data`, `options`, `range`,
        `higher_is_better` and `to_dict()`.

    Examples
    --------
    >>> pf.describe("perplexity")
    perplexity: The exponential of the mean negative log-probability of a token.
      Formula  exp(-sum(logprobs) / tokens), over the tokens of all texts together
      Data     logprobs: a list of numbers
      Options  missing=, sample_weight=
      Range    1 and up
      Better   lower
    """
    if isinstance(metric, Metric):
        data = dict.fromkeys(_parameters(metric.rows), _HOLDS["any"])
        return replace(_description(define_sum(metric, len(data))), data=[data])
    if not isinstance(metric, str):
        raise InputTypeError(f"metric is {show(metric)}; pass one name or a pf.Metric.")
    if not (metric.endswith(("@k", "^k", "N")) and metric in list_metrics()):
        return _description(find(metric))
    found, letter = _description(find(metric[:-1] + _PLACEHOLDER)), metric[-1]
    summary, formula = (
        text.replace(_PLACEHOLDER, letter) for text in (found.summary, found.formula)
    )
    return replace(found, name=metric, summary=summary, formula=formula)


def _description(definition: Definition) -> Description:
    forms = filter(None, (definition.family, definition.family.other_form))
    options = {name: value for name, value in definition.options.items() if name != "missing"}
    low, high = definition.bounds
    return Description(
        definition.name,
        definition.help,
        definition.formula,
        [{one.name: _holds(one, definition) for one in form.arguments} for form in forms],
        options | dict.fromkeys(["missing", "sample_weight"]),
        (float(low), float(high)),
        definition.higher_is_better,
    )


def _holds(argument: Argument, definition: Definition) -> str:
    if definition.multilabel:
        return "a label, or a set of labels"
    one = _HOLDS[argument.kind]
    return f"{one}, or {_AS_TABLE.get(argument.kind, 'several')}" if argument.table else one


def _parameters(function: Callable[..., Any]) -> list[str]:
    """The names of the arguments that a user's function needs."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return ["data"]
    needed = [p.name for p in parameters if p.kind <= p.VAR_POSITIONAL and p.default is p.empty]
    return needed or ["data"]
