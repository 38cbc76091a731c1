"""Write a run into docs/performance.md, its plot, benches/performance.md and the README."""

import re
from pathlib import Path

from benches import tables
from benches.case import BY_HAND
from benches.cases.metrics import OUR_SCORE
from benches.measure import Record
from benches.tables import duration, peer_name, rounded, work
from benches.timing import ALLOWANCE, TURNS

Pair = tuple[Record, Record]
"""A case's record, and that of its best alternative."""
README_ROWS = (
    "default_roc_auc",
    "f1_interval_large",
    "mae_interval_large",
    "auc_interval",
    "bradley_terry",
    "rouge",
)
HEADLINE = (
    *README_ROWS,
    "default_mae",
    "default_compare_roc_auc",
    "slices",
    "exact_100_systems",
    "f1_strings_list",
    "command_compare",
)
PLOTTED = ("defaults", "exact", "packages")
MARKED = re.compile(r"(?<=<!-- speed -->\n).*?(?=<!-- /speed -->)", re.DOTALL)

USERS_PAGE = """\
# Performance

These times are for the whole public call with its input checks, on synthetic data, with the Rust
core on {cores} cores ({cpu}). Each is set beside the fastest package that we know, and beside the
NumPy that a competent user would write by hand.

{headline}

"Shortcut" marks our [approximation for large samples](methods.md#large-samples), which `exact=True`
turns off. A default call has 9,999 resamples. "Scaled" marks a slow peer that was timed on less
work. [benches/performance.md](../benches/performance.md) has every row, with Numba, threads and memory.

![Each call's speed over that of its best alternative](performance.svg)

## Where we lose

{losses}

Code by hand wins where it skips the checks of the input, or where a formula can stand in for
resampling. A whole process also pays for its imports.

More cores help most where resampling takes the time. They help less with curves, many systems and
many slices, where much of the work is NumPy on one thread.

Without Rust, the median row takes {numba}x as long, and the worst {worst_numba}x ({worst}).
Numba also compiles on first use, for up to {first_call:.0f} seconds, and keeps the result on disk.

## How it is measured

- All figures come from one run of `python -m benches --docs`. Every answer is checked, the peers' too.
- The sides of a row take up to {turns} turns each, and a time is the median of its turns. A side drops
  out when it has used its time ({allowance:g} seconds in most tables), so the slowest are timed once.
  Imports and compilation come before.
- A scaled peer is timed at two small sizes. Only the slope is extended, so its set-up counts once.
- The [code by hand](../benches/cases/by_hand.py) checks no input, and knows the classes and that no
  scores tie. On a million rows it may use a formula where we resample; the row then says so.
- The machine is shared, and a ratio can move by a fifth or more from one run to the next.
"""  # noqa: E501

FULL_PAGE = """\
# Every benchmark

`python -m benches --docs` wrote this page from one run of {minutes:.0f} minutes.
[docs/performance.md](../docs/performance.md) has the summary and the method, and
[docs/development.md](../docs/development.md#benchmarks-and-studies) the commands.

- Hardware: {cpu}, {cores} cores, {system}.
- Software: {versions}.

A row's first peer is its best alternative: the fastest one that is not a mere yardstick. A *Must* is
the ratio that this project requires of the Rust backend, and an *Aim* the one it works toward. For "its
speed" higher is better, and for "its time" lower is. "Shortcut" marks our
[approximation for large samples](../docs/methods.md#large-samples).

{summary}

{sections}

## Other costs

{costs}

| Column | Meaning | Must |
|---|---|---|
| Numba / Rust | Numba's time over Rust's | At most 3x on numbers; 8x for ROUGE and BLEU, with an Aim of 3x |
| 2 threads / 1 | The speed-up from a second thread | At least 1.7x where one thread takes over 0.1 s |
| Serial | The share of serial work that this implies. Its inverse caps the speed-up on many cores | |
| 10x rows, 10x resamples | The time over that of a tenth as many | At most 12x; 25x for rows that are sorted |
| Extra memory | The resident memory that the call adds at its peak | At most 200 MB |
| Numba's first call | What it adds in a new process with an empty disk cache, on a tenth of the rows | At most 10 s |

`import puma_fast` adds {imports} to NumPy's import, from bytecode. The Must is 100 ms.
Its modules load on first use, so with a first interval on three rows it adds {first_use}.
"""  # noqa: E501

SECTIONS = {
    "defaults": (
        "The default call",
        "9,999 resamples and no other argument. The packages compute only the score, once for each "
        "system.",
    ),
    "exact": ("Weights, clusters, slices and many systems", "With no shortcut."),
    "packages": (
        "Exact intervals and scores",
        'Intervals use `method="percentile"` on both sides.',
    ),
    "others": ("Comparisons, parsing and retrieval", "With the default options."),
    "command": (
        "Whole processes",
        "From the interpreter's start to its end, with the process's own peak memory.",
    ),
    "auto": ("The default method on small samples", 'What `method="auto"` adds.'),
    "metrics": (
        "Every other metric",
        "The default interval may take 20x our score, or else 3x `np.sort` of a million floats. "
        "The data has a million rows, attempts, marks, tokens or words; or 5,000 queries, or "
        "50,000 replies. The last column sets our bare score beside the fastest other. "
        "Where it is empty, the check is against our own score and exact resampling.",
    ),
}


