"""One day's records through `backfill`, start-up included, beside a loop that only reads and updates them."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from more_itertools import chunked, take

from benchmarks.speed.result import Result, median_run
from benchmarks.stacks import new_stack, seconds_of, wait_for_merges
from docportrait.cluster import client
from docportrait.sandbox.company import Company
from tests.support.deployments import ACCESSES, Stack, last_friday

Json = dict[str, Any]
RECORDS = 200_000
FIRST_RUN = "the first run on this cluster"
_PEOPLE, _HISTORY_DAYS = 500, 9
_PAGE = 5000


def measure(data: Path) -> Iterator[Result]:
    """The first run has no target, because Java is still compiling the cluster's code."""
    history, day, documents = history_and_day(RECORDS)

    def run() -> Result:
        seconds, peer = timed(history, day, documents, fetch=False)
        return Result(f"Score {len(day):,} records on known documents", seconds, "a bare loop", peer, 0.7, 1)

    yield replace(run(), must=None, goal=None, note=FIRST_RUN)
    yield median_run(run)


def history_and_day(records: int) -> tuple[list[Json], list[Json], list[Json]]:
    """Generates a quiet week, the start of a busy day, and the documents."""
    quiet, busy = (Company(last_friday(), _PEOPLE, _HISTORY_DAYS, per_day=n, stories=False) for n in (20, 460))
    history = list(quiet.records(*range(_HISTORY_DAYS - 1)))
    return history, take(records, busy.records(_HISTORY_DAYS - 1)), list(quiet.documents())


def timed(history: list[Json], day: list[Json], documents: list[Json], fetch: bool, **toml: str) -> tuple[float, float]:
    with new_stack(**toml) as stack:
        stack.prepare(history, documents).command("backfill")
        stack.create(f"{stack.name}.bare", ACCESSES)
        for index in (f"{stack.name}.bare", stack.index):
            stack.add(day, index)
        wait_for_merges(stack)
        peer = _bare_loop(stack, fetch)
        stack.cluster.request("DELETE", f"{stack.name}.bare")  # or its merges would count against `backfill`
        seconds = seconds_of(stack, "backfill")
        assert stack.unscored() == stack.count(f"{stack.name}-scores", {"match_all": {}})
        return seconds, peer


@patch.object(client, "BULK_ACTIONS", _PAGE)  # one request for each page, as when the targets were set
def _bare_loop(stack: Stack, fetch: bool) -> float:
    start, cluster, index = time.perf_counter(), stack.cluster, f"{stack.name}.bare"
    for hits in cluster.scan(index, {}, size=_PAGE):
        for some in chunked(hits, 1000) if fetch else ():
            cluster.get_many(f"{stack.name}.documents", [hit["_source"]["file"]["hash"]["sha256"] for hit in some])
        cluster.write([({"update": {"_index": index, "_id": h["_id"]}}, {"doc": {"seen": {"score": 1}}}) for h in hits])
    return time.perf_counter() - start
