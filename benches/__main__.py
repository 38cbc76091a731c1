"""Time puma_fast beside its peers, and print the ratios. Fails on a wrong answer, not on a time."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from benches import tables
from benches.costs import import_seconds
from benches.page import write_page

ROOT = Path(__file__).resolve().parents[1]
BASELINE = ROOT / "benches" / "baseline.json"
# The figures behind the page, so that a few cases can be redone without the rest.
PUBLISHED = ROOT / ".benchmarks" / "published.json"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benches", description=__doc__)
    add = parser.add_argument
    add("-k", default="", metavar="EXPRESSION", help="pytest's filter, such as 'auc and rust'")
    add("--quick", action="store_true", help="run a tenth of each case, beside the baseline")
    add("--ours", action="store_true", help="leave the peers out, for tuning")
    add(
        "--costs",
        action=argparse.BooleanOptionalAction,
        help="measure threads, memory, scaling and floors (default: unless --quick or --ours)",
    )
    add("--save-baseline", action="store_true", help="store a quick run as benches/baseline.json")
    add("--docs", action="store_true", help="write docs/performance.md; -k redoes those cases")
    options = parser.parse_args()
    options.quick |= options.save_baseline
    if options.costs is None:
        options.costs = not (options.quick or options.ours)
    if options.docs and (options.quick or options.ours or not options.costs):
        parser.error("--docs needs the full sizes, peers and costs; give no other option but -k.")
    if options.save_baseline and options.ours:
        parser.error("--save-baseline needs the peers; leave --ours out.")
    return options


def run_suite(options: argparse.Namespace, output: Path) -> int:
    output.parent.mkdir(exist_ok=True)
    output.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "benches", "-q", "--tb=short", "-k", options.k]
    command += [f"--{flag}" for flag in ("quick", "ours", "costs") if getattr(options, flag)]
    command += [
        f"--benchmark-json={output}",
        # The peers get the same budget. A shared machine can be slow for a second at a time.
        f"--benchmark-max-time={0.15 if options.quick else 2}",
        "--benchmark-min-rounds=2",
        "--benchmark-quiet",
    ]
    return subprocess.run(command, cwd=ROOT).returncode


def show(*blocks: str) -> None:
    print("".join(f"\n{block}\n" for block in blocks if block), end="")


def main() -> int:
    options = parse_options()
    output = ROOT / ".benchmarks" / ("quick.json" if options.quick else "full.json")
    status = run_suite(options, output)
    if not output.exists() or not output.stat().st_size:
        return status
    report = json.loads(output.read_text(encoding="utf-8"))
    results = tables.results_of(report)
    if not results:
        return status

    # Must and Aim are set for the full sizes, so a quick run is held to its baseline instead.
    speed = tables.speed_rows(results, targets=not options.quick)
    show(tables.markdown(speed), tables.scaling_notes(results))
    if options.quick and not options.ours:
        baseline, ratios = json.loads(BASELINE.read_text()), tables.ratios(results)
        show(tables.markdown(tables.baseline_rows(ratios, baseline)))
        if options.save_baseline and status == 0:
            kept = baseline if options.k else {}
            BASELINE.write_text(json.dumps(kept | ratios, indent=2) + "\n")
    if options.costs:
        imports = tables.import_note(import_seconds())
        show(tables.markdown(tables.cost_rows(results)), imports)
        if options.docs and status == 0:
            if any(len(runs) < 2 for runs in results.values()):
                sys.exit("--docs needs both backends; install Rust and run `make build`.")
            results = (json.loads(PUBLISHED.read_text()) if options.k else {}) | results
            PUBLISHED.write_text(json.dumps(results))
            write_page(ROOT / "docs", results, report["machine_info"], imports)
    if status:
        show("Some cases failed, and are left out of the tables. Nothing was saved.")
    return status


if __name__ == "__main__":
    sys.exit(main())
