"""A study with what its input says beside the answers, and the studies that could not be had."""

from __future__ import annotations

from collections.abc import Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass, field

from puma_fast._app.request import Request
from puma_fast._app.study.emissions import Emission
from puma_fast._app.study.study import Study
from puma_fast._messages import InputError, InputTypeError
from puma_fast.io._files import File


@dataclass(frozen=True)
class Loaded:
    name: str | None
    """The data set, if the input can hold several."""
    request: Request
    """With the columns and the task filled in."""
    study: Study
    files: list[File]
    emissions: list[Emission] = field(default_factory=list)
    perturbed: dict[tuple[str, str], Study] = field(default_factory=dict)
    """For a system and a perturbation, a study of "perturbed" against "original"."""
    parts: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Each system's values, such as (model, strategy), if several columns name the systems.

    A blank one is "". The file's name comes first, and the column's last, where the name has them.
    """
    score_metrics: tuple[str, ...] = ()
    """The metrics of class scores that the input has the data for, though no flag names it."""
    run_names: dict[str, str] = field(default_factory=dict)
    """What a reader should see for a run's id, such as its seed, where the input tells."""


@dataclass
class Faults:
    """Bad input in one data set, which must not cost the others their results."""

    reasons: dict[str, str] = field(default_factory=dict)
    """By data set."""

    @contextmanager
    def of(self, name: str | None) -> Iterator[None]:
        try:
            yield
        except (InputError, InputTypeError) as error:
            if name is None:
                raise
            self.reasons.setdefault(name, str(error))

    def check_some_left(self, results: Sized) -> None:
        if not len(results):
            raise InputError(" ".join(self.sentences()))

    def sentences(self) -> list[str]:
        """Each reason once."""
        names: dict[str, list[str]] = {}
        for name, reason in sorted(self.reasons.items()):
            names.setdefault(reason, []).append(name)
        return [f"{', '.join(own)} could not be scored: {why}" for why, own in names.items()]
