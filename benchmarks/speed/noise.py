"""One day through `backfill` with 20 noise records for each access, beside the same day without them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, cycle
from pathlib import Path

from more_itertools import chunked

from benchmarks.speed.day import FIRST_RUN, Json, history_and_day
from benchmarks.speed.result import Result, median_run
from benchmarks.stacks import new_stack, seconds_of, wait_for_merges
from tests.support.deployments import Stack

RECORDS, NOISE = 40_000, 20


def measure(data: Path) -> Iterator[Result]:
    """Both days are loaded before either is timed, since the machine's speed drifts. They take turns to go first."""
    history, day, documents = history_and_day(RECORDS)
    work, turns = f"Score {len(day):,} records among {NOISE} times as much noise", cycle((1, -1))

    def run() -> Result:
        with _loaded(history, _with_noise(day), documents) as noisy, _loaded(history, day, documents) as clean:
            seconds = {stack.name: _timed(stack, len(history) + len(day)) for stack in (noisy, clean)[:: next(turns)]}
        return Result(work, seconds[noisy.name], "no noise", seconds[clean.name], 1 / 1.3)

    yield replace(run(), note=FIRST_RUN)
    yield median_run(run)


@contextmanager
def _loaded(history: list[Json], records: Iterable[Json], documents: list[Json]) -> Iterator[Stack]:
    with new_stack() as stack:
        stack.prepare(history, documents).command("backfill")
        for some in chunked(records, 20_000):
            stack.add(some, refresh=False)
        wait_for_merges(stack)
        yield stack


def _timed(stack: Stack, accesses: int) -> float:
    seconds = seconds_of(stack, "backfill")
    assert stack.count(stack.index, {"exists": {"field": "docportrait.status"}}) == accesses
    wait_for_merges(stack)  # or they would count against the other
    return seconds


def _with_noise(day: list[Json]) -> Iterator[Json]:
    """As on a file server: machine and system accounts, a virus scanner, a backup, and lock files."""
    scanner = {"name": "MsMpEng.exe", "executable": "C:\\Program Files\\Windows Defender\\MsMpEng.exe"}
    backup = {"name": "VeeamAgent.exe", "executable": "C:\\Program Files\\Veeam\\VeeamAgent.exe"}
    for record in day:
        name = f"~${record['file']['name']}"
        lock = {"name": name, "path": f"{record['file']['path'].rpartition('/')[0]}/{name}"}
        machine = {"name": f"{record['host']['name']}$"}
        kinds = [
            {"user": machine},
            {"user": {"name": "SYSTEM"}},
            {"process": scanner},
            {"process": backup},
            {"file": lock},
        ]
        events = ({"event": {"id": f"{record['event']['id']}-{n}", "action": "read"}} for n in range(NOISE))
        yield from chain([record], (record | event | kind for event, kind in zip(events, cycle(kinds))))
