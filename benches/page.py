"""Write docs/performance.md and its plot from a full run."""

from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from benches import defaults, exact, tables
from benches.floors import CORES, bytes_per_second, random_bits_per_second
from benches.tables import Results

PAGE = """\
# Performance

`python -m benches --docs` generates this page, on synthetic data, in about half an hour.
The times within a row come from one run. The machine is shared: ratios vary by a fifth or so, and by
up to a half when a slow spell falls on one side.

- Hardware: {cpu}, {cores} cores, {system}.
- Software: Python {python}, {versions}.

## The default call

Our interval from 9,999 resamples of a million rows, on Rust, beside the time that scikit-learn or
scipy takes for the score alone, once for each system. The two are timed in turns, and the ratio is
our time over theirs, so lower is better. These calls take the
[shortcut](methods.md#large-samples) where the data allows it.

{defaults}

## Exact resampling with weights, clusters and several systems

On Rust, with no shortcut, and timed in turns. A ratio is our time over the yardstick's, unless it says "faster".

{exact}

## Against the peers

Each time is the best of two seconds of calls (two calls at least), on all cores, for the whole public
call with its input checks. Every answer is first checked against an independent one. Intervals use
`method="percentile"` on both sides, and are exact. Our comparisons and commands are default calls,
which may take the shortcut.

{speed}

{notes}

| Column | Meaning |
| --- | --- |
| Work | Rows, or rows x resamples. |
| Rows/s | Rows x resamples over the time, on Rust / on Numba. Rows are not always visited one by one. |
| Peak MB | Resident memory that the call adds, on Rust / on Numba. The limit is 200. |
| Floor | The time to read the input once (measured: {bandwidth:.0f} GB/s) or to make the random bits of every draw (measured: {bits:.0f} Gbit/s from xoshiro256++), whichever is longer. |
| Ratio | The peer's time over ours. Above 1x, puma_fast is faster. |
| Must, Aim | The ratio that this project requires of the Rust backend, and the one it works toward. |

## Where we lose

{losses}

## Time against rows

![Time against rows on the Rust backend](performance.svg)

## Other costs

{costs}

| Column | Meaning | Limit |
| --- | --- | --- |
| auto / percentile | Time of the default method over that of the percentile interval. | 3x |
| 10x resamples, 10x rows | Time over that of a tenth of the resamples, or of the rows. | 12x; 25x for rows that are sorted |
| 2 threads / 1 | Speed-up from a second thread. | At least 1.7x where one thread takes over 0.1 s |
| Serial | The share of the work that this speed-up implies is serial. Its inverse caps the speed-up on many cores. | |
| Numba / Rust | Numba's time over Rust's. | 3x on numeric data |
| Numba's first call | Extra time in a new process, with an empty and with a filled disk cache. | 10 s |

{imports}

The `score` command gains little from a second thread here, because polars reads on all cores either way.

## Running the benchmarks

| Command | Runs |
| --- | --- |
| `make bench` | Everything above, after installing the peers. |
| `python -m benches -k "auc and rust"` | The cases and backends that match. |
| `python -m benches --docs -k auc` | Those cases again, into this page, beside the last full run's other rows. |
| `python -m benches --ours` | puma_fast alone, for tuning. |
| `python -m benches --quick` | A tenth of each case, beside the ratios in `benches/baseline.json`. CI runs this; it fails on a wrong answer, never on a time. |
| `python -m benches --save-baseline` | The quick suite, stored as the new baseline. |

To add cases, put a file with a list named `CASES` in `benches/cases/`. `benches/case.py` describes the fields.
"""  # noqa: E501


def write_page(folder: Path, results: Results, machine: dict[str, Any], imports: str) -> None:
    page = PAGE.format(
        cpu=machine["cpu"].get("brand_raw", machine["machine"]),
        cores=CORES,
        system=f"{machine['system']} {machine['machine']}",
        python=machine["python_version"],
        versions=_versions(results),
        defaults=defaults.table(),
        exact=exact.table(),
        speed=tables.markdown(tables.speed_rows(results)),
        notes=tables.scaling_notes(results),
        bandwidth=bytes_per_second() / 1e9,
        bits=random_bits_per_second() / 1e9,
        losses=_losses(results),
        costs=tables.markdown(tables.cost_rows(results)),
        imports=imports,
    )
    (folder / "performance.md").write_text(page, encoding="utf-8")
    _plot(results, folder / "performance.svg")


def _versions(results: Results) -> str:
    peers = {peer["name"].split()[0] for runs in results.values() for peer in runs["rust"]["peers"]}
    found = []
    for name in ["puma-fast", "numba", *sorted(peers, key=str.lower)]:
        try:
            found.append(f"{name} {version(name)}")
        except PackageNotFoundError:
            continue  # The peer is code written out in its case, not a package.
    return ", ".join(found)


def _losses(results: Results) -> str:
    lines = [
        f"- {tables.work(run)}, on {tables.BACKENDS[backend]}: "
        f"{peer['name']} is {tables.times(run['seconds'] / peer['seconds'])} as fast."
        for runs in results.values()
        for backend, run in runs.items()
        for peer in run["peers"]
        if peer["seconds"] < run["seconds"]
    ]
    return "\n".join(lines) or "No peer was faster than either backend in this run."


def _plot(results: Results, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 9), layout="constrained")
    panels = figure.subplots(2, 1, sharex=True, height_ratios=(3, 2))
    for runs in results.values():
        run = runs["rust"]
        if len(run["by_rows"]) > 1:
            rows, seconds = zip(*run["by_rows"], (run["rows"], run["seconds"]), strict=True)
            label = run["title"] + (f", {run['resamples']:,} resamples" if run["resamples"] else "")
            panel = panels[1 if run["resamples"] else 0]
            marker = "os^"[len(panel.lines) // 10 % 3]  # The colours repeat after ten lines.
            panel.loglog(rows, seconds, marker=marker, label=label.replace("`", ""))
    for panel, title in zip(panels, ("Scores", "Intervals"), strict=True):
        panel.set(title=title, ylabel="Seconds")
        panel.grid(alpha=0.3)
        panel.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    panels[1].set_xlabel("Rows")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "puma_fast"}):
        figure.savefig(path, metadata={"Date": None})
