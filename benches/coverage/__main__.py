"""The coverage study: how often intervals hold the truth, and how often tests and verdicts err."""

import argparse
import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor, as_completed
from itertools import groupby

import numpy as np

from benches.coverage import (
    curves,
    decisions,
    differences,
    everyday,
    grid,
    held_out,
    judging,
    multilabel,
    one_system,
    pages,
    ranks,
    real,
    repeats,
)
from benches.coverage.outcome import HEADER, flagged, measure, row

PARTS = {
    "One system": one_system.CELLS,
    "Differences": differences.CELLS,
    "Decisions": decisions.CELLS,
    "Thresholds and curves": curves.CELLS,
    "Ranks": ranks.CELLS,
    "Synthetic grid": grid.CELLS,
    "Everyday metrics": everyday.CELLS,
    "Repeated samples": repeats.CELLS,
    "Multilabel and ordered": multilabel.CELLS,
    "Battles and judges": judging.CELLS,
    "Held out": held_out.CELLS + everyday.HELD_OUT,
}
CELLS = [(part, cell) for part, cells in PARTS.items() for cell in cells]
LINE = "{:10} {:17} {:56} {:>5} {:>4} {:>8} {:>7}  {}  {}"


def parse():
    parser = argparse.ArgumentParser(prog="python -m benches.coverage", description=__doc__)
    add = parser.add_argument
    add("-k", nargs="+", default=[], help="words of the part, kind, metric, population or figure")
    add("--sizes", type=int, nargs="+", help="only the cells with these n")
    add("--sets", type=int, default=500, help="data sets a cell")
    add("--jobs", type=int, help="processes; by default one per CPU")
    add("--missed", action="store_true", help="print only the cells that miss a target")
    add("--held-out", action="store_true", help="run the held-out cells instead")
    add("--docs", action="store_true", help="run every cell, and rewrite both pages")
    options = parser.parse_args()
    if options.docs and (options.k or options.sizes or not real.DATA.is_dir()):
        parser.error(f"--docs needs every cell: no -k or --sizes, and the data in {real.DATA}")
    return options


def wanted(part, cell, options):
    aims = " ".join(target.label for target in cell.aims)
    text = f"{part} {cell.kind} {cell.title} {cell.scenario} {aims}".lower()
    return (
        (options.docs or options.held_out == (part == "Held out"))
        and cell.n in (options.sizes or [cell.n])
        and all(word.lower() in text for word in options.k)
    )


def quietly():
    os.environ["PUMA_FAST_THREADS"] = "1"
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")


def work(indices, sets):
    """Cells hold closures, which cannot be pickled, so a process is sent their places."""
    return dict(zip(indices, measure([CELLS[i][1] for i in indices], sets), strict=True))


def family(index):
    cell = CELLS[index][1]
    return cell.kind, cell.title, cell.population, cell.options


def main():
    options, outcomes = parse(), {}
    chosen = [i for i, (part, cell) in enumerate(CELLS) if wanted(part, cell, options)]
    if not real.DATA.is_dir():
        synthetic = [i for i in chosen if not CELLS[i][1].population.real]
        skipped, chosen = len(chosen) - len(synthetic), synthetic
        print(f"Skipping {skipped} cells of real data: {real.DATA} is absent.", file=sys.stderr)
    print(LINE.format(*HEADER).rstrip(), flush=True)
    with ProcessPoolExecutor(options.jobs, initializer=quietly) as pool:
        tasks = [pool.submit(work, list(same), options.sets) for _, same in groupby(chosen, family)]
        try:
            for task in as_completed(tasks):
                for index, outcome in task.result().items():
                    outcomes[index], cell = outcome, CELLS[index][1]
                    if flagged(cell, outcome) or not options.missed:
                        print(LINE.format(*row(cell, outcome)).rstrip(), flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    missed = sum(flagged(CELLS[i][1], outcome) for i, outcome in outcomes.items())
    absent = sum(outcome.remark.startswith("unavailable") for outcome in outcomes.values())
    seconds = sum(outcome.seconds for outcome in outcomes.values())
    print(f"{len(chosen)} cells: {missed} flagged, {absent} unavailable; {seconds:.0f} s of CPU.")
    if options.docs:
        parts = {part: [] for part in PARTS}
        for index in chosen:
            part, cell = CELLS[index]
            parts[part].append((cell, outcomes[index]))
        pages.write(parts, options.sets)


if __name__ == "__main__":
    main()
