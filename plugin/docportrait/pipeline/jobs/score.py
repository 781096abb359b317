"""Scores a day's pending records, a range of time for each task."""

import logging
import random
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from more_itertools import chunked
from msgspec import Struct
from msgspec.structs import asdict

from docportrait.cache.broker import BULK, LIVE
from docportrait.cluster.client import Json
from docportrait.codec import pack, unpack
from docportrait.detection.model import Model
from docportrait.errors import DocportraitError
from docportrait.pipeline.crashes import attempt, crashes
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment import floods, records
from docportrait.pipeline.enrichment.page import Page, Stored
from docportrait.pipeline.enrichment.pending import Bucket, Pending
from docportrait.pipeline.fan_out import fan_out, is_giving_way
from docportrait.pipeline.monitoring import tally
from docportrait.pipeline.store.checkpoints import NO_DAY
from docportrait.pipeline.store.models import scoring_key
from docportrait.sources.source import Source

log = logging.getLogger(__name__)
_TRIES = 2  # the attempts on a group of records that crashes its worker, before it is split
_SHORT_PAGE = 1000  # records; a live write may have to wait in the cluster behind one such page
_SPLIT = 16
_ADDRESS = itemgetter("_id", "_index")


class Options(Struct, frozen=True):
    live: bool = False  # each write is made searchable at once
    rescore: bool = False
    rate: int | None = None  # records a second, for all workers together
    progress: str = ""  # a table in Redis that counts the records done
    lane: str = ""


def score_day(
    pending: Pending, day: int, bucket: Bucket, model: str, options: Options, most: int = 0
) -> list[records.Span]:
    """Scores a day's pending records, or its `most` newest ranges. Returns the ranges that are not done."""
    deployment, ranges = pending.deployment, pending.ranges(day, bucket)
    common = {"source": pending.source.name, "day": deployment.today() if day == NO_DAY else day, "model": model}
    calls = [common | {"start": start, "end": end} | asdict(options) for start, end in ranges[-most:]]
    answers = fan_out(deployment, score_range, calls, LIVE if options.lane == "fast" else BULK)
    outcomes = zip(ranges[-most:], (unpack(Stored, answer) for answer in answers), strict=True)
    finished = {span: done for span, (done, whole) in outcomes if whole}
    left = [span for span in ranges if span not in finished]
    pending.checkpoint({day: list(finished)}, [each for done in finished.values() for each in done], whole=not left)
    return left


def score_invalid(deployment: Deployment, source: Source, options: Options) -> None:
    """Gives a status to the records with an invalid timestamp, which belong to no day of a replay."""
    pending = Pending(deployment, source, options.rescore)
    if bucket := pending.invalid():
        score_day(pending, NO_DAY, bucket, scoring_key(deployment.models.keys(), deployment.today()), options)


def score_range(
    deployment: Deployment, source: str, start: int, end: int | None, day: int, model: str, **options: Any
) -> bytes:
    """Celery task: scores one time range. `model` is the key of the day's model."""
    return pack(
        _score_range(deployment, deployment.sources[source], records.Span(start, end), day, model, Options(**options))
    )


def _score_range(
    deployment: Deployment, source: Source, span: records.Span, day: int, key: str, options: Options
) -> Stored:
    def model_of(own_day: int) -> Model:
        return deployment.models.for_scoring(
            key if own_day >= day else scoring_key(deployment.models.keys(), own_day), own_day
        )

    def process(hits: list[Json]) -> Stored:
        page = Page(deployment, source, hits, rescore=options.rescore)
        page.score(model_of)
        stored = page.store(refresh=options.live)
        tally.progress(deployment, options.progress, page.records)
        return stored

    pending = Pending(deployment, source, options.rescore, options.lane)
    most = _SHORT_PAGE if options.lane != "fast" and is_giving_way(deployment) else pending.page
    pages, noise = pending.read([span], min(most, options.rate or most))
    parts, written = [Stored(noise, True)], 0
    for hits in pages:
        # A burst at one instant must not hold up the next poll.
        if options.lane == "fast" and (written >= pending.page or floods.divert(deployment, source, hits)):
            return Stored([], False)
        if options.rate:
            deployment.cache.pace("turn", len(hits) / options.rate)
        parts.append(_isolating_crashes(deployment, source, hits, process))
        written += len(hits) - sum(done.count for done in parts[-1].done)
    return _joined(parts)


def _isolating_crashes(
    deployment: Deployment, source: Source, hits: list[Json], process: Callable[[list[Json]], Stored]
) -> Stored:
    """Narrows a crash down to its record, and gives that one the status `failed`."""
    work = f"{deployment.state.get().adopted}:{len(hits)}:{records.place_of(min(hits, key=_ADDRESS))}"
    while crashes(deployment.cache, work) < _TRIES:
        try:
            with attempt(deployment.cache, work):
                return process(hits)
        except DocportraitError:
            raise
        except Exception:
            log.exception("Scoring %d records of %s failed", len(hits), source.name)
    failing = tally.mostly_failing(deployment, source.name)
    if len(hits) > 1:
        groups = list(chunked(sorted(hits, key=records.place_of), -(-len(hits) // _SPLIT)))
        if failing:  # so that good records are scored too, and show that the fault is not general
            random.shuffle(groups)
        return _joined([_isolating_crashes(deployment, source, group, process) for group in groups])
    if failing:
        raise DocportraitError(
            f"Most records of {source.name} crash the scoring, so the rest stay pending. The log has the error."
        )
    return Page.failed(deployment, source, hits[0]).store(refresh=True)


def _joined(parts: list[Stored]) -> Stored:
    return Stored([each for part in parts for each in part.done], all(part.whole for part in parts))
