"""The days of a range that have pending records, or scores that wait to be assessed."""

from collections import defaultdict
from contextlib import suppress

from msgspec import Struct

from docportrait.cluster.client import RefusedError
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment.floods import Lane
from docportrait.pipeline.enrichment.pending import Pending, Stretch
from docportrait.pipeline.enrichment.records import Span
from docportrait.pipeline.store import marks

HORIZON_DAYS = 90  # how far back `run` looks for pending records, and `backfill` by default

Backlog = dict[int, list[tuple[Pending, Stretch]]]


class Manner(Struct, frozen=True, array_like=True):
    live: bool = False
    rescore: bool = False
    rate: int | None = None  # records a second, for all workers together
    progress: str = ""  # a table in Redis that counts the records done
    lane: Lane | None = None

    @property
    def urgent(self) -> bool:
        return self.live and not (self.lane and self.lane.slow)


class Request(Struct, frozen=True, array_like=True):
    sources: list[str]
    start: int
    end: int
    manner: Manner = Manner()
    refit: int | None = None  # a day to fit even if it has no work


def backlog(deployment: Deployment, request: Request) -> Backlog:
    work: Backlog = defaultdict(list)
    for name in request.sources:
        pending = Pending(deployment, deployment.sources[name], request.manner.rescore)
        for day, stretch in pending.days([Span(request.start, request.end)]).items():
            work[day].append((pending, stretch))
    days = {"gte": deployment.day_of(request.start), "lte": deployment.day_of(request.end - 1)}
    marked = [*marks.waiting(deployment, {"range": {"day": days}}), *([request.refit] if request.refit else [])]
    return {day: [] for day in marked} | work


def refresh_sources(deployment: Deployment) -> None:
    """Makes fresh writes searchable. Without the right to, the index's own interval does it."""
    for source in deployment.sources.values():
        if not source.read_only:
            with suppress(RefusedError):
                deployment.cluster.refresh(source.index)
