"""Real histories with daily refits: `evaluate` beside the judge's best peer."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path

from benchmarks.accuracy import from_judge
from benchmarks.speed.result import Result
from benchmarks.stacks import new_stack, seconds_of


def measure(data: Path) -> Iterator[Result]:
    judge = data.parent / "judge"
    for corpus in (data / "enron", data / "repos"):
        peers, scenario = from_judge(judge, "peers"), from_judge(judge, "scenario").plant(corpus, 1)
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):  # it would print one for each fit
            peers.walk_forward(scenario, peers.term_counts(scenario), peers.logistic_per_user, 1)
        peer = time.perf_counter() - start
        files = ("accesses", "documents") if scenario.documents else ("accesses",)
        options = [f"--{name}={corpus / name}.ndjson.gz" for name in files]
        with new_stack() as stack:
            evaluate = seconds_of(stack, "evaluate", *options)
        yield Result(f"`evaluate` on {corpus.name}", evaluate, "logistic regression per user", peer, 10, 30)
