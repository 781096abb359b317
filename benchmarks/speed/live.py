"""From a record's indexing to its score in live mode: alone, and beside whatever could hold it up."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path

import numpy as np

from benchmarks.speed.result import Result
from benchmarks.stacks import new_stack, running
from benchmarks.traffic import Json, ingest
from docportrait.sandbox.company import Company
from tests.support.deployments import Stack, access, days_ago, last_friday, wait_for

RATE, SECONDS, PEOPLE = 1000, 40, 1000
HUGE_BYTES = 50_000_000
_HUGE_KEYS = [f"{n:064x}" for n in range(3)]


def measure(data: Path) -> Iterator[Result]:
    return beside_each(
        {
            "during a refit": _refit,
            "alone": lambda _: time.sleep(SECONDS),
            "during a backfill": lambda stack: stack.command("backfill", "--from", str(days_ago(130)), timeout=None),
            f"beside documents of {HUGE_BYTES / 1e6:.0f} MB": _huge_documents,
        }
    )


def beside_each(cases: dict[str, Callable[[Stack], object]]) -> Iterator[Result]:
    company = Company(last_friday(), PEOPLE, days=5, per_day=25, stories=False)
    records = list(company.records())
    with new_stack() as stack:
        stack.prepare(records, company.documents()).command("backfill")
        stack.add(Company(days_ago(120), PEOPLE, days=7, per_day=25, stories=False).records())
        _crawl_huge_documents(stack)
        with running(stack):
            for name, work in cases.items():
                yield _beside(stack, records, name, work)


def _beside(stack: Stack, records: list[Json], name: str, work: Callable[[Stack], object]) -> Result:
    """Ingests for as long as the work lasts. Follows two records of each request, looking four times a second."""
    waiting: dict[str, float] = {}
    waits: list[float] = []

    def look() -> bool:
        for hit in stack.cluster.get_many(stack.index, list(waiting), ["docportrait.status"]):
            if hit and hit["_source"]:
                waits.append(time.monotonic() - waiting.pop(hit["_id"]))
        return not waiting

    with ThreadPoolExecutor(1) as thread:
        start, other = time.monotonic(), thread.submit(work, stack)
        for ids in takewhile(lambda _: not other.done(), ingest(stack, records, RATE, 3600)):
            waiting |= dict.fromkeys((ids[0], ids[-1]), time.monotonic())
            look()
        other.result()
    seconds = time.monotonic() - start
    wait_for(look, 300)
    note = f"median {np.median(waits):.1f} s, over {seconds:.0f} s at {len(waits) / 8 / seconds * RATE:,.0f} a second"
    return Result(f"Indexing to score, p99, {name}", float(np.percentile(waits, 99)), must=3, goal=1.5, note=note)


def _refit(stack: Stack) -> None:
    """The scheduler has just begun today's."""

    def done() -> bool:
        newest = stack.deployment.models.entries()[-1]
        return newest["day"] == stack.deployment.today() and newest["labelled"]

    assert not done()
    wait_for(done, 300)


def _crawl_huge_documents(stack: Stack) -> None:
    """Before the timing, because indexing them is the crawler's work, and takes a small cluster seconds."""
    text = " ".join(f"word{n}" for n in range(HUGE_BYTES // 12))
    index = f"{stack.name}.documents"
    for key in _HUGE_KEYS:
        stack.cluster.write([({"index": {"_index": index, "_id": key}}, {"content": text})], refresh=True)


def _huge_documents(stack: Stack) -> None:
    """Somebody opens them, one after the other."""
    for key in _HUGE_KEYS:
        stack.add([access(key, datetime.now(UTC), file={"name": "dump.txt", "hash": {"sha256": key}})])
        _until_scored(stack, key)


def _until_scored(stack: Stack, key: str) -> None:
    wait_for(lambda: stack.cluster.get_many(stack.index, [key], ["docportrait.status"])[0]["_source"])
