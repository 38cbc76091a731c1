"""How messages name what the user gave: flags for the command, keywords for `pf.report`."""

from __future__ import annotations

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, TypeVar

from puma_fast._messages import Vocabulary, show, speaking, vocabulary, warn
from puma_fast._metrics import find, list_metrics

Returned = TypeVar("Returned")

# The library's keywords that the application sets, and its own names for them.
_SETTINGS = {
    "rng": "seed",
    "n_resamples": "resamples",
    "confidence_level": "confidence",
    **{name: name for name in ("metric", "pos_label", "against", "cluster", "table", "exact")},
    **{name: name for name in ("eval_metric", "filter", "average")},
}
_TRUTHS = ("y_true", "references", "tokens", "start", "request")
_PREDICTIONS = ("y_pred", "predictions", "run", "responses", "values", "logprobs", "marks")
_SAMPLES = ("passed",)
_SECOND_COLUMNS = ("seconds", "end", "response")
# For each of the library's columns: the settings that can feed it, of which the first that was
# given does, and its name in prose.
_COLUMNS = {
    **dict.fromkeys(_TRUTHS, (("truth",), "the truth")),
    **dict.fromkeys(
        _PREDICTIONS + _SAMPLES + _SECOND_COLUMNS, (("pred", "response"), "the prediction")
    ),
    "outcome": (("pred",), "the outcome"),
    "human": (("truth",), "the human label"),
    "judge": (("pred",), "the judge's score"),
    "y_score": (("score", "pred", "response"), "the score"),
    "qrels": (("qrels", "truth"), "the truth"),
    "cluster": (("cluster", "id"), "the sampling unit"),
    "sample_weight": (("weight", "run"), "the runs' weights"),
    "by": (("by",), "the group"),
}


@dataclass(frozen=True)
class Wording(Vocabulary, ABC):
    """A setting is what a flag and the keyword of `pf.report` with the same name both set."""

    given: Mapping[str, Any] = field(default_factory=dict)
    """The value of each setting that the entry point has; None if it was left out."""
    system: str | None = None
    """The one system that is being scored, if there is one."""
    place: Callable[[int], str] | None = None
    """From a row of the library's columns to its place in the input."""

    @abstractmethod
    def setting(self, name: str) -> str:
        """As the subject of a sentence: `--seed`, or `seed`."""

    @abstractmethod
    def option(self, name: str) -> str:
        """The same for a metric's option: `--option beta`, or `options['beta']`."""

    @abstractmethod
    def how_to_set(self, name: str, value: object = None) -> str:
        """As advice, for any value or for this one: `--task text`, or `task='text'`."""

    @abstractmethod
    def how_to_set_option(self, name: str, value: object = None) -> str:
        """The same for a metric's option."""

    def has(self, name: str) -> bool:
        return name in self.given or not self.given

    def argument(self, name: str) -> str:
        if name in _COLUMNS:
            return self._column(*_COLUMNS[name])
        if name in _SETTINGS:
            return self.setting(_SETTINGS[name])
        return self.option(name) if name in _metric_options() else name

    def role(self, name: str) -> str:
        return _COLUMNS[name][1] if name in _COLUMNS else self.argument(name)

    def keyword(self, name: str, value: object = None) -> str:
        if name in _SETTINGS:
            return self.how_to_set(_SETTINGS[name], value)
        if name in _metric_options():
            return self.how_to_set_option(name, value)
        if name == "columns":
            return f"{self.how_to_set('truth')} and {self.how_to_set('pred')}"
        return f"{super().keyword(name, value)} (in the library's own functions)"

    def row(self, index: int) -> str:
        return "one of the rows" if self.place is None else self.place(index)

    def position(self, name: str, index: int) -> str:
        return self.row(index) if name in _COLUMNS else f"position {index + 1}"

    def item(self, name: str, key: object) -> str:
        place = self.row(key) if isinstance(key, int) else show(key)
        return f"{self.argument(name)} at {place}"

    def null(self) -> str:
        return "null"

    def _column(self, settings: tuple[str, ...], in_prose: str) -> str:
        name = next((name for name in settings if self.given.get(name)), None)
        if name is None:
            return in_prose
        columns = _listed(self.given[name])
        if len(columns) == 1:
            return self._set_to(name, columns[0])
        # In a wide file a system's name ends with its column of answers, which has the same
        # place among those as each of its other columns among theirs.
        answers = _listed(self.given.get("pred") or self.given.get("response") or ())
        for answer, column in zip(answers, columns, strict=False):
            if self.system == answer or str(self.system).endswith(f" / {answer}"):
                return self._set_to(name, column)
        return self.setting(name)

    def _set_to(self, name: str, column: str) -> str:
        return self.how_to_set(name, column)


class Flags(Wording):
    """For the command."""

    def setting(self, name: str) -> str:
        return "--" + name.replace("_", "-")

    def option(self, name: str) -> str:
        return f"--option {name}"

    def how_to_set(self, name: str, value: object = None) -> str:
        bare = value is None or value is True
        return self.setting(name) if bare else f"{self.setting(name)} {value}"

    def how_to_set_option(self, name: str, value: object = None) -> str:
        typed = "" if value is None else value if isinstance(value, str) else json.dumps(value)
        return f"{self.option(name)}={typed}"

    def metric_list(self) -> str:
        return "`puma-fast info`"

    def _set_to(self, name: str, column: str) -> str:
        return self.how_to_set(name, show(column))


class Keywords(Wording):
    """For `pf.report`."""

    def setting(self, name: str) -> str:
        return name

    def option(self, name: str) -> str:
        return f"options[{name!r}]"

    def how_to_set(self, name: str, value: object = None) -> str:
        return f"{name}=" if value is None else f"{name}={show(value)}"

    def how_to_set_option(self, name: str, value: object = None) -> str:
        return f"options={{{name!r}: {'...' if value is None else show(value)}}}"


def wording() -> Wording:
    """The entry point's. Only the command runs code elsewhere, on Dask workers."""
    words = vocabulary()
    return words if isinstance(words, Wording) else Flags()


def setting(name: str) -> str:
    return wording().setting(name)


def how_to_set(name: str, value: object = None) -> str:
    return wording().how_to_set(name, value)


class NoEffectWarning(UserWarning):
    """The only warning that the command prints: no result's notes have it."""


def warn_of_no_effect(subject: str, reason: str) -> None:
    warn(f"{subject} had no effect: {reason}.", NoEffectWarning)


def worded(
    call: Callable[[], Returned], system: str | None, place: Callable[[int], str] | None
) -> Returned:
    """Call the library, whose errors then name this system's columns and the input's rows."""
    with speaking(replace(wording(), system=system, place=place)):
        return call()


@cache
def _metric_options() -> frozenset[str]:
    """Those that a user can set. The application decides `missing` itself."""
    names = (re.sub(r"(?<=[@^])k$|N$", "1", name) for name in list_metrics())
    return frozenset(option for name in names for option in find(name).options) - {"missing"}


def _listed(value: Any) -> list[str]:
    values = value if isinstance(value, list | tuple) else [value]
    return [os.fspath(one) if isinstance(one, os.PathLike) else str(one) for one in values]
