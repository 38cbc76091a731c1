"""Markdown tables of a run, for the terminal and for the docs."""

from collections.abc import Iterator
from typing import Any

# Case name, then backend, then what test_speed stored about it and its best "seconds".
Results = dict[str, dict[str, dict[str, Any]]]
Row = dict[str, str]
BACKENDS = {"rust": "Rust", "numba": "Numba"}


def results_of(report: dict[str, Any]) -> Results:
    """Group pytest-benchmark's JSON by case. A test that failed stored nothing, and is left out."""
    results: Results = {}
    for benchmark in report["benchmarks"]:
        if info := benchmark["extra_info"]:
            run = {**info, "seconds": benchmark["stats"]["min"]}
            results.setdefault(info["case"], {})[info["backend"]] = run
    return results


def ratios(results: Results) -> dict[str, float]:
    return {
        f"{name}, {backend}, {peer['name']}": float(f"{peer['seconds'] / run['seconds']:.3g}")
        for name, runs in results.items()
        for backend, run in runs.items()
        for peer in run["peers"]
    }


def speed_rows(results: Results, *, targets: bool = True) -> Iterator[Row]:
    for runs in results.values():
        first = next(iter(runs.values()))
        row = {"Work": work(first)}
        for backend, run in runs.items():
            row[BACKENDS[backend]] = duration(run["seconds"])
        row["Rows/s"] = " / ".join(_count(run["rows_per_second"]) for run in runs.values())
        if "extra_bytes" in first:
            sizes = [run["extra_bytes"] / 1e6 for run in runs.values()]
            row["Peak MB"] = " / ".join(
                f"{max(size, 0):.0f}" + _missed(size >= 200) for size in sizes
            )
        if "floor" in first:
            row["Floor"] = f"{duration(first['floor']['seconds'])} ({first['floor']['by']})"
        if not first["peers"]:
            yield row
        for peer in first["peers"]:
            yield row | _peer_cells(peer, runs, targets)
            row = {}


def _peer_cells(peer: dict[str, Any], runs: dict[str, Any], targets: bool) -> Row:
    ratio = {backend: peer["seconds"] / run["seconds"] for backend, run in runs.items()}
    cells = {
        "Peer": peer["name"],
        "Peer's time": duration(peer["seconds"]) + (" *" if peer["scaled_from"] else ""),
    }
    for backend, value in ratio.items():
        cells[f"{BACKENDS[backend]} ratio"] = times(value)
    if targets and "numba" in ratio and peer["numba_must"]:
        must = peer["numba_must"]
        cells["Numba ratio"] += f" ({must:g}x {'met' if ratio['numba'] >= must else 'MISSED'})"
    for key, failure in (("must", "MISSED"), ("aim", "not met")):
        if targets and "rust" in ratio and peer[key]:
            verdict = "met" if ratio["rust"] >= peer[key] else failure
            cells[key.title()] = f"{peer[key]:,g}x {verdict}"
    return cells


def scaling_notes(results: Results) -> str:
    notes = [
        f"- {work(run)}: {peer['name']} at {peer['scaled_from']}."
        for run in (next(iter(runs.values())) for runs in results.values())
        for peer in run["peers"]
        if peer["scaled_from"]
    ]
    heading = "(*) Timed in a subprocess at two smaller sizes and scaled, set-up counted once:\n"
    return "\n".join([heading, *notes]) if notes else ""


def cost_rows(results: Results) -> Iterator[Row]:
    for runs in results.values():
        rust, numba = runs.get("rust", {}), runs.get("numba", {})
        row = {"Work": work(rust or numba)}
        if "auto" in rust:
            row["auto / percentile"] = _at_most(rust["auto"] / rust["seconds"], 3)
            row["10x resamples"] = _at_most(rust["seconds"] / rust["tenth_of_resamples"], 12)
        if "by_rows" in rust:
            limit = 25 if rust["sorts"] else 12
            row["10x rows"] = _at_most(rust["seconds"] / rust["by_rows"][-1][1], limit)
            one, two = rust["by_threads"]
            row["2 threads / 1"] = f"{one / two:.2f}x" + _missed(one > 0.1 and one / two < 1.7)
            # Amdahl's law for two threads, solved for the serial fraction.
            row["Serial"] = f"{min(max(2 * two / one - 1, 0), 1):.0%}"
        if rust and numba:
            ratio = numba["seconds"] / rust["seconds"]
            row["Numba / Rust"] = times(ratio) + _missed(rust["numeric"] and ratio > 3)
        if "first_call" in numba:
            cold, cached = (seconds - numba["seconds"] for seconds in numba["first_call"])
            row["Numba's first call"] = (
                f"+{cold:.1f} s{_missed(cold >= 10)}, cached +{cached:.1f} s"
            )
        yield row


def import_note(seconds: float) -> str:
    added = duration(seconds) + _missed(seconds >= 0.1)
    return f"`import puma_fast` adds {added} to NumPy's, from bytecode (limit: 100 ms)."


def baseline_rows(now: dict[str, float], baseline: dict[str, float]) -> Iterator[Row]:
    for name, ratio in now.items():
        row = {"Case, backend, peer": name, "Ratio": times(ratio), "Baseline": "none"}
        if before := baseline.get(name):
            mark = " FELL" if ratio < before * 2 / 3 else ""
            row |= {"Baseline": times(before), "Change": f"{ratio / before - 1:+.0%}{mark}"}
        yield row


def markdown(rows: Iterator[Row]) -> str:
    body = list(rows)
    columns = list(dict.fromkeys(column for row in body for column in row))
    widths = {c: max(len(c), *(len(row.get(c, "")) for row in body)) for c in columns}
    head = [{c: c for c in columns}, {c: "-" * widths[c] for c in columns}]
    lines = (" | ".join(row.get(c, "").ljust(widths[c]) for c in columns) for row in head + body)
    return "\n".join(f"| {line} |" for line in lines)


def work(run: dict[str, Any]) -> str:
    resamples = f" x {_count(run['resamples'])}" if run["resamples"] else ""
    return f"{run['title']}, {_count(run['rows'])}{resamples}"


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= scale:
            return f"{_rounded(seconds / scale)} {unit}"
    return f"{_rounded(seconds * 1e9)} ns"


def times(ratio: float) -> str:
    return f"{_rounded(ratio)}x"


def _count(number: float) -> str:
    for suffix, scale in (("T", 1e12), ("G", 1e9), ("M", 1e6)):
        if number >= scale:
            return _rounded(number / scale) + suffix
    return f"{number:,.0f}"


def _rounded(number: float) -> str:
    return f"{float(f'{number:.3g}'):,.10g}"


def _at_most(ratio: float, limit: float) -> str:
    return times(ratio) + _missed(ratio > limit)


def _missed(missed: bool) -> str:
    return " MISSED" if missed else ""
