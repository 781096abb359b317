"""Spreads jobs over the Celery workers.

The items wait in a Redis list and the tasks only say "take one from that list", so no record passes through the
broker and its queue stays short. The caller takes items too, and redoes any whose worker has died, so it never waits
on a queue that it blocks, and nothing waits for Celery's redelivery.
"""

import logging
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pkgutil import resolve_name
from typing import Any, TypeVar, get_type_hints

from msgspec import Struct

from docportrait.cache.broker import BULK
from docportrait.cache.lease import is_held, lease
from docportrait.codec import pack, unpack
from docportrait.errors import DocportraitError, UnavailableError
from docportrait.pipeline.deployment import Deployment

T = TypeVar("T")
R = TypeVar("R")
log = logging.getLogger(__name__)


class _Order(Struct, array_like=True):
    job: str
    position: int
    item: bytes
    priority: int


class _Reply(Struct, array_like=True):
    position: int
    result: bytes = b""
    error: str = ""
    passing: bool = False
    spread_seconds: float = 0


def spread(deployment: Deployment, job: Callable[..., R], items: Sequence[T], priority: int = BULK) -> list[R]:
    """`job` takes the deployment, or a shelf and the detection settings, and then an item. It may run twice."""
    if len(items) < 2:
        return [_call(deployment, job, item) for item in items]
    deployment.shelf.flush()
    results: dict[int, R] = {}
    start = time.monotonic()
    name, helpers = f"{job.__module__}:{job.__qualname__}", min(len(items), deployment.broker.processes()) - 1
    with _posted(deployment, name, items, priority, helpers) as run:
        while order := deployment.broker.pop(f"{run}:orders"):
            position = unpack(_Order, order).position
            results[position] = _call(deployment, job, items[position])
        while len(results) < len(items):
            if reply := deployment.broker.pop(f"{run}:replies", wait=0.5):
                results.update([_opened(_types(job)[-1], unpack(_Reply, reply))])
            elif (left := _abandoned(deployment, run, set(range(len(items))) - results.keys())) is not None:
                results[left] = _call(deployment, job, items[left])
    deployment.spread_seconds += time.monotonic() - start
    return [results[position] for position in range(len(items))]


def delegate(deployment: Deployment, job: str, item: object, kind: type[R], meanwhile: Callable[[], None]) -> R:
    """Has a worker run the job named `module:function`, and calls `meanwhile` a few times a second until it is done."""
    with _posted(deployment, job, [item], BULK, helpers=1) as run:
        waited = unattended = 0
        while not (reply := deployment.broker.pop(f"{run}:replies", wait=0.2)):
            meanwhile()
            waited += 1
            if not deployment.broker.length(f"{run}:orders"):
                unattended = 0 if is_held(deployment.cache, f"{run}:0") else unattended + 1
            elif waited % 25 == 0 and not deployment.broker.queued():  # a worker took the task, and died
                deployment.broker.send("work", run, priority=BULK)
            if unattended > 15:
                raise UnavailableError("A worker stopped in the middle of its job. See the workers' log.")
        answer = unpack(_Reply, reply)
        deployment.spread_seconds += answer.spread_seconds
        return _opened(kind, answer)[1]


def work(deployment: Deployment, run: str) -> None:
    """A worker's side: one item, after which it queues up again, behind anything more urgent."""
    if not (packed := deployment.broker.pop(f"{run}:orders")):
        return
    order = unpack(_Order, packed)
    if not order.job.startswith("docportrait."):
        raise DocportraitError(f"{order.job} is not one of our jobs.")
    with lease(deployment.cache, f"{run}:{order.position}"):
        try:
            job, deployment.spread_seconds = resolve_name(order.job), 0
            result = _call(deployment, job, unpack(_types(job)[-2], order.item))
            deployment.shelf.flush()
            reply = _Reply(order.position, pack(result), spread_seconds=deployment.spread_seconds)
        except DocportraitError as error:
            reply = _Reply(order.position, error=str(error), passing=isinstance(error, UnavailableError))
        except Exception as error:
            log.exception("%s failed", order.job)
            reply = _Reply(order.position, error=f"{order.job} failed with {error!r}. See the workers' log.")
        deployment.broker.push(f"{run}:replies", [pack(reply)])
    if deployment.broker.length(f"{run}:orders"):
        deployment.broker.send("work", run, priority=order.priority)


@contextmanager
def _posted(deployment: Deployment, job: str, items: Sequence[Any], priority: int, helpers: int) -> Iterator[str]:
    run = f"run:{uuid.uuid4().hex}"
    deployment.broker.push(
        f"{run}:orders", [pack(_Order(job, n, pack(item), priority)) for n, item in enumerate(items)]
    )
    try:
        for _ in range(helpers):
            deployment.broker.send("work", run, priority=priority)
        yield run
    finally:
        with suppress(UnavailableError):
            deployment.cache.delete([f"{run}:orders", f"{run}:replies"])


def _abandoned(deployment: Deployment, run: str, waiting: set[int]) -> int | None:
    free = next((n for n in sorted(waiting) if not is_held(deployment.cache, f"{run}:{n}")), None)
    return None if deployment.broker.length(f"{run}:replies") else free


def _opened(kind: type[R], reply: _Reply) -> tuple[int, R]:
    if reply.error:
        raise (UnavailableError if reply.passing else DocportraitError)(reply.error)
    return reply.position, unpack(kind, reply.result)


def _call(deployment: Deployment, job: Callable[..., R], item: object) -> R:
    if _types(job)[0] is Deployment:
        return job(deployment, item)
    return job(deployment.shelf, deployment.config.detection, item)


@cache
def _types(job: Callable[..., Any]) -> list[Any]:
    """Of each parameter, and last of the result."""
    return list(get_type_hints(job).values())
