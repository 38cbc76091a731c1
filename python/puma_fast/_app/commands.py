"""Each command takes its flags, and returns the text to print and the exit code."""

from __future__ import annotations

import json as json_module
import platform
import textwrap
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import puma_fast as pf
from puma_fast._app.extras import require
from puma_fast._app.vocabulary import Flags, warn_of_no_effect
from puma_fast._kernels.threads import thread_count
from puma_fast._messages import InputError, how_to_install
from puma_fast._results.markup import terminal_text

_VERDICTS = {"passed": 0, "regressed": 1, "inconclusive": 3}


def score(json: bool, scheduler: str | None, **flags: Any) -> tuple[str, int]:
    request = _scoring(**flags)
    from puma_fast._app.score import score, to_text

    scores = score(request, scheduler)
    if json:
        return _json([one.to_dict() for one in scores]), 0
    return to_text(scores, request.confidence), 0


def compare(json: bool, better: str | None, scheduler: str | None, **flags: Any) -> tuple[str, int]:
    request = _scoring(**flags)
    from puma_fast._app.compare import compare

    boards = compare(request, better, scheduler)
    return _json(boards.to_dict()) if json else boards.to_text(), 0


def report(out: str | None, **flags: Any) -> tuple[str, int]:
    require("report", "polars", "matplotlib")
    from puma_fast._app.report.document import Report

    folder = Path(out or "report")
    result = Report(_request(**flags), folder)
    result.write(folder)
    return f"{result}\n\nWrote {terminal_text(folder / 'report.html')}", 0


def gate(
    base: str,
    new: str,
    margin: float,
    min_spr: float | None,
    better: str | None,
    strict: bool,
    json: bool,
    **flags: Any,
) -> tuple[str, int]:
    request = _scoring(files=[base, new], **flags)
    from puma_fast._app.gate.decide import gate

    decision = gate(request, margin, min_spr, better, strict)
    text = _json(decision.to_dict()) if json else decision.to_markdown().rstrip()
    return text, _VERDICTS[decision.verdict]


def info() -> tuple[str, int]:
    extras = {"report": ("polars", "matplotlib"), "dask": ("dask", "distributed")}
    lines = [
        f"puma-fast {pf.__version__} on Python {platform.python_version()}",
        f"backend: {pf.backend()}",
        f"threads: {thread_count()}",
    ]
    for extra, modules in extras.items():
        advice = f"not installed; {how_to_install(extra)}"
        lines.append(f"{extra} extra: {'installed' if all(map(find_spec, modules)) else advice}")
    lines += textwrap.wrap(f"metrics: {', '.join(pf.list_metrics())}", 100, subsequent_indent="  ")
    return "\n".join(lines), 0


def _scoring(**flags: Any) -> Any:
    """With no truth, the items are already scored. PUMA's data sets each have their own metric."""
    request = _request(**flags)
    from puma_fast._app.study.puma.database import is_puma

    if request.metric or is_puma(request):
        return request
    if request.truth or request.truth_file or request.response or request.qrels:
        raise InputError("Name a metric with --metric; `puma-fast info` lists them.")
    return _request(**flags | {"metric": "mean"})


def _request(options: Any, **flags: Any) -> Any:
    require("report", "polars")
    from puma_fast._app.request import Request
    from puma_fast._app.study.inputs import without_idle_flags

    last = dict(options or ())
    for name, value in options or ():
        if value != last[name]:
            warn_of_no_effect(Flags().how_to_set_option(name, value), "a later one replaces it")
    return without_idle_flags(Request.of(options=last, **flags))


def _json(value: Any) -> str:
    return json_module.dumps(value, indent=2, allow_nan=False)
