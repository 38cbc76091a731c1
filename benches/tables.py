"""Markdown tables of the records, for the terminal and for the pages."""

from collections.abc import Iterable, Iterator

from benches import targets
from benches.cases.metrics import OUR_SCORE, SORT
from benches.measure import Record
from benches.targets import Target

Row = dict[str, str]


def table_of(records: list[Record]) -> str:
    """The records are all of one table."""
    compact = records[0]["table"] == "metrics" and targets.over_own_score(records[0])
    return markdown(row for one in records for row in (_metric_rows if compact else _rows)(one))


def _rows(record: Record) -> Iterator[Row]:
    backends, peaks = _backends(record), record["peak_bytes"]
    row = {"Work": work(record)}
    row |= {name.title(): _cost(record["seconds"][name], peaks.get(name)) for name in backends}
    if not record["peers"]:
        yield row
    best = best_alternative(record)
    for peer in sorted(record["peers"], key=lambda peer: peer is not best):
        row["Beside"] = peer_name(peer) + (" [yardstick]" if peer["yardstick"] else "")
        row["Its time"] = _cost(peer["seconds"], peaks.get(peer["name"]))
        ratios = {backend: targets.against(record, peer, backend) for backend in backends}
        for backend, ratio in ratios.items():
            cell = f"{rounded(ratio.value)}x its {'time' if peer['as_cost'] else 'speed'}"
            if backend == "numba" and ratio.must:
                cell += f" (Must {ratio.must:g}x{', MISSED' * ratio.missed})"
            row[f"{backend.title()} is at"] = cell
        if (target := ratios.get("rust")) and target.must:
            row["Must"], row["Aim"] = (f"{x:,g}x" if x else "" for x in (target.must, target.aim))
            row["Meets"] = target.verdict
        yield row
        row = {}


def _metric_rows(record: Record) -> Iterator[Row]:
    times = {peer["name"]: peer["seconds"] for peer in record["peers"]}
    target, rust = targets.over_own_score(record), record["seconds"]["rust"]
    row = {
        "Metric and data": work(record),
        "Interval": duration(rust),
        "Score": duration(times[OUR_SCORE]),
        "Interval / score": figure(target._replace(must=None)),
        "Interval / sort": f"{rounded(rust / times[SORT])}x",
        "Meets": target.verdict,
    }
    row |= {name: figure(cost) for name, cost in targets.costs(record).items()}
    if best := best_alternative(record):
        speed_up = best["seconds"] / times[OUR_SCORE]
        row["Our score is at"] = f"{rounded(speed_up)}x the speed of {best['name']}"
    yield row


def cost_table(records: Iterable[Record]) -> str:
    costs = ((record, targets.costs(record)) for record in records if record["table"] != "metrics")
    return markdown(
        {"Work": work(record), **{name: figure(cost) for name, cost in own.items()}}
        for record, own in costs
        if own
    )


def summary(records: list[Record]) -> str:
    found = [(record, target) for record in records for target in targets.all_of(record)]
    aims = [target.meets(target.aim) for _, target in found if target.aim]
    missed = [
        f"- {work(record)}. {target.what[0].upper()}{target.what[1:]}: "
        f"{rounded(target.value)}{target.unit}, where the Must is "
        f"{'at most' if target.at_most else 'at least'} {target.must:,g}{target.unit}."
        for record, target in found
        if target.missed
    ]
    met = f"This run meets {len(found) - len(missed)} of {len(found)} Musts"
    met += f" and {sum(aims)} of {len(aims)} Aims."
    return "\n".join([f"{met} It misses these Musts:\n", *missed]) if missed else met


def best_alternative(record: Record) -> Record | None:
    rivals = (peer for peer in record["peers"] if not peer["yardstick"])
    return min(rivals, key=lambda peer: peer["seconds"], default=None)


def work(record: Record) -> str:
    if record["table"] == "metrics":  # The size depends on the kind of data.
        return record["title"] + _shortcut(record)
    resamples = f", {count(record['resamples'])} resamples" if record["resamples"] else ""
    size = f"{count(record['rows'])} {record['unit']}{resamples}"
    return f"{record['title']}, {size}{_shortcut(record)}"


def _shortcut(record: Record) -> str:
    return " (shortcut)" if record["shortcut"] else ""


def peer_name(peer: Record, brief: bool = False) -> str:
    """With all that a reader of its ratio must know."""
    scaled = peer["scaled_from"] and ("scaled" if brief else f"scaled from {peer['scaled_from']}")
    notes = "; ".join(filter(None, [peer["work"], scaled]))
    return peer["name"] + (f" ({notes})" if notes else "")


def _backends(record: Record) -> list[str]:
    return [backend for backend in ("rust", "numba") if backend in record["seconds"]]


def _cost(seconds: float, peak_bytes: int | None) -> str:
    return duration(seconds) + (f", {peak_bytes / 1e6:.0f} MB" if peak_bytes else "")


def markdown(rows: Iterable[Row]) -> str:
    body = list(rows)
    columns = list(dict.fromkeys(column for row in body for column in row))
    widths = {c: max(len(c), *(len(row.get(c, "")) for row in body)) for c in columns}
    head = [{c: c for c in columns}, {c: "-" * widths[c] for c in columns}]
    lines = (" | ".join(row.get(c, "").ljust(widths[c]) for c in columns) for row in head + body)
    return "\n".join(f"| {line} |" for line in lines) if body else ""


def figure(target: Target) -> str:
    return f"{rounded(target.value)}{target.unit}{' MISSED' * target.missed}"


def duration(seconds: float) -> str:
    unit, scale = next(one for one in _UNITS if seconds >= one[1] or one is _UNITS[-1])
    return f"{rounded(seconds / scale)} {unit}"


_UNITS = (("s", 1), ("ms", 1e-3), ("µs", 1e-6))


def count(number: int) -> str:
    return f"{rounded(number / 1e6)}M" if number >= 1e6 else f"{number:,}"


def rounded(number: float, digits: int = 3) -> str:
    return f"{float(f'{number:.{digits}g}'):,.10g}"
