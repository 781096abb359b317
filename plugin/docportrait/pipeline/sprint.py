"""Replays a run of small days in memory, and stores it in a few requests. Day by day, the requests would be the work.

The results are those of `catch_up`, which also takes whatever is not plain sailing. The records get their scores last,
so after a crash the days are still pending, and replaying them again changes nothing that was stored.
"""

import logging
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

from more_itertools import consume, map_reduce

from docportrait.cache.lease import lease
from docportrait.detection.model import Model
from docportrait.errors import DocportraitError
from docportrait.pipeline.alerting.publish import publish
from docportrait.pipeline.backlog import Backlog, Manner, refresh_sources
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment.days import PendingDays
from docportrait.pipeline.enrichment.documents import watched_documents
from docportrait.pipeline.live import first_live_day
from docportrait.pipeline.memory import Memory
from docportrait.pipeline.replay import due_days
from docportrait.pipeline.store import ledger
from docportrait.pipeline.store.models import newest_key
from docportrait.pipeline.store.write_behind import WriteBehind

log = logging.getLogger(__name__)

_SMALL_DAY = 2000  # records; a larger one is worth spreading
_MOST_DAYS, _MOST_RECORDS, _MOST_USERS = 60, 15_000, 1000  # a few seconds' work, and a model that fits in memory
_TRIES = 2  # that crash; then days are taken one by one for an hour, which narrows a crash down to its record


def sprint(deployment: Deployment, work: Backlog, models: dict[int, str], manner: Manner) -> int | None:
    """Takes the first days of `work` if they are small and new, and then returns the day to go on from."""
    days, cache = _suitable(deployment, work, models, manner), deployment.cache
    if not days or int(cache.table("sprints").get("tries", 0)) >= _TRIES:
        return None
    cache.add("sprints", {"tries": 1}, 3600)
    try:
        following = _sprint(deployment, {day: work[day] for day in days}, models, manner)
    except DocportraitError:  # the cluster's fault, not a record's
        cache.add("sprints", {"tries": -1}, 3600)
        raise
    except Exception:
        log.exception("Replaying %d days at once failed", len(days))
        return None
    cache.delete(["sprints"])
    return following


def _suitable(deployment: Deployment, work: Backlog, models: dict[int, str], manner: Manner) -> list[int]:
    """Past days in a row, of which nothing is stored yet."""
    if manner.rescore or manner.rate or not work:
        return []
    first, days, total = min(work), [], 0
    end = min([first_live_day(deployment), *(day for day in models if day >= first)])
    for day in sorted(work)[:_MOST_DAYS]:
        size = sum(stretch.count for _, stretch in work[day])
        if day >= end or size > _SMALL_DAY or (total := total + size) > _MOST_RECORDS:
            break
        days.append(day)
    if len(days) < 2 or len(deployment.models.for_scoring(newest_key(models, first), first).users) > _MOST_USERS:
        return []
    touched = ledger.first_day(deployment, {"gte": first})
    return [day for day in days if touched is None or day < touched]


def _sprint(deployment: Deployment, work: Backlog, models: dict[int, str], manner: Manner) -> int | None:
    first, last, parent = min(work), max(work), newest_key(models, min(work))
    by_source = map_reduce(chain(*work.values()), lambda job: job[0].source.name)
    reads = [PendingDays(jobs[0][0], [stretch for _, stretch in jobs]) for jobs in by_source.values()]
    if strays := [day for read in reads for day in read.days_with_strays()]:
        earlier = {day: jobs for day, jobs in work.items() if day < min(strays)}
        return _sprint(deployment, earlier, models, manner) if earlier else None

    previous, newest = deployment.models.load(parent) if parent else None, max(models, default=first) <= first
    dues = ledger.Dues(deployment, previous.day if previous else None, first, last, newest=newest)
    accesses = [reading.access for read in reads for reading in read.page.readings]
    keys = [key for read in reads for key, _ in read.page.documents(read.page.readings)]
    with ThreadPoolExecutor(1) as writer:
        shelf = WriteBehind(deployment.shelf, writer)
        memory = Memory(deployment.config.detection, shelf, accesses, keys, watched_documents(deployment))
        memory.resume(previous, dues.lessons)
        consume(memory.replay(work))
        shelf.wait()

    with lease(deployment.cache, "assess", wait=True):
        if ledger.first_day(deployment, {"gte": first, "lte": last}) is not None:
            return None  # live scoring has marked one of the days meanwhile
        _store_days(deployment, memory, late=not newest, models={day: m for day, (_, m) in shelf.models.items()})
    with lease(deployment.cache, "write-back"):
        deployment.models.enter({day: key for day, (key, _) in shelf.models.items()}, parent)
        whole = [read.write(memory.scored, manner) for read in reads]
        refresh_sources(deployment)
    dues.taught()
    deployment.models.release([parent], shelf.models[last][0])
    return last + 1 if all(whole) else first


def _store_days(deployment: Deployment, memory: Memory, models: dict[int, Model], *, late: bool) -> None:
    publish(deployment, models, [lesson.risk for lesson in memory.days.values()])
    entries = []
    for lesson in memory.days.values():
        assessed = ledger.Assessment(lesson.summary, lesson.risk, sorted(due_days(lesson.risk, memory.settings)))
        entries.append(ledger.evidence_entry(deployment, lesson.evidence))
        entries.append(ledger.assessment_entry(deployment, assessed, late=late))
    deployment.cluster.write(entries)
