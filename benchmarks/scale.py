"""A day of 500 accesses a person, and the refit after it, for organisations of several sizes. Names and paths only."""

import argparse
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from more_itertools import chunked

from benchmarks.speed.day import last_friday
from benchmarks.stacks import new_stack, seconds_of
from docportrait.sandbox.company import Company
from docportrait.sandbox.servers import Redis
from tests.deployments import Stack, access, wait_for

_COLUMNS = ("users", "accesses", "score and assess", "µs an access", "refit", "largest process", "portrait", "Redis")


def measure(people: int, per_day: int) -> list[str]:
    thursday = last_friday() - timedelta(1)
    with Redis() as redis, new_stack(redis.url) as stack, stack.prepare().celery("worker") as worker:
        wait_for(stack.deployment.broker.processes)
        with _peak_memory(worker.pid) as peak:
            _load(stack, Company(thursday, people, 2, text=False, per_day=25, stories=False), 0)
            _fit_through(stack, f"{thursday}T00:00:00Z")
            count = _load(stack, Company(thursday, people, 2, text=False, per_day=per_day, stories=False), 1)
            scoring = seconds_of(stack, "backfill")
            assert not stack.unscored()
            refit = _fit_through(stack, f"{thursday + timedelta(1)}T00:00:00Z")
        cache, users = stack.deployment.cache, stack.deployment.models.newest().users.values()
        portraits = [len(data) for data in cache.get([f"part:{own['portrait']}" for own in users if "portrait" in own])]
        with cache.connection() as client:
            used = client.info("memory")["used_memory"]
    sizes = f"{peak[0] / 1e3:,.0f} MB", f"{sum(portraits) / len(portraits) / 1e3:.1f} KB", f"{used / 1e6:,.0f} MB"
    return [f"{people:,}", f"{count:,}", f"{scoring:.1f} s", f"{scoring / count * 1e6:.0f}", f"{refit:.1f} s", *sizes]


def _load(stack: Stack, company: Company, index: int) -> int:
    count, staff = 0, company.staff
    for company.staff in chunked(staff, 500):  # so that the generator holds only so many people's day at once
        records = company.records_of(index)
        stack.add([r | {"event": r["event"] | {"id": f"{r['event']['id']}-{count}"}} for r in records], refresh=False)
        count += len(records)
    stack.cluster.refresh(stack.index)
    return count


def _fit_through(stack: Stack, time_of_day: str) -> float:
    """One record on a day has `backfill` fit that day's model."""
    stack.add([access(time_of_day, time_of_day)])
    return seconds_of(stack, "backfill")


@contextmanager
def _peak_memory(parent: int) -> Iterator[list[int]]:
    """The most kilobytes that any of a worker's processes has held."""
    peak, ended = [0], threading.Event()

    def watch() -> None:
        while not ended.wait(0.5):
            for child in Path(f"/proc/{parent}/task/{parent}/children").read_text().split():
                with suppress(OSError, IndexError):  # it has ended
                    peak[0] = max(peak[0], int(Path(f"/proc/{child}/status").read_text().split("VmHWM:")[1].split()[0]))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        time.sleep(0.6)
        ended.set()


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("people", type=int, nargs="*", default=[100, 1000, 10_000])
    options.add_argument("--per-day", type=int, default=500)
    arguments = options.parse_args()
    print(f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|")
    for size in arguments.people:
        print(f"| {' | '.join(measure(size, arguments.per_day))} |", flush=True)
