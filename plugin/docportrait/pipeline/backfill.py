"""Drives a backfill from outside the workers: counts the work, hands it out in slices, and rides out failures."""

import logging
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from docportrait.cache.broker import BULK
from docportrait.cache.lease import lease
from docportrait.detection.calendar import date_of
from docportrait.errors import InputError, UnavailableError
from docportrait.pipeline.backlog import HORIZON_DAYS, Manner, Request, backlog, refresh_sources
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment.pending import Pending
from docportrait.pipeline.enrichment.records import Span
from docportrait.pipeline.spread import delegate

R = TypeVar("R")
log = logging.getLogger(__name__)
_PATIENCE = 600  # seconds of failures in a row


@dataclass(frozen=True)
class Plan:
    request: Request
    untimely: bool  # whether it takes the records that have no usable time
    records: int
    days: int


def plan(deployment: Deployment, start: int | None, end: int | None, *, rescore: bool, rate: int | None) -> Plan:
    """Raises, with the fix, if a backfill could not work or the range holds no records at all."""
    deployment.require_ready()
    refresh_sources(deployment)
    tomorrow = deployment.start_of(deployment.today() + 1)
    until = min(tomorrow, tomorrow if end is None else end)
    since = deployment.start_of(deployment.day_of(until - 1) - HORIZON_DAYS) if start is None else start
    if since >= until:
        raise InputError("The range is empty: --from must be before --to, and not in the future.")
    manner = Manner(rescore=rescore, rate=rate, progress=f"progress:{uuid.uuid4().hex}")
    request = Request(list(deployment.sources), since, until, manner)
    work = backlog(deployment, request)
    stretches = [stretch for day in work.values() for _, stretch in day]
    if end is None:
        stretches += filter(None, (Pending(deployment, s, rescore).untimely() for s in deployment.sources.values()))
    if not work:
        _require_records(deployment, Span(since, until))
    return Plan(request, end is None, sum(stretch.pending for stretch in stretches), len(work))


def backfill(deployment: Deployment, planned: Plan, progress: Callable[[int], None]) -> None:
    """Returns when every record is done. `progress` hears the count a few times a second."""
    request = planned.request

    def report() -> None:
        progress(int(deployment.cache.table(request.manner.progress).get("done", 0)))

    def ask(job: str, item: object, kind: type[R]) -> R:
        return _patiently(lambda: delegate(deployment, f"docportrait.pipeline.{job}", item, kind, report))

    with lease(deployment.cache, "backfill", wait=True):
        start = request.start
        while start < request.end:
            start = ask("catch_up:catch_up", replace(request, start=start), int)
            _patiently(lambda: deployment.broker.send("chore", "label", priority=BULK))
        if planned.untimely:
            ask("enrichment.enrich:enrich_untimely", request.manner, type(None))
        ask("chores:finish_backfill", request, type(None))
    _patiently(report)


def _patiently(step: Callable[[], R]) -> R:
    deadline, pause = time.monotonic() + _PATIENCE, 0.5
    while True:
        try:
            return step()
        except UnavailableError as error:
            if time.monotonic() > deadline:
                raise
            log.warning("%s Trying again.", error)
            time.sleep(pause)
            pause = min(2 * pause, 8)


def _require_records(deployment: Deployment, span: Span) -> None:
    sources = [Pending(deployment, source, everything=True) for source in deployment.sources.values()]
    if any(pending.days([span]) for pending in sources):
        return
    indices = ", ".join(pending.source.index for pending in sources)
    if days := [day for pending in sources for day in pending.days([Span(0, deployment.start_of(deployment.today()))])]:
        raise InputError(
            f"{indices} has no records in that range. They run from {date_of(min(days))} to {date_of(max(days))}: "
            f"pass --from {date_of(min(days))}."
        )
    raise InputError(
        f"{indices} has no records to score: it is empty, or none fits the preset. "
        "Load some, or correct the source's `index` and `preset`; `docportrait check` tells which."
    )
