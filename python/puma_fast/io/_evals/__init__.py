"""The logs of evaluation harnesses. Each layout is one file, and a line in `_LAYOUTS`."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import get_args

from puma_fast._inputs.options import one_of
from puma_fast._messages import (
    InputError,
    InputTypeError,
    Note,
    counted,
    show,
    show_some,
    warn_of,
)
from puma_fast._sources.evals import Evals
from puma_fast._types import EvalAverage, PathLike
from puma_fast.io._evals import inspect_ai, lm_eval
from puma_fast.io._evals.choice import choose, names_in
from puma_fast.io._evals.log import Layout, Log
from puma_fast.io._evals.systems import evals_of, named_systems
from puma_fast.io._files import find_files

_LAYOUTS = (lm_eval.LAYOUT, inspect_ai.LAYOUT)
_ENDINGS = (".json", ".jsonl", ".eval", ".json.gz", ".jsonl.gz")


class AllErrored(InputError):
    """The logs are sound, but every sample in them ended in an error."""


def layout_of(path: Path) -> Layout | None:
    """The layout that a file is in, if it is a harness's log."""
    return next((layout for layout in _LAYOUTS if path.is_file() and layout.claims(path)), None)


def _within(folder: str) -> Iterator[Path]:
    """Hidden files and folders are passed over, and links to folders are not followed."""

    def fail(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(_ENDINGS) and not name.startswith("."):
                yield Path(parent, name)


def _files(given: PathLike) -> tuple[list[Path], bool]:
    """The files that a path or a pattern stands for, and whether it names the one file."""
    if not isinstance(given, str | os.PathLike):
        raise InputTypeError(f"path is {show(given)}; pass a file or folder, or a list of them.")
    name = os.path.expanduser(given)
    matches = [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))
    if not matches:
        if name == "-":
            raise InputError("Logs cannot come from standard input; pass their file or folder.")
        find_files(name)  # It raises, and suggests a name.
    files = [path for m in matches for path in (_within(m) if os.path.isdir(m) else [Path(m)])]
    return files, matches == [name] and not os.path.isdir(name)


def _logs(paths: Sequence[PathLike]) -> tuple[list[Log], list[Note]]:
    """Those that have scores, in the order of the paths, and notes on the other files."""
    harnesses = " or ".join(layout.name for layout in _LAYOUTS)
    claimed: dict[Layout | None, list[Path]] = {}
    seen = set()
    for given in paths:
        files, named = _files(given)
        layouts = list(map(layout_of, files))
        if not any(layouts):
            raise InputError(
                f"{given} {'is' if named else 'holds'} no log of {harnesses}. Those are "
                "results_TIME.json with samples_TASK_TIME.jsonl, and Inspect's .eval or .json."
            )
        for path, layout in zip(files, layouts, strict=True):
            if (real := os.path.realpath(path)) not in seen:
                seen.add(real)
                claimed.setdefault(layout, []).append(path)
    logs = [log for layout, files in claimed.items() if layout for log in layout.read(files)]
    unusable = [log.unusable for log in logs if log.unusable]
    if len(unusable) == len(logs):
        errored = all(log.all_errored for log in logs)
        raise (AllErrored if errored else InputError)(" ".join(unusable[:3]))
    notes = [Note("unusable_log", f"Left out: {reason}", UserWarning) for reason in unusable]
    if others := [path.name for path in claimed.get(None, ())]:
        text = (
            f"{counted(len(others), 'file')} of no known layout not read: {show_some(others, 3)}."
        )
        notes.append(Note("other_files", text, files=len(others)))
    return [log for log in logs if not log.unusable], notes


def read_evals(
    path: PathLike | Iterable[PathLike],
    metric: str | Sequence[str] | None = None,
    filter: str | Sequence[str] | None = None,
    average: EvalAverage | None = None,
) -> Evals:
    """Read the scores in the logs of lm-evaluation-harness or Inspect.

    Parameters
    ----------
    path
        A file, a folder that is searched at any depth, a pattern, or a list of those.
    metric
        lm-eval's metric, or Inspect's scorer. Needed only if the logs have several, which the
        error then lists. "scorer/key" is one key of a scorer's dict, and "scorer/max" reduces
        each item's epochs by that reducer of Inspect's. Of a list, each task takes the first
        that it has.
    filter
        lm-eval's filter, likewise.
    average
        What counts equally in a score over several tasks: "items" or "tasks". The default is the
        one that reproduces the log's own group score, or else "items".

    Returns
    -------
    Evals
        A mapping from each system's name to its scored items. It stands in for the data in
        `compare`, and each of its values in `score` and `bootstrap`. Its `notes` say what was
        left out or did not agree with the log, and the graver ones are also warnings.

    Examples
    --------
    >>> evals = pf.io.read_evals("examples/synthetic_logs")
    >>> list(evals)
    ['large', 'small']
    >>> pf.score("mean", evals["large"])
    0.75
    """
    metrics, filters = names_in(metric, "eval_metric"), names_in(filter, "filter")
    if average is not None:
        average = one_of(average, "average", get_args(EvalAverage))
    paths = list(path) if isinstance(path, Iterable) and not isinstance(path, str) else [path]
    if not paths:
        raise InputError(f"path is {show(path)}; pass at least one file or folder.")
    logs, notes = _logs(paths)
    choices, notes_on_choice = choose(logs, metrics, filters)
    systems, notes_on_systems = evals_of(named_systems(logs), choices, average)
    evals = Evals(systems, [*notes, *notes_on_choice, *notes_on_systems])
    warn_of(evals.notes)
    return evals
