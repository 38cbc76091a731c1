"""The commands' flags. docs/command-line.md explains them at length."""

from __future__ import annotations

import json
from argparse import Action, ArgumentError, ArgumentParser, ArgumentTypeError
from typing import Any

from puma_fast._base import VERSION

_EXIT_CODES = "Exit codes: 0 done or passed, 1 regressed, 2 bad input, 3 inconclusive, 70 a crash."
_METRIC = "a name from `info` (default: mean, of items that are already scored)"


class _Once(Action):
    """argparse would let the last of two values win without a word."""

    def __call__(self, parser: Any, flags: Any, value: Any, name: str | None = None) -> None:
        if getattr(flags, self.dest) is not None:
            raise ArgumentError(self, "is given twice; give it once")
        setattr(flags, self.dest, value)


def parser() -> ArgumentParser:
    about = "Scores with error bars, from files of predictions."
    root = ArgumentParser(prog="puma-fast", description=about, epilog=_EXIT_CODES)
    root.add_argument("--version", action="version", version=f"puma-fast {VERSION}")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, about: str) -> ArgumentParser:
        # An abbreviation that works today would break when a flag is added.
        subparser = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        subparser.register("action", None, _Once)
        return subparser

    _score(command("score", "Print each system's score with its interval."))
    _compare(command("compare", "Print a leaderboard: ranks, scores and differences."))
    _report(command("report", "Write a results chapter: HTML, Markdown, LaTeX, JSON and figures."))
    _gate(command("gate", "Decide whether a new system regressed by more than a margin."))
    command("info", "Print the version, the backend and the metrics' names.")
    return root


def _score(subparser: ArgumentParser) -> None:
    add = subparser.add_argument
    _files(subparser)
    add("--metric", action="append", help=f"{_METRIC}; repeats")
    add("--json", action="store_true", help="print JSON")
    add("--scheduler", metavar="ADDRESS", help="read the files on this Dask cluster")
    columns = _columns(subparser)
    _systems(columns)
    _by(columns)
    _statistics(subparser)


def _compare(subparser: ArgumentParser) -> None:
    add = subparser.add_argument
    _files(subparser)
    add("--metric", action="append", help=_METRIC)
    add("--against", metavar="SYSTEM", help="compare with this one, not all pairs")
    add("--better", choices=["higher", "lower"], help="for metrics such as mean, p95")
    add("--json", action="store_true", help="print JSON")
    add("--scheduler", metavar="ADDRESS", help="read the files on this Dask cluster")
    columns = _columns(subparser)
    _systems(columns)
    _by(columns)
    _statistics(subparser)


def _report(subparser: ArgumentParser) -> None:
    add = subparser.add_argument
    _files(subparser)
    add("--task", help="classification, estimation, text or retrieval; none if already scored")
    add("--out", metavar="DIR", help="the folder to write (default: report)")
    add("--metric", action="append", help="rank by this, not the task's own; repeats")
    add("--against", metavar="SYSTEM", help="compare with this one, not all pairs")
    add("--better", choices=["higher", "lower"], help="for items that are already scored")
    add("--emissions", metavar="FILE", help="CodeCarbon's emissions.csv")
    columns = _columns(subparser)
    _systems(columns)
    _by(columns)
    for flag, about in {
        "--score": "the positive class's score, for ROC AUC; one for each --pred",
        "--latency": "each call's time; one for each --pred",
        "--tokens": "each call's output tokens; one for each --pred",
    }.items():
        columns.add_argument(flag, action="append", metavar="COL", help=about)
    about = "ns, us, ms or s (default: as the column's name ends, or ms)"
    columns.add_argument("--latency-unit", metavar="UNIT", help=about)
    _statistics(subparser)


def _gate(subparser: ArgumentParser) -> None:
    add = subparser.add_argument
    subparser.epilog = _EXIT_CODES
    add("base", metavar="BASE", help="the predictions to measure against")
    add("new", metavar="NEW", help="the predictions under test")
    add("--metric", help=_METRIC)
    add("--margin", type=float, required=True, help="the loss that you would accept")
    add("--min-spr", type=float, help="the least share of usable new answers, 0 to 1")
    add("--better", choices=["higher", "lower"], help="for metrics such as mean, p95")
    add("--strict", action="store_true", help="do not pass merely because no item got worse")
    add("--json", action="store_true", help="print JSON, not Markdown")
    _columns(subparser)
    _statistics(subparser)


def _files(subparser: ArgumentParser) -> None:
    about = "a table, logs, a pattern or - for standard input; several are parts of one"
    subparser.add_argument("files", nargs="+", metavar="FILE", help=about)


def _columns(subparser: ArgumentParser) -> Any:
    group = subparser.add_argument_group("the data")
    add = group.add_argument
    add("--truth", metavar="COL", help="the true values")
    about = "the truth, if apart: a table, or without --truth one item a line"
    add("--truth-file", action="append", metavar="FILE", help=about)
    add("--pred", action="append", metavar="COL", help="predictions; repeats, one a system")
    add("--response", action="append", metavar="COL", help="raw replies to take them from")
    add("--key", metavar="NAME", help="the key of the answer in JSON replies")
    add("--id", metavar="COL", help="the item, by which systems are joined")
    add("--run", metavar="COL", help="the run, where items were asked more than once")
    add("--cluster", metavar="COL", help="resample these groups whole, such as projects")
    add("--weight", metavar="COL", help="how much each item counts")
    add("--pos-label", metavar="LABEL", help="the positive class")
    add("--qrels", metavar="FILE", help="TREC judgements; without --pred, files are TREC runs")
    add("--table", metavar="NAME", help="the table of a database, or the sheet of a workbook")
    add("--dataset", metavar="NAME", help="one data set of PUMA's database")
    add("--skip-unlabelled", action="store_true", help="leave out items with no true value")
    add("--case-sensitive", action="store_true", help="keep labels apart that differ by case")
    add = subparser.add_argument_group("logs of lm-eval or Inspect").add_argument
    add("--eval-metric", action="append", metavar="NAME", help="the metric or scorer; repeats")
    add("--filter", action="append", metavar="NAME", help="lm-eval's filter; repeats")
    add("--average", choices=["items", "tasks"], help="what counts equally (default: as logged)")
    return group


def _systems(group: Any) -> None:
    about = "the system, in a long file; repeats"
    group.add_argument("--system", action="append", metavar="COL", help=about)
    group.add_argument("--per-file", action="store_true", help="each file is a system")


def _by(group: Any) -> None:
    about = "groups to break the score down by; repeats, one a breakdown"
    group.add_argument("--by", action="append", metavar="COL", help=about)


def _statistics(subparser: ArgumentParser) -> None:
    add = subparser.add_argument_group("the statistics").add_argument
    add("--seed", type=int, metavar="N", help="default: 0")
    add("--resamples", type=int, metavar="N", help="default: 9999")
    add("--confidence", type=float, metavar="LEVEL", help="default: 0.95")
    add("--exact", action="store_true", help="draw every row in every resample, however many")
    about = "a metric's option, such as beta=2; repeats"
    add("--option", action="append", type=_option, dest="options", metavar="NAME=VALUE", help=about)


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} has no value; write NAME=VALUE")
    try:
        return name, json.loads(value)
    except (ValueError, RecursionError):
        return name, {"True": True, "False": False}.get(value, value)
