"""Whether the deployment is doing its job. A silent source or stopped workers must not look like a quiet day."""

from collections import Counter
from dataclasses import dataclass, field, replace

from docportrait.cluster.client import Json
from docportrait.cluster.obstacles import UNMAPPED, obstacles
from docportrait.detection.calendar import date_of
from docportrait.pipeline.backlog import HORIZON_DAYS
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment.pending import Pending
from docportrait.pipeline.enrichment.records import SEARCH, Span, by_time, in_spans
from docportrait.pipeline.monitoring import tally
from docportrait.pipeline.store.actions import now, put, where
from docportrait.sources.source import Source

_HEARTBEAT_LATE = 120  # seconds
_LAG_TOO_LONG = 300
_MODEL_TOO_OLD = 2  # days
_HOUR = 3_600_000


@dataclass(frozen=True)
class SourceHealth:
    name: str
    newest_record: int | None
    silent: bool
    pending: int  # of the last 90 days; it counts noise that has not been read yet
    lag_seconds: float | None  # since live scoring last found nothing left to do
    scored_per_second: float
    join_coverage: float | None  # the share of accesses that had a text
    processed: dict[str, int]  # by status, and noise by reason, since Redis last started
    aside: dict[str, int]  # results in `<name>-scores`, by why
    not_in_place: dict[str, str]  # index → why


@dataclass(frozen=True)
class Health:
    workers: int  # processes
    queued: int
    heartbeat_age_seconds: float | None
    model: str | None
    model_age_days: int | None
    open_alerts: int
    sources: list[SourceHealth]
    problems: list[str] = field(default_factory=list)


def health(deployment: Deployment, *, beating: bool = False) -> Health:
    deployment.require_installed()
    cluster, newest = deployment.cluster, max(deployment.models.keys(), default=None)
    beats = cluster.search(deployment.index("health"), {"size": 0, "aggs": {"at": {"max": {"field": "@timestamp"}}}})
    last_beat = now() if beating else beats["aggregations"]["at"]["value"]
    open_alerts = {"size": 0, "track_total_hits": True, "query": where(**{"docportrait.state": "open"})}
    found = Health(
        workers=deployment.broker.processes(),
        queued=deployment.broker.queued(),
        heartbeat_age_seconds=None if last_beat is None else (now() - last_beat) / 1000,
        model=None if newest is None else date_of(newest).isoformat(),
        model_age_days=None if newest is None else deployment.today() - newest,
        open_alerts=cluster.search(deployment.index("alerts"), open_alerts)["hits"]["total"]["value"],
        sources=[_of_source(deployment, source) for source in deployment.sources.values()],
    )
    troubles = [trouble for trouble in deployment.cache.table("troubles").values() if trouble]
    return replace(found, problems=_problems(found) + troubles)


def beat(deployment: Deployment) -> None:
    """Leaves the health in the cluster, where a dashboard or a rule sees it, or sees that it has stopped."""
    found, moment = health(deployment, beating=True), now()
    shared = {key: getattr(found, key) for key in ("model", "model_age_days", "workers", "problems")}
    own = ("silent", "newest_record", "pending", "lag_seconds", "scored_per_second", "join_coverage")
    actions = []
    for n, source in enumerate(found.sources):
        fields = shared | {key: getattr(source, key) for key in own}
        fields |= {"source": source.name, "healthy": not found.problems}
        document = {"@timestamp": moment, "docportrait": {"health": fields}}
        actions.append(put(deployment.index("health"), f"{moment}-{n}", document))
    deployment.cluster.write(actions)


def _of_source(deployment: Deployment, source: Source) -> SourceHealth:
    today, cluster = deployment.today(), deployment.cluster
    horizon = Span(deployment.start_of(today - HORIZON_DAYS), deployment.start_of(today + 1))
    # A sender whose clock is ahead must not hide the silence.
    latest = {"size": 1, "_source": False, "sort": by_time(source, "desc")}
    query = in_spans(source, [Span(0, now() + _HOUR)], unscored=False)
    hits = cluster.search(source.index, latest | {"query": query, "track_total_hits": False}, **SEARCH)["hits"]["hits"]
    newest = hits[0]["sort"][0] if hits else None
    caught_up = deployment.cache.table("caught_up").get(source.name)
    totals, minute = tally.totals(deployment, source.name), tally.last_minute(deployment, source.name)
    with_text, blocked = totals.pop("with_text", 0), {} if source.read_only else obstacles(cluster, source.index)
    return SourceHealth(
        name=source.name,
        newest_record=newest,
        silent=newest is None or now() - newest > deployment.config.service.silent_after_hours * _HOUR,
        pending=sum(stretch.pending for stretch in Pending(deployment, source).days([horizon]).values()),
        lag_seconds=(now() - int(caught_up)) / 1000 if caught_up else None,
        scored_per_second=_accesses(minute) / 60,
        join_coverage=with_text / _accesses(totals) if _accesses(totals) else None,
        processed=dict(sorted(totals.items())),
        aside=_aside(deployment, source),
        not_in_place={index: why for index, why in blocked.items() if why and why != UNMAPPED},
    )


def _accesses(counts: Counter[str]) -> int:
    return counts["scored"] + counts["learning"]


def _aside(deployment: Deployment, source: Source) -> dict[str, int]:
    aggs = {"why": {"terms": {"field": "docportrait.aside"}}}
    body: Json = {"size": 0, "query": where(**{"docportrait.source": source.name}), "aggs": aggs}
    buckets = deployment.cluster.search(deployment.index("scores"), body)["aggregations"]["why"]["buckets"]
    return {bucket["key"]: bucket["doc_count"] for bucket in buckets}


def _problems(found: Health) -> list[str]:
    problems = []
    if not found.workers:
        problems.append("No worker is running. Start `docportrait run`.")
    elif found.heartbeat_age_seconds is None or found.heartbeat_age_seconds > _HEARTBEAT_LATE:
        problems.append("There is no recent heartbeat. Start the scheduler, or see the workers' log.")
    if (found.model_age_days or 0) >= _MODEL_TOO_OLD:
        problems.append(f"The newest model is {found.model_age_days} days old.")
    for source in found.sources:
        if source.silent:
            problems.append(f"The source {source.name} is silent. Check what ships its records.")
        if found.workers and (source.lag_seconds or 0) > _LAG_TOO_LONG:
            problems.append(
                f"Scoring of {source.name} is {source.lag_seconds:.0f} s behind. Add workers, or see their log."
            )
    return problems
