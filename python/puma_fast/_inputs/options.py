"""Checks of single option values."""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection
from typing import TypeVar, get_args

import numpy as np

from puma_fast._messages import InputError, InputTypeError, Note, argument, counted, nearest, show
from puma_fast._types import MissingPolicy

Choice = TypeVar("Choice", bound=str)


def one_of(value: object, name: str, choices: Collection[Choice]) -> Choice:
    """The choice that `value` names, in any letter case."""
    for choice in choices:
        if isinstance(value, str) and value.lower() == choice.lower():
            return choice
    listed = ", ".join(map(repr, choices))
    hint = nearest(value, choices) if isinstance(value, str) else ""
    raise InputError(f"{argument(name)} is {show(value)}; it must be one of {listed}.{hint}")


def whole_number(value: object, name: str, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputTypeError(f"{argument(name)} is {show(value)}; it must be an integer.")
    if not low <= int(value) <= high:
        raise InputError(f"{argument(name)} is {show(value)}; it must be from {low:,} to {high:,}.")
    return int(value)


def real_number(value: object, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputTypeError(f"{argument(name)} is {show(value)}; it must be a number.")
    if not (math.isfinite(value) and low <= float(value) <= high):
        raise InputError(
            f"{argument(name)} is {show(value)}; it must be finite, from {low:g} to {high:g}."
        )
    return float(value)


def probability(value: object, name: str) -> float:
    """A number strictly between 0 and 1."""
    number = real_number(value, name)
    if not 0 < number < 1:
        raise InputError(
            f"{argument(name)} is {show(value)}; it must lie between 0 and 1, such as 0.95."
        )
    return number


def flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputTypeError(f"{argument(name)} is {show(value)}; it must be True or False.")
    return bool(value)


def as_seed(rng: object) -> int:
    """The integer that reproduces a run, also when the caller gave a Generator or nothing."""
    if rng is None or isinstance(rng, np.random.Generator):
        return int(np.random.default_rng(rng).integers(2**53))
    if isinstance(rng, bool) or not isinstance(rng, numbers.Integral):
        raise InputTypeError(
            f"{argument('rng')} is {show(rng)}; pass an integer, a NumPy Generator or None."
        )
    if int(rng) < 0:
        raise InputError(f"{argument('rng')} is {show(rng)}; a seed must be 0 or more.")
    return int(rng)


def missing_policy(value: object) -> MissingPolicy:
    policies: tuple[MissingPolicy, ...] = get_args(MissingPolicy)
    return one_of(value, "missing", policies)


def missing_note(count: int, policy: str) -> Note:
    predictions = counted(count, "missing prediction")
    if policy == "drop":
        return Note("missing_dropped", f"{predictions} dropped.", rows=count)
    return Note("missing_wrong", f"{predictions} counted as wrong.", rows=count)
