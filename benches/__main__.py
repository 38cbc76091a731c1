"""Time puma_fast beside its peers, and print the ratios. Fails on a wrong answer, not on a time."""

import argparse
import json
import os
import platform
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from importlib.metadata import distributions
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from statistics import median

from benches import baseline, process, tables
from benches.cases import all_cases
from benches.cases.command import ERRORBARS
from benches.measure import Record, import_seconds, measure
from benches.page import write_pages
from benches.worker import Workers
from puma_fast._kernels.threads import thread_count

ROOT = Path(__file__).resolve().parents[1]
RECORDS = Path(".benchmarks", "performance.jsonl")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benches", description=__doc__)
    add, mode = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add(
        "-k",
        nargs="+",
        default=[],
        metavar="WORD",
        help="the cases with one of these in their name",
    )
    add("--backend", choices=["rust", "numba"], help="only this one")
    add("--ours", action="store_true", help="leave the peers out")
    add(
        "--costs", action="store_true", help="also measure threads, scaling, memory and compilation"
    )
    add("--tenth", action="store_true", help="a tenth of each case, to see that it works")
    add("--peer", metavar="PATH", help="errorbars' executable, if it is not on the PATH")
    add(
        "--out", type=Path, default=ROOT, metavar="FOLDER", help="write the pages under this folder"
    )
    mode("--list", action="store_true", help="print the cases' names")
    mode("--docs", action="store_true", help=f"measure everything into {RECORDS} and the pages")
    mode("--rewrite", action="store_true", help=f"write the pages again from {RECORDS}")
    mode("--quick", action="store_true", help="a tenth of each case of ours, beside the baseline")
    mode("--save-baseline", action="store_true", help="store quick runs in benches/baseline.json")
    options = parser.parse_args()
    rust = find_spec("puma_fast._core") is not None
    if not rust and (options.docs or options.backend == "rust" or os.environ.get("CI")):
        parser.error("this needs the Rust extension; install Rust and run `make build`.")
    options.backends = (options.backend,) if options.backend else ("rust", "numba")[not rust :]
    if options.docs and (options.backend or options.ours):
        parser.error("--docs needs both backends and the peers.")
    if options.docs and (options.k or options.tenth) and options.out.resolve() == ROOT:
        parser.error("the published pages come from one whole run; give --out for a trial.")
    if options.peer and not shutil.which(options.peer):
        parser.error(f"--peer is {options.peer!r}, which is not an executable.")
    options.names = [
        name
        for name, case in all_cases().items()
        if any(word in name or word == case.table for word in options.k or [""])
        and set(case.backends) & set(options.backends)
    ]
    if not options.names:
        parser.error(f"no case has any of {options.k} in its name; --list prints the names.")
    return options


def machine() -> Record:
    info = Path("/proc/cpuinfo")
    cpu = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    names = {peer.name.split()[0].lower() for case in all_cases().values() for peer in case.peers}
    names |= {"puma-fast", "numba"}
    found = {one.name.lower().replace("_", "-"): one.version for one in distributions()}
    versions = [f"{name} {found[name]}" for name in sorted(names & set(found))]
    if program := os.environ.get(ERRORBARS):
        versions.append(process.run(program, "--version").stdout.strip())
    return {
        "cpu": cpu[1] if cpu else platform.machine(),
        "cores": thread_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "versions": ", ".join([f"Python {platform.python_version()}", *versions]),
        "import_seconds": import_seconds(),
    }


def measured(options: argparse.Namespace, workers: Workers) -> Iterator[Record]:
    costs = options.costs or options.docs
    task = partial(measure, backends=options.backends, peers=not options.ours, costs=costs)
    for record in workers.each(task, options.names, options.tenth):
        print(f"{record['name']} took {record['took']:.1f} s", file=sys.stderr)
        yield record


def show(records: list[Record]) -> None:
    blocks = [tables.table_of(list(own)) for _, own in groupby(records, lambda one: one["table"])]
    blocks += [tables.cost_table(records), tables.summary(records)]
    print("\n\n".join(filter(None, blocks)))


def record_run(options: argparse.Namespace, workers: Workers) -> None:
    path = options.out / RECORDS
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", encoding="utf-8") as file:
        print(json.dumps(machine() | {"names": options.names}), file=file, flush=True)
        for record in measured(options, workers):
            print(json.dumps(record), file=file, flush=True)


def rewrite(folder: Path) -> None:
    if not (folder / RECORDS).exists():
        sys.exit(f"There is no {folder / RECORDS}; --docs measures it.")
    run, *records = map(json.loads, (folder / RECORDS).read_text(encoding="utf-8").splitlines())
    done = {record["name"] for record in records}
    print(tables.summary(records))
    write_pages(folder, run, records, [name for name in run["names"] if name not in done])


def quick(options: argparse.Namespace, workers: Workers) -> None:
    os.environ.update(baseline.ENVIRONMENT)
    task = partial(baseline.costs, backends=options.backends)

    def costs(names: Iterable[str]) -> dict[str, float]:
        return {key: cost for own in workers.each(task, names, True) for key, cost in own.items()}

    if options.save_baseline:
        runs = [costs(options.names) for _ in range(3)]
        if not workers.failed:
            kept = baseline.load() if options.k or options.backend else {}
            baseline.save(kept | {key: median(run[key] for run in runs) for key in runs[0]})
        return
    before, now = baseline.load(), costs(options.names)
    for _ in range(baseline.RETRIES):  # A slow spell passes, and a slowdown stays.
        again = costs(dict.fromkeys(key.split(",")[0] for key in baseline.slower(now, before)))
        now |= {key: min(cost, now[key]) for key, cost in again.items()}
    print(baseline.report(now, before))
    (folder := options.out / RECORDS.parent).mkdir(parents=True, exist_ok=True)
    (folder / "quick.json").write_text(json.dumps(now, indent=2), encoding="utf-8")


def main() -> None:
    options = parse_options()
    on_one_thread = options.quick or options.save_baseline
    workers = Workers(min(2, thread_count()) if on_one_thread else 1)
    if program := shutil.which(options.peer or "errorbars"):
        os.environ[ERRORBARS] = program  # The worker reads it as it lists the cases.
    if options.list:
        print("\n".join(f"{all_cases()[name].table:9} {name}" for name in options.names))
    elif on_one_thread:
        quick(options, workers)
    elif options.docs or options.rewrite:
        if options.docs:
            record_run(options, workers)
        rewrite(options.out)
    else:
        show(list(measured(options, workers)))
    workers.close()
    if workers.failed:
        sys.exit(f"These cases failed: {', '.join(workers.failed)}.")


if __name__ == "__main__":
    main()
