"""Runs the speed benchmarks and prints one table. Exits with 1 if a "must" is missed."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.speed.result import Result

BENCHMARKS = (
    "text",
    "portrait",
    "summaries",
    "context",
    "replay",
    "day",
    "new_documents",
    "read_only",
    "noise",
    "backfill",
    "live",
    "flood",
    "alert",
    "idle",
    "commands",
    "investigate",
)


def line(result: Result) -> tuple[str, bool]:
    """A row of the table, and whether its "must" is met."""
    if result.peer_seconds is None:
        met = [target is None or result.seconds <= target for target in (result.must, result.goal)]
        unit, beside = result.unit, ""
    else:
        met = [target is None or result.ratio >= target for target in (result.must, result.goal)]
        unit, beside = "×", f"{result.ratio:.2f}× the speed of {result.peer} ({result.peer_seconds:.3g} s)"
    targets = [
        "" if target is None else f"{target:.3g}{unit} {'met' if reached else 'MISSED'}"
        for target, reached in zip((result.must, result.goal), met, strict=True)
    ]
    return f"| {' | '.join([result.work, f'{result.seconds:.3g}{result.unit}', beside, *targets, result.note])} |", met[
        0
    ]


def main() -> int:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path, help="holds enron/, outliers/ and summaries/; the judge lies beside it")
    options.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    arguments, missed = options.parse_args(), False
    print("| work | time | beside | must | goal | note |\n|---|---|---|---|---|---|")
    for name in arguments.only:
        for row, met in map(line, import_module(f"benchmarks.speed.{name}").measure(arguments.data)):
            print(row, flush=True)
            missed |= not met
    return int(missed)


sys.exit(main())