def write_pages(root: Path, machine: Record, records: list[Record], failed: list[str]) -> None:
    by_name = {record["name"]: record for record in records}
    pairs = [(_bare_score(own), best) for own in records if (best := tables.best_alternative(own))]
    times = [(record["seconds"], record["title"]) for record in records]
    numba = sorted((own["numba"] / own["rust"], title) for own, title in times if "numba" in own)
    first_calls = [record["first_call"][0] for record in records if "first_call" in record]
    users_page = USERS_PAGE.format(
        **machine,
        headline=_headline(by_name, HEADLINE),
        losses=_losses(pairs),
        numba=rounded(numba[len(numba) // 2][0], 2),
        worst_numba=rounded(numba[-1][0], 2),
        worst=numba[-1][1],
        first_call=max(first_calls, default=float("nan")),
        turns=TURNS,
        allowance=ALLOWANCE,
    )
    sections = [
        f"## {title}\n\n{about}\n\n{tables.table_of(own)}"
        for table, (title, about) in SECTIONS.items()
        if (own := [record for record in records if record["table"] == table])
    ]
    failures = f"\n\nThese cases failed, and are left out: {', '.join(failed)}." if failed else ""
    bare_import, first_use = machine["import_seconds"]
    full_page = FULL_PAGE.format(
        **machine,
        minutes=sum(record["took"] for record in records) / 60,
        summary=tables.summary(records) + failures,
        sections="\n\n".join(sections),
        costs=tables.cost_table(records),
        imports=duration(bare_import) + " (MISSED)" * (bare_import > 0.1),
        first_use=duration(first_use),
    )
    for folder, page in (("docs", users_page), ("benches", full_page)):
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / folder / "performance.md").write_text(page, encoding="utf-8")
    _plot(pairs, root / "docs" / "performance.svg")
    _write_readme(root / "README.md", _headline(by_name, README_ROWS))


def _write_readme(path: Path, table: str) -> None:
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    if not MARKED.search(text):
        raise SystemExit(
            f"{path} needs the lines <!-- speed --> and <!-- /speed --> for its table."
        )
    path.write_text(MARKED.sub(lambda _: f"\n{table}\n\n", text), encoding="utf-8")


def _speed_up(record: Record, peer: Record) -> float:
    return peer["seconds"] / record["seconds"]["rust"]


def _faster(speed_up: float) -> str:
    if speed_up >= 1:
        return f"{rounded(speed_up, 2)}x faster"
    return f"{rounded(1 / speed_up, 2)}x slower"


def _headline(by_name: dict[str, Record], names: tuple[str, ...]) -> str:
    lines = ["| Work | puma_fast | Against the fastest package | Against NumPy by hand |"]
    lines.append("|---|--:|---|---|")
    for record in (record for name, record in by_name.items() if name in names):
        cells = [work(record), duration(record["seconds"]["rust"])]
        for by_hand in (False, True):
            peers = [peer for peer in record["peers"] if (BY_HAND in peer["name"]) == by_hand]
            if peer := tables.best_alternative({"peers": peers}):
                name = peer_name(peer, brief=True)
                name = name.removeprefix(BY_HAND) if by_hand else f" than {name}"
                cells.append(_faster(_speed_up(record, peer)) + name)
            else:
                cells.append("None timed")
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _bare_score(record: Record) -> Record:
    """In the table of every metric, the alternatives are set beside our score."""
    if record["table"] != "metrics":
        return record
    score = next(peer["seconds"] for peer in record["peers"] if peer["name"] == OUR_SCORE)
    title = f"The bare score, {record['title']}"
    return record | {"title": title, "shortcut": False, "seconds": {"rust": score}}


def _losses(pairs: list[Pair]) -> str:
    lost = [pair for pair in pairs if _speed_up(*pair) < 1]
    if not lost:
        return "No alternative was faster in this run."
    worst = {}
    for record, peer in sorted(lost, key=lambda pair: _speed_up(*pair)):
        worst.setdefault((record["table"], peer["name"]), (record, peer))
    lines = [
        f"Another way is faster in {len(lost)} of the {len(pairs)} rows that have one. "
        "These are the worst of each kind:\n",
        "| Work | puma_fast | Best alternative | Its time |",
        "|---|--:|---|--:|",
    ]
    for record, peer in worst.values():
        cells = work(record), duration(record["seconds"]["rust"]), peer_name(peer, brief=True)
        lines.append(f"| {' | '.join(cells)} | {duration(peer['seconds'])} |")
    return "\n".join(lines)


def _plot(pairs: list[Pair], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    pairs = [pair for pair in pairs if pair[0]["name"] in HEADLINE or pair[0]["table"] in PLOTTED]
    pairs.sort(key=lambda pair: _speed_up(*pair))
    figure = Figure(figsize=(11, 0.18 * len(pairs) + 0.8), layout="constrained")
    axes, speed_ups = figure.subplots(), [_speed_up(*pair) for pair in pairs]
    colours = ["#0072b2" if speed_up >= 1 else "#d55e00" for speed_up in speed_ups]
    axes.barh(range(len(pairs)), [one - 1 for one in speed_ups], 0.6, 1, color=colours)
    for place, (speed_up, (_, peer)) in enumerate(zip(speed_ups, pairs, strict=True)):
        label = f"{rounded(speed_up, 2)}x {peer_name(peer, brief=True)}"
        axes.text(1.08 * max(speed_up, 1), place, label, va="center", fontsize=8)
    axes.set_yticks(range(len(pairs)), [work(record) for record, _ in pairs], fontsize=8)
    axes.set(
        xscale="log", xlim=(min(*speed_ups, 1) / 1.5, 60 * max(speed_ups)), ylim=(-1, len(pairs))
    )
    axes.set_xlabel("Our speed over that of the best alternative (log scale)")
    axes.xaxis.set_major_formatter("{x:,g}x")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "puma_fast"}):
        figure.savefig(path, metadata={"Date": None})
