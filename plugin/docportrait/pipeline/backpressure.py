"""Slows bulk jobs down while live scoring has work. Priorities and niceness do not reach the cluster."""

import time
from collections.abc import Iterable, Iterator

from docportrait.cache.client import Cache

_GIVING_WAY, _LAGGING = "giving-way", "lagging"
_SLOW_POLL, _LONGEST_PAUSE, _HOLDS = 1, 5, 10  # seconds


def give_way(cache: Cache, seconds: float) -> None:
    """A poll that has found work calls this, with the time that it took."""
    cache.put(dict.fromkeys((_GIVING_WAY, _LAGGING) if seconds > _SLOW_POLL else (_GIVING_WAY,), b""), _HOLDS)


def is_giving_way(cache: Cache) -> bool:
    """Whether bulk jobs should run few calls at a time, with short pages."""
    return cache.has(_GIVING_WAY)


def with_pauses[T](cache: Cache, pages: Iterable[T]) -> Iterator[T]:
    """After a slow poll, waits after each page for as long as it took, since even one job can fill a small cluster."""
    for page in pages:
        started = time.monotonic()
        yield page
        if cache.has(_LAGGING):
            time.sleep(min(time.monotonic() - started, _LONGEST_PAUSE))
