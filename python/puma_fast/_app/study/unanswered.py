"""A system with no usable prediction has no score."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from puma_fast._api.slices import NO_INTERVAL
from puma_fast._app.study.study import Entry, Study
from puma_fast._messages import InputError, show_some
from puma_fast._metrics.replies.parser import FORMAT_FAILURE, PARSE_FAILURE
from puma_fast._results.base import ConfidenceInterval
from puma_fast._results.bootstrap import BootstrapResult

NO_SCORE = "no prediction is usable, so it has no score."


def unanswered(study: Study) -> list[str]:
    return [system for system, rows in study.answers.items() if not rows["pred"].count()]


def nothing_to_score(
    systems: Collection[str], audit: Iterable[Entry], first_garbled: Mapping[str, str]
) -> InputError:
    """The last two are a study's."""
    unread = [str(entry) for entry in audit if entry.kind in (PARSE_FAILURE, FORMAT_FAILURE)]
    cause = next((f": {first_garbled[name]}" for name in systems if name in first_garbled), "")
    message = (
        f"No prediction of {show_some(list(systems))} is usable, so there is nothing to score"
        f"{cause}; check the column's name and the step that wrote it."
    )
    return InputError(" ".join([message, *unread[:2]]))


def check_some_answer(studies: list[Study]) -> None:
    if all(len(unanswered(study)) == len(study.answers) for study in studies):
        raise nothing_to_score(studies[0].answers, studies[0].audit, studies[0].first_garbled)


def without_unanswered(study: Study) -> Study:
    """The audit keeps them. One data set of several stays whole if nothing else would be left."""
    silent = unanswered(study)
    if len(silent) in (0, len(study.answers)):
        return study
    answers = {system: rows for system, rows in study.answers.items() if system not in silent}
    entries = [Entry("note", system, 0, NO_SCORE) for system in silent]
    return replace(study, answers=answers, audit=[*study.audit, *entries])


def no_score(metric: str, confidence: float) -> BootstrapResult:
    return BootstrapResult(
        metric=metric,
        estimate=math.nan,
        confidence_interval=ConfidenceInterval(math.nan, math.nan),
        standard_error=math.nan,
        confidence_level=confidence,
        n=0,
        magnitude=None,
        labels=None,
        method=NO_INTERVAL,
        notes=[],
        signature="",
        bootstrap_distribution=np.empty(0),
        exact=True,
    )
