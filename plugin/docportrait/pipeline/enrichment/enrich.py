"""Scores pending records: read, score, mark the day, write back."""

import logging
from collections import Counter

from more_itertools import chunked, map_reduce
from msgspec import Struct

from docportrait.cache.broker import BULK, URGENT
from docportrait.cluster.client import Json
from docportrait.detection.results import Scored
from docportrait.detection.score import score
from docportrait.errors import DocportraitError
from docportrait.pipeline.backlog import Manner
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment import floods, records, results
from docportrait.pipeline.enrichment.page import Page
from docportrait.pipeline.enrichment.pending import Pending, Stretch
from docportrait.pipeline.monitoring import tally
from docportrait.pipeline.spread import spread
from docportrait.pipeline.store import marks
from docportrait.pipeline.store.models import newest_key

log = logging.getLogger(__name__)
_TRIES = 2  # of a group of records that crashes its worker, before it is split
_SPLIT = 16


class Batch(Struct, frozen=True, array_like=True):
    source: str
    stretches: list[Stretch]
    day: int
    model: str
    manner: Manner


def enrich_stretch(pending: Pending, stretch: Stretch, day: int, model: str, manner: Manner, most: int = 0) -> bool:
    """Scores what is pending of a day, or its `most` newest batches. Says whether nothing is left."""
    groups = pending.batches(stretch)
    batches = [Batch(pending.source.name, group, day, model, manner) for group in groups[-most:]]
    done = spread(pending.deployment, enrich, batches, URGENT if manner.urgent else BULK)
    return all(done) and len(batches) == len(groups)


def enrich_untimely(deployment: Deployment, manner: Manner) -> None:
    """Records with no time, or one in a day that has not begun, belong to no day of a replay."""
    for source in deployment.sources.values():
        pending, today = Pending(deployment, source, manner.rescore), deployment.today()
        if stretch := pending.untimely():
            enrich_stretch(pending, stretch, today, newest_key(deployment.models.keys(refresh=True), today), manner)


def enrich(deployment: Deployment, batch: Batch) -> bool:
    """False if some records are left, as when somebody changed one meanwhile."""
    source, manner = deployment.sources[batch.source], batch.manner
    pending = Pending(deployment, source, manner.rescore, manner.lane)
    query = pending.query([records.Span(batch.stretches[0].span.start, batch.stretches[-1].span.end)])
    outcomes: Counter[str] = Counter()
    seen = 0
    for hits in records.pages(deployment, source, query, min(records.PAGE, manner.rate or records.PAGE)):
        seen += len(hits)
        if manner.lane and floods.divert(deployment, source, manner.lane, hits):
            return False
        if manner.rate:
            deployment.cache.pace("turn", len(hits) / manner.rate)
        if new := hits if manner.rescore else results.without_result(deployment, source, hits):
            outcomes += _guarded(deployment, batch, new)
        tally.progress(deployment, manner.progress, len(new))
        if manner.urgent and outcomes["written"] >= records.PAGE:
            return False  # a burst at one instant must not hold up the next poll
    pending.after_reading(batch.stretches, seen, outcomes)
    return not outcomes["changed"]


def _guarded(deployment: Deployment, batch: Batch, hits: list[Json], depth: int = 0) -> Counter[str]:
    """Narrows a crash down to its record and sets that one aside. Counting first also catches a killed process."""
    source, key = deployment.sources[batch.source], f"tries:{depth}:{records.place_of(hits[0])}"
    outcomes: Counter[str] | None = None
    while outcomes is None and deployment.cache.add(key, {"tries": 1}, 3600)[0] <= _TRIES:
        try:
            outcomes = _enrich_hits(deployment, batch, hits)
        except DocportraitError:  # the cluster's fault, not a record's
            deployment.cache.add(key, {"tries": -1}, 3600)
            raise
        except Exception:
            log.exception("Scoring %d records of %s failed", len(hits), source.name)
    if outcomes is None and len(hits) > 1:
        groups = chunked(hits, -(-len(hits) // _SPLIT))
        outcomes = sum((_guarded(deployment, batch, group, depth + 1) for group in groups), Counter())
    if outcomes is None:
        tally.count(deployment, source.name, {"failed": 1})
        failed = [(hits[0], None, {"status": "failed"})]
        outcomes = results.write(deployment, source, failed, live=batch.manner.live, again=batch.manner.rescore)
    deployment.cache.delete([key])
    return outcomes


def _enrich_hits(deployment: Deployment, batch: Batch, hits: list[Json]) -> Counter[str]:
    page = Page(deployment, deployment.sources[batch.source], hits)
    # An access's own time can fall on another day than the time by which its record is listed.
    by_day = map_reduce(page.readings, lambda reading: reading.access.day)
    models = deployment.models.keys(refresh=True) if by_day.keys() - {batch.day} else {}
    for day, readings in by_day.items():
        model = deployment.models.for_scoring(batch.model if day == batch.day else newest_key(models, day), day)
        accesses = [reading.access for reading in readings]
        keys, documents = zip(*page.documents(readings), strict=True)
        scores = score(deployment.shelf, deployment.config.detection, model, accesses, documents)
        scored = list(map(Scored, accesses, keys, scores))
        marks.mark(deployment, day, scored, live=batch.manner.live)
        page.add(scored, model.day)
    return page.write(batch.manner)
