"""The keywords that `bootstrap` and `compare` share, checked."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from puma_fast._base import VERSION, Floats, cached_property
from puma_fast._engine.resampling import stream_key
from puma_fast._inputs.arrays import as_array
from puma_fast._inputs.options import as_seed, flag, one_of, probability, whole_number
from puma_fast._intervals.formulas import normal_quantiles
from puma_fast._kernels.threads import MAX_THREADS
from puma_fast._messages import InputError, argument, show
from puma_fast._types import Alternative, MethodName

# The distributions that one call keeps, in numbers: 800 MB.
MOST_VALUES = 10**8

# Each use of a seed has streams of its own.
RESAMPLES, JACKKNIFE, NOISE, SWAPS, CHECK = range(5)
# The most that the shortcut may move the end of an interval, in standard errors.
_MOST_SHIFT = 0.046


@dataclass(frozen=True)
class Settings:
    n_resamples: int
    confidence_level: float
    alternative: str
    method: str
    seed: int
    workers: int | None
    progress: bool | None
    exact: bool | None = None
    stream: int = 0
    """Tells apart samples that must be resampled independently."""

    @classmethod
    def checked(
        cls,
        n_resamples: Any,
        confidence_level: Any,
        alternative: Any,
        method: Any,
        rng: Any,
        workers: Any,
        progress: Any,
        exact: Any = None,
    ) -> Settings:
        return cls(
            whole_number(n_resamples, "n_resamples", 2, MOST_VALUES),
            probability(confidence_level, "confidence_level"),
            one_of(alternative, "alternative", get_args(Alternative)),
            one_of(method, "method", get_args(MethodName)),
            as_seed(rng),
            None if workers in (None, -1) else whole_number(workers, "workers", 1, MAX_THREADS),
            None if progress is None else flag(progress, "progress"),
            None if exact is None else flag(exact, "exact"),
        )

    @property
    def auto(self) -> bool:
        return self.method == "auto"

    @property
    def sides(self) -> list[int]:
        """Which bounds the interval has: 0 is the lower, and 1 the upper."""
        return {"less": [1], "greater": [0]}.get(self.alternative, [0, 1])

    @cached_property
    def leverage_limit(self) -> float | None:
        """The leverage above which the shortcut draws a unit exactly; None if it is not allowed.

        The skewness that is lost is at most its root. At z standard errors out, a skewness g moves
        an end of BCa or of the studentized interval by g (2 z^2 + 1) / 6, and any other's by less.
        """
        if self.exact or (self.exact is None and not self.auto):
            return None
        z = max(abs(float(normal_quantiles(self.tails())[0])), 1.96)
        # With more resamples their own error is smaller, and ours must not stand out beside it.
        return min((6 * _MOST_SHIFT / (2 * z * z + 1)) ** 2, 16 / self.n_resamples)

    def key(self, purpose: int) -> int:
        return stream_key(self.seed, purpose, self.stream)

    def tails(self) -> Floats:
        """The probabilities below each bound. A one-sided interval uses only one of them."""
        tail = (1 - self.confidence_level) / (2 if self.alternative == "two-sided" else 1)
        return np.array([tail, 1 - tail])

    def check_room(self, scores: int) -> None:
        if scores * self.n_resamples > MOST_VALUES:
            raise InputError(
                f"{argument('n_resamples')} is {self.n_resamples:,}, for each of {scores:,} "
                f"scores; one call keeps at most {MOST_VALUES:,} values, so pass "
                f"{MOST_VALUES // scores:,} or fewer."
            )

    def signature(self, details: Mapping[str, object]) -> str:
        """One line that says how to get the same numbers again."""
        own = {
            "n_resamples": self.n_resamples,
            "confidence_level": self.confidence_level,
            "alternative": self.alternative,
            "seed": self.seed,
        }
        pairs = {**details, **own}.items()
        fields = (f"{name}={_brief(value)}" for name, value in pairs if value is not None)
        return "|".join([f"puma_fast {VERSION}", *fields])


def _brief(value: Any) -> str:
    """A setting as text. A long column is named by its length and a digest."""
    if isinstance(value, str | int | float | np.generic):
        return str(value)
    if isinstance(value, Mapping) or not hasattr(value, "__len__") or not len(value):
        return show(value)
    try:
        column = as_array(value, "option")
    except TypeError:
        return show(value)
    if len(column) <= 12:
        return repr(column.tolist())
    data = (
        column.astype(float).tobytes()
        if column.dtype.kind in "biuf"
        else repr(column.tolist()).encode()
    )
    return f"<{len(column)} values, sha256 {hashlib.sha256(data).hexdigest()[:8]}>"
