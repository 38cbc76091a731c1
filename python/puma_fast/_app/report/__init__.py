"""A study written up as a results chapter. Only this module imports without the extra."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from puma_fast._app.extras import require
from puma_fast._app.vocabulary import Keywords
from puma_fast._messages import speaking
from puma_fast._sources.evals import Evals, SystemEvals
from puma_fast._types import Direction, EvalAverage, FrameLike, PathLike, Task, TimeUnit

if TYPE_CHECKING:
    from puma_fast._app.report.document import Report

Names = str | Sequence[str] | None


def report(
    files: PathLike | Sequence[PathLike] | FrameLike | Evals | SystemEvals,
    *,
    out: PathLike | None = None,
    task: Task | None = None,
    truth: str | None = None,
    truth_file: PathLike | Sequence[PathLike] | None = None,
    pred: Names = None,
    response: Names = None,
    key: str | None = None,
    id: str | None = None,
    system: Names = None,
    run: str | None = None,
    by: Names = None,
    cluster: str | None = None,
    weight: str | None = None,
    score: Names = None,
    pos_label: Hashable = None,
    latency: Names = None,
    latency_unit: TimeUnit | None = None,
    tokens: Names = None,
    emissions: PathLike | None = None,
    qrels: PathLike | None = None,
    table: str | None = None,
    dataset: str | None = None,
    per_file: bool = False,
    skip_unlabelled: bool = False,
    case_sensitive: bool = False,
    metric: Names = None,
    against: str | None = None,
    better: Direction | None = None,
    eval_metric: Names = None,
    filter: Names = None,
    average: EvalAverage | None = None,
    seed: int = 0,
    resamples: int = 9999,
    confidence: float = 0.95,
    exact: bool = False,
    options: Mapping[str, Any] | None = None,
) -> Report:
    """Write up a study's predictions as a results chapter, as `puma-fast report` does.

    It needs the `report` extra. Each keyword is the command's flag of that name, with a list for a
    flag that repeats.

    Parameters
    ----------
    files
        A file, a folder or a pattern, or a list of them, which are parts of one table. Or the data
        itself: a pandas, polars, Arrow or Dask frame, a dict of columns, or what `io.read_evals`
        gives.
    out
        The folder to write the report to. By default nothing is written.
    task
        "classification", "estimation", "text" or "retrieval", which decides the metrics. Without
        `task` and `truth`, the items are taken to be scored already.
    truth
        The column of the true values.
    truth_file
        A file that holds the truth, joined by `id` or else line by line. Without `truth` it has one
        item a line. For texts, a list of files gives several references.
    pred
        The column of the predictions, or a list with one for each system.
    response
        The column of raw replies to take the predictions from, or a list with one for each system.
    key
        The key of the answer in JSON replies.
    id
        The column that names the item, by which the systems are joined.
    system
        The column that names the system, in a table with a row for each answer. A list names it by
        several, such as model and strategy.
    run
        The column that names the run, if items were asked more than once.
    by
        A column of groups to break the score down by, or a list with one for each breakdown.
    cluster
        A column of groups to resample whole, such as projects.
    weight
        A column that says how much each item counts.
    score
        The column of the positive class's score, for ROC AUC, or a list with one for each of
        `pred`. Each system may instead have a column for every class.
    pos_label
        The positive class.
    latency
        The column of each call's time, or a list with one for each of `pred`.
    latency_unit
        "ns", "us", "ms" or "s". The default is the unit that the column's name ends in, or else
        "ms".
    tokens
        The column of each call's output tokens, or a list with one for each of `pred`.
    emissions
        CodeCarbon's `emissions.csv`.
    qrels
        A file of TREC judgements. Without `pred`, the files are then TREC runs.
    table
        The table of a database, or the sheet of a workbook.
    dataset
        One data set of PUMA's database, to report on alone.
    per_file
        Whether each file is a system. By default they are parts of one table.
    skip_unlabelled
        Whether to leave out the items with no true value. By default they are an error.
    case_sensitive
        Whether labels that differ only by letter case stay apart. By default they are one class.
    metric
        A metric to rank the systems by, or a list of them, in place of the task's own.
    against
        A system with which every other is compared. By default all pairs are compared.
    better
        Whether "higher" or "lower" is better, for items that are scored already.
    eval_metric
        For a harness's logs, the `metric` of `io.read_evals`.
    filter
        For the same logs, as for `io.read_evals`.
    average
        For the same logs, "items" or "tasks", as for `io.read_evals`.
    seed
        The seed of the resamples. The default is 0.
    resamples
        How many resamples to draw. The default is 9,999.
    confidence
        The level of the intervals. The default is 0.95.
    exact
        Whether every resample must draw every row. By default, large samples may take the shortcut
        that `bootstrap` describes.
    options
        The metrics' options by name, such as `{"beta": 2}`.

    Returns
    -------
    Report
        It prints as a summary, shows as a page in a notebook, and has `to_dict()` and
        `write(folder)`.

    Examples
    --------
    >>> study = {"truth": [1, 2, 3, 5], "guess": [1, 2, 3, 8]}
    >>> report = pf.report(study, task="estimation", truth="truth", pred="guess", resamples=99)
    >>> print(report.to_dict()["studies"][0]["finding"])
    The MAE of guess is 0.750 [...] (95% interval, 4 items). ...
    """
    given = {name: value for name, value in locals().items() if name != "out"}
    require("report", "polars", "matplotlib")
    from puma_fast._app.report.document import Report
    from puma_fast._app.request import Request
    from puma_fast._app.study.inputs import without_idle_flags

    with speaking(Keywords(given)):
        result = Report(without_idle_flags(Request.of(**given)), out)
    if out is not None:
        result.write(out)
    return result
